"""The whole cone program goes to Clarabel's interior-point method, again and again in other units if need be."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.backend.attempts import ATTEMPTS, Iterate, attempt
from cvxc.conic.backend.clarabel import Claim, TooLarge
from cvxc.conic.cones import NONNEGATIVE
from cvxc.conic.methods.polish import polish
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Farkas, Proposal, Ray, Shift
from cvxc.conic.run import LimitReached, Run
from cvxc.linalg.arrays import Array


def interior_point(program: Program, run: Run) -> Iterator[Proposal]:
    before: Iterate | None = None
    for number, how in enumerate(ATTEMPTS):
        run.step("attempts")
        try:
            iterate = attempt(program, run, how, before)
        except TooLarge:
            if not number:
                raise
            continue  # Only this attempt does without chordal decomposition.
        if iterate is None:
            continue
        before = iterate
        if iterate.result.has_point:
            yield from _points(program, iterate, run)
        yield iterate.farkas()
        if iterate.result.claim is Claim.INFEASIBLE and not number and program.rows.is_conic.any():
            yield from _farkas_by_signs(program, run)
        yield iterate.ray()
        if iterate.result.claim is Claim.LIMIT:
            raise LimitReached


def _points(program: Program, iterate: Iterate, run: Run) -> Iterator[Proposal]:
    point = iterate.point()
    try:
        yield from polish(program, point, run)
    except LimitReached:
        yield point
        raise
    if not (rounded := iterate.rounded()).x.all():
        yield rounded
    yield Ray([point.x], point)


def _farkas_by_signs(program: Program, run: Run) -> Iterator[Farkas]:
    """Each cone is relaxed to the signs that it implies, since a certificate on a cone's edge comes out rough."""
    blocks, numbers = [], []
    for cone, block, rows in program.rows.domains():
        kept = np.flatnonzero(np.resize(cone.never_negative(), len(block.b)))
        part = block.take(kept)
        blocks.append(Block.constraint(cone if cone.is_polyhedral else NONNEGATIVE, part.A, part.b))
        numbers.append(rows.start + kept)
    iterate = attempt(Program.of(np.zeros(program.columns), blocks), run)
    if iterate and iterate.result.claim is Claim.INFEASIBLE:
        yield Farkas([np.bincount(np.concatenate(numbers), y, len(program.rows)) for y in iterate.farkas().versions])


def refine(program: Program, origin: Array, run: Run) -> Iterator[Proposal]:
    """One step of iterative refinement. An objective that passed as zero may be only tiny, which then shows."""
    shift = Shift(program, origin)
    if (iterate := attempt(shift.program, run)) and iterate.result.has_point:
        yield from polish(program, shift.point(iterate.point()), run)
