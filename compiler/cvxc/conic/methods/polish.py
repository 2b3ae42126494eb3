"""Polishing takes an interior point to one whose zeros and bounds are exact, and whose other digits are all right."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.backend.attempts import attempt
from cvxc.conic.function import ABOVE, ACTIVE, WORKING
from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.methods import plan
from cvxc.conic.methods.active_set import pivot
from cvxc.conic.methods.newton import Newton
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal, Ray
from cvxc.conic.run import Run
from cvxc.conic.verify.residuals import Residuals
from cvxc.linalg.arrays import how_many

# Beside their reference magnitudes, entries below these levels are noise: of a KKT solve, and of an interior point.
EXACT, _INTERIOR = 1e-12, 1e-8
_NEWTON_STEPS = 8  # From five correct digits two steps are enough, and more mean that something else is wrong.


def polish(program: Program, point: Point, run: Run) -> Iterator[Proposal]:
    """Better versions of an interior point, the best first, and then the point itself."""
    if not (point.states[program.rows.is_conic] == WORKING).any() and plan.has_affordable_hessians(program):
        yield from _without_cones(program, point, run)
    yield from _on_bounds(program, point, run)
    yield from denoise(program, point, _INTERIOR)


def _without_cones(program: Program, point: Point, run: Run) -> Iterator[Proposal]:
    """Each cone is slack, or at its apex and so a set of equalities. What is left needs no cone solver."""

    def step(model: Program, guess: Point) -> Point | None:
        return pivot(model, guess, run, plan.polishing_rounds(model), cautious=True)

    restriction = Restriction(program, np.where(program.rows.is_conic, point.states, WORKING))
    if found := Newton(restriction.program, step, run).minimise(restriction.presolve(point), _NEWTON_STEPS):
        yield from denoise(program, restriction.postsolve(found), EXACT)


def _on_bounds(program: Program, point: Point, run: Run) -> Iterator[Proposal]:
    """It is moved onto the bounds that it nearly touches, and solved again there: first if that is cheap, else last."""
    rows, x = program.rows, point.x.copy()
    holds = (point.states == ACTIVE) & (rows.is_conic | (rows.singletons[0] >= 0))
    for block, part in rows.parts:
        if holds[part].any():
            columns, values = block.A.singletons
            fixing = holds[part] & (columns >= 0)
            x[columns[fixing]] = -block.b[fixing] / values[fixing] + 0.0
    if not (moved := how_many(x != point.x)):
        return
    is_cheap = plan.is_cheap_to_solve_again(program) or moved > 0.9 * program.columns
    if not is_cheap:
        yield from denoise(program, point._replace(x=x), _INTERIOR)
    restriction = Restriction(program, np.where(holds & ~rows.is_conic, ACTIVE, WORKING))
    if not restriction.free.all() and (iterate := attempt(restriction.program, run)) and iterate.result.has_point:
        again = restriction.point(iterate.point())
        again = again._replace(x=np.where(x == 0, 0, again.x))
        yield from denoise(program, again, _INTERIOR)
        # With the columns gone, the multipliers may have lost what made them right for the whole program.
        yield from denoise(program, again._replace(y=point.y), _INTERIOR)
    if is_cheap:
        yield from denoise(program, point._replace(x=x), _INTERIOR)


def denoise(program: Program, proposal: Proposal, level: float) -> Iterator[Proposal]:
    """A point with zeros for its noise and for slack constraints' multipliers; then the point as it is."""
    if not isinstance(proposal, Point):
        yield proposal
        if isinstance(proposal, Ray) and proposal.reached:
            yield from denoise(program, proposal.reached, level)
        return
    x, y, sizes = proposal.x, proposal.y, np.abs(proposal.x)
    if ((sizes > 0) & (sizes < 1e3 * level * sizes.max(initial=1))).any():  # Only then are reference sizes worked out.
        x = np.where(sizes < level * Residuals(program, x).reference(y).unknowns, 0.0, x)
    y = np.where((proposal.states == ABOVE) & program.rows.is_constraint, 0.0, y)
    if not np.array_equal(y, proposal.y):
        yield proposal._replace(x=x, y=y)
    if not np.array_equal(x, proposal.x):
        yield proposal._replace(x=x)
    yield proposal
