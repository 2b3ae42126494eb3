"""The size that a number could have had, for numbers that are zero at the optimum and come out as noise.

A test relative to a row's own terms fails where all of them are noise. Such a row has no constant, so it takes its
size from its variables, and they take theirs from the nearest rows that have one. Sizes spread only through shared
variables, so a large number elsewhere loosens nothing, and they change with the units as the numbers themselves do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvxc.arrays import Array, ratio

Map = Callable[[Array], Array]


class Natural(NamedTuple):
    unknowns: Array
    rows: Array


def natural_sizes(
    magnitude: Map, largest_in_columns: Map, unknowns: Array, sizes: Array, anchored: Array, loose: Array, caps: Array
) -> Natural:
    """The same serves the dual, with rows and columns exchanged.

    `sizes` are the rows' own. `anchored` rows have a constant; the `loose` among them are far from binding, and count
    last. `caps` is the size at which each unknown would show in the objective, or zero.
    """
    known, natural = np.where(anchored & ~loose, sizes, 0), np.zeros(len(unknowns))
    for turn in range(5):
        if turn == 3:
            known = np.where(anchored, sizes, known)
        least = _inverse(largest_in_columns(_inverse(known)))
        natural = np.where(natural > 0, natural, np.where(least > 0, least, caps))
        reach = magnitude(np.maximum(natural, unknowns) * (natural > 0))
        known = np.where((known > 0) | anchored, known, reach)
        if natural.all():
            break
    natural = np.maximum(natural, unknowns)
    # A row whose weight lies with unknowns at their full size is no noise, whatever else it holds.
    alive = ratio(magnitude(unknowns * ratio(unknowns, natural)), sizes)
    rows = np.where(sizes > 0, np.minimum(reach, ratio(sizes, alive)), reach)
    return Natural(natural, np.where(anchored, 0, rows))


def _inverse(sizes: Array) -> Array:
    return np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 1e-300)
