"""This module decides what a cell's text means: a number, a gap, true or false, a label, or stray text."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np

from cvxc.data.amounts import COMPLEX, CURRENCIES, Reading, Spelt, amount, complex_cell, read_amounts
from cvxc.linalg.arrays import Cells

MISSING = frozenset(("", "NA", "N/A", "NaN", "na", "n/a", "nan", "NAN"))  # "Na" and "Nan" are names.
_AS_NAN = dict.fromkeys(MISSING, "nan")
# Gap marks mean "missing" only among numbers. Among labels, "-" may be a strand of DNA and "None" a level.
GAP_MARKS = frozenset(
    (*".?-–—:…", "..", "...", "--", "---", *("*" * count for count in range(1, 9)), "-nan", "NaT", "<NA>", "\\N")
) | frozenset(("#N/A", "N.A.", "n.a.", "n.a", "NULL", "Null", "null", "None", "none", "missing", "Missing"))
TRUTHS = {"TRUE": True, "True": True, "true": True, "FALSE": False, "False": False, "false": False}
# The pattern is narrower than `float`, which reads 1_2 as 12.
NUMBER = re.compile(r"[-+−]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+−]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
COMMA_NUMBER = re.compile(r"[-+−]?\d*,\d+(?:[eE][-+]?\d+)?", re.ASCII)
# The looser pattern also allows thousands marks, a decimal comma, a currency, a per cent sign or Fortran's exponent.
_NUMBER_LIKE = re.compile(
    rf"{NUMBER.pattern}|(?:[a-z]{{1,2}}\$)?[-+−–(<>~{CURRENCIES}\s]*+"
    rf"(?:\d++(?:[,.'’\s]\d{{3}}|,\d\d(?=,))*(?:[.,]\d*+)?|[.,]\d++)(?:[ed][-+]?\d++)?[)%{CURRENCIES}\s]*+",
    re.IGNORECASE,
)
SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A")
_LONGEST_NUMBER = 400  # The patterns backtrack, so they are kept from longer cells. A float has up to 309 digits.
LARGEST_EXACT = 2**53  # Above this, whole numbers that differ can be one float.
# These two search cells that each stand between line breaks.
_LEADING_ZERO = re.compile(r"\n0\d+\n")
_TENTHS = re.compile(r"\.[1-9]0\n"), re.compile(r"\.[1-9]\n")


class Gap(float):
    """A missing cell among labels. It matches a key that is spelt as it was, such as the region NA."""

    text: str

    def __new__(cls, text: str) -> Self:
        gap = super().__new__(cls, "nan")
        gap.text = text
        return gap

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.text,)


_GAPS = {text: Gap(text) for text in MISSING if text}


class Unreadable(str):
    """Text in a column that is mostly numbers. It is a key like any other, but an error in arithmetic and `encode`."""

    __slots__ = ()


class Unusable(Unreadable):
    """A stand-in for a value that is no data at all. The text is the reason."""

    __slots__ = ()


class Style(NamedTuple):
    """How the numbers of one table are written."""

    decimal: str = "."
    is_sure: bool = False  # Something shows the decimal mark, so 1,234 cannot be read in two ways.
    blanks_group: bool = True  # 1 234 is one number, and not a row with a cell too many.
    missing: frozenset[str] = MISSING


class Column(NamedTuple):
    values: Cells
    marks: Collection[str] = ()  # The gap marks that were taken for missing values.
    example: str = ""  # How one cell of a column of amounts was read.


def looks_numeric(cell: str) -> bool:
    return len(cell) < _LONGEST_NUMBER and bool(_NUMBER_LIKE.fullmatch(cell) or _looks_complex(cell))


def _looks_complex(cell: str) -> bool:
    """A lone `i` is a name, unless it stands among such numbers."""
    return cell[-1:] in "ijmIJ)" and bool(COMPLEX.fullmatch(cell)) and any(map(str.isdigit, cell))


def is_word(cell: str) -> bool:
    """Tell whether the cell could only be a name or a label."""
    if cell in MISSING or cell in TRUTHS or looks_numeric(cell) or SHEET_ERROR.fullmatch(cell):
        return False
    return any(map(str.isalpha, cell))


def plain_number(cell: str, decimal: str = ".") -> float | None:
    if decimal == ",":
        cell = cell.replace(",", ".") if COMMA_NUMBER.fullmatch(cell) else "" if "." in cell else cell
    return float(cell.replace("−", "-")) if NUMBER.fullmatch(cell) else None


def column_of(cells: Sequence[str], style: Style, more_numbers: int = 0) -> Column:
    """Read the cells as floats, as booleans, or as objects where there is text. The column may hold `more_numbers`."""
    joined = "\n".join(("", *cells, ""))
    is_plain = joined.isascii() and "_" not in joined and style.missing is MISSING and style.decimal == "."
    if is_plain and not could_be_codes(joined):
        with suppress(ValueError):
            values = np.fromiter(map(float, map(_AS_NAN.get, cells, cells)), float, len(cells))
            if not ((values >= LARGEST_EXACT) & (values < np.inf)).any():
                return Column(values)
    present = set(cells) - style.missing
    marks, stated = present & GAP_MARKS, present - GAP_MARKS
    if stated and stated <= TRUTHS.keys() and not more_numbers:
        return Column(np.array([TRUTHS.get(cell, np.nan) for cell in cells]), marks)
    numeric = set(filter(looks_numeric, stated))
    count = more_numbers + (sum(map(numeric.__contains__, cells)) if numeric else 0)
    if present and (count < len(stated - numeric) or not (count or stated)):
        return Column(_lookup(cells, _GAPS | dict(zip(present, present, strict=True)), object))
    plain = {cell: value for cell in numeric if (value := plain_number(cell, style.decimal)) is not None}
    is_spelt = _spelling_matters(plain)
    numbers = {cell: amount(cell, value, Spelt) for cell, value in plain.items()} if is_spelt else plain
    if len(numbers) == len(stated):
        return Column(_lookup(cells, numbers, object if is_spelt else float), marks)
    if shown := next((cell for cell in cells if cell not in numbers and cell in numeric and _looks_complex(cell)), ""):
        others = {cell: complex_cell(cell, style.decimal) or Unreadable(cell) for cell in stated - numbers.keys()}
        return Column(_lookup(cells, {**numbers, **others}, object), marks, f"{shown} as a complex number")
    if (readings := _amounts(stated, style)) and not (more_numbers and any(one.unit for one in readings.values())):
        shown = next(cell for cell in cells if cell in readings and cell not in numbers)
        amounts = {cell: amount(cell, one.value) for cell, one in readings.items()}
        return Column(_lookup(cells, amounts, object), marks, f"{shown} as {readings[shown].value:.15g}")
    return Column(_lookup(cells, {**{cell: Unreadable(cell) for cell in stated}, **numbers}, object), marks)


def as_written(cells: Sequence[str], missing: Collection[str | float] = ()) -> Column:
    """Read every cell as a label. Only blanks and the user's own marks are gaps."""
    return Column(_lookup(cells, {cell: cell for cell in set(cells) if cell and cell not in missing}, object))


