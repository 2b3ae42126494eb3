"""Column generation keeps a working set of variables that mostly end on a bound or a kink, priced by reduced costs."""

from __future__ import annotations

import numpy as np

from cvxc.conic.features import QUICK, Features
from cvxc.conic.functions.protocol import ACTIVE, WORKING
from cvxc.conic.kkt.restriction import Restriction, excess_of, states_at
from cvxc.conic.methods.first_order.fista import guess_of_quadratic, suits_fista
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats, Ints, Mask, evenly_spaced, how_many, positions_of_largest, ratio

_FIRST_BATCH = 20  # Most sparse fits keep about this many columns, and the batch grows with the number that move.
_SEEDS = 40, 100  # Where zero is infeasible, the first set has a column for each row in the way, within this range.
_A_ROW = 12  # With so many of each row's cheapest columns, a transport problem is mostly feasible.
_ROUGH_PRICES = 1e-4  # This is the accuracy of the multipliers from a rough solve.
_LARGE, _HOPELESS = 0.15, 0.5  # A set past the first share of the columns, and heading past the second, saves nothing.


def resting_columns(features: Features, taken: Mask) -> Mask:
    """The columns that can rest at or near zero, if most can and the rows that couple them are few or dense.

    The `taken` rows belong to row generation.
    """
    program, rows = features.program, features.program.rows
    resting = np.zeros(program.columns, bool)
    if program.columns < QUICK:
        return resting
    columns = rows.singletons[0]
    is_bound = (columns >= 0) & ~rows.is_equality & ~taken
    resting[columns[is_bound & (states_at(program, rows.b) == ACTIVE)]] = True
    count, couples = how_many(resting), ~is_bound & ~taken
    # The kinks that tie resting columns together, as in a fused lasso, have any multipliers, so prices mean nothing.
    if 2 * how_many(couples & rows.is_polyhedral & ~rows.is_constraint & (rows.b == 0)) > count:
        return np.zeros(program.columns, bool)
    entries = sum(block.A.entries for block, part in rows.parts if couples[part].any())
    entries += 0 if program.P is None else program.P.size
    # With few rows, few columns can be basic. With a few entries a column, Clarabel's time is nearly linear anyway.
    is_wide = count >= 4 * features.coupling(couples)
    is_coupled = entries >= (2 if is_wide else 10) * count or (is_wide and bool(features.terms))
    return resting & (count >= QUICK and 2 * count > program.columns and is_coupled)


