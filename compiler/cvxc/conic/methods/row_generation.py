"""A working set of rows, for tall piecewise-linear losses and tall inequalities. Its methods change `states`."""

from __future__ import annotations

import numpy as np

from cvxc.conic.cones import Nonnegative
from cvxc.conic.kkt.restriction import Restriction, states_at
from cvxc.conic.methods.smoothing import smoothed_solution
from cvxc.conic.methods.subproblem import Infeasible, Unbounded, origin
from cvxc.conic.program import HIGH, LOW, OPEN, Candidate, Kinked, Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Array, evenly_spaced, how_many, positions_of_largest

_FEWEST, _TALLNESS = 300, 6  # rows, and rows for each column, that are worth a working set


class WorkingRows:
    def __init__(self, program: Program, run: Run) -> None:
        self.program, self.run = program, run
        kinked = [block for block in program.blocks if isinstance(block.function, Kinked | Nonnegative)]
        self.blocks = [block for block in kinked if len(block.b) >= max(_FEWEST, _TALLNESS * len(block.A.used_columns))]
        self.members = program.by_row(lambda block: block in self.blocks, bool)
        self.batch = max([30, *(2 * len(block.A.used_columns) for block in self.blocks)])  # rows to release at once

    def cost(self, restriction: Restriction) -> float:
        """Of one round, beside the whole program."""
        return how_many(self.members[restriction.rows]) / how_many(self.members)

    def start(self, states: Array, candidate: Candidate) -> Candidate | None:
        """Opens a sample of the inequalities, and the rows of a loss that a smoothed solution puts near a kink."""
        program, is_loss = self.program, self.members & np.isfinite(self.program.slopes[0])
        states[self.members] = HIGH
        for block, rows in program.parts:
            if block in self.blocks and block.weights is None:
                states[rows][evenly_spaced(len(block.b), 2 * self.batch)] = OPEN
        if not is_loss.any():
            return candidate
        states[~self.members] = OPEN
        sampled = Restriction(program, np.where(is_loss, OPEN, states))
        losses = [block for block in sampled.program.blocks if block in self.blocks and block.weights is not None]
        try:
            found = smoothed_solution(sampled.program, losses, origin(sampled.program), 3 * self.batch // 2, self.run)
        except (Infeasible, Unbounded):
            return None
        if found is None:
            return None
        candidate = sampled.widened(found)
        residuals = program.residuals(candidate.x)
        states[is_loss] = np.where(residuals[is_loss] > 0, HIGH, LOW)
        self._open_nearest(states, residuals, 2 * self.batch)
        return candidate._replace(states=np.where(is_loss, states_at(program, residuals), candidate.states))

    def _open_nearest(self, states: Array, residuals: Array, count: int) -> None:
        fixed = np.flatnonzero(self.members & (states != OPEN))
        states[fixed[positions_of_largest(-np.abs(residuals[fixed]), count)]] = OPEN

    def widen(self, states: Array, candidate: Candidate) -> bool:
        """Doubles the set, unless it holds every row already."""
        fixed, count = np.flatnonzero(self.members & (states != OPEN)), how_many(self.members & (states == OPEN))
        if candidate.x.any():
            self._open_nearest(states, self.program.residuals(candidate.x), count)
        else:
            states[fixed[evenly_spaced(len(fixed), count)]] = OPEN
        return bool(len(fixed))

    def release(self, states: Array, restriction: Restriction, candidate: Candidate, *, refix: bool) -> float:
        """Opens the rows that are furthest across their kinks, and tells how full that batch was."""
        residuals = self.program.residuals(candidate.x)
        crossed = np.flatnonzero(self.members & restriction.crossed(residuals, np.abs(self.program.b)))
        wrong = crossed[positions_of_largest(np.abs(residuals[crossed]), self.batch)]
        is_slack = self.members & (states == OPEN) & (candidate.states == HIGH) & np.isinf(self.program.slopes[0])
        if refix and len(wrong) and len(slack := np.flatnonzero(is_slack)) > self.batch:  # only the nearest stay
            states[slack[positions_of_largest(residuals[slack], len(slack) - self.batch // 2)]] = HIGH
        states[wrong], fullness = OPEN, len(wrong) / self.batch
        self.batch += self.batch // 4 if fullness >= 1 else 0
        return fullness
