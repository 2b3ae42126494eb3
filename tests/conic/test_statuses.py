"""Any status but `optimal` says why."""

import numpy as np
import pytest
from scipy.optimize import linprog

import cvxc


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    "source",
    [
        "variable x; x >= 1e-9; x <= 0",
        "variable x; 0*x <= -1e-9",
        "variable x(2); norm2(x) <= 1; x[1] >= 1.000001",
        "variable x, y, z, w; x == z; z == 1; x == w; w == 2; y == 1e12; minimize x + y",
        "variable x; maximize log(x); x <= -1",
        "variable x(2); minimize sum(kl_div(x, 1)); x == [-1; 2]",
        "variable X(2, 2) psd; trace(X) == 1; X[1, 2] == 1",
    ],
)
def test_infeasible(source, plain):
    solution = cvxc.solve(source, plain=plain)
    assert (solution.status, abs(solution.objective)) == ("infeasible", np.inf)
    with pytest.raises(cvxc.CvxError, match="infeasible"):
        solution["x"]


def test_conflict_names_entries_and_loop_indices():
    source = """variable x(5) nonneg
    step: x[t+1] - x[t] <= 1 for t in 1:4
    x[1] == 0
    floor: x >= [0; 0; 0; 3.5; 0]
    sum(x) <= 100"""
    conflict = cvxc.solve(source).conflict()
    step, start, floor = conflict.constraints
    assert conflict.minimal
    assert (step.line, step.label, [entry.indices for entry in step.entries]) == (
        2,
        "step",
        [{"t": t} for t in (1, 2, 3)],
    )
    assert (start.text, floor.line, [entry.position for entry in floor.entries]) == ("x[1] == 0", 4, [(4,)])


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("variable x nonneg\nvariable y\nx + y <= -1\ny == 0", [1, 3, 4]),
        ("variable x\nmaximize log(x)\nx <= 5\nx <= -1", [2, 4]),
        ("variable x\nminimize abs(x)\nsqrt(x) >= 1\nx <= 0.5", [3, 4]),
    ],
)
def test_conflict_includes_attributes_and_domains(source, lines):
    assert [one.line for one in cvxc.solve(source).conflict().constraints] == lines


@pytest.mark.parametrize("seed", range(5))
def test_conflict_is_minimal_by_another_solver(seed):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(40, 4)), rng.normal(size=40)
    units = 10 ** rng.uniform(-6, 6, 40)
    conflict = cvxc.solve("variable x(4); A*x <= b", {"A": units[:, None] * A, "b": units * b}).conflict()
    rows = [entry.position[0] - 1 for entry in conflict.constraints[0].entries]

    def is_feasible(chosen):
        return linprog(np.zeros(4), A[chosen], b[chosen], bounds=(None, None)).status == 0

    assert conflict.minimal and not is_feasible(rows)
    assert all(is_feasible([row for row in rows if row != left_out]) for left_out in rows)


def test_conflict_out_of_time_is_not_called_minimal():
    assert not cvxc.solve("variable x(3); x >= 1; sum(x) <= 0").conflict(time_limit=0).minimal


@pytest.mark.parametrize(
    ("source", "moving", "still"),
    [
        ("variable x(2); minimize x[1] - x[2]; x >= 0", "`x[2]` grows", "x[1]"),
        ("variable u, v; minimize u^2 + v", "`v` falls", "`u`"),
        ("variable u, v; maximize 3*u - huber(u) - abs(v)", "`u` grows", "`v`"),
    ],
)
def test_unbounded_names_what_escapes(source, moving, still):
    solution = cvxc.solve(source)
    assert solution.status == "unbounded"
    assert moving in solution.explanation and still not in solution.explanation


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    "source",
    [
        "variable x; maximize log(x)",
        "variable x; maximize sqrt(x)",
        "variable x; minimize inv_pos(x)",
        "variable x, t; minimize t + 1; exp(x) <= t",
        "variable X(2, 2) psd; X[1, 2] == 1; minimize X[1, 1]",
        "X = randn(40, 3, 0); minimize sum(logistic(-sign(X*[1; 2; 3]).*(X*w)))",
    ],
)
def test_not_attained_is_said_in_words(source, plain):
    solution = cvxc.solve(source, plain=plain)
    assert solution.status == "inaccurate"
    assert "attained" in solution.explanation


def test_a_class_that_one_feature_partly_separates():
    rng = np.random.default_rng(0)
    X, y = (
        np.column_stack([rng.normal(size=(40, 2)), np.arange(40) < 5]),
        np.append(np.ones(5), rng.choice([-1, 1], 35)),
    )
    assert "`w[3]` grows" in cvxc.solve("minimize sum(logistic(-y.*(X*w)))", {"X": X, "y": y}).explanation


@pytest.mark.parametrize("source", ["variable x; exp(x) <= 0", "variable X(2, 2) psd; X[1, 1] == 0; X[1, 2] == 1"])
def test_what_is_feasible_only_in_the_limit_is_infeasible(source):
    solution = cvxc.solve(source)
    assert solution.status == "infeasible"
    assert [one.line for one in solution.conflict().constraints] in ([1], [1, 1, 1])


@pytest.mark.parametrize(
    "source",
    [
        "variable x(2); minimize x'*[1, 1; 1, 1]*x + x[1]",
        "variable x(3); minimize x'*[1, 1, 0; 1, 1, 0; 0, 0, 1]*x + x[1]; x[3] == 1",
        "M = [1, 2, 3; 4, 5, 6]; variable x(3); minimize x'*(M'*M)*x + x[1]",
        "variable x(50); minimize sum_squares(randn(49, 50, 0)*x) + sum(x)",
    ],
)
def test_a_linear_cost_along_a_flat_direction_is_unbounded(source):
    assert cvxc.solve(source).status == "unbounded"


def test_a_nearly_flat_direction_is_not():
    solution = cvxc.solve("variable x(2); minimize x'*[1, 1; 1, 1 + 2^-30]*x + x[1]")
    assert solution.objective == pytest.approx(-(2**30 + 1) / 4)


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"plain": True}])
def test_partly_separable_classes_have_no_optimum(options):
    # The first feature is nonzero in one class only, so its weight should be infinite.
    data = {"X": np.array([[1.0, 0], [2, 0], [0, 1], [0, 1], [0, 2], [0, -1]]), "y": np.array([1.0, 1, 1, -1, 1, 1])}
    solution = cvxc.solve("minimize sum(log(1 + exp(-y.*(X*t))))", data, **options)
    assert solution.status == "inaccurate"
    assert "not attained" in solution.explanation and "`t[1]` grows" in solution.explanation
