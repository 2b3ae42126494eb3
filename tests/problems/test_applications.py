"""The problems of finance, control, statistics and geometry, against other algorithms and closed forms."""

import cvxpy as cp
import numpy as np
from pytest import approx
from scipy import optimize, stats
from shipped import dataset, randn, solve, standardize, with_ones
from sklearn.covariance import graphical_lasso
from sklearn.linear_model import HuberRegressor, LogisticRegression, PoissonRegressor


def test_portfolio_with_a_cvar_limit():
    expected = np.array([0.01, 0.03, 0.05, 0.07, 0.09, 0.12])
    volatility = np.array([0.01, 0.04, 0.08, 0.12, 0.18, 0.25])
    R = expected + volatility * (0.6 * randn(500, 1, 0) + 0.8 * randn(500, 6, 1))
    # Rockafellar and Uryasev's linear program, in the weights, a threshold, and each loss's excess over it.
    excess = np.hstack([-R, -np.ones((500, 1)), -np.eye(500)])
    risk = np.r_[np.zeros(6), 1, np.full(500, 1 / 25)]
    lp = optimize.linprog(
        np.r_[-R.mean(axis=0), np.zeros(501)],
        A_ub=np.vstack([excess, risk]),
        b_ub=np.r_[np.zeros(500), 0.08],
        A_eq=[np.r_[np.ones(6), np.zeros(501)]],
        b_eq=[1],
        bounds=[(0, None)] * 6 + [(None, None)] + [(0, None)] * 500,
    )
    solution = solve("portfolio_cvar")
    assert solution.objective == approx(-lp.fun)
    assert solution["w"] == approx(lp.x[:6], abs=1e-5)
    assert solution["price_of_risk"] == approx(-lp.ineqlin.marginals[-1], rel=1e-4)


def test_model_predictive_control():
    x, u, h = cp.Variable((2, 31)), cp.Variable(30), 0.25
    position, speed = x[0], x[1]
    cost = cp.sum_squares(position[:-1]) + 0.1 * cp.sum_squares(speed[:-1]) + 0.1 * cp.sum_squares(u)
    motion = [cp.diff(position) == h * speed[:-1] + h**2 / 2 * u, cp.diff(speed) == h * u]
    limits = [x[:, 0] == [5, 0], x[:, -1] == 0, cp.abs(u) <= 1, cp.abs(speed) <= 1.5]
    optimum = cp.Problem(cp.Minimize(cost), motion + limits).solve(solver=cp.CLARABEL)
    solution = solve("model_predictive_control")
    assert solution.objective == approx(optimum)
    assert solution["x"] == approx(x.value, abs=1e-4)
    assert solution["u"] == approx(u.value, abs=1e-4)


def test_trend_filtering():
    t = np.arange(1, 201)
    y = 0.2 * t - 0.5 * np.maximum(t - 60, 0) + 0.4 * np.maximum(t - 140, 0) + randn(200, 1, 0)[:, 0]
    # The dual is least squares over a box, which an active-set method solves exactly.
    D = np.diff(np.eye(200), 2, axis=0)
    trend = y - D.T @ optimize.lsq_linear(D.T, y, bounds=(-200, 200), method="bvls", tol=1e-14, max_iter=1000).x
    solution = solve("trend_filtering")
    assert solution["x"] == approx(trend, abs=1e-5)
    assert solution["bends"] == approx(t[1:-1][np.abs(D @ trend) > 1e-4])


def test_group_lasso():
    features, y = dataset("diabetes")
    X = standardize(features)
    groups = [slice(0, 2), slice(2, 4), slice(4, 10)]
    theta, step = np.zeros(10), 1 / np.linalg.norm(X, 2) ** 2
    for _ in range(2000):  # proximal gradient descent
        theta -= step * X.T @ (X @ theta - y)
        for group in groups:
            theta[group] *= max(0, 1 - step * 4000 * np.sqrt(theta[group].size) / np.linalg.norm(theta[group]))
    solution = solve("group_lasso")
    assert solution["theta"] == approx(theta, abs=1e-3)
    assert solution["b"] == approx(y.mean())
    assert solution["group_norms"] == approx([np.linalg.norm(theta[group]) for group in groups], abs=1e-3)


