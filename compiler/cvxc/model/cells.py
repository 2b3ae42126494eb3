"""Cells of data become numbers for arithmetic here, and a bad cell is traced back to its file."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import CvxError, shorten
from cvxc.data.amounts import Amount, Spelt, numbers_in
from cvxc.data.cells import Gap, Unreadable, Unusable, looks_numeric
from cvxc.data.dates import is_date
from cvxc.data.grid import quote
from cvxc.data.options import offer
from cvxc.data.table import holds
from cvxc.linalg.arrays import Cells, Mask, is_sparse
from cvxc.model.data_functions import Pointwise
from cvxc.model.nodes.expression import Constant, Expr, fold_constants
from cvxc.model.nodes.gather import Index, Rearrangement
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.realness import as_real
from cvxc.model.shapes import Axis, Shape


class Retyped(PrintedOnly):
    """These are the same cells in the same places, as numbers."""

    def __init__(self, x: Constant) -> None:
        super().__init__("{0}", [x])


def numeric(x: Expr, *, infinite: bool = False) -> Expr:
    """The expression, as real numbers."""
    return as_real(real_or_complex(x, infinite=infinite))


def real_or_complex(x: Expr, *, infinite: bool = False) -> Expr:
    """The expression, with a constant as numbers. Text, a missing number or an infinite one is an error."""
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
        x = _retyped(x, numbers_in(x.data))
    if not x.is_finite:
        require_present(x)
        if x.is_complex or not infinite:
            place, _ = _first(x, np.isinf(x.entries))
            raise CvxError(f"an infinite number is used in arithmetic{place}", help="`inf` can only be a bound")
    return x


def with_complex_cells(x: Expr) -> Expr:
    """A table as numbers if any of its cells is complex, for an operation that could otherwise leave them as text."""
    is_mixed = isinstance(x, Constant) and x.dtype == object and not holds_labels(x.data)
    if isinstance(x, Constant) and is_mixed and np.iscomplexobj(numbers := numbers_in(x.data)):
        require_readable(x)
        return _retyped(x, numbers)
    return x


def _retyped(x: Constant, data: Cells) -> Constant:
    return Constant(data, x.shape, x.loop, Retyped(x))


def with_gaps(x: Constant) -> Constant:
    """Undecided truths as missing numbers."""
    return x if x.undecided is None else _retyped(x, np.where(x.undecided, np.nan, x.data))


def holds_labels(cells: Cells) -> bool:
    return cells.dtype == object and any(
        issubclass(kind, str) and not issubclass(kind, Amount) for kind in set(map(type, cells.flat))
    )


def as_matrix(x: Expr) -> Expr:
    """A table whose only text is a first column without repeats, with that column as its row names."""
    if not isinstance(x, Constant) or x.dtype != object or x.loop or x.shape.cols.size < 2:
        return x
    first, rest, rows = x.matrix[:, 0], x.matrix[:, 1:], x.shape.rows
    has_other_names = rows.names is not None and not rows.is_implied and (rows.names != first).any()
    has_labels = set(map(type, first)) <= {str} and len(set(first)) == len(first)
    if has_other_names or not has_labels or not x.is_read or str in set(map(type, rest.flat)):
        return x
    node = Index(x, None, np.arange(1, x.shape.cols.size)[None], (), form="{0}")
    node.shape = Shape(Axis(rows.size, first, records=rows.records, key=rows.key), node.shape.cols)
    return fold_constants(node)


def without_repeated_names(x: Constant) -> Shape:
    """The shape for showing or saving, without row names that one of the columns holds already."""
    rows = x.shape.rows
    if rows.is_implied and x.dtype == object and any((column == rows.shown).all() for column in x.matrix.T):
        return Shape(Axis(rows.size, index=rows.index), x.shape.cols)
    return x.shape


def as_numbers(cells: Cells) -> Cells:
    """Numbers that kept their spelling, as plain ones, unless labels stand beside them or two would become one."""
    if cells.dtype != object or not all(
        issubclass(kind, Spelt | float | complex) for kind in set(map(type, cells.flat))
    ):
        return cells
    numbers = numbers_in(cells)
    columns = cells.reshape(len(cells), -1).T if cells.ndim and cells.size else ()
    spelt = ({cell: cell.value for cell in column if isinstance(cell, Spelt)} for column in columns)
    return numbers if all(len(set(values.values())) == len(values) for values in spelt) else cells


def widened(x: Constant, columns: Axis) -> Constant:
    """A LIBSVM file's matrix, with the columns of zeros that its lines could not show."""
    first = x.shape.cols.first_index
    if first is None or x.loop or x.shape.cols.size >= columns.size:
        return x
    entries, shift = sp.coo_array(x.matrix), int(first == 1 and columns.first_index == 0)
    wide = sp.csr_array((entries.data, (entries.row, entries.col + shift)), (x.shape.rows.size, columns.size))
    result = Constant(wide if x.shape.rows.size > 1 else wide.toarray()[None], Shape(x.shape.rows, columns))
    result.provenance = x.provenance
    return result


def is_missing(cells: Cells) -> Mask:
    """A lone "?" among labels is missing too, though `onehot` makes a level of it."""
    gaps: Mask = (cells != cells) | (cells == "?") if cells.dtype == object else cells != cells
    return gaps


def _gaps(x: Constant) -> Mask:
    return is_missing(x.entries) if x.undecided is None else x.undecided


def require_present(x: Constant) -> None:
    missing = x.entries != x.entries if x.undecided is None else x.undecided  # Unlike `isnan`, this accepts text.
    if missing.any():
        place, cell = _first(x, missing)
        hint = "leave out such rows by `complete(D)` or `D[not missing(x), :]`, or fill in: `where(missing(x), 0, x)`"
        if isinstance(cell, Gap):
            hint = f"if {quote(cell.text)} is a name, keep its column as text with {offer('text=')}; or else {hint}"
        raise CvxError(f"a value is missing{place}", help=hint)
    require_usable(x)


def require_usable(x: Constant) -> None:
    if x.dtype == object and holds(x.data, Unusable):
        raise CvxError(_first(x, _where(x.data, Unusable))[1])


def require_readable(x: Constant) -> None:
    if x.dtype == object and holds(x.data, Unreadable):
        require_usable(x)
        bad = _where(x.data, Unreadable)
        # One word keeps a whole column of amounts from being read, and it is the word that is at fault.
        words = bad & np.array([isinstance(cell, str) and not looks_numeric(cell) for cell in x.data.flat], bool)
        place, cell = _first(x, words if words.any() else bad)
        if looks_numeric(cell):
            hint = (
                "a column needs one unit and one kind of thousands mark; " + offer('decimal=","') + ' or `decimal="."`'
            )
            hint += " says which mark is the decimal one"
        else:
            hint = f"if it marks a missing value, write {offer(f'missing={quote(cell)}')}; "
            hint += "`text=` keeps a column of labels, `skip=` leaves out notes"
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
    return f": see {owner}, row {row + 1 if rows.is_implied else rows.label(row)}{across}"
