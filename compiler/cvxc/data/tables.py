"""A piece of data as it was given: values, the names along their axes, and where they came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxc.arrays import Array, Sparse
from cvxc.errors import CvxError


class Unreadable(str):
    """Stray text in a column of numbers. It is an error to use it, and it never makes the column one of text."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Table:
    """`values` has up to three axes and is never changed. It is a CSR array of floats, or a NumPy array of floats, of
    booleans, or of objects where it holds text: `str`, `Unreadable` and `float`. A missing cell is NaN.
    """

    values: Array | Sparse
    row_names: Sequence[str] | None = None
    column_names: Sequence[str] | None = None
    file: str | None = None  # as the user named it
    notes: Sequence[str] = ()  # how it was read, for the report


def from_python(value: Any, what: str) -> Table:
    """A copy of a number, text, nested list or array. `what` names it in errors."""
    if sp.issparse(value):
        if value.dtype.kind == "c":
            raise CvxError(f"{what} holds complex numbers; only real ones can be used")
        if value.ndim == 1 or 1 in value.shape:
            return Table(value.toarray().astype(float))
        matrix = sp.csr_array(value, dtype=float, copy=True)
        matrix.sum_duplicates()
        return Table(matrix)
    try:
        array = np.array(value, order="C")
    except ValueError:
        raise CvxError(f"the rows of {what} differ in length") from None
    if array.ndim > 3:
        raise CvxError(f"{what} has {array.ndim} axes; data has at most three")
    if array.dtype.kind in "UO":
        array = narrowed(np.vectorize(lambda cell: _cell(cell, what), otypes=[object])(np.array(value, object)))
    elif array.dtype.kind not in "biuf":
        raise CvxError(f"{what} holds {array.dtype} values; data is real numbers, true and false, or text")
    elif array.dtype.kind != "b":
        array = array.astype(float, copy=False)
    if np.ma.is_masked(value):
        array = np.where(value.mask, np.nan, array)
    return Table(array)


def _cell(cell: Any, what: str) -> str | float:
    try:
        return str(cell) if isinstance(cell, str) else np.nan if cell is None else float(cell)
    except (TypeError, ValueError, OverflowError):
        raise CvxError(f"{what} holds a {type(cell).__name__}; data is real numbers, true and false, or text") from None


def narrowed(array: Array) -> Array:
    """As floats, if no text is left in it."""
    if array.dtype == object and not any(isinstance(cell, str) for cell in array.flat):
        return array.astype(float)
    return array
