"""`optimal` is never wrong, whatever the units, and a good answer is not called anything else."""

import cvxpy as cp
import numpy as np
import pytest
from planted import KINDS, planted

import cvxc
from cvxc.conic.proposals import Point
from cvxc.conic.verify.optimality import verify

SEEDS = range(6)


@pytest.mark.parametrize("degenerate", [False, True])
@pytest.mark.parametrize("spread", [0, 6])
@pytest.mark.parametrize("kind", KINDS)
def test_planted_optimum_in_any_units(kind, spread, degenerate):
    for seed in SEEDS:
        source, data, optimum = planted(kind, seed, spread, degenerate)
        solution = cvxc.solve(source, data)
        assert solution.status == "optimal", seed
        assert solution.objective == pytest.approx(optimum, rel=2e-6), seed


def random_model(seed):
    """The same strictly convex model for both tools."""
    rng = np.random.default_rng(seed)
    A, b, x = rng.normal(size=(9, 5)), rng.normal(size=9), cp.Variable(5)
    r = A @ x - b
    losses = {
        "sum(huber(r, 0.5))": cp.sum(cp.huber(r, 0.5)),
        "norm1(r)": cp.norm1(r),
        "norm2(r)": cp.norm2(r),
        "norm_inf(r)": cp.norm_inf(r),
        "sum(logistic(r))": cp.sum(cp.logistic(r)),
        "log_sum_exp(r)": cp.log_sum_exp(r),
        "sum(exp(r/3))": cp.sum(cp.exp(r / 3)),
        "sum_largest(r, 3)": cp.sum_largest(r, 3),
        "-sum(log(x + 2))": -cp.sum(cp.log(x + 2)),
        "sigma_max(reshape(r, 3, 3))": cp.sigma_max(cp.reshape(r, (3, 3), order="F")),
    }
    limits = {
        "sum(x)": cp.sum(x),
        "norm2(x - 0.3)": cp.norm2(x - 0.3),
        "norm1(x)": cp.norm1(x),
        "max(r) - 3": cp.max(r) - 3,
    }
    chosen, limit = rng.choice(list(losses), 2, replace=False), rng.choice(list(limits))
    source = f"variable x(5); r = A*x - b; minimize {' + '.join(chosen)} + sum_squares(x - 1); cap: {limit} <= level"
    peer = cp.Problem(cp.Minimize(sum(losses[one] for one in chosen) + cp.sum_squares(x - 1)), [limits[limit] <= 0.4])
    return source, {"A": A, "b": b, "level": 0.4}, peer


@pytest.mark.parametrize("seed", range(25))
def test_random_model_agrees_with_cvxpy_and_its_plain_form(seed):
    source, data, peer = random_model(seed)
    expected = peer.solve(solver="CLARABEL")
    for options in ({}, {"plain": True}, {"optimize": False}):
        solution = cvxc.solve(source, data, **options)
        assert (solution.status, solution.objective) == ("optimal", pytest.approx(expected, rel=1e-6, abs=1e-7))
        assert solution["x"] == pytest.approx(peer.variables()[0].value, abs=2e-3)


