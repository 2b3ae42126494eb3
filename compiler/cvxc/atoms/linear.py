"""The affine atoms are sums, products with a constant and rearrangements, each with its linear map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np
import scipy.sparse as sp

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, formulas
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Cells, Floats, Sparse, is_sparse
from cvxc.linalg.matrix import SMALL
from cvxc.model import convexity, shapes
from cvxc.model.atom import Aggregate, Atom, Builder, builtin, dim_setting, setting
from cvxc.model.nodes.complex import conjugate
from cvxc.model.nodes.expression import Bilinear, Constant, Expr, SignOf, densify, fold_constants
from cvxc.model.nodes.gather import Rearrangement, as_column, blocks, matrices_of, part, transpose
from cvxc.model.nodes.loops import Listing
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.nodes.text import Level, Text
from cvxc.model.nodes.variable import Variable, eigenvalue_sign
from cvxc.model.shapes import Axis, Shape


class Total(Aggregate, name="sum"):
    """The sum of the entries."""

    is_linear = True
    samples = ("sum([1, -2, 3; 4, 5, -7])", "sum([1, -2, 3; 4, 5, -7], dim=1)", "sum([1, -2; 4, 5], dim=2)")
    latex = r"\sum #1"

    def combine(self, groups: Floats) -> Floats:
        sums: Floats = groups.sum(axis=-1)
        return sums

    def sparse_value(self, x: Sparse) -> Floats:
        return np.asarray(x.sum(axis=self.dim and self.dim - 1))

    def affine(self, x: Affine) -> Affine:
        groups = np.broadcast_to(np.arange(self.size).reshape(self.dims), self.args[0].dims)
        return x.summed(groups.ravel(), self.size)


def total(x: Expr, dim: int | None = None) -> Expr:
    return x if x.shape.is_scalar else Total.of(x, dim=dim)


class Mean(Total, name="mean"):
    """The mean of the entries."""

    allows_empty, by_rows_or_columns = False, True
    samples = ("mean([1, -2, 3; 4, 5, -7])", "mean([1, -2; 4, 5], dim=1)", "mean([1, -2, 3; 4, 5, -7], dim=2)")

    def combine(self, groups: Floats) -> Floats:
        means: Floats = groups.mean(axis=-1)
        return means

    def sparse_value(self, x: Sparse) -> Floats:
        return super().sparse_value(x) / self.count

    def affine(self, x: Affine) -> Affine:
        return super().affine(x).scaled(1 / self.count)


class AlongAxis(Atom):
    """Works down the columns, or along the rows with dim=2."""

    dim: int = dim_setting(1)

    def result_shape(self, x: Shape) -> Shape:
        if x.is_row and self.dim == 1 and x.size:
            hint = f"write `{self.called}(x, dim=2)` to work along the row"
            fixes = formulas(self.called + "({0}, dim=2)")
            raise CvxError(f"`{self.called}` works down columns, but this is {x}", help=hint, fixes=fixes)
        return x

    @property
    def length(self) -> int:
        return self.args[0].shape.dims[self.dim - 1]

    def stretch(self, x: Expr, start: int, stop: int) -> Expr:
        return part(x, range(start, stop), None) if self.dim == 1 else part(x, None, range(start, stop))

    def each_line(self, matrix: Sparse) -> Sparse:
        """The map that applies a matrix to every column, or every row, at every iteration."""
        iterations, rows, cols = self.args[0].dims
        before, after = (iterations, cols) if self.dim == 1 else (iterations * rows, 1)
        return sp.kron(sp.eye_array(before), sp.kron(matrix, sp.eye_array(after), "csr"), "csr")


class CumulativeSum(AlongAxis, name="cumsum"):
    """Running sums."""

    is_linear = True
    samples = ("cumsum([1; -2; 4])", "cumsum([1, -2, 3; 4, 5, -7], dim=2)", "cumsum((1:40)/9)")

    def value(self, x: Floats) -> Floats:
        return x.cumsum(axis=self.dim)

    def affine(self, x: Affine) -> Affine:
        limits.ENTRIES.check(self.size * self.length / 2, self.span)
        return x.premultiplied(self.each_line(sp.csr_array(np.tri(self.length))))

    @property
    def fills_in(self) -> bool:
        return self.length > 32  # Up to here the triangle has at most 528 entries, too few to be worth new variables.

    def rule(self, build: Builder, x: Expr) -> Expr:
        """Running sums are variables whose differences are x, which takes n entries and not n²/2."""
        sums = build.variable("sums", x.shape)
        build.equal(self.stretch(sums, 0, 1), self.stretch(x, 0, 1))
        build.equal(Difference(sums, dim=self.dim), self.stretch(x, 1, self.length))
        return sums


class Difference(AlongAxis, name="diff"):
    """Differences of neighbours, taken k times."""

    k: int = setting(default=1, kind="whole", least=0)
    is_linear, monotonicity = True, (convexity.NEITHER,)
    samples = ("diff([1; -2; 4; 9], 2)", "diff([1, -2, 3; 4, 5, -7], dim=2)")

    def result_shape(self, x: Shape) -> Shape:
        shorter = Axis(max(0, super().result_shape(x).dims[self.dim - 1] - self.k))
        return Shape(shorter, x.cols) if self.dim == 1 else Shape(x.rows, shorter)

    def value(self, x: Floats) -> Floats:
        return np.diff(x, min(self.k, self.length), axis=self.dim)

    def sparse_value(self, x: Sparse) -> Sparse:
        return self._differences() @ x if self.dim == 1 else x @ self._differences().T

    def _differences(self) -> Sparse:
        matrix, order = sp.eye_array(self.length, format="csr"), min(self.k, self.length)
        limits.ENTRIES.check(self.length * order**2 / 2, self.span, f"building `diff` of order {self.k:,}")
        for _ in range(order):
            matrix = matrix[1:] - matrix[:-1]
        return matrix

    def affine(self, x: Affine) -> Affine:
        return x.premultiplied(self.each_line(self._differences()))


class Dot(Bilinear, Atom, name="dot", listed=False):
    """The sum of the entrywise products, with no conjugate."""

    def __init__(self, x: Expr, y: Expr) -> None:
        super().__init__(*((as_column(x), as_column(y)) if x.shape.is_row != y.shape.is_row else (x, y)))

    def result_shape(self, x: Shape, y: Shape) -> Shape:
        if x.dims != y.dims:
            hint, fixes = "the matrix product is `A*x`", formulas("{0}*{1}")
            raise CvxError(f"`dot` needs two values of one shape, not {x} and {y}", help=hint, fixes=fixes)
        shapes.broadcast(x, y)
        return shapes.SCALAR

    def value(self, x: Floats, y: Floats) -> Floats:
        products: Floats = np.einsum("...ij,...ij->...", x, y)
        return products[:, None, None]

    def affine(self, x: Affine) -> Affine:
        data, each = self.factor.data, self.factor.shape.size
        if self.operands[0].loop is None:
            return x.premultiplied(data.reshape(1, each).tocsr() if is_sparse(data) else data.reshape(len(data), each))
        weights = np.broadcast_to(densify(data), self.operands[0].dims).ravel()
        return x.scaled(weights).summed(np.repeat(np.arange(self.size), each), self.size)

    def show(self, *parts: Text) -> Text:
        return super().show(Text(f"conj({parts[0]})") if self.args[0].is_complex else parts[0], parts[1])


@builtin(
    "dot",
    "dot([1; -2], [3; 5])",
    "dot([1, -2; 0, 3], [2, 1; 7, 4])",
    takes_complex=True,
    latex=r"\langle #1, #2 \rangle",
)
def dot(x: Expr, y: Expr) -> Expr:
    """The sum of the entrywise products of two vectors, or of two matrices of one shape. It conjugates x."""
    return Dot(conjugate(x), y)


class Trace(Atom, name="trace"):
    """The sum of a square matrix's diagonal."""

    is_linear = True
    samples = ("trace([1, -2; 4, 5])", "trace(-3)")
    latex = r"\operatorname{tr}(#1)"

    def result_shape(self, matrix: Shape) -> Shape:
        shapes.require_square(matrix, "trace")
        return shapes.SCALAR

    def sign_given(self, sign_of: SignOf) -> convexity.Sign:
        return super().sign_given(sign_of) | eigenvalue_sign(self.args[0])

    def value(self, matrix: Floats) -> Floats:
        traces: Floats = np.einsum("kii->k", matrix)
        return traces[:, None, None]

    def sparse_value(self, matrix: Sparse) -> Floats:
        return np.asarray(matrix.trace())

    def affine(self, matrix: Affine) -> Affine:
        iterations, side, _ = self.args[0].dims
        picks = np.arange(iterations)[:, None] * side**2 + np.arange(side) * (side + 1)
        return matrix.take(picks.ravel()).summed(np.repeat(np.arange(iterations), side), iterations)


