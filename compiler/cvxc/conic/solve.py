"""Attempts, the most promising first, until one verifies or time is up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from cvxc.conic.backend.attempts import ATTEMPTS, Outcome, direct
from cvxc.conic.backend.clarabel import TooLarge
from cvxc.conic.cones import NONNEGATIVE, Cone
from cvxc.conic.methods.optimiser import optimised
from cvxc.conic.methods.polish import polished
from cvxc.conic.methods.subproblem import Infeasible
from cvxc.conic.program import Block, Candidate, Program
from cvxc.conic.run import OutOfTime, Run
from cvxc.conic.verify import certificates
from cvxc.conic.verify.optimality import Audit, Verdict, verify
from cvxc.conic.verify.residuals import violations
from cvxc.linalg.arrays import Array

_USABLE = 1e-3  # a point that breaks a constraint by more than this is no answer at all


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
    certificate: Array = None  # multipliers that prove infeasibility
    direction: Array = None  # along which the objective keeps improving


class _Found(Exception):
    def __init__(self, answer: Answer) -> None:
        self.answer = answer


def solve(program: Program, run: Run, *, optimize: bool = True, audit: Audit | None = None) -> Answer:
    search = _Search(program, run, audit)
    try:
        if optimize:
            search.by_optimiser()
        search.by_attempts()
    except _Found as found:
        return found.answer
    except OutOfTime:
        return search.fallback(Status.STOPPED)
    return search.fallback(Status.STOPPED if run.time_left <= 0 or search.hit_limit else Status.INACCURATE)


def feasibility(program: Program) -> Program:
    """The constraints and the terms' domains, with no objective. Rows keep their numbers only in `constraint_rows`."""
    blocks = [
        block if isinstance(block.function, Cone) else Block(NONNEGATIVE, block.A, block.b)
        for block, rows in program.parts
        if isinstance(block.function, Cone) or program.has_domain[rows].any()
    ]
    return Program(np.zeros(program.columns), tuple(blocks))


