"""The Hessians of smooth terms: diagonal for a function of one row, and never written out for a function of several."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cvxc.linalg.arrays import EPSILON, Floats, ratio
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import Matrix, add


class Squares(NamedTuple):
    """Σ weights·(rows·x)². With `shifts`, each group of rows first moves along its row of them, as far as is best."""

    rows: LinearMap
    weights: Floats
    shifts: Floats | None = None


@dataclass(frozen=True)
class Hessian:
    """diag(curvatures). Where rows are coupled, the `curvatures` are no less than the diagonal."""

    curvatures: Floats

    @property
    def dimension(self) -> int:
        """How many rows in a run are coupled."""
        return 1

    @property
    def diagonal(self) -> Floats:
        return self.curvatures

    def weighted(self, weights: Floats) -> Hessian:
        return Hessian(weights * self.curvatures)

    def __matmul__(self, change: Floats) -> Floats:
        return self.curvatures * change

    def gram(self, A: LinearMap) -> Floats:
        """A'HA on the used columns of A."""
        return A.gram(self.curvatures)

    def squares(self, A: LinearMap) -> tuple[LinearMap, Floats]:
        """Rows B and weights w with B'·diag(w)·B = A'HA."""
        live = np.flatnonzero(self.curvatures)
        return A if len(live) == A.shape[0] else A.take(live), self.curvatures[live]

    def sparse_squares(self, A: LinearMap) -> Squares:
        return Squares(*self.squares(A))


@dataclass(frozen=True)
class LessRankOne(Hessian):
    """diag(curvatures) − Σ vv', where each v is a row of `vectors` and acts on one group, as for log-sum-exp."""

    vectors: Floats

    @property
    def dimension(self) -> int:
        return int(self.vectors.shape[1])

    @property
    def diagonal(self) -> Floats:
        return (self.curvatures - self.vectors.ravel() ** 2).clip(min=0)

    def weighted(self, weights: Floats) -> Hessian:
        if (weights == 1).all():
            return self
        return LessRankOne(weights * self.curvatures, self.vectors * np.sqrt(weights).reshape(self.vectors.shape))

    def __matmul__(self, change: Floats) -> Floats:
        v = self.vectors
        along: Floats = np.einsum("ij,ij->i", v, change.reshape(v.shape))
        return self.curvatures * change - (v * along[:, None]).ravel()

    def gram(self, A: LinearMap) -> Floats:
        sums = self._group_sums(A).to_dense(A.used_columns)
        return A.gram(self.curvatures) - sums.T @ sums

    def squares(self, A: LinearMap) -> tuple[LinearMap, Floats]:
        # D − vv' = (I − αuv')'D(I − αuv') for u = D⁻¹v and α = 1/(1 + √(1 − u'v)).
        v = self.vectors
        u = ratio(v, self.curvatures.reshape(v.shape))
        # The rest is zero for log-sum-exp, and a root would blow its rounding up.
        rest = 1 - (u * v).sum(axis=1, keepdims=True)
        u /= 1 + np.sqrt(rest * (rest > 100 * EPSILON))
        mixed = self._group_sums(A).take(np.arange(v.size) // v.shape[1]).scaled(-u.ravel())
        return super().squares(add([A.explicit(), mixed]).compacted())

    def sparse_squares(self, A: LinearMap) -> Squares:
        # r'(D − vv')r is the least value of (r − us)'D(r − us) + (1 − u'v)s², so no row need be mixed with another.
        return Squares(A, self.curvatures, ratio(self.vectors, self.curvatures.reshape(self.vectors.shape)))

    def _group_sums(self, A: LinearMap) -> Matrix:
        v = self.vectors
        return A.explicit().scaled(v.ravel()).summed(np.arange(v.size) // v.shape[1], len(v))


@dataclass(frozen=True)
class Factored(Hessian):
    """B'·diag(weights)·B, for a square B that mixes the rows of each group of `size`."""

    weights: Floats
    mix: Callable[[Floats], Floats]  # `mix` multiplies each column of a matrix by B.
    adjoint: Callable[[Floats], Floats]  # `adjoint` multiplies a vector by B'.
    size: int

    @property
    def dimension(self) -> int:
        return self.size

    def weighted(self, weights: Floats) -> Hessian:
        return replace(self, curvatures=weights * self.curvatures, weights=weights * self.weights)

    def __matmul__(self, change: Floats) -> Floats:
        return self.adjoint(self.weights * self.mix(change[:, None])[:, 0])

    def gram(self, A: LinearMap) -> Floats:
        B, weights = self.squares(A)
        return B.gram(weights)

    def squares(self, A: LinearMap) -> tuple[LinearMap, Floats]:
        mixed = self.mix(A.explicit().to_dense(A.used_columns))
        return Hessian(self.weights).squares(Matrix(A.shape, mixed, A.used_columns))
