"""A complex matrix A + iB acts as the real matrix [A, −B; B, A] does, so real algorithms serve for it."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from cvxc.linalg.arrays import Cells, Floats, Sparse, is_sparse


def embed(matrices: Cells | Sparse) -> Floats | Sparse:
    layout = [[matrices.real, -matrices.imag], [matrices.imag, matrices.real]]
    return sp.block_array(layout, format="csr") if is_sparse(matrices) else np.block(layout)


def embed_adjoint(matrices: Floats | Sparse) -> Cells | Sparse:
    """The Y with trace(Y'·M) = trace(Z'·embed(M)) in the real part, for every M. Of an embedding, it is twice Y."""
    rows, cols = (size // 2 for size in matrices.shape[-2:])
    top, bottom = matrices[..., :rows, :], matrices[..., rows:, :]
    return top[..., :cols] + bottom[..., cols:] + 1j * (bottom[..., :cols] - top[..., cols:])
