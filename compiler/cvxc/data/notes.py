"""This module finds the rows of a table that are not data: comments, titles, footnotes and totals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Context, Decimal
from itertools import pairwise, takewhile

import numpy as np

from cvxc.base.diagnostics import CvxError, counted
from cvxc.data.amounts import number_in
from cvxc.data.cells import NUMBER, SHEET_ERROR, is_word, looks_numeric
from cvxc.data.grid import CellGrid, Row, quote
from cvxc.data.options import offer
from cvxc.data.table import Table
from cvxc.linalg.arrays import Cells

_SPACED_MARK = re.compile(r"(?:#+|%+|//)(?:\s+(?!of\b)|$)")  # "# of rooms" is a name.
_FOOTNOTE = re.compile(r"(?:data |foot)?(?:sources?|notes?|quelle|fuente)\s*:|[*†©]|copyright\b", re.IGNORECASE)
_YEAR = re.compile(r"(?:1[5-9]|2[01])\d\d")
_NEARBY = 20  # So many rows show what a table's rows are like.
_MOST_NOTES = 200  # A header is looked for this far down.
_TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|sum)\s*:?", re.IGNORECASE)
_AVERAGE = re.compile(r"(?:overall |grand )?(?:averages?|avg\.?|means?)\s*:?", re.IGNORECASE)
_LAST_ROWS = 4  # A foot may hold a total, a mean, a deviation and a count.


def _has_numbers(rows: Sequence[Row]) -> bool:
    return any(looks_numeric(cell) for row in rows for cell in row.cells)


def are_rising(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(map(str.isdecimal, cells)) and all(a < b for a, b in pairwise(map(Decimal, cells)))


def heads_by_years(row: Row, below: Sequence[Row]) -> bool:
    """Tell whether the row's numbers are rising years, with none under them."""
    years = {at: cell for at, cell in enumerate(row.cells) if looks_numeric(cell)}
    if not (are_rising(list(years.values())) and all(map(_YEAR.fullmatch, years.values()))):
        return False
    under = [one.cells[at] for one in below[:_NEARBY] for at in years if at < len(one.cells) and one.cells[at]]
    return 2 * sum(bool(_YEAR.fullmatch(cell)) for cell in under) < len(under)


