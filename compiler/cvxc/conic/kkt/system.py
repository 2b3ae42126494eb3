"""A quadratic program with only equalities is the KKT system [H, E'; E, 0], which is solved by iterative refinement.

It is solved as a step from a starting point, with slight regularisation. So where the point or its multipliers are not
unique they stay near the start, which is what keeps a polished answer feasible.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from cvxc.conic.functions.hessian import Hessian
from cvxc.conic.kkt.dense import Compressed, Equilibrated, Whitened, hessian_of
from cvxc.conic.kkt.sparse import SparseFactor, sparse_factors
from cvxc.conic.kkt.structured import by_conjugate_gradients, by_schur_complement
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats, how_many, is_sparse
from cvxc.linalg.factorisations import is_well_conditioned
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import Matrix, stack

# LAPACK beats the set-up of a sparse solve below the first side. Above the second, the matrix alone takes 300 MB.
# Between them it is used if one entry in twenty is stored, since a sparse factor would then fill in.
_ALWAYS_DENSE, _NEVER_DENSE, _FILL = 300, 6000, 20
# With so many columns for each row, and in all, LAPACK does many times a sparse factor's arithmetic. On
# 200 × 3,000 data it took ten times as long.
_WIDE, _WIDE_COLUMNS = 5, 1000
_REFINEMENTS, _CONVERGED = 12, 1e-12  # Refinement also stops as soon as a step fails to halve.
_SOLVED = 1e-14  # A residual of this share of the largest sum is rounding.
_TINY = 100  # Below this side, looking for structure costs more than a dense solve.
_FLOOR = 2e-15  # Conjugate gradients go on until a column's residual is this share of its terms, well within rounding.
_SAME = 1e-9  # Two sums of the same Gram matrices agree to this, even where a product with them cancels.
_RUN_OFF = 1e3  # No weak direction takes a point this many times as far out as it was.


class Corrected(NamedTuple):
    """If a program is for a correction, this is the point that it corrects, and the size of its columns' terms."""

    point: Point
    columns: Floats
    is_exact: bool  # Nothing else will do for it, so that a second, slower factor is worth its cost.


def solve_kkt(program: Program, start: Point, run: Run, corrected: Corrected | None = None) -> Point | None:
    """The program's terms are all quadratic."""
    run.step("linear systems")
    rows, like = program.rows, corrected.point if corrected else start
    E = stack([block.A.explicit() for _, block, _ in rows.domains()] or [Matrix((0, program.columns))])
    x, y = like.x, like.y[rows.is_constraint]
    side = program.columns + len(y)
    try:
        iterative = by_conjugate_gradients(program, E, _FLOOR * corrected.columns, run) if corrected else None
        if structured := iterative or (by_schur_complement(program, E, run) if side > _TINY else None):
            found = _refine(program, structured, start)
            if found and (iterative or _is_solved(program, found, np.ones(side), corrected)):
                return found
        if 0 < program.columns <= _TINY and len(y) > _ALWAYS_DENSE:
            return _refine(program, Compressed(hessian_of(program), E.to_dense(), x), start)
        is_thin = side > _ALWAYS_DENSE and (side > _NEVER_DENSE or side**2 > _FILL * program.entries)
        is_underdetermined = not len(y) and program.P is None and 0 < len(rows) < program.columns
        if is_thin or (_is_wide(program) and not is_underdetermined):
            factors = sparse_factors(program.P, [H.sparse_squares(A) for H, A in _hessians(program)], E, x, y, run)
            return _by_first_that_solves(program, factors, start, corrected)
        if not is_underdetermined:
            H = hessian_of(program)
            if program.P is not None or not rows.is_smooth.any() or (H.diagonal().all() and is_well_conditioned(H)):
                return _refine(program, _remembered(H, E.to_dense(), x, y, run), start)
        return _refine(program, Whitened([H.squares(A) for H, A in _hessians(program)], E.to_dense(), y), start)
    except np.linalg.LinAlgError:
        return None


def _is_wide(program: Program) -> bool:
    """A sparse factor then fills in only among the few rows that couple its columns."""
    long_rows = sum(how_many(block.A.singletons[0] < 0) for block in program.rows.blocks)
    return program.columns > max(_WIDE * long_rows, _WIDE_COLUMNS) and (program.P is None or is_sparse(program.P))


def _hessians(program: Program) -> list[tuple[Hessian, LinearMap]]:
    hessians = program.rows.derivatives(program.rows.b)[1]
    return [(H, block.A) for H, (_, block, _) in zip(hessians, program.rows.smooth_terms(), strict=True)]


def _remembered(H: Floats, E: Floats, x: Floats, y: Floats, run: Run) -> Equilibrated:
    """A correction to a large least-squares answer has the same matrix again, as in kernel ridge."""
    if len(E) or len(H) < _ALWAYS_DENSE:
        return Equilibrated(H, E, x, y)
    if not ((last := run.workspace.factor) and last[0].shape == H.shape and np.allclose(last[0], H, _SAME, 0)):
        last = run.workspace.factor = H, Equilibrated(H, E, x, y)
    return last[1]


def _by_first_that_solves(
    program: Program, factors: Iterator[SparseFactor], start: Point, corrected: Corrected | None
) -> Point | None:
    like, best = corrected.point if corrected else start, None
    for factor in factors:
        found = _refine(program, factor, start)
        # An inconsistent system's answer runs off until its rounding covers the inconsistency.
        if found is None or np.abs(found.x).max(initial=0) > _RUN_OFF * np.abs(like.x).max(initial=0) > 0:
            return best or found
        if (corrected and not corrected.is_exact) or _is_solved(program, found, factor.units, corrected):
            return found
        best = best or found
    return best


def _is_solved(program: Program, point: Point, units: Floats, corrected: Corrected | None) -> bool:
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

    @property
    def needs_refinement(self) -> bool: ...

    def __call__(self, rhs: Floats) -> Floats: ...


def _refine(program: Program, solve: _Solver, start: Point) -> Point | None:
    rows, before = program.rows, np.inf
    x, y = start.x, start.y[rows.is_constraint]

    def all_multipliers(residuals: Floats) -> Floats:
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
