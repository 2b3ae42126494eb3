"""This module reads dates and times, however they are spelt. One spelling must fit a whole column."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from cvxc.base.diagnostics import CvxError
from cvxc.data.grid import quote

_ISO = re.compile(r"\d{4}(?:-\d\d(?:-\d\d(?:[T ].+)?)?)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TIME = re.compile(r"(?:[T\s,]|at )+(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)?\s*([ap]m)?\s*(Z|UTC|GMT|[-+]\d\d:?\d\d)?$", re.I)
_END_OF_DAY = re.compile(r"(?<=[T\s,])24(?=:00(?::00(?:\.0+)?)?(?![:.\d]))")  # Meters end a day at 24:00.
_WEEKDAY = re.compile(r"^(?:mon|tues?|wed(?:nes)?|thur?s?|fri|sat(?:ur)?|sun)(?:day)?\b\.?,?\s*", re.I)
_FIELD = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d_]+)", re.I)
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
# A letter stands for a field: Y and y for years of four and two digits, b for a month's name, q for a quarter.
_ORDERS = (
    "Ymd",
    "dmY",
    "mdY",
    "dbY",
    "bdY",
    "Ybd",
    "dmy",
    "mdy",
    "dby",
    "bdy",
    "Ym",
    "mY",
    "bY",
    "Yb",
    "Yq",
    "qY",
    "Y",
)
_WITH_DASHES = ("ymd",)  # Few put a short year first with slashes or points.
_PIVOT = 69  # Like C and Python, take a short year to lie from 1969 to 2068.


def count_days(moments: Iterable[datetime], *, by_clock: bool = False) -> list[float]:
    """A time with an offset counts as that instant in UTC, or with `by_clock` as its own clock shows it."""
    stamps = (one.replace(tzinfo=UTC) if by_clock or not one.tzinfo else one for one in moments)
    return [(one - _EPOCH) / timedelta(days=1) for one in stamps]


def read_dates(cells: Sequence[str], spelling: str | None = None) -> tuple[list[datetime], str]:
    """Return the times, and a warning if a century had to be assumed. `spelling` has the codes of `strptime`."""
    if spelling is not None:
        if isinstance(found := _read_all(cells, partial(_by_codes, spelling)), int):
            hint = 'write %d for the day, %m or %b for the month and %Y for the year, as in `format="%d/%m/%Y"`'
            raise CvxError(f"{quote(cells[found])} does not have the format {quote(spelling)}", help=hint)
        return found, ""
    if all(map(_ISO.fullmatch, cells)) and not isinstance(found := _read_all(cells, datetime.fromisoformat), int):
        return found, ""
    orders = _ORDERS + (_WITH_DASHES if "-" in cells[0] else ())
    tried = {order: _read_all(cells, partial(_by_order, order)) for order in orders}
    fitting = {order: days for order, days in tried.items() if not isinstance(days, int)}
    if not fitting:
        at = max(days for days in tried.values() if isinstance(days, int))
        cause = f"is not a date spelt as {quote(cells[0])} and those after it are" if at else "is not a date"
        hint = 'for an unusual spelling, write `days(..., format="%d%m%Y")`'
        if cells[at].isdecimal() and len(cells[at]) == 5:
            hint = "a spreadsheet counts days from 1899-12-30, so subtract 25569 from such numbers"
        raise CvxError(f"{quote(cells[at])} {cause}", help=hint)
    (order, days), *others = fitting.items()
    for other, other_days in others:
        if other_days != days:
            raise _two_ways(
                next(cell for cell, a, b in zip(cells, days, other_days, strict=True) if a != b), order, other
            )
    return days, f"years of two digits, as in {quote(cells[0])}, were taken to lie from 1969 to 2068" * ("y" in order)


def is_date(cell: str) -> bool:
    return any(not isinstance(_read_all([cell], partial(_by_order, order)), int) for order in _ORDERS)


def _read_all(cells: Sequence[str], read: Callable[[str], datetime]) -> list[datetime] | int:
    """Return the times, or else the position of the first cell that cannot be read."""
    moments: list[datetime] = []
    try:
        for cell in cells:
            at_start, ends_day = _END_OF_DAY.subn("00", cell) if "24:00" in cell else (cell, 0)
            moments.append(read(at_start) + timedelta(days=ends_day))
    except (ValueError, OverflowError, re.error):
        return len(moments)
    return moments


def _by_codes(spelling: str, cell: str) -> datetime:
    return datetime.strptime(cell, spelling)


def _by_order(order: str, cell: str) -> datetime:
    time = _TIME.search(cell)
    fields = _fields(_WEEKDAY.sub("", cell[: time.start()] if time else cell))
    year, month, day = 0, 1, 1
    for letter, field in zip(order, fields, strict=True):
        if letter == "b":
            (month,) = (at for at, name in enumerate(_MONTHS, 1) if len(field) > 2 and name.startswith(field.lower()))
        elif letter == "q":
            month = 3 * ("q1", "q2", "q3", "q4").index(field.lower()) + 1
        elif len(field) not in {"Y": (4,), "y": (2,)}.get(letter, (1, 2)):
            raise ValueError(field)
        elif letter in "Yy":
            year = int(field) + (0 if letter == "Y" else 1900 if int(field) >= _PIVOT else 2000)
        else:
            month, day = (int(field), day) if letter == "m" else (month, int(field))
    if not time:
        return datetime(year, month, day)
    hour, minute, second, half, zone = time.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    offset = zone if zone[:1] in "+-" else ""
    return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{hours:02}:{minute}{second}{offset}")


def _fields(date: str) -> list[str]:
    """Split a date into runs of digits or letters. 20200131, 202001 and 2020M01 have their year first."""
    if packed := re.fullmatch(r"(\d{4})M?(\d\d)(\d\d)?", date):
        return list(filter(None, packed.groups()))
    if quarter := re.search(r"Q[1-4]", date, re.I):
        return [*_fields(date[: quarter.start()]), quarter[0], *_fields(date[quarter.end() :])]
    return [digits or word for digits, word in _FIELD.findall(date)]


def _two_ways(cell: str, order: str, other: str) -> CvxError:
    def spelling(letters: str) -> str:
        remaining, time = iter(letters), _TIME.search(cell)
        date = re.sub(r"\d+|[^\W\d_]+", lambda _: "%" + next(remaining, "a"), cell[: time.start()] if time else cell)
        clock = time and f"{'%I' if time[4] else '%H'}:%M{':%S' * bool(time[3])}{' %p' * bool(time[4])}"
        return f'`format="{date}{" " + clock if clock else ""}"`'

    words = {"d": "day", "m": "month", "y": "year"}
    return CvxError(
        f"{quote(cell)} could have the {words[order[0]]} or the {words[other[0]]} first",
        help=f"say which in `days`: {spelling(order)} or {spelling(other)}",
    )
