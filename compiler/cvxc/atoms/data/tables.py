"""These functions of data work on a table's cells: its gaps, its dates and its levels."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

import numpy as np

from cvxc.base.diagnostics import CvxError, counted
from cvxc.data.amounts import Spelt, number_in
from cvxc.data.dates import count_days, read_dates
from cvxc.data.keys import first_rows, join, spelling
from cvxc.linalg.arrays import Cells, Ints, is_sparse
from cvxc.model import shapes
from cvxc.model.atom import builtin, setting
from cvxc.model.cells import is_missing, require_present, require_readable, with_gaps
from cvxc.model.data_functions import Pointwise, on_data, pointwise, with_shape
from cvxc.model.nodes.expression import Constant, Expr, densify, fold_constants
from cvxc.model.nodes.gather import Index, positions_of
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import Shape


@builtin("load", 'load("prices.csv", skip=2)')
def load(
    path: str = setting(kind="text"),
    header: bool | None = setting(default=None, choices=(True, False), by_name_only=True),
    sheet: str | int | None = setting(default=None, kind="name or position", by_name_only=True),
    sep: str | None = setting(default=None, kind="text", by_name_only=True),
    skip: int | None = setting(default=None, kind="whole", least=0, below=2**31, by_name_only=True),
    footer: int | None = setting(default=None, kind="whole", least=0, below=2**30, by_name_only=True),
    decimal: str | None = setting(default=None, kind="text", choices=(".", ","), by_name_only=True),
    missing: tuple[str | float, ...] | None = setting(default=None, kind="list of cells", by_name_only=True),
    name: str | None = setting(default=None, kind="text", by_name_only=True),
    text: tuple[str | float, ...] | None = setting(default=None, kind="list of cells", by_name_only=True),
) -> None:
    """A data file, found beside the model's file. The settings say how to read it, where that would be a guess."""


@builtin("drop", "drop([1, 2, 3; 4, 5, 6], 2)", selects=True, takes_complex=True)
def drop(table: Expr, *columns: Expr) -> Expr:
    """A table without some columns, given by name or by position."""
    if not all(isinstance(key, Constant) and not key.loop for key in columns):
        raise CvxError("`drop` needs fixed names or positions")
    kept = np.ones(table.shape.cols.size, bool)
    for key in columns:
        assert isinstance(key, Constant)
        kept[positions_of(key, table.shape.cols, "column", table.name or "the table")] = False
    form = f"drop({', '.join('{}' for _ in (table, *columns))})"
    return Index(table, None, np.flatnonzero(kept)[None], columns, form=form)


@builtin("complete", "complete([1, 2; 3, 4])", selects=True, takes_complex=True)
def complete(table: Expr) -> Expr:
    """The rows that have no missing cell."""
    if not isinstance(table, Constant) or table.loop:
        raise CvxError("`complete` needs data that is the same in each turn of a loop")
    cells = with_gaps(table).matrix
    has_gap = np.isnan(cells @ np.zeros(cells.shape[1])) if is_sparse(cells) else is_missing(cells).any(axis=1)
    if has_gap.all() and has_gap.size:
        worst = table.shape.cols.label(int(is_missing(with_gaps(table).array).sum(axis=0).argmax()))
        raise CvxError(f"every row has a missing cell, most often in column {worst}", help="leave it out with `drop`")
    result = fold_constants(Index(table, np.flatnonzero(~has_gap)[None], None, (), form="complete({})"))
    assert isinstance(result, Constant)
    if has_gap.any():
        rows = f"{has_gap.sum():,} of the {counted(has_gap.size, 'row')} of {describe(table)}"
        result.provenance = Provenance(warning=f"`complete` left out {rows}")
    return result


@builtin("missing", "missing([1; 2])", selects=True, takes_complex=True)
def missing(x: Expr) -> Expr:
    """True where a cell is missing, or is a lone "?" among labels."""
    node = Pointwise("missing", is_missing, [with_gaps(x) if isinstance(x, Constant) else x])
    node.selects = True
    return node


