"""The active-set method with block principal pivoting solves a quadratic program exactly, from a good guess."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.features import Features, Method
from cvxc.conic.functions.protocol import ACTIVE, BELOW, WORKING
from cvxc.conic.kkt.active import ActiveSetSystem, active_set_system
from cvxc.conic.kkt.restriction import Restriction, excess_of, has_crossed, on_bounds, states_at
from cvxc.conic.kkt.system import solve_kkt
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.refinement import finish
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
    system = active_set_system(program, run, is_warm=False) if program.P is not None or rows.is_smooth.any() else None
    if system and (found := _with_one_matrix(program, system, guess._replace(states=states), run)):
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


def _with_one_matrix(program: Program, system: ActiveSetSystem, guess: Point, run: Run) -> Point | None:
    """The same rounds, far quicker. It gives up at a cycle, or where the active rows are dependent."""
    rows, (low, high), count, states, seen = program.rows, program.rows.slopes, program.columns, guess.states, set()
    system.prepare(program)
    start = np.append(guess.x, guess.y)
    for _ in range(_QUICK_ROUNDS):
        run.step("linear systems")
        is_free = (states == ACTIVE) | rows.is_smooth
        if not system.factor(is_free):
            return None
        start[count:] = np.where(is_free, start[count:], np.where(states == BELOW, low, high))
        z, moved = system.improve(start)
        # Only an active set that seems right is worth its last digits.
        crossed, excess = (
            has_crossed(states, system.residuals(z), np.abs(rows.b)) & ~is_free,
            excess_of(rows, states, z[count:]),
        )
        if not (crossed.any() or excess.any()):
            if (exact := system.converge(z, moved)) is None:
                return None
            x, y = on_bounds(rows, exact[:count], states == ACTIVE), exact[count:]
            crossed, excess = (
                has_crossed(states, system.residuals(exact), np.abs(rows.b)) & ~is_free,
                excess_of(rows, states, y),
            )
            if not (crossed.any() or excess.any()):
                return Point(x, y, states)
        seen.add(states.tobytes())
        if (states := _moved(states, crossed, excess)).tobytes() in seen:
            break
    return None


def _warm_seconds(features: Features) -> float | None:
    return _QUICK_ROUNDS * features.pass_seconds if features.is_quadratic and not features.has_cones else None


def _propose(features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    program = features.program
    system = active_set_system(program, run, is_warm=True) if start else None
    if system and start and (found := _with_one_matrix(program, system, start, run)):
        run.log.did("pivot", "pivoted from the last active set")
        yield from finish(program, found, run)


PIVOTING = Method("pivoting from the last active set", _warm_seconds, _propose)


def _moved(states: Ints, crossed: Mask, excess: Floats) -> Ints:
    return np.where(crossed, ACTIVE, np.where(excess != 0, np.sign(excess), states)).astype(np.int8)
