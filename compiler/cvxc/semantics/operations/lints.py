"""Lints find legal arithmetic that is probably a mistake, and would give a wrong answer without an error.

Where the mistake is almost sure, a lint refuses the expression as it is built. The others are warnings.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from cvxc.atoms.data.matrices import Determinant, Inverse
from cvxc.atoms.exponential import Exp, Logistic
from cvxc.atoms.likelihoods import CoxLoss
from cvxc.atoms.linear import AlongAxis, Mean, Total
from cvxc.atoms.piecewise import Hinge, Maximum, Norm1, Pos
from cvxc.atoms.quadratic import SumSquares
from cvxc.atoms.spectral import LogDeterminant, TraceOfInverse
from cvxc.base.diagnostics import CvxError, Diagnostic, Edit, formulas, listing, warning
from cvxc.linalg.arrays import Floats, is_whole
from cvxc.model.atom import Aggregate
from cvxc.model.data_functions import Pointwise
from cvxc.model.definite import ROUNDING
from cvxc.model.evaluate import Columns, evaluate, variables_in
from cvxc.model.nodes.expression import Constant, Expr, Product, Sum, Times
from cvxc.model.nodes.gather import Index
from cvxc.model.nodes.text import Level, Text
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import Axis, are_of_one_table
from cvxc.model.walk import post_order

# Lints run for every sum and product, and a sum may have thousands of terms, so only its first few are looked at.
_MOST_TERMS = 4
_MOST_ENTRIES = 40_000  # A matrix inequality with a side above 200 is hardly typed by mistake, and takes time to try.


def as_written(x: Expr) -> Expr:
    """The operation behind a constant, or the expression itself."""
    return x.derivation if isinstance(x, Constant) and x.derivation is not None else x


def refuse_mistakes(node: Expr, inferred: Variable | None) -> None:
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
        # A variable by itself is no sign of a mistake: it bounds each row, as in the reduction of max(t*A, dim=2).
        is_bound = isinstance(side.args[0] if isinstance(side, Index) else side, Variable)
        if is_sum and not side.shape.is_row and not is_bound:
            for product in (one for matrix in matrices for one in (matrix, *matrix.args)):
                _refuse_forgotten_size(product)


def _refuse_inferred_vector(inferred: Variable, vector: Expr, matrix: Expr) -> None:
    """For a vector that is broadcast over a matrix."""
    if any(isinstance(one, Product) and inferred in one.args for one in (vector, *vector.args)):
        rows, cols = inferred.shape.rows.size, matrix.shape.cols.size
        lines = f"variable {inferred.name}({rows}, {cols})", f"variable {inferred.name}({rows})"
        raise CvxError(
            f"`{inferred.name}` is taken to be a vector, but its product is spread over {matrix.shape}",
            help=f"declare it: `{lines[0]}`, or `{lines[1]}`",
            fixes=[Edit(line, kind="line above") for line in lines],
        )


def _refuse_forgotten_size(product: Expr) -> None:
    """For a part of a matrix that a column is broadcast over."""
    unknown = product.operands[0] if type(product) is Times and product.is_linear else None
    if isinstance(unknown, Variable) and unknown.shape.is_scalar and not product.shape.is_vector:
        name, shape = unknown.name, product.shape
        raise CvxError(
            f"`{name}` is a scalar, so `{describe(product)}` is {shape} and a column is spread over it",
            help=f"give the variable its size: `variable {name}({shape.cols.size})`",
            fixes=[Edit(f"{name}({shape.cols.size})", unknown.span.find(name))] if unknown.span else [],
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
    return depth > 0 and any(_mentions(arg, matrix, depth - 1) for arg in as_written(x).args[:_MOST_TERMS])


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
        fixes=formulas(*map(str, (call("{0}", 1), call("{0}", 2), call("vec({0})"))), span=node.span),
    )


def _typical_value(x: Expr) -> Floats | None:
    """That of a square matrix at a random point."""
    if not 1 < x.shape.rows.size == x.shape.cols.size or x.size > _MOST_ENTRIES:
        return None
    columns = Columns(variables_in([x]))
    try:
        return evaluate([x], columns.point(np.random.RandomState(0).uniform(1, 2, columns.count)))[0]
    except CvxError:
        return None


def is_symmetric(x: Expr) -> bool:
    value = _typical_value(x)
    return value is not None and np.allclose(value, value.swapaxes(1, 2), atol=ROUNDING * np.abs(value).max())


def compares_with_identity(left: Expr, right: Expr) -> bool:
    """Whether one side is a nonzero multiple of the identity, and the other is symmetric but not diagonal."""
    if left.shape.dims != right.shape.dims or not 1 < left.shape.rows.size == left.shape.cols.size:
        return False
    first, second = (_typical_value(x) for x in (left, right))
    if first is None or second is None or (isinstance(left, Constant) and isinstance(right, Constant)):
        return False
    eye = np.eye(left.shape.rows.size)
    return any(
        value.any() and (value == value[:, :1, :1] * eye).all() and (rest * (1 - eye)).any() and is_symmetric(other)
        for value, rest, other in ((first, second, right), (second, first, left))
    )


def warnings(model: Sequence[Expr], outputs: Sequence[Expr]) -> Iterator[Diagnostic]:
    in_model = list(post_order(model, _parts))
    for node in in_model:
        yield from (warning(text, node.span) for text in (*_in_model(node), *_anywhere(node)))
    if (studies := [node for node in in_model if isinstance(node, CoxLoss)]) and not any(
        len(one.risk.events) for one in studies
    ):
        yield warning("`cox_loss` has no event, so it is zero", studies[0].span)
    yield from _margins_of_zero_or_one(in_model)
    for node in post_order(outputs, _parts, set(in_model)):
        yield from (warning(text, node.span) for text in _anywhere(node))
    for node in filter(None, map(_logistic_as_probability, outputs)):
        text = "`logistic` is log(1 + exp(x)); for a probability write `sigmoid`, or `softplus` to keep this"
        yield warning(text, node.span)


def _logistic_as_probability(output: Expr) -> Expr | None:
    """It is a whole output or is compared with a half, and is not the loss of a margin."""
    node = as_written(output)
    if isinstance(node, Pointwise) and isinstance(half := node.args[-1], Constant) and half.equals(0.5):
        node = as_written(node.args[0])
    if not isinstance(node, Logistic) or node.typed_as != "logistic":
        return None
    inner = as_written(node.args[0])
    is_margin = type(inner) is Times and not any(arg.shape.is_scalar for arg in inner.args)
    return None if is_margin or (isinstance(inner, Sum) and len(inner.args) == 1) else node


def _margins_of_zero_or_one(model: Sequence[Expr]) -> Iterator[Diagnostic]:
    """Such labels erase the rows of one class. That is a mistake for sure only if no other loss has those rows."""
    losses = [node for node in model if not node.is_linear and any(arg.shape.size > 1 for arg in node.args)]
    for loss in losses:
        if not isinstance(loss, Hinge | Logistic | Pos | Maximum | Exp):
            continue
        parts = post_order(loss.args, lambda part: part.args if isinstance(part, Sum) else ())
        match [part for part in parts if not isinstance(part, Sum | Constant)]:
            case [margin] if type(margin) is Times and margin.is_affine and _is_zero_or_one(margin.factor):
                scores = margin.operands[0]
                others = [one for one in losses if one is not loss and one.size == loss.size and one.args[0].is_affine]
                uses = sum(scores in node.args for node in model)
                if _is_margin_loss(loss, margin) and not (scores.shape.is_scalar or others or uses > 1):
                    name = describe(margin.factor, Level.PRODUCT).removeprefix("-")
                    text = f"the labels `{name}` are only 0 and 1, but a margin needs -1 and 1; write `2*{name} - 1`"
                    yield warning(text, loss.span)


def _is_margin_loss(loss: Expr, margin: Times) -> bool:
    """It has the form hinge(m), pos(1 - m) or logistic(-m), which a mask of zeros and ones is seldom put in."""
    sums = [arg for arg in loss.args if isinstance(arg, Sum)]
    is_negated = margin.factor.extremes[0] < 0 or any(min(one.signs) < 0 for one in sums)
    has_one = any(isinstance(term, Constant) and term.equals(1) for one in sums for term in one.args)
    return isinstance(loss, Hinge) or (is_negated and (has_one or isinstance(loss, Logistic | Exp)))


def _parts(node: Expr) -> Sequence[Expr]:
    return node.printed if isinstance(node, Constant) else node.args


def _in_model(node: Expr) -> Iterator[str]:
    if isinstance(node, Total) and isinstance(inner := node.args[0], Sum) and inner.shape.size > 1:
        for term in inner.args:
            if term.shape.is_scalar and not term.is_affine:
                count = inner.shape.size
                yield f"`{describe(term)}` is inside the `{node.called}`, so it is added to each of {count} entries"
    if isinstance(node, LogDeterminant | TraceOfInverse | Determinant | Inverse):
        matrix = node.args[0]
        if matrix.shape.is_scalar and not isinstance(matrix, Constant):
            yield f"the argument of `{node.called}` is 1×1; was an outer product such as `x*x'` meant?"


def _is_zero_or_one(labels: Constant) -> bool:
    """Or the negative of that."""
    return not labels.is_sparse and labels.ranged(lambda *ends: ends in ((0, 1), (-1, 0))) and is_whole(labels.data)


def _anywhere(node: Expr) -> Iterator[str]:
    if isinstance(node, AlongAxis):
        along = node.args[0].shape.rows if node.dim == 1 else node.args[0].shape.cols
        if along.key is not None and not along.is_rising:
            yield f"`{node.called}` runs along keys that are not in rising order; sort the table, or give `over=`"
    if isinstance(node, Product):
        yield from _partly_shared(node.args[0].shape.cols, node.args[1].shape.rows)
    if isinstance(node, Sum | Times) and not node.shape.is_vector:
        for first, second in combinations(node.args[:_MOST_TERMS], 2):
            yield from _partly_shared(first.shape.cols, second.shape.cols)
        for arg in node.args:
            if (
                isinstance(arg, Constant)
                and arg.provenance.may_be_row
                and node.dims[1] == node.dims[2] == arg.shape.size
            ):
                yield (
                    f"`{arg.name}` is a column here, so its entry i meets row i of a square matrix; "
                    f"write `{arg.name}'` for columns, or declare it"
                )


def _partly_shared(first: Axis, second: Axis) -> Iterator[str]:
    if first.names is None or second.names is None or first.size != second.size or are_of_one_table(first, second):
        return
    ours, theirs = set(first.names) - {""}, set(second.names) - {""}
    both_named = (first.names != "") & (second.names != "")
    if ours & theirs and (both_named & (first.names != second.names)).any():
        yield f"columns are matched by position, but their names differ in part: {listing(sorted(ours ^ theirs))}"
