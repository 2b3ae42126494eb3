"""This module finds the title, header, row names and body in the cells of a text file or a sheet."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, counted, shorten
from cvxc.data.cells import MISSING, NUMBER, column_of, is_word, looks_numeric, side_by_side
from cvxc.data.table import Table

_TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|sum)\s*:?", re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[-+−]?\d*,\d+(?:[eE][-+]?\d+)?", re.ASCII)
_COULD_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[,.]\d{3}")


class Row(NamedTuple):
    """`number` counts lines or a sheet's rows. The cells are stripped, and `is_quoted` speaks of the first."""

    number: int
    cells: list[str]
    is_quoted: bool = False


@dataclass
class CellGrid:
    file: str
    rows: list[Row]
    separator: str | None = None  # It is None in a workbook, and "" in a single column.
    notes: list[str] = field(default_factory=list)
    skipped_columns: int = 0

    def place(self, row: Row, column: int | None = None) -> str:
        across = "" if column is None else f", column {self.skipped_columns + column + 1}"
        return f"{self.file}, {'row' if self.separator is None else 'line'} {row.number}{across}"


def make_table(grid: CellGrid, header: bool | None) -> Table:
    rows = _without_empty_margins(grid)
    if header is not False:
        rows = _below_titles(grid, rows)
    width = max(_filled_length(row) for row in rows)
    limits.ENTRIES.check(len(rows) * width, subject=grid.file)
    if header is not False and _lacks_corner(rows, width):
        rows[0], header = rows[0]._replace(cells=["", *rows[0].cells]), True
    _require_one_length(grid, rows, width)
    _account_for_empty_rows(grid, rows, width)
    names = None
    if _has_header(grid, rows, width) if header is None else header:
        names, rows = _column_names(grid, rows[0], width), rows[1:]
        if not rows:
            raise CvxError(f"{grid.file} has a header, but no rows of data")
    _refuse_total(grid, rows[-1])
    columns: list[Sequence[str]] = [*zip(*(row.cells[:width] for row in rows), strict=True)]
    row_names = None
    if names and not names[0]:
        row_names, names, columns = list(columns[0]), names[1:], columns[1:]
        grid.skipped_columns += 1
        grid.notes.append("the first column holds the row names")
    if grid.separator not in (",", None):
        columns = _with_decimal_points(grid, rows, columns)
    return Table(side_by_side([column_of(cells) for cells in columns]), row_names, names, grid.file, grid.notes)


def _quote(cell: str) -> str:
    return f'"{shorten(" ".join(cell.split()), 40)}"'


def _filled_length(row: Row) -> int:
    """Count the cells up to the last one that is not blank."""
    length = len(row.cells)
    while length and not row.cells[length - 1]:
        length -= 1
    return length


def _without_empty_margins(grid: CellGrid) -> list[Row]:
    rows = [row for row in grid.rows if any(row.cells)]
    if not rows:
        raise CvxError(f"{grid.file} is empty: all its cells are blank")
    margin = min(next(at for at, cell in enumerate(row.cells) if cell) for row in rows)
    grid.skipped_columns += margin
    return [row._replace(cells=row.cells[margin:]) for row in rows] if margin else rows


def _below_titles(grid: CellGrid, rows: list[Row]) -> list[Row]:
    titles = next(
        (at for at, row in enumerate(rows) if _filled_length(row) > 1 or looks_numeric(row.cells[0])), len(rows)
    )
    if not 0 < titles < len(rows):
        return rows
    width = _filled_length(rows[titles])
    if width == 1:  # Only a gap tells a title over a header from a header over stray text.
        titles -= 1
        if not titles or rows[titles].number == rows[titles - 1].number + 1:
            return rows
    names = rows[titles].cells[:width]
    is_full = width >= max(map(_filled_length, rows[titles + 1 : titles + 2]), default=width + 1) and all(names[1:])
    if not (is_full and any(map(is_word, names)) and not any(map(looks_numeric, names))):
        return rows
    more = f" and {counted(titles - 1, 'more row')}" if titles > 1 else ""
    grid.notes.append(f"skipped the title {_quote(rows[0].cells[0])}{more}")
    return rows[titles:]


def _lacks_corner(rows: list[Row], width: int) -> bool:
    """R's write.table quotes its column names and its row names, and leaves out the cell above the latter."""
    return len(rows) > 1 and len(rows[0].cells) == width - 1 and all(row.is_quoted for row in rows)


def _require_one_length(grid: CellGrid, rows: list[Row], width: int) -> None:
    if all(len(row.cells) >= width for row in rows):
        return
    lengths = [min(len(row.cells), width) for row in rows]
    usual = Counter(lengths).most_common(1)[0][0]
    odd, other = next(row for row, length in zip(rows, lengths, strict=True) if length != usual), lengths.index(usual)
    raise CvxError(
        f"{grid.place(odd)}: the row that starts with {_quote(odd.cells[0])} has "
        f"{counted(min(len(odd.cells), width), 'cell')}, but line {rows[other].number} has {usual}",
        help="every row needs a cell for each column; delete notes above or below the table",
    )


