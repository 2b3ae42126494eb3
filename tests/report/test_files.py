import csv
import json

import numpy as np
import pandas as pd
import pytest

import cvxc
from cvxc.data.files import read, read_one
from cvxc.report.files import parse_target, write_results

FIT = """
variable theta(cols(X)), file, A(2, 1, 2)
minimize sum_squares(X*theta - y) + (file + 1)^2
cap: file <= -2
A[k] == k for k in 1:2
output weights = X'*y
output padded = [1; weights]
output rmse = norm2(X*theta - y)
output T = table(kind=["=1+1"; "-1"; "@a"], v=[-1.5; 2; 0.1], gap=gap)
"""
X = pd.DataFrame({"age": [1, 0, 1], "bmi": [0, 1, 1]})
many_names = pytest.mark.parametrize("suffix", [".npz", ".JSON"])


@pytest.fixture(scope="module")
def solution():
    return cvxc.solve(FIT, {"X": X, "y": [1, 2, 3], "gap": [1, None, 3]})


@pytest.fixture
def save(solution, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(text, solution=solution):
        write_results(solution._result, target := parse_target(text))
        return target.path

    return save


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", ["", "fit", "fit.xlsx", "theta=fit.npz", "theta=", "absent/fit.csv"])
def test_bad_targets(text):
    with pytest.raises(ValueError, match=r"must end in|no directory"):
        parse_target(text)


def test_an_equals_sign_in_a_path():
    assert parse_target("./a=1.csv").name is None


@many_names
def test_a_saved_fit_predicts(save, suffix):
    fit = read(save("fit" + suffix))
    source = "output guess = X*theta\noutput rmse = norm2(guess)\noutput weights = weights"
    again = cvxc.solve(source, fit | {"X": X[:2]})
    assert (again["guess"], again["rmse"]) == (pytest.approx([1, 2]), pytest.approx(5**0.5))
    assert again.labels("weights") == [["age", "bmi"]]
    assert fit["A"].values.shape == (2, 1, 2)
    assert fit["T"].values[0].tolist() == ["=1+1", -1.5, 1]
    assert np.isnan(fit["T"].values[1, 2])


@many_names
@pytest.mark.parametrize("product", ["X*theta", "[ones(3), X]*padded"])
def test_a_saved_fit_catches_swapped_columns(save, suffix, product):
    data = read(save("fit" + suffix)) | {"X": X[["bmi", "age"]]}
    with pytest.raises(cvxc.CvxError, match="another order"):
        cvxc.compile(f"variable t; minimize sum_squares(t - {product})", data)


def test_numpy_reads_the_archive(save):
    with np.load(save("fit.npz")) as archive:
        arrays = dict(archive)
    assert (arrays["theta"], arrays["dual(cap)"]) == (pytest.approx([1, 2]), pytest.approx(2))


def test_a_later_version_is_refused(tmp_path):
    later = json.dumps({"version": 4, "variables": {}})
    (tmp_path / "a.json").write_text(later)
    np.savez(tmp_path / "a.npz", **{"cvxc.json": later})
    for name in ("a.json", "a.npz"):
        with pytest.raises(cvxc.CvxError, match=f"{name} has the format version 4"):
            read(tmp_path / name)


def test_a_row_for_each_entry(save):
    header, *entries = rows(save("fit.csv"))
    values = {tuple(entry[:3]): entry[3] for entry in entries}
    assert header == ["name", "row", "column", "value"]
    places = [("theta", "bmi", ""), ("file", "", ""), ("A[2]", "1", "2"), ("dual(cap)", "", "")]
    assert [float(values[place]) for place in places] == pytest.approx([2, -2, 2, 2])
    assert values["T", "1", "kind"] == "'=1+1"


def test_one_result_as_a_table(save, solution):
    expected = [["kind", "v", "gap"], ["'=1+1", "-1.5", "1.0"], ["-1", "2.0", "NA"], ["'@a", "0.1", "3.0"]]
    assert rows(save("T=t.csv")) == expected
    table = read_one(save("theta=theta.csv"))
    assert (table.row_names, table.values[:, 0].tolist()) == (["age", "bmi"], solution["theta"].tolist())


@pytest.mark.parametrize(("name", "cause"), [("thet", "did you mean"), ("A", "family")])
def test_a_refusal_leaves_the_old_file(save, name, cause):
    before = (path := save("a.csv")).read_bytes()
    with pytest.raises(cvxc.CvxError, match=cause):
        save(f"{name}=a.csv")
    assert path.read_bytes() == before


def test_without_a_point(save):
    infeasible = cvxc.solve("variable x; x >= 1; x <= 0")
    with pytest.raises(cvxc.CvxError, match=r"a\.npz is not written.*infeasible"):
        save("a.npz", infeasible)
    with pytest.raises(cvxc.CvxError, match=r"holds no values.*infeasible"):
        read(save("a.json", infeasible))
