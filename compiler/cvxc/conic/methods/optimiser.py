"""The optimiser solves a few small programs in place of one large one: presolve, then working sets, then Newton."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cvxc.conic.backend.clarabel import TooLarge
from cvxc.conic.functions.protocol import WORKING
from cvxc.conic.kkt.restriction import states_at
from cvxc.conic.matrix_free.admm import admm
from cvxc.conic.matrix_free.dual_newton import by_dual_newton
from cvxc.conic.matrix_free.lagrangian import by_composite
from cvxc.conic.methods import plan
from cvxc.conic.methods.polish import finish
from cvxc.conic.methods.settle import settle_point, settled
from cvxc.conic.methods.subproblem import OverBudget, Subproblems, cold_start
from cvxc.conic.methods.working_set import by_working_sets
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.run import Run
from cvxc.linalg.arrays import EPSILON

_MOST_TRANSFORMS = 8  # Each one reads the whole program, so a model with many tall norms must not pay for each.


class Optimiser:
    """It proposes nothing if the program has no structure to use, or if a method stalls."""

    def __init__(self, program: Program, run: Run, start: Point | None) -> None:
        self.program, self.run, self.start = program, run, start
        self._was_cut_short = False

    def by_admm(self) -> Iterator[Proposal]:
        program, run = self.program, self.run
        if steps := plan.admm_steps(program, has_deadline=run.deadline < np.inf):
            run.log.did("admm", "ADMM steps for the large semidefinite cones")
            for found, targets in admm(program, run, steps):
                yield from (
                    islice(settle_point(program, found, run, targets), 1)
                    if isinstance(found, Point)
                    else settled(program, found, run)
                )

    def within_budget(self) -> Iterator[Proposal]:
        program = self.program
        return self._propose(plan.BUDGET * plan.cone_seconds(program) if program.rows.has_cone_form else np.inf)

    def to_the_end(self) -> Iterator[Proposal]:
        """Where Clarabel has failed, as it does far out on an exponential, the budget no longer matters."""
        return self._propose(np.inf) if self._was_cut_short else iter(())

    def _propose(self, budget: float) -> Iterator[Proposal]:
        try:
            found = _solve(self.program, Subproblems(self.run, budget), self.start, 0)
        except (TooLarge, OverBudget) as error:
            self._was_cut_short, found = isinstance(error, OverBudget), None
        if found:
            yield from finish(self.program, found, self.run)


def _solve(program: Program, subproblems: Subproblems, start: Point | None, depth: int) -> Proposal | None:
    run = subproblems.run
    if (term := plan.term_for_dual_newton(program)) and (point := by_dual_newton(program, term, run)):
        run.log.did("dual", "Newton steps on the multipliers")
        return point
    if plan.suits_composite(program) and (point := by_composite(program, run, start)):
        run.log.did("composite", "proximal gradient and Newton steps, by conjugate gradients")
        return point if point.converged else next(settle_point(program, point, run), point)._replace(converged=True)
    if depth < _MOST_TRANSFORMS and (transform := plan.presolve(program)):
        run.log.did(f"transform {depth}", transform.summary)
        found = _solve(transform.program, subproblems, start and transform.presolve(start), depth + 1)
        return found and transform.postsolve(found)
    start = start and _with_states(program, start)
    try:
        if found := _by_generation(program, subproblems, start):
            return found
    except OverBudget:
        if not plan.suits_newton(program):
            raise
        subproblems = Subproblems(run, plan.BUDGET * plan.cone_seconds(program) / 2)  # A Gram matrix may still pay.
    if depth or plan.is_linear_system(program) or plan.suits_newton(program):
        return subproblems.solve(program, start or cold_start(program))
    return None


def _by_generation(program: Program, subproblems: Subproblems, start: Point | None) -> Proposal | None:
    split = plan.split_for_generation(program)
    if split and (found := by_working_sets(split.program, subproblems, start and split.presolve(start))):
        subproblems.run.log.did("split", split.summary)
        return split.postsolve(found)
    return by_working_sets(program, subproblems, start)


def _with_states(program: Program, start: Point) -> Point:
    """Polyhedral rows whose states were not kept, or were lost in presolve, are placed by their residuals."""
    rows = program.rows
    if not (rows.is_polyhedral & (start.states == WORKING)).any():
        return start._replace(states=np.where(rows.is_polyhedral, start.states, WORKING).astype(np.int8))
    residuals, sizes = rows.at(start.x), np.abs(rows.b) + rows.magnitude(np.abs(start.x))
    seen = states_at(program, np.where(np.abs(residuals) <= np.sqrt(EPSILON) * sizes, 0, residuals))
    return start._replace(states=np.where(rows.is_polyhedral & (start.states != WORKING), start.states, seen))
