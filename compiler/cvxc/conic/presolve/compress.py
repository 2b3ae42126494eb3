"""A tall norm depends on its rows only through their Gram matrix, so a triangular factor can take their place."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.conic.features import suits_gram
from cvxc.conic.functions.cones import Cone, Rotated, SecondOrder
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Reduction
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Floats, finite, how_many, sums_by_group
from cvxc.linalg.factorisations import is_well_conditioned, triangular_factor
from cvxc.linalg.matrix import Matrix, add

_FEWEST_SAVED = 50  # The factor must halve the rows, and save so many more to repay a Gram matrix.
_RANK = 1e-13  # A singular value of the factor below this share of the largest is rounding.


def compress_a_norm(program: Program) -> Compression | None:
    for number, block in enumerate(program.rows.blocks):
        cone, is_one_cone = block.function, block.function.dimension == len(block.b)
        if (
            isinstance(cone, SecondOrder | Rotated)
            and is_one_cone
            and len(block.b) > 2 * len(block.A.used_columns) + _FEWEST_SAVED
        ):
            heads = how_many(cone.never_negative())
            if suits_gram(block.A.take(np.arange(heads, cone.dimension))):
                return Compression(program, number, cone, heads)
    return None


class Compression(Reduction):
    """Block `number` is one second-order cone, whose rows after the `heads` stand under the norm."""

    def __init__(self, whole: Program, number: int, cone: Cone, heads: int) -> None:
        (block, rows), count = whole.rows.parts[number], whole.columns
        members = Affine(block.A.explicit(), block.b)
        head, tail = members.take(np.arange(heads)), members.take(np.arange(heads, cone.dimension))
        constants = Matrix((len(tail.b), count + 1), tail.b[:, None], np.array([count]))
        self._extended = add([tail.A.widened(count + 1), constants])
        self._factor, self._units = _factor(self._extended)
        used = self._extended.used_columns
        short = Affine(Matrix((len(self._factor), count), self._factor[:, :-1], used[:-1]), self._factor[:, -1])
        A, b = Affine.stack([head, short])
        blocks = list(whole.rows.blocks)
        blocks[number] = Block.constraint(replace(cone, dimension=len(b)), A.compacted(), b)
        super().__init__(whole, whole.with_blocks(blocks))
        self._start, self._stop, self._whole_stop = rows.start + heads, rows.start + len(b), rows.stop
        self.summary = f"compressed a norm of {len(tail.b):,} rows to {len(self._factor):,}"

    def presolve(self, point: Point) -> Point:
        y = np.concatenate([point.y[: self._start], np.zeros(len(self._factor)), point.y[self._whole_stop :]])
        return Point.of(point.x, y)

    def dual(self, y: Floats, costs: float) -> Floats:
        """The tall rows are Q·factor, so their multipliers are Q times those of the factor."""
        solved = (
            np.linalg.lstsq(finite(self._factor / self._units), finite(y[self._start : self._stop]), _RANK)[0]
            / self._units
        )
        weights = sums_by_group(self._extended.used_columns, solved, self._extended.shape[1])
        return np.concatenate([y[: self._start], self._extended @ weights, y[self._stop :]])


def _factor(A: Matrix) -> tuple[Floats, Floats]:
    """R with R'R = A'A on the used columns, and those columns' norms."""
    ones = np.ones(A.shape[0])
    gram = A.gram(ones)
    live = gram.diagonal() > 0
    if is_well_conditioned(gram):
        factor: Floats = np.zeros((how_many(live), len(gram)))
        factor[:, live] = np.linalg.cholesky(gram[live][:, live]).T
    else:
        factor = triangular_factor(A, ones).dense
    return factor, np.sqrt(np.where(live, gram.diagonal(), 1))
