"""The size of Clarabel's factor is estimated beforehand: it chooses two settings, and a lack of memory aborts."""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse as sp

from cvxc.base.memory import available
from cvxc.conic.backend.standard_form import ConeProgram
from cvxc.conic.cones import Semidefinite
from cvxc.linalg.arrays import Array
from cvxc.linalg.factorisations import fill_bound

_BYTES = 52  # Measured at sides 40 to 60, for each entry of the dense block that couples a cone's members.
_BYTES_AN_ENTRY, _BYTES_A_ROW, _BYTES_OF_FILL = 200, 600, 16  # Measured on sparse LPs, and rounded up.
_SMALL_SIDE = 40  # Whole, a cone of this side takes 30 ms an iteration.
_LARGE_MESH = 50_000  # Below this side, Clarabel chooses QDLDL for a mesh by itself.
_SURELY_FITS = 2**28  # Below this, asking the system would cost a small solve more than it could save.


def shortfall(program: ConeProgram, decomposed: bool) -> tuple[float, float] | None:
    """The bytes that a solve needs and the bytes that are free, if it does not fit."""
    cones = [(cone, rows) for cone, rows in program.parts() if isinstance(cone, Semidefinite)]
    needed = float(sum(_BYTES * cone.dimension * (rows.stop - rows.start) for cone, rows in cones))
    if needed < _SURELY_FITS or needed < (free := available()):
        return None
    if decomposed:
        used = (np.bincount(program.A.indices, minlength=len(program.b)) > 0) | (program.b != 0)
        needed = sum(
            _decomposed(cone, pattern) for cone, rows in cones for pattern in used[rows].reshape(-1, cone.dimension)
        )
    return None if needed < free else (needed, free)


def is_worth_decomposing(program: ConeProgram) -> bool:
    """A small cone that is partly full falls into overlapping cliques, which together cost more than it does."""
    cones = [(cone, rows) for cone, rows in program.parts() if isinstance(cone, Semidefinite)]
    used = (np.bincount(program.A.indices, minlength=len(program.b)) > 0) | (program.b != 0) if cones else program.b
    return any(cone.side > _SMALL_SIDE or 3 * used[rows].mean() < 1 for cone, rows in cones)


def surely_fits(program: ConeProgram) -> bool:
    """Whether the factor of its KKT matrix does. Only Clarabel's own ordering could tell that it does not."""
    (rows, columns), entries = program.A.shape, program.A.nnz + program.P.nnz
    own = _BYTES_AN_ENTRY * entries + _BYTES_A_ROW * (rows + columns)
    if own + _BYTES_OF_FILL * (rows + columns) ** 2 / 2 < _SURELY_FITS:
        return True
    room = (available() / 2 - own) / _BYTES_OF_FILL
    if room < 0 or room > (rows + columns) ** 2 / 2:
        return bool(room > 0)
    return bool(room > _fill(program))


def is_a_flat_mesh(program: ConeProgram) -> bool:
    """Its factor has many small dense blocks. On a 200 × 200 image, QDLDL halves Clarabel's time."""
    side = sum(program.A.shape)
    is_thin = program.A.nnz + program.P.nnz < 3 * side and all(cone.dimension <= 4 for cone, _ in program.cones)
    return side > _LARGE_MESH and is_thin and _fill(program) < 3 * side**1.5


def _fill(program: ConeProgram) -> float:
    return fill_bound(sp.block_array([[program.P + program.P.T, program.A.T], [program.A, None]], format="csr"))


def _decomposed(cone: Semidefinite, pattern: Array) -> float:
    """By the cliques of a minimum-degree ordering, doubled since Clarabel's own ordering differs."""
    from scipy.sparse.linalg import splu

    whole = float(_BYTES * cone.dimension**2)
    if 3 * pattern.sum() > cone.dimension:  # So dense a pattern fills in to nearly one clique.
        return whole
    rows, cols, _ = cone.entries
    graph = sp.csc_array((-np.ones(pattern.sum()), (rows[pattern], cols[pattern])), shape=(cone.side,) * 2)
    laplacian = (graph + graph.T + sp.eye_array(cone.side) * (cone.side + 2)).tocsc()
    sides = np.diff(splu(laplacian, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).L.indptr)
    maximal = sides[np.append(True, sides[1:] >= sides[:-1])]
    return min(whole, 2.0 * _BYTES * sum(math.comb(int(side) + 1, 2) ** 2 for side in maximal))
