"""A scalar constraint g(x) ≤ 0 that has a price ν leaves the program, and ν·g(x) joins the objective.

It may be a level, a long inequality, or a bound on a Euclidean norm, which is one on a sum of squares.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvxc.conic.features import QUICK
from cvxc.conic.functions.cones import SecondOrder
from cvxc.conic.functions.protocol import ABOVE, ACTIVE, WORKING
from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.presolve.canonical import Part
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point
from cvxc.conic.verify.levels import blocks_in, sum_of_terms
from cvxc.linalg.arrays import Floats


def pricings(program: Program) -> Iterator[Pricing]:
    """A level must be priced. Otherwise the largest bound on a norm may be, and so may the longest inequality."""
    if program.levels:
        yield Pricing(program, *program.levels[0])
        return
    rows = program.rows
    balls = [
        (block.A.entries, part)
        for block, part in rows.parts
        if isinstance(block.function, SecondOrder) and block.function.dimension == len(block.b) > 1
        if block.b[0] > 0 and not rows.norms[part.start]
    ]
    if balls:
        part = max(balls, key=lambda pair: pair[0])[1]
        yield _Ball(program, part.start, -1, slice(part.start + 1, part.stop))
    lengths = np.zeros(len(rows))
    for block, part in rows.parts:
        if rows.is_inequality[part.start] and block.A.longest_sums[0] >= QUICK:
            lengths[part] = block.A.magnitude(np.ones(program.columns)) / rows.norms[part].clip(min=1e-300)
    if lengths.any():
        yield Pricing(program, int(lengths.argmax()), -1, slice(0, 0))


class Pricing:
    """g(x) = Σ terms + slope'x + constant. Its `base` has the terms at a price of one, and lacks the `row`."""

    def __init__(self, whole: Program, row: int, column: int, terms: slice) -> None:
        self.whole, self._row = whole, row
        is_row, is_kept = np.arange(len(whole.rows)) == row, np.arange(whole.columns) != column
        self._part = Part(whole, is_kept, ~is_row)
        self.base, self.terms = self._part.program, slice(*(at - (row < at) for at in (terms.start, terms.stop)))
        self.slope, self.constant = -whole.rows.adjoint(1.0 * is_row)[is_kept], -float(whole.rows.b[row])

    def at(self, price: float) -> Part:
        """The program with this price. Without one, the terms vanish, and take their domains with them."""
        base, own = self.base, [block for block, _ in blocks_in(self.base.rows, self.terms)]
        blocks = [replace(one, weights=price * one.weights) if one in own else one for one in base.rows.blocks]
        is_kept = np.ones(len(base.rows), bool)
        is_kept[self.terms] = price > 0
        priced = replace(base, c=base.c + price * self.slope).with_blocks(blocks)
        return Part(priced, np.ones(base.columns, bool), is_kept)

    def excess(self, x: Floats, residuals: Floats) -> float:
        return sum_of_terms(self.base.rows, self.terms, residuals) + float(self.slope @ x) + self.constant

    def objective(self, x: Floats, residuals: Floats) -> float:
        """The objective without the terms of any level."""
        base = self.base
        priced = [
            part
            for terms in (self.terms, *(one.terms for one in base.levels))
            for _, part in blocks_in(base.rows, terms)
        ]
        own = sum(block.value(residuals[part]) for block, part in base.rows.parts if part not in priced)
        return own + float((base.c + base.gradient(x)) @ x) / 2

    def price_at(self, point: Point) -> float:
        return max(-float(point.y[self._row]), 0.0)

    def presolve(self, point: Point) -> Point:
        return self._part.presolve(point)

    def point(self, point: Point, price: float) -> Point:
        whole = self._part.point(point)
        whole.y[self._row], whole.states[self._row] = -price, ACTIVE if price else ABOVE
        return whole

    def guess(self) -> float:
        base = self.base
        change = abs(self.excess(np.zeros(base.columns), base.rows.interior(base.rows.b)))
        return balancing_price(base, self.terms, self.slope, change)


class _Ball(Pricing):
    """‖r‖ ≤ h, for a constant h, is ‖r‖² ≤ h²."""

    def __init__(self, whole: Program, row: int, column: int, terms: slice) -> None:
        super().__init__(whole, row, column, terms)
        ((ball, _),) = blocks_in(self.base.rows, self.terms)
        self.base = self.base.with_blocks(
            [replace(one, function=SQUARED) if one is ball else one for one in self.base.rows.blocks]
        )
        self._radius, self._tail, self.constant = -self.constant, terms, -(self.constant**2)

    def price_at(self, point: Point) -> float:
        return super().price_at(point) / (2 * self._radius)

    def point(self, point: Point, price: float) -> Point:
        whole = super().point(point, float(np.linalg.norm(point.y[self.terms])))
        whole.states[self._row : self._tail.stop] = WORKING if price else ABOVE
        return whole


def balancing_price(program: Program, terms: slice, slope: Floats, change: float) -> float:
    """The price at which Σ terms + slope'x pulls as hard as the rest, on its way from the origin to this `change`."""
    rows, own = program.rows, [part for _, part in blocks_in(program.rows, terms)]
    pulls, kinks, bends = np.zeros((3, 2, program.columns))  # The rest has the first row of each.
    pulls[:], bends[0] = (program.c, slope), 0 if program.P is None else program.P.diagonal()
    slopes, hessians = rows.derivatives(rows.interior(rows.b))
    for (_, block, part), hessian in zip(rows.smooth_terms(), hessians, strict=True):
        pulls[int(part in own)] += block.A.adjoint(slopes[part])
        bends[int(part in own)] += block.A.adjoint_squares(hessian.diagonal)
    for block, part in rows.parts:
        if not (block.function.is_indicator or block.function.is_smooth):
            pulls[int(part in own)] += block.A.adjoint(block.weights * block.function.recession(block.b))
            kinks[int(part in own)] += block.A.adjoint_magnitude(block.weights * (block.b == 0))
    forces = np.abs(pulls) + kinks
    distance = 2 * change / (forces[1].sum() + np.sqrt(forces[1].sum() ** 2 + 2 * change * bends[1].sum()))
    price = np.divide(*(forces + np.nan_to_num(distance, posinf=1.0) * bends).max(axis=1))
    return float(price) if 0 < price < np.inf else 1.0
