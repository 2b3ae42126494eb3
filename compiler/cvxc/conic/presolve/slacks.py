"""A slack that is pressed against the larger of two affine functions is a piecewise-linear term.

c·t with t ≥ p and t ≥ q is c·q + c·pos(p − q), and likewise with the signs turned. That is how a hinge or an absolute
value is written in a linear program.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxc.base.diagnostics import counted
from cvxc.conic.functions.cones import NONNEGATIVE
from cvxc.conic.functions.terms import PiecewiseLinear
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Reduction
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Floats, Ints, Mask, submatrix


class _Entries(NamedTuple):
    """One entry for each of some columns, all in one block."""

    block: Block
    start: int  # The block's rows start here in the program.
    rows: Ints
    values: Floats

    @property
    def numbers(self) -> Ints:
        return self.start + self.rows

    def rest(self, kept: Mask) -> Affine:
        """The value of each column at which its row is zero, as a map of the kept columns."""
        part = Affine(self.block.A.explicit(), self.block.b).take(self.rows)
        return Affine(part.A.take_columns(kept), part.b).scaled(-1 / self.values)


def fold_slacks(program: Program) -> Slacks | None:
    """The slacks that share the commonest pair of blocks, in rows that hold no other slack."""
    possible = (program.c != 0) & (program.P is None or program.P.diagonal() == 0)
    pieces = [(np.empty(0, np.intp),) * 4]
    for block in program.rows.blocks:
        possible[block.A.dense_columns if block.function is NONNEGATIVE else block.A.used_columns] = False
    if not possible.any():
        return None
    for number, block in enumerate(program.rows.blocks):
        if block.function is NONNEGATIVE and (A := block.A.explicit()).sparse is not None:
            rows = np.repeat(np.arange(A.shape[0]), np.diff(A.sparse.indptr))
            pieces.append((A.sparse.indices, np.full(len(rows), number), rows, A.sparse.data))
    columns, blocks, rows, values = map(np.concatenate, zip(*pieces, strict=True))
    possible[columns[program.c[columns] * values < 0]] = False
    chosen = np.flatnonzero((possible & (np.bincount(columns, minlength=program.columns) == 2))[columns])
    pairs = chosen[np.argsort(columns[chosen], kind="stable")].reshape(-1, 2)
    starts = np.array([members.start for _, members in program.rows.parts], np.intp)
    numbers = starts[blocks[pairs]] + rows[pairs]
    pairs = pairs[(np.bincount(numbers.ravel(), minlength=len(program.rows))[numbers] == 1).all(axis=1)]
    if not len(pairs):
        return None
    kinds = blocks[pairs] @ [len(starts), 1]
    pairs = pairs[kinds == np.bincount(kinds).argmax()]
    first, second = (
        _Entries(program.rows.blocks[blocks[at[0]]], starts[blocks[at[0]]], rows[at], values[at]) for at in pairs.T
    )
    return Slacks(program, columns[pairs[:, 0]], first, second)


class Slacks(Reduction):
    """Two rows and a column at a time become one row of a new term, which is the smaller program's first block."""

    def __init__(self, whole: Program, columns: Ints, first: _Entries, second: _Entries) -> None:
        self.whole, self._columns, self._first, self._second = whole, columns, first, second
        self.summary = f"folded {counted(len(columns), 'slack variable')} into a loss"
        self._kept, self._remains = np.ones(whole.columns, bool), np.ones(len(whole.rows), bool)
        self._kept[columns] = self._remains[first.numbers] = self._remains[second.numbers] = False
        self._signs, self._weights = np.sign(whole.c[columns]), np.abs(whole.c[columns])
        p, q = self._sides = [one.rest(self._kept).scaled(self._signs) for one in (first, second)]
        A, b = Affine.add([p, q.scaled(-1.0)])
        term = Block(PiecewiseLinear((0.0, 1.0)), A.compacted(), b, self._weights)
        parts = [(block, np.flatnonzero(self._remains[rows])) for block, rows in whole.rows.parts]
        blocks = [block.take(rows) for block, rows in parts if len(rows)]
        blocks = [replace(block, A=block.A.take_columns(self._kept)) for block in blocks]
        P = None if whole.P is None else submatrix(whole.P, np.flatnonzero(self._kept))
        self.program = Program.of(whole.c[self._kept] + q.A.adjoint(self._weights), [term, *blocks], P)

    def presolve(self, point: Point) -> Point:
        return Point.of(point.x[self._kept], np.append(np.zeros(len(self._columns)), point.y[self._remains]))

    def primal(self, x: Floats, constants: float) -> Floats:
        whole = np.zeros(self.whole.columns)
        whole[self._kept] = x
        whole[self._columns] = self._signs * np.maximum(*(A @ x + constants * b for A, b in self._sides)) + 0.0
        return whole

    def dual(self, y: Floats, costs: float) -> Floats:
        whole, count = np.zeros(len(self.whole.rows)), len(self._columns)
        whole[self._remains] = y[count:]
        whole[self._first.numbers] = -y[:count] / np.abs(self._first.values)
        whole[self._second.numbers] = (y[:count] - costs * self._weights) / np.abs(self._second.values)
        return whole
