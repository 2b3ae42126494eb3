"""A `Predictor` and new data give the outputs that were waiting for that data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cvxc.base.diagnostics import (
    CvxError,
    Diagnostic,
    Source,
    Span,
    counted,
    diagnostic_of,
    did_you_mean,
    error_from,
    listing,
    shorten,
)
from cvxc.data.cells import Unusable
from cvxc.data.formats.predictor import Predictor
from cvxc.data.options import LoadOptions
from cvxc.data.table import Table
from cvxc.linalg.arrays import Mask, is_sparse
from cvxc.model.nodes.expression import Constant, densify
from cvxc.model.nodes.variable import Variable
from cvxc.pipeline.compile import guarded
from cvxc.pipeline.diagnose import diagnose
from cvxc.results.evaluate import value_at
from cvxc.results.freezing import TEST_SUFFIX
from cvxc.results.values import NamedArray
from cvxc.semantics.expressions import lower_expression
from cvxc.semantics.scope.context import Context, Point
from cvxc.semantics.scope.parameters import from_table
from cvxc.semantics.scope.symbols import Analysis
from cvxc.semantics.scope.unavailable import Reason, Unavailable, Value, failure, require
from cvxc.semantics.statements import run_statement
from cvxc.syntax import tree
from cvxc.syntax.parse import parse
from cvxc.syntax.tree import Node


@dataclass(frozen=True, eq=False, repr=False)
class PredictionResult:
    outputs: dict[str, NamedArray]
    skipped: dict[str, Diagnostic]
    warnings: Sequence[str]

    def look_up(self, name: str) -> NamedArray:
        if name in self.skipped:
            raise error_from(self.skipped[name])
        if name not in self.outputs:
            hint = did_you_mean(str(name), self.outputs) or f"there are {listing(self.outputs)}"
            raise CvxError(f"no output `{name}` was waiting for this data", help=hint)
        return self.outputs[name]


def predict(predictor: Predictor, data: Mapping[str, Table]) -> PredictionResult:
    _check_names(predictor, data)
    try:
        first, *others = (_around_gaps(predictor, one) for one in _arrangements(predictor, data))
    except CvxError as error:
        raise error_from(_as_written(predictor, diagnostic_of(error))) from None
    result = max([first, *others], key=lambda one: len(one.outputs))
    if not result.outputs:
        cause = _as_written(predictor, next(iter(first.skipped.values())))
        raise error_from(replace(cause, help=_differences(predictor, data) or cause.help))
    skipped = {name: _as_written(predictor, one) for name, one in result.skipped.items()}
    return PredictionResult(result.outputs, skipped, [_restored(predictor, one) for one in result.warnings])


def _restored(predictor: Predictor, text: str) -> str:
    return re.sub(r"\w+", lambda word: predictor.written.get(word[0], word[0]), text)


def _as_written(predictor: Predictor, error: Diagnostic) -> Diagnostic:
    """The diagnostic with the user's own text in place of the names that stand for it."""
    span = error.span
    if span and span.source.text == predictor.text:
        start, end = (len(_restored(predictor, predictor.text[:at])) for at in (span.start, span.end))
        span = Span(Source(_restored(predictor, predictor.text), predictor.name), start, end)
    message, note, hint = (_restored(predictor, one) for one in (error.message, error.note, error.help))
    return replace(error, message=message, span=span, note=note, others=(), help=hint, fixes=())


