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

from cvxc.conic.function import ABOVE, ACTIVE, WORKING, Complementarity, ConeForm, Function
from cvxc.linalg.arrays import TINY, Array, Sparse, ratio
from cvxc.linalg.matrix import Matrix

# An interior point leaves the product of a slack and its dual near 1e-10, so on a cone's boundary, where neither
# vanishes, their ratio stays above the root of that.
_VANISHED = 1e-5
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

    def value(self, r: Array) -> Array:
        return np.zeros(len(r) // self.dimension)

    def violation(self, r: Array, sizes: Array) -> Array:
        """For each row, its cone's `distance`."""
        return np.repeat(self.distance(self.groups(r), self.groups(sizes)), self.dimension)

    def complementarity(self, r: Array, y: Array, weights: Array, sizes: Array, reach: float) -> Complementarity:
        duals = self.groups(-y)
        scales, products = self.dual_scales(duals), np.abs(np.einsum("ij,ij->i", duals, self.groups(r)))
        idle = scales * ratio(products, np.einsum("ij,ij->i", scales, self.groups(sizes)))[:, None]
        outside = float(self.dual_distance(duals, scales).max())
        return Complementarity(y, scales.ravel(), float(products.sum()), idle.ravel(), outside)

    def recession(self, d: Array, sizes: Array, tolerance: float) -> Array:
        return np.where(self.violation(d, sizes) <= tolerance, 0, np.inf)

    def cone_form(self) -> ConeForm:
        return ConeForm(np.zeros(1), np.zeros(0), [(self, _THE_ROW_ITSELF, np.zeros(1))])

    def identify(self, slacks: Sequence[Array], duals: Sequence[Array]) -> Array | int:
        slack, dual = (self.groups(np.abs(part[0])).max(axis=1) for part in (slacks, duals))
        states = np.where(slack < _VANISHED * dual, ACTIVE, np.where(dual < _VANISHED * slack, ABOVE, WORKING))
        return np.repeat(states, self.dimension)

    def distance(self, points: Array, sizes: Array) -> Array:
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

    def _reaches(self, points: Array, slack: Array) -> Array:
        raise NotImplementedError

    def dual_distance(self, points: Array, sizes: Array) -> Array:
        return self.distance(points, sizes)

    def dual_scales(self, points: Array) -> Array:
        """For points of the dual cone, the size that each member could have, given the others."""
        return np.abs(points)

    def never_negative(self) -> Array:
        """Which members are nonnegative everywhere in the cone."""
        return np.arange(self.dimension) == 0

    def freedom(self) -> Array | Sparse:
        """The row scalings that keep the cone, as logarithms: any combination of these columns."""
        return np.ones((self.dimension, 1))

    def balancing(self, bits: Array) -> Array:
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
    recession = Function.recession

    def complementarity(self, r: Array, y: Array, weights: Array, sizes: Array, reach: float) -> Complementarity:
        return polyhedral_complementarity(r, y, *self.slopes, sizes)

    def record(self, rows: int) -> ConeRecord:
        return ConeRecord(self.kind, rows, 1)


def polyhedral_complementarity(
    r: Array, y: Array, low: Array | float, high: Array | float, sizes: Array
) -> Complementarity:
    """For max(low·r, high·r). A broken constraint's part of the gap is what its violation is worth."""
    y, slopes = y.clip(low, high), np.where(r > 0, high, low)
    is_broken = np.isinf(slopes)
    missed, distances = np.abs(np.where(is_broken, 0, slopes) - y), np.abs(r)
    idle = np.where(is_broken, 0, missed * ratio(distances, sizes))
    return Complementarity(y, np.abs(y), float(missed @ distances), idle)


class Zero(Polyhedral):
    kind, slopes = "zero", (-np.inf, np.inf)

    def distance(self, points: Array, sizes: Array) -> Array:
        return ratio(np.abs(points), sizes)[:, 0]

    def dual_distance(self, points: Array, sizes: Array) -> Array:
        return np.zeros(len(points))

    def identify(self, slacks: Sequence[Array], duals: Sequence[Array]) -> int:
        return ACTIVE


class Nonnegative(Polyhedral):
    kind, slopes = "nonnegative", (-np.inf, 0.0)

    def distance(self, points: Array, sizes: Array) -> Array:
        return ratio(np.maximum(-points, 0), sizes)[:, 0]

    def identify(self, slacks: Sequence[Array], duals: Sequence[Array]) -> Array:
        return np.where(slacks[0] < duals[0], ACTIVE, ABOVE)


def _least_norm(points: Array, slack: Array) -> Array:
    shrunk = np.maximum(np.abs(points) - slack, 0)
    return np.sqrt(np.einsum("ij,ij->i", shrunk, shrunk))


class SecondOrder(Cone):
    """(t, x) with ‖x‖ ≤ t."""

    kind = "soc"

    def _reaches(self, points: Array, slack: Array) -> Array:
        return points[:, 0] + slack[:, 0] >= _least_norm(points[:, 1:], slack[:, 1:])

    def dual_scales(self, points: Array) -> Array:
        sizes = np.abs(points)
        sizes[:, 1:] = np.maximum(sizes[:, 1:], sizes[:, :1] / np.sqrt(max(1, self.dimension - 1)))
        return sizes


@dataclass(frozen=True)
class Power(Cone):
    """(u, x) with ‖x‖ ≤ ∏ uᵢ^exponentᵢ. The exponents are positive and sum to one."""

    exponents: tuple[float, ...]
    kind = "power"

    def _mean(self, bases: Array) -> Array:
        return np.prod(np.maximum(bases, 0) ** np.array(self.exponents), axis=1)

    def _reaches(self, points: Array, slack: Array) -> Array:
        k = len(self.exponents)
        bases = points[:, :k] + slack[:, :k]
        return (bases >= 0).all(axis=1) & (self._mean(bases) >= _least_norm(points[:, k:], slack[:, k:]))

    @cached_property
    def _dual_factors(self) -> Array:
        return np.concatenate([1 / np.array(self.exponents), np.ones(self.dimension - len(self.exponents))])

    def dual_distance(self, points: Array, sizes: Array) -> Array:
        return self.distance(points * self._dual_factors, sizes * self._dual_factors)

    def dual_scales(self, points: Array) -> Array:
        k, sizes = len(self.exponents), np.abs(points)
        mean = self._mean(sizes[:, :k] * self._dual_factors[:k])
        sizes[:, k:] = np.maximum(sizes[:, k:], mean[:, None] / np.sqrt(max(1, self.dimension - k)))
        return sizes

    def never_negative(self) -> Array:
        return np.arange(self.dimension) < len(self.exponents)

    def balancing(self, bits: Array) -> Array:
        bases = bits[:, : len(self.exponents)].clip(-200, 200)  # Products of such scales cannot overflow.
        return (self.freedom() @ bases.T).T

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

    def _reaches(self, points: Array, slack: Array) -> Array:
        x, z = points[:, 0] - slack[:, 0], points[:, 2] + slack[:, 2]
        highest = points[:, 1] + slack[:, 1]
        y = np.clip(z / np.e, points[:, 1] - slack[:, 1], highest).clip(min=TINY)  # y·log(z/y) peaks at z/e
        is_inside = (z > 0) & (x <= y * (np.log(np.maximum(z, TINY)) - np.log(y)))
        is_on_edge = (points[:, 1] <= slack[:, 1]) & (x <= 0) & (z >= 0)
        return (highest >= 0) & (is_inside | is_on_edge)

    def dual_distance(self, points: Array, sizes: Array) -> Array:
        to_primal = np.array([[1, -1, 0], [-1, 0, 0], [0, 0, 1]])
        return self.distance(points @ to_primal, sizes @ np.abs(to_primal))

    def dual_scales(self, points: Array) -> Array:
        sizes = np.abs(points)
        sizes[:, 1] += sizes[:, 0]
        return sizes

    def never_negative(self) -> Array:
        return np.arange(3) > 0


@dataclass(frozen=True)
class Semidefinite(Cone):
    """A symmetric matrix's upper triangle by columns, with the entries off the diagonal times √2."""

    kind = "psd"

    @staticmethod
    def of_side(side: int) -> Semidefinite:
        return Semidefinite(side * (side + 1) // 2)

    @property
    def side(self) -> int:
        return int(np.sqrt(2 * self.dimension))

    @cached_property
    def entries(self) -> tuple[Array, Array, Array]:
        """Each member's row, column and factor."""
        columns, rows = np.tril_indices(self.side)
        return rows, columns, np.where(rows == columns, 1, np.sqrt(2))

    def unpack(self, points: Array) -> Array:
        rows, columns, factors = self.entries
        matrices = np.empty((len(points), self.side, self.side))
        matrices[:, rows, columns] = matrices[:, columns, rows] = points / factors
        return matrices

    def distance(self, points: Array, sizes: Array) -> Array:
        sizes = self.unpack(sizes)
        diagonal = np.einsum("kii->ki", sizes)
        # A diagonal entry that is zero by construction takes its size from the rest of its row.
        implied = (sizes**2 / np.where(diagonal > 0, diagonal, np.inf)[:, None, :]).max(axis=2)
        roots = np.sqrt(
            np.where(diagonal > 0, diagonal, np.where(implied > 0, implied, sizes.max(axis=2))).clip(min=TINY)
        )
        scaled = self.unpack(points) / roots[:, :, None] / roots[:, None, :]
        return np.clip(-np.linalg.eigvalsh(scaled)[:, 0], 0, 1)

    def dual_scales(self, points: Array) -> Array:
        rows, columns, factors = self.entries
        roots = np.sqrt(np.abs(points[:, rows == columns]))
        return np.maximum(np.abs(points), roots[:, rows] * roots[:, columns] * factors)

    def never_negative(self) -> Array:
        return self.entries[0] == self.entries[1]

    def balancing(self, bits: Array) -> Array:
        rows, columns, _ = self.entries
        diagonal = bits[:, rows == columns]  # Past 60 bits below the largest, a diagonal entry is only rounding.
        return (self.freedom() @ np.minimum(diagonal, diagonal.min(axis=1, keepdims=True) + 60).T).T

    def freedom(self) -> Sparse:
        rows, columns, _ = self.entries
        members = np.tile(np.arange(self.dimension), 2)
        return sp.csr_array((np.full(2 * self.dimension, 0.5), (members, np.concatenate([rows, columns]))))


ZERO, NONNEGATIVE = Zero(), Nonnegative()
