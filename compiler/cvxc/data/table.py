"""A `Table` is a piece of data as it was given: values, the names along their axes, and where they came from."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import CvxError, shorten
from cvxc.data import frames
from cvxc.data.cells import Unreadable
from cvxc.linalg.arrays import Array, Sparse


@dataclass(frozen=True, eq=False)
class Table:
    """`values` has up to three axes and is never changed. It is a CSR array of floats, or a NumPy array of floats, of
    booleans, or of objects where it holds text: `str`, `Unreadable` and `float`. A missing cell is NaN.
    """

    values: Array | Sparse
    row_names: Sequence[str] | None = None
    column_names: Sequence[str] | None = None
    file: str | None = None  # It is as the user named it.
    notes: Sequence[str] = ()  # They tell the report how it was read.
    saved_as: Literal["variable", "output"] | None = None  # It is set for a part of a saved result.


def from_python(value: Any, what: str) -> Table:
    """Copy a number, text, nested list, array, series or frame. `what` names it in errors."""
    if frames.is_frame(value):
        return Table(*frames.parts(value, what))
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
        array = narrow_to_floats(np.vectorize(lambda cell: _cell(cell, what), otypes=[object])(np.array(value, object)))
    elif array.dtype.kind not in "biuf":
        raise CvxError(f"{what} holds {array.dtype} values; data is real numbers, true and false, or text")
    elif array.dtype.kind != "b":
        array = array.astype(float, copy=False)
    if np.ma.is_masked(value):
        array = np.where(value.mask, np.nan, array)
    return Table(array)


def from_file(value: Any, file: str, name: str | None = None) -> Table:
    return replace(from_python(value, file if name is None else f"`{shorten(name)}` in {file}"), file=file)


def check_indices(matrix: Sparse) -> Sparse:
    """SciPy trusts a compressed matrix's indices, and a wrong one would crash it."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def unusable(description: str, file: str) -> Table:
    """Stand in for a named value that is not data. Leaving it out would let a default take its place."""
    return Table(np.array(Unreadable(description), object), file=file)


def _cell(cell: Any, what: str) -> str | float:
    try:
        if isinstance(cell, str):
            return unicodedata.normalize("NFC", str(cell))
        return np.nan if cell is None else float(cell)
    except (TypeError, ValueError, OverflowError):
        raise CvxError(f"{what} holds a {type(cell).__name__}; data is real numbers, true and false, or text") from None


def narrow_to_floats(array: Array) -> Array:
    """Convert an array of objects to floats, if no text is left in it."""
    if array.dtype == object and not any(isinstance(cell, str) for cell in array.flat):
        return array.astype(float)
    return array
