"""FISTA takes accelerated proximal gradient steps on a smooth function plus a separable one.

On a dense quadratic it guesses which columns end on a bound. Only the guess is used, so each step is one product with P
in single precision. Equalities enter by an augmented Lagrangian. A large P is taken a chunk of columns at a time, as
kernel machines are trained. Without the guess, the `kernel_svm` benchmark takes fifteen times as long.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from cvxc.conic.features import FEW_EQUALITIES, Features
from cvxc.conic.methods.first_order.separable import Separable, separable_part
from cvxc.conic.program import Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import TINY, Floats, how_many, is_sparse, positions_of_largest

# The curvature's estimate is raised with some margin when a step shows more, and sinks a little after each step, so
# that it follows the local curvature with few retries.
_MARGIN, _DECAY, _RETRIES = 1.2, 0.95, 30
# The active set is looked at every fifty steps, until at most this share of the free columns comes or goes. Pivoting
# mends that many in two or three rounds. A thousand steps cost about as much as one factorisation at side 3,000.
_STEPS_AT_ONCE, _MOST_STEPS, _STABLE = 50, 1000, 0.02
_POWER_STEPS = 4  # The largest eigenvalue only sets the penalty and the first step, so a rough one does.
_PENALTY = 0.3  # The penalty on the equalities adds this share of P's largest curvature.
_DUAL_STEP = 0.05  # The multipliers must move more slowly than the momentum, or the two oscillate.
_CHUNK, _CHUNKS, _STEPS_A_CHUNK = 1200, 40, 300  # A chunk of this side stays in the cache.


class SmoothPart(Protocol):
    """A smooth function that sees x through a linear image, which a step updates with one product."""

    def image(self, move: Floats) -> Floats: ...

    def gradient_at(self, x: Floats, image: Floats) -> Floats: ...

    def curvature(self, move: Floats, change: Floats) -> float:
        """move'·H·move where the gradient was last taken, for the move's image `change`."""


def fista(
    smooth: SmoothPart, separable: Separable, x: Floats, image: Floats, metric: Floats, lipschitz: float
) -> Iterator[tuple[Floats, Floats, float]]:
    """Each iterate, with its image and the Lipschitz constant in this metric. The momentum restarts adaptively."""
    ahead, at, momentum = x, image, 0
    while True:
        gradient = smooth.gradient_at(ahead, at)
        for _ in range(_RETRIES):
            lengths = 1 / (lipschitz * metric)
            new = separable.prox(ahead - lengths * gradient, lengths)
            change = smooth.image(move := new - ahead)
            if not (needed := smooth.curvature(move, change) / max(float(metric @ move**2), TINY)) > lipschitz:
                break
            lipschitz = _MARGIN * max(needed, _MARGIN * lipschitz)
        lipschitz *= _DECAY
        momentum = 0 if (metric * move) @ (new - x) < 0 else momentum + 1
        share, moved = momentum / (momentum + 3), at + change  # This is Nesterov's k/(k + 3).
        x, image, ahead, at = new, moved, new + share * (new - x), moved + share * (moved - image)
        yield x, image, lipschitz


class _Quadratic(NamedTuple):
    """½x'Px + c'x + the separable function, with Ex + b = 0."""

    P: Floats
    c: Floats
    separable: Separable
    E: Floats
    b: Floats


def suits_fista(features: Features) -> bool:
    """Whether the program is a dense quadratic with bounds, kinks at zero, and a few equalities."""
    rows, P = features.program.rows, features.program.P
    if P is None or is_sparse(P) or not rows.is_polyhedral.all() or not P.diagonal().all():
        return False
    are_simple = not features.coupling(~rows.is_equality) and not rows.b[~rows.is_constraint].any()
    return are_simple and how_many(rows.is_equality) <= FEW_EQUALITIES


def guess_of_quadratic(program: Program, run: Run) -> Floats:
    assert program.P is not None
    rows, P = program.rows, program.P
    blocks = [block for block, part in rows.parts if not rows.is_equality[part].any()]
    separable, _ = separable_part(program, blocks)
    picks = [(np.arange(len(rows)) == row).astype(float) for row in np.flatnonzero(rows.is_equality)]
    E, b = np.array([rows.adjoint(pick) for pick in picks]).reshape(-1, len(P)), rows.b[rows.is_equality]
    x = np.clip(0, separable.least, separable.most)
    y: Floats = np.zeros(len(E))
    if len(P) <= 2 * _CHUNK:
        x, _ = _descend(_Quadratic(P, program.c, separable, E, b), x, y, _MOST_STEPS, run)
        return x if np.isfinite(x).all() else np.zeros(len(P))
    gradient, lengths = program.gradient(x), 1 / P.diagonal()
    for _ in range(_CHUNKS):
        reduced, is_free = gradient + y @ E, separable.is_free(x)
        moves = np.abs(separable.prox(x - lengths * reduced, lengths) - x)
        if is_free.any() and how_many(moves[~is_free]) <= _STABLE * how_many(is_free):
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


class _Lagrangian:
    """The augmented Lagrangian of a dense quadratic, whose multipliers take a small step with each gradient."""

    def __init__(self, quadratic: _Quadratic, multipliers: Floats) -> None:
        self._quadratic, self.multipliers, diagonal = quadratic, multipliers, quadratic.P.diagonal()
        self._size = diagonal.max()
        self._single = np.multiply(quadratic.P, 1 / self._size, dtype=np.float32)
        vector, self.largest = np.random.RandomState(0).randn(len(diagonal)), 1.0
        for _ in range(_POWER_STEPS):
            image = self.image(vector) / diagonal
            self.largest = float(np.sqrt(image**2 @ diagonal / (vector**2 @ diagonal)))
            vector = image / np.abs(image).max()
        give = (quadratic.E**2 @ (1 / diagonal)).clip(min=TINY)
        self._penalties = _PENALTY * self.largest / max(1, len(give)) / give

    def image(self, move: Floats) -> Floats:
        product: Floats = self._size * (self._single @ move.astype(np.float32))
        return product

    def gradient_at(self, x: Floats, image: Floats) -> Floats:
        _, c, _, E, b = self._quadratic
        pressure = self._penalties * (E @ x + b)
        gradient: Floats = image + c + (self.multipliers + pressure) @ E
        self.multipliers = self.multipliers + _DUAL_STEP * pressure
        return gradient

    def curvature(self, move: Floats, change: Floats) -> float:
        return float(move @ change + self._penalties @ (self._quadratic.E @ move) ** 2)


def _descend(quadratic: _Quadratic, x: Floats, multipliers: Floats, steps: int, run: Run) -> tuple[Floats, Floats]:
    smooth, separable, was_free = _Lagrangian(quadratic, multipliers), quadratic.separable, np.zeros(len(x), bool)
    iterates = fista(smooth, separable, x, smooth.image(x), quadratic.P.diagonal(), smooth.largest)
    for found, _, _ in islice(iterates, _STEPS_AT_ONCE - 1, steps, _STEPS_AT_ONCE):
        run.step("gradient sweeps")
        is_free = separable.is_free(x := found)
        if how_many(is_free != was_free) <= _STABLE * is_free.sum() < _STABLE * len(x) / 2:
            break
        was_free = is_free
    return x, smooth.multipliers
