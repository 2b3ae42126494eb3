"""One ratio is one cone program, by the transform of Charnes and Cooper, and of Schaible.

Every variable is multiplied by s = 1/denominator, which turns each constraint Ax + b ∈ K into Az + bs ∈ K. Points with
s = 0 are the directions in which x can run off, so the optimum is attained exactly when it can be had with s > 0.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from cvxc.classes.quasiconvex.level_search import not_attained, wrong_sign
from cvxc.classes.quasiconvex.levels import Fraction, Levels
from cvxc.conic import solve as conic
from cvxc.conic.answer import Answer, Status
from cvxc.conic.functions.cones import NONNEGATIVE, ZERO
from cvxc.conic.kkt.restriction import on_bounds
from cvxc.conic.presolve.loose_bounds import without_loose_bounds
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Feasibility, Point
from cvxc.conic.run import Run
from cvxc.conic.verify.optimality import Verdict, carried_over
from cvxc.conic.verify.residuals import row_sizes
from cvxc.conic.verify.tolerances import ROUNDING
from cvxc.linalg.arrays import Floats
from cvxc.linalg.matrix import Matrix, add
from cvxc.lower.lowered import Lowered
from cvxc.model.convexity import CONCAVE, CONVEX

_GAPS = 4  # Two verified optima that differ by more than this many times their gaps are different.
# A limit that is approached as sᵖ loses _NEAR/2ᵖ of its value at half the s that loses _NEAR. That is more than _TIED
# for every power up to ten, and more than a solver's gap.
_NEAR, _TIED = 1e-4, 1e-7
_FARTHER = 1e-3  # Where s = 0 leaves no interior to solve in, this share of the best s stands in for it.
_VANISHING = (
    "A denominator is zero at every point that meets the constraints, so the ratio has no value. "
    "Bound it away from zero."
)


class SingleRatio:
    def __init__(self, lowered: Lowered, levels: Levels, fraction: Fraction, run: Run, *, optimize: bool) -> None:
        self.lowered, self.levels, self.curvature, self.run = lowered, levels, fraction.curvature, run
        self.stated = lowered.variant(fraction.model, fraction.audited)
        self.bottom = self.stated.layout.columns.of(fraction.denominator).start
        self.solve = partial(conic.solve, run=run, optimize=optimize)

    def answer(self) -> Answer | None:
        """None if no verdict was reached."""
        for relaxation in without_loose_bounds(self.stated.program):  # In z and s a far bound is a huge coefficient.
            found = self._by_transform(relaxation.program)
            if found and found.status is Status.OPTIMAL and found.verdict:
                found = self._verified(replace(found.verdict, point=relaxation.point(found.verdict.point)))
                if found:
                    return found
        found = self._by_transform(self.stated.program)
        if found and found.verdict:
            return self._verified(found.verdict) if found.status is Status.OPTIMAL else self._as_lowered(found)
        if found and found.status is Status.STOPPED:
            return found
        # The transform also has points where the model has none, so nothing else holds unless that is feasible.
        feasibility = Feasibility(self.lowered.program)
        feasible = self.solve(feasibility.program)
        if feasible.certificate is not None:
            return Answer(Status.INFEASIBLE, certificate=feasibility.dual(feasible.certificate, 0.0))
        if feasible.status is not Status.OPTIMAL or not found:
            return None
        if found.status is Status.INFEASIBLE:
            return Answer(Status.FAILED, cause=_VANISHING)
        if self.curvature is CONCAVE:
            raise wrong_sign(self.levels, 0.0)
        return found

    def _by_transform(self, program: Program) -> Answer | None:
        """The answer's point is in the variables of `program`."""
        whole = _homogeneous(program, self.bottom)
        found = self.solve(whole)
        if found.status in (Status.STOPPED, Status.INFEASIBLE):
            return Answer(found.status)
        if found.status is Status.UNBOUNDED and found.direction is not None:
            return self._unbounded(found.direction)
        if (best := found.verdict) is None:
            return None
        if found.direction is not None:
            is_vanishing = found.direction[-1] > 0
            return _not_attained(program, best, not_attained(self.levels, is_vanishing=is_vanishing))
        if found.status is not Status.OPTIMAL:
            return None
        if abs(best.objective) <= _GAPS * _uncertainty(best):
            return self._at_zero(program, whole, best)
        s = best.point.x[-1]
        if s > 0 and (not whole.rows.is_conic.any() or self._beats_the_limit(whole, best)):
            return Answer(Status.OPTIMAL, _way_back(program, best))
        if not (nearer := self._at_half_the_scale(whole, best, _NEAR * abs(best.objective))):
            return None
        if nearer.objective - best.objective <= min(_GAPS * _uncertainty(best, nearer), _TIED * abs(best.objective)):
            return Answer(Status.OPTIMAL, _way_back(program, nearer))
        return _not_attained(program, best if s > 0 else nearer, not_attained(self.levels))

    def _beats_the_limit(self, whole: Program, best: Verdict) -> bool:
        """Whether every way to run off does worse, or there is none."""
        is_kept = np.arange(whole.columns) < whole.columns - 1
        blocks = [replace(block, A=block.A.take_columns(is_kept)) for block in whole.rows.blocks]
        limit = self.solve(Program.of(whole.c[:-1], blocks))
        if limit.status not in (Status.OPTIMAL, Status.INFEASIBLE):
            limit = self.solve(_with_row(whole, -_last(whole), _FARTHER * best.point.x[-1]))
        if limit.status is not Status.OPTIMAL or limit.verdict is None:
            return limit.status is Status.INFEASIBLE
        return limit.verdict.objective - best.objective > _GAPS * _uncertainty(best, limit.verdict)

    def _at_half_the_scale(self, whole: Program, best: Verdict, loss: float) -> Verdict | None:
        """The optimum, where s is at least half of what this loss in the objective allows."""
        widest = self.solve(replace(_with_row(whole, -whole.c, best.objective + loss), c=-_last(whole)))
        if widest.status is not Status.UNBOUNDED and not (widest.verdict and widest.verdict.point.x[-1] > 0):
            return None
        scale = widest.verdict.point.x[-1] if widest.verdict else 2 * best.point.x[-1] or 1.0
        found = self.solve(_with_row(whole, _last(whole), -scale / 2))
        return found.verdict if found.status is Status.OPTIMAL else None

    def _at_zero(self, program: Program, whole: Program, best: Verdict) -> Answer | None:
        """A ratio can be zero only where its numerator is, so that alone decides."""
        found = self.solve(_with_row(program, np.eye(1, program.columns, self.bottom)[0], 0.0))
        if (least := found.verdict) is None or found.status not in (Status.OPTIMAL, Status.INACCURATE):
            return None
        is_zero = least.objective <= _GAPS * _uncertainty(least)
        if found.status is Status.OPTIMAL and least.objective < -_GAPS * _uncertainty(least):
            return None
        if found.status is Status.OPTIMAL and is_zero:
            # The denominator must not vanish too, so the point is one that the transform has.
            nearer = best if best.point.x[-1] > 0 else self._at_half_the_scale(whole, best, _uncertainty(best))
            if nearer and nearer.objective <= _GAPS * _uncertainty(best, nearer):
                return Answer(Status.OPTIMAL, _way_back(program, nearer))
            return None
        if self.curvature is CONVEX:
            raise wrong_sign(self.levels, 0.0)
        shown = best if best.point.x[-1] > 0 else self._at_half_the_scale(whole, best, _NEAR * least.objective)
        return _not_attained(program, shown, not_attained(self.levels)) if shown else None

    def _unbounded(self, direction: Floats) -> Answer:
        if direction[-1] > 0:
            cause = "The objective improves without limit as its denominator falls to zero."
            return Answer(Status.UNBOUNDED, cause=cause)
        return Answer(Status.UNBOUNDED, direction=self._in_lowered_columns(direction))

    def _verified(self, verdict: Verdict) -> Answer | None:
        verdict = carried_over(self.stated.program, verdict, verdict.point, self.run.tolerance, self.stated.audit)
        return self._as_lowered(Answer(Status.OPTIMAL, verdict)) if verdict.is_optimal else None

    def _in_lowered_columns(self, x: Floats) -> Floats:
        """The user's variables come first in both programs."""
        count = self.lowered.layout.columns.of(self.levels.level).start
        return np.append(x[:count], np.zeros(self.lowered.program.columns - count))

    def _as_lowered(self, found: Answer) -> Answer:
        assert found.verdict
        (x, y, *_), multipliers = found.verdict.point, np.zeros(len(self.lowered.program.rows))
        labelled = (
            [one.rows[one.rows >= 0] for one in stated.layout.placed if one.constraint.statement.label]
            for stated in (self.lowered, self.stated)
        )
        for ours, theirs in zip(*labelled, strict=True):
            multipliers[ours] = y[theirs]
        point = Point.of(self._in_lowered_columns(x), multipliers)
        return replace(found, verdict=replace(found.verdict, point=point, worst_row=None))


