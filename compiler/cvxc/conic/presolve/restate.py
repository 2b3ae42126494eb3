"""A program is restated about a nearby origin and in an orthonormal basis, where its sums no longer cancel.

The new data are computed in extended precision, so the restated program is the given one and not a neighbour of it.
A step is taken only if it gains several digits. After the origin there is one step at a time, since each would magnify
the rounding of the one before.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.kkt.system import solve_kkt
from cvxc.conic.presolve.basis import Basis, Congruence
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Transform
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats, Mask, ratio, sums_by_group
from cvxc.linalg.extended import accurate_product
from cvxc.linalg.matrix import Matrix, stack

GAIN = 1e3  # A step must shrink the numbers that cancel by this factor, or it does not repay another solve.
_LEAST_COST = 1e-13  # A smaller share of the cost is what the solve for the multipliers leaves of nothing.


class Restatement(Transform):
    """The steps one after the other. `origin` is the least-squares solution of all the rows."""

    def __init__(self, steps: Sequence[Transform], origin: Floats) -> None:
        super().__init__(steps[0].whole, steps[-1].program)
        self._steps, self.origin = steps[::-1], origin

    def primal(self, x: Floats, constants: float) -> Floats:
        for step in self._steps:
            x = step.primal(x, constants)
        return x

    def dual(self, y: Floats, costs: float) -> Floats:
        for step in self._steps:
            y = step.dual(y, costs)
        return y


def restate(program: Program, trial: Point | None, run: Run) -> Restatement | None:
    origin = _least_squares_origin(program, run)
    shift = _Origin.if_it_gains(program, origin) or (trial and _Origin.if_a_quadratic_cancels(program, trial.x))
    shifted = shift.program if shift else program
    change = (
        Congruence.if_it_gains(shifted, GAIN)
        or Basis.if_it_gains(shifted, GAIN)
        or _ReducedCosts.if_it_gains(shifted, None, run)
        or (_ReducedCosts.if_it_gains(shifted, trial, run) if trial and not shift else None)
    )
    steps = [step for step in (shift, change) if step]
    return Restatement(steps, origin) if steps else None


def _distance(program: Program, residuals: Floats) -> float:
    """From a point to the farthest of the rows' planes."""
    return float(ratio(np.abs(residuals) * (program.rows.norms > 0), program.rows.norms).max(initial=0))


def _least_squares_origin(program: Program, run: Run) -> Floats:
    """The least-squares point moves with any change of basis or origin, so it is the same however a problem is put."""
    rows, zero = program.rows, np.zeros(program.columns)
    weights = ratio(1.0 * (rows.norms > 0), rows.norms) ** 2
    squares = [Block(SQUARED, block.A, block.b, weights[part]) for block, part in rows.parts]
    found = solve_kkt(Program.of(zero, squares), Point.of(zero, np.zeros(len(rows))), run) if rows.b.any() else None
    return found.x if found else zero


class _Origin(Transform):
    """The same program in x − origin."""

    @staticmethod
    def if_it_gains(whole: Program, origin: Floats) -> _Origin | None:
        gains = _distance(whole, whole.rows.b) > GAIN * _distance(whole, whole.rows.at(origin))
        return _Origin(whole, origin) if gains else None

    @staticmethod
    def if_a_quadratic_cancels(whole: Program, x: Floats) -> _Origin | None:
        if whole.P is None:
            return None
        objective = whole.objective(x, whole.rows.at(x)) + whole.offset
        return _Origin(whole, x) if abs(whole.offset) > GAIN**2 * max(abs(objective), 1) else None

    def __init__(self, whole: Program, origin: Floats) -> None:
        blocks = [
            replace(one, b=accurate_product(one.A.explicit().stored(), origin, one.b)) for one in whole.rows.blocks
        ]
        cost = whole.c if whole.P is None else accurate_product(whole.P, origin, whole.c)
        offset = accurate_product(np.append(whole.c, cost)[None, :], np.tile(origin / 2, 2), whole.offset).item()
        super().__init__(whole, Program.of(cost, blocks, whole.P, offset))
        self._origin = origin

    def primal(self, x: Floats, constants: float) -> Floats:
        return x + constants * self._origin


class _ReducedCosts(Transform):
    """The same program in y − y₀: a multiple of some equalities is added to the objective, to cancel a big-M cost.

    An inequality whose multiplier at the trial point dwarfs the others is taken to be one of them.
    """

    @staticmethod
    def if_it_gains(whole: Program, trial: Point | None, run: Run) -> _ReducedCosts | None:
        rows, count = whole.rows, whole.columns
        row_costs = (
            np.abs(trial.y) * rows.norms * rows.is_constraint * rows.is_polyhedral if trial else np.zeros(len(rows))
        )
        is_held = rows.is_equality | (GAIN * row_costs > np.abs(whole.c).max(initial=0))
        if not (is_held.any() and whole.c.any()):
            return None
        held = [block.take(np.flatnonzero(is_held[part])) for block, part in rows.parts if is_held[part].any()]
        A, b = stack([one.A.explicit() for one in held]), np.concatenate([one.b for one in held])
        fit = Block(SQUARED, Matrix.of(A.stored().T), whole.c, np.ones(count))
        found = solve_kkt(Program.of(np.zeros(len(b)), [fit]), Point.of(np.zeros(len(b)), np.zeros(count)), run)
        if found is None:
            return None
        cost = accurate_product(A.stored().T, found.x, whole.c)
        if not _LEAST_COST < np.abs(cost).max() / np.abs(whole.c).max() < 1 / GAIN:
            return None
        offset = accurate_product(b[None, :], found.x, whole.offset).item()
        rest = [block.take(np.flatnonzero(~is_held[part])) for block, part in rows.parts if not is_held[part].all()]
        program = replace(whole.with_blocks([*rest, Block.constraint(ZERO, A, b)]), c=cost, offset=offset)
        return _ReducedCosts(whole, program, is_held, found.x)

    def __init__(self, whole: Program, program: Program, is_held: Mask, multipliers: Floats) -> None:
        super().__init__(whole, program)
        self._order, self._is_held, self._multipliers = np.argsort(is_held, kind="stable"), is_held, multipliers

    def dual(self, y: Floats, costs: float) -> Floats:
        whole = sums_by_group(self._order, y)
        whole[self._is_held] += costs * self._multipliers
        return whole
