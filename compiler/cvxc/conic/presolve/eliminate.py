"""Transforms that remove the variables a user adds to spell out a loss: slacks, epigraphs and named residuals."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxc.conic.cones import Cone, Nonnegative, Zero
from cvxc.conic.program import Block, Kinked, Program, Transformed
from cvxc.linalg.arrays import Array, how_many, submatrix
from cvxc.linalg.matrix import Affine

_FEWEST = 100  # columns that are worth removing


class _Entries(NamedTuple):
    """One entry for each of some columns, all in one block."""

    block: Block
    start: int  # of the block's rows in the program
    rows: Array
    values: Array

    def rest(self, kept: Array) -> Affine:
        """The value of each column at which its row is zero, as a map of the kept columns."""
        part = Affine(self.block.A, self.block.b).take(self.rows)
        return Affine(part.A.take_columns(kept), part.b).scaled(-1 / self.values)


def eliminated(program: Program) -> Transformed | None:
    """Columns with two entries each, in rows that hold no other such column, if they follow one of two patterns."""
    if (found := _pairs(program)) is None:
        return None
    columns, first, second = found
    kept = np.ones(program.columns, bool)
    kept[columns] = False
    for one, other in ((first, second), (second, first)):
        if isinstance(one.block.function, Zero) and not isinstance(other.block.function, Cone):
            return _substituted(program, columns, kept, one, other)
    presses = (program.c[columns] * first.values > 0) & (program.c[columns] * second.values > 0)
    if presses.all() and all(isinstance(one.block.function, Nonnegative) for one in (first, second)):
        return _as_kink(program, columns, kept, first, second)
    return None


def _pairs(program: Program) -> tuple[Array, _Entries, _Entries] | None:
    if program.columns < _FEWEST:
        return None
    possible = np.ones(program.columns, bool) if program.P is None else program.P.diagonal() == 0
    pieces = [(np.empty(0, np.intp),) * 4]
    for number, block in enumerate(program.blocks):
        possible[block.A.columns] = False
        if block.A.sparse is not None and block.A.sparse.nnz <= 1000 * program.columns:
            entries = block.A.sparse.tocoo()
            pieces.append((entries.col, np.full(entries.nnz, number), entries.row, entries.data))
        else:
            possible[block.A.used_columns] = False
    if how_many(possible) < _FEWEST:
        return None
    columns, blocks, rows, values = map(np.concatenate, zip(*pieces, strict=True))
    chosen = np.flatnonzero((possible & (np.bincount(columns, minlength=program.columns) == 2))[columns])
    pairs = chosen[np.argsort(columns[chosen], kind="stable")].reshape(-1, 2)
    starts = np.array([members.start for _, members in program.parts])
    numbers = starts[blocks[pairs]] + rows[pairs]
    pairs = pairs[(np.bincount(numbers.ravel(), minlength=program.rows)[numbers] == 1).all(axis=1)]
    if len(pairs) < _FEWEST:
        return None
    kinds = blocks[pairs] @ [len(starts), 1]
    pairs = pairs[kinds == np.bincount(kinds).argmax()]
    first, second = (
        _Entries(program.blocks[blocks[at[0]]], starts[blocks[at[0]]], rows[at], values[at]) for at in pairs.T
    )
    return columns[pairs[:, 0]], first, second


def _without(program: Program, kept: Array, used: list[_Entries], cost: Array, term: Block) -> tuple[Program, Array]:
    """The program with `term` first, in place of the used rows; and the numbers of the rows that remain."""
    remains = np.ones(program.rows, bool)
    for entries in used:
        remains[entries.start + entries.rows] = False
    blocks = [block.take(np.flatnonzero(remains[rows])) for block, rows in program.parts if remains[rows].any()]
    blocks = [replace(block, A=block.A.take_columns(kept)) for block in blocks]
    P = None if program.P is None else submatrix(program.P, np.flatnonzero(kept))
    return Program(program.c[kept] + cost, (replace(term, A=term.A.settled()), *blocks), P), np.flatnonzero(remains)


def _as_kink(program: Program, columns: Array, kept: Array, first: _Entries, second: _Entries) -> Transformed:
    """c·t with t ≥ p and t ≥ q is c·q + c·pos(p − q), and likewise with the signs turned."""
    signs, weights = np.sign(program.c[columns]), np.abs(program.c[columns])
    p, q = first.rest(kept).scaled(signs), second.rest(kept).scaled(signs)
    term = Block(Kinked((0.0, 1.0)), *Affine.add([p, q.scaled(-1.0)]), weights)
    smaller, remaining = _without(program, kept, [first, second], q.A.adjoint(weights), term)

    def back(x: Array, y: Array, costs: float) -> tuple[Array, Array]:
        whole_x, whole_y = np.zeros(program.columns), np.zeros(program.rows)
        whole_x[kept], whole_x[columns] = x, signs * np.maximum(p.A @ x + p.b, q.A @ x + q.b) + 0.0
        whole_y[remaining] = y[len(columns) :]
        whole_y[first.start + first.rows] = -y[: len(columns)] / np.abs(first.values)
        whole_y[second.start + second.rows] = (y[: len(columns)] - costs * weights) / np.abs(second.values)
        return whole_x, whole_y

    return Transformed(smaller, back, f"folded {len(columns):,} slack variables into a loss")


def _substituted(program: Program, columns: Array, kept: Array, equality: _Entries, use: _Entries) -> Transformed:
    """A column that an equality defines and one term uses."""
    definition = equality.rest(kept)
    inside = Affine.add([definition, use.rest(kept).scaled(-1.0)]).scaled(use.values)
    term = Block(use.block.function, *inside, use.block.weights[use.rows])
    smaller, remaining = _without(program, kept, [equality, use], definition.A.adjoint(program.c[columns]), term)

    def back(x: Array, y: Array, costs: float) -> tuple[Array, Array]:
        whole_x, whole_y = np.zeros(program.columns), np.zeros(program.rows)
        whole_x[kept], whole_x[columns] = x, definition.A @ x + definition.b
        whole_y[remaining], whole_y[use.start + use.rows] = y[len(columns) :], y[: len(columns)]
        pull = costs * program.c[columns] + use.values * y[: len(columns)]
        whole_y[equality.start + equality.rows] = -pull / equality.values
        return whole_x, whole_y

    return Transformed(smaller, back, f"substituted {len(columns):,} variables that equalities define")