class Diagonal(Atom, Rearrangement, name="diag"):
    """The diagonal matrix with a vector on its diagonal, or the diagonal of a square matrix."""

    selects = False
    samples = ("diag([1; -2; 3])", "diag([1, -2; 4, 5])")

    def result_shape(self, x: Shape) -> Shape:
        if x.is_vector:
            return Shape(axis := shapes.require_vector(x, "diag"), axis)
        return Shape(shapes.require_square(x, "diag").rows)

    def evaluate(self, values: Sequence[Cells | Sparse]) -> Cells | Sparse:
        if self.loop is None and self.size > SMALL and not self.shape.is_vector and isinstance(self.args[0], Constant):
            return sp.diags_array(values[0].ravel(), format="csr")
        return super().evaluate(values)

    def value(self, x: Cells) -> Cells:
        if self.shape.is_vector:
            diagonals: Cells = np.einsum("kii->ki", x)
            return diagonals[:, :, None]
        return np.where(np.eye(self.dims[1], dtype=bool), x, 0)

    def sparse_value(self, x: Sparse) -> Floats:
        diagonal: Floats = x.diagonal()
        return diagonal


class Sandwich(Bilinear):
    """A*diag(w)*B with dense constants A and B, whose map holds one outer product for each weight."""

    def __init__(self, left: Constant, weights: Expr, right: Constant) -> None:
        super().__init__([left, weights, right], Shape(left.shape.rows, right.shape.cols))

    @property
    def left(self) -> Constant:
        return cast(Constant, self.args[0])

    @property
    def right(self) -> Constant:
        return cast(Constant, self.args[2])

    def monotonicity_given(self, sign_of: SignOf) -> Sequence[convexity.Monotonicity]:
        return (convexity.along(convexity.product_sign(self.left.sign, self.right.sign)),) * 3

    def sign_given(self, sign_of: SignOf) -> convexity.Sign:
        return convexity.carry(sign_of(self.args[1]), self.monotonicity_given(sign_of)[1])

    def value(self, left: Floats, weights: Floats, right: Floats) -> Floats:
        return (left * weights.swapaxes(1, 2)) @ right

    def affine(self, weights: Affine) -> Affine:
        limits.ENTRIES.check(self.size * self.args[1].size, self.span)
        left, right = np.ascontiguousarray(self.left.matrix), np.ascontiguousarray(self.right.matrix.T)
        return weights.premultiplied((left[:, None, :] * right[None]).reshape(self.size, self.args[1].size))

    def show(self, left: Text, weights: Text, right: Text) -> Text:
        return Text(f"{left.at(Level.PRODUCT)}*diag({weights})*{right.at(Level.SIGNED)}", Level.PRODUCT)


