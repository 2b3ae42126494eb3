import json
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import cvxc
from cvxc.data.files import read_many, read_one
from cvxc.linalg.arrays import as_dense

A = np.array([[1.5, 0, 3], [0, -2, 0]])
WRITERS = {
    "a.npy": lambda file: np.save(file, np.asfortranarray(A).astype(">f4")),
    "a.NPZ": lambda file: np.savez_compressed(file, A=A, b=[1, 2]),
    "sparse.npz": lambda file: sp.save_npz(file, sp.csc_array(A)),
    "a.mat": lambda file: scipy.io.savemat(file, {"b": 1, "A": A}),
    "sparse.mat": lambda file: scipy.io.savemat(file, {"A": sp.csc_array(A)}, do_compression=True),
    "a.mtx": lambda file: scipy.io.mmwrite(file, A),
    "sparse.mtx": lambda file: scipy.io.mmwrite(file, sp.coo_array(A)),
    "a.json": lambda file: file.write(json.dumps({"A": A.tolist(), "b": 1}).encode()),
    "list.json": lambda file: file.write(json.dumps(A.tolist()).encode()),
}
MTX = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize("name", WRITERS)
def test_whole_and_truncated(tmp_path, name):
    path = tmp_path / name
    with path.open("wb") as file:
        WRITERS[name](file)
    table, whole = read_one(path, "A"), path.read_bytes()
    assert as_dense(table.values).tolist() == A.tolist()
    assert sp.issparse(table.values) == name.startswith("sparse")
    for length in range(1, len(whole) - 8, 7):
        path.write_bytes(whole[:length])
        try:  # a .mat file that ends between two variables is a valid one
            assert read_many(path).keys() == {"b"}
        except cvxc.CvxError as error:
            assert name in str(error)
            assert "no name" not in str(error)


def test_choosing_among_names(tmp_path):
    np.savez(path := tmp_path / "all.npz", alpha=1, beta=2)
    assert read_many(path).keys() == {"alpha", "beta"}
    with pytest.raises(cvxc.CvxError, match="did you mean `alpha`"):
        read_one(path, "alfa")
    with pytest.raises(cvxc.CvxError, match="several values"):
        read_one(path)


def test_matlab_kinds(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"keep": [True, False], "kinds": ["a", "bcd"], "opts": {"a": 1}})
    tables = read_many(path)
    assert (tables["keep"].values.dtype, tables["kinds"].values.tolist()) == (bool, ["a", "bcd"])
    with pytest.raises(cvxc.CvxError, match="MATLAB struct"):
        cvxc.compile("parameter opts = 1; variable x; minimize (x - opts)^2", tables)


def test_a_wrong_code_in_a_matlab_file(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"A": A})
    whole = path.read_bytes()
    path.write_bytes(whole[:177] + b"%" + whole[178:])
    with pytest.raises(cvxc.CvxError, match=r"a\.mat.*malformed"):
        read_many(path)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]))
    np.savez(tmp_path / "a.npz", a=np.array([{}]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(cvxc.CvxError, match=f"{name} holds pickled"):
            read_one(tmp_path / name)


@pytest.mark.parametrize(("entries", "cause"), [(10**12, "limit"), (10**6, "cut short")])
def test_declared_size(tmp_path, entries, cause):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("y.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (entries,)})
    with pytest.raises(cvxc.CvxError, match=cause):
        read_many(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mtx", MTX + "2 2 1000000000000\n", "limit"),
        ("a.mtx", MTX + "1000000000000 2 1\n1 1 1\n", "limit"),
        ("a.mtx", MTX + "2 2 1\n1 1 1,5\n", "line 3"),
        ("a.mtx", MTX + "2 2 1\n3 1 1\n", "out of bounds"),
        ("a.mtx", MTX.replace("real", "complex") + "2 2 1\n1 1 1 1\n", "complex"),
        ("a.json", '{"a": 1,\n}', "line [12], column"),
        ("a.json", '{"a": 1, "a": 2}', "twice"),
        ("a.json", '{"a": [[1], [2, 3]]}', "differ in length"),
        ("a.json", "{}", "no values"),
        pytest.param("a.json", "[" * 100_000, "damaged", id="deep"),
        ("a.mat", "MATLAB 7.3".ljust(124) + "\0\2IM", "-v7"),
        ("a.npy", "1,2\n3,4\n", "not a .npy file"),
        ("a.xls", "1,2\n", "xlsx"),
    ],
)
def test_refusals(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(cvxc.CvxError, match=cause) as caught:
        read_one(tmp_path / name)
    assert name in str(caught.value)
