"""The answer to a geometric program's convex form is a verdict on logarithms, which is read back here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cvxc.classes.convex import ProblemClass
from cvxc.conic import solve as conic
from cvxc.conic.answer import Answer, Status
from cvxc.conic.judge import Judge
from cvxc.conic.proposals import Feasibility, Point
from cvxc.conic.run import Run
from cvxc.lower.lowered import Lowered, Values
from cvxc.model.nodes.variable import Variable


@dataclass(eq=False)
class Geometric(ProblemClass):
    logarithms: Mapping[Variable, Variable]  # The logarithm of each of the user's variables.
    has_log_objective: bool  # An objective that was written in logarithms is left as it is.

    has_standard_errors = False
    may_restate = False  # The audit reads the user's own variables, and not their logarithms.
    may_be_likelihood = False

    def name(self, by_cones: str) -> str:
        return "geometric"

    def solve(self, lowered: Lowered, run: Run, *, optimize: bool, start: Point | None) -> Answer:
        answer = lowered.solve(run, optimize=optimize, start=start)
        if not self.has_log_objective:
            return answer
        # A relative gap in the objective is an absolute one in its logarithm.
        if answer.status is Status.OPTIMAL and answer.verdict and answer.verdict.shortfall > run.tolerance:
            finer = replace(run, tolerance=run.tolerance / max(1, abs(answer.verdict.objective)))
            return lowered.solve(finer, optimize=optimize, start=start)
        if answer.status is not Status.UNBOUNDED or lowered.layout.sign < 0:
            return answer
        # A logarithm that falls for ever is that of an objective which only approaches zero.
        feasibility, judge = Feasibility(lowered.program), Judge(lowered.program, run, lowered.audit)
        if feasible := conic.solve(feasibility.program, run, optimize=False).verdict:
            judge.first_verified([feasibility.point(feasible.point)])
        found = judge.give_up(Status.INACCURATE)
        return replace(found, status=Status.INACCURATE if found.verdict else Status.FAILED, direction=answer.direction)

    @np.errstate(over="ignore")
    def values(self, point: Values) -> Values:
        return {**point, **{one: np.exp(point[log]) for one, log in self.logarithms.items()}}

    @np.errstate(over="ignore")
    def objective(self, value: float) -> float:
        return float(np.exp(value)) if self.has_log_objective else value

    def stand_in(self, variable: Variable) -> Variable:
        return self.logarithms[variable]

    def remarks_on_standard_form(self) -> Iterator[str]:
        parts = "variables" + " and the objective" * self.has_log_objective
        yield f"This is a geometric program, so the {parts} are the logarithms of the model's."
