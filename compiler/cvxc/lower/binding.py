"""New data is written into a program that is already assembled.

A live constant that is only added to something gets columns of its own, which are then fixed at its values. So it
changes the program's constants and no matrix. One that multiplies is put in its place, and only the maps that hold it
are made again.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxc.base.memo import Memo, Records
from cvxc.conic.program import Block, Program, Rows
from cvxc.linalg.arrays import Floats, Ints, Sparse, submatrix
from cvxc.linalg.linear_map import LinearMap
from cvxc.lower.assemble import FAR, Layout, assemble
from cvxc.model.evaluate import Columns
from cvxc.model.model import Model
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.tape import Renewed, renewed
from cvxc.model.walk import post_order


class _Assembled(NamedTuple):
    """A program in which the summands have the last columns, and its matrices without those."""

    whole: Program
    layout: Layout
    records: Records
    parts: dict[LinearMap, tuple[LinearMap, LinearMap | None]]
    P: Floats | Sparse | None
    halves: Ints  # Each column has the two rows of a two-sided bound.


class Binding:
    def __init__(
        self, reduced: Model, slacks: Container[Variable], records: Records, is_live: Callable[[Expr], bool]
    ) -> None:
        self._slacks, self._records = slacks, records
        self._summands: dict[Expr, Variable] = {}
        new: dict[Expr, Expr] = {}
        for node in post_order(reduced.expressions(), _summed):
            if is_live(node):
                new[node] = self._summands[node] = Variable("", node.shape, loop=node.loop)
            elif any(part in new for part in _summed(node)):
                new[node] = node.with_args([new.get(arg, arg) if arg in _summed(node) else arg for arg in node.args])
        self.model = renewed(reduced, new)
        self._has_factors = any(map(is_live, post_order(self.model.expressions(), lambda node: node.args)))
        self._latest: _Assembled | None = None  # Threads may race to replace this, and each is right.

    def bind(self, new: Renewed) -> tuple[Program, Layout] | None:
        """None if a fresh compile would make another kind of program."""
        if (latest := self._latest) is None or self._has_factors:
            latest = self._latest = self._assemble(renewed(self.model, new), latest)
        whole, count = latest.whole, latest.layout.columns.count
        if not self._summands:
            return whole, latest.layout
        constants = [one for old in self._summands if isinstance(one := new[old], Constant)]
        values = np.concatenate([np.broadcast_to(one.data, one.dims).ravel() for one in constants])
        blocks = []
        for block in whole.rows.blocks:
            A, B = latest.parts[block.A]
            blocks.append(Block(block.function, A, block.b if B is None else block.b + B @ values, block.weights))
        point = np.concatenate([np.zeros(count), values])
        gradient = whole.gradient(point)
        offset = whole.offset + float((whole.c + gradient)[count:] @ values) / 2
        program = Program(gradient[:count], Rows(blocks, count), latest.P, offset, levels=whole.levels)
        b = program.rows.b
        has_far_centre = latest.P is not None and (np.abs(gradient - whole.c)[:count] > FAR * latest.P.diagonal()).any()
        if has_far_centre or not np.isfinite(offset + b.sum()) or not b[latest.halves].sum(axis=0).all():
            return None
        return program, latest.layout

    def _assemble(self, model: Model, before: _Assembled | None) -> _Assembled:
        memo, given = Memo(before.records if before else self._records), list(self._summands.values())
        whole, layout = assemble(model, memo, self._slacks, given)
        if not given:
            return _Assembled(whole, layout, memo.records, {}, None, np.empty(0, np.intp))
        columns = Columns([one for one in layout.columns.starts if one not in given])
        is_own, known = np.arange(whole.columns) < columns.count, before.parts if before else {}

        def split(A: LinearMap) -> tuple[LinearMap, LinearMap | None]:
            return A.take_columns(is_own), None if is_own[A.used_columns].all() else A.take_columns(~is_own)

        parts = {block.A: known.get(block.A) or split(block.A) for block in whole.rows.blocks}
        if before and whole.P is before.whole.P:
            P = before.P
        else:
            P = None if whole.P is None else submatrix(whole.P, np.flatnonzero(is_own))
        pairs = [
            (one.rows, other.rows)
            for one, other in zip(layout.placed, layout.placed[1:], strict=False)
            if one.constraint.statement is other.constraint.statement and len(one.rows) == len(other.rows)
            if one.constraint.dual_sign != other.constraint.dual_sign
        ]
        halves = np.hstack([np.empty((2, 0), np.intp), *pairs])
        halves = halves[:, (halves >= 0).all(axis=0)]
        return _Assembled(whole, replace(layout, columns=columns), memo.records, parts, P, halves)


def _summed(node: Expr) -> Sequence[Expr]:
    """The arguments that become affine maps. A term has one."""
    return node.operands if node.is_linear else node.args[:1]