def _usual_length(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def _starts_with_digits(rows: Sequence[Row]) -> bool:
    """Tell whether the first column holds numbers or dates, and not labels."""
    return 2 * sum(looks_numeric(row.cells[0]) or row.cells[0][:1].isdigit() for row in rows) > len(rows)


def without_comments(grid: CellGrid, rows: list[Row], *, may_have_header: bool) -> list[Row]:
    """A row that starts with # is a comment, unless it is the header or its mark is part of a label."""
    leading = list(takewhile(lambda row: _is_marked(row) or _SPACED_MARK.match(row.cells[0]), rows))
    rest = rows[len(leading) :]
    plain = [row for row in rest if not _is_marked(row)]
    if len(plain) in (0, len(rows)):
        return rows
    length, body = _usual_length(plain), plain[1:_NEARBY]
    has_own_header = all(map(is_word, plain[0].cells[1:] or plain[0].cells)) and _has_numbers(body)
    has_own_header = has_own_header and not _has_numbers(plain[:1])
    names = _as_header(grid, leading[-1], length) if leading and may_have_header and not has_own_header else None
    is_labelled = not _starts_with_digits(body or plain)

    def is_data(row: Row) -> bool:
        is_spaced = _SPACED_MARK.match(row.cells[0]) and bool(body)
        return len(row.cells) == length and is_labelled and not is_spaced

    above = [names] if names else [] if has_own_header else list(filter(is_data, leading))
    kept = above + [row for row in rest if not _is_marked(row) or is_data(row)]
    if len(kept) < len(rows):
        grid.notes.append(f"skipped {counted(len(rows) - len(kept), 'comment')}")
    if (doubtful := [row for row in kept[1:] if _is_marked(row)]) and 2 * len(doubtful) < len(plain):
        grid.warnings.append(
            f"{grid.place(doubtful[0].number)}: {quote(doubtful[0].cells[0])} was read as a label; "
            "if the row is a comment, start it with a mark and a blank, as in `# note`"
        )
    return kept


def _is_marked(row: Row) -> bool:
    return row.cells[0].startswith("#") and not row.is_quoted and not SHEET_ERROR.fullmatch(row.cells[0])


def _as_header(grid: CellGrid, row: Row, length: int) -> Row | None:
    """`np.savetxt` and many programs put a comment's mark before the header."""
    first, *others = row.cells
    if grid.separator == " ":
        unmarked = first.lstrip("#%/")
        cells = [unmarked or first, *others] if unmarked or len(row.cells) == length else others
    else:
        cells = [_SPACED_MARK.sub("", first, 1) or first, *others] if first.startswith("#") else row.cells
    names = row._replace(cells=cells)
    is_header = len(cells) == length and all(cells[:2]) and any(map(is_word, cells))
    return names if is_header and (not _has_numbers([names]) or cells[0] == "#") else None


def below_titles(grid: CellGrid, rows: list[Row]) -> list[Row]:
    """Leading rows are notes if a full header follows that they do not fit."""
    top = list(takewhile(lambda row: not looks_numeric(row.cells[0]), rows[:_MOST_NOTES]))
    at = next((at for at in range(len(top) - 1, 0, -1) if _heads_table(rows, at)), 0)
    if at:
        more = f" and {counted(at - 1, 'more row')}" if at > 1 else ""
        grid.notes.append(f"skipped the title {quote(next(filter(None, rows[0].cells)))}{more}")
    return rows[at:]


def _heads_table(rows: list[Row], at: int) -> bool:
    above, row, below = rows[:at], rows[at], rows[at + 1 : at + 1 + _NEARBY]
    width = row.filled
    if not (below and all(row.cells[1:width]) and all(one.filled <= width for one in below)):
        return False
    if not any(map(is_word, row.cells)) or (_has_numbers([row]) and not heads_by_years(row, below)):
        return False
    if width > 1 and all(one.filled == 1 for one in above):
        return True
    # Only a gap tells notes as wide as the table from a header over stray text.
    is_set_apart = row.number > above[-1].number + 1 and below[0].number == row.number + 1

    def is_note(one: Row) -> bool:
        if one.filled == width:
            return is_set_apart and not _has_numbers([one])
        return one.filled < width or len(one.cells) > len(row.cells) == len(below[0].cells)

    return all(map(is_note, above)) and _has_numbers(below[:1] if width == 1 else below)


def above_footnotes(grid: CellGrid, rows: list[Row]) -> list[Row]:
    """Last rows that do not fit the table are notes if a gap, their wording or their column shows it."""
    length = _usual_length(rows)

    def could_be_note(row: Row) -> bool:
        first = row.cells[0]
        is_odd = len(row.cells) != length or row.filled == 1 < length
        return not looks_numeric(first) and (is_odd or bool(_FOOTNOTE.match(first) and ":" in first))

    end = len(rows) - len(list(takewhile(could_be_note, reversed(rows))))
    if not 1 < end < len(rows) or not _has_numbers(body := rows[max(1, end - _NEARBY) : end]):
        return rows
    for at in range(end, len(rows)):
        row = rows[at]
        stands_out = row.number > rows[at - 1].number + 1 or _starts_with_digits(body)
        if _FOOTNOTE.match(row.cells[0]) or (stands_out and _is_prose(row)):
            grid.notes.append(f"skipped {counted(len(rows) - at, 'note')} below the table, from {quote(row.cells[0])}")
            return rows[:at]
    return rows


def _is_prose(row: Row) -> bool:
    return is_word(row.cells[0]) and not row.cells[0][0].isdigit() and not _has_numbers([row])


def check_last_rows(grid: CellGrid, rows: list[Row], table: Table) -> None:
    """A label and the numbers are each evidence. Both refuse the table, and one alone warns of it."""
    for count in range(min(_LAST_ROWS, len(rows)), 0, -1):
        row = rows[-count]
        if not any(map(looks_numeric, row.cells)):
            continue
        label, place = next(filter(None, row.cells)), grid.place(row.number)
        is_total, is_average = _TOTAL.fullmatch(label), _AVERAGE.fullmatch(label)
        is_level = is_average and any(label in one.cells for one in rows[:-count])  # Good, Average and Poor recur.
        if is_level or not (is_total or is_average or (count == 1 and not looks_numeric(row.cells[0]))):
            continue
        hint = f"leave it out with {offer(f'footer={count}')}, or keep it as data with `footer=0`"
        fits = _sums_up(table.values, count, _last_place(row), is_mean=bool(is_average))
        if (is_total and count == 1) or (fits and (is_total or is_average)):
            raise CvxError(f"{place}: the row is labelled {quote(label)}, so it seems to sum up the others", help=hint)
        if count == 1 and (is_average or (fits and (len(table.values) > 3 or not row.cells[0]))):
            cause = f"is labelled {quote(label)}" if is_average else "is the total of the others"
            grid.warnings.append(f"{place}: the last row {cause}, but was read as data; {hint}")


def _last_place(row: Row) -> float:
    """The unit of the last decimal that the row prints, to which a mean was rounded."""
    numbers = [cell for cell in (cell.replace(",", ".") for cell in row.cells) if NUMBER.fullmatch(cell)]
    exponents = [Decimal(cell.replace("−", "-"), Context(traps=[])).as_tuple().exponent for cell in numbers]
    return 10.0 ** min([0, *(one for one in exponents if isinstance(one, int))])


def _sums_up(values: Cells, count: int, last_place: float, *, is_mean: bool) -> bool:
    """Tell whether most numbers of that row from the end are the sums, or the means, of the rows above it."""
    if len(values) - count < 2:
        return False
    columns = [j for j, cell in enumerate(values[-count]) if np.isfinite(number_in(cell))]
    misses = 0
    for j in columns:
        column = values[: len(values) - count + 1, j]
        try:
            numbers = column.astype(float)
        except ValueError:
            numbers = np.fromiter(map(number_in, column), float)
        above, stated = numbers[:-1][np.isfinite(numbers[:-1])], numbers[-1]
        expected = above.sum() / max(len(above), 1) if is_mean else above.sum()
        misses += not (stated and abs(stated - expected) <= last_place / 2 + 1e-9 * abs(expected))
        if 2 * misses > len(columns) or misses > _LAST_ROWS:
            return False
    return bool(columns)
