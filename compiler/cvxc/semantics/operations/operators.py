"""Each operator is lowered to a node, and products are regrouped so that no large intermediate is built."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeGuard

import numpy as np

from cvxc.atoms.exponential import Exp, Log
from cvxc.atoms.linear import Diagonal, Dot, Sandwich, Trace
from cvxc.atoms.monomials import Powers
from cvxc.atoms.power import power
from cvxc.base.diagnostics import CvxError, formulas
from cvxc.model.cells import widened
from cvxc.model.column_titles import with_titles
from cvxc.model.data_functions import Pointwise
from cvxc.model.nodes.expression import Constant, Expr, Product, Quotient, Times
from cvxc.model.nodes.gather import Join, as_column, fill, transpose
from cvxc.model.nodes.text import Level
from cvxc.model.printing.describe import describe
from cvxc.model.realness import narrowed
from cvxc.model.shapes import Shape
from cvxc.semantics.operations.settings import same_at_each_iteration


def multiply(left: Expr, right: Expr) -> Expr:
    left = widened(left, right.shape.rows) if isinstance(left, Constant) else left
    if left.shape.is_scalar or right.shape.is_scalar:
        return Times(left, right)
    if left.shape.cols.size != right.shape.rows.size:
        raise _mismatch(left, right)
    product = Product(left, right)
    if _is_diagonal(right):
        return Times(left, transpose(as_column(right.args[0])))
    if _is_diagonal(left):
        return Times(as_column(left.args[0]), right)
    return _regroup(product) or product


def _regroup(product: Product) -> Expr | None:
    """A constant times a weighted constant, with the two constants brought together."""
    left, right = product.args
    length = left.shape.cols.size
    if isinstance(right, Constant) and _is_weighted_constant(left):
        first, second, weights, inner_axis = left.factor, right, left.operands[0], (1, length)
    elif isinstance(left, Constant) and _is_weighted_constant(right):
        first, second, weights, inner_axis = left, right.factor, right.operands[0], (length, 1)
    else:
        return None
    if weights.shape.is_scalar:  # (w*A)*B is w*(A*B)
        return Times(weights, first @ second)
    is_dense = not (first.is_sparse or second.is_sparse)
    if weights.shape.dims == inner_axis and is_dense and not product.loop:
        return Sandwich(first, as_column(weights), second)
    return None


def _is_weighted_constant(x: Expr) -> TypeGuard[Times]:
    return type(x) is Times and x.is_linear and x.factor.shape.dims == x.shape.dims


def _is_diagonal(x: Expr) -> bool:
    return isinstance(x, Diagonal) and not x.shape.is_vector


def _mismatch(left: Expr, right: Expr) -> CvxError:
    a, b = describe(left, Level.ATOMIC), describe(right, Level.ATOMIC)
    a_flipped, b_flipped = _flip(a), _flip(b)
    # The edits keep the operands as they are written, apart from a transpose that is undone.
    flip_left = (a_flipped if a.endswith("'") else "{0}'") + "*{1}"
    flip_right = "{0}*" + (b_flipped if b.endswith("'") else "{1}'")
    hint, fixes = "", []
    if left.shape.dims == right.shape.dims:
        product = f"{a}*{b_flipped}" if left.shape.is_row else f"{a_flipped}*{b}"
        kind = "inner" if left.shape.is_vector else "matrix"
        hint = f"write `{product}` for the {kind} product, or `{a}.*{b}` entry by entry"
        fixes = formulas(flip_right if left.shape.is_row else flip_left, "{0}.*{1}")
    elif left.shape.rows.size == right.shape.rows.size:
        hint, fixes = f"did you mean `{a_flipped}*{b}`?", formulas(flip_left)
    elif left.shape.cols.size == right.shape.cols.size:
        hint, fixes = f"did you mean `{a}*{b_flipped}`?", formulas(flip_right)
    return CvxError(f"{left.shape} cannot multiply {right.shape}", help=hint, fixes=fixes)


def _flip(text: str) -> str:
    return text.removesuffix("'") if text.endswith("'") else text + "'"


def simplify(node: Expr) -> Expr:
    """trace(A*X) without the product."""
    if isinstance(node, Trace) and isinstance(product := node.args[0], Product) and product.is_linear:
        left, right = product.args
        return Dot(transpose(left), right) if isinstance(left, Constant) else Dot(transpose(right), left)
    return node


def divide(left: Expr, right: Expr) -> Expr:
    if not (left.shape.is_scalar or right.shape.is_scalar):
        hint = "write `a./b` to divide entry by entry, or `solve(A, b)` for a linear system"
        fixes = formulas("{0}./{1}", "solve({0}, {1})")
        raise CvxError(f"`/` cannot divide {left.shape} by {right.shape}", help=hint, fixes=fixes)
    return Quotient(left, right)


def raise_to(base: Expr, exponent: Expr, entrywise: bool) -> Expr:
    if not entrywise and not base.shape.is_vector:
        inverts = isinstance(exponent, Constant) and exponent.equals(-1)
        hint = (
            "write `inv(A)` for the inverse, or `A.^-1`" if inverts else "write `A*A` for the matrix product, or `A.^2`"
        )
        squares = isinstance(exponent, Constant) and exponent.equals(2)
        fixes = formulas("inv({0})") * inverts + formulas("{0}*{0}") * squares + formulas("{0}.^{1}")
        raise CvxError(f"`^` on {base.shape} could mean two things", help=f"{hint} entry by entry", fixes=fixes)
    base, exponent = narrowed(base), narrowed(exponent)
    if not isinstance(exponent, Constant):
        if isinstance(base, Constant) and base.ranged(lambda least, _: least > 0):
            return Exp(Log.of(base) * exponent)
        raise CvxError("a power with variables in its exponent needs a positive constant base")
    is_one_real_number = exponent.shape.is_scalar and not exponent.is_complex
    if not is_one_real_number or (isinstance(base, Constant) and (exponent.size > 1 or not exponent.equals(2))):
        return Powers(base, exponent)
    return power(base, float(same_at_each_iteration(exponent).data.item()))


def logical(symbol: str, *args: Expr) -> Expr:
    for arg in args:
        if isinstance(arg, Constant) and arg.dtype != bool:
            raise CvxError(f"`{symbol}` needs true or false, as a comparison gives", help="write `x != 0` for a number")
    function = {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}[symbol]
    return Pointwise(symbol, function, args, "not {}" if symbol == "not" else f"{{}} {symbol} {{}}", Level.LOGIC)


def join(rows: Sequence[Sequence[Expr]], zeros: set[tuple[int, int]]) -> Expr:
    """A matrix literal. Where a 1×1 does not fit, the literal zeros at `zeros` take the size of their blocks."""
    blocks = [list(row) for row in rows]
    if len(blocks) == 1 == len(blocks[0]):
        return blocks[0][0]
    try:
        return _titled(Join(blocks), blocks[0])
    except CvxError:
        if not zeros:
            raise
    sized = [[block for j, block in enumerate(row) if (i, j) not in zeros] for i, row in enumerate(blocks)]
    is_grid = len({len(row) for row in blocks}) == 1
    widths = [sum(block.shape.cols.size for block in row) for row in sized]
    widest = max(widths)
    for i, j in zeros:
        height = sized[i][0].shape.rows.size if sized[i] else 1
        if is_grid:
            column = [row[j] for k, row in enumerate(blocks) if (k, j) not in zeros]
            width = column[0].shape.cols.size if column else 1
        else:
            width = max(widest - widths[i], 1)
        blocks[i][j] = fill(0, height, width)
    return Join(blocks)


def _titled(joined: Join, first_row: Sequence[Expr]) -> Join:
    if len(first_row) > 1:
        joined.shape = Shape(joined.shape.rows, with_titles(joined.shape.cols, first_row))
    return joined
