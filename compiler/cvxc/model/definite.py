"""A constant matrix is tested for definiteness by Cholesky's method, and clipped or rooted by its eigenvalues."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import (
    EPSILON,
    TINY,
    Floats,
    Ints,
    Mask,
    Sparse,
    as_dense,
    how_many,
    is_sparse,
    ratio,
    scale_both_sides,
    submatrix,
)
from cvxc.linalg.factorisations import semidefinite_factor
from cvxc.linalg.hermitian import embed, embed_adjoint
from cvxc.model.convexity import AFFINE, CONCAVE, CONVEX, NONNEGATIVE, UNKNOWN, Curvature
from cvxc.model.nodes.expression import Constant, Expr, Product, Sum, Times
from cvxc.model.nodes.gather import Transpose

# Once the diagonal is scaled to one, an eigenvalue within this share of the norm counts as zero. That is some thousands
# of roundings, as a singular Gram matrix may have.
TOLERANCE = 1e-12
ROUNDING = 1e-9  # Mirrored entries may differ by this share, as those of a computed inverse or product do.
NOISE = 100 * EPSILON  # An entry that should be zero carries about this share of the largest entry.
FORGIVEN = 1e-4  # `psd` clips negative eigenvalues up to this share of the largest, as data typed to few digits has.
_DENSE_SIDE = 100  # Up to this side, a dense factorisation costs less than importing the sparse one.


def finite(matrices: Floats, function: str) -> Floats:
    """On an entry that has overflowed, LAPACK may print a complaint or never return."""
    if not np.isfinite(matrices).all():
        raise CvxError(f"`{function}` needs finite entries, but one has overflowed")
    return matrices


def asymmetric_entries(matrices: Floats) -> Mask:
    """Where a matrix and its adjoint differ by more than rounding."""
    roots = np.sqrt(np.abs(np.einsum("...ii->...i", matrices)))
    sizes = np.abs(matrices) + roots[..., :, None] * roots[..., None, :]
    differ: Mask = np.abs(matrices - matrices.conj().swapaxes(-1, -2)) > ROUNDING * sizes + NOISE * sizes.max(initial=0)
    return differ


def symmetrise(matrices: Floats, function: str) -> Floats:
    """The average of each matrix and its adjoint, if they differ by rounding alone."""
    if (differ := asymmetric_entries(finite(matrices, function))).any():
        *_, i, j = at = np.unravel_index(differ.argmax(), differ.shape)
        entries = f"[{i + 1}, {j + 1}] is {matrices[at]:g}"
        entries += f" and [{j + 1}, {i + 1}] is {matrices.swapaxes(-1, -2)[at]:g}" * bool(i != j)
        kind = "Hermitian" if np.iscomplexobj(matrices) else "symmetric"
        raise CvxError(f"`{function}` needs a {kind} matrix, but entry {entries}")
    return matrices / 2 + matrices.conj().swapaxes(-1, -2) / 2


def cholesky(matrices: Floats, function: str) -> Floats:
    """Unlike eigenvalues, this factor keeps its digits when the rows have very different units."""
    try:
        return np.linalg.cholesky(symmetrise(matrices, function))
    except np.linalg.LinAlgError:
        raise CvxError(f"`{function}` needs a positive definite matrix") from None


def is_semidefinite(matrix: Floats | Sparse) -> bool:
    """For a symmetric matrix. Scaling to a unit diagonal first makes the answer independent of units."""
    if np.iscomplexobj(matrix):
        return is_semidefinite(embed(matrix))
    diagonal = matrix.diagonal()
    if (diagonal < 0).any() or (not diagonal.all() and abs(matrix[np.flatnonzero(diagonal == 0)]).sum() > 0):
        return False
    if not diagonal.any():
        return True
    live = np.flatnonzero(diagonal)
    roots = 1 / np.sqrt(diagonal[live])
    scaled = scale_both_sides(submatrix(matrix, live), roots, roots)
    shift = TOLERANCE * abs(scaled).sum(axis=1).max()
    if not np.isfinite(shift):  # No scaled entry of a semidefinite matrix is above one.
        return False
    try:
        if is_sparse(scaled) and len(live) > _DENSE_SIDE:
            from scipy.sparse.linalg import splu

            shifted = (scaled + shift * sp.eye_array(len(live))).tocsc()
            factors = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
            return bool((factors.U.diagonal() > 0).all() and (factors.perm_r == factors.perm_c).all())
        np.linalg.cholesky(as_dense(scaled) + shift * np.eye(len(live)))
    except (np.linalg.LinAlgError, RuntimeError):
        return False
    return True


def curvature_of(matrix: Floats | Sparse) -> Curvature:
    """Of x'·matrix·x, for a symmetric matrix."""
    if is_semidefinite(matrix):
        return CONVEX if matrix.diagonal().any() else AFFINE
    return CONCAVE if is_semidefinite(-matrix) else UNKNOWN


