"""The term −log(F(u) − F(−v)) of an observation that is known only to lie in an interval, and its domain."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from cvxc.conic.functions.cones import NONNEGATIVE, Cone
from cvxc.conic.functions.hessian import Factored, Hessian
from cvxc.conic.functions.protocol import WORKING, Complementarity, ConeForm
from cvxc.conic.functions.terms import Smooth
from cvxc.linalg.arrays import TINY, Floats, Mask, Sparse, ratio

_LOCAL = 1e-3  # Over this share of the interval's width, or of a tail's scale, the Hessian is all but constant.


@dataclass(frozen=True)
class HalfPlane(Cone):
    """(u, v) with u + v ≥ 0."""

    dimension: int = 2
    kind = "nonnegative"

    def _sums(self, r: Floats) -> Floats:
        sums: Floats = self.groups(r).sum(axis=1)
        return sums

    def distance(self, points: Floats, sizes: Floats) -> Floats:
        return ratio((-self._sums(points)).clip(min=0), self._sums(sizes))

    def dual_distance(self, points: Floats, sizes: Floats) -> Floats:
        return ratio(np.ptp(points, axis=1), self._sums(sizes)) + self.distance(points, sizes)

    def never_negative(self) -> Mask:
        return np.zeros(2, bool)

    def axes(self) -> Floats:
        return np.ones(2)

    def identify(self, slacks: Sequence[Floats], duals: Sequence[Floats]) -> int:
        return WORKING

    def interior(self, r: Floats) -> Floats:
        return r + np.repeat((NONNEGATIVE.interior(sums := self._sums(r)) - sums) / 2, 2)

    def room(self, r: Floats, change: Floats) -> float:
        return NONNEGATIVE.room(self._sums(r), self._sums(change))

    def packing(self) -> Sparse:
        """A cone keeps its number of rows, so the one inequality stands twice."""
        return sp.csr_array(np.ones((2, 2)))


class Distribution(Protocol):
    """A distribution with a log-concave density."""

    def log_chances(self, pairs: Floats) -> Floats:
        """log(F(u) − F(−v)) for the pairs along the last axis."""

    def log_density(self, x: Floats) -> tuple[Floats, Floats]:
        """The logarithm of the density, and its slope."""

    def least_excess(self, x: Floats) -> Floats:
        """A bound from below on density/F less that slope, which has no cancellation in the far tail."""


class Interval(Smooth):
    dimension, slopes, is_asymptotic, has_cone_form = 2, (-np.inf, 0.0), True, False

    def __init__(self, distribution: Distribution, refusal: Callable[[], Exception]) -> None:
        self._distribution, self._refusal = distribution, refusal

    @property
    def domain(self) -> HalfPlane:
        return HalfPlane()

    def cone_form(self) -> ConeForm:
        raise self._refusal()

    def value(self, r: Floats) -> Floats:
        return -self._distribution.log_chances(self.groups(r))

    def _factors(self, r: Floats) -> tuple[Floats, Floats, Floats]:
        """Each end's density over the chance; and d and l for the Hessian [1, 0; l, 1]·diag(d)·[1, l; 0, 1]."""
        pairs = self.groups(self.domain.interior(r))
        logs, scores = self._distribution.log_density(pairs * [1, -1])
        rates = np.exp(logs - self._distribution.log_chances(pairs)[:, None])
        (upper, lower), (p, q) = scores.T, rates.T
        excess = np.maximum(p - upper, self._distribution.least_excess(pairs[:, 0]))
        pivots = np.column_stack([p * excess, q * (lower - q * upper / excess).clip(min=0)])
        return rates + TINY, pivots + TINY, q / excess  # A slope that underflows to zero would look stationary.

    def derivatives(self, r: Floats) -> tuple[Floats, Hessian]:
        rates, pivots, links = self._factors(r)

        def mix(changes: Floats) -> Floats:
            mixed = changes.copy()
            mixed[::2] += links[:, None] * changes[1::2]
            return mixed

        def adjoint(u: Floats) -> Floats:
            mixed = u.copy()
            mixed[1::2] += links * u[::2]
            return mixed

        diagonal = pivots + np.column_stack([0 * links, pivots[:, 0] * links**2])
        return -rates.ravel(), Factored(diagonal.ravel(), pivots.ravel(), mix, adjoint, 2)

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        """Near the gradient the gap is under Newton's decrement. A multiplier that is not so near moves onto it."""
        rates, pivots, links = self._factors(r)
        first, second = (self.groups(y / weights) + rates).T
        missed = np.column_stack([first, second - links * first])
        steps, pairs = ratio(np.abs(missed), pivots), self.groups(r)
        reach = _LOCAL * np.minimum(pairs.sum(axis=1), 1 / (1 + np.abs(pairs.min(axis=1))))
        is_near = steps[:, 0] + (1 + links) * steps[:, 1] <= reach
        y = np.where(np.repeat(is_near, 2), y, -weights * rates.ravel())
        gaps = np.where(is_near, (np.abs(missed) * steps).sum(axis=1), 0)
        return Complementarity(y, np.abs(y), float(weights[::2] @ gaps))
