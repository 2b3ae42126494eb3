"""The numeric program:  minimise ½x'Px + c'x + offset + Σₖ Fₖ(Aₖx + bₖ).

Each Fₖ is a weighted sum of a function over groups of the block's rows (a *term*), or the indicator of cones (a
*constraint*). Every row has one multiplier, and the KKT conditions are y ∈ ∂F and Px + c + A'y = 0, so −y of a
constraint lies in the dual cone. Vectors over rows run through the blocks in order. A `Level` moves some terms from the
objective into a constraint.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from cvxc.conic.functions.cones import ZERO, Cone
from cvxc.conic.functions.hessian import Hessian
from cvxc.conic.functions.protocol import Function
from cvxc.conic.functions.terms import Smooth
from cvxc.linalg.arrays import Cells, Floats, Ints, Mask, Sparse, is_sparse
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import SMALL, stack


def is_real_constant(b: Floats) -> Mask:
    """As against zero, or the thousand ε that data prepared in numbers of ordinary size may hold in place of zero."""
    sizes = np.abs(b)
    return sizes > 5e-13 * min(1.0, sizes.max(initial=0))


@dataclass(frozen=True, eq=False)
class Block:
    function: Function
    A: LinearMap
    b: Floats
    weights: Floats  # One for each row: positive, and the same throughout a group.

    @staticmethod
    def constraint(cone: Cone, A: LinearMap, b: Floats) -> Block:
        return Block(cone, A, b, np.broadcast_to(1.0, len(b)))

    def value(self, residuals: Floats) -> float:
        """A constraint counts as zero, whether or not it holds."""
        if self.function.is_indicator:
            return 0.0
        return float(self.weights[:: self.function.dimension] @ self.function.value(residuals))

    def take(self, rows: Ints) -> Block:
        """Some of its groups."""
        if len(rows) == len(self.b):
            return self
        return Block(self.function, self.A.take(rows), self.b[rows], self.weights[rows])


_FEW_ENTRIES = 30_000  # Up to this size, the calls for each block cost more than the arithmetic.
_OF_STRUCTURE = {
    "is_polyhedral", "is_equality", "is_inequality", "is_smooth", "is_constraint", "is_conic", "is_confined",
    "singletons", "norms", "longest_sums", "_merged",
}  # fmt: skip


class _Merged(NamedTuple):
    """Small blocks as one matrix, whose products then cost one call each."""

    A: Floats | Sparse
    transposed: Floats | Sparse
    absolute: Floats | Sparse
    absolute_transposed: Floats | Sparse

    @staticmethod
    def of(A: Floats | Sparse) -> _Merged:
        return _Merged(A, A.T, absolute := abs(A), absolute.T)


class Rows:
    """The blocks of a program one above the other: the affine map Ax + b, and each row's kind."""

    def __init__(self, blocks: Sequence[Block], columns: int) -> None:
        self.blocks, self.columns, self.count = tuple(blocks), columns, 0
        self.parts: list[tuple[Block, slice]] = []
        for block in self.blocks:
            self.parts.append((block, slice(self.count, self.count + len(block.b))))
            self.count += len(block.b)

    def __len__(self) -> int:
        return self.count

    def inherit(self, other: Rows) -> bool:
        """Takes over what the other knows, if only constants and weights differ, and tells whether it did."""
        is_alike = len(self.blocks) == len(other.blocks) and all(
            one.A is old.A and one.function == old.function for one, old in zip(self.blocks, other.blocks, strict=True)
        )
        if is_alike:
            vars(self).update({name: known for name, known in vars(other).items() if name in _OF_STRUCTURE})
            if self._merged is None and self.blocks and sum(block.A.entries for block in self.blocks) <= _FEW_ENTRIES:
                self._merged = _Merged.of(stack([block.A.explicit() for block in self.blocks]).to_sparse())
        return is_alike

    def each(self, function: Callable[[Block], Cells | float], dtype: type = float) -> Cells:
        """A vector over the rows, from a vector or one value for each block."""
        result: Cells = np.empty(self.count, dtype)
        for block, rows in self.parts:
            result[rows] = function(block)
        return result

    def domains(self) -> Iterator[tuple[Cone, Block, slice]]:
        """The constraints, and the terms that confine their rows."""
        return ((cone, block, rows) for block, rows in self.parts if (cone := block.function.domain))

    def smooth_terms(self) -> Iterator[tuple[Smooth, Block, slice]]:
        return ((block.function, block, rows) for block, rows in self.parts if isinstance(block.function, Smooth))

    @property
    def has_cone_form(self) -> bool:
        return all(block.function.has_cone_form for block in self.blocks)

    # The kinds of row

    @cached_property
    def is_polyhedral(self) -> Mask:
        """Equalities, inequalities and piecewise-linear terms, which differ only in their `slopes`."""
        return self.each(lambda block: block.function.is_polyhedral, bool)

    @cached_property
    def is_equality(self) -> Mask:
        return self.each(lambda block: block.function is ZERO, bool)

    @cached_property
    def is_inequality(self) -> Mask:
        return self.is_polyhedral & self.is_constraint & ~self.is_equality

    @cached_property
    def is_smooth(self) -> Mask:
        return self.each(lambda block: block.function.is_smooth, bool)

    @cached_property
    def is_constraint(self) -> Mask:
        return self.each(lambda block: block.function.is_indicator, bool)

    @cached_property
    def is_conic(self) -> Mask:
        """The rows of non-polyhedral cones, and of terms that are as little smooth as those."""
        return ~(self.is_smooth | self.is_polyhedral)

    @cached_property
    def is_confined(self) -> Mask:
        """The rows of terms that have a domain."""
        return self.each(lambda block: block.function.domain is not None, bool) & ~self.is_constraint

    @cached_property
    def slopes(self) -> tuple[Floats, Floats]:
        """Each row's least and greatest multiplier."""
        return (
            self.each(lambda block: block.function.slopes[0] * block.weights),
            self.each(lambda block: block.function.slopes[1] * block.weights),
        )

    @cached_property
    def singletons(self) -> tuple[Ints, Floats]:
        """For each polyhedral row on a single column, that column and its coefficient; -1 and 0 for other rows."""
        columns, values = np.full(self.count, -1), np.zeros(self.count)
        for block, rows in self.parts:
            if block.function.is_polyhedral:
                columns[rows], values[rows] = block.A.singletons
        return columns, values

    # The map

    @cached_property
    def b(self) -> Floats:
        return self.each(lambda block: block.b)

    @cached_property
    def has_constant(self) -> Mask:
        return is_real_constant(self.b)

    @cached_property
    def norms(self) -> Floats:
        """The largest coefficient of each row."""
        return self.largest_in_rows(np.ones(self.columns))

    @cached_property
    def longest_sums(self) -> tuple[Floats, int]:
        """Bounds on the number of entries in each row, and in any column."""
        return self.each(lambda block: block.A.longest_sums[0]), sum(block.A.longest_sums[1] for block in self.blocks)

    @cached_property
    def _merged(self) -> _Merged | None:
        """Merging a sparse matrix takes longer than one solve gains, so that waits for a second solve."""
        if not 0 < self.count * self.columns <= SMALL:
            return None
        return _Merged.of(np.concatenate([block.A.explicit().to_dense() for block in self.blocks]))

    def __matmul__(self, x: Floats) -> Floats:
        if self._merged:
            return self._merged.A @ x
        return self.each(lambda block: block.A @ x)

    def at(self, x: Floats) -> Floats:
        """The residuals Ax + b."""
        return self @ x + self.b if x.any() else self.b

    def adjoint(self, y: Floats) -> Floats:
        if self._merged:
            return self._merged.transposed @ y
        total = np.zeros(self.columns)
        for block, rows in self.parts:
            if y[rows].any():
                total += block.A.adjoint(y[rows])
        return total

    def magnitude(self, x: Floats) -> Floats:
        return self._merged.absolute @ x if self._merged else self.each(lambda block: block.A.magnitude(x))

    def adjoint_magnitude(self, y: Floats) -> Floats:
        if self._merged:
            return self._merged.absolute_transposed @ y
        return sum((block.A.adjoint_magnitude(y[rows]) for block, rows in self.parts), np.zeros(self.columns))

    def largest_in_rows(self, x: Floats) -> Floats:
        return self.each(lambda block: block.A.largest_in_rows(x))

    def largest_in_columns(self, y: Floats) -> Floats:
        parts = (block.A.largest_in_columns(y[rows]) for block, rows in self.parts if y[rows].any())
        return reduce(np.maximum, parts, np.zeros(self.columns))

    # The functions

    def violations(self, residuals: Floats, sizes: Floats) -> Floats:
        """For each row, how far it misses its cone or its domain, beside these sizes."""
        result = np.zeros(self.count)
        for cone, _, rows in self.domains():
            result[rows] = cone.violation(residuals[rows], sizes[rows])
        return result

    def scales(self, values: Floats, *, dual: bool = False) -> Floats:
        """The size that each row's value, or its multiplier, could have, given the others of its group."""
        scales = np.abs(values)
        for block, rows in self.parts:
            if block.function.dimension > 1:
                function, points = block.function, block.function.groups(values[rows])
                scales[rows] = (function.dual_scales if dual else function.scales)(points).ravel()
        return scales

    def interior(self, residuals: Floats) -> Floats:
        """The same, but strictly inside the domains of the terms."""
        result = residuals.copy()
        for cone, block, rows in self.domains():
            if not block.function.is_indicator:
                result[rows] = cone.interior(residuals[rows])
        return result

    def room(self, residuals: Floats, change: Floats) -> float:
        """How many times this change takes the first of the terms to the edge of its domain."""
        terms = ((cone, rows) for cone, block, rows in self.domains() if not block.function.is_indicator)
        return min((cone.room(residuals[rows], change[rows]) for cone, rows in terms), default=np.inf)

    def derivatives(self, residuals: Floats) -> tuple[Floats, list[Hessian]]:
        """The smooth terms' gradient, which is zero on other rows, and the Hessian of each, with their weights."""
        gradient, hessians = np.zeros(self.count), []
        for function, block, rows in self.smooth_terms():
            slopes, hessian = function.derivatives(residuals[rows])
            gradient[rows] = block.weights * slopes
            hessians.append(hessian.weighted(block.weights))
        return gradient, hessians

    def curved(self, hessians: Sequence[Hessian], change: Floats) -> Floats:
        """The smooth terms' Hessians times a change in the rows."""
        return self.on_smooth([H @ change[rows] for H, (_, _, rows) in zip(hessians, self.smooth_terms(), strict=True)])

    def on_smooth(self, parts: Sequence[Floats]) -> Floats:
        """A vector over all rows, from one for each smooth term."""
        result = np.zeros(self.count)
        for (_, _, rows), part in zip(self.smooth_terms(), parts, strict=True):
            result[rows] = part
        return result


