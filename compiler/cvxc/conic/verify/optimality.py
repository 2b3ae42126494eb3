"""A point is optimal by weak duality: it is feasible, its multipliers are dual feasible, and the gap is small.

Multipliers y in the range of ∂F with Px + c + A'y = 0 bound the objective from below, at every feasible point. The
point's own objective exceeds that bound by the sum of the functions' Fenchel–Young gaps F(r) + F*(y) − y'r. The
equation is held to rounding, since its error would be multiplied by the unknown distance to the optimum. Only the gap,
and membership of a curved cone, have the user's tolerance.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxc.conic.program import Program
from cvxc.conic.proposals import Point
from cvxc.conic.verify.audit import Written, audit
from cvxc.conic.verify.residuals import column_sizes, complementarity, infeasibility, row_sizes, stationarity
from cvxc.conic.verify.tolerances import AUDIT_GAPS, ROUNDING, SWAMPED, ZERO_ON_CONES
from cvxc.linalg.arrays import TINY, Array


@dataclass(frozen=True)
class Verdict:
    """What the verifier found at a point. The three measures are relative."""

    point: Point
    objective: float
    violation: float
    stationarity: float
    gap: float
    rounding: float  # This much of the objective is uncertain, in absolute terms, when it is evaluated at the point.
    shortfall: float  # The objective is at most this far from the optimum, if the rest holds.
    worst_row: int | None  # It is None if the point is feasible.
    is_solution: bool  # It solves the program.
    is_optimal: bool  # The model as written agrees.


def verify(program: Program, point: Point, tolerance: float, written: Written | None = None) -> Verdict:
    rows, x = program.rows, point.x
    residuals, sizes = rows.at(x), row_sizes(rows, x)
    outside = infeasibility(rows, residuals, sizes, tolerance)

    dual = complementarity(rows, residuals, point.y if program.has_objective else np.zeros(len(rows)))
    columns = column_sizes(program, x, dual)
    dual_residual = stationarity(program, x, dual, columns)
    is_dual_feasible = dual_residual <= ROUNDING and dual.outside <= tolerance

    varying, dependence = program.objective(x, residuals), float(columns @ np.abs(x))
    objective = varying + program.offset
    rounding = ROUNDING * (dependence + float(dual.scales @ np.abs(rows.b)))
    # A large constant must not loosen the test, be it written as one or hidden in the loss of a far outlier.
    scale = min(abs(objective), abs(varying), dependence)
    # No interior point has a gap that is small beside an optimum of zero, so it is held to the cones' own products.
    at_zero = min(1.0, ZERO_ON_CONES * float(dual.scales @ np.abs(residuals * rows.is_conic)))
    allowed = tolerance * max(scale, at_zero) + rounding + _rounding_of_curved_terms(program, residuals, sizes)
    is_close = dual.gap <= min(allowed, max(SWAMPED, tolerance) * max(abs(objective), 1)) < np.inf

    is_feasible = bool(outside.max(initial=0) <= tolerance)
    is_optimal = is_solution = is_feasible and is_dual_feasible and bool(is_close)
    violations = np.zeros(0) if is_feasible else rows.violations(residuals, sizes)
    if is_solution and written:
        slack = AUDIT_GAPS * allowed + ROUNDING * abs(program.offset)
        is_optimal, objective, violations = audit(written, program, x, sizes, objective, slack, tolerance)
        outside = violations
    measures = violations.max(initial=0), max(dual_residual, dual.outside), tolerance * dual.gap / max(allowed, TINY)
    violation, off_balance, gap = np.nan_to_num(measures, nan=np.inf, posinf=np.inf).tolist()
    worst_row = None if outside.max(initial=0) <= tolerance else int((violations * (outside > tolerance)).argmax())
    point = point._replace(y=dual.y)
    return Verdict(
        point, objective, violation, off_balance, gap, rounding, dual.gap, worst_row, is_solution, is_optimal
    )


def _rounding_of_curved_terms(program: Program, residuals: Array, sizes: Array) -> float:
    """At an exact fit the multipliers vanish, and the rounding of the rows shows only in second order."""
    rows, total = program.rows, 0.0
    for function, block, part in rows.smooth_terms():
        if not function.is_asymptotic and not function.positive_domain:
            total += float(block.weights * function.derivatives(residuals[part])[1].curvatures @ sizes[part] ** 2)
    return ROUNDING**2 * total
