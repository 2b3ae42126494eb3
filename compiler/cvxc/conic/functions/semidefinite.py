"""The cone of positive semidefinite matrices."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cvxc.conic.functions.cones import NONNEGATIVE, TIGHT, Cone
from cvxc.linalg.arrays import TINY, Floats, Ints, Mask, Sparse, ratio


@dataclass(frozen=True)
class Semidefinite(Cone):
    """A symmetric matrix's upper triangle by columns. A multiplier off the diagonal is twice its matrix's entry.

    Clarabel's factors of √2 are left to `packing`, since their rounding would change a badly conditioned problem.
    """

    kind, has_prox = "psd", True

    @staticmethod
    def of_side(side: int) -> Semidefinite:
        return Semidefinite(side * (side + 1) // 2)

    @property
    def side(self) -> int:
        return int(np.sqrt(2 * self.dimension))

    @cached_property
    def entries(self) -> tuple[Ints, Ints, Floats]:
        """Each member's row and column, and how often it stands in the matrix."""
        columns, rows = np.tril_indices(self.side)
        return rows, columns, np.where(rows == columns, 1.0, 2.0)

    @cached_property
    def places(self) -> Ints:
        """The member at each place of the matrix."""
        (rows, columns, _), places = self.entries, np.empty((self.side, self.side), np.intp)
        places[rows, columns] = places[columns, rows] = np.arange(self.dimension)
        return places

    def unpack(self, points: Floats | Ints) -> Floats:
        return np.asarray(points, float).take(self.places, axis=1)

    def factors(self, r: Floats) -> Floats | None:
        """The Cholesky factors, if every matrix has one."""
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(self.unpack(self.groups(r))) if np.isfinite(r).all() else None
        return None

    def interior(self, r: Floats) -> Floats:
        """A matrix that is not definite gives way to its diagonal."""
        if self.factors(r) is not None:
            return r
        return NONNEGATIVE.interior(np.nan_to_num(r)) * np.resize(self.never_negative(), len(r))

    def room(self, r: Floats, change: Floats) -> float:
        if (factors := self.factors(r)) is None or not np.isfinite(change).all():
            return 0.0
        W = np.linalg.inv(factors)
        least = np.linalg.eigvalsh(W @ self.unpack(self.groups(change)) @ W.swapaxes(1, 2)).min()
        return float(-1 / least) if least < 0 else np.inf

    def metric(self) -> Floats:
        return self.entries[2]

    def prox(self, v: Floats, steps: Floats) -> Floats:
        values, vectors = np.linalg.eigh(self.unpack(self.groups(v)))
        first = int((values <= 0).sum(axis=1).min())
        roots = vectors[:, :, first:] * np.sqrt(values[:, None, first:].clip(min=0))
        nearest: Floats = (roots @ roots.swapaxes(1, 2))[:, self.entries[0], self.entries[1]].ravel()
        return nearest

    def unpack_dual(self, points: Floats) -> Floats:
        return self.unpack(points / self.entries[2])

    def packing(self) -> Sparse:
        return sp.diags_array(np.sqrt(self.entries[2]))

    def dual_distance(self, points: Floats, sizes: Floats) -> Floats:
        return self.distance(points / self.entries[2], sizes / self.entries[2])

    def dual_scales(self, points: Floats) -> Floats:
        return self.scales(points / self.entries[2]) * self.entries[2]

    def distance(self, points: Floats, sizes: Floats) -> Floats:
        sizes = self.unpack(sizes)
        diagonal = np.einsum("kii->ki", sizes)
        # A diagonal entry that is zero by construction takes its size from the rest of its row.
        implied = (sizes**2 / np.where(diagonal > 0, diagonal, np.inf)[:, None, :]).max(axis=2)
        roots = np.sqrt(
            np.where(diagonal > 0, diagonal, np.where(implied > 0, implied, sizes.max(axis=2))).clip(min=TINY)
        )
        scaled = self.unpack(points) / roots[:, :, None] / roots[:, None, :]
        is_finite = np.isfinite(scaled).all(axis=(1, 2))
        return np.where(
            is_finite, np.clip(-np.linalg.eigvalsh(np.where(is_finite[:, None, None], scaled, 0))[:, 0], 0, 1), 1
        )

    def scales(self, points: Floats) -> Floats:
        rows, columns, _ = self.entries
        roots = np.sqrt(np.abs(points[:, rows == columns]))
        scales: Floats = np.maximum(np.abs(points), roots[:, rows] * roots[:, columns])
        return scales

    def curves_away(self, points: Floats, duals: Floats) -> Mask:
        """A diagonal entry takes vv'/Xᵢᵢ from the rest by the Schur complement, where v is the rest of its row."""
        X, Y, (rows, columns, _) = self.unpack(points), self.unpack_dual(duals), self.entries
        rest = X * (1 - np.eye(self.side))
        taken = ratio(((rest @ Y) * rest).sum(axis=2), np.einsum("kii->ki", X))
        gaps = np.abs((points * duals).sum(axis=1, keepdims=True))
        curves: Mask = (taken > TIGHT * gaps)[:, rows] & (rows == columns)
        return curves

    def never_negative(self) -> Mask:
        is_diagonal: Mask = self.entries[0] == self.entries[1]
        return is_diagonal

    def face(self, is_zero: Mask) -> tuple[Mask, Mask]:
        rows, columns, _ = self.entries
        vanish = is_zero[:, rows == columns][:, rows] | is_zero[:, rows == columns][:, columns]
        return vanish, vanish

    def balancing(self, bits: Floats) -> Floats:
        rows, columns, _ = self.entries
        diagonal = bits[:, rows == columns]  # Past 60 bits below the largest, a diagonal entry is only rounding.
        shifts: Floats = (self.freedom() @ np.minimum(diagonal, diagonal.min(axis=1, keepdims=True) + 60).T).T
        return shifts

    def freedom(self) -> Sparse:
        rows, columns, _ = self.entries
        members = np.tile(np.arange(self.dimension), 2)
        return sp.csr_array((np.full(2 * self.dimension, 0.5), (members, np.concatenate([rows, columns]))))
