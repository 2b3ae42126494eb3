"""A shape is two axes, which may carry names, and these rules broadcast and match them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, counted, shorten
from cvxc.data.keys import key_names
from cvxc.linalg.arrays import Cells, Ints

_ISO_DATE = re.compile(r"\d{4}-\d\d")


class Records(NamedTuple):
    """The rows of a table that an axis counts. Their keys may be in any of its columns."""

    cells: Cells
    headers: Sequence[str]
    positions: Ints | None = None

    def take(self, positions: Ints) -> Records:
        return self._replace(positions=positions if self.positions is None else self.positions[positions])

    @property
    def text_headers(self) -> list[str]:
        return [header for header, cell in zip(self.headers, self.cells[0], strict=True) if isinstance(cell, str)]

    def names(self, headers: Sequence[str]) -> Cells:
        cells = self.cells[:, [self.headers.index(header) for header in headers]]
        cells = cells if self.positions is None else cells[self.positions]
        return cells[:, 0] if cells.shape[1] == 1 and set(map(type, cells.flat)) == {str} else key_names(cells)


@dataclass(frozen=True, eq=False, slots=True)
class Axis:
    size: int
    names: Cells | None = None  # They are strings, and a position without a name has "".
    index: Any = None  # This pandas index came with the data. It may be the default one, which gives no names.
    titles: Cells | None = None  # These are shown instead, as log(age) is for a column that still matches "age".
    records: Records | None = None
    is_implied: bool = False  # The names are only a copy of the table's first column.
    key: tuple[str, ...] | None = None  # The names are the whole set of keys from the columns with these headers.
    first_index: int | None = None  # See `Table`.

    @property
    def shown(self) -> Cells | None:
        return self.names if self.titles is None else self.titles

    def take(self, positions: Ints) -> Axis:
        names, index, titles = (
            one if one is None else one.take(positions) for one in (self.names, self.index, self.titles)
        )
        records = self.records and self.records.take(positions)
        return Axis(len(positions), names, index, titles, records, self.is_implied)

    @property
    def is_rising(self) -> bool:
        """Names that are all whole numbers, or all dates such as 2024-01-31, may be out of order. Others have none."""
        names = [] if self.names is None else self.names.tolist()
        if all(map(str.isdecimal, names)):
            return names == sorted(names, key=float)
        return not all(map(_ISO_DATE.match, names)) or names == sorted(names)

    def name_at(self, position: int) -> str:
        """A position's name, or its number if it has none."""
        return (self.shown is not None and self.shown[position]) or str(position + 1)

    def labels(self) -> list[str] | None:
        """The names, with its number for a position that has none."""
        return None if self.names is None else list(map(self.name_at, range(self.size)))

    def label(self, position: int) -> str:
        name = "" if self.shown is None else str(self.shown[position])
        return f'"{shorten(name)}"' if name else str(position + 1)


ONE = Axis(1)


def named_axis(names: Sequence[str], titles: Sequence[str] | None = None) -> Axis:
    differ = titles is not None and list(titles) != list(names)
    return Axis(len(names), np.array(names, object), titles=np.array(titles, object) if differ else None)


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    rows: Axis = ONE
    cols: Axis = ONE

    @staticmethod
    def of(rows: int, cols: int = 1) -> Shape:
        return Shape(Axis(rows), Axis(cols))

    @property
    def dims(self) -> tuple[int, int]:
        return self.rows.size, self.cols.size

    @property
    def size(self) -> int:
        return self.rows.size * self.cols.size

    @property
    def is_scalar(self) -> bool:
        return self.rows.size == 1 == self.cols.size

    @property
    def is_vector(self) -> bool:
        """A row, a column or a scalar."""
        return self.rows.size == 1 or self.cols.size == 1

    @property
    def is_row(self) -> bool:
        return self.rows.size == 1 != self.cols.size

    @property
    def transposed(self) -> Shape:
        return Shape(self.cols, self.rows)

    def aggregate(self, dim: int | None) -> Shape:
        if dim is None:
            return SCALAR
        return Shape(ONE, self.cols) if dim == 1 else Shape(self.rows, ONE)

    def entry(self, row: int, column: int) -> str:
        """One entry as an index would name it, or nothing for a scalar."""
        if self.is_vector:
            return "" if self.is_scalar else f"[{self.cols.label(column) if self.is_row else self.rows.label(row)}]"
        return f"[{self.rows.label(row)}, {self.cols.label(column)}]"

    def __str__(self) -> str:
        if self.is_vector:
            kind = "row" if self.is_row else "vector"
            return "a scalar" if self.is_scalar else f"a {kind} of {counted(self.size, 'entry')}"
        return f"a {self.rows.size}×{self.cols.size} matrix"


SCALAR = Shape()


def meet(first: Axis, second: Axis) -> Axis:
    """The axis on which two equally long ones are matched, position by position."""
    if first.names is None and second.names is None:
        if first.records is not second.records:
            _require_one_order(first, second)
        return second if first.index is None and (first.records is None or second.index is not None) else first
    if first.names is second.names:
        return first
    if first.names is not None and second.names is not None and (first.names == second.names).all():
        return second if first.index is None and first.titles is None and first.key is None else first
    _require_one_order(first, second)
    if first.names is None or second.names is None:
        return second if first.names is None else first
    names = np.where(first.names == "", second.names, first.names)
    return Axis(first.size, names, first.index, records=first.records, is_implied=first.is_implied)


def are_of_one_table(first: Axis, second: Axis) -> bool:
    """Then only an index that the user wrote, as for a lag, can have shifted one against the other."""
    same = first.records and second.records and first.records.cells is second.records.cells
    return bool(same) and any(one.is_implied or one.names is None for one in (first, second))


