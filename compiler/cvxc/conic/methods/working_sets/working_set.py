"""Row and column generation fix most rows to a piece and most columns to a bound, solve, and free the wrong ones."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.features import LEAST_CONE_SECONDS, QUICK, Features, Method, factor_seconds, gram_seconds
from cvxc.conic.functions.protocol import ABOVE, ACTIVE, WORKING
from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.methods.subproblem import Subproblems, cold_start
from cvxc.conic.methods.working_sets.column_generation import ColumnGeneration, resting_columns
from cvxc.conic.methods.working_sets.row_generation import RowGeneration, tall_blocks
from cvxc.conic.program import Program
from cvxc.conic.proposals import Farkas, Point, Proposal, Ray
from cvxc.conic.refinement import finish
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Ints, Mask

_ROUNDS = 60  # The budget ends nearly every stall first; this ends those whose rounds cost next to nothing.
_REFIXING = 25  # Only in so many rounds may working rows be fixed again. Then the set only grows, so it cannot cycle.
_ROUGH = 1e-4  # While many rows are still entering, Newton's method stops at this gain.
_NEARLY_DONE = 1 / 4  # Once a batch is no fuller than this, the next round is likely the last, and is solved exactly.
_SMOOTHING_STEPS = 15  # Smoothing takes about so many Newton steps, and most of them update a Gram matrix.
_USUAL_ROUNDS = 10  # Generation takes four rounds or more, each of which costs a few of the tiniest cone programs.
_COLUMNS_IN_CONES = (
    400  # Without curvature, or beside a cone, every round goes to Clarabel, with about so many columns in all.
)


def _seconds(features: Features) -> float | None:
    program = features.program
    if max(program.columns, len(program.rows)) < QUICK:
        return None
    rounds = _USUAL_ROUNDS * (LEAST_CONE_SECONDS + features.pass_seconds)
    if blocks := tall_blocks(program):
        if losses := [block for block in blocks if not block.function.is_indicator]:
            step = sum(gram_seconds(block.A) for block in losses) + factor_seconds(program.columns)
            return LEAST_CONE_SECONDS + _SMOOTHING_STEPS * (step + features.pass_seconds)
        return 2 * rounds
    if resting_columns(features, np.zeros(len(program.rows), bool)).any():
        # A set may grow to half as many columns as a term has rows, and each round forms their Gram matrix.
        grams = sum(
            gram_seconds(one.A) * min(1, len(one.b) / program.columns) ** 2 / 4 for one in features.coupled_terms
        )
        in_cones = (
            (features.has_cones or (not features.terms and program.P is None))
            * features.cone_seconds
            * _COLUMNS_IN_CONES
            / program.columns
        )
        return _USUAL_ROUNDS * (LEAST_CONE_SECONDS / 4 + 3 * features.pass_seconds + grams) + in_cones
    return None


def _propose(features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    if found := _by_working_sets(features.program, Subproblems(run), start):
        yield from finish(features.program, found, run)


WORKING_SETS = Method("working sets of rows and columns", _seconds, _propose, outlasts_clarabel=True)


def _by_working_sets(program: Program, subproblems: Subproblems, start: Point | None) -> Proposal | None:
    """None if the program has neither many rows nor many columns to spare, or if the sets stall or grow too large."""
    run, rows = subproblems.run, RowGeneration(program, subproblems)
    columns = ColumnGeneration(program, run, rows.members)
    if not (sets := [one for one in (columns, rows) if one.members.any()]):
        return None
    states, point = np.full(len(program.rows), WORKING, np.int8), start or cold_start(program)
    for one in sets:
        if (started := one.start(states, point, is_warm=start is not None)) is None:
            return None
        point = started
    if rows.tied:
        run.log.did("ties", "smoothing found the rows that are tied at their kinks")
        return rows.tied
    exactly, spent = False, 0.0
    for count in range(_ROUNDS):
        run.step("working sets")
        is_idle = _idle_rows(program, states, point, rows.members)
        restriction = Restriction(program, np.where(is_idle, ABOVE, states))
        spent += sets[-1].cost(restriction)
        if spent > (1 if count else 0.5):  # All rounds together may cost what the whole program does.
            return None
        guess, states = restriction.presolve(point), np.where(is_idle, WORKING, restriction.states)
        found = subproblems.solve(restriction.program, guess, exactly=exactly, rough=0 if exactly else _ROUGH)
        if found is None:
            return None
        found = restriction.postsolve(found)
        if isinstance(found, Farkas):  # A certificate proves nothing while columns are left out.
            if not columns.widen(states, found.versions[-1]):
                return found
        elif isinstance(found, Ray):  # A ray proves nothing while rows are left out.
            if found.reached or not rows.widen(states, point):
                return found
        else:
            point = found
            fullness = max(one.release(states, restriction, point, refix=count < _REFIXING) for one in sets)
            if not fullness and (exactly or point.converged):
                for one in sets[::-1]:
                    run.log.did(type(one).__name__, one.summary(restriction))
                return point
            exactly = exactly or fullness <= _NEARLY_DONE
    return None


def _idle_rows(program: Program, states: Ints, point: Point, taken: Mask) -> Mask:
    """The inequalities that hold and have no free column in this round, but for those that row generation has taken."""
    rows, (columns, _) = program.rows, program.rows.singletons
    could_be: Mask = (states == WORKING) & (columns < 0) & rows.is_inequality & ~taken
    if not could_be.any():
        return could_be
    is_free = np.ones(program.columns)
    is_free[columns[(states == ACTIVE) & (columns >= 0)]] = 0
    for block, part in rows.parts:
        if could_be[part].any():
            could_be[part] &= (block.A.magnitude(is_free) == 0) & (block.A @ point.x + block.b > 0)
    return could_be
