"""This module finds the decimal mark of a table's body, and turns the body into values, a column at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, listing, shorten
from cvxc.data.amounts import reading
from cvxc.data.cells import (
    COMMA_NUMBER,
    MISSING,
    NUMBER,
    Column,
    Style,
    as_written,
    column_of,
    could_be_thousands,
    plain_number,
)
from cvxc.data.grid import CellGrid, Row, quote
from cvxc.data.guards import require_entries
from cvxc.data.options import LoadOptions, offer, text_columns
from cvxc.data.table import Table
from cvxc.linalg.arrays import Floats, Ints

# Climate records and surveys mark gaps by these. They could be values, so they are only pointed out.
_SENTINEL = re.compile(r"-(?:99\.9+|999+(?:\.9+)?|99+00)")
_FAR = 5  # A mark that lies this many times further below the other numbers than they spread is hardly a value.
_BYTES_FOR_AN_OBJECT = 40  # Beside text, each number is a Python float with a pointer to it.
_PLAIN = {".": NUMBER, ",": COMMA_NUMBER}
_OTHER = {".": ",", ",": "."}
Place = Callable[[int, str], str]  # A function that names the first place of a cell in a column.


def read_body(grid: CellGrid, rows: list[Row], across: range, names: list[str] | None, options: LoadOptions) -> Table:
    """`across` says which columns of the grid's blocks the `rows` hold. A blank first name heads the row names."""
    lines, text = _text_by_column(grid, rows, across)
    spans = [np.arange(block.first_line, block.first_line + len(block.numbers)) for block in grid.blocks]
    every_line = np.sort(np.concatenate([[row.number for row in rows], *spans]))
    limits.ENTRIES.check(len(every_line) * len(across), subject=grid.file)
    row_names = None
    if names and not names[0]:
        cells = text.pop(0)
        row_names, names = [cells[at] for at in np.argsort(lines[0]).tolist()], names[1:]
        grid.notes.append("the first column holds the row names")
    first = len(across) - len(text)
    kept = {first + j for j in text_columns(options, names, len(text), grid.file)}
    guessed = {j: cells for j, cells in text.items() if j not in kept}
    style, note = _find_style(
        guessed, grid.separator, options, lambda j, cell: grid.place(lines[j][text[j].index(cell)], j)
    )
    columns = {j: column_of(cells, style, len(every_line) - len(cells)) for j, cells in guessed.items()}
    columns |= {j: as_written(text[j], options.missing or ()) for j in kept}

    kinds = {column.values.dtype for column in columns.values()}
    kind = object if np.dtype(object) in kinds else bool if kinds == {np.dtype(bool)} else float
    shape = len(every_line), len(columns)
    require_entries(grid.file, shape, _BYTES_FOR_AN_OBJECT if kind is object else 8)
    values = np.empty(shape, kind)
    lowest = np.zeros(len(columns))
    while grid.blocks:  # Each block is let go as soon as it is copied.
        block = grid.blocks.pop()
        top = np.searchsorted(every_line, block.first_line)
        values[top : top + len(block.numbers)] = numbers = block.numbers[:, across.start + first : across.stop]
        lowest = np.fmin(lowest, np.fmin.reduce(numbers, axis=0))
    for j, column in columns.items():
        found = column.values.astype(float) if column.values.dtype == bool else column.values
        values[np.searchsorted(every_line, lines[j]), j - first] = found
    grid.notes += filter(None, [note, *_assumptions(columns)])
    plain = {j - first: column.values for j, column in columns.items() if column.values.dtype == float}
    low = (j for j, own in plain.items() if np.fmin.reduce(own, initial=lowest[j]) < -99)
    _point_out_sentinels(grid, (values[:, j].astype(float) for j in low), options)
    return Table(values, row_names, names, grid.file)


def _text_by_column(grid: CellGrid, rows: list[Row], across: range) -> tuple[dict[int, Ints], dict[int, Sequence[str]]]:
    """For each column, the cells that are still text, and their lines."""
    lines = dict.fromkeys(range(len(across)), np.array([row.number for row in rows]))
    text: dict[int, Sequence[str]] = dict(enumerate(zip(*(row.cells[: len(across)] for row in rows), strict=True)))
    for at in {at for block in grid.blocks for at in block.text if at in across}:
        j, having = at - across.start, [block for block in grid.blocks if at in block.text]
        lines[j] = np.concatenate([lines[j], *(one.first_line + np.arange(len(one.numbers)) for one in having)])
        text[j] = list(chain(text[j], *(block.text[at] for block in having)))
    return lines, text


def _assumptions(columns: Mapping[int, Column]) -> list[str]:
    notes = []
    if marks := sorted({mark for column in columns.values() for mark in column.marks}):
        notes.append(f"took {listing(map(quote, marks))} for missing")
    if examples := [shorten(column.example) for column in columns.values() if column.example]:
        notes.append(f"took {listing(examples, most=4)}")
    return notes


