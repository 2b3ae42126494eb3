"""Functions of eigenvalues and singular values have epigraphs that reduce to semidefinite cones."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from cvxc.atoms.exponential import Log
from cvxc.atoms.linear import Diagonal, Trace, identity, total
from cvxc.atoms.power import GeometricMean
from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import Floats
from cvxc.model import definite, shapes
from cvxc.model.atom import Atom, Builder, setting
from cvxc.model.convexity import CONCAVE, CONVEX, NONNEGATIVE, Sign
from cvxc.model.nodes.expression import Expr, fold_constants
from cvxc.model.nodes.gather import as_column, blocks, transpose
from cvxc.model.nodes.variable import eigenvalue_sign
from cvxc.model.shapes import SCALAR, Shape

# An interior-point answer on the boundary of the cone has eigenvalues of about 1e-8 of the largest in place of zeros.
_NEAR = 1e-7


def _singular_values(matrices: Floats, function: str) -> Floats:
    return np.linalg.svd(definite.finite(matrices, function), compute_uv=False)


class Spectral(Atom):
    """A function of eigenvalues or singular values. A complex matrix's real embedding has each of those twice."""

    takes_complex, keeps_complex = True, False
    adds_up = True  # It adds up something of every value, so it is twice as large on the embedding.

    def of_embeddings(self, *matrices: Expr) -> Expr:
        """The same value, from the real embeddings of the arguments."""
        return self.with_args(matrices) / (2 if self.adds_up else 1)


class OfEigenvalues(Spectral):
    """A function of a symmetric or Hermitian matrix's eigenvalues."""

    def result_shape(self, matrix: Shape) -> Shape:
        if not shapes.require_square(matrix, self.called).size:
            raise CvxError(f"`{self.called}` needs at least one entry")
        return SCALAR

    @property
    def sign(self) -> Sign:
        return eigenvalue_sign(self.args[0])

    def value(self, matrix: Floats) -> Floats:
        return self.combine(np.linalg.eigvalsh(definite.symmetrise(matrix, self.called)))[:, None, None]

    def combine(self, eigenvalues: Floats) -> Floats:
        """From the eigenvalues, which rise along the last axis."""
        raise NotImplementedError


class LambdaMax(OfEigenvalues, name="lambda_max"):
    """The largest eigenvalue of a symmetric matrix."""

    curvature = CONVEX
    adds_up = False
    samples = ("lambda_max([2, 1, 0; 1, -2, 1; 0, 1, 3])", "lambda_max(-4)")
    latex = r"\lambda_{\max}(#1)"

    def combine(self, eigenvalues: Floats) -> Floats:
        return eigenvalues[:, -1]

    def rule(self, build: Builder, matrix: Expr) -> Expr:
        """The largest eigenvalue is at most t exactly when t·I ⪰ M."""
        bound = build.variable("t")
        build.cone(">>", bound * identity(matrix.shape.rows.size), matrix)
        return bound


class LambdaMin(OfEigenvalues, name="lambda_min"):
    """The smallest eigenvalue of a symmetric matrix."""

    curvature = CONCAVE
    adds_up = False
    samples = ("lambda_min([2, 1, 0; 1, -2, 1; 0, 1, 3])",)
    latex = r"\lambda_{\min}(#1)"

    def combine(self, eigenvalues: Floats) -> Floats:
        return eigenvalues[:, 0]

    def rule(self, build: Builder, matrix: Expr) -> Expr:
        """The smallest eigenvalue is at least t exactly when M ⪰ t·I."""
        bound = build.variable("t")
        build.cone(">>", matrix, bound * identity(matrix.shape.rows.size))
        return bound


