"""Resampling keeps cases apart, and a row's prediction rests on that row alone."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from commands import run
from pytest import approx
from support import refusal

import cvxc
from cvxc.sklearn import ConvexClassifier, ConvexRegressor

RNG = np.random.default_rng(0)
PANEL = pd.DataFrame({"g": np.repeat(list("abcdefghijkl"), 4), "x": RNG.normal(size=48), "y": RNG.normal(size=48)})
PANEL["size"] = PANEL.groupby("g").x.transform("mean")


@pytest.mark.parametrize("groups", ["g", 'D[:, "g"]', PANEL.g.to_numpy()], ids=["name", "expression", "values"])
def test_a_bootstrap_by_groups_draws_the_within_estimator(groups):
    model = """parameter D; G = onehot(D[:, "g"]); variable t, a(cols(G))
    minimize sum_squares(D[:, "y"] - t*D[:, "x"] - G*a); output between = mean(mean(D[:, "size"], by=D[:, "g"]))"""
    found = cvxc.compile(model, {"D": PANEL}).bootstrap("D", draws=6, groups=groups, seed=3, tolerance=1e-9)
    x, y = (
        v.reshape(12, 4) - v.reshape(12, 4).mean(axis=1, keepdims=True)
        for v in (PANEL.x.to_numpy(), PANEL.y.to_numpy())
    )
    chosen = [np.random.default_rng([3, draw]).integers(12, size=12) for draw in range(6)]
    assert found.draws("t") == approx([(x[at] * y[at]).sum() / (x[at] ** 2).sum() for at in chosen])
    assert found.draws("between") == approx([PANEL["size"].to_numpy()[4 * at].mean() for at in chosen])
    assert (list(found.table().index), found.warnings) == (["t", "between"], [])


def test_labels_that_the_model_reads_are_kept():
    D = pd.DataFrame({"year": np.repeat(np.arange(8.0), 3)}).assign(y=lambda D: 2 * D.year)
    problem = cvxc.compile('parameter D; variable t, b; minimize sum_squares(D[:, "y"] - t*D[:, "year"] - b)', {"D": D})
    assert problem.bootstrap("D", draws=5, groups="year").draws("t") == approx(2)


@pytest.mark.parametrize(
    ("rest", "words"),
    [("+ 3*abs(t)", "a penalty"), ("+ t^2", "a penalty"), ("; t >= 2", "active"), ("+ 0*abs(t); t <= 9", None)],
)
def test_the_caveat_of_a_bootstrap(rest, words):
    model = f'parameter D; variable t; minimize sum_squares(D[:, "y"] - t*D[:, "x"]) {rest}'
    warnings = cvxc.compile(model, {"D": PANEL}).bootstrap("D", draws=3).warnings
    assert len(warnings) == bool(words) and all(words in one for one in warnings)


def test_folds_refuse_lags_and_a_fit_that_ignores_them():
    y = np.cumsum(RNG.normal(size=60))
    model = "parameter y, y_test, k; variable a; minimize sum_squares({0}[2:end] - a*{0}[1:end-1]) + k*a^2\n"
    model += "output mse = mean((y_test[2:end] - a*y_test[1:end-1]).^2)"
    lags = cvxc.compile(model.format("y"), {"y": y, "k": 1})
    with pytest.raises(cvxc.CvxError, match="ordered"):
        lags.sweep({"k": [1]}, split="y", lowest="mse")
    assert lags.sweep({"k": [1]}, split="y", lowest="mse", ordered=True).scores.mean() < 2
    with pytest.raises(cvxc.CvxError, match="does not use `y`"):
        cvxc.compile(model.format("whole"), {"y": y, "whole": y, "k": 1}).sweep({"k": [1]}, split="y", lowest="mse")


@pytest.mark.parametrize(
    ("fit", "new", "meant"),
    [
        ("standardize(x)", "standardize(x_test)", "standardize(x_test, x)"),
        ("standardize(x)", "standardize(x[1:3], ddof=0)", "standardize(x[1:3], ddof=0, train=x)"),
        ("bspline(x, 4)", "bspline(linspace(0, 1, 5), 4)", "bspline(linspace(0, 1, 5), 4, x)"),
        ("scaled(x)", "scaled(x_test)", "inside that function"),
    ],
)
def test_new_rows_may_not_teach_the_features(fit, new, meant):
    model = f"""parameter x, x_test; function scaled(v) = standardize(v)
    B = {fit}; variable t(cols(B)); minimize sum_squares(B*t - x)
    output again = {fit}*t; N = {new}; output guess = N*t"""
    assert meant in str(refusal(model, {"x": PANEL.x}))


MODEL = """parameter D, D_test; K = D[:, ["g", "size"]]; E = encode(D[:, ["g"]]); variable t(cols(E)), u(3), b
r = D[:, "y"] - E*t - natural_spline(D[:, "x"], 3)*u - b; minimize sum_squares(r)
z = encode(D_test[:, ["g"]], D[:, ["g"]], unknown="zero")*t + natural_spline(D_test[:, "x"], 3, D[:, "x"])*u[1:3] + b
output guess = z; output interval = summary(z, residual=r)
output level = encode(D_test[:, ["g"]], D[:, ["g"]], unknown="zero")*t"""


@pytest.mark.parametrize("seed", range(3))
def test_a_prediction_rests_on_its_own_row(seed):
    fit, rng = cvxc.solve(MODEL, {"D": PANEL}), np.random.default_rng(seed)
    new = PANEL.sample(6, random_state=seed).assign(x=rng.normal(size=6), y=np.nan).reset_index(drop=True)
    together = fit.predict({"D_test": new})
    assert together["interval"] == approx(cvxc.solve(MODEL, {"D": PANEL, "D_test": new})["interval"])
    assert fit.predict({"D_test": new[2:3]})["interval"] == approx(together["interval"][2:3])
    new.loc[seed, "x"] = np.nan
    gapped, is_void = fit.predict({"D_test": new}), np.arange(6) == seed
    assert gapped["guess"] == approx(np.where(is_void, np.nan, together["guess"]), nan_ok=True)
    assert gapped["level"] == approx(together["level"]) and "missing in 1 row" in gapped.warnings[0]
    assert np.isnan(fit.predict({"D_test": new[is_void]})["guess"])


def test_the_rows_of_a_predicted_summary_are_named_in_the_users_words():
    fit = cvxc.solve(MODEL.replace("summary(z,", 'summary(encode(D_test[:, ["g"]], D[:, ["g"]])*t,'), {"D": PANEL})
    names = fit.predict({"D_test": PANEL[:2]}).to_pandas("interval").index
    assert 'D[:, ["g"]]' in names[0]


@pytest.mark.parametrize("suffix", ["json", "npz"])
def test_a_saved_fit_has_the_errors_of_its_predictions(suffix, tmp_path):
    PANEL.to_csv(tmp_path / "d.csv", index=False)
    model = """parameter D, x_new; variable a, b; r = D[:, "y"] - a - b*D[:, "x"]; minimize sum_squares(r)
    output s = summary(a + 2*b*x_new, residual=r); output robust = summary(b*x_new, loss=r.^2, cluster=D[:, "g"])"""
    run("solve", "-e", model, f"D={tmp_path / 'd.csv'}", "--out", tmp_path / f"fit.{suffix}")
    found = cvxc.load(tmp_path / f"fit.{suffix}").predict({"x_new": [1, 3]})
    fit = sm.OLS(PANEL.y, sm.add_constant(PANEL.x)).fit
    assert found["s"][:, 4:] == approx(fit().get_prediction([[1, 2], [1, 6]]).conf_int())
    robust = fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(PANEL.g)[0], "use_correction": False}).bse.x
    assert found["robust"][:, 1] == approx(robust * np.sqrt(12 / 11) * np.array([1, 3]))


def test_messages_quote_the_model_and_count_unseen_levels():
    fit = cvxc.solve(MODEL, {"D": PANEL})
    assert "in 2 rows" in fit.predict({"D_test": pd.DataFrame({"g": ["a", "y", "z"], "x": 0.0})}).warnings[0]
    fit = cvxc.solve("parameter X; variable t(3); minimize sum_squares(t - 1); output guess = X*t[1:2]")
    with pytest.raises(cvxc.CvxError) as caught:
        fit.predict({"X": np.ones((2, 3))})
    assert "X*t[1:2]" in str(caught.value) and "fitted" not in str(caught.value)


def test_estimators_take_weights_if_their_model_does():
    X, y, weights = PANEL[["x"]].to_numpy(), PANEL.y.to_numpy(), np.arange(48) % 3
    model = "parameter X, y, X_test; variable t; minimize sum({}(X*t - y).^2); output prediction = X_test*t"
    weighted = ConvexRegressor(model.format("sample_weight.*"))
    assert weighted.fit(X, y, sample_weight=weights).predict([[1]]) == approx(sm.WLS(y, X, weights).fit().params)
    assert weighted.fit(X, y).predict([[1]]) == approx(sm.OLS(y, X).fit().params)
    with pytest.raises(ValueError, match="sample_weight"):
        ConvexRegressor(model.format("")).fit(X, y, sample_weight=weights)


def test_a_prediction_with_a_column_for_each_case_is_refused():
    X = RNG.normal(size=(30, 3))
    model = "parameter X, y, X_test; variable W(3, 3); minimize sum_squares(W*X' - y'); output prediction = W*X_test'"
    with pytest.raises(cvxc.CvxError, match="a row for each"):
        ConvexClassifier(model).fit(X, X.argmax(axis=1))