def evidently_semidefinite(matrix: Expr, depth: int = 4) -> bool:
    """Whether it is by construction: a kernel, A'*A, or a sum of nonnegative multiples of such.

    The search is shallow, since the numerical test is always there to fall back on.
    """
    if not isinstance(matrix, Constant) or not depth:
        return False
    derivation = matrix.derivation
    if matrix.provenance.is_semidefinite or derivation is None:
        return matrix.provenance.is_semidefinite
    if isinstance(derivation, Product):
        return _are_transposes(*derivation.args)
    if isinstance(derivation, Sum) and min(derivation.signs) < 0:
        return False
    if isinstance(derivation, Sum | Times):
        divides = type(derivation) not in (Sum, Times) and not derivation.args[1].shape.is_scalar
        return not divides and all(
            bool(arg.sign & NONNEGATIVE) if arg.shape.is_scalar else evidently_semidefinite(arg, depth - 1)
            for arg in derivation.args
        )
    return False


def written_factors(matrix: Expr, depth: int = 6) -> list[Floats | Sparse] | None:
    """Matrices R whose R'R add up to this one, if it is written with multiples of F*F', F*S*F' and diagonal ones."""
    if not isinstance(matrix, Constant) or matrix.loop or matrix.shape.rows.size != matrix.shape.cols.size or not depth:
        return None
    node = matrix.derivation
    if isinstance(node, Sum) and min(node.signs) > 0 and all(arg.dims == matrix.dims for arg in node.args):
        parts = [written_factors(arg, depth - 1) for arg in node.args]
        return [factor for part in parts for factor in part or ()] if all(parts) else None
    if isinstance(node, Times) and node.args[0].shape.is_scalar != node.args[1].shape.is_scalar:
        scalar, rest = sorted(node.args, key=lambda arg: arg.size)
        if isinstance(scalar, Constant) and scalar.sign & NONNEGATIVE and (type(node) is Times or rest is node.args[0]):
            root = np.sqrt(scalar.array.item()) ** (1 if type(node) is Times else -1)
            return [root * factor for factor in written_factors(rest, depth - 1) or ()] or None
    if isinstance(node, Product):
        return _factor_of_product(node)
    diagonal = matrix.matrix.diagonal()
    # The first row of a full matrix spares a pass over it.
    is_diagonal = (diagonal >= 0).all() and (matrix.is_sparse or not matrix.array[0, 1:].any())
    is_diagonal = is_diagonal and how_many(matrix.entries) == how_many(diagonal)
    return [sp.diags_array(np.sqrt(diagonal), format="csr")] if is_diagonal else None


def _factor_of_product(node: Product) -> list[Floats | Sparse] | None:
    first, last = node.args
    if not (isinstance(first, Constant) and isinstance(last, Constant)):
        return None
    if _are_transposes(first, last):
        return [last.matrix]
    chains = [(*first.derivation.args, last)] if isinstance(first.derivation, Product) else []
    chains += [(first, *last.derivation.args)] if isinstance(last.derivation, Product) else []
    for left, middle, right in chains:
        if isinstance(middle, Constant) and isinstance(right, Constant) and _are_transposes(left, right):
            is_thin = 2 * middle.shape.rows.size <= right.shape.cols.size
            if is_thin and np.allclose(S := middle.array, S.T, ROUNDING, 0) and is_semidefinite(S):
                return [semidefinite_factor(S) @ right.matrix]
    return None


