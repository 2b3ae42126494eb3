"""An equality that defines a column is solved for it, where that fills no matrix in.

A copy of another column never does. Nor does a column that is used in one other row, as a named residual is.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import counted
from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.protocol import ACTIVE
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Reduction
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Floats, Ints, Sparse, how_many, ratio, submatrix
from cvxc.linalg.matrix import SMALL, Matrix, add

_LEAST_SHARE = 0.1  # A few single uses among many equalities are only the ends of a chain, as a last state is.


def substitute(program: Program) -> Substitution | None:
    equalities = [(block, part) for block, part in program.rows.parts if block.function is ZERO]
    uses = _uses(program) if equalities else np.empty(0)
    for block, part in equalities:
        if len((pivots := _pivots(program, block.A.explicit(), uses))[0]):
            return Substitution(program, block, part.start, *pivots)
    return None


def _uses(program: Program) -> Floats:
    """How many rows each column stands in. A column of the quadratic counts as standing in all of them."""
    uses = np.zeros(program.columns) if program.P is None else float(program.entries) * (program.P.diagonal() != 0)
    for block in program.rows.blocks:
        if block.A.is_implicit:
            uses[block.A.used_columns] += len(block.b)
            continue
        A = block.A.explicit()
        uses[A.columns] += len(block.b) if A.dense.size > SMALL else np.count_nonzero(A.dense, axis=0)
        uses += 0 if A.sparse is None else np.bincount(A.sparse.indices, minlength=program.columns)
    return uses


def _pivots(program: Program, A: Matrix, uses: Floats) -> tuple[Ints, Ints, Floats]:
    """Rows, with the column that each defines and its coefficient. No such row holds the column of another."""
    has_data = A.dense.size > SMALL
    rows, columns, values = (Matrix(A.shape, sparse=A.sparse) if has_data else A).triplets()
    lengths = np.bincount(rows, minlength=A.shape[0]) + (np.count_nonzero(A.dense, axis=1) if has_data else 0)
    is_single = (uses[columns] == 2) & (np.bincount(columns, minlength=program.columns)[columns] == 1)
    is_single &= (np.bincount(rows, is_single, A.shape[0]) == 1)[rows] & (lengths[rows] > 2)
    is_single &= how_many(is_single) >= _LEAST_SHARE * A.shape[0]
    # Whichever is used less, a copy or its original, gives way.
    copies = np.flatnonzero((lengths[rows] == 2) & ~np.isin(columns, A.columns if has_data else ()))
    copies = copies[np.lexsort((-columns[copies], uses[columns[copies]], rows[copies]))]
    chosen = np.append(np.flatnonzero(is_single), copies[np.diff(rows[copies], prepend=-1) > 0])
    chosen = chosen[np.unique(columns[chosen], return_index=True)[1]]
    is_pivot = np.bincount(columns[chosen], minlength=program.columns)
    chosen = chosen[np.bincount(rows, is_pivot[columns], A.shape[0])[rows[chosen]] == 1]
    return rows[chosen], columns[chosen], values[chosen]


class Substitution(Reduction):
    """The `columns`, which rise, are D·u + d for the kept columns u."""

    def __init__(self, whole: Program, source: Block, start: int, rows: Ints, columns: Ints, values: Floats) -> None:
        self.whole, self._columns, self._pivots = whole, columns, start + rows
        self.summary = f"substituted {counted(len(columns), 'variable')} that equalities define"
        self._kept = np.ones(whole.columns, bool)
        self._kept[columns] = False
        defining = Affine(source.A.explicit(), source.b).take(rows)
        self._definition = Affine(defining.A.take_columns(self._kept), defining.b).scaled(-1 / values)
        blocks, numbers, self._twins = [], [np.empty(0, np.intp)], np.empty(0, np.intp)
        for block, part in whole.rows.parts:
            own = np.delete(np.arange(len(block.b)), rows) if block is source else np.arange(len(block.b))
            for piece, chosen in self._pieces(block.take(own)) if len(own) else ():
                numbers.append(part.start + own[chosen])
                if (
                    block is source
                    and not piece.b.any()
                    and not piece.A.largest_in_rows(np.ones(piece.A.shape[1])).any()
                ):
                    self._twins = numbers.pop()  # They repeat a pivot row, as the two triangles of a copied matrix do.
                else:
                    blocks.append(piece)
        self._rows = np.concatenate(numbers)
        gradient = whole.gradient(self.primal(np.zeros(how_many(self._kept)), 1.0))
        cost = gradient[self._kept] + self._definition.A.adjoint(gradient[columns])
        self.program = Program.of(cost, blocks, self._quadratic())

    def _pieces(self, block: Block) -> list[tuple[Block, Ints]]:
        """The rows that change become a block of their own, so that a block of bounds stays one."""
        rows, is_changed = np.arange(len(block.b)), np.zeros(len(block.b), bool)
        if not self._kept[block.A.used_columns].all():
            is_changed = block.A.magnitude(1.0 * ~self._kept) > 0
            is_changed |= not block.function.is_polyhedral
        pieces: list[tuple[Block, Ints]] = []
        if len(same := rows[~is_changed]):
            pieces.append((replace(piece := block.take(same), A=piece.A.take_columns(self._kept)), same))
        if len(changed := rows[is_changed]):
            piece = block.take(changed)
            A, b = self._definition.premultiplied(piece.A.take_columns(~self._kept).explicit().stored())
            A = add([piece.A.take_columns(self._kept).explicit(), A]).compacted()
            pieces.append((replace(piece, A=A, b=piece.b + b), changed))
        return pieces

    def _quadratic(self) -> Floats | Sparse | None:
        if (P := self.whole.P) is None or not P.diagonal()[self._columns].any():
            return None if P is None else submatrix(P, np.flatnonzero(self._kept))
        order = np.argsort(np.append(np.flatnonzero(self._kept), self._columns))
        T = sp.vstack([sp.eye_array(how_many(self._kept)), self._definition.A.to_sparse()], format="csr")[order]
        return Matrix.of(T.T @ P @ T).stored()

    def presolve(self, point: Point) -> Point:
        return Point(point.x[self._kept], point.y[self._rows], point.states[self._rows])

    def primal(self, x: Floats, constants: float) -> Floats:
        whole = np.zeros(self.whole.columns)
        whole[self._kept], whole[self._columns] = x, self._definition.A @ x + constants * self._definition.b + 0.0
        return whole

    def dual(self, y: Floats, costs: float, gradient: Floats | float = 0.0) -> Floats:
        """The rows that define a column take up its reduced cost, in equal shares."""
        rows, whole = self.whole.rows, np.zeros(len(self.whole.rows))
        whole[self._rows] = y
        needed = -(gradient + rows.adjoint(whole)) * ~self._kept
        defining = np.zeros(len(rows))
        defining[self._pivots] = defining[self._twins] = 1
        totals = sum(block.A.adjoint_squares(defining[part]) for block, part in rows.parts if defining[part].any())
        shares = ratio(needed, totals)
        for block, part in rows.parts:
            if defining[part].any():
                whole[part] += defining[part] * (block.A @ shares)
        return whole

    def point(self, point: Point) -> Point:
        x, states = self.primal(point.x, 1.0), np.full(len(self.whole.rows), ACTIVE, np.int8)
        states[self._rows] = point.states
        return Point(x, self.dual(point.y, 1.0, self.whole.gradient(x)), states, point.converged)