def could_be_codes(joined: str) -> bool:
    """A quick test that spares most columns of numbers the full one."""
    return bool(_LEADING_ZERO.search(joined)) or all(pattern.search(joined) for pattern in _TENTHS)


def _spelling_matters(numbers: Mapping[str, float]) -> bool:
    """It does for 0100, for a whole number that no float holds, and for 1.10 beside 1.1."""
    return any(
        (cell[0] == "0" and len(cell) > 1) or LARGEST_EXACT <= value < np.inf
        if cell.isdecimal()
        else cell[-1] == "0" and value % 1 and numbers.get(cell[:-1]) == value
        for cell, value in numbers.items()
    )


def _lookup(cells: Sequence[str], meanings: Mapping[str, object], kind: type) -> Cells:
    return np.fromiter(map(meanings.get, cells, [np.nan] * len(cells)), kind, len(cells))


def _amounts(cells: Collection[str], style: Style) -> dict[str, Reading] | None:
    """A column may have the other decimal mark if a unit or a second mark shows it."""
    usual, other = (read_amounts(cells, mark) for mark in (style.decimal, ".,".replace(style.decimal, "")))
    if not usual:
        shows_mark = other and any(one.unit or ("." in cell and "," in cell) for cell, one in other.items())
        return other if shows_mark else None
    if not style.blanks_group and any(one.group == " " for one in usual.values()):
        return None
    reads_two_ways = any("," in cell for cell in cells) and all(map(could_be_thousands, filter(_has_mark, cells)))
    unit = next(iter(usual.values())).unit
    return None if reads_two_ways and not style.is_sure and unit[-1:] not in ("$", "£") else usual


def _has_mark(cell: str) -> bool:
    return "," in cell or "." in cell


def could_be_thousands(cell: str) -> bool:
    """Tell whether the cell's only mark has three digits after it, and one to three before."""
    return bool(re.fullmatch(r"[^\d.,]*[1-9]\d{0,2}[,.]\d{3}[^\d.,]*", cell))


def side_by_side(columns: Sequence[Cells]) -> Cells:
    """Join columns into one matrix. Beside any other kind, true and false are 1 and 0."""
    if all(column.dtype == bool for column in columns):
        return np.column_stack(columns)
    return np.column_stack([column.astype(float) if column.dtype == bool else column for column in columns])
