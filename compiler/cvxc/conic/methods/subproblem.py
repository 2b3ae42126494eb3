"""Newton's method as a whole solve, in which each quadratic program goes to pivoting or else to Clarabel.

The programs of a working set are solved in the same way.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from cvxc.conic.backend.attempts import FIRST, attempt
from cvxc.conic.backend.clarabel import Claim
from cvxc.conic.features import (
    FEW_EQUALITIES,
    LEAST_CONE_SECONDS,
    QUICK,
    Features,
    Method,
    cone_seconds,
    factor_seconds,
    gram_seconds,
    suits_gram,
)
from cvxc.conic.kkt.restriction import states_at
from cvxc.conic.methods.active_set import pivot
from cvxc.conic.methods.interior_point import AFTER_A_FAILED_STEP, ROUGH
from cvxc.conic.methods.polish import polish
from cvxc.conic.methods.smooth.newton import Newton
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.refinement import finish
from cvxc.conic.run import OverBudget, Run
from cvxc.conic.verify.optimality import verify
from cvxc.linalg.arrays import how_many, is_sparse

# Block pivoting ends within a few rounds or cycles. Once it has stalled twice, it is given only a brief try.
_PIVOTS, _PIVOTS_AFTER_STALLS, _STALLS = 12, 3, 2
# Down a steep or a very flat function each step gains only a factor, so a tiny program may take many.
_STEPS, _STEPS_IF_TINY = 80, 800
_USUAL_STEPS, _USUAL_PIVOTS = 6, 3  # The fits of the benchmarks take about so many steps, and pivots in each.
_CONFINED_ROWS_A_STEP = 100  # Entropic transport on 22,500 entries is not done in 80 steps.
_SPARSE_PIVOTS = 20  # Along a chain of differences, a round of pivoting moves the active set by only a few rows.
_FACTORISATIONS = 20  # Clarabel's time is about that of so many sparse factors.
_DENSE_SIDE = 500  # Up to this side, a dense factor is cheap enough for many rounds of pivoting.


def newton_seconds(features: Features) -> float | None:
    program, terms = features.program, features.terms
    if not terms and (program.P is None or features.kinks.any() or features.has_cones):
        return None
    if program.rows.has_cone_form and not features.has_affordable_hessians:
        return None
    coupled = features.coupled_terms
    grams = [block for block in coupled if suits_gram(block.A)]
    side = max((len(block.A.used_columns) for block in grams), default=0)
    side = program.columns if program.P is not None and not is_sparse(program.P) else side
    rest = [block for block in program.rows.blocks if block not in terms or (block in coupled and block not in grams)]
    coupling, has_kinks = features.coupling(program.rows.is_polyhedral), features.kinks.any()
    if not suits_pivoting(features):
        # Such a step may be tried twice, so it must be far smaller than the whole program.
        step = 2 * cone_seconds([block for block in program.rows.blocks if block not in grams], side)
    elif 2 * side >= program.columns + coupling or program.columns + coupling <= QUICK:
        step = factor_seconds(program.columns + coupling) * (_USUAL_PIVOTS if has_kinks else 1)
    else:
        pivots = 1 if not has_kinks else _SPARSE_PIVOTS if coupled or coupling > FEW_EQUALITIES else _USUAL_PIVOTS
        step = pivots * cone_seconds(rest, side) / _FACTORISATIONS
    step += sum(gram_seconds(block.A) for block in grams) + features.pass_seconds
    # The row that is nearest to the edge of its domain cuts each step short, and among more rows one is nearer.
    steps = min(_STEPS, _USUAL_STEPS + how_many(program.rows.is_confined) / _CONFINED_ROWS_A_STEP)
    return step * (1 if features.is_quadratic else steps)


def suits_newton(features: Features) -> bool:
    """Whether Newton's method applies, and is likely to beat Clarabel."""
    seconds = newton_seconds(features)
    return seconds is not None and (seconds < features.cone_seconds or not features.program.rows.has_cone_form)


