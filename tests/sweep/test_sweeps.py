"""Sweeps and cross-validation in Python, against scikit-learn and closed forms."""

import gc
import pickle
import tracemalloc
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from pytest import approx
from shipped import PROBLEMS, dataset, rmse, standardize
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvxc

RIDGE = """
parameter X(m, n), y(m), X_test, y_test
parameter lambda nonneg = 1
variable theta(n)
minimize sum_squares(X*theta - y) + lambda*sum_squares(theta)
output error = mean((X_test*theta - y_test).^2)
output fit = -error
output training = mean((X*theta - y).^2)
output fitted = X*theta
"""
X, y = np.random.RandomState(0).randn(30, 4), np.random.RandomState(1).randn(30)
LAMBDAS = {"lambda": [0.1, 10, 1000]}
FOLDED = {"split": ["X", "y"], "lowest": "error"}


def ridge(**data):
    return cvxc.compile(RIDGE, {"X": X, "y": y, **data})


def ridge_errors(folds):
    models = [Ridge(value, fit_intercept=False) for value in LAMBDAS["lambda"]]
    return -np.array([cross_val_score(one, X, y, cv=folds, scoring="neg_mean_squared_error") for one in models])


def test_lasso_path_matches_scikit_learn_with_scaling_inside_each_fold():
    features, target = dataset("diabetes")
    lambdas, folds = np.logspace(-1, 1.5, 6), KFold(5, shuffle=True, random_state=0)
    sweep = cvxc.compile(PROBLEMS / "lasso_cv.cvx").sweep({"lambda": lambdas}, split="D", lowest="test_rmse")
    models = [make_pipeline(StandardScaler(), Lasso(value, tol=1e-12, max_iter=10**6)) for value in lambdas]
    scoring = "neg_root_mean_squared_error"
    expected = -np.array([cross_val_score(one, features, target, cv=folds, scoring=scoring) for one in models])
    assert sweep.scores == approx(expected, abs=1e-5)
    best = int(expected.mean(axis=1).argmin())
    fit = models[best].fit(features, target)[-1]
    assert sweep.best is sweep.solutions[best]
    assert sweep.best["theta"] == approx(fit.coef_, abs=1e-5)
    assert sweep.best["rmse"] == approx(rmse(fit.predict(standardize(features)), target))
    assert sweep.best.labels("theta")[0][:3] == ["age", "sex", "bmi"]
    with pytest.raises(cvxc.CvxError, match="`D_test` has no data"):
        sweep.best["test_rmse"]


@pytest.mark.parametrize(
    "data",
    [{}, {"X": sp.csr_array(X)}, {"y": y[None]}, {"X_test": X[:2], "y_test": y[:2]}],
    ids=lambda one: str(*one) if len(one) < 2 else "own test rows",
)
def test_data_of_any_form_is_split_by_rows(data):
    sweep = ridge(**data).sweep(LAMBDAS, folds=4, seed=7, **FOLDED)
    assert sweep.scores == approx(ridge_errors(KFold(4, shuffle=True, random_state=7)))


def test_given_folds_and_highest():
    sweep = ridge().sweep(LAMBDAS, split=["X", "y"], folds=TimeSeriesSplit(3).split(X), highest="fit")
    expected = ridge_errors(TimeSeriesSplit(3))
    assert sweep.scores == approx(-expected)
    assert sweep.solutions.index(sweep.best) == expected.mean(axis=1).argmin()
    assert sweep.table()["mean_fit"].tolist() == approx(-expected.mean(axis=1))


def test_row_names_follow_their_rows():
    frame = pd.DataFrame({"v": [1.0, 2, 4, 8]}, index=list("abcd"))
    problem = cvxc.compile('parameter D, D_test\noutput s = D["c", "v"] + 10*D_test["b", "v"]', {"D": frame})
    assert problem.sweep({}, split="D", folds=[([3, 2], [0, 1])], lowest="s").scores.tolist() == [[24]]


def test_a_default_that_is_computed_is_split():
    problem = cvxc.compile("parameter v = 1:4\nparameter v_test\noutput s = sum(v) + 100*sum(v_test)")
    assert problem.sweep({}, split="v", folds=[([0, 1], [3])], lowest="s").scores.tolist() == [[403]]


