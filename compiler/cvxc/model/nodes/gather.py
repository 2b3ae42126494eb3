"""Gather nodes only move entries. Each applies its NumPy function to row numbers too, so value and map agree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Literal, TypeVar

import numpy as np
import scipy.sparse as sp

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, counted, did_you_mean, formulas, listing, shorten
from cvxc.data.amounts import Spelt, number_in
from cvxc.data.keys import spelling
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Cells, Ints, Sparse, is_sparse
from cvxc.linalg.matrix import Matrix
from cvxc.model import shapes
from cvxc.model.nodes.expression import Constant, Expr, as_expr, constant, fold_constants
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.text import Level, Text, scalar
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import Axis, Shape, meet

Block = TypeVar("Block")


class Rearrangement(Expr):
    is_linear = selects = True

    def picks(self) -> Ints:
        """For each entry, its number among the arguments' entries, counted from 1; or 0 for a new zero."""
        numbers, start = [], 1
        for arg in self.args:
            numbers.append(np.arange(start, start := start + arg.size).reshape(arg.dims))
        return self.evaluate(numbers).ravel()

    def affine(self, *parts: Affine) -> Affine:
        picks = self.picks()
        if picks.all():
            return Affine.stack(parts).take(picks - 1)
        return Affine.stack([Affine(Matrix((1, parts[0].A.shape[1])), np.zeros(1)), *parts]).take(picks)


class Transpose(Rearrangement):
    def __init__(self, x: Expr) -> None:
        super().__init__([x], x.shape.transposed)

    def key(self) -> tuple[object, ...]:
        return ()

    def value(self, x: Cells) -> Cells:
        return x.swapaxes(1, 2)

    def sparse_value(self, x: Sparse) -> Sparse:
        return x.T

    def show(self, x: Text) -> Text:
        return Text(x.at(Level.ATOMIC) + (".'" if self.is_complex else "'"))


def transpose(x: Expr) -> Expr:
    if isinstance(x, Transpose):
        return x.args[0]
    return x if x.shape.is_scalar else fold_constants(Transpose(x))


def as_column(vector: Expr) -> Expr:
    return transpose(vector) if vector.shape.is_row else vector


def _picked_axis(axis: shapes.Axis, picked: Ints | None) -> shapes.Axis:
    """Names are kept only if every iteration picks the same positions."""
    if picked is None:
        return axis
    return axis.take(picked[0]) if len(picked) == 1 else shapes.Axis(picked.shape[1])


class Index(Rearrangement):
    """The entries at `rows` and `cols`, counted from 0, with the axes (iteration, position). `keys` print them."""

    def __init__(
        self,
        x: Expr,
        rows: Ints | None,
        cols: Ints | None,
        keys: Sequence[Expr],
        loop: Loop | None = None,
        form: str = "",
    ) -> None:
        self.rows, self.cols, self.keys, self.form = rows, cols, keys, form
        axes = [_picked_axis(x.shape.rows, rows), _picked_axis(x.shape.cols, cols)]
        super().__init__([x], Shape(*axes), loop)

    @property
    def printed(self) -> Sequence[Expr]:
        return *self.args, *self.keys

    def key(self) -> tuple[object, ...]:
        return self.rows, self.cols

    def _grid(self) -> tuple[Ints, Ints, Ints]:
        iterations, rows, cols = self.args[0].dims
        down = np.arange(rows)[None] if self.rows is None else self.rows
        across = np.arange(cols)[None] if self.cols is None else self.cols
        return np.arange(iterations)[:, None, None], down[:, :, None], across[:, None, :]

    def value(self, x: Cells) -> Cells:
        if len(x) == 1 and self.cols is None and self.rows is not None:
            return np.take(x[0, ...], self.rows, axis=0)
        if self.rows is None and self.cols is not None and len(self.cols) == 1:
            return x.take(self.cols[0, ...], axis=2)
        return x[self._grid()]

    def evaluate(self, values: Sequence[Cells | Sparse]) -> Cells | Sparse:
        if self.loop and is_sparse(values[0]) and self.size:
            limits.ENTRIES.check(self.size)
            _, rows, cols = (np.broadcast_to(part, self.dims).ravel() for part in self._grid())
            return values[0][rows, cols].reshape(self.dims)
        return super().evaluate(values)

    def sparse_value(self, x: Sparse) -> Sparse:
        x = x if self.rows is None else x[self.rows[0]]
        return x if self.cols is None else x[:, self.cols[0]]

    def picks(self) -> Ints:
        (iterations, rows, cols), (_, height, width) = self._grid(), self.args[0].dims
        picks = (iterations * height + rows) * width + cols + 1
        return (picks if picks.shape == self.dims else np.broadcast_to(picks, self.dims)).ravel()

    def show(self, x: Text, *keys: Text) -> Text:
        if self.form:
            return PrintedOnly(self.form).show(x, *keys)
        return Text(f"{x.at(Level.ATOMIC)}[{', '.join(map(str, keys))}]")


