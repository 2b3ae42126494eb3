"""Conjugate gradients with a diagonal preconditioner, which stop by a test of the caller's on each entry."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxc.linalg.arrays import Floats


def conjugate_gradients(
    times: Callable[[Floats], Floats],
    rhs: Floats,
    inverse_diagonal: Floats,
    share: float,
    steps: int,
    floor: Floats | None = None,
) -> tuple[Floats, bool]:
    """The iteration stops once the residual is this `share` of the first, or each entry is below its `floor`.

    Entries whose `inverse_diagonal` is zero stay at zero.
    """
    solution, residual = np.zeros(len(rhs)), rhs.copy()
    direction = inverse_diagonal * residual
    first = product = residual @ direction
    for _ in range(steps):
        if product <= share**2 * first or (floor is not None and (np.abs(residual) <= floor).all()):
            return solution, True
        image = times(direction)
        if not (curvature := direction @ image) > 0:
            break
        solution += product / curvature * direction
        residual -= product / curvature * image
        scaled = inverse_diagonal * residual
        product, before = residual @ scaled, product
        direction = scaled + product / before * direction
    return solution, False