class LeastGeneralisedEigenvalue(Atom):
    """The greatest t with M ⪰ t·G'G, for a constant G. It is λ_min of a matrix that is stated in another basis."""

    curvature = CONCAVE

    def result_shape(self, matrix: Shape, factor: Shape) -> Shape:
        return SCALAR

    def value(self, matrix: Floats, factor: Floats) -> Floats:
        with suppress(CvxError):  # The largest eigenvalue of the inverse has all its digits.
            ratios = np.linalg.solve(definite.cholesky(matrix, "lambda_min"), factor.swapaxes(1, 2))
            return _singular_values(ratios, "lambda_min")[:, :1, None] ** -2
        inverse = np.linalg.inv(factor)
        return np.linalg.eigvalsh(definite.finite(inverse.swapaxes(1, 2) @ matrix @ inverse, "lambda_min"))[:, :1, None]

    def rule(self, build: Builder, matrix: Expr, factor: Expr) -> Expr:
        """The least generalised eigenvalue is at least t exactly when M ⪰ t·G'G."""
        bound = build.variable("t")
        build.cone(">>", matrix, bound * fold_constants(fold_constants(transpose(factor)) @ factor))
        return bound


class LambdaSumLargest(OfEigenvalues, name="lambda_sum_largest"):
    """The sum of the k largest eigenvalues of a symmetric matrix."""

    k: int = setting(kind="whole", least=1)
    curvature = CONVEX
    samples = ("lambda_sum_largest([2, 1, 0; 1, -2, 1; 0, 1, 3], 2)",)

    def result_shape(self, matrix: Shape) -> Shape:
        if self.k > matrix.rows.size:
            raise CvxError(f"`{self.called}` cannot take {self.k} eigenvalues out of {matrix.rows.size}")
        return super().result_shape(matrix)

    def combine(self, eigenvalues: Floats) -> Floats:
        sums: Floats = eigenvalues[:, -self.k :].sum(axis=1)
        return sums

    def of_embeddings(self, *matrices: Expr) -> Expr:
        return type(self)(*matrices, k=2 * self.k) / 2

    def rule(self, build: Builder, matrix: Expr) -> Expr:
        """The k largest eigenvalues sum to the least k·s + trace(Z) with Z ⪰ 0 and s·I + Z ⪰ M."""
        threshold, excess = build.variable("s"), build.variable("Z", matrix.shape, "psd")
        build.cone(">>", threshold * identity(matrix.shape.rows.size) + excess, matrix)
        return float(self.k) * threshold + Trace(excess)


class LambdaSumSmallest(LambdaSumLargest, name="lambda_sum_smallest"):
    """The sum of the k smallest eigenvalues of a symmetric matrix."""

    curvature = CONCAVE
    samples = ("lambda_sum_smallest([2, 1, 0; 1, -2, 1; 0, 1, 3], 2)",)

    def combine(self, eigenvalues: Floats) -> Floats:
        sums: Floats = eigenvalues[:, : self.k].sum(axis=1)
        return sums

    def rule(self, build: Builder, matrix: Expr) -> Expr:
        """The smallest eigenvalues of M are minus the largest of −M."""
        return -LambdaSumLargest(-matrix, k=self.k)


class SigmaMax(Spectral, name="sigma_max"):
    """The largest singular value."""

    curvature, sign = CONVEX, NONNEGATIVE
    adds_up = False
    samples = ("sigma_max([1, -2, 3; 4, 5, -7])",)
    latex = r"\sigma_{\max}(#1)"

    def value(self, matrix: Floats) -> Floats:
        norms: Floats = _singular_values(matrix, self.called).max(axis=1, initial=0)
        return norms[:, None, None]

    def rule(self, build: Builder, matrix: Expr) -> Expr:
        """The largest singular value is at most t exactly when [t·I, A; A', t·I] ⪰ 0."""
        bound, (rows, cols) = build.variable("t"), matrix.shape.dims
        build.semidefinite(blocks([[bound * identity(rows), matrix], [transpose(matrix), bound * identity(cols)]]))
        return bound


