"""Empty, extreme and degenerate input neither kills the process nor makes compiled code print."""

import math
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from support import optimum, refusal, value

import cvxc
from cvxc.linalg.chains import recurrence
from cvxc.linalg.factorisations import fill_bound, semidefinite_factor, solve_by_cholesky
from cvxc.model.definite import is_semidefinite

WEIGHTED_MEAN = "parameter w; variable x(length(w)); maximize geo_mean(x, weights=w); "
in_each_mode = pytest.mark.parametrize("options", [{}, {"plain": True}, {"optimize": False}], ids=str)


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def test_a_cox_model_with_no_active_column_leaves_the_heap_intact():
    model = "X = randn(200, 3, 0); variable x(3); minimize cox_loss(X*x, 1:200, ones(200)) + 1000*norm1(x)"
    script = f"import cvxc; print(cvxc.solve({model!r}).objective)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert float(done.stdout) == pytest.approx(math.lgamma(201))  # At x = 0, each risk set adds the log of its size.


def test_empty_systems_have_empty_answers():
    assert recurrence(np.zeros(3), np.empty((3, 0))).shape == (3, 0)
    assert recurrence(np.empty(0), np.empty(0)).shape == (0,)
    assert solve_by_cholesky(np.empty((0, 0)), np.empty(0)).shape == (0,)
    assert semidefinite_factor(np.empty((0, 0))).shape == (0, 0)
    assert fill_bound(sp.csr_array((0, 0))) == 0


@in_each_mode
@pytest.mark.parametrize("tiny", [1e-17, 1e-300])
@pytest.mark.parametrize("pattern", [[1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 0], [0, 1], [1, 0] * 20], ids=str)
def test_a_tiny_weight_counts_for_nothing(pattern, tiny, options):
    weights = np.maximum(pattern, tiny)
    assert optimum(WEIGHTED_MEAN + "sum(x) == 1", {"w": weights}, **options) == pytest.approx(1 / sum(pattern))


@in_each_mode
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("variable x(2); minimize norm(x, 1e17); sum(x) == 2", 1),
        ("variable x; maximize x; pow_abs(x, 1e17) <= 1", 1),
        ("variable x; minimize power(x, -1e-17) + x; x >= 1", 2),
        ("variable x; maximize power(x, 1e-300); x <= 2", 1),
        ("variable x(3); variable z; maximize z; (x, z) in power_cone([0.5; 0.5; 1e-17]); sum(x) == 1", 0.5),
        ("variable z(2); maximize sum(z); ([8; 1; 1], z) in power_cone([1; 1; 1]/3)", 2 * math.sqrt(2)),
        ("variable z(2); maximize sum(z); ([k^3; 1; 1], z[k]) in power_cone([1; 1; 1]/3) for k in 1:2", 3),
        ("variable x(3); minimize sum(x); (x, zeros(0)) in power_cone([0.2; 0.3; 0.5]); x[3] >= 1", 1),
    ],
)
def test_power_cones_at_their_extremes(model, expected, options):
    assert optimum(model, **options) == pytest.approx(expected)


def test_a_long_weighted_mean_has_its_closed_form():
    shares = np.random.default_rng(0).dirichlet(np.ones(300))
    assert optimum(WEIGHTED_MEAN + "sum(x) == 1", {"w": shares}) == pytest.approx(np.prod(shares**shares))


@pytest.mark.parametrize(("count", "seed"), [(4, 556), (3, 567), (3, 617)])
def test_an_unbounded_weighted_mean_does_not_panic(count, seed):
    weights = np.random.RandomState(seed).rand(count)
    assert cvxc.solve(WEIGHTED_MEAN + "x[1] <= 1", {"w": weights}).status != "optimal"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("sqrtm(1e300*[4, 0; 0, 9])", [[2e150, 0], [0, 3e150]]),
        ("lambda_max([1e308, 1, 1; 1, 1e308, 1; 1, 1, 0])", 1e308),
        ("berhu(-3, 1e300)", 3),
        ("geo_mean([4; 9], weights=[1e308; 1e308])", 6),
    ],
)
def test_huge_data_does_not_overflow_on_the_way(expression, expected):
    np.testing.assert_allclose(value(expression), expected)


def test_an_overflow_is_not_taken_for_semidefinite():
    with np.errstate(all="ignore"):
        assert not is_semidefinite(np.array([[1e-300, 1e300], [1e300, 1e-300]]))


def test_more_trials_than_can_be_counted_are_refused():
    assert "at most" in str(refusal("output counts = round_design([1; 2], 1e300)"))
