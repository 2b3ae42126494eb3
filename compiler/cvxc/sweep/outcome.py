"""One solve of a sweep, and the little that is kept of it. Nothing here refers to the data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cvxc.api.solution import Solution
from cvxc.base.diagnostics import CvxError, diagnostic_of
from cvxc.conic.solve import Answer, Status
from cvxc.linalg.arrays import Array
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.solve import solve_compiled
from cvxc.results.values import Result
from cvxc.sweep.plan import Plan, Task


@dataclass(frozen=True)
class Outcome:
    """A fold keeps only the first four fields."""

    status: Status
    trouble: str = ""  # why it is not optimal, or has no score
    warnings: Sequence[str] = ()
    score: float = math.nan
    objective: float = math.nan
    variables: dict[str, Result] = field(default_factory=dict)
    outputs: dict[str, float] = field(default_factory=dict)  # those that are one number
    answer: Answer | None = None  # with the multipliers of the labelled constraints alone
    stats: dict[str, Any] = field(default_factory=dict)
    error: str = ""  # the whole diagnostic, if there is no answer


def attempt(plan: Plan, task: Task) -> Outcome:
    try:
        compiled = plan.compiled(task)
        solution = Solution(compiled, *solve_compiled(compiled, plan.options), ())
    except CvxError as error:
        return Outcome(Status.FAILED, diagnostic_of(error).message, error=str(error) if task.fold is None else "")
    return _kept(solution, plan, task)


def _kept(solution: Solution, plan: Plan, task: Task) -> Outcome:
    outcome = Outcome(solution.status, solution.explanation, solution.warnings)
    outputs = _numbers(solution) if solution._has_point else {}
    if plan.score and solution.status is Status.OPTIMAL and (task.fold is not None or not plan.folds):
        score = outputs.get(plan.score, math.nan)
        outcome = replace(outcome, score=score, trouble=f"`{plan.score}` is not one number" * math.isnan(score))
        if failure := solution._outputs[1].get(plan.score):
            outcome = replace(outcome, trouble=f"`{plan.score}` has no value: {diagnostic_of(failure).message}")
    if task.fold is not None:
        return outcome
    answer = solution._answer
    if answer.verdict:
        answer = replace(answer, verdict=replace(answer.verdict, y=answer.verdict.y[_labelled(solution._compiled)]))
    variables = solution._variables if solution._has_point else {}
    return replace(
        outcome, objective=solution.objective, variables=variables, outputs=outputs, answer=answer, stats=solution.stats
    )


def attempts(plan: Plan, tasks: Sequence[Task]) -> list[Outcome]:
    return [attempt(plan, task) for task in tasks]


def _numbers(solution: Solution) -> dict[str, float]:
    results = solution._outputs[0].items()
    return {name: float(one.values) for name, one in results if not one.axes and one.values.dtype != object}


def _labelled(compiled: Compiled) -> Array:
    """The rows whose multipliers can be asked for. The rest are as many as the data's rows."""
    kept = np.zeros(compiled.program.rows, bool)
    for placed in compiled.layout.placed:
        if placed.constraint.statement.label:
            kept[placed.rows[placed.rows >= 0]] = True
    return kept


def restored(compiled: Compiled, answer: Answer, stats: dict[str, Any]) -> Solution:
    if answer.verdict:
        y = np.zeros(compiled.program.rows)
        y[_labelled(compiled)] = answer.verdict.y
        answer = replace(answer, verdict=replace(answer.verdict, y=y))
    return Solution(compiled, answer, stats, ())


class Unsolved(Solution):
    """A point that ended in an error. `compiled` is the same model at another point."""

    def __init__(self, compiled: Compiled, error: str) -> None:
        super().__init__(compiled, Answer(Status.FAILED), {}, ())
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return Unsolved, (self._compiled, self._error)

    @property
    def explanation(self) -> str:
        return self._error

    @property
    def warnings(self) -> list[str]:
        return []
