"""The audit compares a program's answer with the model as it was written, which exposes a wrong rewrite or rule."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from cvxc.conic.program import Program
from cvxc.linalg.arrays import Floats

_SAMPLES = 4  # Random rounding errors cancel by chance in one sample, but hardly in four.
_NUDGE = 1e-2  # The point is moved by this share of the tolerance, which is far more than its rounding.


class Written(Protocol):
    def __call__(self, x: Floats, residuals: Floats, rounding_seed: int | None = None) -> tuple[float, Floats] | None:
        """The model's objective, and the residuals with its own in place; None outside its domain.

        With a seed, each operation makes a random rounding error.
        """


class Audit(NamedTuple):
    agrees: bool
    objective: float
    violations: Floats
    rounding: float = 0.0  # This is the objective's, if it was needed to explain a difference.


def audit(
    written: Written, program: Program, x: Floats, sizes: Floats, objective: float, allowed: float, tolerance: float
) -> Audit:
    """Whether the model has this objective to within `allowed`, and meets its constraints to the tolerance.

    Where its formulas cancel, as x² − 2e8·x + 1e16 does, it is only held to its own rounding.
    """
    rows, own = program.rows, program.rows.at(x)
    if (found := written(x, own)) is None:
        return Audit(False, np.nan, np.zeros(len(rows)))
    value, residuals = found
    violations = rows.violations(residuals, sizes)
    if abs(value - objective) <= allowed and violations.max(initial=0) <= tolerance:
        return Audit(True, value, violations)
    samples = [one for seed in range(_SAMPLES) if (one := written(x, own, seed))]
    # Where a side is zero, as in |e| ≤ 0 or at an optimum of zero, only its own sensitivity gives a scale.
    shifts = _NUDGE * tolerance * np.random.default_rng(0).uniform(-1, 1, (_SAMPLES, len(x)))
    nearby = [one for shift in shifts if (one := written(x * (1 + shift), own))]
    allowed += 0 if objective else max((abs(one[0] - value) for one in nearby), default=0.0)
    noise = max((abs(one[0] - value) for one in samples), default=0.0)
    row_noise = np.max([np.zeros(len(rows)), *(np.abs(one[1] - residuals) for one in (*samples, *nearby))], axis=0)
    violations = rows.violations(residuals, sizes + row_noise / tolerance)
    agrees = bool(abs(value - objective) <= allowed + noise and violations.max(initial=0) <= tolerance)
    return Audit(agrees, objective if agrees and noise > allowed else value, violations, noise)
