"""One loop over proposals: the methods yield them, the most promising first, until one verifies or time is up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from cvxc.conic.methods.interior_point import interior_point, refine
from cvxc.conic.methods.optimiser import optimise
from cvxc.conic.program import Program
from cvxc.conic.proposals import Farkas, Feasibility, Point, Proposal, Ray
from cvxc.conic.run import LimitReached, Run
from cvxc.conic.state import State
from cvxc.conic.verify import attainment, certificates
from cvxc.conic.verify.audit import Written
from cvxc.conic.verify.optimality import Verdict, verify
from cvxc.conic.verify.tolerances import USABLE
from cvxc.linalg.arrays import Array


class Status(StrEnum):
    OPTIMAL = "optimal"
    INACCURATE = "inaccurate"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    STOPPED = "stopped"
    FAILED = "failed"


@dataclass(frozen=True)
class Answer:
    status: Status
    verdict: Verdict | None = None  # of the best point
    certificate: Array | None = None  # multipliers that prove infeasibility
    direction: Array | None = None  # along which the objective keeps improving
    state: State | None = None


def solve(
    program: Program, run: Run, *, optimize: bool = True, written: Written | None = None, start: State | None = None
) -> Answer:
    program = start.share_maps(program) if start else program
    judge = _Judge(program, run, written)
    proposals = _propose(program, run, optimize, start.start_for(program) if start else None)
    try:
        answer = judge.first_verified(proposals)
        if answer is None and judge.best and judge.best.is_optimal:
            answer = judge.first_verified(refine(program, judge.best.point.x, run))
        answer = answer or judge.fallback(Status.STOPPED if run.time_left <= 0 else Status.INACCURATE)
    except LimitReached:
        answer = judge.fallback(Status.STOPPED)
    state = State(answer.verdict.point, [block.A for block in program.rows.blocks]) if answer.verdict else None
    return replace(answer, state=state)


def _propose(program: Program, run: Run, optimize: bool, start: Point | None) -> Iterator[Proposal]:
    if optimize:
        yield from optimise(program, run, start)
        run.log.gave_up()
    yield from interior_point(program, run)


class _Judge:
    """Puts each proposal to the verifier, and keeps the best point among those that fail."""

    def __init__(self, program: Program, run: Run, written: Written | None) -> None:
        self.program, self.run, self.written = program, run, written
        self.best: Verdict | None = None

    def first_verified(self, proposals: Iterable[Proposal]) -> Answer | None:
        """It also stops, with no answer, at a point whose objective only passes as zero."""
        for proposal in proposals:
            best = self.best
            if isinstance(proposal, Point):
                answer = self._point(proposal)
            else:
                answer = self._farkas(proposal) if isinstance(proposal, Farkas) else self._ray(proposal)
            if answer or (self.best and self.best is not best and self.best.is_optimal):
                return answer
        return None

    def _point(self, point: Point) -> Answer | None:
        program, verdict = self.program, verify(self.program, point, self.run, self.written)
        is_curved = program.P is not None or program.rows.is_smooth.any()
        if verdict.is_optimal and is_curved and program.c @ point.x < -abs(verdict.objective - program.offset) / 2:
            # Far enough out along a flat direction, a linear cost is lost in the rounding of the curved terms.
            answer = self._ray(Ray(list(certificates.denoise_direction(program, point.x))))
            if answer:
                return answer
        if verdict.is_optimal and not verdict.near_zero:
            return Answer(Status.OPTIMAL, verdict)
        if self.best is None or _rank(verdict) < _rank(self.best):
            self.best = verdict
        return None

    def _farkas(self, claim: Farkas) -> Answer | None:
        found = (certificates.farkas_certificate(self.program, y) for y in claim.versions)
        return next((Answer(Status.INFEASIBLE, certificate=y) for y in found if y is not None), None)

    def _ray(self, ray: Ray) -> Answer | None:
        program = self.program
        for rough in ray.versions:
            if certificates.is_improving_ray(program, rough):
                return self._unbounded_if_feasible(certificates.simplest_ray(program, rough))
            for direction in certificates.denoise_direction(program, rough) if ray.reached else ():
                if ray.reached and attainment.never_levels_off(program, direction):
                    verdict = verify(program, ray.reached, self.run)
                    if verdict.violation <= self.run.tolerance:
                        return Answer(Status.INACCURATE, verdict, direction=direction)
        return None

    def _unbounded_if_feasible(self, direction: Array) -> Answer:
        feasibility = Feasibility(self.program)
        answer = solve(feasibility.program, self.run, optimize=False)
        if answer.certificate is not None:
            return Answer(Status.INFEASIBLE, certificate=feasibility.dual(answer.certificate, 0.0))
        statuses = {Status.OPTIMAL: Status.UNBOUNDED, Status.STOPPED: Status.STOPPED}
        return Answer(statuses.get(answer.status, Status.FAILED), direction=direction)

    def fallback(self, status: Status) -> Answer:
        best, written = self.best, self.written
        if best and written and attainment.is_better_further_out(self.program, best, written):
            return Answer(status, best, direction=best.point.x)
        if best and best.is_optimal:
            return Answer(Status.OPTIMAL, best)
        if best and written:  # Its objective is the model's own, if the model has one there.
            found = written(best.point.x, self.program.rows.at(best.point.x))
            best = replace(best, objective=found[0]) if found else replace(best, violation=1.0)
        return Answer(
            status if status is Status.STOPPED or (best and best.violation <= USABLE) else Status.FAILED, best
        )


def _rank(verdict: Verdict) -> tuple[bool, bool, bool, float]:
    return not verdict.is_optimal, verdict.violation > USABLE, verdict.violation > verdict.tolerance, verdict.error
