"""One sparse KKT matrix serves every active set of a quadratic program, so it is ordered and analysed only once.

It has a row for each of the program's rows, and only its diagonal tells them apart. A square has −1/2w there, an active
row has nothing, and an inactive row has a number so large that its multiplier cannot move.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.program import Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import EPSILON, Floats, Mask, Sparse, is_sparse, sums_by_group
from cvxc.linalg.equilibration import inverse_roots
from cvxc.linalg.factorisations import fill_bound
from cvxc.linalg.matrix import Matrix

_REGULARISATION = (
    3e-8  # Without pivoting, a factor is then as good as it can be, and each refinement gains seven digits.
)
_RIGID = 1e100
_REFINEMENTS, _SLOW = 6, 1e-2  # If a step leaves more than this share of the error, the active rows are dependent.
_SWEEPS = 2  # The units need only be of the right order.
# A factor with so many entries takes about a millisecond. Only a banded program may have more, in proportion to its own.
_SMALL_FACTOR, _FILL = 20_000, 10


def active_set_system(program: Program, run: Run, *, is_warm: bool) -> ActiveSetSystem | None:
    """The workspace's system, or a new one. A large one pays only from a warm start, which promises further solves."""
    if (known := run.workspace.system) and known.serves(program):
        return known if known.is_affordable else None
    blocks = program.rows.blocks
    if not all(block.function.is_polyhedral or block.function is SQUARED for block in blocks) or not program.columns:
        return None
    if program.entries > _SMALL_FACTOR + is_warm * _FILL * (program.columns + len(program.rows)):
        return None
    system = run.workspace.system = ActiveSetSystem(program)
    return system if system.is_affordable else None


class ActiveSetSystem:
    def __init__(self, program: Program) -> None:
        rows, count = program.rows, program.columns
        self._maps, self._P, side = [block.A for block in rows.blocks], program.P, count + len(rows)
        pieces = [(block.A.explicit().triplets(), count + part.start) for block, part in rows.parts]
        entries = [(columns, at + start, values) for (at, columns, values), start in pieces]
        left, right, values = map(np.concatenate, zip(*entries, (np.empty(0, int),) * 3, strict=True))
        self._coupling = sp.csr_array(
            (np.tile(values, 2), (np.append(left, right), np.append(right, left))), (side, side)
        )
        curvatures = np.zeros(count) if program.P is None else program.P.diagonal().clip(min=0)
        of_squares = (2 * rows.each(lambda block: block.weights) * rows.is_smooth)[right - count] * values**2
        curvatures = curvatures + sums_by_group(left, of_squares, count)
        self._units = np.append(inverse_roots(curvatures), np.ones(len(rows)))
        for _ in range(_SWEEPS):
            self._units[count:] = inverse_roots(
                sums_by_group(right - count, (values * self._units[left]) ** 2, len(rows))
            )
            norms = sums_by_group(left, (values * self._units[right]) ** 2, count)
            self._units[:count] = inverse_roots(np.where(curvatures > 0, curvatures, norms))
        self._own = np.zeros(count) if program.P is None else program.P.diagonal()
        if program.P is not None:
            above = (at := Matrix.of(program.P).triplets())[0] < at[1]
            left, right, values = (
                np.append(old, new[above]) for old, new in zip((left, right, values), at, strict=True)
            )
        every, values = np.arange(side), np.append(values * self._units[left] * self._units[right], np.ones(side))
        self._upper: Sparse = sp.csc_array((values, (np.append(left, every), np.append(right, every))), (side, side))
        self._on_diagonal, self._diagonal = self._upper.indptr[1:] - 1, np.empty(0)
        limit = max(_SMALL_FACTOR, _FILL * self._upper.nnz)
        self.is_affordable = (
            side**2 / 2 <= limit
            or self._upper.nnz <= _SMALL_FACTOR / 4
            or fill_bound((self._upper + self._upper.T).tocsr()) <= _FILL * limit
        )
        self._factor = None

    def serves(self, program: Program) -> bool:
        maps, P = [block.A for block in program.rows.blocks], program.P
        if len(maps) != len(self._maps) or any(new is not old for new, old in zip(maps, self._maps, strict=True)):
            return False
        return P is self._P or (P is not None and self._P is not None and Matrix.of(P).equals(Matrix.of(self._P)))

    def prepare(self, program: Program) -> None:
        """Takes the costs, constants and weights of a program that it serves."""
        rows = program.rows
        self._program, self._softness = program, rows.each(lambda block: 0.5 / block.weights * block.function.is_smooth)

    def factor(self, is_free: Mask) -> bool:
        """The multipliers of the free rows are unknown: those of the squares, and of the active set."""
        import qdldl

        count, self._is_free = self._program.columns, is_free
        diagonal = np.append(self._own, -self._softness) * self._units**2
        diagonal[:count] += _REGULARISATION
        diagonal[count:] -= np.where(is_free, _REGULARISATION * (self._softness == 0), _RIGID)
        if not np.array_equal(diagonal, self._diagonal):
            self._upper.data[self._on_diagonal], self._diagonal = diagonal, np.empty(0)
            try:
                if self._factor is None:
                    self._factor = qdldl.Solver(self._upper, upper=True)
                else:
                    self._factor.update(self._upper, upper=True)
            except (RuntimeError, ValueError):  # A pivot may still cancel to zero.
                return False
            self._diagonal = diagonal
        return True

    def improve(self, z: Floats) -> tuple[Floats, float]:
        """One step of iterative refinement on the point and its multipliers, and the size of that step."""
        program, count = self._program, self._program.columns
        misses = self._coupling @ z
        misses[:count] += program.gradient(z[:count])
        misses[count:] += program.rows.b - self._softness * z[count:]
        misses[count:] *= self._is_free
        step = self._factor.solve(self._units * misses)
        step[count:] *= self._is_free
        return z - self._units * step, float(np.abs(step).max())

    def converge(self, z: Floats, moved: float) -> Floats | None:
        """Refines until only rounding is left. None if the equations have no solution, or a very weak one."""
        for _ in range(_REFINEMENTS):
            before, (z, moved) = moved, self.improve(z)
            size = np.abs(z / self._units).max()
            if moved * min(1.0, moved / max(before, 1e-300)) <= EPSILON**1.2 * size or moved <= 100 * EPSILON * size:
                return z
            if not moved <= _SLOW * before:
                break
        return None

    def residuals(self, z: Floats) -> Floats:
        residuals: Floats = (self._coupling @ z)[self._program.columns :] + self._program.rows.b
        return residuals
