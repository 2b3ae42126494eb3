"""A `Plan` holds all that a worker needs for any solve of a sweep, so that it is sent only once."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

from cvxc.data.table import Table
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.pipeline.inputs import Inputs
from cvxc.pipeline.solve import Options
from cvxc.sweep.folds import Fold, take_rows
from cvxc.syntax.parse import parse
from cvxc.syntax.tree import Node

TEST_SUFFIX = "_test"


class Task(NamedTuple):
    point: int
    fold: int | None = None  # None stands for all the data.


@dataclass(frozen=True)
class ParameterGrid:
    """Its points are all combinations of the swept values, with the last name running fastest."""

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

    def label(self, name: str, position: int) -> float | str:
        """Return the value itself if it is one number or text; else its file, or its place in the list."""
        table = self.values[name][position]
        if math.prod(table.values.shape) != 1:
            return table.file or f"value {position + 1}"
        cell: float | str = table.values.item()
        return cell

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
    highest: bool = False  # It says whether a higher score is better.
    split: Mapping[str, Table] = field(default_factory=dict)
    held_out: Sequence[str] = ()  # The model has NAME_test for these split names.
    folds: Sequence[Fold] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, tuple(getattr(self, one.name) for one in fields(self))  # The caches stay behind.

    def tasks(self) -> list[Task]:
        """List them fold by fold, so that a worker cuts each fold's rows once."""
        return [Task(point, fold) for fold in (None, *range(len(self.folds))) for point in range(len(self.grid))]

    def compile(self, task: Task) -> Compiled:
        cut = {} if task.fold is None else self.fold_data(task.fold)
        return Compiled(self.inputs.with_data(self.grid.data(task.point) | cut), self._statements)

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
    def _statements(self) -> Sequence[Node]:
        with guarded():
            return parse(self.inputs.source)
