"""The steps of a solve, the cheapest first, until one gives a verdict that is true of the program as it was given.

Most programs end with the first proposal. The other steps each solve a related program by calling `solve` again:
without its loose bounds, restated where its sums cancel, for feasibility alone, or for a direction of recession.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from cvxc.conic.answer import Answer, Cancellation, Status
from cvxc.conic.judge import Judge
from cvxc.conic.methods.interior_point import InteriorPoint
from cvxc.conic.methods.optimiser import optimise
from cvxc.conic.methods.settle import settle_ray, settled
from cvxc.conic.presolve.basis import is_ill_conditioned
from cvxc.conic.presolve.loose_bounds import without_loose_bounds
from cvxc.conic.presolve.restate import Restatement, restate
from cvxc.conic.program import Program
from cvxc.conic.proposals import Feasibility, Point, Proposal, Ray
from cvxc.conic.recession import recession_program, simplest
from cvxc.conic.run import LimitReached, Log, Run
from cvxc.conic.state import State
from cvxc.conic.verify import cancellation
from cvxc.conic.verify.audit import Written
from cvxc.conic.verify.certificates import final_slope, is_improving_ray
from cvxc.conic.verify.tolerances import NEGLIGIBLE, OUTSIDE, ROUNDING, SWAMPED, USABLE
from cvxc.linalg.arrays import Array

_MOST_RESTATEMENTS = 3  # Each wins back some fourteen digits, and the data have sixteen.


def solve(
    program: Program, run: Run, *, optimize: bool = True, written: Written | None = None, start: State | None = None
) -> Answer:
    program = start.share_maps(program) if start else program
    answer = _Solve(program, run, optimize, written, start.start_for(program) if start else None).answer()
    state = State(answer.verdict.point, [block.A for block in program.rows.blocks]) if answer.verdict else None
    return replace(answer, state=state)


class _Solve:
    def __init__(
        self,
        program: Program,
        run: Run,
        optimize: bool,
        written: Written | None = None,
        start: Point | None = None,
        restatements: int = 0,
    ) -> None:
        self.program, self.run, self.optimize, self.start = program, run, optimize, start
        self.judge, self.restatements = Judge(program, run, written), restatements

    def answer(self) -> Answer:
        interior_point = InteriorPoint(self.program, self.run)
        retries = (self._by(one) or self._as_interior_point() for one in interior_point.retries())
        try:
            return (
                self._without_loose_bounds()
                or self._if_ill_conditioned()
                or self._by_optimiser()
                or self._by(interior_point.first_attempt())
                or self._restated
                or self._as_interior_point()
                or self._if_infeasible()
                or self._if_unattained(np.inf)
                or next(filter(None, retries), None)
                or self._if_unattained(np.inf)
                or self._as_interior_point(is_last_resort=True)
                or self.judge.give_up(Status.STOPPED if self.run.time_left <= 0 else Status.INACCURATE)
            )
        except LimitReached:
            return self.judge.give_up(Status.STOPPED)

    def _related(self, program: Program, *, restated: bool = False, start: Point | None = None) -> Answer:
        return _Solve(program, self.run, self.optimize, None, start, self.restatements + restated).answer()

    # Proposals

    def _by_optimiser(self) -> Answer | None:
        if not self.optimize:
            return None
        answer = self._by(optimise(self.program, self.run, self.start)) or self._if_unattained()
        if answer is None:
            self.run.log.gave_up()
        return answer

    def _by(self, proposals: Iterable[Proposal]) -> Answer | None:
        return self._confirmed(self.judge.first_verified(proposals))

    def _as_interior_point(self, *, is_last_resort: bool = False) -> Answer | None:
        """Without curved cones an exact answer can nearly always be had, so every retry comes first."""
        is_due = is_last_resort or self.program.rows.is_conic.any()
        return self._confirmed(self.judge.best_as_interior_point()) if is_due and self._restatement is None else None

    def _confirmed(self, answer: Answer | None) -> Answer | None:
        """A verified proposal, with whatever else its status needs."""
        if answer and answer.direction is not None:
            return self._unbounded_if_feasible(answer.direction)
        if not answer or not answer.verdict:
            return answer
        doubts = cancellation.doubts(self.program, answer.verdict, self.run.tolerance)
        # Far enough out along a flat direction, a linear cost is lost in the rounding of the curved terms.
        if doubts.of_digits and (ray := self._by(settled(self.program, Ray([answer.verdict.point.x]), self.run))):
            return ray
        restated = self._restated if doubts.of_digits else None
        return restated or (self._if_infeasible() if doubts.of_constants else None) or self._if_unattained() or answer

    # Loose bounds

    def _without_loose_bounds(self) -> Answer | None:
        if (relaxation := without_loose_bounds(self.program)) is None:
            return None
        inner = self._related(relaxation.program, start=self.start and relaxation.presolve(self.start))
        if inner.certificate is not None:
            return replace(inner, certificate=relaxation.dual(inner.certificate, 0.0))
        if inner.verdict is None or inner.direction is not None:
            return None
        answer = self.judge.first_verified([relaxation.point(inner.verdict.point)])
        if inner.cancellation and self.judge.best and self.judge.best.violation <= USABLE:
            return replace(
                answer or self.judge.give_up(Status.INACCURATE), status=inner.status, cancellation=inner.cancellation
            )
        return answer

    # Another origin and basis

    def _if_ill_conditioned(self) -> Answer | None:
        """A wrong proposal could pass in such a basis, so none is asked for."""
        if not is_ill_conditioned(self.program) or self._restatement is None:
            return None
        found = Cancellation(np.nan, self._restatement.dependent)
        return self._restated or replace(self.judge.give_up(Status.INACCURATE), cancellation=found)

    @cached_property
    def _restatement(self) -> Restatement | None:
        trial = self.judge.best.point if self.judge.best else None
        return restate(self.program, trial, self.run) if self.restatements < _MOST_RESTATEMENTS else None

    @cached_property
    def _restated(self) -> Answer | None:
        """The restatement is exact, so what is verified there is true here."""
        if (restatement := self._restatement) is None:
            return None
        inner = self._related(restatement.program, restated=True)
        if inner.certificate is not None:
            y = restatement.dual(inner.certificate, 0.0)
            is_real = cancellation.is_beyond_last_digits(self.program, y, restatement.origin)
            return replace(inner, certificate=y) if is_real else None
        direction = None if inner.direction is None else restatement.primal(inner.direction, 0.0)
        if inner.status is Status.UNBOUNDED:
            return replace(inner, direction=direction)
        if inner.status is Status.STOPPED and inner.verdict is None:
            raise LimitReached
        if inner.verdict is None:
            return None
        answer = self.judge.first_verified(settled(self.program, restatement.point(inner.verdict.point), self.run))
        if direction is not None:
            return replace(self.judge.give_up(Status.INACCURATE), status=Status.INACCURATE, direction=direction)
        if inner.status is Status.STOPPED:
            raise LimitReached
        return self._as_rounded(answer, restatement, inner) if inner.verdict.is_optimal else None

    def _as_rounded(self, answer: Answer | None, restatement: Restatement, inner: Answer) -> Answer | None:
        """The optimum is known, but its entries and the model's sums can only be had rounded."""
        assert inner.verdict
        x = restatement.primal(inner.verdict.point.x, 1.0)
        error = cancellation.rounding_error(self.program, x, restatement.program, inner.verdict)
        found = Cancellation(error, restatement.dependent) if error > self.run.tolerance else None
        if error > SWAMPED or inner.status is not Status.OPTIMAL:
            found = found or inner.cancellation
            return replace(self.judge.give_up(Status.INACCURATE), status=Status.INACCURATE, cancellation=found)
        if answer is None or answer.verdict is None:
            return None
        return Answer(Status.OPTIMAL, replace(answer.verdict, objective=inner.verdict.objective), cancellation=found)

    # Feasibility by itself

    @cached_property
    def _feasibility(self) -> Answer:
        feasibility = Feasibility(self.program)
        answer = _Solve(feasibility.program, self.run, optimize=False, restatements=self.restatements).answer()
        if answer.certificate is None:
            return answer
        return Answer(Status.INFEASIBLE, certificate=feasibility.dual(answer.certificate, 0.0))

    def _if_infeasible(self) -> Answer | None:
        best = self.judge.best
        if not self.program.has_objective or (best and best.worst_row is None and not best.is_optimal):
            return None
        return self._feasibility if self._feasibility.status is Status.INFEASIBLE else None

    def _unbounded_if_feasible(self, direction: Array) -> Answer:
        if (status := self._feasibility.status) is Status.INFEASIBLE:
            return self._feasibility
        direction = simplest(direction, self.program.c * direction >= 0, partial(is_improving_ray, self.program))
        statuses = {Status.OPTIMAL: Status.UNBOUNDED, Status.STOPPED: Status.STOPPED}
        return Answer(statuses.get(status, Status.FAILED), direction=direction)

    # Whether an optimum exists

    def _if_unattained(self, share: float = NEGLIGIBLE) -> Answer | None:
        """Rows may run off if their multipliers are worth no more than this share of the objective's terms."""
        best, program = self.judge.best, self.program
        if best is None or best.violation > USABLE or not program.has_objective:
            return None
        scale = abs(best.objective - program.offset) + best.rounding / ROUNDING
        if (recession := recession_program(program, best.point, share * scale if scale else share)) is None:
            return None
        inner = _Solve(recession.program, replace(self.run, tolerance=OUTSIDE, log=Log()), self.optimize).answer()
        if inner.status is Status.STOPPED:
            raise LimitReached
        if inner.verdict is None:
            return None
        rough = recession.primal(inner.verdict.point.x, 0.0)
        for direction in chain([rough], settle_ray(program, rough, self.run)):
            slope, uncertainty = final_slope(program, direction)
            if slope < -uncertainty:
                return self._unbounded_if_feasible(direction)
            if slope <= uncertainty and (best.worst_row is None or self._feasibility.status is Status.OPTIMAL):
                return replace(self.judge.give_up(Status.INACCURATE), status=Status.INACCURATE, direction=direction)
        return None
