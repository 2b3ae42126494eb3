"""The model as the user wrote it is evaluated by NumPy, independently of every rewrite and reduction rule."""

from __future__ import annotations

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import EPSILON, Array
from cvxc.model.evaluate import NEAR, evaluate
from cvxc.model.model import Model
from cvxc.model.rows import constants, rows_of
from cvxc.pipeline.compile import Compiled

_ERROR = 8 * EPSILON  # Simulated rounding errors are several times the real ones, so that a few samples cover those.


def as_written(
    compiled: Compiled, x: Array, residuals: Array, rounding_seed: int | None = None
) -> tuple[float, Array] | None:
    """The rewritten model stands in only where the written one has no value, as 0*log(0) has none."""
    checked = compiled.checked
    found = _evaluate(compiled, checked.certified.audited, x, residuals, rounding_seed)
    return found or _evaluate(compiled, checked.model, x, residuals, rounding_seed)


def _evaluate(
    compiled: Compiled, model: Model, x: Array, residuals: Array, seed: int | None
) -> tuple[float, Array] | None:
    layout, random = compiled.layout, None if seed is None else np.random.default_rng(seed)

    def with_error(value: Array) -> Array:
        return value * (1 + _ERROR * random.uniform(-1, 1, value.shape)) if random else value

    try:
        values = evaluate(model.expressions(), compiled.point(x), NEAR, with_error)[::-1]
    except CvxError:
        return None
    objective = layout.sign * float(values.pop().item()) if model.objective else 0.0
    statements = {one.statement for one in model.constraints()}
    places = (placed for placed in layout.placed if placed.constraint.statement in statements)
    residuals = residuals.copy() if statements else residuals
    for one, placed in zip(model.constraints(), places, strict=True):
        rows = rows_of(one, constants([values.pop() for _ in one.members]), checked=False).map.b
        residuals[placed.rows[placed.rows >= 0]] = rows[placed.rows >= 0]
    return (objective, residuals) if np.isfinite(objective) and np.isfinite(residuals).all() else None
