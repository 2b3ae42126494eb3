"""KKT systems that need no factor of the whole matrix: by conjugate gradients, or by a Schur complement."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from cvxc.conic.functions.hessian import Hessian
from cvxc.conic.program import Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats, Sparse, finite, how_many, is_sparse, ratio, sums_by_group
from cvxc.linalg.conjugate_gradients import conjugate_gradients
from cvxc.linalg.factorisations import solve_by_cholesky
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import Matrix, stack

FACTORABLE = 600  # A dense Hessian of this side is formed and factored in the time of a hundred products.
FEWEST_ENTRIES = 50_000  # With fewer, a product costs more in Python than in arithmetic.
_FEW_SOLVES = 10  # Each equality costs one more run of conjugate gradients.
_STEPS = 1000  # Data that suit conjugate gradients take a few hundred at most.
_SHARE = 1e-13  # Below this share of the first residual, the recurrence no longer follows the true one.
_FEW_EQUALITIES = 1200  # A dense Schur complement of this side takes 12 MB, and little time beside the products.
_WORTH_WOODBURY = 300  # With fewer columns, the whole Hessian is factored in a few milliseconds.
_FEW_FLAT = 10  # So many columns without curvature, as intercepts are, are given a little and refined.
_FLAT, _DEPENDENT = 1e-8, 1e-12  # These are that curvature, and the share added to the Schur complement's diagonal.


class Iterative(NamedTuple):
    solve: Callable[[Floats], Floats]
    needs_refinement: bool

    def __call__(self, rhs: Floats) -> Floats:
        return self.solve(rhs)


def has_costly_gram(A: LinearMap) -> bool:
    """Whether its Gram matrix and a factor of that cost more than some hundreds of products with it."""
    rows, columns = A.shape[0], len(A.used_columns)
    # Short rows are differences, on which conjugate gradients crawl.
    if A.entries < max(FEWEST_ENTRIES, 6 * rows):
        return False
    return min(rows, columns) > FACTORABLE if len(A.dense_columns) == columns else columns > 100


def hessian_product(
    P: Floats | Sparse | None, terms: list[tuple[LinearMap, Hessian]], run: Run
) -> Callable[[Floats], Floats]:
    def times(x: Floats) -> Floats:
        run.check()
        return sum((A.adjoint(H @ (A @ x)) for A, H in terms), np.zeros(len(x)) if P is None else P @ x)

    return times


def by_conjugate_gradients(program: Program, E: Matrix, floor: Floats, run: Run) -> Iterative | None:
    """For a correction with a few equalities at most, which is done once each column's residual is below its floor."""
    rows = program.rows
    blocks = [block for _, block, _ in rows.smooth_terms()]
    if program.columns <= FACTORABLE or E.shape[0] > _FEW_SOLVES or not any(has_costly_gram(one.A) for one in blocks):
        return None
    if program.P is not None and not is_sparse(program.P):
        return None
    hessians = rows.derivatives(rows.b)[1]
    times = hessian_product(program.P, [(block.A, H) for block, H in zip(blocks, hessians, strict=True)], run)
    diagonal = program.hessian_diagonal(hessians)
    solve = partial(
        conjugate_gradients, times, inverse_diagonal=ratio(1.0 * (diagonal > 0), diagonal), share=_SHARE, steps=_STEPS
    )

    def both(rhs: Floats) -> Floats:
        x = solve(rhs[: program.columns], floor=floor)[0]
        if not E.shape[0]:
            return x
        responses = np.column_stack([solve(row)[0] for row in E.to_dense()])
        y = np.linalg.lstsq(finite(E.to_dense() @ responses), finite(E @ x - rhs[program.columns :]))[0]
        return np.concatenate([x - responses @ y, y])

    return Iterative(both, False)


