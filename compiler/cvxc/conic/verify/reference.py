"""A reference magnitude is the size that a number could have had, if it is zero at the optimum and comes out as noise.

A test relative to a row's own terms fails where all of them are noise. Such a row has no constant, so it takes its
size from its variables, and they take theirs from the nearest rows that have one. Sizes spread only through shared
variables, so a large number elsewhere loosens nothing, and they change with the units as the numbers themselves do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvxc.linalg.arrays import Array, ratio

Map = Callable[[Array], Array]
_HOPS = 3  # from row to row, before the objective and then loose bounds are asked
_REAL_SHARE = 1e-4  # of the largest stake in the objective


class Reference(NamedTuple):
    unknowns: Array
    rows: Array


def reference_magnitudes(
    magnitude: Map, largest_in_columns: Map, unknowns: Array, sizes: Array, anchored: Array, loose: Array, caps: Array
) -> Reference:
    """The same serves the dual, with rows and columns exchanged.

    `sizes` are the rows' own. `anchored` rows have a constant, or are known not to be noise; the `loose` among them are
    far from binding, and count last. `caps` is the size at which each unknown would show in the objective, or zero.
    """
    known, reference = np.where(anchored & ~loose, sizes, 0), np.zeros(len(unknowns))
    for hop in range(2 * _HOPS):
        if hop == _HOPS:
            reference, known = _capped(reference, caps), np.where(anchored, sizes, known)
        else:
            reference = np.where(reference > 0, reference, _inverse(largest_in_columns(_inverse(known))))
        if is_complete := reference.all():
            reference = _capped(reference, caps)
        reach = magnitude(np.maximum(reference, unknowns) * (reference > 0))
        known = np.where((known > 0) | anchored, known, reach)
        if is_complete:
            break
    reference = np.maximum(reference, unknowns)
    # A row whose weight lies with unknowns at their full size is no noise, whatever else it holds.
    alive = ratio(magnitude(unknowns * ratio(unknowns, reference)), sizes)
    rows = np.where(sizes > 0, np.minimum(reach, ratio(sizes, alive**3)), reach)
    return Reference(reference, np.where(anchored, 0, rows))


def that_matter(stakes: Array, has_constant: Array) -> Array:
    """Which rows, or columns, carry a real share of the objective, and so cannot be noise; none, if all may be."""
    least = _REAL_SHARE * stakes.max(initial=0)
    return (stakes > least) & (stakes[has_constant].sum() > least)


def _capped(reference: Array, caps: Array) -> Array:
    return np.where((reference > 0) & (caps > 0), np.minimum(reference, caps), reference + caps)


def _inverse(sizes: Array) -> Array:
    return np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 1e-300)
