"""Each cone's part of a Newton step in the HKM direction, of Helmberg, Kojima, Monteiro and others.

With a slack S and a multiplier Z, a change D in S changes Z by −Z·D·S⁻¹, made symmetric. So the Schur complement has
the entries tr(Aᵢ·Z·Aⱼ·S⁻¹). Vectors hold a cone's members as `Semidefinite` orders and counts them.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import scipy.sparse as sp

from cvxc.conic.functions.cones import NONNEGATIVE
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.linalg.arrays import Floats, Ints, Sparse

_AT_ONCE = 2**16  # Temporary arrays of this many numbers stay in the processor's cache.
_FULL = 12  # BLAS multiplies by a whole matrix in the time that a sparse product takes for one entry in so many.
_LANCZOS_SIDE = 150  # From this side on, a few products find the least eigenvalue sooner than LAPACK does.


class Scalars:
    """All the nonnegative rows, as one diagonal matrix."""

    def __init__(self, A: Sparse, rows: Ints) -> None:
        self.A, self.rows, self.identity = A, rows, np.ones(len(rows))

    def move_to(self, s: Floats, z: Floats) -> None:
        self._s, self._z, self.inverse = s, z, 1 / s

    def product(self, ds: Floats, dz: Floats | None = None) -> Floats:
        return (self._z if dz is None else dz) * ds * self.inverse

    def rooms(self, ds: Floats, dz: Floats) -> tuple[float, float]:
        return NONNEGATIVE.room(self._s, ds), NONNEGATIVE.room(self._z, dz)

    def add_to(self, complement: Floats) -> None:
        complement += (self.A.T @ sp.diags_array(self._z * self.inverse) @ self.A).toarray()


def split_columns(side: int, A: Sparse) -> tuple[Ints, int, float]:
    """The used columns from the sparsest on, how many of them are best gathered, and the seconds for a complement.

    A sparse column's part is gathered entry by entry from Z ⊗ S⁻¹. Each other column is multiplied out as a matrix.
    """
    counts = np.bincount(A.indices, minlength=A.shape[1])
    order = np.argsort(counts, kind="stable")[len(counts) - np.count_nonzero(counts) :]
    entries = np.append(0, np.cumsum(counts[order]))
    members = entries.clip(max=np.count_nonzero(np.diff(A.indptr)))
    each = 4e-11 * side**3 + 8e-9 * side**2 + 5e-10 * min(A.nnz, A.shape[0] * A.shape[1] / _FULL)
    seconds = members * (1e-8 * members + 1e-9 * entries) + each * np.arange(len(order), -1, -1)
    return order, int(seconds.argmin()), float(seconds.min())


class MatrixCone:
    """One semidefinite cone. On the orthonormal columns of `null`, Z is held at zero and S is not looked at."""

    def __init__(self, cone: Semidefinite, A: Sparse, rows: slice, null: Floats) -> None:
        self.cone, self.rows, self._null = cone, rows, null
        self.identity = self._multipliers(self._on_face(np.eye(cone.side)))
        self._columns, self._few, _ = split_columns(cone.side, A)
        A = A[:, self._columns]
        self._members = np.flatnonzero(np.diff(A[:, : self._few].indptr))
        self._halves = (sp.diags_array(cone.entries[2] / 2) @ A[:, : self._few])[self._members].T.tocsr()
        self._stacked = _stored(A[:, self._few :][cone.places.ravel()].T.reshape(-1, cone.side))
        self._transposed = _stored(A.T)

    def _on_face(self, M: Floats) -> Floats:
        if (N := self._null).size:
            left, right = N.T @ M, M @ N
            M -= np.hstack([N, right - N @ (left @ N)]) @ np.vstack([left, N.T])
        return M

    def _matrix(self, members: Floats) -> Floats:
        return self._on_face(members.take(self.cone.places))

    def _multipliers(self, matrices: Floats) -> Floats:
        """The members of the symmetric part of each matrix."""
        (i, j, counts), side = self.cone.entries, self.cone.side
        flat = (matrices + matrices.swapaxes(-1, -2)).reshape(*matrices.shape[:-2], -1)
        return flat.take(j * side + i, axis=-1) * (counts / 2)

    def move_to(self, s: Floats, z: Floats) -> None:
        from scipy.linalg import cholesky
        from scipy.linalg.lapack import dtrtri

        S, self._Z, off_face = self._matrix(s), self._matrix(z / self.cone.entries[2]), self._null @ self._null.T
        factors = [cholesky((M + M.trace() / len(M) * off_face).T, check_finite=False) for M in (S, self._Z)]
        self._root, self._whitening = factors[1], [dtrtri(one)[0] for one in factors]
        self._inverse = self._on_face(self._whitening[0] @ self._whitening[0].T)
        self.inverse = self._multipliers(self._inverse)

    def product(self, ds: Floats, dz: Floats | None = None) -> Floats:
        """Z·dS·S⁻¹ or dZ·dS·S⁻¹. It is taken by factors, since a matrix's rounding would swamp its weak directions."""
        from scipy.linalg.blas import dtrmm

        R, W = self._root, self._whitening[0]
        half = dtrmm(1.0, W, self._matrix(ds).T, side=1, overwrite_b=1)
        if dz is None:
            half = dtrmm(1.0, R, dtrmm(1.0, R, half, overwrite_b=1), trans_a=1, overwrite_b=1)
        else:
            half = (half.T @ self._matrix(dz / self.cone.entries[2])).T
        return self._multipliers(self._on_face(dtrmm(1.0, W, half, side=1, trans_a=1, overwrite_b=1).T))

    def rooms(self, ds: Floats, dz: Floats) -> tuple[float, float]:
        """How many times each change takes its matrix to the edge of the cone."""
        changes = self._matrix(ds), self._matrix(dz / self.cone.entries[2])
        primal, dual = (_least_eigenvalue(W, D) for W, D in zip(self._whitening, changes, strict=True))
        return -1 / primal if primal < 0 else np.inf, -1 / dual if dual < 0 else np.inf

    def add_to(self, complement: Floats) -> None:
        side, Z, inverse, few = self.cone.side, self._Z, self._inverse, self._few
        part, (i, j) = np.empty((len(self._columns),) * 2), (index[self._members] for index in self.cone.entries[:2])
        Zi, Zj, Si, Sj = (M.take(index, axis=1) for M in (Z, inverse) for index in (i, j))
        half = np.empty((len(i), few))
        for at in range(0, len(i), step := _AT_ONCE // (len(i) + 1) + 1):
            p, q = i[at : at + step], j[at : at + step]
            kronecker = Zi[p] * Sj[q] + Zj[q] * Si[p] + Zj[p] * Si[q] + Zi[q] * Sj[p]
            half[at : at + step] = (self._halves @ kronecker.T).T
        part[:few, :few] = self._halves @ half
        for at in range(few, len(part), step := 4 * _AT_ONCE // side**2 + 1):
            end = min(at + step, len(part))
            products = (self._stacked[(at - few) * side : (end - few) * side] @ inverse).reshape(-1, side, side)
            entries = self._transposed[:end] @ self._multipliers(Z @ products).T
            part[:end, at:end], part[at:end, :end] = entries, entries.T
        complement[np.ix_(self._columns, self._columns)] += part


def _stored(A: Sparse) -> Floats | Sparse:
    return A.toarray() if _FULL * A.nnz > A.shape[0] * A.shape[1] else A.tocsr()


def _least_eigenvalue(W: Floats, D: Floats) -> float:
    """That of W'DW."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    if len(D) >= _LANCZOS_SIDE and np.isfinite(D).all():
        # The shift makes the tolerance a share of a whole step, also where the eigenvalue is near zero.
        shifted, start = (
            LinearOperator(D.shape, lambda v: W.T @ (D @ (W @ v)) - v, dtype=float),
            np.sin(np.arange(len(D)) + 1),
        )
        with suppress(ArpackError):
            return 1 + float(eigsh(shifted, 1, which="SA", v0=start, ncv=12, maxiter=30, tol=5e-3)[0][0])
    return float(np.linalg.eigvalsh(W.T @ D @ W)[0])
