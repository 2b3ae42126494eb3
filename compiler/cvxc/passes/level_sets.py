"""A bound on a quasiconvex expression is restated as a bound on a convex one: f/g ≤ b as f − b·g ≤ 0."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from cvxc.atoms.data.numeric import sign as signum
from cvxc.atoms.exponential import Exp, Log, Log1p
from cvxc.atoms.monomials import Powers
from cvxc.atoms.piecewise import Abs, Largest, LoopExtreme, Maximum, Minimum, NormInf, Pos, Smallest
from cvxc.atoms.power import fixed_exponent, power
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError
from cvxc.model.convexity import AFFINE, CONCAVE, CONVEX, NONNEGATIVE, NONPOSITIVE
from cvxc.model.data_functions import Pointwise
from cvxc.model.model import Constraint
from cvxc.model.nodes.expression import Constant, Expr, Sum, as_expr, densify, fold_constants
from cvxc.model.nodes.gather import broadcast_to
from cvxc.model.nodes.loops import lift
from cvxc.passes.rewrite.monomials import mean_of, monomial
from cvxc.passes.rewrite.patterns import factors, is_positive, or_one, product, sum_of, summands, times
from cvxc.passes.rewrite.rewriter import Rewriter

AT_MOST, AT_LEAST = 1, -1
_STEP = 1e-6  # A central difference over this share of the bound has ten digits.


class Bound(NamedTuple):
    """An expression that is to be on one side of a bound."""

    x: Expr
    side: int
    bound: Expr


@dataclass
class LevelSet:
    """It looks through extremes and monotone functions for ratios, or else for products of powers."""

    rewriter: Rewriter
    of_ratios: bool
    is_eager: bool = False  # It multiplies out even a ratio that is convex as it stands.
    is_found: bool = False
    ratios: dict[Expr, tuple[Expr, Expr]] = field(default_factory=dict)  # Each has its numerator and denominator.
    _known: dict[Bound, Expr | None] = field(default_factory=dict)

    @property
    def denominators(self) -> list[Expr]:
        """An excess holds only if these are not negative."""
        return [g for _, g in self.ratios.values()]

    def excess(self, x: Expr, side: int, bound: Expr) -> Expr | None:
        """An expression in x's shape that is at most zero exactly when x is on this side of the bound."""
        if (key := Bound(x, side, bound)) not in self._known:
            limits.LEVEL_SETS.check(len(self._known), x.span)
            found = next(filter(None, map(self._directly, self.peeled(key))), None)
            self._known[key] = broadcast_to(found, x.shape) if found and found.shape.size < x.shape.size else found
        return self._known[key]

    def peeled(self, outer: Bound | None) -> Iterator[Bound]:
        """The bound, and then the same with one monotone function after another moved to its side."""
        while outer:
            yield outer
            outer = self._inverted(*outer)

    def _directly(self, one: Bound) -> Expr | None:
        if self.is_eager and (found := self._of_ratio(*one)):
            return found
        rewritten = self.rewriter.operand(one.x)
        if not self.rewriter.dcp.lacks(rewritten, CONVEX if one.side == AT_MOST else CONCAVE):
            return _difference(rewritten, one.side, one.bound)
        return (self._of_ratio if self.of_ratios else self._of_product)(*one) or self._of_extreme(*one)

    def _of_ratio(self, x: Expr, side: int, bound: Expr) -> Expr | None:
        factor, above, below = factors(x)
        if not below:
            return None
        numerator = times(factor, product(above)) if above else or_one(factor)
        f, g = self.rewriter.operand(numerator), self.rewriter.operand(product(below))
        if not self.rewriter.is_nonnegative(g) and self.rewriter.dcp.sign(g) & NONPOSITIVE:
            f, g = -f, -g
        if (curvature := self.rewriter.dcp.curvature(g)) is not AFFINE:  # Then the bound can have only one sign.
            impossible = NONNEGATIVE if (curvature is CONVEX) == (side == AT_MOST) else NONPOSITIVE
            if self.rewriter.dcp.sign(f) & impossible:
                return None
        self.is_found = True
        self.ratios[x] = f, g
        return _difference(f, side, bound * g)

    def _of_product(self, x: Expr, side: int, bound: Expr) -> Expr | None:
        found = None if x.is_linear else monomial(x, self.rewriter)
        if found is None or side != AT_LEAST or found.degree <= 1 or not is_positive(found.factor):
            return None
        if any(base.exponent < 0 for base in found.bases) or not _can_have_root(bound, self.rewriter):
            return None
        self.is_found = True
        bound = bound / found.factor if found.factor else bound
        root = Pos.of(bound) if not self.rewriter.is_nonnegative(bound) else bound
        return fold_constants(power(root, 1 / found.degree)) - mean_of(found.bases)

    def _of_extreme(self, x: Expr, side: int, bound: Expr) -> Expr | None:
        if side == AT_MOST and isinstance(x, Abs):
            sides = self.excess(x.args[0], AT_MOST, bound), self.excess(x.args[0], AT_LEAST, -bound)
            return Maximum(sides[0], sides[1]) if sides[0] and sides[1] else None
        if side == AT_MOST and isinstance(x, NormInf):
            x = Largest(Abs(x.args[0]), dim=x.dim)
        if not isinstance(x, Largest | Smallest | Maximum | Minimum | LoopExtreme) or x.curvature != (
            CONVEX if side == AT_MOST else CONCAVE
        ):
            return None
        bound = lift(bound, x.inner) if isinstance(x, LoopExtreme) and bound.loop else bound
        parts = [found for arg in x.args if (found := self.excess(arg, side, bound))]
        if len(parts) < len(x.args):
            return None
        if isinstance(x, Maximum):
            return Maximum(*parts)
        if parts[0].shape.dims != x.args[0].shape.dims:  # One extreme is compared with several bounds.
            return None
        if not isinstance(x, LoopExtreme):
            return Largest(parts[0], dim=x.dim)
        extreme = LoopExtreme(parts, x.shape, x.inner, x.loop)
        extreme.called = "max"
        return extreme

    def _inverted(self, x: Expr, side: int, bound: Expr) -> Bound | None:
        if isinstance(x, Sum) and len(x.args) > 1:
            (sign, inner), *others = sorted(
                zip(x.signs, x.args, strict=True), key=lambda one: isinstance(one[1], Constant)
            )
            if not all(isinstance(one, Constant) for _, one in others):
                return None
            for other_sign, other in others:
                bound = bound - other if other_sign > 0 else bound + other
            return Bound(inner, side * int(sign), sign * bound)
        factor, above, below = factors(x)
        if factor and len(above) == 1 and not below:
            way = 1 if is_positive(factor) else -1 if is_positive(-factor) else 0
            return Bound(above[0], way * side, bound / factor) if way else None
        if not (p := fixed_exponent(x) or 0) and not isinstance(x, Exp | Log | Log1p):
            return None
        inner, is_nonnegative = x.args[0], self.rewriter.is_nonnegative(x.args[0])
        if isinstance(x, Exp):
            return Bound(inner, side, Log.of(bound))
        if p > 0 and p % 2 == 0 and not is_nonnegative:
            inner, is_nonnegative = Abs(inner), True
        if not is_nonnegative and (side == AT_MOST or p < 0 or p > 1):  # The new bound would not keep the domain.
            return None
        if not p:
            return Bound(inner, side, Exp.of(bound) - 1 if isinstance(x, Log1p) else Exp.of(bound))
        if p < 0:
            return Bound(inner, -side, Exp.of(Log.of(bound) / p))
        root = fold_constants(Powers(Abs.of(bound) if side == AT_MOST else Pos.of(bound), as_expr(1 / p)))
        return Bound(
            inner, side, fold_constants(Pointwise("sign", signum, [bound])) * root if side == AT_MOST else root
        )


