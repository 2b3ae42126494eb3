"""The piecewise-linear atoms have epigraphs that reduce to linear inequalities."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import ClassVar

import numpy as np

from cvxc.atoms.linear import AlongAxis, Difference, total, vec
from cvxc.base.diagnostics import CvxError, formulas
from cvxc.linalg.arrays import Floats, Sparse
from cvxc.model import convexity
from cvxc.model.atom import Aggregate, Atom, Builder, Entrywise, Reducible, builtin, dim_setting, setting
from cvxc.model.convexity import (
    CONCAVE,
    CONVEX,
    DECREASING,
    INCREASING,
    NONNEGATIVE,
    NONPOSITIVE,
    WITH_SIGN,
    Curvature,
    Monotonicity,
    Sign,
)
from cvxc.model.nodes.expression import Constant, Expr, SignOf, constant, fold_constants
from cvxc.model.nodes.gather import transpose
from cvxc.model.nodes.loops import OverLoop, lift
from cvxc.model.shapes import SCALAR, Shape
from cvxc.model.terms import Kink


class Abs(Kink, name="abs"):
    """The absolute value."""

    curvature, sign, monotonicity, slopes = CONVEX, NONNEGATIVE, (WITH_SIGN,), (-1.0, 1.0)
    of_moduli = True
    samples = ("abs([-3, 0.5; 0, 2])", "abs(-3)")
    latex = r"\lvert #1 \rvert"

    def sparse_value(self, x: Sparse) -> Sparse:
        return abs(x)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """|x| ≤ t exactly when −t ≤ x ≤ t, two linear inequalities."""
        bound = build.variable("t", x.shape)
        build.at_most(x, bound)
        build.at_most(-bound, x)
        return bound


class Pos(Kink, name="pos"):
    """max(x, 0)."""

    curvature, sign, monotonicity, slopes = CONVEX, NONNEGATIVE, (INCREASING,), (0.0, 1.0)
    samples = ("pos([-3, 0.5; 0, 2])",)
    latex = r"(#1)_{+}"

    def rule(self, build: Builder, x: Expr) -> Expr:
        """max(0, x) ≤ t exactly when t ≥ 0 and t ≥ x, two linear inequalities."""
        bound = build.variable("t", x.shape, "nonneg")
        build.at_most(x, bound)
        return bound


class Neg(Kink, name="neg"):
    """max(−x, 0)."""

    curvature, sign, monotonicity, slopes = CONVEX, NONNEGATIVE, (DECREASING,), (-1.0, 0.0)
    samples = ("neg([-3, 0.5; 0, 2])",)
    latex = r"(#1)_{-}"

    def rule(self, build: Builder, x: Expr) -> Expr:
        """neg(x) = pos(−x)."""
        return Pos(-x)


class Hinge(Entrywise, name="hinge"):
    """max(0, 1 − z)."""

    curvature, sign, monotonicity = CONVEX, NONNEGATIVE, (DECREASING,)
    samples = ("hinge([-3, 0.5; 1, 2])",)
    latex = r"(1 - #1)_{+}"

    def value(self, z: Floats) -> Floats:
        return np.maximum(0, 1 - z)

    def rule(self, build: Builder, z: Expr) -> Expr:
        """hinge(z) = max(0, 1 − z)."""
        return Pos(1 - z)


class TwoSlopes(Kink):
    curvature, sign, monotonicity = CONVEX, NONNEGATIVE, (WITH_SIGN,)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """x = above − below for some nonnegative parts, and each is charged at its own rate."""
        above, below = build.variable("above", x.shape, "nonneg"), build.variable("below", x.shape, "nonneg")
        build.equal(above - below, x)
        return self.slopes[1] * above + -self.slopes[0] * below


class Scalene(TwoSlopes, name="scalene"):
    """alpha·pos(x) + beta·neg(x)."""

    alpha: float = setting(least=0)
    beta: float = setting(least=0)
    samples = ("scalene([-3, 0.5; 0, 2], 2, 0.5)",)

    @property
    def slopes(self) -> tuple[float, float]:
        return -self.beta, self.alpha


class Pinball(TwoSlopes, name="pinball"):
    """max(τx, (τ − 1)x), the loss of quantile regression."""

    tau: float = setting(least=0, most=1)
    samples = ("pinball([-3, 0.5; 0, 2], 0.25)",)
    latex = r"\operatorname{pinball}_{#2}(#1)"

    @property
    def slopes(self) -> tuple[float, float]:
        return self.tau - 1, self.tau


def _sign_of_greatest(signs: Sequence[Sign]) -> Sign:
    return Sign(any(sign & NONNEGATIVE for sign in signs)) | (convexity.common(signs) & NONPOSITIVE)


class Maximum(Entrywise, name="max", listed=False):
    curvature = CONVEX

    @property
    def monotonicity(self) -> Sequence[Monotonicity]:
        return (INCREASING,) * len(self.args)

    def sign_given(self, sign_of: SignOf) -> Sign:
        return _sign_of_greatest([sign_of(arg) for arg in self.args])

    def value(self, *args: Floats) -> Floats:
        return reduce(np.maximum, args)

    def rule(self, build: Builder, *args: Expr) -> Expr:
        """max(a, b, …) ≤ t exactly when each of them is at most t: linear inequalities."""
        bound = build.variable("t", self.shape)
        for arg in args:
            build.at_most(arg, bound)
        return bound

    def as_terms(self, *args: Expr) -> Expr | None:
        if len(args) != 2:
            return None
        base, other = args if isinstance(args[0], Constant) else args[::-1]
        is_zero = isinstance(base, Constant) and base.equals(0) and base.shape.is_scalar and not base.loop
        return Pos(other) if is_zero else base + Pos(other - base)


class Minimum(Maximum, name="min", listed=False):
    curvature = CONCAVE

    def sign_given(self, sign_of: SignOf) -> Sign:
        negated = [convexity.carry(sign_of(arg), DECREASING) for arg in self.args]
        return convexity.carry(_sign_of_greatest(negated), DECREASING)

    def value(self, *args: Floats) -> Floats:
        return reduce(np.minimum, args)

    def rule(self, build: Builder, *args: Expr) -> Expr:
        """min(a, b, …) = −max(−a, −b, …)."""
        return -Maximum(*(-arg for arg in args))

    def as_terms(self, *args: Expr) -> Expr | None:
        return None


class OrderStatistic(Aggregate):
    """Picks or adds some of the entries, so it grows with each and keeps their sign."""

    monotonicity, allows_empty, by_rows_or_columns = (INCREASING,), False, True

    def sign_given(self, sign_of: SignOf) -> Sign:
        return sign_of(self.args[0])


class Largest(OrderStatistic, name="max", listed=False):
    curvature = CONVEX

    def combine(self, groups: Floats) -> Floats:
        largest: Floats = groups.max(axis=-1)
        return largest

    def rule(self, build: Builder, x: Expr) -> Expr:
        """max(x) ≤ t exactly when every entry is at most t."""
        bound = build.variable("t", self.shape)
        build.at_most(x, bound)
        return bound


class Smallest(OrderStatistic, name="min", listed=False):
    curvature = CONCAVE

    def combine(self, groups: Floats) -> Floats:
        smallest: Floats = groups.min(axis=-1)
        return smallest

    def rule(self, build: Builder, x: Expr) -> Expr:
        """min(x) ≥ t exactly when every entry is at least t."""
        bound = build.variable("t", self.shape)
        build.at_most(bound, x)
        return bound


def _extreme(of_one: type[Atom], of_several: type[Atom], args: Sequence[Expr], dim: int | None) -> Expr:
    if len(args) > 1 and dim:
        raise CvxError(f"`{of_one.called}` of several arguments goes entry by entry, and takes no `dim=`")
    return of_one(args[0], dim=dim) if len(args) == 1 else of_several(*args)


@builtin(
    "max",
    "max([1, -2, 3; 4, 5, -7])",
    "max([1, -2, 3; 4, 5, -7], dim=1)",
    "max([1; -2], 0.5, [0; 3])",
    "max([1; -2], [0; 3])",
    latex=r"\max(#1)",
)
def maximum(*x: Expr, dim: int | None = dim_setting()) -> Expr:
    """The largest entry of one argument, or the entrywise maximum of several."""
    return _extreme(Largest, Maximum, x, dim)


@builtin("min", "min([1, -2, 3; 4, 5, -7])", "min([1, -2, 3; 4, 5, -7], dim=2)", "min([1; -2], 0.5)", latex=r"\min(#1)")
def minimum(*x: Expr, dim: int | None = dim_setting()) -> Expr:
    """The smallest entry of one argument, or the entrywise minimum of several."""
    return _extreme(Smallest, Minimum, x, dim)


class LoopExtreme(OverLoop, Reducible):
    """max or min of a loop's items, entry by entry."""

    monotonicity = (INCREASING,)

    @property
    def curvature(self) -> Curvature:
        return CONVEX if self.called == "max" else CONCAVE

    def sign_given(self, sign_of: SignOf) -> Sign:
        return sign_of(self.args[0])

    def value(self, body: Floats) -> Floats:
        starts = np.searchsorted(self.groups, np.arange(self.dims[0]))
        return (np.maximum if self.called == "max" else np.minimum).reduceat(body, starts, axis=0)

    def rule(self, build: Builder, body: Expr) -> Expr:
        """The extreme of a loop's items is within t exactly when each item is."""
        bound = build.variable("t", self.shape)
        build.cone("<=" if self.called == "max" else ">=", body, lift(bound, self.inner) if self.loop else bound)
        return bound


