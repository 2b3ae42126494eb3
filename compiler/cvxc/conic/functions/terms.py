"""The functions that are terms of the objective: piecewise-linear ones of one row, and smooth ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvxc.conic.functions.cones import NONNEGATIVE, ZERO, Cone, polyhedral_complementarity
from cvxc.conic.functions.hessian import Hessian
from cvxc.conic.functions.protocol import ABOVE, ACTIVE, BELOW, Complementarity, ConeForm, Function, RecessionCone
from cvxc.linalg.arrays import Floats, Ints, Mask, ratio
from cvxc.linalg.matrix import Matrix

_SAME_SLOPE = 1e-9  # A gap is of second order in the difference of slopes, so one this small leaves none.
_RIEMANN_STEPS = 50  # The steps grow over a hundred orders of magnitude, from the very edge of a domain.
_EPIGRAPH_LESS_ROW, _EPIGRAPH = Matrix.of(np.array([[-1.0, 1.0]])), Matrix.of(np.array([[0.0, 1.0]]))


@dataclass(frozen=True)
class PiecewiseLinear(Function):
    """max(low·r, high·r), for `slopes` (low, high)."""

    slopes: tuple[float, float]
    is_polyhedral = True

    def value(self, r: Floats) -> Floats:
        values: Floats = np.maximum(self.slopes[0] * r, self.slopes[1] * r)
        return values

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        return polyhedral_complementarity(r, y, self.slopes[0] * weights, self.slopes[1] * weights)

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        slopes = self.recession(r)
        return RecessionCone(np.sign(r) * (np.abs((y - slopes) * r) <= negligible), slopes, np.zeros(len(r), bool))

    def cone_form(self) -> ConeForm:
        """low·r + (high − low)·u with u ≥ r and u ≥ 0, which holds r only once."""
        low, high = self.slopes
        constraints = [(NONNEGATIVE, A, np.zeros(1)) for A in (_EPIGRAPH_LESS_ROW, _EPIGRAPH)]
        return ConeForm(np.array([low, high - low]), np.zeros(1), constraints)

    def identify(self, slacks: Sequence[Floats], duals: Sequence[Floats]) -> Ints:
        is_at_kink = (slacks[0] < duals[0]) & (slacks[1] < duals[1])
        return np.where(is_at_kink, ACTIVE, np.where(slacks[0] < slacks[1], ABOVE, BELOW))


class Smooth(Function):
    """A differentiable function. Newton's method and the verifier need only its value and `derivatives`."""

    is_smooth = True
    curved_radius: float = 0.0  # If it flattens out, this is how far from zero it stays curved.
    positive_domain: bool = False
    is_asymptotic: bool = False  # Wherever it has a linear asymptote, it never reaches it.

    @property
    def domain(self) -> Cone | None:
        return NONNEGATIVE if self.positive_domain else None

    def derivatives(self, r: Floats) -> tuple[Floats, Hessian]:
        raise NotImplementedError

    def argument(self, slopes: Floats) -> Floats:
        """Where it has these slopes, if that is known in closed form for every slope; else NaN."""
        return np.full(len(slopes), np.nan)

    @property
    def has_prox(self) -> bool:
        return self.dimension == 1

    def prox(self, v: Floats, steps: Floats) -> Floats:
        """By Newton's method on each row, within a bracket of the root."""
        r = np.maximum(v, np.sqrt(steps)) if self.positive_domain else v
        low, high = np.full(len(v), 0.0 if self.positive_domain else -np.inf), np.full(len(v), np.inf)
        for _ in range(_RIEMANN_STEPS):
            gradient, hessian = self.derivatives(r)
            excess = r - v + steps * gradient
            low, high = np.where(excess < 0, r, low), np.where(excess > 0, r, high)
            new = r - excess / (1 + steps * hessian.curvatures)
            r, before = np.where((new > low) & (new < high) | (new == r), new, (low + high) / 2), r
            if (np.abs(r - before) <= _SAME_SLOPE * np.abs(r)).all():
                break
        return r

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        """The gap of a function of one row is the area between y and the gradient, from r to where they meet."""
        y = y.clip(self.slopes[0] * weights, self.slopes[1] * weights)
        gradient, hessian = self.derivatives(r)
        missed = y / weights - gradient
        off = np.flatnonzero(np.abs(missed) > _SAME_SLOPE * np.abs(gradient))
        reach = np.abs(r[off]) + (self.curved_radius or 1.0)
        steps = np.minimum(ratio(2 * np.abs(missed[off]), hessian.curvatures[off]), reach)
        areas = self._areas(r[off], (y / weights)[off], missed[off], steps)
        return Complementarity(y, np.abs(y), float(weights[off] @ areas))

    def _areas(self, r: Floats, y: Floats, missed: Floats, steps: Floats) -> Floats:
        """Upper Riemann sums, in ever longer steps. One that has not converged at the end is infinite."""
        areas, live, ways = np.zeros(len(r)), np.arange(len(r)), np.sign(missed)
        r = r.clip(min=0) if self.positive_domain else r.copy()
        for count in range(_RIEMANN_STEPS):
            if not len(live):
                return areas
            ahead = r[live] + ways[live] * steps[live] * 2.0 ** (count + count**2 / 8)
            ahead = np.maximum(ahead, r[live] / 16) if self.positive_domain else ahead
            added = missed[live] * (ahead - r[live])
            areas[live] += added
            r[live], missed[live] = ahead, y[live] - self.derivatives(ahead)[0]
            live = live[(ways[live] * missed[live] > 0) & (added >= _SAME_SLOPE * areas[live])]
        areas[live[areas[live] > 0]] = np.inf
        return areas

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        """A row runs off towards the nearer of its finite slopes, if its multiplier has all but reached that."""
        gradient, (low, high) = self.derivatives(r)[0], self.slopes
        signs = np.where(high - gradient < gradient - low, 1.0, -1.0)
        slopes = np.where(signs > 0, high, low)
        is_leaving = np.isfinite(slopes) & is_at_edge(np.abs(slopes - y), np.abs(slopes - gradient), r, negligible)
        return RecessionCone(signs * is_leaving, np.where(is_leaving, slopes, 0), is_leaving & self.is_asymptotic)


