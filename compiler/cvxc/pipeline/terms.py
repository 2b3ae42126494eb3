"""The atoms that stay in the objective become the numeric program's functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cvxc.atoms.quadratic import QuadForm, Square
from cvxc.conic.function import Complementarity, ConeForm, Escapes, Function
from cvxc.conic.hessian import Hessian
from cvxc.conic.terms import SQUARED, PiecewiseLinear, Smooth, is_at_edge
from cvxc.linalg.arrays import TINY, Array
from cvxc.model.atom import Atom
from cvxc.model.convexity import CONVEX
from cvxc.model.terms import Differentiable, DifferentiableAggregate, Kink, SmoothAtom

QUADRATICS = (Square, QuadForm)
TERMS = (*QUADRATICS, Kink, SmoothAtom)
_INSIDE = 1e-100  # Derivatives are taken at least this far inside a domain, where a cube's inverse is still finite.

# This gives the cone form of a kind of atom with these settings, on so many entries, negated if it is concave.
Rule = Callable[[Callable[..., Atom], tuple[tuple[str, Any], ...], int, bool], ConeForm]


def function_of(atom: Atom, rule: Rule) -> Function:
    if isinstance(atom, Kink):
        return PiecewiseLinear(atom.slopes)
    if isinstance(atom, Differentiable):
        return _OfEntries(atom, rule)
    return _OfGroups(atom, rule) if isinstance(atom, DifferentiableAggregate) else SQUARED


class _OfAtom(Smooth):
    """A smooth atom, or the negative of a concave one."""

    def __init__(self, atom: SmoothAtom, rule: Rule) -> None:
        self._atom, self._rule, self._sign = atom, rule, 1.0 if atom.curvature & CONVEX else -1.0
        self.slopes = self._sign * atom.slopes[0] + 0.0, self._sign * atom.slopes[1] + 0.0
        self.curved_radius, self.is_asymptotic = atom.curved_radius, atom.is_asymptotic
        self.positive_domain = atom.restricts

    def _within(self, r: Array, least: float) -> Array:
        return r.clip(min=least) if self.positive_domain else r

    def cone_form(self) -> ConeForm:
        settings = tuple((name, getattr(self._atom, name)) for name in self._atom.settings if name != "dim")
        return self._rule(type(self._atom), settings, self.dimension, self._sign < 0)


class _OfEntries(_OfAtom):
    _atom: Differentiable

    def value(self, r: Array) -> Array:
        return self._sign * self._atom.value(self._within(r, TINY))

    def derivatives(self, r: Array) -> tuple[Array, Hessian]:
        first, second = self._atom.derivatives(self._within(r, _INSIDE))
        return (first, Hessian(second)) if self._sign > 0 else (-first, Hessian(-second))

    def argument(self, slopes: Array) -> Array:
        return self._atom.argument(self._sign * slopes)


class _OfGroups(_OfAtom):
    _atom: DifferentiableAggregate

    def __init__(self, atom: DifferentiableAggregate, rule: Rule) -> None:
        super().__init__(atom, rule)
        self.dimension = atom.count

    def value(self, r: Array) -> Array:
        return self._atom.combine(self.groups(r))

    def derivatives(self, r: Array) -> tuple[Array, Hessian]:
        gradient, curvatures, low_rank = self._atom.derivatives(self.groups(r))
        return gradient.ravel(), Hessian(curvatures.ravel(), low_rank)

    def complementarity(self, r: Array, y: Array, weights: Array) -> Complementarity:
        nearest, conjugates = self._atom.conjugate(self.groups(y / weights))
        gaps = self.value(r) + conjugates - (nearest * self.groups(r)).sum(axis=1)
        y = weights * nearest.ravel()
        return Complementarity(y, np.abs(y), float(weights[:: self.dimension] @ gaps.clip(min=0)))

    def recession(self, d: Array) -> Array:
        return self._atom.final_gradient(self.groups(d)).ravel()

    def escapes(self, r: Array, y: Array, b: Array, negligible: Array) -> Escapes:
        """The rows whose multipliers have vanished may fall behind the row that leads their group."""
        gradient = self.derivatives(r)[0]
        leaders = np.repeat(np.arange(0, len(r), self.dimension) + self.groups(r).argmax(axis=1), self.dimension)
        is_leaving = is_at_edge(np.abs(y), gradient, r - r[leaders], negligible) & (leaders != np.arange(len(r)))
        return Escapes(-1.0 * is_leaving, self.recession(r), is_leaving & self.is_asymptotic, leaders)