class _Search:
    def __init__(self, program: Program, run: Run, audit: Audit | None) -> None:
        self.program, self.run, self.audit = program, run, audit
        self.best: Verdict | None = None
        self.hit_limit = False
        self.has_curvature = program.P is not None or bool(program.smooth.any())

    def consider(self, candidates: Iterable[Candidate]) -> None:
        """Ends the search at the first one that verifies, unless its objective only passes as zero."""
        for candidate in candidates:
            self.consider_escape(candidate, candidate.escapes)
            verdict = verify(self.program, candidate, self.run.tolerance, self.audit)
            if verdict.is_optimal and self.program.c @ verdict.x < -abs(verdict.objective - self.program.offset) / 2:
                # Far enough out along a flat direction, a linear cost drowns in the rounding of the curved terms.
                self.consider_rays(certificates.denoised(self.program, verdict.x) if self.has_curvature else ())
            if verdict.is_optimal and not verdict.near_zero:
                raise _Found(Answer(Status.OPTIMAL, verdict))
            if self.best is None or _rank(verdict) < _rank(self.best):
                self.best = verdict
            if verdict.is_optimal:
                return

    def consider_escape(self, last: Candidate, directions: Iterable[Array]) -> None:
        for direction in (one for rough in directions for one in certificates.denoised(self.program, rough)):
            if certificates.never_levels_off(self.program, direction):
                verdict = verify(self.program, last, self.run.tolerance)
                if verdict.violation <= self.run.tolerance:
                    raise _Found(Answer(Status.INACCURATE, verdict, direction=direction))

    def consider_proofs(self, multipliers: Iterable[Array]) -> None:
        for y in multipliers:
            if (proof := certificates.proof_of_infeasibility(self.program, y)) is not None:
                raise _Found(Answer(Status.INFEASIBLE, certificate=proof))

    def by_optimiser(self) -> None:
        try:
            with suppress(TooLarge):
                self.consider(optimised(self.program, self.run))
        except Infeasible as claim:
            self.consider_proofs(claim.certificates)
        if self.run.methods:
            self.run.methods = {"gave up": "its answer did not verify, so the whole cone program was solved"}

    def by_attempts(self) -> None:
        before: Outcome | None = None
        for number, attempt in enumerate(ATTEMPTS):
            self.run.step("attempts")
            try:
                outcome = direct(self.program, self.run, attempt, before)
            except TooLarge:
                if not number:
                    raise
                continue
            if outcome is not None:
                before = outcome
                self.judge(outcome)
                self.hit_limit = outcome.result.status == "MaxTime" or (
                    "max_iter" in self.run.settings and outcome.result.status == "MaxIterations"
                )
                if self.hit_limit:
                    return
            if self.best and self.best.is_optimal:
                self.by_zooming_in(self.best.x)
                return

    def by_zooming_in(self, origin: Array) -> None:
        """An objective that passed as zero may be only tiny, which shows once the large numbers are subtracted."""
        moved = self.program.shifted(origin)
        if (outcome := direct(moved, self.run)) and outcome.has_point:
            step = outcome.candidate()
            self.consider(polished(self.program, step._replace(x=origin + step.x), self.run))

    def judge(self, outcome: Outcome) -> None:
        if outcome.has_point:
            candidate = outcome.candidate()
            try:
                self.consider(polished(self.program, candidate, self.run))
            except OutOfTime:
                self.consider([candidate])
                raise
            if not (self.best and self.best.is_optimal) and not (rounded := outcome.rounded()).x.all():
                self.consider([rounded])
            self.consider_escape(candidate, [candidate.x])
        self.consider_proofs(outcome.certificates())
        if outcome.claims_infeasible and self.run.counts["attempts"] == 1 and any(self.program.curved_cones()):
            self.consider_proofs(_proofs_by_signs(self.program, self.run))
        self.consider_rays(outcome.rays())

    def consider_rays(self, directions: Iterable[Array]) -> None:
        for direction in directions:
            if certificates.is_improving_ray(self.program, direction):
                self.unbounded_if_feasible(certificates.simplest_ray(self.program, direction))

    def unbounded_if_feasible(self, direction: Array) -> None:
        answer = solve(feasibility(self.program), self.run, optimize=False)
        if answer.status is Status.OPTIMAL:
            raise _Found(Answer(Status.UNBOUNDED, direction=direction))
        if answer.status is Status.INFEASIBLE:
            certificate = np.zeros(self.program.rows)
            certificate[constraint_rows(self.program)] = answer.certificate
            raise _Found(Answer(Status.INFEASIBLE, certificate=certificate))
        raise _Found(Answer(Status.STOPPED if answer.status is Status.STOPPED else Status.FAILED, direction=direction))

    def is_better_further_out(self, verdict: Verdict) -> bool:
        """Whether the source model keeps improving as the point is scaled up, as on its way to an unattained bound."""
        value = verdict.objective
        for factor in (2, 4, 1000):
            found = self.audit and self.audit(factor * verdict.x, np.zeros(self.program.rows))
            sizes = np.abs(self.program.b) + self.program.magnitude(factor * np.abs(verdict.x))
            if not found or violations(self.program, found[1], sizes).max(initial=0) > verdict.tolerance:
                return False
            if found[0] > value or (factor == 2 and found[0] >= value - 1e-3 * abs(value)):
                return False
            if verdict.near_zero and abs(found[0]) > abs(value):  # noise on the wrong side of zero, magnified
                return False
            value = found[0]
        return True

    def fallback(self, status: Status) -> Answer:
        best = self.best
        if best and best.violation <= best.tolerance and self.is_better_further_out(best):
            return Answer(Status.STOPPED if status is Status.STOPPED else Status.INACCURATE, best, direction=best.x)
        if best and best.is_optimal:
            return Answer(Status.OPTIMAL, best)
        if best and self.audit:  # its objective is the model's own, if the model has one there
            found = self.audit(best.x, self.program.residuals(best.x))
            best = replace(best, objective=found[0]) if found else replace(best, violation=1.0)
        if status is Status.STOPPED:
            return Answer(status, best)
        return Answer(status if best and best.violation <= _USABLE else Status.FAILED, best)


def constraint_rows(program: Program) -> Array:
    """The rows that `feasibility` keeps."""
    return np.flatnonzero(program.by_row(lambda block: isinstance(block.function, Cone), bool) | program.has_domain)


def _proofs_by_signs(program: Program, run: Run) -> Iterator[Array]:
    """With each curved cone relaxed to the signs that it implies, since a proof on a cone's edge comes out rough."""
    blocks, numbers = [], []
    for block, rows in program.parts:
        if isinstance(cone := block.function, Cone):
            kept = np.flatnonzero(np.resize(cone.never_negative(), len(block.b)))
            blocks.append(replace(block.take(kept), function=NONNEGATIVE if block.is_curved_cone else cone))
            numbers.append(rows.start + kept)
    if (outcome := direct(Program(np.zeros(program.columns), tuple(blocks)), run)) and outcome.claims_infeasible:
        yield from (np.bincount(np.concatenate(numbers), y, program.rows) for y in outcome.certificates())


def _rank(verdict: Verdict) -> tuple[bool, bool, bool, float]:
    return not verdict.is_optimal, verdict.violation > _USABLE, verdict.violation > verdict.tolerance, verdict.error
