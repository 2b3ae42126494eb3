"""A smooth function plus a separable one: FISTA finds the support, and Newton's method with conjugate gradients ends.

Both run on a working set of columns, or of whole groups, that grows by those whose proximal steps are longest.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

import numpy as np

from cvxc.conic.functions.hessian import Hessian
from cvxc.conic.kkt.structured import FACTORABLE, hessian_product
from cvxc.conic.methods.first_order.fista import fista
from cvxc.conic.methods.first_order.separable import Separable
from cvxc.conic.methods.smooth.line_search import backtrack
from cvxc.conic.program import Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import EPSILON, TINY, Floats, Mask, how_many, positions_of_largest, ratio, submatrix
from cvxc.linalg.conjugate_gradients import conjugate_gradients
from cvxc.linalg.linear_map import LinearMap

_FIRST_SET, _FIRST_GROUPS = 200, 20  # With fewer columns than this, a product costs less than the call.
_SETS, _ROUNDS = 40, 60  # The workloads take about ten of each.
_INNER = 1e-3  # A set is solved until this share of the gain that was in sight is left, since it will change anyway.
# Newton's method follows a burst of so many steps in which this share of the support changed.
_BURST, _STABLE = 10, 0.03
_RETREAT = 4  # A whole burst that lost ground was far too bold, so its steps are shortened by this factor.
_CG_STEPS = 250  # A longer run would be spent on a model that is no longer true.
_FEW_CG_STEPS = 60  # A small program that needs more, as raw units do, gives way to Newton's method with a factor.


def minimise(smooth: Program, separable: Separable, x: Floats, accuracy: float, run: Run) -> tuple[Floats, bool]:
    """The point, and whether what a proximal step would still gain is below this share of the objective."""
    whole = _Descent(smooth, separable, x, run, may_give_way=not separable.has_groups)
    if separable.is_trivial or (len(x) <= FACTORABLE and not separable.has_groups):
        return whole.until(accuracy)
    for _ in range(_SETS):
        run.step("working sets")
        gains = whole.gains()
        if gains.sum() <= accuracy * whole.scale:
            return whole.x, True
        chosen, wanted = _working_set(separable, whole.x, gains), max(accuracy, _INNER * gains.sum() / whole.scale)
        if 2 * how_many(chosen) > len(chosen):
            return whole.until(accuracy)
        blocks = [replace(block, A=block.A.take_columns(chosen)) for block in smooth.rows.blocks]
        P = None if smooth.P is None else submatrix(smooth.P, np.flatnonzero(chosen))
        inner = _Descent(Program.of(smooth.c[chosen], blocks, P), separable.take(chosen), whole.x[chosen], run)
        x = np.zeros(len(chosen))
        x[chosen], is_done = inner.until(wanted / 2)
        whole.move_to(x, inner.residuals)
        if not is_done:
            break
    return whole.x, False


def _working_set(separable: Separable, x: Floats, gains: Floats) -> Mask:
    """The support, and as many columns again."""
    is_grouped = separable.radii > 0
    scores: Floats = np.where(is_grouped, separable.in_groups(gains), gains)
    chosen: Mask = (x != 0) | (is_grouped & (separable.in_groups(x * x) > 0))
    least = max(_FIRST_SET, _FIRST_GROUPS * how_many(is_grouped) // max(1, separable.groups.max()))
    waiting = np.flatnonzero(~chosen & (scores > 0))
    chosen[waiting[positions_of_largest(scores[waiting], max(least, how_many(chosen)))]] = True
    return chosen | (is_grouped & (separable.in_groups(1.0 * chosen) > 0))


def _curved_rows(A: LinearMap, hessian: Hessian) -> tuple[LinearMap, Hessian]:
    if hessian.dimension > 1 or 3 * how_many(hessian.curvatures) > 2 * len(hessian.curvatures):
        return A, hessian
    A, curvatures = hessian.squares(A)
    return A, Hessian(curvatures)


class _Descent:
    def __init__(
        self, smooth: Program, separable: Separable, x: Floats, run: Run, *, may_give_way: bool = False
    ) -> None:
        self.may_give_way, self._has_given_way = may_give_way, False
        self.smooth, self.rows, self.separable, self.run = smooth, smooth.rows, separable, run
        self.lipschitz = 1.0
        self.metric: Floats = np.empty(0)
        self._is_quadratic = all(block.function.is_quadratic for block in smooth.rows.blocks)
        x = x.clip(separable.least, separable.most)
        self._floor = TINY
        self.move_to(x, smooth.rows.at(x))
        self._floor = max(TINY, EPSILON * self.scale)  # An exact fit has no size of its own.

    def move_to(self, x: Floats, residuals: Floats, value: float | None = None) -> None:
        self.x, self.residuals, self.value = x, residuals, self._value(x, residuals) if value is None else value
        self.scale = max(abs(self.value), abs(float(self.smooth.c @ x)), self._floor)
        self.gradient, self.hessians = self._derivatives(x, residuals)
        if not len(self.metric) or not self._is_quadratic:
            self.metric = self._diagonal()

    def _diagonal(self) -> Floats:
        """The Hessian's diagonal, with the largest entry in each group for all its columns."""
        diagonal = self.smooth.hessian_diagonal(self.hessians)
        if self.separable.has_groups:
            steepest, groups = np.zeros(self.separable.groups.max() + 1), self.separable.groups
            np.maximum.at(steepest, groups, diagonal)
            diagonal = np.where(groups > 0, steepest[groups], diagonal)
        # A column that has no curvature here takes the least of the others', and the step's own test corrects it.
        return np.where(diagonal > 0, diagonal, diagonal[diagonal > 0].min(initial=1.0))

    def _value(self, x: Floats, residuals: Floats) -> float:
        return self.smooth.objective(x, residuals) + self.separable.value(x)

    def _derivatives(self, x: Floats, residuals: Floats) -> tuple[Floats, list[Hessian]]:
        slopes, hessians = self.rows.derivatives(residuals)
        return self.smooth.gradient(x) + self.rows.adjoint(slopes), hessians

    def gains(self) -> Floats:
        """What a proximal step along each column would gain."""
        return self.metric * (self.separable.prox(self.x - self.gradient / self.metric, 1 / self.metric) - self.x) ** 2

    def until(self, accuracy: float) -> tuple[Floats, bool]:
        burst = _BURST
        for _ in range(_ROUNDS):
            if (left := self.gains().sum() / self.scale) <= accuracy:
                return self.x, True
            if self._has_given_way:
                break
            if self.separable.is_trivial:
                if not self._newton(left, accuracy):
                    break
                continue
            was_free = self.separable.is_free(self.x)
            self._fista(burst)
            if how_many(was_free != self.separable.is_free(self.x)) > _STABLE * how_many(was_free):
                burst += burst // 2
            elif (left := self.gains().sum() / self.scale) > accuracy:
                burst = _BURST if self._newton(left, accuracy) == 1 else 2 * burst
            burst = min(burst, 10 * _BURST)
        return self.x, False

    def image(self, move: Floats) -> Floats:
        return self.rows @ move

    def gradient_at(self, x: Floats, image: Floats) -> Floats:
        gradient, self._latest = (self.gradient, self.hessians) if x is self.x else self._derivatives(x, image)
        return gradient

    def curvature(self, move: Floats, change: Floats) -> float:
        P = self.smooth.P
        return float(change @ self.rows.curved(self._latest, change) + (0 if P is None else move @ (P @ move)))

    def _fista(self, steps: int) -> None:
        self.run.step("gradient sweeps")
        iterates = fista(self, self.separable, self.x, self.residuals, self.metric, self.lipschitz)
        x, r, self.lipschitz = next(islice(iterates, steps - 1, None))
        if (value := self._value(x, r)) <= self.value:
            self.move_to(x, r, value)
        else:
            self.lipschitz *= _RETREAT

    def _newton(self, left: float, accuracy: float) -> float:
        """One inexact step on the support, which stops each entry at its kink or bound. It gives the step's length."""
        self.run.step("Newton steps")
        x, g, P, is_free = self.x, self.separable, self.smooth.P, self.separable.is_free(self.x)
        units, bends = g.units(x), ratio(g.radii * is_free, np.sqrt(g.in_groups(x * x)))
        slope = (self.gradient + np.where(x > 0, g.right, g.left) + g.radii * units) * is_free

        terms = [_curved_rows(block.A, H) for block, H in zip(self.rows.blocks, self.hessians, strict=True)]
        smooth = hessian_product(P, terms, self.run)

        def times(d: Floats) -> Floats:
            return smooth(d) + bends * (d - units * g.in_groups(units * d)) if has_groups else smooth(d)

        # This forcing term makes the convergence superlinear, and asks for no digit beyond the last step's need.
        has_groups, share = g.has_groups, min(0.3, max(left**0.25, 0.3 * np.sqrt(accuracy / left)))
        is_small = len(x) <= FACTORABLE and self.may_give_way
        steps = _FEW_CG_STEPS if is_small else _CG_STEPS
        direction, is_done = conjugate_gradients(times, -slope, is_free / (self.metric + bends), share, steps)
        self._has_given_way = is_small and not is_done
        has_kink = g.left != g.right
        least = np.where(has_kink & (x > 0), np.maximum(g.least, 0), g.least)
        most = np.where(has_kink & (x < 0), np.minimum(g.most, 0), g.most)

        def trial(length: float) -> tuple[float, tuple[Floats, Floats]]:
            new = (x + length * direction).clip(least, most)
            residuals = self.residuals + self.rows @ (new - x)
            return self._value(new, residuals), (new, residuals)

        if not direction.any() or (found := backtrack(trial, self.value, slope=float(slope @ direction))) is None:
            return 0.0
        length, value, reached = found
        self.move_to(*reached, value)
        return length
