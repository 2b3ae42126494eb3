"""These functions of linear algebra are neither convex nor concave, and serve data and outputs."""

from __future__ import annotations

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Diagnostic, formulas
from cvxc.linalg.arrays import EPSILON, Floats, Sparse
from cvxc.model import definite, shapes
from cvxc.model.atom import builtin, setting
from cvxc.model.convexity import not_convex
from cvxc.model.data_functions import NotConvex, on_data, with_shape
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.gather import blocks, fill
from cvxc.model.shapes import Axis, Shape


def _solve(matrix: Floats, right: Floats, function: str) -> Floats:
    """Refuses a matrix that is singular to working precision, whatever the units of its rows and columns."""
    balanced = matrix / np.abs(matrix).max(axis=-1, keepdims=True, initial=1e-300)
    balanced /= np.abs(balanced).max(axis=-2, keepdims=True, initial=1e-300)
    if matrix.size and not (np.linalg.cond(balanced, 1) < 1 / EPSILON).all():
        raise CvxError(f"`{function}` needs an invertible matrix, but this one is singular")
    return np.linalg.solve(matrix, right)


class Inverse(NotConvex, name="inv"):
    """The inverse of a square matrix."""

    takes_complex = is_rational = True
    samples = ("inv([2, 1; 1, 3])",)
    latex = r"#1^{-1}"

    def result_shape(self, matrix: Shape) -> Shape:
        return shapes.require_square(matrix, "inv").transposed

    def value(self, matrix: Floats) -> Floats:
        return _solve(matrix, np.eye(matrix.shape[1]), "inv")


@on_data("solve", "solve([2, 1; 1, 3], [1; 2])", takes_complex=True)
def solve(A: Constant, b: Constant) -> Constant:
    """The solution of A*x = b, for a square A."""
    if shapes.require_square(A.shape, "solve").rows.size != b.shape.rows.size:
        raise CvxError(f"`solve` with {A.shape} needs a right side with as many rows, not {b.shape}")
    shapes.meet(A.shape.rows, b.shape.rows)
    return with_shape(_solve(A.array, b.array, "solve"), Shape(A.shape.cols, b.shape.cols))


class Determinant(NotConvex, name="det"):
    """The determinant."""

    takes_complex = True
    samples = ("det([2, 1; 1, 3])",)

    def result_shape(self, matrix: Shape) -> Shape:
        return shapes.require_square(matrix, "det").aggregate(None)

    def dcp_error(self) -> Diagnostic | None:
        hint = "maximize `log(det(M))` or `det(M)^(1/n)` for an n×n matrix; both have the same solution"
        return not_convex("a determinant is neither convex nor concave", help=hint, fixes=formulas("log({whole})"))

    def value(self, matrix: Floats) -> Floats:
        determinants: Floats = np.linalg.det(matrix)
        return determinants[:, None, None]


class MatrixRoot(NotConvex, name="sqrtm"):
    """The symmetric square root of a positive semidefinite matrix."""

    takes_complex = True
    samples = ("sqrtm([2, 1; 1, 3])",)
    latex = r"#1^{1/2}"

    def result_shape(self, matrix: Shape) -> Shape:
        return shapes.require_square(matrix, "sqrtm")

    def value(self, matrix: Floats) -> Floats:
        return np.array([self._root(one) for one in definite.symmetrise(matrix, "sqrtm")])

    def sparse_value(self, matrix: Sparse) -> Sparse:
        return None if (matrix != matrix.conj().T).nnz else self._root(matrix)

    def _root(self, matrix: Floats | Sparse) -> Floats | Sparse:
        least, greatest = definite.eigenvalue_range(matrix) if matrix.shape[0] else (0, 0)
        if least < -1e-7 * greatest:  # A semidefinite variable's value may be this far outside its cone.
            raise CvxError(f"`sqrtm` needs a positive semidefinite matrix, but it has the eigenvalue {least:.3g}")
        return definite.square_root(matrix)


def _symmetric(matrix: Constant, function: str) -> Floats:
    shapes.require_square(matrix.shape, function)
    return definite.symmetrise(matrix.array, function)


@on_data("rank", "rank([1, 2; 2, 4])", takes_complex=True)
def rank(matrix: Constant) -> Floats:
    """The number of singular values above rounding."""
    return np.array([float(np.linalg.matrix_rank(matrix.array)) if matrix.size else 0.0])


@on_data("chol", "chol([2, 1; 1, 3])", takes_complex=True)
def chol(matrix: Constant) -> Floats:
    """The lower triangular L with L*L' equal to a positive definite matrix."""
    return definite.cholesky(_symmetric(matrix, "chol"), "chol")


@on_data("eig", "eig([2, 1; 1, 3])", takes_complex=True)
def eig(matrix: Constant) -> Floats:
    """A symmetric matrix's eigenvalues, in rising order."""
    return np.linalg.eigvalsh(_symmetric(matrix, "eig"))


