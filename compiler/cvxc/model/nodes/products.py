"""A product with a constant is a Kronecker matrix that acts on the entries of the other factor."""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse as sp

from cvxc.base import limits
from cvxc.base.diagnostics import Span
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Floats, Sparse, is_sparse
from cvxc.linalg.kronecker import implicit_product
from cvxc.linalg.matrix import SMALL

Dims = tuple[int, int, int]
_WORTH_KEEPING = 100_000  # A smaller product is written out in a millisecond, and then suits every method.


def map_of_vector(factor: Floats | Sparse, result: Dims, on_left: bool) -> Floats | Sparse:
    """For one vector at all iterations. The constant is the map, so dense data stays dense."""
    data = _inner_axis_last(factor, on_left)
    return data if is_sparse(data) else data.reshape(math.prod(result), data.shape[-1])


def implicit_map(factor: Floats | Sparse, operand: Affine, copies: int) -> Affine | None:
    if is_sparse(factor) or factor.size * copies < _WORTH_KEEPING:
        return None
    A = implicit_product(factor[0], operand.A, copies)
    return None if A is None else Affine(A, (factor[0] @ operand.b.reshape(-1, copies)).ravel())


def map_of_matrix(factor: Floats | Sparse, operand: Dims, result: Dims, on_left: bool, span: Span | None) -> Sparse:
    data = _inner_axis_last(factor, on_left)
    if is_sparse(data):
        return _repeat(data, result, on_left, span)
    is_large = math.prod(result) * data.shape[-1] > SMALL
    if len(data) == 1 and is_large and 2 * np.count_nonzero(data) < data.size:
        return _repeat(data[0], result, on_left, span)
    return _row_by_row(data, operand, result, on_left, span)


def _inner_axis_last(factor: Floats | Sparse, on_left: bool) -> Floats | Sparse:
    if on_left:
        return factor
    return factor.T if is_sparse(factor) else factor.swapaxes(1, 2)


def _repeat(data: Floats | Sparse, result: Dims, on_left: bool, span: Span | None) -> Sparse:
    """One matrix for all iterations, as a Kronecker product that leaves out its zeros."""
    iterations, rows, cols = result
    copies = cols if on_left else rows
    matrix, identity = sp.csr_array(data), sp.eye_array(copies)
    limits.ENTRIES.check(iterations * copies * matrix.nnz, span)
    each = sp.kron(matrix, identity, "csr") if on_left else sp.kron(identity, matrix, "csr")
    return sp.kron(sp.eye_array(iterations), each, "csr")


def _row_by_row(data: Floats, operand: Dims, result: Dims, on_left: bool, span: Span | None) -> Sparse:
    """Each entry of the result picks one entry of the operand for each step along the inner axis."""
    size, inner = math.prod(result), data.shape[-1]
    limits.ENTRIES.check(size * inner, span)
    numbers = np.arange(math.prod(operand), dtype=np.int32).reshape(operand)
    if on_left:
        weights, picks = data[:, :, None], numbers.swapaxes(1, 2)[:, None]
    else:
        weights, picks = data[:, None], numbers[:, :, None]
    shape = (*result, inner)
    weights, picks = np.broadcast_to(weights, shape).ravel(), np.broadcast_to(picks, shape).ravel()
    starts = np.arange(size + 1, dtype=np.int32) * inner
    return sp.csr_array((weights, picks, starts), shape=(size, numbers.size))
