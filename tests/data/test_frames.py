"""Frames in, and names carried through to the results."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import PROBLEMS

import cvxc
from cvxc.data.cells import Unreadable
from cvxc.data.table import from_python

both = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


@both
def test_names_reach_the_result(frame):
    data = {"X": frame({"age": [1, 0, 1], "bmi": [0, 1, 1]}), "y": frame({"y": [1.0, 2, 3]})["y"]}
    theta = cvxc.solve("minimize sum_squares(X*theta - y)", data).to_pandas("theta")
    assert (theta.name, theta.to_dict()) == ("theta", pytest.approx({"age": 1, "bmi": 2}))


def test_names_from_a_file_reach_the_result():
    assert cvxc.solve(PROBLEMS / "lasso.cvx").labels("theta")[0][:3] == ["age", "sex", "bmi"]


@both
def test_kinds_of_column(frame):
    day = datetime.datetime(2024, 1, 2)
    columns = {"site": ["a", None], "ill": [True, False], "n": [None, 2], "day": [day, None], "zip": ["01", "02"]}
    values = from_python(frame(columns), "D").values
    cells = [[cell if cell == cell else None for cell in row] for row in values]
    assert cells == [["a", 1, None, "2024-01-02", "01"], [None, 0, 2, None, "02"]]


@both
def test_numbers_with_stray_text(frame):
    values = from_python(frame({"x": ["1.5", "?", "2"]}), "D").values[:, 0]
    assert [type(cell) for cell in values] == [float, Unreadable, float]


def test_nullable_and_categorical_columns():
    frame = pd.DataFrame({"n": pd.array([1, None], "Int64"), "b": pd.array([None, True], "boolean")})
    np.testing.assert_array_equal(from_python(frame, "D").values, [[1, np.nan], [np.nan, 1]])
    assert from_python(pd.Series(["1", "3+"], dtype="category"), "x").values.tolist() == ["1", "3+"]


def test_rows_in_another_order_are_caught():
    a = pd.Series([1.0, 2], ["p", "q"])
    with pytest.raises(cvxc.CvxError, match="another order"):
        cvxc.compile("variable t; minimize sum_squares(t*a - b)", {"a": a, "b": a[::-1]})


def test_a_frame_is_copied():
    frame = pd.DataFrame({"x": [1.0, 2]})
    tables = from_python(frame, "D"), from_python(frame["x"], "x")
    frame.iloc[0, 0] = 9
    assert [table.values.flat[0] for table in tables] == [1, 1]


@pytest.mark.parametrize(
    "value", [pd.DataFrame([[1, 2]], columns=["a", "a"]), pd.DataFrame(), pd.Series([1j]), pl.Series([[1], [2]])]
)
def test_refusals(value):
    with pytest.raises(cvxc.CvxError, match="`D`"):
        from_python(value, "`D`")


def test_to_pandas():
    solution = cvxc.solve(
        'variable t, A(2, 3, 4); minimize (t - 1)^2; A[k] == k for k in 1:2\noutput T = table(k=["a"; "b"], v=t*[1; 2])'
    )
    assert solution.to_pandas("T").to_dict("list") == {"k": ["a", "b"], "v": pytest.approx([1, 2])}
    assert solution.to_pandas("T")["v"].dtype == float
    assert solution.to_pandas("t").tolist() == pytest.approx([1])
    np.testing.assert_allclose(solution.to_pandas("A").loc[1], np.full((3, 4), 2))


def test_a_missing_pandas_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(cvxc.CvxError, match=r"pip install .cvxc\[frames\]"):
        cvxc.solve("output a = b", {"b": [1]}).to_pandas("a")


def test_readers_are_imported_only_when_used():
    code = "import cvxc, sys; cvxc.solve('output a = b', {'b': [1]}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "polars", "clevercsv", "python_calamine", "bs4", "scipy.io"} & set(modules)