def _homogeneous(program: Program, denominator: int) -> Program:
    """The transform's last column is s, and its last two rows are s ≥ 0 and a denominator of one."""
    count = program.columns + 1

    def homogeneous(block: Block) -> Block:
        constants = Matrix((len(block.b), count), block.b[:, None], np.array([count - 1]))
        return replace(block, A=add([block.A.explicit().widened(count), constants]).compacted(), b=0 * block.b)

    scale, one = (Matrix.selection(np.array([at]), 0, count, count).compacted() for at in (count - 1, denominator))
    last = Block.constraint(NONNEGATIVE, scale, np.zeros(1)), Block.constraint(ZERO, one, -np.ones(1))
    return Program.of(np.append(program.c, 0.0), [*map(homogeneous, program.rows.blocks), *last])


def _last(program: Program) -> Floats:
    unit: Floats = np.eye(1, program.columns, program.columns - 1)[0]
    return unit


def _with_row(program: Program, a: Floats, b: float) -> Program:
    """With a'x + b ≥ 0."""
    row = Matrix((1, program.columns), a[None, a != 0], np.flatnonzero(a))
    return program.with_blocks([*program.rows.blocks, Block.constraint(NONNEGATIVE, row, np.full(1, b))])


def _uncertainty(*verdicts: Verdict) -> float:
    return sum(one.shortfall + one.rounding for one in verdicts)


def _way_back(program: Program, verdict: Verdict) -> Verdict:
    """A constant b enters the transform as bs, so its multiplier does too."""
    rows, (z, y, *_) = program.rows, verdict.point
    x = z[:-1] / z[-1]
    is_tight = rows.is_polyhedral & (np.abs(rows.at(x)) <= ROUNDING * row_sizes(rows, x))
    return replace(verdict, point=Point.of(on_bounds(rows, x, is_tight), z[-1] * y[: len(rows)]))


def _not_attained(program: Program, shown: Verdict, cause: str) -> Answer | None:
    return Answer(Status.INACCURATE, _way_back(program, shown), cause=cause) if shown.point.x[-1] > 0 else None