_ONE_KEY = {"row": "[{}, :]", "column": "[:, {}]"}


def positions_of(key: Constant, axis: Axis, word: str, owner: str) -> Ints:
    """What a key selects, counted from 0, with the axes (iteration, position). `word` is "row" or the like."""
    if not key.shape.is_vector:
        raise CvxError(
            f"an index is a vector, not {key.shape}", help="to pick entries by a matrix, write `vec(A)[vec(mask)]`"
        )
    cells = key.data.reshape(len(key.data), key.shape.size)
    if cells.dtype == bool:
        if cells.shape[1] != axis.size:
            raise CvxError(
                f"`{owner}` has {counted(axis.size, word)}, but there are {cells.shape[1]} true or false values"
            )
        meet(axis, key.shape.cols if key.shape.is_row else key.shape.rows)
        return np.nonzero(cells)[1].reshape(len(cells), -1 if cells.any() else 0)
    if cells.dtype == object:
        wanted = dict.fromkeys(cells.flat)
        places = _exact_positions(axis) if len(wanted) > 1 or any(isinstance(cell, Spelt) for cell in wanted) else {}
        if not all(isinstance(cell, Spelt) for cell in wanted) or wanted.keys() & places.keys():
            places |= {cell: _named_position(cell, axis, word, owner) for cell in wanted if cell not in places}
            return np.fromiter(map(places.__getitem__, cells.flat), np.intp).reshape(cells.shape)
        cells = np.vectorize(number_in, [float])(cells)
    _refuse_numbers_as_names(cells, axis, word, owner)
    positions = cells.astype(np.intp)
    if (bad := (positions != cells) | (positions < 1) | (positions > axis.size)).any():
        at = cells[bad][0]
        if at != np.round(at):
            raise CvxError(f"an index is a whole number, not {at:g}")
        hint, fixes = "", []
        if at < 1:
            first, last = (owner + _ONE_KEY.get(word, "[{}]").format(key) for key in ("1", "end"))
            hint = f"indices start at 1, so the first is `{first}` and the last `{last}`"
            formula = {"row": "{0}[%s, {2}]", "column": "{0}[{1}, %s]"}.get(word, "{0}[%s]")
            fixes = formulas(formula % "1", formula % "end")
        raise CvxError(
            f"`{owner}` has {counted(axis.size, word)}, so it has no {word} {at:.15g}", help=hint, fixes=fixes
        )
    return positions - 1


def _exact_positions(axis: Axis) -> dict[object, int]:
    names = [] if axis.shown is None else axis.shown.tolist()
    counts = Counter(names)
    return {name: at for at, name in enumerate(names) if name and counts[name] == 1}


def _refuse_numbers_as_names(positions: Cells, axis: Axis, word: str, owner: str) -> None:
    """Keys such as weeks stand in order of first appearance, where the third need not be week 3."""
    if axis.key is None or axis.names is None or axis.is_rising or not all(map(str.isdecimal, axis.names)):
        return
    if len(meant := np.intersect1d(positions, axis.names.astype(float))):
        raise CvxError(
            f"the names of `{owner}` are numbers in no rising order, so {meant[0]:g} could be a name or a position",
            help=f'write the name in quotes, as in "{meant[0]:g}", or use `lookup`, or sort the table by these keys',
        )


def _named_position(name: str | float, axis: Axis, word: str, owner: str) -> int:
    """An exact match, or else the only one in another letter case, or with or without a header's leading #."""
    if axis.names is not None and not isinstance(name, str) and spelling(name) in axis.names:
        name = spelling(name)
    if not isinstance(name, str) or axis.names is None:
        cause = "has no names there" if isinstance(name, str) else "cannot be indexed by names and numbers together"
        raise CvxError(f"`{owner}` {cause}, so it has no {word} {shorten(scalar(name))}")
    found = np.flatnonzero(axis.shown == name)
    if not len(found):
        found = np.flatnonzero(axis.names == name)
    if not len(found):
        found = np.flatnonzero([known.casefold() == name.casefold() for known in axis.names])
    if not len(found):
        found = np.flatnonzero([known.lstrip("# ") == name.lstrip("# ") != "" for known in axis.names])
    if len(found) != 1:
        hint = (
            did_you_mean(name, axis.names).replace("`", '"')
            or f"its names are {listing(filter(None, axis.labels() or ()))}"
        )
        raise CvxError(f'`{owner}` has {"more than one" if len(found) else "no"} {word} "{shorten(name)}"', help=hint)
    return int(found[0])


EVERYTHING = PrintedOnly(":")


def part(x: Expr, rows: range | None = None, cols: range | None = None) -> Expr:
    """A block of x, by ranges that count from 0."""
    keys = [
        EVERYTHING if at is None else PrintedOnly(f"{at.start + 1}:{at.stop}", level=Level.RANGE) for at in (rows, cols)
    ]
    down, across = (None if at is None else np.arange(at.start, at.stop)[None] for at in (rows, cols))
    return fold_constants(Index(x, down, across, keys[:1] if cols is None and x.shape.cols.size == 1 else keys))


