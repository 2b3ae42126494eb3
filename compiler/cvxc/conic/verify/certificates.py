"""A Farkas certificate proves that a program is infeasible, and a ray that a feasible one is unbounded.

As with a point, the linear conditions are held to rounding. A member that is ε outside a curved cone may be √ε from
any member that serves, so each proof must also hold by that margin.
"""

from __future__ import annotations

import numpy as np

from cvxc.conic.program import Program, Rows
from cvxc.conic.proposals import Feasibility
from cvxc.conic.verify.residuals import column_rounding, complementarity, infeasibility
from cvxc.conic.verify.tolerances import HELD_ROWS, INTERIOR_POINT, OUTSIDE, ROUNDING
from cvxc.linalg.arrays import EPSILON, Floats, ratio
from cvxc.linalg.extended import accurate_product
from cvxc.linalg.matrix import Matrix, stack


def farkas_certificate(program: Program, multipliers: Floats) -> tuple[Floats, float] | None:
    """The multipliers, if they add the constraints up to 0 > 0: with A'y = 0, b'y > 0 and −y in the dual cones.

    They come with the share of the constants that b'y is.
    """
    feasibility = Feasibility(program)
    rows = feasibility.program.rows
    dual = complementarity(rows, rows.b, multipliers[feasibility.kept])
    share = float(ratio(rows.b @ dual.y, dual.scales @ np.abs(rows.b))) - np.sqrt(dual.outside)
    if dual.outside > OUTSIDE or not share > HELD_ROWS * ROUNDING:
        return None
    cancels = np.abs(rows.adjoint(dual.y)) <= column_rounding(rows) * rows.adjoint_magnitude(dual.scales)
    is_sound = cancels.all() and not _is_swamped(rows, dual.y)
    return (feasibility.dual(dual.y, 0.0), share) if is_sound else None


def _is_swamped(rows: Rows, y: Floats) -> bool:
    """Huge multipliers of rows without a constant, which oppose each other, would let any column cancel to rounding."""
    forces, has_constant = np.abs(y) * rows.norms, rows.has_constant
    allowed = INTERIOR_POINT * forces[has_constant].sum()
    if not allowed or EPSILON * forces.sum() <= allowed:
        return False
    A = stack([block.A.explicit() for block in rows.blocks]).stored()
    return bool(np.abs(accurate_product(A.T, y)).max() > allowed)


def final_slope(program: Program, direction: Floats) -> tuple[float, float]:
    """The objective's recession function, which is its slope far out along a direction, and that slope's uncertainty.

    The slope is infinite if the direction leaves the feasible set or meets curvature.
    """
    return _final_slope(program, direction)[:2]


def _final_slope(program: Program, direction: Floats) -> tuple[float, float, float]:
    """The third number is the share by which the direction's entries may be off."""
    rows, lengths, P = program.rows, np.abs(direction), program.P
    changes, sizes = rows @ direction, rows.magnitude(lengths)
    cleaned = np.where(np.abs(changes) > ROUNDING * sizes, changes, 0)
    outside = np.minimum(*(infeasibility(rows, one, ROUNDING * sizes, OUTSIDE) for one in (changes, cleaned)))
    # Curvature is of second order in the direction's error, so a weak one still counts.
    bends = P is not None and direction @ (P @ direction) > 8 * EPSILON * (lengths @ Matrix.of(P).magnitude(lengths))
    if bends or not outside.max(initial=0) <= OUTSIDE:
        return np.inf, 0.0, 0.0
    slopes = np.zeros(len(rows))
    for block, part in rows.parts:
        if not block.function.is_indicator:
            slopes[part] = block.weights * block.function.recession(cleaned[part])
    if np.isinf(slopes).any():
        return np.inf, 0.0, 0.0
    share = ROUNDING + np.sqrt(outside[~rows.is_polyhedral].max(initial=0))
    size = np.abs(program.c) @ lengths + np.abs(slopes) @ sizes
    return float(program.c @ direction + slopes @ cleaned), float(share * size), float(share)


def is_improving_ray(program: Program, direction: Floats) -> bool:
    slope, uncertainty, share = _final_slope(program, direction)
    costs = np.abs(program.c * direction)
    if not slope < -uncertainty - HELD_ROWS * ROUNDING * costs.sum():
        return False
    # An entry that is lost in the rounding of every row that it stands in may be what breaks those rows.
    rows, lengths = program.rows, np.abs(direction)
    sizes = rows.magnitude(lengths)
    noise = np.where(rows.is_conic | rows.is_confined, max(np.sqrt(ROUNDING), share), ROUNDING)
    shares = lengths * rows.largest_in_columns(ratio(1.0 * (sizes > 0), noise * sizes))
    return slope < -uncertainty - float(costs[(shares > 0) & (shares < HELD_ROWS)].sum())
