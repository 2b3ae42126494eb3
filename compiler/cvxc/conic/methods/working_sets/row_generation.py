"""Row generation keeps a working set of the rows of tall piecewise-linear losses and inequalities.

Moreau smoothing with continuation guesses which rows of a loss end at their kinks.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.conic.features import QUICK, Features
from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.protocol import ABOVE, BELOW, WORKING
from cvxc.conic.functions.terms import Envelope
from cvxc.conic.kkt.restriction import Restriction, states_at
from cvxc.conic.methods.subproblem import Subproblems, cold_start, suits_newton
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Ray
from cvxc.conic.refinement import refine_point
from cvxc.conic.run import Run
from cvxc.conic.verify.optimality import verify
from cvxc.linalg.arrays import Floats, Ints, Mask, evenly_spaced, how_many, positions_of_largest

_LEAST_BATCH = 30  # With fewer rows, a round's cost is all overhead.
# Each stage keeps a quarter of the rows in the curved zone, which Newton's method follows in two or three steps. Twelve
# stages are then enough for any data that fits in memory.
_SHRINK, _STAGES = 4, 12
_MOST_NARROWING = 30  # Tied residuals would otherwise collapse the zone in one stage.
_TALL = 6  # Row generation keeps about three rows for each column, and must leave out half of the rows to gain.
_TALL_IF_SPARSE = 40  # Short rows cost Clarabel little, and each round of generation finds few of those that matter.


def tall_blocks(program: Program) -> list[Block]:
    """The piecewise-linear losses and inequalities that have many more rows than columns."""

    def is_tall(block: Block) -> bool:
        rows, columns = len(block.b), len(block.A.used_columns)
        return rows >= (_TALL_IF_SPARSE if 10 * block.A.entries < rows * columns else _TALL) * columns

    kinked = (one for one in program.rows.blocks if one.function.is_polyhedral and one.function is not ZERO)
    return [block for block in kinked if len(block.b) >= QUICK and is_tall(block)]


class RowGeneration:
    """The methods of this class change the `states` that they are given."""

    def __init__(self, program: Program, subproblems: Subproblems) -> None:
        self.program, self.subproblems, self.blocks = program, subproblems, tall_blocks(program)
        self.members = program.rows.each(lambda block: block in self.blocks, bool)
        self.tied: Point | None = None  # This is the answer, if smoothing found too many ties for any working set.
        # A vertex has as many active rows as there are columns, and twice that many enter at once.
        self.batch = max([_LEAST_BATCH, *(2 * len(block.A.used_columns) for block in self.blocks)])

    def cost(self, restriction: Restriction) -> float:
        """The cost of one round, beside the whole program."""
        return how_many(self.members[restriction.kept]) / how_many(self.members)

    def summary(self, restriction: Restriction) -> str:
        return f"a working set of {how_many(self.members[restriction.kept]):,} of {how_many(self.members):,} rows"

    def start(self, states: Ints, point: Point, *, is_warm: bool) -> Point | None:
        """Takes in some inequalities, and the rows of a loss that a smoothed solution puts near a kink.

        Even a slight change moves many rows over their kinks, so a warm start only spares some stages of smoothing.
        """
        program, is_loss = self.program, self.members & ~self.program.rows.is_constraint
        if is_warm and not is_loss.any():
            return self._fix_around(states, point, self.members)
        states[self.members] = ABOVE
        for block, rows in program.rows.parts:
            if block in self.blocks and block.function.is_indicator:
                states[rows][evenly_spaced(len(block.b), 2 * self.batch)] = WORKING
        if not is_loss.any():
            return point
        states[~self.members] = WORKING
        sampled = Restriction(program, np.where(is_loss, WORKING, states))
        losses = [block for block in self.blocks if not block.function.is_indicator]
        first = sampled.presolve(point) if is_warm else cold_start(sampled.program)
        found = _solve_smoothed(sampled.program, losses, first, self.batch, self.subproblems)
        if found and WORKING not in (point := sampled.point(found)).states[is_loss]:
            self.tied = point
        return found and self._fix_around(states, point, is_loss)

    def _fix_around(self, states: Ints, point: Point, chosen: Mask) -> Point:
        """The chosen rows are fixed to the side where they lie, except those nearest to their kinks."""
        residuals = self.program.rows.at(point.x)
        states[chosen] = np.where((residuals > 0) | self.program.rows.is_constraint, ABOVE, BELOW)[chosen]
        self._take_nearest(states, residuals, 2 * self.batch)
        return point._replace(states=np.where(chosen, states_at(self.program, residuals), point.states))

    def _take_nearest(self, states: Ints, residuals: Floats, count: int) -> None:
        fixed = np.flatnonzero(self.members & (states != WORKING))
        states[fixed[positions_of_largest(-np.abs(residuals[fixed]), count)]] = WORKING

    def widen(self, states: Ints, point: Point) -> bool:
        """Doubles the set, unless it holds every row already."""
        fixed, count = np.flatnonzero(self.members & (states != WORKING)), how_many(self.members & (states == WORKING))
        if point.x.any():
            self._take_nearest(states, self.program.rows.at(point.x), count)
        else:
            states[fixed[evenly_spaced(len(fixed), count)]] = WORKING
        return bool(len(fixed))

    def release(self, states: Ints, restriction: Restriction, point: Point, *, refix: bool) -> float:
        """Takes in the rows that are furthest across their kinks, and tells how full that batch was."""
        rows = self.program.rows
        residuals = rows.at(point.x)
        crossed = np.flatnonzero(self.members & restriction.crossed(residuals, np.abs(rows.b)))
        wrong = crossed[positions_of_largest(np.abs(residuals[crossed]), self.batch)]
        slack = np.flatnonzero(self.members & (states == WORKING) & (point.states == ABOVE) & rows.is_constraint)
        if refix and len(wrong) and len(slack) > self.batch:  # Only the nearest stay.
            states[slack[positions_of_largest(residuals[slack], len(slack) - self.batch // 2)]] = ABOVE
        states[wrong], fullness = WORKING, len(wrong) / self.batch
        self.batch += self.batch // 4 if fullness >= 1 else 0  # A full batch was too small.
        return fullness


def _solve_smoothed(
    program: Program, losses: list[Block], start: Point, batch: int, subproblems: Subproblems
) -> Point | None:
    """The solution once the curved zone, which shrinks by stages, holds only about two batches of the losses' rows.

    Where ties keep more rows than that at their kinks, the zone stops shrinking. Its rows are then the active set, and
    the smoothed multipliers are theirs, so the point comes with the state of every row.
    """
    is_loss, zone = program.rows.each(lambda block: block in losses, bool), 3 * batch // 2
    point = start._replace(states=np.where(is_loss, WORKING, start.states))
    distances = np.abs(program.rows.at(start.x)[is_loss])
    radius, share = 2 * float(distances.mean()) or 1.0, 1.0
    if start.x.any() and (share := _SHRINK**2 * zone / len(distances)) < 1 / 2:
        radius = float(np.quantile(distances, share)) or radius
    before, share = -1, min(share, 1.0)
    for _ in range(_STAGES):
        blocks = [
            replace(block, function=Envelope.within(block.function.slopes, radius)) if block in losses else block
            for block in program.rows.blocks
        ]
        if not suits_newton(Features(smoothed := program.with_blocks(blocks))):
            return None
        # Smoothing changes the objective by about the square of the zone's share, so a stage need be no more exact.
        found = subproblems.solve(smoothed, point, exactly=False, rough=0.3 * (share / _SHRINK) ** 2)
        if not isinstance(found := found.reached if isinstance(found, Ray) else found, Point):
            return None
        point, distances = found, np.abs(program.rows.at(found.x)[is_loss])
        if (inside := how_many(distances < radius)) <= 1.5 * zone:
            break
        if inside == before and (tied := _if_tied(program, found, is_loss, radius, subproblems.run)):
            return tied
        wanted, before = max(zone, inside // _SHRINK), inside
        narrower = min(float(np.partition(distances, wanted)[wanted]), radius * wanted / inside)
        radius, share = max(narrower, radius / _MOST_NARROWING), wanted / len(distances)
    return point


def _if_tied(program: Program, point: Point, is_loss: Mask, radius: float, run: Run) -> Point | None:
    residuals = program.rows.at(point.x)
    states = np.where(is_loss, np.sign(residuals) * (np.abs(residuals) >= radius), point.states).astype(np.int8)
    versions = refine_point(program, point._replace(states=states, converged=True), run)
    return next((one for one in versions if verify(program, one, run.tolerance).is_optimal), None)