class Reshape(Atom, Rearrangement, name="reshape"):
    """The same entries in another shape, column by column."""

    rows: int = setting(kind="whole", least=0)
    cols: int = setting(default=1, kind="whole", least=0)
    samples = ("reshape([1, -2, 3; 4, 5, -7], 3, 2)",)

    def result_shape(self, x: Shape) -> Shape:
        limits.ENTRIES.check(max(self.rows, self.cols))
        if x.size != self.rows * self.cols:
            raise CvxError(f"{x} cannot be reshaped to {self.rows}×{self.cols}")
        return Shape.of(self.rows, self.cols)

    def value(self, x: Cells) -> Cells:
        return x.swapaxes(1, 2).reshape(len(x), self.cols, self.rows).swapaxes(1, 2)

    def sparse_value(self, x: Sparse) -> Sparse:
        return x.reshape((self.rows, self.cols), order="F")


class Vec(Atom, Rearrangement, name="vec"):
    """All entries as one vector, column by column."""

    samples = ("vec([1, -2, 3; 4, 5, -7])",)

    def result_shape(self, x: Shape) -> Shape:
        return Shape(shapes.require_vector(x, "vec")) if x.is_vector else Shape.of(x.size)

    def value(self, x: Cells) -> Cells:
        return x.swapaxes(1, 2).reshape(len(x), self.shape.size, 1)


def vec(x: Expr) -> Expr:
    return x if x.shape.cols.size == 1 else Vec.of(x)


def flattened(x: Expr) -> Expr:
    """All entries at all iterations as one vector, in the order of an affine map's rows."""
    if isinstance(x, Variable) and x.family:
        x = blocks([[matrix] for matrix in matrices_of(x)])
    column = as_column(x) if x.shape.is_vector else vec(transpose(x))
    return fold_constants(Listing(column, x.loop, None)) if x.loop else column