def test_multinomial_regression():
    X, y = dataset("iris")
    fit = LogisticRegression(C=1, solver="newton-cg", tol=1e-10).fit(X, y)
    solution = solve("multinomial_regression")
    assert solution["W"] == approx(fit.coef_.T, abs=1e-3)
    assert solution["accuracy"] == approx(fit.score(X, y))
    assert solution["probability"] == approx(fit.predict_proba([[5.0, 3.4, 1.5, 0.2], [6.2, 2.8, 4.9, 1.7]]), abs=1e-4)


def test_poisson_regression():
    X = randn(200, 3, 0)
    rate = np.exp(X @ [0.5, -0.3, 0] + 2)
    y = np.maximum(np.round(rate + np.sqrt(rate) * randn(200, 1, 1)[:, 0]), 0)
    fit = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, y)
    solution = solve("poisson_regression")
    assert solution["theta"] == approx(fit.coef_, abs=1e-5)
    assert solution["expected_count"] == approx(fit.predict([[0, 0, 0], [1, -1, 0]]), rel=1e-5)


def test_graphical_lasso():
    X, _ = dataset("diabetes")
    _, precision = graphical_lasso(np.corrcoef(X.T), alpha=0.1, tol=1e-10, enet_tol=1e-12, max_iter=1000)
    solution = solve("graphical_lasso")
    assert solution["Theta"] == approx(precision, abs=1e-3)
    assert solution["edges"] == np.count_nonzero(np.triu(precision, 1))


def test_matrix_completion_recovers_the_matrix():
    A = randn(20, 2, 0) @ randn(2, 15, 1)
    solution = solve("matrix_completion")
    assert solution.objective == approx(np.linalg.norm(A, "nuc"))
    assert solution["X"] == approx(A, abs=1e-4)
    assert solution["share_seen"] == approx(np.mean(randn(20, 15, 2) < stats.norm.ppf(0.8)))


def test_enclosing_ellipsoid():
    sizes, species = dataset("iris")
    X = sizes[species == 0, :2]
    # The dual is a D-optimal design on the points (x, 1), found here by the multiplicative algorithm.
    lifted, w = with_ones(X), np.full(50, 1 / 50)
    for _ in range(5000):
        w *= np.sum(lifted @ np.linalg.inv(lifted.T @ (w[:, None] * lifted)) * lifted, axis=1) / 3
    semi_axes = np.sqrt(2 * np.linalg.eigvalsh(np.cov(X.T, aweights=w, ddof=0)))[::-1]
    solution = solve("enclosing_ellipsoid")
    assert solution.objective == approx(-np.log(semi_axes).sum())
    assert solution["centre"] == approx(w @ X, abs=1e-4)
    assert solution["semi_axes"] == approx(semi_axes, abs=1e-4)


def test_max_cut():
    edges = [edge for i in range(5) for edge in [(i, (i + 1) % 5), (i, i + 5), (i + 5, (i + 2) % 5 + 5)]]
    incidence = np.array([np.eye(10)[i] - np.eye(10)[j] for i, j in edges])
    largest_cut = max(sum((sides >> i ^ sides >> j) & 1 for i, j in edges) for sides in range(2**10))
    solution = solve("max_cut")
    # On a vertex-transitive graph, the relaxation's value is n/4 times the Laplacian's largest eigenvalue.
    assert solution.objective == approx(10 / 4 * np.linalg.norm(incidence, 2) ** 2)
    assert solution["cut"] == np.count_nonzero(incidence @ solution["side"])
    assert 0.878 * solution.objective <= solution["cut"] <= largest_cut


def test_power_control():
    G = np.array([[1, 0.1, 0.2, 0.1], [0.1, 0.8, 0.1, 0.05], [0.2, 0.1, 1.2, 0.2], [0, 0.1, 0.05, 0.9]])
    p = cp.Variable(4, pos=True)
    others = [sum(G[i, j] * p[j] for j in range(4) if j != i and G[i, j]) + 0.05 for i in range(4)]
    inverse = cp.hstack([others[i] / (G[i, i] * p[i]) for i in range(4)])
    least = cp.Problem(cp.Minimize(cp.prod(inverse)), [inverse <= 0.4, cp.sum(p) <= 3]).solve(gp=True)
    solution = solve("power_control")
    assert solution.objective == approx(1 / least, rel=1e-5)
    assert solution["p"] == approx(p.value, rel=1e-3)


