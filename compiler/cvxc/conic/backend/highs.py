"""HiGHS takes a linear program as rows and bounds. This module hands it one, and maps its duals back."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxc.conic.backend.standard_form import ConeProgram
from cvxc.conic.functions.cones import ZERO
from cvxc.linalg.arrays import Floats, Ints, Mask, Sparse

# By default HiGHS drops coefficients below 1e-9, refuses those above 1e15, and takes 1e20 for infinity.
_OPTIONS = {"small_matrix_value": 1e-12, "large_matrix_value": np.inf, "infinite_bound": 1e300}
# The number of threads binds all later solves in the calling thread, other libraries' too. So each runs in a new one.
_OPTIONS |= {"output_flag": False, "threads": 1}
_NOISE = 1e-10  # A reduced cost that is so small beside its terms belongs to a column of the basis.


def new_highs(**options: Any) -> Any:
    import highspy

    highs = highspy.Highs()
    for name, value in (_OPTIONS | options).items():
        highs.setOptionValue(name, value)
    return highs


class LinearForm:
    """A cone program of equalities and inequalities, in which the tightest rows on one column are its bounds."""

    def __init__(self, program: ConeProgram, is_named: Mask | bool = False) -> None:
        """A row that `is_named` stays a row."""
        self.program, A, b = program, sp.csr_array(program.A), program.b
        A.eliminate_zeros()
        self.is_equality = np.zeros(len(b), bool)
        for cone, part in program.parts():
            self.is_equality[part] = cone is ZERO
        is_bound = (np.diff(A.indptr) == 1) & ~np.asarray(is_named)
        self.rows, singles = np.flatnonzero(~is_bound), np.flatnonzero(is_bound)
        self._A = A[self.rows]
        columns, values = A.indices[A.indptr[singles]], A.data[A.indptr[singles]]
        self.bounds, self._binding = np.array([[-np.inf], [np.inf]]).repeat(A.shape[1], axis=1), []
        for side, way in enumerate((1, -1)):
            chosen = np.flatnonzero((way * values > 0) | self.is_equality[singles])
            chosen = chosen[np.argsort(way * b[singles[chosen]] / values[chosen], kind="stable")]
            tightest = chosen[np.unique(columns[chosen], return_index=True)[1]]
            self.bounds[side, columns[tightest]] = -b[singles[tightest]] / values[tightest] + 0.0
            self._binding.append((way, singles[tightest], columns[tightest], values[tightest]))

    def give_to(self, highs: Any, integers: Ints | None = None) -> None:
        A, low, kinds = self._A, -self.program.b[self.rows], np.zeros(self._A.shape[1], np.int32)
        kinds[[] if integers is None else integers] = 1
        by_rows, minimise, high = 2, 1, np.where(self.is_equality[self.rows], low, np.inf)
        sizes = A.shape[1], A.shape[0], A.nnz, by_rows, minimise, self.program.offset
        highs.passModel(*sizes, self.program.q, *self.bounds, low, high, *_arrays(A), kinds)

    def vertex(self, highs: Any, *, refine: bool) -> tuple[Floats, Floats]:
        """The point and the rows' duals. One more solve with the basis takes each to its last digits."""
        solution, A = highs.getSolution(), self._A
        x, y = np.array(solution.col_value), np.array(solution.row_dual)
        if refine and len(y):
            basic = highs.getBasicVariables()[1]
            is_column, columns = basic >= 0, basic[basic >= 0]
            misses, slopes = -(A @ x + self.program.b[self.rows]), np.zeros(len(y))
            misses[-1 - basic[~is_column]], slopes[is_column] = 0, (self.program.q - y @ A)[columns]
            x[columns] += _solved(highs.getBasisSolve, misses)[is_column]
            y += _solved(highs.getBasisTransposeSolve, slopes) * (y != 0)
        return x, y

    def duals(self, of_rows: Floats, costs: float) -> Floats:
        """Those of the cone program. The bounds take what the rows leave of the costs; a certificate has no costs."""
        z = np.zeros(len(self.program.b))
        z[self.rows] = of_rows
        A, count = self._A, self._A.shape[1]
        forces = A.data * np.repeat(of_rows, np.diff(A.indptr))
        of_columns = costs * self.program.q - np.bincount(A.indices, forces, count)
        of_columns *= np.abs(of_columns) > _NOISE * np.bincount(A.indices, np.abs(forces), count)
        for way, rows, columns, values in self._binding:
            z[rows] += np.where(way * of_columns[columns] > 0, of_columns[columns] / values, 0)
        return z


def _solved(solve: Any, right: Floats) -> Floats:
    """HiGHS takes tiny entries for zeros."""
    size = np.abs(right).max()
    return size * np.asarray(solve(right / size)[1]) if size else right


def add_rows(highs: Any, A: Sparse, b: Floats) -> None:
    """Adds Ax + b ≥ 0."""
    highs.addRows(len(b), -b, np.full(len(b), np.inf), A.nnz, *_arrays(A))


def _arrays(A: Sparse) -> tuple[Ints, Ints, Floats]:
    return A.indptr.astype(np.int32), A.indices.astype(np.int32), A.data
