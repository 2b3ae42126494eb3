"""This module runs tasks of a sweep in turn, and keeps the little of each that does not refer to the data."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from cvxc.base.diagnostics import CvxError, diagnostic_of
from cvxc.conic.answer import Status
from cvxc.pipeline.solve import RawResult, solve_compiled
from cvxc.results.compact import compact
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import NamedArray
from cvxc.sweep.plan import Plan, Task


@dataclass(frozen=True)
class TaskOutcome:
    """A fold keeps only the first four fields."""

    status: Status
    trouble: str = ""  # It says why the solve is not optimal, or has no score.
    warnings: Sequence[str] = ()
    score: float = math.nan
    objective: float = math.nan
    variables: dict[str, NamedArray] = field(default_factory=dict)
    outputs: dict[str, float] = field(default_factory=dict)  # Only those that are one number are here.
    raw: RawResult | None = None
    error: str = ""  # It is the whole diagnostic, if there is no `raw`.


def run_tasks(plan: Plan, tasks: Iterable[Task]) -> list[TaskOutcome]:
    return list(in_turn(plan, tasks))


def in_turn(plan: Plan, tasks: Iterable[Task]) -> Iterator[TaskOutcome]:
    """Within a fold, each solve reuses the latest compile, and starts from its answer if that is optimal."""
    fold: int | None = None
    latest: SolveResult | None = None
    for task in tasks:
        if task.fold != fold:
            fold, latest = task.fold, None
        try:
            latest = _solve(plan, task, latest)
        except CvxError as error:
            outcome = TaskOutcome(Status.FAILED, diagnostic_of(error).message, error=str(error) if fold is None else "")
        else:
            outcome = _outcome(plan, task, latest)
        yield outcome


def _solve(plan: Plan, task: Task, latest: SolveResult | None) -> SolveResult:
    compiled = latest.compiled.with_data(plan.grid.data(task.point)) if latest else plan.compile(task)
    start = latest.state_for(compiled) if latest and latest.status is Status.OPTIMAL else None
    return SolveResult(compiled, *solve_compiled(compiled, plan.options, start=start))


def _outcome(plan: Plan, task: Task, result: SolveResult) -> TaskOutcome:
    outcome = TaskOutcome(result.status, result.explanation, result.warnings)
    numbers = {
        name: float(one.values) for name, one in result.outputs.items() if not one.axes and one.values.dtype != object
    }
    if plan.score and result.status is Status.OPTIMAL and (task.fold is not None or not plan.folds):
        score = numbers.get(plan.score, math.nan)
        outcome = replace(outcome, score=score, trouble=f"`{plan.score}` is not one number" * math.isnan(score))
        if failure := result.skipped_outputs.get(plan.score):
            outcome = replace(outcome, trouble=f"`{plan.score}` has no value: {failure.message}")
    if task.fold is not None:
        return outcome
    return replace(
        outcome, objective=result.objective, variables=result.variables, outputs=numbers, raw=compact(result)
    )