def _around_gaps(predictor: Predictor, data: Mapping[str, Table]) -> PredictionResult:
    """An output that fails for a gap is evaluated with the gaps filled in, and is missing wherever one could matter."""
    found = _evaluate(predictor, data)
    gaps = {name: marks for name, table in data.items() if found.skipped and (marks := _gaps(table)).any()}
    if not gaps:
        return found
    filled, other = ({**data, **{name: _filled(data[name], gaps[name], end) for name in gaps}} for end in (0, -1))
    first, second = _evaluate(predictor, filled), _evaluate(predictor, other)
    needs = [
        (
            marks[:, at],
            _evaluate(
                predictor, {**filled, name: _filled(data[name], marks & (np.arange(marks.shape[1]) != at), 0)}
            ).skipped,
        )
        for name, marks in gaps.items()
        for at in np.flatnonzero(marks.any(axis=0))
    ]
    warnings = list(found.warnings)
    for name in [name for name in found.skipped if name in first.outputs and name in second.outputs]:
        values, voids = np.atleast_1d(first.outputs[name].values), [rows for rows, skipped in needs if name in skipped]
        if (
            values.size == second.outputs[name].values.size
            and voids
            and {(len(one),) for one in voids} == {values.shape[:1]}
        ):
            differs = (values != second.outputs[name].values) & (values == values)
            is_void = np.any([*voids, differs.reshape(len(values), -1).any(axis=1)], axis=0)
            values = values.astype(float if values.dtype == bool else values.dtype)
            values[is_void] = np.nan
            found.outputs[name] = first.outputs[name]._replace(values=values.reshape(first.outputs[name].values.shape))
            cause = found.skipped.pop(name).message
            warnings.append(f"`{name}` is missing in {counted(int(is_void.sum()), 'row')}, since {cause}")
    return replace(found, warnings=warnings)


def _gaps(table: Table) -> Mask:
    cells = table.values
    if is_sparse(cells) or cells.ndim not in (1, 2) or not cells.size:
        return np.zeros((0, 0), bool)
    gaps: Mask = (cells != cells).reshape(len(cells), -1)
    return gaps


def _filled(table: Table, gaps: Mask, end: int) -> Table:
    """Each gap takes the first, or the last, value that its column has."""
    cells = table.values.reshape(gaps.shape).copy()
    for column, is_gap in zip(cells.T, gaps.T, strict=True):
        if is_gap.any():
            column[is_gap] = (np.array([1.0, 2.0]) if is_gap.all() else column[~is_gap])[end]
    return replace(table, values=cells.reshape(table.values.shape))


def _check_names(predictor: Predictor, data: Mapping[str, Table]) -> None:
    if not predictor.open_names:
        hint = "declare `parameter X_test` without data, use it in an output, and solve again"
        raise CvxError("no output of this model waits for new data", help=hint)
    waits = f"the outputs wait for {listing(f'`{name}`' for name in predictor.open_names)}"
    if not data:
        raise CvxError("a prediction needs new data", help=waits)
    for name in data:
        if name not in predictor.open_names:
            cause = (
                "is part of the fit, so it cannot be replaced"
                if name in {*predictor.known, *predictor.columns}
                else "is awaited by no output"
            )
            raise CvxError(f"`{name}` {cause}", help=waits)


def _no_files(folder: str, written: str, options: LoadOptions) -> Table:
    raise CvxError("a saved fit reads no file", help="pass the data itself")


def _evaluate(predictor: Predictor, data: Mapping[str, Table]) -> PredictionResult:
    with guarded():
        statements = parse(Source(predictor.text, predictor.name))
        analysis = diagnose(statements, {**predictor.known, **data}, _no_files)
        values = {name: symbol.value for name, symbol in analysis.symbols.items()}
        values |= _with_errors(predictor, analysis, statements) if analysis.postponed and predictor.uncertain else {}
    found = PredictionResult({}, {}, analysis.warnings)
    failures: list[tuple[str, Unavailable]] = []
    for name in analysis.outputs:
        if isinstance(value := values[name], Constant) and (data.keys() & analysis.sources(name)):
            found.outputs[name] = NamedArray.of_output(value)
    for name, symbol in analysis.symbols.items():
        is_wanted = symbol.kind == "output" or name in analysis.outputs
        if is_wanted and isinstance(value := values[name], Unavailable) and data.keys() & analysis.sources(name):
            failures.append((name, value))
    # A real error is a better cause than data that was not given.
    found.skipped.update(
        {name: one.diagnostic for name, one in sorted(failures, key=lambda pair: pair[1].reason is Reason.NO_DATA)}
    )
    if not found.outputs and not found.skipped:
        raise next(
            (error_from(one) for one in analysis.diagnostics if one.severity == "error"),
            CvxError("no output uses this data"),
        )
    return found


