"""Polishing takes an interior point to one whose zeros and bounds are exact, and whose other digits are all right."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cvxc.conic.backend.attempts import Iterate
from cvxc.conic.features import QUICK, Features
from cvxc.conic.functions.protocol import WORKING
from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.methods.active_set import pivot
from cvxc.conic.methods.smooth.newton import Newton
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.refinement import finish, refine_point
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Ints

# First every row is put on the side that it leans to; then only the rows whose slacks are below about 1e-8, and so can
# vanish without harm to any cone; then none.
_MARGINS = (1.0, 1e5, 1e100)
_ROUNDS, _ROUNDS_IF_SMALL = 6, 60  # A round is one KKT solve, and a degenerate program may need many.
_NEWTON_STEPS = 8  # From five correct digits two steps are enough, and more mean that something else is wrong.


def polish(program: Program, iterate: Iterate, run: Run) -> Iterator[Proposal]:
    """Better versions of an interior point, those with the most zeros first, and then the point itself."""
    point, features = iterate.point(), Features(program)
    if program.columns > QUICK and features.is_quadratic and not features.has_cones:
        # One correction is then mostly exact, where a round of pivoting would still need one.
        yield from islice(refine_point(program, point, run, iterate.targets()), 1)
    if not (point.states[program.rows.is_conic] == WORKING).any() and features.has_affordable_hessians:
        yield from _without_cones(program, point, run)
    if features.has_many_cones:  # The interior point itself may serve, so only two rounds are spent.
        for margin in (_MARGINS[0], _MARGINS[-1]):
            yield from islice(refine_point(program, iterate.point(margin), run, iterate.targets()), 1)
    else:
        yield from _refined_versions(program, iterate, run)
    yield point


def _refined_versions(program: Program, iterate: Iterate, run: Run) -> Iterator[Point]:
    states: Ints = np.empty(0, int)
    for version in map(iterate.point, _MARGINS):
        if not np.array_equal(states, states := version.states):
            yield from refine_point(program, version, run, iterate.targets())
    rounded = iterate.rounded()
    yield from refine_point(program, rounded.point()._replace(states=iterate.point().states), run, rounded.targets())


def _without_cones(program: Program, point: Point, run: Run) -> Iterator[Proposal]:
    """Each cone is slack, or at its apex and so a set of equalities. What is left needs no cone solver."""

    def step(model: Program, guess: Point) -> Point | None:
        return pivot(model, guess, run, _ROUNDS_IF_SMALL if model.columns <= QUICK else _ROUNDS, cautious=True)

    restriction = Restriction(program, np.where(program.rows.is_conic, point.states, WORKING))
    if found := Newton(restriction.program, step, run).minimise(restriction.presolve(point), _NEWTON_STEPS):
        found = restriction.postsolve(found)
        yield from finish(program, found, run) if not isinstance(found, Point) or found.converged else [found]
