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
    values = from_python(frame({"x": ["1.5", "x", "2"]}), "D").values[:, 0]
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


@pytest.mark.parametrize("value", [pd.DataFrame([[1, 2]], columns=["a", "a"]), pd.DataFrame(), pl.Series([[1], [2]])])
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
    with pytest.raises(cvxc.CvxError, match="pip install pandas"):
        cvxc.solve("output a = b", {"b": [1]}).to_pandas("a")


def test_readers_are_imported_only_when_used():
    code = "import cvxc, sys; cvxc.solve('output a = b', {'b': [1]}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "polars", "chardet", "python_calamine", "scipy.io"} & set(modules)


@both
def test_marks_and_amounts_in_a_frame(frame):
    data = {"D": frame({"x": ["1.5", "?"], "price": ["$1,000.50", "$2"]})}
    found = cvxc.solve('output a = sum(missing(D[:, "x"])); output b = sum(D[:, "price"])', data)
    assert (found["a"], found["b"]) == (1, 1002.5)


@pytest.mark.parametrize(
    "X", [pd.DataFrame({"x": [1.0, 2, 3]}), pd.DataFrame({"id": [0, 1, 2], "x": 1.0}).set_index("id")]
)
@pytest.mark.parametrize("declared", ["", "parameter X(m, n), y(m); "])
def test_a_shuffled_series_beside_a_default_index_is_caught(X, declared):
    source = declared + "variable t(1); minimize sum_squares(X*t - y)"
    with pytest.raises(cvxc.CvxError, match="another order"):
        cvxc.compile(source, {"X": X, "y": pd.Series([1.0, 2, 3], [2, 0, 1])})
    assert cvxc.solve(source, {"X": X, "y": pd.Series([1.0, 2, 3], [0, 1, 2])}).status == "optimal"


def test_a_model_may_reorder_a_frame_with_a_default_index():
    assert cvxc.solve("output d = y - y[[3; 2; 1]]", {"y": pd.Series([1, 2, 4])})["d"].tolist() == [-3, 0, 3]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(3),
        pd.Index([30, 10, 20], name="id"),
        pd.date_range("2020-01-01", periods=3, tz="UTC", name="day"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", "visit"]),
        pd.CategoricalIndex(["p", "q", "r"]),
    ],
)
def test_an_index_comes_back_as_it_went_in(index):
    D = pd.DataFrame([[1, 5], [np.nan, 6], [3, 7]], index, [10, 20], float)
    source = "K = D[not missing(D[:, 1]), :]; variable w(rows(K)); minimize sum_squares(w - K[:, 2]); output Z = 1*K"
    found = cvxc.solve(source, {"D": D})
    pd.testing.assert_frame_equal(found.to_pandas("Z"), D.dropna(), check_freq=False)
    assert D.join(found.to_pandas("w"))["w"].tolist() == pytest.approx([5, np.nan, 7], nan_ok=True)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([np.ma.array([1, 2], mask=[0, 1]), np.ma.array([3, 4])], [[1, np.nan], [3, 4]]),
        ([1, np.ma.masked], [1, np.nan]),
        (pd.array([1, None], "Int64"), [1, np.nan]),
        (np.array([1, pd.NA], object), [1, np.nan]),
        (np.array(["a", "b"], np.dtypes.StringDType()), ["a", "b"]),
        (pl.Series([1, None], dtype=pl.Int128), [1, np.nan]),
    ],
)
def test_other_containers(value, expected):
    np.testing.assert_array_equal(from_python(value, "x").values, expected)
