"""A plan is a value: the form that a program is brought to, and the methods that run on it, the cheapest first.

Each method has a budget. When all have stalled or spent theirs, the whole program goes to Clarabel.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from cvxc.conic.backend.clarabel import TooLarge
from cvxc.conic.features import LEAST_CONE_SECONDS, Features, Method
from cvxc.conic.functions.protocol import WORKING
from cvxc.conic.kkt.restriction import states_at
from cvxc.conic.methods.active_set import PIVOTING
from cvxc.conic.methods.first_order.lagrangian import PROXIMAL_GRADIENT
from cvxc.conic.methods.interior_point import INTERIOR_POINT
from cvxc.conic.methods.semidefinite.admm import ADMM
from cvxc.conic.methods.semidefinite.schur import SCHUR_COMPLEMENT
from cvxc.conic.methods.simplex import SIMPLEX
from cvxc.conic.methods.smooth.dual_newton import DUAL_NEWTON
from cvxc.conic.methods.subproblem import NEWTON
from cvxc.conic.methods.working_sets.working_set import WORKING_SETS
from cvxc.conic.presolve.canonical import Part, canonical_steps, independent_parts
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal, Reduction
from cvxc.conic.refinement import finish
from cvxc.conic.relaxations.left_out import leaving_out
from cvxc.conic.relaxations.penalty import method_of_multipliers
from cvxc.conic.relaxations.search import multiplier_search
from cvxc.conic.run import Budget, Log, OverBudget, Run
from cvxc.conic.verify.optimality import verify
from cvxc.linalg.arrays import EPSILON

METHODS = (DUAL_NEWTON, PROXIMAL_GRADIENT, WORKING_SETS, NEWTON, ADMM, SCHUR_COMPLEMENT, INTERIOR_POINT)
_SHARE = 0.5  # No method may spend more than this share of Clarabel's time on the whole program.
# A step towards the canonical form takes some milliseconds, so one more is allowed for this much of Clarabel's time.
_FEWEST_STEPS, _SECONDS_FOR_A_STEP = 2, 0.015
_VERSIONS = 4  # Rounding goes in one or two rounds of refinement, which follow the point and its cleaned version.
_WORTH_RELAXING = 0.06  # To plan a few relaxations takes up to a tenth of so many seconds.
_OVERRUN = 10  # An estimate can be off by this factor, so a method gives way to a dearer one only beyond it.


class Stage(NamedTuple):
    method: Method
    seconds: float
    budget: float


@dataclass(frozen=True)
class Plan:
    whole: Features
    steps: Sequence[Reduction]
    form: Features  # These are the features of the program that the steps leave.
    stages: Sequence[Stage]
    aside: tuple[Part, Plan] | None = None  # If the last step took a part of the program, this is for the rest.

    @staticmethod
    def cheapest(whole: Features, *, may_leave_out: bool = True, may_price: bool = True) -> Plan:
        if whole.program.levels:
            return _plan(whole, (), [SEARCH])
        plan = _plan(whole, (), METHODS)
        if (seconds := SIMPLEX.seconds(whole)) is not None:  # Only this method promises a vertex, so it goes first.
            return replace(plan, stages=[Stage(SIMPLEX, seconds, math.inf), *plan.stages])
        if whole.cone_seconds < _SECONDS_FOR_A_STEP:
            return plan
        steps = tuple(islice(canonical_steps(whole.program), _affordable_steps(whole)))
        canonical = _plan(whole, steps, METHODS) if steps else plan
        plan = canonical if canonical.stages and _SHARE * canonical.seconds < plan.seconds else plan
        if (apart := _apart(canonical)) and apart.seconds < _SHARE * plan.seconds:
            plan = canonical = apart
        relaxations = [LEAVE_OUT] * may_leave_out + [SEARCH, MULTIPLIERS] * may_price
        if plan.seconds < _WORTH_RELAXING or not relaxations:
            return plan
        relaxed = replace(canonical, stages=_stages(canonical.form, [*METHODS, *relaxations], _budget(whole)))
        return relaxed if relaxed.seconds < plan.seconds else plan

    @staticmethod
    def warm(whole: Features) -> Plan:
        """What is tried first from a start."""
        return Plan(whole, (), whole, _stages(whole, [PIVOTING], math.inf))

    @staticmethod
    def forced(program: Program, method: Method) -> Plan:
        """One method on the canonical form, whatever it costs. Tests and benchmarks pass such a plan to a solve."""
        steps = () if program.levels else tuple(canonical_steps(program))
        form = Features(steps[-1].program if steps else program, has_deadline=True)
        seconds = method.seconds(form)
        return Plan(Features(program), steps, form, [] if seconds is None else [Stage(method, seconds, math.inf)])

    @property
    def seconds(self) -> float:
        first = self.stages[0].seconds if self.stages else _clarabel_seconds(self.whole)
        return first + (self.aside[1].seconds if self.aside else 0)

    def lines(self) -> list[str]:
        """The plan in words."""
        lines = [step.summary for step in self.steps if self.stages]
        lines += [f"{one.method.name}, in about {one.seconds:.1g} s" for one in self.stages]
        if self.whole.program.rows.has_cone_form:
            lines.append(f"{INTERIOR_POINT.name} on the whole program, in about {self.whole.cone_seconds:.1g} s")
        return lines

    def points(self, start: Point | None, run: Run) -> Iterator[Point]:
        """The points of a relaxation. If no method beats Clarabel, it goes there once its levels have prices."""
        plan, whole = self, self.whole
        if not self.stages:
            plan = Plan(
                whole, (), whole, _stages(whole, [SEARCH if whole.program.levels else INTERIOR_POINT], math.inf)
            )
        proposals = chain.from_iterable(Execution(plan, start, run).stages())
        return (one for one in proposals if isinstance(one, Point))


LEAVE_OUT = leaving_out(partial(Plan.cheapest, may_leave_out=False))
SEARCH = multiplier_search(partial(Plan.cheapest, may_price=False))
MULTIPLIERS = method_of_multipliers(partial(Plan.cheapest, may_price=False))


class Execution:
    """One run of a plan. It gives the proposals of each stage, for the whole program."""

    def __init__(self, plan: Plan, start: Point | None, run: Run) -> None:
        self.plan, self._given, self.run = plan, start, run
        self._finished: list[Method] = []  # These ended within their budgets.

    def stages(self) -> Iterator[Iterator[Proposal]]:
        return (self._proposals(method, budget) for method, _, budget in self.plan.stages)

    def after_clarabel(self) -> Iterator[Iterator[Proposal]]:
        """Where Clarabel has failed, as it does far out on an exponential, costs and budgets no longer matter."""
        methods = [one for one in METHODS if one.outlasts_clarabel and one not in self._finished]
        return (self._proposals(one.method, math.inf) for one in _stages(self.plan.form, methods, math.inf))

    def _proposals(self, method: Method, budget: float) -> Iterator[Proposal]:
        plan, run = self.plan, self.run
        if plan.aside and not self._point_aside:
            return
        for step in plan.steps:
            run.log.did(step.summary, step.summary)
        with suppress(TooLarge, OverBudget):
            for found in method.propose(plan.form, self._start, replace(run, budget=Budget(budget))):
                yield (whole := self._postsolve(found))
                if plan.steps and self._may_owe_rounding_to_the_steps(found):
                    yield from islice(finish(plan.whole.program, whole, run), _VERSIONS)
            self._finished.append(method)

    @cached_property
    def _start(self) -> Point | None:
        start = self._given
        for step in self.plan.steps:
            start = start and step.presolve(start)
        return start and _with_states(self.plan.form.program, start)

    @cached_property
    def _point_aside(self) -> Point | None:
        assert self.plan.aside
        (part, plan), tolerance = self.plan.aside, self.run.tolerance
        points = plan.points(None, replace(self.run, log=Log()))
        return next((part.point(one) for one in points if verify(part.program, one, tolerance).is_optimal), None)

    def _may_owe_rounding_to_the_steps(self, found: Proposal) -> bool:
        """The way back can leave one column with the rounding of two, so a point that passes here may fail there."""
        return not isinstance(found, Point) or verify(self.plan.form.program, found, self.run.tolerance).is_solution

    def _postsolve(self, found: Proposal) -> Proposal:
        for step in reversed(self.plan.steps):
            found = step.postsolve(found)
            if (
                self.plan.aside
                and step is self.plan.steps[-1]
                and isinstance(found, Point)
                and (rest := self._point_aside)
            ):
                found = Point(found.x + rest.x, found.y + rest.y, found.states + rest.states, found.converged)
        return found


def _plan(whole: Features, steps: Sequence[Reduction], methods: Sequence[Method]) -> Plan:
    form = whole.of(steps[-1].program) if steps else whole
    return Plan(whole, steps, form, _stages(form, methods, _budget(whole)))


def _apart(plan: Plan) -> Plan | None:
    if (parts := independent_parts(plan.form.program)) is None:
        return None
    main, rest = parts[0], plan.whole.of(parts[1].program)
    aside = parts[1], Plan(rest, (), rest, _stages(rest, METHODS, math.inf))
    return replace(_plan(plan.whole, (*plan.steps, main), METHODS), aside=aside)


def _affordable_steps(features: Features) -> int:
    return max(_FEWEST_STEPS, int(features.cone_seconds / _SECONDS_FOR_A_STEP))


def _clarabel_seconds(features: Features) -> float:
    return features.cone_seconds if features.program.rows.has_cone_form else math.inf


def _budget(whole: Features) -> float:
    return _SHARE * _clarabel_seconds(whole)


def _stages(features: Features, methods: Sequence[Method], most: float) -> list[Stage]:
    """Each method may spend up to `most`, or until the next one has become the better hope."""
    costs = [(method, seconds) for method in methods if (seconds := method.seconds(features)) is not None]
    costs.sort(key=lambda pair: pair[1])
    following = [seconds for _, seconds in costs[1:]] + [math.inf]
    return [
        Stage(method, seconds, min(most, max(_OVERRUN * seconds, after)))
        for (method, seconds), after in zip(costs, following, strict=False)
        if seconds < max(most, LEAST_CONE_SECONDS)
    ]


def _with_states(program: Program, start: Point) -> Point:
    """Polyhedral rows whose states were not kept, or were lost in presolve, are placed by their residuals."""
    rows = program.rows
    if not (rows.is_polyhedral & (start.states == WORKING)).any():
        return start._replace(states=np.where(rows.is_polyhedral, start.states, WORKING).astype(np.int8))
    residuals, sizes = rows.at(start.x), np.abs(rows.b) + rows.magnitude(np.abs(start.x))
    seen = states_at(program, np.where(np.abs(residuals) <= np.sqrt(EPSILON) * sizes, 0, residuals))
    return start._replace(states=np.where(rows.is_polyhedral & (start.states != WORKING), start.states, seen))
