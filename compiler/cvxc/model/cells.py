"""Cells of data become numbers for arithmetic here, and a bad cell is traced back to its file."""

from __future__ import annotations

import numpy as np

from cvxc.base.diagnostics import CvxError, shorten
from cvxc.data.amounts import Amount, number_in
from cvxc.data.cells import Unreadable, Unusable, looks_numeric
from cvxc.data.dates import is_date
from cvxc.data.grid import quote
from cvxc.data.options import offer
from cvxc.data.table import holds
from cvxc.linalg.arrays import Cells, Mask, is_sparse
from cvxc.model import shapes
from cvxc.model.data_functions import Pointwise
from cvxc.model.nodes.expression import Constant, Expr, fold_constants
from cvxc.model.nodes.gather import Index, Rearrangement
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.shapes import Shape


class Retyped(PrintedOnly):
    """These are the same cells in the same places, as numbers."""

    def __init__(self, x: Constant) -> None:
        super().__init__("{0}", [x])


def numeric(x: Expr, *, infinite: bool = False) -> Expr:
    """The expression, with a constant as real numbers. Text, a missing number or an infinite one is an error."""
    if not isinstance(x, Constant):
        return x
    if x.dtype == bool:
        require_present(x)
        return _retyped(x, x.data.astype(float))
    x = as_matrix(x)
    assert isinstance(x, Constant)
    if x.dtype == object:
        require_readable(x)
        if holds_labels(x.data):
            place, cell = _first(x, _where(x.data, str) & ~_where(x.data, Amount))
            hint = "turn text into numbers with `encode` or `onehot`, or leave it out with `drop`"
            hint = "turn dates into numbers with `days`" if is_date(cell) else hint
            raise CvxError(f'the text "{shorten(cell)}" cannot be used as a number{place}', help=hint)
        x = _retyped(x, np.fromiter(map(number_in, x.data.flat), float).reshape(x.data.shape))
    if not x.is_finite:
        require_present(x)
        if not infinite:
            place, _ = _first(x, np.isinf(x.entries))
            raise CvxError(f"an infinite number is used in arithmetic{place}", help="`inf` can only be a bound")
    return x


def _retyped(x: Constant, data: Cells) -> Constant:
    return Constant(data, x.shape, x.loop, Retyped(x))


def with_gaps(x: Constant) -> Constant:
    """Undecided truths as missing numbers."""
    return x if x.undecided is None else _retyped(x, np.where(x.undecided, np.nan, x.data))


def holds_labels(cells: Cells) -> bool:
    return cells.dtype == object and any(
        issubclass(kind, str) and kind is not Amount for kind in set(map(type, cells.flat))
    )


def as_matrix(x: Expr) -> Expr:
    """A table whose only text is a first column without repeats, with that column as its row names."""
    if not isinstance(x, Constant) or x.dtype != object or x.loop or x.shape.cols.size < 2:
        return x
    first, rest = x.matrix[:, 0], x.matrix[:, 1:]
    has_labels = all(type(cell) is str for cell in first) and len(set(first)) == len(first)
    if not has_labels or x.shape.rows.names is not None or not x.is_read:
        return x
    if any(type(cell) is str for cell in rest.flat):
        return x
    node = Index(x, None, np.arange(1, x.shape.cols.size)[None], (), form="{0}")
    node.shape = Shape(shapes.named_axis(list(first)), node.shape.cols)
    return fold_constants(node)


def is_missing(cells: Cells) -> Mask:
    """A lone "?" among labels is missing too, though `onehot` makes a level of it."""
    gaps: Mask = (cells != cells) | (cells == "?") if cells.dtype == object else cells != cells
    return gaps


def _gaps(x: Constant) -> Mask:
    return is_missing(x.entries) if x.undecided is None else x.undecided


def require_present(x: Constant) -> None:
    missing = x.entries != x.entries if x.undecided is None else x.undecided  # Unlike `isnan`, this accepts text.
    if missing.any():
        place, _ = _first(x, missing)
        hint = "leave out such rows by `complete(D)` or `D[not missing(x), :]`, or fill in: `where(missing(x), 0, x)`"
        raise CvxError(f"a value is missing{place}", help=hint)
    require_readable(x)


def require_readable(x: Constant) -> None:
    if x.dtype == object and holds(x.data, Unreadable):
        bad = _where(x.data, Unreadable)
        # One word keeps a whole column of amounts from being read, and it is the word that is at fault.
        words = bad & np.array([isinstance(cell, str) and not looks_numeric(cell) for cell in x.data.flat], bool)
        place, cell = _first(x, words if words.any() else bad)
        if isinstance(cell, Unusable):
            raise CvxError(cell)
        if looks_numeric(cell):
            hint = (
                "a column needs one unit and one kind of thousands mark; " + offer('decimal=","') + ' or `decimal="."`'
            )
            hint += " says which mark is the decimal one"
        else:
            hint = f"if it marks a missing value, write {offer(f'missing={quote(cell)}')}; `skip=` leaves out notes"
            hint += ", and `D[2:end, :]` a row of units" * bool(words[: x.shape.cols.size].any())
        raise CvxError(f'"{shorten(cell)}" is not a number{place}', help=hint)


def _where(cells: Cells, kind: type) -> Mask:
    return np.array([isinstance(cell, kind) for cell in cells.flat], bool)


def _first(x: Constant, bad: Mask) -> tuple[str, str]:
    """Where the first bad entry came from, as the end of a sentence, and the entry itself."""
    at = int(bad.argmax())
    cell = x.entries.flat[at]
    if is_sparse(x.data):
        row = int(np.searchsorted(x.data.indptr, at, "right")) - 1
        at = row * x.shape.cols.size + int(x.data.indices[at])
    return _place(*_trace(x, at)), cell


def _trace(x: Constant, at: int) -> tuple[Constant, int]:
    """The constant that an entry was first picked from, and its position there."""
    while not x.is_sparse and (source := _source(x, at)):
        x, at = source
    return x, at


def _source(x: Constant, at: int) -> tuple[Constant, int] | None:
    if (node := x.derivation) is None or not (args := [arg for arg in node.args if isinstance(arg, Constant)]):
        return None
    if isinstance(node, Retyped):
        return args[0], at
    if isinstance(node, Rearrangement) and (number := int(node.picks()[at])):  # Picks count from 1; 0 is a new zero.
        starts = np.cumsum([0, *(arg.size for arg in args)])
        which = int(np.searchsorted(starts, number)) - 1
        return args[which], number - 1 - int(starts[which])
    for arg in args if isinstance(node, Pointwise) and _gaps(x).flat[at] else ():
        place = int(np.broadcast_to(np.arange(arg.size).reshape(arg.dims), x.dims).flat[at])
        if not arg.is_sparse and _gaps(arg).flat[place]:
            return arg, place
    return None


def _place(x: Constant, at: int) -> str:
    if not x.provenance.file and not x.name:
        return ""
    owner = x.provenance.file or f"`{x.name}`"
    if x.shape.is_scalar:
        return f": it is the value of {owner}"
    _, row, column = map(int, np.unravel_index(at, x.dims))
    rows, cols = x.shape.rows, x.shape.cols
    across = f", column {cols.label(column)}" if cols.size > 1 or cols.names is not None else ""
    return f": see {owner}, row {rows.label(row)}{across}"
