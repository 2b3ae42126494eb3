"""Σ A'·diag(w)·A with very many columns, as beside fixed effects, is solved by conjugate gradients and never formed.

Each step costs what the rows cost. Sparse columns are scaled, and dense ones, which may be nearly dependent, whitened.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxc.linalg.arrays import Floats, Mask
from cvxc.linalg.linear_map import LinearMap

_MOST_STEPS = 2000  # Two-way effects take under ten steps if they are balanced, and hundreds if few rows link them.
_ACCURACY = 1e-11
_MOST_WHITENED = 3000  # An eigendecomposition of this side takes a few seconds.
_FLAT = 1e-13  # A curvature below this share is the rounding of a sum of squares.
_PRESENT = 1e-5  # A random vector has about 1 along a flat direction, and the solver's error leaves far less.


class Stalled(Exception):
    """The system is too ill-conditioned for so many steps, or has no solution."""


class NormalEquations:
    """Directions keep the `ties` at zero, and use only the `columns`. The sum has one sign, if not its weights."""

    def __init__(self, terms: Sequence[tuple[LinearMap, Floats]], columns: Mask, ties: Floats | None = None) -> None:
        diagonal = sum(A.adjoint_squares(weights) for A, weights in terms) * columns
        self._terms = [(A, weights if diagonal.sum() >= 0 else -weights) for A, weights in terms]
        self.is_used: Mask = (diagonal != 0) | (ties is not None and ties.any(axis=0))
        self.units: Floats = self.is_used / np.sqrt(np.where(diagonal != 0, np.abs(diagonal), 1))
        is_dense = np.zeros(len(columns), bool)
        for A, _ in terms:
            is_dense[A.dense_columns] = True
        # Wide data has fewer rows than columns, and so takes fewer steps than whitening would cost.
        most = min(_MOST_WHITENED, sum(A.shape[0] for A, _ in terms if len(A.dense_columns)))
        is_dense &= (diagonal != 0) & ((is_dense & columns).sum() <= most)
        self._dense, self._whitening = np.flatnonzero(is_dense), self._inverse_root(is_dense)
        self._held = np.empty((len(columns), 0))
        if ties is not None:
            held = np.column_stack([self._balanced(row) for row in ties])
            vectors, values, _ = np.linalg.svd(held / np.linalg.norm(held, axis=0).clip(min=_FLAT), full_matrices=False)
            self._held = vectors[:, values > np.sqrt(_FLAT)]

    def _inverse_root(self, is_dense: Mask) -> Floats:
        gram = np.zeros((is_dense.sum(),) * 2)
        for A, weights in self._terms if len(gram) else ():
            part = A if is_dense.all() else A.take_columns(is_dense)
            for sign in (1, -1):
                if (positive := (sign * weights).clip(min=0)).any():
                    gram[np.ix_(part.used_columns, part.used_columns)] += sign * part.gram(positive)
        values, vectors = np.linalg.eigh(gram * np.outer(self.units[is_dense], self.units[is_dense]))
        root: Floats = vectors / np.sqrt(np.where(values > _FLAT, values, 1))
        return root

    def _balanced(self, slope: Floats) -> Floats:
        slope = self.units * slope
        slope[self._dense] = slope[self._dense] @ self._whitening
        return slope

    def _free(self, u: Floats) -> Floats:
        free: Floats = self.is_used * u - self._held @ (u @ self._held)
        return free

    def direction(self, u: Floats) -> Floats:
        """From the balanced coordinates, which the other methods return."""
        u = u.copy()
        u[self._dense] = self._whitening @ u[self._dense]
        return self.units * u

    def slope(self, gradient: Floats) -> Floats:
        return self._free(self._balanced(gradient))

    def _product(self, u: Floats) -> Floats:
        x = self.direction(self._free(u))
        return self.slope(sum((A.adjoint(weights * (A @ x)) for A, weights in self._terms), np.zeros(len(x))))

    def solve(self, slope: Floats, floor: float = 0.0) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg

        operator = LinearOperator((len(slope),) * 2, self._product, dtype=float)
        found, has_failed = cg(operator, slope, rtol=_ACCURACY, atol=floor, maxiter=_MOST_STEPS)
        if has_failed or not np.isfinite(found).all():
            raise Stalled
        return self._free(found)

    @property
    def dimension(self) -> int:
        return int(self.is_used.sum()) - self._held.shape[1]

    def flat_direction(self, known: Sequence[Floats] = ()) -> Floats | None:
        """A random unit direction of no curvature, at right angles to the `known` ones, if there is any."""
        u = self._free(np.random.default_rng(len(known)).normal(size=len(self.units)))
        for _ in range(2):  # The second pass removes the error of the first, which may be large beside what it left.
            u = u - self.solve(self._product(u), _FLAT)
            for one in known:
                u -= (u @ one) * one
            if (length := np.linalg.norm(u)) < _PRESENT:
                return None
            u /= length
        return u if u @ self._product(u) < _FLAT else None
