"""The quadratic atoms and their relations have epigraphs that reduce to second-order cones."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cvxc.atoms.data.matrices import MatrixRoot
from cvxc.atoms.linear import Difference, Mean, total, vec
from cvxc.atoms.piecewise import Abs, Norm, Norm1, Pos, VectorNorm
from cvxc.base.diagnostics import CvxError, Diagnostic
from cvxc.linalg.arrays import Floats, Sparse, is_sparse
from cvxc.linalg.matrix import SMALL
from cvxc.model import definite, shapes
from cvxc.model.atom import NOT_NEGATIVE, POSITIVE, Aggregate, Atom, Builder, Entrywise, setting
from cvxc.model.convexity import (
    CONCAVE,
    CONVEX,
    DECREASING,
    INCREASING,
    NEITHER,
    NONNEGATIVE,
    WITH_SIGN,
    Curvature,
    Monotonicity,
    Sign,
    not_convex,
)
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.gather import as_column, blocks, broadcast_to, fill, part, transpose
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import SCALAR, Shape
from cvxc.model.terms import Differentiable


class Square(Entrywise, name="square"):
    """x²."""

    curvature, sign, monotonicity = CONVEX, NONNEGATIVE, (WITH_SIGN,)
    takes_complex = True
    samples = ("square([-3, 0.5; 0, 2])", "square(-3)")
    latex = r"#1^{2}"

    def value(self, x: Floats) -> Floats:
        return x * x

    def sparse_value(self, x: Sparse) -> Sparse:
        return x.multiply(x)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """x² ≤ t·1 is a rotated second-order cone."""
        bound = build.variable("t", x.shape)
        build.cone("rotated_soc", vec(bound), 1, vec(x))
        return bound


class SumSquares(Norm, name="sum_squares"):
    """The sum of the squares of the entries."""

    samples = ("sum_squares([1, -2, 3; 4, 5, -7])", "sum_squares([1, -2, 3; 4, 5, -7], dim=1)")
    latex = r"\lVert #1 \rVert^{2}"

    def combine(self, groups: Floats) -> Floats:
        sums: Floats = np.einsum("...i,...i->...", groups, groups)
        return sums

    def rule(self, build: Builder, x: Expr) -> Expr:
        """‖x‖² ≤ t·1 is a rotated second-order cone."""
        bound = build.variable("t", self.shape)
        build.cone("rotated_soc", bound, 1, self.in_rows(x))
        return bound

    def as_terms(self, x: Expr) -> Expr:
        return total(Square(x), self.dim)


class QuadForm(Atom, name="quad_form"):
    """x'·P·x for a constant P: convex if P is positive semidefinite, and concave if it is negative semidefinite."""

    takes_complex = True
    samples = ("quad_form([1; -2], [2, 1; 1, 3])", "quad_form([1; -2], [-1, 1; 1, -1])")
    latex = r"#1^{\top} #2 \, #1"
    fixed = (1,)

    def result_shape(self, x: Shape, P: Shape) -> Shape:
        axis = shapes.require_vector(x, "quad_form")
        if P.dims != (axis.size, axis.size):
            raise CvxError(f"`quad_form` of {x} needs a {axis.size}×{axis.size} matrix, not {P}")
        shapes.meet(shapes.meet(axis, P.rows), P.cols)
        return SCALAR

    @cached_property
    def factors(self) -> list[Floats | Sparse]:
        """The factors that P is written with, if they are far smaller than it, as a factor model's are."""
        P = self.args[1]
        found = definite.written_factors(P) if P.size > SMALL else None
        return (
            found if found and isinstance(P, Constant) and 2 * sum(one.size for one in found) < P.entries.size else []
        )

    @cached_property
    def matrix(self) -> Constant:
        """The symmetric part of P, which is all that the form sees."""
        P = self.args[1]
        assert isinstance(P, Constant)
        if self.factors or definite.evidently_semidefinite(P) or not (P.matrix != P.matrix.T).sum():
            return P
        symmetric = (P + transpose(P)) / 2
        assert isinstance(symmetric, Constant)
        return symmetric

    @cached_property
    def curvature(self) -> Curvature:
        is_evident = self.factors or definite.evidently_semidefinite(self.matrix)
        return CONVEX if is_evident else definite.curvature_of(self.matrix.matrix)

    @property
    def sign(self) -> Sign:
        return Sign(self.curvature)

    @property
    def monotonicity(self) -> Sequence[Monotonicity]:
        return WITH_SIGN if self.matrix.sign & NONNEGATIVE else NEITHER, NEITHER

    def dcp_error(self) -> Diagnostic | None:
        if self.curvature:
            return None
        least, greatest = definite.eigenvalue_range(self.matrix.matrix)
        name = describe(self.args[1])
        note = f"`{name}` has the eigenvalues {least:.3g} and {greatest:.3g}, so this is neither convex nor concave"
        if least <= -definite.FORGIVEN * greatest:
            return not_convex(note)
        P, side = self.args[1], self.matrix.shape.rows.size
        is_data = isinstance(P, Constant) and P.name and P.derivation is None
        declaration = f"parameter {P.name or 'S'}({side}, {side}) psd{'' if is_data else ' = ...'}"
        return not_convex(note, help=f"if that is rounding, declare `{declaration}`, which clips it")

    def evaluate(self, values: Sequence[Floats | Sparse]) -> Floats:
        x, P = values[0].reshape(len(values[0]), self.args[0].shape.size), values[1]
        forms: Floats = np.einsum("ki,ki->k", x.conj() @ (P if is_sparse(P) else P[0]), x)
        return forms[:, None, None]

    def value(self, x: Floats, P: Floats) -> Floats:
        return self.evaluate([x, P])

    def apply_root(self, x: Expr) -> Expr:
        """A vector whose sum of squares is the form's absolute value."""
        return MatrixRoot.of(self.matrix if self.curvature & CONVEX else -self.matrix) @ as_column(x)

    def rule(self, build: Builder, x: Expr, P: Expr) -> Expr:
        """x'Px = ‖√P·x‖² for positive semidefinite P."""
        return (1 if self.curvature & CONVEX else -1) * SumSquares(self.apply_root(x))


