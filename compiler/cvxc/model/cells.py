"""Cells of data become numbers for arithmetic here, and a bad cell is traced back to its file."""

from __future__ import annotations

import numpy as np

from cvxc.base.diagnostics import CvxError, shorten
from cvxc.data.cells import Unreadable, looks_numeric
from cvxc.linalg.arrays import Array, is_sparse
from cvxc.model import shapes
from cvxc.model.nodes.expression import Constant, Expr, fold_constants
from cvxc.model.nodes.gather import Index, Rearrangement
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.shapes import Shape


def numeric(x: Expr, *, infinite: bool = False) -> Expr:
    """The expression, with a constant as real numbers. Text, a missing number or an infinite one is an error."""
    if not isinstance(x, Constant):
        return x
    if x.data.dtype == bool:
        return Constant(x.data.astype(float), x.shape, x.loop, PrintedOnly("{0}", [x]))
    x = as_matrix(x)
    assert isinstance(x, Constant)
    if x.data.dtype == object:
        require_readable(x)
        place, cell = _first(x, _where(x.data, str))
        hint = "turn a column of text into numbers with `onehot`, or leave it out with `drop`"
        raise CvxError(f'the text "{shorten(cell)}" cannot be used as a number{place}', help=hint)
    if not x.is_finite:
        require_present(x)
        if not infinite:
            place, _ = _first(x, np.isinf(x.entries))
            raise CvxError(f"an infinite number is used in arithmetic{place}", help="`inf` can only be a bound")
    return x


def as_matrix(x: Expr) -> Expr:
    """A table whose only text is a first column without repeats, with that column as its row names."""
    if not isinstance(x, Constant) or x.data.dtype != object or x.loop or x.shape.cols.size < 2:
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


def require_present(x: Constant) -> None:
    missing = x.entries != x.entries  # Unlike `isnan`, this accepts text.
    if missing.any():
        place, _ = _first(x, missing)
        hint = "leave out such rows with `D[not missing(x), :]`, or fill them in with `where(missing(x), 0, x)`"
        raise CvxError(f"a value is missing{place}", help=hint)
    require_readable(x)


def require_readable(x: Constant) -> None:
    if x.data.dtype == object and (stray := _where(x.data, Unreadable)).any():
        place, cell = _first(x, stray)
        if looks_numeric(cell):
            hint = "save plain numbers such as 1234.5, with a decimal point and no thousands marks, currency or %"
        else:
            hint = "a missing value is a blank cell, or NA"
        raise CvxError(f'"{shorten(cell)}" is not a number{place}', help=hint)


def _where(cells: Array, kind: type) -> Array:
    return np.array([isinstance(cell, kind) for cell in cells.flat], bool)


def _first(x: Constant, bad: Array) -> tuple[str, str]:
    """Where the first bad entry came from, as the end of a sentence, and the entry itself."""
    at = int(bad.argmax())
    cell = x.entries.flat[at]
    if is_sparse(x.data):
        row = int(np.searchsorted(x.data.indptr, at, "right")) - 1
        at = row * x.shape.cols.size + int(x.data.indices[at])
    return _place(*_trace(x, at)), cell


def _trace(x: Constant, at: int) -> tuple[Constant, int]:
    """The constant that an entry was first picked from, and its position there."""
    while isinstance(x.derivation, Rearrangement) and not is_sparse(x.data):
        number = int(x.derivation.picks()[at])  # It counts from 1 through all arguments, with 0 for a new zero.
        if not number:
            break
        starts = np.cumsum([0, *(arg.size for arg in x.derivation.args)])
        which = int(np.searchsorted(starts, number)) - 1
        source = x.derivation.args[which]
        assert isinstance(source, Constant)
        x, at = source, number - 1 - int(starts[which])
    return x, at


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
