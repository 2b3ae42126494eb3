"""A plan is a value: the form that a program is brought to, and the methods that run on it, the cheapest first.

Each method has a budget. When all have stalled or spent theirs, the whole program goes to Clarabel.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from cvxc.conic.backend.clarabel import TooLarge
from cvxc.conic.features import LEAST_CONE_SECONDS, Features, Method
from cvxc.conic.functions.protocol import WORKING
from cvxc.conic.kkt.restriction import states_at
from cvxc.conic.methods.admm import ADMM
from cvxc.conic.methods.dual_newton import DUAL_NEWTON
from cvxc.conic.methods.interior_point import INTERIOR_POINT
from cvxc.conic.methods.lagrangian import PROXIMAL_GRADIENT
from cvxc.conic.methods.subproblem import NEWTON
from cvxc.conic.methods.working_set import WORKING_SETS
from cvxc.conic.presolve.canonical import Part, canonical_steps, independent_parts
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal, Reduction
from cvxc.conic.refinement import finish
from cvxc.conic.run import Budget, Log, OverBudget, Run
from cvxc.conic.verify.optimality import verify
from cvxc.linalg.arrays import EPSILON

METHODS = (DUAL_NEWTON, PROXIMAL_GRADIENT, WORKING_SETS, NEWTON, ADMM, INTERIOR_POINT)
_SHARE = 0.5  # No method may spend more than this share of Clarabel's time on the whole program.
# A step towards the canonical form takes some milliseconds, so one more is allowed for this much of Clarabel's time.
_FEWEST_STEPS, _SECONDS_FOR_A_STEP = 2, 0.015
_VERSIONS = 4  # Rounding goes in one or two rounds of refinement, which follow the point and its cleaned version.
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
    def cheapest(whole: Features) -> Plan:
        plan = Plan._of(whole, (), whole)
        if whole.cone_seconds < 2 * LEAST_CONE_SECONDS:  # No form of the program could be solved in half of that time.
            return plan
        steps = tuple(islice(canonical_steps(whole.program), _affordable_steps(whole)))
        canonical = Plan._of(whole, steps, replace(whole, program=steps[-1].program)) if steps else plan
        plan = canonical if canonical.stages and _SHARE * canonical.seconds < plan.seconds else plan
        if parts := independent_parts(canonical.form.program):
            main, rest = (replace(whole, program=part.program) for part in parts)
            aside = parts[1], Plan(rest, (), rest, _stages(rest, math.inf))
            if (
                apart := replace(Plan._of(whole, (*steps, parts[0]), main), aside=aside)
            ).seconds < _SHARE * plan.seconds:
                return apart
        return plan

    @staticmethod
    def forced(program: Program, method: Method) -> Plan:
        """One method on the canonical form, whatever it costs. Tests and benchmarks pass such a plan to a solve."""
        steps = tuple(canonical_steps(program))
        form = Features(steps[-1].program if steps else program, has_deadline=True)
        seconds = method.seconds(form)
        return Plan(Features(program), steps, form, [] if seconds is None else [Stage(method, seconds, math.inf)])

    @staticmethod
    def _of(whole: Features, steps: Sequence[Reduction], form: Features) -> Plan:
        budget = _SHARE * _clarabel_seconds(whole)
        stages = [one for one in _stages(form, budget) if one.seconds < max(budget, LEAST_CONE_SECONDS)]
        return Plan(whole, steps, form, stages)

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

    def after_clarabel(self, finished: Sequence[Method]) -> Plan:
        """Where Clarabel has failed, as it does far out on an exponential, costs and budgets no longer matter."""
        stages = (one._replace(budget=math.inf) for one in _stages(self.form, math.inf))
        return replace(
            self, stages=[one for one in stages if one.method.outlasts_clarabel and one.method not in finished]
        )

    def proposals(self, start: Point | None, run: Run, finished: list[Method]) -> Iterator[Iterator[Proposal]]:
        """Each stage's proposals for the whole program. A method that ends within its budget joins `finished`."""
        if not self.stages or ((rest := self._point_aside(run)) is None and self.aside):
            return
        for number, step in enumerate(self.steps):
            run.log.did(f"step {number}", step.summary)
            start = start and step.presolve(start)
        start = start and _with_states(self.form.program, start)

        def of_stage(method: Method, budget: float) -> Iterator[Proposal]:
            with suppress(TooLarge, OverBudget):
                for found in method.propose(self.form, start, replace(run, budget=Budget(budget))):
                    yield (whole := self._postsolve(found, rest))
                    if self.steps and self._may_owe_rounding_to_the_steps(found, run):
                        yield from islice(finish(self.whole.program, whole, run), _VERSIONS)
                finished.append(method)

        yield from (of_stage(method, budget) for method, _, budget in self.stages)

    def _may_owe_rounding_to_the_steps(self, found: Proposal, run: Run) -> bool:
        """The way back can leave one column with the rounding of two, so a point that passes here may fail there."""
        return not isinstance(found, Point) or verify(self.form.program, found, run.tolerance).is_solution

    def _point_aside(self, run: Run) -> Point | None:
        if self.aside is None:
            return None
        part, plan = self.aside
        proposals = chain.from_iterable(plan.proposals(None, replace(run, log=Log()), []))
        points = (one for one in proposals if isinstance(one, Point))
        return next((part.point(one) for one in points if verify(part.program, one, run.tolerance).is_optimal), None)

    def _postsolve(self, found: Proposal, rest: Point | None) -> Proposal:
        for step in reversed(self.steps):
            found = step.postsolve(found)
            if rest and step is self.steps[-1] and isinstance(found, Point):
                found = Point(found.x + rest.x, found.y + rest.y, found.states + rest.states, found.converged)
        return found


def _affordable_steps(features: Features) -> int:
    return max(_FEWEST_STEPS, int(features.cone_seconds / _SECONDS_FOR_A_STEP))


def _clarabel_seconds(features: Features) -> float:
    return features.cone_seconds if features.program.rows.has_cone_form else math.inf


def _stages(features: Features, most: float) -> list[Stage]:
    """Each method may spend up to `most`, or until the next one has become the better hope."""
    costs = [(method, seconds) for method in METHODS if (seconds := method.seconds(features)) is not None]
    costs.sort(key=lambda pair: pair[1])
    following = [seconds for _, seconds in costs[1:]] + [math.inf]
    return [
        Stage(method, seconds, min(most, max(_OVERRUN * seconds, after)))
        for (method, seconds), after in zip(costs, following, strict=False)
    ]


def _with_states(program: Program, start: Point) -> Point:
    """Polyhedral rows whose states were not kept, or were lost in presolve, are placed by their residuals."""
    rows = program.rows
    if not (rows.is_polyhedral & (start.states == WORKING)).any():
        return start._replace(states=np.where(rows.is_polyhedral, start.states, WORKING).astype(np.int8))
    residuals, sizes = rows.at(start.x), np.abs(rows.b) + rows.magnitude(np.abs(start.x))
    seen = states_at(program, np.where(np.abs(residuals) <= np.sqrt(EPSILON) * sizes, 0, residuals))
    return start._replace(states=np.where(rows.is_polyhedral & (start.states != WORKING), start.states, seen))
