"""The atoms that stay in the objective become the numeric program's functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cvxc.atoms.likelihoods import LogInterval
from cvxc.atoms.quadratic import QuadForm, Square
from cvxc.atoms.risk_sets import LogOfSums, LoopLogSumExp, NestedLogSumExps, OverlappingLogSumExps, entries_at
from cvxc.atoms.spectral import LogDeterminant, NuclearNorm
from cvxc.conic.functions import spectral
from cvxc.conic.functions.hessian import Hessian, LessRankOne
from cvxc.conic.functions.interval import Interval
from cvxc.conic.functions.nested import NestedSums
from cvxc.conic.functions.overlapping import OverlappingSums
from cvxc.conic.functions.protocol import Complementarity, ConeForm, Function, RecessionCone
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.functions.terms import SQUARED, PiecewiseLinear, Smooth, is_at_edge
from cvxc.conic.program import Block
from cvxc.linalg import chains
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import TINY, Floats, Ints, Mask, sums_by_group
from cvxc.model.atom import Aggregate, Reducible
from cvxc.model.convexity import CONVEX
from cvxc.model.nodes.expression import Expr
from cvxc.model.rows import triangles
from cvxc.model.shapes import Shape
from cvxc.model.terms import Differentiable, DifferentiableAggregate, Kink, SmoothAtom, WithoutConeForm
from cvxc.passes.rewrite.sum_of_squares import reshape_to

QUADRATICS = (Square, QuadForm)
PRINTED = (*QUADRATICS, WithoutConeForm)  # These stay whole in a printed reduction.
IN_LEVELS = (
    Square,
    Kink,
    SmoothAtom,
    LogDeterminant,
    NuclearNorm,
    LoopLogSumExp,
    LogOfSums,
    NestedLogSumExps,
    OverlappingLogSumExps,
)
TERMS = (QuadForm, *IN_LEVELS)
_INSIDE = 1e-100  # Derivatives are taken at least this far inside a domain, where a cube's inverse is still finite.

# This gives the cone form of a kind of atom with these settings, on so many entries, negated if it is concave.
Rule = Callable[[Callable[..., Expr], tuple[tuple[str, Any], ...], int, bool], ConeForm]


def arranged(atom: Expr, argument: Affine, *, checked: bool = True) -> Affine:
    """The rows of a term's argument, group by group."""
    if isinstance(atom, LogDeterminant):
        return triangles(argument, atom.args[0].dims, atom.span, checked=checked).map
    if isinstance(atom, Aggregate):
        return argument.take(atom.groups(np.arange(len(argument.b)).reshape(atom.args[0].dims)).ravel())
    return argument


def blocks_of(atom: Reducible, weights: Floats, inside: Affine, rule: Rule) -> list[Block]:
    """There is a weight for each of the atom's entries. A weight of zero removes a term, but not its domain."""
    if isinstance(atom, LoopLogSumExp | LogOfSums):
        return [_running_sums(atom, weights, inside, rule)] if weights.any() else []
    function = function_of(atom, rule)
    weights = np.repeat(weights, function.dimension) if function.dimension > 1 else weights
    blocks = [Block(function, *inside, weights)]
    if not weights.all():
        blocks = [blocks[0].take(np.flatnonzero(weights))]
        if function.domain:
            blocks.append(Block.constraint(function.domain, *inside).take(np.flatnonzero(weights == 0)))
    return [block for block in blocks if len(block.b)]


def function_of(atom: Expr, rule: Rule) -> Function:
    match atom:
        case Kink():
            return PiecewiseLinear(atom.slopes)
        case Differentiable():
            return _OfEntries(atom, rule)
        case DifferentiableAggregate():
            return _OfGroups(atom, rule)
        case LogInterval():
            return Interval(atom, atom.refusal)
        case LogDeterminant():
            cone = Semidefinite.of_side(atom.args[0].shape.rows.size)
            return spectral.NegativeLogDeterminant(cone, partial(rule, _log_det_of_members, (), cone.dimension, True))
        case NuclearNorm():
            rows, cols = atom.args[0].shape.dims
            form = partial(rule, _nuclear_norm_of_entries, (("rows", rows),), rows * cols, False)
            return spectral.NuclearNorm((rows, cols), form)
        case NestedLogSumExps():
            return _nested_sums(atom.counts, atom.continues, rule)
        case OverlappingLogSumExps():
            form = partial(rule, OverlappingLogSumExps, (("sets", atom.sets),), atom.args[0].size, False)
            return OverlappingSums(atom.sets, form)
    return SQUARED


def _as_matrix(r: Expr, positions: Ints) -> Expr:
    return reshape_to(entries_at(r, positions.ravel("F")), Shape.of(*positions.shape))


def _log_det_of_members(r: Expr) -> Expr:
    return LogDeterminant(_as_matrix(r, Semidefinite(r.size).unpack(np.arange(r.size)[None])[0].astype(np.intp)))


