"""Legal arithmetic that is almost surely a slip, and would give a wrong answer without complaint."""

from __future__ import annotations

import copy

from cvxc.atoms.linear import Mean, Total
from cvxc.atoms.piecewise import Norm1
from cvxc.atoms.quadratic import SumSquares
from cvxc.base.diagnostics import CvxError
from cvxc.model.atom import Aggregate
from cvxc.model.nodes.expression import Constant, Expr, Product, Sum, Times
from cvxc.model.nodes.gather import Index
from cvxc.model.nodes.text import Text
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe

_MOST_SEARCHED = 4  # arguments of each node


def as_written(x: Expr) -> Expr:
    """The operation behind a constant, or the expression itself."""
    return x.derivation if isinstance(x, Constant) and x.derivation is not None else x


def refuse_slips(node: Expr, inferred: Variable | None) -> None:
    if isinstance(node, Sum | Times) and not node.shape.is_scalar:
        refuse_broadcast(node.args, inferred, is_sum=isinstance(node, Sum))
    elif isinstance(node, Total) and (inner := _over_whole_matrix(node.args[0])):
        same_either_way = type(node) is not Mean and type(inner) in (Total, Norm1, SumSquares)
        if not same_either_way:
            raise _forgotten_dim(inner)


def refuse_broadcast(sides: tuple[Expr, ...], inferred: Variable | None, is_sum: bool) -> None:
    """For operands that meet entry by entry."""
    matrices = [side for side in sides if not side.shape.is_vector]
    for side in sides:
        if inner := _over_whole_matrix(side):
            matrix = inner.args[0]
            if any(not other.shape.is_scalar and _mentions(other, matrix) for other in sides):
                raise _forgotten_dim(inner)
        if not matrices or side.shape.is_scalar or not side.shape.is_vector:
            continue
        if inferred:
            _refuse_inferred_vector(inferred, side, matrices[0])
        # A variable by itself is no sign of a slip: it bounds each row, as in the reduction of max(t*A, dim=2).
        is_bound = isinstance(side.args[0] if isinstance(side, Index) else side, Variable)
        if is_sum and not side.shape.is_row and not is_bound:
            for product in (one for matrix in matrices for one in (matrix, *matrix.args)):
                _refuse_forgotten_size(product)


def _refuse_inferred_vector(inferred: Variable, vector: Expr, matrix: Expr) -> None:
    """For a vector that is broadcast over a matrix."""
    if any(isinstance(one, Product) and inferred in one.args for one in (vector, *vector.args)):
        rows, cols = inferred.shape.rows.size, matrix.shape.cols.size
        raise CvxError(
            f"`{inferred.name}` is taken to be a vector, but its product is spread over {matrix.shape}",
            help=f"declare it: `variable {inferred.name}({rows}, {cols})`, or `variable {inferred.name}({rows})`",
        )


def _refuse_forgotten_size(product: Expr) -> None:
    """For a part of a matrix that a column is broadcast over."""
    unknown = product.operands[0] if type(product) is Times and product.is_linear else None
    if isinstance(unknown, Variable) and unknown.shape.is_scalar and not product.shape.is_vector:
        name, shape = unknown.name, product.shape
        raise CvxError(
            f"`{name}` is a scalar, so `{describe(product)}` is {shape} and a column is spread over it",
            help=f"give the variable its size: `variable {name}({shape.cols.size})`",
        )


def _over_whole_matrix(x: Expr) -> Aggregate | None:
    node = as_written(x)
    if isinstance(node, Aggregate) and node.dim is None and not node.args[0].shape.is_vector:
        return node if node.by_rows_or_columns or type(node) is Total else None
    return None


def _mentions(x: Expr, matrix: Expr, depth: int = 3) -> bool:
    """A short search, since it runs for every sum and product."""
    if x is matrix:
        return True
    return depth > 0 and any(_mentions(arg, matrix, depth - 1) for arg in as_written(x).args[:_MOST_SEARCHED])


def _forgotten_dim(node: Aggregate) -> CvxError:
    x = describe(node.args[0])

    def call(argument: str, dim: int | None = None) -> Text:
        twin = copy.copy(node)
        twin.dim = dim
        return twin.show(Text(argument))

    return CvxError(
        f"`{call(x)}` takes all entries of {node.args[0].shape}, which is probably not meant here",
        help=f"write `{call(x, 1)}` for each column, `{call(x, 2)}` for each row, "
        f"or `{call(f'vec({x})')}` for all entries",
    )
