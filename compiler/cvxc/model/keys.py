"""Constants serve as keys here: they are checked, joined, and made into the names of an axis."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.base.diagnostics import CvxError, counted, did_you_mean, listing, shorten
from cvxc.data.cells import Gap
from cvxc.data.keys import NO_KEY, first_rows, join, key_names
from cvxc.data.options import offer
from cvxc.linalg.arrays import Cells, Ints
from cvxc.model.cells import require_present, require_usable, with_gaps
from cvxc.model.nodes.expression import Constant, Expr, densify
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import Axis, meet


def key_cells(key: Constant, parts: int | None = None) -> Cells:
    """A key in each row, through all iterations. A row is a list of keys, unless keys have that many `parts`."""
    require_usable(key)
    if key.is_complex:
        raise CvxError(f"`{describe(key)}` is complex, so it cannot be a key")
    width = 1 if key.shape.is_row and parts != key.shape.cols.size else key.shape.cols.size
    if not width or parts not in (None, width):
        raise CvxError(f"`{describe(key)}` has {counted(width, 'column')}, but these keys have {parts or 'some'}")
    return densify(with_gaps(key).data).reshape(-1, width)


def keys_along(axis: Axis, key: Constant) -> tuple[Cells, Axis]:
    """A key for each position of the axis, and the axis that the two share."""
    cells = key_cells(key, key.shape.cols.size if axis.size == 1 else None)
    if len(cells) != axis.size:
        raise CvxError(f"there are {counted(axis.size, 'row')}, but `{describe(key)}` has keys for {len(cells):,}")
    return cells, meet(axis, rows_of_keys(key, cells))


def rows_of_keys(key: Constant, cells: Cells) -> Axis:
    return key.shape.rows if key.shape.cols.size == cells.shape[1] else key.shape.cols


def present(key: Constant, codes: Ints) -> Ints:
    if (codes == NO_KEY).any():
        require_present(key)
    return codes


def distinct(key: Constant, cells: Cells, codes: Ints, hint: str = "") -> Ints:
    if len(first := first_rows(present(key, codes))) < len(codes):
        again = int(np.setdiff1d(np.arange(len(codes)), first)[0])
        rows = f"{int((codes == codes[again]).argmax()) + 1} and {again + 1}"
        raise CvxError(f"`{describe(key)}` repeats the key {quoted(cells, again)}, in rows {rows}", help=hint)
    return codes


def quoted(cells: Cells, row: int) -> str:
    return f'"{shorten(key_names(cells[row : row + 1])[0])}"'


def absent(cells: Cells, row: int, owner: Constant, known: Cells, otherwise: str) -> CvxError:
    names = key_names(known).tolist()
    hint = did_you_mean(key_names(cells[row : row + 1])[0], names).replace("`", '"')
    hint = hint or f"its keys are {listing(names) or 'none'}; {otherwise}"
    return CvxError(f"`{describe(owner)}` has no key {quoted(cells, row)}", help=hint)


def axis_of(key: Constant, cells: Cells) -> Axis:
    """The axis that these distinct keys, which come from that constant, name."""
    headers = key.shape.cols.names if key.shape.cols.size == cells.shape[1] else None
    return Axis(len(cells), key_names(cells), key=() if headers is None else tuple(headers))


def as_set(key: Constant, hint: str = "") -> Axis:
    cells = key_cells(key)
    distinct(key, cells, join(cells)[0], hint)
    return replace(axis_of(key, cells), records=rows_of_keys(key, cells).records)


def groups_of(by: Constant, cells: Cells, over: Constant | None = None) -> tuple[Ints, Axis]:
    """The group of each of the `cells` of `by`, counted from 0, and the axis of the groups."""
    if over is None:
        codes = present(by, join(cells)[0])
        return codes, axis_of(by, cells[first_rows(codes)])
    known = key_cells(over, cells.shape[1])
    listed, codes = join(known, cells)
    distinct(over, known, listed, "`over` lists each group once, as `unique` does")
    if (outside := present(by, codes) >= len(known)).any():
        raise absent(cells, int(outside.argmax()), over, known, "leave out the rows that belong to no group")
    return codes, replace(axis_of(over, known), records=rows_of_keys(over, known).records)


def left_out_keys(vector: Constant) -> str:
    """Rows without a key escape a set that `unique` made. That draws a warning, or an error if it may be a name."""
    source: Expr = vector
    while isinstance(source, Constant) and source.derivation and source.derivation.args:
        made_by, source = source.provenance.function, source.derivation.args[0]
        if made_by == "unique" and isinstance(source, Constant) and source.dtype == object:
            gaps = [cell for cell in source.data.flat if cell != cell]
            fact = f"`unique` leaves out {counted(len(gaps), 'missing cell')} of `{describe(source)}`"
            if named := next((cell.text for cell in gaps if isinstance(cell, Gap)), None):
                hint = f"if it is a name, keep the column as text with {offer('text=')}; "
                raise CvxError(f'{fact}, written "{named}"', help=hint + "or else filter by `not missing(...)` first")
            return f"{fact}, so no key stands for those rows" if gaps else ""
    return ""
