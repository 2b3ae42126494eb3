"""The map of X·W, for dense data X and a matrix of variables W, is kept as X for as long as it can be."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cvxc.base import limits
from cvxc.linalg.arrays import Floats, Ints, Mask, Sparse, as_dense, how_many, sums_by_group
from cvxc.linalg.matrix import SMALL, Matrix, add


class Kronecker(Matrix):
    """scales ⊙ vec(X·W) + rest·x, row by row, where W holds the entries of x at `places`, and zeros for −1.

    Whatever is not spelled out here reads `sparse`, which writes the whole matrix out.
    """

    is_implicit = True

    def __init__(self, X: Floats, places: Ints, rest: Matrix, scales: Floats | float = 1.0) -> None:
        self.X, self.places, self.rest, self.scales = X, places, rest, scales
        self.shape, self.columns, self.dense = rest.shape, np.empty(0, np.intp), np.empty((rest.shape[0], 0))
        self.latest = {}

    @cached_property
    def sparse(self) -> Sparse | None:  # type: ignore[override]
        limits.ENTRIES.check(self.X.size * self.places.shape[1])
        picks = Matrix.selection(self.places.ravel(), 0, self.shape[1], self.shape[1])
        product = picks.premultiplied(sp.kron(sp.csr_array(self.X), sp.eye_array(self.places.shape[1]), "csr"))
        return add([product.scaled(self.scales), self.rest]).to_sparse()

    @property
    def entries(self) -> int:
        return int(self.X.size * self.places.shape[1]) + self.rest.entries

    @cached_property
    def used_columns(self) -> Ints:
        return np.union1d(self.places[self.places >= 0], self.rest.used_columns)

    @cached_property
    def singletons(self) -> tuple[Ints, Floats]:
        return np.full(self.shape[0], -1), np.zeros(self.shape[0])

    @cached_property
    def longest_sums(self) -> tuple[int, int]:
        return self.X.shape[1] + self.rest.longest_sums[0], self.shape[0]

    def _forward(self, X: Floats, x: Floats, scales: Floats | float) -> Floats:
        product: Floats = (X @ np.append(x, 0.0)[self.places]).ravel()
        product *= scales
        return product

    def _backward(self, X: Floats, y: Floats) -> Floats:
        return sums_by_group(self.places.ravel() + 1, (y.reshape(len(X), -1).T @ X).T.ravel(), self.shape[1] + 1)[1:]

    def __matmul__(self, x: Floats) -> Floats:
        product = self._forward(self.X, x, self.scales)
        return product + self.rest @ x if self.rest.entries else product

    def adjoint(self, y: Floats) -> Floats:
        return self._backward(self.X, self.scales * y) + self.rest.adjoint(y)

    def magnitude(self, x: Floats) -> Floats:
        return self._forward(np.abs(self.X), x, np.abs(self.scales)) + self.rest.magnitude(x)

    def adjoint_magnitude(self, y: Floats) -> Floats:
        return self._backward(np.abs(self.X), np.abs(self.scales) * y) + self.rest.adjoint_magnitude(y)

    def adjoint_squares(self, y: Floats) -> Floats:
        return self._backward(self.X**2, self.scales**2 * y) + self.rest.adjoint_squares(y)

    def largest_in_rows(self, x: Floats) -> Floats:
        """The root of the mean square stands in for the largest, since it is one product."""
        typical = np.sqrt(self._forward(self.X**2, x**2, self.scales**2) / max(1, self.X.shape[1]))
        return np.maximum(typical, self.rest.largest_in_rows(x))

    def largest_in_columns(self, y: Floats) -> Floats:
        typical = np.sqrt(self._backward(self.X**2, (self.scales * y) ** 2) / len(self.X))
        return np.maximum(typical, self.rest.largest_in_columns(y))

    def scaled(self, factors: Floats | float) -> Matrix:
        return Kronecker(self.X, self.places, self.rest.scaled(factors), self.scales * factors)

    def plus(self, other: Matrix) -> Matrix:
        return Kronecker(self.X, self.places, add([self.rest, other]), self.scales)

    def take_columns(self, kept: Mask) -> Matrix:
        places = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[self.places]
        is_used = (places >= 0).any(axis=1)
        X = self.X if is_used.all() else self.X.compress(is_used, axis=1)
        return Kronecker(X, places[is_used], self.rest.take_columns(kept), self.scales)

    def premultiplied(self, left: Floats | Sparse) -> Matrix:
        return super().premultiplied(left) if left.shape[0] > 1 else Matrix.of(self.adjoint(as_dense(left)[0])[None, :])

    def summed(self, groups: Ints, count: int) -> Matrix:
        (rows, _), copies = self.X.shape, self.places.shape[1]
        if count == 1:
            return Matrix.of(self.adjoint(np.ones(self.shape[0]))[None, :])
        if count != rows or not np.array_equal(groups, np.arange(len(groups)) // copies) or not self._is_plain:
            return super().summed(groups, count)
        scales, order = np.broadcast_to(self.scales, self.shape[0]).reshape(rows, 1, copies), self.places.argsort(None)
        sums = (self.X[:, :, None] * scales).reshape(rows, -1)[:, order]
        return add([Matrix((rows, self.shape[1]), sums, self.places.ravel()[order]), self.rest.summed(groups, count)])

    @cached_property
    def _is_plain(self) -> bool:
        """Whether W holds each variable once, and the rest is on a few other columns, as intercepts are."""
        others = len(self.rest.used_columns)
        is_once = self.places.min(initial=0) >= 0 and len(self.used_columns) == self.places.size + others
        return bool(is_once and others <= 2 * self.places.shape[1])

    def _gram(self, weights: Floats) -> Floats:
        if not self._is_plain:
            return super()._gram(weights)
        used, by_copy = self.used_columns, (weights * self.scales**2).reshape(len(self.X), -1)
        gram = np.zeros((len(used), len(used)))
        for places, own in zip(np.searchsorted(used, self.places.T), by_copy.T, strict=True):
            gram[np.ix_(places, places)] = (self.X.T * own) @ self.X
        for column in self.rest.used_columns:
            at, image = np.searchsorted(used, column), self.rest @ (np.arange(self.shape[1]) == column).astype(float)
            gram[at] = gram[:, at] = self.adjoint(weights * image)[used]
        return gram

    def compacted(self) -> Matrix:
        return Kronecker(self.X, self.places, self.rest.compacted(), self.scales)

    def equals(self, other: object) -> bool:
        if not isinstance(other, Kronecker) or not self.rest.equals(other.rest):
            return False
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in ("X", "places", "scales"))


def implicit_product(X: Floats, operand: Matrix, copies: int) -> Kronecker | None:
    """X times the matrix whose entries are the rows of `operand`, if each is just a variable and X is mostly full."""
    columns, values = operand.singletons
    if not (values == 1).all() or 2 * how_many(X) < X.size:
        return None
    return Kronecker(X, columns.reshape(-1, copies), Matrix((len(X) * copies, operand.shape[1])))


def repeated_product(A: Matrix, copies: int) -> Kronecker | None:
    """The same map as X·W, if the rows of each group are one row of X on columns of their own, as from a loop."""
    if (
        A.is_implicit
        or A.entries <= SMALL
        or not 1 < copies < A.shape[0]
        or A.longest_sums[0] * copies > 2 * A.shape[1]
    ):
        return None
    parts = [A.take(np.arange(at, A.shape[0], copies)).compacted() for at in range(copies)]
    first = max(parts, key=lambda part: len(part.used_columns))
    if first.sparse is not None or 2 * how_many(first.dense) < first.dense.size:
        return None
    places = np.full((len(first.columns), copies), -1)
    for at, part in enumerate(parts):
        if part.entries:  # A class of reference has none.
            if part.sparse is not None or not np.array_equal(part.dense, first.dense):
                return None
            places[:, at] = part.columns
    return Kronecker(first.dense, places, Matrix(A.shape))
