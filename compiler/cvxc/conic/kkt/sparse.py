"""Sparse factors of a KKT matrix, in which the squares keep rows of their own so that nothing fills in.

Regularisation keeps a singular system's answer near its start, but hides the weak directions of a regular one. So the
factors come in order of falling regularisation, and of rising cost.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.conic.background import in_thread
from cvxc.conic.program import Block, Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Array, Sparse, scale_both_sides
from cvxc.linalg.equilibration import kkt_units

_WITHOUT_PIVOTING = 1e-7  # An LDL' factor in any order is stable while the square of this exceeds rounding.
# A smoother with a weight of 1e10 needs the first, and ten thousand third differences need the second.
_WITH_PIVOTING = (1e-13, 1e-26)
_QUICK = 2000  # Even a full factor of this side takes only a second, so it needs no thread to keep the deadline.
_THRESHOLD = 0.01  # A diagonal entry of this share of its column is pivot enough, and keeps the factor sparse.


class SparseFactor(NamedTuple):
    solve: Callable[[Array], Array]
    units: Array
    squares: int
    needs_refinement: bool = True

    def __call__(self, rhs: Array) -> Array:
        return self.units * self.solve(np.pad(self.units * rhs, (0, self.squares)))[: len(rhs)]


def sparse_factors(
    program: Program, squares: list[Block], E: Sparse, x: Array, y: Array, run: Run
) -> Iterator[SparseFactor]:
    import qdldl

    count = program.columns
    roots = [one.A.explicit().scaled(np.sqrt(2 * one.weights)).to_sparse() for one in squares]
    B = sp.vstack([sp.csr_array((0, count)), *roots], format="csr")
    is_single = np.diff(B.indptr) <= 1
    P = sp.diags_array((B[is_single] ** 2).sum(axis=0), format="csr")
    P, B = P if program.P is None else P + sp.csr_array(program.P), B[~is_single]
    units, below = kkt_units(P.diagonal().clip(min=0) + (B**2).sum(axis=0), E, x, y), sp.vstack([E, B], format="csr")
    all_units = np.append(units, np.ones(B.shape[0]))
    K = scale_both_sides(sp.block_array([[P, below.T], [below, None]], format="csr"), all_units, all_units)

    def regularised(amount: float) -> Sparse:
        return (K + sp.diags_array(np.repeat([amount, -amount, -1.0], [count, E.shape[0], B.shape[0]]))).tocsc()

    def factor(make: Callable[[], Any]) -> SparseFactor:
        return SparseFactor((make() if K.shape[0] < _QUICK else in_thread(make, run)).solve, units, B.shape[0])

    with suppress(RuntimeError, ValueError, MemoryError):  # A pivot may still cancel to zero.
        yield factor(partial(qdldl.Solver, regularised(_WITHOUT_PIVOTING)))
    from scipy.sparse.linalg import splu

    for amount in _WITH_PIVOTING:
        with suppress(RuntimeError, MemoryError):
            yield factor(partial(splu, regularised(amount), "COLAMD", _THRESHOLD))
