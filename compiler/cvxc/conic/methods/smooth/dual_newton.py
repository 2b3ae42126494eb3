"""Newton's method on the multipliers of a few equalities, where each column is a known function of its reduced cost.

For entropic transport this is Sinkhorn's scaling, with second-order steps. Entries of any smallness cost it nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from cvxc.conic.features import Features, Method, factor_seconds
from cvxc.conic.functions.protocol import ABOVE, ACTIVE, WORKING
from cvxc.conic.functions.terms import Smooth
from cvxc.conic.kkt.structured import normal_solver
from cvxc.conic.methods.smooth.line_search import backtrack
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.refinement import finish
from cvxc.conic.run import Run
from cvxc.linalg.arrays import EPSILON, TINY, Floats, how_many, sums_by_group
from cvxc.linalg.matrix import Matrix, stack

_STEPS = 100  # From far off, a step down an exponential gains only a factor of e.
_USUAL_STEPS = 10
_MOST_MULTIPLIERS = 3000  # Each step factors a dense matrix of this side.


def _seconds(features: Features) -> float | None:
    """The method needs one term, with a row for each column and an invertible gradient, under equalities and signs."""
    program, rows = features.program, features.program.rows
    if len(features.terms) != 1 or program.P is not None or not 0 < how_many(rows.is_equality) <= _MOST_MULTIPLIERS:
        return None
    ((function, term, _),) = rows.smooth_terms()
    if len(term.b) != program.columns or function.dimension > 1 or np.isnan(function.argument(np.zeros(1))[0]):
        return None
    is_sign = rows.is_constraint & (rows.singletons[0] >= 0) & (rows.singletons[1] > 0) & (rows.b >= 0)
    columns = term.A.singletons[0]
    if columns.min() < 0 or np.bincount(columns).max() > 1 or not (rows.is_smooth | rows.is_equality | is_sign).all():
        return None
    return _USUAL_STEPS * (factor_seconds(how_many(rows.is_equality)) + features.pass_seconds) / 2


def _propose(features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    if point := _maximise_the_dual(features.program, features.terms[0], start, run):
        run.log.did("dual", "Newton steps on the multipliers")
        yield from finish(features.program, point, run)


DUAL_NEWTON = Method("Newton's method on the multipliers", _seconds, _propose)


def _maximise_the_dual(program: Program, term: Block, start: Point | None, run: Run) -> Point | None:
    """Inequalities are taken to be slack."""
    rows, function, (columns, values) = program.rows, term.function, term.A.singletons
    assert isinstance(function, Smooth)
    E = stack([block.A.explicit() for block, part in rows.parts if rows.is_equality[part].any()])
    b, transposed = rows.b[rows.is_equality], Matrix.of(E.stored().T)

    def at(y: Floats, direction: Floats | float = 0.0, length: float = 0.0) -> tuple[float, tuple[Floats, ...]]:
        """The negative of the dual function, with its multipliers, the point, and the term's rows and slopes."""
        reduced = program.c + E.adjoint(y := y + length * direction)
        slopes = -reduced[columns] / values
        r = function.argument(slopes / term.weights)
        x = sums_by_group(columns, (r - term.b) / values)
        return -float(reduced @ x + term.weights @ function.value(r) + b @ y), (y, x, r, slopes)

    starts = [np.zeros(len(b)), *([start.y[rows.is_equality]] if start else [])]
    value, (y, x, r, slopes) = min(map(at, starts), key=lambda trial: np.fmin(trial[0], np.inf))
    for _ in range(_STEPS):
        run.step("Newton steps")
        residuals = E @ x + b
        if (np.abs(residuals) <= 10 * EPSILON * (E.magnitude(np.abs(x)) + np.abs(b))).all():
            break
        curvatures = np.bincount(columns, term.weights * function.derivatives(r)[1].curvatures * values**2)
        if not np.isfinite(value) or (solve := normal_solver(transposed, 1 / curvatures.clip(min=TINY))) is None:
            return None
        direction = solve(residuals)
        if residuals @ direction <= EPSILON**1.5 * abs(value):
            break
        if (found := backtrack(partial(at, y, direction), value)) is None:
            return None
        _, value, (y, x, r, slopes) = found
    multipliers = rows.on_smooth([slopes])
    multipliers[rows.is_equality] = y
    return Point(
        x, multipliers, np.where(rows.is_smooth, WORKING, np.where(rows.is_equality, ACTIVE, ABOVE)).astype(np.int8)
    )
