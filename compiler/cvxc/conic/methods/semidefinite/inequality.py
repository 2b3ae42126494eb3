"""A semidefinite program as a linear matrix inequality in few variables: the program itself, or else its dual."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cvxc.conic.backend.standard_form import ConeProgram
from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.linalg.arrays import Floats, Ints, Sparse, how_many

EQUALITY, SCALAR = -1, 0


@dataclass(frozen=True)
class Inequality:
    """Minimise c'x with Ax + b in the cones. The multipliers z lie in the dual cones, with A'z = c."""

    c: Floats
    A: Sparse
    b: Floats
    sides: Ints  # Each row has the side of its matrix, or else is an `EQUALITY` or a nonnegative `SCALAR`.

    @cached_property
    def matrices(self) -> list[tuple[Semidefinite, slice]]:
        parts, rows, at = [], np.flatnonzero(self.sides > 0), 0
        while at < len(rows):
            cone = Semidefinite.of_side(int(self.sides[rows[at]]))
            parts.append((cone, slice(rows[at], rows[at] + cone.dimension)))
            at += cone.dimension
        return parts

    @cached_property
    def counts(self) -> Floats:
        """How often each row stands in its matrix."""
        counts = np.ones(len(self.b))
        for cone, rows in self.matrices:
            counts[rows] = cone.entries[2]
        return counts

    @cached_property
    def units(self) -> Floats:
        """The value of each variable that gives its column a norm of one."""
        squares: Floats = (self.A * self.A).sum(axis=0)
        return 1 / np.sqrt(np.where(squares > 0, squares, 1))

    def dual_norm(self, costs: Floats) -> float:
        return float(np.linalg.norm(costs * self.units))


class Form:
    """The inequality with the smaller linear systems, and the way back from its answer.

    In the dual, the equation A'z = c of a column is solved for the multiplier of a row that holds that column alone.
    So a matrix variable leaves no unknown there, and each other row leaves one.
    """

    def __init__(self, program: ConeProgram) -> None:
        kinds = [c.side if isinstance(c, Semidefinite) else EQUALITY if c is ZERO else SCALAR for c, _ in program.cones]
        whole = Inequality(program.q, program.A.tocsr(), program.b, np.repeat(kinds, [n for _, n in program.cones]))
        whole.A.eliminate_zeros()
        self._rows, sides = _needed_rows(whole)
        self._primal = Inequality(whole.c, A := self._rows @ whole.A, self._rows @ whole.b, sides)
        singles = np.flatnonzero(np.diff(A.indptr) == 1)
        singles = singles[np.argsort(-sides[singles], kind="stable")]
        self._columns, firsts = np.unique(A.indices[A.indptr[singles]], return_index=True)
        self._pivots, self._values = singles[firsts], A.data[A.indptr[singles[firsts]]]
        self._free = np.delete(np.arange(len(whole.c)), self._columns)
        self.is_dual = len(sides) - 2 * len(firsts) < how_many(sides == EQUALITY)
        self.inequality = self._dual() if self.is_dual else self._primal

    def _dual(self) -> Inequality:
        primal, pivots = self._primal, self._pivots
        others = np.delete(np.arange(len(primal.b)), pivots)
        columns = primal.A[others].T.tocsr()
        # The multipliers are T·u + t, where u are those of the other rows.
        solved, order = sp.diags_array(-1 / self._values) @ columns[self._columns], np.argsort(np.r_[pivots, others])
        self._T = sp.vstack([solved, sp.eye_array(len(others))], format="csr")[order]
        self._t = np.append(primal.c[self._columns] / self._values, np.zeros(len(others)))[order]
        is_cone = primal.sides != EQUALITY
        A = sp.vstack([(sp.diags_array(1 / primal.counts) @ self._T)[is_cone], -columns[self._free]], format="csr")
        b = np.append((self._t / primal.counts)[is_cone], primal.c[self._free])
        return Inequality(
            primal.b @ self._T, A, b, np.append(primal.sides[is_cone], np.full(len(self._free), EQUALITY))
        )

    def back(self, x: Floats, z: Floats, weight: float = 1.0) -> tuple[Floats, Floats]:
        """The cone program's point and multipliers. The constants have a weight of zero in a ray or a certificate."""
        if self.is_dual:
            primal, is_cone = self._primal, self._primal.sides != EQUALITY
            slacks, point = np.zeros(len(primal.b)), np.empty(len(primal.c))
            slacks[is_cone], point[self._free] = np.split(z, [how_many(is_cone)])
            point[self._columns] = (slacks / primal.counts - weight * primal.b)[self._pivots] / self._values
            x, z = point, self._T @ x + weight * self._t
        return x, z @ self._rows


def _needed_rows(whole: Inequality) -> tuple[Sparse, Ints]:
    """A map to the rows that say something, in units in which each cone's coefficients are near one, and their sides.

    An entrywise constraint on a symmetric matrix has each row twice, and under a mask most of them say 0 = 0. A matrix
    that is block diagonal, in any order, is as good as its blocks.
    """
    from scipy.sparse.csgraph import connected_components

    A, b, largest = whole.A, whole.b, abs(whole.A).max(axis=1).toarray().ravel()
    is_used = (largest > 0) | (b != 0)
    linear = np.flatnonzero(is_used & (whole.sides <= 0))
    # Rows that differ have different products with an irregular vector.
    keys = A[linear] @ np.sin(np.arange(1, len(whole.c) + 1)) * np.exp(whole.sides[linear]) + 1j * b[linear]
    kept = [np.sort(linear[np.unique(keys, return_index=True)[1]])]
    sides = [whole.sides[kept[0]]]
    for cone, rows in whole.matrices:
        (i, j, _), used = cone.entries, is_used[rows]
        graph = sp.coo_array((used[used], (i[used], j[used])), shape=(cone.side, cone.side))
        blocks = connected_components(graph, directed=False)[1]
        sizes = np.bincount(blocks)
        members = np.flatnonzero((blocks[i] == blocks[j]) & (used | (sizes[blocks[i]] > 1)))
        members = members[np.argsort(blocks[i[members]], kind="stable")]
        kept.append(rows.start + members)
        sides.append(np.where(sizes > 1, sizes, SCALAR)[blocks[i[members]]])
        largest[rows] = largest[rows].max()
    chosen = np.concatenate(kept)
    scales = np.ldexp(1.0, -np.frexp(largest[chosen])[1])  # Powers of two change no digit.
    return sp.csr_array((scales, chosen, np.arange(len(chosen) + 1)), (len(chosen), len(b))), np.concatenate(sides)
