"""A fit is not unique if its unknowns can move along a line on which no loss and no constraint changes.

A bound stops such a move only where it is active. A column under a quadratic form is left alone: a singular kernel has
many coefficients for one function, which is no mistake.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvxc.conic.answer import Answer
from cvxc.conic.features import semidefinite_side
from cvxc.conic.functions.cones import NONNEGATIVE
from cvxc.conic.presolve.flat import MOST_COLUMNS, flat_directions, open_columns
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point
from cvxc.linalg.arrays import Floats, Mask, how_many
from cvxc.linalg.matrix import add
from cvxc.linalg.normal_equations import NormalEquations, Stalled
from cvxc.lower.lowered import Lowered

INVOLVED = 1e-4  # Other columns have no larger share in a flat direction, through rounding.
_FEWEST_ROWS = 5  # A term with fewer rows is a formula and no fit.
_UNPRICED = 1e-6  # A bound's multiplier below this share of the forces on its column is the solver's rounding.


def with_uniqueness(lowered: Lowered, answer: Answer) -> Answer:
    """The answer with its flat columns marked. Where a dense basis of the directions is at hand, it is the shortest."""
    program, is_own = lowered.program, np.zeros(lowered.program.columns, bool)
    if not answer.verdict or not (losses := _losses(lowered)):
        return answer
    for variable in lowered.model.variables:
        is_own[lowered.layout.columns.of(variable)] = not variable.is_local
    point = answer.verdict.point
    # Weights that match no response, as of a design or a point in a hull, are no estimates, and may well have a choice.
    has_response = any(block.b.any() and not semidefinite_side(block.function) for block in losses)
    is_slack, is_weak = _idle_bounds(program, point) if has_response else np.zeros((2, len(program.rows)), bool)
    is_few = how_many(open_columns(free := _without(program, is_slack | is_weak))) <= MOST_COLUMNS
    if not is_few:
        return replace(answer, flat=is_own & _flat_among_many(_without(program, is_slack) if is_weak.any() else free))
    if not (flat := flat_directions(free)):
        return answer
    (basis, units), (columns, values) = flat, program.rows.singletons
    basis = _keeping_signs(basis, np.sign(values[is_weak, None]) * basis[columns[is_weak]])
    is_flat = is_own & (np.linalg.norm(basis, axis=1) > INVOLVED)
    is_bounded = basis[columns[is_slack | is_weak]].any()
    if not is_flat.any() or is_bounded or answer.cancellation:  # Where digits cancel, a move would lose some.
        return replace(answer, flat=is_flat)
    step = basis @ np.linalg.lstsq(basis[is_flat], (units * point.x)[is_flat], INVOLVED)[0] / units
    x = np.where(np.abs(point.x - step) > INVOLVED**3 * np.abs(point.x), point.x - step, 0.0)
    return replace(answer, verdict=replace(answer.verdict, point=point._replace(x=x)), flat=is_flat)


def _losses(lowered: Lowered) -> list[Block]:
    """The blocks with rows of data: terms, or constraints that a function's rule made."""
    rows = lowered.program.rows
    is_loss = ~rows.is_constraint
    for placed in lowered.layout.placed:
        is_loss[placed.rows[placed.rows >= 0]] = bool(placed.step.rule)
    return [block for block, part in rows.parts if _holds_data(block) and is_loss[part].any()]


def _holds_data(block: Block) -> bool:
    """Each row has several unknowns, and more than a difference of neighbours has."""
    rows, A = len(block.b), block.A
    is_full = len(A.dense_columns) > 0 or A.entries > 3 * rows or A.entries > rows > 2 * len(A.used_columns)
    return is_full and rows >= _FEWEST_ROWS


def _idle_bounds(program: Program, point: Point) -> tuple[Mask, Mask]:
    """The bounds that are slack, and those that are met but carry no price."""
    rows, (columns, values) = program.rows, program.rows.singletons
    is_bound = (columns >= 0) & rows.each(lambda block: block.function is NONNEGATIVE, bool)
    if not is_bound.any():
        return is_bound, is_bound
    at_origin = np.abs(rows.b) * rows.each(lambda block: block.weights) * rows.is_smooth
    forces = rows.adjoint_magnitude(np.abs(point.y) + at_origin) + np.abs(program.c)
    is_idle = is_bound & (np.abs(point.y * values) <= _UNPRICED * forces[columns])
    is_met = rows.at(point.x) <= _UNPRICED * np.abs(values) * np.abs(point.x).max()
    return is_idle & ~is_met, is_idle & is_met


def _without(program: Program, rows: Mask) -> Program:
    if not rows.any():
        return program
    kept = (
        block.take(np.flatnonzero(~rows[part])) if rows[part].any() else block for block, part in program.rows.parts
    )
    return program.with_blocks([block for block in kept if len(block.b)])


def _keeping_signs(basis: Floats, bounds: Floats) -> Floats:
    """The span of the directions along which no row of `bounds` falls. Those that none can raise stay at zero."""
    if not (bounds := bounds[np.linalg.norm(bounds, axis=1) > INVOLVED]).size:
        return basis
    from scipy.linalg import null_space
    from scipy.optimize import linprog

    count, side = bounds.shape
    cost, limits = np.append(np.zeros(side), -np.ones(count)), [(None, None)] * side + [(0, 1)] * count
    found = linprog(cost, np.hstack([-bounds, np.eye(count)]), np.zeros(count), bounds=limits)
    held = bounds[found.x[side:] < 0.5] if found.success else bounds
    return basis @ null_space(held, INVOLVED**2) if len(held) else basis


def _flat_among_many(program: Program) -> Mask:
    """The columns of one random flat direction, which are those of all."""
    is_open, terms = open_columns(program), []
    for block in program.rows.blocks if is_open.any() else ():
        A, leaders = block.A, block.function.leaders(len(block.b))
        if leaders is not None:
            if A.is_implicit:
                return np.zeros(program.columns, bool)
            A = add([A.explicit(), A.take(leaders).explicit().scaled(-1.0)]).compacted()
        terms.append((A, np.ones(len(block.b))))
    with suppress(Stalled):
        if terms and (flat := (system := NormalEquations(terms, is_open)).flat_direction()) is not None:
            is_flat: Mask = np.abs(system.direction(flat)) > INVOLVED**2 * system.units
            return is_flat
    return np.zeros(program.columns, bool)