class QuadOverLin(Atom, name="quad_over_lin"):
    """sum_squares(x)/y for y > 0; with a vector y, for each row of x."""

    curvature, sign, monotonicity, domain = CONVEX, NONNEGATIVE, (WITH_SIGN, DECREASING), (None, NOT_NEGATIVE)
    of_moduli = True
    samples = ("quad_over_lin([1, -2; 0, 3], 2)", "quad_over_lin([1, -2; 0, 3], [2; 0.5])")

    def result_shape(self, x: Shape, y: Shape) -> Shape:
        if not y.is_scalar and y.dims != (x.rows.size, 1):
            raise CvxError(f"`quad_over_lin` of {x} needs a scalar or a vector with one entry for each row, not {y}")
        return y

    def value(self, x: Floats, y: Floats) -> Floats:
        squares = (x * x).sum(axis=(1, 2) if self.shape.is_scalar else 2, keepdims=True)
        if ((y == 0) & (squares > 0)).any():
            raise CvxError("`quad_over_lin` needs a positive second argument, but it is 0")
        ratios: Floats = squares / np.where(y == 0, 1, y)
        return ratios

    def rule(self, build: Builder, x: Expr, y: Expr) -> Expr:
        """‖x‖²/y ≤ t exactly when ‖x‖² ≤ t·y, a rotated second-order cone."""
        bound = build.variable("t", self.shape)
        build.cone("rotated_soc", bound, y, x)
        return bound


class Euclidean(Norm):
    def combine(self, groups: Floats) -> Floats:
        norms: Floats = np.sqrt(np.einsum("...i,...i->...", groups, groups))
        return norms

    def rule(self, build: Builder, x: Expr) -> Expr:
        """‖x‖ ≤ t is the second-order cone."""
        bound = build.variable("t", self.shape)
        build.cone("soc", bound, self.in_rows(x))
        return bound


class Norm2(VectorNorm, Euclidean, name="norm2"):
    """The Euclidean norm of a vector."""

    induced = (
        "write `norm_fro(A)` for the root of the sum of squares, `sigma_max(A)` for the induced norm, or give `dim=`"
    )
    readings = ("norm_fro({0})", "sigma_max({0})")
    samples = ("norm2([1; -2; 3])", "norm2([1, -2, 3; 4, 5, -7], dim=1)", "norm2([1, -2, 3; 4, 5, -7], dim=2)")
    latex = r"\lVert #1 \rVert_{2}"