@pytest.mark.parametrize("seed", range(15))
def test_dual_is_the_slope_of_the_optimum(seed):
    source, data, _ = random_model(seed)
    below, above = (cvxc.solve(source, data | {"level": 0.4 + step}).objective for step in (-1e-3, 1e-3))
    assert cvxc.solve(source, data).dual("cap") == pytest.approx((below - above) / 2e-3, rel=2e-3, abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_rescaled_and_permuted_problem_has_the_same_point_and_duals(seed):
    rng = np.random.default_rng(seed)
    A, b, target = rng.normal(size=(8, 5)), rng.random(8), 3 * rng.normal(size=5)
    source = "variable x(5); minimize k*(sum_squares(u.*x - target) + norm1(u.*x)); limit: A*x <= b"
    base = cvxc.solve(source, {"A": A, "b": b, "target": target, "u": np.ones(5), "k": 1})
    rows, columns, k = 10 ** rng.uniform(-6, 6, 8), 10 ** rng.uniform(-6, 6, 5), 10 ** rng.uniform(-6, 6)
    i, j = rng.permutation(8), rng.permutation(5)
    data = {"A": rows[:, None] * A[i][:, j] * columns, "b": rows * b[i], "target": target[j], "u": columns, "k": k}
    other = cvxc.solve(source, data)
    assert other.status == "optimal"
    assert other["x"] * columns == pytest.approx(base["x"][j], abs=1e-8)
    assert ((other["x"] == 0) == (base["x"][j] == 0)).all()
    assert other.dual("limit") * rows / k == pytest.approx(base.dual("limit")[i], abs=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_verify_rejects_a_slightly_perturbed_answer(kind):
    for seed in SEEDS:
        solution = cvxc.solve(*planted(kind, seed, 3)[:2])
        program, verdict = solution._result.compiled.program, solution._result.answer.verdict
        x, y = verdict.point[:2]
        noise = 1 + 1e-3 * np.random.default_rng(seed).normal(size=max(len(x), len(y)))
        points = Point.of(x, y), Point.of(x * noise[: len(x)], y), Point.of(x, y * noise[: len(y)])
        assert [verify(program, one, 1e-6, lenient=True).is_optimal for one in points] == [
            True,
            False,
            False,
        ]


def test_verify_rejects_a_point_that_only_a_newton_step_exposes():
    t = np.linspace(-9, -3, 60)
    X, y = t[:, None] ** np.arange(11), np.sin(t) + np.random.default_rng(0).normal(size=60) / 100
    program = cvxc.compile("minimize sum_squares(X*theta - y)", {"X": X, "y": y})._compiled.program
    units = np.linalg.norm(X, axis=0)
    truncated = np.linalg.lstsq(X / units, y, rcond=1e-7)[0] / units
    assert not verify(program, Point.of(truncated, 2 * (X @ truncated - y)), 1e-6).is_optimal


def test_least_squares_has_the_digits_of_qr():
    t = np.linspace(0, 20, 40)
    X = t[:, None] ** np.arange(7)
    assert cvxc.solve("minimize sum_squares(X*w - y)", {"X": X, "y": X.sum(axis=1)})["w"] == pytest.approx(1, rel=1e-7)


def test_ill_conditioned_kernel_keeps_its_small_eigenvalues():
    rng = np.random.default_rng(0)
    X, y = rng.uniform(3, 8, size=(60, 2)), rng.normal(size=60)
    features = np.column_stack([np.sqrt(k) * X[:, 0] ** i * X[:, 1] ** (4 - i) for i, k in enumerate([1, 4, 6, 4, 1])])
    expected = np.linalg.lstsq(np.vstack([features, np.eye(5)]), np.append(y, np.zeros(5)))[1][0]
    source = "K = poly_kernel(X, X, 4, offset=0); minimize sum_squares(y - K*a) + a'*K*a"
    assert cvxc.solve(source, {"X": X, "y": y}).objective == pytest.approx(expected, rel=1e-6)


def test_an_outlier_of_1e12_does_not_move_the_fit():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 4)), rng.normal(size=39)
    fits = [cvxc.solve("minimize sum(huber(X*w - y))", {"X": X, "y": np.append(y, far)})["w"] for far in (1e3, 1e12)]
    assert fits[1] == pytest.approx(fits[0], abs=1e-8)


