"""Presolve splits a variable whose size is constrained, as in ‖w‖₁ ≤ r, into its positive and negative parts.

Its cone form is −t ≤ w ≤ t. With those two slacks as the variables instead, both rows are bounds, on which most columns
can rest. That holds for any two inequalities that have the same two columns to themselves.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.conic.functions.cones import NONNEGATIVE
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Reduction
from cvxc.linalg.arrays import Floats, Ints, Sparse
from cvxc.linalg.matrix import Matrix

_INDEPENDENT = 0.1  # A determinant above this share of its two products costs a digit at most.


class Pairs(NamedTuple):
    rows: Ints  # This and `columns` have two for each pair.
    columns: Ints
    matrices: Floats


def find_pairs(program: Program) -> Pairs:
    pieces = [(np.empty(0, np.intp), np.empty((0, 2), np.intp), np.empty((0, 2)))]
    for block, part in program.rows.parts:
        if block.function is NONNEGATIVE and (A := block.A.explicit()).sparse is not None:
            rows = np.flatnonzero((np.diff(A.sparse.indptr) == 2) & ~A.dense.any(axis=1))
            two = A.sparse[rows].sorted_indices()
            pieces.append((part.start + rows, two.indices.reshape(-1, 2), two.data.reshape(-1, 2)))
    rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    order = np.lexsort(columns.T)
    first = np.flatnonzero((columns[order[:-1]] == columns[order[1:]]).all(axis=1))
    both = np.column_stack([order[first], order[first + 1]])
    columns, matrices = columns[both[:, 0]], values[both]
    falling, rising = matrices[:, 0, 0] * matrices[:, 1, 1], matrices[:, 0, 1] * matrices[:, 1, 0]
    is_regular = np.abs(falling - rising) > _INDEPENDENT * (np.abs(falling) + np.abs(rising))
    is_alone = (np.bincount(columns.ravel(), minlength=1)[columns] == 1).all(axis=1)
    return Pairs(*(part[is_regular & is_alone] for part in (rows[both], columns, matrices)))


class Split(Reduction):
    """x = Tu + origin, where each pair's slacks take the places of its columns. Their bounds are the first block."""

    def __init__(self, whole: Program, pairs: Pairs) -> None:
        self.whole, self._rows, self._columns = whole, pairs.rows.ravel(), pairs.columns.ravel()
        count, others = whole.columns, np.setdiff1d(np.arange(whole.columns), self._columns)
        values = np.append(np.linalg.inv(pairs.matrices), np.ones(len(others)))
        places = np.repeat(pairs.columns, 2, axis=1), np.tile(pairs.columns, 2)
        self._T = T = sp.csr_array((values, [np.append(one, others) for one in places]), (count, count))
        self._origin = -(T @ np.bincount(self._columns, whole.rows.b[self._rows], count))
        remains = np.ones(len(whole.rows), bool)
        remains[self._rows] = False
        self._order = np.append(self._rows, np.flatnonzero(remains))
        bounds = Matrix.selection(self._columns, 0, count, count)
        blocks = [Block.constraint(NONNEGATIVE, bounds, np.zeros(len(self._rows)))]
        for block, part in whole.rows.parts:
            if len(kept := np.flatnonzero(remains[part])):
                block = block.take(kept)
                blocks.append(replace(block, A=_times(block.A.explicit(), T), b=block.b + block.A @ self._origin))
        P = None if whole.P is None else Matrix.of(T.T @ whole.P @ T).stored()
        self.program = Program.of(whole.gradient(self._origin) @ T, blocks, P)
        self.summary = f"split {len(pairs.rows):,} variables into their positive and negative parts"

    def presolve(self, point: Point) -> Point:
        x = point.x.copy()
        x[self._columns] = self.whole.rows.at(point.x)[self._rows]
        return Point(x, point.y[self._order], point.states[self._order])

    def primal(self, x: Floats, constants: float) -> Floats:
        whole: Floats = self._T @ x + constants * self._origin
        return whole

    def dual(self, y: Floats, costs: float) -> Floats:
        return y[np.argsort(self._order)]

    def point(self, point: Point) -> Point:
        return super().point(point)._replace(states=point.states[np.argsort(self._order)])


def _times(A: Matrix, T: Sparse) -> Matrix:
    reached = T[A.columns]
    columns = np.unique(reached.indices).astype(np.intp)
    dense = np.ascontiguousarray(A.dense @ reached[:, columns])
    return Matrix(A.shape, dense, columns, None if A.sparse is None else A.sparse @ T).compacted()
