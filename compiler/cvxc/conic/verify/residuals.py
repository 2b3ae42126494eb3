"""The two linear conditions, that rows lie in their domains and that columns cancel, each measured against rounding.

A sum is compared with its *size*, the sum of its terms' absolute values, so that neither units nor large numbers
elsewhere matter. A size grows with the proposal, so every allowance also has a cap that comes from the data alone.
"""

from __future__ import annotations

import numpy as np

from cvxc.conic.functions.protocol import Complementarity
from cvxc.conic.program import Program, Rows, is_real_constant
from cvxc.conic.verify.tolerances import FAR_OUT, LIKELY_ROUNDING, ROUNDING, SWAMPED
from cvxc.linalg.arrays import EPSILON, Floats, ratio
from cvxc.linalg.extended import accurate_product
from cvxc.linalg.matrix import Matrix


def row_sizes(rows: Rows, x: Floats) -> Floats:
    """|b| + |A||x|."""
    return np.abs(rows.b) + rows.magnitude(np.abs(x))


def row_rounding(rows: Rows, sizes: Floats) -> Floats:
    """How far each row may be off. A constant that is itself only rounding counts for nothing."""
    rounding: Floats = _rounding_of_sum(rows.longest_sums[0]) * sizes + np.abs(rows.b) * ~rows.has_constant
    return rounding


def column_rounding(rows: Rows) -> float:
    """The share of its size by which a column may be off."""
    return float(_rounding_of_sum(rows.longest_sums[1]))


def _rounding_of_sum(terms: Floats | int) -> Floats:
    """Equal terms all round the same way, so the error of their sum grows with their number."""
    return np.maximum(ROUNDING, terms * (EPSILON / 2))


def least_unit(program: Program) -> float:
    """The smallest size that a constraint's constant asks of a variable. It is one if there is none."""
    rows = program.rows
    units = ratio(np.abs(rows.b), rows.norms)[rows.is_constraint & rows.has_constant & (rows.norms > 0)]
    return float(units.min()) if len(units) else 1.0


def unit_of_variables(program: Program) -> float:
    """The largest size that a constant asks of a variable, or a cost beside a quadratic. It is inf if there is none."""
    rows = program.rows
    units = ratio(np.abs(rows.b), rows.norms)[rows.has_constant & (rows.norms > 0)]
    if program.P is not None:
        curvatures = Matrix.of(program.P).magnitude(np.ones(program.columns))
        units = np.concatenate([units, ratio(np.abs(program.c), curvatures)[curvatures > 0]])
    return float(units.max(initial=0)) or np.inf


def greatest_sizes(program: Program) -> Floats | float:
    """What the rows' values may count for, when a tolerance is taken of them."""
    rows, unit = program.rows, unit_of_variables(program)
    return FAR_OUT * (np.abs(rows.b) + unit * rows.norms) if unit < np.inf else np.inf


def infeasibility(
    rows: Rows, residuals: Floats, rounding: Floats, tolerance: float, most: Floats | float = np.inf
) -> Floats:
    """How far each row is outside its domain, beyond rounding, beside the values in that cone itself.

    Those values depend on no basis or origin. An equality or an inequality has no value but its own violation, so
    it is within the tolerance only if it holds to rounding.
    """
    return rows.violations(residuals, np.minimum(np.abs(residuals) + rounding / tolerance, most))


def hidden_violation(program: Program, x: Floats, residuals: Floats, rounding: Floats, tolerance: float) -> float:
    """The worst violation that rounding hides in a constraint, as a share of what the data ask of that row.

    Only the rows in which it could exceed the tolerance are looked at, in extended precision.
    """
    rows = program.rows
    ordinary, has_constant = min(1.0, np.abs(rows.b).max(initial=0)), rows.has_constant
    scales = np.maximum(np.abs(rows.b), ordinary)
    uncertain = (
        rows.is_constraint
        & (rounding > tolerance * scales)
        & np.where(rows.is_conic, has_constant, residuals <= rounding)
    )
    if not uncertain.any():
        return 0.0
    greatest = greatest_sizes(program)
    # A curved cone cancels inside itself, where no precision helps, so it may not run off from its constants at all.
    on_cones = ratio(LIKELY_ROUNDING * rounding, greatest)[uncertain & rows.is_conic].max(initial=0)
    scales, uncertain = np.where(has_constant, scales, greatest), uncertain & rows.is_polyhedral
    exact = np.zeros(len(rows))
    for block, part in rows.parts:
        if len(chosen := np.flatnonzero(uncertain[part])):
            few = block.take(chosen)
            exact[part.start + chosen] = accurate_product(few.A.explicit().stored(), x, few.b)
    return float(ratio(np.where(rows.is_equality, np.abs(exact), -exact), scales).max(initial=on_cones))


def complementarity(rows: Rows, residuals: Floats, y: Floats) -> Complementarity:
    """The functions' multipliers, scales and gaps, all together."""
    fitted, scales, gap, outside = np.empty(len(y)), np.empty(len(y)), 0.0, 0.0
    for block, part in rows.parts:
        one = block.function.complementarity(residuals[part], y[part], block.weights)
        fitted[part], scales[part], gap, outside = one.y, one.scales, gap + one.gap, max(outside, one.outside)
    return Complementarity(fitted, scales, gap, outside)


def column_sizes(program: Program, x: Floats, dual: Complementarity) -> Floats:
    """|P||x| + |c| + |A|'|y|."""
    sizes = np.abs(program.c) + program.rows.adjoint_magnitude(dual.scales)
    return sizes if program.P is None else sizes + Matrix.of(program.P).magnitude(np.abs(x))


def noise_floor(program: Program, multipliers: Floats) -> Floats:
    """A size for the columns without a cost, whose terms may all be noise. It comes from the smallest cost."""
    rows, y = program.rows, np.abs(multipliers)
    norms, has_cost = rows.largest_in_columns(np.ones(len(rows))), is_real_constant(program.c)
    of_terms = y[~rows.is_constraint & (y > 0)]
    largest = np.median(of_terms) if len(of_terms) else y.max(initial=0)
    floor: Floats = ~has_cost * ratio(np.abs(program.c), norms)[has_cost].min(initial=largest) * norms
    return floor


def hidden_imbalance(program: Program, x: Floats, y: Floats) -> float:
    """The rounding of the multipliers of constraints without a constant, as a share of the forces that they balance.

    Two such multipliers that oppose each other can grow at no cost in the gap, until every column cancels to rounding.
    """
    rows = program.rows
    is_bare = rows.is_constraint & ~rows.has_constant & (rows.singletons[0] < 0) & (y != 0)
    if not is_bare.any():
        return 0.0
    forces = np.abs(y) * rows.norms
    return float(ratio(EPSILON * forces[is_bare].sum(), forces[~is_bare].sum() + np.abs(program.gradient(x)).sum()))


def loses_a_term(program: Program, y: Floats, dual_residuals: Floats) -> bool:
    """Whether some column is off by a fair share of its cost, or of a term whose multiplier is worth a cost.

    Beside a steep cone, an interior point's nine digits can hide a whole slope, as that of x in 1e9·‖x − y‖ − x.
    """
    rows, costs = program.rows, np.abs(program.c)
    least = np.where(is_real_constant(costs), costs, np.inf)
    counts = np.abs(y) * rows.norms >= SWAMPED * least.min(initial=np.inf)
    for block, part in rows.parts:
        at, columns, values = block.A.explicit().triplets()
        terms = np.abs(values * y[part][at])
        np.minimum.at(least, columns, np.where(counts[part][at] & (terms > 0), terms, np.inf))
    return bool((dual_residuals > SWAMPED * least).any())
