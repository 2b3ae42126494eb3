"""Standard errors agree with statsmodels, and stay as they are under changes that add no information."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from support import assert_optimum, refusal

import cvxc


def study(seed, rows=60, groups=8):
    rng = np.random.default_rng(seed)
    g, x = np.arange(rows) % groups, rng.normal(size=rows)
    y = x + rng.normal(size=groups)[g] + rng.normal(size=rows)
    time = np.ceil(4 * rng.exponential(np.exp(-x / 2)))
    return pd.DataFrame({"g": g, "x": x, "y": y, "w": rng.uniform(0.5, 2, rows), "time": time}).assign(
        event=1.0 * (rng.random(rows) < 0.7),
        start=np.where(rng.random(rows) < 0.5, time / 2 - 0.25, 0),
        hit=1.0 * (y > 0),
    )


COLUMNS = "; ".join(f'{name} = D[:, "{name}"]' for name in study(0))
SQUARES = "variable t, b; r = y - b - t*x; minimize sum(w.*r.^2); output s = summary(t, "
LOGIT = "variable t, b; z = b + t*x; L = {}; maximize L; output s = summary(t, log_likelihood=L"
WEIGHTED = [
    SQUARES + "residual=sqrt(w).*r)",
    SQUARES + "residual=diag(sqrt(w))*r)",
    SQUARES + "residual=sqrt(w).*y - sqrt(w)*b - (sqrt(w).*x)*t)",
    SQUARES + "loss=w.*r.^2)",
    SQUARES + "loss=w.*r.^2, cluster=g)",
    LOGIT.format("w'*(hit.*z - logistic(z))") + ", cluster=g)",
    "G = onehot(g); variable t, a(cols(G)); r = sqrt(w).*(y - G*a - t*x); minimize sum_squares(r)\n"
    "output s = summary(t, residual=r)",
]


def table(model, D):
    return np.ravel(cvxc.solve(f"{COLUMNS}\n{model}", {"D": D})["s"])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("model", WEIGHTED)
def test_weightless_rows_order_and_labels_change_nothing(model, seed):
    D = study(seed)
    more = pd.concat([D, study(9, 20, 11).assign(w=0.0)]).sample(frac=1, random_state=seed).reset_index(drop=True)
    assert table(model, more.assign(g="site " + (7 * more.g % 11).astype(str))) == approx(table(model, D), rel=1e-6)


def test_a_point_at_the_origin_counts():
    x, y = np.arange(5.0), np.array([0, 1.2, 1.9, 3.3, 3.8])
    found = cvxc.solve(
        "variable t; minimize sum_squares(y - t*x); output s = summary(t, residual=y - t*x)", {"x": x, "y": y}
    )
    assert found["s"][0, [1, 3]] == approx([(peer := sm.OLS(y, x).fit()).bse[0], peer.pvalues[0]], rel=1e-6)


@pytest.mark.parametrize(
    "likelihood",
    ["sum(hit.*z - logistic(z))", "hit'*z - sum(log(1 + exp(z)))", "sum(hit[i]*z[i] - logistic(z[i]) for i in 1:60)"],
)
def test_clusters_with_a_likelihood(likelihood):
    D = study(1)
    peer = sm.Logit(D.hit, sm.add_constant(D.x)).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": D.g, "use_correction": False}
    )
    error = peer.bse.x * np.sqrt(8 / 7)
    found = table(LOGIT.format(likelihood) + ", cluster=g)", D)
    assert found[[1, 5]] == approx([error, peer.params.x + 2.364624 * error], rel=1e-5)


def test_each_response_has_its_own_variance():
    D = study(2)
    model = """variable B(2, 2); R = [y, 100*w] - [ones(60), x]*B; minimize sum_squares(R)
    output s = summary(B, residual={})"""
    errors = [sm.OLS(y, sm.add_constant(D.x)).fit().bse for y in (D.y, 100 * D.w)]
    for residual in ("R", "R'"):
        assert sorted(table(model.format(residual), D)[1::6]) == approx(sorted(np.ravel(errors)))
    shared = "variable m; R = [y, w] - m; minimize sum_squares(R); output s = summary(m, residual=R)"
    with pytest.raises(cvxc.CvxError, match="vec"):
        table(shared, D)


@pytest.mark.parametrize(
    ("likelihood", "is_mean"),
    [
        ("mean(hit.*z) - mean(logistic(z))", True),
        ("sum((hit.*z - logistic(z))/rows(x))", True),
        ("(1/(length(x) - 1))*sum(hit.*z - logistic(z))", True),
        ("sum(hit.*z - logistic(z))/60", True),
        ("(w/sum(w))'*(hit.*z - logistic(z))", True),
        ("-sum_squares(y - z)/(2*rows(D))", True),
        ("rows(D)*mean(hit.*z - logistic(z))", False),
        ("(w/mean(w))'*(hit.*z - logistic(z))", False),
        ("-sum_squares(y - z)/(2*sqrt(30)^2)", False),
        ("-sum_squares(y - z)/(2*30)", False),
        ("-sum_squares(y - z)/(2*sum_squares(y)/(rows(y) - 2))", False),
    ],
)
def test_an_averaged_likelihood_is_known_by_its_factor(likelihood, is_mean):
    model = LOGIT.format(likelihood) + ")"
    if is_mean:
        assert "mean over its rows" in str(refusal(f"{COLUMNS}\n{model}", {"D": study(0)}))
    else:
        assert table(model, study(0))[1] > 0


def test_only_what_can_be_zero_is_tested_against_it():
    model = LOGIT.format("sum(hit.*z - logistic(z))").replace("(t,", "(t, 100*exp(t), sigmoid(b), exp(t) - 1,") + ")"
    assert np.isnan(table(model, study(0))[3::6]).tolist() == [False, True, True, False]


@pytest.mark.parametrize("tie", ["", "c[1] == 0", "sum(a) == 0"])
@pytest.mark.parametrize("firms", [30, 700])
def test_two_way_effects_at_any_size(firms, tie):
    rng = np.random.default_rng(0)
    D = pd.DataFrame({"f": np.repeat(np.arange(firms), 4) + 1, "k": np.tile(np.arange(4), firms) + 1})
    D = D.assign(x=rng.normal(size=len(D)) + D.k, y=rng.normal(size=len(D)) + D.f % 3)
    x, y = (v - v.groupby(D.f).transform("mean") - v.groupby(D.k).transform("mean") + v.mean() for v in (D.x, D.y))
    r = y - x * (x @ y) / (x @ x)
    plain = np.sqrt(r @ r / (len(D) - firms - 4) / (x @ x))
    clustered = np.sqrt(((x * r).groupby(D.f).sum() ** 2).sum() * firms / (firms - 1)) / (x @ x)
    solution = cvxc.solve(
        f"""variable t, a({firms}), c(4); r = D[:, "y"] - t*D[:, "x"] - a[D[:, "f"]] - c[D[:, "k"]]
        minimize sum_squares(r); {tie}
        output plain = summary(t, residual=r); output clustered = summary(t, loss=r.^2, cluster=D[:, "f"])
        output effect = summary(a[1], residual=r)""",
        {"D": D},
    )
    assert [solution["plain"][0, 1], solution["clustered"][0, 1]] == approx([plain, clustered], rel=1e-6)
    for words in ("not unique", "`effect` has no value"):
        assert any(words in one for one in solution.warnings) == (not tie)


@pytest.mark.parametrize(
    "objective",
    [
        "norm_inf(r)",
        "norm(r, 3)",
        "norm2(r)",
        "sum_largest(abs(r), 9)",
        "sum_squares(r) + quad_form([u; b], [2, 1; 1, 2])",
    ],
)
def test_collinear_columns_are_named_under_any_loss(objective):
    model = f"{COLUMNS}; variable t(2), b, u; r = y - [x, {{}}]*t - b - u*w; minimize {objective}"
    assert "`t[" in cvxc.solve(model.format("2*x"), {"D": study(0)}).warnings[0]
    assert cvxc.solve(model.format("x.^2"), {"D": study(0)}).warnings == []


@pytest.mark.parametrize(("offset", "is_unique"), [(0, False), (5, True)])
def test_a_synthetic_control_is_unique_only_outside_the_donors(offset, is_unique):
    X = np.random.default_rng(0).normal(size=(6, 25))
    model = "variable w(25) nonneg; minimize sum_squares(X*w - y); sum(w) == 1"
    assert (cvxc.solve(model, {"X": X, "y": X.mean(axis=1) + offset}).warnings == []) == is_unique


@pytest.mark.parametrize(
    ("likelihood", "is_odd"),
    [
        ("sum((2*hit - 1).*z - logistic(z))", True),
        ("(3*hit)'*z - sum(2*log(1 + exp(z)))", True),
        ("sum(hit.*z - 2*logistic(z))", False),
    ],
)
def test_outcomes_of_a_binomial_likelihood(likelihood, is_odd):
    model = f"{COLUMNS}; variable t, b; z = b + t*x; maximize {likelihood} - t^2 - b^2"
    assert any("binomial" in one for one in cvxc.solve(model, {"D": study(0)}).warnings) == is_odd


COX = "variable t(2); L = -cox_loss([x, w]*t, time, event{}); maximize L; output s = summary(t, log_likelihood=L{})"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("options", ["", ", strata=g", ", start=start", ", strata=g, start=start"])
def test_cox_models(options, ties, seed):
    D = study(seed, 150, 4)
    given = {"strata": D.g if "strata" in options else None, "entry": D.start if "start" in options else None}
    peer = sm.PHReg(D.time, D[["x", "w"]], D.event, ties=ties, **given).fit()
    found = table(COX.format(f'{options}, ties="{ties}"', ""), D).reshape(2, 6)
    assert found[:, :2] == approx(np.c_[peer.params, peer.bse], rel=1e-5)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_cox_clusters_are_the_slopes_in_each_clusters_weight(ties):
    """Without ties, statsmodels has the score residuals."""
    D = study(3, 80).assign(time=lambda D: D.time + np.arange(80) / 100)
    peer = sm.PHReg(D.time, D[["x", "w"]], D.event).fit()
    sums = pd.DataFrame(np.nan_to_num(peer.score_residuals)).groupby(D.g).sum().to_numpy() @ peer.cov_params()
    found = table(COX.format(f', ties="{ties}"', ", cluster=g"), D)
    assert found[1::6] == approx(np.sqrt((np.asarray(sums) ** 2).sum(axis=0) * 8 / 7), rel=1e-5)


def test_strata_in_a_loop_and_without_events():
    D = study(4, 40, 4).assign(event=lambda D: D.event * (D.g > 0))
    start = f"{COLUMNS}; variable t; minimize "
    expected = cvxc.solve(start + 'cox_loss(x*t, time, event, strata=g, ties="efron")', {"D": D[D.g > 0]}).objective
    loop = 'sum({}cox_loss(x[g == k]*t, time[g == k], event[g == k], ties="efron") for k in 0:3)'
    for factor in ("", "1*"):
        assert_optimum(start + loop.format(factor), {"D": D}, expected)


@pytest.mark.parametrize("options", [', ties="efron"', ", start=start"])
def test_a_level_without_events_has_no_estimate(options):
    D = study(5).assign(w=lambda D: 1.0 * (D.g == 0), event=lambda D: D.event * (D.g > 0))
    assert cvxc.solve(f"{COLUMNS}\n{COX.format(options, '')}", {"D": D}).status == "inaccurate"