def _nuclear_norm_of_entries(r: Expr, rows: int) -> Expr:
    return NuclearNorm(_as_matrix(r, np.arange(r.size).reshape(rows, -1)))


def _nested_sums(counts: Floats, continues: Mask, rule: Rule) -> Function:
    def form() -> ConeForm:
        return rule(NestedLogSumExps, (("counts", tuple(counts)), ("continues", tuple(continues))), len(counts), False)

    return NestedSums(counts, continues, form)


def _running_sums(atom: LoopLogSumExp | LogOfSums, weights: Floats, inside: Affine, rule: Rule) -> Block:
    """Sets that are nested share their rows, if the exponents that stand for one item are equal."""
    kept = np.flatnonzero(weights[atom.groups])
    sets, inside = (np.cumsum(weights != 0) - 1)[atom.groups[kept]], inside.take(kept)
    order = chains.nested(sets, atom.items[kept])
    if order:
        again = inside.take(order.members[order.places])
        order = order if np.array_equal(again.b, inside.b) and again.A.equals(inside.A) else None
    order = order or chains.apart(sets)
    counts = sums_by_group(order.starts, weights[weights != 0], len(order.members))
    return Block(_nested_sums(counts, order.continues, rule), *inside.take(order.members), np.ones(len(counts)))


class _OfAtom(Smooth):
    """A smooth atom, or the negative of a concave one."""

    def __init__(self, atom: SmoothAtom, rule: Rule) -> None:
        self._atom, self._rule, self._sign = atom, rule, 1.0 if atom.curvature & CONVEX else -1.0
        self.slopes = self._sign * atom.slopes[0] + 0.0, self._sign * atom.slopes[1] + 0.0
        self.curved_radius, self.is_asymptotic = atom.curved_radius, atom.is_asymptotic
        self.positive_domain, self.has_cone_form = atom.restricts, not isinstance(atom, WithoutConeForm)

    def __eq__(self, other: object) -> bool:
        """A new assembly makes each function again, and what is known of the old one holds for it too."""
        return isinstance(other, _OfAtom) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[type[SmoothAtom], tuple[tuple[str, Any], ...], int, bool]:
        settings = tuple((name, getattr(self._atom, name)) for name in self._atom.settings if name != "dim")
        return type(self._atom), settings, self.dimension, self._sign < 0

    def _within(self, r: Floats, least: float) -> Floats:
        return r.clip(min=least) if self.positive_domain else r

    def cone_form(self) -> ConeForm:
        if isinstance(self._atom, WithoutConeForm):
            raise self._atom.refusal()
        return self._rule(*self._identity)


class _OfEntries(_OfAtom):
    _atom: Differentiable

    def value(self, r: Floats) -> Floats:
        return self._sign * self._atom.value(self._within(r, TINY))

    def derivatives(self, r: Floats) -> tuple[Floats, Hessian]:
        first, second = self._atom.derivatives(self._within(r, _INSIDE))
        return (first, Hessian(second)) if self._sign > 0 else (-first, Hessian(-second))

    def argument(self, slopes: Floats) -> Floats:
        return self._atom.argument(self._sign * slopes)


class _OfGroups(_OfAtom):
    _atom: DifferentiableAggregate

    def __init__(self, atom: DifferentiableAggregate, rule: Rule) -> None:
        super().__init__(atom, rule)
        self.dimension = atom.count

    def value(self, r: Floats) -> Floats:
        return self._atom.combine(self.groups(r))

    def derivatives(self, r: Floats) -> tuple[Floats, Hessian]:
        gradient, curvatures, vectors = self._atom.derivatives(self.groups(r))
        if self.dimension == 1:
            return gradient.ravel(), Hessian(np.zeros(len(r)))
        return gradient.ravel(), LessRankOne(curvatures.ravel(), vectors)

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        nearest, conjugates = self._atom.conjugate(self.groups(y / weights))
        gaps = self.value(r) + conjugates - (nearest * self.groups(r)).sum(axis=1)
        y = weights * nearest.ravel()
        return Complementarity(y, np.abs(y), float(weights[:: self.dimension] @ gaps.clip(min=0)))

    def leaders(self, count: int) -> Ints:
        return np.arange(count) // self.dimension * self.dimension

    def recession(self, d: Floats) -> Floats:
        return self._atom.final_gradient(self.groups(d)).ravel()

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        """The rows whose multipliers have vanished may fall behind the row that leads their group."""
        gradient = self.derivatives(r)[0]
        leaders = np.repeat(np.arange(0, len(r), self.dimension) + self.groups(r).argmax(axis=1), self.dimension)
        is_leaving = is_at_edge(np.abs(y), gradient, r - r[leaders], negligible) & (leaders != np.arange(len(r)))
        return RecessionCone(-1.0 * is_leaving, self.recession(r), is_leaving & self.is_asymptotic, leaders)
