"""`SweepResult` is the record of a sweep. Reports and the public `Sweep` read it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, counted
from cvxc.conic.answer import Status
from cvxc.linalg.arrays import Floats
from cvxc.pipeline.compile import Compiled
from cvxc.results.compact import restore
from cvxc.results.freezing import TEST_SUFFIX
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import in_real_parts
from cvxc.sweep.outcome import Task, TaskOutcome
from cvxc.sweep.plan import Plan
from cvxc.sweep.request import lint_plan
from cvxc.sweep.workers import OutcomeStream, collect


def gather(
    plan: Plan, compiled: Compiled, stream: OutcomeStream, advance: Callable[[], None] | None = None
) -> SweepResult:
    outcomes = collect(stream, advance)
    plan.release()
    return SweepResult(plan, compiled, {task: outcomes[task] for task in plan.tasks()})


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult:
    plan: Plan
    compiled: Compiled  # The model at any one point.
    outcomes: Mapping[Task, TaskOutcome]

    def __reduce__(self) -> tuple[Any, ...]:
        return SweepResult, (self.plan, self.compiled, self.outcomes)  # The caches stay behind.

    @cached_property
    def points(self) -> list[TaskOutcome]:
        """The outcomes on all the data, in the grid's order."""
        return [self.outcomes[Task(point)] for point in range(len(self.plan.grid))]

    @property
    def scores(self) -> Floats:
        folds: Sequence[int | None] = (range(len(self.plan.folds)) or [None]) if self.plan.score else []
        return np.array([[self.outcomes[Task(at, fold)].score for fold in folds] for at in range(len(self.points))])

    @cached_property
    def optimum(self) -> int | None:
        """The point with the best mean score."""
        if not self.plan.score or np.isnan(means := self.scores.mean(axis=1)).all():
            return None
        return int(np.nanargmax(means) if self.plan.highest else np.nanargmin(means))

    @cached_property
    def best_point(self) -> int | None:
        """That point, or the one that the one-standard-error rule takes instead."""
        plan, optimum, scores = self.plan, self.optimum, self.scores
        if optimum is None or not plan.one_se:
            return optimum
        error = scores[optimum].std(ddof=1) / np.sqrt(len(plan.folds))
        near = np.flatnonzero(np.abs(scores.mean(axis=1) - scores[optimum].mean()) <= error)
        values = plan.grid.numbers(plan.grid.varying[0])
        assert values is not None
        return int(near[values[near].argmax() if plan.one_se == "largest" else values[near].argmin()])

    @cached_property
    def best(self) -> SolveResult:
        return self.restore(self.require_best_point())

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
            {name: float(result.values) for name, result in in_real_parts(one.variables).items() if not result.axes}
            | one.outputs
            for one in points
        ]
        for name in dict.fromkeys(name for found in numbers for name in found):
            columns.append((name, [found.get(name, np.nan) for found in numbers]))
        if plan.folds:
            columns.append((f"mean_{plan.score}", self.scores.mean(axis=1).tolist()))
            columns.append((f"std_{plan.score}", self.scores.std(axis=1).tolist()))
            columns += [(f"mean_{name}", means) for name, means in self._held_out_means().items() if name != plan.score]
        distinct: dict[str, list[Any]] = {}
        for name, column in columns:
            while name in distinct:  # The model may have its own `status`.
                name += "_"
            distinct[name] = column
        return distinct

    def _held_out_means(self) -> dict[str, list[float]]:
        tests, folds = {name + TEST_SUFFIX for name in self.plan.held_out}, range(len(self.plan.folds))
        names = dict.fromkeys(
            name for task, one in self.outcomes.items() if task.fold is not None for name in one.outputs
        )

        def value(name: str, task: Task) -> float:
            outcome = self.outcomes[task]
            return outcome.outputs.get(name, np.nan) if outcome.status is Status.OPTIMAL else np.nan

        return {
            name: [float(np.mean([value(name, Task(at, fold)) for fold in folds])) for at in range(len(self.points))]
            for name in names
            if self.compiled.checked.sources(name) & tests
        }

    def _edge_warnings(self) -> Iterator[str]:
        """Nothing is said where a point inside the grid scores as well."""
        grid, means = self.plan.grid, self.scores.mean(axis=1) if self.plan.score else np.empty(0)
        for name in grid.varying if self.optimum is not None and self.best_point is not None else ():
            if (values := grid.numbers(name)) is None or len(np.unique(values)) < 3:
                continue
            assert self.optimum is not None and self.best_point is not None
            ties = np.flatnonzero(means == means[self.optimum]).tolist()
            for points in ([self.best_point], ties) if self.plan.one_se else (ties,):
                found = [values[grid.positions(point)[name]] for point in points]
                if all(one in (values.min(), values.max()) for one in found):
                    side = "larger" if found[0] == values.max() else "smaller"
                    yield f"the best point, {name} = {found[0]:.6g}, is on the edge of the grid; try {side} values too"
                    break

    @property
    def warnings(self) -> list[str]:
        of_models = [text for outcome in self.outcomes.values() for text in outcome.warnings]
        return [
            *lint_plan(self.plan, self.compiled),
            *dict.fromkeys(of_models),
            *self._troubles(),
            *self._edge_warnings(),
        ]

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
