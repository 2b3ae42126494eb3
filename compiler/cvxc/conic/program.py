"""The numeric program:  minimise ½x'Px + c'x + offset + Σₖ Fₖ(Aₖx + bₖ).

Each Fₖ is a weighted sum of a scalar penalty over the block's rows (a *term*), or the indicator of cones (a
*constraint*). Every row has one multiplier y ∈ ∂F, so that Px + c + A'y = 0 at the optimum, and −y of a constraint
lies in the dual cone. Vectors over rows run through the blocks in order.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from cvxc.conic.cones import Cone, Polyhedral, Zero
from cvxc.linalg.arrays import Array, Sparse
from cvxc.linalg.matrix import Matrix


def is_real_constant(b: Array) -> Array:
    """As against zero, or the rounding that data prepared in numbers of ordinary size holds in place of zero."""
    sizes = np.abs(b)
    return sizes > 1e-13 * min(1.0, sizes.max(initial=0))


@dataclass(frozen=True)
class Kinked:
    """max(low·r, high·r), for `slopes` (low, high)."""

    slopes: tuple[float, float]

    def value(self, r: Array) -> Array:
        return np.maximum(self.slopes[0] * r, self.slopes[1] * r)


class Smooth:
    """A differentiable convex function of one number."""

    slopes: tuple[float, float] = (-np.inf, np.inf)  # the derivative's limits at the two ends
    width: float = 0.0  # how far from zero the function stays curved, if it flattens out
    positive_domain: bool = False
    strictly_monotone: bool = False  # it never reaches the zero among its `slopes`

    def value(self, r: Array) -> Array:
        raise NotImplementedError

    def derivatives(self, r: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def template(self) -> Program:
        """A cone program whose least value, with its first variable held at r, is the function's value."""
        raise NotImplementedError


class Squared(Smooth):
    def value(self, r: Array) -> Array:
        return r * r

    def derivatives(self, r: Array) -> tuple[Array, Array]:
        return 2 * r, np.full(len(r), 2.0)


SQUARED = Squared()


@dataclass(frozen=True, eq=False)
class Block:
    function: Cone | Kinked | Smooth
    A: Matrix
    b: Array
    weights: Array = None  # positive, for a term

    @property
    def is_curved_cone(self) -> bool:
        return isinstance(self.function, Cone) and not isinstance(self.function, Polyhedral)

    @cached_property
    def gram(self) -> Array:
        """A'·diag(weights)·A on the used columns."""
        return self.A.gram(self.weights)

    def take(self, rows: Array) -> Block:
        if len(rows) == len(self.b):
            return self
        weights = None if self.weights is None else self.weights[rows]
        return Block(self.function, self.A.take(rows), self.b[rows], weights)


class Candidate(NamedTuple):
    """A proposed point and its multipliers. `states` says how each row sits there, if the proposer knows."""

    x: Array
    y: Array
    states: Array = None
    settled: bool = True  # False if the proposer still saw rows in the wrong state
    escapes: tuple[Array, ...] = ()  # directions in which it kept moving, which may show that there is no optimum


# The states of a row: left of its kink, held at it, right of it (as a slack constraint is), or left to the solver.
LOW, HELD, HIGH, OPEN = -1, 0, 1, 2


