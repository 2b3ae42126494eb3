"""Sparse factors of a KKT matrix, in which the squares keep rows of their own so that nothing fills in.

Regularisation keeps a singular system's answer near its start, but hides the weak directions of a regular one. So the
factors come in order of falling regularisation, and of rising cost.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.conic.background import in_thread
from cvxc.conic.functions.hessian import Squares
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats, Sparse, how_many
from cvxc.linalg.equilibration import kkt_units
from cvxc.linalg.matrix import Matrix

_WITHOUT_PIVOTING = 1e-7  # An LDL' factor in any order is stable while the square of this exceeds rounding.
# A smoother with a weight of 1e10 needs the first, and ten thousand third differences need the second.
_WITH_PIVOTING = (1e-13, 1e-26)
_QUICK = 20_000  # With fewer entries a factor takes a second or two at worst, and needs no thread to keep the deadline.
_THRESHOLD = 0.01  # A diagonal entry of this share of its column is pivot enough, and keeps the factor sparse.


class SparseFactor(NamedTuple):
    solve: Callable[[Floats], Floats]
    units: Floats
    squares: int
    needs_refinement: bool = True

    def __call__(self, rhs: Floats) -> Floats:
        return self.units * self.solve(np.concatenate([self.units * rhs, np.zeros(self.squares)]))[: len(rhs)]


def sparse_factors(
    P: Floats | Sparse | None, squares: Sequence[Squares], E: Matrix, x: Floats, y: Floats, run: Run
) -> Iterator[SparseFactor]:
    """The Hessian is P plus the squares. The solution is about the size of x and y."""
    import qdldl

    (equalities, count), (rows, columns, values) = E.shape, E.triplets()
    side, pieces, diagonal, curvatures = count + equalities, [(columns, rows + count, values)], *np.zeros((2, count))
    pivots = [np.empty(0)]  # They belong to the unknowns that the squares add: shifts, and the values of long rows.
    for A, weights, shifts in squares:
        rows, columns, values = A.explicit().triplets()
        values, is_long = values * np.sqrt(weights)[rows], np.bincount(rows, minlength=A.shape[0]) > 1
        if shifts is not None:
            entries, is_long[:] = np.arange(shifts.size), True
            scaled = shifts * np.sqrt(weights).reshape(shifts.shape)
            pieces.append((side + entries // shifts.shape[1], side + len(shifts) + entries, scaled.ravel()))
            pivots.append((1 - (scaled**2).sum(axis=1)).clip(min=0))
            side += len(shifts)
        kept, numbers = is_long[rows], side + np.cumsum(is_long) - 1
        curvatures += np.bincount(columns, values**2, count)
        diagonal += np.bincount(columns, values**2 * ~kept, count)
        pieces.append((columns[kept], numbers[rows[kept]], values[kept]))
        pivots.append(-np.ones(how_many(is_long)))
        side += how_many(is_long)
    if P is not None:
        rows, columns, values = Matrix.of(P).triplets()
        pieces.append((rows[rows <= columns], columns[rows <= columns], values[rows <= columns]))
        curvatures += P.diagonal().clip(min=0)
    units, extra = kkt_units(curvatures, E.to_sparse(), x, y), side - count - equalities
    rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    all_units, every, added = np.append(units, np.ones(extra)), np.arange(side), np.concatenate(pivots)
    values = values * all_units[rows] * all_units[columns]

    def upper_triangle(amount: float) -> Sparse:
        on_diagonal = np.concatenate(
            [diagonal * units[:count] ** 2 + amount, np.full(equalities, -amount), added + amount * (added >= 0)]
        )
        places = np.append(rows, every), np.append(columns, every)
        return sp.csc_array((np.append(values, on_diagonal), places), shape=(side, side))

    def factor(make: Callable[[], Any]) -> SparseFactor:
        return SparseFactor((make() if len(values) < _QUICK else in_thread(make, run)).solve, units, extra)

    with suppress(RuntimeError, ValueError, MemoryError):  # A pivot may still cancel to zero.
        yield factor(partial(qdldl.Solver, upper_triangle(_WITHOUT_PIVOTING), upper=True))
    from scipy.sparse.linalg import splu

    for upper in map(upper_triangle, _WITH_PIVOTING):
        with suppress(RuntimeError, MemoryError):
            yield factor(partial(splu, (upper + sp.triu(upper, 1).T).tocsc(), "COLAMD", _THRESHOLD))