class Frobenius(Euclidean, name="norm_fro"):
    """The root of the sum of the squares of all entries."""

    by_rows_or_columns = False
    samples = ("norm_fro([1, -2, 3; 4, 5, -7])",)
    latex = r"\lVert #1 \rVert_{F}"


class TotalVariation(Atom, name="tv"):
    """Σ|xᵢ₊₁ − xᵢ| of a vector; of a matrix, the sum of the lengths of its forward differences."""

    curvature, sign = CONVEX, NONNEGATIVE
    takes_complex, keeps_complex = True, False
    samples = ("tv([1; -2; 3])", "tv([1, -2, 3; 4, 5, -7; 0, 2, 2])")
    latex = r"\operatorname{TV}(#1)"

    def value(self, x: Floats) -> Floats:
        if self.args[0].shape.is_vector:
            total: Floats = np.abs(np.diff(x.reshape(len(x), -1))).sum(axis=1)
        else:
            total = np.hypot(abs(np.diff(x, axis=1)[:, :, :-1]), abs(np.diff(x, axis=2)[:, :-1])).sum(axis=(1, 2))
        return total[:, None, None]

    def rule(self, build: Builder, x: Expr) -> Expr:
        """Total variation is the sum of the norms of the forward differences."""
        return self.in_norms(x)

    @staticmethod
    def in_norms(x: Expr) -> Expr:
        if x.shape.is_vector:
            return Norm1(Difference(as_column(x)))
        rows, cols = x.shape.dims
        corner = part(x, range(rows - 1), range(cols - 1))
        down, across = part(x, range(1, rows), range(cols - 1)), part(x, range(rows - 1), range(1, cols))
        return total(Norm2(blocks([[vec(down - corner), vec(across - corner)]]), dim=2))


class Huber(Differentiable, name="huber"):
    """x² inside ±d, and d(2|x| − d) outside."""

    d: float = setting(default=1.0, above=0)
    curvature, sign, monotonicity = CONVEX, NONNEGATIVE, (WITH_SIGN,)
    of_moduli = True
    samples = ("huber([-3, 0.5; 0, 2])", "huber(-3, 2)")
    latex = r"\operatorname{huber}_{#2}(#1)"

    @property
    def slopes(self) -> tuple[float, float]:
        return -2 * self.d, 2 * self.d

    @property
    def curved_radius(self) -> float:
        return self.d

    def value(self, x: Floats) -> Floats:
        inside: Floats = x.clip(-self.d, self.d)
        return inside * (2 * x - inside)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        return 2 * x.clip(-self.d, self.d), 2.0 * (np.abs(x) < self.d)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """huber(x, d) is the least inside² + 2d·(above + below) with x = inside + above − below."""
        inside = build.variable("inside", x.shape)
        above, below = build.variable("above", x.shape, "nonneg"), build.variable("below", x.shape, "nonneg")
        build.equal(inside + above - below, x)  # The argument may be dense, so it appears once.
        return Square(inside) + 2 * self.d * (above + below)


class ReverseHuber(Entrywise, name="berhu"):
    """|x| inside ±d, and (x² + d²)/2d outside."""

    d: float = setting(default=1.0, above=0)
    curvature, sign, monotonicity = CONVEX, NONNEGATIVE, (WITH_SIGN,)
    of_moduli = True
    samples = ("berhu([-3, 0.5; 0, 2])", "berhu(-3, 2)")
    latex = r"\operatorname{berhu}_{#2}(#1)"

    def value(self, x: Floats) -> Floats:
        return np.where(np.abs(x) <= self.d, np.abs(x), (x * x + self.d * self.d) / (2 * self.d))

    def rule(self, build: Builder, x: Expr) -> Expr:
        """berhu(x, d) = |x| + pos(|x| − d)²/2d."""
        size = Abs(x)
        return size + Square(Pos(size - self.d)) / (2 * self.d)


