"""FISTA with adaptive restart guesses which columns of a dense quadratic end on a bound.

Only the guess is used, so each step is one product with P in single precision. Equalities enter by an augmented
Lagrangian. A large P is taken a chunk of columns at a time, as kernel machines are trained. Without the guess, the
`kernel_svm` benchmark takes fifteen times as long.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxc.conic.features import FEW_EQUALITIES, Features
from cvxc.conic.methods.separable import Separable, separable_part
from cvxc.conic.program import Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import TINY, Array, how_many, is_sparse, positions_of_largest

# The active set is looked at every fifty steps, until at most this share of the free columns comes or goes. Pivoting
# mends that many in two or three rounds. A thousand steps cost about as much as one factorisation at side 3,000.
_STEPS_AT_ONCE, _MOST_STEPS, _SETTLED = 50, 1000, 0.02
_POWER_STEPS = 10  # They find the largest eigenvalue to within the margin below.
# The penalty adds this share of P's largest curvature, and the step is short enough for both, with a tenth to spare.
_PENALTY, _LIPSCHITZ = 0.3, 1.45
_DUAL_STEP = 0.05  # The multipliers must move more slowly than the momentum, or the two oscillate.
_CHUNK, _CHUNKS, _STEPS_A_CHUNK = 1200, 40, 300  # A chunk of this side stays in the cache.


class _Quadratic(NamedTuple):
    """½x'Px + c'x + the separable function, with Ex + b = 0."""

    P: Array
    c: Array
    separable: Separable
    E: Array
    b: Array


def suits_fista(features: Features) -> bool:
    """Whether the program is a dense quadratic with bounds, kinks at zero, and a few equalities."""
    rows, P = features.program.rows, features.program.P
    if P is None or is_sparse(P) or not rows.is_polyhedral.all() or not P.diagonal().all():
        return False
    are_simple = not features.coupling(~rows.is_equality) and not rows.b[~rows.is_constraint].any()
    return are_simple and how_many(rows.is_equality) <= FEW_EQUALITIES


def fista(program: Program, run: Run) -> Array:
    assert program.P is not None
    rows, P = program.rows, program.P
    blocks = [block for block, part in rows.parts if not rows.is_equality[part].any()]
    separable, _ = separable_part(program, blocks)
    picks = [(np.arange(len(rows)) == row).astype(float) for row in np.flatnonzero(rows.is_equality)]
    E, b = np.array([rows.adjoint(pick) for pick in picks]).reshape(-1, len(P)), rows.b[rows.is_equality]
    x, y = np.clip(0, separable.least, separable.most), np.zeros(len(E))
    if len(P) <= 2 * _CHUNK:
        x, _ = _descend(_Quadratic(P, program.c, separable, E, b), x, y, _MOST_STEPS, run)
        return x if np.isfinite(x).all() else np.zeros(len(P))
    gradient, lengths = program.gradient(x), 1 / P.diagonal()
    for _ in range(_CHUNKS):
        reduced, is_free = gradient + y @ E, separable.is_free(x)
        moves = np.abs(separable.prox(x - lengths * reduced, lengths) - x)
        if is_free.any() and how_many(moves[~is_free]) <= _SETTLED * how_many(is_free):
            break
        # The free columns come first, then those that would move, and then those that nearly would.
        scores = np.where(is_free, np.inf, np.where(moves > 0, moves, -np.abs(reduced)))
        chosen = np.sort(positions_of_largest(scores, max(_CHUNK, 2 * how_many(is_free))))
        inner, before = (strip := P[chosen])[:, chosen], x[chosen]
        rest = E @ x + b - E[:, chosen] @ before
        part = _Quadratic(inner, gradient[chosen] - inner @ before, separable.take(chosen), E[:, chosen], rest)
        x[chosen], y = _descend(part, before, y, _STEPS_A_CHUNK, run)
        gradient = gradient + (x[chosen] - before) @ strip
    return x if np.isfinite(x).all() else np.zeros(len(P))


def _descend(quadratic: _Quadratic, x: Array, multipliers: Array, steps: int, run: Run) -> tuple[Array, Array]:
    _, c, separable, E, b = quadratic
    diagonal, size = quadratic.P.diagonal(), quadratic.P.diagonal().max()
    P = np.multiply(quadratic.P, 1 / size, dtype=np.float32)
    vector, largest = np.random.RandomState(0).randn(len(x)), 1.0
    for _ in range(_POWER_STEPS):
        image = size * (P @ vector.astype(np.float32)) / diagonal
        largest = np.sqrt(image**2 @ diagonal / (vector**2 @ diagonal))
        vector = image / np.abs(image).max()
    penalties = _PENALTY * largest / max(1, len(E)) / (E**2 @ (1 / diagonal)).clip(min=TINY)
    lengths, ahead, was_free, momentum = 1 / (_LIPSCHITZ * largest * diagonal), x, np.zeros(len(x), bool), 0
    for step in range(1, steps + 1):
        pressure = penalties * (E @ ahead + b)
        gradient = size * (P @ ahead.astype(np.float32)) + c + (multipliers + pressure) @ E
        new, multipliers = separable.prox(ahead - lengths * gradient, lengths), multipliers + _DUAL_STEP * pressure
        momentum = 0 if ((ahead - new) * diagonal) @ (new - x) > 0 else momentum + 1
        x, ahead = new, new + momentum / (momentum + 3) * (new - x)  # This is Nesterov's k/(k + 3).
        if step % _STEPS_AT_ONCE == 0:
            run.step("gradient sweeps")
            is_free = separable.is_free(x)
            if how_many(is_free != was_free) <= _SETTLED * is_free.sum() < _SETTLED * len(x) / 2:
                break
            was_free = is_free
    return x, multipliers
