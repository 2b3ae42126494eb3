"""Sums over many overlapping sets, at a cost that follows the items and not the sizes of the sets.

The items are gathered into bundles, and each set is a weighted union of a few bundles.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cvxc.linalg.arrays import Floats, Ints, Sparse


@dataclass(frozen=True, eq=False)
class Sets:
    """Both matrices have positive entries, and no empty row or column."""

    bundles: Sparse  # It has a row for each bundle and a column for each item.
    unions: Sparse  # It has a row for each set and a column for each bundle.
    families: Ints  # Each item belongs to one, and no set has items of two.

    def log_sums(self, x: Floats) -> tuple[Floats, Sparse, Sparse]:
        """log Σ weight·exp(x) for each set; each bundle's share in a set; and each item's share in a bundle."""
        of_bundles, within = _log_sums(self.bundles, x)
        of_sets, between = _log_sums(self.unions, of_bundles)
        return of_sets, between, within

    def largest(self, ranks: Ints) -> Ints:
        return _reduced(np.maximum, self.unions, _reduced(np.maximum, self.bundles, ranks))

    def next_above(self, ranks: Ints) -> Ints:
        """For each item, the least rank above its own that is the largest of one of its sets; or else its own."""
        none, of_sets = len(ranks), self.largest(ranks)
        sets, bundles = self.unions.T.tocsr(), self.bundles.T.tocsr()
        least = _reduced(np.minimum, sets, of_sets)
        others = np.where(of_sets[sets.indices] > _spread(sets, least), of_sets[sets.indices], none)
        second = np.minimum.reduceat(others, sets.indptr[:-1])
        above = np.where(
            least[bundles.indices] > _spread(bundles, ranks), least[bundles.indices], second[bundles.indices]
        )
        found = np.minimum.reduceat(above, bundles.indptr[:-1])
        return np.where(found < none, found, ranks)


def _spread(matrix: Sparse, of_rows: Ints | Floats) -> Floats:
    return np.repeat(of_rows, np.diff(matrix.indptr))


def _reduced(combine: np.ufunc, matrix: Sparse, values: Ints) -> Ints:
    combined: Ints = combine.reduceat(values[matrix.indices], matrix.indptr[:-1])
    return combined


def _log_sums(weights: Sparse, x: Floats) -> tuple[Floats, Sparse]:
    entries, starts = x[weights.indices], weights.indptr[:-1]
    largest = np.maximum.reduceat(entries, starts)
    terms = weights.data * np.exp(entries - _spread(weights, largest))
    sums = np.add.reduceat(terms, starts)
    shares = sp.csr_array((terms / _spread(weights, sums), weights.indices, weights.indptr), weights.shape)
    return largest + np.log(sums), shares


def tree_cover(first: Ints, stop: Ints, leaves: int) -> tuple[Ints, Ints]:
    """The nodes of a binary tree that make up each range of leaves, as pairs of a range's number and a node.

    Leaf k is the node `leaves` + k, and the parent of a node is its half.
    """
    ranges, low, high = np.arange(len(first)), first + leaves, stop + leaves
    owners, nodes = [ranges[:0]], [ranges[:0]]
    while (is_open := low < high).any():
        ranges, low, high = ranges[is_open], low[is_open], high[is_open]
        for is_odd, node in ((low % 2 == 1, low), (high % 2 == 1, high - 1)):
            owners.append(ranges[is_odd])
            nodes.append(node[is_odd])
        low, high = (low + 1) // 2, high // 2
    return np.concatenate(owners), np.concatenate(nodes)
