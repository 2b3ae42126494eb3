"""The functions for data and outputs, against NumPy, SciPy and scikit-learn."""

import re

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
import scipy.special
import scipy.stats
from samples import FOR_DATA, SIZES
from sklearn import metrics, preprocessing
from sklearn.metrics import pairwise
from support import value

import cvxc
from cvxc.atoms import BUILTINS
from cvxc.semantics.special_forms import SPECIAL_FORMS

# The special forms need a model or a file around them, and have tests of their own.
SELF_CONTAINED = (FOR_DATA | SIZES) - set(SPECIAL_FORMS)
rng = np.random.RandomState(0)
A, B, v = rng.randn(5, 3), rng.randn(4, 3), rng.randn(6)
S, K = A.T @ A, pairwise.rbf_kernel(A)
gaps = np.array([1.0, np.nan, 3.0])
DATA = {"A": A, "B": B, "v": v, "S": S, "K": K, "gaps": gaps, "L": pairwise.rbf_kernel(B, A)}
U = np.random.RandomState(7).randn(3, 4)

EXPECTED = {
    "svd(A)": scipy.linalg.svdvals(A),
    "pinv(B'*A[1:4, 1]*v')": scipy.linalg.pinv(np.outer(B.T @ A[:4, 0], v)),
    "null(A')*null(A')'": np.eye(5) - A @ np.linalg.solve(S, A.T),
    "expm([0, 1; -1, 0])": [[np.cos(1), np.sin(1)], [-np.sin(1), np.cos(1)]],
    "matrix_power(B[1:3, :], 3)": B[:3] @ B[:3] @ B[:3],
    "matrix_power(S, -2)": np.linalg.inv(S @ S),
    "spectral_radius([1, 2; -2, 1])": np.sqrt(5),
    "spectral_abscissa([1, 2; -2, 1])": 1,
    "toeplitz(v)": scipy.linalg.toeplitz(v),
    "toeplitz(v[1:2], v)": scipy.linalg.toeplitz(v[:2], v),
    "blkdiag(A, 2, v')": scipy.linalg.block_diag(A, 2, v),
    "rand(2, 3, 5)": np.random.RandomState(5).rand(2, 3),
    "tan(v)": np.sin(v) / np.cos(v),
    "floor(log10(10.^(0:20)))": np.arange(21),
    "rows(A)": 5,
    "cols(A)": 3,
    "length(v')": 6,
    "drop(A, 2)": A[:, [0, 2]],
    "drop(A, 3, 1)": A[:, 1],
    "drop(A, [1; 2])": A[:, 2],
    "zeros(2)": np.zeros(2),
    "ones(2, 3)": np.ones((2, 3)),
    "eye(3)": np.eye(3),
    "eye(300)*ones(300)": np.ones(300),
    "linspace(-1, 2, 7)": np.linspace(-1, 2, 7),
    "logspace(-1, 2, 4)": np.logspace(-1, 2, 4),
    "randn(3, 4, 7)": U,
    "randn(3, seed=7)": np.random.RandomState(7).randn(3),
    "sparse([1; 2; 1], [1; 3; 1], [5; 6; 7], 2, 3)": [[12, 0, 0], [0, 0, 6]],
    "sparse(1:2, 1:2, 4, 2, 2)": 4 * np.eye(2),
    "inv(S)": np.linalg.inv(S),
    "solve(S, B')": scipy.linalg.solve(S, B.T),
    "det(S)": scipy.linalg.det(S),
    "rank(A*A')": 3,
    "chol(S)": scipy.linalg.cholesky(S, lower=True),
    "eig(S)": np.sort(np.linalg.eigvals(S)),
    "eigvecs(S)*diag(eig(S))*eigvecs(S)'": S,
    "sqrtm(S)": scipy.linalg.sqrtm(S),
    "sqrtm(A*A')*sqrtm(A*A')": A @ A.T,
    "cov(A)": np.cov(A.T, ddof=0),
    "cov(A, ddof=1)": np.cov(A.T),
    "sin(A)": np.sin(A),
    "cos(A)": np.cos(A),
    "atan2(A, A[1, :])": np.arctan2(A, A[0]),
    "tanh(A)": np.tanh(A),
    "sigmoid([v; -800; 800])": scipy.special.expit([*v, -800, 800]),
    "normcdf(A)": scipy.stats.norm.cdf(A),
    "sign([v; 0])": np.sign([*v, 0]),
    "round([-2.5; -0.4; 0.5; 1.5; 0.49999999999999994])": [-3, 0, 1, 2, 0],
    "floor(A)": np.floor(A),
    "ceil(A)": np.ceil(A),
    "mod(A, -0.7)": A % -0.7,
    "missing(gaps)": [0, 1, 0],
    "where(missing(gaps), 0, gaps)": [1, 0, 3],
    "where(A > 0, A, A[1, :])": np.where(A > 0, A, A[0]),
    "sort(A)": np.sort(A, 0),
    "sort(A, dim=2)": np.sort(A, 1),
    "argsort(A)": np.argsort(A, 0) + 1,
    "v[argsort(v)]": np.sort(v),
    "unique([gaps; 1; -2])": [-2, 1, 3],
    "median(A)": np.median(A),
    "median(A, dim=1)": np.median(A, 0, keepdims=True),
    "quantile(A, 0.3, dim=2)": np.quantile(A, 0.3, 1),
    "argmax(A)": A.ravel("F").argmax() + 1,
    "argmax(A, dim=2)": A.argmax(1) + 1,
    "argmin(A, dim=1)": A.argmin(0)[None] + 1,
    "prod(A)": A.prod(),
    "prod(A, dim=2)": A.prod(1),
    "prod(1:0)": 1,
    'days(["1970-01-03"; "2020-03-01 12:00"])': [2, np.datetime64("2020-03-01").astype(int) + 0.5],
    "table(a=v, b=2, c=v > 0)": np.column_stack([v, np.full(6, 2), v > 0]),
    "standardize(A)": preprocessing.scale(A),
    "standardize(A, ddof=1)": scipy.stats.zscore(A, ddof=1),
    "standardize(B, A)": preprocessing.StandardScaler().fit(A).transform(B),
    "standardize([A, 0.1*ones(5)])": np.column_stack([preprocessing.scale(A), np.zeros(5)]),
    'onehot(["b"; "a"; "c"; "a"])': preprocessing.OneHotEncoder().fit_transform([["b"], ["a"], ["c"], ["a"]]).toarray(),
    "onehot([10; 2], [2; 10; 3])": [[0, 0, 1], [1, 0, 0]],
    "poly_features(A, 3)": preprocessing.PolynomialFeatures(3).fit_transform(A),
    'random_features(A, 4, "cos", 7)': np.cos(A @ U),
    'random_features(A, 4, "sigmoid", 7)': 1 / (1 + np.exp(A @ U)),
    'random_features(A, 4, "square", 7)': (A @ U) ** 2,
    "grid(1:2, [5, 6, 7])": [[1, 5], [1, 6], [1, 7], [2, 5], [2, 6], [2, 7]],
    "linear_kernel(A, B)": pairwise.linear_kernel(A, B),
    "poly_kernel(A, B, 3)": pairwise.polynomial_kernel(A, B, 3, gamma=1),
    "poly_kernel(A, B, 2, offset=0)": pairwise.polynomial_kernel(A, B, 2, gamma=1, coef0=0),
    "gaussian_kernel(A, B, 1.5)": pairwise.rbf_kernel(A, B, gamma=1 / 4.5),
    "sigmoid_kernel(A, B, 0.5, -1)": pairwise.sigmoid_kernel(A, B, 0.5, -1),
    "center_kernel(K)": preprocessing.KernelCenterer().fit_transform(K),
    "center_kernel(L, K)": preprocessing.KernelCenterer().fit(K).transform(DATA["L"]),
    "round_design([0.25; 1e-9; 0.5; 0.25], 8)": [2, 0, 4, 2],
    "round_design([0.01; 0.98; 0.01], 4)": [1, 2, 1],
    "exact_design(poly_features(linspace(-1, 1, 5), 2), 6)": [2, 0, 2, 0, 2],
    "complete([gaps, 1:3])": [[1, 1], [3, 3]],
    'encode(table(x=[0; 0; 1], g=["b"; "a"; "c"]))': [[0, 1, 0], [0, 0, 0], [1, 0, 1]],
    "interact(A, A[:, 1:2])": np.einsum("ij,ik->ijk", A, A[:, :2]).reshape(5, 6),
    "bspline([0; 1; 2; 4], 2, [0; 2; 4], degree=1)": [[0, 0], [0.5, 0], [1, 0], [0, 1]],
    "rank([natural_spline(v, 1), v - min(v)])": 1,
    "corr(A)": np.corrcoef(A.T),
    "corr(A[:, 1], A)": np.corrcoef(A.T)[:1],
    "auc(round(v), [1; 0; 0; 1; 1; 0])": metrics.roc_auc_score([1, 0, 0, 1, 1, 0], v.round()),
    "softmax(v + 900)": scipy.special.softmax(v),
    "softmax(A, dim=2)": scipy.special.softmax(A, axis=1),
    "norminv([0.01; 0.7])": scipy.stats.norm.ppf([0.01, 0.7]),
    "lgamma([1; 6; 0.5])": np.log([1, 120, np.sqrt(np.pi)]),
    "chi2cdf(v, 3)": scipy.stats.chi2.cdf(v, 3),
    'pivot([1; 2; 3], ["b"; "a"; "b"], [7; 7; 5], default=9)': [[1, 3], [2, 9]],
    "lookup(A, by=10:-1:11 - rows(A), at=[9; 10])": A[[1, 0]],
    'keyed([5, 1; 3, 2], 1)["3", 2]': 2,
    "tcdf(v, 4)": scipy.stats.t.cdf(v, 4),
}


