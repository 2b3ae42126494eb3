"""The one join: it numbers keys so that equal ones share a number, whichever table and type they come from.

Text is its own spelling. A number matches the text that spells it, so 1 finds the month "01"; if several do, as "0100"
and "100", it matches only the plain one. A missing cell matches nothing, unless it was written as the text it meets.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import accumulate

import numpy as np

from cvxc.base.diagnostics import CvxError, listing
from cvxc.data.amounts import Amount, Spelt
from cvxc.data.cells import TRUTHS, Gap, plain_number
from cvxc.linalg.arrays import Cells, Ints

Cell = str | float
NO_KEY = -1


def spelling(cell: Cell) -> str:
    """Fifteen digits hide the rounding in a key that was computed, such as 0.1 + 0.2."""
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, Gap):
        return cell.text
    if isinstance(cell, complex):
        return f"{cell:.15g}"
    return f"{cell + 0.0:.15g}" if cell % 1 else f"{cell + 0.0:.17g}"


def key_names(keys: Cells) -> Cells:
    """A name for each row, such as "Leeds, York"."""
    columns = [list(map(spelling, column)) for column in keys.T.tolist()]
    return np.array(columns[0] if len(columns) == 1 else list(map(", ".join, zip(*columns, strict=True))), object)


def join(*sides: Cells) -> list[Ints]:
    """Each side has a key in each row. The numbers count from 0 in order of first appearance, through all sides."""
    ends = list(accumulate(map(len, sides)))
    codes, is_present = np.zeros(ends[-1], np.intp), np.ones(ends[-1], bool)
    for columns in zip(*(side.T for side in sides), strict=True):
        part = _codes(columns)
        is_present &= part != NO_KEY
        pairs = codes * (part.max(initial=0) + 1) + part
        _, first, inverse = np.unique(pairs[is_present], return_index=True, return_inverse=True)
        codes[is_present] = first.argsort().argsort()[inverse]
    return np.split(np.where(is_present, codes, NO_KEY), ends[:-1])


def first_rows(codes: Ints) -> Ints:
    """Where each key first appears, in that order."""
    found, first = np.unique(codes, return_index=True)
    return np.sort(first[found != NO_KEY])


def matches(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """All pairs of positions with one key, in the order of `left` and then of `right`."""
    order = np.argsort(right, kind="stable")
    starts, stops = (np.searchsorted(right[order], left, side) for side in ("left", "right"))
    counts = np.where(left == NO_KEY, 0, stops - starts)
    lefts = np.repeat(np.arange(len(left)), counts)
    return lefts, order[np.arange(len(lefts)) + (starts - (counts.cumsum() - counts))[lefts]]


def _codes(columns: Sequence[Cells]) -> Ints:
    if all(column.dtype != object for column in columns):
        numbers = np.concatenate(columns).astype(float)
        if not (numbers > np.floor(numbers)).any():
            return np.where(np.isnan(numbers), NO_KEY, np.unique(numbers, return_inverse=True)[1])
    cells = [cell for column in columns for cell in column.tolist()]
    numbering: dict[str | None, int] = {None: NO_KEY}
    codes = {cell: numbering.setdefault(key, len(numbering)) for cell, key in _keys(dict.fromkeys(cells)).items()}
    return np.fromiter(map(codes.__getitem__, cells), np.intp, len(cells))


def _keys(cells: Collection[Cell]) -> dict[Cell, str | None]:
    """An amount of money is its value, since $5 and $5.00 are the same."""
    texts = {cell for cell in cells if isinstance(cell, str) and type(cell) is not Amount}
    others = {cell: cell.value if isinstance(cell, Amount) else cell for cell in cells if cell not in texts}
    spellings = defaultdict(list)
    for text in texts if any(number == number for number in others.values()) else ():
        spellings[text.value if isinstance(text, Spelt) else TRUTHS.get(text, plain_number(text))].append(text)

    def key(number: Cell) -> str | None:
        if number != number:
            return number.text if isinstance(number, Gap) and number.text in texts else None
        assert not isinstance(number, str)
        found = spellings.get(number, ())
        if len(found) > 1 and number % 1:  # A column of numbers has lost the zeros at their ends.
            spelt = listing((f'"{text}"' for text in sorted(found)), "or")
            raise CvxError(f"the number {spelling(number)} could be the key {spelt}", help="load it with `text=`")
        return found[0] if len(found) == 1 else spelling(number)

    return {cell: str(cell) if cell in texts else key(others[cell]) for cell in cells}
