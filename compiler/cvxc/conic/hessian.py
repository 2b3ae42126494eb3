"""Hessians that are diagonal less one rank-one matrix for each group of rows, as that of log-sum-exp is."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxc.linalg.arrays import Array, ratio
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import Matrix, add


class Hessian(NamedTuple):
    """diag(curvatures) − Σ vv', where each v is a row of `low_rank` and acts on one group."""

    curvatures: Array
    low_rank: Array | None = None

    def weighted(self, weights: Array) -> Hessian:
        if self.low_rank is None:
            return Hessian(weights * self.curvatures)
        return Hessian(weights * self.curvatures, self.low_rank * np.sqrt(weights).reshape(self.low_rank.shape))

    @property
    def diagonal(self) -> Array:
        return self.curvatures if self.low_rank is None else (self.curvatures - self.low_rank.ravel() ** 2).clip(min=0)

    def __matmul__(self, change: Array) -> Array:
        if (v := self.low_rank) is None:
            return self.curvatures * change
        return self.curvatures * change - (v * np.einsum("ij,ij->i", v, change.reshape(v.shape))[:, None]).ravel()

    def gram(self, A: LinearMap) -> Array:
        """A'HA on the used columns of A."""
        if self.low_rank is None:
            return A.gram(self.curvatures)
        sums = _group_sums(A, self.low_rank).to_dense(A.used_columns)
        return A.gram(self.curvatures) - sums.T @ sums

    def squares(self, A: LinearMap) -> tuple[LinearMap, Array]:
        """Rows B and weights w with B'·diag(w)·B = A'HA. Each row of B mixes all the rows of its group."""
        if (v := self.low_rank) is None:
            live = np.flatnonzero(self.curvatures)
            return A if len(live) == A.shape[0] else A.take(live), self.curvatures[live]
        # D − vv' = (I − αuv')'D(I − αuv') for u = D⁻¹v and α = 1/(1 + √(1 − u'v)).
        u = ratio(v, self.curvatures.reshape(v.shape))
        u /= 1 + np.sqrt((1 - (u * v).sum(axis=1, keepdims=True)).clip(min=0))
        mixed = _group_sums(A, v).take(np.arange(v.size) // v.shape[1]).scaled(-u.ravel())
        return Hessian(self.curvatures).squares(add([A.explicit(), mixed]).compacted())


def _group_sums(A: LinearMap, v: Array) -> Matrix:
    return A.explicit().scaled(v.ravel()).summed(np.arange(v.size) // v.shape[1], len(v))