class Sqrt(Differentiable, name="sqrt"):
    """The square root, for x ≥ 0."""

    curvature, sign, monotonicity, domain = CONCAVE, NONNEGATIVE, (INCREASING,), (NOT_NEGATIVE,)
    slopes, is_asymptotic = (np.inf, 0.0), True
    takes_complex = True
    samples = ("sqrt([3, 0.5; 1, 2])",)
    latex = r"\sqrt{#1}"

    def value(self, x: Floats) -> Floats:
        return np.sqrt(x)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        return 0.5 * x**-0.5, -0.25 * x**-1.5

    def rule(self, build: Builder, x: Expr) -> Expr:
        """√x ≥ t when t² ≤ x·1, a rotated second-order cone."""
        bound = build.variable("t", x.shape)
        build.cone("rotated_soc", vec(x), 1, vec(bound))
        return bound


class Reciprocal(Differentiable, name="inv_pos"):
    """1/x, for x > 0."""

    curvature, sign, monotonicity, domain = CONVEX, NONNEGATIVE, (DECREASING,), (POSITIVE,)
    slopes, is_asymptotic = (-np.inf, 0.0), True
    samples = ("inv_pos([3, 0.5; 1, 2])",)
    latex = r"\frac{1}{#1}"

    def value(self, x: Floats) -> Floats:
        return 1 / x

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        return -(x**-2.0), 2 * x**-3.0

    def rule(self, build: Builder, x: Expr) -> Expr:
        """1/x ≤ t exactly when 1 ≤ t·x, a rotated second-order cone."""
        bound = build.variable("t", x.shape)
        build.cone("rotated_soc", vec(bound), vec(x), fill(1, x.shape.size, 1))
        return bound


class HarmonicMean(Aggregate, name="harmonic_mean"):
    """n/Σ(1/xᵢ), for x ≥ 0."""

    curvature, sign, monotonicity, domain = CONCAVE, NONNEGATIVE, (INCREASING,), (NOT_NEGATIVE,)
    allows_empty, by_rows_or_columns = False, True
    samples = ("harmonic_mean([3; 0.5; 2])", "harmonic_mean([3, 0.5, 1; 1, 2, 4], dim=2)")

    def combine(self, groups: Floats) -> Floats:
        means: Floats = self.count / (1 / groups).sum(axis=-1)
        return means

    def rule(self, build: Builder, x: Expr) -> Expr:
        """The harmonic mean is at least t when t² ≤ uᵢ·xᵢ for some u whose mean is t."""
        bound, shares = build.variable("t", self.shape), build.variable("u", x.shape)
        build.cone("rotated_soc", vec(shares), vec(x), vec(broadcast_to(bound, x.shape)))
        build.equal(Mean(shares, dim=self.dim), bound)
        return bound


class Variance(Aggregate, name="var"):
    """The mean squared distance from the mean; the divisor is the count less ddof."""

    ddof: int = setting(default=0, kind="whole", least=0, by_name_only=True)
    curvature, sign, allows_empty, by_rows_or_columns = CONVEX, NONNEGATIVE, False, True
    takes_complex, keeps_complex = True, False
    samples = ("var([1; -2; 4])", "var([1, -2, 3; 4, 5, -7], dim=2, ddof=1)")

    def result_shape(self, x: Shape) -> Shape:
        if 0 < self.count <= self.ddof:
            raise CvxError(f"`{self.called}` with ddof={self.ddof} needs more entries than that")
        return super().result_shape(x)

    def combine(self, groups: Floats) -> Floats:
        variances: Floats = groups.var(axis=-1, ddof=self.ddof)
        return variances

    def rule(self, build: Builder, x: Expr) -> Expr:
        """The variance is the least mean squared distance from any centre."""
        return SumSquares(x - build.variable("centre", self.shape), dim=self.dim) / (self.count - self.ddof)


class Deviation(Variance, name="std"):
    """The standard deviation; the divisor is the count less ddof."""

    samples = ("std([1; -2; 4])", "std([1, -2, 3; 4, 5, -7], dim=1, ddof=1)")

    def combine(self, groups: Floats) -> Floats:
        deviations: Floats = groups.std(axis=-1, ddof=self.ddof)
        return deviations

    def rule(self, build: Builder, x: Expr) -> Expr:
        """The standard deviation is the least root mean squared distance from any centre."""
        distance = Frobenius(x - build.variable("centre", self.shape), dim=self.dim)
        return distance / Sqrt.of(self.count - self.ddof)
