"""A quasiconvex program is solved level by level, until a verified point and a verified bound meet.

Here a lower level is always a better one. `levels.py` says what the program at one level proves.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from cvxc.atoms.linear import flattened, total
from cvxc.atoms.piecewise import Abs, Smallest
from cvxc.base.diagnostics import CvxError, listing
from cvxc.classes.quasiconvex.levels import Levels
from cvxc.conic.answer import Answer, Status
from cvxc.conic.run import LimitReached, Run
from cvxc.conic.verify.optimality import Verdict
from cvxc.conic.verify.residuals import least_unit
from cvxc.conic.verify.tolerances import BEYOND_THE_DATA, USABLE
from cvxc.linalg.arrays import Floats
from cvxc.lower.lowered import Lowered, Values
from cvxc.model.evaluate import NEAR, evaluate, variables_in
from cvxc.model.nodes.expression import Expr, constant
from cvxc.model.nodes.gather import blocks

_MOST_LEVELS = 100  # Halving alone gains six digits in twenty levels, and crosses thirty orders of size in fifty.
_PATIENCE = 4  # After so many levels in a row that show nothing, the next one will hardly differ.
_FINER = 0.1  # Each level is solved this much more tightly, so that its own gap hides no bound.
_GROWTH = 4  # Without a bound, the steps grow by this factor.
_RUNAWAY = 6  # Dinkelbach's method has mostly found a bound by now, so it is time to look for a ray.
_FARTHEST = 1e12  # A level that has grown by this factor since the first point has run off.
_AT_LIMIT = 0.99  # A step that took this share of its reach was stopped by that limit, and its estimate means nothing.
# A verified step is uncertain by its gap. Once it moves the level by only some tens of gaps it has converged, and a
# point and a bound, which are each a gap or two off, can come no nearer than a few.
_CONVERGED_GAPS, _FLOOR_GAPS = 40, 4
# Towards a limit that is not attained, a ratio's gap falls as the size or as its square. So each further digit takes a
# point that is 3 to 10 times as large. Near a true optimum it takes one of about the same size.
_GAPS, _LARGER = (100, 10), 2
_CLEAR_OF_ZERO = 100  # A least size within so many of its own gaps is zero, as when a ratio is free of scale.
_HALVINGS = 60  # This many exhaust the digits of a number.


class LevelSearch:
    def __init__(self, lowered: Lowered, levels: Levels, run: Run, *, optimize: bool) -> None:
        self.lowered, self.levels, self.run, self.optimize = lowered, levels, run, optimize
        self.bound, self.worst = (levels.worse * end for end in levels.ends)  # No level below `bound` can be reached.
        self.best, self.floor = np.inf, 0.0  # Levels that differ by less than `floor` differ by rounding.
        self.reaches_best: Verdict | None = None
        self.latest: Verdict | None = None  # The latest step gives the duals, and the point for the slopes.
        self.finer = replace(run, tolerance=_FINER * run.tolerance)
        assert levels.model.objective
        self.weight = abs(evaluate([levels.model.objective.expression], {levels.level: np.ones((1, 1, 1))})[0].item())

    @property
    def allowed(self) -> float:
        return max(self.run.tolerance * abs(self.best), self.floor) if np.isfinite(self.best) else 0.0

    def answer(self) -> Answer:
        try:
            return self._search()
        except LimitReached:
            return self._with_best(Status.STOPPED)

    def _search(self) -> Answer:
        stated, level, idle = self.lowered, self.levels.worse * self.levels.first, 0
        reach, gain, scale = max(abs(level), 1), np.inf, 0.0
        for count in range(_MOST_LEVELS):
            self.run.log.step("levels")
            before = self.best, self.bound
            found = stated.solve(self.finer, optimize=self.optimize, start=self.latest.point if self.latest else None)
            if found.status is Status.INFEASIBLE and not count:
                return found
            estimate = self._learn(found, level, reach, is_scaled=count > 0)
            if count and before == (self.best, self.bound) and found.status is not Status.STOPPED:
                found = self._decide(level)
            if self.best - self.bound <= self.allowed and count:
                return self._at_the_end(Status.OPTIMAL, scale)
            if found.status is Status.STOPPED:
                return self._with_best(Status.STOPPED)
            if count == _RUNAWAY and np.isinf(self.bound) and (ray := self._ray()):
                return ray
            idle = (idle + 1) * (before == (self.best, self.bound))
            scale = scale or (max(abs(self.best), abs(level)) if np.isfinite(self.best) else 0)
            if scale and (idle >= _PATIENCE or self.best < -_FARTHEST * scale):
                break
            is_slow, gain = before[0] - self.best > gain / 2, before[0] - self.best or np.inf
            is_slow |= self.best == before[0] and self.best - self.bound > (before[0] - before[1]) / 2
            wanted = self._next(level, reach, None if is_slow or idle > 1 else estimate)
            if wanted == level and idle > 1:
                break
            reach = (
                2 * (wanted - self.bound)
                if wanted > self.bound > -np.inf
                else _GROWTH * max(abs(wanted - level), abs(wanted)) or reach
            )
            level, stated = self._nearest_convex(wanted, level, reach)
        return self._at_the_end(Status.INACCURATE, scale)

    def _decide(self, level: float) -> Answer:
        """Asks only whether the level can be reached. That has an answer even where no step has an optimum."""
        models = self.levels.at(self.levels.worse * level, 0)
        assert models
        run = replace(self.finer, tolerance=_FINER**2 * self.finer.tolerance)
        found = self.lowered.variant(*models).solve(run, optimize=self.optimize)
        self._learn(found, level, 0, is_scaled=False)
        return found

    def _learn(self, found: Answer, level: float, reach: float, *, is_scaled: bool) -> float | None:
        """Takes the point and the bound that the answer has. Gives its guess at the optimum, if its step was free."""
        verdict = found.verdict
        if found.status is Status.INFEASIBLE:
            self.bound = max(self.bound, level)
        if verdict is None or verdict.worst_row is not None or verdict.violation > self.run.tolerance:
            return None
        point = self.lowered.point(verdict.point.x)
        estimate = self.levels.worse * point[self.levels.level].item()
        if not self.levels.keeps_margins(point):
            return None
        if (reached := self._level_of(point, level)) < self.best:
            if reached < self.bound - max(self.run.tolerance * abs(reached), self.floor):
                return None  # No true point is beyond a proved bound, so this one owes its level to a tolerance.
            self.best, self.reaches_best = reached, verdict
        if not reach or estimate < level - _AT_LIMIT * reach:
            return None
        self.latest = verdict
        if found.status is not Status.OPTIMAL:
            return estimate if is_scaled else np.inf
        uncertainty = (verdict.shortfall + verdict.rounding) / self.weight
        if estimate - uncertainty > level:
            self.bound = max(self.bound, level)
        # A step far from the best level has a gap of another size, which says nothing of the rounding there.
        is_near = abs(level - self.best) <= self.allowed + _CONVERGED_GAPS * uncertainty
        if is_scaled and is_near and abs(estimate - level) <= _CONVERGED_GAPS * uncertainty:
            self.floor = _FLOOR_GAPS * uncertainty
        return estimate if is_scaled else np.inf

    def _level_of(self, point: Values, tried: float) -> float:
        """The best level that a point reaches, in the model as it is written."""
        levels = self.levels
        if levels.value:
            with suppress(CvxError):  # A denominator that is negative by rounding would give any level at all.
                value, *denominators = evaluate([levels.value, *levels.multiplied], point, NEAR)
                if np.isfinite(value.item()) and all((one > 0).all() for one in denominators):
                    return float(levels.worse * value.item())
            return np.inf

        far = 1e3 * max(abs(tried), 1)  # A point that is further from the tried level is of no use to the search.
        good, bad = min(self.worst, tried + far), max(self.bound, tried - far)
        for strictly in (True, False):  # A constraint may be tight at every level.
            holds = partial(self._holds, point, strictly)
            if holds(good):
                return bad if holds(bad) else _last_true(holds, good, bad)
        return np.inf

    def _holds(self, point: Values, strictly: bool, level: float) -> bool:
        return self.levels.holds(self.levels.worse * level, point, strictly=strictly)

    def _next(self, level: float, reach: float, estimate: float | None) -> float:
        best, bound = self.best, self.bound
        if np.isinf(best):
            return min(level + reach, self.worst)
        if estimate is not None and bound < (
            near := min(best, estimate if bound == level else best) - self.allowed / 2
        ):
            return near
        return (best + bound) / 2 if np.isfinite(bound) else best - reach

    def _nearest_convex(self, wanted: float, known: float, reach: float) -> tuple[float, Lowered]:
        """The family is convex at the level `known`."""
        levels, latest = self.levels, self.latest or self.reaches_best
        anchor = self.lowered.point(latest.point.x) if latest else None
        if not (models := levels.at(levels.worse * wanted, reach, anchor)):
            wanted = _last_true(lambda level: bool(levels.at(levels.worse * level, reach)), known, wanted)
            if not self.bound + self.allowed / 4 < wanted < self.best - self.allowed / 4:
                raise wrong_sign(levels, levels.worse * wanted)
            models = levels.at(levels.worse * wanted, reach, anchor)
        assert models
        return wanted, self.lowered.variant(*models)

    def _ray(self) -> Answer | None:
        """If the level improves without limit while nothing that it multiplies grows, the model is unbounded."""
        latest = self.reaches_best
        if latest is None or not (model := self.levels.restricted(self.lowered.point(latest.point.x))):
            return None
        found = self.lowered.variant(model, model).solve(self.run, optimize=self.optimize)
        return found if found.status is Status.UNBOUNDED else None

    def _at_the_end(self, status: Status, scale: float) -> Answer:
        """The best level is only a limit if the nearer a point comes to it, the larger it must be, without end."""
        if self.reaches_best is None or self.best == self.bound:
            return self._with_best(status)
        is_zero = abs(self.best) <= self.run.tolerance**2 * scale or self.allowed > abs(self.best)
        step = self.run.tolerance * scale if is_zero else self.allowed
        if status is not Status.OPTIMAL and not is_zero:
            return self._with_best(status)
        unknowns = self.levels.unknowns
        reached = self._at(unknowns, self.reaches_best)
        far, farther = (self._within(gaps * step, total(Abs(unknowns))).verdict for gaps in _GAPS)
        is_ordinary = np.abs(reached).max() <= BEYOND_THE_DATA * least_unit(self.lowered.program)
        if not (far and farther) or max(far.violation, farther.violation) > USABLE:
            return self._with_best(status if is_ordinary else Status.INACCURATE)
        first, second = (np.abs(self._at(unknowns, one)) for one in (far, farther))
        noise = np.minimum(_CLEAR_OF_ZERO * (far.shortfall + far.rounding), _CLEAR_OF_ZERO**-2 * np.abs(reached))
        grows = (first > noise) & (second > _LARGER * first)
        if (grows := grows & (np.abs(reached) > _LARGER * second)).any():
            # On a bounded set an optimum is attained, however far out it lies.
            outward = total(constant(np.sign(reached) * grows) * unknowns)
            if self._within(_FINER**2 * step, outward, maximize=True).status is not Status.OPTIMAL:
                return replace(self._with_best(Status.INACCURATE), cause=not_attained(self.levels))
        if self._needs_to_vanish(step, farther):
            return replace(self._with_best(Status.INACCURATE), cause=not_attained(self.levels, is_vanishing=True))
        # Near a level of zero the steps above have no scale, so they cannot clear a point that has run off.
        return self._with_best(status if is_ordinary or not is_zero else Status.INACCURATE)

    def _needs_to_vanish(self, step: float, least: Verdict) -> bool:
        """Whether the nearer a point comes to the best level, the smaller some denominator must be."""
        levels = self.levels
        assert self.reaches_best
        if levels.value is None or not all(x.is_affine for x in levels.multiplied):
            return False
        denominators = blocks([[flattened(x)] for x in levels.multiplied])
        reached = self._at(denominators, self.reaches_best)
        if (self._at(denominators, least) > reached / _LARGER).all():
            return False
        smallest = Smallest(denominators / constant(reached))
        wide, narrow = (self._within(gaps * step, smallest, maximize=True).verdict for gaps in _GAPS)
        return bool(wide and narrow and -wide.objective > -_LARGER * narrow.objective > _LARGER**2)

    def _at(self, x: Expr, verdict: Verdict) -> Floats:
        return evaluate([x], self.lowered.point(verdict.point.x), NEAR)[0].ravel()

    def _within(self, loss: float, objective: Expr, *, maximize: bool = False) -> Answer:
        model = self.levels.within(self.levels.worse * (self.best + loss), objective, maximize=maximize)
        if not model:
            return Answer(Status.FAILED)
        found = self.lowered.variant(model, model).solve(self.run, optimize=self.optimize)
        if found.status is Status.STOPPED:
            raise LimitReached
        return found

    def _with_best(self, status: Status) -> Answer:
        best, worse = self.reaches_best, self.levels.worse
        cause = "" if status is Status.OPTIMAL else self._cause(status)
        if best is None:
            return Answer(Status.FAILED if status is Status.INACCURATE else status, cause=cause)
        x = best.point.x.copy()
        x[self.lowered.layout.columns.of(self.levels.level)] = worse * self.best
        point, shortfall = (self.latest or best).point._replace(x=x), max(self.best - self.bound, 0)
        gap = self.run.tolerance * shortfall / self.allowed if self.allowed else shortfall
        verdict = replace(best, point=point, objective=self.weight * self.best, gap=gap, shortfall=shortfall)
        return Answer(status, verdict, cause=cause)

    def _cause(self, status: Status) -> str:
        worse = self.levels.worse
        opening = "A limit stopped the search" if status is Status.STOPPED else "The search over levels ended"
        reached = f"The level {worse * self.best:.8g} is reached" if np.isfinite(self.best) else "No level was reached"
        bound = f"none beyond {worse * self.bound:.8g} can be" if np.isfinite(self.bound) else "no bound was proved"
        advice = "" if status is Status.STOPPED else (
            " There may be no optimum, or a denominator may vanish: bound the variables, or fix their scale, as with "
            "`sum(w) == 1`."
        )  # fmt: skip
        return f"{opening} before a point and a bound met. {reached}, and {bound}.{advice}"


def wrong_sign(levels: Levels, level: float) -> CvxError:
    return CvxError(
        "the model cannot be shown quasiconvex at its optimum, where a ratio has the wrong sign",
        levels.level.span,
        note=f"it is convex only up to the level {round(level, 12) + 0.0:.6g}",
        help="only with an affine denominator may a ratio have either sign",
    )


def not_attained(levels: Levels, *, is_vanishing: bool = False) -> str:
    names = listing(f"`{one.name}`" for one in variables_in([*levels.multiplied, *filter(None, [levels.value])]))
    way = "a denominator falls to zero" if is_vanishing else "the point runs off"
    cure = "A bound on the denominator" if is_vanishing else f"A bound on {names}"
    return (
        f"The optimum is not attained: the objective nears its limit only as {way}. The point shown is one on the way. "
        f"{cure} would give it an optimum."
    )


def _last_true(holds: Callable[[float], bool], good: float, bad: float) -> float:
    for _ in range(_HALVINGS):
        middle = (good + bad) / 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good
