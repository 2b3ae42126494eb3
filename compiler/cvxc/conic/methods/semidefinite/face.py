"""Facial reduction of the multipliers, where single variables show the face.

A variable without a cost whose matrix A is semidefinite asks for tr(AZ) = 0, and so for AZ = 0, as e'Ze = 0 does in
graph partitioning. Then no Z is definite, and an interior-point method stalls near 1e-5 while that variable runs off.
So the variable is left out, Z is held to the null space of A, and the variable gets its value at the end.
"""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.methods.semidefinite.inequality import Inequality
from cvxc.linalg.arrays import Floats

_NULL = 1e-12  # An eigenvalue of this share of the trace is rounding.
_LENGTHS = np.geomspace(1e-6, 1e12, 128)  # Seven Cholesky factors find the variable among these to within 40%.


class Face:
    def __init__(self, problem: Inequality, cone: Semidefinite, rows: slice) -> None:
        self.cone, self.rows, A = cone, rows, problem.A[rows].tocsc()
        traces, squares = cone.never_negative() @ A, cone.entries[2] @ (A * A)
        # A semidefinite matrix has a norm of at most its trace, which rules out most columns at little cost.
        is_possible = (
            (problem.c == 0)
            & (np.diff(A.indptr) == np.bincount(problem.A.indices, minlength=len(traces)))
            & (traces != 0)
        )
        self.direction = np.zeros(len(problem.c))  # Along it the matrix grows by every such variable.
        for column in np.flatnonzero(is_possible & (squares <= (1 + _NULL) * traces**2)):
            M = A[:, [column]].toarray().take(cone.places) / traces[column]
            if np.linalg.eigvalsh(M[np.ix_(used := M.any(axis=0), used)])[0] > -_NULL:
                self.direction[column] = 1 / traces[column]
        self._growth, self.null = A @ self.direction, np.empty((cone.side, 0))
        if self.direction.any():
            values, vectors = np.linalg.eigh(self._growth.take(cone.places))
            self.null = vectors[:, values > _NULL * values.sum()]

    def step(self, slack: Floats, share: float, most: float) -> Floats:
        """Nearly the least step after which the matrix misses its cone by this share of its diagonal, or of `most`."""

        def suffices(length: float) -> bool:
            grown = slack + length * self._growth
            return self.cone.factors(grown + share * self.cone.never_negative() * grown.clip(0, most)) is not None

        lengths = np.abs(slack).max() * _LENGTHS
        step: Floats = self.direction * (
            lengths[bisect_left(lengths[:-1], True, key=suffices)] if self.null.size else 0
        )
        return step
