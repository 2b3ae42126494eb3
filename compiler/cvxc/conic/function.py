"""The protocol of the convex functions Fₖ in the program  minimise ½x'Px + c'x + Σₖ Fₖ(Aₖx + bₖ).

A function acts on groups of `dimension` consecutive rows, and answers for itself: its value, its domain, how far a
multiplier is from its subdifferential, its recession function and its cone form. Vectors run over a block's rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from cvxc.linalg.arrays import Array
from cvxc.linalg.matrix import Matrix

if TYPE_CHECKING:
    from cvxc.conic.cones import Cone

# Where a row lies. BELOW and ABOVE are the linear pieces on either side of zero, so a slack constraint is ABOVE. An
# ACTIVE row is at its kink, or its cone's apex. A WORKING row is in the working set: a solver is still to place it.
BELOW, ACTIVE, ABOVE, WORKING = -1, 0, 1, 2


class Complementarity(NamedTuple):
    """How well multipliers fit a function at given rows."""

    y: Array  # the multipliers, moved into the subdifferential's range
    scales: Array  # the size that each could have, for judging the sums that it enters
    gap: float  # the Fenchel–Young gap F(r) + F*(y) − y'r
    idle: Array | float = 0.0  # the part of each that its row's slack forbids
    outside: float = 0.0  # how far the worst is outside its dual cone


class ConeForm(NamedTuple):
    """F(r) as the least cost'(r, u) + ½u'·diag(curvatures)·u + offset over all u with each A·(r, u) + b in its cone."""

    cost: Array
    curvatures: Array
    constraints: Sequence[tuple[Cone, Matrix, Array]]
    offset: float = 0.0


class Function:
    dimension: int = 1
    slopes: tuple[float, float] = (-np.inf, np.inf)  # Each row's multiplier lies between these, for a weight of one.
    is_indicator: ClassVar[bool] = False  # It is a constraint, and so has no weight.
    is_polyhedral: ClassVar[bool] = False  # It is of one row, and linear on both sides of zero.
    is_smooth: ClassVar[bool] = False  # It is a `Smooth`, with a gradient and a Hessian.

    @property
    def domain(self) -> Cone | None:
        """The cone to which it confines its rows, if any."""
        return None

    def groups(self, rows: Array) -> Array:
        return rows.reshape(-1, self.dimension)

    def value(self, r: Array) -> Array:
        """One value for each group, inside the domain."""
        raise NotImplementedError

    def complementarity(self, r: Array, y: Array, weights: Array, sizes: Array, reach: float) -> Complementarity:
        """`sizes` are those of the rows' terms. A gradient may be taken `reach` times that far from r."""
        raise NotImplementedError

    def recession(self, d: Array, sizes: Array, tolerance: float) -> Array:
        """The gradient g far out along d, so that the recession function is g'd. It is infinite where that is.

        A change within `tolerance` of a row's size counts as none.
        """
        noise = tolerance * sizes
        return np.where(d > noise, self.slopes[1], np.where(d < -noise, self.slopes[0], 0.0))

    def keeps_falling(self, d: Array, sizes: Array, tolerance: float) -> bool:
        """Whether along d it falls for ever towards an asymptote that it never reaches."""
        return False

    def cone_form(self) -> ConeForm:
        raise NotImplementedError

    def identify(self, slacks: Sequence[Array], duals: Sequence[Array]) -> Array | int:
        """The rows' states at an interior point, from the slacks and duals of each constraint of the cone form."""
        return WORKING
