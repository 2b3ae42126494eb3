"""A `Job` is many solves of one model. Workers run its tasks, and keep little of each that refers to the data."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from cvxc.conic.answer import Status
from cvxc.pipeline.solve import RawResult
from cvxc.results.values import NamedArray


class Task(NamedTuple):
    point: int
    fold: int | None = None  # The number of a fold or of a bootstrap's draw. None stands for all the data.


@dataclass(frozen=True)
class TaskOutcome:
    """A fold keeps only the first five fields."""

    status: Status
    trouble: str = ""  # Why the solve is not optimal, or has no score.
    warnings: Sequence[str] = ()
    score: float = math.nan
    outputs: dict[str, float] = field(default_factory=dict)  # Only the outputs that are one number.
    objective: float = math.nan
    variables: dict[str, NamedArray] = field(default_factory=dict)
    raw: RawResult | None = None
    error: str = ""  # The whole diagnostic, if there is no `raw`.


class Job(Protocol):
    """A job holds all that a worker needs for any task, so that it is sent only once."""

    @property
    def solves(self) -> int: ...

    def runs(self, longest: int) -> list[list[Task]]:
        """All tasks, in runs that are best solved in turn."""

    def in_turn(self, tasks: Iterable[Task]) -> Iterator[TaskOutcome]: ...


def run_tasks(job: Job, tasks: Iterable[Task]) -> list[TaskOutcome]:
    return list(job.in_turn(tasks))
