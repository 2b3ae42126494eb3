"""One loop over proposals: each goes to the verifier, until one passes. The best point that fails is kept."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cvxc.conic.answer import Answer, Status
from cvxc.conic.program import Program
from cvxc.conic.proposals import Farkas, Point, Proposal, Ray
from cvxc.conic.run import Run
from cvxc.conic.verify.audit import Written
from cvxc.conic.verify.certificates import farkas_certificate, is_improving_ray
from cvxc.conic.verify.optimality import Verdict, verify
from cvxc.conic.verify.tolerances import INTERIOR_POINT, ROUNDING, USABLE


class Judge:
    def __init__(self, program: Program, run: Run, written: Written | None) -> None:
        self.program, self.run, self.written = program, run, written
        self.best: Verdict | None = None

    def first_verified(self, proposals: Iterable[Proposal]) -> Answer | None:
        """An `unbounded` answer has only its ray verified, and not yet that any point is feasible."""
        for proposal in proposals:
            if isinstance(proposal, Point):
                answer = self._point(proposal)
            else:
                answer = self._farkas(proposal) if isinstance(proposal, Farkas) else self._ray(proposal)
            if answer:
                return answer
        return None

    def best_as_interior_point(self) -> Answer | None:
        return self._point(self.best.point, INTERIOR_POINT) if self.best else None

    def _point(self, point: Point, accuracy: float = ROUNDING) -> Answer | None:
        verdict = verify(self.program, point, self.run.tolerance, self.written, accuracy)
        if self.best is None or _rank(verdict) < _rank(self.best):
            self.best = verdict
        return Answer(Status.OPTIMAL, verdict) if verdict.is_optimal else None

    def _farkas(self, claim: Farkas) -> Answer | None:
        found = (farkas_certificate(self.program, y) for y in claim.versions)
        return next((Answer(Status.INFEASIBLE, certificate=y) for y in found if y is not None), None)

    def _ray(self, ray: Ray) -> Answer | None:
        found = (direction for direction in ray.versions if is_improving_ray(self.program, direction))
        return next((Answer(Status.UNBOUNDED, direction=direction) for direction in found), None)

    def give_up(self, status: Status) -> Answer:
        """The best point, with the objective that the model itself has there."""
        best, written = self.best, self.written
        if best and written:
            found = written(best.point.x, self.program.rows.at(best.point.x))
            best = replace(best, objective=found[0]) if found else replace(best, violation=1.0)
        is_usable = best is not None and best.violation <= USABLE
        return Answer(status if status is Status.STOPPED or is_usable else Status.FAILED, best)


def _rank(verdict: Verdict) -> tuple[bool, bool, float]:
    error = max(
        verdict.violation, verdict.stationarity, verdict.gap, verdict.shortfall / max(abs(verdict.objective), 1)
    )
    return not verdict.is_optimal, verdict.violation > USABLE or not np.isfinite(verdict.objective), error
