"""A model is a graph of expressions; here are their base class, constants, sums and products.

Every value has the axes (iteration, row, column). The first is a batch axis for the iterations of a loop, and has
length one outside loops. An affine map has one row for each entry, in that order. The arguments of a node are in its
loop or in none.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Diagnostic, Span
from cvxc.data.table import narrow_type
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Cells, Floats, Mask, Sparse, as_dense, is_sparse
from cvxc.linalg.matrix import Matrix
from cvxc.model import convexity
from cvxc.model.convexity import AFFINE, ANY, DECREASING, INCREASING, NEITHER, UNKNOWN, Curvature, Sign
from cvxc.model.nodes import products
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.nodes.text import Level, Text, infix, literal, negated
from cvxc.model.shapes import Shape, broadcast, meet

SignOf = Callable[["Expr"], Sign]
R = TypeVar("R", bound=Hashable)


class Expr:
    """A node of the model. Nodes are shared, and compare by identity."""

    __array_ufunc__ = None  # This makes a NumPy number times an Expr come here.

    span: Span | None = None
    name: str | None = None  # The user gave it this name.
    selects = False  # A node that only moves entries about accepts text and missing numbers.
    family: tuple[int, int, int] | None = None  # Matrices one above the other have this number and shape.
    is_rational = False  # Even where it is not linear, each entry is a quotient of polynomials in the arguments.
    keeps_complex = True  # Its value is complex if that of an argument is, as a sum's is and a norm's is not.
    is_complex = holds_complex = False  # The second is true if any node from here down is complex.

    def __init__(self, args: Sequence[Expr], shape: Shape, loop: Loop | None = None) -> None:
        self.args, self.shape = tuple(args), shape
        self.loop: Loop | None = loop or next((arg.loop for arg in self.args if arg.loop), None)
        self._note_arguments()

    def _note_arguments(self) -> None:
        self.is_affine: bool = self.is_linear and all(arg.is_affine for arg in self.args)
        if self.holds_complex or any(arg.holds_complex for arg in self.args):
            self.holds_complex = any(arg.holds_complex for arg in self.args)
            self.is_complex = self.keeps_complex and any(arg.is_complex for arg in self.args)

    @property
    def dims(self) -> tuple[int, int, int]:
        return self.loop.count if self.loop else 1, self.shape.rows.size, self.shape.cols.size

    @property
    def size(self) -> int:
        return self.shape.size * (self.loop.count if self.loop else 1)

    def with_args(self, args: Sequence[Expr]) -> Self:
        """The same operation on other arguments of the same shapes."""
        if all(new is old for new, old in zip(args, self.args, strict=True)):
            return self
        twin = object.__new__(type(self))  # This is several times quicker than `copy`.
        vars(twin).update(vars(self), args=tuple(args))
        twin._note_arguments()
        return twin

    # Each kind of node defines those of the following that apply to it.

    @property
    def is_linear(self) -> bool:
        """Whether `affine` can map its `operands`."""
        return False

    @property
    def operands(self) -> Sequence[Expr]:
        """The arguments that enter as affine maps. A product uses its constant as it is."""
        return self.args

    @property
    def printed(self) -> Sequence[Expr]:
        """The expressions whose text `show` needs."""
        return self.args

    @property
    def curvature(self) -> Curvature:
        """Like the next two, this is of the operation itself. `DcpTable` composes them for a whole expression."""
        return AFFINE if self.is_linear else UNKNOWN

    @property
    def monotonicity(self) -> Sequence[convexity.Monotonicity]:
        return (INCREASING if self.is_linear else NEITHER,) * len(self.args)

    @property
    def sign(self) -> Sign:
        return ANY

    # A node whose monotonicity or sign depends on the signs of its arguments overrides these two instead.

    def monotonicity_given(self, sign_of: SignOf) -> Sequence[convexity.Monotonicity]:
        return self.monotonicity

    def sign_given(self, sign_of: SignOf) -> Sign:
        if not (self.is_linear and self.args):
            return self.sign
        moves = zip(self.args, self.monotonicity_given(sign_of), strict=True)
        return convexity.common(convexity.carry(sign_of(arg), way) for arg, way in moves)

    def dcp_error(self) -> Diagnostic | None:
        """Why the operation is neither convex nor concave, where it can say more than the general rule does."""
        return None

    def key(self) -> tuple[object, ...]:
        """What tells two nodes of one class and shape apart, besides their arguments.

        By default no two are alike, so a new class that does not define this can never set off a wrong rewrite.
        """
        return (id(self),)

    # Subclasses name and type their own arguments, so these take any: arrays, then `Affine` maps, then `Text`.

    def value(self, *args: Any, **unused: Any) -> Cells:
        raise NotImplementedError

    def sparse_value(self, *args: Any, **unused: Any) -> Cells | Sparse | None:
        """The value outside a loop from two-dimensional arguments, some sparse; None if it needs them dense."""
        return None

    def affine(self, *operands: Any, **unused: Any) -> Affine:
        raise NotImplementedError

    def show(self, *parts: Any, **unused: Any) -> Text:
        raise NotImplementedError

    # The rest follows from those.

    def evaluate(self, values: Sequence[Cells | Sparse]) -> Cells | Sparse:
        """`value`, on arguments that may be sparse, and in the node's full shape."""
        if not self.selects:  # A comparison of variables gives truths, on which NumPy's arithmetic is not the usual.
            values = [value.astype(float) if value.dtype == bool else value for value in values]
        if any(is_sparse(value) for value in values):
            flat = [value if is_sparse(value) else value[0] for value in values]
            if self.loop is None and (result := self.sparse_value(*flat)) is not None:
                if is_sparse(result) and not self.shape.is_vector:
                    return result.tocsr()
                return as_dense(result).reshape(self.dims)
            values = [densify(value) for value in values]
        limits.ENTRIES.check(self.size)
        result = self.value(*values)
        return result if result.shape == self.dims else np.broadcast_to(result, self.dims)

    def __add__(self, other: Expr | float) -> Expr:
        return fold_constants(Sum([self, as_expr(other)], [1, 1]))

    def __radd__(self, other: float) -> Expr:
        return as_expr(other) + self

    def __sub__(self, other: Expr | float) -> Expr:
        return fold_constants(Sum([self, as_expr(other)], [1, -1]))

    def __rsub__(self, other: float) -> Expr:
        return as_expr(other) - self

    def __neg__(self) -> Expr:
        return fold_constants(Sum([self], [-1]))

    def __mul__(self, other: Expr | float) -> Expr:
        return fold_constants(Times(self, as_expr(other)))

    def __rmul__(self, other: float) -> Expr:
        if other == 1:
            return self
        return -self if other == -1 else as_expr(other) * self

    def __truediv__(self, other: Expr | float) -> Expr:
        return self if other == 1 else fold_constants(Quotient(self, as_expr(other)))

    def __matmul__(self, other: Expr) -> Expr:
        return fold_constants(Product(self, other))


