"""Fits with standard errors, for timing beside statsmodels, and made-up studies for the coverage of intervals."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm

import cvxc

LOGIT = """variable theta(cols(X)); z = X*theta; L = sum(y.*z - log(1 + exp(z))); maximize L
output fit = summary(theta, log_likelihood=L)"""
COX = """variable theta(cols(X)); L = -cox_loss(X*theta, time, event); maximize L
output fit = summary(theta, log_likelihood=L)"""
EFRON = COX.replace("event)", 'event, ties="efron")')
MEDIAN = "variable theta(cols(X)); minimize norm1(X*theta - y)"


def features(rng, rows, cols):
    return sm.add_constant(rng.normal(size=(rows, cols - 1)))


def coin(rng, z):
    return 1.0 * (rng.logistic(size=len(z)) < z)


def lifetimes(rng, z):
    event, censored = rng.exponential(np.exp(-z)), rng.exponential(2, len(z))
    return {"time": np.minimum(event, censored), "event": 1.0 * (event <= censored)}


def logistic():
    rng = np.random.default_rng(0)
    X = features(rng, 100_000, 30)
    y = coin(rng, X @ rng.normal(size=30) / 4)
    return lambda: cvxc.solve(LOGIT, {"X": X, "y": y})["fit"][:, 1], lambda: sm.Logit(y, X).fit(disp=0).bse


def cox():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 10))
    data = lifetimes(rng, X @ rng.normal(size=10) / 4)
    return (
        lambda: cvxc.solve(COX, {"X": X, **data})["fit"][:, 1],
        lambda: sm.PHReg(data["time"], X, data["event"]).fit().bse,
    )


def bootstrap():
    rng = np.random.default_rng(0)
    X = features(rng, 1000, 5)
    y = X @ rng.normal(size=5) + rng.standard_t(3, 1000)

    def ours():
        return cvxc.compile(MEDIAN, {"X": X, "y": y}).bootstrap(["X", "y"]).draws("theta").std(axis=0)

    def theirs():
        return np.std([sm.QuantReg(y[rows], X[rows]).fit().params for rows in rng.integers(1000, size=(1000, 1000))], 0)

    return ours, theirs


def two_way_effects():
    """The peer is the within estimator, which needs a balanced panel, where ours takes any."""
    rng = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(50_000), 10)
    x = rng.normal(size=50_000) + rng.normal(size=5000)[firm]
    D = pd.DataFrame({"firm": firm + 1, "year": year + 1, "x": x, "y": x / 2 + year + rng.normal(size=50_000)})
    source = """variable t, a(5000), c(10); r = D[:, "y"] - t*D[:, "x"] - a[D[:, "firm"]] - c[D[:, "year"]]
    minimize sum_squares(r); c[1] == 0; output fit = summary(t, loss=r.^2, cluster=D[:, "firm"])"""

    def theirs():
        W = D[["x", "y"]] - D.groupby("firm")[["x", "y"]].transform("mean")
        W -= W.groupby(D.year).transform("mean")
        return sm.OLS(W.y, W.x).fit(cov_type="cluster", cov_kwds={"groups": firm}).bse.to_numpy()

    return lambda: cvxc.solve(source, {"D": D})["fit"][:, 1], theirs


def efron():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 10))
    data = lifetimes(rng, X @ rng.normal(size=10) / 4)
    data["time"] = np.ceil(20 * data["time"])
    return (
        lambda: cvxc.solve(EFRON, {"X": X, **data})["fit"][:, 1],
        lambda: sm.PHReg(data["time"], X, data["event"], ties="efron").fit().bse,
    )


# Each has its two sides, and how nearly their standard errors must agree.
FITS = {
    "logistic fit and `summary`, 100,000 × 30": (logistic, 1e-6),
    "Cox fit and `summary`, 10,000 × 10": (cox, 1e-6),
    "the same with Efron's ties": (efron, 1e-6),
    "two-way effects and clustered errors, 5,000 firms × 10 years": (two_way_effects, 1e-4),
    "1,000 draws of a median regression, 1,000 × 5": (bootstrap, 0.15),
}

TRUTH = np.array([0.3, -0.5, 0.8])
SQUARES = "variable theta(3); r = X*theta - y; minimize sum_squares(r); output fit = summary(theta, {})"


def study(rows, outcome, *, intercept=True):
    def make(rng):
        X = features(rng, rows, 3) if intercept else rng.normal(size=(rows, 3))
        found = outcome(rng, X @ TRUTH, X)
        return {"X": X} | (found if isinstance(found, dict) else {"y": found})

    return make


def tied(rng, z, X):
    found = lifetimes(rng, z)
    return found | {"time": np.ceil(10 * found["time"])}


def partly_weightless(rng, z, X):
    weights = 1.0 * (np.arange(len(z)) < 10)
    return {"y": z + rng.normal(size=len(z)) * (9 - 8 * weights), "w": weights}


def clustered(rng, z, X, size=5):
    groups = np.arange(len(z)) // size
    return {"y": z + rng.normal(size=len(z))[groups] + rng.normal(size=len(z)), "g": groups}


STUDIES = {
    "`log_likelihood`, logistic, 400 rows": (LOGIT, study(400, lambda rng, z, X: coin(rng, z))),
    "`log_likelihood`, probit, 400 rows": (
        LOGIT.replace("y.*z - log(1 + exp(z))", "log(normcdf((2*y - 1).*z))"),
        study(400, lambda rng, z, X: 1.0 * (rng.normal(size=400) < z)),
    ),
    "`log_likelihood`, Cox, 300 rows": (COX, study(300, lambda rng, z, X: lifetimes(rng, z), intercept=False)),
    "`residual`, 15 rows": (SQUARES.format("residual=r"), study(15, lambda rng, z, X: z + rng.normal(size=15))),
    "`loss`, unequal variances, 500 rows": (
        SQUARES.format("loss=r.^2"),
        study(500, lambda rng, z, X: z + rng.normal(size=500) * (0.5 + abs(X[:, 1]))),
    ),
    "`loss`, Huber with heavy tails, 500 rows": (
        SQUARES.format("loss=huber(r)").replace("sum_squares(r)", "sum(huber(r))"),
        study(500, lambda rng, z, X: z + rng.standard_t(2, 500)),
    ),
    "`loss` and `cluster`, 100 clusters of 5": (SQUARES.format("loss=r.^2, cluster=g"), study(500, clustered)),
    "`loss` and `cluster`, 8 clusters of 25": (
        SQUARES.format("loss=r.^2, cluster=g"),
        study(200, partial(clustered, size=25)),
    ),
    "`residual`, 10 rows and 30 of weight zero": (
        SQUARES.format("residual=r").replace("X*theta - y", "w.*(X*theta - y)"),
        study(40, partly_weightless),
    ),
    "`log_likelihood`, Cox with Efron's ties, 300 rows": (EFRON, study(300, tied, intercept=False)),
}


def coverage(source, make, count=1000):
    """For each coefficient, the share of the data sets whose 95% interval holds the truth."""
    rng = np.random.default_rng(0)
    problem = cvxc.compile(source, make(rng))
    tables = np.array([problem.with_data(make(rng)).solve()["fit"] for _ in range(count)])
    return ((tables[:, :, 4] <= TRUTH) & (tables[:, :, 5] >= TRUTH)).mean(axis=0)


def coverage_by_groups(count=200, draws=200):
    """The same for percentile intervals from a bootstrap of 40 groups of 5 rows, with an effect for each group."""
    rng, hits = np.random.default_rng(0), []
    source = "parameter X, y, g; G = onehot(g); variable theta(3), a(cols(G)); minimize sum_squares(X*theta + G*a - y)"
    for _ in range(count):
        problem = cvxc.compile(source, study(200, clustered, intercept=False)(rng))
        low, high = np.quantile(
            problem.bootstrap(["X", "y", "g"], draws=draws, groups="g").draws("theta"), [0.025, 0.975], 0
        )
        hits.append((low <= TRUTH) & (high >= TRUTH))
    return np.mean(hits, axis=0)
