"""The judge of a proposed answer. It changes nothing, and it alone may call an answer optimal.

An answer passes if it is optimal for data changed by about the tolerance, in each row and each column by itself, and
if its gap, added up from nonnegative parts, is that small beside the objective.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cvxc.conic.kkt.system import solve_linear
from cvxc.conic.presolve.compress import QuadraticModel
from cvxc.conic.program import Candidate, Program
from cvxc.conic.run import Run
from cvxc.conic.verify.reference import Natural, natural_sizes, that_matter
from cvxc.conic.verify.residuals import ROUNDING, Point, violations
from cvxc.linalg.arrays import EPSILON, TINY, Array, ratio, submatrix
from cvxc.linalg.matrix import Matrix

# The source model's objective at a point, and the true residuals where it knows them; None outside its domain.
Audit = Callable[[Array, Array], tuple[float, Array] | None]
_NOISE = 1e-2  # the share of its natural size that a row of noise is measured against
_MOST_FREE = 3000  # columns of the Newton step; with more, only steps along the axes are tried
_FLATTEST = 1e-20  # the least curvature, beside the diagonal, along which a decrease is looked for


@dataclass(frozen=True)
class Verdict:
    """Each measure is relative, and must be within the tolerance."""

    x: Array
    y: Array
    objective: float
    violation: float
    stationarity: float
    gap: float
    worst_row: int | None
    audited: bool  # the source model agrees
    tolerance: float
    near_zero: bool = False  # the gap is small only beside the terms that cancel in an objective of about zero

    @property
    def error(self) -> float:
        return max(self.violation, self.stationarity, self.gap)

    @property
    def is_optimal(self) -> bool:
        return self.error <= self.tolerance and self.audited


def verify(program: Program, candidate: Candidate, tolerance: float, audit: Audit | None = None) -> Verdict:
    point = Point(program, candidate.x)
    verdict = _Check(point, candidate.y, tolerance, audit, with_floors=False).verdict()
    return verdict if verdict.is_optimal else _Check(point, candidate.y, tolerance, audit, with_floors=True).verdict()


class _Check:
    """`with_floors`, rows and columns that hold only noise are measured against their natural sizes."""

    def __init__(self, point: Point, y: Array, tolerance: float, audit: Audit | None, *, with_floors: bool) -> None:
        self.point, self.program = point, point.program
        self.tolerance, self.audit, self.with_floors = tolerance, audit, with_floors
        self.natural = point.natural(y) if with_floors else Natural(np.zeros(len(point.x)), np.zeros(len(y)))
        # A term that only ever falls has a tiny slope far out, which is no noise but a sign that there is no optimum.
        floors = _NOISE * self.natural.rows
        self.floors = np.where(self.program.keeps_falling & (floors * np.abs(point.slopes) < point.stake), 0, floors)
        self.sizes = point.sizes + self.floors
        self.is_curved = any(block.is_curved_cone for block in self.program.blocks) or self.program.has_domain.any()
        # A curved cone fixes a point and its multipliers only to about the root of the accuracy of the objective.
        self.looser = max(tolerance, np.sqrt(tolerance) / 10) if self.is_curved else tolerance
        self.y, self.mismatch = self._multipliers(y)

    def _multipliers(self, y: Array) -> tuple[Array, float]:
        """Within their ranges, and what it costs that smooth terms' multipliers are derivatives only nearby."""
        program, point = self.program, self.point
        if not (program.c.any() or program.P is not None or any(block.weights is not None for block in program.blocks)):
            return np.zeros(program.rows), 0.0
        y = np.clip(y, *program.slopes)
        off = program.smooth & (np.abs(y - point.slopes) > 1e-9 * np.abs(point.slopes))
        if not off.any():
            return y, 0.0
        reach = self.looser * self.sizes
        least, most = (program.derivatives(point.residuals + side * reach)[0] for side in (-1, 1))
        y = np.where(program.smooth, np.clip(y, least, most), y)
        missed = np.abs(y - point.slopes)[off]
        return y, float(missed @ np.minimum(reach[off], ratio(missed, point.curvatures[off])))

    def verdict(self) -> Verdict:
        program, point, tolerance = self.program, self.point, self.tolerance
        missed = violations(program, point.residuals, self.sizes)
        weights, slackness, idle, outside = self._slackness()
        imbalance, scales = np.abs(program.gradient(point.x) + program.adjoint(self.y)), self._scales(weights)
        excess = self._beyond_rounding(imbalance, scales)
        strict, stationarity = self._stationarity(excess, idle, weights, scales)

        total = point.objective + program.offset
        objective = min(abs(point.objective), abs(total))
        cancelling = float(scales @ np.abs(point.x) + weights @ np.abs(program.b))
        allowed = tolerance * objective + ROUNDING * cancelling
        allowed += 10 * float(point.curvatures @ (ROUNDING * point.sizes) ** 2)
        gap = slackness + self.mismatch + float(excess @ np.abs(point.x))
        gap += self._decrement(imbalance, allowed) if gap <= allowed else 0
        gap = max(gap, allowed / tolerance) if self._cost_is_drowned() else gap
        # Judged without floors, which would pass a point on its way to a bound of zero that is never attained.
        almost_nothing = 1e-2 * tolerance * cancelling if self.is_curved and strict <= self.looser else 0.0
        if near_zero := allowed < gap and max(gap, objective) <= almost_nothing:
            allowed = almost_nothing

        measures = [
            missed.max(initial=0),
            max(stationarity, outside) * tolerance / self.looser,
            tolerance * gap / max(allowed, TINY),
        ]
        violation, stationarity, gap = np.nan_to_num(measures, nan=np.inf, posinf=np.inf).tolist()
        audited = False
        if max(violation, stationarity, gap) <= tolerance:
            audited, total, missed = self._audited(total, 10 * allowed + ROUNDING * abs(program.offset), missed)
            violation = violation if np.isfinite(total) else 1.0
        worst = int(missed.argmax()) if missed.max(initial=0) > tolerance else None
        return Verdict(point.x, self.y, total, violation, stationarity, gap, worst, audited, tolerance, near_zero)

    def _cost_is_drowned(self) -> bool:
        """Far enough out along a flat direction of P, its rounding can balance any linear cost."""
        program, x = self.program, np.abs(self.point.x)
        gain = -float(program.c @ self.point.x)
        if program.P is None or program.centre is not None or gain <= abs(self.point.objective) / 2:
            return False
        return bool(EPSILON * x @ Matrix.of(program.P).magnitude(x) > 1e-3 * gain)

    def _beyond_rounding(self, imbalance: Array, scales: Array) -> Array:
        """Rounding in a residual reaches its multiplier through the curvature."""
        if not self.point.curvatures.any() or (imbalance <= 1e-4 * self.tolerance * scales).all():
            return imbalance
        noise = ROUNDING * self.point.sizes + 1e-3 * self.tolerance * self.floors
        return np.maximum(imbalance - self.program.adjoint_magnitude(self.point.curvatures * noise), 0)

    def _stationarity(self, excess: Array, idle: Array, weights: Array, scales: Array) -> tuple[float, float]:
        """The worst column, beside its own terms and beside its natural size."""
        if (idle > 1e-3 * self.tolerance * weights).any():
            excess = excess + self.program.adjoint_magnitude(idle)
        strict = float(ratio(excess, scales).max(initial=0))
        if strict <= self.looser or not self.with_floors:
            return strict, strict
        # A smooth term at its minimum has no slope, but a small change in its data would give it one.
        at_rest = np.where(self.program.keeps_falling, 0, _NOISE * self.point.curvatures * self.point.sizes)
        floors = self._column_floors(weights, scales) + self.program.adjoint_magnitude(at_rest)
        return strict, float(ratio(excess, scales + floors).max(initial=0))

    def _slackness(self) -> tuple[Array, float, Array, float]:
        """The multipliers' sizes; their complementarity as a part of the gap; how much of each multiplier has no
        right to be there, since its row is not at its kink; and how far the worst is outside its dual cone.
        """
        program, r, y = self.program, self.point.residuals, self.y
        low, high = program.slopes
        wanted = np.where(r > 0, high, low)
        is_broken = np.isinf(wanted)
        away = np.where(program.kinked, np.abs(np.where(is_broken, 0, wanted) - y), 0)
        slackness, idle = float(away @ np.abs(r)), np.where(is_broken, 0, away * ratio(np.abs(r), self.sizes))
        weights = np.abs(y) + np.where(program.kinked & np.isfinite(high - low), 1e-8 * (high - low), 0)
        outside = 0.0
        for cone, rows in program.curved_cones():
            duals, members, sizes = (part[rows].reshape(-1, cone.width) for part in (-y, r, self.sizes))
            spread, products = cone.spread(duals), np.abs(np.einsum("ij,ij->i", duals, members))
            weights[rows] = spread.ravel()
            idle[rows] = (spread * ratio(products, np.einsum("ij,ij->i", spread, sizes))[:, None]).ravel()
            slackness += float(products.sum())
            outside = max(outside, float(cone.dual_violation(duals, spread).max()))
        return weights, slackness, idle, outside

    def _scales(self, weights: Array) -> Array:
        """For each column, the sum of the absolute values of the terms that must cancel there."""
        program, x = self.program, np.abs(self.point.x)
        scales = np.abs(program.c) + program.adjoint_magnitude(weights)
        return scales if program.P is None else scales + Matrix.of(program.P).magnitude(x)

    def _column_floors(self, weights: Array, scales: Array) -> Array:
        program, point = self.program, self.point
        has_cost = self._scales(np.abs(self.y) * program.by_row(lambda block: block.weights is not None, bool)) > 0
        anchored = has_cost | that_matter(scales * np.abs(point.x), has_cost)
        sizes = np.maximum(point.sizes, self.natural.rows)
        caps = np.where(sizes > 0, ratio(np.array(point.stake), sizes), 0)
        maps = program.adjoint_magnitude, program.largest_in_rows
        floors = _NOISE * natural_sizes(*maps, weights, scales, anchored, np.zeros_like(anchored), caps).rows
        return floors if program.P is None else floors + 1e-3 * _NOISE * program.P.diagonal() * self.natural.unknowns

    def _decrement(self, imbalance: Array, allowed: float) -> float:
        """What a Newton step would still gain in the columns that only smooth terms hold.

        On ill-conditioned data a point without one correct digit can pass every test that goes column by column.
        """
        program, point = self.program, self.point
        if not point.curvatures.any() and program.P is None:
            return 0.0
        is_on_one_piece = program.kinked & (self.y == np.where(point.residuals > 0, *program.slopes[::-1]))
        free = program.largest_in_columns(np.where(program.smooth | is_on_one_piece, 0.0, 1.0)) == 0
        if not (free & (imbalance > 0)).any():
            return 0.0
        free = np.flatnonzero(free & (point.root_curvatures > 0))
        along_axes = float(((imbalance[free] / point.root_curvatures[free]) ** 2).sum())
        if along_axes / _FLATTEST <= 0.1 * allowed or len(free) > _MOST_FREE:
            return along_axes
        model = QuadraticModel(program).at(point.x, self.y, point.curvatures)
        is_free = np.isin(np.arange(program.columns), free)
        squares = [
            replace(block, A=block.A.take_columns(is_free), b=np.zeros(len(block.b)))
            for _, block, _ in model.smooth_terms()
        ]
        step = Program(model.c[free], tuple(squares), None if model.P is None else submatrix(model.P, free))
        found = solve_linear(step, Candidate(np.zeros(len(free)), np.zeros(step.rows)), Run())
        return np.inf if found is None else abs(float(step.c @ found.x)) / 2

    def _audited(self, total: float, allowed: float, missed: Array) -> tuple[bool, float, Array]:
        if self.audit is None:
            return True, total, missed
        if (found := self.audit(self.point.x, self.point.residuals)) is None:
            return False, np.nan, missed
        value, residuals = found
        missed = (
            violations(self.program, residuals, self.sizes) / 100 if residuals is not self.point.residuals else missed
        )
        if abs(value - total) > allowed:  # at an optimum of zero, only the objective's own sensitivity gives a scale
            nearby = self.audit(
                self.point.x * (1 + 1e-2 * self.tolerance * (-1) ** np.arange(len(self.point.x))), residuals
            )
            allowed += abs(nearby[0] - value) if nearby and not total else 0
        return bool(abs(value - total) <= allowed and missed.max(initial=0) <= self.tolerance), value, missed
