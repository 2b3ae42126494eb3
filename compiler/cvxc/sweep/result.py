"""A sweep's result."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any, overload
from weakref import WeakValueDictionary

import numpy as np

from cvxc.api.solution import Solution
from cvxc.base.diagnostics import CvxError, counted
from cvxc.base.extras import needing_extra
from cvxc.linalg.arrays import Array
from cvxc.pipeline.compile import Compiled
from cvxc.sweep.outcome import Outcome, Unsolved, restored
from cvxc.sweep.plan import Plan, Task
from cvxc.sweep.request import doubts
from cvxc.sweep.workers import Finished


def gathered(
    plan: Plan, compiled: Compiled, finished: Finished, *, highest: bool, advance: Callable[[], None] | None = None
) -> Sweep:
    outcomes = {}
    with closing(finished):  # on Ctrl-C this cancels what is left
        for task, outcome in finished:
            outcomes[task] = outcome
            if advance:
                advance()
    plan.release()
    return Sweep(plan, compiled, {task: outcomes[task] for task in plan.tasks()}, highest)


class Sweep:
    """What `Problem.sweep` found."""

    def __init__(self, plan: Plan, compiled: Compiled, outcomes: Mapping[Task, Outcome], highest: bool) -> None:
        self._plan, self._compiled, self._outcomes, self._highest = plan, compiled, outcomes, highest
        self._points = [outcomes[Task(point)] for point in range(len(plan.grid))]
        self._solutions = _Solutions(plan, compiled, self._points)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sweep, (self._plan, self._compiled, self._outcomes, self._highest)

    @property
    def solutions(self) -> Sequence[Solution]:
        """One for each point, on all the data. The last swept name runs fastest."""
        return self._solutions

    @property
    def scores(self) -> Array:
        """Points × folds, with NaN where a solve was not optimal. Without `split`, one column: all the data."""
        folds: Sequence[int | None] = (range(len(self._plan.folds)) or [None]) if self._plan.score else []
        return np.array([[self._outcomes[Task(at, fold)].score for fold in folds] for at in range(len(self._points))])

    @property
    def best(self) -> Solution:
        """The solution with the best mean score, among the points whose folds all have one."""
        if not self._plan.score:
            raise CvxError("the sweep has no score, so no point is best", help="name one with `lowest` or `highest`")
        if self._best_point is None:
            raise CvxError(f"no point has a score on every fold; {self._troubles()[0]}")
        return self._solutions[self._best_point]

    def table(self) -> Any:
        """A pandas frame with a row for each point: its values, status and objective, and each scalar result."""
        with needing_extra("frames", "`table`"):
            import pandas
        return pandas.DataFrame(self._columns())

    def __repr__(self) -> str:
        plan = self._plan
        folds = f", {counted(len(plan.folds), 'fold')}" if plan.folds else ""
        best = (
            "" if self._best_point is None else f"; best at {plan.grid.describe(self._best_point) or 'its only point'}"
        )
        return f"<cvxc.Sweep: {counted(len(self._points), 'point')}{folds}{best}>"

    @cached_property
    def _best_point(self) -> int | None:
        if not self._plan.score or np.isnan(means := self.scores.mean(axis=1)).all():
            return None
        return int(np.nanargmax(means) if self._highest else np.nanargmin(means))

    @property
    def _is_complete(self) -> bool:
        return not any(outcome.trouble for outcome in self._outcomes.values())

    def _columns(self) -> dict[str, list[Any]]:
        plan, points = self._plan, self._points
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
            while name in distinct:  # the model may have its own `status`
                name += "_"
            distinct[name] = column
        return distinct

    def _warnings(self) -> list[str]:
        of_models = [text for outcome in self._outcomes.values() for text in outcome.warnings]
        return [*doubts(self._plan, self._compiled), *dict.fromkeys(of_models), *self._troubles()]

    def _troubles(self) -> list[str]:
        """Each reason once, with the first solve that it stopped."""
        stopped: dict[str, list[Task]] = {}
        for task, outcome in self._outcomes.items():
            if outcome.trouble:
                stopped.setdefault(outcome.trouble, []).append(task)
        lines = []
        for trouble, (first, *others) in stopped.items():
            rows = "all the data" if first.fold is None else f"fold {first.fold + 1}"
            values = self._plan.grid.describe(first.point)
            more = f", and in {counted(len(others), 'more solve')}" if others else ""
            lines.append(f"{values and f'at {values} '}on {rows}{more}: {trouble}")
        return lines


class _Solutions(Sequence[Solution]):
    """A `Solution` holds all that its model derives from the data, so each is made when asked for, and not kept."""

    def __init__(self, plan: Plan, compiled: Compiled, points: Sequence[Outcome]) -> None:
        self._plan, self._compiled, self._points = plan, compiled, points
        self._in_use: WeakValueDictionary[int, Solution] = WeakValueDictionary()
        self._latest: Solution | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Solutions, (self._plan, self._compiled, self._points)

    def __len__(self) -> int:
        return len(self._points)

    @overload
    def __getitem__(self, index: int) -> Solution: ...
    @overload
    def __getitem__(self, index: slice) -> list[Solution]: ...
    def __getitem__(self, index: int | slice) -> Solution | list[Solution]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        point = range(len(self))[index]
        self._latest = self._in_use[point] = self._in_use.get(point) or self._made(point)
        return self._latest

    def _made(self, point: int) -> Solution:
        outcome = self._points[point]
        if outcome.answer is None:
            return Unsolved(self._compiled, outcome.error)
        return restored(self._plan.compiled(Task(point)), outcome.answer, outcome.stats)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'solution')}>"
