"""Working sets: solve with most rows on one side of their kinks and most columns on a bound, and release the wrong."""

from __future__ import annotations

import numpy as np

from cvxc.arrays import Array, ratio
from cvxc.conic.cones import Nonnegative
from cvxc.conic.descent import descend, suits_descent
from cvxc.conic.program import HELD, HIGH, LOW, OPEN, Block, Candidate, Kinked, Program
from cvxc.conic.restrict import Restriction, states_at
from cvxc.conic.run import Run
from cvxc.conic.smoothing import smoothed_solution
from cvxc.conic.subproblem import Infeasible, Unbounded, origin, solve_subproblem

_FEWEST = 300  # rows or columns that are worth a working set
_ROUNDS = 60
_REFIXING = 25  # rounds in which open rows may be fixed again; after them the set only grows, so it cannot cycle


class WorkingSet:
    def __init__(self, program: Program, run: Run) -> None:
        self.program, self.run = program, run
        self.start = origin(program)
        self.is_bound = (program.bounds[0] >= 0) & ~(np.isinf(program.slopes[0]) & np.isinf(program.slopes[1]))
        self.tall = self._tall_blocks()
        self.is_tall = program.by_row(lambda block: block in self.tall, bool)
        self.is_bound &= ~self.is_tall
        self.fixable = self._fixable_columns()
        if not self.fixable.any():
            self.is_bound[:] = False
        self.batch = 0  # how many rows to release at once

    @property
    def is_worthwhile(self) -> bool:
        return bool(self.tall) or bool(self.fixable.any())

    def _tall_blocks(self) -> list[Block]:
        kinked = [block for block in self.program.blocks if isinstance(block.function, Kinked | Nonnegative)]
        return [block for block in kinked if len(block.b) >= max(_FEWEST, 6 * len(block.A.used_columns))]

    def _fixable_columns(self) -> Array:
        """Those with a kink at or nearest to zero, if there are many and either they or their coupling is dense."""
        program = self.program
        fixable = np.zeros(program.columns, bool)
        fixable[program.bounds[0][self.is_bound & (self.start.states == HELD)]] = True
        count = np.count_nonzero(fixable)
        coupling = sum(
            block.A.entries for block, rows in program.parts if not self.is_bound[rows].all() and block not in self.tall
        )
        coupling += 0 if program.P is None else program.P.size
        is_wide = count >= 4 * np.count_nonzero(~self.is_bound & ~self.is_tall & (program.bounds[0] < 0))
        is_worthwhile = count >= _FEWEST and 2 * count > program.columns and coupling > (2 if is_wide else 10) * count
        return fixable & is_worthwhile

    def solve(self) -> Candidate | None:
        """None if it stalls, or grows so large that the whole program would cost little more."""
        program, candidate = self.program, self.start
        if (first := self._first_states()) is None:
            return None
        states, candidate = first
        polish, spent = False, 0.0
        for count in range(_ROUNDS):
            self.run.step("working sets")
            restriction = Restriction(program, states)
            small = restriction.program
            spent += (
                self.is_tall[restriction.rows].sum() / self.is_tall.sum()
                if self.tall
                else (small.entries / program.entries) ** 1.5
            )
            if spent > (1 if count else 0.5):
                return None
            guess = restriction.narrowed(candidate)
            guess = guess._replace(states=np.where(small.smooth, OPEN, candidate.states[restriction.rows]))
            try:
                solved = solve_subproblem(small, guess, self.run, polish=polish)
            except (Infeasible, Unbounded) as claim:
                if (states := self._after_failure(restriction, claim, candidate)) is None:
                    return None
                continue
            if solved is None or solved.escapes:
                return solved and restriction.widened(solved)
            candidate = restriction.widened(solved)
            wrong = self._wrong(restriction, candidate)
            if not len(wrong) and (polish or solved.settled):
                self._report(restriction)
                return candidate
            polish = polish or 4 * len(wrong) <= self.batch
            states = self._next_states(restriction, candidate, wrong, refix=count < _REFIXING)
        return None

    def _first_states(self) -> tuple[Array, Candidate] | None:
        program, candidate = self.program, self.start
        states = np.where(self.is_bound, candidate.states, OPEN).astype(np.int8)
        if self.fixable.any() and suits_descent(program):
            return self._from_descent()
        if self.fixable.any():
            self.batch = 20
            blocked = ~self.is_bound & (
                (candidate.states == OPEN) & ~program.smooth
                | (candidate.states == HELD) & (program.b != 0)
                | program.has_domain
            )
            if blocked.any():  # zero is no start, so some columns must be free
                self.batch = int(np.clip(np.count_nonzero(blocked), 40, 100))
                self._open_columns(states, self._promising(self.batch))
        else:
            self._open_columns(states, np.arange(program.columns))
        if self.tall:
            width = max(len(block.A.used_columns) for block in self.tall)
            self.batch = max(self.batch, 2 * width, 30)
            states[self.is_tall] = HIGH
            for block, rows in program.parts:
                if block in self.tall and block.weights is None:
                    states[rows][_spaced(len(block.b), 2 * self.batch)] = OPEN
            if losses := [block for block in self.tall if block.weights is not None]:
                return self._with_losses(states, losses)
        return states, candidate

    def _from_descent(self) -> tuple[Array, Candidate]:
        """The columns that gradient steps leave on a bound stay there."""
        program, x = self.program, descend(self.program, self.run)
        residuals = program.residuals(x)
        sides = states_at(program, np.where(np.abs(residuals) <= 1e-12 * np.abs(program.b), 0, residuals))
        resting = self.is_bound & (sides == HELD)
        self.batch = max(20, (program.columns - np.count_nonzero(resting)) // 4)
        return np.where(resting, HELD, OPEN).astype(np.int8), Candidate(x, np.zeros(program.rows), sides)

    def _with_losses(self, states: Array, losses: list[Block]) -> tuple[Array, Candidate] | None:
        """The rows nearest to their kinks in a smoothed solution stay open, and the others keep their sides."""
        program, is_loss = self.program, self.is_tall & np.isfinite(self.program.slopes[0])
        others = Restriction(program, np.where(self.is_tall & ~is_loss, states, OPEN))
        kept = [block for block in others.program.blocks if block in losses]
        try:
            smoothed = smoothed_solution(others.program, kept, origin(others.program), 3 * self.batch // 2, self.run)
        except (Infeasible, Unbounded):
            return None
        if smoothed is None:
            return None
        candidate = others.widened(smoothed)
        residuals = program.residuals(candidate.x)
        states[is_loss] = np.where(residuals[is_loss] > 0, HIGH, LOW)
        states[self.is_bound] = OPEN
        self._open_nearest(states, residuals, 2 * self.batch)
        return states, candidate._replace(states=np.where(is_loss, states_at(program, residuals), candidate.states))

    def _open_nearest(self, states: Array, residuals: Array, count: int) -> None:
        rows = np.flatnonzero(self.is_tall & (states != OPEN))
        states[rows[_largest(-np.abs(residuals[rows]), count)]] = OPEN

    def _open_columns(self, states: Array, columns: Array) -> None:
        chosen = np.zeros(self.program.columns, bool)
        chosen[columns] = True
        states[self.is_bound & (chosen | ~self.fixable)[self.program.bounds[0]]] = OPEN

    def _promising(self, count: int) -> Array:
        """The columns that weigh most in their rows, and some from everywhere, in case those are all alike."""
        program, columns = self.program, np.flatnonzero(self.fixable)
        totals = program.magnitude(np.ones(program.columns))
        weights = program.adjoint_magnitude(np.where(self.is_bound | (totals == 0), 0, ratio(np.ones(1), totals)))
        return columns[np.union1d(_largest(weights[columns], count), _spaced(len(columns), count // 3))]

    def _wrong(self, restriction: Restriction, candidate: Candidate) -> Array:
        """The fixed rows that most need to be released."""
        program, is_fixed = self.program, restriction.states != OPEN
        residuals = program.residuals(candidate.x) if self.tall else np.zeros(program.rows)
        crossed, excess = restriction.wrong_rows(candidate, residuals, np.abs(program.b))
        rows, held = np.flatnonzero(crossed), np.flatnonzero(is_fixed & (excess != 0))
        prices = np.abs(excess[held] * program.bounds[1][held])
        if len(held) and any(program.curved_cones()):  # an interior point's multipliers are only so accurate
            noise = self.run.tolerance / 10 if candidate.settled else 1e-4
            real = prices > noise * program.adjoint_magnitude(np.abs(candidate.y))[program.bounds[0][held]]
            held, prices = held[real], prices[real]
        return np.concatenate(
            [rows[_largest(np.abs(residuals[rows]), self.batch)], held[_mostly_largest(prices, self.batch)]]
        )

    def _next_states(self, restriction: Restriction, candidate: Candidate, wrong: Array, *, refix: bool) -> Array:
        states, columns = restriction.states.copy(), self.program.bounds[0]
        if self.fixable.any():
            if refix and len(wrong):
                resting = np.flatnonzero(
                    self.is_bound & (states == OPEN) & (candidate.states == HELD) & self.fixable[columns]
                )
                # In a cone program the nearest stay open, which keeps the prices from swinging.
                spare = self.batch if any(self.program.curved_cones()) or not self.program.smooth.any() else 0
                low, high = (part[resting] for part in self.program.slopes)
                margins = np.minimum(candidate.y[resting] - low, high - candidate.y[resting]) * np.abs(
                    self.program.bounds[1][resting]
                )
                states[resting[_largest(margins, len(resting) - spare)]] = HELD
            moving = np.count_nonzero(restriction.free) - np.count_nonzero(candidate.states[restriction.rows] == HELD)
            self.batch = max(self.batch, moving)
            self._open_columns(states, columns[wrong[self.is_bound[wrong]]])
        if refix and len(wrong):  # of the inequalities that turned out slack, only the nearest stay
            slack = np.flatnonzero(
                self.is_tall & (states == OPEN) & (candidate.states == HIGH) & np.isinf(self.program.slopes[0])
            )
            if len(slack) > self.batch:
                states[slack[_largest(self.program.residuals(candidate.x)[slack], len(slack) - self.batch // 2)]] = HIGH
        states[wrong] = OPEN
        if len(wrong) >= self.batch and self.tall:
            self.batch += self.batch // 4
        return states

    def _after_failure(self, restriction: Restriction, claim: Exception, candidate: Candidate) -> Array:
        """Unbounded means nothing while rows are fixed, nor infeasible while columns are: the set is too small."""
        program, states = self.program, restriction.states.copy()
        if isinstance(claim, Unbounded):
            if not (self.is_tall & (states != OPEN)).any():
                return None
            count = np.count_nonzero(self.is_tall & (states == OPEN))
            if candidate.x.any():
                self._open_nearest(states, program.residuals(candidate.x), count)
            else:
                rows = np.flatnonzero(self.is_tall & (states != OPEN))
                states[rows[_spaced(len(rows), count)]] = OPEN
            return states
        assert isinstance(claim, Infeasible)
        proofs = [restriction.widened_proof(y) for y in claim.certificates]
        wrong = np.flatnonzero(
            (states == HELD) & ((proofs[1] > 0) | np.isfinite(program.slopes[0]) & (proofs[1] != 0)) & self.is_bound
        )
        if not len(wrong):
            raise Infeasible(proofs)
        self.batch *= 2
        chosen = wrong[_largest(np.abs(proofs[1] * program.bounds[1])[wrong], self.batch)]
        self._open_columns(states, program.bounds[0][chosen])
        return states

    def _report(self, restriction: Restriction) -> None:
        if self.tall:
            kept, total = np.count_nonzero(self.is_tall[restriction.rows]), np.count_nonzero(self.is_tall)
            self.run.methods["rows"] = f"a working set of {kept:,} of {total:,} rows"
        if self.fixable.any():
            kept, total = restriction.program.columns, self.program.columns
            self.run.methods["columns"] = f"a working set of {kept:,} of {total:,} columns"


def _largest(scores: Array, count: int) -> Array:
    return np.arange(len(scores)) if len(scores) <= count else np.argpartition(-scores, max(0, count))[: max(0, count)]


def _mostly_largest(scores: Array, count: int) -> Array:
    """With some from further down, since on a fine grid the very largest are all neighbours."""
    ranked = _largest(scores, 100 * count)
    ranked = ranked[np.argsort(-scores[ranked])]
    if len(ranked) <= count:
        return ranked
    return ranked[
        np.union1d(np.arange(3 * count // 4), np.geomspace(3 * count / 4, len(ranked) - 1, count // 2).astype(int))
    ]


def _spaced(size: int, count: int) -> Array:
    return np.linspace(0, size - 1, min(size, max(1, count))).astype(np.intp)