def test_a_small_residual_beside_a_large_offset():
    rng = np.random.default_rng(0)
    X, y = np.column_stack([np.ones(40), rng.normal(size=(40, 3))]), rng.normal(size=40)
    solution = cvxc.solve("minimize norm2(X*w - y)", {"X": X, "y": y + 1e9})
    assert solution.objective == pytest.approx(np.sqrt(np.linalg.lstsq(X, y)[1][0]), rel=1e-6)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    ("source", "optimum"),
    [
        ("variable x(3); minimize norm2(x - [1; 2; 3])", 0),
        ("variable x(3); minimize sum_squares(x - [1; 2; 3])", 0),
        ("variable x, t; minimize t; t >= x^2", 0),
        ("variable X(3, 3) psd; minimize lambda_max(X); X[1, 2] == 0", 0),
        ("variable x(3); maximize sum(log(x)); sum(x) <= 3", 0),
        ("variable x; minimize x; 1e-15*x >= 1", 1e15),
        ("variable x, t; minimize t; t >= exp(x); x == 40", np.exp(40)),
        ("variable x, t; minimize t; t >= x^4; x >= 1e-5", 1e-20),
        ("variable x(3); maximize geo_mean(x); [1e-6, 1, 1e6]*x <= 3e12", 1e12),
        ("variable x, y; minimize y; x - y >= 1; x - 1.0000001*y <= 0", 1e7),
        ("variable p(4); maximize sum(entr(p)) - [0, 1, 80, 200]*p; sum(p) == 1", np.log(1 + 1 / np.e)),
    ],
)
def test_awkward_optimum(source, optimum, plain):
    solution = cvxc.solve(source, plain=plain)
    assert (solution.status, solution.objective) == (
        "optimal",
        pytest.approx(optimum, rel=1e-6, abs=1e-8 * (optimum == 0)),
    )


@pytest.mark.parametrize(
    ("source", "zeros"),
    [
        ("minimize sum_squares(x - [3; 1; -0.5; 4]); norm1(x) <= 3", [2, 3]),
        ("minimize sum_squares(x - [3; 4; 0.3; 0.4]) + 2*norm2(x[1:2]) + 2*norm2(x[3:4])", [3, 4]),
        ("X = [1, -1; 1, -0.5; 1, 0.2; 1, 1]; maximize log_det(X'*diag(x)*X); x >= 0; sum(x) == 1", [2, 3]),
        ("minimize norm2(x - [2; -1; 0.1; 2]) + norm1(x)/2; x >= 0; norm2(x) <= 1", [2, 3]),
    ],
)
def test_zeros_are_exact(source, zeros):
    assert (np.flatnonzero(cvxc.solve(f"variable x(4); {source}")["x"] == 0) + 1).tolist() == zeros


def test_a_bound_whose_sides_meet_has_a_signed_dual():
    solution = cvxc.solve("variable x(3); minimize sum_squares(x - 2); box: [1; 3; 0] <= x <= [1; 3; 1.5]")
    assert solution["x"].tolist() == [1, 3, 1.5]
    assert solution.dual("box") == pytest.approx([2, -2, 1])


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    ("source", "optimum"),
    [
        ("variable x; minimize 2*(x - 1e8)^2 - (x - 1e8 - 1)^2", -2),
        ("variable x, y; minimize (x - 1e8)^2 + (x - 1e8)*(y - 1e8) + (y - 1e8 - 3)^2", -3),
        ("variable x; minimize sqrt(x^2 - 2e8*x + 1e16 + 100)", 10),
        ("variable x; minimize x - 1e8; (x - 1e8 - 1)*(x - 1e8 + 1) <= 3", -2),
        ("variable x; minimize (x - 1e8)*(x - 1e8 - 10)", -25),
    ],
)
def test_a_quadratic_far_from_zero_keeps_its_constant(source, optimum, plain):
    solution = cvxc.solve(source, plain=plain)
    assert (solution.status, solution.objective) == ("optimal", pytest.approx(optimum, rel=1e-6))


@pytest.mark.parametrize("objective", ["sqrt((x - 1e5)^2 - 1)", "(1e5*x + 1e5*y)^2 - y^2"])
def test_slight_nonconvexity_beside_large_numbers_is_refused(objective):
    with pytest.raises(cvxc.CvxError, match="cannot be shown convex"):
        cvxc.solve(f"variable x, y; minimize {objective}")


@pytest.mark.parametrize(("source", "x"), [("minimize exp(x); x >= -100", -100), ("minimize (x - 3)^10", 3)])
def test_a_very_flat_objective(source, x):
    assert cvxc.solve(f"variable x; {source}")["x"] == pytest.approx(x)
