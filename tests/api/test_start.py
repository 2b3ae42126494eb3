"""A solve that starts from an earlier solution gives the same answer, and ignores a start that does not fit."""

import pickle

import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import Lasso

import cvxc
from cvxc.conic import solve as conic

LASSO = "minimize sum_squares(X*w - y)/(2*rows(X)) + lambda*norm1(w)"
X = np.random.RandomState(0).randn(200, 8)
y = X[:, :3].sum(axis=1) + np.random.RandomState(1).randn(200)
DATA = {"X": X, "y": y, "lambda": 0.5}


@pytest.fixture
def starts(monkeypatch):
    """The point that each solve of a program starts from, or None."""
    seen, solve = [], conic.solve

    def watched(program, run, *, start, **options):
        seen.append(start if start and (len(start.x), len(start.y)) == (program.columns, len(program.rows)) else None)
        return solve(program, run, start=start, **options)

    monkeypatch.setattr(conic, "solve", watched)
    return seen


def lasso(value):
    return Lasso(value, fit_intercept=False, tol=1e-12).fit(X, y).coef_


def test_a_path_of_starts_matches_scikit_learn(starts):
    problem, solution = cvxc.compile(LASSO, DATA), None
    for value in (5, 0.5, 0.01, 0.9):
        solution = problem.with_data({"lambda": value}).solve(start=solution)
        assert solution["w"] == approx(lasso(value), abs=1e-7)
    assert [one is not None for one in starts] == [False, True, True, True]


@pytest.mark.parametrize("kind", ["compiled apart", "unpickled", "of a sweep"])
def test_any_solution_of_the_same_text_fits(kind, starts):
    problem = cvxc.compile(LASSO, DATA | {"y": -y})
    earlier = problem.sweep({"lambda": [1]}).solutions[0] if kind == "of a sweep" else problem.solve()
    earlier = pickle.loads(pickle.dumps(earlier)) if kind == "unpickled" else earlier
    assert cvxc.compile(LASSO, DATA).solve(start=earlier)["w"] == approx(lasso(0.5), abs=1e-7)
    assert starts[-1].x == approx(earlier["w"])


@pytest.mark.parametrize(
    "earlier",
    [
        pytest.param(lambda: cvxc.solve(LASSO.replace("- y", "+ y"), DATA), id="another model"),
        pytest.param(lambda: cvxc.solve(LASSO, DATA | {"X": X[:, :5]}), id="other columns"),
        pytest.param(lambda: cvxc.solve(LASSO, DATA | {"X": X[:50], "y": y[:50]}), id="other rows"),
        pytest.param(lambda: cvxc.solve(LASSO, DATA, plain=True), id="plain"),
        pytest.param(lambda: cvxc.compile(LASSO, DATA).sweep({"lambda": [-1]}).solutions[0], id="of an error"),
    ],
)
def test_a_start_that_does_not_fit_is_ignored(earlier, starts):
    assert cvxc.compile(LASSO, DATA).solve(start=earlier())["w"] == approx(lasso(0.5), abs=1e-7)
    assert starts[-1] is None


def test_a_start_does_not_change_the_status():
    problem = cvxc.compile("variable x(2); minimize c*x[1] + (x[2] - 1)^2; x[1] >= 2; 0 <= x[2] <= h", {"c": 1, "h": 3})
    cases = [({}, "optimal", 2), ({"h": 0.5}, "optimal", 2.25), ({"h": -1}, "infeasible", np.inf)]
    cases.append(({"c": -1}, "unbounded", -np.inf))
    for earlier in [problem.with_data(data).solve() for data, _, _ in cases]:
        for data, status, objective in cases:
            solution = problem.with_data(data).solve(start=earlier)
            assert (solution.status, solution.objective) == (status, approx(objective))


@pytest.mark.parametrize("start", [{"w": np.zeros(8)}, np.zeros(8), 0, False])
def test_anything_else_is_an_error(start):
    with pytest.raises(cvxc.CvxError, match="`start` must be a Solution or None"):
        cvxc.compile(LASSO, DATA).solve(start=start)