class NuclearNorm(Spectral, name="norm_nuc"):
    """The sum of the singular values."""

    curvature, sign = CONVEX, NONNEGATIVE
    samples = ("norm_nuc([1, -2, 3; 4, 5, -7])",)
    latex = r"\lVert #1 \rVert_{\ast}"

    @property
    def is_worth_keeping(self) -> bool:
        """Only ADMM gains by it. Below this size Clarabel is quicker, and polishing knows more about a cone."""
        return sum(self.args[0].shape.dims) >= 45 and min(self.args[0].shape.dims) > 1

    def value(self, matrix: Floats) -> Floats:
        norms: Floats = _singular_values(matrix, self.called).sum(axis=1)
        return norms[:, None, None]

    def rule(self, build: Builder, matrix: Expr) -> Expr:
        """The nuclear norm is the least (trace(U) + trace(V))/2 with [U, A; A', V] ⪰ 0."""
        rows, cols = matrix.shape.rows, matrix.shape.cols
        left, right = (
            build.variable("U", Shape(rows, rows), "symmetric"),
            build.variable("V", Shape(cols, cols), "symmetric"),
        )
        build.semidefinite(blocks([[left, matrix], [transpose(matrix), right]]))
        return (Trace(left) + Trace(right)) / 2


class MatrixFraction(Spectral, name="matrix_frac"):
    """trace(X'·inv(M)·X) for positive definite M; for a vector, x'·inv(M)·x."""

    curvature, sign, restricts = CONVEX, NONNEGATIVE, True
    samples = ("matrix_frac([1; -2], [2, 1; 1, 3])", "matrix_frac([1, 0, 2; -2, 1, 1], [2, 1; 1, 3])")
    latex = r"\operatorname{tr}(#1^{\top} #2^{-1} #1)"

    def __init__(self, x: Expr, matrix: Expr) -> None:
        super().__init__(as_column(x) if matrix.shape.size > 1 else x, matrix)

    def result_shape(self, x: Shape, matrix: Shape) -> Shape:
        if shapes.require_square(matrix, self.called).rows.size != x.rows.size:
            raise CvxError(f"`matrix_frac` of {x} needs a {x.rows.size}×{x.rows.size} matrix, not {matrix}")
        shapes.meet(x.rows, matrix.rows)
        return SCALAR

    def value(self, x: Floats, matrix: Floats) -> Floats:
        values, vectors = np.linalg.eigh(definite.symmetrise(matrix, self.called))
        with suppress(CvxError):
            forms: Floats = (abs(np.linalg.solve(definite.cholesky(matrix, self.called), x)) ** 2).sum(axis=(1, 2))
            return forms[:, None, None]
        # On the boundary, where optimal designs often lie, it is finite if x is in the range of M.
        live, parts = values > _NEAR * values[:, -1:], (abs(vectors.conj().swapaxes(1, 2) @ x) ** 2).sum(axis=2)
        if (values < -_NEAR * values[:, -1:]).any() or (parts * ~live).sum() > _NEAR * parts.sum():
            raise CvxError("`matrix_frac` needs a positive definite matrix")
        sums: Floats = (parts / np.where(live, values, np.inf)).sum(axis=1)
        return sums[:, None, None]

    def rule(self, build: Builder, x: Expr, matrix: Expr) -> Expr:
        """trace(X'M⁻¹X) ≤ t exactly when [M, X; X', Y] ⪰ 0 and trace(Y) ≤ t for some Y (Schur's complement)."""
        bound = build.variable("Y", Shape(x.shape.cols, x.shape.cols), "symmetric")
        build.semidefinite(blocks([[matrix, x], [transpose(x), bound]]))
        return Trace(bound)


class OfDefiniteMatrix(OfEigenvalues):
    restricts = True

    def clip(self, eigenvalues: Floats) -> Floats:
        if (eigenvalues < -_NEAR * eigenvalues[:, -1:]).any():
            raise CvxError(f"`{self.called}` needs a positive semidefinite matrix")
        return eigenvalues.clip(min=0)

    def triangular_diagonal(self, build: Builder, matrix: Expr) -> Expr:
        """A vector whose product is at most det(M), and can equal it."""
        factor = build.variable("L", matrix.shape, "lower_triangular")
        diagonal = Diagonal(factor)
        build.semidefinite(blocks([[matrix, factor], [transpose(factor), Diagonal(diagonal)]]))
        return diagonal


