"""One augmented system serves every active set of a small or banded program, and is ordered and analysed only once.

It has a row for each of the program's rows, and only its diagonal tells them apart. That holds a row's *softness*: the
inverse of its curvature, zero if it is active, and infinite if its multiplier is fixed.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxc.conic.program import Program, Rows
from cvxc.conic.run import Run
from cvxc.linalg.arrays import EPSILON, TINY, Floats, Ints, Mask, Sparse, as_dense, how_many, sums_by_group
from cvxc.linalg.equilibration import inverse_roots
from cvxc.linalg.factorisations import fill_bound
from cvxc.linalg.matrix import Matrix

Solve = Callable[[Floats], Floats]
# With the first, a factor without pivoting is as good as it can be. LAPACK pivots, and needs only the second.
_WITHOUT_PIVOTING, _WITH_PIVOTING = 3e-8, 1e-12
_RIGID = 1e100  # A factor can hold this in place of infinity.
_AT_REST = 1e-8  # After a step of this share of an entry, the next would be rounding.
_REFINEMENTS, _SLOW = 8, 1e-2  # If a step leaves more than this share of the error, the equations are inconsistent.
_DENSE_SIDE = 100  # Up to this side, a few dense solves take less time than to set up a sparse factor.
# With up to so many entries, a system is quicker whole than without its inactive rows. A larger one must be sparse,
# with this many entries in a row at most, and its factor may have this many times its entries.
_SMALL, _SHORT_ROW, _FILL = 20_000, 10, 30


def augmented_system(program: Program, run: Run, *, is_warm: bool = False) -> AugmentedSystem | None:
    """The workspace's system, or a new one. A large one pays only from a warm start, which promises further solves."""
    if (known := run.workspace.system) and known.serves(program.rows):
        return known
    if not program.columns or program.entries > _SMALL + is_warm * _SHORT_ROW * (program.columns + len(program.rows)):
        return None
    run.workspace.system = AugmentedSystem(program.rows)
    return run.workspace.system


