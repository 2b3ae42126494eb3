"""A quasiconvex program is solved for its ratios, and the monotone function around them is then put back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.classes.quasiconvex.denominators import MultipliedOut
from cvxc.classes.quasiconvex.fractional import SingleRatio
from cvxc.classes.quasiconvex.level_search import LevelSearch
from cvxc.classes.quasiconvex.levels import Levels
from cvxc.conic.answer import Answer, Status
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.lower.lowered import Lowered

_STEP = 1e-6  # A central difference over this share of the value has ten digits.
# The ratios are solved at most this much more finely than the objective. Beyond that the objective is a difference of
# nearly equal numbers, and is held to their size.
_FINEST = 100


@dataclass(eq=False)
class Quasiconvex(MultipliedOut):
    levels: Levels  # `model` is the first of this family.

    has_standard_errors = False
    may_restate = False

    def name(self, by_cones: str) -> str:
        return "quasiconvex"

    def require_standard_form(self) -> None:
        hint = "`cvxc reduce` prints the cone program at one level"
        raise CvxError("a quasiconvex program is a sequence of cone programs, so it has no standard form", help=hint)

    def _solve_proved(self, lowered: Lowered, run: Run, *, optimize: bool, start: Point | None) -> Answer:
        levels = self.levels

        def for_ratios(run: Run) -> Answer:
            single = levels.fraction and SingleRatio(lowered, levels, levels.fraction, run, optimize=optimize).answer()
            return single or LevelSearch(lowered, levels, run, optimize=optimize).answer()

        answer = for_ratios(run)
        if levels.value is None:
            return answer
        if answer.status is Status.UNBOUNDED and np.isfinite(limit := levels.objective_at(-levels.worse * np.inf)):
            cause = f"The optimum is not attained: the objective only nears {limit + 0.0:.8g}, as its ratio runs off."
            return Answer(Status.INACCURATE, cause=cause)
        answer, finer = _put_back(lowered, levels, answer, run.tolerance)
        if finer > 1:
            tighter = replace(run, tolerance=run.tolerance / finer)
            again, _ = _put_back(lowered, levels, for_ratios(tighter), run.tolerance)
            return answer if again.status is not Status.OPTIMAL and finer == _FINEST else again
        return answer


def _put_back(lowered: Lowered, levels: Levels, answer: Answer, tolerance: float) -> tuple[Answer, float]:
    """The answer for the whole objective, and how much more finely its ratios must be solved."""
    if (verdict := answer.verdict) is None:
        return answer, 1
    value = levels.worse * verdict.objective
    if np.isnan(objective := levels.objective_at(value)):
        if answer.status is not Status.OPTIMAL:
            return answer, 1
        return Answer(Status.FAILED, cause=f"The best ratio is {value:.8g}, at which the objective has no value."), 1
    below, above = (levels.objective_at(value + side * _STEP * (abs(value) or 1)) for side in (-1, 1))
    slope = abs(np.nan_to_num((above - below) / (2 * _STEP * (abs(value) or 1)), nan=1.0))
    shortfall = slope * verdict.shortfall
    is_coarse = answer.status is Status.OPTIMAL and shortfall > tolerance * abs(objective) and abs(objective) > 0
    point = verdict.point._replace(y=slope * verdict.point.y)
    verdict = replace(verdict, point=point, objective=lowered.layout.sign * objective, shortfall=shortfall)
    return replace(answer, verdict=verdict), min(_FINEST, 2 * slope * abs(value / objective)) if is_coarse else 1
