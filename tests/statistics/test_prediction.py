"""A saved fit predicts by itself, as scikit-learn's pipelines do."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from commands import record, run
from pytest import approx
from shipped import PROBLEMS
from sklearn.kernel_ridge import KernelRidge

import cvxc

D = pd.read_csv(PROBLEMS / "data/clinics.csv")
NEW = pd.DataFrame({"site": ["south", "east"], "age": [41, 66], "dose": [1.5, 4]}, index=["Ada", "Ben"])
MODEL = """
parameter D, D_test
function design(T) = [bspline(T[:, "age"], 4, D[:, "age"]), standardize(T[:, "dose"], D[:, "dose"])]
X = [design(D), encode(D[:, ["site"]])]
variable theta(cols(X)), b
minimize sum_squares(X*theta + b - D[:, "score"])
output guess = [design(D_test), encode(D_test[:, ["site"]], D[:, ["site"]])]*theta + b
output rmse = sqrt(mean((guess - D_test[:, "score"]).^2))
"""
EXPECTED = smf.ols("score ~ bs(age, df=4) + dose + site", D).fit()


@pytest.fixture(scope="module", params=["solution", "fit.npz", "fit.json"])
def fit(request, tmp_path_factory):
    solution = cvxc.solve(MODEL, {"D": D})
    if request.param == "solution":
        return solution
    solution.save(path := tmp_path_factory.mktemp("saved") / request.param)
    return cvxc.load(path)


def test_new_rows_need_no_outcome_and_no_order(fit):
    found = fit.predict({"D_test": NEW})
    pd.testing.assert_series_equal(found.to_pandas("guess"), EXPECTED.predict(NEW), check_names=False)
    assert "score" in found.warnings[0]
    with pytest.raises(cvxc.CvxError, match="score"):
        found["rmse"]


def test_with_the_outcome_nothing_is_skipped(fit):
    assert fit.predict({"D_test": D})["rmse"] == approx(np.sqrt(np.mean(EXPECTED.resid**2)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"D_test": NEW.assign(site="west")}, "west"),
        ({"D_test": NEW.rename(columns={"dose": "dosage"})}, "dosage"),
        ({"D": D}, "part of the fit"),
        ({"D_new": NEW}, "D_test"),
        ({}, "D_test"),
    ],
)
def test_refusals(fit, data, cause):
    with pytest.raises(cvxc.CvxError, match=cause):
        fit.predict(data)


def test_the_training_rows_are_not_saved(tmp_path):
    for copies in (1, 20):
        cvxc.solve(MODEL, {"D": pd.concat([D] * copies, ignore_index=True)}).save(tmp_path / f"{copies}.json")
    assert (tmp_path / "20.json").stat().st_size < 1.1 * (tmp_path / "1.json").stat().st_size


def test_a_kernel_keeps_its_rows_and_its_tuned_width(tmp_path):
    source = """
    parameter X, y, X_test
    parameter sigma = 1
    K = gaussian_kernel(X, X, sigma)
    variable alpha(rows(X))
    minimize sum_squares(K*alpha - y) + alpha'*K*alpha
    output guess = gaussian_kernel(X_test, X, sigma)*alpha
    output each = [sum(alpha.*gaussian_kernel(X, X_test[i, :], sigma)) for i in 1:rows(X_test)]
    """
    X, new = np.split(np.random.default_rng(0).normal(size=(25, 2)), [20])
    cvxc.solve(source, {"X": X, "y": X[:, 0] ** 2, "sigma": 0.5}).save(tmp_path / "fit.npz")
    found = cvxc.load(tmp_path / "fit.npz").predict({"X_test": new})
    expected = KernelRidge(kernel="rbf", gamma=2).fit(X, X[:, 0] ** 2).predict(new)
    assert (found["guess"], found["each"]) == (approx(expected, abs=1e-6), approx(expected, abs=1e-6))


def test_the_command_needs_no_other_file(tmp_path, monkeypatch):
    shutil.copytree(PROBLEMS, tmp_path / "work")
    monkeypatch.chdir(tmp_path)
    run("solve", "work/logistic_report.cvx", "--out", "fit.npz")
    shutil.rmtree("work")
    NEW.to_csv("new.csv", index=False)
    run("predict", "fit.npz", "D_test=new.csv", "--out", "chance=chance.csv")
    expected = smf.logit("y ~ age + dose + site", D.assign(y=1 * (D["cured"] == "yes"))).fit(disp=0).predict(NEW)
    assert pd.read_csv("chance.csv")["chance"].tolist() == approx(expected.tolist())
    assert record("predict", "fit.npz", "D_test=new.csv")["outputs"]["chance"] == approx(expected.tolist())


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[1] / "released/ca7079d").glob("*.npz")))
def test_a_file_of_version_1_opens_but_cannot_predict(path):
    fit = cvxc.load(path)
    assert fit.status == "optimal"
    with pytest.raises(cvxc.CvxError, match="version 1"):
        fit.predict({"X": [1]})