class Level(NamedTuple):
    """The `terms` are no part of the objective. Their sum is the `column`, which only the inequality `row` holds.

    That column has the coefficient −1 there, so the row's multiplier is minus the price of the terms.
    """

    row: int
    column: int
    terms: slice  # These are the rows of whole blocks.


@dataclass(frozen=True, eq=False)
class Program:
    c: Floats
    rows: Rows
    P: Floats | Sparse | None = None  # P is symmetric and positive semidefinite, and stored in full.
    offset: float = 0.0
    centre: Floats | None = None  # If given, the quadratic is in x − centre, so that no digits cancel near there.
    levels: tuple[Level, ...] = ()  # Only the search for their multipliers takes a program that has any.

    @staticmethod
    def of(c: Floats, blocks: Sequence[Block], P: Floats | Sparse | None = None, offset: float = 0.0) -> Program:
        return Program(c, Rows(blocks, len(c)), P, offset)

    def with_blocks(self, blocks: Sequence[Block]) -> Program:
        return replace(self, rows=Rows(blocks, self.columns))

    @property
    def columns(self) -> int:
        return len(self.c)

    @cached_property
    def entries(self) -> int:
        """How many numbers its matrices store."""
        return sum(block.A.entries for block in self.rows.blocks) + (0 if self.P is None else int(self.P.size))

    @cached_property
    def is_curved(self) -> Mask:
        """The columns that have a square of their own, as under a ridge penalty."""
        is_curved = np.zeros(self.columns + 1, bool)
        if self.P is not None and is_sparse(self.P) and self.P.nnz <= self.columns:
            is_curved[:-1] = (self.P.diagonal() > 0) & (np.diff(self.P.tocsr().indptr) == 1)
        for function, block, _ in self.rows.smooth_terms():
            if function.is_quadratic:
                is_curved[block.A.singletons[0]] = True
        return is_curved[:-1]

    @property
    def has_objective(self) -> bool:
        return self.P is not None or bool(self.c.any()) or not self.rows.is_constraint.all()

    def gradient(self, x: Floats) -> Floats:
        """The gradient of the linear and quadratic parts alone."""
        away = x if self.centre is None else x - self.centre
        return self.c if self.P is None or not away.any() else self.c + self.P @ away

    def hessian_diagonal(self, hessians: Sequence[Hessian]) -> Floats:
        """The diagonal of the whole objective's Hessian, from the smooth terms' Hessians."""
        diagonal = np.zeros(self.columns) if self.P is None else self.P.diagonal().copy()
        for (_, block, _), hessian in zip(self.rows.smooth_terms(), hessians, strict=True):
            diagonal += block.A.adjoint_squares(hessian.diagonal)
        return diagonal

    def objective(self, x: Floats, residuals: Floats) -> float:
        """Without the offset, and whether or not the constraints hold."""
        total = float(self.c @ x + (self.gradient(x) - self.c) @ (x if self.centre is None else x - self.centre) / 2)
        return total + sum(block.value(residuals[rows]) for block, rows in self.rows.parts)
