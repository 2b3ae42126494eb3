"""`SweepResult` is the record of a sweep. Reports and the public `Sweep` read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, counted
from cvxc.linalg.arrays import Array
from cvxc.pipeline.compile import Compiled
from cvxc.results.compact import restore
from cvxc.results.solve_result import SolveResult
from cvxc.sweep.outcome import TaskOutcome
from cvxc.sweep.plan import Plan, Task
from cvxc.sweep.request import lint_plan
from cvxc.sweep.workers import OutcomeStream


def gather(
    plan: Plan, compiled: Compiled, stream: OutcomeStream, advance: Callable[[], None] | None = None
) -> SweepResult:
    outcomes = {}
    with closing(stream):  # On Ctrl-C this cancels what is left.
        for task, outcome in stream:
            outcomes[task] = outcome
            if advance:
                advance()
    plan.release()
    return SweepResult(plan, compiled, {task: outcomes[task] for task in plan.tasks()})


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult:
    plan: Plan
    compiled: Compiled  # It is the model at any one point.
    outcomes: Mapping[Task, TaskOutcome]

    @cached_property
    def points(self) -> list[TaskOutcome]:
        """These are the outcomes on all the data, in the grid's order."""
        return [self.outcomes[Task(point)] for point in range(len(self.plan.grid))]

    @property
    def scores(self) -> Array:
        folds: Sequence[int | None] = (range(len(self.plan.folds)) or [None]) if self.plan.score else []
        return np.array([[self.outcomes[Task(at, fold)].score for fold in folds] for at in range(len(self.points))])

    @cached_property
    def best_point(self) -> int | None:
        if not self.plan.score or np.isnan(means := self.scores.mean(axis=1)).all():
            return None
        return int(np.nanargmax(means) if self.plan.highest else np.nanargmin(means))

    def require_best_point(self) -> int:
        if not self.plan.score:
            raise CvxError("the sweep has no score, so no point is best", help="name one with `lowest` or `highest`")
        if self.best_point is None:
            raise CvxError(f"no point has a score on every fold; {self._troubles()[0]}")
        return self.best_point

    @property
    def is_complete(self) -> bool:
        return not any(outcome.trouble for outcome in self.outcomes.values())

    def restore(self, point: int) -> SolveResult:
        """Compile the model at a point again, to read the answer that was kept for it."""
        outcome = self.points[point]
        if outcome.raw is None:
            return SolveResult.of_error(self.compiled, outcome.error)
        return restore(self.compiled.with_data(self.plan.grid.data(point)), outcome.raw)

    def tabulate(self) -> dict[str, list[Any]]:
        """Make the columns of a table that has a row for each point."""
        plan, points = self.plan, self.points
        labels = [plan.grid.labels(at) for at in range(len(points))]
        columns: list[tuple[str, list[Any]]] = [(name, [one[name] for one in labels]) for name in plan.grid.values]
        columns += [("status", [str(one.status) for one in points]), ("objective", [one.objective for one in points])]
        numbers = [
            {name: float(result.values) for name, result in one.variables.items() if not result.axes} | one.outputs
            for one in points
        ]
        for name in dict.fromkeys(name for found in numbers for name in found):
            columns.append((name, [found.get(name, np.nan) for found in numbers]))
        if plan.folds:
            columns.append((f"mean_{plan.score}", self.scores.mean(axis=1).tolist()))
            columns.append((f"std_{plan.score}", self.scores.std(axis=1).tolist()))
        distinct: dict[str, list[Any]] = {}
        for name, column in columns:
            while name in distinct:  # The model may have its own `status`.
                name += "_"
            distinct[name] = column
        return distinct

    @property
    def warnings(self) -> list[str]:
        of_models = [text for outcome in self.outcomes.values() for text in outcome.warnings]
        return [*lint_plan(self.plan, self.compiled), *dict.fromkeys(of_models), *self._troubles()]

    def _troubles(self) -> list[str]:
        """Give each reason once, with the first solve that it stopped."""
        stopped: dict[str, list[Task]] = {}
        for task, outcome in self.outcomes.items():
            if outcome.trouble:
                stopped.setdefault(outcome.trouble, []).append(task)
        lines = []
        for trouble, (first, *others) in stopped.items():
            rows = "all the data" if first.fold is None else f"fold {first.fold + 1}"
            values = self.plan.grid.describe(first.point)
            more = f", and in {counted(len(others), 'more solve')}" if others else ""
            lines.append(f"{values and f'at {values} '}on {rows}{more}: {trouble}")
        return lines
