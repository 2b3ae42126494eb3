"""This module finds the header, the row names and the body in the cells of a text file or a sheet."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from cvxc.base.diagnostics import CvxError, counted
from cvxc.data import notes
from cvxc.data.body import read_body
from cvxc.data.cells import is_word, looks_numeric
from cvxc.data.grid import CellGrid, Row, quote
from cvxc.data.options import LoadOptions, offer
from cvxc.data.table import Table


def make_table(grid: CellGrid, options: LoadOptions) -> Table:
    header = options.header
    rows, margin = _table_rows(grid, options)
    width = max(row.filled for row in rows)
    if header is not False and _lacks_corner(rows, width) and (header or all(row.is_quoted for row in rows)):
        rows[0], header = rows[0]._replace(cells=["", *rows[0].cells]), True
    _require_one_length(grid, rows, width)
    _account_for_empty_rows(grid, rows, width)
    names = None
    if _has_header(grid, rows, width) if header is None else header:
        names, rows = _column_names(grid, rows[0], width), rows[1:]
        if not rows:
            raise CvxError(f"{grid.file} has a header, but no rows of data")
    table = read_body(grid, rows, range(margin, margin + width), names, options)
    if options.footer is None:
        notes.check_last_rows(grid, rows, table)
    return replace(table, notes=grid.notes, warnings=grid.warnings)


def _table_rows(grid: CellGrid, options: LoadOptions) -> tuple[list[Row], int]:
    """Return the header and the body, and the number of empty columns that were cut from their left."""
    rows = [row for row in grid.rows if any(row.cells)]
    if rows and grid.separator is not None:
        rows = notes.without_comments(grid, rows, may_have_header=options.header is not False)
    if not (rows := rows[: -options.footer] if options.footer else rows):
        cause = (
            "no row is left after `skip` and `footer`" if options.skip or options.footer else "all its cells are blank"
        )
        raise CvxError(f"{grid.file} is empty: {cause}")
    rows, margin = _without_margin(rows)
    if options.footer is None:
        rows = notes.above_footnotes(grid, rows)
    if options.header is not False:
        rows = notes.below_titles(grid, rows)
    rows, indent = _without_margin(rows)  # A title may start to the left of its table.
    grid.skipped_columns += margin + indent
    return rows, margin + indent


def _without_margin(rows: list[Row]) -> tuple[list[Row], int]:
    if rows[-1].cells[0]:
        return rows, 0
    margin = min(next(at for at, cell in enumerate(row.cells) if cell) for row in rows)
    return [row._replace(cells=row.cells[margin:]) for row in rows], margin


def _lacks_corner(rows: list[Row], width: int) -> bool:
    """R's write.table and a printed frame leave out the cell above the row names. Only R's quotes make that sure."""
    return len(rows) > 1 and len(rows[0].cells) == width - 1


def _require_one_length(grid: CellGrid, rows: list[Row], width: int) -> None:
    if all(len(row.cells) >= width for row in rows):
        return
    if _lacks_corner(rows, width) and all(len(row.cells) >= width for row in rows[1:]) and is_word(rows[0].cells[0]):
        raise CvxError(
            f"{grid.place(rows[0].number)}: the first row has {counted(width - 1, 'cell')} and the others {width}, "
            "as a header over row names has",
            help=f"if the first column holds row names, write {offer('header=true')}; if this is a title, `skip=1`",
        )
    lengths = [min(len(row.cells), width) for row in rows]
    usual = Counter(lengths).most_common(1)[0][0]
    at, other = next(at for at, length in enumerate(lengths) if length != usual), lengths.index(usual)
    hint = "every row needs a cell for each column"
    if grid.is_aligned:
        hint = (
            "the columns seem to have fixed widths, but blanks separate the cells; write NA in each empty cell, "
            "and quote text that holds a blank, or read it with `pandas.read_fwf`"
        )
    elif at < other:
        hint += f"; if the table starts on line {rows[other].number}, say so: {offer(f'skip={rows[other].number - 1}')}"
    elif usual not in lengths[at:]:
        hint += f"; if the table ends above this row, say so: {offer(f'footer={len(rows) - at}')}"
    raise CvxError(
        f"{grid.place(rows[at].number)}: the row that starts with {quote(rows[at].cells[0])} has "
        f"{counted(lengths[at], 'cell')}, but line {rows[other].number} has {usual}",
        help=hint,
    )


def _account_for_empty_rows(grid: CellGrid, rows: list[Row], width: int) -> None:
    empty = [row for row in grid.rows if rows[0].number < row.number < rows[-1].number and not any(row.cells)]
    if empty and width == 1:
        raise CvxError(
            f"{grid.place(empty[0].number)}: a blank inside a single column may be a missing value, or only a gap",
            help="write NA there, or delete it",
        )
    if empty:
        grid.notes.append(f"skipped {counted(len(empty), 'empty row')}")


def _has_header(grid: CellGrid, rows: list[Row], width: int) -> bool:
    first, choice = rows[0].cells[:width], f"{offer('header=true')} or `header=false`"
    words, numbers = [cell for cell in first if is_word(cell)], [cell for cell in first if looks_numeric(cell)]
    if words and numbers:
        if notes.heads_by_years(rows[0], rows[1:]):
            grid.notes.append("the first row holds the column names")
            return True
        cause = f"mixes text ({quote(words[0])}) and numbers ({quote(numbers[0])})"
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
        elif notes.are_rising(first) and (notes.heads_by_years(rows[0], rows[1:]) or _are_fractions(rows[1:], width)):
            grid.warnings.append(
                f"{grid.place(rows[0].number)}: the first row was read as data, but its rising whole numbers "
                f"look like a header; say which: {choice}"
            )
        return False
    raise CvxError(
        f"{grid.place(rows[0].number)}: the first row {cause}, so it could be a header or data",
        help=f"say which: {choice}; `skip=` leaves out notes above the table",
    )


def _are_fractions(rows: list[Row], width: int) -> bool:
    """Tell whether most numbers in every column are not whole. One row alone shows too little."""
    wholes = (sum(row.cells[at].lstrip("-").isdecimal() for row in rows) for at in range(width))
    return len(rows) > 1 and all(2 * count < len(rows) for count in wholes)


def _column_names(grid: CellGrid, row: Row, width: int) -> list[str]:
    names, seen = row.cells[:width], set[str]()
    for at, name in enumerate(names):
        if at and not name:
            raise CvxError(
                f"{grid.place(row.number, at)}: the column has no name in the header",
                help=f"the header is one row, with a name for every column; {offer('skip=')} leaves out rows above it",
            )
        if name in seen:
            raise CvxError(
                f"{grid.place(row.number, at)}: the column name {quote(name)} is repeated",
                help=f"give every column another name, or do without: {offer(f'skip={row.number}, header=false')}",
            )
        seen.add(name)
    return names
