"""An infimum is not attained if the objective keeps falling along a recession direction."""

from __future__ import annotations

import numpy as np

from cvxc.conic.program import Program
from cvxc.conic.verify.audit import Written
from cvxc.conic.verify.certificates import recession
from cvxc.conic.verify.optimality import Verdict
from cvxc.conic.verify.tolerances import CERTIFICATE
from cvxc.linalg.arrays import Array


def never_levels_off(program: Program, direction: Array) -> bool:
    """Whether every point is beaten by one further along, because some term keeps falling and nothing ever rises."""
    slope, size = recession(program, direction)
    if slope > CERTIFICATE * size:
        return False
    changes, sizes = program.rows @ direction, program.rows.magnitude(np.abs(direction))
    return any(one.function.keeps_falling(changes[part], sizes[part], CERTIFICATE) for one, part in program.rows.parts)


def is_better_further_out(program: Program, verdict: Verdict, written: Written) -> bool:
    """Whether the model keeps improving as the point is scaled up, as on its way to an unattained infimum."""
    rows, value = program.rows, verdict.objective
    if verdict.violation > verdict.tolerance:
        return False
    for factor in (2, 4, 1000):
        x = factor * verdict.point.x
        found, sizes = written(x, np.zeros(len(rows))), np.abs(rows.b) + rows.magnitude(np.abs(x))
        if not found or rows.violations(found[1], sizes).max(initial=0) > verdict.tolerance:
            return False
        if found[0] > value or (factor == 2 and found[0] >= value - 1e-3 * abs(value)):
            return False
        if verdict.near_zero and abs(found[0]) > abs(value):  # This is noise on the wrong side of zero, magnified.
            return False
        value = found[0]
    return True
