"""Tall blocks as small ones: a sum of squares depends on its rows only through their Gram matrix."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from cvxc.conic.cones import Rotated, SecondOrder
from cvxc.conic.program import SQUARED, Block, Program, Smooth, Squared, Transformed
from cvxc.linalg.arrays import EPSILON, TINY, Array, Sparse, as_dense, how_many, is_sparse
from cvxc.linalg.matrix import SMALL, Affine, Matrix, add, embedded

_WIDEST = 5000  # columns of a Gram matrix
_WIDEST_FACTOR = 1000  # columns of a QR factor
_WIDEST_ROOT = 400  # the same, if a quadratic form must be factored too
_WELL_CONDITIONED = 1e-5  # the least pivot of a Cholesky factor with unit diagonal, for the Gram matrix to be used
_ROWS_AT_ONCE = 20_000


def is_compressible(A: Matrix) -> bool:
    rows, columns = A.shape[0], len(A.used_columns)
    is_full = columns <= 300 or columns**2 <= 10 * A.entries
    return columns**2 <= SMALL or (columns <= min(_WIDEST, 2 * rows) and is_full)


def is_well_conditioned(gram: Array) -> bool:
    roots = np.sqrt(gram.diagonal())
    live = np.flatnonzero(roots)
    try:
        return bool((np.linalg.cholesky(gram[live][:, live]).diagonal() > _WELL_CONDITIONED * roots[live]).all())
    except np.linalg.LinAlgError:
        return False


def triangular_factor(A: Matrix, weights: Array) -> Matrix:
    """R with R'R = A'·diag(weights)·A, by QR, a few rows at a time."""
    used = A.used_columns
    factor: Array = np.empty((0, len(used)))
    for at in range(0, A.shape[0], _ROWS_AT_ONCE):
        rows = np.arange(at, min(at + _ROWS_AT_ONCE, A.shape[0]))
        factor = np.linalg.qr(np.vstack([factor, np.sqrt(weights[rows, None]) * A.take(rows).to_dense(used)]), "r")
    return Matrix((len(factor), A.shape[1]), factor, used)


def _root(matrix: Array) -> Array:
    """F with F'F equal to a positive semidefinite matrix, less the eigenvalues that are only rounding."""
    units = np.sqrt(matrix.diagonal().clip(min=TINY))
    values, vectors = np.linalg.eigh(matrix / units / units[:, None])
    live = values > 8 * EPSILON * values[-1]
    return (vectors[:, live] * np.sqrt(values[live])).T * units


def compressed_cone(program: Program) -> Transformed | None:
    """With the rows under the norm of one tall second-order cone replaced by a triangular factor of them."""
    for number, (block, rows) in enumerate(program.parts):
        cone, count = block.function, len(block.b)
        if isinstance(cone, SecondOrder | Rotated) and cone.width == count > 2 * len(block.A.used_columns) + 50:
            heads = 2 if isinstance(cone, Rotated) else 1
            whole = Affine(block.A, block.b)
            tail = whole.take(np.arange(heads, count))
            if is_compressible(tail.A):
                return _with_factor(program, number, rows, whole.take(np.arange(heads)), tail)
    return None


def _with_factor(program: Program, number: int, rows: slice, head: Affine, tail: Affine) -> Transformed:
    width, ones = program.columns, np.ones(len(tail.b))
    extended = add([tail.A.widened(width + 1), Matrix((len(ones), width + 1), tail.b[:, None], np.array([width]))])
    used, gram = extended.used_columns, extended.gram(ones)
    live = gram.diagonal() > 0
    if is_well_conditioned(gram):
        factor = np.zeros((how_many(live), len(used)))
        factor[:, live] = np.linalg.cholesky(gram[live][:, live]).T
    else:
        factor = triangular_factor(extended, ones).dense
    A, b = Affine.stack([head, Affine(Matrix((len(factor), width), factor[:, :-1], used[:-1]), factor[:, -1])])
    blocks = list(program.blocks)
    blocks[number] = Block(replace(blocks[number].function, width=len(b)), A.settled(), b)  # type: ignore[type-var]
    start, stop, units = rows.start + len(head.b), rows.start + len(b), np.sqrt(np.where(live, gram.diagonal(), 1))

    def back(x: Array, y: Array, costs: float) -> tuple[Array, Array]:
        """The tail is Q·factor, and its multipliers are Q times those of the factor."""
        weights = np.bincount(used, np.linalg.lstsq(factor / units, y[start:stop], 1e-13)[0] / units, width + 1)
        return x, np.concatenate([y[:start], extended @ weights, y[stop:]])

    what = f"compressed a norm of {len(ones):,} rows to {len(factor):,}"
    return Transformed(replace(program, blocks=tuple(blocks)), back, what)