def test_all_combinations_with_duals_and_a_table():
    problem = cvxc.compile("variable x\nminimize (x - a)^2\ncap: x <= c\noutput gap = a - x", {"a": 0, "c": 0})
    sweep = problem.sweep({"a": [3, 5], "c": range(3)}, lowest="gap")
    gaps = [3, 2, 1, 5, 4, 3]
    assert [one.dual("cap") for one in sweep.solutions] == approx(2 * np.array(gaps))
    assert sweep.scores == approx(np.array(gaps)[:, None])
    assert sweep.best["x"] == approx(2)
    table = sweep.table()
    assert list(table) == ["a", "c", "status", "objective", "x", "gap"]
    assert table[["a", "c"]].to_numpy().tolist() == [[a, c] for a in (3, 5) for c in range(3)]
    assert [one["x"] for one in pickle.loads(pickle.dumps(sweep)).solutions[-2:]] == approx([1, 2])
    assert repr(sweep) == "<cvxc.Sweep: 6 points; best at a = 3, c = 2>"


def test_values_may_be_arrays_of_different_sizes():
    problem = cvxc.compile("parameter v(n)\nvariable x(n)\nminimize sum_squares(x - v)", {"v": [0]})
    sweep = problem.sweep({"v": [[1, 2], [3, 4, 5]]})
    assert [one["x"].tolist() for one in sweep.solutions] == [approx([1, 2]), approx([3, 4, 5])]
    with pytest.raises(cvxc.CvxError, match="no score"):
        _ = sweep.best


def test_a_failing_point_does_not_stop_the_rest():
    with pytest.warns(UserWarning, match=r"at lambda = -1 on all the data, and in 3 more solves: .*nonneg"):
        sweep = ridge().sweep({"lambda": [-1, 10]}, folds=3, **FOLDED)
    failed = pickle.loads(pickle.dumps(sweep.solutions[0]))
    assert failed.status == "failed" and np.isnan(failed.objective) and "nonneg" in failed.explanation
    with pytest.raises(cvxc.CvxError, match="nonneg"):
        failed["theta"]
    assert np.isnan(sweep.scores).tolist() == [[True] * 3, [False] * 3]
    assert sweep.best is sweep.solutions[1]


def test_a_point_with_one_failed_fold_is_never_best():
    source = "parameter v, v_test, c; variable x; minimize x; max(c, max(v) - 10*c) <= x <= 5; output s = c + 0*v_test"
    problem, folds = cvxc.compile(source, {"v": [1, 9], "c": 1}), [([0], [1]), ([1], [0])]
    sweep = problem.sweep({"c": [0, 1]}, split="v", folds=folds, lowest="s")
    assert sweep.solutions[0].status == "infeasible" and sweep.solutions[0].conflict().constraints
    assert sweep.best["x"] == approx(1)
    with pytest.raises(cvxc.CvxError, match="no point has a score"):
        _ = problem.sweep({"c": [0]}, split="v", folds=folds, lowest="s").best


def test_a_score_on_the_training_rows_draws_a_warning():
    with pytest.warns(UserWarning, match="training score"):
        ridge().sweep({}, split=["X", "y"], folds=2, lowest="training")