def is_at_edge(of_multipliers: Floats, of_gradient: Floats | float, r: Floats | float, negligible: Floats) -> Mask:
    """From distances to the edge of their range. Stationarity takes a multiplier there ahead of the gradient."""
    is_near: Mask = (of_multipliers <= of_gradient / 2) | (of_gradient * (1 + np.abs(r)) <= negligible)
    return is_near


class Quadratic(Smooth):
    """½r'Hr, for a Hessian that couples the rows of each group. It is only ever part of a KKT system."""

    is_quadratic = True

    def __init__(self, hessian: Hessian) -> None:
        self._hessian, self.dimension = hessian, hessian.dimension

    def derivatives(self, r: Floats) -> tuple[Floats, Hessian]:
        return self._hessian @ r, self._hessian


class Squared(Smooth):
    is_quadratic = True

    def value(self, r: Floats) -> Floats:
        return r * r

    def derivatives(self, r: Floats) -> tuple[Floats, Hessian]:
        return 2 * r, Hessian(np.full(len(r), 2.0))

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        return Complementarity(y, np.abs(y), float(weights @ (y / (2 * weights) - r) ** 2))

    def cone_form(self) -> ConeForm:
        """u² with u = r."""
        return ConeForm(np.zeros(2), np.array([2.0]), [(ZERO, _EPIGRAPH_LESS_ROW, np.zeros(1))])


SQUARED = Squared()


class Envelope(Smooth):
    """Moreau's envelope of a polyhedral row: the most of y·r − (y − centre)²/2·penalty, over y between the slopes.

    Smoothing centres it between the slopes, and the augmented Lagrangian at the last multipliers.
    """

    def __init__(self, slopes: tuple[float, float], penalties: Floats | float, centres: Floats | float) -> None:
        self.slopes, self._penalties, self._centres = slopes, penalties, centres
        # With this constant, the envelope of a loss stays above the loss, so that a relative gain has a scale.
        self._lift = (centres - slopes[0]) ** 2 / penalties / 2 if np.isfinite(slopes[0]) else 0.0

    @staticmethod
    def within(slopes: tuple[float, float], radius: float) -> Envelope:
        """A kink with a parabola in its place within `radius` of zero."""
        envelope = Envelope(slopes, (slopes[1] - slopes[0]) / 2 / radius, sum(slopes) / 2)
        envelope.curved_radius = radius
        return envelope

    def value(self, r: Floats) -> Floats:
        y = (self._centres + self._penalties * r).clip(*self.slopes)
        values: Floats = y * r - (y - self._centres) ** 2 / (2 * self._penalties) + self._lift
        return values

    def derivatives(self, r: Floats) -> tuple[Floats, Hessian]:
        y = (self._centres + self._penalties * r).clip(*self.slopes)
        return y, Hessian(self._penalties * ((y > self.slopes[0]) & (y < self.slopes[1])))
