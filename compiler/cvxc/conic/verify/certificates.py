"""A Farkas certificate proves that a program is infeasible, and a recession direction that it is unbounded."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.program import Program
from cvxc.conic.verify.tolerances import CERTIFICATE
from cvxc.linalg.arrays import EPSILON, Array
from cvxc.linalg.matrix import Matrix


def farkas_certificate(program: Program, multipliers: Array) -> Array | None:
    """The multipliers, if they add the constraints up to 0 > 0, with every column cancelling by itself."""
    rows, y, sizes = program.rows, np.zeros(len(multipliers)), np.zeros(len(multipliers))
    for cone, block, part in rows.domains():
        nothing = np.zeros(len(block.b))
        y[part], sizes[part], *_, outside = cone.complementarity(nothing, multipliers[part], nothing, nothing, 0.0)
        if outside > CERTIFICATE:
            return None
    residual, scales = np.abs(rows.adjoint(y)), rows.adjoint_magnitude(sizes)
    share = (residual / np.where(scales > 0, scales, 1)).max(initial=0)
    margin = max(10 * share, 100 * EPSILON) * (np.abs(rows.b) @ sizes)
    return y if share <= CERTIFICATE and rows.b @ y > margin else None


def recession(program: Program, direction: Array) -> tuple[float, float]:
    """The objective's final slope along a direction, and the size of its parts.

    The slope is infinite if the direction leaves the feasible set or meets curvature.
    """
    rows, lengths = program.rows, np.abs(direction)
    changes, sizes, slopes = rows @ direction, rows.magnitude(lengths), np.empty(len(rows))
    for block, part in rows.parts:
        slopes[part] = block.weights * block.function.recession(changes[part], sizes[part], CERTIFICATE)
    # Curvature is of second order in the direction's error, so it can be held to rounding, and a weak one still counts.
    P = program.P
    bends = P is not None and direction @ (P @ direction) > 8 * EPSILON * (lengths @ Matrix.of(P).magnitude(lengths))
    if bends or np.isinf(slopes).any():
        return np.inf, 0.0
    return float(program.c @ direction + slopes @ changes), float(np.abs(program.c) @ lengths + np.abs(slopes) @ sizes)


def denoise_direction(program: Program, direction: Array) -> Iterator[Array]:
    """A direction without the entries that barely move any row, by stricter and stricter measures."""
    reach = program.rows.largest_in_columns(np.ones(len(program.rows)))
    effects = np.abs(direction) * (reach if program.P is None else reach + np.sqrt(np.abs(program.P.diagonal())))
    return (np.where(effects >= level * effects.max(initial=0), direction, 0) for level in (0, 1e-8, 1e-4))


def is_improving_ray(program: Program, direction: Array) -> bool:
    slope, size = recession(program, direction)
    return slope < -10 * CERTIFICATE * size


def simplest_ray(program: Program, direction: Array) -> Array:
    """An improving ray without the entries that it does not need, as far as a hundred trials can tell."""
    moving = np.flatnonzero(direction)
    for idle in [np.flatnonzero(program.c * direction >= 0), *moving[:100, None]]:
        trial = direction.copy()
        trial[idle] = 0
        if direction[idle].any() and is_improving_ray(program, trial):
            direction = trial
    return direction