def test_cantilever_beam():
    w, h = cp.Variable(8, pos=True), cp.Variable(8, pos=True)
    # The book's recursion for the slope and the deflection runs from the wall to the tip.
    slope = deflection = None
    for i in range(8, 0, -1):
        bending = 1 / (w[i - 1] * h[i - 1] ** 3)
        deflection = 6 * (i - 1 / 3) * bending + slope + deflection if i < 8 else 6 * (i - 1 / 3) * bending
        slope = 12 * (i - 0.5) * bending + slope if i < 8 else 12 * (i - 0.5) * bending
    limits = [w >= 0.1, w <= 100, h >= 0.1, h <= 6, h / w >= 0.2, h / w <= 5, deflection <= 10]
    stress = 6 * np.arange(1, 9) / cp.multiply(w, h**2) <= 1
    volume = cp.Problem(cp.Minimize(w @ h), [*limits, stress]).solve(gp=True)
    assert solve("cantilever_beam").objective == approx(volume, rel=1e-5)


def test_sharpe_ratio():
    mu, volatility = np.array([0.04, 0.06, 0.08, 0.1, 0.13]), np.array([0.08, 0.2, 0.16, 0.3, 0.4])
    S = np.outer(volatility, volatility) * (0.7 * np.eye(5) + 0.3)
    # Scaled to an excess return of 1, the best portfolio is the one of least variance.
    z = cp.Variable(5, nonneg=True)
    variance = cp.Problem(cp.Minimize(cp.quad_form(z, S)), [(mu - 0.02) @ z == 1, z <= 0.35 * cp.sum(z)]).solve()
    solution = solve("sharpe_ratio")
    assert solution.objective == approx(variance**-0.5)
    assert solution["w"] == approx(z.value / z.value.sum(), abs=1e-3)


def test_decay_rate():
    systems, solution = np.array([[[0, 1], [-2, -3]], [[0, 1], [-4, -3]]]), solve("decay_rate")

    def margin(rate):
        P, least = cp.Variable((2, 2), PSD=True), cp.Variable()
        falls = [A.T @ P + P @ A + 2 * rate * P << -least * np.eye(2) for A in systems]
        return cp.Problem(cp.Maximize(least), [cp.trace(P) == 1, *falls]).solve(solver=cp.CLARABEL)

    assert solution.objective == approx(optimize.brentq(margin, 0.5, 1, xtol=1e-7), rel=1e-5)
    assert solution["without_switching"] == approx(1)


def test_huber_scale():
    X, y = dataset("diabetes")
    peer = HuberRegressor(alpha=0, tol=1e-9, max_iter=1000).fit(standardize(X), y)
    solution = solve("huber_scale")
    assert solution["theta"] == approx(peer.coef_, abs=0.02)
    assert solution["scale"] == approx(peer.scale_, rel=1e-4)
    assert solution["outliers"] == peer.outliers_.sum()


def test_the_filter_meets_its_ripple_and_reports_decibels():
    from scipy.signal import freqz

    solution = solve("filter_low_delay")
    passband, stopband = np.linspace(0, 0.2 * np.pi, 60), np.linspace(0.35 * np.pi, np.pi, 190)
    passed, stopped = (freqz(solution["h"], worN=w)[1] for w in (passband, stopband))
    assert abs(passed - np.exp(-9j * passband)).max() == approx(0.02, rel=1e-4)
    assert solution.objective == approx(20 * np.log10(abs(stopped).max()), rel=1e-6)


def test_without_mismatch_the_beamformer_is_capons():
    a, *others = np.exp(1j * np.pi * np.outer(np.sin(np.radians([10, -35, 40])), np.arange(16)))
    weights = np.linalg.solve(np.eye(16) + 1000 * sum(np.outer(g, g.conj()) for g in others), a)
    np.testing.assert_allclose(solve("beamformer", {"mismatch": 0})["w"], weights / np.vdot(a, weights), atol=1e-6)


def test_phase_retrieval_finds_the_signal():
    signal = (randn(16, 1, 3) + 1j * randn(16, 1, 4))[:, 0]
    np.testing.assert_allclose(solve("phase_retrieval")["recovered"], signal, atol=1e-4)
