"""The range-space method eliminates the point of a small, strictly convex quadratic program once for all active sets.

With multipliers y the point is x = x₀ − H⁻¹A'y, where x₀ is the free minimiser, and its rows are r = r₀ − AH⁻¹A'y. So
an active set costs one solve with a part of AH⁻¹A', which also serves the next program that has the same H and A.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from cvxc.conic.program import Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats, Mask, as_dense, how_many, is_sparse, submatrix
from cvxc.linalg.factorisations import regular_inverse
from cvxc.linalg.matrix import Matrix

# Up to these sizes the set-up costs less than two rounds on a restricted program. A diagonal H needs no inverse.
_MOST_COLUMNS, _MOST_ROWS, _MOST_WITH_DIAGONAL = 128, 256, 400
_MOST_WITHOUT_ROWS = 40  # There is then one round, for which a Cholesky factor is cheaper than an inverse.


class RangeSpace:
    def __init__(self, program: Program, solve: Callable[[Floats], Floats]) -> None:
        self._P, self._maps, self._solve = program.P, [block.A for block in program.rows.blocks], solve
        self.A = np.concatenate([np.empty((0, program.columns)), *(A.explicit().to_dense() for A in self._maps)])
        self._responses = solve(self.A).T
        self.coupling = self.A @ self._responses
        self._last: tuple[bytes, Floats | None] = b"", np.empty((0, 0))

    def serves(self, program: Program) -> bool:
        maps, P = [block.A for block in program.rows.blocks], program.P
        if len(maps) != len(self._maps) or any(new is not old for new, old in zip(maps, self._maps, strict=True)):
            return False
        return Matrix.of(P).equals(Matrix.of(self._P))

    def minimiser(self, x: Floats, gradient: Floats) -> Floats:
        return x - self._solve(gradient)

    def step(self, active: Mask, misses: Floats) -> tuple[Floats, Floats] | None:
        """The changes in x and y that take these misses from the active rows, unless those rows are dependent."""
        key, inverse = self._last
        if key != active.tobytes():
            inverse = regular_inverse(submatrix(self.coupling, np.flatnonzero(active)))
            self._last = active.tobytes(), inverse
        if inverse is None:
            return None
        change = np.zeros(len(active))
        change[active] = inverse @ misses[active]
        return -self._responses @ change, change


def range_space(program: Program, run: Run) -> RangeSpace | None:
    """None unless the program is small, its rows are all polyhedral, and its quadratic is well conditioned."""
    P, rows = program.P, program.rows
    if P is None or max(program.columns, len(rows)) > _MOST_WITH_DIAGONAL or not rows.is_polyhedral.all():
        return None
    if isinstance(known := run.kept.get("range space"), RangeSpace) and known.serves(program):
        return known
    if (not len(rows) and program.columns > _MOST_WITHOUT_ROWS) or not ((diagonal := P.diagonal()) > 0).all():
        return None
    if (P.nnz if is_sparse(P) else how_many(P)) == len(diagonal):
        space = RangeSpace(program, partial(np.multiply, 1 / diagonal))
    elif program.columns > _MOST_COLUMNS or len(rows) > _MOST_ROWS or (inverse := regular_inverse(as_dense(P))) is None:
        return None
    else:
        space = RangeSpace(program, inverse.__rmatmul__)
    run.kept["range space"] = space
    return space