def densify(value: Cells | Sparse) -> Cells:
    """A value as a dense array with all three axes."""
    if is_sparse(value):
        limits.ENTRIES.check(value.shape[0] * value.shape[1], subject="made dense, this sparse matrix")
        return as_dense(value)[None]
    return value


def broadcast_map(x: Expr, part: Affine, dims: tuple[int, int, int]) -> Affine:
    """An expression's map, repeated to fill `dims`."""
    if x.dims == dims:
        return part
    if x.size == 1 and not part.A.entries:
        size = dims[0] * dims[1] * dims[2]
        return Affine(Matrix((size, part.A.shape[1])), np.full(size, part.b[0]))
    return part.take(np.broadcast_to(np.arange(x.size).reshape(x.dims), dims).ravel())


class Constant(Expr):
    """Numbers, true and false, or text. It prints as its name, else as its `derivation`, else in full."""

    is_linear = True
    provenance = Provenance()
    undecided: Mask | None = None  # These truths come from a missing cell. They select rows, but are no numbers.

    def __init__(
        self, data: Cells | Sparse, shape: Shape | None = None, loop: Loop | None = None, derivation: Expr | None = None
    ) -> None:
        self.data, self.derivation = data, derivation
        super().__init__((), shape or Shape.of(*data.shape[-2:]), loop)
        self.is_complex = self.holds_complex = data.dtype.kind == "c"

    # A `Live` constant notes each use of its `data`, but not of the next six.

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.data)

    @property
    def unwatched(self) -> Cells | Sparse:
        return self.data

    def tested(self, test: Callable[[Cells | Sparse], R]) -> R:
        """The outcome of a test of the data, on which a decision may rest."""
        return test(self.data)

    def ranged(self, test: Callable[[float, float], R]) -> R:
        """The outcome of a test of the `extremes`."""
        return test(*self.extremes)

    def passed_on(self, result: Constant, node: Expr) -> Constant:
        """`result` is the value of a node that has this argument."""
        return result

    @property
    def matrix(self) -> Cells | Sparse:
        """The value outside a loop, or at the first iteration, with two axes."""
        return self.data if is_sparse(self.data) else self.data[0]

    @property
    def array(self) -> Cells:
        """`matrix`, made dense."""
        return densify(self.data)[0, ...]

    @property
    def entries(self) -> Cells:
        """What is stored, which for a sparse matrix leaves out the zeros."""
        return self.data.data if is_sparse(self.data) else self.data

    @property
    def is_read(self) -> bool:
        """Whether it is data, or a selection from data, and not a literal."""
        source: Expr = self
        while isinstance(source, Constant):
            if source.provenance.file is not None:
                return True
            if not (source.derivation and source.derivation.args):
                break
            source = source.derivation.args[0]
        return False

    @cached_property
    def is_finite(self) -> bool:
        if self.is_complex:
            return bool(np.isfinite(self.entries).all())
        return self.dtype != float or all(map(math.isfinite, self.extremes))

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The least and greatest entries, or NaN if one is missing or complex."""
        return (np.nan, np.nan) if self.is_complex else extremes_of(self.entries)

    @property
    def sign(self) -> Sign:
        return self.ranged(convexity.sign_of) if self.dtype != object else ANY

    def key(self) -> tuple[object, ...]:
        return (self.data,)

    def equals(self, number: float) -> bool:
        return self.dtype != object and self.ranged(lambda *ends: ends == (number, number)) and not self.is_sparse

    @property
    def printed(self) -> Sequence[Expr]:
        return () if self.derivation is None else (self.derivation,)

    def show(self, derivation: Text | None = None) -> Text:
        return derivation or literal(self.matrix)


def extremes_of(entries: Cells) -> tuple[float, float]:
    if entries.size < 2:
        only = float(entries.item()) if entries.size else 0.0
        return only, only
    return float(entries.min()), float(entries.max())


def as_expr(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else Constant(np.full((1, 1, 1), value, float))


def constant(matrix: Cells | Sparse, derivation: Expr | None = None) -> Constant:
    """From a vector or a matrix."""
    if not is_sparse(matrix):
        matrix = matrix[None, :, None] if matrix.ndim == 1 else matrix[None]
    return Constant(matrix, derivation=derivation)


def fold_constants(node: Expr) -> Expr:
    """The node, or its value if its arguments are constant."""
    args = [arg for arg in node.args if isinstance(arg, Constant)]
    if len(args) < len(node.args) or not args:
        return node
    result = Constant(narrow_type(node.evaluate([arg.unwatched for arg in args])), node.shape, node.loop, node)
    if any(arg.undecided is not None for arg in args):
        return _with_undecided(result, node)
    for arg in args:
        if (followed := arg.passed_on(result, node)) is not result:
            return followed
    return result


def _with_undecided(result: Constant, node: Expr) -> Constant:
    """This is Kleene's logic: an entry is undecided if it depends on which way undecided arguments go."""
    args = [arg for arg in node.args if isinstance(arg, Constant)]
    low, high = (
        densify(node.evaluate([a.data if a.undecided is None else np.where(a.undecided, way, a.data) for a in args]))
        for way in (False, True)
    )
    if (differ := low != high).any():
        if result.data.dtype == bool:
            result.undecided = differ
        else:
            result.data = np.where(differ, np.nan, densify(result.data))
    return result


