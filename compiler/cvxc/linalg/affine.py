"""An affine map x -> Ax + b is what an affine expression compiles to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cvxc.linalg.arrays import Floats, Ints, Mask, Sparse, how_many
from cvxc.linalg.matrix import Matrix, add, stack

# A coefficient below this share of the terms that were added up to it is what rounding left of zero, as the intercept's
# is in z − mean(z). A few hundred ε cover an operand that is itself a long sum.
_RESIDUE = 1e-13


class Affine(NamedTuple):
    """The map A·x + b, with one row for each entry of a value."""

    A: Matrix
    b: Floats

    def take(self, rows: Ints) -> Affine:
        if len(rows) == len(self.b) and (len(rows) < 2 or (np.diff(rows) == 1).all()):
            return self
        return Affine(self.A.take(rows), self.b[rows])

    def scaled(self, factors: Floats | float) -> Affine:
        if not isinstance(factors, np.ndarray) and factors == 1:
            return self
        return Affine(self.A.scaled(factors), self.b * factors)

    def premultiplied(self, left: Floats | Sparse) -> Affine:
        A = self.A.premultiplied(left)
        if _has_sums_down_columns(self.A):
            A = _without_residues(A, lambda: abs(self.A).premultiplied(abs(left)))
        return Affine(A, left @ self.b if self.b.any() else np.zeros(left.shape[0]))

    def summed(self, groups: Ints, count: int) -> Affine:
        A = self.A.summed(groups, count)
        if _has_sums_down_columns(self.A):
            A = _without_residues(A, lambda: abs(self.A).summed(groups, count))
        return Affine(A, np.bincount(groups, self.b, count).astype(float))

    @staticmethod
    def add(parts: Sequence[Affine]) -> Affine:
        matrices = [part.A for part in parts if part.A.entries]
        A = add([part.A for part in parts])
        if len(matrices) > 1 and not A.is_implicit and _share_entries(matrices, A):
            A = _without_residues(A, lambda: add([abs(one) for one in matrices]))
        return Affine(A, sum((part.b for part in parts[1:]), parts[0].b))

    @staticmethod
    def stack(parts: Sequence[Affine]) -> Affine:
        return Affine(stack([part.A for part in parts]), np.concatenate([part.b for part in parts]))


def _has_sums_down_columns(A: Matrix) -> bool:
    """A variable's own map has one entry in each column, so a product with it adds nothing up."""
    if A.is_implicit:
        return False
    if A.sparse is None:
        return how_many(A.dense) > len(A.columns)
    return bool(A.dense.size) or A.entries > len(A.used_columns)


def _share_entries(parts: Sequence[Matrix], total: Matrix) -> bool:
    is_mixed = total.sparse is not None and np.isin(total.sparse.indices, total.columns).any()
    return bool(is_mixed) or total.entries < sum(part.entries for part in parts)


def _without_residues(A: Matrix, terms: Callable[[], Matrix]) -> Matrix:
    """`terms` makes the same sums of absolute values. Sums of whole numbers are exact, and so leave no residue."""

    def is_residue(values: Floats, sizes: Floats) -> Mask:
        is_tiny: Mask = (np.abs(values) < _RESIDUE * sizes) & (values != 0)
        return is_tiny & ((values % 1 != 0) | (sizes > 2.0**53)) if is_tiny.any() else is_tiny

    sizes = terms()
    if A.sparse is None and sizes.sparse is None and np.array_equal(A.columns, sizes.columns):
        found = is_residue(A.dense, sizes.dense)
        return Matrix(A.shape, np.where(found, 0.0, A.dense), A.columns) if found.any() else A
    whole, largest = A.to_sparse(), sizes.to_sparse()
    if not is_residue(whole.data, largest.data.max(initial=0) + np.zeros(1)).any():
        return A
    whole = whole.tocoo(copy=True)
    whole.data[is_residue(whole.data, largest[whole.row, whole.col])] = 0
    return Matrix.of(whole).compacted()