def _are_transposes(*pair: Expr) -> bool:
    return any(
        isinstance(a, Constant) and isinstance(a.derivation, Transpose) and a.derivation.args[0] is b
        for a, b in (pair, pair[::-1])
    )


def eigen_blocks(matrix: Floats | Sparse) -> Iterator[tuple[Ints, Floats]]:
    """A symmetric matrix's independent diagonal blocks, those of one side together: their positions and entries."""
    if not is_sparse(matrix):
        yield np.arange(len(matrix))[None], matrix[None]
        return
    from scipy.sparse.csgraph import connected_components

    _, block_of = connected_components(matrix, directed=False)
    sides = np.bincount(block_of)[block_of]
    order = np.lexsort((block_of, sides))
    for side in np.unique(sides):
        positions = order[sides[order] == side].reshape(-1, side)
        limits.ENTRIES.check(positions.size * side)
        part: Sparse = submatrix(matrix, positions.ravel())
        entries, blocks = part.tocoo(), np.zeros((len(positions), side, side))
        blocks[entries.row // side, entries.row % side, entries.col % side] = entries.data
        yield positions, blocks


def from_blocks(blocks: list[tuple[Ints, Floats]], like: Floats | Sparse) -> Floats | Sparse:
    if not is_sparse(like):
        return blocks[0][1][0]
    rows = np.concatenate([np.repeat(positions, positions.shape[1]) for positions, _ in blocks])
    cols = np.concatenate([np.tile(positions, positions.shape[1]).ravel() for positions, _ in blocks])
    return sp.csr_array((np.concatenate([entries.ravel() for _, entries in blocks]), (rows, cols)), shape=like.shape)


def eigenvalue_range(matrix: Floats | Sparse) -> tuple[float, float]:
    matrix = embed(matrix) if np.iscomplexobj(matrix) else matrix
    values = np.concatenate([np.linalg.eigvalsh(blocks).ravel() for _, blocks in eigen_blocks(matrix)])
    return float(values.min()), float(values.max())


def clipped(matrix: Floats | Sparse) -> Floats | Sparse:
    """A symmetric matrix whose negative eigenvalues, and those lost in rounding, are taken as zero."""
    if np.iscomplexobj(matrix):
        return embed_adjoint(clipped(embed(matrix))) / 2
    factors = [(positions, _factors(blocks)) for positions, blocks in eigen_blocks(matrix)]
    return from_blocks([(positions, F.swapaxes(1, 2) @ F) for positions, F in factors], matrix)


def square_root(matrix: Floats | Sparse) -> Floats | Sparse:
    """The square root of the clipped matrix, as the symmetric part of the polar decomposition of its factor."""
    if np.iscomplexobj(matrix):
        return embed_adjoint(square_root(embed(matrix))) / 2
    roots = []
    for positions, blocks in eigen_blocks(matrix):
        F = _factors(blocks)
        left, _, right = np.linalg.svd(F)
        root = (left @ right).swapaxes(1, 2) @ F
        # Each column is right to its own size, so of two mirrored entries the one in the smaller column is kept.
        ranks = np.einsum("kii->ki", blocks).argsort(axis=1).argsort(axis=1)
        roots.append((positions, np.where(ranks[:, None, :] <= ranks[:, :, None], root, root.swapaxes(1, 2))))
    return from_blocks(roots, matrix)


def _factors(blocks: Floats) -> Floats:
    """F with F'F equal to each clipped matrix. It is found at a unit diagonal, so that small variances survive."""
    diagonal, largest = np.einsum("kii->ki", blocks), np.abs(blocks).max(axis=2, initial=0)
    # A diagonal entry that is too small for its row, as only an error makes it, takes the least size that would do.
    least = largest * ratio(largest, largest.max(axis=1, keepdims=True, initial=0))
    units = np.sqrt(np.maximum(diagonal, least).clip(min=TINY))
    values, vectors = np.linalg.eigh(blocks / units[:, :, None] / units[:, None, :])
    roots = np.sqrt(np.where(values > 4 * EPSILON * values[:, -1:], values, 0).clip(min=0))
    factors: Floats = roots[:, :, None] * vectors.swapaxes(1, 2) * units[:, None, :]
    return factors