class CumulativeMax(AlongAxis, name="cummax"):
    """Running maxima."""

    curvature, monotonicity = CONVEX, (INCREASING,)
    samples = ("cummax([1; -2; 4; 3])", "cummax([1, -2, 3; 4, 5, -7], dim=2)")

    def sign_given(self, sign_of: SignOf) -> Sign:
        return sign_of(self.args[0])

    def value(self, x: Floats) -> Floats:
        return np.maximum.accumulate(x, axis=self.dim)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """Running maxima are the least sequence t that never falls and is nowhere below x."""
        bound = build.variable("t", x.shape)
        build.at_most(x, bound)
        build.at_most(0, Difference(bound, dim=self.dim))
        return bound


class PeakToPeak(Aggregate, name="ptp"):
    """The largest entry less the smallest."""

    curvature, sign, allows_empty, by_rows_or_columns = CONVEX, NONNEGATIVE, False, True
    samples = ("ptp([1; -2; 4])", "ptp([1, -2, 3; 4, 5, -7], dim=1)")

    def combine(self, groups: Floats) -> Floats:
        ranges: Floats = np.ptp(groups, axis=-1)
        return ranges

    def rule(self, build: Builder, x: Expr) -> Expr:
        """ptp(x) = max(x) − min(x)."""
        return Largest(x, dim=self.dim) - Smallest(x, dim=self.dim)


