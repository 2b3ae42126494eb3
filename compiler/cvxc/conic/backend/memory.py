"""Clarabel's memory is estimated before it is called, since a failed allocation there aborts the process."""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse as sp

from cvxc.base.memory import available
from cvxc.conic.backend.pattern import factor_entries, used_rows
from cvxc.conic.backend.standard_form import ConeProgram
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.linalg.arrays import Mask

_BYTES = 52  # Measured at sides 40 to 60, for each entry of the dense block that couples a cone's members.
_BYTES_AN_ENTRY, _BYTES_A_ROW, _BYTES_OF_FILL = 200, 600, 16  # These are generous guesses, not measurements.
_SURELY_FITS = 2**28  # Below this, asking the system would cost a small solve more than it could save.


def shortfall(program: ConeProgram, decomposed: bool) -> tuple[float, float] | None:
    """The bytes that a solve needs and the bytes that are free, if it does not fit."""
    cones = [(cone, rows) for cone, rows in program.parts() if isinstance(cone, Semidefinite)]
    needed = float(sum(_BYTES * cone.dimension * (rows.stop - rows.start) for cone, rows in cones))
    if needed < _SURELY_FITS or needed < (free := available()):
        return None
    needed = decomposed_bytes(program) if decomposed else needed
    return None if needed < free else (needed, free)


def decomposed_bytes(program: ConeProgram) -> float:
    """What the semidefinite cones need, once each is split into its cliques."""
    used, cones = used_rows(program), ((cone, rows) for cone, rows in program.parts() if isinstance(cone, Semidefinite))
    return sum(_decomposed(cone, pattern) for cone, rows in cones for pattern in cone.groups(used[rows]))


def surely_fits(program: ConeProgram) -> bool:
    """Whether the factor of its KKT matrix does. Only Clarabel's own ordering could tell that it does not."""
    (rows, columns), entries = program.A.shape, program.A.nnz + program.P.nnz
    own = _BYTES_AN_ENTRY * entries + _BYTES_A_ROW * (rows + columns)
    if own + _BYTES_OF_FILL * (rows + columns) ** 2 / 2 < _SURELY_FITS:
        return True
    room = (available() / 2 - own) / _BYTES_OF_FILL
    if room < 0 or room > (rows + columns) ** 2 / 2:
        return bool(room > 0)
    return bool(room > factor_entries(program))


def _decomposed(cone: Semidefinite, pattern: Mask) -> float:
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
