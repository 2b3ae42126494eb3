"""The augmented Lagrangian method smooths the kinks and constraints that couple columns, for `composite` to solve."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvxc.conic.features import FEW_EQUALITIES, Features, Method
from cvxc.conic.functions.protocol import ABOVE, ACTIVE, BELOW
from cvxc.conic.functions.terms import Envelope
from cvxc.conic.methods.first_order.composite import minimise
from cvxc.conic.methods.first_order.separable import is_separable, separable_part, with_multipliers
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.refinement import finish, refine_point
from cvxc.conic.run import Run
from cvxc.linalg.arrays import TINY, Floats, Mask, how_many, is_sparse, ratio
from cvxc.linalg.matrix import Matrix

# With this share of the objective left to gain, one more Newton step, which refinement takes, leaves only rounding.
_ACCURACY = 1e-13
# While the multipliers still move, an inner solve need only be exact beside the gain that their last move stood for.
_FIRST_ACCURACY, _BESIDE_THE_MOVE = 1e-4, 1e-2
_ON_CONES = 1e-3  # Refinement does not follow a norm's curvature, so there the point must be this much nearer.
_UPDATES, _GROWTH, _STIFFEST = 40, 3.0, 300.0  # A stiffer penalty would cost conjugate gradients more than it saves.
_PASSES = 100  # A fit without coupling rows takes about so many gradients and Hessian products.
_SOLVES_WITH_TOTALS, _SOLVES_WITH_KINKS = 3, 20  # With them, it takes this many times as long.
_SHORT_ROW = 6  # Rows of data have more entries than this.


def _seconds(features: Features) -> float | None:
    """The method needs a program that is smooth but for separable functions, and for the kinks of a ridge fit."""
    program, rows = features.program, features.program.rows
    if not features.terms or rows.is_confined.any() or (program.P is not None and not is_sparse(program.P)):
        return None
    rest = [block for block in rows.blocks if not block.function.is_smooth and not is_separable(block, program)]
    if not all(block.function.is_polyhedral for block in rest):
        return None
    if rest and how_many(~program.is_curved) > FEW_EQUALITIES:  # The augmented Lagrangian needs curvature.
        return None
    data = [block for block in (*features.terms, *rest) if (block.A.singletons[0] < 0).any()]
    # Short rows are differences, on which conjugate gradients crawl.
    if any(block.A.entries < _SHORT_ROW * len(block.b) and len(block.b) > FEW_EQUALITIES for block in data):
        return None
    coupling = sum(len(block.b) for block in rest)
    solves = 1 if not coupling else _SOLVES_WITH_TOTALS if coupling <= FEW_EQUALITIES else _SOLVES_WITH_KINKS
    return solves * _PASSES * features.pass_seconds


def _propose(features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    program = features.program
    if point := _by_multipliers(program, run, start):
        run.log.did("composite", "proximal gradient and Newton steps, by conjugate gradients")
        point = point if point.converged else next(refine_point(program, point, run), point)._replace(converged=True)
        yield from finish(program, point, run)


PROXIMAL_GRADIENT = Method("proximal gradient and Newton-CG steps", _seconds, _propose)


def _by_multipliers(program: Program, run: Run, start: Point | None) -> Point | None:
    rows, (low, high) = program.rows, program.rows.slopes
    simple = [block for block in rows.blocks if is_separable(block, program)]
    separable, cost = separable_part(program, simple)
    is_kept = rows.each(lambda block: block not in simple, bool)
    is_coupling = is_kept & rows.is_polyhedral
    x, y = (
        (start.x * (cost == program.c), start.y * is_coupling)
        if start
        else (np.zeros(program.columns), np.zeros(len(rows)))
    )
    units, stiffness = _penalty_units(program, is_coupling), 1.0
    accuracy = _FIRST_ACCURACY if is_coupling.any() else _ACCURACY
    accuracy *= _ON_CONES if separable.has_groups and not is_coupling.any() else 1
    states = Point.of(x, y).states
    for _ in range(_UPDATES):
        penalties, blocks = stiffness * units, []
        for block, part in rows.parts:
            if block.function.is_smooth:
                blocks.append(block)
            elif block not in simple:
                envelope = Envelope(block.function.slopes, penalties[part] / block.weights, y[part] / block.weights)
                blocks.append(replace(block, function=envelope))
        smooth = Program.of(cost, blocks, program.P)
        x, is_done = minimise(smooth, separable, x, accuracy, run)
        if not is_done:
            return None
        before, residuals = y.copy(), smooth.rows.at(x)
        y[is_kept] = smooth.rows.derivatives(residuals)[0]
        sides = np.where(y <= low, BELOW, np.where(y >= high, ABOVE, ACTIVE))
        moved, states[is_coupling] = how_many(states[is_coupling] != sides[is_coupling]), sides[is_coupling]
        left = ((y - before) ** 2 / penalties)[is_coupling].sum() / max(abs(smooth.objective(x, residuals)), TINY)
        if accuracy <= _ACCURACY and not moved:
            gradient = smooth.gradient(x) + smooth.rows.adjoint(y[is_kept])
            return _absorbed(program, with_multipliers(program, simple, separable, Point(x, y, states), gradient))
        if not is_coupling.any():
            break
        stiffness = min(_STIFFEST, _GROWTH * stiffness)
        accuracy = max(_ACCURACY, min(accuracy, _BESIDE_THE_MOVE * left))
    return None


def _absorbed(program: Program, point: Point) -> Point:
    """If every column has a square of its own, those multipliers take up the residual, at a gap of second order."""
    for function, block, part in program.rows.smooth_terms():
        columns, values = block.A.singletons
        if function.is_quadratic and np.array_equal(np.sort(columns), np.arange(program.columns)):
            y = point.y.copy()
            y[part] -= (program.gradient(point.x) + program.rows.adjoint(y))[columns] / values
            return point._replace(y=y)
    return point._replace(converged=False)


def _penalty_units(program: Program, is_coupling: Mask) -> Floats:
    """The curvature that each coupling row meets in the rest of the objective."""
    rows, units = program.rows, np.ones(len(program.rows))
    if not is_coupling.any():
        return units
    diagonal = program.hessian_diagonal(rows.derivatives(rows.b)[1])
    inverse = ratio(1.0 * (diagonal > 0), diagonal)
    for block, part in rows.parts:
        if is_coupling[part].any():
            give = Matrix.of(block.A.explicit().stored().T).adjoint_squares(inverse)
            units[part] = 1 / np.where(give > 0, give, give.max() or 1.0)
    return units
