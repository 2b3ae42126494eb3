"""A bootstrap solves a model again on rows, or groups of rows, that are drawn with replacement."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, counted, diagnostic_of, did_you_mean, listing
from cvxc.conic.answer import Status
from cvxc.data.table import Table
from cvxc.linalg.arrays import Floats, Ints
from cvxc.model.printing.entries import Entries, entry_names
from cvxc.model.shapes import named_axis
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.solve import Options, solve_compiled
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import NamedArray, in_real_parts
from cvxc.sweep.cases import count_rows, label_columns, read_labels, read_names, tables_of
from cvxc.sweep.folds import check_seed, rows_by_group, take_rows
from cvxc.sweep.outcome import Task, TaskOutcome
from cvxc.sweep.probes import find_statistics, free_of_labels, matching
from cvxc.sweep.request import check_size
from cvxc.sweep.workers import OutcomeStream, collect

COLUMNS = ("estimate", "std_error", "low", "high")


@dataclass(frozen=True)
class Cases:
    """The tables whose rows are drawn. Each copy of a group takes a label of its own, so copies never merge."""

    compiled: Compiled
    options: Options
    tables: Mapping[str, Table]
    members: Sequence[Ints] | None = None  # These are the rows of each group.
    label_columns: Mapping[str, list[int]] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return count_rows(self.tables) if self.members is None else len(self.members)

    def solve(self, chosen: Ints, *, relabel: bool = False) -> SolveResult:
        """With `relabel`, the groups that are chosen get the labels of all groups, in turn."""
        rows = chosen if self.members is None else np.concatenate([self.members[at] for at in chosen])
        data = {name: take_rows(table, rows, "drawn rows") for name, table in self.tables.items()}
        if relabel and self.members:
            slots = np.repeat([one[0] for one in self.members], [len(self.members[at]) for at in chosen])
            for name, columns in self.label_columns.items():
                source, cells = self.tables[name].values, data[name].values
                if cells.ndim == 1:
                    cells[:] = source[slots]
                else:
                    cells[:, columns] = source[slots[:, None], columns]
        drawn = self.compiled.with_data(data)
        return SolveResult(drawn, *solve_compiled(drawn, self.options).unless_interrupted())


@dataclass(frozen=True)
class Resampling:
    """Each draw has its own random numbers and starts cold, so no executor or order can change it."""

    cases: Cases
    solves: int
    seed: int
    estimates: Mapping[str, NamedArray]  # The results on all the data, which are looked for in each draw.
    is_unique: bool
    warnings: Sequence[str]

    def runs(self, longest: int) -> list[list[Task]]:
        pieces = np.array_split(np.arange(self.solves), math.ceil(self.solves / longest))
        return [[Task(0, draw) for draw in piece.tolist()] for piece in pieces]

    def in_turn(self, tasks: Iterable[Task]) -> Iterator[TaskOutcome]:
        for task in tasks:
            try:
                yield self._outcome(self.cases.solve(self.chosen(task.fold or 0), relabel=True))
            except CvxError as error:
                yield TaskOutcome(Status.FAILED, diagnostic_of(error).message)

    def chosen(self, draw: int) -> Ints:
        chosen = np.random.default_rng([self.seed, draw]).integers(self.cases.count, size=self.cases.count)
        return np.sort(chosen) if self.cases.members is None else chosen

    def _outcome(self, result: SolveResult) -> TaskOutcome:
        if result.status is not Status.OPTIMAL:
            return TaskOutcome(result.status, f"the status is {result.status}")
        if self.is_unique and result.uniqueness_warnings:
            return TaskOutcome(Status.FAILED, "the fit is not unique")
        found = matching(result, self.estimates)
        if lost := [name for name in in_real_parts(result.variables) if name in self.estimates and name not in found]:
            return TaskOutcome(Status.FAILED, f"`{lost[0]}` has other entries, as when no row of a level is drawn")
        return TaskOutcome(result.status, variables={name: NamedArray(one.values, ()) for name, one in found.items()})


def make_resampling(
    compiled: Compiled, resample: str | Iterable[str], draws: int, groups: Any, seed: int, options: Options
) -> tuple[Resampling, SolveResult]:
    """Refuse a wrong call, and solve on all the data."""
    if not (names := read_names(resample)):
        raise CvxError("a bootstrap needs the name of the data whose rows are drawn")
    if not isinstance(draws, Integral) or draws < 2:
        raise CvxError(f"the number of draws must be a whole number that is at least 2, not {draws!r}")
    check_size(draws)
    tables, seed = tables_of(compiled, names, "resampled"), check_seed(seed)
    labels = None if groups is None else read_labels(compiled, tables, groups, "groups")
    if (count_rows(tables) if labels is None else labels.max(initial=0) + 1) < 2:
        raise CvxError(f"a bootstrap needs at least two {'rows' if labels is None else 'groups'} to draw from")
    whole = SolveResult(compiled, *solve_compiled(compiled, options))
    if whole.status is not Status.OPTIMAL:
        raise CvxError(
            f"on all the data the status is {whole.status}, so there is nothing to bootstrap. {whole.explanation}"
        )
    cases = Cases(compiled, options, tables, None if labels is None else rows_by_group(labels))
    estimates, warnings = find_statistics(whole, cases.solve, tables, cases.count, count_rows(tables))
    if labels is not None and (columns := label_columns(compiled, tables, groups)):
        apart = replace(cases, label_columns=columns)
        if (kept := free_of_labels(whole, partial(apart.solve, relabel=True), cases.count, estimates)) is None:
            warnings.append("the model reads the labels of the groups, so the copies of a group in a draw share one")
        else:
            cases, estimates = apart, kept
    if not estimates:
        unit = "row" if labels is None else "row or group"
        raise CvxError(f"each result has an entry for each {unit}, so none can be bootstrapped", help="add an output")
    return Resampling(cases, int(draws), seed, estimates, not whole.uniqueness_warnings, warnings), whole


def check_level(level: float) -> float:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise CvxError(f"the level must be a number between 0 and 1, not {level!r}")
    return level


def gather_draws(
    job: Resampling, whole: SolveResult, stream: OutcomeStream, advance: Callable[[], None] | None = None
) -> BootstrapResult:
    outcomes = [outcome for _, outcome in sorted(collect(stream, advance).items())]
    solved, troubles = (
        [one.variables for one in outcomes if not one.trouble],
        Counter(one.trouble for one in outcomes if one.trouble),
    )
    if len(solved) < 2:
        raise CvxError(f"{troubles.total():,} of the {job.solves:,} draws failed: {troubles.most_common(1)[0][0]}")
    warnings, draws = [*job.warnings, *whole.warnings], {}
    warnings += [
        f"{count:,} of the {job.solves:,} draws failed, and are left out: {why}" for why, count in troubles.items()
    ]
    for name in job.estimates:
        if len(values := [one[name].values for one in solved if name in one]) < len(solved):
            lacking = counted(len(solved) - len(values), "draw")
            warnings.append(f"`{name}` has no value, or other entries, in {lacking}, so it is left out")
        else:
            draws[name] = np.array(values, float)
    return BootstrapResult(whole, draws, job.solves, troubles.total(), warnings)


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapResult:
    whole: SolveResult
    draws: Mapping[str, Floats]  # Each has the draws that did not fail along its first axis.
    count: int
    failed: int
    warnings: Sequence[str]

    def draws_of(self, name: str) -> Floats:
        if name not in self.draws:
            self.whole.look_up(name)
            hint = did_you_mean(name, self.draws) or f"there are draws of {listing(self.draws)}"
            raise CvxError(f"`{name}` has no draws: it is no statistic of the rows as a whole", help=hint)
        return np.array(self.draws[name])

    def table(self, level: float) -> NamedArray:
        """The intervals are percentiles of the draws."""
        results = {name: self.whole.look_up(name) for name in self.draws}
        names = entry_names(
            [Entries(name, one.axes, name in in_real_parts(self.whole.variables)) for name, one in results.items()]
        )
        draws = np.hstack([one.reshape(len(one), -1) for one in self.draws.values()])
        estimates = np.concatenate([one.values.ravel() for one in results.values()])
        columns = estimates, draws.std(axis=0, ddof=1), *np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return NamedArray(np.column_stack(columns), (named_axis(names), named_axis(COLUMNS)), is_table=True)
