"""The cones, as indicator functions: what lies in each and in its dual, and which scalings keep it.

A block of rows holds many cones of one kind, so `points` always has one cone's members in each row.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.conic.functions.protocol import ABOVE, ACTIVE, WORKING, Complementarity, ConeForm, Function, RecessionCone
from cvxc.linalg.arrays import TINY, Floats, Ints, Mask, Sparse, ratio
from cvxc.linalg.matrix import Matrix

# An interior point leaves the product of a slack and its dual near 1e-10, so on a cone's boundary, where neither
# vanishes, their ratio stays above the root of that.
_VANISHED = 1e-5
# On the way to an asymptote, an interior point keeps about half of a cone's room in use. Where the optimum is attained
# it uses a share as small as its gap.
TIGHT = 1e-2
_THE_ROW_ITSELF = Matrix.of(np.ones((1, 1)))


class ConeRecord(NamedTuple):
    """`count` cones in a row of the standard form, each of `rows` rows."""

    kind: str
    rows: int
    count: int  # type: ignore[assignment]
    exponents: tuple[float, ...] = ()


@dataclass(frozen=True)
class Cone(Function):
    dimension: int = field()
    kind: ClassVar[str]
    is_indicator = True

    @property
    def domain(self) -> Cone:
        return self

    def value(self, r: Floats) -> Floats:
        return np.zeros(len(r) // self.dimension)

    def violation(self, r: Floats, sizes: Floats) -> Floats:
        """For each row, its cone's `distance`."""
        return np.repeat(self.distance(self.groups(r), self.groups(sizes)), self.dimension)

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        duals = self.groups(-y)
        scales, products = self.dual_scales(duals), np.abs(np.einsum("ij,ij->i", duals, self.groups(r)))
        outside = self.dual_distance(duals, scales)
        # Multipliers outside the cone bound the objective only once they are moved back into it, which costs this much.
        worth = outside @ np.abs(duals * self.groups(r))[:, self.never_negative()].sum(axis=1)
        return Complementarity(y, scales.ravel(), float(products.sum() + worth), float(outside.max()))

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        """A member runs off along an axis that lies in the cone."""
        signs = np.resize(self.axes(), len(r)) * (np.abs(y * r) <= negligible)
        gains = self.curves_away(self.groups(r), self.groups(-y)).ravel()
        return RecessionCone(signs, np.zeros(len(r)), gains & (signs != 0))

    def axes(self) -> Floats:
        """For each member, the sign of its axis that lies in the cone, or zero."""
        return self.never_negative().astype(float)

    def curves_away(self, points: Floats, duals: Floats) -> Mask:
        """Which members, by running off along their axes, would leave room for a member that has a cost."""
        return np.zeros(points.shape, bool)

    def cone_form(self) -> ConeForm:
        return ConeForm(np.zeros(1), np.zeros(0), [(self, _THE_ROW_ITSELF, np.zeros(1))])

    def identify(self, slacks: Sequence[Floats], duals: Sequence[Floats]) -> Ints | int:
        """A cone is slack only if its least member dwarfs the dual, since one member may have run off alone."""
        slack, dual = (self.groups(np.abs(part[0])) for part in (slacks, duals))
        is_at_apex = slack.max(axis=1) < _VANISHED * dual[:, self.axes() != 0].min(axis=1)
        is_slack = dual.max(axis=1) < _VANISHED * slack[:, self.never_negative()].min(axis=1)
        states = np.where(is_at_apex, ACTIVE, np.where(is_slack, ABOVE, WORKING))
        return np.repeat(states, self.dimension)

    def distance(self, points: Floats, sizes: Floats) -> Floats:
        """The least ε, roughly, such that moving each member by ε times its size reaches the cone."""
        # The exponent of ε is bisected between −15 and 1, to a quarter of a digit.
        result = np.zeros(len(points))
        outside = np.flatnonzero(~self._reaches(points, 1e-15 * sizes))
        if len(outside):
            points, sizes, exponent = points[outside], sizes[outside], np.full(len(outside), 1.0)
            for step in (8, 4, 2, 1, 0.5, 0.25):
                exponent -= step * self._reaches(points, 10 ** (exponent - step)[:, None] * sizes)
            result[outside] = np.minimum(10**exponent, 1)
        return result

    def _reaches(self, points: Floats, slack: Floats) -> Mask:
        raise NotImplementedError

    def dual_distance(self, points: Floats, sizes: Floats) -> Floats:
        return self.distance(points, sizes)

    def interior(self, r: Floats) -> Floats:
        """The rows themselves where they are strictly inside, and else some that are. A term's domain has this."""
        raise NotImplementedError

    def room(self, r: Floats, change: Floats) -> float:
        """How many times this change takes rows from the interior to the edge. A term's domain has this too."""
        raise NotImplementedError

    def never_negative(self) -> Mask:
        """Which members are nonnegative everywhere in the cone."""
        is_head: Mask = np.arange(self.dimension) == 0
        return is_head

    def face(self, is_zero: Mask) -> tuple[Mask, Mask]:
        """If these members, which are never negative, are zero: all that then vanish, and all that leave the cone.

        Those that leave without vanishing need only be nonnegative. With 1 and 0 in their places, as they are
        `never_negative` or not, the cone asks the right thing of the rest.
        """
        vanish = np.broadcast_to(is_zero.any(axis=1, keepdims=True), is_zero.shape)
        vanish = is_zero | (vanish & ~self.never_negative())
        return vanish, vanish

    def freedom(self) -> Floats | Sparse:
        """The row scalings that keep the cone, as logarithms: any combination of these columns."""
        return np.ones((self.dimension, 1))

    def balancing(self, bits: Floats) -> Floats:
        """The scalings that keep the cone and come closest, from below, to these wished-for logarithms."""
        return np.broadcast_to(bits.min(axis=1, keepdims=True), bits.shape)

    def packing(self) -> Sparse | None:
        """The matrix that turns this cone's members into those of Clarabel's cone."""
        return None

    def record(self, rows: int) -> ConeRecord:
        return ConeRecord(self.kind, self.dimension, rows // self.dimension)


@dataclass(frozen=True)
class Polyhedral(Cone):
    """A cone of one row, which is a piecewise-linear function with an infinite slope on one side of zero or both."""

    dimension: int = 1
    is_polyhedral = True

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        return polyhedral_complementarity(r, y, *self.slopes)

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        signs = (self.slopes[1] == 0) * (r > 0) * (np.abs(y * r) <= negligible)
        return RecessionCone(signs.astype(float), np.zeros(len(r)), np.zeros(len(r), bool))

    def record(self, rows: int) -> ConeRecord:
        return ConeRecord(self.kind, rows, 1)


def polyhedral_complementarity(r: Floats, y: Floats, low: Floats | float, high: Floats | float) -> Complementarity:
    """For max(low·r, high·r). A broken constraint's part of the gap is what its violation is worth."""
    y, slopes = y.clip(low, high), np.where(r > 0, high, low)
    missed = np.abs(np.where(np.isinf(slopes), 0, slopes) - y)
    return Complementarity(y, np.abs(y), float(missed @ np.abs(r)))


class Zero(Polyhedral):
    kind, slopes = "zero", (-np.inf, np.inf)

    def distance(self, points: Floats, sizes: Floats) -> Floats:
        return ratio(np.abs(points), sizes)[:, 0]

    def dual_distance(self, points: Floats, sizes: Floats) -> Floats:
        return np.zeros(len(points))

    def identify(self, slacks: Sequence[Floats], duals: Sequence[Floats]) -> int:
        return ACTIVE


class Nonnegative(Polyhedral):
    kind, slopes = "nonnegative", (-np.inf, 0.0)

    def distance(self, points: Floats, sizes: Floats) -> Floats:
        return ratio(np.maximum(-points, 0), sizes)[:, 0]

    def identify(self, slacks: Sequence[Floats], duals: Sequence[Floats]) -> Ints:
        return np.where(slacks[0] < duals[0], ACTIVE, ABOVE)

    def interior(self, r: Floats) -> Floats:
        inside: Floats = np.abs(r) + (r == 0)
        return inside

    def room(self, r: Floats, change: Floats) -> float:
        return float((r[change < 0] / -change[change < 0]).min(initial=np.inf))


def _least_norm(points: Floats, slack: Floats) -> Floats:
    shrunk = np.maximum(np.abs(points) - slack, 0)
    norms: Floats = np.sqrt(np.einsum("ij,ij->i", shrunk, shrunk))
    return norms


class SecondOrder(Cone):
    """(t, x) with ‖x‖ ≤ t."""

    kind, has_prox = "soc", True

    def prox(self, v: Floats, steps: Floats) -> Floats:
        heads, tails = self.groups(v)[:, :1], self.groups(v)[:, 1:]
        norms = np.linalg.norm(tails, axis=1, keepdims=True)
        heads = np.maximum(heads, (heads + norms) / 2).clip(min=0)
        return np.hstack([heads, tails * ratio(heads, norms).clip(max=1)]).ravel()

    def _reaches(self, points: Floats, slack: Floats) -> Mask:
        return points[:, 0] + slack[:, 0] >= _least_norm(points[:, 1:], slack[:, 1:])

    def scales(self, points: Floats) -> Floats:
        sizes = np.abs(points)
        sizes[:, 1:] = np.maximum(sizes[:, 1:], sizes[:, :1] / np.sqrt(max(1, self.dimension - 1)))
        return sizes

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        """The cone has no asymptote along its axis, so its head runs off only if it is slack."""
        signs = (np.arange(self.dimension) == 0) * (self.groups(y)[:, :1] == 0)
        return RecessionCone(1.0 * signs.ravel(), np.zeros(len(r)), np.zeros(len(r), bool))


@dataclass(frozen=True)
class Power(Cone):
    """(u, x) with ‖x‖ ≤ ∏ uᵢ^exponentᵢ. The exponents are positive and sum to one."""

    exponents: tuple[float, ...]
    kind = "power"

    def _mean(self, bases: Floats) -> Floats:
        means: Floats = np.prod(np.maximum(bases, 0) ** np.array(self.exponents), axis=1)
        return means

    def _reaches(self, points: Floats, slack: Floats) -> Mask:
        k = len(self.exponents)
        bases = points[:, :k] + slack[:, :k]
        return (bases >= 0).all(axis=1) & (self._mean(bases) >= _least_norm(points[:, k:], slack[:, k:]))

    @cached_property
    def _dual_factors(self) -> Floats:
        return np.concatenate([1 / np.array(self.exponents), np.ones(self.dimension - len(self.exponents))])

    def dual_distance(self, points: Floats, sizes: Floats) -> Floats:
        return self.distance(points * self._dual_factors, sizes * self._dual_factors)

    def scales(self, points: Floats) -> Floats:
        k, sizes = len(self.exponents), np.abs(points)
        mean = self._mean(sizes[:, :k])
        sizes[:, k:] = np.maximum(sizes[:, k:], mean[:, None] / np.sqrt(max(1, self.dimension - k)))
        return sizes

    def dual_scales(self, points: Floats) -> Floats:
        return self.scales(points * self._dual_factors) / self._dual_factors

    def curves_away(self, points: Floats, duals: Floats) -> Mask:
        k = len(self.exponents)
        is_tight = np.linalg.norm(points[:, k:], axis=1) > TIGHT * self._mean(points[:, :k])
        curves: Mask = (is_tight & (duals[:, :k] > 0).any(axis=1))[:, None] & self.never_negative()
        return curves

    def never_negative(self) -> Mask:
        return np.arange(self.dimension) < len(self.exponents)

    def balancing(self, bits: Floats) -> Floats:
        bases = bits[:, : len(self.exponents)].clip(-200, 200)  # Products of such scales cannot overflow.
        shifts: Floats = (self.freedom() @ bases.T).T
        return shifts

    def freedom(self) -> Sparse:
        tail = np.tile(self.exponents, (self.dimension - len(self.exponents), 1))
        return sp.vstack([sp.eye_array(len(self.exponents)), sp.csr_array(tail)])

    def record(self, rows: int) -> ConeRecord:
        return ConeRecord(self.kind, self.dimension, rows // self.dimension, self.exponents)


@dataclass(frozen=True)
class Rotated(Power):
    """(u, v, x) with ‖x‖² ≤ u·v, which is ‖(u − v, 2x)‖ ≤ u + v."""

    exponents: tuple[float, ...] = (0.5, 0.5)
    kind = "soc"

    def packing(self) -> Sparse:
        return sp.block_diag([np.array([[0.5, 0.5], [0.5, -0.5]]), sp.eye_array(self.dimension - 2)])

    def record(self, rows: int) -> ConeRecord:
        return Cone.record(self, rows)


@dataclass(frozen=True)
class Exponential(Cone):
    """(x, y, z) with y·exp(x/y) ≤ z."""

    dimension: int = 3
    kind = "exp"

    def _reaches(self, points: Floats, slack: Floats) -> Mask:
        x, z = points[:, 0] - slack[:, 0], points[:, 2] + slack[:, 2]
        highest = points[:, 1] + slack[:, 1]
        y = np.clip(z / np.e, points[:, 1] - slack[:, 1], highest).clip(min=TINY)  # The peak of y·log(z/y) is at z/e.
        is_inside = (z > 0) & (x <= y * (np.log(np.maximum(z, TINY)) - np.log(y)))
        is_on_edge = (points[:, 1] <= slack[:, 1]) & (x <= 0) & (z >= 0)
        reaches: Mask = (highest >= 0) & (is_inside | is_on_edge)
        return reaches

    def dual_distance(self, points: Floats, sizes: Floats) -> Floats:
        to_primal = np.array([[1, -1, 0], [-1, 0, 0], [0, 0, 1]])
        return self.distance(points @ to_primal, sizes @ np.abs(to_primal))

    def scales(self, points: Floats) -> Floats:
        scales: Floats = np.abs(points) @ np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1]])
        return scales

    def dual_scales(self, points: Floats) -> Floats:
        scales: Floats = np.abs(points) @ np.array([[1, 1, 0], [0, 1, 0], [0, 0, 1]])
        return scales

    def axes(self) -> Floats:
        return np.array([-1.0, 0.0, 1.0])

    def curves_away(self, points: Floats, duals: Floats) -> Mask:
        curves: Mask = ((points[:, 1] > 0) & (duals[:, 2] > 0))[:, None] & (np.arange(3) == 0)
        return curves

    def never_negative(self) -> Mask:
        return np.arange(3) > 0

    def face(self, is_zero: Mask) -> tuple[Mask, Mask]:
        """On its edge y is zero, and x ≤ 0 ≤ z."""
        leave = is_zero.any(axis=1, keepdims=True) & self.never_negative()
        return is_zero | (leave & (np.arange(3) == 1)), leave


ZERO, NONNEGATIVE = Zero(), Nonnegative()