def sum_of_largest(groups: Floats, k: float) -> Floats:
    """A fractional k takes that share of one more entry."""
    sums: Floats = np.sort(groups, axis=-1) @ np.clip(k - np.arange(groups.shape[-1])[::-1], 0, 1)
    return sums


class SumLargest(OrderStatistic, name="sum_largest"):
    """The sum of the k largest entries."""

    k: float = setting(above=0)
    curvature = CONVEX
    samples = ("sum_largest([1; -2; 4; 3], 2)", "sum_largest([1, -2, 3; 4, 5, -7], 1.5, dim=2)")

    def result_shape(self, x: Shape) -> Shape:
        if self.k > self.count:
            raise CvxError(f"`{self.called}` cannot take {self.k:g} entries out of {self.count}")
        return super().result_shape(x)

    def combine(self, groups: Floats) -> Floats:
        return sum_of_largest(groups, self.k)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """The k largest entries sum to the least k·s + Σ pos(x − s) over all thresholds s."""
        threshold = build.variable("s", self.shape)
        return self.k * threshold + total(Pos(x - threshold), self.dim)


class SumSmallest(SumLargest, name="sum_smallest"):
    """The sum of the k smallest entries."""

    curvature = CONCAVE
    samples = ("sum_smallest([1; -2; 4; 3], 2)", "sum_smallest([1, -2, 3; 4, 5, -7], 1.5, dim=1)")

    def combine(self, groups: Floats) -> Floats:
        return -sum_of_largest(-groups, self.k)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """sum_smallest(x, k) = −sum_largest(−x, k)."""
        return -SumLargest(-x, k=self.k, dim=self.dim)


