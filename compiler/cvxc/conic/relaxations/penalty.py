"""The method of multipliers takes dense equalities on wide data, as of basis pursuit, as a sum of squares.

Each answer is sparse, and its multipliers are already dual feasible. So once it has the right support, one KKT
refinement meets the equalities, and leaves no gap.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from cvxc.conic.features import FEW_EQUALITIES, LEAST_CONE_SECONDS, Features, Method, Planner
from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.protocol import ACTIVE
from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.refinement import refine_point
from cvxc.conic.relaxations.pricing import balancing_price
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats

_WIDE = 4  # With fewer columns for each equality, a vertex is not sparse.
_GROWTH, _USUAL_SOLVES, _MOST_SOLVES = 5.0, 4, 12  # Each growth of the price lets in entries that much smaller.


def method_of_multipliers(plan: Planner) -> Method:
    return Method("the method of multipliers", partial(_seconds, plan), partial(_propose, plan))


def _wide_equalities(program: Program) -> tuple[Block, slice] | None:
    equalities = ((block, part) for block, part in program.rows.parts if block.function is ZERO)
    return next(
        (one for one in equalities if FEW_EQUALITIES < len(one[0].b) <= len(one[0].A.dense_columns) / _WIDE), None
    )


def _penalised(program: Program, block: Block, price: float, y: Floats | float = 0.0) -> Program:
    squares = Block(SQUARED, block.A, block.b + y / (2 * price), np.full(len(block.b), price))
    return program.with_blocks([squares if one is block else one for one in program.rows.blocks])


def _seconds(plan: Planner, features: Features) -> float | None:
    if (found := _wide_equalities(features.program)) is None:
        return None
    inner = plan(features.of(_penalised(features.program, found[0], 1.0)))
    return _USUAL_SOLVES * (inner.seconds + LEAST_CONE_SECONDS)


def _propose(plan: Planner, features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    program, found = features.program, _wide_equalities(features.program)
    assert found
    block, rows = found
    price = balancing_price(_penalised(program, block, 1.0), rows, np.zeros(program.columns), float(block.b @ block.b))
    run.log.did("multipliers", "took the equalities by the method of multipliers")
    for _ in range(_MOST_SOLVES):
        run.step("prices")
        price *= _GROWTH
        solver = plan(features.of(_penalised(program, block, price, start.y[rows] if start else 0.0)))
        run.budget.spend(solver.seconds)
        if (start := next(solver.points(start, run), None)) is None:
            return
        states = np.where(program.rows.is_equality, ACTIVE, start.states).astype(np.int8)
        for point in islice(refine_point(program, start._replace(states=states), run), 1):
            yield point._replace(y=start.y)  # More equalities than free columns leave the refined multipliers adrift.
            yield point
