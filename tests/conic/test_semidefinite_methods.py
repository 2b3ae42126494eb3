"""The methods for large semidefinite programs, against closed forms and against each other's spellings."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import solve_continuous_lyapunov
from support import solved_by

import cvxc
from cvxc.conic.features import Features
from cvxc.conic.plan import ADMM, SCHUR_COMPLEMENT, Plan
from cvxc.conic.run import Run

COMPLETION = "variable w(30, 30); minimize sum_squares(seen.*w - M) + weight*norm_nuc(w)"


def ratings(weight):
    rng = np.random.default_rng(0)
    seen, (left, right) = 1.0 * (rng.random((30, 30)) < 0.3), rng.normal(size=(2, 30, 2))
    return {"seen": seen, "M": seen * (left @ right.T + rng.normal(size=(30, 30)) / 4), "weight": weight}


def by_admm(data, start=None, tolerance=1e-6):
    compiled, run = cvxc.compile(COMPLETION, data)._compiled, Run(tolerance)
    answer = compiled.lowered.solve(run, optimize=True, plan=Plan.forced(compiled.program, ADMM), start=start)
    assert answer.status == "optimal"
    return answer, run.log.counts["ADMM steps"]


def test_admm_takes_fewer_steps_from_a_nearby_answer_or_to_a_looser_tolerance():
    cold, steps = by_admm(ratings(0.5))
    warm, fewer = by_admm(ratings(0.5), by_admm(ratings(0.501))[0].verdict.point)
    assert warm.verdict.objective == pytest.approx(cold.verdict.objective, rel=2e-6) and fewer < 0.7 * steps
    assert by_admm(ratings(0.5), cold.verdict.point)[1] < 0.1 * steps
    assert by_admm(ratings(0.5), tolerance=1e-2)[1] < 0.6 * steps


def cycle(n):
    edges = np.roll(np.eye(n), 1, axis=1)
    return edges + edges.T


def sparse_graph(n, seed):
    edges = np.triu(np.random.default_rng(seed).random((n, n)) < 4 / n, 1)
    return 1.0 * (edges | edges.T)


def by_schur(source, data=None):
    solution, done = solved_by(cvxc.compile(source, data), SCHUR_COMPLEMENT)
    assert "Schur complement" in done and "cone programs" not in solution.stats
    return solution


VARIABLE = "n = rows(E); variable X(n, n) psd; "
COSINE = np.cos(np.pi / 21)
CLOSED_FORMS = {
    "max-cut": (VARIABLE + "minimize trace(E*X); diag(X) == 1", -42 * COSINE),
    "its dual": ("variable y(21); maximize sum(y); E - diag(y) >> 0", -42 * COSINE),
    "theta": (VARIABLE + "maximize sum(X); trace(X) == 1; E.*X == 0", 21 * COSINE / (1 + COSINE)),
    "theta's dual": ("variable t, y; minimize t; t*eye(21) + y*E >> ones(21, 21)", 21 * COSINE / (1 + COSINE)),
    "a free variable": (VARIABLE + "variable t; minimize t; trace(E*X) <= t; diag(X) == 1", -42 * COSINE),
    "an equality": ("variable y(21); minimize lambda_max(E + diag(y)); sum(y) == 21", 3),
    "dependent rows": (VARIABLE + "maximize trace(E*X); diag(X) == 1; trace(X) == 21", 42),
    "separate blocks": ("variable y(42); minimize sum(y); diag(y) >> [E, 0*E; 0*E, eye(21)]", 63),
    "an absolute value": ("variable y(21); minimize norm1(y - 1); diag(y) >> E", 21),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_an_odd_cycle_has_its_known_optimum_in_either_form(name):
    source, expected = CLOSED_FORMS[name]
    solution = by_schur(source, {"E": cycle(21)})
    assert (solution.status, solution.objective) == ("optimal", pytest.approx(expected, rel=1e-6))


@pytest.mark.parametrize("seed", range(3))
def test_a_partition_without_an_interior_has_one_optimum_in_both_forms_and_in_any_units(seed):
    E = sparse_graph(40, seed)
    data = {"E": E, "L": np.diag(E.sum(axis=0)) - E}
    solutions = [
        by_schur(VARIABLE + "minimize trace(L*X); diag(X) == 1; sum(X) == 0", data),
        by_schur("variable y(40), t; maximize sum(y); L - diag(y) + t*ones(40, 40) >> 0", data),
        by_schur(VARIABLE + "minimize 1e-4*trace(L*X); 1e3*diag(X) == 1e7; 1e-5*sum(X) == 0", data),
    ]
    assert [one.status for one in solutions] == ["optimal"] * 3
    assert [one.objective for one in solutions] == pytest.approx([solutions[0].objective] * 3, rel=2e-6)


MIXED = {
    "dense inequalities": """variable x(8); minimize c'*x; sum(x) == 0.1; x >= -0.05
        eye(12) + reshape(A*x, 12, 12) >> 0; reshape(A*x, 12, 12) << eye(12)/2""",
    "two variables": """variable X(12, 12) psd; variable Y(3, 3) psd; variable u(2); minimize trace(X) + sum(Y) + u[1]
        A'*vec(X) + u[1]*c == 1 + u[2]; X[1, 1] == Y[2, 2]; Y[1, 2] >= 1; u[1] >= 0; u[2] + trace(Y) <= 9""",
    "a Lyapunov function": """variable P(12, 12) symmetric; minimize trace(P); P >> eye(12)
        F'*P + P*F << -eye(12)""",
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", MIXED)
def test_the_schur_complement_agrees_with_clarabel(name, seed):
    rng = np.random.default_rng(seed)
    A, F = rng.normal(size=(8, 12, 12)), rng.normal(size=(12, 12)) - 5 * np.eye(12)
    data = {"A": (A + A.swapaxes(1, 2)).reshape(8, -1).T, "c": rng.normal(size=8), "F": F}
    solution, whole = by_schur(MIXED[name], data), cvxc.solve(MIXED[name], data, optimize=False)
    assert solution.status == whole.status == "optimal"
    assert solution.objective == pytest.approx(whole.objective, rel=2e-6)