def by_schur_complement(program: Program, E: Matrix, run: Run) -> Iterative | None:
    """For a Hessian D + B'WB with a diagonal D and a wide B, as in Woodbury's identity.

    With C = [E; B], the multipliers solve (C·D⁻¹·C' + diag(0, W⁻¹))·y = C·D⁻¹·r − s.
    """
    count, equalities = program.columns, E.shape[0]
    if not (equalities or count > _WORTH_WOODBURY) or (parts := _diagonal_and_rows(program)) is None:
        return None
    diagonal, long_rows, inverse_weights = parts
    C, softness = stack([E, *long_rows]), np.concatenate([np.zeros(equalities), *inverse_weights])
    is_iterative = len(softness) > _FEW_EQUALITIES
    is_suited = (not long_rows and has_costly_gram(C)) if is_iterative else 0 < 2 * len(softness) <= count
    if not is_suited:
        return None
    if how_many(diagonal == 0) > _FEW_FLAT or not (diagonal > 0).any():
        return None
    norms = C.adjoint_squares(np.ones(len(softness)))
    flat = _FLAT * norms * np.median(ratio(diagonal, norms)[diagonal > 0])
    inverse = ratio(1.0 * (diagonal + flat > 0), np.where(diagonal > 0, diagonal, flat))
    transposed = Matrix.of(C.stored().T)
    solve = _iterative(C, transposed, inverse, run) if is_iterative else normal_solver(transposed, inverse, softness)
    if solve is None:
        return None

    def both(rhs: Floats) -> Floats:
        y = solve(C @ (inverse * rhs[:count]) - np.pad(rhs[count:], (0, len(softness) - equalities)))
        return np.concatenate([inverse * (rhs[:count] - C.adjoint(y)), y[:equalities]])

    return Iterative(both, True)


def _diagonal_and_rows(program: Program) -> tuple[Floats, list[Matrix], list[Floats]] | None:
    """D, and the blocks of B with the diagonals of their W⁻¹, if the Hessian has that form."""
    count, P, long_rows, softness = program.columns, program.P, [], []
    diagonal = np.zeros(count) if P is None else P.diagonal().copy()
    if P is not None and (P.nnz if is_sparse(P) else how_many(P)) > how_many(diagonal):
        return None
    for function, block, _ in program.rows.smooth_terms():
        if function.dimension > 1:
            return None
        columns, values = block.A.singletons
        diagonal += np.bincount(columns + 1, 2 * block.weights * values**2, count + 1)[1:]
        is_long = (columns < 0) & (block.weights > 0)
        if is_long.any() and len(rows := np.flatnonzero(is_long & (block.A.magnitude(np.ones(count)) > 0))):
            if count <= _WORTH_WOODBURY or 2 * len(rows) > count:
                return None
            long_rows.append(block.take(rows).A.explicit())
            softness.append(0.5 / block.weights[rows])
    return diagonal, long_rows, softness


def normal_solver(A: Matrix, weights: Floats, added: Floats | None = None) -> Callable[[Floats], Floats] | None:
    """The inverse of A'·diag(weights)·A + diag(added), which may be singular."""
    if not len(used := A.used_columns):
        return np.zeros_like
    gram = A.gram(weights) if added is None else A.gram(weights) + np.diag(added[used])
    units = ratio(1.0 * (gram.diagonal() > 0), np.sqrt(gram.diagonal()))
    scaled = gram * units * units[:, None]
    np.fill_diagonal(scaled, 1 + _DEPENDENT)
    with suppress(np.linalg.LinAlgError):
        solve = partial(solve_by_cholesky, np.linalg.cholesky(scaled).T)
        return lambda rhs: sums_by_group(used, units * solve(units * rhs[used]), len(rhs))
    return None


def _iterative(E: Matrix, transposed: Matrix, weights: Floats, run: Run) -> Callable[[Floats], Floats]:
    diagonal = transposed.adjoint_squares(weights)

    def times(y: Floats) -> Floats:
        run.check()
        return E @ (weights * E.adjoint(y))

    inverse = ratio(1.0 * (diagonal > 0), diagonal)
    return lambda rhs: conjugate_gradients(times, rhs, inverse, np.sqrt(_SHARE), _STEPS)[0]