@on_data("eigvecs", "eigvecs([2, 1; 1, 3])", takes_complex=True)
def eigvecs(matrix: Constant) -> Constant:
    """A symmetric matrix's eigenvectors as columns, in the order of `eig`, each with its largest entry positive."""
    vectors = np.linalg.eigh(_symmetric(matrix, "eigvecs"))[1]
    return with_shape(_oriented(vectors), Shape(matrix.shape.rows, Axis(len(vectors))))


def _oriented(vectors: Floats) -> Floats:
    if not vectors.size:
        return vectors
    return vectors * np.sign(np.take_along_axis(vectors, np.abs(vectors).argmax(axis=0)[None], 0)).conj()


@on_data("svd", "svd([1, 2; 3, 4; 5, 6])", takes_complex=True)
def svd(matrix: Constant) -> Floats:
    """The singular values, in falling order."""
    return np.linalg.svd(matrix.array, compute_uv=False)


@on_data("pinv", "pinv([1, 2; 2, 4; 0, 0])", takes_complex=True, latex=r"#1^{\dagger}")
def pinv(matrix: Constant) -> Constant:
    """The pseudo-inverse. It drops the singular values that `rank` does not count."""
    return with_shape(np.linalg.pinv(matrix.array, rtol=max(matrix.shape.dims) * EPSILON), matrix.shape.transposed)


@on_data("null", "null([1, 1])", takes_complex=True)
def null(matrix: Constant) -> Constant:
    """An orthonormal basis of the null space, as columns, each with its largest entry positive."""
    basis = np.linalg.svd(matrix.array)[2][int(rank(matrix)[0]) :].conj().T
    return with_shape(_oriented(basis), Shape(matrix.shape.cols, Axis(basis.shape[1])))


def _square(matrix: Constant, function: str) -> Floats:
    if not shapes.require_square(matrix.shape, function).size:
        raise CvxError(f"`{function}` needs at least one entry")
    return matrix.array


@on_data("expm", "expm([0, 1; -2, -3])", takes_complex=True)
def expm(matrix: Constant) -> Constant:
    """The matrix exponential."""
    from scipy import linalg

    return with_shape(linalg.expm(_square(matrix, "expm")), matrix.shape)


@on_data("matrix_power", "matrix_power([0, 1; -2, -3], 3)", takes_complex=True)
def matrix_power(matrix: Constant, k: int = setting(kind="whole")) -> Constant:
    """The matrix product of k copies; of the inverse, for a negative k."""
    base = _square(matrix, "matrix_power")
    base = _solve(base, np.eye(len(base)), "matrix_power") if k < 0 else base
    return with_shape(np.linalg.matrix_power(base, abs(k)), matrix.shape)


@on_data("spectral_radius", "spectral_radius([0, 1; -2, -1])", takes_complex=True)
def spectral_radius(matrix: Constant) -> Floats:
    """The largest modulus of any square matrix's eigenvalues."""
    radius: Floats = np.abs(np.linalg.eigvals(_square(matrix, "spectral_radius"))).max(keepdims=True)
    return radius


@on_data("spectral_abscissa", "spectral_abscissa([0, 1; -2, -1])", takes_complex=True)
def spectral_abscissa(matrix: Constant) -> Floats:
    """The largest real part of any square matrix's eigenvalues."""
    abscissa: Floats = np.linalg.eigvals(_square(matrix, "spectral_abscissa")).real.max(keepdims=True)
    return abscissa


@on_data("toeplitz", "toeplitz([2; 1; 0])", "toeplitz([2; 1; 0], [2, 5])", takes_complex=True)
def toeplitz(column: Constant, row: Constant | None = None) -> Floats:
    """The matrix with this first column and row, and constant diagonals. Without `row` it is Hermitian."""
    sides = column, row or column
    for side in sides:
        shapes.require_vector(side.shape, "toeplitz")
    down, across = (side.array.ravel() for side in sides)
    across = across if row else np.append(down[:1], down[1:].conj())
    if len(down) and len(across) and down[0] != across[0]:
        raise CvxError(
            f"`toeplitz` has one corner, but the column starts with {down[0]:g} and the row with {across[0]:g}"
        )
    limits.ENTRIES.check(len(down) * len(across))
    return np.concatenate([down, across[:0:-1]])[np.subtract.outer(np.arange(len(down)), np.arange(len(across)))]


@builtin("blkdiag", "blkdiag([1, 2; 3, 4], 5)", takes_complex=True)
def blkdiag(*block: Expr) -> Expr:
    """The blocks along a diagonal, with zeros elsewhere. They may hold variables."""
    widths = [one.shape.cols.size for one in block]
    margins = [(sum(widths[:at]), sum(widths[at + 1 :])) for at in range(len(block))]
    rows = [
        (fill(0, one.shape.rows.size, left), one, fill(0, one.shape.rows.size, right))
        for one, (left, right) in zip(block, margins, strict=True)
    ]
    return blocks([[part for part in row if part is row[1] or part.shape.cols.size] for row in rows])
