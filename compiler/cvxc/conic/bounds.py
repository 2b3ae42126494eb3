"""Many affine functions are shown to be nonnegative on one feasible set at once, without a solve for each."""

from __future__ import annotations

import numpy as np

from cvxc.conic.program import Program
from cvxc.conic.verify.tolerances import ROUNDING
from cvxc.linalg.arrays import Floats, Mask, ratio
from cvxc.linalg.matrix import Matrix

_MOST_ENTRIES = 10**7  # A few dense arrays of this size take some hundred MB, and a pseudo-inverse about a second.
_EXACT = 1e-12  # A pseudo-inverse of well-conditioned rows meets its equations to this.
_MARGIN = 1e-6  # Multipliers prove this share of a function's constant to spare, which covers that error.


def are_nonnegative(program: Program, A: Matrix, b: Floats) -> Mask:
    """Which entries of Ax + b surely are. The program has constraints alone."""
    proved = _by_intervals(program, A, b)
    left, rows = np.flatnonzero(~proved), len(program.rows)
    if len(left) and 0 < max(len(left), program.columns) * max(rows, program.columns) * (rows > 0) <= _MOST_ENTRIES:
        proved[left] = _by_central_multipliers(program, A.take(left).to_dense(), b[left])
    return proved


def _by_intervals(program: Program, A: Matrix, b: Floats) -> Mask:
    rows, (columns, values) = program.rows, program.rows.singletons
    least, most = np.full(program.columns, -np.inf), np.full(program.columns, np.inf)
    for limits, side, tighten in ((least, 1, np.maximum), (most, -1, np.minimum)):
        chosen = (columns >= 0) & ((side * values > 0) | rows.is_equality)
        tighten.at(limits, columns[chosen], -rows.b[chosen] / values[chosen])
    at, columns, values = A.triplets()
    terms = values * np.where(values > 0, least[columns], most[columns])
    return b + np.bincount(at, terms, len(b)) >= -ROUNDING * np.abs(b)


def _by_central_multipliers(program: Program, costs: Floats, constants: Floats) -> Mask:
    """If G'z = c for z in the dual cones, then c'x ≥ −h'z wherever Gx + h is in the cones.

    Each z is a least-squares solution, plus as much as its constant pays for of one central z₀ with G'z₀ = 0. On a ball
    or a simplex that gives the exact bound.
    """
    rows = program.rows
    G = np.vstack([block.A.explicit().to_dense() for block in rows.blocks])
    is_zero = rows.is_equality
    inward = np.concatenate([np.resize(cone.axes(), len(block.b)) for cone, block, _ in rows.domains()]) * ~is_zero
    # Equalities take any multipliers, so they are weighted to do all that they can.
    weights = ratio(np.where(is_zero, 1e3, 1.0), np.where(rows.norms > 0, rows.norms, 1.0))
    solver = np.linalg.pinv(weights[:, None] * G) * weights
    central, own = inward * weights - (inward * weights) @ G @ solver, costs @ solver
    if not (price := central @ rows.b) > 0:
        return np.zeros(len(costs), bool)
    z = own + np.outer((constants - _MARGIN * np.abs(constants) - own @ rows.b) / price, central)
    proved: Mask = (np.abs(z @ G - costs) <= _EXACT * (np.abs(z) @ np.abs(G))).all(axis=1)
    for cone, _, part in rows.domains():
        members = cone.groups(z[:, part].ravel())
        proved &= (cone.dual_distance(members, np.abs(members)) == 0).reshape(len(z), -1).all(axis=1)
    return proved
