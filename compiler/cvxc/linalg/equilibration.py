"""Ruiz equilibration of a KKT matrix [H, E'; E, 0], in the Euclidean norm."""

from __future__ import annotations

import numpy as np

from cvxc.linalg.arrays import TINY, Floats, Sparse, finite

_SWEEPS = 3  # Each sweep about halves the imbalance in digits, and the solve that follows is refined.
_ROUNDS = 3  # A condition number is read off a balanced matrix, so there the units must be all but gone.


def inverse_roots(squares: Floats) -> Floats:
    """1/√squares, and 1 for an empty row or column."""
    return 1 / np.sqrt(np.where(squares > 0, squares, 1))


def equilibrate(curvatures: Floats, squares: Floats | Sparse, columns: Floats) -> tuple[Floats, Floats]:
    """Scales for the rows and columns of E, from H's diagonal, E's squared entries and a first guess of `columns`."""
    rows: Floats = np.ones(squares.shape[0])
    transposed = squares.T
    for _ in range(_SWEEPS):
        rows = inverse_roots(squares @ columns**2)
        columns = inverse_roots(np.maximum(transposed @ rows**2, curvatures))
    return rows, columns


def balanced(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """A dense matrix with columns of unit length and rows of like lengths, and the scales of its rows and columns."""
    squares = (matrix / (np.abs(matrix).max(initial=0) or 1.0)) ** 2
    columns = inverse_roots(squares.sum(axis=0))
    for _ in range(_ROUNDS):
        rows, columns = equilibrate(np.zeros(len(columns)), squares, columns)
    scaled = rows[:, None] * matrix
    columns = inverse_roots((scaled**2).sum(axis=0))
    return finite(scaled * columns), rows, columns


def kkt_units(curvatures: Floats, E: Floats | Sparse, x: Floats, y: Floats) -> Floats:
    """Scales for the columns and then the rows, for a solution of about the size of x and y."""
    if not E.shape[0]:
        return inverse_roots(curvatures)
    squares = E**2
    rows, columns = equilibrate(curvatures, squares, inverse_roots(curvatures))
    if x.any() and y.any():  # Without curvature x and y could trade any factor, so they are made alike.
        trade = np.sqrt(np.abs(x / columns).max() / np.abs(y / rows).max())
        columns = np.minimum(columns * trade, 1 / np.sqrt(curvatures).clip(min=TINY))
    rows, columns = equilibrate(curvatures, squares, columns)
    return np.concatenate([columns, rows])
