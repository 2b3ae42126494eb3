"""Standard errors against statsmodels, and against differences of NumPy's value where it has no such model."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from shipped import PROBLEMS
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_hess

import cvxc
from cvxc.inference.derivatives import Derivatives
from cvxc.inference.smooth_forms import squares
from cvxc.model.evaluate import Columns, evaluate

D = pd.read_csv(PROBLEMS / "data/clinics.csv")
X = pd.get_dummies(D[["age", "dose", "site"]], drop_first=True, dtype=float).to_numpy()
A, cured = sm.add_constant(X), 1.0 * (D["cured"] == "yes")
START = """
X = encode(D[:, ["age", "dose", "site"]]); variable theta(cols(X)), b; z = X*theta + b
y = D[:, "cured"] == "yes"; n = D[:, "visits"]; score = D[:, "score"]; r = score - z; g = D[:, "grade"]
"""
pytestmark = pytest.mark.filterwarnings("ignore:.*(has no value|not unique)")


def table(model, arguments="b, theta, log_likelihood=L", **data):
    return cvxc.solve(f"{START}{model}\noutput S = summary({arguments})", {"D": D, **data}).to_pandas("S")


def glm(link):
    return sm.GLM(cured, A, sm.families.Binomial(link)).fit(method="newton", tol=1e-13)


LIKELIHOODS = {
    "sum(y.*z - log(1 + exp(z)))": lambda: sm.Logit(cured, A).fit(disp=0),
    "sum(y.*log(sigmoid(z)) + (1 - y).*log(1 - sigmoid(z)))": lambda: sm.Logit(cured, A).fit(disp=0),
    "-sum(logistic(-(2*y[i] - 1)*z[i]) for i in 1:rows(X))": lambda: sm.Logit(cured, A).fit(disp=0),
    "sum(log(normcdf(z)[y])) + sum(log((1 - normcdf(z))[not y]))": lambda: sm.Probit(cured, A).fit(disp=0),
    "sum(log_normcdf((2*y - 1).*z))": lambda: sm.Probit(cured, A).fit(disp=0),
    "y'*log(1 - exp(-exp(z))) - (1 - y)'*exp(z)": lambda: glm(sm.families.links.CLogLog()),
    "sum(n.*z - exp(z) - lgamma(n + 1))": lambda: sm.Poisson(D["visits"], A).fit(disp=0),
}


@pytest.mark.parametrize("text", LIKELIHOODS)
def test_likelihoods(text):
    fit, found = LIKELIHOODS[text](), table(f"L = {text}; maximize L", "b, theta, log_likelihood=L, level=0.9")
    expected = np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int(0.1)])
    assert found.to_numpy() == approx(expected, rel=1e-5, abs=1e-9)
    assert list(found.index) == ["b", "age", "dose", "site=north", "site=south"]


def test_multinomial():
    model = "variable W(5, 2); Z = [0*y, [1 + 0*y, X]*W]; L = sum(onehot(g).*log(softmax(Z, dim=2))); maximize L"
    fit = sm.MNLogit(D["grade"].to_numpy(), A).fit(disp=0)
    found = table(model, "W, log_likelihood=L")
    assert found["std_error"].to_numpy() == approx(fit.bse.ravel(), rel=1e-6)
    assert found.index[1] == "W[1, 2]"


def test_ordinal_logit():
    model = """variable cut(2); u = X*theta; p1 = sigmoid(cut[1] - u); p2 = sigmoid(cut[2] - u)
    L = sum(log(p1[g == 1])) + sum(log(p2[g == 2] - p1[g == 2])) + sum(log(1 - p2[g == 3])); maximize L"""
    fit = OrderedModel(D["grade"].to_numpy(), X, distr="logit").fit(method="newton", disp=0)
    found = table(model, "theta, cut[1], log(cut[2] - cut[1]), log_likelihood=L")
    assert found["estimate"].to_numpy() == approx(fit.params, rel=1e-5)
    assert found["std_error"].to_numpy() == approx(fit.bse, rel=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "-cox_loss(X*theta, t, d)",
        "sum(z[i] - b - log(sum(exp(z[j] - b) for j in 1:rows(X) if t[j] >= t[i])) for i in 1:rows(X) if d[i] == 1)",
    ],
)
def test_cox(text):
    fit = sm.PHReg(D["months"], X, D["relapsed"], ties="breslow").fit()
    model = f't = D[:, "months"]; d = D[:, "relapsed"]; L = {text}; maximize L; b == 0'
    found = table(model, "theta, log_likelihood=L")
    assert found[["estimate", "std_error"]].to_numpy() == approx(np.column_stack([fit.params, fit.bse]), rel=1e-6)


def test_tobit_in_the_units_of_the_outcome():
    """Olsen's parameters make it concave, and the delta method brings the usual ones back."""
    model = """variable tau; seen = score > 0
    L = sum(seen)*log(tau) - sum_squares(tau*score[seen] - z[seen])/2 + sum(log(1 - normcdf(z[not seen])))
    maximize L"""
    found, score = table(model, "b/tau, theta/tau, 1/tau, log_likelihood=L"), D["score"].to_numpy()

    def likelihood(p):
        return np.where(
            score > 0, stats.norm.logpdf(score, A @ p[:-1], p[-1]), stats.norm.logcdf(0, A @ p[:-1], p[-1])
        ).sum()

    hessian = approx_hess(found["estimate"].to_numpy(), likelihood)
    assert found["std_error"].to_numpy() == approx(np.sqrt(np.diag(np.linalg.inv(-hessian))), rel=1e-4)
    assert found.index[1] == "(theta/tau)[age]"