class Sum(Expr):
    """A sum whose arguments are each added or subtracted."""

    is_linear = True

    def __init__(self, args: Sequence[Expr], signs: Sequence[float]) -> None:
        self.signs = tuple(signs)
        super().__init__(args, broadcast(*(arg.shape for arg in args)))

    @property
    def monotonicity(self) -> Sequence[convexity.Monotonicity]:
        return [INCREASING if sign > 0 else DECREASING for sign in self.signs]

    def key(self) -> tuple[object, ...]:
        return (self.signs,)

    def value(self, *terms: Floats) -> Floats:
        total = terms[0] if self.signs[0] > 0 else 0 - terms[0]
        for sign, term in zip(self.signs[1:], terms[1:], strict=True):
            total = total + term if sign > 0 else total - term
        return total

    def sparse_value(self, *terms: Floats | Sparse) -> Sparse | None:
        if not all(map(is_sparse, terms)):
            return None
        return sum(sign * term for sign, term in zip(self.signs, terms, strict=True))

    def affine(self, *parts: Affine) -> Affine:
        terms = zip(self.signs, self.args, parts, strict=True)
        return Affine.add([broadcast_map(arg, part.scaled(sign), self.dims) for sign, arg, part in terms])

    def show(self, *parts: Text) -> Text:
        first, *rest = (part if sign > 0 else negated(part) for sign, part in zip(self.signs, parts, strict=True))
        if not rest:
            return first
        texts = (part.at(Level.SUM) for part in rest)
        return Text(
            first.at(Level.SUM) + "".join(f" - {x[1:]}" if x[0] == "-" else f" + {x}" for x in texts), Level.SUM
        )


