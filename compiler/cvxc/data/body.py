"""This module turns the body of a table into values, a column at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import listing, shorten
from cvxc.data.cells import Column, column_of
from cvxc.data.decimal_marks import find_style
from cvxc.data.grid import CellGrid, Row, quote
from cvxc.data.guards import require_entries
from cvxc.data.options import LoadOptions, offer
from cvxc.data.table import Table
from cvxc.linalg.arrays import Array

# Climate records and surveys mark gaps by these. They could be values, so they are only pointed out.
_SENTINELS = (-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999)
_BYTES_FOR_AN_OBJECT = 40  # Beside text, each number is a Python float with a pointer to it.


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
    style, note = find_style(
        text, grid.separator, options, lambda j, cell: grid.place(lines[j][text[j].index(cell)], j)
    )
    columns = {j: column_of(cells, style, len(every_line) - len(cells)) for j, cells in text.items()}

    kinds = {column.values.dtype for column in columns.values()}
    kind = object if np.dtype(object) in kinds else bool if kinds == {np.dtype(bool)} else float
    shape, first = (len(every_line), len(columns)), len(across) - len(columns)
    require_entries(grid.file, shape, _BYTES_FOR_AN_OBJECT if kind is object else 8)
    values = np.empty(shape, kind)
    while grid.blocks:  # Each block is let go as soon as it is copied.
        block = grid.blocks.pop()
        top = np.searchsorted(every_line, block.first_line)
        values[top : top + len(block.numbers)] = block.numbers[:, across.start + first : across.stop]
    for j, column in columns.items():
        found = column.values.astype(float) if column.values.dtype == bool else column.values
        values[np.searchsorted(every_line, lines[j]), j - first] = found
    grid.notes += filter(None, [note, *_assumptions(columns, options)])
    return Table(values, row_names, names, grid.file)


def _text_by_column(
    grid: CellGrid, rows: list[Row], across: range
) -> tuple[dict[int, Array], dict[int, Sequence[str]]]:
    """For each column, the cells that are still text, and their lines."""
    lines = dict.fromkeys(range(len(across)), np.array([row.number for row in rows]))
    text: dict[int, Sequence[str]] = dict(enumerate(zip(*(row.cells[: len(across)] for row in rows), strict=True)))
    for at in {at for block in grid.blocks for at in block.text if at in across}:
        j, having = at - across.start, [block for block in grid.blocks if at in block.text]
        lines[j] = np.concatenate([lines[j], *(one.first_line + np.arange(len(one.numbers)) for one in having)])
        text[j] = list(chain(text[j], *(block.text[at] for block in having)))
    return lines, text


def _assumptions(columns: Mapping[int, Column], options: LoadOptions) -> list[str]:
    notes = []
    if marks := sorted({mark for column in columns.values() for mark in column.marks}):
        notes.append(f"took {listing(map(quote, marks))} for missing")
    if examples := [shorten(column.example) for column in columns.values() if column.example]:
        notes.append(f"took {listing(examples, most=4)}")
    least = {np.fmin.reduce(column.values) for column in columns.values() if column.values.dtype == float}
    if not options.missing and (sentinel := next((one for one in _SENTINELS if one in least), None)):
        notes.append(f"took {sentinel} for a number; if it marks a gap, write {offer(f'missing={sentinel}')}")
    return notes
