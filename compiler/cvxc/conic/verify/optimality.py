"""A point is optimal by weak duality: it is feasible, its multipliers are dual feasible, and the gap is small.

Multipliers y in the range of ∂F with Px + c + A'y = 0 bound the objective from below, at every feasible point. The
point's own objective exceeds that bound by the sum of the functions' Fenchel–Young gaps F(r) + F*(y) − y'r. The
equation is held to rounding, since its error would be multiplied by the unknown distance to the optimum. Only the gap,
and membership of a curved cone, have the user's tolerance. Rounding grows with the proposal, so it is itself held to
that tolerance, beside scales that come from the data.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cvxc.conic.program import Program, Rows
from cvxc.conic.proposals import Point
from cvxc.conic.verify.audit import Written, audit
from cvxc.conic.verify.residuals import (
    column_rounding,
    column_sizes,
    complementarity,
    greatest_sizes,
    hidden_imbalance,
    hidden_violation,
    infeasibility,
    loses_a_term,
    noise_floor,
    row_rounding,
    row_sizes,
    unit_of_variables,
)
from cvxc.conic.verify.tolerances import (
    AUDIT_GAPS,
    BEYOND_THE_DATA,
    INTERIOR_POINT,
    LIKELY_ROUNDING,
    ROUNDING,
    SWAMPED,
    ZERO_ON_CONES,
)
from cvxc.linalg.arrays import TINY, Floats, is_whole, ratio


@dataclass(frozen=True)
class Verdict:
    """What the verifier found at a point. `violation`, `stationarity`, `gap` and `error` are relative."""

    point: Point
    objective: float
    violation: float
    stationarity: float
    gap: float
    shortfall: float  # This is the gap in the objective's own units.
    rounding: float  # The objective is uncertain by this much, when it is evaluated at the point.
    error: float  # Rounding may have moved the objective, a constraint or the multipliers by this share.
    worst_row: int | None  # A feasible point has no worst row.
    is_solution: bool  # The point solves a program whose data differ from the given ones only by rounding.
    agrees: bool  # The model as written has the same objective, and meets its constraints.
    is_optimal: bool  # Both hold, and the error is within the tolerance.


class _Primal(NamedTuple):
    residuals: Floats
    sizes: Floats
    rounding: Floats
    violations: Floats
    worst_row: int | None


def verify(
    program: Program, point: Point, tolerance: float, written: Written | None = None, *, lenient: bool = False
) -> Verdict:
    """If `lenient`, the linear conditions need only hold as well as an interior point meets them."""
    rows, x = program.rows, point.x

    # The point is feasible.
    primal = _primal(program, x, tolerance, lenient)
    residuals, sizes = primal.residuals, primal.sizes

    # The multipliers are dual feasible.
    is_tight = rows.is_constraint & rows.is_polyhedral & (np.abs(residuals) <= ROUNDING * sizes)
    dual = complementarity(rows, residuals * ~is_tight, point.y if program.has_objective else np.zeros(len(rows)))
    dual_residuals, columns = np.abs(program.gradient(x) + rows.adjoint(dual.y)), column_sizes(program, x, dual)
    beyond_rounding, reach = dual_residuals * (dual_residuals > ROUNDING * columns), np.abs(x)
    is_balanced = bool((dual_residuals <= column_rounding(rows) * columns).all())
    floor = 0 if is_balanced else noise_floor(program, dual.y)
    imbalance = _or_worst(ratio(dual_residuals, columns + floor).max(initial=0))
    if lenient and not is_balanced and imbalance <= (INTERIOR_POINT if rows.is_conic.any() else column_rounding(rows)):
        is_balanced = not loses_a_term(program, dual.y, beyond_rounding)
        # A slight slope is worth much where a far bound lets the point travel.
        reach = np.maximum(reach, _finite_unit(program) / BEYOND_THE_DATA)

    # The gap is small. No large constant may loosen this, be it written as one or hidden in the loss of an outlier.
    varying, dependence = program.objective(x, residuals), float(columns @ np.abs(x))
    objective, gap = varying + program.offset, dual.gap + float(beyond_rounding @ reach)
    if lenient:  # Such multipliers may miss the very direction in which the point has left its cone.
        gap += float(dual.scales @ (rows.violations(residuals, sizes) * sizes * rows.is_conic))
    at_zero = min(1.0, ZERO_ON_CONES * float(dual.scales @ np.abs(residuals * rows.is_conic)))
    rounding = ROUNDING * (abs(varying) + dependence + float(dual.scales @ np.abs(rows.b)))
    rounding += _rounding_of_curved_terms(program, residuals, sizes)
    size = min(abs(objective), abs(varying), dependence)
    allowed = tolerance * (max(size, at_zero) if size <= AUDIT_GAPS * gap else size) + rounding
    if (
        lenient
        and not dual.y.any()
        and abs(varying) <= (zero := ROUNDING * _scale_of_objective(program, at_least=False))
    ):
        allowed += zero
    is_close = gap <= min(allowed, max(SWAMPED, tolerance) * max(abs(objective), 1)) < np.inf
    is_solution = bool(primal.worst_row is None and is_balanced and dual.outside <= tolerance and is_close)

    # Rounding is within the tolerance.
    error = 0.0
    if is_solution:
        error = max(
            share_of_objective(program, max(gap, LIKELY_ROUNDING * rounding), objective, tolerance),
            hidden_violation(program, x, residuals, primal.rounding, tolerance),
            hidden_imbalance(program, x, dual.y),
        )

    violation = primal.violations.max(initial=0)
    measures = violation, max(imbalance, dual.outside), tolerance * gap / max(allowed, TINY), gap
    violation, imbalance, share, gap = map(_or_worst, measures)
    verdict = Verdict(
        point._replace(y=dual.y), objective, violation, imbalance, share, gap, rounding, error, primal.worst_row,
        is_solution, is_solution, is_solution and error <= tolerance,
    )  # fmt: skip
    return _audited(program, verdict, primal, allowed, tolerance, written) if is_solution and written else verdict


def _or_worst(measure: float) -> float:
    return math.inf if math.isnan(measure) else float(measure)


def carried_over(program: Program, inner: Verdict, point: Point, tolerance: float, written: Written | None) -> Verdict:
    """An equivalent program has given the bound, so the point need only be feasible here, and reach that objective."""
    primal = _primal(program, point.x, tolerance, lenient=True)
    error = max(inner.error, hidden_violation(program, point.x, primal.residuals, primal.rounding, tolerance))
    holds = inner.is_solution and primal.worst_row is None
    verdict = replace(
        inner, point=point, violation=float(primal.violations.max(initial=0)), error=error, worst_row=primal.worst_row,
        is_solution=holds, agrees=holds, is_optimal=holds and error <= tolerance,
    )  # fmt: skip
    allowed = tolerance * abs(inner.objective) + inner.shortfall + inner.rounding
    return _audited(program, verdict, primal, allowed, tolerance, written) if holds and written else verdict


def _primal(program: Program, x: Floats, tolerance: float, lenient: bool) -> _Primal:
    rows = program.rows
    residuals, sizes = rows.at(x), row_sizes(rows, x)
    rounding = row_rounding(rows, sizes)
    most = greatest_sizes(program) + rounding / tolerance if lenient or rows.is_conic.any() else np.inf
    if lenient:
        rounding = np.maximum(rounding, _last_digits(rows, residuals, sizes))
    is_broken = ~(infeasibility(rows, residuals, rounding, tolerance, most) <= tolerance)
    if not is_broken.any():
        return _Primal(residuals, sizes, rounding, np.zeros(len(rows)), None)
    # A row whose terms are all noise is broken by its whole size, so it is shown beside the point's own size.
    shown = sizes + ROUNDING / tolerance * rows.norms * np.abs(x).max(initial=1)
    violations = rows.violations(residuals, np.minimum(shown, most))
    return _Primal(residuals, sizes, rounding, violations, int((violations * is_broken).argmax()))


def _last_digits(rows: Rows, residuals: Floats, sizes: Floats) -> Floats:
    """Without curved cones only constants can be to blame, so other rows may be off by no more than theirs are."""
    allowed = INTERIOR_POINT * sizes
    if rows.is_conic.any():
        return allowed
    if is_whole(rows.b[rows.is_constraint]):
        return 0 * allowed
    has_constant = rows.is_constraint & rows.has_constant
    misses = ratio(np.where(rows.is_equality, np.abs(residuals), -residuals), rows.norms)[
        has_constant & (rows.norms > 0)
    ]
    return np.where(has_constant, allowed, np.minimum(allowed, rows.norms * misses.max(initial=0) / SWAMPED))


def _audited(
    program: Program, verdict: Verdict, primal: _Primal, allowed: float, tolerance: float, written: Written
) -> Verdict:
    x, slack = verdict.point.x, AUDIT_GAPS * allowed + ROUNDING * abs(program.offset)
    sizes = primal.sizes + primal.rounding / tolerance
    agrees, objective, violations, noise = audit(written, program, x, sizes, verdict.objective, slack, tolerance)
    error = verdict.error
    # The model's own formulas may cancel where its constants put the point, but not because the point has run off.
    if noise > slack and np.abs(x).max(initial=0) > BEYOND_THE_DATA * _finite_unit(program):
        error = max(error, share_of_objective(program, LIKELY_ROUNDING * noise, objective, tolerance))
    return replace(
        verdict,
        objective=objective,
        violation=(violation := _or_worst(violations.max(initial=0))),
        rounding=max(verdict.rounding, noise),
        error=error,
        worst_row=int(violations.argmax()) if violation > tolerance else None,
        agrees=agrees,
        is_optimal=agrees and error <= tolerance,
    )


def share_of_objective(program: Program, amount: float, objective: float, tolerance: float) -> float:
    """Near an objective of zero, an amount is measured beside what the data make of the objective, up to one."""
    if amount <= tolerance * abs(objective):
        return amount / max(abs(objective), TINY)
    return amount / max(abs(objective), min(1.0, _scale_of_objective(program, at_least=True) or 1.0))


def _finite_unit(program: Program) -> float:
    return float(np.nan_to_num(unit_of_variables(program), posinf=1.0))


def _scale_of_objective(program: Program, *, at_least: bool) -> float:
    """How much the objective varies over the distances that the constants set: the longest, or else the shortest.

    A term that only approaches its least value has no scale at which that counts as reached.
    """
    rows = program.rows
    units = ratio(np.abs(rows.b), rows.norms)[(rows.b != 0) & (rows.norms > 0)]
    unit = _finite_unit(program) if at_least else units.min(initial=1.0)
    curvature = 0 if program.P is None else program.P.diagonal().sum()
    total = float((np.abs(program.c).sum() + curvature * unit) * unit)
    for block, part in rows.parts:
        if not at_least and getattr(block.function, "is_asymptotic", False):
            return 0.0
        if not block.function.is_indicator:
            values = block.function.value(rows.interior(np.abs(rows.b) + unit * rows.norms)[part])
            total += float(block.weights[:: block.function.dimension] @ np.abs(values))
    return float(np.nan_to_num(total, nan=np.inf if at_least else 0, posinf=np.inf if at_least else 0))


def _rounding_of_curved_terms(program: Program, residuals: Floats, sizes: Floats) -> float:
    """At an exact fit the multipliers vanish, and the rounding of the rows shows only in second order."""
    rows, total = program.rows, 0.0
    for function, block, part in rows.smooth_terms():
        if not function.is_asymptotic and not function.positive_domain:
            total += float(block.weights * function.derivatives(residuals[part])[1].curvatures @ sizes[part] ** 2)
    return ROUNDING**2 * total
