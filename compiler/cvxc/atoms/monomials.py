"""A product of powers that is convex or concave is stated in these atoms, entry by entry."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxc.atoms.linear import vec
from cvxc.base.diagnostics import CvxError, Diagnostic, formulas
from cvxc.linalg.arrays import Floats
from cvxc.model.atom import NOT_NEGATIVE, Builder, Entrywise, setting
from cvxc.model.convexity import (
    CONCAVE,
    CONVEX,
    DECREASING,
    INCREASING,
    NEITHER,
    NONNEGATIVE,
    WITH_SIGN,
    Monotonicity,
    Sign,
    not_convex,
)
from cvxc.model.data_functions import Pointwise
from cvxc.model.nodes.expression import Expr, SignOf
from cvxc.model.nodes.gather import broadcast_to
from cvxc.model.nodes.text import Level, Text, scalar
from cvxc.model.printing.describe import describe


def _raised(x: Text, p: float) -> str:
    return f"{x.at(Level.ATOMIC)}.^{scalar(round(p, 12))}"


class WeightedMean(Entrywise):
    """xᵃ·y¹⁻ᵃ, for x, y ≥ 0."""

    called = "geo_mean"
    share: float = setting(above=0, below=1)
    curvature, sign, monotonicity = CONCAVE, NONNEGATIVE, (INCREASING, INCREASING)
    domain = (NOT_NEGATIVE, NOT_NEGATIVE)

    def value(self, x: Floats, y: Floats) -> Floats:
        return x**self.share * y ** (1 - self.share)

    def rule(self, build: Builder, x: Expr, y: Expr) -> Expr:
        """A product of powers xᵃ·y¹⁻ᵃ ≥ t is a power cone, and for a = ½ a rotated second-order cone."""
        bound = build.variable("t", self.shape)
        if self.share == 0.5:
            build.cone("rotated_soc", vec(broadcast_to(x, self.shape)), vec(broadcast_to(y, self.shape)), vec(bound))
        else:
            build.cone("power_cone", x, y, bound, exponents=(self.share, 1 - self.share))
        return bound

    def show(self, x: Text, y: Text) -> Text:
        return Text(f"{_raised(x, self.share)}.*{_raised(y, 1 - self.share)}", Level.PRODUCT)


class PowerRatio(Entrywise):
    """|x|ᵖ/yᵖ⁻¹, for y ≥ 0; if `is_confined`, also for x ≥ 0 only."""

    called = "power"
    p: float = setting(above=1)
    is_confined: bool = setting(default=False)
    curvature, sign = CONVEX, NONNEGATIVE

    @property
    def domain(self) -> Sequence[str | None]:
        return NOT_NEGATIVE if self.is_confined else None, NOT_NEGATIVE

    @property
    def monotonicity(self) -> Sequence[Monotonicity]:
        return NEITHER if self.is_confined else WITH_SIGN, DECREASING

    def value(self, x: Floats, y: Floats) -> Floats:
        return np.abs(x) * (np.abs(x) / np.where(x == 0, 1, y)) ** (self.p - 1)

    def rule(self, build: Builder, x: Expr, y: Expr) -> Expr:
        """A ratio of powers |x|ᵖ/yᵖ⁻¹ ≤ t exactly when |x| ≤ t^(1/p)·y^(1 − 1/p), a power cone."""
        bound = build.variable("t", self.shape)
        build.cone("power_cone", bound, y, x, exponents=(1 / self.p, 1 - 1 / self.p))
        if self.is_confined:
            build.at_most(0, x)
        return bound

    def show(self, x: Text, y: Text) -> Text:
        return Text(f"{_raised(Text(f'abs({x})'), self.p)}./{_raised(y, self.p - 1)}", Level.PRODUCT)


class Powers(Pointwise):
    """x.^a with several exponents. Of variables, it may be part of a product of powers or of a geometric program."""

    def __init__(self, x: Expr, exponents: Expr) -> None:
        super().__init__("^", _power, [x, exponents], "{}.^{}", Level.POWER)

    def sign_given(self, sign_of: SignOf) -> Sign:
        return sign_of(self.args[0]) & NONNEGATIVE

    def dcp_error(self) -> Diagnostic | None:
        x, p = (describe(side, Level.ATOMIC) for side in self.args)
        is_paired = {arg.shape.dims for arg in self.args} == {(self.shape.size, 1)}
        loop = f"[{x}[i]^{p}[i] for i in 1:{self.shape.size}]"
        hint = f"write `{loop}`" if is_paired else "write a loop over the entries"
        return not_convex("each exponent has a rule of its own", help=hint, fixes=formulas(loop) * is_paired)


def _power(base: Floats, exponent: Floats) -> Floats:
    if not np.iscomplexobj(base) and not np.iscomplexobj(exponent) and ((base < 0) & (exponent % 1 != 0)).any():
        raise CvxError("a fractional power needs a nonnegative argument")
    if ((base == 0) & (exponent.real < 0)).any():
        raise CvxError("this divides by zero")
    return base**exponent
