"""This module turns a caller's arguments into a plan, and refuses a wrong call before anything is solved."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, diagnostic_of, did_you_mean, listing
from cvxc.conic.answer import Status
from cvxc.data.table import Table
from cvxc.linalg.arrays import Ints
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.inputs import Inputs, read_data
from cvxc.pipeline.solve import Options
from cvxc.results.freezing import TEST_SUFFIX
from cvxc.results.solve_result import SolveResult
from cvxc.sweep.cases import count_rows, read_labels, read_name, read_names, require_parameter, tables_of
from cvxc.sweep.folds import Fold, Folds, make_folds
from cvxc.sweep.outcome import Task
from cvxc.sweep.plan import ParameterGrid, Plan
from cvxc.sweep.probes import attempt, changed_results, derangement, has_another_optimum

DEFAULT_FOLDS = 5  # scikit-learn has the same default.
_FLAGS = {"groups": "--group", "one_se": "--one-se", "folds": "--folds or --seed"}
_MOST_SOLVES = 1_000_000  # Every task and its outcome is held in memory.


class Scoring(NamedTuple):
    """How a sweep's points are scored: by which output, and on which folds of which parameters."""

    output: str | None
    highest: bool
    split: list[str]
    folds: Folds
    seed: int
    scheme: str  # The argument that chose the kind of folds, if any.
    labels: Any
    one_se: str | None


def read_scoring(
    split: str | Iterable[str] | None,
    folds: Folds | None,
    seed: int,
    lowest: str | None,
    highest: str | None,
    *,
    stratify: Any = None,
    groups: Any = None,
    ordered: bool = False,
    one_se: str | None = None,
    as_flags: bool = False,
) -> Scoring:
    """Check the arguments against each other. With `as_flags`, a refusal is worded for the command line."""
    names, output = read_names(split), highest if lowest is None else lowest
    given = {"stratify": stratify, "groups": groups, "ordered": ordered or None, "folds": folds, "one_se": one_se}
    used = [name for name, value in given.items() if value is not None]
    schemes = [name for name in used if name not in ("folds", "one_se")]

    def word(name: str) -> str:
        return _FLAGS.get(name, f"--{name}") if as_flags else f"`{name}`"

    if lowest is not None and highest is not None:
        raise CvxError(f"give {word('lowest')} or {word('highest')}, not both")
    if len(schemes) > 1:
        raise CvxError(f"give {word(schemes[0])} or {word(schemes[1])}, not both")
    if used and not names:
        raise CvxError(f"{word(used[0])} needs {word('split')}, the parameters whose rows are divided")
    if names and output is None:
        raise CvxError(f"{word('split')} needs {word('lowest')} or {word('highest')}, the output that scores each fold")
    if one_se not in (None, "largest", "smallest"):
        raise CvxError(f'{word("one_se")} is "largest" or "smallest", not {one_se!r}')
    return Scoring(
        None if output is None else read_name(output),
        highest is not None,
        names,
        DEFAULT_FOLDS if folds is None else folds,
        seed,
        schemes[0] if schemes else "",
        groups if stratify is None else stratify,
        one_se,
    )


def read_grid(over: Mapping[str, Iterable[Any]]) -> ParameterGrid:
    if not hasattr(over, "items"):
        raise TypeError(f"a sweep is over a mapping from names to lists of values, not {type(over).__name__}")
    values: dict[str, list[Table]] = {}
    for key, given in over.items():
        is_list = isinstance(given, Iterable) and getattr(given, "shape", None) != ()
        if not is_list or isinstance(given, str | bytes | Mapping) or hasattr(given, "columns"):
            raise CvxError(f"`{key}` needs a list of values to sweep over, not one {type(given).__name__}")
        if not (read := [pair for value in given for pair in read_data({key: value}).items()]):
            raise CvxError(f"`{key}` has no values to sweep over")
        values[read[0][0]] = [table for _, table in read]
    check_size(math.prod(map(len, values.values())))
    return ParameterGrid(values)


def check_size(solves: int) -> None:
    if solves > _MOST_SOLVES:
        raise CvxError(f"the sweep needs {solves:,} solves, over the limit of {_MOST_SOLVES:,}")


def compile_any_point(inputs: Inputs, grid: ParameterGrid) -> Compiled:
    """Compile the first point that can be, since a swept name may have no value but those of the sweep."""
    errors: list[CvxError] = []
    for point in range(len(grid)):
        inputs = inputs.with_data(grid.data(point))  # The inputs keep the files that an earlier try loaded.
        try:
            return Compiled(inputs)
        except CvxError as error:
            errors = errors or [error.with_traceback(None)]
    raise errors[0]


def make_plan(compiled: Compiled, grid: ParameterGrid, options: Options, scoring: Scoring) -> Plan:
    for name in grid.values:
        require_parameter(compiled, name, "swept")
    score = None if scoring.output is None else _require_output(compiled, scoring.output)
    plan = Plan(compiled.inputs, grid, options, score, scoring.highest, one_se=scoring.one_se)
    if scoring.one_se and (len(grid.varying) != 1 or grid.numbers(grid.varying[0]) is None):
        raise CvxError("the one-standard-error rule needs exactly one name that is swept over several numbers")
    if scoring.split:
        plan = _add_folds(plan, compiled, scoring)
    if plan.score:
        _check_score(_compile_a_fold(plan, compiled) if scoring.split else compiled, plan.score, grid)
    if scoring.split and isinstance(scoring.folds, Integral) and scoring.scheme != "ordered":
        groups = read_labels(compiled, plan.split, scoring.labels, "groups") if scoring.scheme == "groups" else None
        plan = replace(plan, warnings=_check_independence(plan, groups))
    return plan


