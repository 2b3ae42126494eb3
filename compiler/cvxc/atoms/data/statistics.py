"""These functions serve data and outputs with distributions, scores and standard errors."""

from __future__ import annotations

import numpy as np

from cvxc.base.diagnostics import CvxError, Diagnostic, formulas
from cvxc.linalg.arrays import EPSILON, Floats, Mask
from cvxc.model import shapes
from cvxc.model.atom import builtin, dim_setting, setting
from cvxc.model.convexity import NONNEGATIVE, not_convex
from cvxc.model.data_functions import NotConvex, on_data, pointwise, with_shape
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.shapes import Shape


@builtin("summary", "summary(theta, residual=X*theta - y)")
def summary(
    *estimates: Expr,
    log_likelihood: Expr | None = None,
    residual: Expr | None = None,
    loss: Expr | None = None,
    cluster: Expr | None = None,
    level: float = setting(default=0.95, above=0, below=1, by_name_only=True),
) -> None:
    """In an output, a table of variables or smooth functions of them, with their standard errors, tests and intervals.
    Give one of `log_likelihood`, `residual` and `loss`; the last has an entry for each row, and may have clusters."""


@builtin("covariance", "covariance(theta, loss=huber(X*theta - y, 1))")
def covariance(
    *estimates: Expr,
    log_likelihood: Expr | None = None,
    residual: Expr | None = None,
    loss: Expr | None = None,
    cluster: Expr | None = None,
) -> None:
    """In an output, the covariance matrix behind `summary`."""


@on_data("cov", "cov([1, 2; 2, 1; 4, 5])")
def cov(X: Constant, ddof: int = setting(default=0, kind="whole", least=0, by_name_only=True)) -> Constant:
    """The covariances of the columns; the divisor is the number of rows less ddof."""
    if X.shape.rows.size <= ddof:
        raise CvxError(f"`cov` with ddof={ddof} needs more rows than that")
    centred = X.array - X.array.mean(axis=0)
    result = with_shape(centred.T @ centred / (len(centred) - ddof), Shape(X.shape.cols, X.shape.cols))
    result.provenance = Provenance(is_semidefinite=True)
    return result


@on_data("corr", "corr([1, 2; 2, 1; 4, 5])", "corr([1; 2; 4], [2; 1; 5])")
def corr(X: Constant, Y: Constant | None = None) -> Constant:
    """The correlations of the columns of X with each other, or with those of Y."""
    other = Y or X
    if other.shape.rows.size != X.shape.rows.size or X.shape.rows.size < 2:
        raise CvxError(f"`corr` needs two or more rows, and as many on each side, not {X.shape} and {other.shape}")
    shapes.meet(X.shape.rows, other.shape.rows)
    result = with_shape((_unit_columns(X).T @ _unit_columns(other)).clip(-1, 1), Shape(X.shape.cols, other.shape.cols))
    result.provenance = Provenance(is_semidefinite=Y is None)
    return result


def _unit_columns(X: Constant) -> Floats:
    if (is_flat := np.ptp(X.array, axis=0) <= 10 * EPSILON * np.abs(X.array[0])).any():
        raise CvxError(f"column {X.shape.cols.label(int(is_flat.argmax()))} is constant, so it has no correlation")
    centred = X.array - X.array.mean(axis=0)
    columns: Floats = centred / np.linalg.norm(centred, axis=0)
    return columns


@on_data("auc", "auc([0.1; 0.4; 0.35; 0.8], [0; 0; 1; 1])")
def auc(score: Constant, y: Constant) -> Floats:
    """The area under the ROC curve, for labels that are 0 and 1, -1 and 1, or false and true. A tie counts a half."""
    first, second = (shapes.require_vector(one.shape, "auc") for one in (score, y))
    if first.size != second.size:
        raise CvxError(f"`auc` needs a label for each score, not {y.shape} for {score.shape}")
    shapes.meet(first, second)
    scores, labels = score.array.ravel(), y.array.ravel()
    if (found := np.unique(labels).tolist()) not in ([0, 1], [-1, 1]):
        cause = "only one class occurs" if len(found) == 1 else "the labels are not 0 and 1, or -1 and 1"
        raise CvxError(f"`auc` compares two classes, but {cause}")
    negatives, positives = np.sort(scores[labels < 1]), scores[labels == 1]
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return np.array([beaten.mean() / (2 * len(negatives))])


class Softmax(NotConvex, name="softmax"):
    """exp(x) over its sum: of a vector, of each column with dim=1, or of each row with dim=2."""

    dim: int | None = dim_setting()
    sign = NONNEGATIVE
    samples = ("softmax([1; 2; 3])", "softmax([1, 2; 3, 5], dim=2)")

    def result_shape(self, x: Shape) -> Shape:
        if self.dim is None and not x.is_vector:
            hint, fixes = "write `softmax(A, dim=2)` for each row", formulas("softmax({0}, dim=2)")
            raise CvxError(f"`softmax` of {x} could mean two things", help=hint, fixes=fixes)
        return x

    def dcp_error(self) -> Diagnostic | None:
        return not_convex(
            "`softmax` is neither convex nor concave", help="its logarithm, `log(softmax(...))`, is concave"
        )

    def value(self, x: Floats) -> Floats:
        axes = self.dim or (1, 2)
        shares = np.exp(x - x.max(axis=axes, keepdims=True, initial=-np.inf))
        chances: Floats = shares / shares.sum(axis=axes, keepdims=True)
        return chances


@pointwise("normcdf", "normcdf([0; 1])", sign=NONNEGATIVE, latex=r"\Phi(#1)")
def normcdf(x: Floats) -> Floats:
    """The standard normal distribution function."""
    from scipy.special import ndtr

    chances: Floats = ndtr(x)
    return chances


@pointwise("norminv", "norminv([0.5; 0.975])")
def norminv(p: Floats) -> Floats:
    """The standard normal quantile, for 0 < p < 1."""
    from scipy.special import ndtri

    _require(p, (p > 0) & (p < 1), "`norminv` needs a probability strictly between 0 and 1")
    quantiles: Floats = ndtri(p)
    return quantiles


@pointwise("lgamma", "lgamma([1; 4.5])")
def lgamma(x: Floats) -> Floats:
    """log Γ(x), for x > 0, so that lgamma(n + 1) is log n!."""
    from scipy.special import gammaln

    _require(x, x > 0, "`lgamma` needs a positive argument")
    logarithms: Floats = gammaln(x)
    return logarithms


@pointwise("chi2cdf", "chi2cdf([1; 3.84], 1)")
def chi2cdf(x: Floats, df: Floats) -> Floats:
    """The χ² distribution function."""
    from scipy.special import chdtr

    _require(df, df > 0, "`chi2cdf` needs positive degrees of freedom")
    chances: Floats = chdtr(df, x.clip(min=0))
    return chances


@pointwise("tcdf", "tcdf([0; 2], 5)")
def tcdf(x: Floats, df: Floats) -> Floats:
    """Student's t distribution function."""
    from scipy.special import stdtr

    _require(df, df > 0, "`tcdf` needs positive degrees of freedom")
    chances: Floats = stdtr(df, x)
    return chances


def _require(x: Floats, is_fine: Mask, need: str) -> None:
    if not is_fine.all():
        raise CvxError(f"{need}, not {x[~is_fine].flat[0]:g}")