@pointwise(
    "where",
    "where([1; 2] > 1, 10, [3; 4])",
    selects=True,
    takes_complex=True,
    latex=r"\begin{cases} {#2} & \text{if } {#1} \\ {#3} & \text{otherwise} \end{cases}",
)
def where(condition: Cells, if_true: Cells, if_false: Cells) -> Cells:
    """Entry by entry, one value where the condition holds and the other where it does not."""
    if condition.dtype != bool:
        raise CvxError("the first argument of `where` must be true or false, as a comparison gives")
    return np.where(condition, if_true, if_false)


def levels_of(x: Constant) -> Cells:
    """The different keys, with numbers before labels."""
    cells = x.array.reshape(-1, 1)
    if cells.dtype != object:
        return np.unique(cells[cells == cells])
    levels = [cell for cell in cells[first_rows(join(cells)[0]), 0].tolist() if cell == cell]

    def rank(cell: str | float) -> tuple[bool, float, str]:
        is_label = isinstance(cell, str) and not isinstance(cell, Spelt)
        return is_label, 0 if is_label else number_in(cell), spelling(cell)

    return np.array(sorted(levels, key=rank), object)


@on_data("unique", "unique([3; 1; 3])", selects=True)
def unique(x: Constant) -> Cells:
    """The different entries, of numbers or of text, in rising order. Missing ones are left out."""
    return levels_of(x)


def level_codes(x: Constant) -> Ints:
    """For each entry, the number of its level in sorted order, from 0."""
    require_present(x)
    return join(levels_of(x)[:, None], x.array.reshape(-1, 1))[1]


def dates_in(x: Constant, format: str | None) -> tuple[dict[str | float, datetime], str]:
    """The time that each cell stands for, and a warning."""
    require_readable(x)
    cells = [cell for cell in dict.fromkeys(densify(x.data).ravel().tolist()) if cell == cell and cell != "?"]
    found, warning = read_dates(list(map(spelling, cells)), format) if cells else ([], "")
    return dict(zip(cells, found, strict=True)), warning


def in_days(x: Constant, dates: dict[str | float, datetime], *, by_clock: bool = False) -> Constant:
    counts = dict(zip(dates, count_days(dates.values(), by_clock=by_clock), strict=True))
    found = [counts.get(cell, np.nan) for cell in densify(x.data).ravel().tolist()]
    return Constant(np.reshape(found, x.dims), x.shape, x.loop)


@on_data("days", 'days(["2020-02-27"; "2020-03-01"])', selects=True)
def days(x: Constant, format: str | None = setting(default=None, kind="text", by_name_only=True)) -> Constant:
    """The days from 1970-01-01 to each date, with a time as a fraction. `format` has codes such as "%d/%m/%Y"."""
    dates, warning = dates_in(x, format)
    result = in_days(x, dates)
    has_offset = any(moment.utcoffset() for moment in dates.values())
    has_zone = all(moment.tzinfo for moment in dates.values())
    if has_offset and not has_zone:
        raise CvxError("some of these times have a zone and others have none", help="give each its offset, or none")
    result.provenance = Provenance(warning=warning, clock="offset" if has_offset else "utc" if has_zone else "local")
    return result


@on_data("table", 'table(x=[1; 2], kind=["a"; "b"])', selects=True, takes_complex=True)
def table(**columns: Constant) -> Constant:
    """Named columns of numbers or text side by side, for outputs. A scalar is repeated."""
    vectors = {name: Shape(shapes.require_vector(column.shape, "table")) for name, column in columns.items()}
    if not vectors or len({shape.size for shape in vectors.values()} - {1}) > 1:
        sizes = ", ".join(f"`{name}` has {shape.size}" for name, shape in vectors.items())
        found = f", but {sizes}" if sizes else ""
        raise CvxError(f"`table` needs named columns of one length{found}")
    rows = shapes.broadcast(*vectors.values()).rows
    cells = [
        column.array.ravel() * 1.0 if column.data.dtype == bool else column.array.ravel() for column in columns.values()
    ]
    whole = np.column_stack([np.broadcast_to(one, rows.size) for one in cells])
    if rows.records is None and rows.size and whole.dtype != complex:  # Its keys are then compared, as a file's are.
        rows = replace(rows, records=shapes.Records(whole, list(columns)))
    result = with_shape(whole, Shape(rows, shapes.named_axis(list(columns))))
    result.provenance = Provenance(is_table=True)
    return result
