"""The statistical reports, against statsmodels and SciPy."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import optimize
from shipped import PROBLEMS, solve

D = pd.read_csv(PROBLEMS / "data/clinics.csv")


def test_logistic_report():
    solution = solve("logistic_report")
    model = smf.logit("y ~ age + dose + C(site)", D.assign(y=1 * (D["cured"] == "yes")))
    order, plain = [0, 3, 4, 1, 2], model.fit(disp=0)
    clustered = model.fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": D["clinic"].factorize()[0], "use_correction": False}
    )
    assert solution["fit"][:, :2] == approx(np.column_stack([plain.params, plain.bse])[order])
    assert solution["by_clinic"][:, 1] == approx(clustered.bse.to_numpy()[order] * np.sqrt(24 / 23))
    assert solution["odds_ratio"][:, 1:] == approx(np.exp(plain.conf_int().to_numpy()[order[1:]]))


def test_cox_regression():
    peer = smf.phreg("months ~ age + dose + site", D, status=D["relapsed"], ties="breslow").fit()
    assert solve("cox_regression")["fit"][:, :2] == approx(np.column_stack([peer.params, peer.bse])[[2, 3, 0, 1]])


def test_monotone_spline():
    patients = pd.read_csv(PROBLEMS / "data/diabetes.csv")
    rising = np.array(patsy.dmatrix("bs(s5, df=8)", patients))
    rising[:, 1:] = np.cumsum(rising[:, :0:-1], axis=1)[:, ::-1]
    peer = optimize.lsq_linear(rising, patients["y"], ([-np.inf] + [0] * 8, np.inf), method="bvls")
    solution = solve("monotone_spline")
    assert solution.objective == approx(2 * peer.cost)
    assert np.diff(solution["curve"][:, 1]).min() > -1e-7


@pytest.mark.parametrize(("name", "tau"), [("low", 0.25), ("middle", 0.5), ("high", 0.75)])
def test_quantile_bootstrap(name, tau):
    peer = smf.quantreg("foodexp ~ income", pd.read_csv(PROBLEMS / "data/engel.csv") / 1000).fit(tau, p_tol=1e-10)
    assert solve("quantile_bootstrap")[name] == approx(peer.params.to_numpy(), rel=1e-4)


def test_design_exact():
    """The multiplicative algorithm gives the relaxation's optimum."""
    formula, solution = "(temp + time)**2 + I(temp**2) + I(time**2) + catalyst", solve("design_exact")
    levels = {"temp": [60, 70, 80], "time": [10, 20, 30], "catalyst": ["copper", "nickel", "zinc"]}
    points = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    X = np.linalg.qr(patsy.dmatrix(formula, points))[0]
    runs = points.merge(solution.to_pandas("plan").infer_objects(), "left")["runs"].fillna(0).to_numpy(float)
    w = np.full(27, 1 / 27)
    for _ in range(3000):
        w *= np.sum(X * np.linalg.solve(X.T * w @ X, X.T).T, axis=1) / 8
    assert runs.sum() == 12
    assert solution["efficiency"] == approx(
        (np.linalg.det(X.T * runs / 12 @ X) / np.linalg.det(X.T * w @ X)) ** (1 / 8)
    )
