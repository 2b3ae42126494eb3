"""A sweep solves neighbouring points in turn, and each solve builds on the one before."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold

import cvxc
from cvxc.linalg.matrix import Matrix
from cvxc.pipeline.solve import Options
from cvxc.sweep import plan as sweep_plan
from cvxc.sweep import request, workers
from cvxc.sweep.plan import Plan

LASSO = """
parameter X, y, X_test, y_test; parameter lambda = 1
variable w(cols(X)), b
minimize sum_squares(X*w + b - y)/(2*rows(X)) + lambda*norm1(w)
output error = mean((X_test*w + b - y_test).^2)
"""
X = np.random.RandomState(0).randn(600, 10)
y = X[:, :3].sum(axis=1) + np.random.RandomState(1).randn(600)
VALUES = np.random.RandomState(2).permutation(np.logspace(-2, 0.5, 12))


def sweep(values=VALUES, **options):
    problem = cvxc.compile(LASSO, {"X": X, "y": y})
    return problem.sweep({"lambda": values}, split=["X", "y"], folds=3, lowest="error", **options)


@pytest.fixture
def starts(monkeypatch):
    """Whether each solve had a start."""
    seen, solve = [], sweep_plan.solve_compiled

    def watched(compiled, options, start):
        seen.append(start is not None)
        return solve(compiled, options, start=start)

    monkeypatch.setattr(sweep_plan, "solve_compiled", watched)
    return seen


def test_the_path_takes_one_step_at_a_time_and_changes_arrays_least():
    grid = request.read_grid({"a": [1, 3, 2], "v": [[1, 2], [3, 4]]})
    expected = [(3, 1), (2, 1), (1, 1), (1, 2), (2, 2), (3, 2)]
    assert [grid.describe(point) for point in grid.path()] == [f"a = {a}, v = value {v}" for a, v in expected]


@pytest.mark.parametrize("threads", [0, 1, 3, 50])
def test_runs_of_any_length_match_scikit_learn(threads):
    peer = LassoCV(alphas=VALUES, cv=KFold(3, shuffle=True, random_state=0), tol=1e-12, max_iter=10**5).fit(X, y)
    with ThreadPoolExecutor(threads or 1) as executor:
        found = sweep(executor=executor if threads else None)
    assert found.scores[np.argsort(-VALUES)] == approx(peer.mse_path_, rel=1e-6)
    assert found.best["w"] == approx(peer.coef_, abs=1e-6)


def test_a_fold_starts_cold_once_even_past_an_error(starts):
    found = sweep([0.5, "text", 0.1, 0.2])
    assert [one.status for one in found.solutions] == ["optimal", "failed", "optimal", "optimal"]
    assert starts[-12:] == [False, True, True] * 4  # The test for lags comes before them.


def test_more_points_form_no_more_gram_matrices(monkeypatch):
    sides, gram, counts = [], Matrix._gram, []
    monkeypatch.setattr(Matrix, "_gram", lambda self, weights: (sides.append(len(weights)), gram(self, weights))[1])
    for values in (VALUES[:2], VALUES):
        sides.clear()
        sweep(values)
        counts.append(sum(side >= 400 for side in sides))
    assert counts[0] == counts[1] > 0


def test_a_run_in_a_thread_ends_with_its_sweep(monkeypatch):
    compiled = cvxc.compile(LASSO, {"X": X, "y": y})._compiled
    plan, solve = Plan(compiled.inputs, request.read_grid({"lambda": VALUES}), Options()), sweep_plan.solve_compiled
    solves, is_in_second_run, is_closed = [], threading.Event(), threading.Event()

    def held(*args, **options):
        solves.append(None)
        if len(solves) == 7:  # One thread gets two runs of six.
            is_in_second_run.set()
            is_closed.wait(60)
        return solve(*args, **options)

    monkeypatch.setattr(sweep_plan, "solve_compiled", held)
    with ThreadPoolExecutor(1) as executor:
        stream = workers.run_on_executor(plan, executor)
        next(stream)
        assert is_in_second_run.wait(60)
        stream.close()
        is_closed.set()
    assert len(solves) == 7
