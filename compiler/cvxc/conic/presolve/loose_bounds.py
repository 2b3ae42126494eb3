"""A loose bound is left out until it is violated, since an interior point would start halfway to it.

A huge weight on a kink is a loose bound on its multipliers, and is likewise made smaller.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvxc.conic.functions.protocol import ABOVE, WORKING
from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.program import Program
from cvxc.linalg.arrays import ratio

# A bound is loose if it is this far from the origin, and this many times farther than every row that is not loose.
# Clarabel copes with nearer ones, and a wrong guess costs a second solve.
_FAR, _GAP = 1e5, 1e3


def without_loose_bounds(program: Program) -> Iterator[Restriction]:
    """There is a relaxation for each gap in the rows' distances from the origin. The first leaves out the most."""
    rows = program.rows
    if not (is_candidate := rows.is_inequality & (rows.b >= _FAR)).any():
        return
    distances = np.where(rows.norms > 0, ratio(np.abs(rows.b), rows.norms), 0)
    is_candidate &= distances >= _FAR
    levels = np.append(distances[~is_candidate].max(initial=0) or 1.0, np.sort(distances[is_candidate]))
    levels = np.maximum.accumulate(levels)
    for level in levels[:-1][levels[1:] >= _GAP * levels[:-1]]:
        relaxation = Restriction(program, np.where(is_candidate & (distances > level), ABOVE, WORKING))
        relaxation.program = replace(relaxation.program, offset=program.offset)
        yield relaxation


def with_lighter_kinks(program: Program) -> Program | None:
    """A penalty that holds its rows at their kinks does so at any large weight, and a huge one drowns all the rest."""
    rows = program.rows
    is_kink = rows.is_polyhedral & ~rows.is_constraint
    forces = rows.each(lambda block: block.weights) * rows.norms * ~rows.is_constraint
    heaviest = forces[is_kink].max(initial=0)
    is_heavy = is_kink & (_GAP * forces > heaviest)
    rest = forces[~is_heavy].sum() + np.abs(program.c).sum()
    if not 0 < _FAR * rest < heaviest:
        return None
    factors = np.where(is_heavy, _GAP * rest / heaviest, 1.0)
    return program.with_blocks([replace(block, weights=block.weights * factors[part]) for block, part in rows.parts])
