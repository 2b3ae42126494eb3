"""The bounds, kinks and group norms that act on the columns themselves, with their joint proximal map."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from cvxc.conic.functions.cones import SecondOrder
from cvxc.conic.functions.protocol import ACTIVE, WORKING
from cvxc.conic.kkt.restriction import Restriction, states_at
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point
from cvxc.linalg.arrays import EPSILON, Floats, Ints, Mask, ratio, sums_by_group


@dataclass(frozen=True)
class Separable:
    """Σ max(left·x, right·x) + Σ radius·‖x in a group‖, for least ≤ x ≤ most. Each field has an entry for each column.

    A column in no group has the group 0, and the radius 0.
    """

    least: Floats
    most: Floats
    left: Floats
    right: Floats
    groups: Ints
    radii: Floats

    def take(self, columns: Ints | Mask) -> Separable:
        return Separable(*(getattr(self, one.name)[columns] for one in fields(self)))

    @cached_property
    def has_groups(self) -> bool:
        return bool(self.radii.any())

    @property
    def is_trivial(self) -> bool:
        return not (self.has_groups or (self.left != self.right).any() or np.isfinite([self.least, self.most]).any())

    def in_groups(self, values: Floats) -> Floats:
        """For each column, the sum over its group."""
        return sums_by_group(self.groups, values)[self.groups]

    def value(self, x: Floats) -> float:
        total = np.maximum(self.left * x, self.right * x).sum()
        return float(total + (self.radii * self.units(x)) @ x if self.has_groups else total)

    def is_free(self, x: Floats) -> Mask:
        """Where the function is smooth."""
        is_free: Mask = (x > self.least) & (x < self.most) & ((x != 0) | (self.left == self.right))
        return is_free & ((self.radii == 0) | (self.in_groups(x * x) > 0)) if self.has_groups else is_free

    def units(self, x: Floats) -> Floats:
        return ratio(x, np.sqrt(self.in_groups(x * x)))

    def prox(self, v: Floats, steps: Floats) -> Floats:
        """The steps are the same throughout a group."""
        x: Floats = (v - v.clip(steps * self.left, steps * self.right)).clip(self.least, self.most)
        if self.has_groups:
            x = x * (1 - ratio(steps * self.radii, np.sqrt(self.in_groups(x * x)))).clip(min=0)
        return x


def is_separable(block: Block, program: Program) -> bool:
    """Whether each row is on one column, as a bound or a kink at zero, or the block bounds norms that have a cost."""
    columns, values = block.A.singletons
    if block.function.is_polyhedral:
        return bool(columns.min() >= 0 and (block.function.is_indicator or not block.b.any()))
    if not isinstance(cone := block.function, SecondOrder) or block.b.any() or columns.min() < 0:
        return False
    heads, factors = cone.groups(columns)[:, 0], cone.groups(values)
    is_even = (np.abs(factors[:, 1:]) == np.abs(factors[:, 1:2])).all() and (factors[:, 0] > 0).all()
    others = [one for one in program.rows.blocks if one is not block]
    is_shared = any(np.isin(heads, one.A.used_columns).any() for one in others)
    is_shared |= any(
        np.isin(columns, one.A.used_columns).any()
        for one in others
        if not one.function.is_polyhedral and one.function.is_indicator
    )
    is_curved = program.P is not None and program.P.diagonal()[heads].any()
    return bool(
        is_even and not is_shared and not is_curved and (program.c[heads] > 0).all() and np.bincount(columns).max() == 1
    )


def separable_part(program: Program, blocks: list[Block]) -> tuple[Separable, Floats]:
    """These blocks as one function, and the cost without that of the variables that stand for norms."""
    count, cost = program.columns, program.c.copy()
    least, most, left, right, radii = (np.full(count, value) for value in (-np.inf, np.inf, 0.0, 0.0, 0.0))
    groups = np.zeros(count, np.intp)
    for block in blocks:
        function, (columns, values) = block.function, block.A.singletons
        if not function.is_polyhedral:
            columns, values = function.groups(columns), function.groups(values)
            groups[columns[:, 1:]] = groups.max() + 1 + np.arange(len(columns))[:, None]
            radii[columns[:, 1:]] = (cost[columns[:, 0]] * np.abs(values[:, 1]) / values[:, 0])[:, None]
            cost[columns[:, 0]] = 0
        elif function.is_indicator:
            is_equality = function.slopes[1] > 0
            for limits, side, tighten in ((least, 1, np.maximum), (most, -1, np.minimum)):
                chosen = (side * values > 0) | is_equality
                tighten.at(limits, columns[chosen], -block.b[chosen] / values[chosen] + 0.0)
        else:
            slopes = np.outer(function.slopes, block.weights * values)
            left += np.bincount(columns, slopes.min(axis=0), count)
            right += np.bincount(columns, slopes.max(axis=0), count)
    return Separable(least, most, left, right, groups, radii), cost


def with_multipliers(
    program: Program, blocks: list[Block], separable: Separable, point: Point, gradient: Floats
) -> Point:
    """The point with its norms, and with the multipliers and states of these blocks, which balance the gradient."""
    x, y, states = point.x.copy(), point.y.copy(), point.states.copy()
    of_groups = separable.radii * separable.units(x)
    low = np.where(x <= separable.least, -np.inf, np.where(x > 0, separable.right, separable.left))
    high = np.where(x >= separable.most, np.inf, np.where(x < 0, separable.left, separable.right))
    of_kinks, is_resting = (-gradient - of_groups).clip(low, high), separable.in_groups(x * x) == 0
    of_groups = np.where(is_resting, -gradient - of_kinks, of_groups)
    is_kinked = program.rows.each(lambda block: block in blocks and block.function.is_polyhedral, bool)
    kinks = replace(program, P=None).with_blocks([block for block in blocks if block.function.is_polyhedral])
    residuals = kinks.rows.at(x)
    sides = states_at(kinks, np.where(np.abs(residuals) <= 4 * EPSILON * np.abs(kinks.rows.b), 0, residuals))
    y[is_kinked], states[is_kinked] = Restriction(kinks, sides).dual(np.empty(0), 1.0, -of_kinks), sides
    for block, part in program.rows.parts:
        if block in blocks and not (cone := block.function).is_polyhedral:
            columns, values = block.A.singletons
            columns, values = cone.groups(columns), cone.groups(values)
            heads, norms = columns[:, 0], np.linalg.norm(x[columns[:, 1:]] * values[:, 1:], axis=1)
            x[heads] = norms / values[:, 0]
            y[part] = (np.column_stack([-program.c[heads], of_groups[columns[:, 1:]]]) / values).ravel()
            states[part] = np.repeat(np.where(norms > 0, WORKING, ACTIVE), cone.dimension)
    return Point(x, y, states, point.converged)
