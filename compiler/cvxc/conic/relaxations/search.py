"""A root search finds the multiplier of one constraint, with a warm solve of the priced program at each price.

The KKT equations are linear in the point, its multipliers and the price. So a mixture of the answers on both sides of
the root meets them too, and is feasible by convexity. Its gap is of second order in the width of the bracket, and is
zero across a jump, as where loss and penalty are both piecewise linear.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from cvxc.conic.features import LEAST_CONE_SECONDS, Features, Method, Planner, Solver
from cvxc.conic.functions.protocol import WORKING
from cvxc.conic.presolve.canonical import Part
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.relaxations.left_out import is_underdetermined
from cvxc.conic.relaxations.pricing import Pricing, pricings
from cvxc.conic.run import Run
from cvxc.conic.verify.levels import at_its_prices
from cvxc.conic.verify.optimality import verify
from cvxc.linalg.arrays import Floats

_USUAL_SOLVES, _MOST_SOLVES = 5, 25  # A search takes six to nine solves, and the later ones start nearly at their ends.
# The first step changes a guessed price by the first factor, or a price from a start by the second. Later steps are at
# most the third, since a price that is far too low may have a dense and costly answer.
_FIRST_STEP, _FIRST_STEP_IF_WARM, _LONGEST_STEP = 4.0, 1.2, 30.0
_SHARE_OF_GAP = 0.5  # The inner solves have the rest of the tolerance.
_PAST_THE_ROOT, _NEAR = 1.5, 0.02  # A step shorter than the second is stretched by the first, to close the bracket.
_POWERS = np.linspace(-3, 3, 60)  # These avoid 0 and −1, where the formulas divide by zero.
_SLIGHT = 1e-3  # Without a bracket, a price must be this much smaller, since zero is likely the true one.
_FEWEST_SLACK = 3  # A constraint that is still slack after so many falling prices, and no longer moves, is left out.
_SAME = 1e-9  # Two exact solves that end at one vertex agree to this.
_CHORDS = 3  # Within a narrow bracket, each chord gains about six digits.


def multiplier_search(plan: Planner) -> Method:
    return Method("a search for a constraint's multiplier", partial(_seconds, plan), partial(_propose, plan))


def _cheapest(plan: Planner, features: Features) -> tuple[float, Pricing] | None:
    costs = ((plan(features.of(one.at(1.0).program)).seconds, one) for one in pricings(features.program))
    return min(costs, key=lambda pair: pair[0], default=None)


def _seconds(plan: Planner, features: Features) -> float | None:
    cheapest = _cheapest(plan, features)
    return cheapest and _USUAL_SOLVES * (cheapest[0] + LEAST_CONE_SECONDS)


def _propose(plan: Planner, features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    cheapest = _cheapest(plan, features)
    assert cheapest
    run.log.did("search", "searched for the multiplier of a constraint")
    return _Search(cheapest[1], lambda program: plan(features.of(program)), run).points(start)


class _Trial(NamedTuple):
    """The answer at one price, in the rows and columns of the pricing's base."""

    price: float
    point: Point
    residuals: Floats
    excess: float
    objective: float
    priced: Part
    versions: Iterator[Point] | None  # These are the solve's points, from this one on, until one has been verified.

    @property
    def bound(self) -> float:
        return self.objective + self.price * self.excess if self.price else self.objective