@pytest.mark.parametrize(
    ("over", "arguments", "complaint"),
    [
        ({"lamda": [1]}, {}, "did you mean `lambda`"),
        ({"theta": [1]}, {}, "no parameter `theta`"),
        ({"lambda": 1}, {}, "list of values"),
        ({"lambda": []}, {}, "no values"),
        ({"lambda": range(1001), "y": range(1001)}, {}, "limit"),
        (LAMBDAS, {"folds": 3}, "needs `split`"),
        (LAMBDAS, {"split": "X"}, "needs `lowest` or `highest`"),
        (LAMBDAS, {"lowest": "error", "highest": "fit"}, "not both"),
        (LAMBDAS, {"lowest": "eror"}, "did you mean `error`"),
        (LAMBDAS, {"lowest": "error"}, "`X_test` has no data"),
        (LAMBDAS, {"lowest": "fitted"}, "one number"),
        (LAMBDAS, {"tolerance": 2}, "tolerance"),
        ({"y": [y]}, FOLDED, "cannot be swept too"),
        (LAMBDAS, FOLDED | {"split": "X"}, "on the rows of a fold"),
        (LAMBDAS, FOLDED | {"split": "X_test"}, "no data to be split"),
        ({}, FOLDED | {"split": ["X", "lambda"]}, "`X` has 30 rows and `lambda` has 1 row"),
        ({}, FOLDED | {"split": "lambda"}, "parameter lambda_test"),
        (LAMBDAS, FOLDED | {"folds": 1}, "at least 2"),
        (LAMBDAS, FOLDED | {"folds": 31}, "30 rows"),
        (LAMBDAS, FOLDED | {"seed": -1}, "seed"),
        (LAMBDAS, FOLDED | {"folds": KFold()}, "splitter.split"),
        (LAMBDAS, FOLDED | {"folds": []}, "no pair"),
        (LAMBDAS, FOLDED | {"folds": [1, 2]}, "not a pair"),
        (LAMBDAS, FOLDED | {"folds": [([0, 1], [])]}, "no test rows"),
        (LAMBDAS, FOLDED | {"folds": [([0, 1], [30])]}, "0 to 29"),
        (LAMBDAS, FOLDED | {"folds": [([0, 1], [1])]}, "leak"),
        (LAMBDAS, FOLDED | {"folds": [(y > 0, y < 0)]}, "whole numbers"),
    ],
)
def test_wrong_calls(over, arguments, complaint):
    with pytest.raises(cvxc.CvxError) as caught:
        ridge().sweep(over, **arguments)
    assert complaint in str(caught.value)


def test_a_default_that_changes_with_the_sweep_is_not_split():
    problem = cvxc.compile("parameter k = 1\nw = k*(1:4)\nparameter v = w\nparameter v_test\noutput s = sum(v_test)")
    with pytest.raises(cvxc.CvxError, match="changes with the swept `k`"):
        problem.sweep({"k": [1, 2]}, split="v", folds=2, lowest="s")


class Metered(Executor):
    """Pickles each call and its result, as an executor with remote workers does."""

    _max_workers = 2
    sent = received = 0

    def submit(self, function, /, *arguments):
        call = pickle.dumps((function, arguments))
        function, arguments = pickle.loads(call)
        reply, future = pickle.dumps(function(*arguments)), Future()
        self.sent, self.received = self.sent + len(call), self.received + len(reply)
        future.set_result(pickle.loads(reply))
        return future


def test_any_executor_gives_the_same_scores():
    expected = ridge_errors(KFold(5, shuffle=True, random_state=0))
    for executor in (ThreadPoolExecutor(2), Metered()):
        with executor:
            assert ridge().sweep(LAMBDAS, executor=executor, **FOLDED).scores == approx(expected)
    with pytest.raises(TypeError, match="Executor"):
        ridge().sweep(LAMBDAS, executor=4)


def test_data_goes_once_to_each_worker_and_never_comes_back():
    tall, executor = np.random.RandomState(0).randn(5000, 10), Metered()
    ridge(X=tall, y=tall[:, 0] ** 2).sweep({"lambda": range(1, 9)}, folds=2, executor=executor, **FOLDED)
    assert executor.sent < 2.5 * tall.nbytes
    assert executor.received < tall[:, 0].nbytes


def test_memory_does_not_grow_with_the_points():
    tall = np.random.RandomState(0).randn(5000, 10)
    problem, kept = ridge(X=tall, y=tall[:, 0] ** 2), []
    for count in (2, 2, 12):  # the first pays for imports
        tracemalloc.start()
        sweep = problem.sweep({"lambda": range(1, count + 1)})
        assert all(len(one["fitted"]) == 5000 for one in sweep.solutions)
        gc.collect()
        kept.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert kept[2] - kept[1] < 5 * tall[:, 0].nbytes


def test_each_solve_is_freed_without_waiting_for_the_collector():
    tall = np.random.RandomState(0).randn(5000, 10)
    problem, peaks = cvxc.compile(RIDGE.replace("(X*", "(standardize(X)*"), {"X": tall, "y": tall[:, 0] ** 2}), []
    gc.disable()
    try:
        for count in (2, 2, 12):
            tracemalloc.start()
            problem.sweep({"lambda": range(1, count + 1)}, folds=2, **FOLDED)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    finally:
        gc.enable()
    assert peaks[2] - peaks[1] < 2 * tall.nbytes
