"""A quadratic program with kinks, solved exactly from a guess of which rows are at their kinks."""

from __future__ import annotations

import numpy as np

from cvxc.conic.linear import solve_linear
from cvxc.conic.program import HELD, Candidate, Program
from cvxc.conic.restrict import Restriction
from cvxc.conic.run import Run


def pivot(program: Program, guess: Candidate, run: Run, rounds: int) -> Candidate | None:
    """Fix every kinked row, solve the linear system, and move the wrong rows; None unless that settles.

    If the rounds run out while few rows are wrong, the best try is given anyway, since rounding may be their cause.
    """
    states, best, fewest, seen = guess.states, None, np.inf, set()
    for _ in range(rounds):
        restriction = Restriction(program, states)
        solved = solve_linear(restriction.program, restriction.narrowed(guess), run)
        if solved is None:
            break
        candidate = restriction.widened(solved)
        residuals = program.residuals(candidate.x)
        sizes = np.abs(program.b) + program.magnitude(np.abs(candidate.x))
        crossed, excess = restriction.wrong_rows(candidate, residuals, sizes)
        unmet = (restriction.states == HELD) & (np.abs(residuals) > 1e-8 * (sizes + program.magnitude(np.abs(guess.x))))
        wrong = np.count_nonzero(crossed) + np.count_nonzero(excess)
        if not wrong:
            return None if unmet.any() else candidate
        if wrong < fewest and not unmet.any():
            best, fewest = candidate, wrong
        seen.add(states.tobytes())
        states = np.where(crossed != 0, HELD, np.where(excess != 0, np.sign(excess), restriction.states)).astype(
            np.int8
        )
        if states.tobytes() in seen:
            break
    return best and best._replace(settled=False)