def suits_pivoting(features: Features) -> bool:
    """From a poor guess, pivoting needs curvature, and linear systems that are far cheaper than a cone program."""
    program, P = features.program, features.program.P
    if features.has_cones:
        return False
    if not features.kinks.any() or not program.columns:
        return True
    is_curved = bool(features.terms or (P is not None and P.diagonal().all()))
    is_dense = program.columns <= _DENSE_SIDE or (P is not None and not is_sparse(P))
    # With more coupling rows, a guess may hold more of them than it can meet.
    return is_curved and features.coupling(features.kinks) <= (program.columns // 2 if is_dense else FEW_EQUALITIES)


def _propose(features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    if found := Subproblems(run).by_newton(features, start or cold_start(features.program)):
        yield from finish(features.program, found, run)


NEWTON = Method("Newton's method", newton_seconds, _propose, outlasts_clarabel=True)


def cold_start(program: Program) -> Point:
    return Point(np.zeros(program.columns), np.zeros(len(program.rows)), states_at(program, program.rows.b))


class Subproblems:
    """Solves the small programs of one solve, and learns whether pivoting suits them."""

    def __init__(self, run: Run) -> None:
        self.run, self._stalls = run, 0

    def solve(self, program: Program, start: Point, *, exactly: bool = True, rough: float = 0.0) -> Proposal | None:
        """`rough` lets Newton's method stop early. Unless `exactly`, a cone program is solved only roughly."""
        if suits_newton(features := Features(program)):
            return self.by_newton(features, start, exactly=exactly, rough=rough)
        return self._by_clarabel(features, exactly) if features.terms else self._quadratic(program, start, exactly)

    def by_newton(
        self, features: Features, start: Point, *, exactly: bool = True, rough: float = 0.0
    ) -> Proposal | None:
        program = features.program
        if self.run.budget.seconds < LEAST_CONE_SECONDS and not suits_pivoting(features):
            raise OverBudget  # Not even the first step could be paid for.
        newton = Newton(program, partial(self._quadratic, exactly=exactly), self.run)
        found = newton.minimise(start, _STEPS if program.entries > QUICK else _STEPS_IF_TINY, damped=True, rough=rough)
        if not newton.model.is_exact:
            self.run.log.did("newton", "Newton steps for the smooth terms")
        if tall := [len(block.b) for block in newton.model.compressed if len(block.b) > 2 * len(block.A.used_columns)]:
            self.run.log.did("compress", f"compressed {sum(tall):,} rows of smooth terms to a quadratic")
        return found

    def _quadratic(self, program: Program, guess: Point, exactly: bool) -> Proposal | None:
        if suits_pivoting(features := Features(program)):
            found = pivot(program, guess, self.run, _PIVOTS if self._stalls < _STALLS else _PIVOTS_AFTER_STALLS)
            if found and found.converged:
                return found
            self._stalls += 1
            self.run.log.count("stalled pivots")
        return self._by_clarabel(features, exactly)

    def _by_clarabel(self, features: Features, exactly: bool) -> Proposal | None:
        program, iterate, best = features.program, None, None
        exactly = exactly or not features.has_cones  # Without cones, polishing costs little.
        for how in (FIRST if exactly else ROUGH, *AFTER_A_FAILED_STEP):
            self.run.budget.spend(features.cone_seconds)
            if (iterate := attempt(program, self.run, how, iterate)) is None:
                return None
            if not iterate.result.has_point:
                return iterate.farkas() if iterate.result.claim is Claim.INFEASIBLE else iterate.ray()
            best = iterate.point()
            if iterate.result.claim is not Claim.SOLVED:
                continue
            if not exactly:
                return best._replace(converged=False)
            for point in polish(program, iterate, self.run):
                if isinstance(point, Point) and verify(program, point, self.run.tolerance).is_optimal:
                    return point._replace(converged=True)
        return best
