"""The answer to a geometric program's convex form is a verdict on logarithms, which is read back here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cvxc.base.diagnostics import CvxError, Span
from cvxc.classes.denominators import MultipliedOut
from cvxc.conic import solve as conic
from cvxc.conic.answer import Answer, Status
from cvxc.conic.judge import Judge
from cvxc.conic.proposals import Feasibility, Point
from cvxc.conic.run import Run
from cvxc.linalg.arrays import TINY
from cvxc.lower.lowered import Lowered, Values
from cvxc.model.nodes.variable import Variable


@dataclass(eq=False)
class Geometric(MultipliedOut):
    logarithms: Mapping[Variable, Variable]  # The logarithm of each of the user's variables.
    has_log_objective: bool  # An objective that was written in logarithms is left as it is.
    has_differences: bool  # The model is then taken only where those are positive.

    has_standard_errors = False
    may_restate = False  # The audit reads the user's own variables, and not their logarithms.
    may_be_likelihood = False
    is_in_logarithms = True

    def name(self, by_cones: str) -> str:
        return "geometric"

    def _unless_positive(self, text: str, span: Span, cause: str) -> CvxError:
        hint = f"add the constraint `{text} >= 0`, or divide by it with `inv_pos({text})`, which keeps it positive"
        return CvxError(f"the model is a geometric program only if `{text}` is always positive", span, help=hint)

    def _solve_proved(self, lowered: Lowered, run: Run, *, optimize: bool, start: Point | None) -> Answer:
        answer = lowered.solve(run, optimize=optimize, start=start)
        if answer.status is Status.INFEASIBLE and self.has_differences and self.model.objective:
            bare = lowered.variant(replace(self.model, objective=None), replace(self.audited, objective=None))
            if bare.solve(run, optimize=False, start=None).status is not Status.INFEASIBLE:
                cause = "A difference in the objective is never positive, so this is no geometric program."
                return Answer(Status.FAILED, cause=cause)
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

    def price_factor(self, value: float) -> float:
        """A dual is an elasticity of the objective, unless that is in logarithms already."""
        if not (self.around and self.has_log_objective):
            return super().price_factor(value)
        return super().price_factor(value) * self.objective(value) / max(abs(self.reported(value)), TINY)

    def stand_in(self, variable: Variable) -> Variable:
        return self.logarithms[variable]

    def remarks_on_standard_form(self) -> Iterator[str]:
        yield from super().remarks_on_standard_form()
        parts = "variables" + " and the objective" * self.has_log_objective
        yield f"This is a geometric program, so the {parts} are the logarithms of the model's."
