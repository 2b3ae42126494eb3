"""A point is verified by the KKT conditions: primal residuals by row, dual residuals by column, and the duality gap.

It passes if it is optimal for data changed by about the tolerance, in each row and each column by itself, and if its
gap, added up from nonnegative parts, is that small beside the objective.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxc.conic.function import Complementarity
from cvxc.conic.kkt.system import solve_kkt
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point
from cvxc.conic.run import LimitReached, Run
from cvxc.conic.terms import SQUARED
from cvxc.conic.verify.audit import Written, audit
from cvxc.conic.verify.reference import Reference, reference_magnitudes, that_matter
from cvxc.conic.verify.residuals import Residuals
from cvxc.conic.verify.tolerances import AUDIT_GAPS, FLATTEST, NOISE, ROUNDING, on_cones
from cvxc.linalg.arrays import EPSILON, TINY, Array, ratio, submatrix
from cvxc.linalg.matrix import Matrix

_MOST_FREE = 3000  # columns of the Newton step; with more, only steps along the axes are tried


@dataclass(frozen=True)
class Verdict:
    """Each measure is relative. `error` is the worst of them, as a multiple of its own limit."""

    point: Point
    objective: float
    violation: float
    stationarity: float
    gap: float
    error: float
    worst_row: int | None
    audited: bool  # The model as written agrees.
    tolerance: float
    near_zero: bool = False  # The gap is small only beside the terms that cancel in an objective of about zero.

    @property
    def is_optimal(self) -> bool:
        return self.error <= 1 and self.audited


def verify(program: Program, point: Point, run: Run, written: Written | None = None) -> Verdict:
    at = Residuals(program, point.x)
    verdict = _Check(at, point, run, written, with_floors=False).verdict()
    return verdict if verdict.is_optimal else _Check(at, point, run, written, with_floors=True).verdict()


class _Check:
    """`with_floors`, rows and columns that hold only noise are measured against their reference magnitudes."""

    def __init__(self, at: Residuals, point: Point, run: Run, written: Written | None, *, with_floors: bool) -> None:
        self.at, self.point, self.program, self.rows = at, point, at.program, at.program.rows
        self.run, self.written, self.with_floors = run, written, with_floors
        nothing = Reference(np.zeros(len(point.x)), np.zeros(len(point.y)))
        self.reference = at.reference(point.y) if with_floors else nothing
        # A term that only ever falls has a tiny slope far out, which is no noise but a sign that there is no optimum.
        floors = NOISE * self.reference.rows
        self.is_monotone = self.rows.on_smooth([np.float64(f.is_asymptotic) for f, _, _ in self.rows.smooth_terms()])
        self.floors = np.where(self.is_monotone * (floors * np.abs(at.gradient) < at.scale), 0, floors)
        self.sizes = at.sizes + self.floors
        self.is_curved = bool(self.rows.is_conic.any() or self.rows.is_confined.any())
        self.looser = on_cones(run.tolerance) if self.is_curved else run.tolerance
        self.dual = self._complementarity(point.y)

    def _complementarity(self, y: Array) -> Complementarity:
        program, rows = self.program, self.rows
        if not program.c.any() and program.P is None and rows.is_constraint.all():
            y = np.zeros(len(rows))
        fitted, scales, idle, gap, outside = np.empty(len(y)), np.empty(len(y)), np.empty(len(y)), 0.0, 0.0
        for block, part in rows.parts:
            given = self.at.values[part], y[part], block.weights, self.sizes[part], self.looser
            one = block.function.complementarity(*given)
            fitted[part], scales[part], idle[part] = one.y, one.scales, one.idle
            gap, outside = gap + one.gap, max(outside, one.outside)
        return Complementarity(fitted, scales, gap, idle, outside)

    def verdict(self) -> Verdict:
        program, at, dual, tolerance = self.program, self.at, self.dual, self.run.tolerance
        violations = self.rows.violations(at.values, self.sizes)
        residual, scales = np.abs(program.gradient(at.x) + self.rows.adjoint(dual.y)), self._scales(dual.scales)
        excess = self._beyond_rounding(residual, scales)
        strict, stationarity = self._stationarity(excess, scales)

        total = at.objective + program.offset
        objective = min(abs(at.objective), abs(total))
        cancelling = float(scales @ np.abs(at.x) + dual.scales @ np.abs(self.rows.b))
        allowed = tolerance * objective + ROUNDING * cancelling
        allowed += 10 * float(at.curvatures @ (ROUNDING * at.sizes) ** 2)
        gap = dual.gap + float(excess @ np.abs(at.x))
        gap += self._decrement(residual, allowed) if gap <= allowed else 0
        gap = max(gap, allowed / tolerance) if self._cost_is_lost() else gap
        # Judged without floors, which would pass a point on its way to a bound of zero that is never attained.
        almost_nothing = 1e-2 * tolerance * cancelling if self.is_curved and strict <= self.looser else 0.0
        if near_zero := allowed < gap and max(gap, objective) <= almost_nothing:
            allowed = almost_nothing

        measures = [violations.max(initial=0), max(stationarity, dual.outside), tolerance * gap / max(allowed, TINY)]
        violation, stationarity, gap = np.nan_to_num(measures, nan=np.inf, posinf=np.inf).tolist()
        error, audited = max(violation / tolerance, stationarity / self.looser, gap / tolerance), True
        if error <= 1 and self.written:
            allowed = AUDIT_GAPS * allowed + ROUNDING * abs(program.offset)
            found = audit(self.written, program, at.x, self.sizes, total, allowed, tolerance)
            audited, total, violations = found or (False, np.nan, violations)
            violation = max(violation, float(violations.max(initial=0))) if np.isfinite(total) else 1.0
            error = max(error, violation / tolerance)
        worst = int(violations.argmax()) if violations.max(initial=0) > tolerance else None
        point = self.point._replace(y=dual.y)
        return Verdict(point, total, violation, stationarity, gap, error, worst, audited, tolerance, near_zero)

    def _cost_is_lost(self) -> bool:
        """Far enough out along a flat direction of P, its rounding can balance any linear cost."""
        program, x = self.program, np.abs(self.at.x)
        gain = -float(program.c @ self.at.x)
        if program.P is None or program.centre is not None or gain <= abs(self.at.objective) / 2:
            return False
        return bool(EPSILON * x @ Matrix.of(program.P).magnitude(x) > 1e-3 * gain)

    def _beyond_rounding(self, residual: Array, scales: Array) -> Array:
        """Rounding in a row reaches its multiplier through the curvature."""
        if not self.at.curvatures.any() or (residual <= 1e-4 * self.run.tolerance * scales).all():
            return residual
        noise = ROUNDING * self.at.sizes + 1e-3 * self.run.tolerance * self.floors
        return np.maximum(residual - self.rows.adjoint_magnitude(self.at.curvatures * noise), 0)

    def _stationarity(self, excess: Array, scales: Array) -> tuple[float, float]:
        """The worst column, beside its own terms and beside its reference magnitude."""
        if np.any(self.dual.idle > 1e-3 * self.run.tolerance * self.dual.scales):
            excess = excess + self.rows.adjoint_magnitude(self.dual.idle)
        strict = float(ratio(excess, scales).max(initial=0))
        if strict <= self.looser or not self.with_floors:
            return strict, strict
        # A smooth term at its minimum has no slope, but a small change in its data would give it one.
        at_rest = np.where(self.is_monotone, 0, NOISE * self.at.curvatures * self.at.sizes)
        floors = self._column_floors(scales) + self.rows.adjoint_magnitude(at_rest)
        return strict, float(ratio(excess, scales + floors).max(initial=0))

    def _scales(self, multipliers: Array) -> Array:
        """For each column, the sum of the absolute values of the terms that must cancel there."""
        scales, P = np.abs(self.program.c) + self.rows.adjoint_magnitude(multipliers), self.program.P
        return scales if P is None else scales + Matrix.of(P).magnitude(np.abs(self.at.x))

    def _column_floors(self, scales: Array) -> Array:
        P, at = self.program.P, self.at
        has_cost = self._scales(np.abs(self.dual.y) * ~self.rows.is_constraint) > 0
        anchored = has_cost | that_matter(scales * np.abs(at.x), has_cost)
        sizes = np.maximum(at.sizes, self.reference.rows)
        caps = np.where(sizes > 0, ratio(np.array(at.scale), sizes), 0)
        given = self.rows.adjoint_magnitude, self.rows.largest_in_rows, self.dual.scales, scales
        floors = NOISE * reference_magnitudes(*given, anchored, np.zeros_like(anchored), caps).rows
        return floors if P is None else floors + 1e-3 * NOISE * P.diagonal() * self.reference.unknowns

    def _decrement(self, residual: Array, allowed: float) -> float:
        """The Newton decrement in the columns that only smooth terms hold.

        On ill-conditioned data a point without one correct digit can pass every test that goes column by column.
        """
        program, rows, at, y = self.program, self.rows, self.at, self.dual.y
        if not at.curvatures.any() and program.P is None:
            return 0.0
        is_on_one_piece = rows.is_polyhedral & (y == np.where(at.values > 0, *rows.slopes[::-1]))
        is_free = rows.largest_in_columns(np.where(rows.is_smooth | is_on_one_piece, 0.0, 1.0)) == 0
        if not (is_free & (residual > 0)).any():
            return 0.0
        free = np.flatnonzero(is_free := is_free & (at.root_curvatures > 0))
        along_axes = float(((residual[free] / at.root_curvatures[free]) ** 2).sum())
        if along_axes / FLATTEST <= 0.1 * allowed or len(free) > _MOST_FREE:
            return along_axes
        terms = zip(at.hessians, rows.smooth_terms(), strict=True)
        squares = [hessian.squares(block.A.take_columns(is_free)) for hessian, (_, block, _) in terms]
        blocks = [Block(SQUARED, A, np.zeros(len(weights)), weights / 2) for A, weights in squares if len(weights)]
        cost = (program.gradient(at.x) + rows.adjoint(y))[free]
        step = Program.of(cost, blocks, None if program.P is None else submatrix(program.P, free))
        try:
            found = solve_kkt(step, Point.of(np.zeros(len(free)), np.zeros(len(step.rows))), self.run)
        except LimitReached:
            return np.inf
        return np.inf if found is None else abs(float(cost @ found.x)) / 2