class AugmentedSystem:
    """It solves  gradient(x) + A'y = 0  and  Ax + b = softness·y,  for z = (x, y)."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._sparse: _SparseFactor | None = None
        self._prepared_for: tuple[object, Floats] = (), np.empty(0)

    def serves(self, rows: Rows) -> bool:
        new, old = ([one.columns, *(block.A for block in one.blocks)] for one in (rows, self._rows))
        return new == old

    @cached_property
    def _entries(self) -> tuple[Ints, Ints, Floats]:
        pieces = [(block.A.explicit().triplets(), part.start) for block, part in self._rows.parts]
        moved = [(at + start, columns, values) for (at, columns, values), start in pieces]
        at, columns, values = map(np.concatenate, zip(*moved, (np.empty(0, int),) * 3, strict=True))
        return at, columns, values.astype(float)

    @cached_property
    def _is_long(self) -> Mask:
        is_long: Mask = np.bincount(self._entries[0], minlength=len(self._rows)) != 1
        return is_long

    def prepare(self, P: Floats | Sparse | None, curvatures: Floats) -> None:
        """Finds the units in which the system is regularised, from the curvature of each row."""
        if P is self._prepared_for[0] and np.array_equal(curvatures, self._prepared_for[1]):
            return
        self._prepared_for, self._P = (P, curvatures), P
        (at, columns, values), count, height = self._entries, self._rows.columns, len(self._rows)
        self._own = np.zeros(count) if P is None else P.diagonal()
        squares = values**2
        bends = self._own.clip(min=0) + sums_by_group(columns, curvatures[at] * squares, count)
        of_columns = inverse_roots(bends)
        if not bends.all():
            of_rows = inverse_roots(sums_by_group(at, squares * of_columns[columns] ** 2, height))
            of_columns = inverse_roots(np.maximum(bends, sums_by_group(columns, squares * of_rows[at] ** 2, count)))
        of_rows = inverse_roots(sums_by_group(at, squares * of_columns[columns] ** 2, height))
        self._units = np.concatenate([of_columns, of_rows])

    def factor(self, softness: Floats) -> bool:
        """Tells whether there is a factor, which would otherwise be too large, or has met a pivot of zero."""
        self._is_free = softness < np.inf
        self._softness, self._solve = np.where(self._is_free, softness, 0), None
        with suppress(RuntimeError, ValueError):
            side = self._rows.columns + how_many(self._is_free & self._is_long)
            is_dense = side <= _DENSE_SIDE or (self._P is not None and side**2 <= 2 * self._P.size)
            self._solve = self._dense_factor() if is_dense else self._sparse_factor()
        return self._solve is not None

    def _diagonal(self, regularisation: float) -> Floats:
        count, added = self._rows.columns, regularisation / self._units**2
        return np.concatenate([self._own + added[:count], -np.where(self._softness > 0, self._softness, added[count:])])

    def _dense_factor(self) -> Solve:
        """A row on one column, as a bound is, goes into that column's diagonal entry."""
        (at, columns, values), count, is_long = self._entries, self._rows.columns, self._is_long & self._is_free
        kept, chosen = np.flatnonzero(np.concatenate([np.ones(count, bool), is_long])), is_long[at]
        K = np.zeros((len(kept), len(kept)))
        np.add.at(K, (count + is_long.cumsum()[at[chosen]] - 1, columns[chosen]), values[chosen])
        K += K.T
        K[:count, :count] = 0 if self._P is None else as_dense(self._P)
        short = self._is_free[at] & ~chosen
        at, columns, values = count + at[short], columns[short], values[short]
        diagonal, pivots = self._diagonal(_WITH_PIVOTING), -self._diagonal(_WITHOUT_PIVOTING)[at]
        K.flat[:: len(K) + 1] = (diagonal + sums_by_group(columns, values**2 / pivots, len(diagonal)))[kept]
        units = self._units[kept]
        K *= units * units[:, None]

        def solve(rhs: Floats) -> Floats:
            folded = rhs + sums_by_group(columns, values * rhs[at] / pivots, len(rhs))
            step = sums_by_group(kept, units * np.linalg.solve(K, units * folded[kept]), len(rhs))
            step[at] = (values * step[columns] - rhs[at]) / pivots
            return step

        return solve

    def _sparse_factor(self) -> Solve | None:
        if self._sparse is None or not self._sparse.serves(self._P):
            self._sparse = _SparseFactor(self._entries, self._rows.columns, len(self._units), self._P)
        diagonal = self._diagonal(_WITHOUT_PIVOTING)
        diagonal[self._rows.columns :][~self._is_free] = -_RIGID
        return self._sparse.with_diagonal(diagonal)

    def step(self, gradient: Solve, b: Floats, z: Floats) -> Floats:
        """One step of iterative refinement."""
        assert self._solve
        count = self._rows.columns
        x, y = z[:count], z[count:]
        misses = (self._rows @ x + b - self._softness * y) * self._is_free
        try:
            step = self._solve(-np.concatenate([gradient(x) + self._rows.adjoint(y), misses]))
        except np.linalg.LinAlgError:
            step = np.full(len(z), np.nan)
        step[count:] *= self._is_free
        return step

    def converge(
        self, gradient: Solve, b: Floats, z: Floats, step: Floats, base: Floats | float = 0.0
    ) -> Floats | None:
        """Refines z, which `step` has reached, until only rounding is left in `base` + z. None if that is not soon.

        Along a chain, entries can be tiny and yet must be exact, so it goes on while more of them come to rest.
        """
        size, moved, restless = np.abs(z / self._units).max(), np.abs(step / self._units).max(), len(z) + 1
        is_open = np.ones(len(z) + 1, bool)  # A column that an active row fixes is put there afterwards.
        is_open[self._rows.singletons[0][self._is_free & (self._softness == 0)]] = False
        for _ in range(_REFINEMENTS):
            z = z + (step := self.step(gradient, b, z))
            before, moved = moved, np.abs(step / self._units).max()
            if moved <= 100 * EPSILON * size or moved**2 / max(before, TINY) <= 1e-3 * EPSILON * size:
                earlier, restless = restless, how_many((np.abs(step) > _AT_REST * np.abs(base + z)) & is_open[:-1])
                if not 0 < restless < earlier:
                    return z
            elif not moved <= _SLOW * before:
                return None
        return z if restless <= len(z) else None


class _SparseFactor:
    """QDLDL's factor of the whole system, in which the diagonal may change."""

    def __init__(self, entries: tuple[Ints, Ints, Floats], count: int, side: int, P: Floats | Sparse | None) -> None:
        every, self._above = np.arange(side), _above_the_diagonal(P)
        pieces = (entries[1], count + entries[0], entries[2]), self._above, (every, every, np.ones(side))
        left, right, values = map(np.concatenate, zip(*pieces, strict=True))
        self._P, self._upper = P, sp.csc_array((values, (left, right)), (side, side))
        self._fits = len(values) <= _SMALL or fill_bound((self._upper + self._upper.T).tocsr()) <= _FILL * len(values)
        self._solver: Any = None
        self._diagonal: Floats | None = None

    def serves(self, P: Floats | Sparse | None) -> bool:
        return P is self._P or all(map(np.array_equal, self._above, _above_the_diagonal(P)))

    def with_diagonal(self, diagonal: Floats) -> Solve | None:
        import qdldl

        if not self._fits:
            return None
        if self._diagonal is None or not np.array_equal(diagonal, self._diagonal):
            self._upper.data[self._upper.indptr[1:] - 1], self._diagonal = diagonal, None
            if self._solver is None:
                self._solver = qdldl.Solver(self._upper, upper=True)
            else:
                self._solver.update(self._upper, upper=True)
            self._diagonal = diagonal
        solve: Solve = self._solver.solve
        return solve


def _above_the_diagonal(P: Floats | Sparse | None) -> tuple[Ints, Ints, Floats]:
    left, right, values = (Matrix((0, 0)) if P is None else Matrix.of(P)).triplets()
    return left[left < right], right[left < right], values[left < right]
