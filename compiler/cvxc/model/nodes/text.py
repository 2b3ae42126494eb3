"""A node prints itself as text that carries its precedence, so that only the brackets that are needed appear."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cvxc.linalg.arrays import Cells, Sparse, is_sparse


class Level(IntEnum):
    LOGIC = 0
    COMPARISON = 1
    RANGE = 2
    SUM = 3
    PRODUCT = 4
    SIGNED = 5
    POWER = 6
    ATOMIC = 7


class Text(NamedTuple):
    text: str
    level: Level = Level.ATOMIC

    def at(self, level: int) -> str:
        """The text, in brackets if it binds more loosely than `level`."""
        return self.text if self.level >= level else f"({self.text})"

    def __str__(self) -> str:
        return self.text


def infix(left: Text, operator: str, right: Text, level: Level) -> Text:
    return Text(f"{left.at(level)}{operator}{right.at(level + 1)}", level)


def negated(x: Text) -> Text:
    """Two minus signs cancel. A product or a number that starts with one is negated as a whole."""
    if x.text.startswith("-") and x.level in (Level.PRODUCT, Level.SIGNED):
        return Text(x.text[1:], Level.ATOMIC if x.text[1:].isidentifier() else Level.PRODUCT)
    return Text("-" + x.at(Level.PRODUCT), Level.PRODUCT)


def scalar(value: object) -> str:
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, complex):
        imaginary = f"{scalar(value.imag)}i"
        return f"({scalar(value.real)} + {imaginary})".replace("+ -", "- ") if value.real else imaginary
    assert isinstance(value, int | float | np.number)
    return repr(float(value)).removesuffix(".0")


def literal(matrix: Cells | Sparse) -> Text:
    """A matrix spelt out, in a way that reads back to the same numbers."""
    rows, cols = matrix.shape
    if is_sparse(matrix) and matrix.nnz:
        entries = matrix.tocoo()
        columns = (literal(vector[:, None]) for vector in (entries.row + 1, entries.col + 1, entries.data))
        return Text(f"sparse({', '.join(map(str, columns))}, {rows}, {cols})")
    if rows * cols == 1 and not is_sparse(matrix):
        text = scalar(matrix[0, 0])
        return Text(text, Level.SIGNED if text.startswith("-") else Level.ATOMIC)
    if is_sparse(matrix) or not matrix.size:
        return Text(f"zeros({rows}, {cols})")
    return Text("[" + "; ".join(", ".join(map(scalar, row)) for row in matrix.tolist()) + "]")
