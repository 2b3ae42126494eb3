"""Facial reduction turns inequalities that can only hold with equality into equalities.

Without an interior, as under |e| ≤ 0 or x² ≤ 0, multipliers are unbounded or do not exist. The rows that are always
zero show in a combination of the constraints that adds up to 0 ≥ 0, which a linear program on the cones' signs finds.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from cvxc.conic.functions.cones import NONNEGATIVE, ZERO
from cvxc.conic.functions.terms import PiecewiseLinear
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Signs, Transform
from cvxc.linalg.arrays import EPSILON, Floats, Mask, how_many, ratio, sums_by_group
from cvxc.linalg.matrix import Matrix

_HEAVIEST = 1e6  # Beside heavier weights, a row of weight one could owe its place to their rounding.


class ZeroCombination:
    """The optimum of `program` gives a weight of one or more to every inequality that can have any."""

    def __init__(self, whole: Program) -> None:
        self._signs = Signs(whole)
        rows = self._signs.program.rows
        self._units = ratio(np.ones(len(rows)), np.where(rows.norms > 0, rows.norms, np.abs(rows.b) + (rows.b == 0)))
        A = sp.vstack([block.A.explicit().to_sparse() for block in rows.blocks])
        sums = Matrix.of(sp.hstack([A, rows.b[:, None]], format="csr")).scaled(self._units).to_sparse().T
        weights = Matrix.selection(np.flatnonzero(rows.is_inequality), 0, len(rows), len(rows))
        ones = np.ones(how_many(rows.is_inequality))
        blocks = [
            Block(PiecewiseLinear((-1.0, 1 / _HEAVIEST)), weights, -ones, ones),
            Block.constraint(NONNEGATIVE, weights, 0 * ones),
            Block.constraint(ZERO, Matrix.of(sums).compacted(), np.zeros(sums.shape[0])),
        ]
        self.program = Program.of(np.zeros(len(rows)), blocks)

    def face(self, weights: Floats) -> Face | None:
        is_zero = self._signs.dual(1.0 * (self._signs.program.rows.is_inequality & (weights > 1 / 2)), 0.0) > 0
        combination = self._signs.dual(-weights * self._units, 0.0)
        return (
            Face(self._signs.whole, is_zero, combination)
            if is_zero.any() and np.abs(weights).max() < _HEAVIEST
            else None
        )


class Face(Transform):
    """Members that leave their cones give way to constants inside them, and come again as new linear constraints."""

    def __init__(self, whole: Program, is_zero: Mask, combination: Floats) -> None:
        self.whole, self.combination, self._is_zero = whole, combination, is_zero
        blocks, new, kept, moved, offset = [], [], [], [], whole.offset
        for block, part in whole.rows.parts:
            cone, stays = block.function.domain, np.ones(len(block.b), bool)
            if cone and is_zero[part].any() and (block.function.is_indicator or cone.dimension == 1):
                vanish, leave = (one.ravel() for one in cone.face(cone.groups(is_zero[part])))
                for kind, rows in ((ZERO, np.flatnonzero(vanish)), (NONNEGATIVE, np.flatnonzero(leave & ~vanish))):
                    if len(rows):
                        new.append(Block.constraint(kind, block.A.take(rows), block.b[rows]))
                        moved.append(part.start + rows)
                if cone.dimension == 1:
                    values = block.function.value(
                        np.zeros(how_many(leave))
                    )  # A term takes them just inside its domain.
                    offset += float(block.weights[leave] @ (values * (np.abs(values) > EPSILON)))
                    stays = ~leave
                else:
                    A, inside = block.A.explicit().scaled(1.0 * ~leave), np.resize(cone.never_negative(), len(leave))
                    block = replace(block, A=A.compacted(), b=np.where(leave, inside, block.b))
            if stays.any():
                blocks.append(block.take(np.flatnonzero(stays)))
                kept.append(part.start + np.flatnonzero(stays))
        self.program = replace(whole.with_blocks([*blocks, *new]), offset=offset)
        self._rows = np.concatenate([*kept, *moved])
        self._is_stand_in = np.isin(self._rows, np.concatenate([np.empty(0), *moved]))
        self._is_stand_in[sum(map(len, kept)) :] = False
        self.is_linear = bool(whole.rows.is_polyhedral[is_zero].all())

    def dual(self, y: Floats, costs: float) -> Floats:
        """The combination is added until each inequality's multiplier has its sign. On a curved face that is never."""
        y = sums_by_group(self._rows, np.where(self._is_stand_in, 0, y), len(self.whole.rows))
        shifted: Floats = y + self.combination * (y[self._is_zero] / -self.combination[self._is_zero]).max(initial=0)
        return shifted

    def unbounded_multipliers(self, y: Floats) -> Floats:
        return np.where(self._is_zero, -np.inf, self.dual(y, 1.0))
