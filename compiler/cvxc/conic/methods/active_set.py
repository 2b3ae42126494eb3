"""A quadratic program with kinks, solved exactly from a guess of which rows are at their kinks."""

from __future__ import annotations

import numpy as np

from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.kkt.system import solve_linear
from cvxc.conic.program import HELD, Candidate, Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import how_many

_TOGETHER = 2  # rows that a step meets within this factor of the first are held along with it


def pivot(program: Program, guess: Candidate, run: Run, rounds: int, *, cautious: bool = False) -> Candidate | None:
    """Fix every kinked row, solve the linear system, and move the wrong rows, until there are none.

    All wrong rows move at once, which is quick where there is curvature. If `cautious`, the guess is nearly feasible,
    and a step ends at the first kink that it meets, which also works where the system is singular. If the rounds run
    out, the best try is given as unsettled, since rounding may be all that is wrong with it.
    """
    states, best, fewest, seen = guess.states, None, np.inf, set()
    one_by_one, first = False, np.abs(guess.x)
    before = program.residuals(guess.x) if cautious else None
    for _ in range(rounds):
        restriction = Restriction(program, states)
        solved = solve_linear(restriction.program, restriction.narrowed(guess), run)
        if solved is None:
            break
        candidate = restriction.widened(solved)
        residuals = program.residuals(candidate.x)
        sizes = np.abs(program.b) + program.magnitude(np.abs(candidate.x) + first)
        crossed, excess = restriction.crossed(residuals, sizes), restriction.excess(candidate.y)
        wrong = how_many(crossed) + how_many(excess)
        if wrong < fewest:
            best, fewest = candidate, wrong
        if not wrong:
            is_consistent = (np.abs(residuals) <= 1e-7 * sizes)[program.kinked & (restriction.states == HELD)].all()
            return candidate._replace(settled=bool(is_consistent))
        seen.add(states.tobytes())
        if before is not None:
            length = 1.0
            if crossed.any():
                room = np.maximum(restriction.states * before, 0)
                lengths = np.where(crossed, room / (room + np.abs(residuals)), np.inf)
                length = lengths.min()
                crossed, excess = lengths <= _TOGETHER * length, excess * (length > 0.5)
            guess = guess._replace(x=guess.x + length * (candidate.x - guess.x))
            before = before + length * (residuals - before)
        if one_by_one and excess.any():
            excess = excess * (np.arange(len(excess)) == np.abs(excess).argmax()) * (not crossed.any())
        states = np.where(crossed, HELD, np.where(excess != 0, np.sign(excess), restriction.states)).astype(np.int8)
        if states.tobytes() in seen:
            if one_by_one or not cautious:
                break
            one_by_one, seen = True, set()  # at a degenerate vertex, releasing several rows at once can cycle
    return best and best._replace(settled=False)
