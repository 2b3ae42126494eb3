"""This module decides what a cell's text means: a number, a gap, true or false, a label, or stray text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from cvxc.linalg.arrays import Array

MISSING = frozenset(("", "NA", "N/A", "NaN", "na", "n/a", "nan", "NAN"))  # "Na" and "Nan" are names.
TRUTHS = {"TRUE": True, "True": True, "true": True, "FALSE": False, "False": False, "false": False}
# This is narrower than `float`, which reads 1_2 as 12.
NUMBER = re.compile(r"[-+−]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+−]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
# This also allows thousands marks, a decimal comma, a currency, a per cent sign or Fortran's exponent.
NUMBER_LIKE = re.compile(
    r"[-+−–(<>~$€£¥\s]*(?:\d+(?:[,.'’\s]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eEdD][-+]?\d+)?[)%$€£¥\s]*"
)
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A")
_LONGEST_NUMBER = 100  # NUMBER_LIKE backtracks, so it is kept from long cells.
_LABELS_FOR_A_NUMBER = 10  # A column with this many distinct labels for each number is one of labels.


class Unreadable(str):
    """This is stray text in a column of numbers. Using it is an error, and it never makes the column one of text."""

    __slots__ = ()


def looks_numeric(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or (len(cell) < _LONGEST_NUMBER and NUMBER_LIKE.fullmatch(cell)))


def is_word(cell: str) -> bool:
    """Tell whether it could only be a name or a label."""
    if cell in MISSING or cell in TRUTHS or looks_numeric(cell) or _SHEET_ERROR.fullmatch(cell):
        return False
    return any(map(str.isalpha, cell))


def column_of(cells: Sequence[str]) -> Array:
    """Read the cells as floats, as booleans, or as objects where there is text."""
    joined = "".join(cells)
    if joined.isascii() and "_" not in joined:
        with suppress(ValueError):
            return np.fromiter(map(float, cells), float, len(cells))
    present = set(cells) - MISSING
    if present and present <= TRUTHS.keys():
        return np.array([TRUTHS.get(cell, np.nan) for cell in cells])
    numbers = {cell: float(cell.replace("−", "-")) for cell in present if NUMBER.fullmatch(cell)}
    others = present - numbers.keys()
    if not others:
        return np.array([numbers.get(cell, np.nan) for cell in cells])
    labels = {cell for cell in others if not looks_numeric(cell)}
    meanings: dict[str, str | float] = {cell: cell for cell in present}
    if _LABELS_FOR_A_NUMBER * sum(cell in present and cell not in labels for cell in cells) > len(labels):
        meanings = {**numbers, **{cell: Unreadable(cell) for cell in others}}
    return np.array([meanings.get(cell, np.nan) for cell in cells], object)


def side_by_side(columns: Sequence[Array]) -> Array:
    """Join columns into one matrix. Beside any other kind, true and false are 1 and 0."""
    if all(column.dtype == bool for column in columns):
        return np.column_stack(columns)
    return np.column_stack([column.astype(float) if column.dtype == bool else column for column in columns])
