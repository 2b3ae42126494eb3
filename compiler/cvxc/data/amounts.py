"""This module reads numbers as people format them: with a currency, a per cent sign or thousands marks."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from typing import NamedTuple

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


def number_in(cell: str | float) -> float:
    """The number that a cell stands for, which is NaN for other text."""
    return cell.value if isinstance(cell, Amount) else math.nan if isinstance(cell, str) else float(cell)