def _with_errors(predictor: Predictor, analysis: Analysis, statements: Sequence[Node]) -> dict[str, Value]:
    """The values that wait for a `summary`. For its derivatives, the uncertain values are variables again."""
    from cvxc.inference.summary import infer_from_digest

    known = {name: from_table(predictor.known[name]) for name in predictor.uncertain}
    point = {Variable(name, value.shape): densify(value.data) for name, value in known.items()}

    def needs_the_problem(*arguments: object) -> Constant:
        raise CvxError("a saved fit has no duals, slacks or derivatives")

    at = Point(
        partial(value_at, analysis, point), needs_the_problem, partial(infer_from_digest, point), needs_the_problem
    )
    context = Context(lower_expression, analysis.names, analysis.data, _no_files, point=at)
    context.values |= {variable.name: variable for variable in point}
    found: dict[str, Value] = {}
    for statement in statements:
        try:
            run_statement(context, statement)
            if isinstance(statement, tree.Output) and statement in analysis.postponed:
                found[statement.name] = _renamed(
                    predictor, context.value_of(require(context.values[statement.name]), "")
                )
        except CvxError as error:
            if isinstance(statement, tree.Named):
                context.values[statement.name] = found[statement.name] = failure(error)
    return found


def _renamed(predictor: Predictor, table: Constant) -> Constant:
    """A summary names its rows by their formulas, which may hold names that were made up for the saved fit."""
    if (rows := table.shape.rows).names is None:
        return table
    names = np.array([_restored(predictor, name) for name in rows.names], object)
    return Constant(table.data, replace(table.shape, rows=replace(rows, names=names)))


def _training_columns(predictor: Predictor, name: str, table: Table) -> list[str] | None:
    """Those of NAME for NAME_test, or else those of the table of the fit that shares most names with it."""
    if table.column_names is None or is_sparse(table.values):
        return None
    given = {one.casefold() for one in table.column_names}
    shared = {twin: len(given & {one.casefold() for one in names}) for twin, names in predictor.columns.items()}
    nearest = max(shared, key=shared.__getitem__) if any(shared.values()) else ""
    return predictor.columns.get(name.removesuffix(TEST_SUFFIX)) or predictor.columns.get(nearest)


def _arrangements(predictor: Predictor, data: Mapping[str, Table]) -> Iterator[Mapping[str, Table]]:
    """New rows get the columns of the training rows, so that `drop` and positions work without the outcome.

    A model may also expect only some of those columns, so a table that has no others is tried as it is too.
    """
    arranged, may_be_part = dict(data), True
    for name, table in data.items():
        if (wanted := _training_columns(predictor, name, table)) and list(table.column_names or ()) != wanted:
            given = list(table.column_names or ())
            extra = [one for one in given if _position(one, wanted) is None]
            arranged[name] = _with_columns(
                table, [*wanted, *(one for one in extra if f'"{one}"' in predictor.text)], name
            )
            may_be_part &= not extra
    yield arranged
    if may_be_part and any(arranged[name] is not data[name] for name in data):
        yield data


def _position(name: str, names: Sequence[str]) -> int | None:
    alike = [at for at, one in enumerate(names) if one == name]
    alike = alike or [at for at, one in enumerate(names) if one.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def _with_columns(table: Table, names: list[str], owner: str) -> Table:
    places = [_position(name, table.column_names or ()) for name in names]
    values = table.values[:, [place or 0 for place in places]]
    if None in places:
        values = values.astype(float).astype(object) if values.dtype == bool else values.astype(object)
    for at in (at for at, place in enumerate(places) if place is None):
        values[:, at] = np.array(
            [Unusable(f'{table.file or f"`{owner}`"} has no column "{shorten(names[at])}"')], object
        )
    return replace(table, values=values, column_names=names, indexes=(table.indexes[0], None))


def _differences(predictor: Predictor, data: Mapping[str, Table]) -> str:
    for name, table in data.items():
        wanted, given = _training_columns(predictor, name, table) or (), table.column_names or ()
        if wanted and (extra := [one for one in given if _position(one, wanted) is None]):
            lacking = [one for one in wanted if _position(one, given) is None]
            return (
                f"the training rows had no {listing(extra, 'or')}; the new ones lack {listing(lacking)}"
                if lacking
                else ""
            )
    return ""