def test_every_function_is_covered():
    assert {*re.findall(r"(\w+)\(", " ".join(EXPECTED))} >= SELF_CONTAINED


@pytest.mark.parametrize("text", EXPECTED)
def test_value(text):
    expected = np.asarray(EXPECTED[text], float)
    expected = expected if expected.ndim == 2 else expected.reshape(-1, 1)
    np.testing.assert_allclose(value(text, DATA).astype(float), expected, 1e-9, 1e-11, strict=True)


@pytest.mark.parametrize("text", [text for name in sorted(SELF_CONTAINED) for text in BUILTINS[name].samples])
def test_sample_evaluates(text):
    assert value(text).size


def test_rounded_design_is_efficient():
    """Pukelsheim and Rieder: no trial can move to another point and raise the least ratio of count to weight."""
    for trials in range(6, 40):
        weights = np.random.RandomState(trials).dirichlet(np.ones(6)) + 0.01
        counts = value("round_design(w, N)", {"w": weights, "N": trials}).ravel()
        assert counts.sum() == trials
        assert ((counts - 1) / weights).max() <= (counts / weights).min() + 1e-9


def calls_on(operand):
    """Each sample of the registry, with `operand` in the place of its first argument."""
    texts = [text for one in BUILTINS.values() if one.operands for text in one.samples]
    return sorted({re.sub(r"\((\[[^]]*\]|-?[\d.]+)", f"({operand}", text, count=1) for text in texts} - set(texts))


def outcome(text, data):
    try:
        return value(text, data).tolist()
    except cvxc.CvxError:
        return "refused"


@pytest.mark.parametrize("matrix", [np.array([[2.0, 0, 1], [0, 3, 0], [1, 0, 4]]), np.array([[0, -1.0, 0], [2, 0, 0]])])
def test_sparse_data_gives_what_dense_data_does(matrix):
    for text in calls_on("M"):
        dense, sparse = outcome(text, {"M": matrix}), outcome(text, {"M": sp.csr_array(matrix)})
        assert sparse == dense or np.allclose(sparse, dense), text


@pytest.mark.parametrize(
    "operand", ["zeros(0)", "zeros(0, 0)", "zeros(2, 0)", "0", "-1", "1e308*ones(2)", '"a"', "true"]
)
def test_odd_argument_gives_numbers_or_an_error(operand):
    for text in calls_on(operand):
        found = outcome(text, {})
        assert found == "refused" or all(cell == "a" or np.isfinite(cell) for row in found for cell in row), text
