"""A quasiconvex program is one cone program if it has a single ratio, and else a search over levels."""

from __future__ import annotations

from dataclasses import dataclass

from cvxc.base.diagnostics import CvxError
from cvxc.classes.denominators import MultipliedOut
from cvxc.classes.quasiconvex.fractional import SingleRatio
from cvxc.classes.quasiconvex.level_search import LevelSearch
from cvxc.classes.quasiconvex.levels import Levels
from cvxc.conic.answer import Answer
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.lower.lowered import Lowered


@dataclass(eq=False)
class Quasiconvex(MultipliedOut):
    levels: Levels  # `model` is the first of this family.

    has_standard_errors = is_one_program = may_restate = False

    def name(self, by_cones: str) -> str:
        return "quasiconvex"

    def require_standard_form(self) -> None:
        hint = "`cvxc reduce` prints the cone program at one level"
        raise CvxError("a quasiconvex program is a sequence of cone programs, so it has no standard form", help=hint)

    def _solve_proved(self, lowered: Lowered, run: Run, *, optimize: bool, start: Point | None) -> Answer:
        levels = self.levels
        single = levels.fraction and SingleRatio(lowered, levels, levels.fraction, run, optimize=optimize).answer()
        return single or LevelSearch(lowered, levels, run, optimize=optimize).answer()