def test_precision_matrix():
    """Each variance's error is σ²·√(2/m)."""
    rows = np.random.RandomState(0).randn(50, 3) @ np.diag([1, 2, 3.0])
    model = "variable K(3, 3) symmetric; L = 25*log_det(K) - trace(Y'*Y*K)/2; maximize L"
    found = table(model, "diag(K), log_likelihood=L", Y=rows)
    assert found["std_error"].to_numpy() == approx(found["estimate"].to_numpy() * np.sqrt(2 / 50))


@pytest.mark.parametrize("objective", ["sum_squares(r)", "norm2(r)", "r'*r/2", "sum(r[i]^2 for i in 1:rows(X))"])
def test_least_squares(objective):
    fit = sm.OLS(D["score"], A).fit()
    expected = np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()])
    assert table(f"minimize {objective}", "b, theta, residual=r").to_numpy() == approx(expected, rel=1e-5)


def test_residuals_that_are_variables():
    found = table("variable e(rows(X)); minimize sum_squares(e); e == r", "b, theta, residual=e")
    assert found["std_error"].to_numpy() == approx(sm.OLS(D["score"], A).fit().bse.to_numpy())


def test_equalities():
    fit = sm.GLM(D["visits"], A, sm.families.Poisson()).fit_constrained(([[0, 0, 0, 1, 1], [0, 1, 0, 0, 0]], [0, 0.01]))
    found = table("L = n'*z - sum(exp(z)); maximize L; theta[3] + theta[4] == 0; theta[1] == 0.01")
    assert found["std_error"].to_numpy() == approx(fit.bse.to_numpy(), abs=1e-7)
    assert np.isnan(found.loc["age", "p_value"])


def test_sandwiches():
    fit = sm.OLS(D["score"], A).fit(cov_type="cluster", cov_kwds={"groups": D["clinic"], "use_correction": False})
    solution = cvxc.solve(
        START + 'minimize sum_squares(r); output V = covariance(b, theta, loss=r.^2, cluster=D[:, "clinic"])', {"D": D}
    )
    assert solution["V"] == approx(fit.cov_params().to_numpy() * 24 / 23)
    found = table("minimize sum(huber(r, 5))", "b, theta, loss=huber(r, 5)")
    r = D["score"].to_numpy() - A @ found["estimate"].to_numpy()
    bread = np.linalg.inv(A.T @ (A * (np.abs(r) < 5)[:, None]))
    assert found["std_error"].to_numpy() == approx(np.linalg.norm((A * r.clip(-5, 5)[:, None]) @ bread, axis=0))


@pytest.mark.parametrize("origin", [2000, 1.7e9])
def test_raw_units(origin):
    model = "variable a, c; L = sum(y.*(a + c*t) - logistic(a + c*t)); maximize L"
    found = table(model, "c, log_likelihood=L", t=origin + D["age"].to_numpy(float))
    assert found["std_error"].item() == approx(sm.Logit(cured, A[:, :2]).fit(disp=0).bse.iloc[1], rel=1e-5)


