"""A quadratic program with only equalities is the KKT system [H, E'; E, 0], which is solved by iterative refinement.

It is solved as a step from a starting point, with slight regularisation. So where the point or its multipliers are not
unique they stay near the start, which is what keeps a polished answer feasible.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.linalg.arrays import TINY, Array, Sparse, as_dense, scale_both_sides
from cvxc.linalg.equilibration import equilibrate, inverse_roots
from cvxc.linalg.factorisations import is_well_conditioned, solve_by_cholesky
from cvxc.linalg.matrix import Matrix

_TINY_SYSTEM = 100  # Up to this side, factoring again costs less than keeping a factor.
# LAPACK beats the set-up of a sparse solve below the first side. Above the second, the matrix alone takes 300 MB.
# Between them it is used if one entry in twenty is stored, since a sparse factor would then fill in.
_ALWAYS_DENSE, _NEVER_DENSE, _FILL = 300, 6000, 20
_REFINEMENTS, _CONVERGED = 12, 1e-12  # Refinement also stops as soon as a step fails to halve.
_REGULARISATION = 1e-11  # Dependent equalities then cost five digits, which refinement wins back.
# A sparse system has many null directions, in which rounding grows by the inverse of the first. The second is for
# ten thousand third differences, whose least singular value is 1e-11.
_SPARSE_REGULARISATION, _NO_REGULARISATION = 1e-9, 1e-26
_PIVOTING = 0.01  # A diagonal entry of this share of its column is stable enough, and keeps the factor sparse.
_SOLVED, _LONGEST = 1e-14, 1e6  # A residual this small is rounding, and a step this much longer is no weak direction.
_LEAST_PIVOT = 1e-2  # With Cholesky pivots above this, one solve has twelve digits.
_RANK = 1e-13  # A singular value below this share of the largest is rounding. NIST's Filip needs 1e-10 to count.


class Corrected(NamedTuple):
    """If a program is for a correction, this is the point that it corrects, and the size of its columns' terms."""

    point: Point
    columns: Array


def solve_kkt(program: Program, start: Point, run: Run, corrected: Corrected | None = None) -> Point | None:
    """The program's terms are all squares."""
    run.step("linear systems")
    rows, like = program.rows, corrected.point if corrected else start
    equalities = [block.A.explicit() for _, block, _ in rows.domains()] or [Matrix((0, program.columns))]
    squares = [block for _, block, _ in rows.smooth_terms()]
    x, y = like.x, like.y[rows.is_constraint]
    side = program.columns + len(y)
    try:
        if side > _ALWAYS_DENSE and (side > _NEVER_DENSE or side**2 > _FILL * program.entries):
            E = sp.vstack([A.to_sparse() for A in equalities], format="csr")
            return _solve_sparse(program, _Augmented(program, squares, E, x, y), start, corrected)
        E, H = np.concatenate([A.to_dense() for A in equalities]), _hessian(program, squares)
        is_safe = not squares or program.P is not None or (H.diagonal().all() and is_well_conditioned(H))
        return _refine(program, _Equilibrated(H, E, x, y) if is_safe else _Whitened(squares, E, y), start)
    except np.linalg.LinAlgError:
        return None


def _solve_sparse(program: Program, system: _Augmented, start: Point, corrected: Corrected | None) -> Point | None:
    """Regularisation keeps a singular system's answer near the start, but hides the weak directions of a regular one."""
    first = _refine(program, system.factored(_SPARSE_REGULARISATION), start)
    if first is None or _is_solved(program, first, system.units, corrected):
        return first
    with suppress(np.linalg.LinAlgError):
        second = _refine(program, system.factored(_NO_REGULARISATION), start)
        # An inconsistent system is solved too, by a step so long that its rounding covers the inconsistency.
        if second and _is_solved(program, second, system.units, corrected):
            return second if np.abs(second.x).max() <= _LONGEST * np.abs(first.x).max() else first
    return first


def _is_solved(program: Program, point: Point, units: Array, corrected: Corrected | None) -> bool:
    rows, (x, y, *_) = program.rows, point
    sizes = np.abs(rows.b) + rows.magnitude(np.abs(x))
    terms = np.where(rows.is_smooth, 2 * rows.each(lambda block: block.weights) * sizes, np.abs(y))
    columns = np.abs(program.c) + rows.adjoint_magnitude(terms) + (corrected.columns if corrected else 0)
    columns += 0 if program.P is None else abs(program.P) @ np.abs(x)
    sizes += rows.magnitude(np.abs(corrected.point.x)) if corrected else 0
    checks = (
        (program.gradient(x) + rows.adjoint(y), columns, units[: len(x)]),
        (rows.at(x)[rows.is_constraint], sizes[rows.is_constraint], units[len(x) :]),
    )
    return all((np.abs(left) * u <= _SOLVED * (size * u).max(initial=0)).all() for left, size, u in checks)


class _Solver(Protocol):
    """The inverse of the KKT matrix, roughly."""

    needs_refinement: bool

    def __call__(self, rhs: Array) -> Array: ...


def _refine(program: Program, solve: _Solver, start: Point) -> Point | None:
    rows, before = program.rows, np.inf
    x, y = start.x, start.y[rows.is_constraint]

    def all_multipliers(residuals: Array) -> Array:
        multipliers = rows.derivatives(residuals)[0]
        multipliers[rows.is_constraint] = y
        return multipliers

    for _ in range(_REFINEMENTS):
        residuals = rows.at(x)
        dual_residual = program.gradient(x) + rows.adjoint(all_multipliers(residuals))
        step = solve(-np.concatenate([dual_residual, residuals[rows.is_constraint]]))
        x, y = x + step[: len(x)], y + step[len(x) :]
        if not np.isfinite(moved := np.abs(step).max(initial=0)):
            return None
        is_converged = (np.abs(step) <= _CONVERGED * np.abs(np.append(x, y))).all()
        if not solve.needs_refinement or moved > before / 2 or is_converged:
            break
        before = moved
    return Point.of(x, all_multipliers(rows.at(x)) if rows.is_smooth.any() else y)


