"""The active-set method with block principal pivoting solves a quadratic program exactly, from a good guess."""

from __future__ import annotations

import numpy as np

from cvxc.conic.functions.protocol import ABOVE, ACTIVE, BELOW, WORKING
from cvxc.conic.kkt.range_space import RangeSpace, range_space
from cvxc.conic.kkt.restriction import Restriction, excess_of, has_crossed, on_bounds, states_at
from cvxc.conic.kkt.system import solve_kkt
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats, Ints, Mask, how_many

_TOGETHER = 2  # Rows that a step meets within this factor of the first become active with it, which saves rounds.
_QUICK_ROUNDS = 12  # Block pivoting ends within a few rounds, or cycles.
_CONSISTENT = 1e-7  # Active rows that miss by more contradict each other, since regularisation alone leaves less.


def pivot(program: Program, guess: Point, run: Run, rounds: int, *, cautious: bool = False) -> Point | None:
    """Fixes every polyhedral row, solves the KKT system, and moves the wrong rows, until there are none.

    All wrong rows move at once, which is quick where there is curvature. If `cautious`, the guess is nearly feasible,
    and a ratio test ends each step at the first kink, which also works where the system is singular. If the rounds run
    out, the best try is given as not converged, since rounding may be all that is wrong with it.
    """
    rows, states, best, fewest, seen = program.rows, guess.states, None, np.inf, set()
    if (is_undecided := rows.is_polyhedral & (states == WORKING)).any():
        states = np.where(is_undecided, states_at(program, rows.at(guess.x)), states)
    if (space := range_space(program, run)) and (found := _in_range_space(program, space, guess.x, states, run)):
        return found
    one_by_one, first = False, np.abs(guess.x)
    before = rows.at(guess.x) if cautious else None
    for _ in range(rounds):
        restriction = Restriction(program, states)
        solved = solve_kkt(restriction.program, restriction.presolve(guess), run)
        if solved is None:
            break
        point = restriction.point(solved)
        residuals, sizes = rows.at(point.x), np.abs(rows.b) + rows.magnitude(np.abs(point.x) + first)
        crossed, excess = restriction.crossed(residuals, sizes), excess_of(rows, restriction.states, point.y)
        wrong = how_many(crossed) + how_many(excess)
        if wrong < fewest:
            best, fewest = point, wrong
        if not wrong:
            is_met = np.abs(residuals) <= _CONSISTENT * sizes
            return point._replace(converged=bool(is_met[rows.is_polyhedral & (restriction.states == ACTIVE)].all()))
        seen.add(states.tobytes())
        if before is not None:
            length = 1.0
            if crossed.any():
                room = np.maximum(restriction.states * before, 0)
                lengths = np.where(crossed, room / (room + np.abs(residuals)), np.inf)
                length = lengths.min()
                crossed, excess = lengths <= _TOGETHER * length, excess * (length > 0.5)
            guess = guess._replace(x=guess.x + length * (point.x - guess.x))
            before = before + length * (residuals - before)
        if one_by_one and excess.any():
            excess = excess * (np.arange(len(excess)) == np.abs(excess).argmax()) * (not crossed.any())
        states = _moved(restriction.states, crossed, excess)
        if states.tobytes() in seen:
            if one_by_one or not cautious:
                break
            one_by_one, seen = True, set()  # At a degenerate vertex, releasing several rows at once can cycle.
    return best and best._replace(converged=False)


def _in_range_space(program: Program, space: RangeSpace, x: Floats, states: Ints, run: Run) -> Point | None:
    """The same rounds on the multipliers alone. It gives up at a cycle, or where the active rows are dependent."""
    rows, (low, high), seen = program.rows, program.rows.slopes, set()
    for _ in range(_QUICK_ROUNDS):
        run.step("linear systems")
        active, y = states == ACTIVE, np.where(states == BELOW, low, np.where(states == ABOVE, high, 0))
        for is_refined in (False, True):  # Only an active set that seems right is worth the second pass.
            x = space.minimiser(x, program.gradient(x) + y @ space.A)
            if (step := space.step(active, space.A @ x + rows.b)) is None:
                return None
            x, y = x + step[0], y + step[1]
            sizes = np.abs(rows.b) + np.abs(space.A) @ np.abs(x)
            crossed, excess = has_crossed(states, space.A @ x + rows.b, sizes), excess_of(rows, states, y)
            if crossed.any() or excess.any():
                break
            if is_refined:
                return Point(on_bounds(rows, x, active), y, states)
        seen.add(states.tobytes())
        if (states := _moved(states, crossed, excess)).tobytes() in seen:
            break
    return None


def _moved(states: Ints, crossed: Mask, excess: Floats) -> Ints:
    return np.where(crossed, ACTIVE, np.where(excess != 0, np.sign(excess), states)).astype(np.int8)
