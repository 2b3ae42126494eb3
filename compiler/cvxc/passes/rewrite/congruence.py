"""A function of a badly conditioned matrix M is stated as one of T'MT, in a basis where a typical M is the identity.

The matrix X'·diag(w)·X of a design in raw units has lost its small eigenvalues as soon as its products are rounded.
So T comes from the QR factors of X itself, and goes into X before any product is formed.
"""

from __future__ import annotations

import numpy as np

from cvxc.atoms.linear import Sandwich
from cvxc.atoms.spectral import (
    DeterminantRoot,
    LambdaMin,
    LeastGeneralisedEigenvalue,
    LogDeterminant,
    MatrixFraction,
    TraceOfInverse,
)
from cvxc.linalg.arrays import EPSILON, Floats
from cvxc.linalg.extended import accurate_product
from cvxc.linalg.factorisations import triangular_factor
from cvxc.linalg.matrix import Matrix
from cvxc.model.evaluate import evaluate, variables_in
from cvxc.model.nodes.expression import Expr, Sum, Times, constant, fold_constants
from cvxc.model.nodes.gather import transpose
from cvxc.passes.rewrite.rewriter import Rewriter

# Clarabel's answers in the raw basis are right until a factor's condition number is about this.
_WORST_CONDITION = 1e3
_LARGEST_SIDE = 60  # A congruence fills a sparse matrix in, and a larger dense one takes Clarabel minutes.

MatrixFunction = LogDeterminant | DeterminantRoot | TraceOfInverse | MatrixFraction | LambdaMin


def in_a_good_basis(node: MatrixFunction, rewriter: Rewriter) -> Expr | None:
    matrix = node.args[-1]
    if node.loop or not matrix.is_affine or not 1 < matrix.shape.rows.size <= _LARGEST_SIDE:
        return None
    if (R := _typical_factor(matrix)) is None or not np.isfinite(R).all() or np.linalg.cond(R) < _WORST_CONDITION:
        return None
    T = np.triu(np.linalg.inv(R))
    whitened, logarithm = _congruent(matrix, T), 2 * float(np.log(np.abs(T.diagonal())).sum())
    if isinstance(node, LogDeterminant):
        return LogDeterminant(whitened) - logarithm
    if isinstance(node, DeterminantRoot):
        return float(np.exp(-logarithm / len(T))) * DeterminantRoot(whitened)
    if isinstance(node, LambdaMin):
        scale = float(np.linalg.norm(T, 2))
        return LeastGeneralisedEigenvalue(whitened, constant(T / scale)) * scale**-2
    if isinstance(node, TraceOfInverse):
        return MatrixFraction(constant(T.T), whitened)
    return MatrixFraction(fold_constants(constant(T.T) @ node.args[0]), whitened)


def _typical_factor(matrix: Expr) -> Floats | None:
    """R with R'R the matrix's value at weights of one, if that is definite and the weights are no matrix."""
    if _is_design(matrix):
        assert isinstance(matrix, Sandwich)
        R: Floats = triangular_factor(Matrix.of(matrix.right.array), np.ones(matrix.args[1].size)).dense
        lengths = np.linalg.norm(R, axis=0)
        return R if R.shape == matrix.shape.dims and (np.abs(R.diagonal()) > 100 * EPSILON * lengths).all() else None
    if isinstance(matrix, Times) and matrix.factor.shape.is_scalar:
        return _typical_factor(matrix.operands[0])
    variables = variables_in([matrix])
    if any(1 not in one.shape.dims or one.loop for one in variables):
        return None
    value = evaluate([matrix], {one: np.ones((1, *one.shape.dims)) for one in variables})[0][0]
    try:
        R = np.linalg.cholesky(value).T
    except np.linalg.LinAlgError:
        return None
    # A factor that is nearly all rounding would find the product as badly conditioned as before.
    return R if (R.diagonal() ** 2 > 1000 * EPSILON * value.diagonal()).all() else None


def _is_design(matrix: Expr) -> bool:
    return isinstance(matrix, Sandwich) and np.array_equal(matrix.left.array.T, matrix.right.array)


def _congruent(matrix: Expr, T: Floats) -> Expr:
    if isinstance(matrix, Sandwich) and _is_design(matrix):
        X = accurate_product(matrix.right.array, T)
        return Sandwich(constant(X.T), matrix.args[1], constant(X))
    if isinstance(matrix, Sum) and all(one.shape.dims == matrix.shape.dims for one in matrix.args):
        return Sum([_congruent(one, T) for one in matrix.args], matrix.signs)
    if isinstance(matrix, Times) and matrix.factor.shape.is_scalar:
        return matrix.with_args([one if one is matrix.factor else _congruent(one, T) for one in matrix.args])
    product = fold_constants(fold_constants(constant(T.T) @ matrix) @ constant(T))
    return fold_constants(fold_constants(product + fold_constants(transpose(product))) / 2)
