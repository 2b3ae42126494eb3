"""Dense factors of a KKT matrix [H, E'; E, 0]: from H, or from the rows of its squares if H would lose digits."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.program import Program
from cvxc.linalg.arrays import Floats, as_dense, finite, scale_both_sides
from cvxc.linalg.equilibration import inverse_roots, kkt_units
from cvxc.linalg.factorisations import solve_by_cholesky
from cvxc.linalg.linear_map import LinearMap

_TINY_SYSTEM = 100  # Up to this side, factoring again costs less than keeping a factor.
_REGULARISATION = 1e-11  # Dependent equalities then cost five digits, which refinement wins back.
_LEAST_PIVOT = 1e-2  # With Cholesky pivots above this, one solve has twelve digits.
_RANK = 1e-13  # A singular value below this share of the largest is rounding. NIST's Filip needs 1e-10 to count.


def hessian_of(program: Program) -> Floats:
    H = np.zeros((program.columns,) * 2) if program.P is None else as_dense(program.P)
    for function, block, _ in program.rows.smooth_terms():
        H, used = H.copy(), block.A.used_columns
        # With the block's own weights, its map may remember the Gram matrix.
        gram = (
            2 * block.A.gram(block.weights) if function is SQUARED else function.derivatives(block.b)[1].gram(block.A)
        )
        H[np.s_[:] if len(used) == len(H) else np.ix_(used, used)] += gram
    return H


class Equilibrated:
    """The KKT matrix, equilibrated, regularised and factored.

    NumPy does the factoring. SciPy has a pool of BLAS threads of its own, and the two pools slow each other badly.
    """

    def __init__(self, H: Floats, E: Floats, x: Floats, y: Floats) -> None:
        self._units, n = kkt_units(H.diagonal().clip(min=0), E, x, y), len(H)
        K = np.block([[H, E.T], [E, np.zeros((len(E),) * 2)]]) if len(E) else H
        K = scale_both_sides(K, self._units, self._units)
        diagonal = np.einsum("ii->i", K)
        self.needs_refinement = True
        self._solve: Callable[[Floats], Floats] = partial(np.linalg.solve, K)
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

    def __call__(self, rhs: Floats) -> Floats:
        return self._units * self._solve(self._units * rhs)


class Whitened:
    """The same in variables that make the squares' rows orthonormal, where a Gram matrix would lose half the digits."""

    needs_refinement = True

    def __init__(self, squares: list[tuple[LinearMap, Floats]], E: Floats, y: Floats) -> None:
        rows = np.concatenate([np.sqrt(curvatures)[:, None] * A.explicit().to_dense() for A, curvatures in squares])
        units = inverse_roots((rows**2).sum(axis=0))
        _, values, vectors = np.linalg.svd(finite(rows * units), full_matrices=len(rows) < len(units) and len(E) > 0)
        values = np.pad(values, (0, len(vectors) - len(values)))
        live = values > _RANK * values.max(initial=0)
        self._change = units[:, None] * vectors.T / np.where(live, values, 1)
        if not len(E):  # Nothing else cares about the flat directions, so they are left alone.
            self._change, live = self._change[:, live], live[live]
        self._inner = Equilibrated(np.diag(live.astype(float)), E @ self._change, np.zeros(len(live)), y)

    def __call__(self, rhs: Floats) -> Floats:
        n, k = self._change.shape
        step = self._inner(np.concatenate([rhs[:n] @ self._change, rhs[n:]]))
        return np.concatenate([self._change @ step[:k], step[k:]])


class Compressed:
    """Many more equalities than columns, as at a vertex full of ties, are replaced by their triangular factor."""

    needs_refinement = True

    def __init__(self, H: Floats, E: Floats, x: Floats) -> None:
        units = inverse_roots((E**2).sum(axis=1))[:, None]
        Q, R = np.linalg.qr(units * E)
        self._basis, self._inner = units * Q, Equilibrated(H, R, x, np.zeros(len(R)))

    def __call__(self, rhs: Floats) -> Floats:
        count = self._basis.shape[1]
        step = self._inner(np.concatenate([rhs[:count], rhs[count:] @ self._basis]))
        return np.concatenate([step[:count], self._basis @ step[count:]])
