"""The optimiser takes up each kind of structure, however it is spelt, and agrees with the whole cone program."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from support import solved_by

import cvxc
from cvxc.conic.kkt import system
from cvxc.conic.methods.interior_point import INTERIOR_POINT
from cvxc.conic.methods.subproblem import NEWTON
from cvxc.conic.methods.working_sets.working_set import WORKING_SETS
from cvxc.conic.plan import SEARCH, Plan
from cvxc.conic.run import Run
from cvxc.conic.solve import solve
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import Matrix

FIT = "variable t(cols(X)), b; r = X*t + b - y; margin = sign(y).*(X*t + b)\n"
DESIGN = "variable t(rows(X)); floor: t >= 0; cap: sum(t) == 1; M = X'*diag(t)*X\n"
KERNEL = "variable t(rows(X)); K = gaussian_kernel(X, X, 1); s = sign(y)\n"


def data(kind, seed):
    rng = np.random.default_rng(seed)
    rows, cols = {"wide": (30, 500), "kernel": (400, 3)}.get(kind, (700, 6))
    X = rng.normal(size=(rows, cols)) * (rng.random((rows, cols)) < (0.3 if kind == "sparse" else 1))
    y = X[:, :3] @ rng.normal(size=3) + rng.standard_t(3, rows) * (kind != "separable")
    if kind == "raw":
        X, y = (X + 5) * 10 ** rng.uniform(-2, 3, cols), 100 * y
    return {"X": sp.csr_array(X) if kind == "sparse" else X, "y": y}


# The model, its data, and a word of what the report says was done.
MODELS = {
    "lasso": (FIT + "minimize sum_squares(r) + 200*norm1(t)", "raw", "compressed"),
    "constrained lasso": (FIT + "minimize norm2(r)^2; cap: norm1(t) <= 1; floor: t >= -0.3", "tall", "compressed"),
    "root lasso": (FIT + "minimize norm2(r) + norm1(t); cap: sum(t) == 1", "tall", "compressed a norm"),
    "ball of fits": (
        FIT + "minimize norm1(t); cap: sum_squares(r) <= 0.98*sum_squares(y)",
        "tall",
        "multiplier",
    ),
    "weighted Huber": (FIT + "minimize sum((1:700).*huber(r)); cap: sum(t) <= -1", "raw", "Newton"),
    "Huber in a ball": (FIT + "minimize sum(huber(r)); cap: norm2(t) <= 0.3", "tall", "Newton"),
    "sparse logistic": (FIT + "minimize sum(log(1 + exp(-margin))) + 5*norm1(t)", "sparse", "Newton"),
    "Poisson": (FIT + "minimize sum(exp(X*t + b)) - round(abs(y))'*(X*t + b)", "tall", "Newton"),
    "log utility": (
        FIT + "maximize mean(log((1 + X/10)*t)); floor: t >= 0; cap: sum(t) == 1; b == 0",
        "tall",
        "Newton",
    ),
    "multinomial": (
        "variable t(cols(X), 2); Z = [X*t, zeros(700)]; Y = onehot((y > -1) + (y > 1))\n"
        "minimize sum(log_sum_exp(Z, dim=2)) - sum(Y.*Z) + norm1(vec(t))",
        "tall",
        "Newton",
    ),
    "soft worst error": (FIT + "minimize log(sum(exp([r; -r]))); cap: sum(t) == 1", "tall", "Newton"),
    "squared hinge": (FIT + "minimize sum(max(0, 1 - margin).^2) + t'*t", "tall", "Newton"),
    "named residual": (FIT + "variable e(700); minimize sum(huber(e)); cap: e == r", "tall", "substituted"),
    "hinge": (FIT + "minimize sum(hinge(margin)) + t'*t", "raw", "rows"),
    "slacks": (FIT + "variable z(700); minimize sum(z) + t'*t; floor: z >= 0; margin >= 1 - z", "tall", "slack"),
    "epigraph": (FIT + "variable z(700); maximize -sum(z); -z <= r <= z", "tall", "slack"),
    "quantile": (FIT + "minimize sum(pinball(r, 0.9)); floor: t >= 0", "sparse", "rows"),
    "dead zone": (FIT + "minimize sum(pos(abs(r) - 0.5)) + t'*t", "tall", "rows"),
    "tail risk": (FIT + "minimize cvar(X*t/100, 0.9); floor: t >= 0; cap: sum(t) == 1; b == 0", "tall", "rows"),
    "hard margin": (FIT + "minimize t'*t; floor: margin >= 1", "separable", "rows"),
    "worst error": (FIT + "minimize norm_inf(r)", "tall", "rows"),
    "wide lasso": (FIT + "minimize sum_squares(r) + 20*norm1(t)", "wide", "columns"),
    "wide logistic": (FIT + "minimize sum(logistic(-margin)) + 3*norm1(t) + t'*t", "wide", "columns"),
    "wide simplex": (FIT + "minimize sum_squares(r - 9*y); floor: t >= 0; cap: sum(t) == 1", "wide", "columns"),
    "wide budget": (FIT + "minimize sum_squares(r); cap: norm1(t) <= 1", "wide", "multiplier"),
    "turnover": (FIT + "minimize sum(huber(r)); cap: norm1((1:500).*(t - 0.001)) <= 20; b == 0", "wide", "multiplier"),
    "gross exposure": (
        FIT + "minimize sum(logistic(-margin)) + t'*t; cap: norm1(t) <= 1; abs(t) <= 0.2; floor: sum(t) >= 0.5",
        "wide",
        "multiplier",
    ),
    "wide box": (FIT + "minimize sum_squares(r) + 20*norm1(t); cap: norm_inf(t) <= 0.2", "wide", "at a bound"),
    "wide caps": (FIT + "minimize sum_squares(r) + 20*norm1(t); cap: abs(t) <= 0.2", "wide", "at a bound"),
    "wide ridge": (FIT + "minimize sum(logistic(-margin)) + t'*t; cap: sum(t) == 1", "wide", "Newton"),
    "water-filling": (
        "variable t(rows(X)); maximize sum(log(1 + abs(y).*t)); floor: t >= 0; cap: sum(t) <= 50",
        "tall",
        "Newton",
    ),
    "kernel SVM": (KERNEL + "maximize sum(t) - (s.*t)'*K*(s.*t)/2; 0 <= t <= 1; cap: s'*t == 0", "kernel", "columns"),
    "D design": (DESIGN + "maximize log_det(M)", "kernel", "columns"),
    "A design": (DESIGN + "minimize tr_inv(M)", "kernel", "columns"),
}


def method_for(words):
    """These programs are so small that Clarabel may be as quick, and it is the methods that are to be tested."""
    if words == "multiplier":
        return SEARCH
    if words == "compressed a norm":
        return INTERIOR_POINT
    return NEWTON if words in ("compressed", "Newton", "substituted") else WORKING_SETS


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_the_whole_program(name, seed):
    source, kind, words = MODELS[name]
    problem = cvxc.compile(source, data(kind, seed))
    (fast, done), whole = solved_by(problem, method_for(words)), problem.solve(optimize=False)
    assert fast.status == whole.status == "optimal"
    assert words in done and not whole.stats["optimiser"]
    assert fast.objective == pytest.approx(whole.objective, rel=1e-6)
    assert fast.variables["t"].values == pytest.approx(whole["t"], abs=1e-3 * np.abs(whole["t"]).max())
    for label in (label for label in ("cap", "floor") if f"{label}:" in source):
        expected = whole.dual(label)
        assert fast.dual(label).for_python() == pytest.approx(expected, abs=1e-3 * np.abs(expected).max() + 1e-9)


@pytest.mark.parametrize("seed", range(2, 12))
def test_a_slight_violation_of_a_cone_does_not_stall_newton(seed):
    assert solved_by(cvxc.compile(MODELS["Huber in a ball"][0], data("tall", seed)), NEWTON)[0].status == "optimal"


@pytest.mark.parametrize("name", MODELS)
def test_a_warm_start_gives_the_same_answer_in_no_more_steps(name):
    source, kind, words = MODELS[name]
    given, method = data(kind, 0), method_for(words)
    first, _ = solved_by(cvxc.compile(source, given), method)
    nearby = cvxc.compile(source, given | {"y": 1.001 * given["y"]})
    (cold, _), (warm, _) = (solved_by(nearby, method, start) for start in (None, first.answer.verdict.point))
    assert warm.status == "optimal" and warm.objective == pytest.approx(cold.objective, rel=1e-6)
    spare = 4 * ("ball" in name)  # The cone solver takes these steps, and its rounding decides when they end.
    for steps in ("Newton steps", "working sets"):
        assert warm.stats[steps] <= cold.stats[steps] + spare


def test_a_problem_with_new_data_keeps_the_gram_matrix(monkeypatch):
    problem = cvxc.compile(FIT + "minimize sum_squares(r) + weight*norm1(t)", data("tall", 0) | {"weight": 9})
    first = problem.solve()
    monkeypatch.setattr(Matrix, "_gram", None)
    assert all(problem.with_data({"weight": weight}).solve(start=first).status == "optimal" for weight in (8, 7))


def test_a_map_need_not_be_a_matrix():
    class Hidden:
        """It has the protocol's members and no others, and cannot be written out."""

        def __init__(self, A):
            self._A = A

        def __getattr__(self, name):
            assert name in vars(LinearMap) and name != "explicit", name
            return getattr(self._A, name)

        def __matmul__(self, x):
            return self._A @ x

    program = cvxc.compile(FIT + "minimize sum(logistic(-margin))", data("tall", 0))._compiled.program
    hidden = program.with_blocks([replace(block, A=Hidden(block.A)) for block in program.rows.blocks])
    assert solve(hidden, Run()).verdict.objective == pytest.approx(solve(program, Run()).verdict.objective)