class Picks(Rearrangement):
    """The entries of x at `places`, counted from 0 row by row, or of the default where a place is negative."""

    def __init__(self, args: Sequence[Expr], places: Ints, shape: Shape, written: PrintedOnly) -> None:
        self.places, self.written = places, written
        super().__init__(args, shape, written.loop)

    @property
    def printed(self) -> Sequence[Expr]:
        return *self.args, *self.written.args

    def key(self) -> tuple[object, ...]:
        return (self.places,)

    def value(self, x: Cells, default: Cells | None = None) -> Cells:
        if default is not None and not x.size:
            return default
        picked = x.reshape(len(x), self.args[0].shape.size)[np.arange(len(x))[:, None, None], self.places]
        return picked if default is None else np.where(self.places < 0, default, picked)

    def show(self, *parts: Text) -> Text:
        return self.written.show(*parts)


class Join(Rearrangement):
    """Blocks side by side, in rows one above the other."""

    def __init__(self, rows: Sequence[Sequence[Expr]]) -> None:
        self.row_lengths = [len(row) for row in rows]
        strips = [
            _join_shapes([block.shape.transposed for block in row], "side by side", "rows").transposed for row in rows
        ]
        super().__init__(
            [block for row in rows for block in row], _join_shapes(strips, "one above the other", "columns")
        )

    def key(self) -> tuple[object, ...]:
        return (self.row_lengths,)

    def _rows(self, blocks: Sequence[Block]) -> list[list[Block]]:
        remaining = iter(blocks)
        return [[next(remaining) for _ in range(length)] for length in self.row_lengths]

    def value(self, *blocks: Cells) -> Cells:
        iterations = self.dims[0]
        full = [
            block if len(block) == iterations else np.broadcast_to(block, (iterations, *block.shape[1:]))
            for block in blocks
        ]
        strips = [row[0] if len(row) == 1 else np.concatenate(row, axis=2) for row in self._rows(full)]
        return strips[0] if len(strips) == 1 else np.concatenate(strips, axis=1)

    def sparse_value(self, *blocks: Cells | Sparse) -> Sparse | None:
        if any(block.dtype == object for block in blocks):
            return None
        return sp.vstack([sp.hstack([sp.csr_array(block) for block in row]) for row in self._rows(blocks)])

    def show(self, *blocks: Text) -> Text:
        if len(self.row_lengths) == 1:  # The parser takes [[a, b], [c, d]] for a mistake.
            are_rows = [isinstance(x, Join) and len(x.row_lengths) == 1 and not x.name for x in self.args]
            blocks = tuple(
                Text(one.text[1:-1]) if is_row and one.text[0] == "[" else one
                for one, is_row in zip(blocks, are_rows, strict=True)
            )
        return Text("[" + "; ".join(", ".join(map(str, row)) for row in self._rows(blocks)) + "]")


def _join_shapes(parts: Sequence[Shape], how: str, what: str) -> Shape:
    """The shape of parts that stand one above the other."""
    if odd := next((part for part in parts if part.cols.size != parts[0].cols.size), None):
        counts = f"{parts[0].cols.size} and {odd.cols.size}"
        raise CvxError(
            f"blocks that stand {how} need the same number of {what}, but have {counts}",
            help="`,` joins side by side and `;` stacks, so `[x; 1]` makes a vector longer",
        )
    return Shape(shapes.end_to_end([part.rows for part in parts]), reduce(shapes.meet, [part.cols for part in parts]))


def blocks(rows: Sequence[Sequence[Expr | float]]) -> Expr:
    return fold_constants(Join([[as_expr(block) for block in row] for row in rows]))


def fill(number: Literal[0, 1], rows: int, cols: int) -> Constant:
    limits.ENTRIES.check(max(rows * cols, rows, cols))
    written = PrintedOnly(f"{'ones' if number else 'zeros'}({rows}, {cols})")
    return Constant(np.broadcast_to(float(number), (1, rows, cols)), derivation=None if rows * cols == 1 else written)


def broadcast_to(x: Expr, shape: Shape) -> Expr:
    return x if x.shape.dims == shape.dims else x * fill(1, *shape.dims)


def rows_at(x: Expr, positions: Ints) -> Expr:
    """The rows of x at positions that count from 0."""
    keys = [constant(positions + 1.0), EVERYTHING]
    return fold_constants(Index(x, positions[None], None, keys[:1] if x.shape.cols.size == 1 else keys))


def matrices_of(variable: Variable) -> list[Expr]:
    """The members of a family, or the variable itself."""
    if not variable.family:
        return [variable]
    count, rows, _ = variable.family
    return [Index(variable, np.arange(k * rows, (k + 1) * rows)[None], None, [as_expr(k + 1)]) for k in range(count)]
