"""This module lists the shipped problems, and copies one out with its data."""

from __future__ import annotations

import re
from importlib.resources import files
from pathlib import Path

from cvxc.base.diagnostics import CvxError, did_you_mean, listing


def read_titles() -> dict[str, str]:
    """Map each problem's name to the comment on its first line."""
    problems = sorted(
        (file for file in files("cvxc.problems").iterdir() if file.name.endswith(".cvx")), key=lambda file: file.name
    )
    return {
        file.name.removesuffix(".cvx"): file.read_text("utf-8").partition("\n")[0].lstrip("# ") for file in problems
    }


def copy_example(name: str, folder: Path) -> list[Path]:
    """Copy a problem with its data and their credits. If any file is there and differs, nothing is written."""
    name, root = name.removesuffix(".cvx"), files("cvxc.problems")
    if name not in read_titles():
        raise CvxError(
            f"there is no example `{name}`", help=did_you_mean(name, read_titles()) or "`cvxc examples` lists them"
        )
    data = re.findall(r'load\("([^"]+)"', root.joinpath(f"{name}.cvx").read_text("utf-8"))
    contents = {
        folder / part: root.joinpath(part).read_bytes()
        for part in [f"{name}.cvx", *data, *["data/CREDITS.md"] * bool(data)]
    }
    try:
        if taken := [str(path) for path, content in contents.items() if path.exists() and path.read_bytes() != content]:
            raise CvxError(
                f"{listing(taken)} would be overwritten, so nothing was copied",
                help="move it away, or use another folder",
            )
        new = [path for path in contents if not path.exists()]
        for path in new:
            path.parent.mkdir(exist_ok=True)
            with path.open("xb") as file:
                file.write(contents[path])
    except OSError as error:
        raise CvxError(f"cannot write {error.filename}: {error.strerror}") from None
    return new
