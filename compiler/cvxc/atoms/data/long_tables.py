"""These functions join long tables by their keys. `pivot` and `lookup` only move entries, so they take variables."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError
from cvxc.data.keys import NO_KEY, join
from cvxc.linalg.arrays import Ints
from cvxc.model import keys, shapes
from cvxc.model.atom import builtin
from cvxc.model.cells import real_or_complex
from cvxc.model.nodes.expression import Constant, Expr, fold_constants
from cvxc.model.nodes.gather import EVERYTHING, Index, Picks, as_column, blocks, positions_of
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.shapes import Shape


def _fixed(function: str, *args: Expr) -> list[Constant]:
    fixed = [arg for arg in args if isinstance(arg, Constant)]
    if len(fixed) < len(args):
        raise CvxError(f"the keys of `{function}` must be constant, but these depend on the variables")
    return fixed


@builtin("keyed", 'keyed(table(site=["n"; "s"], year=2020, y=[3; 4]), "site", "year")', selects=True, fixed=(0,))
def keyed(table: Expr, *columns: Expr) -> Expr:
    """The table, with the cells of these columns as its row names, such as "Leeds, York". A repeat is an error."""
    if any(one.loop for one in columns):
        raise CvxError("`keyed` needs fixed names or positions")
    owner, wanted = table.name or "the table", _fixed("keyed", *columns)
    places = np.hstack([positions_of(one, table.shape.cols, "column", owner) for one in wanted])
    key = fold_constants(Index(table, None, places, [EVERYTHING, blocks([wanted])]))
    assert isinstance(key, Constant)
    cells = keys.key_cells(key, key.shape.cols.size)
    keys.distinct(key, cells, join(cells)[0], "add a column that tells these rows apart")
    node = Index(table, None, None, columns, form=f"keyed({', '.join('{}' for _ in (table, *columns))})")
    node.shape = Shape(replace(keys.axis_of(key, cells), records=table.shape.rows.records), table.shape.cols)
    return node


def _picks(x: Expr, default: Expr | None, places: Ints, shape: Shape, call: str, *by: Constant) -> Expr:
    """`call` prints x as {0}, and the keys as {1} and {2}."""
    args = [x]
    if default is not None:
        if (whole := shapes.broadcast(shape, default.shape)).dims != shape.dims:
            raise CvxError(f"the result is {shape}, but the default is {default.shape}")
        args, shape = [x, default], whole
        call = call.replace("{2}", "{3}").replace("{1}", "{2}") + ", default={1}"
    if not all(isinstance(arg, Constant) for arg in args):
        args = list(map(real_or_complex, args))
    return Picks(args, places, shape, PrintedOnly(call + ")", by))


@builtin(
    "pivot",
    'pivot([1; 2; 3], ["a"; "a"; "b"], ["u"; "v"; "u"], default=0)',
    selects=True,
    fixed=(1, 2),
    takes_complex=True,
)
def pivot(values: Expr, rows: Expr, cols: Expr, default: Expr | None = None) -> Expr:
    """From long to wide: a row for each key of `rows` and a column for each key of `cols`, in order of first
    appearance. A repeated pair is an error, and so is a pair without a value, unless there is a `default`."""
    along, (down, across) = shapes.require_vector(values.shape, "pivot"), _fixed("pivot", rows, cols)
    left, right = (keys.keys_along(along, key)[0] for key in (down, across))
    (i, row_axis), (j, column_axis) = keys.groups_of(down, left), keys.groups_of(across, right)
    shape = Shape(row_axis, column_axis)
    limits.ENTRIES.check(shape.size)
    places = np.full(shape.dims, NO_KEY)
    places[i, j] = np.arange(len(i))
    if (lost := places[i, j] != np.arange(len(i))).any():
        at = int(lost.argmax())
        pair, rows_of_pair = shape.entry(i[at], j[at]), f"{at + 1} and {places[i[at], j[at]] + 1}"
        hint = "add up such rows first, with `sum(x, by=...)`"
        raise CvxError(f"`pivot` has two values for {pair}, in rows {rows_of_pair}", help=hint)
    if default is None and (places == NO_KEY).any():
        pair = shape.entry(*np.argwhere(places == NO_KEY)[0])
        raise CvxError(f"`pivot` has no value for {pair}", help="give one for such pairs, as in `default=0`")
    return _picks(values, default, places[None], shape, "pivot({0}, {1}, {2}", down, across)


@builtin(
    "lookup",
    'lookup([10; 20], by=["a"; "b"], at=["b"; "c"; "a"], default=0)',
    selects=True,
    fixed=(1,),
    takes_complex=True,
)
def lookup(x: Expr, by: Expr, at: Expr, default: Expr | None = None) -> Expr:
    """For each key of `at`, the entry or row of x that has this key in `by`. Keys may have several columns. One that
    `by` lacks is an error, unless there is a `default`."""
    known, wanted = _fixed("lookup", by, at)
    x = as_column(x) if x.shape.size in known.shape.dims else x
    cells, _ = keys.keys_along(x.shape.rows, known)
    sought = keys.key_cells(wanted, cells.shape[1])
    listed, found = join(cells, sought)
    keys.distinct(known, cells, listed, "add a column that tells these rows apart, or add them up with `sum`")
    if (outside := keys.present(wanted, found) >= len(cells)).any() and default is None:
        raise keys.absent(sought, int(outside.argmax()), known, cells, "`default=` gives a value for such keys")
    rows, width = keys.rows_of_keys(wanted, sought), x.shape.cols.size
    places = np.where(outside[:, None], NO_KEY, found[:, None] * width + np.arange(width))
    places = places.reshape(wanted.dims[0], rows.size, width)
    return _picks(x, default, places, Shape(rows, x.shape.cols), "lookup({0}, by={1}, at={2}", known, wanted)
