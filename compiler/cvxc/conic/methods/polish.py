"""Polishing takes an interior point to one whose zeros and bounds are exact, and whose other digits are all right."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cvxc.conic.backend.attempts import Iterate
from cvxc.conic.functions.protocol import WORKING
from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.methods import plan
from cvxc.conic.methods.active_set import pivot
from cvxc.conic.methods.newton import Newton
from cvxc.conic.methods.settle import settle_point, settled
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal, Ray, without_noise
from cvxc.conic.run import Run

# First every row is put on the side that it leans to; then only the rows whose slacks are below about 1e-8, and so can
# vanish without harm to any cone; then none.
_MARGINS = (1.0, 1e5, 1e100)
_NEWTON_STEPS = 8  # From five correct digits two steps are enough, and more mean that something else is wrong.


def polish(program: Program, iterate: Iterate, run: Run) -> Iterator[Proposal]:
    """Better versions of an interior point, those with the most zeros first, and then the point itself."""
    point = iterate.point()
    if plan.suits_settling_first(program):
        yield from islice(settle_point(program, point, run, iterate.targets()), 1)
    if not (point.states[program.rows.is_conic] == WORKING).any() and plan.has_affordable_hessians(program):
        yield from _without_cones(program, point, run)
    if plan.is_costly_to_settle(program):  # The interior point itself may serve, so only two rounds are spent.
        for margin in (_MARGINS[0], _MARGINS[-1]):
            yield from islice(settle_point(program, iterate.point(margin), run, iterate.targets()), 1)
    else:
        yield from _settled_versions(program, iterate, run)
    yield point


def _settled_versions(program: Program, iterate: Iterate, run: Run) -> Iterator[Point]:
    states = np.empty(0)
    for version in map(iterate.point, _MARGINS):
        if not np.array_equal(states, states := version.states):
            yield from settle_point(program, version, run, iterate.targets())
    rounded = iterate.rounded()
    yield from settle_point(program, rounded.point()._replace(states=iterate.point().states), run, rounded.targets())


def _without_cones(program: Program, point: Point, run: Run) -> Iterator[Proposal]:
    """Each cone is slack, or at its apex and so a set of equalities. What is left needs no cone solver."""

    def step(model: Program, guess: Point) -> Point | None:
        return pivot(model, guess, run, plan.polishing_rounds(model), cautious=True)

    restriction = Restriction(program, np.where(program.rows.is_conic, point.states, WORKING))
    if found := Newton(restriction.program, step, run).minimise(restriction.presolve(point), _NEWTON_STEPS):
        found = restriction.postsolve(found)
        yield from finish(program, found, run) if not isinstance(found, Point) or found.converged else [found]


def finish(program: Program, proposal: Proposal, run: Run) -> Iterator[Proposal]:
    """The result of an exact method: with zeros for its noise, as it is, and then settled."""
    if isinstance(proposal, Point) and (cleaned := without_noise(program, proposal, in_multipliers=False)):
        yield cleaned
    yield from settled(program, proposal, run)
    if isinstance(proposal, Ray) and proposal.reached:
        yield from finish(program, proposal.reached, run)
