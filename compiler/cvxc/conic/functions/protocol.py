"""The protocol of the convex functions Fₖ in the program  minimise ½x'Px + c'x + Σₖ Fₖ(Aₖx + bₖ).

A function acts on groups of `dimension` consecutive rows, and answers for itself: its value, its domain, how far a
multiplier is from its subdifferential, its recession function and its cone form. Vectors run over a block's rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from cvxc.linalg.arrays import Floats, Ints, Mask
from cvxc.linalg.matrix import Matrix

if TYPE_CHECKING:
    from cvxc.conic.functions.cones import Cone

# Where a row lies. BELOW and ABOVE are the linear pieces on either side of zero, so a slack constraint is ABOVE. An
# ACTIVE row is at its kink, or its cone's apex. A WORKING row is in the working set: a solver is still to place it.
BELOW, ACTIVE, ABOVE, WORKING = -1, 0, 1, 2

Entry = TypeVar("Entry", bound=np.generic)


class Complementarity(NamedTuple):
    """How well multipliers fit a function at given rows."""

    y: Floats  # These are the multipliers, moved into the range of the subdifferential.
    scales: Floats  # Each could have this size, by which the sums that it enters are judged.
    gap: float  # This is the Fenchel–Young gap F(r) + F*(y) − y'r.
    outside: float = 0.0  # The worst of them is this far outside its dual cone.


class RecessionCone(NamedTuple):
    """The ways in which a function's rows can run off from a point, at the slope that they have there or less."""

    signs: Floats  # A row may rise for +1 and fall for −1, and is held for 0. For NaN it must only stay in its cone.
    slopes: Floats  # This is the gradient far out.
    gains: Mask  # In these rows the function never reaches its asymptote, so that it gains by every step.
    leaders: Ints | None = None  # If given, each row's change is measured from that of the row named here.


class ConeForm(NamedTuple):
    """F(r) as the least cost'(r, u) + ½u'·diag(curvatures)·u + offset over all u with each A·(r, u) + b in its cone."""

    cost: Floats
    curvatures: Floats
    constraints: Sequence[tuple[Cone, Matrix, Floats]]
    offset: float = 0.0


class Function:
    dimension: int = 1
    slopes: tuple[float, float] = (-np.inf, np.inf)  # Each row's multiplier lies between these, for a weight of one.
    has_cone_form: bool = True  # Without one, `cone_form` says why not.
    is_indicator: ClassVar[bool] = False  # An indicator is a constraint, and so has no weight.
    is_polyhedral: ClassVar[bool] = False  # A polyhedral function is of one row, and linear on both sides of zero.
    is_smooth: ClassVar[bool] = False  # A smooth function is a `Smooth`, with a gradient and a Hessian.
    is_quadratic: ClassVar[bool] = False  # A quadratic's Hessian is the same everywhere.

    @property
    def domain(self) -> Cone | None:
        """The cone to which it confines its rows, if any."""
        return None

    def groups(self, rows: NDArray[Entry]) -> NDArray[Entry]:
        return rows.reshape(-1, self.dimension)

    def value(self, r: Floats) -> Floats:
        """One value for each group, inside the domain."""
        raise NotImplementedError

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        raise NotImplementedError

    def scales(self, points: Floats) -> Floats:
        """The size that each member of a group could have, given the others."""
        return np.abs(points)

    def dual_scales(self, points: Floats) -> Floats:
        return self.scales(points)

    def recession(self, d: Floats) -> Floats:
        """A term's gradient g far out along d, so that the recession function is g'd. It is infinite where that is."""
        return np.where(d > 0, self.slopes[1], np.where(d < 0, self.slopes[0], 0.0))

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        """For a weight of one. A row whose multiplier times its value is `negligible` may be on its way out."""
        raise NotImplementedError

    def leaders(self, count: int) -> Ints | None:
        """For each row, one of its set, if the function is linear along a common shift of a set, as log-sum-exp is."""
        return None

    @property
    def has_prox(self) -> bool:
        return self.is_polyhedral

    def prox(self, v: Floats, steps: Floats) -> Floats:
        """The r that minimises F(r) + ‖r − v‖²/2·steps. Within a group, the steps are inverse to its `metric`."""
        nearest: Floats = v - v.clip(steps * self.slopes[0], steps * self.slopes[1])
        return nearest

    def metric(self) -> Floats:
        """The weight of each member of a group, in the norm in which `prox` is known."""
        return np.ones(self.dimension)

    def cone_form(self) -> ConeForm:
        raise NotImplementedError

    def identify(self, slacks: Sequence[Floats], duals: Sequence[Floats]) -> Ints | int:
        """The rows' states at an interior point, from the slacks and duals of each constraint of the cone form."""
        return WORKING
