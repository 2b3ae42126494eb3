"""From a caller's arguments to a plan, refusing a wrong call before anything is solved."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from cvxc.base.diagnostics import CvxError, counted, diagnostic_of, did_you_mean, listing
from cvxc.data.table import Table
from cvxc.model.nodes.expression import Constant
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.inputs import Inputs, read_data
from cvxc.pipeline.solve import Options
from cvxc.sweep.folds import Folds, make_folds
from cvxc.sweep.plan import TEST_SUFFIX, Grid, Plan

DEFAULT_FOLDS = 5
_MOST_SOLVES = 1_000_000


def read_grid(over: Mapping[str, Iterable[Any]]) -> Grid:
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
    _check_size(math.prod(map(len, values.values())))
    return Grid(values)


def _check_size(solves: int) -> None:
    if solves > _MOST_SOLVES:
        raise CvxError(f"the sweep needs {solves:,} solves, over the limit of {_MOST_SOLVES:,}")


def first_that_compiles(inputs: Inputs, grid: Grid) -> Compiled:
    """For a model that has no value of a swept name but those of the sweep."""
    errors: list[CvxError] = []
    for point in range(len(grid)):
        inputs = inputs.with_data(grid.data(point))  # keeps the files that an earlier try loaded
        try:
            return Compiled(inputs)
        except CvxError as error:
            errors = errors or [error.with_traceback(None)]
    raise errors[0]


def make_plan(
    compiled: Compiled,
    grid: Grid,
    options: Options,
    *,
    split: str | Iterable[str] | None,
    folds: Folds | None,
    seed: int,
    lowest: str | None,
    highest: str | None,
) -> Plan:
    given = [split] if isinstance(split, str) else [] if split is None else split
    names, score = list(dict.fromkeys(map(_name, given))), highest if lowest is None else lowest
    if lowest is not None and highest is not None:
        raise CvxError("give `lowest` or `highest`, not both")
    if folds is not None and not names:
        raise CvxError("`folds` needs `split`, the parameters whose rows are divided")
    if names and score is None:
        raise CvxError("`split` needs `lowest` or `highest`, the output that scores each fold")
    for name in grid.values:
        _require_parameter(compiled, name, "swept")
    plan = Plan(compiled.inputs, grid, options, None if score is None else _output(compiled, _name(score)))
    if names:
        plan = _with_folds(plan, compiled, names, DEFAULT_FOLDS if folds is None else folds, seed)
    if plan.score:
        _check_score(_on_a_fold(plan, compiled) if names else compiled, plan.score, grid)
    return plan


def doubts(plan: Plan, compiled: Compiled) -> list[str]:
    tests = [name + TEST_SUFFIX for name in plan.held_out]
    if plan.score and tests and not compiled.checked.sources(plan.score) & set(tests):
        return [f"`{plan.score}` does not use {listing(map('`{}`'.format, tests), 'or')}, so it is a training score"]
    return []


def _name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"parameters and outputs are given by name, not as {type(name).__name__}")
    return unicodedata.normalize("NFC", name)


def _require_parameter(compiled: Compiled, name: str, verb: str) -> None:
    symbol = compiled.checked.symbols.get(name)
    if symbol and symbol.kind == "parameter":
        return
    if symbol and isinstance(symbol.value, Constant):
        offer = f"declare it as `parameter {name} = ...`, or name the parameter that it comes from"
        raise CvxError(f"`{name}` is not a parameter, so it cannot be {verb}", help=offer)
    known = sorted(compiled.checked.names.parameters)
    offer = did_you_mean(name, known) or (f"its parameters are {listing(known)}" if known else "")
    raise CvxError(f"the model has no parameter `{name}` to be {verb}", help=offer)


def _output(compiled: Compiled, name: str) -> str:
    if name not in (outputs := compiled.checked.outputs):
        offer = did_you_mean(name, outputs) or f"add `output {name} = ...`"
        raise CvxError(f"the model has no output `{name}` to use as the score", help=offer)
    return name


def _with_folds(plan: Plan, compiled: Compiled, names: list[str], folds: Folds, seed: int) -> Plan:
    for name in names:
        _require_parameter(compiled, name, "split")
        if swept := sorted({name, name + TEST_SUFFIX} & plan.grid.values.keys()):
            raise CvxError(f"`{swept[0]}` gets its rows from the folds, so it cannot be swept too")
        if swept := sorted(compiled.checked.sources(name) & plan.grid.values.keys()):
            offer = "split the data that it is made from"
            raise CvxError(f"`{name}` changes with the swept `{swept[0]}`, so it cannot be split", help=offer)
    split = {name: _whole(compiled, name) for name in names}
    counts = {name: table.values.shape[0] for name, table in split.items()}
    if len(set(counts.values())) > 1:
        sizes = listing(f"`{name}` has {counted(count, 'row')}" for name, count in counts.items())
        raise CvxError(f"the split parameters must have the same rows, but {sizes}")
    held_out = [name for name in names if name + TEST_SUFFIX in compiled.checked.names.parameters]
    if not held_out:
        offer = f"declare `parameter {', '.join(name + TEST_SUFFIX for name in names)}`, and use it in `{plan.score}`"
        raise CvxError("the model has no parameter for the rows held out", help=offer)
    made = make_folds(folds, counts[names[0]], seed)
    _check_size(len(plan.grid) * (len(made) + 1))
    return replace(plan, split=split, held_out=held_out, folds=made)


def _whole(compiled: Compiled, name: str) -> Table:
    """A parameter's value, from the data or from its default, with its rows along the first axis."""
    value, given = compiled.checked.symbols[name].value, compiled.inputs.data.get(name)
    if not isinstance(value, Constant):
        raise CvxError(f"the parameter `{name}` has no data to split")
    if given is not None and given.values.shape[:1] == (value.family or value.shape.dims)[:1]:
        return given
    if value.family:
        return Table(value.array.reshape(value.family))
    file = value.provenance.file or (
        value.derivation.provenance.file if isinstance(value.derivation, Constant) else None
    )
    return Table(value.matrix, value.shape.rows.labels(), value.shape.cols.labels(), file or None)


def _on_a_fold(plan: Plan, compiled: Compiled) -> Compiled:
    """If no fold compiles, the fault is in the call: a parameter was left out of `split`, or a size is fixed."""
    errors: list[CvxError] = []
    for number in range(len(plan.folds)):
        try:
            return Compiled(compiled.inputs.with_data(plan.fold_data(number)), compiled.statements)
        except CvxError as error:
            errors = errors or [error.with_traceback(None)]
    offer = "split every parameter that has a row for each case, and do not fix the number of rows"
    first = errors[0]
    raise CvxError(
        f"on the rows of a fold, {diagnostic_of(first).message}",
        diagnostic_of(first).span,
        help=diagnostic_of(first).help or offer,
    )


def _check_score(compiled: Compiled, name: str, grid: Grid) -> None:
    symbols = compiled.checked.symbols
    output = symbols[name]
    if (missing := output.missing_data) and not any(symbols[one].missing_data for one in grid.values):
        offer = "supply it; NAME_test gets its rows when NAME is split"
        raise CvxError(f"the score `{name}` has no value: {missing.message}", missing.span, help=offer)
    if output.shape and not output.shape.is_scalar:
        raise CvxError(f"the score must be one number, but `{name}` is {output.shape}", output.span)