@dataclass(frozen=True, eq=False)
class Program:
    c: Array
    blocks: tuple[Block, ...]
    P: Array | Sparse = None  # symmetric and positive semidefinite, in full
    offset: float = 0.0
    centre: Array = None  # if given, the quadratic is in x − centre, so that no digits cancel near there

    @property
    def columns(self) -> int:
        return len(self.c)

    @cached_property
    def rows(self) -> int:
        return sum(len(block.b) for block in self.blocks)

    @cached_property
    def entries(self) -> int:
        """How many numbers its matrices store."""
        return sum(block.A.entries for block in self.blocks) + (0 if self.P is None else int(self.P.size))

    @cached_property
    def parts(self) -> list[tuple[Block, slice]]:
        parts, start = [], 0
        for block in self.blocks:
            parts.append((block, slice(start, start := start + len(block.b))))
        return parts

    def cones(self) -> Iterator[tuple[Cone, slice]]:
        return ((block.function, rows) for block, rows in self.parts if isinstance(block.function, Cone))

    def curved_cones(self) -> Iterator[tuple[Cone, slice]]:
        return ((cone, rows) for cone, rows in self.cones() if not isinstance(cone, Polyhedral))

    def smooth_terms(self) -> Iterator[tuple[Smooth, Block, slice]]:
        return ((block.function, block, rows) for block, rows in self.parts if isinstance(block.function, Smooth))

    def by_row(self, function: Callable[[Block], Array], dtype: type = float) -> Array:
        result: Array = np.empty(self.rows, dtype)
        for block, rows in self.parts:
            result[rows] = function(block)
        return result

    @cached_property
    def b(self) -> Array:
        return self.by_row(lambda block: block.b)

    @cached_property
    def kinked(self) -> Array:
        """Which rows are linear on both sides of zero: equalities, inequalities and kinked terms."""
        return self.by_row(lambda block: isinstance(block.function, Kinked | Polyhedral), bool)

    @cached_property
    def slopes(self) -> tuple[Array, Array]:
        """Each row's least and greatest multiplier. A curved cone's rows have no such bounds."""
        low, high = np.full(self.rows, -np.inf), np.full(self.rows, np.inf)
        for block, rows in self.parts:
            if isinstance(block.function, Kinked | Smooth | Polyhedral):
                weights = 1.0 if block.weights is None else block.weights
                low[rows], high[rows] = block.function.slopes[0] * weights, block.function.slopes[1] * weights
        return low, high

    @cached_property
    def equalities(self) -> Array:
        return self.by_row(lambda block: isinstance(block.function, Zero), bool)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """For each kinked row on a single column, that column and its coefficient; -1 and 0 for other rows."""
        columns, values = np.full(self.rows, -1), np.zeros(self.rows)
        for block, rows in self.parts:
            if isinstance(block.function, Kinked | Polyhedral):
                columns[rows], values[rows] = block.A.singletons
        return columns, values

    def apply(self, x: Array) -> Array:
        return self.by_row(lambda block: block.A @ x)

    def residuals(self, x: Array) -> Array:
        return self.apply(x) + self.b if x.any() else self.b

    def adjoint(self, y: Array) -> Array:
        total = np.zeros(self.columns)
        for block, rows in self.parts:
            if y[rows].any():
                total += block.A.adjoint(y[rows])
        return total

    def magnitude(self, x: Array) -> Array:
        return self.by_row(lambda block: block.A.magnitude(x))

    def adjoint_magnitude(self, y: Array) -> Array:
        return sum((block.A.adjoint_magnitude(y[rows]) for block, rows in self.parts), np.zeros(self.columns))

    def largest_in_rows(self, x: Array) -> Array:
        return self.by_row(lambda block: block.A.largest_in_rows(x))

    def largest_in_columns(self, y: Array) -> Array:
        parts = (block.A.largest_in_columns(y[rows]) for block, rows in self.parts if y[rows].any())
        return reduce(np.maximum, parts, np.zeros(self.columns))

    def derivatives(self, residuals: Array) -> tuple[Array, Array]:
        """Of the smooth terms, with their weights; zero on all other rows."""
        first, second = np.zeros(self.rows), np.zeros(self.rows)
        for function, block, rows in self.smooth_terms():
            slopes, curvatures = function.derivatives(residuals[rows])
            first[rows], second[rows] = block.weights * slopes, block.weights * curvatures
        return first, second

    @cached_property
    def smooth(self) -> Array:
        return self.by_row(lambda block: isinstance(block.function, Smooth), bool)

    @cached_property
    def has_domain(self) -> Array:
        return self.by_row(lambda block: isinstance(block.function, Smooth) and block.function.positive_domain, bool)

    @cached_property
    def keeps_falling(self) -> Array:
        return self.by_row(lambda block: isinstance(block.function, Smooth) and block.function.strictly_monotone, bool)

    def gradient(self, x: Array) -> Array:
        """Of the linear and quadratic parts alone."""
        away = x if self.centre is None else x - self.centre
        return self.c if self.P is None or not away.any() else self.c + self.P @ away

    def objective(self, x: Array, residuals: Array) -> float:
        """Without the offset, and whether or not the constraints hold."""
        total = float(self.c @ x + (self.gradient(x) - self.c) @ (x if self.centre is None else x - self.centre) / 2)
        for block, rows in self.parts:
            if not isinstance(block.function, Cone):
                total += float(block.weights @ block.function.value(residuals[rows]))
        return total

    def with_objective(self, c: Array, P: Array | Sparse, centre: Array) -> Program:
        """The same blocks, and all that is already known of them."""
        twin = copy.copy(self)
        twin.__dict__.update(c=c, P=P, centre=centre)
        twin.__dict__.pop("entries", None)
        return twin

    def shifted(self, origin: Array) -> Program:
        """The same program in the variable x − origin."""
        residuals, gradient = self.residuals(origin), self.gradient(origin)
        blocks = tuple(replace(block, b=residuals[rows]) for block, rows in self.parts)
        return Program(gradient, blocks, self.P, self.offset + float((self.c + gradient) @ origin / 2))


class Transformed(NamedTuple):
    """An equivalent program. `back` takes its point, its multipliers, and the costs' weight: 1, or 0 in a proof."""

    program: Program
    back: Callable[[Array, Array, float], tuple[Array, Array]]
    what: str  # was done, for the report