@pytest.mark.parametrize(
    ("model", "arguments", "cause"),
    [
        ("minimize sum_squares(r) + sum_squares(theta)", "theta, residual=r", "penalty.*bootstrap"),
        ("minimize sum_squares(r) + 50*norm1(theta)", "theta, loss=r.^2", "penalty.*bootstrap"),
        ("minimize sum_squares(r)\ntheta <= 1", "theta, residual=r", "inequality is active, on line 5.*bootstrap"),
        ("minimize norm1(r)", "theta, loss=abs(r)", "kink of `abs.*bootstrap"),
        ("variable c; minimize sum_squares(r - 2*c)", "b, residual=r - 2*c", "singular.* `b` and `c`;"),
        ("L = -cox_loss(z, n, y); maximize L", "b, log_likelihood=L", "singular.* `b`;"),
        (
            "variable W(4, 3); Z = X*W; L = sum(onehot(g).*Z) - sum(log_sum_exp(Z, dim=2)); maximize L",
            "W, log_likelihood=L",
            "singular",
        ),
        ("L = sum(logistic(z) - y.*z); minimize L", "theta, log_likelihood=L", "pass its negative"),
        ("L = -sum(logistic((1 - 2*(X[:, 1] > 50)).*z)); maximize L", "theta, log_likelihood=L", "need an optimum"),
        ("minimize sum_squares(r[1:5])", "theta, residual=r[1:5]", "no degrees of freedom"),
        ("minimize norm_inf(r)", "theta, log_likelihood=-norm_inf(r)", "no derivatives.*bootstrap"),
    ],
)
def test_no_table_but_the_cause(model, arguments, cause):
    with pytest.raises(cvxc.CvxError, match=cause):
        table(model, arguments)


def test_an_inactive_inequality_does_no_harm():
    found = table("minimize sum_squares(r); theta <= 100", "b, theta, residual=r")
    assert found["std_error"].to_numpy() == approx(sm.OLS(D["score"], A).fit().bse.to_numpy())


@pytest.mark.parametrize("seed", range(20))
def test_derivatives_match_differences(seed):

    rng = np.random.RandomState(seed)
    forms = ["exp({}/9)", "log(1 + {}.^2)", "{}.*(M*x)", "{}./(2 + x.^2)", "sigmoid({})", "normcdf({})", "M*{}"]
    forms += ["softmax({})", "x*norm2({})", "x + var({})", "cumsum({})", "x*(x'*{})", "{}.^3/9", "abs({} + 9)"]
    forms += ["x*quad_form({}, M'*M)/9", "[{}[i]*x[4 - i] for i in 1:3]", "kl_div(exp({}/9), 2 + x.^2)"]
    text = "x"
    for form in rng.choice(forms, 3):
        text = f"({form.format(text)})"
    checked = cvxc.compile(f"variable x(3); f = {text}", {"M": rng.randn(3, 3)})._compiled.checked
    f, (variable,), x = checked.symbols["f"].value, checked.variables, rng.uniform(-1, 1, 3)
    derivatives = Derivatives(f, Columns([variable]), {variable: x.reshape(1, 3, 1)})

    def value(x):
        return evaluate([f], {variable: x.reshape(1, 3, 1)})[0].ravel()

    slopes = np.column_stack([(value(x + step) - value(x - step)) / 2e-6 for step in 1e-6 * np.eye(3)])
    assert derivatives.jacobian().to_dense() == approx(slopes, rel=1e-5, abs=1e-7)
    assert derivatives.gradient() == approx(slopes.sum(axis=0), rel=1e-5, abs=1e-7)
    hessian = sum((one.sign * squares(one.A, one.weights) for one in derivatives.hessian()), np.zeros((3, 3)))
    assert hessian == approx(approx_hess(x, lambda x: value(x).sum()), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("average", ["sum(l)/4", "0.25*sum(l[i] for i in 1:4)", "sum(y.*x*b)/4 - sum(exp(x*b))/4"])
def test_an_averaged_log_likelihood_has_no_table(average):
    model = f"x = 1:4; y = [1; 0; 2; 3]; variable b; l = y.*x*b - exp(x*b); L = {average}; maximize L"
    with pytest.raises(cvxc.CvxError, match="a mean over its rows"):
        cvxc.solve(f"{model}; output fit = summary(b, log_likelihood=L)")["fit"]
