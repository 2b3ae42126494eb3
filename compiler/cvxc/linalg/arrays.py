"""Names for the kinds of array, and the few operations that dense and sparse ones spell differently."""

from __future__ import annotations

from typing import Any, TypeAlias, TypeGuard, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Sparse: TypeAlias = Any  # This is a SciPy sparse array, for which SciPy ships no stubs.
Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.integer[Any]]
Cells: TypeAlias = NDArray[Any]  # The cells of data may be numbers, truths or text.
Numbers = TypeVar("Numbers", Floats, Ints)

EPSILON = float(np.finfo(float).eps)
TINY = 1e-300


def is_sparse(matrix: Cells | Sparse) -> TypeGuard[Sparse]:
    return isinstance(matrix, sp.sparray)


def as_dense(matrix: Floats | Sparse) -> Floats:
    return matrix.toarray() if is_sparse(matrix) else matrix


def scale_both_sides(matrix: Floats | Sparse, rows: Floats, columns: Floats) -> Floats | Sparse:
    if not is_sparse(matrix):
        scaled = matrix * columns
        scaled *= rows[:, None]
        return scaled
    csr = matrix.tocsr()
    data = csr.data * np.repeat(rows, np.diff(csr.indptr)) * columns[csr.indices]
    return sp.csr_array((data, csr.indices, csr.indptr), shape=csr.shape)


def submatrix(matrix: Floats | Sparse, positions: Ints) -> Floats | Sparse:
    """The same rows and columns of a square matrix."""
    return matrix[positions][:, positions] if is_sparse(matrix) else matrix.take(positions, 0).take(positions, 1)


def ratio(top: Floats, bottom: Floats | float) -> Floats:
    """top/bottom for nonnegative sizes, where 0/0 is 0."""
    return top / np.maximum(bottom, TINY)


def is_whole(values: Floats) -> bool:
    """Whole numbers hold no rounding, as far as they can be stored."""
    return bool(((values % 1 == 0) & (np.abs(values) < 2**53)).all())


def finite(values: Floats) -> Floats:
    """LAPACK's singular values may never return from an overflow, and it complains of one on the terminal."""
    if not np.isfinite(values).all():
        raise np.linalg.LinAlgError("the numbers have overflowed")
    return values


def how_many(entries: Cells) -> int:
    """How many are true, or not zero."""
    return int(np.count_nonzero(entries))


def sums_by_group(groups: Ints, values: Floats, count: int = 0) -> Floats:
    return np.bincount(groups, values, count)  # type: ignore[return-value]  # The stub ignores the weights.


def positions_of_largest(scores: Floats, count: int) -> Ints:
    """Of the `count` largest, in no order."""
    count = max(0, count)
    return np.arange(len(scores)) if len(scores) <= count else np.argpartition(-scores, count)[:count]


def evenly_spaced(size: int, count: int) -> Ints:
    return np.linspace(0, size - 1, min(size, max(1, count))).astype(np.intp)
