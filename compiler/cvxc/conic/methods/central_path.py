"""Where Clarabel stalls on exponential cones, a few primal–dual Newton steps follow the central path further.

Near (x, y, z) with r = x/y, such a cone is the inequality z ≥ eʳ·(x + (1 − r)·y), and its curvature is the square of
x − r·y, times eʳ/y and that inequality's multiplier. On a chain of a thousand posynomials this gains the sixth digit.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.functions.cones import NONNEGATIVE, Exponential
from cvxc.conic.functions.hessian import Hessian
from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point
from cvxc.conic.refinement import corrected
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats, how_many, sums_by_group
from cvxc.linalg.matrix import stack

_STEPS = 20  # A chain of 2,000 posynomials takes about ten.
_FALL, _LAST_GAP = 0.1, 0.01  # The gap is to fall by the first factor in a step, down to this share of the tolerance.
_TO_THE_EDGE = 0.99  # A step goes at most this far towards a slack or a multiplier of zero.


def along_the_path(program: Program, start: Point, gap: float, run: Run) -> Iterator[Point]:
    """The `start` is an interior point, with this gap."""
    rows, (x, y, *_) = program.rows, start
    is_exponential = rows.each(lambda block: isinstance(block.function, Exponential), bool)
    if (
        not is_exponential.any()
        or not (is_exponential | rows.is_smooth | (rows.is_polyhedral & rows.is_constraint)).all()
    ):
        return
    cones, others = np.flatnonzero(is_exponential).reshape(-1, 3), np.flatnonzero(~is_exponential)
    kept, slacks = len(others), np.empty(0)
    wanted = _LAST_GAP * run.tolerance * abs(program.objective(x, rows.at(x)) + program.offset)
    for step in range(_STEPS):
        run.step("Newton steps")
        members = rows.at(x)[cones]
        ratios = members[:, 0] / members[:, 1]
        slopes, ones = np.exp(ratios), np.ones(len(cones))
        if not ((members[:, 1] > 0).all() and np.isfinite(slopes**2).all()):
            return
        normals, bends = (
            np.column_stack([-slopes, (ratios - 1) * slopes, ones]),
            np.column_stack([ones, -ratios, 0 * ones]),
        )
        model = _tangent_program(program, normals, bends)
        residuals, is_bound = model.rows.at(x), model.rows.is_inequality
        gradient, hessians = model.rows.derivatives(residuals)
        multipliers = np.where(model.rows.is_smooth, gradient, np.concatenate([y[others], y[cones[:, 2]], 0 * ones]))
        if not step:
            product = max(gap, wanted) / how_many(is_bound)
            slacks = np.maximum(residuals[is_bound], np.minimum(product / -multipliers[is_bound], _FALL))
            multipliers[is_bound] = np.minimum(multipliers[is_bound], -_FALL * product / slacks)
        prices = -multipliers[is_bound]
        product = max(_FALL * float(prices @ slacks), wanted) / len(slacks)
        proximal, misses = np.zeros(len(residuals)), residuals * model.rows.is_constraint
        proximal[is_bound], misses[is_bound] = prices / slacks, residuals[is_bound] - product / prices
        curved = iter([*hessians[:-1], Hessian(prices[-len(cones) :] * slopes / members[:, 1])])
        metrics = [
            next(curved) if one.function.is_smooth else Hessian(proximal[part]) for one, part in model.rows.parts
        ]
        if (found := corrected(model, Point.of(x, multipliers), misses, model.rows.is_equality, metrics, run)) is None:
            return
        old, new = np.append(slacks, prices), np.append(model.rows.at(found.x)[is_bound], -found.y[is_bound])
        length = min(1.0, _TO_THE_EDGE * NONNEGATIVE.room(old, new - old))
        x, multipliers = x + length * (found.x - x), multipliers + length * (found.y - multipliers)
        slacks, y = (old + length * (new - old))[: len(slacks)], np.zeros(len(rows))
        on_normals, on_bends = multipliers[kept:].reshape(2, -1, 1)
        y[others], y[cones] = multipliers[:kept], on_normals * normals + on_bends * bends
        if length == 1:
            yield Point.of(x, y)


def _tangent_program(program: Program, normals: Floats, bends: Floats) -> Program:
    """The last two blocks each have one combination of each exponential cone's members: the plane, and the bend."""
    cones = [block for block in program.rows.blocks if isinstance(block.function, Exponential)]
    A, b = stack([block.A.explicit() for block in cones]), np.concatenate([block.b for block in cones])
    blocks, groups = [block for block in program.rows.blocks if block not in cones], np.arange(len(b)) // 3
    for function, mix in ((NONNEGATIVE, normals), (SQUARED, bends)):
        mixed = A.scaled(mix.ravel()).summed(groups, len(mix)).compacted()
        blocks.append(Block(function, mixed, sums_by_group(groups, mix.ravel() * b), np.ones(len(mix))))
    return program.with_blocks(blocks)
