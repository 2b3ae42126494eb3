"""A sum of log-sum-exps over sets that overlap but are not nested, as in a Cox model with late entry."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cvxc.conic.functions.hessian import Hessian
from cvxc.conic.functions.nested import LogSums
from cvxc.conic.functions.protocol import Complementarity, ConeForm, RecessionCone
from cvxc.linalg.arrays import TINY, Floats, Ints, Sparse
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import Matrix
from cvxc.linalg.sets import Sets

_FAR_BEHIND = 5  # A row that trails by this much may be running off. A wrong guess only makes a small program larger.


@dataclass(frozen=True)
class _Variances(Hessian):
    """The sum over the sets of the variance of a change, under the shares that its rows have."""

    between: Sparse
    within: Sparse
    leaders: Ints
    weight: float = 1.0

    @property
    def dimension(self) -> int:
        return len(self.curvatures)

    def weighted(self, weights: Floats) -> Hessian:
        return replace(self, curvatures=weights * self.curvatures, weight=self.weight * weights[0])

    def __matmul__(self, change: Floats) -> Floats:
        change = change - change[self.leaders]
        shared: Floats = self.between @ (self.within @ change) @ self.between @ self.within
        return self.curvatures * change - self.weight * shared

    def gram(self, A: LinearMap) -> Floats:
        rows = A.explicit().to_dense(A.used_columns)
        rows = rows - rows[self.leaders]  # A common shift then vanishes exactly, and a large mean costs no digits.
        means = self.between @ (self.within @ rows)
        gram: Floats = rows.T @ (self.curvatures[:, None] * rows) - self.weight * means.T @ means
        return gram

    def squares(self, A: LinearMap) -> tuple[LinearMap, Floats]:
        gram = self.gram(A)
        sizes = np.sqrt(gram.diagonal().clip(min=0))
        units = np.where(sizes > 0, sizes, 1)
        values, vectors = np.linalg.eigh(gram / np.outer(units, units))
        return Hessian(values.clip(min=0)).squares(Matrix((len(gram), A.shape[1]), vectors.T * sizes, A.used_columns))


class OverlappingSums(LogSums):
    def __init__(self, sets: Sets, form: Callable[[], ConeForm]) -> None:
        self._sets, self._form, self.dimension = sets, form, len(sets.families)
        _, first, families = np.unique(sets.families, return_index=True, return_inverse=True)
        self._leaders: Ints = first[families]

    def value(self, r: Floats) -> Floats:
        return np.array([self._sets.log_sums(r)[0].sum()])

    def leaders(self, count: int) -> Ints:
        return self._leaders

    def derivatives(self, r: Floats) -> tuple[Floats, Hessian]:
        _, between, within = self._sets.log_sums(r)
        gradient = between.sum(axis=0) @ within + TINY
        return gradient, _Variances(gradient, between, within, self._leaders)

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        """The conjugate has no closed form. The gradient leaves no gap, so it takes the multipliers' place."""
        y = weights * self.derivatives(r)[0]
        return Complementarity(y, y, 0.0)

    def recession(self, d: Floats) -> Floats:
        order = np.argsort(d)
        return np.bincount(order[self._sets.largest(order.argsort())], minlength=len(d)).astype(float)

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        """A row may fall behind the nearest row that leads one of its sets."""
        order = np.argsort(r)
        leaders = order[self._sets.next_above(order.argsort())]
        falls = r < r[leaders] - _FAR_BEHIND
        return RecessionCone(-1.0 * falls, self.recession(r), falls, leaders)
