"""A guess of which columns of a dense quadratic end on a bound, from accelerated projected gradient steps.

Only the guess is used. The steps cost one product with P each, in single precision.
"""

from __future__ import annotations

import numpy as np

from cvxc.conic.program import Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Array, how_many, is_sparse

_STEPS_AT_ONCE, _MOST_STEPS = 50, 1000
_MOST_EQUALITIES = 10
_SETTLED = 0.02  # the share of the free columns that may still come or go


def suits_descent(program: Program) -> bool:
    """A dense quadratic with bounds, kinks at zero, and a few equalities."""
    if program.P is None or is_sparse(program.P) or not program.kinked.all() or not program.P.diagonal().all():
        return False
    is_equality, is_term = program.equalities, np.isfinite(program.slopes[0])
    are_simple = (program.bounds[0] >= 0)[~is_equality].all() and not program.b[is_term].any()
    return bool(are_simple and how_many(is_equality) <= _MOST_EQUALITIES)


def descend(program: Program, run: Run) -> Array:
    (columns, values), (low, high), n = program.bounds, program.slopes, program.columns
    is_equality, is_term = program.equalities, np.isfinite(low)
    least, most = np.full(n, -np.inf), np.full(n, np.inf)
    for limits, side, tighten in ((least, 1, np.maximum), (most, -1, np.minimum)):
        rows = ~is_equality & ~is_term & (side * values > 0)
        tighten.at(limits, columns[rows], -program.b[rows] / values[rows])
    left, right = (
        np.bincount(columns[is_term], pick(low * values, high * values)[is_term], n)
        for pick in (np.minimum, np.maximum)
    )
    E = np.array(
        [program.adjoint((np.arange(program.rows) == row).astype(float)) for row in np.flatnonzero(is_equality)]
    ).reshape(-1, n)
    diagonal, size = program.P.diagonal(), program.P.diagonal().max()
    P, b = np.multiply(program.P, 1 / size, dtype=np.float32), program.b[is_equality]
    vector, largest = np.random.RandomState(0).randn(n), 1.0
    for _ in range(10):
        image = size * (P @ vector.astype(np.float32)) / diagonal
        largest = np.sqrt(image**2 @ diagonal / (vector**2 @ diagonal))
        vector = image / np.abs(image).max()
    # The equalities enter by an augmented Lagrangian, weighted to add less curvature than P has.
    penalties = 0.3 * largest / max(1, len(E)) / (E**2 @ (1 / diagonal)).clip(min=1e-300)
    lengths, multipliers = 1 / (1.45 * largest * diagonal), np.zeros(len(E))
    x = ahead = np.clip(0, least, most)
    was_free, momentum = np.zeros(n, bool), 0
    for step in range(1, _MOST_STEPS + 1):
        pressure = penalties * (E @ ahead + b)
        moved = ahead - lengths * (size * (P @ ahead.astype(np.float32)) + program.c + (multipliers + pressure) @ E)
        new = (moved - moved.clip(lengths * left, lengths * right)).clip(least, most)
        multipliers += 0.05 * pressure
        momentum = 0 if ((ahead - new) * diagonal) @ (new - x) > 0 else momentum + 1
        x, ahead = new, new + momentum / (momentum + 3) * (new - x)
        if step % _STEPS_AT_ONCE == 0:
            run.step("gradient sweeps")
            is_free = (x > least) & (x < most) & ((x != 0) | (left == right))
            if how_many(is_free != was_free) <= _SETTLED * is_free.sum() < _SETTLED * n / 2:
                break
            was_free = is_free
    return x if np.isfinite(x).all() else np.zeros(n)
