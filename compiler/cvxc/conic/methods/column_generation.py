"""A working set of columns, for variables that mostly end on a bound or a kink. Its methods change `states`."""

from __future__ import annotations

import numpy as np

from cvxc.conic.kkt.restriction import Restriction, states_at
from cvxc.conic.methods.fista import descend, suits_descent
from cvxc.conic.program import HELD, OPEN, Candidate, Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Array, evenly_spaced, how_many, positions_of_largest, ratio

_FEWEST = 300  # columns that are worth a working set
_ROUGH_PRICES = 1e-4  # the accuracy of the multipliers from a rough solve


class WorkingColumns:
    """`members` are the rows that bound the columns. `taken` rows belong to the working set of rows."""

    def __init__(self, program: Program, run: Run, taken: Array) -> None:
        self.program, self.run, self.batch = program, run, 20  # columns to release at once
        self.columns, self.values = program.bounds
        self.fixable, self.members = np.zeros(program.columns, bool), np.zeros(program.rows, bool)
        if program.columns >= _FEWEST:
            is_bound = (self.columns >= 0) & ~program.equalities & ~taken
            self.fixable[self.columns[is_bound & (states_at(program, program.b) == HELD)]] = True
            if self._is_worthwhile(~is_bound & ~taken):
                self.members = is_bound & self.fixable[self.columns]
        self.is_hopeless = False  # the set is large already, and most other columns want to join it
        self.is_curved = any(program.curved_cones())

    def _is_worthwhile(self, couples: Array) -> bool:
        """If most columns can rest at or near zero, and the rows that couple them are few or dense."""
        program, count = self.program, how_many(self.fixable)
        entries = sum(block.A.entries for block, rows in program.parts if couples[rows].any())
        entries += 0 if program.P is None else program.P.size
        is_wide = count >= 4 * how_many(couples & (self.columns < 0))
        is_coupled = entries > (2 if is_wide else 10) * count or (is_wide and bool(program.smooth.any()))
        return count >= _FEWEST and 2 * count > program.columns and is_coupled

    def cost(self, restriction: Restriction) -> float:
        """Of one round, beside the whole program, as a dense factorisation grows."""
        if self.is_hopeless:
            return np.inf
        return float((restriction.program.entries / self.program.entries) ** 1.5)

    def start(self, states: Array, candidate: Candidate) -> Candidate:
        """Every column rests, unless gradient steps say otherwise or zero is not feasible."""
        program = self.program
        if suits_descent(program):
            residuals = program.residuals(x := descend(program, self.run))
            sides = states_at(program, np.where(np.abs(residuals) <= 1e-12 * np.abs(program.b), 0, residuals))
            states[self.members & (sides == HELD)] = HELD
            self.batch = max(self.batch, (program.columns - how_many(states == HELD)) // 4)
            return candidate._replace(x=x, states=sides)
        states[self.members] = candidate.states[self.members]
        is_broken = (candidate.states == HELD) & (program.b != 0)
        if (blocked := ~self.members & (is_broken | program.has_domain | ~(program.kinked | program.smooth))).any():
            self.batch = int(np.clip(how_many(blocked), 40, 100))
            self._open(states, self._promising())
        return candidate

    def _promising(self) -> Array:
        """The columns that weigh most in their rows, and some from everywhere, in case those are all alike."""
        program, columns = self.program, np.flatnonzero(self.fixable)
        totals = program.magnitude(np.ones(program.columns))
        weights = program.adjoint_magnitude(np.where(self.members | (totals == 0), 0, ratio(np.ones(1), totals)))
        heaviest = positions_of_largest(weights[columns], self.batch)
        return columns[np.union1d(heaviest, evenly_spaced(len(columns), self.batch // 3))]

    def _open(self, states: Array, columns: Array) -> None:
        chosen = np.zeros(self.program.columns, bool)
        chosen[columns] = True
        states[self.members & chosen[self.columns]] = OPEN

    def widen(self, states: Array, proof: Array) -> bool:
        """Opens the columns that spoil a proof of infeasibility, if there are any."""
        spoils = (proof > 0) | ((proof != 0) & np.isfinite(self.program.slopes[0]))
        wrong, self.batch = np.flatnonzero(self.members & (states == HELD) & spoils), 2 * self.batch
        self._open(states, self.columns[wrong[positions_of_largest(np.abs(proof * self.values)[wrong], self.batch)]])
        return bool(len(wrong))

    def release(self, states: Array, restriction: Restriction, candidate: Candidate, *, refix: bool) -> float:
        """Opens the columns with the best reduced costs, and tells how full that batch was."""
        prices = np.abs(restriction.excess(candidate.y) * self.values) * self.members
        if self.is_curved and prices.any():  # an interior point's multipliers are only so accurate
            noise = self.run.tolerance / 10 if candidate.settled else _ROUGH_PRICES
            prices[prices <= noise * self.program.adjoint_magnitude(np.abs(candidate.y))[self.columns]] = 0
        wrong, share = np.flatnonzero(prices), restriction.program.columns / self.program.columns
        self.is_hopeless = share > 0.15 and share + len(wrong) / self.program.columns > 0.5
        wrong = wrong[_mostly_largest(prices[wrong], self.batch)]
        if refix and len(wrong):
            self._refix(states, candidate)
        self._open(states, self.columns[wrong])
        moving = restriction.program.columns - how_many(candidate.states[restriction.rows] == HELD)
        self.batch = max(self.batch, moving)
        return len(wrong) / self.batch

    def _refix(self, states: Array, candidate: Candidate) -> None:
        """Open columns that ended on a bound rest there. In a cone program the nearest stay open, to steady prices."""
        resting = np.flatnonzero(self.members & (states == OPEN) & (candidate.states == HELD))
        low, high, y = (part[resting] for part in (*self.program.slopes, candidate.y))
        margins = np.minimum(y - low, high - y) * np.abs(self.values[resting])
        spare = self.batch if self.is_curved or not self.program.smooth.any() else 0
        states[resting[positions_of_largest(margins, len(resting) - spare)]] = HELD


def _mostly_largest(scores: Array, count: int) -> Array:
    """With some from further down, since on a fine grid the very largest are all neighbours."""
    ranked = positions_of_largest(scores, 100 * count)
    if len(ranked) <= count:
        return ranked
    further_down = np.geomspace(3 * count / 4, len(ranked) - 1, count // 2).astype(int)
    return ranked[np.argsort(-scores[ranked])][np.union1d(np.arange(3 * count // 4), further_down)]
