"""A `Table` is a piece of data as it was given: values, the names along their axes, and where they came from."""

from __future__ import annotations

import operator
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import CvxError, diagnostic_of, shorten
from cvxc.data import frames
from cvxc.data.amounts import Spelt, number_in, numbers_in
from cvxc.data.cells import Unusable, plain_number
from cvxc.linalg.arrays import Cells, Ints, Sparse, is_sparse


@dataclass(frozen=True, eq=False)
class Table:
    """`values` has up to three axes and is never changed. It is a CSR or NumPy array of real or complex numbers, or a
    NumPy array of booleans, or of objects where it holds text: `str`, `Amount` and `Unreadable`. A missing cell is NaN.
    """

    values: Cells | Sparse
    row_names: Sequence[str] | None = None
    column_names: Sequence[str] | None = None
    file: str | None = None  # The path as the user wrote it.
    notes: Sequence[str] = ()  # How the file was read, for the report.
    saved_as: Literal["variable", "output", "digest"] | None = None  # The role of a part of a saved result.
    warnings: Sequence[str] = ()  # Where the file may have been meant otherwise than it was read.
    indexes: tuple[Any, Any] = (None, None)  # A pandas frame's own indexes, to be given back with the results.
    # Along each axis, where LIBSVM's indices start. A file loses the columns of zeros at either end.
    first_indices: tuple[int | None, int | None] = (None, None)

    def is_same(self, other: Table | None) -> bool:
        """Whether both are made of the very same objects."""
        return other is not None and all(map(operator.is_, vars(self).values(), vars(other).values()))

    def take_rows(self, positions: Ints) -> Table:
        names = None if self.row_names is None else [self.row_names[at] for at in positions.tolist()]
        rows, columns = self.indexes
        indexes = None if rows is None else rows.take(positions), columns
        return replace(self, values=self.values[positions], row_names=names, indexes=indexes)


def from_python(value: Any, what: str) -> Table:
    """Copy a number, text, nested list, array, series or frame. `what` names it in errors."""
    if frames.is_frame(value):
        cells, *names = frames.parts(value, what)
        return Table(
            narrow_type(cells) if cells.dtype == complex else cells, names[0], names[1], indexes=frames.indexes(value)
        )
    if sp.issparse(value):
        kind = complex if value.dtype.kind == "c" and value.imag.count_nonzero() else float
        value = value if kind is complex else value.real
        if value.ndim > 2 and 1 not in value.shape:
            raise CvxError(f"{what} is sparse and has {value.ndim} axes; sparse data has at most two")
        if value.ndim == 1 or 1 in value.shape:
            return Table(value.toarray().astype(kind))
        matrix = sp.csr_array(value, dtype=kind, copy=True)
        matrix.sum_duplicates()
        return Table(matrix)
    if frames.is_extension_array(value):
        return Table(frames.from_cells(list(value), what, is_categorical=str(value.dtype) == "category"))
    value = _without_masks(_from_parts(value, what))
    try:
        array = np.array(value, order="C")
    except ValueError:
        raise CvxError(f"the rows of {what} differ in length") from None
    if array.ndim > 3:
        raise CvxError(f"{what} has {array.ndim} axes; data has at most three")
    if array.dtype.kind in "UOT":
        cells = np.array(value, object)
        array = narrow_type(np.array([_cell(cell, what) for cell in cells.flat], object).reshape(cells.shape))
    elif array.dtype.kind in "mM" or (array.dtype.kind in "iu" and frames.is_inexact(array)):
        cells = array if array.dtype.kind in "iu" else array.astype(f"{array.dtype.kind}8[us]")
        array = frames.from_cells(cells.ravel().tolist(), what, is_categorical=False).reshape(array.shape)
    elif array.dtype.kind == "c":
        array = narrow_type(array.astype(complex, copy=False))
    elif array.dtype.kind not in "biuf":
        raise CvxError(f"{what} holds {array.dtype} values; data is numbers, true and false, or text")
    elif array.dtype.kind != "b":
        array = array.astype(float, copy=False)
    return Table(array)


def _from_parts(value: Any, what: str) -> Any:
    """JSON has no complex numbers, so it holds them as {"real": ..., "imag": ...}."""
    if not isinstance(value, dict) or value.keys() != {"real", "imag"}:
        return value
    real, imaginary = (from_python(value[part], what).values for part in ("real", "imag"))
    if real.shape != imaginary.shape or not real.dtype == imaginary.dtype == float:
        raise CvxError(f"the real and imaginary parts of {what} must be numbers of one shape")
    return real + 1j * imaginary


def _without_masks(value: Any, depth: int = 3) -> Any:
    """NumPy drops the masks of arrays that it copies, so masked entries become gaps first."""
    if isinstance(value, np.ma.MaskedArray):
        if not np.ma.is_masked(value):
            return value.data
        return np.where(value.mask, np.nan, value.data if value.dtype.kind in "biufc" else value.data.astype(object))
    is_nested = depth and isinstance(value, list | tuple)
    if is_nested and any(issubclass(kind, list | tuple | np.ma.MaskedArray) for kind in set(map(type, value))):
        return [_without_masks(part, depth - 1) for part in value]
    return value


def from_file(value: Any, file: str, name: str | None = None) -> Table:
    return replace(from_python(value, file if name is None else f"`{shorten(name)}` in {file}"), file=file)


def one_of_many(value: Any, file: str, name: str) -> Table:
    """A value that is not data spoils only the models that use it."""
    try:
        return from_file(value, file, name)
    except CvxError as error:
        return unusable(diagnostic_of(error).message, file)


def with_missing(table: Table, marks: Sequence[str | float]) -> Table:
    """Make a gap of each cell that equals a mark. As a number, "-999" also matches -999.0."""
    numbers = [plain_number(mark) if isinstance(mark, str) else mark for mark in marks]
    values = table.values.copy()
    cells = values.data if is_sparse(values) else values
    if cells.dtype != bool:
        for mark in (*numbers, *(marks if cells.dtype == object else ())):
            cells[cells == mark] = np.nan
    if cells.dtype == object and holds(cells, Spelt):
        cells[np.isin(np.vectorize(number_in, [float])(cells), [one for one in numbers if one is not None])] = np.nan
    return replace(table, values=narrow_type(values))


def unusable(reason: str, file: str) -> Table:
    """Stand in for a named value that is not data. Leaving it out would let a default take its place."""
    return Table(np.array(Unusable(reason), object), file=file)


def _cell(cell: Any, what: str) -> str | complex:
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", str(cell))
    if frames.is_gap(cell):
        return np.nan
    if np.iscomplexobj(cell := _from_parts(cell, what)) and not np.ndim(cell):
        return complex(cell)
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        raise CvxError(f"{what} holds a {type(cell).__name__}; data is numbers, true and false, or text") from None


def narrow_type(array: Cells) -> Cells:
    """Convert objects to numbers if no text is left among them, and complex numbers to real ones if all are."""
    if array.dtype == object and not holds(array, str):
        return numbers_in(array) if holds(array, complex) else array.astype(float)
    is_real = array.dtype.kind == "c" and not (array.data if is_sparse(array) else array).imag.any()
    return array.real.copy() if is_real else array


def holds(cells: Cells, kind: type) -> bool:
    """Text fills whole columns, so the first cells mostly tell."""
    return any(issubclass(one, kind) for part in (cells.flat[:1000], cells.flat) for one in set(map(type, part)))