def _point_out_sentinels(grid: CellGrid, columns: Iterable[Floats], options: LoadOptions) -> None:
    """The least numbers of a column may be marks. They draw a warning if they lie far from the rest, or else a note."""
    known = {plain_number(mark) if isinstance(mark, str) else mark for mark in options.missing or ()}
    marks, is_far = dict[str, None](), False
    for column in columns:
        rest, least = column, None
        while rest.size and _SENTINEL.fullmatch(text := f"{(lowest := np.fmin.reduce(rest)):.15g}"):
            rest = rest[rest > lowest]
            if lowest not in known:
                marks[text], least = None, lowest
        is_far |= least is not None and rest.size > 1 and bool(rest.min() - least > _FAR * np.ptp(rest))
    if marks:
        every = [*(quote(one) if isinstance(one, str) else f"{one:.15g}" for one in options.missing or ()), *marks]
        option = offer(f"missing={every[0]}" if len(every) == 1 else f"missing=[{'; '.join(every)}]")
        took = f"took {listing(marks)} for " + ("a number; if it marks" if len(marks) == 1 else "numbers; if they mark")
        if is_far:
            grid.warnings.append(f"{grid.file}: {took} a gap, write {option}")
        else:
            grid.notes.append(f"{took} a gap, write {option}")


def _find_style(
    columns: Mapping[int, Sequence[str]], separator: str | None, options: LoadOptions, place: Place
) -> tuple[Style, str]:
    """Return the style, and a note for the report."""
    marks = [mark for mark in options.missing or () if isinstance(mark, str)]
    style = Style(
        blanks_group=separator != " " and len(columns) > 1, missing=MISSING.union(marks) if marks else MISSING
    )
    if options.decimal:
        return style._replace(decimal=options.decimal, is_sure=True), ""
    commas = _marked(columns, ",")
    if separator in (",", None):  # A decimal comma would be a rare thing here, so it only casts doubt on 1,234.
        return style._replace(is_sure=all(could_be_thousands(cell) for _, cell in commas)), ""
    plain = {",": commas, ".": _marked(columns, ".")}
    shown = {mark for mark, cells in plain.items() if not all(could_be_thousands(cell) for _, cell in cells)}
    grouped = _shown_by_grouping(columns)
    if len(candidates := shown or grouped) == 1:
        (mark,) = candidates
        if plain[mark] and mark not in grouped and not _are_counts(plain[_OTHER[mark]], plain[mark], columns):
            raise _mixed(plain, place)
        return style._replace(decimal=mark, is_sure=True), "decimal commas" if mark == "," else ""
    if commas:
        raise _mixed(plain, place) if plain["."] else _two_ways(*commas[0], place)
    if separator != ";" or not plain["."]:
        return style, ""
    # Where semicolons separate, points often mark thousands: 987 over 1.234.
    for column, cell in dict(reversed(plain["."])).items():
        if _has_whole_numbers(columns[column]):
            raise _two_ways(column, cell, place)
    return style, "points are decimal points"


def _marked(columns: Mapping[int, Sequence[str]], mark: str) -> list[tuple[int, str]]:
    """List the plain numbers that have this mark, each with its column."""
    having = ((at, dict.fromkeys(cells)) for at, cells in columns.items() if mark in "".join(cells))
    return [(at, cell) for at, cells in having for cell in filter(_PLAIN[mark].fullmatch, cells) if mark in cell]


def _shown_by_grouping(columns: Mapping[int, Sequence[str]]) -> set[str]:
    """A number with both marks, such as 1.234,5, shows which is which."""
    having = (cells for cells in columns.values() if "," in (joined := "".join(cells)) and "." in joined)
    both = {cell for cells in having for cell in cells if "," in cell and "." in cell}
    return {mark for mark in ".," if any(reading(cell, mark) for cell in both)}


def _has_whole_numbers(cells: Sequence[str]) -> bool:
    return any(cell.lstrip("-+−").isdecimal() for cell in cells)


def _are_counts(
    thousands: list[tuple[int, str]], decimals: list[tuple[int, str]], columns: Mapping[int, Sequence[str]]
) -> bool:
    """Tell whether the numbers with the other mark stand only among whole ones, where it can only mark thousands."""
    theirs = {column for column, _ in thousands}
    return not theirs & {column for column, _ in decimals} and all(_has_whole_numbers(columns[at]) for at in theirs)


def _mixed(plain: Mapping[str, list[tuple[int, str]]], place: Place) -> CvxError:
    comma, point = plain[","][0], plain["."][0]
    return CvxError(
        f"{place(*comma)}: {quote(comma[1])} has a comma, but {quote(point[1])} has a point ({place(*point)})",
        help="use one decimal mark throughout; if the other marks thousands, say so: " + offer('decimal=","'),
    )


def _two_ways(column: int, cell: str, place: Place) -> CvxError:
    small, large = cell.replace(",", "."), cell.replace(",", "").replace(".", "")
    return CvxError(
        f"{place(column, cell)}: {quote(cell)} could be {small} or {large}",
        help="say which mark is the decimal one: " + offer('decimal=","') + ' or `decimal="."`',
    )
