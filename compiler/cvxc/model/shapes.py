"""A shape is two axes, which may carry names, and these rules broadcast and match them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, counted, shorten
from cvxc.linalg.arrays import Cells, Ints


@dataclass(frozen=True, eq=False, slots=True)
class Axis:
    size: int
    names: Cells | None = None  # They are strings, and a position without a name has "".
    index: Any = None  # This pandas index came with the data. It may be the default one, which gives no names.
    titles: Cells | None = None  # These are shown instead, as log(age) is for a column that still matches "age".

    @property
    def shown(self) -> Cells | None:
        return self.names if self.titles is None else self.titles

    def take(self, positions: Ints) -> Axis:
        names, index, titles = (
            one if one is None else one.take(positions) for one in (self.names, self.index, self.titles)
        )
        return Axis(len(positions), names, index, titles)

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
        return second if first.index is None else first
    if first.names is second.names:
        return first
    if first.names is None or second.names is None:
        named, other = (second, first) if first.names is None else (first, second)
        if other.index is not None and named.index is not None and named.index.dtype.kind in "iu":
            _require_one_order(*(replace(one, names=np.asarray(one.index)) for one in (first, second)))
        return named
    if (first.names == second.names).all():
        return second if first.index is None and first.titles is None else first
    _require_one_order(first, second)
    return Axis(first.size, np.where(first.names == "", second.names, first.names), first.index)


def _require_one_order(first: Axis, second: Axis) -> None:
    assert first.names is not None and second.names is not None
    differ = first.names != second.names
    if differ.any() and sorted(first.names.tolist()) == sorted(second.names.tolist()):
        at = int((differ & (first.names != "")).argmax())
        hint = 'select by name, as in `D[:, ["a", "b"]]` or `v[["a", "b"]]`, to put both in one order'
        raise CvxError(
            f"the same names meet in another order: position {at + 1} is {first.label(at)} on one side "
            f"and {second.label(at)} on the other",
            help=hint + ("; in pandas, write `y.loc[X.index]`" if first.index is not None else ""),
        )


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
            raise CvxError(f"{first} and {second} do not match entry by entry", help=hint)
        result = Shape(_broadcast_axis(result.rows, shape.rows), _broadcast_axis(result.cols, shape.cols))
    return result


def end_to_end(axes: Sequence[Axis]) -> Axis:
    size = sum(axis.size for axis in axes)
    if all(axis.names is None for axis in axes):
        return Axis(size)
    names = np.concatenate([np.full(a.size, "", object) if a.names is None else a.names for a in axes])
    is_indexed = all(axis.names is not None and axis.index is not None for axis in axes)
    return Axis(size, names, axes[0].index.append([axis.index for axis in axes[1:]]) if is_indexed else None)


def require_square(shape: Shape, function: str) -> Shape:
    if shape.rows.size != shape.cols.size:
        raise CvxError(f"`{function}` needs a square matrix, not {shape}")
    return shape


def require_vector(shape: Shape, function: str) -> Axis:
    """The long axis of a row or a column."""
    if not shape.is_vector:
        raise CvxError(f"`{function}` needs a vector, not {shape}", help="`vec(A)` makes a vector of all entries")
    return shape.cols if shape.is_row else shape.rows
