"""An affine map x -> Ax + b is what an affine expression compiles to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvxc.linalg.arrays import Array, Sparse
from cvxc.linalg.matrix import Matrix, add, stack


class Affine(NamedTuple):
    """It has one row for each entry of a value."""

    A: Matrix
    b: Array

    def take(self, rows: Array) -> Affine:
        if len(rows) == len(self.b) and (len(rows) < 2 or (np.diff(rows) == 1).all()):
            return self
        return Affine(self.A.take(rows), self.b[rows])

    def scaled(self, factors: Array | float) -> Affine:
        if not isinstance(factors, np.ndarray) and factors == 1:
            return self
        return Affine(self.A.scaled(factors), self.b * factors)

    def premultiplied(self, left: Array | Sparse) -> Affine:
        return Affine(self.A.premultiplied(left), left @ self.b if self.b.any() else np.zeros(left.shape[0]))

    def summed(self, groups: Array, count: int) -> Affine:
        return Affine(self.A.summed(groups, count), np.bincount(groups, self.b, count).astype(float))

    @staticmethod
    def add(parts: Sequence[Affine]) -> Affine:
        return Affine(add([part.A for part in parts]), sum((part.b for part in parts[1:]), parts[0].b))

    @staticmethod
    def stack(parts: Sequence[Affine]) -> Affine:
        return Affine(stack([part.A for part in parts]), np.concatenate([part.b for part in parts]))