def _namings(first: Axis, second: Axis) -> Iterator[tuple[Cells, Cells]]:
    """Each way in which both sides have names: their own, or the cells of their tables."""
    if first.names is not None and second.names is not None:
        yield first.names, second.names
    for order in (1, -1):
        named, records = (first, second.records) if order == 1 else (second, first.records)
        if named.names is not None and records:
            shared = [named.key] if named.key and set(named.key) <= set(records.headers) else []
            for headers in (*shared, *([header] for header in records.text_headers)):
                yield (named.names, records.names(headers)) if order == 1 else (records.names(headers), named.names)
    if first.records and second.records and (text := first.records.text_headers):
        both = [header for header in first.records.headers if header in second.records.headers]
        for headers in filter(None, ([header for header in both if header in text], both)):
            if len(set(names := first.records.names(headers))) == first.size:
                yield names, second.records.names(headers)
                return


def _require_one_order(first: Axis, second: Axis) -> None:
    if first.size < 2 or are_of_one_table(first, second):
        return
    is_keyed, clash = first.key is not None or second.key is not None, None
    for pair in _namings(first, second):
        if (pair[0] == pair[1]).all():
            return
        clash = clash or _clash(*pair, is_keyed=is_keyed)
    indexes = [one.index for one in (first, second) if one.index is not None]
    if not clash and len(indexes) == 2 and all(one.dtype.kind in "iu" for one in indexes):
        clash = None if indexes[0].equals(indexes[1]) else _clash(*map(np.asarray, indexes), is_keyed=False)
    if not clash:
        return
    hint = 'select by name, as in `D[:, ["a", "b"]]` or `v[["a", "b"]]`, to put both in one order'
    if is_keyed or first.records or second.records:
        hint = (
            'put both in one order: write `sum(..., by=L[:, "k"], over=S[:, "k"])` for groups, '
            'index by the names with `...[S[:, "k"]]`, or join with `lookup`'
        )
    raise CvxError(clash, help=hint + ("; in pandas, write `y.loc[X.index]`" if len(indexes) == 2 else ""))


def _clash(ours: Cells, theirs: Cells, *, is_keyed: bool) -> str | None:
    """Whole sets of keys must agree if they overlap. Other names may be shifted, as the dates of a lag are."""
    if not is_keyed and not (theirs == ours[0]).any():
        return None
    differ = (ours != theirs) & (ours != "") & (theirs != "")
    if differ.any() and Counter(ours.tolist()) == Counter(theirs.tolist()):
        cause = "the same names meet in another order"
    elif is_keyed and differ.any() and set(ours) & set(theirs) and len(set(ours)) == len(set(theirs)) == len(ours):
        cause = "the names that meet here agree only in part, or in another order"
    else:
        return None
    at = int(differ.argmax())
    left, right = (shorten(str(names[at])) for names in (ours, theirs))
    return f'{cause}: position {at + 1} is "{left}" on one side and "{right}" on the other'


def _broadcast_axis(first: Axis, second: Axis) -> Axis:
    if first.size != second.size:
        return first if second.size == 1 else second
    return meet(first, second)


def broadcast(*shapes: Shape) -> Shape:
    """The shape of an entrywise operation: a scalar is broadcast over anything, and a row or column over a matrix."""
    result = widest = max(shapes, key=lambda shape: (shape.rows.size != 1) + (shape.cols.size != 1))
    for shape in shapes:
        if shape is widest or shape is SCALAR:
            continue
        if shape.rows.size not in (1, result.rows.size) or shape.cols.size not in (1, result.cols.size):
            first, second = sorted((widest, shape), key=shapes.index)
            hint = ""
            if shape.is_vector and result.is_vector and shape.is_row != result.is_row:
                hint = "transpose one with `'`; a matrix of all pairs is written `[a[i] - b[j] for i in 1:m, j in 1:n]`"
            elif shape.rows.size == result.cols.size or shape.cols.size == result.rows.size:
                hint = "a column spreads across a matrix and a row spreads down it; transpose one side with `'`"
                hint += ", or write `*` for the matrix product" * (first.cols.size == second.rows.size)
            raise CvxError(f"{first} and {second} do not match entry by entry", help=hint)
        result = Shape(_broadcast_axis(result.rows, shape.rows), _broadcast_axis(result.cols, shape.cols))
    return result


def end_to_end(axes: Sequence[Axis]) -> Axis:
    size = sum(axis.size for axis in axes)
    if all(axis.names is None for axis in axes):
        return Axis(size)
    names = np.concatenate([np.full(a.size, "", object) if a.names is None else a.names for a in axes])
    is_indexed = all(axis.names is not None and axis.index is not None and not axis.is_implied for axis in axes)
    index = axes[0].index.append([axis.index for axis in axes[1:]]) if is_indexed else None
    return Axis(size, names, index, is_implied=all(axis.is_implied or axis.names is None for axis in axes))


def require_square(shape: Shape, function: str) -> Shape:
    if shape.rows.size != shape.cols.size:
        raise CvxError(f"`{function}` needs a square matrix, not {shape}")
    return shape


def require_vector(shape: Shape, function: str) -> Axis:
    """The long axis of a row or a column."""
    if not shape.is_vector:
        raise CvxError(f"`{function}` needs a vector, not {shape}", help="`vec(A)` makes a vector of all entries")
    return shape.cols if shape.is_row else shape.rows


def distinct(titles: Sequence[str]) -> list[str]:
    """Repeats are numbered. A position without a title shows as its number, which no title may equal."""
    taken, result = {str(at) for at, title in enumerate(titles, 1) if not title}, []
    for title in titles:
        shown, count = title, 1
        while shown and shown in taken:
            shown = f"{title} ({(count := count + 1)})"
        taken.add(shown)
        result.append(shown)
    return result