class QuadraticModel:
    """Builds a program's second-order models, in which its smooth terms are one small quadratic."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._rest = Program(
            program.c, tuple(block for block in program.blocks if not isinstance(block.function, Smooth))
        )
        self._squares: tuple[Array | Sparse, list[tuple[Matrix, Array]]] | None = None
        self.is_exact = all(isinstance(function, Squared) for function, _, _ in program.smooth_terms())
        self._last: dict[Block, tuple[Array, Array]] = {}  # curvatures, and their Gram matrix
        self.compressed = 0  # rows that no longer reach the solver

    def at(self, x: Array, slopes: Array, curvatures: Array) -> Program:
        """The model at x. Its first rows are the program's rows that are not smooth."""
        if not self.is_exact or self._squares is None:
            self._squares = self._curvature(curvatures)
        P, squares = self._squares
        blocks = [Block(SQUARED, A, -(A @ x), weights) for A, weights in squares]
        cost = self._program.gradient(x) + self._program.adjoint(slopes)
        if blocks:
            return Program(cost, (*self._rest.blocks, *blocks), P, centre=x)
        self._rest = self._rest.with_objective(cost, P, x)
        return self._rest

    def _gram(self, block: Block, curvatures: Array) -> Array:
        """By an update, if few rows have moved to another piece of a piecewise quadratic."""
        before, gram = self._last.get(block, (0, None))
        change = curvatures - before
        if gram is not None and block.A.entries > SMALL and 3 * how_many(change) < how_many(curvatures):
            gram = gram + block.A.gram(change.clip(min=0)) - block.A.gram(-change.clip(max=0))
        else:
            gram = None
        if gram is None or (gram.diagonal() < 1e-3 * self._last[block][1].diagonal()).any():  # too much has cancelled
            gram = block.A.gram(curvatures)
        self._last[block] = curvatures, gram
        return gram

    def _curvature(self, curvatures: Array) -> tuple[Array | Sparse, list[tuple[Matrix, Array]]]:
        program, width = self._program, self._program.columns
        parts, diagonal, squares, grams = [] if program.P is None else [program.P], np.zeros(width), [], []
        self.compressed = 0
        for function, block, rows in program.smooth_terms():
            columns, values = block.A.singletons
            if columns.min() >= 0:
                diagonal += np.bincount(columns, curvatures[rows] * values**2, width)
            elif is_compressible(block.A):
                gram = 2 * block.gram if isinstance(function, Squared) else self._gram(block, curvatures[rows])
                grams.append((block, gram))
                self.compressed += len(block.b)
            elif len(live := np.flatnonzero(curvatures[rows])):
                squares.append((block.take(live).A, curvatures[rows][live] / 2))
        if self.is_exact and not squares and grams and width <= (_WIDEST_ROOT if parts else _WIDEST_FACTOR):
            rest = sum(map(as_dense, parts), np.diag(diagonal))
            if not is_well_conditioned(
                sum((as_dense(embedded(gram, one.A.used_columns, width)) for one, gram in grams), rest)
            ):
                factors = [triangular_factor(block.A, block.weights) for block, _ in grams]
                factors += [Matrix.of(_root(rest / 2))] if rest.any() else []
                return None, [(factor, np.ones(factor.shape[0])) for factor in factors]
        parts += [embedded(gram, block.A.used_columns, width) for block, gram in grams]
        if diagonal.any():
            is_dense = width**2 <= SMALL or not all(map(is_sparse, parts))
            parts.append(np.diag(diagonal) if is_dense else sp.diags_array(diagonal, format="csr"))
        return sum(parts[1:], parts[0]) if parts else None, squares