class ColumnGeneration:
    """`members` are the rows that bound the columns. Its methods change the `states` that they are given."""

    def __init__(self, program: Program, run: Run, taken: Mask) -> None:
        self.program, self.run, self.batch = program, run, _FIRST_BATCH
        self.columns, self.values = program.rows.singletons
        self.resting = resting_columns(Features(program), taken)
        self.members = np.zeros(len(program.rows), bool)
        if self.resting.any():
            self.members = (self.columns >= 0) & ~program.rows.is_equality & ~taken & self.resting[self.columns]
        self._to_fill = np.zeros(len(program.rows), bool)
        self.is_hopeless, self.has_cones = False, bool(program.rows.is_conic.any())

    def cost(self, restriction: Restriction) -> float:
        """The cost of one round, beside the whole program, as a dense factorisation grows."""
        return np.inf if self.is_hopeless else float((restriction.program.entries / self.program.entries) ** 1.5)

    def summary(self, restriction: Restriction) -> str:
        return f"a working set of {restriction.program.columns:,} of {self.program.columns:,} columns"

    def start(self, states: Ints, point: Point, *, is_warm: bool) -> Point:
        """Every column rests, unless a warm start or FISTA says otherwise, or zero is not feasible."""
        program, rows = self.program, self.program.rows
        if is_warm:
            return self._resume(states, point)
        if suits_fista(Features(program)):
            residuals = rows.at(x := guess_of_quadratic(program, self.run))
            sides = states_at(program, np.where(np.abs(residuals) <= 1e-12 * np.abs(rows.b), 0, residuals))
            return self._resume(states, point._replace(x=x, states=sides))
        states[self.members] = point.states[self.members]
        is_broken = (point.states == ACTIVE) & (rows.b != 0)
        if (blocked := ~self.members & (is_broken | rows.is_confined | rows.is_conic)).any():
            self.batch = int(np.clip(how_many(blocked), *_SEEDS))
            self._free(states, self._promising())
            if how_many(blocked) > _SEEDS[1] and rows.is_polyhedral.all():
                self.batch, self._to_fill = _A_ROW * how_many(blocked) // 2, blocked
                self._free(states, self._cheapest(program.c, _A_ROW))
        return point

    def _resume(self, states: Ints, point: Point) -> Point:
        """Columns rest where this point has them. A quarter as many as do not may then enter at once."""
        states[self.members & (point.states == ACTIVE)] = ACTIVE
        self.batch = max(self.batch, (self.program.columns - how_many(states == ACTIVE)) // 4)
        return point

    def _promising(self) -> Ints:
        """The columns that weigh most in their rows, and some from everywhere, in case those are all alike."""
        rows, columns = self.program.rows, np.flatnonzero(self.resting)
        totals = rows.magnitude(np.ones(self.program.columns))
        weights = rows.adjoint_magnitude(np.where(self.members | (totals == 0), 0, ratio(np.ones(1), totals)))
        heaviest = positions_of_largest(weights[columns], self.batch)
        chosen: Ints = columns[np.union1d(heaviest, evenly_spaced(len(columns), self.batch // 3))]
        return chosen

    def _cheapest(self, costs: Floats, count: int) -> Ints:
        """For each of the many rows that zero breaks, the columns that fill it at the least finite cost."""
        chosen, is_finite = [], np.isfinite(costs)
        for block, part in self.program.rows.parts:
            if self._to_fill[part].any():
                A = block.take(np.flatnonzero(self._to_fill[part])).A.take_columns(is_finite)
                rows, columns, values = A.explicit().triplets()
                columns = np.flatnonzero(is_finite)[columns]
                order = np.lexsort((costs[columns] / np.abs(values), rows))
                chosen.append(columns[order][np.arange(len(rows)) - np.searchsorted(rows[order], rows[order]) < count])
        return np.concatenate(chosen)

    def _free(self, states: Ints, columns: Ints) -> None:
        chosen = np.zeros(self.program.columns, bool)
        chosen[columns] = True
        states[self.members & chosen[self.columns]] = WORKING

    def widen(self, states: Ints, certificate: Floats) -> bool:
        """Farkas pricing frees the columns that spoil a certificate of infeasibility, if there are any."""
        spoils = (certificate > 0) | ((certificate != 0) & ~self.program.rows.is_constraint)
        wrong, self.batch = np.flatnonzero(self.members & (states == ACTIVE) & spoils), 2 * self.batch
        worst = positions_of_largest(np.abs(certificate * self.values)[wrong], self.batch)
        self._free(states, self.columns[wrong[worst]])
        return bool(len(wrong))

    def release(self, states: Ints, restriction: Restriction, point: Point, *, refix: bool) -> float:
        """Frees the columns with the best reduced costs, and tells how full that batch was."""
        prices = np.abs(excess_of(self.program.rows, restriction.states, point.y) * self.values) * self.members
        if self.has_cones and prices.any():  # An interior point's multipliers are only so accurate.
            noise = self.run.tolerance / 10 if point.converged else _ROUGH_PRICES
            prices[prices <= noise * self.program.rows.adjoint_magnitude(np.abs(point.y))[self.columns]] = 0
        wrong, share = np.flatnonzero(prices), restriction.program.columns / self.program.columns
        self.is_hopeless = share > _LARGE and share + len(wrong) / self.program.columns > _HOPELESS
        wrong = wrong[_mostly_largest(prices[wrong], self.batch)]
        if refix and len(wrong):
            self._refix(states, point)
        if self._to_fill.any() and len(wrong) > how_many(self._to_fill):  # The best prices crowd into a few rows.
            costs = np.full(self.program.columns, np.inf)
            costs[self.columns[prices > 0]] = -prices[prices > 0]
            self._free(states, self._cheapest(costs, _A_ROW // 3))
        else:
            self._free(states, self.columns[wrong])
        moving = restriction.program.columns - how_many(point.states[restriction.kept] == ACTIVE)
        self.batch = max(self.batch, moving)
        return len(wrong) / self.batch

    def _refix(self, states: Ints, point: Point) -> None:
        """Free columns that ended on a bound rest there.

        The nearest stay free where prices would otherwise swing: in a cone program, and between two bounds.
        """
        resting = np.flatnonzero(self.members & (states == WORKING) & (point.states == ACTIVE))
        low, high, y = (part[resting] for part in (*self.program.rows.slopes, point.y))
        margins = np.minimum(y - low, high - y) * np.abs(self.values[resting])
        is_capped = (self.members & (point.states == ACTIVE) & (self.program.rows.b != 0)).any()
        spare = self.batch if is_capped or self.has_cones or not self.program.rows.is_smooth.any() else 0
        states[resting[positions_of_largest(margins, len(resting) - spare)]] = ACTIVE


def _mostly_largest(scores: Floats, count: int) -> Ints:
    """With some from up to a hundred times further down, since on a fine grid the very largest are all neighbours."""
    ranked = positions_of_largest(scores, 100 * count)
    if len(ranked) <= count:
        return ranked
    further_down = np.geomspace(3 * count / 4, len(ranked) - 1, count // 2).astype(int)
    return ranked[np.argsort(-scores[ranked])][np.union1d(np.arange(3 * count // 4), further_down)]