def _can_have_root(bound: Expr, rewriter: Rewriter) -> bool:
    return isinstance(bound, Constant) or rewriter.is_nonnegative(bound)


def _difference(x: Expr, side: int, bound: Expr) -> Expr:
    return x - bound if side == AT_MOST else bound - x


def restated(written: Constraint, rewriter: Rewriter, *, of_ratios: bool) -> tuple[Constraint, list[Expr]] | None:
    """The same comparison as a convex one, and the denominators that it was multiplied by."""
    if written.relation == "==" and of_ratios:
        return _equality(written, rewriter)
    if written.relation not in ("<=", ">="):
        return None
    small, large = written.smaller_first(written.members)
    for x, side, bound in ((small, AT_MOST, large), (large, AT_LEAST, small)):
        if not (bound.is_finite if isinstance(bound, Constant) else not of_ratios):
            continue
        found = LevelSet(rewriter, of_ratios)
        try:
            excess = found.excess(x, side, bound)
            if not (excess and found.is_found) or rewriter.dcp.lacks(
                excess := rewriter.rewrite(excess, CONVEX), CONVEX
            ):
                continue
            unit = _unit(LevelSet(rewriter, of_ratios), x, side, bound)
        except CvxError:  # The bound is outside the range of a function.
            continue
        return replace(written, relation="<=", members=(excess, as_expr(0)), unit=unit), found.denominators
    return None


def _equality(written: Constraint, rewriter: Rewriter) -> tuple[Constraint, list[Expr]] | None:
    """f/g = b as f − b·g = 0, for affine f and g."""
    for sign, (x, bound) in ((1, written.members), (-1, written.members[::-1])):
        terms = summands(x)
        ratios = [term for term in terms if term.above + term.below]
        if isinstance(bound, Constant) and len(ratios) == 1 and ratios[0].below:
            factor, above, below = ratios[0]
            offsets = [term for term in terms if term is not ratios[0]]
            f, g = times(factor, product(above)), product(below)
            excess = broadcast_to(f - (bound - sum_of(offsets) if offsets else bound) * g, written.shape)
            if excess.is_affine:
                return replace(written, members=(sign * excess, as_expr(0)), unit=g), [g]
    return None


def _unit(found: LevelSet, x: Expr, side: int, bound: Expr) -> Expr:
    """How fast the excess falls as the bound is relaxed."""
    size = bound
    if isinstance(bound, Constant):
        size = Constant(np.where(densify(bound.data) == 0, 1, np.abs(densify(bound.data))), bound.shape, bound.loop)
    steps = -side * _STEP, side * _STEP
    tighter, looser = (
        found.excess(x, side, (1 + step) * bound if size is bound else bound + step * size) for step in steps
    )
    assert tighter and looser
    return (tighter - looser) / (2 * _STEP * size)