def _check_independence(plan: Plan, groups: Ints | None) -> list[str]:
    """Random folds make strangers of neighbouring rows, so the score may not depend on the order of a fold's rows."""
    fold, point = plan.folds[0], plan.grid.path()[len(plan.grid) // 2]

    def shuffled(rows: Ints) -> Ints:
        cases = np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
        return rows[np.argsort(derangement(cases.max() + 1)[cases], kind="stable")]

    def solve(train: Ints, test: Ints) -> SolveResult:
        return replace(plan, folds=[Fold(train, test)], options=replace(plan.options, verbose=False)).solve(
            Task(point, 0)
        )

    train = fold.training_rows(count_rows(plan.split))
    try:
        first = solve(train, fold.test)
    except CvxError:  # The sweep itself will report that.
        return []
    if first.status is not Status.OPTIMAL or plan.score not in first.outputs:
        return []
    score, names = {plan.score: first.outputs[plan.score]}, listing(map("`{}`".format, plan.split))
    other = attempt(first, lambda: solve(shuffled(train), shuffled(fold.test)))
    if changed_results(other, score) and changed_results(
        attempt(first, lambda: solve(train, shuffled(fold.test))), score
    ):
        raise CvxError(
            f"`{plan.score}` changes when the rows of {names} are shuffled, as with a lag, so random folds mislead",
            help="write `ordered=True` or `--ordered`, or make each lag a column of the data that is split",
        )
    if has_another_optimum(first, other):
        return [f"the optimum changes when the rows of {names} are shuffled, but the folds take them to be independent"]
    return []


def lint_plan(plan: Plan, compiled: Compiled) -> list[str]:
    tests = [name + TEST_SUFFIX for name in plan.held_out]
    if plan.score and tests and not compiled.checked.sources(plan.score) & set(tests):
        return [f"`{plan.score}` does not use {listing(map('`{}`'.format, tests), 'or')}, so it is a training score"]
    return list(plan.warnings)


def _require_output(compiled: Compiled, name: str) -> str:
    if name not in (outputs := compiled.checked.outputs):
        hint = did_you_mean(name, outputs) or f"add `output {name} = ...`"
        raise CvxError(f"the model has no output `{name}` to use as the score", help=hint)
    return name


def _add_folds(plan: Plan, compiled: Compiled, scoring: Scoring) -> Plan:
    for name in (names := scoring.split):
        require_parameter(compiled, name, "split")
        if swept := sorted({name, name + TEST_SUFFIX} & plan.grid.values.keys()):
            raise CvxError(f"`{swept[0]}` gets its rows from the folds, so it cannot be swept too")
        if swept := sorted(compiled.checked.sources(name) & plan.grid.values.keys()):
            hint = "split the data that it is made from"
            raise CvxError(f"`{name}` changes with the swept `{swept[0]}`, so it cannot be split", help=hint)
    split = tables_of(compiled, names, "split")
    if compiled.checked.variables and compiled.checked.fitted.isdisjoint(names):
        hint = "split the parameters that the objective uses"
        raise CvxError(
            f"the fit does not use {listing(map('`{}`'.format, names), 'or')}, so each fold would fit all rows",
            help=hint,
        )
    held_out = [name for name in names if name + TEST_SUFFIX in compiled.checked.names.parameters]
    if not held_out:
        hint = f"declare `parameter {', '.join(name + TEST_SUFFIX for name in names)}`, and use it in `{plan.score}`"
        raise CvxError("the model has no parameter for the rows held out", help=hint)
    role = "groups" if scoring.scheme == "groups" else "classes"
    labels = None if scoring.labels is None else read_labels(compiled, split, scoring.labels, role)
    made = make_folds(scoring.folds, count_rows(split), scoring.seed, scoring.scheme, labels)
    if scoring.one_se and len(made) < 2:
        raise CvxError("the one-standard-error rule needs at least two folds")
    check_size(len(plan.grid) * (len(made) + 1))
    return replace(plan, split=split, held_out=held_out, folds=made)


def _compile_a_fold(plan: Plan, compiled: Compiled) -> Compiled:
    """If no fold compiles, the fault is in the call: a parameter was left out of `split`, or a size is fixed."""
    errors: list[CvxError] = []
    for number in range(len(plan.folds)):
        try:
            return compiled.with_data(plan.fold_data(number))
        except CvxError as error:
            errors = errors or [error.with_traceback(None)]
    hint = "split every parameter that has a row for each case, and do not fix the number of rows"
    first = diagnostic_of(errors[0])
    raise CvxError(f"on the rows of a fold, {first.message}", first.span, help=first.help or hint)


def _check_score(compiled: Compiled, name: str, grid: ParameterGrid) -> None:
    symbols = compiled.checked.symbols
    output = symbols[name]
    if (missing := output.missing_data) and not any(symbols[one].missing_data for one in grid.values):
        hint = "supply it; NAME_test gets its rows when NAME is split"
        raise CvxError(f"the score `{name}` has no value: {missing.message}", missing.span, help=hint)
    if output.shape and not output.shape.is_scalar:
        raise CvxError(f"the score must be one number, but `{name}` is {output.shape}", output.span)
