"""This module words what a terminal and a notebook both show: numbers, the cells of a result, and what was read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cvxc.base.diagnostics import Diagnostic, counted, printable
from cvxc.data.table import Table
from cvxc.model.shapes import Axis
from cvxc.pipeline.compile import Compiled
from cvxc.results.values import NamedArray

_MOST_ROWS, _MOST_COLUMNS = 40, 10  # An excerpt fills about a screen, and `--out` and `--json` give every entry.
_ROUNDING = 1e-14  # A part of a complex number that is below this share of its modulus is not shown.


def number(cell: Any, digits: int = 6) -> str:
    if isinstance(cell, str):
        return printable(cell).replace("\n", "\\n")
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, complex) and cell == cell:
        real, imaginary = (
            0.0 if abs(part) < _ROUNDING * abs(cell) < np.inf else part for part in (cell.real, cell.imag)
        )
        return number(real, digits) + (f"{imaginary:+.{digits}g}i" if imaginary else "")
    return "NA" if cell != cell else f"{cell + 0.0:.{digits}g}"


def readings(compiled: Compiled) -> list[str]:
    """Say what was read and what was inferred, the two things that the file itself does not show."""
    checked = compiled.checked
    lines = [
        reading(table, name) for name, table in checked.data.items() if name in checked.names.parameters and table.file
    ]
    lines += [reading(table) for table in compiled.inputs.loaded.values() if table.file]
    if checked.inferred:
        lines.append(f"inferred: `{checked.inferred.name}` is the variable, {checked.inferred.shape}")
    return [number(line) for line in lines]


def reading(table: Table, name: str = "") -> str:
    return "; ".join([f"read {table.file}{name and f' as {name}'}: {_extent(table.values.shape)}", *table.notes])


def skip_notes(skipped: Mapping[str, Diagnostic]) -> list[str]:
    return [f"{name} is skipped: {why.message}" for name, why in skipped.items()]


def _extent(dims: tuple[int, ...]) -> str:
    if len(dims) == 2:
        return f"{counted(dims[0], 'row')}, {counted(dims[1], 'column')}"
    return f"{'×'.join(map(str, dims))} values" if len(dims) == 3 else counted(dims[0] if dims else 1, "value")


def title(name: str, result: NamedArray) -> str:
    return f"{name} ({'×'.join(str(axis.size) for axis in result.axes)})"


def excerpt(result: NamedArray) -> tuple[list[str] | None, list[list[str]]]:
    """Give the column names, unless it is a vector, and as many rows as are worth showing, each led by its name."""
    values, rows = result.values, result.axes[0]
    if values.ndim == 3:
        values = values.reshape(values.shape[0] * values.shape[1], values.shape[2])
    down = _choose_positions(len(values), _MOST_ROWS)
    if values.ndim == 1:
        if None in down and values.dtype == float and 0 < np.count_nonzero(values) <= _MOST_ROWS:
            nonzeros = [[_label(rows, i), number(values[i])] for i in np.flatnonzero(values).tolist()]
            return None, [*nonzeros, ["others", "0"]]
        return None, [["...", ""] if i is None else [_label(rows, i), number(values[i])] for i in down]
    across, body = _choose_positions(values.shape[1], _MOST_COLUMNS), []
    for i in down:
        if i is None:
            body.append(["...", *[""] * len(across)])
            continue
        side = result.values.shape[1]
        label = f"{i // side + 1}: {i % side + 1}" if result.values.ndim == 3 else _label(rows, i)
        body.append([label, *("..." if j is None else number(values[i, j]) for j in across)])
    return ["..." if j is None else _label(result.axes[-1], j) for j in across], body


def _choose_positions(size: int, most: int) -> list[int | None]:
    """Choose the positions to show, with None for those left out."""
    return list(range(size)) if size <= most else [*range(most // 2), None, *range(size - most // 4, size)]


def _label(axis: Axis, position: int) -> str:
    return number(axis.name_at(position))
