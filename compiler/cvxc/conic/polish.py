"""From a nearly right answer to one whose zeros and bounds are exact, and whose other digits are all right."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.arrays import Array
from cvxc.conic.direct import direct
from cvxc.conic.newton import newton
from cvxc.conic.pivot import pivot
from cvxc.conic.program import HELD, OPEN, Candidate, Program
from cvxc.conic.restrict import Restriction
from cvxc.conic.run import Run
from cvxc.conic.verify import Point

_ROUNDS = 6


def polished(program: Program, candidate: Candidate, run: Run) -> Iterator[Candidate]:
    """Better versions of an interior-point answer, the best first. None is checked."""
    curved = ~(program.kinked | program.smooth)
    if not (candidate.states[curved] == OPEN).any():
        # Each cone is slack, or at its apex and so a set of equalities. What is left needs no cone solver.
        without_cones = Restriction(program, np.where(curved, candidate.states, OPEN))
        start = without_cones.narrowed(candidate)._replace(states=candidate.states[without_cones.rows])
        exact = newton(without_cones.program, start, lambda step, guess: pivot(step, guess, run, _ROUNDS), run, steps=8)
        if exact:
            yield from without_noise(program, without_cones.widened(exact), 1e-12)
    elif ((candidate.states == HELD) & (curved | (program.bounds[0] >= 0))).any():
        yield from _on_bounds(program, candidate, curved, run)
    yield from without_noise(program, candidate, 1e-8)


def _on_bounds(program: Program, candidate: Candidate, curved: Array, run: Run) -> Iterator[Candidate]:
    """Moved onto the bounds that it nearly touches; and, should that upset other rows, solved again there."""
    holds = (candidate.states == HELD) & (curved | (program.bounds[0] >= 0))
    x = candidate.x.copy()
    for block, rows in program.parts:
        columns, values = block.A.singletons
        fixing = holds[rows] & (columns >= 0)
        x[columns[fixing]] = -block.b[fixing] / values[fixing] + 0.0
    if np.array_equal(x, candidate.x):
        return
    yield from without_noise(program, candidate._replace(x=x), 1e-8)
    restriction = Restriction(program, np.where(holds & ~curved, HELD, OPEN))
    if not restriction.free.all() and (outcome := direct(restriction.program, run)) and outcome.has_point:
        again = restriction.widened(outcome.candidate())
        yield from without_noise(program, again._replace(x=np.where(x == 0, 0, again.x)), 1e-8)


def without_noise(program: Program, candidate: Candidate, level: float) -> Iterator[Candidate]:
    """With the entries below `level` of their natural size as zeros, if there are any; then as it is."""
    sizes = np.abs(candidate.x)
    if ((sizes > 0) & (sizes < 1e3 * level * sizes.max(initial=1))).any():
        noise = (sizes > 0) & (sizes < level * Point(program, candidate.x).natural.unknowns)
        if noise.any():
            yield candidate._replace(x=np.where(noise, 0.0, candidate.x))
    yield candidate
