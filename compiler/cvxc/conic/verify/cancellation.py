"""The verifier allows for rounding, and these tests tell when that allowance is so large that it could hide a fault."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxc.conic.program import Program, is_real_constant
from cvxc.conic.verify.optimality import Verdict
from cvxc.conic.verify.residuals import row_sizes
from cvxc.conic.verify.tolerances import ROUNDING, SWAMPED
from cvxc.linalg.arrays import EPSILON, Array, ratio
from cvxc.linalg.extended import accurate_product


class Doubts(NamedTuple):
    of_digits: bool  # Rounding exceeds the tolerance, in the objective or in the rows that are not even tight.
    of_constants: bool  # The point is so far out that rounding hides the constant of a constraint.


def doubts(program: Program, verdict: Verdict, tolerance: float) -> Doubts:
    rows, x = program.rows, verdict.point.x
    residuals, rounding = np.abs(rows.at(x)), max(ROUNDING, verdict.violation) * row_sizes(rows, x)
    is_tight = residuals <= rounding
    in_rows = not is_tight.all() and (rounding > tolerance * residuals)[~is_tight].mean() > 1 / 2
    in_objective = (
        verdict.rounding > tolerance * abs(verdict.objective)
        and verdict.rounding > tolerance**2 * np.abs(verdict.point.y) @ residuals
    )
    is_lost = is_tight & rows.is_constraint & is_real_constant(rows.b) & (rounding > SWAMPED * np.abs(rows.b))
    return Doubts(bool(in_rows or in_objective), bool(is_lost.any()))


def is_beyond_last_digits(program: Program, certificate: Array, origin: Array) -> bool:
    """Whether these multipliers show a contradiction about the origin that rounding the data once could not cause."""
    rows = program.rows
    residuals = rows.each(lambda block: accurate_product(block.A.explicit().stored(), origin, block.b))
    is_in_range = np.array_equal(certificate[rows.is_polyhedral], certificate.clip(*rows.slopes)[rows.is_polyhedral])
    return is_in_range and bool(certificate @ residuals > EPSILON * np.abs(certificate) @ row_sizes(rows, origin))


def rounding_error(program: Program, x: Array, restated: Program, optimum: Verdict) -> float:
    """The share of the rows or of the objective that is lost when they are evaluated at x, an optimum found restated."""
    rows, sizes = program.rows, row_sizes(program.rows, x)
    scale = max(np.abs(rows.b).max(initial=0), row_sizes(restated.rows, optimum.point.x).max(initial=0))
    of_rows = float(ratio(EPSILON * sizes.max(initial=0), np.float64(scale)))
    lost = abs(program.objective(x, rows.at(x)) + program.offset - optimum.objective)
    # An objective that is zero but for rounding, as that of an exact fit is, has no digits to lose.
    return max(of_rows, lost / abs(optimum.objective) if lost < SWAMPED * abs(optimum.objective) else 0.0)
