"""FISTA with adaptive restart guesses which columns of a dense quadratic end on a bound.

Only the guess is used, so each step is one product with P in single precision. Equalities enter by an augmented
Lagrangian.
"""

from __future__ import annotations

import numpy as np

from cvxc.conic.program import Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import TINY, Array, how_many

# The active set is looked at every fifty steps, until at most this share of the free columns comes or goes. Pivoting
# mends that many in two or three rounds. A thousand steps cost about as much as one factorisation at side 3,000.
_STEPS_AT_ONCE, _MOST_STEPS, _SETTLED = 50, 1000, 0.02
_POWER_STEPS = 10  # They find the largest eigenvalue to within the margin below.
# The penalty adds this share of P's largest curvature, and the step is short enough for both, with a tenth to spare.
_PENALTY, _LIPSCHITZ = 0.3, 1.45
_DUAL_STEP = 0.05  # The multipliers must move more slowly than the momentum, or the two oscillate.


def fista(program: Program, run: Run) -> Array:
    assert program.P is not None
    rows, n = program.rows, program.columns
    least, most, left, right = _bounds_and_kinks(program)
    picks = [(np.arange(len(rows)) == row).astype(float) for row in np.flatnonzero(rows.is_equality)]
    E, b = np.array([rows.adjoint(pick) for pick in picks]).reshape(-1, n), rows.b[rows.is_equality]
    diagonal, size = program.P.diagonal(), program.P.diagonal().max()
    P = np.multiply(program.P, 1 / size, dtype=np.float32)
    vector, largest = np.random.RandomState(0).randn(n), 1.0
    for _ in range(_POWER_STEPS):
        image = size * (P @ vector.astype(np.float32)) / diagonal
        largest = np.sqrt(image**2 @ diagonal / (vector**2 @ diagonal))
        vector = image / np.abs(image).max()
    penalties = _PENALTY * largest / max(1, len(E)) / (E**2 @ (1 / diagonal)).clip(min=TINY)
    lengths, multipliers = 1 / (_LIPSCHITZ * largest * diagonal), np.zeros(len(E))
    x = ahead = np.clip(0, least, most)
    was_free, momentum = np.zeros(n, bool), 0
    for step in range(1, _MOST_STEPS + 1):
        pressure = penalties * (E @ ahead + b)
        moved = ahead - lengths * (size * (P @ ahead.astype(np.float32)) + program.c + (multipliers + pressure) @ E)
        new = (moved - moved.clip(lengths * left, lengths * right)).clip(least, most)
        multipliers += _DUAL_STEP * pressure
        momentum = 0 if ((ahead - new) * diagonal) @ (new - x) > 0 else momentum + 1
        x, ahead = new, new + momentum / (momentum + 3) * (new - x)  # This is Nesterov's k/(k + 3).
        if step % _STEPS_AT_ONCE == 0:
            run.step("gradient sweeps")
            is_free = (x > least) & (x < most) & ((x != 0) | (left == right))
            if how_many(is_free != was_free) <= _SETTLED * is_free.sum() < _SETTLED * n / 2:
                break
            was_free = is_free
    return x if np.isfinite(x).all() else np.zeros(n)


def _bounds_and_kinks(program: Program) -> tuple[Array, Array, Array, Array]:
    """Each column's lower and upper bound, and its slopes on the left and right of zero."""
    rows, n = program.rows, program.columns
    (columns, values), (low, high), is_term = rows.singletons, rows.slopes, ~rows.is_constraint
    least, most = np.full(n, -np.inf), np.full(n, np.inf)
    for limits, side, tighten in ((least, 1, np.maximum), (most, -1, np.minimum)):
        bounds = ~rows.is_equality & ~is_term & (side * values > 0)
        tighten.at(limits, columns[bounds], -rows.b[bounds] / values[bounds])
    left, right = (
        np.bincount(columns[is_term], pick(low * values, high * values)[is_term], n)
        for pick in (np.minimum, np.maximum)
    )
    return least, most, left, right
