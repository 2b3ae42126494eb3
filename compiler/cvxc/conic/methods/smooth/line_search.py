"""Every Newton step is shortened by backtracking until it gains enough."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from cvxc.linalg.arrays import EPSILON

T = TypeVar("T")
_HALVINGS = 60  # Down an exponential from far off, a full step can be 1e18 times too long.
_ARMIJO = 1e-4  # A step must gain this share of what its slope promises.
_ROUNDING = 100 * EPSILON  # The last steps gain only rounding, and may seem to lose this share of the value.


def backtrack(
    trial: Callable[[float], tuple[float, T]], value: float, length: float = 1.0, slope: float = 0.0
) -> tuple[float, float, T] | None:
    """The first length whose `trial` has a value below this one, with that value and what else the trial gave."""
    for _ in range(_HALVINGS):
        reached, found = trial(length)
        if np.isfinite(reached) and reached <= value + _ARMIJO * length * slope + _ROUNDING * abs(value):
            return length, reached, found
        length /= 2
    return None