def stable_system(n, seed):
    rng = np.random.default_rng(seed)
    A, (B, C) = rng.normal(size=(n, n)) / np.sqrt(n) - 1.5 * np.eye(n), rng.normal(size=(2, n, 2))
    return {"A": A, "B": B, "C": C.T}


@pytest.mark.parametrize("seed", range(3))
def test_the_norms_of_a_system_pass_though_its_gramians_are_nearly_singular(seed):
    data, start = stable_system(20, seed), "variable P(20, 20) psd; "
    A, B, C = data.values()
    energy = by_schur(start + "minimize trace(B'*P*B); A'*P + P*A + C'*C << 0", data)
    gain = by_schur(start + "variable g; minimize g; [A'*P + P*A + C'*C, P*B; B'*P, -g*eye(2)] << 0", data)
    responses = C @ np.linalg.solve(1j * np.linspace(0, 5, 2001)[:, None, None] * np.eye(20) - A, B)
    assert energy.status == gain.status == "optimal"
    assert energy.objective == pytest.approx(np.trace(B.T @ solve_continuous_lyapunov(A.T, -C.T @ C) @ B), rel=2e-6)
    assert gain.objective == pytest.approx(np.linalg.norm(responses, 2, axis=(1, 2)).max() ** 2, rel=1e-4)


@pytest.mark.parametrize(
    "source",
    [VARIABLE + "minimize trace(E*X); diag(X) == 1; trace(E*X) >= 43", "variable y(21); diag(y) >> E; sum(y) <= 41"],
)
def test_the_schur_complement_proves_infeasibility(source):
    assert by_schur(source, {"E": cycle(21)}).status == "infeasible"


@pytest.mark.parametrize(
    "source",
    [VARIABLE + "maximize trace(E*X); X[1, 1] == 1", "variable y(21); maximize sum(y); diag(y) >> E"],
)
def test_the_schur_complement_finds_a_ray(source):
    assert solved_by(cvxc.compile(source, {"E": cycle(21)}), SCHUR_COMPLEMENT)[0].status == "unbounded"


def test_a_large_max_cut_is_planned_and_solved_without_clarabel():
    solution = cvxc.solve(CLOSED_FORMS["max-cut"][0], {"E": cycle(161)})
    assert solution.objective == pytest.approx(-322 * np.cos(np.pi / 161), rel=1e-6)
    assert solution.status == "optimal" and "cone programs" not in solution.stats


def test_a_banded_inequality_in_many_variables_is_left_to_clarabel():
    source = "variable y(300, 8); minimize sum(y); reshape(A*vec(y), 300, 300) >> eye(300)"
    i, offsets = np.divmod(np.arange(2400), 8)
    j = np.minimum(i + offsets, 299)
    A = sp.csr_array((np.ones(4800), (np.r_[300 * i + j, 300 * j + i], np.tile(np.arange(2400), 2))))
    assert SCHUR_COMPLEMENT.seconds(Features(cvxc.compile(source, {"A": A})._compiled.program)) is None


def by_splitting(source, data):
    solution, _ = solved_by(cvxc.compile(source, data), ADMM)
    assert solution.status == "optimal" and "cone programs" not in solution.stats
    return solution


@pytest.mark.parametrize("seed", range(3))
def test_robust_pca_recovers_the_planted_matrix(seed):
    rng = np.random.default_rng(seed)
    (left, right), outliers = rng.normal(size=(2, 50, 2)), (rng.random((50, 50)) < 0.06) * rng.normal(size=(50, 50))
    source = "variable L(50, 50), S(50, 50); minimize norm_nuc(L) + norm1(S)/sqrt(50); L + S == M"
    solution = by_splitting(source, {"M": left @ right.T + 10 * outliers})
    assert solution.variables["L"].values == pytest.approx(left @ right.T, abs=1e-3)


def correlations(n, seed):
    noise = np.random.default_rng(seed).normal(size=(3 * n, n + 1))
    return {"S": np.corrcoef((noise[:, 1:] + 0.8 * noise[:, :-1]).T)}


def test_a_slack_matrix_bound_changes_nothing():
    source = "variable W(20, 20) symmetric; minimize trace(S*W) - log_det(W) + 0.1*norm1(W)"
    free, bounded = (by_splitting(source + bound, correlations(20, 0)) for bound in ("", "; W << 50*eye(20)"))
    assert bounded.objective == pytest.approx(free.objective, rel=2e-6)


@pytest.mark.parametrize("seed", range(3))
def test_sparse_pca_passes_though_most_rows_of_its_matrix_vanish(seed):
    source, data = "variable W(24, 24) psd; maximize trace(S*W) - 0.1*norm1(W); trace(W) == 1", correlations(24, seed)
    expected = cvxc.solve(source, data, optimize=False).objective
    assert by_splitting(source, data).objective == pytest.approx(expected, rel=2e-6)
