"""Exponentials, logarithms and entropies have epigraphs that reduce to exponential cones."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxc.atoms.data.numeric import sigmoid
from cvxc.atoms.linear import total
from cvxc.atoms.quadratic import Square
from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import TINY, Floats, ratio
from cvxc.model.atom import NOT_NEGATIVE, POSITIVE, Builder, Entrywise, builtin
from cvxc.model.convexity import ANY, CONCAVE, CONVEX, DECREASING, INCREASING, NEITHER, NONNEGATIVE, Monotonicity, Sign
from cvxc.model.data_functions import Pointwise
from cvxc.model.nodes.expression import Constant, Expr, SignOf, Sum
from cvxc.model.terms import Differentiable, DifferentiableAggregate


class Exp(Differentiable, name="exp"):
    """eˣ."""

    curvature, sign, monotonicity = CONVEX, NONNEGATIVE, (INCREASING,)
    slopes, is_asymptotic = (0.0, np.inf), True
    takes_complex = True
    samples = ("exp([-3, 0.5; 0, 2])",)

    def value(self, x: Floats) -> Floats:
        return np.exp(x)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        slope = np.exp(x) + TINY  # A slope that underflows to zero would look stationary.
        return slope, slope

    def rule(self, build: Builder, x: Expr) -> Expr:
        """eˣ ≤ t is the exponential cone."""
        bound = build.variable("t", x.shape)
        build.cone("exp_cone", x, 1, bound)
        return bound


class Log(Differentiable, name="log"):
    """The natural logarithm, for x > 0."""

    curvature, monotonicity, domain = CONCAVE, (INCREASING,), (POSITIVE,)
    slopes, is_asymptotic = (np.inf, 0.0), True
    takes_complex = True
    samples = ("log([3, 0.5; 1, 2])",)

    def sign_given(self, sign_of: SignOf) -> Sign:
        x = self.args[0]
        adds = isinstance(x, Sum) and min(x.signs) > 0 and all(sign_of(term) & NONNEGATIVE for term in x.args)
        if adds and any(isinstance(term, Constant) and term.ranged(lambda least, _: least >= 1) for term in x.args):
            return NONNEGATIVE  # The argument is at least one, as in log(1 + |x|).
        return ANY

    def value(self, x: Floats) -> Floats:
        return np.log(x)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        return 1 / x, -(x**-2.0)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """log(x) ≥ t exactly when eᵗ ≤ x, an exponential cone."""
        bound = build.variable("t", x.shape)
        build.cone("exp_cone", bound, 1, x)
        return bound


def _in_base(x: Expr, base: int, exact: Callable[[Floats], Floats]) -> Expr:
    """The logarithm of data is NumPy's own, so that log10(1000) is 3 to the last digit."""
    natural = Log.of(x)
    return Pointwise(exact.__name__, exact, [x]) if isinstance(x, Constant) else natural / Log.of(base)


@builtin("log2", "log2([3, 0.5; 1, 2])", takes_complex=True, latex=r"\log_{2}(#1)")
def log2(x: Expr) -> Expr:
    """log(x)/log(2)."""
    return _in_base(x, 2, np.log2)


@builtin("log10", "log10([3, 0.5; 1, 2])", takes_complex=True, latex=r"\log_{10}(#1)")
def log10(x: Expr) -> Expr:
    """log(x)/log(10)."""
    return _in_base(x, 10, np.log10)


class Log1p(Entrywise, name="log1p"):
    """log(1 + x), for x > −1."""

    curvature, monotonicity = CONCAVE, (INCREASING,)
    samples = ("log1p([3, -0.5; 0, 2])",)
    latex = r"\log(1 + #1)"

    def sign_given(self, sign_of: SignOf) -> Sign:
        return sign_of(self.args[0])

    def value(self, x: Floats) -> Floats:
        if (x <= -1).any():
            raise CvxError(f"`log1p` needs an argument above -1, but it is {x.min():g}")
        return np.log1p(x)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """log1p(x) = log(1 + x)."""
        return Log(1 + x)


def _x_log_ratio(x: Floats, y: Floats | float) -> Floats:
    """x·log(x/y), which is 0 at x = 0."""
    if ((x > 0) & (y == 0)).any():
        raise CvxError("x*log(x/y) is infinite where y is 0 and x is not")
    return np.where(x == 0, 0.0, x * np.log(x / y))


class Entropy(Differentiable, name="entr"):
    """−x·log(x), for x ≥ 0."""

    curvature, domain, slopes = CONCAVE, (NOT_NEGATIVE,), (np.inf, -np.inf)
    samples = ("entr([3, 0.5; 1, 2])",)

    def value(self, x: Floats) -> Floats:
        return -_x_log_ratio(x, 1.0)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        return -np.log(x) - 1, -1 / x

    def argument(self, slopes: Floats) -> Floats:
        return np.exp(-slopes - 1)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """−x·log(x) ≥ t exactly when x·exp(t/x) ≤ 1, an exponential cone."""
        bound = build.variable("t", x.shape)
        build.cone("exp_cone", bound, x, 1)
        return bound