class _Search:
    def __init__(self, pricing: Pricing, plan: Callable[[Program], Solver], run: Run) -> None:
        self.pricing, self.plan, self.run = pricing, plan, run
        self.trials: list[_Trial] = []

    def points(self, start: Point | None) -> Iterator[Point]:
        pricing = self.pricing
        price, start = (pricing.price_at(start), pricing.presolve(start)) if start else (np.nan, None)
        step = _FIRST_STEP_IF_WARM if price > 0 else _FIRST_STEP
        if not price > 0 and not self._may_be_slack(price == 0):
            price = pricing.guess()
        for _ in range(_MOST_SOLVES):
            if (trial := self._solve(np.nan_to_num(price), self._start(price) or start)) is not None:
                self.trials.append(trial)
            elif price > 0 or any(one.price for one in self.trials):
                return
            if self._is_done():
                low, high = self._bracket()
                if high and not (low and np.isfinite(low.excess)):
                    yield from (pricing.point(high.priced.point(one), high.price) for one in high.versions or ())
                    return
                if (point := self._mixture()) is None:
                    return
                yield point
            price = self._next_price(step)
            if any(abs(one.price - price) <= _SAME * price for one in self.trials):
                return

    def _may_be_slack(self, was_slack: bool) -> bool:
        """Whether a level is first left out. `left_out.py` has tried that with any other constraint."""
        pricing, origin = self.pricing, np.zeros(self.pricing.base.columns)
        if not pricing.whole.levels or not (was_slack or pricing.excess(origin, pricing.base.rows.b) < 0):
            return False
        without, priced = (pricing.at(price).program for price in (0.0, 1.0))
        return not is_underdetermined(without) and self.plan(without).seconds < 2 * self.plan(priced).seconds

    def _solve(self, price: float, start: Point | None) -> _Trial | None:
        self.run.step("prices")
        solver = self.plan((priced := self.pricing.at(price)).program)
        self.run.budget.spend(solver.seconds)
        versions = solver.points(start and priced.presolve(start), self.run)
        point = next(versions, None)
        return point and self._trial(price, point, priced, chain([point], versions))

    def _trial(self, price: float, point: Point, priced: Part, versions: Iterator[Point] | None) -> _Trial:
        pricing, point = self.pricing, priced.point(point)
        r = pricing.base.rows.at(point.x)
        return _Trial(price, point, r, pricing.excess(point.x, r), pricing.objective(point.x, r), priced, versions)

    def _verified(self, trial: _Trial) -> _Trial | None:
        """Only the ends of the last bracket need their last digits."""
        if trial.versions is None:
            return trial
        self.trials = [one for one in self.trials if one is not trial]
        for point in trial.versions:
            if verify(*at_its_prices(trial.priced.program, point), self.run.tolerance).is_solution:
                self.trials.append(self._trial(trial.price, point, trial.priced, None))
                return self.trials[-1]
        return None

    def _bracket(self) -> tuple[_Trial | None, _Trial | None]:
        """The trial with the highest price that breaks the constraint, and that with the lowest price that meets it."""
        by_price = sorted(self.trials, key=lambda one: one.price)
        high = next((one for one in by_price if one.excess <= 0), None)
        return next((one for one in by_price[::-1] if not high or one.price < high.price), None), high

    def _is_done(self) -> bool:
        low, high = self._bracket()
        if high is None:
            return False
        allowed = _SHARE_OF_GAP * self.run.tolerance * abs(high.objective)
        if low is None or not np.isfinite(low.excess):
            return high.objective - high.bound <= _SLIGHT * allowed
        share = high.excess / (high.excess - low.excess)
        objective, bound = (
            share * a + (1 - share) * b for a, b in [(low.objective, high.objective), (low.bound, high.bound)]
        )
        return objective - max(bound, low.bound, high.bound) <= allowed

    def _mixture(self) -> Point | None:
        low, high = (one and self._verified(one) for one in self._bracket())
        if low is None or high is None or not high.excess <= 0 < low.excess < np.inf:
            return None
        share, excess = 0.0, high.excess
        for _ in range(_CHORDS):  # By convexity, each chord ends on the feasible side.
            share += (1 - share) * excess / (excess - low.excess)
            x, residuals = (
                _mixed(share, *pair) for pair in [(low.point.x, high.point.x), (low.residuals, high.residuals)]
            )
            excess = self.pricing.excess(x, residuals)
        # Across a jump, the multipliers of one end fit the whole segment, and a mixture of them does not.
        is_jump = high.price > (1 + _NEAR) * low.price and self.pricing.base.P is None and self._is_flat()
        dual = float(low.bound > high.bound) if is_jump else share
        states = np.where(low.point.states == high.point.states, high.point.states, WORKING).astype(np.int8)
        point = Point(x, _mixed(dual, low.point.y, high.point.y), states)
        return self.pricing.point(point, dual * low.price + (1 - dual) * high.price)

    def _is_flat(self) -> bool:
        """Whether two prices have given the same answer, which then stands at a vertex."""
        excesses = np.sort([one.excess for one in self.trials])
        return bool((np.diff(excesses) <= _SAME * np.abs(excesses[1:])).any())

    def _start(self, price: float) -> Point | None:
        """The answer at the nearest price. Within a bracket, its values are interpolated."""
        if not self.trials:
            return None
        (low, high), nearest = (
            self._bracket(),
            min(self.trials, key=lambda one: abs(one.price - price) / (one.price + price)),
        )
        if not (low and high and low.price):
            return nearest.point
        share = (high.price - price) / (high.price - low.price)
        x, y = (_mixed(share, a, b) for a, b in zip(low.point[:2], high.point[:2], strict=True))
        return nearest.point._replace(x=x, y=y)

    def _next_price(self, step: float) -> float:
        (low, high), priced = self._bracket(), [one for one in self.trials if one.price and np.isfinite(one.excess)]
        if not priced:
            return self.pricing.guess()
        if not low and len(priced) >= _FEWEST_SLACK and priced[-1].excess < (1 - _NEAR) * priced[-2].excess:
            return 0.0
        last = priced[-1]
        way = 1 if last.excess > 0 else -1
        other = min(priced[:-1], key=lambda one: abs(np.log(one.price / last.price)), default=None)
        change = _change_to_root(last, other) if other else way * np.log(step)
        if not way * change > 0:
            change = way * np.log(_LONGEST_STEP)
        end = high if way > 0 else low
        if abs(change) < _NEAR and not (end and abs(end.price / last.price - 1) < _NEAR):
            change *= _PAST_THE_ROOT
        price = last.price * np.exp(np.clip(change, -np.log(_LONGEST_STEP), np.log(_LONGEST_STEP)))
        if not (low and high and low.price):
            return float(price)
        if low.price < price < high.price and not (
            other and abs(other.excess - last.excess) <= _SAME * abs(last.excess)
        ):
            return float(price)
        kelley = (high.objective - low.objective) / (low.excess - high.excess)  # Both ends have the same bound there.
        return kelley if low.price < kelley < high.price else float(np.sqrt(low.price * high.price))


def _mixed(share: float, low: Floats, high: Floats) -> Floats:
    """An entry that both ends have in common, as one on a bound, stays exact."""
    return high + share * (low - high)


def _change_to_root(last: _Trial, other: _Trial) -> float:
    """The change in the price's logarithm at which α + β·ν^p is zero. It is NaN if that curve has no root.

    The objective changes by −ν times the change in the excess. So two trials also tell their mean price, which sets p.
    """
    R, fall = other.price / last.price, last.excess - other.excess
    means = _POWERS / (_POWERS + 1) * (R ** (_POWERS + 1) - 1) / (R**_POWERS - 1)
    mean = np.divide(other.objective - last.objective, fall * last.price)
    p = np.interp(mean, means, _POWERS)
    return float(np.log1p(np.divide(last.excess, fall) * (R**p - 1)) / p)
