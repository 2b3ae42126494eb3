"""This module looks for rows at the foot of a table that only sum up the others."""

from __future__ import annotations

import re
from decimal import Context, Decimal

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.data.amounts import number_in
from cvxc.data.cells import NUMBER, looks_numeric
from cvxc.data.grid import CellGrid, Row, quote
from cvxc.data.options import offer
from cvxc.data.table import Table
from cvxc.linalg.arrays import Array

_TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|sum)\s*:?", re.IGNORECASE)
_AVERAGE = re.compile(r"(?:overall |grand )?(?:averages?|avg\.?|means?)\s*:?", re.IGNORECASE)
_LAST_ROWS = 4  # A foot may hold a total, a mean, a deviation and a count.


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


def _sums_up(values: Array, count: int, last_place: float, *, is_mean: bool) -> bool:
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
