"""Ranges, and the keys inside `x[...]`, are lowered to positions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, formulas
from cvxc.linalg.arrays import Floats, Ints
from cvxc.model.cells import as_matrix, holds_labels, numeric
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.gather import EVERYTHING, Index, positions_of
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.text import Level
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import Axis, Shape
from cvxc.semantics.operations.settings import Varies

Key = Constant | None  # None stands for `:`.


def range_parts(ends: Sequence[Constant]) -> tuple[Floats, Floats, Floats, Expr]:
    """For each iteration: the first value, the step and the number of values. Then the range's text."""
    for end in ends:
        if not end.shape.is_scalar:
            raise CvxError(f"a range is made of scalars, not of {end.shape}")
    values = [number.data.ravel() for number in map(numeric, ends) if isinstance(number, Constant)]
    first, step, last = np.broadcast_arrays(values[0], values[1] if len(ends) == 3 else 1.0, values[-1])
    if not step.all():
        raise CvxError("a range cannot have a step of zero")
    steps = (last - first) / step * (1 + 1e-14) + 1e-10  # Rounding must not lose the last value of 0:0.1:0.3.
    counts = np.maximum(np.floor(steps) + 1, 0)
    return first, step, counts, _range_text(ends)


def _range_text(ends: Sequence[Constant]) -> Expr:
    return PrintedOnly(":".join("{}" for _ in ends), ends, Level.RANGE)


def _as_position(end: Constant, along: Axis) -> Constant:
    if end.data.dtype != object:
        return end
    return Constant(positions_of(end, along, "name", "this axis")[None] + 1.0, loop=end.loop)


def range_value(ends: Sequence[Constant], along: Axis | None) -> Constant:
    """A range as a vector. Inside an index, its ends may be names `along` the axis."""
    if along is not None and any(end.data.dtype == object for end in ends):
        result = range_value([_as_position(end, along) for end in ends], None)
        result.derivation = _range_text(ends)
        return result
    first, step, counts, text = range_parts(ends)
    loop = _loop_of(ends)
    if loop and (counts != counts[0]).any():
        raise Varies(loop)
    limits.ENTRIES.check(counts.sum())
    return Constant(
        (first[:, None] + step[:, None] * np.arange(int(counts[0])))[:, :, None], loop=loop, derivation=text
    )


def index(x: Expr, keys: Sequence[Key], are_ranges: Sequence[bool]) -> Expr:
    name = describe(x, Level.ATOMIC)
    if len(keys) > 2:
        raise CvxError(f"`{name}` has at most two indices", help="in a family of matrices, write `A[k][i, j]`")
    if len(keys) == 1 and (table := as_matrix(x)).shape.is_vector:
        x = table
        keys_by_axis = [None, keys[0]] if table.shape.is_row else [keys[0], None]
    elif len(keys) == 1:
        key = "i" if keys[0] is None else describe(keys[0])
        hint = (
            f"write `{name}[{key}, :]` for a row, `{name}[:, {key}]` for a column, or `vec({name})[{key}]` for an entry"
        )
        fixes = formulas("{0}[{1}, :]", "{0}[:, {1}]", "vec({0})[{1}]")
        raise CvxError(f"`{name}` is {x.shape}, so it needs two indices", help=hint, fixes=fixes)
    else:
        keys_by_axis = list(keys)
    if keys_by_axis[0] is not None and keys_by_axis[0].dtype == object and holds_labels(keys_by_axis[0].data):
        x = as_matrix(x)
    words = ("entry", "entry") if len(keys) == 1 else ("row", "column")
    rows, cols = (
        None if key is None else _positions(key, axis, word, name)
        for key, axis, word in zip(keys_by_axis, (x.shape.rows, x.shape.cols), words, strict=True)
    )
    are_lists = all(key and key.dtype == float for key in keys_by_axis) and not any(are_ranges)
    if are_lists and rows is not None and cols is not None and _could_be_pairs(rows, cols):
        i, j = (describe(key, Level.ATOMIC) for key in keys if key)
        pairs, combinations = f"[{name}[{i}[k], {j}[k]] for k in 1:length({i})]", f"{name}[{i}, :][:, {j}]"
        hint = f"write `{pairs}` for the pairs, or `{combinations}` for all"
        fixes = formulas("[{0}[{1}[k], {2}[k]] for k in 1:length({1})]", "{0}[{1}, :][:, {2}]")
        raise CvxError(
            "two vectors of positions could mean their pairs, or all their combinations", help=hint, fixes=fixes
        )
    node = Index(x, rows, cols, [key or EVERYTHING for key in keys], _loop_of(keys))
    node.shape = Shape(*map(_joined_axis, (node.shape.rows, node.shape.cols), keys_by_axis))
    return node


def _joined_axis(picked: Axis, key: Key) -> Axis:
    """A column of names joins its table to what it indexes, so the result runs along that table's rows."""
    if key is None or key.dtype != object or key.shape.is_row or picked.names is None or not key.shape.rows.records:
        return picked
    if (rows := key.shape.rows).names is None:
        return replace(rows, names=np.full(rows.size, "", object), index=picked.index, titles=picked.shown)
    return replace(rows, index=picked.index) if (rows.names == picked.names).all() else rows


def _could_be_pairs(rows: Ints, cols: Ints) -> bool:
    return bool(rows.shape[1] == cols.shape[1] > 1 and (rows != cols).any())


def member(family: Expr, dims: tuple[int, int, int], keys: Sequence[Key]) -> Expr:
    """One matrix of a family."""
    count, rows, _ = dims
    key = keys[0]
    positions = _positions(key, Axis(count), "matrix", family.name or "") if key and len(keys) == 1 else None
    if key is None or positions is None or positions.shape[1] != 1:
        raise CvxError(
            f"`{family.name}` is a family of matrices, and takes one index",
            help=f"write `{family.name}[k]` or `{family.name}[k][i, j]`",
        )
    node = Index(family, positions * rows + np.arange(rows), None, [key], key.loop)
    node.shape = Shape(Axis(rows), family.shape.cols)
    return node


def _positions(key: Constant, axis: Axis, word: str, owner: str) -> Ints:
    if key.loop and key.dtype == bool and np.ptp(key.data.sum(axis=(1, 2))):
        raise Varies(key.loop)
    _refuse_keys_as_positions(key, axis, owner)
    return positions_of(key, axis, word, owner)


def _refuse_keys_as_positions(key: Constant, axis: Axis, owner: str) -> None:
    """A column of numbers is positions, but one that the indexed table has too holds its keys."""
    header = "" if key.shape.cols.names is None or key.shape.is_row else key.shape.cols.names[0]
    if key.dtype != float or not axis.records or header not in axis.records.headers or key.shape.rows.records is None:
        return
    own, is_other = axis.records.names([header]), key.shape.rows.records.cells is not axis.records.cells
    if is_other and len(set(own)) == axis.size and own.tolist() != list(map(str, range(1, axis.size + 1))):
        raise CvxError(
            f'numbers in an index are positions, but `{owner}` has other numbers in its column "{header}"',
            help=f'join by them: `lookup(..., by=TABLE[:, "{header}"], at={describe(key)})`',
        )


def _loop_of(keys: Sequence[Key]) -> Loop | None:
    return next((key.loop for key in keys if key and key.loop), None)
