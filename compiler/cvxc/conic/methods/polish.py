"""From a nearly right answer to one whose zeros and bounds are exact, and whose other digits are all right."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.backend.attempts import direct
from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.methods.active_set import pivot
from cvxc.conic.methods.newton import newton
from cvxc.conic.program import HELD, HIGH, OPEN, Candidate, Program
from cvxc.conic.run import Run
from cvxc.conic.verify.residuals import Point
from cvxc.linalg.arrays import Array, how_many

_SMALL = 100_000  # entries of a program on which many rounds cost little


def polished(program: Program, candidate: Candidate, run: Run) -> Iterator[Candidate]:
    """Better versions of an interior-point answer, the best first, and then the answer itself. None is checked."""
    curved = ~(program.kinked | program.smooth)
    if not (candidate.states[curved] == OPEN).any():
        yield from _without_cones(program, candidate, curved, run)
    yield from _on_bounds(program, candidate, curved, run)
    yield from without_noise(program, candidate, 1e-8)


def exactly(program: Program, guess: Candidate, run: Run) -> Candidate | None:
    """A quadratic program with kinks, from a nearly right answer."""
    return pivot(program, guess, run, 60 if program.entries < _SMALL else 6, cautious=True)


def _without_cones(program: Program, candidate: Candidate, curved: Array, run: Run) -> Iterator[Candidate]:
    """Each cone is slack, or at its apex and so a set of equalities. What is left needs no cone solver."""
    restriction = Restriction(program, np.where(curved, candidate.states, OPEN))
    states = np.where(restriction.program.smooth, OPEN, candidate.states[restriction.rows])
    start = restriction.narrowed(candidate)._replace(states=states)
    if exact := newton(restriction.program, start, lambda step, guess: exactly(step, guess, run), run, steps=8):
        yield from without_noise(program, restriction.widened(exact), 1e-12)


def _on_bounds(program: Program, candidate: Candidate, curved: Array, run: Run) -> Iterator[Candidate]:
    """Moved onto the bounds that it nearly touches, and solved again there: first if that is cheap, else last."""
    holds = (candidate.states == HELD) & (curved | (program.bounds[0] >= 0))
    x = candidate.x.copy()
    for block, rows in program.parts:
        if holds[rows].any():
            columns, values = block.A.singletons
            fixing = holds[rows] & (columns >= 0)
            x[columns[fixing]] = -block.b[fixing] / values[fixing] + 0.0
    if not (moved := how_many(x != candidate.x)):
        return
    is_cheap = program.entries < _SMALL / 30 or moved > 0.9 * program.columns
    if not is_cheap:
        yield from without_noise(program, candidate._replace(x=x), 1e-8)
    restriction = Restriction(program, np.where(holds & ~curved, HELD, OPEN))
    if not restriction.free.all() and (outcome := direct(restriction.program, run)) and outcome.has_point:
        again = restriction.widened(outcome.candidate())
        again = again._replace(x=np.where(x == 0, 0, again.x))
        yield from without_noise(program, again, 1e-8)
        # With the columns gone, the multipliers may have lost what made them right for the whole program.
        yield from without_noise(program, again._replace(y=candidate.y), 1e-8)
    if is_cheap:
        yield from without_noise(program, candidate._replace(x=x), 1e-8)


def without_noise(program: Program, candidate: Candidate, level: float) -> Iterator[Candidate]:
    """With zeros for the entries below `level` of their natural size, and for slack constraints' multipliers; then as
    it is.
    """
    x, y, sizes = candidate.x, candidate.y, np.abs(candidate.x)
    if ((sizes > 0) & (sizes < 1e3 * level * sizes.max(initial=1))).any():
        x = np.where(sizes < level * Point(program, x).natural(y).unknowns, 0.0, x)
    y = np.where((candidate.states == HIGH) & np.isinf(program.slopes[0]) & ~program.smooth, 0.0, y)
    if not np.array_equal(y, candidate.y):
        yield candidate._replace(x=x, y=y)
    if not np.array_equal(x, candidate.x):
        yield candidate._replace(x=x)
    yield candidate
