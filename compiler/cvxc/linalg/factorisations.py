"""Cholesky, QR and eigenvalue factors of Gram matrices, each taken after scaling to a unit diagonal."""

from __future__ import annotations

import numpy as np

from cvxc.linalg.arrays import EPSILON, TINY, Floats, Ints, Sparse
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import Matrix

# A Gram matrix squares the condition number. With Cholesky pivots above this it keeps six digits, which one step of
# refinement doubles.
_LEAST_PIVOT = 1e-5
_DENSE_ROW = 10  # A row with this many times the usual entries would widen any band.
_ROWS_AT_ONCE = 20_000  # A slice this tall keeps LAPACK at full speed, and the copy small beside tall data.


def is_well_conditioned(gram: Floats) -> bool:
    """Whether a Gram matrix can stand for its rows. Zero columns do not count against it."""
    roots = np.sqrt(gram.diagonal())
    live = np.flatnonzero(roots)
    try:
        return bool((np.linalg.cholesky(gram[live][:, live]).diagonal() > _LEAST_PIVOT * roots[live]).all())
    except np.linalg.LinAlgError:
        return False


def triangular_factor(A: LinearMap, weights: Floats) -> Matrix:
    """R with R'R = A'·diag(weights)·A, by QR of a slice of rows at a time."""
    used = A.used_columns
    factor: Floats = np.empty((0, len(used)))
    for at in range(0, A.shape[0], _ROWS_AT_ONCE):
        rows = np.arange(at, min(at + _ROWS_AT_ONCE, A.shape[0]))
        part = np.sqrt(weights[rows, None]) * A.take(rows).explicit().to_dense(used)
        factor = np.linalg.qr(np.vstack([factor, part]), "r")  # type: ignore[assignment]  # The stub ignores "r".
    return Matrix((len(factor), A.shape[1]), factor, used)


def semidefinite_factor(matrix: Floats) -> Floats:
    """F with F'F equal to a positive semidefinite matrix, less the eigenvalues that are only rounding."""
    units = np.sqrt(matrix.diagonal().clip(min=TINY))
    values, vectors = np.linalg.eigh(matrix / units / units[:, None])
    live = values > 8 * EPSILON * values[-1:]  # LAPACK finds eigenvalues to a few ε of the largest.
    factor: Floats = (vectors[:, live] * np.sqrt(values[live])).T * units
    return factor


def pivot_rows(basis: Floats) -> Ints:
    """As many rows as there are orthonormal columns, and as independent as a pivoted QR factorisation finds them."""
    rest, chosen = basis.copy(), []
    for _ in range(basis.shape[1]):
        chosen.append(at := (rest**2).sum(axis=1).argmax())
        rest -= np.outer(rest @ rest[at], rest[at] / (rest[at] @ rest[at]))
    return np.array(chosen, np.intp)


def fill_bound(symmetric: Sparse) -> float:
    """The entries of a Cholesky factor, at most, in a simple order: the dense rows last, and the rest within a band."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    if not len(degrees := np.diff(symmetric.indptr)):
        return 0.0
    rest = np.flatnonzero(degrees <= _DENSE_ROW * degrees.mean())
    graph = symmetric[rest][:, rest]
    places = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
    firsts = places.copy()
    np.minimum.at(firsts, np.repeat(np.arange(len(rest)), np.diff(graph.indptr)), places[graph.indices])
    return float((places - firsts + 1).sum() + (len(degrees) - len(rest)) * len(degrees))


def solve_by_cholesky(upper: Floats, rhs: Floats) -> Floats:
    """Solves U'Ux = rhs. NumPy has no triangular solve, and SciPy's is imported late since it slows every start."""
    from scipy.linalg.blas import dtrsv

    return dtrsv(upper, dtrsv(upper, rhs, trans=1)) if len(rhs) else rhs
