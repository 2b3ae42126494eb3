"""The logarithm of a linear function of positive values is stated in their logarithms, by the function's matrix."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.exponential import Log, LogSumExp
from cvxc.atoms.linear import Reshape, flattened
from cvxc.atoms.risk_sets import LogOfSums
from cvxc.linalg.arrays import Ints, Sparse
from cvxc.model.evaluate import Columns, substitute
from cvxc.model.nodes.complex import VariablePart
from cvxc.model.nodes.expression import Expr, constant
from cvxc.model.nodes.gather import blocks, rows_at, transpose
from cvxc.model.nodes.variable import Variable
from cvxc.model.walk import post_order


def linear_parts(node: Expr) -> Sequence[Expr]:
    return node.args if node.is_linear and not isinstance(node, VariablePart) else ()


def leaves_of(x: Expr) -> list[Expr]:
    """The variables and nonlinear nodes of which x is an affine function."""
    nodes = post_order([x], linear_parts)
    return [node for node in nodes if isinstance(node, Variable | VariablePart) or not node.is_linear]


def coefficients(x: Expr) -> Sparse:
    """A row for each entry of x. There is a column for each entry of its leaves, and a last one for the constant."""
    stand_ins: dict[Expr, Expr] = {leaf: Variable("", leaf.shape, loop=leaf.loop) for leaf in leaves_of(x)}
    columns = Columns([one for one in stand_ins.values() if isinstance(one, Variable)])
    ((A, b),) = columns.maps([substitute(x, stand_ins, linear_parts)])
    matrix = sp.hstack([A.explicit().to_sparse(), sp.csr_array(b[:, None])], format="csr")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def log_of_combination(matrix: Sparse, logs: Sequence[Expr], like: Expr) -> Expr:
    """From positive `coefficients`, at least one in each row, and the logarithms of the leaves."""
    parts: list[Expr | float] = [*map(flattened, logs), *[0.0] * (matrix.shape[1] - 1 in matrix.indices)]
    exponents = picked(blocks([[one] for one in parts]) if len(parts) > 1 else flattened(logs[0]), matrix.indices)
    if (matrix.data != 1).any():
        exponents += Log.of(constant(matrix.data if np.ptp(matrix.data) else matrix.data[:1]))
    return log_of_sums(exponents, np.repeat(np.arange(like.size), np.diff(matrix.indptr)), matrix.indices, like)


def picked(vector: Expr, positions: Ints) -> Expr:
    return vector if np.array_equal(positions, np.arange(vector.size)) else rows_at(vector, positions)


def log_of_sums(exponents: Expr, groups: Ints, items: Ints, like: Expr) -> Expr:
    if like.loop or 1 < like.size < len(groups):
        return LogOfSums(exponents, groups, items, like)
    return LogSumExp(exponents) if like.size < len(groups) else unflattened(exponents, like)


def unflattened(vector: Expr, like: Expr) -> Expr:
    """The inverse of `flattened`, outside loops."""
    rows, cols = like.shape.dims
    return vector if cols == 1 else transpose(Reshape(vector, rows=cols, cols=rows))
