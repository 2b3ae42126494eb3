"""The active-set method with block principal pivoting solves a quadratic program exactly, from a good guess."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.features import Features, Method
from cvxc.conic.functions.protocol import ABOVE, ACTIVE, BELOW, WORKING
from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.kkt.augmented import augmented_system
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
    found = _with_one_system(program, guess._replace(states=states), run, min(rounds, _QUICK_ROUNDS))
    if found and (found.converged or not cautious):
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


def _with_one_system(program: Program, guess: Point, run: Run, rounds: int, *, is_warm: bool = False) -> Point | None:
    """The same rounds, far quicker. None if the program is too large, or its active rows contradict each other."""
    rows, (low, high), count, states, seen = program.rows, program.rows.slopes, program.columns, guess.states, set()
    is_diagonal = all(block.function.is_polyhedral or block.function is SQUARED for block in rows.blocks)
    if not is_diagonal or (system := augmented_system(program, run, is_warm=is_warm)) is None:
        return None
    system.prepare(program.P, curvatures := rows.each(lambda block: 2 * block.function.is_smooth * block.weights))
    start, softness, sizes = np.concatenate([guess.x, guess.y]), 1 / curvatures, np.abs(rows.b)

    def next_states(z: Floats) -> Ints:
        crossed = rows.is_polyhedral & has_crossed(states, rows.at(z[:count]), sizes)
        return _moved(states, crossed, excess_of(rows, states, z[count:]))

    for _ in range(rounds if program.P is not None or curvatures.any() else 1):  # A flat program can only cycle.
        run.step("linear systems")
        if not system.factor(np.where(states == ACTIVE, 0, softness)):
            return None
        start[count:] = np.where(states == BELOW, low, np.where(states == ABOVE, high, start[count:]))
        z = start + (step := system.step(program.gradient, rows.b, start))
        seen.add(before := states.tobytes())
        if (after := next_states(z)).tobytes() == before:  # Only an active set that seems right needs its last digits.
            if (exact := system.converge(program.gradient, rows.b, z, step)) is None:
                return None
            if (after := next_states(exact)).tobytes() == before:
                return Point(on_bounds(rows, exact[:count].copy(), states == ACTIVE), exact[count:], states)
        if (states := after).tobytes() in seen:
            break
    return guess._replace(converged=False)


def _warm_seconds(features: Features) -> float | None:
    return _QUICK_ROUNDS * features.pass_seconds if features.is_quadratic and not features.has_cones else None


def _propose(features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    program = features.program
    if start and (found := _with_one_system(program, start, run, _QUICK_ROUNDS, is_warm=True)) and found.converged:
        run.log.did("pivot", "pivoted from the last active set")
        yield from finish(program, found, run)


PIVOTING = Method("pivoting from the last active set", _warm_seconds, _propose)


def _moved(states: Ints, crossed: Mask, excess: Floats) -> Ints:
    return np.where(crossed, ACTIVE, np.where(excess != 0, np.sign(excess), states)).astype(np.int8)
