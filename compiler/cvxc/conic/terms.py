"""The functions that are terms of the objective: piecewise-linear ones of one row, and smooth ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvxc.conic.cones import NONNEGATIVE, ZERO, Cone, polyhedral_complementarity
from cvxc.conic.function import ABOVE, ACTIVE, BELOW, Complementarity, ConeForm, Function
from cvxc.conic.hessian import Hessian
from cvxc.linalg.arrays import Array, ratio
from cvxc.linalg.matrix import Matrix

_EPIGRAPH_LESS_ROW, _EPIGRAPH = Matrix.of(np.array([[-1.0, 1.0]])), Matrix.of(np.array([[0.0, 1.0]]))


@dataclass(frozen=True)
class PiecewiseLinear(Function):
    """max(low·r, high·r), for `slopes` (low, high)."""

    slopes: tuple[float, float]
    is_polyhedral = True

    def value(self, r: Array) -> Array:
        return np.maximum(self.slopes[0] * r, self.slopes[1] * r)

    def complementarity(self, r: Array, y: Array, weights: Array, sizes: Array, reach: float) -> Complementarity:
        low, high = self.slopes[0] * weights, self.slopes[1] * weights
        found = polyhedral_complementarity(r, y, low, high, sizes)
        return found._replace(scales=found.scales + 1e-8 * (high - low))

    def cone_form(self) -> ConeForm:
        """low·r + (high − low)·u with u ≥ r and u ≥ 0, which holds r only once."""
        low, high = self.slopes
        constraints = [(NONNEGATIVE, A, np.zeros(1)) for A in (_EPIGRAPH_LESS_ROW, _EPIGRAPH)]
        return ConeForm(np.array([low, high - low]), np.zeros(1), constraints)

    def identify(self, slacks: Sequence[Array], duals: Sequence[Array]) -> Array:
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

    def derivatives(self, r: Array) -> tuple[Array, Hessian]:
        raise NotImplementedError

    def inside(self, r: Array, sizes: Array) -> Array:
        """At the edge of a domain, derivatives are taken as far inside as rounding can tell."""
        return np.maximum(r, 1e-12 * sizes) if self.positive_domain else r

    def complementarity(self, r: Array, y: Array, weights: Array, sizes: Array, reach: float) -> Complementarity:
        gradient, hessian = self.derivatives(self.inside(r, sizes))
        gradient, curvatures = weights * gradient, weights * hessian.curvatures
        y = y.clip(self.slopes[0] * weights, self.slopes[1] * weights)
        if (np.abs(y - gradient) <= 1e-9 * np.abs(gradient)).all():
            return Complementarity(y, np.abs(y), 0.0)
        steps = reach * sizes
        if hessian.low_rank is None:  # The gradient is monotone, so its values on either side bracket all between.
            y = y.clip(*(weights * self.derivatives(r + side * steps)[0] for side in (-1, 1)))
        else:
            y = gradient + hessian.weighted(weights) @ ratio(y - gradient, curvatures).clip(-steps, steps)
        missed = np.abs(y - gradient)
        return Complementarity(y, np.abs(y), float(missed @ np.minimum(steps, ratio(missed, curvatures))))

    def keeps_falling(self, d: Array, sizes: Array, tolerance: float) -> bool:
        """It does so wherever its slope along d, at any one point, is still short of the final slope."""
        if not self.is_asymptotic:
            return False
        d = np.where(np.abs(d) > tolerance * sizes, d, 0)
        gradient = self.derivatives(np.ones(len(d)))[0]
        short = self.groups((self.recession(d, sizes, tolerance) - gradient) * d).sum(axis=1)
        return bool((short > tolerance * self.groups(np.abs(gradient * d)).sum(axis=1)).any())


class Squared(Smooth):
    def value(self, r: Array) -> Array:
        return r * r

    def derivatives(self, r: Array) -> tuple[Array, Hessian]:
        return 2 * r, Hessian(np.full(len(r), 2.0))

    def cone_form(self) -> ConeForm:
        """u² with u = r."""
        return ConeForm(np.zeros(2), np.array([2.0]), [(ZERO, _EPIGRAPH_LESS_ROW, np.zeros(1))])


SQUARED = Squared()
