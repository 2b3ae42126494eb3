"""A damaged file gives an error that names it, and a bug in a reader is never blamed on the file."""

import bz2
import copy
import gzip
import io
import json
import lzma
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import xlwt

import cvxc
from cvxc.data import files
from cvxc.exchange.as_model import read_as_model

A = np.array([[1.5, 0, 3], [0, -2, 0]])
FRAME = pd.DataFrame({"x": [1.5, 2], "site": ["é", "b"]}, index=[7, 3])
TEXT = "Trial\n\nx;site\n1,5;é\n2;b\n".encode()
MODEL = """
parameter N
variable t(2); minimize sum_squares(t - D[:, "x"])
output guess = min(S*N + t, top); output mixed = D
"""
READERS = tuple(str(Path(cvxc.__file__).parent / folder) for folder in ("data", "exchange"))
# NumPy and SciPy warn of some damage before they fail, or read on.
pytestmark = pytest.mark.filterwarnings("ignore")


def write_xls(path):
    book = xlwt.Workbook()
    book.add_sheet("a").write(0, 0, 1.5)
    book.save(path)


def write_fit(path):
    cvxc.solve(MODEL, {"D": FRAME, "S": sp.csr_array(A), "top": [np.inf, 1]}).save(path)


WRITERS = {
    "a.csv": lambda path: path.write_bytes(TEXT),
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(TEXT, mtime=0)),
    "a.csv.bz2": lambda path: path.write_bytes(bz2.compress(TEXT)),
    "a.csv.xz": lambda path: path.write_bytes(lzma.compress(TEXT)),
    "a.svm": lambda path: path.write_text("1 1:2 3:1\n-1 2:0.5\n"),
    "a.json": lambda path: path.write_text(json.dumps({"A": A.tolist(), "b": ["a", None, 1]})),
    "a.npy": lambda path: np.save(path, A),
    "a.npz": lambda path: np.savez_compressed(path, A=A, b=["a"]),
    "sparse.npz": lambda path: sp.save_npz(path, sp.csc_array(A)),
    "a.mat": lambda path: scipy.io.savemat(path, {"A": A, "S": sp.csc_array(A), "s": "ab", "b": [True]}),
    "packed.mat": lambda path: scipy.io.savemat(path, {"A": A}, do_compression=True),
    "old.mat": lambda path: scipy.io.savemat(path, {"A": A, "s": "ab"}, format="4"),
    "a.mtx": lambda path: scipy.io.mmwrite(path, sp.coo_array(A @ A.T + 1), symmetry="symmetric"),
    "a.parquet": FRAME.to_parquet,
    "a.xlsx": FRAME.to_excel,
    "a.ods": FRAME.to_excel,
    "a.xls": write_xls,
    "fit.json": write_fit,
    "fit.npz": write_fit,
    "a.cbf": lambda path: path.write_text("VER\n1\nOBJSENSE\nMIN\nVAR\n2 1\nQ 2\nOBJACOORD\n1\n0 1\n"),
    "a.dat-s": lambda path: path.write_text("1\n1\n2\n1\n0 1 1 2 1\n1 1 1 1 1\n"),
}


def written(folder, name):
    WRITERS[name](folder / name)
    return folder / name


def read(path):
    return (read_as_model if path.suffix in (".cbf", ".dat-s") else files.read)(path)


def read_traced(path, on_line):
    """Call `on_line` before each line of the readers that runs."""

    def trace(frame, event, _):
        code = frame.f_code
        if not code.co_filename.startswith(READERS) or code.co_name in ("call_library", "__del__"):
            return None
        if event == "line":
            on_line((code.co_filename, frame.f_lineno))
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        read(path)
    finally:
        sys.settrace(before)


@pytest.mark.parametrize("name", WRITERS)
def test_a_bug_on_any_line_comes_through(tmp_path, name):
    read(path := written(tmp_path, name))
    lines = []
    read_traced(path, lines.append)
    assert len(set(lines)) > 30
    for line in sorted(set(lines)):
        if Path(line[0]).read_text("utf-8").splitlines()[line[1] - 1].strip() == "return float(cell)":
            continue  # The built-in's TypeError is the sign of a cell that is no number.
        for bug in (NameError, TypeError, IndexError):

            def plant(reached, line=line, bug=bug):
                if reached == line:
                    raise bug(f"planted at {line}")

            with pytest.raises(bug, match="planted"):
                read_traced(path, plant)


def damaged(whole, count):
    rng = np.random.default_rng(0)
    for at in rng.integers(len(whole), size=count):
        yield whole[:at]
        yield whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :]
        yield whole[:at] + whole[at + rng.integers(1, 9) :]


def is_refused(path):
    try:
        read(path)
    except cvxc.CvxError as error:
        assert path.name in str(error)
        return True
    return False


@pytest.mark.parametrize("name", WRITERS)
def test_damage_is_an_error_that_names_the_file(tmp_path, name):
    path, refused = written(tmp_path, name), 0
    for content in damaged(path.read_bytes(), 60):
        path.write_bytes(content)
        refused += is_refused(path)
    assert refused


def rewrite(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods", "sparse.npz", "fit.npz"])
def test_damage_within_a_sound_archive(tmp_path, name):
    with zipfile.ZipFile(path := written(tmp_path, name)) as archive:
        members = {one: archive.read(one) for one in archive.namelist()}
    others = []
    for array in (np.array(1.5), np.array(["a"]), np.zeros((2, 2), bool), np.array([])):
        np.save(other := io.BytesIO(), array)
        others.append(other.getvalue())
    for member, whole in members.items():
        rewrite(path, {one: content for one, content in members.items() if one != member})
        is_refused(path)
        for content in (*damaged(whole, 5), *others):
            rewrite(path, members | {member: content})
            is_refused(path)


def places(record):
    for key in record if isinstance(record, dict) else range(len(record)):
        yield (key,)
        if isinstance(record[key], dict | list):
            yield from ((key, *rest) for rest in places(record[key]))


def test_a_saved_fit_with_any_field_missing_or_wrong(tmp_path):
    whole = json.loads((path := written(tmp_path, "fit.json")).read_text()) | {"stats": {}}
    for *outer, key in places(whole):
        for wrong in (..., None, -1, "a", [], [[1], 2], {"a": 1}):
            part = record = copy.deepcopy(whole)
            for step in outer:
                part = part[step]
            if wrong is ...:
                del part[key]
            else:
                part[key] = wrong
            path.write_text(json.dumps(record))
            is_refused(path)
