"""The optimiser solves a few small programs in place of one large one: presolve, then working sets, then Newton."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.backend.clarabel import TooLarge
from cvxc.conic.function import WORKING
from cvxc.conic.kkt.restriction import states_at
from cvxc.conic.methods import plan
from cvxc.conic.methods.polish import finish
from cvxc.conic.methods.subproblem import Subproblems, cold_start
from cvxc.conic.methods.working_set import by_working_sets
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.run import Run
from cvxc.linalg.arrays import EPSILON

_MOST_TRANSFORMS = 8  # Each one reads the whole program, so a model with many tall norms must not pay for each.


def optimise(program: Program, run: Run, start: Point | None) -> Iterator[Proposal]:
    """It yields nothing if the program has no structure to use, or if a method stalls."""
    try:
        found = _solve(program, Subproblems(run), start, 0)
    except TooLarge:
        return
    if found:
        yield from finish(program, found, run)


def _solve(program: Program, subproblems: Subproblems, start: Point | None, depth: int) -> Proposal | None:
    if depth < _MOST_TRANSFORMS and (transform := plan.presolve(program)):
        subproblems.run.log.did(f"transform {depth}", transform.summary)
        found = _solve(transform.program, subproblems, start and transform.presolve(start), depth + 1)
        return found and transform.postsolve(found)
    start = start and _with_states(program, start)
    if found := by_working_sets(program, subproblems, start):
        return found
    if depth or plan.is_linear_system(program) or plan.suits_newton(program):
        return subproblems.solve(program, start or cold_start(program))
    return None


def _with_states(program: Program, start: Point) -> Point:
    """Polyhedral rows whose states were not kept, or were lost in presolve, are placed by their residuals."""
    rows = program.rows
    residuals, sizes = rows.at(start.x), np.abs(rows.b) + rows.magnitude(np.abs(start.x))
    seen = states_at(program, np.where(np.abs(residuals) <= np.sqrt(EPSILON) * sizes, 0, residuals))
    return start._replace(states=np.where(rows.is_polyhedral & (start.states != WORKING), start.states, seen))
