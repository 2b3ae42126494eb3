"""The steps of a solve, the cheapest first, until one gives a verdict that is true of the program as it was given.

Most programs end with the first proposal. The other steps each solve a related program in the same way: without its
loose bounds, restated where its sums cancel, for feasibility alone, or for a direction of recession.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from cvxc.conic.answer import Answer, Status
from cvxc.conic.backend.clarabel import TooLarge
from cvxc.conic.features import Features
from cvxc.conic.judge import Judge
from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.methods.central_path import along_the_path
from cvxc.conic.methods.interior_point import InteriorPoint
from cvxc.conic.methods.phase_one import farkas_in_a_box, rays
from cvxc.conic.plan import Execution, Plan
from cvxc.conic.presolve.basis import is_ill_conditioned
from cvxc.conic.presolve.canonical import drop_implied_cones
from cvxc.conic.presolve.dependent import has_opposed_equalities, reconciled, without_dependent_rows
from cvxc.conic.presolve.face import ZeroCombination
from cvxc.conic.presolve.flat import Flat, flat_directions, may_drift
from cvxc.conic.presolve.loose_bounds import with_lighter_kinks, without_loose_bounds
from cvxc.conic.presolve.restate import Restatement, restate
from cvxc.conic.program import Program
from cvxc.conic.proposals import Feasibility, Point, Proposal, Ray, Transform, without_noise
from cvxc.conic.recession import (
    Recession,
    far_cones,
    never_falls,
    on_an_asymptote,
    pulled_back,
    recession_program,
    simplest,
)
from cvxc.conic.refinement import refine_ray, refined
from cvxc.conic.run import LimitReached, Log, Run
from cvxc.conic.verify.audit import Written
from cvxc.conic.verify.cancellation import (
    cancellation,
    error_in_objective,
    error_in_rows,
    has_few_digits,
    is_beyond_last_digits,
    may_hide_a_contradiction,
)
from cvxc.conic.verify.certificates import final_slope, is_improving_ray
from cvxc.conic.verify.levels import at_its_prices
from cvxc.conic.verify.optimality import Verdict, carried_over
from cvxc.conic.verify.tolerances import HELD_ROWS, NEGLIGIBLE, OUTSIDE, ROUNDING, SWAMPED, USABLE
from cvxc.linalg.arrays import Floats, is_whole

_MOST_RESTATEMENTS = 3  # There are three kinds of step: for matrix inequalities, for columns and for costs.
_MOST_FACES = 4  # Each level of a tower of cones may take one, as x⁴ ≤ 0 takes two.
_MOST_PULLS = 12  # Each takes the point ten times nearer, and no solver goes farther out than that.


def solve(
    program: Program,
    run: Run,
    *,
    optimize: bool = True,
    written: Written | None = None,
    start: Point | None = None,
    plan: Plan | None = None,
) -> Answer:
    """Without a `plan`, the cheapest is made. A `start` that does not fit is ignored."""
    program = run.workspace.adopt(program)
    fits = start and (len(start.x), len(start.y)) == (program.columns, len(program.rows)) and np.isfinite(start.y).all()
    return _Solve(program, run, optimize, written, start if fits else None, plan).answer()


@dataclass
class _Solve:
    program: Program
    run: Run
    optimize: bool
    written: Written | None = None
    start: Point | None = None
    plan: Plan | None = None
    # The rest keeps a related program from taking the step that led to it, again and again.
    restatements: int = 0
    faces: int = _MOST_FACES
    may_reconcile: bool = True
    may_retry: bool = True
    may_relax: bool = True
    may_drop_rows: bool = True
    may_run_off: bool = True

    def __post_init__(self) -> None:
        self.judge = Judge(self.program, self.run, self.written)

    def answer(self) -> Answer:
        try:
            answer = next(filter(None, self._steps()), None)
        except LimitReached:
            return self.judge.give_up(Status.STOPPED)
        except np.linalg.LinAlgError:  # The numbers have overflowed.
            answer = None
        except TooLarge:
            if (answer := self.judge.give_up(Status.INACCURATE)).status is Status.FAILED:
                raise
        answer = answer or self.judge.give_up(Status.STOPPED if self.run.time_left <= 0 else Status.INACCURATE)
        is_swamped = answer.status is Status.INACCURATE and answer.verdict and answer.verdict.agrees
        return self._with_cancellation(answer, answer.verdict.error) if answer.verdict and is_swamped else answer

    def _steps(self) -> Iterator[Answer | None]:
        program, run = self.program, self.run
        if program.levels:
            yield self._by_multipliers()
            return
        if self.may_relax:
            yield from map(self._relaxed, without_loose_bounds(program))
        if self._is_ill_conditioned() and self._restatement:  # In such a basis a wrong proposal could pass.
            yield self._without_dependent_rows
            yield self._restated or self._with_cancellation(self.judge.give_up(Status.INACCURATE), np.inf)
        if may_drift(program):
            yield self._without_flat_directions
        features = self._features
        if self.optimize and self.start and not self.plan:  # Planning would cost more than this try.
            yield from map(self._by, Execution(Plan.warm(features), self.start, run).stages())
        execution = self._execution() if self.optimize else None
        if execution:
            for proposals in execution.stages():
                yield self._by(proposals) or self._if_unattained()
            if not program.rows.has_cone_form:
                yield self._without_dependent_rows or self._restated or self._on_a_face()
                yield self._if_infeasible() or self._if_unattained(np.inf) or self._by(rays(program, run))
                return
            run.log.gave_up()
        interior_point = InteriorPoint(features, run)
        yield self._by(interior_point.openings(optimize=self.optimize))
        yield self._without_dependent_rows or self._restated
        if features.has_cones and not program.has_objective:
            yield self._by(farkas_in_a_box(program, run))
        yield self._leniently() or self._with_lighter_kinks()
        if (best := self.judge.best) and max(best.violation, best.gap) <= USABLE:
            yield self._by(along_the_path(program, best.point, best.shortfall, run)) or self._leniently()
        yield from map(self._by, execution.after_clarabel() if execution else ())
        early = self._if_infeasible() or self._on_a_face() or self._if_unattained(np.inf)
        # Seen from a point far from optimal, a direction that is merely flat can look like one that gains.
        is_far = early and early.status is Status.INACCURATE and early.verdict and early.verdict.gap > USABLE
        yield None if is_far else early
        for retry in interior_point.retries() if self.may_retry else ():
            yield self._by(retry) or self._leniently()
        yield self._by_a_ray or self._if_unattained(np.inf) or self._without_flat_directions

    def _related(self, program: Program, **changes: Any) -> Answer:
        return replace(self, **{"program": program, "written": None, "start": None, "plan": None, **changes}).answer()

    # Proposals

    @cached_property
    def _features(self) -> Features:
        return Features(self.program, has_deadline=self.run.deadline < np.inf)

    def _is_ill_conditioned(self) -> bool:
        workspace = self.run.workspace
        if workspace.rows is not self.program.rows:
            return is_ill_conditioned(self.program)
        if workspace.is_ill_conditioned is None:
            workspace.is_ill_conditioned = is_ill_conditioned(self.program)
        return workspace.is_ill_conditioned

    def _execution(self) -> Execution:
        plan = self.plan or Plan.cheapest(self._features)
        if self.run.verbose:
            self.run.log.say("\n".join(["plan:", *(f"  {line}" for line in plan.lines())]))
        return Execution(plan, self.start, self.run)

    def _by_multipliers(self) -> Answer | None:
        """Only an optimum is sought under levels. Every other verdict needs their cone form."""
        if self._is_ill_conditioned():
            return None
        for point in chain.from_iterable(self._execution().stages()):
            assert isinstance(point, Point)
            lagrangian, point = at_its_prices(self.program, point)
            if answer := replace(self, program=lagrangian, plan=None)._by([point]):  # noqa: SLF001
                return answer if answer.status is Status.OPTIMAL else None
        return None

    def _by(self, proposals: Iterable[Proposal]) -> Answer | None:
        return next(filter(None, map(self._confirmed, self.judge.verified(proposals))), None)

    def _leniently(self) -> Answer | None:
        answer = None if self._restatement else self.judge.leniently()
        return answer and (self._by_a_ray or self._confirmed(answer))

    @cached_property
    def _by_a_ray(self) -> Answer | None:
        return None if never_falls(self.program) else self._by(rays(self.program, self.run))

    def _confirmed(self, answer: Answer) -> Answer | None:
        """A verified proposal, with whatever else its status needs."""
        if answer.direction is not None:
            return self._unbounded_if_feasible(answer.direction)
        if answer.status is Status.INACCURATE and answer.certificate is not None:
            return self._without_dependent_rows or self._restated or self._reconciled(answer.certificate)
        if not (verdict := answer.verdict):
            return answer
        if not verdict.agrees:
            return self._without_dependent_rows
        if has_opposed_equalities(self.program, *verdict.point[:2]) and self._without_dependent_rows:
            return self._without_dependent_rows
        if not verdict.is_optimal or has_few_digits(self.program, verdict, self.run.tolerance):
            # Far enough out along a flat direction, a linear cost is lost in the rounding of the curved terms.
            as_ray = refined(self.program, Ray([verdict.point.x]), self.run)
            if better := self._by(as_ray) or self._restated:
                return better
            if not verdict.is_optimal:
                return self._without_flat_directions
        if may_hide_a_contradiction(self.program, verdict.point.x) and (better := self._if_infeasible()):
            return better
        return self._if_unattained() or self._with_cancellation(answer, error_in_objective(verdict))

    def _with_cancellation(self, answer: Answer, error: float) -> Answer:
        if answer.verdict is None or error <= self.run.tolerance:
            return answer
        return replace(answer, cancellation=cancellation(self.program, answer.verdict.point.x, error))

    # Smaller programs

    def _relaxed(self, relaxation: Restriction) -> Answer | None:
        inner = self._related(relaxation.program, start=self.start and relaxation.presolve(self.start), may_relax=False)
        if inner.certificate is not None:
            return replace(inner, certificate=relaxation.dual(inner.certificate, 0.0))
        return None if inner.direction is not None else self._carried_over(inner, relaxation)

    @cached_property
    def _without_flat_directions(self) -> Answer | None:
        if (directions := flat_directions(self.program)) is None:
            return None
        flat = Flat(self.program, *directions)
        inner = self._related(flat.program, start=self.start and flat.presolve(self.start), faces=0)
        if inner.direction is not None:
            self.judge.first_verified([flat.point(inner.verdict.point)] if inner.verdict else [])
            best = self.judge.give_up(inner.status).verdict
            return replace(inner, verdict=best, direction=flat.primal(inner.direction, 0.0))
        if inner.verdict is None or inner.status is not Status.OPTIMAL:
            return None
        # A cost may still fall along the directions, which only this program's own verifier can tell.
        return self.judge.first_verified(refined(self.program, flat.point(inner.verdict.point), self.run))

    @cached_property
    def _without_dependent_rows(self) -> Answer | None:
        fewer = without_dependent_rows(self.program) if self.may_drop_rows else None
        return self._carried_over(self._related(fewer.program, may_drop_rows=False), fewer) if fewer else None

    def _with_lighter_kinks(self) -> Answer | None:
        lighter = with_lighter_kinks(self.program) if self.may_relax else None
        inner = self._related(lighter, may_relax=False, faces=0).verdict if lighter else None
        return self._by(refined(self.program, inner.point, self.run)) if inner else None

    def _reconciled(self, certificate: Floats) -> Answer | None:
        rows = self.program.rows
        if not self.may_reconcile or certificate[rows.is_conic].any() or is_whole(rows.b[certificate != 0]):
            return None
        self.may_reconcile, change = False, reconciled(self.program, certificate)
        return self._carried_over(self._related(change.program), change)

    def _on_a_face(self) -> Answer | None:
        rows = self.program.rows
        if not self.faces or (rows.is_equality | ~(rows.is_constraint | rows.is_confined)).all():
            return None
        search = ZeroCombination(self.program)
        found = _Solve(search.program, replace(self.run, log=Log()), False, faces=0, may_retry=False).answer()
        is_feasible = found.verdict and found.verdict.violation <= ROUNDING  # Any such combination is a proof.
        if not (face := search.face(found.verdict.point.x) if found.verdict and is_feasible else None):
            return None
        inner = self._related(face.program, faces=self.faces - 1)
        if inner.certificate is not None:  # The proof has two steps, and the conflict needs the rows of both.
            return replace(inner, certificate=face.dual(inner.certificate, 0.0) + face.combination)
        if inner.status is Status.UNBOUNDED:
            return inner
        if inner.verdict and not face.is_linear:
            point = face.point(inner.verdict.point)._replace(y=face.unbounded_multipliers(inner.verdict.point.y))
            return self._carried_over(inner, face, point)
        return self._carried_over(inner, face)

    def _carried_over(self, inner: Answer, transform: Transform, point: Point | None = None) -> Answer | None:
        """The answer to a program with the same optimum, if its point is feasible here too."""
        if inner.verdict is None:
            return None
        point = point or transform.point(inner.verdict.point)
        verdict = carried_over(self.program, inner.verdict, point, self.run.tolerance, self.written)
        if verdict.worst_row is not None and (cleaned := without_noise(self.program, point, in_multipliers=False)):
            verdict = carried_over(self.program, inner.verdict, cleaned, self.run.tolerance, self.written)
        self.judge.accept(verdict)
        is_as_good = verdict.is_optimal or (verdict.agrees and inner.cancellation)
        return replace(inner, verdict=verdict) if inner.status is Status.OPTIMAL and is_as_good else None

    # Another origin and basis

    @cached_property
    def _restatement(self) -> Restatement | None:
        trial = self.judge.best.point if self.judge.best else None
        return restate(self.program, trial, self.run) if self.restatements < _MOST_RESTATEMENTS else None

    @cached_property
    def _restated(self) -> Answer | None:
        """The restatement is exact, so what is verified there is true here."""
        if (restatement := self._restatement) is None:
            return None
        inner = self._related(
            restatement.program, restatements=self.restatements + 1, faces=0, may_drop_rows=False, may_reconcile=False
        )
        if inner.certificate is not None:
            y = restatement.dual(inner.certificate, 0.0)
            return replace(inner, certificate=y) if is_beyond_last_digits(self.program, y, restatement.origin) else None
        direction = None if inner.direction is None else restatement.primal(inner.direction, 0.0)
        if inner.verdict is None:
            return None if inner.status is Status.FAILED else replace(inner, direction=direction)
        point = restatement.point(inner.verdict.point)
        passed = self.judge.verified(refined(self.program, point, self.run))
        answer = next((one for one in passed if one.verdict and one.verdict.agrees), None)
        if direction is not None or inner.status is Status.STOPPED:
            return replace(self.judge.give_up(inner.status), status=inner.status, direction=direction)
        if not inner.verdict.is_optimal:
            return None
        # The optimum is known, but its entries and the model's sums can only be had rounded.
        error = error_in_rows(self.program, point.x, restatement.program, inner.verdict.point.x)
        if error > SWAMPED or inner.status is not Status.OPTIMAL:
            return self._with_cancellation(
                replace(self.judge.give_up(inner.status), status=Status.INACCURATE), max(error, SWAMPED)
            )
        if answer is None or answer.verdict is None:
            return None
        verdict = replace(answer.verdict, objective=inner.verdict.objective)
        return self._with_cancellation(Answer(Status.OPTIMAL, verdict), max(error, error_in_objective(verdict)))

    # Feasibility by itself

    def _feasibility(self, *, may_retry: bool = True) -> Answer:
        feasibility = Feasibility(self.program)
        origin = Point.of(np.zeros(self.program.columns), np.zeros(len(feasibility.kept)))
        answer = Judge(feasibility.program, self.run, None).first_verified([origin])
        answer = answer or self._related(feasibility.program, optimize=False, may_retry=may_retry)
        if answer.certificate is None:
            return answer
        return Answer(Status.INFEASIBLE, certificate=feasibility.dual(answer.certificate, 0.0))

    def _if_infeasible(self) -> Answer | None:
        best = self.judge.best
        is_seen_feasible = best and best.worst_row is None and not best.is_solution
        if not self.program.has_objective or is_seen_feasible:
            return None
        answer = self._feasibility(may_retry=False)
        return answer if answer.status is Status.INFEASIBLE else None

    def _unbounded_if_feasible(self, direction: Floats) -> Answer:
        if (answer := self._feasibility()).status is Status.INFEASIBLE:
            return answer
        direction = simplest(direction, self.program.c * direction >= 0, partial(is_improving_ray, self.program))
        statuses = {Status.OPTIMAL: Status.UNBOUNDED, Status.STOPPED: Status.STOPPED}
        return Answer(statuses.get(answer.status, Status.FAILED), direction=direction)

    # Whether an optimum exists

    def _if_unattained(self, share: float = NEGLIGIBLE) -> Answer | None:
        """Rows may run off if their multipliers are worth no more than this share of the objective's terms."""
        best, program = self.judge.best, self.program
        if best is None or best.violation > USABLE or not (program.has_objective and self.may_run_off):
            return None
        point = best.point
        if fewer := drop_implied_cones(program):  # Rows that say nothing would still hide a direction.
            program, point = replace(fewer.program, offset=program.offset), fewer.presolve(point)
        scale = abs(best.objective - program.offset) + best.rounding / ROUNDING
        if (recession := recession_program(program, point, share * (scale or 1))) is None:
            return None
        is_suspected = False
        for direction in filter(recession.gains, self._directions(recession, best.point.x)):
            if is_improving_ray(program, direction):
                return self._unbounded_if_feasible(direction)
            slope, uncertainty = final_slope(program, direction)
            if slope <= HELD_ROWS * uncertainty:
                is_feasible = best.worst_row is None or self._feasibility().status is Status.OPTIMAL
                if not is_feasible or not self._needs_the_distance(best, direction):
                    return None
                return replace(self.judge.give_up(Status.INACCURATE), status=Status.INACCURATE, direction=direction)
            is_suspected = True
        return self._restated if is_suspected else None  # A better basis may confirm what this one could not.

    def _directions(self, recession: Recession, x: Floats) -> Iterator[Floats]:
        """Under `log_det`, a point that has run far off is nearly a direction itself, which spares a large program."""
        program, run = self.program, self.run
        if any(term.domain and term.dimension > 1 for term, _, _ in program.rows.smooth_terms()):
            yield from refine_ray(program, x, run, recession.slope)
        inner = self._related(recession.program, run=replace(run, tolerance=OUTSIDE, log=Log()), may_retry=False)
        if inner.status is Status.STOPPED:
            raise LimitReached
        if inner.verdict:
            yield (rough := recession.primal(inner.verdict.point.x, 0.0))
            yield from refine_ray(program, rough, run, recession.slope)

    def _needs_the_distance(self, best: Verdict, direction: Floats) -> bool:
        """In a cone a direction may be merely flat. Then a nearer point does as well."""
        program, (x, y, *_) = self.program, best.point
        changes = program.rows @ direction
        is_far = far_cones(program, program.rows.at(x), y)
        weights = changes * (is_far if (is_far * changes).any() else program.rows.is_conic)
        if (changes * program.rows.is_smooth).any() and not is_far.any():
            return True
        if not weights @ program.rows.at(x) > 0:
            return not weights.any()
        for _ in range(_MOST_PULLS):
            nearer = self._related(pulled_back(program, x, weights), may_run_off=False, may_retry=False)
            if nearer.verdict is None or max(nearer.verdict.violation, nearer.verdict.gap) > USABLE:
                # Without an answer there, only a point that is nearly optimal speaks for the direction.
                return nearer.status is not Status.INFEASIBLE and best.gap <= USABLE
            found, x = nearer.verdict, nearer.verdict.point.x
            uncertainty = sum(one.shortfall + one.rounding for one in (best, found) if one.is_solution)
            noise = ROUNDING * abs(best.objective) + SWAMPED * OUTSIDE * min(1, abs(best.objective))
            if found.objective - best.objective > 2 * uncertainty + best.rounding + noise:
                return True
            if not (on_an_asymptote(program, program.rows.at(x), y) * weights).any():
                break
        return False
