"""This module reads numbers as people format them: with a currency, a per cent sign or thousands marks."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from cvxc.linalg.arrays import Cells

CURRENCIES = "$€£¥₹₩₽₺₪"
_CURRENCY = rf"[A-Z]{{0,2}}\$|[{CURRENCIES}]"
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])?(?:(?P<before>{_CURRENCY})\s*)?(?P<inner>[-−(])?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,'’\s]{{0,40}}[0-9])?)\s?(?P<after>%|{_CURRENCY})?(?P<close>\))?"
)
# A spreadsheet's accounting format shows zero as a dash beside the currency.
_ZERO = re.compile(rf"({_CURRENCY})\s*-|-\s*({_CURRENCY})")
# India groups all but the last three digits in twos.
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<group>[{other}'’\s])(?:(?:\d{{3}}(?P=group))*|(?:\d\d(?P=group))+)\d{{3}})"
        rf"(?:[{mark}](?P<fraction>\d+))?"
    )
    for mark, other in (".,", ",.")
}

_PART = r"(?:\d++[.,]?\d*+|[.,]\d++)(?:e[-+−]?\d++)?"
_COMPLEX = rf"[-+−]?(?:{_PART} ?(?:[-+−]|\+-) ?)?(?:{_PART})?(?:im?|j)"
COMPLEX = re.compile(rf"{_COMPLEX}|\( ?{_COMPLEX} ?\)", re.ASCII | re.IGNORECASE)


class Amount(str):
    """A cell such as $1,200, which is a number where one is needed and the file's text everywhere else."""

    __slots__ = ("value",)
    value: float


class Spelt(Amount):
    """A number whose spelling says more than its value, as 0100 does. As a key it is its text."""

    __slots__ = ()


class Category(Spelt):
    """A number in a column that is declared categorical. It is a level to `encode`."""

    __slots__ = ()


class ComplexCell(Amount):
    """A cell such as 3-4i, whose `value` is NaN, since it is no real number. As a key it is its text."""

    __slots__ = ("number",)
    number: complex


class Reading(NamedTuple):
    """A cell's value under one decimal mark, and the form that it has."""

    value: float
    unit: str
    group: str | None  # The thousands mark; "" if thousands have none, and None below a thousand.


def reading(cell: str, decimal: str) -> Reading | None:
    if zero := _ZERO.fullmatch(cell):
        return Reading(0.0, zero[1] or zero[2], None)
    if not (parts := _AMOUNT.fullmatch(cell)) or not (digits := _DIGITS[decimal].fullmatch(parts["digits"])):
        return None
    signs = [sign for sign in parts.group("open", "sign", "inner") if sign]
    if len(signs) > 1 or (signs == ["("]) != bool(parts["close"]) or (parts["before"] and parts["after"]):
        return None
    unit, whole = parts["before"] or parts["after"] or "", "".join(filter(str.isdigit, digits["whole"]))
    value = float(f"0{whole}.{digits['fraction'] or 0}e{-2 if unit == '%' else 0}")
    return Reading(-value if signs not in ([], ["+"]) else value, unit, digits["group"] or ("" if whole[3:] else None))


def read_amounts(cells: Collection[str], decimal: str) -> dict[str, Reading] | None:
    """Read the cells, if all have one unit and one thousands mark, and there is either."""
    readings = {}
    for cell in cells:
        if not (found := reading(cell, decimal)):
            return None
        readings[cell] = found
    units, groups = {one.unit for one in readings.values()}, {one.group for one in readings.values()} - {None}
    has_one_form = len(units) == 1 and (any(units) or (len(groups) == 1 and any(groups)))
    return readings if has_one_form else None


def amount(cell: str, value: float, kind: type[Amount] = Amount) -> Amount:
    result = kind(cell)
    result.value = value
    return result


def complex_cell(cell: str, decimal: str) -> ComplexCell | None:
    """Read a cell as NumPy, MATLAB, R, Julia or a spreadsheet writes a complex number."""
    if not COMPLEX.fullmatch(cell) or (decimal == "." and re.search(r",\d{3}(?!\d)", cell)):
        return None
    text = re.sub(r"im?", "j", "".join(cell.split()).replace("−", "-").replace(",", ".").replace("+-", "-").lower())
    result = ComplexCell(cell)
    result.value, result.number = math.nan, complex(text)
    return result


def number_in(cell: str | complex) -> float:
    """The real number that a cell stands for, which is NaN for any other."""
    return cell.value if isinstance(cell, Amount) else math.nan if isinstance(cell, str | complex) else float(cell)


def numbers_in(cells: Cells) -> Cells:
    """The numbers that cells stand for, which are complex only if one of them is."""
    numbers = np.fromiter(map(number_in, cells.flat), float, cells.size)
    others = {
        at: getattr(cells.flat[at], "number", cells.flat[at]) for at in np.flatnonzero(numbers != numbers).tolist()
    }
    if others := {at: one for at, one in others.items() if isinstance(one, complex)}:
        mixed = numbers.astype(complex)
        mixed[list(others)] = list(others.values())
        numbers = mixed if mixed.imag.any() else mixed.real.copy()
    return numbers.reshape(cells.shape)
