"""A cone program's pattern of entries tells how large its factor may be, and which of Clarabel's settings suit it."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from cvxc.conic.backend.standard_form import ConeProgram
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.linalg.arrays import Mask
from cvxc.linalg.factorisations import fill_bound

_SMALL_SIDE = 40  # A gain bound of side 17 takes 1.7 times as long decomposed. Far larger cones may not fit whole.
_LARGE_MESH = 50_000  # A mesh of this side takes Clarabel about a second, and leaves little to gain.


def used_rows(program: ConeProgram) -> Mask:
    is_used: Mask = (np.bincount(program.A.indices, minlength=len(program.b)) > 0) | (program.b != 0)
    return is_used


def factor_entries(program: ConeProgram) -> float:
    """At most, for its KKT matrix."""
    return fill_bound(sp.block_array([[program.P + program.P.T, program.A.T], [program.A, None]], format="csr"))


def is_worth_decomposing(program: ConeProgram) -> bool:
    """A small cone that is partly full falls into overlapping cliques, which together cost more than it does."""
    if not (cones := [(cone, rows) for cone, rows in program.parts() if isinstance(cone, Semidefinite)]):
        return False
    used = used_rows(program)
    return any(cone.side > _SMALL_SIDE or 3 * used[rows].mean() < 1 for cone, rows in cones)


def is_a_flat_mesh(program: ConeProgram) -> bool:
    """A mesh's factor has many small dense blocks. On a 200 × 200 image, QDLDL nearly halves Clarabel's time."""
    side = sum(program.A.shape)
    is_thin = program.A.nnz + program.P.nnz < 3 * side and all(cone.dimension <= 4 for cone, _ in program.cones)
    return side > _LARGE_MESH and is_thin and factor_entries(program) < 3 * side**1.5
