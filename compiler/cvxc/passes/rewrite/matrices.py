"""These rules recognise convex and concave functions of an inverse, a matrix root or a determinant."""

from __future__ import annotations

import numpy as np

from cvxc.atoms.data.matrices import Determinant, Inverse, MatrixRoot
from cvxc.atoms.exponential import Log
from cvxc.atoms.linear import Dot, Trace
from cvxc.atoms.power import LowPower, power
from cvxc.atoms.spectral import DeterminantRoot, LogDeterminant, MatrixFraction, TraceOfInverse, TraceOfRoot
from cvxc.model import definite
from cvxc.model.nodes.expression import Constant, Expr, fold_constants
from cvxc.passes.rewrite.patterns import factors, is_positive, times
from cvxc.passes.rewrite.rewriter import Rewriter


def trace_of_matrix_function(node: Trace | Dot, rewriter: Rewriter) -> Expr | None:
    """Matches trace(inv(M)), trace(C*inv(M)) and trace(sqrtm(M))."""
    parts = factors(node.operands[0])
    factor, function = parts.factor, parts.single
    if not isinstance(function, Inverse | MatrixRoot) or not node.is_linear:
        return None
    if factor is not None and not factor.shape.is_scalar:
        return None
    matrix = function.args[0]
    if isinstance(node, Trace):
        return times(factor, TraceOfInverse(matrix) if isinstance(function, Inverse) else TraceOfRoot(matrix))
    if isinstance(function, Inverse) and _has_root(node.factor):
        return times(factor, MatrixFraction(MatrixRoot.of(node.factor), matrix))
    return None


def _has_root(weights: Constant) -> bool:
    if weights.loop or not np.allclose(weights.array, weights.array.T, rtol=definite.TOLERANCE, atol=0):
        return False
    return definite.is_semidefinite(weights.matrix)


def function_of_determinant(node: Expr, rewriter: Rewriter | None = None) -> Expr | None:
    """Matches log(det(M)), and det(M)^(1/n) with n at least the side of M."""
    factor, above, below = factors(node.args[0])
    if below or len(above) != 1 or not isinstance(above[0], Determinant) or not is_positive(factor):
        return None
    matrix, sign = above[0].args[0], 1.0
    if isinstance(matrix, Inverse):
        matrix, sign = matrix.args[0], -1.0
    if isinstance(node, Log):
        return sign * LogDeterminant(matrix) + Log.of(factor) if factor else sign * LogDeterminant(matrix)
    p = node.p if isinstance(node, LowPower) else 0.5
    outer = round(sign * p * matrix.shape.rows.size, 12)  # The rounding of 1/n must not leave n·(1/n) beside 1.
    if outer > 1:
        return None
    scale = None if factor is None else fold_constants(power(factor, p))
    return times(scale, power(DeterminantRoot(matrix), outer))
