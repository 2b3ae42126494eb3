"""A point of a program with levels is verified on the Lagrangian program that its own multipliers define.

With a price ν ≥ 0, adding ν·(Σ terms − t) to the objective relaxes the level, so every bound on that program holds for
the original. Where t is the sum of the terms, both have the same objective and the same constraints. The level's row
then shows any violation, and adds ν times its slack to the gap.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.conic.functions.terms import PiecewiseLinear
from cvxc.conic.program import Block, Program, Rows
from cvxc.conic.proposals import Point
from cvxc.linalg.arrays import Floats

_NOTHING = PiecewiseLinear((0.0, 0.0))


def blocks_in(rows: Rows, terms: slice) -> list[tuple[Block, slice]]:
    return [(block, part) for block, part in rows.parts if terms.start <= part.start < terms.stop]


def sum_of_terms(rows: Rows, terms: slice, residuals: Floats) -> float:
    """The sum is infinite outside the terms' domains."""
    total = 0.0
    for block, part in blocks_in(rows, terms):
        r, domain = residuals[part], block.function.domain
        total += np.inf if domain and domain.violation(r, np.abs(r)).any() else block.value(r)
    return total


def at_its_prices(program: Program, point: Point) -> tuple[Program, Point]:
    """The Lagrangian program, which has the same rows and columns, and the point with the sum of each level."""
    if not program.levels:
        return program, point
    x, c, residuals, priced = point.x.copy(), program.c.copy(), program.rows.at(point.x), {}
    for row, column, terms in program.levels:
        price = max(-float(point.y[row]), 0.0)
        x[column], c[column] = sum_of_terms(program.rows, terms, residuals), -price
        for block, _ in blocks_in(program.rows, terms):
            priced[block] = (
                replace(block, weights=price * block.weights) if price else replace(block, function=_NOTHING)
            )
    lagrangian = replace(program, c=c, levels=()).with_blocks([priced.get(one, one) for one in program.rows.blocks])
    return lagrangian, point._replace(x=x)