class RelativeEntropy(Entrywise, name="rel_entr"):
    """x·log(x/y), for x, y ≥ 0."""

    curvature, monotonicity, domain = CONVEX, (NEITHER, DECREASING), (NOT_NEGATIVE, NOT_NEGATIVE)
    samples = ("rel_entr([3, 0.5; 1, 2], [1, 2; 1, 0.5])", "rel_entr([3; 0.5], 2)")

    def value(self, x: Floats, y: Floats) -> Floats:
        return _x_log_ratio(x, y)

    def rule(self, build: Builder, x: Expr, y: Expr) -> Expr:
        """x·log(x/y) ≤ t exactly when x·exp(−t/x) ≤ y, an exponential cone."""
        bound = build.variable("t", self.shape)
        build.cone("exp_cone", -bound, x, y)
        return bound


class Divergence(RelativeEntropy, name="kl_div"):
    """x·log(x/y) − x + y, for x, y ≥ 0."""

    sign, monotonicity = NONNEGATIVE, (NEITHER, NEITHER)
    samples = ("kl_div([3, 0.5; 1, 2], [1, 2; 1, 0.5])", "kl_div(2, [3; 0.5])")

    def value(self, x: Floats, y: Floats) -> Floats:
        return _x_log_ratio(x, y) - x + y

    def rule(self, build: Builder, x: Expr, y: Expr) -> Expr:
        """kl_div(x, y) = rel_entr(x, y) − x + y."""
        return RelativeEntropy(x, y) - x + y


class LogSumExp(DifferentiableAggregate, name="log_sum_exp"):
    """log Σ exp(xᵢ)."""

    curvature, monotonicity, allows_empty, by_rows_or_columns = CONVEX, (INCREASING,), False, True
    slopes, curved_radius, is_asymptotic = (0.0, 1.0), 1.0, True
    samples = ("log_sum_exp([1; -2; 3])", "log_sum_exp([1, -2, 3; 0, 1, -1], dim=2)")
    latex = r"\log \sum \exp(#1)"

    def sign_given(self, sign_of: SignOf) -> Sign:
        return sign_of(self.args[0]) & NONNEGATIVE

    def combine(self, groups: Floats) -> Floats:
        largest = np.nan_to_num(groups.max(axis=-1), posinf=0, neginf=0)
        logarithms: Floats = largest + np.log(np.exp(groups - largest[..., None]).sum(axis=-1))
        return logarithms

    def derivatives(self, groups: Floats) -> tuple[Floats, Floats, Floats]:
        shares = np.exp(groups - groups.max(axis=1, keepdims=True)) + TINY
        shares /= shares.sum(axis=1, keepdims=True)
        return shares, shares, shares

    def conjugate(self, multipliers: Floats) -> tuple[Floats, Floats]:
        """The negative entropy, on the simplex."""
        shares = multipliers.clip(min=0)
        shares = ratio(shares, shares.sum(axis=1, keepdims=True)) + ~shares.any(axis=1, keepdims=True) / self.count
        return shares, (shares * np.log(shares + TINY)).sum(axis=1)

    def final_gradient(self, directions: Floats) -> Floats:
        gradient: Floats = (np.arange(self.count) == directions.argmax(axis=1)[:, None]).astype(float)
        return gradient

    def rule(self, build: Builder, x: Expr) -> Expr:
        """log Σ exp(xᵢ) ≤ t exactly when exp(xᵢ − t) ≤ uᵢ for some u with Σ uᵢ ≤ 1: exponential cones."""
        bound, shares = build.variable("t", self.shape), build.variable("u", x.shape)
        build.cone("exp_cone", x - bound, 1, shares)
        build.at_most(total(shares, self.dim), 1)
        return bound


class Logistic(Differentiable, name="logistic", aliases=["softplus"]):
    """log(1 + eˣ). The function 1/(1 + e⁻ˣ) is `sigmoid`."""

    curvature, sign, monotonicity = CONVEX, NONNEGATIVE, (INCREASING,)
    slopes, curved_radius, is_asymptotic = (0.0, 1.0), 1.0, True
    samples = ("logistic([-3, 0.5; 0, 2])",)
    latex = r"\log(1 + \exp(#1))"

    def value(self, x: Floats) -> Floats:
        return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        slope = sigmoid(x) + TINY  # A slope that underflows to zero would look stationary.
        return slope, slope * (1 - slope)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """log(1 + eˣ) ≤ t exactly when e⁻ᵗ ≤ u and eˣ⁻ᵗ ≤ 1 − u for some u: two exponential cones."""
        bound, share = build.variable("t", x.shape), build.variable("u", x.shape)
        build.cone("exp_cone", -bound, 1, share)
        build.cone("exp_cone", x - bound, 1, 1 - share)
        return bound


class XExp(Entrywise, name="xexp"):
    """x·eˣ, for x ≥ 0."""

    curvature, sign, domain = CONVEX, NONNEGATIVE, (NOT_NEGATIVE,)
    samples = ("xexp([1.5, 0.5; 1, 2])",)

    def monotonicity_given(self, sign_of: SignOf) -> tuple[Monotonicity]:
        return (INCREASING if sign_of(self.args[0]) & NONNEGATIVE else NEITHER,)

    def value(self, x: Floats) -> Floats:
        return x * np.exp(x)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """x·eˣ ≤ t exactly when x·exp(u/x) ≤ t for some u ≥ x²."""
        bound, above = build.variable("t", x.shape), build.variable("u", x.shape)
        build.cone("exp_cone", above, x, bound)
        build.at_most(Square(x), above)
        return bound