class TraceOfInverse(OfDefiniteMatrix, name="tr_inv"):
    """The trace of the inverse of a positive definite matrix."""

    curvature, sign = CONVEX, NONNEGATIVE
    samples = ("tr_inv([2, 1, 0; 1, 2, 1; 0, 1, 2])", "tr_inv(4)")
    latex = r"\operatorname{tr}(#1^{-1})"

    def value(self, matrix: Floats) -> Floats:
        traces: Floats = (abs(np.linalg.inv(definite.cholesky(matrix, self.called))) ** 2).sum(
            axis=(1, 2), keepdims=True
        )
        return traces

    def rule(self, build: Builder, matrix: Expr) -> Expr:
        """trace(M⁻¹) ≤ t exactly when [M, I; I, Y] ⪰ 0 and trace(Y) ≤ t for some Y (Schur's complement)."""
        bound, eye = build.variable("Y", matrix.shape, "symmetric"), identity(matrix.shape.rows.size)
        build.semidefinite(blocks([[matrix, eye], [eye, bound]]))
        return Trace(bound)


class LogDeterminant(OfDefiniteMatrix, name="log_det"):
    """The logarithm of the determinant of a positive definite matrix."""

    curvature, sign = CONCAVE, Sign.ANY
    samples = ("log_det([2, 1, 0; 1, 2, 1; 0, 1, 2])", "log_det(0.5)")
    latex = r"\log \det(#1)"

    @property
    def is_worth_keeping(self) -> bool:
        return not self.args[0].shape.is_scalar

    def value(self, matrix: Floats) -> Floats:
        halves: Floats = np.log(np.einsum("kii->ki", definite.cholesky(matrix, self.called)).real).sum(axis=1)
        return 2 * halves[:, None, None]

    def rule(self, build: Builder, matrix: Expr) -> Expr:
        """log det(M) ≥ t exactly when [M, L; L', diag(L)] ⪰ 0 and Σ log Lᵢᵢ ≥ t for some lower triangular L."""
        return total(Log(self.triangular_diagonal(build, matrix)))


class DeterminantRoot(OfDefiniteMatrix, name="det_rootn"):
    """det(M)^(1/n) of a positive semidefinite n×n matrix."""

    curvature, sign = CONCAVE, NONNEGATIVE
    adds_up = False
    samples = ("det_rootn([2, 1, 0; 1, 2, 1; 0, 1, 2])", "det_rootn(4)")

    def value(self, matrix: Floats) -> Floats:
        self.clip(np.linalg.eigvalsh(definite.symmetrise(matrix, self.called)))
        signs, logarithms = np.linalg.slogdet(matrix)
        roots: Floats = (signs.real > 0) * np.exp(logarithms / matrix.shape[1])
        return roots[:, None, None]

    def rule(self, build: Builder, matrix: Expr) -> Expr:
        """det(M)^(1/n) ≥ t exactly when [M, L; L', diag(L)] ⪰ 0 for some lower triangular L whose diagonal has a
        geometric mean of at least t."""
        return GeometricMean(self.triangular_diagonal(build, matrix))


class TraceOfRoot(OfDefiniteMatrix, name="trace_sqrtm"):
    """The trace of the square root of a positive semidefinite matrix."""

    curvature, sign = CONCAVE, NONNEGATIVE
    samples = ("trace_sqrtm([2, 1, 0; 1, 2, 1; 0, 1, 2])",)
    latex = r"\operatorname{tr}(#1^{1/2})"

    def combine(self, eigenvalues: Floats) -> Floats:
        traces: Floats = np.sqrt(self.clip(eigenvalues)).sum(axis=1)
        return traces

    def rule(self, build: Builder, matrix: Expr) -> Expr:
        """trace(√M) is the greatest trace(Y) with [M, Y; Y, I] ⪰ 0, that is Y² ⪯ M."""
        root = build.variable("Y", matrix.shape, "symmetric")
        build.semidefinite(blocks([[matrix, root], [root, identity(matrix.shape.rows.size)]]))
        return Trace(root)
