"""Fix, solve, release: the one operation behind polishing and the working sets.

Each kinked row or cone is fixed to one of its pieces, or left open. That gives a smaller program. Its answer, mapped
back, shows which of the fixed rows were wrong.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.conic.cones import ZERO
from cvxc.conic.program import HELD, HIGH, LOW, OPEN, Block, Candidate, Program
from cvxc.linalg.arrays import EPSILON, Array, how_many, submatrix

_ROUNDING = 1e-11  # the share of its size by which a row may cross its kink
_SLACK = 1e-10  # the share of a multiplier's size by which it may pass its bound


def states_at(program: Program, residuals: Array) -> Array:
    """Kinked rows on the side where they lie, with broken constraints held; all other rows open."""
    low, high = program.slopes
    sides = np.where((residuals > 0) & (high < np.inf), HIGH, np.where((residuals < 0) & (low > -np.inf), LOW, HELD))
    return np.where(program.kinked, sides, OPEN).astype(np.int8)


class Restriction:
    """A held row is an equality, or fixes its column if it has only one. A row on one side is a linear cost."""

    def __init__(self, whole: Program, states: Array) -> None:
        self.whole, (columns, values), (low, high) = whole, whole.bounds, whole.slopes
        self.free, self._x = np.ones(whole.columns, bool), np.zeros(whole.columns)
        fixing = np.flatnonzero((states == HELD) & (columns >= 0))
        fixing = fixing[np.argsort(np.isinf(low[fixing]), kind="stable")]  # where two disagree, a constraint wins
        self._x[columns[fixing]], self.free[columns[fixing]] = -whole.b[fixing] / values[fixing] + 0.0, False
        residuals = whole.residuals(self._x)
        self._pinned = np.flatnonzero((columns >= 0) & ~self.free[columns]) if len(fixing) else fixing
        if len(self._pinned) > len(fixing) or len(fixing) > whole.columns - how_many(self.free):
            exact = np.where(np.abs(residuals) <= 4 * EPSILON * np.abs(whole.b), 0, residuals)
            states = states.copy()
            states[self._pinned] = states_at(whole, exact)[self._pinned]
            self._pinned = self._pinned[states[self._pinned] == HELD]
        self.states = states
        self._y = np.where(states == LOW, low, np.where((states == HIGH) & whole.kinked, high, 0))
        kept = (states == OPEN) | (states == HELD)
        kept[self._pinned] = False
        self.rows, self.program = self._smaller(kept, residuals)

    def _smaller(self, kept: Array, residuals: Array) -> tuple[Array, Program]:
        whole, free = self.whole, self.free
        all_free, blocks, numbers = free.all(), [], [np.empty(0, np.intp)]
        for block, rows in whole.parts:
            for state in (OPEN, HELD) if kept[rows].any() else ():
                if len(chosen := np.flatnonzero(kept[rows] & (self.states[rows] == state))):
                    part = block if all_free else Block(block.function, block.A, residuals[rows], block.weights)
                    by_columns_first = not all_free and 2 * len(chosen) > len(block.b)
                    part = (replace(part, A=part.A.take_columns(free)) if by_columns_first else part).take(chosen)
                    part = part if all_free or by_columns_first else replace(part, A=part.A.take_columns(free))
                    blocks.append(part if state == OPEN else Block(ZERO, part.A, part.b))
                    numbers.append(rows.start + chosen)
        centre = None if whole.centre is None else whole.centre[free]
        cost = whole.gradient(self._x if centre is None else np.where(free, whole.centre, self._x)) + whole.adjoint(
            self._y
        )
        P = whole.P if whole.P is None or all_free else submatrix(whole.P, np.flatnonzero(free))
        return np.concatenate(numbers), Program(cost[free], tuple(blocks), P, centre=centre)

    def narrowed(self, candidate: Candidate) -> Candidate:
        return Candidate(candidate.x[self.free], candidate.y[self.rows])

    def widened(self, candidate: Candidate) -> Candidate:
        """In the whole program. The rows that fix a column share its reduced cost as their multipliers."""
        x, y, states = self._x.copy(), self._y.copy(), self.states.copy()
        x[self.free], y[self.rows] = candidate.x, candidate.y
        if candidate.states is not None:
            states[self.rows] = candidate.states
        if len(self._pinned):
            y[self._pinned] = self._shares(-self.whole.gradient(x) - self.whole.adjoint(y))
        escapes = tuple(np.bincount(np.flatnonzero(self.free), one, len(x)) for one in candidate.escapes)
        return Candidate(x, y, states, candidate.settled, escapes)

    def widened_proof(self, multipliers: Array) -> Array:
        """Multipliers that would prove the whole program infeasible, if those of the fixed columns are in range."""
        y = np.zeros(self.whole.rows)
        y[self.rows] = multipliers
        if len(self._pinned):
            y[self._pinned] = self._shares(-self.whole.adjoint(y))
        return y

    def _shares(self, needed: Array) -> Array:
        columns, values = (part[self._pinned] for part in self.whole.bounds)
        if len(columns) == len(needed) - how_many(self.free):
            return needed[columns] / values
        low, high = (part[self._pinned] for part in self.whole.slopes)
        base = np.clip(0, low, high)
        left = (needed - np.bincount(columns, base * values, len(needed)))[columns]
        room = (np.abs(values) * np.where(left * values > 0, high - base, base - low)).clip(1e-100, 1e100)
        return base + left * (room / np.bincount(columns, room, len(needed))[columns]) / values

    def crossed(self, residuals: Array, sizes: Array) -> Array:
        """Which rows lie on the other side of their kinks than the one they were fixed to."""
        return self.whole.kinked & (self.states != OPEN) & (self.states * residuals < -_ROUNDING * sizes)

    def excess(self, y: Array) -> Array:
        """How far each held row's multiplier is above or below its range."""
        excess = np.where(self.whole.kinked & (self.states == HELD), y - y.clip(*self.whole.slopes), 0)
        return np.where(np.abs(excess) > _SLACK * np.abs(y), excess, 0)
