"""These auxiliary programs ask for a certificate outright, where the whole program's solver brings none.

Where a program is nearly feasible far out, an interior point runs off, and brings no proof of infeasibility.

Within a box, the least shift of the cones that makes them feasible is a well-posed problem. If that shift is positive
and the box has next to no part in it, its multipliers are nearly a Farkas certificate.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from cvxc.conic.backend.attempts import Attempt, attempt
from cvxc.conic.backend.clarabel import TO_THE_END
from cvxc.conic.backend.standard_form import Lowering
from cvxc.conic.functions.cones import NONNEGATIVE, ZERO
from cvxc.conic.presolve.flat import flat_directions
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Farkas, Proposal, Ray
from cvxc.conic.refinement import refined
from cvxc.conic.run import Run
from cvxc.conic.verify.residuals import unit_of_variables
from cvxc.linalg.matrix import Matrix

_RADII = (1e2, 1e4)  # A larger box has less part in the shift, but leaves fewer of its digits.
_SHARE_OF_BOX = 0.1  # The shift is convex in the radius, so it then stays positive in a box ten times as large.


def rays(program: Program, run: Run) -> Iterator[Proposal]:
    """A ray is asked for outright, with a slope of −1. Beside a steep cone, the whole program's solver misses it."""
    if flat := flat_directions(program):
        basis, units = flat
        yield Ray([-basis @ (program.c / units @ basis) / units])
    # Each term without a cone form falls as its rows rise, and levels out. So a ray may raise those rows for nothing.
    held_up = [
        one if one.function.has_cone_form else Block.constraint(NONNEGATIVE, one.A, one.b)
        for one in program.rows.blocks
    ]
    lowered = Lowering(program.with_blocks(held_up)).cone_program
    if not lowered.q.any():
        return
    A, P = lowered.A.tocsr(), lowered.P + lowered.P.T
    blocks = [Block.constraint(cone, Matrix.of(A[rows]), 0 * lowered.b[rows]) for cone, rows in lowered.parts()]
    held = sp.vstack([lowered.q[None, :], P.tocsr()[np.flatnonzero(P.diagonal())]], format="csr")
    blocks.append(Block.constraint(ZERO, Matrix.of(held), np.eye(1, held.shape[0])[0]))
    run.step("attempts")
    iterate = attempt(Program.of(np.zeros(len(lowered.q)), blocks), run)
    if iterate and iterate.result.has_point:
        yield from refined(program, Ray([one[: program.columns] for one in iterate.ray().versions]), run)


def farkas_in_a_box(program: Program, run: Run) -> Iterator[Proposal]:
    """The program has constraints alone."""
    count, rows = program.columns, len(program.rows)
    shifted = []
    for cone, block, part in program.rows.domains():
        inwards = np.resize(cone.axes(), len(block.b)) * (cone is not ZERO) * program.rows.norms[part].max()
        A = sp.hstack([block.A.explicit().to_sparse(), inwards[:, None]], format="csr")
        shifted.append(Block.constraint(cone, Matrix.of(A), block.b))
    entries = sp.eye_array(count, count + 1)
    sides, cost = Matrix.of(sp.vstack([entries, -entries], format="csr")), np.eye(1, count + 1, count)[0]
    for radius in unit_of_variables(program) * np.array(_RADII):
        if not 0 < radius < np.inf:
            return
        box = Block.constraint(NONNEGATIVE, sides, np.full(2 * count, radius))
        run.step("attempts")
        if (iterate := attempt(Program.of(cost, [*shifted, box]), run, Attempt("none", TO_THE_END))) is None:
            return
        x, y, *_ = iterate.point()
        if not x[-1] > 0:
            return
        if radius * np.abs(y[rows : rows + count] - y[rows + count :]).sum() < _SHARE_OF_BOX * x[-1]:
            yield from refined(program, Farkas([y[:rows]]), run)
