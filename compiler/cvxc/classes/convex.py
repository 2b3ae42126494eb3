"""A fit is not unique if its unknowns can move along a line on which nothing changes. The shortest one is given."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.conic.answer import Answer
from cvxc.conic.presolve.flat import flat_directions
from cvxc.conic.program import Block
from cvxc.pipeline.compile import Compiled

_FEWEST_ROWS = 5  # With fewer, it is a formula and no fit.
INVOLVED = 1e-4  # Other columns have no larger share in a flat direction, through rounding.


def shortest(compiled: Compiled, answer: Answer) -> Answer:
    """A quadratic is left alone: a singular kernel has many coefficients for one function, which is no mistake."""
    program, columns = compiled.program, compiled.layout.columns
    if program.P is not None or not any(map(_is_data, program.rows.blocks)) or not (flat := flat_directions(program)):
        return answer
    (basis, units), is_own = flat, np.zeros(program.columns, bool)
    for variable in compiled.checked.variables:
        is_own[columns.of(variable)] = True
    is_flat = is_own & (np.linalg.norm(basis, axis=1) > INVOLVED)
    if not is_flat.any() or not answer.verdict or answer.cancellation:  # Where digits cancel, a move would lose some.
        return replace(answer, flat=is_flat)
    x = answer.verdict.point.x
    step = basis @ np.linalg.lstsq(basis[is_flat], (units * x)[is_flat], INVOLVED)[0] / units
    point = answer.verdict.point._replace(x=np.where(np.abs(x - step) > INVOLVED**3 * np.abs(x), x - step, 0.0))
    return replace(answer, verdict=replace(answer.verdict, point=point), flat=is_flat)


def _is_data(block: Block) -> bool:
    is_loss = not block.function.is_indicator or block.function.dimension == len(block.b)
    is_full = len(block.A.dense_columns) > 0 or block.A.entries > 3 * len(block.b)
    return is_loss and is_full and len(block.b) >= _FEWEST_ROWS
