"""A `Plan` is the job of a sweep: a grid of values, and the folds on which each point is scored."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, diagnostic_of
from cvxc.base.memo import Records
from cvxc.conic.answer import Status
from cvxc.data.table import Table
from cvxc.linalg.arrays import Floats
from cvxc.pipeline.compile import Compiled, parsed
from cvxc.pipeline.inputs import Inputs
from cvxc.pipeline.solve import Options, solve_compiled
from cvxc.results.compact import compact
from cvxc.results.freezing import TEST_SUFFIX
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import in_real_parts
from cvxc.sweep.folds import Fold, take_rows
from cvxc.sweep.outcome import Task, TaskOutcome


@dataclass(frozen=True)
class ParameterGrid:
    """The grid's points are all combinations of the swept values, with the last name running fastest."""

    values: Mapping[str, Sequence[Table]]

    def __len__(self) -> int:
        return math.prod(map(len, self.values.values()))

    def positions(self, point: int) -> dict[str, int]:
        found = {}
        for name in reversed(list(self.values)):
            point, found[name] = divmod(point, len(self.values[name]))
        return {name: found[name] for name in self.values}

    def data(self, point: int) -> dict[str, Table]:
        return {name: self.values[name][at] for name, at in self.positions(point).items()}

    def path(self) -> list[int]:
        """Order the points so that each differs from the last in one name, and by one step.

        Numbers go from the largest down, since a heavy penalty has the simplest answer. They change more often than
        arrays, from which more is derived.
        """
        path, stride, axes = [0], len(self), []
        for tables in self.values.values():
            stride //= len(tables)
            order = list(range(len(tables)))
            if are_numbers := all(math.prod(one.values.shape) == 1 and one.values.dtype == float for one in tables):
                order = np.argsort([-one.values.item() for one in tables], kind="stable").tolist()
            axes.append((are_numbers, [stride * at for at in order]))
        for _, steps in sorted(axes, key=lambda axis: axis[0]):
            path = [point + step for at, point in enumerate(path) for step in (steps[::-1] if at % 2 else steps)]
        return path

    def label(self, name: str, position: int) -> float | str:
        """Return the value itself if it is one number or text; else its file, or its place in the list."""
        table = self.values[name][position]
        if math.prod(table.values.shape) != 1:
            return table.file or f"value {position + 1}"
        cell: float | str = table.values.item()
        return cell

    @property
    def varying(self) -> list[str]:
        return [name for name, values in self.values.items() if len(values) > 1]

    def numbers(self, name: str) -> Floats | None:
        """A name's values, if each is one number."""
        labels = [self.label(name, at) for at in range(len(self.values[name]))]
        return None if any(isinstance(label, str) for label in labels) else np.array(labels, float)

    def labels(self, point: int) -> dict[str, float | str]:
        return {name: self.label(name, at) for name, at in self.positions(point).items()}

    def describe(self, point: int, without: str = "") -> str:
        return ", ".join(
            f"{name} = {label if isinstance(label, str) else format(label, '.6g')}"
            for name, label in self.labels(point).items()
            if name != without
        )


@dataclass(frozen=True)
class Plan:
    inputs: Inputs
    grid: ParameterGrid
    options: Options
    score: str | None = None
    highest: bool = False  # Whether a higher score is better.
    split: Mapping[str, Table] = field(default_factory=dict)
    held_out: Sequence[str] = ()  # The model has NAME_test for these split names.
    folds: Sequence[Fold] = ()
    one_se: str | None = None  # Whether the "largest" or "smallest" value near the best is taken.
    warnings: Sequence[str] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, tuple(getattr(self, one.name) for one in fields(self))  # The caches stay behind.

    @property
    def solves(self) -> int:
        return len(self.grid) * (len(self.folds) + 1)

    def tasks(self) -> list[Task]:
        """List them in the order in which they are reported."""
        return [Task(point, fold) for fold in (None, *range(len(self.folds))) for point in range(len(self.grid))]

    def runs(self, longest: int) -> list[list[Task]]:
        """Cut each fold's path into even runs. They come fold by fold, so that a worker cuts each fold's rows once."""
        path = self.grid.path()
        pieces = np.array_split(path, math.ceil(len(path) / longest))
        folds = (None, *range(len(self.folds)))
        return [[Task(point, fold) for point in piece.tolist()] for fold in folds for piece in pieces]

    def in_turn(self, tasks: Iterable[Task]) -> Iterator[TaskOutcome]:
        """Within a fold, each solve reuses the latest compile, and starts from its answer if that is optimal."""
        fold: int | None = None
        latest: SolveResult | None = None
        for task in tasks:
            if task.fold != fold:
                fold, latest = task.fold, None
            try:
                latest = self.solve(task, latest)
            except CvxError as error:
                yield TaskOutcome(Status.FAILED, diagnostic_of(error).message, error=str(error) if fold is None else "")
            else:
                yield self._outcome(task, latest)

    def solve(self, task: Task, latest: SolveResult | None = None) -> SolveResult:
        compiled = latest.compiled.with_data(self.grid.data(task.point)) if latest else self.compile(task)
        start = latest.start_for(compiled) if latest and latest.status is Status.OPTIMAL else None
        return SolveResult(compiled, *solve_compiled(compiled, self.options, start=start).unless_interrupted())

    def _outcome(self, task: Task, result: SolveResult) -> TaskOutcome:
        numbers = {
            name: float(one.values)
            for name, one in in_real_parts(result.outputs).items()
            if not one.axes and one.values.dtype != object
        }
        outcome = TaskOutcome(result.status, result.explanation, result.warnings, outputs=numbers)
        if self.score and result.status is Status.OPTIMAL and (task.fold is not None or not self.folds):
            score = numbers.get(self.score, math.nan)
            outcome = replace(outcome, score=score, trouble=f"`{self.score}` is not one number" * math.isnan(score))
            if failure := result.skipped_outputs.get(self.score):
                outcome = replace(outcome, trouble=f"`{self.score}` has no value: {failure.message}")
        if task.fold is not None:
            return outcome
        return replace(outcome, objective=result.objective, variables=result.variables, raw=compact(result))

    def compile(self, task: Task) -> Compiled:
        cut = {} if task.fold is None else self.fold_data(task.fold)
        return Compiled(self.inputs.with_data(self.grid.data(task.point) | cut), self._parsed)

    def fold_data(self, number: int) -> dict[str, Table]:
        if (data := self._latest_fold.get(number)) is None:
            self.release()
            fold, data = self.folds[number], {}
            for name, table in self.split.items():
                train = fold.training_rows(table.values.shape[0])
                data[name] = take_rows(table, train, f"training rows of fold {number + 1}")
                if name in self.held_out:
                    data[name + TEST_SUFFIX] = take_rows(table, fold.test, f"test rows of fold {number + 1}")
            self._latest_fold[number] = data
        return data

    def release(self) -> None:
        self._latest_fold.clear()

    @cached_property
    def _latest_fold(self) -> dict[int, dict[str, Table]]:
        return {}

    @cached_property
    def _parsed(self) -> Records:
        return parsed(self.inputs.source)
