"""From a program with terms to a pure cone program in sparse matrices, and the way back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.conic.cones import NONNEGATIVE, ZERO, Cone, ConeRecord, Polyhedral
from cvxc.conic.program import Block, Kinked, Program, Squared
from cvxc.linalg.arrays import Array, Sparse, is_sparse
from cvxc.linalg.matrix import Matrix

Triplets = tuple[Array, Array, Array]


@dataclass(frozen=True)
class ConeProgram:
    """Minimise ½x'Px + q'x + offset with Ax + b in the cones. `P` is upper triangular, and both matrices are CSC."""

    P: Sparse
    q: Array
    A: Sparse
    b: Array
    cones: list[tuple[Cone, int]]  # each with its number of rows
    offset: float

    def parts(self) -> Iterator[tuple[Cone, slice]]:
        start = 0
        for cone, rows in self.cones:
            yield cone, slice(start, start := start + rows)

    def records(self) -> list[ConeRecord]:
        return [cone.record(rows) for cone, rows in self.cones]

    def packing(self) -> Sparse:
        """The map from these rows to those of Clarabel's cones, or None if they are the same."""
        maps = [(cone.packing(), rows // cone.width, rows) for cone, rows in self.cones]
        if all(matrix is None for matrix, _, _ in maps):
            return None
        pieces = [sp.eye_array(rows) if M is None else sp.kron(sp.eye_array(count), M) for M, count, rows in maps]
        return sp.block_diag(pieces, format="csr")

    def mapped(self, rows: Sparse) -> ConeProgram:
        return self if rows is None else replace(self, A=(rows @ self.A).tocsc(), b=rows @ self.b)


class Template(NamedTuple):
    """A penalty of r as a cone program in (r, u): minimise ½u'·diag(curvature)·u + cost'(r, u) + offset."""

    cost: Array
    curvature: Array
    blocks: list[tuple[Cone, Array, Array]]
    offset: float = 0.0


def _template(block: Block) -> Template:
    function = block.function
    if isinstance(function, Kinked):  # low·r + (high − low)·u with u ≥ r and u ≥ 0, which holds r only once
        low, high = function.slopes
        rows = [(NONNEGATIVE, np.array([[-1.0, 1.0]]), np.zeros(1)), (NONNEGATIVE, np.array([[0.0, 1.0]]), np.zeros(1))]
        return Template(np.array([low, high - low]), np.zeros(1), list(rows))
    if isinstance(function, Squared):  # u² with u = r
        return Template(np.zeros(2), np.array([2.0]), [(ZERO, np.array([[-1.0, 1.0]]), np.zeros(1))])
    assert not isinstance(function, Cone)
    program = function.template()
    cost, curvature, offset = program.c.copy(), np.zeros(program.columns), program.offset
    blocks = []
    for part in program.blocks:
        A = part.A.to_dense()
        if isinstance(part.function, Cone):
            blocks.append((part.function, A, part.b))
        else:  # a rule squares only its own variables
            curvature += 2 * part.weights @ A**2
    return Template(cost, curvature[1:], blocks, offset)


class Lowering:
    """A program's cone program. Its first columns are the program's own."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._columns, self._rows, self._offset = program.columns, 0, program.offset
        self._costs, self._curvatures = (
            [program.gradient(np.zeros(program.columns)).copy()],
            [np.zeros(program.columns)],
        )
        self._entries: list[Triplets] = []
        self._b: list[Array] = []
        self._cones: list[tuple[Cone, int]] = []
        # For each block: the slope that its multipliers start from, and the runs of rows that hold its residual.
        self._slopes: list[Array | float] = []
        self.uses: list[list[tuple[slice, Array]]] = []
        for block in program.blocks:
            self.uses.append([])
            if isinstance(block.function, Cone):
                self._slopes.append(0.0)
                self._add_rows(block, block.function, np.ones((1, 1)), np.zeros(1), 0)
            elif isinstance(block.function, Squared) and (block.A.singletons[0] >= 0).all():
                self._add_diagonal(block)
            else:
                self._add_term(block, _template(block))
        self.cone_program = self._finish()

    def _add_diagonal(self, block: Block) -> None:
        """Squares of single variables go straight into P."""
        columns, values = block.A.singletons
        width = self._program.columns
        self._curvatures[0] += np.bincount(columns, 2 * block.weights * values**2, width)
        self._costs[0] += np.bincount(columns, 2 * block.weights * values * block.b, width)
        self._offset += float(block.weights @ block.b**2)
        self._slopes.append(0.0)

    def _add_term(self, block: Block, template: Template) -> None:
        slopes = block.weights * template.cost[0]
        self._slopes.append(slopes)
        if template.cost[0]:
            self._costs[0] += block.A.adjoint(slopes)
        self._offset += float(slopes @ block.b + template.offset * block.weights.sum())
        self._costs.append(np.outer(block.weights, template.cost[1:]).ravel())
        self._curvatures.append(np.outer(block.weights, template.curvature).ravel())
        for cone, A, b in template.blocks:
            self._add_rows(block, cone, A, b, self._columns)
        self._columns += len(block.b) * len(template.curvature)

    def _add_rows(self, block: Block, cone: Cone, A: Array, b: Array, first_column: int) -> None:
        """Repeat the rows A·(r, u) + b for each row r of the block."""
        count, (height, width) = len(block.b), A.shape
        turns = np.arange(count, dtype=np.int32)
        for i, j in zip(*np.nonzero(A), strict=True):
            first_row, factor = self._rows + int(i), A[i, j]
            if j == 0:
                rows, columns, values = block.A.triplets()
                rows = (rows if height == 1 else rows * height) + first_row
                self._entries.append((rows, columns, values if factor == 1 else values * factor))
            else:
                columns = turns * (width - 1) + (first_column + int(j) - 1)
                self._entries.append((turns * height + first_row, columns, np.full(count, factor)))
        self._b.append((block.b[:, None] * A[:, 0] + b).ravel())
        self.uses[-1].append((slice(self._rows, self._rows + count * height), A[:, 0]))
        self._rows += count * height
        merged = isinstance(cone, Polyhedral) and self._cones and self._cones[-1][0] == cone
        self._cones.append((cone, count * height + (self._cones.pop()[1] if merged else 0)))

    def _finish(self) -> ConeProgram:
        width, curvature = self._columns, np.concatenate(self._curvatures)
        curved = np.flatnonzero(curvature).astype(np.int32)
        quadratic = [(curved, curved, curvature[curved])]
        if self._program.P is not None:
            P = self._program.P
            quadratic.append(Matrix.of(sp.triu(P) if is_sparse(P) else np.triu(P)).triplets())
        b = np.concatenate([np.empty(0), *self._b])
        A = _compressed(self._entries, (self._rows, width))
        return ConeProgram(
            _compressed(quadratic, (width, width)), np.concatenate(self._costs), A, b, self._cones, self._offset
        )

    def multipliers(self, x: Array, z: Array) -> Array:
        """The program's multipliers, from the cone program's point and duals. A certificate has no point."""
        y = np.zeros(self._program.rows)
        for (block, rows), slopes, uses in zip(self._program.parts, self._slopes, self.uses, strict=True):
            if x is not None:
                y[rows] = slopes if uses else 2 * block.weights * (block.A @ x + block.b)
            for run, factors in uses:
                y[rows] -= z[run].reshape(-1, len(factors)) @ factors
        return y


def _compressed(pieces: list[Triplets], shape: tuple[int, int]) -> Sparse:
    """A CSC matrix of the pieces. It empties the list, so that they are freed before the matrix is made."""
    if not pieces:
        return sp.csc_array(shape)
    rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    pieces.clear()
    return sp.csc_array((values, (rows, columns)), shape=shape)
