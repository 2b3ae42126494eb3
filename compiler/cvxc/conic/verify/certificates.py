"""The checks of the proofs that a program has no feasible point, no bound, or no point that attains its bound."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.program import Program
from cvxc.linalg.arrays import EPSILON, Array
from cvxc.linalg.matrix import Matrix

_TOLERANCE = 1e-8  # stricter than for an answer, since a proof can be refined without limit


def proof_of_infeasibility(program: Program, y: Array) -> Array | None:
    """The multipliers, if they add the constraints up to 0 > 0, with every column cancelling by itself."""
    low, high = program.slopes
    y = np.where(
        program.smooth, np.minimum(y, 0) * program.has_domain, np.where(np.isinf(np.where(y > 0, high, low)), y, 0)
    )
    sizes = np.abs(y)
    for cone, rows in program.curved_cones():
        duals = -y[rows].reshape(-1, cone.width)
        sizes[rows] = (spread := cone.spread(duals)).ravel()
        if cone.dual_violation(duals, spread).max() > _TOLERANCE:
            return None
    imbalance, scales = np.abs(program.adjoint(y)), program.adjoint_magnitude(sizes)
    share = (imbalance / np.where(scales > 0, scales, 1)).max(initial=0)
    margin = max(10 * share, 100 * EPSILON) * (np.abs(program.b) @ sizes)
    return y if share <= _TOLERANCE and program.b @ y > margin else None


def _slope(program: Program, direction: Array) -> tuple[float, float, Array] | None:
    """The objective's final slope along a direction, the size of its parts, and the rows' changes beyond rounding.

    None if the direction leaves the feasible set or meets curvature.
    """
    changes, sizes = program.apply(direction), program.magnitude(np.abs(direction))
    for cone, rows in program.curved_cones():
        if (
            cone.violation(changes[rows].reshape(-1, cone.width), sizes[rows].reshape(-1, cone.width)).max()
            > _TOLERANCE
        ):
            return None
    if program.P is not None:
        # Second order in the direction's error, so it can be held to rounding, and a weak curvature still counts.
        bending = direction @ (program.P @ direction)
        if bending > 8 * EPSILON * (np.abs(direction) @ Matrix.of(program.P).magnitude(np.abs(direction))):
            return None
    changes = np.where((program.kinked | program.smooth) & (np.abs(changes) > _TOLERANCE * sizes), changes, 0)
    slopes = np.where(changes > 0, program.slopes[1], np.where(changes < 0, program.slopes[0], 0))
    if np.isinf(slopes).any():
        return None
    return (
        float(program.c @ direction + slopes @ changes),
        float(np.abs(program.c) @ np.abs(direction) + np.abs(slopes) @ sizes),
        changes,
    )


def denoised(program: Program, direction: Array) -> Iterator[Array]:
    """A direction without the entries that barely move any row, by stricter and stricter measures."""
    reach = program.largest_in_columns(np.ones(program.rows))
    effects = np.abs(direction) * (reach if program.P is None else reach + np.sqrt(np.abs(program.P.diagonal())))
    return (np.where(effects >= level * effects.max(initial=0), direction, 0) for level in (0, 1e-8, 1e-4))


def is_improving_ray(program: Program, direction: Array) -> bool:
    found = _slope(program, direction)
    return found is not None and found[0] < -10 * _TOLERANCE * found[1]


def simplest_ray(program: Program, direction: Array) -> Array:
    """An improving ray without the entries that it does not need, as far as a hundred trials can tell."""
    moving = np.flatnonzero(direction)
    for idle in [np.flatnonzero(program.c * direction >= 0), *moving[:100, None]]:
        trial = direction.copy()
        trial[idle] = 0
        if direction[idle].any() and is_improving_ray(program, trial):
            direction = trial
    return direction


def never_levels_off(program: Program, direction: Array) -> bool:
    """Whether every point is beaten by one further along, because some term keeps falling and nothing ever rises."""
    if (found := _slope(program, direction)) is None:
        return False
    slope, size, changes = found
    flat_end = (program.slopes[1] == 0) == (changes > 0)
    return slope <= _TOLERANCE * size and bool((program.keeps_falling & (changes != 0) & flat_end).any())
