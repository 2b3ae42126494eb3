"""Where sums cancel, a verified answer may owe much to rounding. These tests tell when, and name the cause."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxc.conic.program import Program
from cvxc.conic.verify.optimality import Verdict
from cvxc.conic.verify.residuals import least_unit, row_sizes
from cvxc.conic.verify.tolerances import CONTRADICTION, LIKELY_ROUNDING, ROUNDING, SWAMPED
from cvxc.linalg.arrays import EPSILON, Floats, Ints, is_whole, ratio
from cvxc.linalg.extended import accurate_product


class Cancellation(NamedTuple):
    """So many digits cancel when the model is evaluated at a point, that rounding exceeds the tolerance."""

    error: float  # Rounding is about this share of the result.
    columns: Ints  # Their terms cancel each other. If there are none, the terms cancel against large constants.


def has_few_digits(program: Program, verdict: Verdict, tolerance: float) -> bool:
    """Whether rounding could exceed the tolerance: in the objective, in a tight row, or beside most slacks."""
    rows, x = program.rows, verdict.point.x
    residuals, rounding = np.abs(rows.at(x)), max(ROUNDING, verdict.violation) * row_sizes(rows, x)
    is_tight = residuals <= rounding
    in_rows = not is_tight.all() and (rounding > tolerance * residuals)[~is_tight].mean() > 1 / 2
    in_rows = in_rows or (rounding > tolerance)[is_tight & rows.is_constraint].any()
    return bool(in_rows or verdict.rounding > tolerance * max(abs(verdict.objective), 1))


def may_hide_a_contradiction(program: Program, x: Floats) -> bool:
    """Whether the rounding of a tight constraint is a fair share of the least that any constant asks of a variable."""
    rows = program.rows
    has_constant = rows.is_constraint & rows.has_constant & (rows.norms > 0)
    if not has_constant.any():
        return False
    rounding = ROUNDING * row_sizes(rows, x)
    scales = np.where(has_constant, np.abs(rows.b), least_unit(program) * rows.norms)
    return bool((rows.is_constraint & (np.abs(rows.at(x)) <= rounding) & (rounding > SWAMPED * scales)).any())


def is_beyond_last_digits(program: Program, certificate: Floats, origin: Floats) -> bool:
    """Whether these multipliers show a contradiction about the origin that rounding the data once could not cause."""
    rows = program.rows
    residuals = rows.each(lambda block: accurate_product(block.A.explicit().stored(), origin, block.b))
    is_in_range = np.array_equal(certificate[rows.is_polyhedral], certificate.clip(*rows.slopes)[rows.is_polyhedral])
    weights, sizes = np.abs(certificate), row_sizes(rows, origin)
    last_digits = 0 if is_whole(rows.b[weights > 0]) else CONTRADICTION * weights @ np.abs(rows.b)
    return is_in_range and bool(certificate @ residuals > max(EPSILON * weights @ sizes, last_digits))


def error_in_objective(verdict: Verdict) -> float:
    return max(verdict.shortfall, LIKELY_ROUNDING * verdict.rounding) / max(abs(verdict.objective), 1)


def error_in_rows(program: Program, x: Floats, restated: Program, z: Floats) -> float:
    """The rounding of the rows at x, beside their constants or their sizes at the same point z of a restatement."""
    scale = max(np.abs(program.rows.b).max(initial=0), row_sizes(restated.rows, z).max(initial=0))
    return float(ratio(EPSILON * row_sizes(program.rows, x).max(initial=0), np.float64(scale)))


def cancellation(program: Program, x: Floats, error: float) -> Cancellation:
    rows = program.rows
    terms = np.abs(x) * rows.largest_in_columns(np.ones(len(rows)))
    largest, are_constants_large = terms.max(initial=0), np.abs(rows.b).max(initial=0) > SWAMPED * terms.max(initial=0)
    return Cancellation(error, np.flatnonzero((terms > SWAMPED * largest) & (not are_constants_large)))
