import json
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

import cvxc
from cvxc.data.files import read, read_one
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
            assert read(path).keys() == {"b"}
        except cvxc.CvxError as error:
            assert name in str(error)
            assert "no name" not in str(error)


def test_choosing_among_names(tmp_path):
    np.savez(path := tmp_path / "all.npz", alpha=1, beta=2)
    assert read(path).keys() == {"alpha", "beta"}
    with pytest.raises(cvxc.CvxError, match="did you mean `alpha`"):
        read_one(path, "alfa")
    with pytest.raises(cvxc.CvxError, match="several values"):
        read_one(path)


def test_matlab_kinds(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"keep": [True, False], "kinds": ["a", "bcd"], "opts": {"a": 1}})
    tables = read(path)
    assert (tables["keep"].values.dtype, tables["kinds"].values.tolist()) == (bool, ["a", "bcd"])
    with pytest.raises(cvxc.CvxError, match="MATLAB struct"):
        cvxc.compile("parameter opts = 1; variable x; minimize (x - opts)^2", tables)


def test_a_wrong_code_in_a_matlab_file(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"A": A})
    whole = path.read_bytes()
    path.write_bytes(whole[:177] + b"%" + whole[178:])
    with pytest.raises(cvxc.CvxError, match=r"a\.mat.*malformed"):
        read(path)


@pytest.mark.parametrize(
    ("value", "sound", "damaged"),
    [
        ("ab", struct.pack("<4I", 5, 8, 1, 2), struct.pack("<HH3I", 5, 1, 8, 1, 2)),
        (sp.csc_array(A), struct.pack("<4I", 0, 1, 2, 3), struct.pack("<4I", 0, 1, 2, 0)),
    ],
)
def test_damage_that_would_crash_scipy(tmp_path, value, sound, damaged):
    scipy.io.savemat(path := tmp_path / "a.mat", {"A": value})
    path.write_bytes(path.read_bytes().replace(sound, damaged))
    with pytest.raises(cvxc.CvxError, match=r"a\.mat.*damaged"):
        read(path)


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
        read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mtx", MTX + "2 2 1000000000000\n", "limit"),
        ("a.mtx", MTX + "1000000000000 2 1\n1 1 1\n", "limit"),
        ("a.mtx", MTX + "2 2 1\n1 1 1,5\n", "line 3"),
        ("a.mtx", MTX + "2 2 1\n3 1 1\n", "out of bounds"),
        ("a.json", '{"a": 1,\n}', "line [12], column"),
        ("a.json", '{"a": 1, "a": 2}', "twice"),
        ("a.json", "[[1], [2, 3]]", "differ in length"),
        ("a.json", "{}", "no values"),
        pytest.param("a.json", "[" * 100_000, "damaged", id="deep"),
        ("a.mat", "MATLAB 7.3".ljust(124) + "\0\2IM", "-v7"),
        ("a.npy", "1,2\n3,4\n", "not a .npy file"),
        ("a.sav", "1,2\n", "xlsx"),
        ("a.mtx", MTX + "2 2 1\n1 1 1 500\n", "line 3"),
        ("a.mtx", MTX + "2 2 1\n1 1 0.15-102\n", "line 3"),
        ("a.mtx", MTX.replace("general", "symmetric") + "2 2 2\n1 2 1\n2 1 1\n", "both the entries"),
        ("a.mtx", "%%MatrixMarket matrix array real symmetric\n3 3\n4\n1\n1\n4\n", "cut short"),
        ("a.svm", "1 1:2\n-1 1:2 3\n", 'line 2: "3"'),
        ("a.svm", "1 1:2\n\n-1 2:2 2:3\n", "line 3.*twice"),
        ("a.svm", "1 99999999999:2\n", "limit"),
        ("a.parquet", "1,2\n", "damaged"),
    ],
)
def test_refusals(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(cvxc.CvxError, match=cause) as caught:
        read_one(tmp_path / name)
    assert name in str(caught.value)


def test_matrix_market_at_its_edges(tmp_path):
    for matrix in (np.zeros((0, 3)), np.array([[np.inf, 1], [1, -np.inf]]), np.array([[0, 1.0], [-1, 0]])):
        text = f"%%MatrixMarket matrix array real general\n{matrix.shape[0]} {matrix.shape[1]}\n"
        (tmp_path / "a.mtx").write_text(text)
        if matrix.size:
            scipy.io.mmwrite(tmp_path / "a.mtx", matrix)
        np.testing.assert_array_equal(read_one(tmp_path / "a.mtx").values, matrix, strict=True)


def with_matlab_string(path):
    """Append an object called `odd`, as MATLAB saves a string or a table."""
    scipy.io.savemat(path, {"A": A})
    parts = struct.pack("<4I", 6, 8, 17, 0) + struct.pack("<HH4s", 1, 3, b"odd") + struct.pack("<HH4s", 1, 4, b"MCOS")
    path.write_bytes(path.read_bytes() + struct.pack("<II", 14, len(parts)) + parts)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.npz", lambda path: np.savez(path, A=A, odd=np.zeros(1, "V3")), "V3"),
        ("a.npz", lambda path: np.savez(path, A=A, odd=np.array([{}])), "pickled"),
        ("a.mat", with_matlab_string, "MATLAB object"),
        ("a.json", lambda path: path.write_text(json.dumps({"A": A.tolist(), "odd": [{"by": 1}]})), "dict"),
    ],
)
def test_an_unusable_value_spoils_only_its_own_use(tmp_path, name, write, cause):
    write(tmp_path / name)
    data = read(tmp_path / name)
    assert data["A"].values.tolist() == A.tolist()
    with pytest.raises(cvxc.CvxError, match=f"`odd` in .*{name}.*{cause}"):
        cvxc.compile("parameter odd = 1; variable x; minimize (x - odd)^2", data)


def test_a_sparse_logical_matrix_is_sized_as_sparse(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"A": sp.eye_array(100_000, dtype=bool, format="csc")})
    assert read_one(tmp_path / "a.mat").values.sum() == 100_000


@pytest.mark.parametrize("name", ["a.libsvm", "a9a", "a.txt", "a.t"])
@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm(tmp_path, name, zero_based):
    X = np.r_[A, np.zeros((1, 3))]
    dump_svmlight_file(X, [1, -1, 2.5], str(tmp_path / name), zero_based=zero_based, comment="made up")
    data = read(tmp_path / name)
    assert (data["X"].values.toarray().tolist(), data["y"].values.tolist()) == (X.tolist(), [1, -1, 2.5])
    assert cvxc.solve(f'output s = sum(load("{(tmp_path / name).as_posix()}", name="y"))')["s"] == 2.5


def test_parquet(tmp_path):
    columns = {"x": pd.array([1, None], "Int64"), "site": ["a", "b"], "day": pd.to_datetime(["2020-01-02"] * 2)}
    pd.DataFrame(columns | {"tags": [[1], [2]]}, [7, 3]).to_parquet(tmp_path / "a.parquet")
    table = read_one(tmp_path / "a.parquet")
    assert (table.row_names, table.column_names) == (["7", "3"], ["x", "site", "day", "tags"])
    assert table.values[0, :3].tolist() == [1, "a", "2020-01-02"]
    assert np.isnan(table.values[1, 0])