class ConditionalValueAtRisk(OrderStatistic, name="cvar"):
    """The mean of the largest share 1 − beta of the entries."""

    beta: float = setting(least=0, below=1)
    curvature = CONVEX
    samples = ("cvar([1; -2; 4; 3; 0], 0.7)",)
    latex = r"\operatorname{CVaR}_{#2}(#1)"

    @property
    def _tail(self) -> float:
        return float(f"{(1 - self.beta) * self.count:.14g}")  # This removes the rounding error of 1 − β.

    def combine(self, groups: Floats) -> Floats:
        return sum_of_largest(groups, self._tail) / self._tail

    def rule(self, build: Builder, x: Expr) -> Expr:
        """cvar(x, β) is the mean of the (1 − β)·m largest of m entries."""
        return SumLargest(x, k=self._tail, dim=self.dim) / self._tail


class DotSort(Atom, name="dotsort"):
    """The inner product of the sorted entries with the sorted weights, which are padded with zeros."""

    weights: Floats = setting(kind="vector")
    curvature = CONVEX
    samples = ("dotsort([1; -2; 4; 3], [2; -1; 0.5])",)

    def result_shape(self, x: Shape) -> Shape:
        if len(self.weights) > x.size:
            raise CvxError(f"`dotsort` has {len(self.weights)} weights for {x.size} entries")
        return SCALAR

    @property
    def monotonicity(self) -> Sequence[Monotonicity]:
        return (convexity.along(constant(self.weights).sign),)

    def sign_given(self, sign_of: SignOf) -> Sign:
        return convexity.carry(sign_of(self.args[0]), self.monotonicity[0])

    def value(self, x: Floats) -> Floats:
        entries = np.sort(x.reshape(len(x), -1))
        return (entries @ np.sort(np.pad(self.weights, (0, entries.shape[1] - len(self.weights)))))[:, None, None]

    def rule(self, build: Builder, x: Expr) -> Expr:
        """By the assignment problem's dual: the least Σ a + Σ nⱼbⱼ with aᵢ + bⱼ ≥ xᵢwⱼ, where wⱼ occurs nⱼ times."""
        levels, counts = np.unique(np.pad(self.weights, (0, x.shape.size - len(self.weights))), return_counts=True)
        by_entry, by_level = build.variable("a", Shape.of(x.shape.size)), build.variable("b", Shape.of(len(levels)))
        build.at_most(vec(x) @ constant(levels[None]) - by_entry, transpose(by_level))
        return total(by_entry) + constant(counts[None].astype(float)) @ by_level


class Norm(Aggregate):
    curvature, sign, monotonicity, by_rows_or_columns = CONVEX, NONNEGATIVE, (WITH_SIGN,), True
    of_moduli = True


class Norm1(Norm, name="norm1"):
    """The sum of the absolute values of all entries."""

    samples = ("norm1([1, -2, 3; 4, 5, -7])", "norm1([1, -2, 3; 4, 5, -7], dim=1)")
    latex = r"\lVert #1 \rVert_{1}"

    def combine(self, groups: Floats) -> Floats:
        norms: Floats = np.abs(groups).sum(axis=-1)
        return norms

    def rule(self, build: Builder, x: Expr) -> Expr:
        """‖x‖₁ = Σ|xᵢ|."""
        return total(fold_constants(Abs(x)), self.dim)


class VectorNorm(Norm):
    """A norm whose name, on a matrix, could mean the induced norm or the entrywise one."""

    induced = ""
    readings: ClassVar[tuple[str, ...]] = ()  # These are the formulas that the help line `induced` describes.

    def result_shape(self, x: Shape) -> Shape:
        if self.dim is None and not x.is_vector:
            raise CvxError(
                f"`{self.called}` of {x} could mean several things", help=self.induced, fixes=formulas(*self.readings)
            )
        return super().result_shape(x)


class NormInf(VectorNorm, name="norm_inf"):
    """The largest absolute value."""

    induced = "write `max(abs(A))` for the largest entry, `max(norm1(A, dim=2))` for the induced norm, or give `dim=`"
    readings = ("max(abs({0}))", "max(norm1({0}, dim=2))")
    samples = ("norm_inf([1; -5; 3])", "norm_inf([1, -2, 3; 4, 5, -7], dim=2)")
    latex = r"\lVert #1 \rVert_{\infty}"

    def combine(self, groups: Floats) -> Floats:
        norms: Floats = np.abs(groups).max(axis=-1, initial=0)
        return norms

    def rule(self, build: Builder, x: Expr) -> Expr:
        """‖x‖∞ ≤ t exactly when −t ≤ xᵢ ≤ t for every i."""
        bound = build.variable("t", self.shape)
        build.at_most(x, bound)
        build.at_most(-bound, x)
        return bound
