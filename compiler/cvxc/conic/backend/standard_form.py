"""Lowering replaces each function by its cone form, which gives the standard form that Clarabel takes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from cvxc.conic.functions.cones import Cone, ConeRecord
from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.program import Block, Program
from cvxc.linalg.arrays import Floats, Ints, Sparse, is_sparse
from cvxc.linalg.matrix import Matrix

Triplets = tuple[Ints, Ints, Floats]


@dataclass(frozen=True)
class ConeProgram:
    """Minimise ½x'Px + q'x + offset with Ax + b in the cones. `P` is upper triangular, and both matrices are CSC."""

    P: Sparse
    q: Floats
    A: Sparse
    b: Floats
    cones: list[tuple[Cone, int]]  # Each comes with its number of rows.
    offset: float

    def parts(self) -> Iterator[tuple[Cone, slice]]:
        start = 0
        for cone, rows in self.cones:
            yield cone, slice(start, start := start + rows)

    def records(self) -> list[ConeRecord]:
        return [cone.record(rows) for cone, rows in self.cones]

    def packing(self) -> Sparse | None:
        """The map from these rows to those of Clarabel's cones, or None if they are the same."""
        maps = [(cone.packing(), rows // cone.dimension, rows) for cone, rows in self.cones]
        if all(matrix is None for matrix, _, _ in maps):
            return None
        pieces = [sp.eye_array(rows) if M is None else sp.kron(sp.eye_array(count), M) for M, count, rows in maps]
        return sp.block_diag(pieces, format="csr")

    def mapped(self, rows: Sparse | None) -> ConeProgram:
        if rows is None:
            return self
        if rows.nnz > len(self.b):
            return replace(self, A=(rows @ self.A).tocsc(), b=rows @ self.b)
        A, factors = self.A, rows.diagonal()  # A diagonal map, as of semidefinite cones, keeps the pattern.
        return replace(
            self, A=sp.csc_array((A.data * factors[A.indices], A.indices, A.indptr), A.shape), b=factors * self.b
        )


class Lowering:
    """A program's cone program. Its first columns are the program's own."""

    def __init__(self, program: Program, A: Sparse | None = None) -> None:
        """`A` is the cone program's matrix, if that is known from a program with the same maps and functions."""
        self.program, self._A = program, A
        self._columns, self._rows, self._offset = program.columns, 0, program.offset
        self._costs = [program.gradient(np.zeros(program.columns)).copy()]
        self._curvatures: list[Floats] = [np.zeros(program.columns)]
        self._entries: list[Triplets] = []
        self._b: list[Floats] = []
        self._cones: list[tuple[Cone, int]] = []
        # Each block has a slope that its multipliers start from. It enters some runs of rows, each by a small matrix.
        self._slopes: list[Floats | float] = []
        self._uses: list[list[tuple[slice, Floats | Sparse]]] = []
        for block in program.rows.blocks:
            self._uses.append([])
            if block.function is SQUARED and (block.A.singletons[0] >= 0).all():
                self._add_diagonal(block)
            else:
                self._add_cone_form(block)
        self.cone_program = self._finish()

    def _add_diagonal(self, block: Block) -> None:
        """Squares of single variables go straight into P."""
        columns, values = block.A.singletons
        count = self.program.columns
        self._curvatures[0] += np.bincount(columns, 2 * block.weights * values**2, count)
        self._costs[0] += np.bincount(columns, 2 * block.weights * values * block.b, count)
        self._offset += float(block.weights @ block.b**2)
        self._slopes.append(0.0)

    def _add_cone_form(self, block: Block) -> None:
        form = block.function.cone_form()
        size = len(form.cost) - len(form.curvatures)  # One copy of the form takes this many rows.
        weights, slopes = block.weights[::size], np.outer(block.weights[::size], form.cost[:size]).ravel()
        self._slopes.append(slopes)
        if form.cost[:size].any():
            self._costs[0] += block.A.adjoint(slopes)
            self._offset += float(slopes @ block.b)
        self._offset += form.offset * float(weights.sum())
        self._costs.append(np.outer(weights, form.cost[size:]).ravel())
        self._curvatures.append(np.outer(weights, form.curvatures).ravel())
        for cone, A, b in form.constraints:
            self._add_rows(block, size, cone, A, b)
        self._columns += len(weights) * len(form.curvatures)

    def _add_rows(self, block: Block, size: int, cone: Cone, A: Matrix, b: Floats) -> None:
        """Repeats the rows A·(r, u) + b for each `size` rows r of the block."""
        count, height = len(block.b) // size, A.shape[0]
        on_block = A.take_columns(np.arange(A.shape[1]) < size)
        factors = on_block.to_dense() if size == 1 else on_block.to_sparse()
        if self._A is None:
            self._entries += _repeated(factors, block.A.explicit(), self._rows)
            rows, columns, values = A.triplets()
            if (own := columns >= size).any():
                copies = np.arange(count, dtype=np.int32)[:, None]
                rows = copies * height + (rows[own] + self._rows)
                columns = copies * (A.shape[1] - size) + (columns[own] + (self._columns - size))
                self._entries.append((rows.ravel(), columns.ravel(), np.tile(values[own], count)))
        self._b.append(((factors @ block.b.reshape(count, size).T).T + b).ravel())
        self._uses[-1].append((slice(self._rows, self._rows + count * height), factors))
        self._rows += count * height
        merged = cone.is_polyhedral and self._cones and self._cones[-1][0] == cone
        self._cones.append((cone, count * height + (self._cones.pop()[1] if merged else 0)))

    def _finish(self) -> ConeProgram:
        count, curvatures = self._columns, np.concatenate(self._curvatures)
        curved = np.flatnonzero(curvatures).astype(np.int32)
        quadratic: list[tuple[Ints, Ints, Floats]] = [(curved, curved, curvatures[curved])]
        if (P := self.program.P) is not None:
            quadratic.append(Matrix.of(sp.triu(P) if is_sparse(P) else np.triu(P)).triplets())
        b = np.concatenate([np.empty(0), *self._b])
        A = _compressed(self._entries, (self._rows, count)) if self._A is None else self._A
        return ConeProgram(
            _compressed(quadratic, (count, count)), np.concatenate(self._costs), A, b, self._cones, self._offset
        )

    def multipliers(self, x: Floats | None, z: Floats) -> Floats:
        """The program's multipliers, from the cone program's point and duals. A certificate has no point."""
        y = np.zeros(len(self.program.rows))
        for (block, rows), slopes, uses in zip(self.program.rows.parts, self._slopes, self._uses, strict=True):
            if x is not None:
                y[rows] = slopes if uses else 2 * block.weights * (block.A @ x + block.b)
            for run, factors in uses:
                y[rows] -= (z[run].reshape(-1, factors.shape[0]) @ factors).ravel()
        return y

    def residuals(self, x: Floats, s: Floats) -> Floats:
        """The program's rows at a point, with the cone program's slacks in the place of each constraint's."""
        residuals = self.program.rows.at(x).copy()
        for (block, rows), uses in zip(self.program.rows.parts, self._uses, strict=True):
            if block.function.is_indicator:
                residuals[rows] = s[uses[0][0]]
        return residuals

    def states(self, s: Floats, z: Floats) -> Ints:
        """The program's active set. Slacks are compared with duals, so both must be in the solver's units."""
        states = np.empty(len(self.program.rows), np.int8)
        for (block, rows), uses in zip(self.program.rows.parts, self._uses, strict=True):
            states[rows] = block.function.identify([s[run] for run, _ in uses], [z[run] for run, _ in uses])
        return states


def _repeated(factors: Floats | Sparse, A: Matrix, first_row: int) -> Iterator[Triplets]:
    """The entries of (I ⊗ factors)·A. With one column of factors they are copies of A's own, and need no product."""
    height, size = factors.shape
    if size > 1:
        rows, columns, values = A.premultiplied(sp.kron(sp.eye_array(A.shape[0] // size), factors, "csr")).triplets()
        yield rows + first_row, columns, values
        return
    for at in np.flatnonzero(factors):
        rows, columns, values = A.triplets()
        rows = (rows if height == 1 else rows * height) + (first_row + int(at))
        yield rows, columns, values if factors[at, 0] == 1 else values * factors[at, 0]


def _compressed(pieces: list[Triplets], shape: tuple[int, int]) -> Sparse:
    """A CSC matrix of the pieces. It empties the list, so that they are freed before the matrix is made."""
    if not pieces:
        return sp.csc_array(shape)
    rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    pieces.clear()
    return sp.csc_array((values, (rows, columns)), shape=shape)
