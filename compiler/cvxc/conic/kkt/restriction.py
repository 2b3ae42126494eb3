"""Fixing an active set gives a smaller program, whose answer shows which rows were fixed wrongly.

This is the one operation behind the active-set method, polishing, and row and column generation.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.protocol import ABOVE, ACTIVE, BELOW, WORKING
from cvxc.conic.program import Block, Program, Rows
from cvxc.conic.proposals import Point, Reduction
from cvxc.linalg.arrays import EPSILON, Floats, Ints, Mask, how_many, submatrix, sums_by_group

# A KKT solve leaves errors of about these shares, in a row and in a multiplier. Smaller ones must move no row, or a
# degenerate vertex would cycle.
_CROSSING, _EXCESS = 1e-11, 1e-10


def states_at(program: Program, residuals: Floats) -> Ints:
    """Polyhedral rows are on the side where they lie, and active if that breaks them. All other rows are working."""
    low, high = program.rows.slopes
    is_above, is_below = (residuals > 0) & (high < np.inf), (residuals < 0) & (low > -np.inf)
    sides = np.where(is_above, ABOVE, np.where(is_below, BELOW, ACTIVE))
    return np.where(program.rows.is_polyhedral, sides, WORKING).astype(np.int8)


def has_crossed(sides: Ints, residuals: Floats, sizes: Floats) -> Mask:
    return sides * residuals < -_CROSSING * sizes


def excess_of(rows: Rows, states: Ints, y: Floats) -> Floats:
    """How far each active row's multiplier is above or below its range."""
    excess = np.where(rows.is_polyhedral & (states == ACTIVE), y - y.clip(*rows.slopes), 0)
    return np.where(np.abs(excess) > _EXCESS * np.abs(y), excess, 0)


def on_bounds(rows: Rows, x: Floats, is_active: Mask) -> Floats:
    """Puts each column that an active row fixes exactly there."""
    columns, values = rows.singletons
    bounds = np.flatnonzero(is_active & (columns >= 0))
    x[columns[bounds]] = -rows.b[bounds] / values[bounds] + 0.0
    return x


class Restriction(Reduction):
    """An active row is an equality, or fixes its column if it has only one. A row on one side is a linear cost."""

    def __init__(self, whole: Program, states: Ints) -> None:
        self.whole, (columns, values), (low, high) = whole, whole.rows.singletons, whole.rows.slopes
        self.free, self._x = np.ones(whole.columns, bool), np.zeros(whole.columns)
        fixing = np.flatnonzero((states == ACTIVE) & (columns >= 0))
        fixing = fixing[np.argsort(np.isinf(low[fixing]), kind="stable")]  # Where two disagree, a constraint wins.
        self._x[columns[fixing]], self.free[columns[fixing]] = -whole.rows.b[fixing] / values[fixing] + 0.0, False
        residuals = whole.rows.at(self._x)
        self._pinned = np.flatnonzero((columns >= 0) & ~self.free[columns]) if len(fixing) else fixing
        if len(self._pinned) > len(fixing) or len(fixing) > whole.columns - how_many(self.free):
            # Other rows on a fixed column lie where it puts them, up to the rounding of a division and a product.
            exact = np.where(np.abs(residuals) <= 4 * EPSILON * np.abs(whole.rows.b), 0, residuals)
            states = states.copy()
            states[self._pinned] = states_at(whole, exact)[self._pinned]
            self._pinned = self._pinned[states[self._pinned] == ACTIVE]
        self.states = states
        self._y = np.where(states == BELOW, low, np.where((states == ABOVE) & whole.rows.is_polyhedral, high, 0))
        kept = (states == WORKING) | (states == ACTIVE)
        kept[self._pinned] = False
        self.kept, self.program = self._smaller(kept, residuals)

    def _smaller(self, kept: Mask, residuals: Floats) -> tuple[Ints, Program]:
        whole, free = self.whole, self.free
        all_free, blocks, numbers = free.all(), [], [np.empty(0, np.intp)]
        for block, rows in whole.rows.parts:
            for state in (WORKING, ACTIVE) if kept[rows].any() else ():
                if len(chosen := np.flatnonzero(kept[rows] & (self.states[rows] == state))):
                    part = block.take(chosen) if all_free else _cut(replace(block, b=residuals[rows]), chosen, free)
                    blocks.append(part if state == WORKING else Block.constraint(ZERO, part.A, part.b))
                    numbers.append(rows.start + chosen)
        about = self._x if whole.centre is None else np.where(free, whole.centre, self._x)
        cost = whole.gradient(about) + whole.rows.adjoint(self._y)
        P = whole.P if whole.P is None or all_free else submatrix(whole.P, np.flatnonzero(free))
        smaller = Program.of(cost[free], blocks, P)
        return np.concatenate(numbers), smaller if whole.centre is None else replace(smaller, centre=whole.centre[free])

    def presolve(self, point: Point) -> Point:
        """The point in the smaller program, with the states that it had."""
        return Point(point.x[self.free], point.y[self.kept], point.states[self.kept])

    def primal(self, x: Floats, constants: float) -> Floats:
        whole = constants * self._x
        whole[self.free] = x
        return whole

    def dual(self, y: Floats, costs: float, gradient: Floats | float = 0.0) -> Floats:
        """The rows that fix a column share its reduced cost as their multipliers, in range or not."""
        whole = costs * self._y
        whole[self.kept] = y
        if len(self._pinned):
            whole[self._pinned] = self._shares(-gradient - self.whole.rows.adjoint(whole))
        return whole

    def point(self, point: Point) -> Point:
        x, states = self.primal(point.x, 1.0), self.states.copy()
        states[self.kept] = np.where(point.states == WORKING, states[self.kept], point.states)
        y = self.dual(point.y, 1.0, self.whole.gradient(x) if len(self._pinned) else 0.0)
        return Point(x, y, states, point.converged)

    def _shares(self, needed: Floats) -> Floats:
        columns, values = self.whole.rows.singletons
        columns, values = columns[self._pinned], values[self._pinned]
        if len(columns) == len(needed) - how_many(self.free):
            return needed[columns] / values
        low, high = (part[self._pinned] for part in self.whole.rows.slopes)
        base = np.clip(0, low, high)
        left = (needed - sums_by_group(columns, base * values, len(needed)))[columns]
        # Each row takes a share in proportion to its room, where no room and endless room must both stay numbers.
        room = (np.abs(values) * np.where(left * values > 0, high - base, base - low)).clip(1e-100, 1e100)
        shares: Floats = base + left * (room / sums_by_group(columns, room, len(needed))[columns]) / values
        return shares

    def crossed(self, residuals: Floats, sizes: Floats) -> Mask:
        """Which rows lie on the other side of their kinks than the one they were fixed to."""
        is_fixed: Mask = self.whole.rows.is_polyhedral & (self.states != WORKING)
        return is_fixed & has_crossed(self.states, residuals, sizes)


def _cut(block: Block, rows: Ints, columns: Mask) -> Block:
    """Some rows and columns of a block. Whichever cut copies less comes first."""
    if 2 * len(rows) > len(block.b):
        return replace(block, A=block.A.take_columns(columns)).take(rows)
    part = block.take(rows)
    return replace(part, A=part.A.take_columns(columns))
