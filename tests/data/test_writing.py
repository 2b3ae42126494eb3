import pytest

import cvxc
from cvxc.data.streams import replace_atomically


@pytest.mark.parametrize(("failure", "seen"), [(OSError(28, "No space"), cvxc.CvxError), (KeyboardInterrupt,) * 2])
def test_a_failed_write_leaves_the_old_file(tmp_path, failure, seen):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(seen), replace_atomically(path) as file:
        file.write(b"new")
        raise failure
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_links_and_permissions_are_kept(tmp_path):
    (path := tmp_path / "a").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    with replace_atomically(link) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


@pytest.mark.parametrize("name", [".", "absent/a"])
def test_no_place_to_write(tmp_path, name):
    with pytest.raises(cvxc.CvxError, match="cannot write"), replace_atomically(tmp_path / name):
        pass