def _hessian(program: Program, squares: list[Block]) -> Array:
    H = np.zeros((program.columns,) * 2) if program.P is None else as_dense(program.P)
    for block in squares:
        H, used = H.copy(), block.A.used_columns
        H[np.ix_(used, used)] += 2 * block.A.gram(block.weights)
    return H


class _Equilibrated:
    """The KKT matrix, equilibrated, regularised and factored.

    NumPy does the factoring. SciPy has a pool of BLAS threads of its own, and the two pools slow each other badly.
    """

    def __init__(self, H: Array, E: Array, x: Array, y: Array) -> None:
        self._units, n = _units(H.diagonal().clip(min=0), E, x, y), len(H)
        K = np.block([[H, E.T], [E, np.zeros((len(E),) * 2)]]) if len(E) else H
        K = scale_both_sides(K, self._units, self._units)
        diagonal = np.einsum("ii->i", K)
        self.needs_refinement, self._solve = True, partial(np.linalg.solve, K)
        if not len(E):
            diagonal += 1e-15 * n  # This is the rounding in a Cholesky factor, so a singular H still has one.
            with suppress(np.linalg.LinAlgError):
                factor = np.linalg.cholesky(K.T)
                self.needs_refinement = factor.diagonal().min(initial=1) < _LEAST_PIVOT
                if n > _TINY_SYSTEM:
                    self._solve = partial(solve_by_cholesky, factor.T)
                return
        diagonal += np.where(np.arange(len(K)) < n, _REGULARISATION, -_REGULARISATION)
        if len(K) > _TINY_SYSTEM:
            self._solve = partial(np.matmul, np.linalg.inv(K))

    def __call__(self, rhs: Array) -> Array:
        return self._units * self._solve(self._units * rhs)


def _units(curvatures: Array, E: Array | Sparse, x: Array, y: Array) -> Array:
    if not E.shape[0]:
        return inverse_roots(curvatures)
    rows, columns = equilibrate(curvatures, E**2, inverse_roots(curvatures))
    if x.any() and y.any():  # Without curvature x and y could trade any factor, so they are made alike.
        trade = np.sqrt(np.abs(x / columns).max() / np.abs(y / rows).max())
        columns = np.minimum(columns * trade, 1 / np.sqrt(curvatures).clip(min=TINY))
    rows, columns = equilibrate(curvatures, E**2, columns)
    return np.concatenate([columns, rows])


class _Whitened:
    """The same in variables that make the squares' rows orthonormal, where a Gram matrix would lose half the digits."""

    needs_refinement = True

    def __init__(self, squares: list[Block], E: Array, y: Array) -> None:
        rows = np.concatenate([np.sqrt(2 * one.weights)[:, None] * one.A.explicit().to_dense() for one in squares])
        units = inverse_roots((rows**2).sum(axis=0))
        _, values, vectors = np.linalg.svd(rows * units, full_matrices=len(rows) < len(units))
        values = np.pad(values, (0, len(units) - len(values)))
        live = values > _RANK * values.max(initial=0)
        self._change = units[:, None] * vectors.T / np.where(live, values, 1)
        if not len(E):  # Nothing else cares about the flat directions, so they are left alone.
            self._change, live = self._change[:, live], live[live]
        self._inner = _Equilibrated(np.diag(live.astype(float)), E @ self._change, np.zeros(len(live)), y)

    def __call__(self, rhs: Array) -> Array:
        n, k = self._change.shape
        step = self._inner(np.concatenate([rhs[:n] @ self._change, rhs[n:]]))
        return np.concatenate([self._change @ step[:k], step[k:]])


class _Augmented:
    """The sparse KKT matrix, in which squares of several columns keep rows of their own so that nothing fills in."""

    needs_refinement = True

    def __init__(self, program: Program, squares: list[Block], E: Sparse, x: Array, y: Array) -> None:
        count = program.columns
        roots = [one.A.explicit().scaled(np.sqrt(2 * one.weights)).to_sparse() for one in squares]
        B = sp.vstack([sp.csr_array((0, count)), *roots], format="csr")
        is_single = np.diff(B.indptr) <= 1
        P = sp.diags_array((B[is_single] ** 2).sum(axis=0)) + sp.csr_array((count, count) if program.P is None else program.P)
        B = B[~is_single]
        self.units = _units(P.diagonal().clip(min=0) + (B**2).sum(axis=0), E, x, y)
        self._signs = np.repeat([1.0, -1.0, 0.0], [count, E.shape[0], B.shape[0]])
        below = sp.vstack([E, B], format="csr")
        K = sp.block_array([[P, below.T], [below, sp.diags_array(-1.0 * (self._signs[count:] == 0))]], format="csr")
        units = np.append(self.units, np.ones(B.shape[0]))
        self._matrix = scale_both_sides(K, units, units)

    def factored(self, regularisation: float) -> _Augmented:
        from scipy.sparse.linalg import splu

        matrix = (self._matrix + sp.diags_array(regularisation * self._signs)).tocsc()
        try:
            self._solve = splu(matrix, "COLAMD", diag_pivot_thresh=_PIVOTING).solve
        except (RuntimeError, MemoryError):
            raise np.linalg.LinAlgError from None
        return self

    def __call__(self, rhs: Array) -> Array:
        return self.units * self._solve(np.pad(self.units * rhs, (0, len(self._signs) - len(rhs))))[: len(rhs)]
