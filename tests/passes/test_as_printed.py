"""Whole models as textbooks print them: likelihoods, monotone objectives, log-log differences and exact ratios."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from support import assert_optimum, optimum, refusal

import cvxc

rng = np.random.RandomState(11)
X = rng.randn(120, 2)
LATENT = X @ [1.0, -0.5] + rng.randn(120)
GRADE = np.digitize(LATENT, [-0.8, 0.2, 1.1]) + 1

ORDERED = {
    "thresholds by row": "e = [-50; c; 50]; maximize sum(log(F(e[y + 1] - z) - F(e[y] - z)))",
    "far thresholds": "e = [-1e6; c; 1e6]; maximize sum(log(F(e[y + 1] - z) - F(e[y] - z)))",
    "in a loop": "e = [-50; c; 50]; maximize sum(log(F(e[y[i] + 1] - z[i]) - F(e[y[i]] - z[i])) for i in 1:120)",
    "by grade": "maximize sum(log(F(c[1] - z[y == 1]))) + sum(log(1 - F(c[3] - z[y == 4])))"
    " + sum(sum(log(F(c[k] - z[y == k]) - F(c[k - 1] - z[y == k]))) for k in 2:3)",
    "a table of chances": "P = diff([zeros(120), F(ones(120)*c' - z), ones(120)], dim=2)"
    "; maximize sum(log(sum(onehot(y).*P, dim=2)))",
}


@pytest.mark.parametrize("spelling", ORDERED)
@pytest.mark.parametrize(
    ("formula", "distribution"),
    [("normcdf(t)", "probit"), ("sigmoid(t)", "logit"), ("1 - exp(-exp(t))", stats.gumbel_l)],
)
def test_ordered_outcomes(spelling, formula, distribution):
    source = f"function F(t) = {formula}\nvariable b(2), c(3); z = X*b; {ORDERED[spelling]}"
    peer = OrderedModel(GRADE, X, distr=distribution).fit(method="bfgs", gtol=1e-9, maxiter=500, disp=False)
    solution = cvxc.solve(source, {"X": X, "y": GRADE})
    assert (solution.status, solution.objective) == ("optimal", pytest.approx(peer.llf, rel=1e-7))
    np.testing.assert_allclose(solution["b"], peer.params[:2], atol=1e-3)


def test_standard_errors_of_an_ordered_probit():
    source = "variable b(2), c(3); z = X*b; e = [-50; c; 50]; L = sum(log(normcdf(e[y + 1] - z) - normcdf(e[y] - z)))"
    solution = cvxc.solve(f"{source}; maximize L; output V = covariance(b, log_likelihood=L)", {"X": X, "y": GRADE})
    peer = OrderedModel(GRADE, X, distr="probit").fit(method="newton", disp=False)
    np.testing.assert_allclose(np.sqrt(np.diag(solution["V"])), peer.bse[:2], rtol=1e-4)


@pytest.mark.parametrize(("width", "unit"), [(1, 1), (1e-4, 1), (3, 1), (1, 1e6), (1, 1e-5)])
@pytest.mark.parametrize("extra", ["", "b >= -1e3", "h >= 0"])
def test_interval_regression(width, unit, extra):
    low = np.floor(LATENT / width) * width

    def loss(p):
        ends = [(edge - X @ p[:2]) / np.exp(p[2]) for edge in (low + width, low)]
        return -np.log(stats.norm.cdf(ends[0]) - stats.norm.cdf(ends[1])).sum()

    source = f"variable h, b(2); maximize sum(log(normcdf(h*hi - X*b) - normcdf(h*lo - X*b))); {extra}"
    found = optimum(source, {"X": X, "lo": low * unit, "hi": (low + width) * unit})
    assert -found == pytest.approx(optimize.minimize(loss, [1, -0.5, 0], method="Nelder-Mead", tol=1e-9).fun, rel=1e-7)


@pytest.mark.parametrize(
    ("rest", "statuses"),
    [
        ("", {"inaccurate", "failed"}),
        (" + t; a == 1; b == 0", {"unbounded"}),
        (" + t; a == 0; b == 1", {"infeasible"}),
        ("; a <= 1; b >= -1", {"optimal"}),
    ],
)
def test_verdicts_on_a_normal_interval(rest, statuses):
    assert cvxc.solve(f"variable a, b, t; maximize log(normcdf(a) - normcdf(b)){rest}").status in statuses


def test_late_entry_and_conditional_logit():
    time, entry, event = rng.exponential(np.exp(-X[:, 0])) + 0.1, rng.uniform(0, 0.1, 120), rng.rand(120) < 0.7
    at_risk = (entry < time[:, None]) & (time >= time[:, None])
    source = "variable b(2); z = X*b; L = sum(event.*log(exp(z)./(R*exp(z)))); maximize L"
    solution = cvxc.solve(
        f"{source}; output V = covariance(b, log_likelihood=L)", {"X": X, "R": at_risk, "event": event}
    )
    peer = sm.PHReg(time, X, event, entry).fit()
    np.testing.assert_allclose([solution["b"], np.sqrt(np.diag(solution["V"]))], [peer.params, peer.bse], rtol=1e-5)


CLASSES = {  # Each has a positive optimum that moves with the bound r.
    "convex": ("variable x(2)", "norm1(x - [3; 4]) + 1", "norm2(x) <= r"),
    "geometric": ("variable x positive, y positive", "x/y + 3/(x*y)", "x + y <= r"),
    "quasiconvex": ("variable x(2) nonneg", "(norm2(x - [3; 1]) + 1)/(sum(x) + 1)", "sum(x) <= r"),
    "integer": ("variable k integer; variable x", "abs(k - 0.4) + abs(x - 5) + 1", "x + k/9 <= r"),
    "complex": ("variable z complex", "abs(z - 3 - 4i)", "abs(z) <= r"),
}
AROUND = {
    "20*log10({})": lambda f: 20 * np.log10(f),
    "sqrt({})": np.sqrt,
    "normcdf(({})/4)": lambda f: stats.norm.cdf(f / 4),
    "{} - 7": lambda f: f - 7,
    "log(1 + ({})^0.3) - 2": lambda f: np.log1p(f**0.3) - 2,
    "-(5 - 2*sigmoid({}))": lambda f: 2 * stats.logistic.cdf(f) - 5,
    "-1/({})": lambda f: -1 / f,
}


@pytest.mark.parametrize("around", AROUND)
@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.parametrize("sense", ["minimize {}", "maximize -({})"])
def test_a_monotone_function_is_put_back(name, around, sense):
    declarations, core, constraint = CLASSES[name]
    sign, function = (1 if "min" in sense else -1), AROUND[around]
    bare = cvxc.compile(f"{declarations}; minimize {core}; {constraint}", {"r": 2})
    low, middle, high = (function(bare.with_data({"r": r}).solve(tolerance=1e-9).objective) for r in (1.999, 2, 2.001))
    source = f"{declarations}; {sense.format(around.format(core))}; limit: {constraint}"
    solution = cvxc.solve(source, {"r": 2})
    assert (solution.status, solution.objective) == ("optimal", pytest.approx(sign * middle, rel=1e-5))
    assert solution.bound == pytest.approx(sign * middle, rel=1e-4)
    slope = (low - high) / 0.002
    if name == "geometric":  # Its duals are elasticities, or slopes in log(r) if the objective is in logarithms.
        slope *= 2 if "log" in around else 2 / abs(middle)
    assert solution.dual("limit") == pytest.approx(slope, rel=2e-3)


@pytest.mark.parametrize(
    ("rest", "status", "objective"),
    [
        ("minimize sqrt(abs(x - 1)); x <= 3", "optimal", 0),
        ("minimize 20*log10(x); x >= 100", "optimal", 40),
        ("maximize normcdf(x); x >= 0", "inaccurate", np.nan),
        ("maximize exp(x); x >= 0", "unbounded", np.inf),
        ("maximize 1/(1 + abs(x)); x >= 1; x <= 0", "infeasible", -np.inf),
        ("maximize exp(-x^2); x >= 2", "optimal", np.exp(-4)),
    ],
)
def test_verdicts_through_a_monotone_function(rest, status, objective):
    solution = cvxc.solve(f"variable x; {rest}")
    assert (solution.status, solution.objective) == (status, pytest.approx(objective, nan_ok=True, abs=1e-7))


@pytest.mark.parametrize("objective", ["log(abs(x - 1))", "log(x)", "sqrt(x)", "sqrt((x - 2)^2 - 1)"])
def test_an_optimum_outside_the_functions_domain_is_refused(objective):
    with pytest.raises(cvxc.CvxError, match="the best value of"):
        cvxc.solve(f"variable x; minimize {objective}; x <= 3")


POSITIVE = "variable x positive, y positive; "
ROOT = optimize.brentq(lambda z: z * np.exp(z) - np.expm1(z) - 3, 0.1, 5)


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("minimize y/(1 - x*y) + 1/x; x*y <= 0.9; y >= 1", 4),
        ("minimize y*inv_pos(1 - x*y) + 1/x; y >= 1", 4),
        ("minimize quad_over_lin(x/y, 1 - x/y); x >= 1; y <= 2", 0.5),
        ("minimize 1/(x*y*(1 - x - y)); x + y <= 0.99", 27),
        ("minimize 1/(x*y*(1 - x - y)); 1 - x - y >= 0", 27),
        ("minimize 1/(x*y*(4 - x*y)); x <= 1; y <= 3", 0.25),
        ("maximize x*y*(1 - x - y)", 1 / 27),
        ("maximize 3*x*y - x^3*y^3 - x/y - y/x + 0*x", None),
        ("maximize 6*x*y - 2*x^3*y^3; x == y", 4),
        ("maximize y; x*(1 - x*y) >= y; x <= 1", 0.5),
        ("minimize (exp(x*y) - 1 + 3)/(x*y); x == y", np.exp(ROOT)),
        ("minimize (exp(x*y) - 1)/(x*y) + 3/(x*y); x == y", np.exp(ROOT)),
        ("maximize x*y; 2^(x*y) - 1 <= 7*x/y; x <= y", 3),
        ("minimize (exp(x*y) - 1)/x; x >= 5; y >= 6", np.expm1(30) / 5),
    ],
)
def test_log_log_differences(rest, expected):
    if expected is None:  # The best value is 0, where the logarithm has none.
        assert cvxc.solve(POSITIVE + rest).status != "infeasible"
        return
    assert optimum(POSITIVE + rest) == pytest.approx(expected, rel=1e-5)
    assert np.exp(optimum(cvxc.compile(POSITIVE + rest).reduction())) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "rest",
    [
        "minimize (x/y)^2/(1 - x/y); x >= 1; y <= 2",
        "maximize (1 - x*y)*(1 - x/y)*x; x <= 9",
        "minimize x*y + 1/(x*y); y/(1 - x*y) <= 5",
    ],
)
def test_a_difference_that_may_be_negative_is_refused(rest):
    assert "always positive" in str(refusal(POSITIVE + rest))


def test_a_negative_profit_is_no_infeasibility():
    assert cvxc.solve(POSITIVE + "maximize x*y*(1 - x*y); x >= 2; y >= 1").status == "failed"


@pytest.mark.parametrize(
    ("objective", "value"),
    [
        ("norm_fro(B)", np.linalg.norm),
        ("sum(B.^2)", lambda B: (B**2).sum()),
        ("max(B)", np.max),
        ("max(sum(B, dim=2))", lambda B: B.sum(axis=1).max()),
        ("sum(max(B', dim=1))", lambda B: B.max(axis=1).sum()),
        ("sum((A[i, j]*d[i]/d[j])^3 for i in 1:3, j in 1:3)", lambda B: (B**3).sum()),
        ("sum(B*B)", lambda B: (B @ B).sum()),
        ("t; B <= t", np.max),
    ],
)
def test_zeros_in_a_matrix(objective, value):
    A = np.array([[0, 100, 0], [0.01, 2, 30], [0.5, 0, 1]])

    def scaled(u):
        d = np.exp(np.append(0, u))
        return value(A * d[:, None] / d)

    source = "variable d(3) positive" + ", t positive" * ("t;" in objective)
    source += f"; B = diag(d)*A*diag(1./d); d[1] == 1; minimize {objective}"
    best = min(optimize.minimize(scaled, start, method="Nelder-Mead", tol=1e-12).fun for start in ([0, 0], [2, 3]))
    assert optimum(source, {"A": A}) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize(
    ("grade", "sign"),
    [("g'*x/sum(x) == c", 1), ("c == g'*x/sum(x)", -1), ("g'*x/sum(x) - c == 0", 1), ("-g'*x/(-sum(x)) == c", 1)],
)
def test_a_ratio_that_equals_a_constant(grade, sign):
    """Between the grades 1 and 4, a tonne costs (11 − 2c)/3; between 2 and 4, it costs 3 − c/2."""
    source, data = (
        f"variable x(3) nonneg; minimize [3, 2, 1]*x; sum(x) >= 10; grade: {grade}",
        {"g": [1, 2, 4], "c": 2.5},
    )
    assert_optimum(source, data, 17.5)
    assert cvxc.solve(source, data).dual("grade") == pytest.approx(sign * 5)


def test_a_ratio_of_zeros_is_not_optimal():
    assert cvxc.solve("variable x(2) nonneg; minimize sum(x); x[1]/sum(x) == 0.5").status == "inaccurate"


@pytest.mark.parametrize("bound", ["M >> eye(2)", "2*M - eye(2) >> 0", "0 << M"])
@pytest.mark.parametrize("denominator", ["lambda_min(M)", "lambda_sum_smallest(M, 1)"])
def test_a_matrix_inequality_proves_a_sign(bound, denominator):
    source = f"variable d(2); M = [2, 1; 1, 8] + diag(d); minimize lambda_max(M)/{denominator}; norm1(d) <= 6; {bound}"
    assert optimum(source) == pytest.approx(9 / 7, rel=1e-5)
    assert "always positive" in str(refusal(source.replace(bound, "M >> -eye(2)")))