class UpperTriangle(Atom, Rearrangement, name="upper_tri"):
    """The entries above a square matrix's diagonal, row by row."""

    samples = ("upper_tri([1, -2, 3; 4, 5, -7; 0, 2, 6])",)

    def result_shape(self, matrix: Shape) -> Shape:
        side = shapes.require_square(matrix, "upper_tri").rows.size
        return Shape.of(side * (side - 1) // 2)

    def value(self, matrix: Cells) -> Cells:
        rows, cols = np.triu_indices(matrix.shape[1], 1)
        return matrix[:, rows, cols, None]


class Kronecker(Bilinear, Atom, name="kron"):
    """The Kronecker product."""

    takes_complex = True
    samples = ("kron([1, -2; 0, 3], [2, 1, -1])",)
    latex = r"#1 \otimes #2"

    def result_shape(self, left: Shape, right: Shape) -> Shape:
        return Shape.of(left.rows.size * right.rows.size, left.cols.size * right.cols.size)

    def value(self, left: Cells, right: Cells) -> Cells:
        product = left[:, :, None, :, None] * right[:, None, :, None, :]
        return product.reshape(len(product), *self.shape.dims)

    def sparse_value(self, left: Floats | Sparse, right: Floats | Sparse) -> Sparse:
        limits.ENTRIES.check(left.size * right.size)
        return sp.kron(sp.csr_array(left), sp.csr_array(right))

    def affine(self, x: Affine) -> Affine:
        factor, operand = densify(self.factor.data), self.operands[0]
        order = 1 if self.factor is self.args[0] else -1
        picks = self.evaluate([np.ones(factor.shape, int), np.arange(operand.size).reshape(operand.dims)][::order])
        weights = self.evaluate([factor, np.ones(operand.dims)][::order]).ravel()
        rows = np.flatnonzero(weights)
        return x.premultiplied(sp.csr_array((weights[rows], (rows, picks.ravel()[rows])), (self.size, operand.size)))


class Convolution(Bilinear, Atom, name="conv"):
    """The full convolution of two vectors, as a vector."""

    takes_complex = True
    samples = ("conv([1; -2], [2; 1; -1])",)
    latex = r"#1 \ast #2"

    def result_shape(self, x: Shape, y: Shape) -> Shape:
        if not (x.size and y.size):
            raise CvxError("`conv` needs at least one entry on each side")
        return Shape.of(shapes.require_vector(x, "conv").size + shapes.require_vector(y, "conv").size - 1)

    def value(self, x: Floats, y: Floats) -> Floats:
        at_each_iteration = np.vectorize(np.convolve, signature="(m),(n)->(k)")
        convolutions: Floats = at_each_iteration(x.reshape(len(x), -1), y.reshape(len(y), -1))
        return convolutions[..., None]

    def affine(self, x: Affine) -> Affine:
        operand, taps = self.operands[0], self.factor.data.reshape(-1, 1, self.factor.shape.size)
        limits.ENTRIES.check(self.dims[0] * operand.shape.size * taps.shape[2], self.span)
        iteration, entry, tap = np.indices((self.dims[0], operand.shape.size, taps.shape[2]), sparse=True)
        stride = operand.shape.size if operand.loop else 0  # Outside the loop, all iterations share the operand.
        rows, cols = iteration * self.shape.size + entry + tap, iteration * stride + entry
        weights, rows, cols = (part.ravel() for part in np.broadcast_arrays(taps, rows, cols))
        return x.premultiplied(sp.csr_array((weights, (rows, cols)), shape=(self.size, operand.size)))


def identity(side: int) -> Constant:
    limits.ENTRIES.check(side)
    data = np.eye(side)[None] if side**2 <= SMALL else sp.eye_array(side, format="csr")
    matrix = Constant(data, derivation=PrintedOnly(f"eye({side})"))
    matrix.provenance = Provenance(is_semidefinite=True)
    return matrix


def _size(function: str, x: Expr, axis: Axis) -> Expr:
    is_named = x.name and not x.loop and isinstance(x, Constant)
    size = Constant(
        np.full((1, 1, 1), float(axis.size)), derivation=PrintedOnly(f"{function}({{0}})", [x]) if is_named else None
    )
    size.provenance = Provenance(counts=axis)
    return size


@builtin("rows", "rows([1, 2, 3; 4, 5, 6])", selects=True, takes_complex=True)
def rows(x: Expr) -> Expr:
    """The number of rows of anything. A variable of this size takes their names."""
    return _size("rows", x, x.shape.rows)


@builtin("cols", "cols([1, 2, 3; 4, 5, 6])", selects=True, takes_complex=True)
def cols(x: Expr) -> Expr:
    """The number of columns of anything. A variable of this size takes their names."""
    return _size("cols", x, x.shape.cols)


@builtin("length", "length([1; 2; 3])", selects=True, takes_complex=True)
def length(x: Expr) -> Expr:
    """The number of entries of any row or column."""
    if not x.shape.is_vector:
        hint = "write `rows(A)`, `cols(A)` or `length(vec(A))`"
        fixes = formulas("rows({0})", "cols({0})", "length(vec({0}))")
        raise CvxError(f"`length` needs a vector, not {x.shape}", help=hint, fixes=fixes)
    return _size("length", x, shapes.require_vector(x.shape, "length"))