class Bilinear(Expr):
    """A product of two factors, which is linear when one is constant."""

    is_rational = True

    @property
    def is_linear(self) -> bool:
        return any(isinstance(arg, Constant) for arg in self.args)

    @property
    def operands(self) -> Sequence[Expr]:
        return [arg for arg in self.args if not isinstance(arg, Constant)]

    def monotonicity_given(self, sign_of: SignOf) -> Sequence[convexity.Monotonicity]:
        return [convexity.along(sign_of(other)) for other in reversed(self.args)]

    def sign_given(self, sign_of: SignOf) -> Sign:
        return convexity.product_sign(sign_of(self.args[0]), sign_of(self.args[1]))

    def key(self) -> tuple[object, ...]:
        return ()

    @property
    def factor(self) -> Constant:
        return next(arg for arg in reversed(self.args) if isinstance(arg, Constant))


class Times(Bilinear):
    """Entry by entry."""

    def __init__(self, left: Expr, right: Expr) -> None:
        super().__init__((left, right), broadcast(left.shape, right.shape))

    def value(self, left: Floats, right: Floats) -> Floats:
        return left * right

    def sparse_value(self, left: Floats | Sparse, right: Floats | Sparse) -> Sparse:
        sparse: Sparse = left if is_sparse(left) else right
        return sparse.multiply(right if sparse is left else left)

    def _factors(self) -> Floats:
        return densify(self.factor.data)

    def affine(self, part: Affine) -> Affine:
        factors, operand = self._factors(), self.operands[0]
        if factors.size == 1:
            return broadcast_map(operand, part.scaled(float(factors.item())), self.dims)
        return broadcast_map(operand, part, self.dims).scaled(np.broadcast_to(factors, self.dims).ravel())

    def show(self, left: Text, right: Text) -> Text:
        if left.text in ("1", "-1"):
            return right if left.text == "1" else negated(right)
        return infix(left, "*" if any(arg.shape.is_scalar for arg in self.args) else ".*", right, Level.PRODUCT)


class Quotient(Times):
    def __init__(self, left: Expr, right: Expr) -> None:
        super().__init__(left, right)
        is_scaling = self.is_linear and not isinstance(left, Constant)
        if is_scaling and not self.factor.tested(lambda divisors: bool(densify(divisors).all())):
            raise CvxError("this divides by zero")  # The error has a place here, and would have none later.

    @property
    def is_linear(self) -> bool:
        return isinstance(self.args[1], Constant)

    def value(self, left: Floats | float, right: Floats) -> Floats:
        if not right.all():
            raise CvxError("this divides by zero")
        return left / right

    def sparse_value(self, left: Sparse, right: Floats | Sparse) -> Sparse | None:
        return None if is_sparse(right) else left.multiply(self.value(1.0, right))

    def _factors(self) -> Floats:
        return self.value(1.0, densify(self.factor.data))

    def show(self, left: Text, right: Text) -> Text:
        return infix(left, "/" if any(arg.shape.is_scalar for arg in self.args) else "./", right, Level.PRODUCT)


class Product(Bilinear):
    """The matrix product."""

    def __init__(self, left: Expr, right: Expr) -> None:
        assert left.shape.cols.size == right.shape.rows.size
        meet(left.shape.cols, right.shape.rows)
        super().__init__((left, right), Shape(left.shape.rows, right.shape.cols))

    def evaluate(self, values: Sequence[Floats | Sparse]) -> Floats | Sparse:
        if not all(map(is_sparse, values)):
            limits.ENTRIES.check(self.size)
        return super().evaluate(values)

    def value(self, left: Floats, right: Floats) -> Floats:
        if len(right) == 1:  # One large product is faster than one for each iteration.
            return (left.reshape(len(left) * left.shape[1], left.shape[2]) @ right[0, ...]).reshape(self.dims)
        return left @ right

    def sparse_value(self, left: Floats | Sparse, right: Floats | Sparse) -> Floats | Sparse:
        return left @ right

    def affine(self, part: Affine) -> Affine:
        factor, operand = self.factor, self.operands[0]
        on_left, (rows, cols) = factor is self.args[0], self.shape.dims
        if operand.loop is None and (cols if on_left else rows) == 1:
            return part.premultiplied(products.map_of_vector(factor.data, self.dims, on_left))
        if on_left and self.loop is None and (implicit := products.implicit_map(factor.data, part, cols)):
            return implicit
        return part.premultiplied(products.map_of_matrix(factor.data, operand.dims, self.dims, on_left, self.span))

    def show(self, left: Text, right: Text) -> Text:
        return infix(left, "*", right, Level.PRODUCT)
