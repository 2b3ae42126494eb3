"""`SolveResult` is the record of one solve. Reports, sweeps and the public `Solution` all read it."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, Diagnostic, diagnostic_of, did_you_mean, error_from, listing
from cvxc.conic.answer import Answer, Status
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.data.formats.predictor import Predictor
from cvxc.data.table import Table
from cvxc.linalg.arrays import Floats
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.results.conflicts import Conflict, find_conflict
from cvxc.results.duals import ByConstraint, dual_of, slack_of
from cvxc.results.evaluate import Outputs, evaluate_derivative, evaluate_expression, evaluate_outputs
from cvxc.results.explanation import explanation, rounding_warnings, uniqueness_warnings
from cvxc.results.outcomes import outcome_warnings
from cvxc.results.questions import Questions, priced_point
from cvxc.results.values import NamedArray
from cvxc.semantics.scope.context import Context


@dataclass(frozen=True, eq=False, repr=False)
class SolveResult:
    """Values are worked out when they are first read. Without a point, the mappings of them are empty."""

    compiled: Compiled
    answer: Answer
    stats: Mapping[str, Any]
    data_warnings: Sequence[str] = ()
    error: str = ""  # If a sweep's point ended in this diagnostic, `compiled` is the model at another point.

    def __post_init__(self) -> None:
        object.__setattr__(self, "compiled", self.compiled.of(self.answer))

    @staticmethod
    def of_error(compiled: Compiled, error: str) -> SolveResult:
        return SolveResult(compiled, Answer(Status.FAILED), {}, error=error)

    def __reduce__(self) -> tuple[Any, ...]:
        """The cached values hold trees, which are too deep to pickle."""
        return SolveResult, (self.compiled, self.answer, self.stats, self.data_warnings, self.error)

    @property
    def status(self) -> Status:
        return self.answer.status

    @property
    def has_point(self) -> bool:
        return self.answer.verdict is not None and self.status is not Status.FAILED

    def start_for(self, compiled: Compiled) -> Point | None:
        """Return what a solve of `compiled` can start from, if that is the same model with unknowns of these sizes."""
        ours, theirs = (
            (one.inputs.source.text, [variable.dims for variable in one.checked.variables])
            for one in (self.compiled, compiled)
        )
        return self.answer.verdict.point if self.has_point and self.answer.verdict and ours == theirs else None

    def require_point(self) -> tuple[Floats, Floats]:
        """Return the program's point, and its multipliers as prices of the user's objective."""
        if not self.has_point or self.answer.verdict is None:
            raise CvxError(f"the status is {self.status}, so there are no values. {self.explanation}")
        return priced_point(self.compiled, self.answer)

    @property
    def objective(self) -> float:
        problem = self.compiled.checked.problem_class
        if self.has_point and self.answer.verdict:
            return float(problem.reported(self.answer.verdict.objective * self.compiled.layout.sign) + 0.0)
        objective = self.compiled.checked.written.objective
        beyond = {Status.INFEASIBLE: np.inf, Status.UNBOUNDED: -np.inf}.get(self.status, np.nan)
        return -beyond if objective and objective.maximize else beyond

    @property
    def bound(self) -> float:
        """No point is better than this. It is NaN where a continuous solve has proved nothing."""
        answer, verdict = self.answer, self.answer.verdict
        if answer.bound is None and answer.status is not Status.OPTIMAL:
            return self.objective if answer.status in (Status.INFEASIBLE, Status.UNBOUNDED) else np.nan
        value = verdict.objective - verdict.shortfall if answer.bound is None and verdict else answer.bound
        assert value is not None
        return float(self.compiled.checked.problem_class.reported(value * self.compiled.layout.sign) + 0.0)

    @property
    def gap(self) -> float:
        """The distance from the objective to the bound, over the larger of the two."""
        return relative_gap(self.objective, self.bound)

    @property
    def explanation(self) -> str:
        return self.error or explanation(self.compiled, self.answer)

    @property
    def warnings(self) -> list[str]:
        if self.error:
            return []
        later = [*self._context.diagnostics, *self._evaluation.diagnostics] if self.has_point else []
        of_model = [*self.compiled.checked.warnings, *outcome_warnings(self.compiled.checked.model.objective)]
        of_answer = [*rounding_warnings(self.compiled, self.answer), *self.uniqueness_warnings]
        return [*self.data_warnings, *of_model, *of_answer, *(one.summary for one in later)]

    @property
    def uniqueness_warnings(self) -> list[str]:
        return uniqueness_warnings(self.compiled, self.answer)

    @cached_property
    def variables(self) -> dict[str, NamedArray]:
        if not self.has_point:
            return {}
        point = self.compiled.lowered.point(self.require_point()[0])
        return {one.name: NamedArray.of_variable(one, point[one]) for one in self.compiled.checked.variables}

    @cached_property
    def outputs(self) -> dict[str, NamedArray]:
        return {name: NamedArray.of_output(value) for name, value in self._evaluation.values.items()}

    @property
    def by_name(self) -> dict[str, NamedArray]:
        return self.variables | self.outputs

    @property
    def skipped_outputs(self) -> Mapping[str, Diagnostic]:
        return self._evaluation.failures

    @property
    def duals(self) -> dict[str, NamedArray]:
        return {label: one for label, one in self._duals.items() if isinstance(one, NamedArray)}

    @property
    def skipped_duals(self) -> dict[str, Diagnostic]:
        """These are the duals that do not form one array, under the names that reports would give them."""
        return {f"dual({label})": one for label, one in self._duals.items() if isinstance(one, Diagnostic)}

    @property
    def reported(self) -> dict[str, NamedArray]:
        """Reports show the variables, the outputs, and then the duals."""
        return self.by_name | {f"dual({label})": one for label, one in self.duals.items()}

    def look_up(self, name: str) -> NamedArray:
        """Return a variable or an output, or say why there is none."""
        self.require_point()
        if name in (known := self.by_name):
            return known[name]
        if name in self.skipped_outputs:
            raise error_from(self.skipped_outputs[name])
        if (symbol := self.compiled.checked.symbols.get(name)) and symbol.value is not None:
            hint = f'use `evaluate("{name}")`'
        else:
            hint = did_you_mean(str(name), known) or f"there are {listing(known)}"
        raise CvxError(f"there is no variable or output `{name}`", help=hint)

    def slack(self, label: str) -> ByConstraint:
        with guarded():
            return slack_of(self.compiled, self.require_point()[0], label)

    def dual_range(self, label: str) -> NamedArray:
        with guarded():
            return NamedArray.of_output(self._questions.of_label("dual_range", label))

    def derivative(self, expression: str, parameter: str, data: Mapping[str, Table]) -> NamedArray:
        context = self._questions.context(data) if data else self._context
        return NamedArray.of_output(evaluate_derivative(context, expression, parameter))

    def dual(self, label: str) -> ByConstraint:
        return dual_of(self.compiled, *self.require_point(), label)

    def evaluate(self, expression: str, data: Mapping[str, Table]) -> NamedArray:
        context = self._questions.context(data) if data else self._context
        return NamedArray.of_output(evaluate_expression(context, expression))

    @cached_property
    def predictor(self) -> Predictor:
        from cvxc.results.freezing import freeze

        return freeze(self.compiled, self._context)

    def find_conflict(self, time_limit: float | None) -> Conflict:
        if self.status is not Status.INFEASIBLE:
            raise CvxError(f"the status is {self.status}, so there is no conflict")
        run = Run(deadline=time.monotonic() + (np.inf if time_limit is None else time_limit))
        with guarded():
            return find_conflict(self.compiled, self.answer.certificate, run)

    @cached_property
    def _questions(self) -> Questions:
        self.require_point()
        return Questions(self.compiled, self.answer)

    @cached_property
    def _context(self) -> Context:
        return self._questions.context({})

    @cached_property
    def _evaluation(self) -> Outputs:
        return evaluate_outputs(self._context) if self.has_point else Outputs({}, {}, [])

    @cached_property
    def _duals(self) -> dict[str, NamedArray | Diagnostic]:
        found: dict[str, NamedArray | Diagnostic] = {}
        for label in self.compiled.checked.labels if self.has_point else ():
            try:
                found[label] = self.dual(label).as_named_array()
            except CvxError as error:
                found[label] = diagnostic_of(error)
        return found


def relative_gap(objective: float, bound: float) -> float:
    if not np.isfinite(objective) or np.isnan(bound):
        return np.nan
    return np.inf if np.isinf(bound) else abs(objective - bound) / (max(abs(objective), abs(bound)) or 1)
