"""One loop over proposals: each goes to the verifier, and those that pass are handed on. The best point is kept."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from cvxc.conic.answer import Answer, Status
from cvxc.conic.program import Program
from cvxc.conic.proposals import Farkas, Point, Proposal, Ray, without_noise
from cvxc.conic.run import Run
from cvxc.conic.verify.audit import Written
from cvxc.conic.verify.certificates import farkas_certificate, is_improving_ray
from cvxc.conic.verify.optimality import Verdict, verify
from cvxc.conic.verify.tolerances import CONTRADICTION, EXACT_CONTRADICTION, HELD_ROWS, INTERIOR_POINT, ROUNDING, USABLE
from cvxc.linalg.arrays import is_whole

_NEAR_MISS = 10 * INTERIOR_POINT  # Violations are measured only to a quarter of a digit.


class Judge:
    def __init__(self, program: Program, run: Run, written: Written | None) -> None:
        self.program, self.run, self.written = program, run, written
        self.best: Verdict | None = None
        self._nearly: list[Point] = []  # These met the linear conditions as well as an interior point does.

    def verified(self, proposals: Iterable[Proposal]) -> Iterator[Answer]:
        """An `unbounded` answer has only its ray verified. An `inaccurate` one has passed but for its last digits."""
        for proposal in proposals:
            if isinstance(proposal, Point):
                answer = self._point(proposal)
            else:
                answer = self._farkas(proposal) if isinstance(proposal, Farkas) else self._ray(proposal)
            if answer:
                yield answer

    def first_verified(self, proposals: Iterable[Proposal]) -> Answer | None:
        return next((one for one in self.verified(proposals) if one.status is not Status.INACCURATE), None)

    def leniently(self) -> Answer | None:
        """The first of the near misses so far that passes as an interior point."""
        points, self._nearly = self._nearly, []
        found = (verify(self.program, one, self.run.tolerance, self.written, lenient=True) for one in points)
        return next((self.accept(verdict) for verdict in found if verdict.is_optimal), None)

    def accept(self, verdict: Verdict) -> Answer | None:
        if self.best is None or _rank(verdict) < _rank(self.best):
            self.best = verdict
        return Answer(Status.OPTIMAL if verdict.is_optimal else Status.INACCURATE, verdict) if verdict.agrees else None

    def _point(self, point: Point) -> Answer | None:
        if not (np.isfinite(point.x).all() and np.isfinite(point.y).all()):
            return None
        verdict = verify(self.program, point, self.run.tolerance, self.written)
        is_near = not verdict.is_solution and verdict.violation <= _NEAR_MISS
        if is_near and verdict.stationarity <= _NEAR_MISS:
            self._nearly.append(verdict.point)
        if is_near and not self.program.c.any() and self.program.P is None:
            self._nearly.append(point._replace(y=0 * point.y))
        # Without a cost, all the multipliers may be noise, and then have nothing to be measured beside.
        could_be_noise = is_near and (verdict.stationarity <= _NEAR_MISS or not self.program.c.any())
        if could_be_noise and (cleaned := without_noise(self.program, verdict.point)):
            verdict = min(verdict, verify(self.program, cleaned, self.run.tolerance, self.written), key=_rank)
        # A correction that has cancelled every column would have met the equalities too, if they were consistent.
        is_equality = verdict.worst_row is not None and self.program.rows.is_equality[verdict.worst_row]
        is_inconsistent = (
            is_equality
            and HELD_ROWS * ROUNDING < verdict.violation <= CONTRADICTION
            and verdict.stationarity <= ROUNDING
        )
        return self.accept(verdict) or (Answer(Status.INACCURATE, verdict) if is_inconsistent else None)

    def _farkas(self, claim: Farkas) -> Answer | None:
        slight = None
        for y, share in filter(None, (farkas_certificate(self.program, one) for one in claim.versions)):
            if share > (EXACT_CONTRADICTION if is_whole(self.program.rows.b[y != 0]) else CONTRADICTION):
                return Answer(Status.INFEASIBLE, certificate=y)
            slight = slight or Answer(Status.INACCURATE, certificate=y)
        return slight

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
    relative_gap = verdict.shortfall / max(abs(verdict.objective), 1)
    error = max(verdict.violation, verdict.stationarity, verdict.gap, verdict.error, relative_gap)
    return not verdict.is_optimal, verdict.violation > USABLE or not np.isfinite(verdict.objective), error
