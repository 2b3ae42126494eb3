"""Powers, p-norms and geometric means have epigraphs that reduce to power cones."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from cvxc.atoms.linear import total, vec
from cvxc.atoms.piecewise import Abs, Norm1, NormInf, Pos, VectorNorm
from cvxc.atoms.quadratic import Norm2, Reciprocal, Sqrt, Square
from cvxc.base.diagnostics import CvxError, Diagnostic, formulas
from cvxc.linalg.arrays import Floats
from cvxc.model import shapes
from cvxc.model.atom import (
    NOT_NEGATIVE,
    POSITIVE,
    Atom,
    Builder,
    Entrywise,
    builtin,
    dim_setting,
    setting,
)
from cvxc.model.convexity import (
    CONCAVE,
    CONVEX,
    DECREASING,
    INCREASING,
    NEITHER,
    NONNEGATIVE,
    UNKNOWN,
    WITH_SIGN,
    Curvature,
    Monotonicity,
    Sign,
    not_convex,
)
from cvxc.model.nodes.expression import Expr, SignOf
from cvxc.model.nodes.gather import blocks, broadcast_to, part, rows_at
from cvxc.model.nodes.text import Level, Text, scalar
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import SCALAR, Shape
from cvxc.model.terms import Differentiable


class PowAbs(Differentiable, name="pow_abs", listed=False):
    p: float = setting(above=1)
    curvature, sign, monotonicity = CONVEX, NONNEGATIVE, (WITH_SIGN,)
    of_moduli = True

    def value(self, x: Floats) -> Floats:
        return np.abs(x) ** self.p

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        size = np.abs(x)  # The size is clipped below so that the curvature at zero stays finite for p < 2.
        return self.p * np.sign(x) * size ** (self.p - 1), self.p * (self.p - 1) * size.clip(min=1e-100) ** (self.p - 2)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """|x|ᵖ ≤ t exactly when |x| ≤ t^(1/p)·1^(1 − 1/p), a power cone."""
        bound = build.variable("t", x.shape)
        build.cone("power_cone", bound, 1, x, exponents=(1 / self.p, 1 - 1 / self.p))
        return bound


class PowPos(PowAbs, name="pow_pos", listed=False):
    monotonicity, slopes, of_moduli = (INCREASING,), (0.0, np.inf), False

    def value(self, x: Floats) -> Floats:
        return np.maximum(x, 0) ** self.p

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        first, second = super().derivatives(x)
        return first * (x > 0), second * (x > 0)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """pos(x)ᵖ is the least |u|ᵖ over u ≥ x."""
        above = build.variable("u", x.shape)
        build.at_most(x, above)
        return pow_abs(above, self.p)


@builtin(
    "pow_abs", "pow_abs([-3, 0.5; 0, 2], 1.5)", "pow_abs(-2, 3)", takes_complex=True, latex=r"\lvert #1 \rvert^{#2}"
)
def pow_abs(x: Expr, p: float = setting(least=1)) -> Expr:
    """|x|ᵖ."""
    if p == 1:
        return Abs(x)
    return Square(x) if p == 2 else PowAbs(x, p=p)


@builtin("pow_pos", "pow_pos([-3, 0.5; 0, 2], 3)", "pow_pos([-3; 2], 2)", latex=r"(#1)_{+}^{#2}")
def pow_pos(x: Expr, p: float = setting(least=1)) -> Expr:
    """max(x, 0)ᵖ."""
    return Pos(x) if p == 1 else PowPos(x, p=p)


def fixed_exponent(x: Expr) -> float | None:
    """The exponent p, if the node is the pth power of its argument under whatever name."""
    named: dict[type[Expr], float] = {Square: 2.0, Sqrt: 0.5, Reciprocal: -1.0}
    return x.p if isinstance(x, Power) else named.get(type(x))


class Power(Entrywise, name="power", listed=False):
    """xᵖ for p > 1. No power hides a domain: an odd one needs an argument that is known to be nonnegative."""

    p: float = setting()
    on_nonnegative = False

    def assume_nonnegative(self, x: Expr) -> Self:
        """The same power of an x that is known to be nonnegative.

        The node remembers that, because the variable that stands in for x after reduction has no sign of its own.
        """
        twin = copy.copy(self.with_args([x]))
        twin.on_nonnegative = True
        return twin

    @property
    def _is_even(self) -> bool:
        return self.p > 0 and self.p % 2 == 0

    @property
    def domain(self) -> Sequence[str | None]:
        if self.p % 1 == 0:
            return (None,)
        return (NOT_NEGATIVE if self.p > 0 else POSITIVE,)

    @property
    def curvature(self) -> Curvature:
        if 0 < self.p < 1:
            return CONCAVE
        is_fractional = self.p % 1 != 0
        return CONVEX if is_fractional or self._is_even or self.on_nonnegative else UNKNOWN

    @property
    def monotonicity(self) -> Sequence[Monotonicity]:
        if self._is_even:
            return (WITH_SIGN,)
        return (INCREASING if self.on_nonnegative else NEITHER,)

    def sign_given(self, sign_of: SignOf) -> Sign:
        return NONNEGATIVE if self.p % 2 != 1 else sign_of(self.args[0])

    def dcp_error(self) -> Diagnostic | None:
        if self.curvature:
            return None
        x, p = describe(self.args[0]), scalar(self.p)
        if self.p > 0:
            calls = [f"pow_pos({{0}}, {p})", f"pow_abs({{0}}, {p})"]
        else:
            calls = ["inv_pos({0})" if self.p == -1 else f"inv_pos({{0}}).^{scalar(-self.p)}"]
        note = f"this power is convex only where `{x}` is nonnegative, and that is not known"
        hint = f"write `{'` or `'.join(calls).format(x)}`; or declare the variable `nonneg`"
        return not_convex(note, help=hint, fixes=formulas(*calls))

    def value(self, x: Floats) -> Floats:
        if self.p < 0 and not x.all():
            raise CvxError("this divides by zero")
        return x**self.p

    def rule(self, build: Builder, x: Expr) -> Expr:
        """An even power is |x|ᵖ. Any other is pos(x)ᵖ, on x ≥ 0."""
        if not (self._is_even or self.on_nonnegative):
            build.at_most(0, x)
        return PowAbs(x, p=self.p) if self._is_even else PowPos(x, p=self.p)

    def show(self, x: Text) -> Text:
        return Text(f"{x.at(Level.ATOMIC)}{'^' if self.shape.is_scalar else '.^'}{scalar(self.p)}", Level.POWER)


class LowPower(Power, Differentiable):
    """xᵖ for p < 1."""

    restricts = is_asymptotic = True

    @property
    def monotonicity(self) -> Sequence[Monotonicity]:
        return (INCREASING if self.p > 0 else DECREASING,)

    @property
    def slopes(self) -> tuple[float, float]:
        return np.copysign(np.inf, self.p), 0.0

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        return self.p * x ** (self.p - 1), self.p * (self.p - 1) * x ** (self.p - 2)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """For 0 < p < 1, t ≤ xᵖ·1^(1 − p); for p < 0, 1 ≤ t^(1/(1 − p))·x^(−p/(1 − p)). Both are power cones."""
        bound, p = build.variable("t", x.shape), self.p
        if p > 0:
            build.cone("power_cone", x, 1, bound, exponents=(p, 1 - p))
        else:  # One less the first exponent would round to zero for a tiny p.
            build.cone("power_cone", bound, x, 1, exponents=(1 / (1 - p), -p / (1 - p)))
        return bound


@builtin(
    "power",
    "power([-3, 0.5; 0, 2], 4)",
    "power([3; 0.5], 1.5)",
    "power([3; 0.5], 0.3)",
    "power([3; 0.5], -1.5)",
    takes_complex=True,
    latex=r"#1^{\odot #2}",
)
def power(x: Expr, p: float = setting()) -> Expr:
    """x.^p. An odd power above 1, or a negative whole one, needs an argument that is known to be nonnegative."""
    if p in (0, 1):
        return x if p else 0 * x + 1
    if p == 2:
        return Square(x)
    if p == 0.5:
        return Sqrt(x)
    return Power(x, p=p) if p > 1 else LowPower(x, p=p)


class PNorm(VectorNorm, name="norm", listed=False):
    p: float = setting(above=1)
    induced = "write `norm(vec(A), p)` for all entries, or give `dim=`"
    readings = ("norm(vec({0}), {1})",)

    def combine(self, groups: Floats) -> Floats:
        largest = np.abs(groups).max(axis=-1, keepdims=True, initial=1e-300)  # A large p must not overflow.
        norms: Floats = largest[..., 0] * np.linalg.norm(groups / largest, self.p, axis=-1)
        return norms

    def rule(self, build: Builder, x: Expr) -> Expr:
        """‖x‖ₚ ≤ t exactly when |xᵢ| ≤ uᵢ^(1/p)·t^(1 − 1/p) for some u that sums to t: power cones."""
        bound, shares = build.variable("t", self.shape), build.variable("u", x.shape)
        build.cone("power_cone", shares, bound, x, exponents=(1 / self.p, 1 - 1 / self.p))
        build.equal(total(shares, self.dim), bound)
        return bound


@builtin(
    "norm",
    "norm([1; -2; 3])",
    "norm([1; -2; 3], 3)",
    "norm([1, -2, 3; 4, 5, -7], 1.5, dim=1)",
    "norm([1; -2], inf)",
    takes_complex=True,
    latex=r"\lVert #1 \rVert_{#2}",
)
def norm(x: Expr, p: float = setting(default=2.0, least=1, infinite=True), dim: int | None = dim_setting()) -> Expr:
    """The p-norm of a vector."""
    if dim is None and not x.shape.is_vector:
        kind = Norm2 if p == 2 else NormInf if p == np.inf else PNorm
        hint, fixes = kind.induced, formulas(*kind.readings)
        if p == 1:
            hint = "write `norm1(A)` for all entries, or `max(norm1(A, dim=1))` for the induced norm"
            fixes = formulas("norm1({0})", "max(norm1({0}, dim=1))")
        raise CvxError(f"`norm` of {x.shape} could mean several things", help=hint, fixes=fixes)
    special = {1: Norm1, 2: Norm2, np.inf: NormInf}.get(p)
    return special(x, dim=dim) if special else PNorm(x, p=p, dim=dim)


class MixedNorm(Atom, name="mixed_norm"):
    """The q-norm of the p-norms of the rows."""

    p: float = setting(default=2.0, least=1, infinite=True)
    q: float = setting(default=1.0, least=1, infinite=True)
    curvature, sign, monotonicity = CONVEX, NONNEGATIVE, (WITH_SIGN,)
    of_moduli = True
    samples = ("mixed_norm([1, -2, 3; 4, 5, -7], 2, 1)", "mixed_norm([1, -2, 3; 4, 5, -7], 1, inf)")
    latex = r"\lVert #1 \rVert_{#2, #3}"

    def value(self, x: Floats) -> Floats:
        x = x if x.size else np.zeros((len(x), 1, 1))  # NumPy 2.0 has no largest entry of nothing.
        norms: Floats = np.linalg.norm(np.linalg.norm(x, self.p, axis=2), self.q, axis=1)
        return norms[:, None, None]

    def rule(self, build: Builder, x: Expr) -> Expr:
        """A mixed norm is a norm of the rows' norms. The largest Euclidean one is the head of every row's cone."""
        if (self.p, self.q) == (2, np.inf):
            build.cone("soc", broadcast_to(bound := build.variable("t"), Shape(x.shape.rows)), x)
            return bound
        return norm(norm(x, self.p, 2), self.q, None)


class GeometricMean(Atom, name="geo_mean"):
    """∏ xᵢ^wᵢ of a vector x ≥ 0. The weights are scaled to sum to one, and are equal unless given."""

    weights: Floats | None = setting(default=None, kind="vector", least=0, by_name_only=True)
    curvature, sign, monotonicity, domain = CONCAVE, NONNEGATIVE, (INCREASING,), (NOT_NEGATIVE,)
    samples = ("geo_mean([3; 0.5; 2])", "geo_mean([3, 0.5, 2], weights=[1; 0; 3])", "geo_mean(4)")

    def result_shape(self, x: Shape) -> Shape:
        count = shapes.require_vector(x, self.called).size
        if self.weights is not None and len(self.weights) != count:
            raise CvxError(f"`{self.called}` has {len(self.weights)} weights for {count} entries")
        if not count or (self.weights is not None and not self.weights.any()):
            raise CvxError(f"`{self.called}` needs at least one entry with a positive weight")
        return SCALAR

    @property
    def shares(self) -> Floats:
        weights = np.ones(self.args[0].shape.size) if self.weights is None else self.weights / self.weights.max()
        shares: Floats = weights / weights.sum()
        return shares

    def value(self, x: Floats) -> Floats:
        means: Floats = np.prod(x.reshape(len(x), -1) ** self.shares, axis=1)
        return means[:, None, None]

    def rule(self, build: Builder, x: Expr) -> Expr:
        """t ≤ ∏ xᵢ^wᵢ is a power cone. With equal weights it is a tower of rotated second-order cones: pad x with t to
        a length 2ᵏ, and take geometric means in pairs."""
        bound, count = build.variable("t"), len(self.shares)
        if count > 1 and not np.ptp(self.shares):  # Clarabel solves the tower more reliably than one long power cone.
            half = 2 ** (count - 1).bit_length() // 2
            level = (
                vec(x) if count == 2 * half else blocks([[vec(x)], [broadcast_to(bound, Shape.of(2 * half - count))]])
            )
            while half:
                means = build.variable("means", Shape.of(half)) if half > 1 else bound
                build.cone("rotated_soc", part(level, range(half)), part(level, range(half, 2 * half)), means)
                level, half = means, half // 2
        elif self.shares.all():
            build.cone("power_cone", x, bound, exponents=self.shares.tolist())
        else:  # A zero weight does not remove the domain.
            build.at_most(0, x)
            used = np.flatnonzero(self.shares)
            build.cone("power_cone", rows_at(vec(x), used), bound, exponents=self.shares[used].tolist())
        return bound


class InverseProduct(Atom, name="inv_prod"):
    """1/∏ xᵢ, for x > 0."""

    curvature, sign, monotonicity, domain = CONVEX, NONNEGATIVE, (DECREASING,), (POSITIVE,)
    samples = ("inv_prod([3; 0.5; 2])",)

    def value(self, x: Floats) -> Floats:
        products: Floats = x.prod(axis=(1, 2), keepdims=True)
        return 1 / products

    def rule(self, build: Builder, x: Expr) -> Expr:
        """1/∏ xᵢ = geo_mean(x)⁻ⁿ."""
        mean = GeometricMean(vec(x))
        return LowPower(mean, p=-float(x.shape.size)).assume_nonnegative(mean)