def _account_for_empty_rows(grid: CellGrid, rows: list[Row], width: int) -> None:
    empty = [row for row in grid.rows if rows[0].number < row.number < rows[-1].number and not any(row.cells)]
    if empty and width == 1:
        raise CvxError(
            f"{grid.place(empty[0])}: a blank inside a single column may be a missing value, or only a gap",
            help="write NA there, or delete it",
        )
    if empty:
        grid.notes.append(f"skipped {counted(len(empty), 'empty row')}")


def _has_header(grid: CellGrid, rows: list[Row], width: int) -> bool:
    first = rows[0].cells[:width]
    words, numbers = [cell for cell in first if is_word(cell)], [cell for cell in first if looks_numeric(cell)]
    if words and numbers:
        cause = f"mixes text ({_quote(words[0])}) and numbers ({_quote(numbers[0])})"
    elif words or len(rows) == 1:
        return bool(words)
    elif width > 1 and first == [str(at) for at in range(width)]:
        cause = "counts 0, 1, ..., as pandas names its columns"
    elif not first[0] and all(first[1:]):
        if all(is_word(row.cells[0]) for row in rows[1:]):
            grid.notes.append("the first row holds the column names")
            return True
        cause = "starts with a blank, as above row names, but holds no text"
    else:
        if first == ["0"]:
            grid.notes.append("the first 0 is a value, not a header")
        return False
    raise CvxError(
        f"{grid.place(rows[0])}: the first row {cause}, so it could be a header or data",
        help='say which: `load("FILE", header=true)` or `header=false`; delete any notes above the table',
    )


def _column_names(grid: CellGrid, row: Row, width: int) -> list[str]:
    names, seen = row.cells[:width], set[str]()
    for at, name in enumerate(names):
        if at and not name:
            raise CvxError(
                f"{grid.place(row, at)}: the column has no name in the header",
                help="the header is one row, with a name for every column; delete any notes above it",
            )
        if name in seen:
            raise CvxError(
                f"{grid.place(row, at)}: the column name {_quote(name)} is repeated",
                help="the header is one row, with a different name for every column",
            )
        seen.add(name)
    return names


def _refuse_total(grid: CellGrid, last: Row) -> None:
    label = next(cell for cell in last.cells if cell)
    if _TOTAL.fullmatch(label) and any(map(looks_numeric, last.cells)):
        raise CvxError(
            f"{grid.place(last)}: the last row is labelled {_quote(label)}, so it seems to add up the others",
            help="delete the row, or give it another label if it is data",
        )


def _with_decimal_points(grid: CellGrid, rows: list[Row], columns: list[Sequence[str]]) -> list[Sequence[str]]:
    def having(mark: str, pattern: re.Pattern[str]) -> list[tuple[int, int]]:
        marked = [(j, cells) for j, cells in enumerate(columns) if mark in "".join(cells)]
        return [
            (i, j) for j, cells in marked for i, cell in enumerate(cells) if mark in cell and pattern.fullmatch(cell)
        ]

    def read_two_ways(places: list[tuple[int, int]]) -> bool:
        return all(_COULD_BE_THOUSANDS.fullmatch(columns[j][i]) for i, j in places)

    def ambiguous(i: int, j: int) -> CvxError:
        cell = columns[j][i]
        small, large = cell.replace(",", "."), re.sub("[,.]", "", cell)
        return CvxError(
            f"{grid.place(rows[i], j)}: {_quote(cell)} could be {small} or {large}",
            help="save the numbers without thousands marks; if these are decimals, give one of them a fourth digit",
        )

    commas = having(",", _COMMA_NUMBER)
    if not commas:
        # Where semicolons separate, points often mark thousands: 987 over 1.234.
        marks = (cell for cells in columns for cell in cells if "." in cell and NUMBER.fullmatch(cell))
        if grid.separator == ";" and all(map(_COULD_BE_THOUSANDS.fullmatch, marks)) and (points := having(".", NUMBER)):
            for j in sorted({j for _, j in points}):
                if any("." not in cell and cell not in MISSING for cell in columns[j]):
                    raise ambiguous(*next(place for place in points if place[1] == j))
            grid.notes.append("points are decimal points")
        return columns
    if points := having(".", NUMBER):
        (i, j), (k, m) = commas[0], points[0]
        raise CvxError(
            f"{grid.place(rows[i], j)}: {_quote(columns[j][i])} has a comma, "
            f"but {_quote(columns[m][k])} on line {rows[k].number} has a point",
            help="use one decimal mark throughout, and no thousands marks",
        )
    if read_two_ways(commas):
        raise ambiguous(*commas[0])
    grid.notes.append("decimal commas")
    changed = [list(cells) for cells in columns]
    for i, j in commas:
        changed[j][i] = changed[j][i].replace(",", ".")
    return [*changed]
