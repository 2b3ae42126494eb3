"""One record a cone: what lies in it and in its dual, how it may be scaled, and how Clarabel wants it.

A block of rows holds many cones of one kind, so `points` always has one cone's members in each row.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.linalg.arrays import TINY, Array, Sparse, ratio


class ConeRecord(NamedTuple):
    """`count` cones in a row of the standard form, each of `rows` rows."""

    kind: str
    rows: int
    count: int  # type: ignore[assignment]
    exponents: tuple[float, ...] = ()


@dataclass(frozen=True)
class Cone:
    width: int
    kind: ClassVar[str]

    def violation(self, points: Array, sizes: Array) -> Array:
        """The least ε, roughly, such that moving each member by ε times its size reaches the cone."""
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

    def dual_violation(self, points: Array, sizes: Array) -> Array:
        return self.violation(points, sizes)

    def spread(self, points: Array) -> Array:
        """For points of the dual cone, the size that each member could have, given the others."""
        return np.abs(points)

    def never_negative(self) -> Array:
        """Which members are nonnegative everywhere in the cone."""
        return np.arange(self.width) == 0

    def freedom(self) -> Array | Sparse:
        """The row scalings that keep the cone, as logarithms: any combination of these columns."""
        return np.ones((self.width, 1))

    def balancing(self, bits: Array) -> Array:
        """The scalings that keep the cone and come closest, from below, to these wished-for logarithms."""
        return np.broadcast_to(bits.min(axis=1, keepdims=True), bits.shape)

    def packing(self) -> Array | None:
        """The matrix that turns this cone's members into those of Clarabel's cone."""
        return None

    def record(self, rows: int) -> ConeRecord:
        return ConeRecord(self.kind, self.width, rows // self.width)


@dataclass(frozen=True)
class Polyhedral(Cone):
    """A cone of one row, which is also a kinked function whose slopes left and right of zero may be infinite."""

    width: int = 1
    slopes: ClassVar[tuple[float, float]]

    def record(self, rows: int) -> ConeRecord:
        return ConeRecord(self.kind, rows, 1)


class Zero(Polyhedral):
    kind, slopes = "zero", (-np.inf, np.inf)

    def violation(self, points: Array, sizes: Array) -> Array:
        return ratio(np.abs(points), sizes)[:, 0]

    def dual_violation(self, points: Array, sizes: Array) -> Array:
        return np.zeros(len(points))


class Nonnegative(Polyhedral):
    kind, slopes = "nonnegative", (-np.inf, 0.0)

    def violation(self, points: Array, sizes: Array) -> Array:
        return ratio(np.maximum(-points, 0), sizes)[:, 0]


def _least_norm(points: Array, slack: Array) -> Array:
    shrunk = np.maximum(np.abs(points) - slack, 0)
    return np.sqrt(np.einsum("ij,ij->i", shrunk, shrunk))


class SecondOrder(Cone):
    """(t, x) with ‖x‖ ≤ t."""

    kind = "soc"

    def _reaches(self, points: Array, slack: Array) -> Array:
        return points[:, 0] + slack[:, 0] >= _least_norm(points[:, 1:], slack[:, 1:])

    def spread(self, points: Array) -> Array:
        sizes = np.abs(points)
        sizes[:, 1:] = np.maximum(sizes[:, 1:], sizes[:, :1] / np.sqrt(max(1, self.width - 1)))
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
        return np.concatenate([1 / np.array(self.exponents), np.ones(self.width - len(self.exponents))])

    def dual_violation(self, points: Array, sizes: Array) -> Array:
        return self.violation(points * self._dual_factors, sizes * self._dual_factors)

    def spread(self, points: Array) -> Array:
        k, sizes = len(self.exponents), np.abs(points)
        mean = self._mean(sizes[:, :k] * self._dual_factors[:k])
        sizes[:, k:] = np.maximum(sizes[:, k:], mean[:, None] / np.sqrt(max(1, self.width - k)))
        return sizes

    def never_negative(self) -> Array:
        return np.arange(self.width) < len(self.exponents)

    def balancing(self, bits: Array) -> Array:
        bases = bits[:, : len(self.exponents)].clip(-200, 200)
        return (self.freedom() @ bases.T).T

    def freedom(self) -> Sparse:
        tail = np.tile(self.exponents, (self.width - len(self.exponents), 1))
        return sp.vstack([sp.eye_array(len(self.exponents)), sp.csr_array(tail)])

    def record(self, rows: int) -> ConeRecord:
        return ConeRecord(self.kind, self.width, rows // self.width, self.exponents)


@dataclass(frozen=True)
class Rotated(Power):
    """(u, v, x) with ‖x‖² ≤ u·v, which is ‖(u − v, 2x)‖ ≤ u + v."""

    exponents: tuple[float, ...] = (0.5, 0.5)
    kind = "soc"

    def packing(self) -> Sparse:
        return sp.block_diag([np.array([[0.5, 0.5], [0.5, -0.5]]), sp.eye_array(self.width - 2)])

    def record(self, rows: int) -> ConeRecord:
        return Cone.record(self, rows)


@dataclass(frozen=True)
class Exponential(Cone):
    """(x, y, z) with y·exp(x/y) ≤ z."""

    width: int = 3
    kind = "exp"

    def _reaches(self, points: Array, slack: Array) -> Array:
        x, z = points[:, 0] - slack[:, 0], points[:, 2] + slack[:, 2]
        highest = points[:, 1] + slack[:, 1]
        y = np.clip(z / np.e, points[:, 1] - slack[:, 1], highest).clip(min=TINY)  # y·log(z/y) peaks at z/e
        is_inside = (z > 0) & (x <= y * (np.log(np.maximum(z, TINY)) - np.log(y)))
        is_on_edge = (points[:, 1] <= slack[:, 1]) & (x <= 0) & (z >= 0)
        return (highest >= 0) & (is_inside | is_on_edge)

    def dual_violation(self, points: Array, sizes: Array) -> Array:
        to_primal = np.array([[1, -1, 0], [-1, 0, 0], [0, 0, 1]])
        return self.violation(points @ to_primal, sizes @ np.abs(to_primal))

    def spread(self, points: Array) -> Array:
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
        return int(np.sqrt(2 * self.width))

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

    def violation(self, points: Array, sizes: Array) -> Array:
        sizes = self.unpack(sizes)
        diagonal = np.einsum("kii->ki", sizes)
        # A diagonal entry that is zero by construction takes its size from the rest of its row.
        implied = (sizes**2 / np.where(diagonal > 0, diagonal, np.inf)[:, None, :]).max(axis=2)
        roots = np.sqrt(
            np.where(diagonal > 0, diagonal, np.where(implied > 0, implied, sizes.max(axis=2))).clip(min=TINY)
        )
        scaled = self.unpack(points) / roots[:, :, None] / roots[:, None, :]
        return np.clip(-np.linalg.eigvalsh(scaled)[:, 0], 0, 1)

    def spread(self, points: Array) -> Array:
        rows, columns, factors = self.entries
        roots = np.sqrt(np.abs(points[:, rows == columns]))
        return np.maximum(np.abs(points), roots[:, rows] * roots[:, columns] * factors)

    def never_negative(self) -> Array:
        return self.entries[0] == self.entries[1]

    def balancing(self, bits: Array) -> Array:
        rows, columns, _ = self.entries
        diagonal = bits[:, rows == columns]
        return (self.freedom() @ np.minimum(diagonal, diagonal.min(axis=1, keepdims=True) + 60).T).T

    def freedom(self) -> Sparse:
        rows, columns, _ = self.entries
        members = np.tile(np.arange(self.width), 2)
        return sp.csr_array((np.full(2 * self.width, 0.5), (members, np.concatenate([rows, columns]))))


ZERO, NONNEGATIVE = Zero(), Nonnegative()
