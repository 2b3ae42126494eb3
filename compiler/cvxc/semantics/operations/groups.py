"""With `by=`, a function that takes `dim=` works on each group of rows that share a key.

A sum or a mean is one sparse product. For any other function, the groups of each size become the rows of a matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.linear import Reshape, vec
from cvxc.base.diagnostics import CvxError, diagnostic_of
from cvxc.linalg.arrays import Cells, Ints, Sparse, is_sparse
from cvxc.model import keys
from cvxc.model.atom import Builtin
from cvxc.model.nodes.expression import Constant, Expr, Product, fold_constants
from cvxc.model.nodes.gather import blocks, broadcast_to, fill, rows_at, transpose
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.text import Text
from cvxc.model.shapes import Axis, Shape

AlongRows = Callable[[Expr], Expr]


class GroupSum(Product):
    """A matrix of indicators, or of weights for a mean, times x. It prints as the call."""

    def __init__(self, weights: Constant, x: Expr, written: PrintedOnly) -> None:
        self.written = written
        super().__init__(weights, x)

    @property
    def printed(self) -> Sequence[Expr]:
        return self.args[1], *self.written.args

    def evaluate(self, values: Sequence[Cells | Sparse]) -> Cells | Sparse:
        weights, x = values
        if not (self.loop and is_sparse(weights)):
            return super().evaluate(values)
        iterations, groups, cols = self.dims
        sums: Cells = weights @ x.swapaxes(0, 1).reshape(-1, iterations * cols)
        return sums.reshape(groups, iterations, cols).swapaxes(0, 1)

    def show(self, *parts: Text) -> Text:
        return self.written.show(*parts)


def by_groups(
    function: Builtin, apply: AlongRows, x: Expr, by: Constant, over: Constant | None, dim: int | None
) -> Expr:
    """`apply` is the function with dim=2."""
    if dim == 2 or (dim is None and x.shape.is_row and x.shape.size in by.shape.dims):
        return transpose(by_groups(function, apply, transpose(x), by, over, 1))
    if x.shape.is_scalar and by.shape.rows.size != 1:
        x = broadcast_to(x, Shape(by.shape.rows))
    cells, rows = keys.keys_along(x.shape.rows, by)
    codes, groups = keys.groups_of(by, cells, over)
    sizes = np.bincount(codes, minlength=groups.size)
    if function.name in ("sum", "mean"):
        if function.name == "mean" and not sizes.all():
            raise _in_group(CvxError("`mean` needs at least one entry"), groups, int(sizes.argmin()), 0)
        weights = 1 / sizes[codes] if function.name == "mean" else np.ones(len(codes))
        matrix = sp.csr_array((weights, (codes, np.arange(len(codes)))), (groups.size, len(codes)))
        factor = Constant(matrix if min(matrix.shape) > 1 else matrix.toarray()[None], Shape(groups, rows))
        form = f"{function.name}({{}}, by={{}}{', over={}' * bool(over)})"
        return fold_constants(GroupSum(factor, x, PrintedOnly(form, [by, over] if over else [by])))
    keeps_rows = function.settings["dim"].default is not None or function.name == "softmax"
    if keeps_rows and over:
        raise CvxError(f"`{function.name}` gives an entry for each row, so `over=` does not apply")
    if not groups.size:
        return fill(0, 0, x.shape.cols.size)
    members, starts = np.argsort(codes, kind="stable"), sizes.cumsum() - sizes
    parts, places = [], []
    for size in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        positions = members[starts[alike, None] + np.arange(size)]
        try:
            parts.append(_on_rows(apply, x, positions, gives_positions=function.name.startswith("arg")))
        except CvxError as error:
            raise _in_group(error, groups, int(alike[0]), size) if len(alike) == 1 or not size else error from None
        length = parts[-1].shape.rows.size // len(alike)  # A difference stands in the row that it ends in.
        places.append(positions[:, size - length :].T.ravel() if keeps_rows else alike)
    order = np.argsort(every := np.concatenate(places))
    result = parts[0] if len(parts) == 1 else blocks([[part] for part in parts])
    result = result if (np.diff(order) == 1).all() and len(parts) == 1 else rows_at(result, order)
    result.shape = Shape(rows.take(every[order]) if keeps_rows else groups, x.shape.cols)
    return result


def _on_rows(apply: AlongRows, x: Expr, positions: Ints, *, gives_positions: bool) -> Expr:
    """The results for groups of one size, with the first result of every group before the second."""
    count, size = positions.shape
    columns = []
    for at in range(x.shape.cols.size):
        picked = rows_at(vec(x), at * x.shape.rows.size + positions.T.ravel())
        column = fold_constants(apply(Reshape.of(picked, rows=count, cols=size)))
        if gives_positions:
            assert isinstance(column, Constant)
            within = column.data.astype(np.intp) - 1
            column = Constant(np.take_along_axis(positions[None], within, 2) + 1.0, loop=column.loop)
        columns.append(vec(column))
    return columns[0] if len(columns) == 1 else blocks([columns])


def _in_group(error: CvxError, groups: Axis, at: int, size: int) -> CvxError:
    cause = diagnostic_of(error)
    return CvxError(f"{cause.message}, in the group {groups.label(at)} of {size} rows", help=cause.help)