def test_a_few_rows_prove_the_whole_infeasible():
    program, run = cvxc.compile(FIT + "minimize t'*t; margin >= 1", data("tall", 0))._compiled.program, Run()
    assert solve(program, run, plan=Plan.forced(program, WORKING_SETS)).status == "infeasible"
    assert "attempts" not in run.log.counts


def test_unbounded_is_still_found():
    assert cvxc.solve(FIT + "variable u; minimize norm1(r) + u", data("tall", 0)).status == "unbounded"


def test_sparse_data_is_never_made_dense():
    rng = np.random.default_rng(0)
    X = sp.random_array((50_000, 200_000), density=1e-5, rng=rng, format="csr")  # 80 GB if dense
    y, weight = rng.normal(size=50_000), 6.0
    t = cvxc.solve("minimize sum_squares(X*t - y) + weight*norm1(t)", {"X": X, "y": y, "weight": weight})["t"]
    gradient = 2 * X.T @ (X @ t - y)
    assert t.any() and np.abs(gradient).max() <= weight * (1 + 1e-6)
    assert gradient[t != 0] == pytest.approx(-weight * np.sign(t[t != 0]))


def test_a_median_with_thousands_of_ties_needs_no_cone_program():
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(6000), rng.integers(3, size=(6000, 2))]
    y = X @ [1, 2, -1] + rng.choice([-1, 0, 0, 0, 1], 6000)
    solution = cvxc.solve("minimize norm1(X*t - y)", {"X": X, "y": y})
    assert "cone_programs" not in solution.stats and solution["t"] == pytest.approx([1, 2, -1], abs=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_pivoting_on_one_system_agrees_with_the_whole_program(seed):
    rng = np.random.default_rng(seed)
    given = {"X": rng.normal(size=(30, 8)) * 10 ** rng.uniform(-2, 2, 8), "y": rng.normal(size=30), "k": rng.random()}
    source = "variable t(8); minimize sum_squares(X*t - y) + k*norm1(t); -0.2 <= t <= 0.3; cap: sum(t) == 0.1"
    problem = cvxc.compile(source, given)
    fast, whole = problem.solve(), problem.solve(optimize=False)
    assert fast.status == "optimal" and fast.objective == pytest.approx(whole.objective, rel=1e-9)
    assert fast.dual("cap") == pytest.approx(whole.dual("cap"), rel=1e-6)


def test_a_wide_ridge_fit_forms_no_gram_matrix_of_its_columns(monkeypatch):
    monkeypatch.setattr(system, "hessian_of", None)
    X, y = data("wide", 0).values()
    t = cvxc.solve("minimize sum_squares(X*t - y) + 3*t'*t", {"X": X, "y": y})["t"]
    assert t == pytest.approx(X.T @ np.linalg.solve(X @ X.T + 3 * np.eye(len(X)), y), rel=1e-9)


def test_a_working_set_may_have_no_free_column():
    source = "minimize sum_squares(X*t - y) + 1000*norm1(t); diff(t) == 0"
    assert not cvxc.solve(source, data("wide", 0))["t"].any()


@pytest.mark.parametrize(
    ("rest", "status"), [("sum(t) >= 2", "infeasible"), ("X[1, :]*t >= 100", "infeasible"), ("u <= 0", "unbounded")]
)
def test_a_program_with_a_budget_keeps_its_verdict(rest, status):
    source = f"{FIT}variable u; minimize sum_squares(r) + u; norm1(t) <= 1; abs(t) <= 0.2; {rest}"
    assert cvxc.solve(source, data("wide", 0)).status == status
