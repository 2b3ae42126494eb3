"""These general numerical functions are neither convex nor concave, and serve data and outputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.linear import identity
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Diagnostic, formulas, listing
from cvxc.linalg.arrays import Cells, Floats, Sparse
from cvxc.model.atom import REQUIRED, Aggregate, dim_setting, setting
from cvxc.model.convexity import NONNEGATIVE, Sign, not_convex
from cvxc.model.data_functions import NotConvex, on_data, pointwise, whole_numbers, with_shape
from cvxc.model.nodes.expression import Constant, SignOf
from cvxc.model.nodes.gather import fill
from cvxc.model.realness import as_real


def _size(default: int = REQUIRED) -> Any:
    return setting(default=default, kind="whole", least=0)


def seed_setting() -> Any:
    return setting(kind="whole", least=0, below=2**32)


@on_data("zeros", "zeros(2, 3)", latex=r"\mathbf{0}_{#1 \times #2}")
def zeros(rows: int = _size(), cols: int = _size(1)) -> Constant:
    """A vector or matrix of zeros."""
    return fill(0, rows, cols)


@on_data("ones", "ones(3)", latex=r"\mathbf{1}_{#1 \times #2}")
def ones(rows: int = _size(), cols: int = _size(1)) -> Constant:
    """A vector or matrix of ones."""
    return fill(1, rows, cols)


@on_data("eye", "eye(3)", latex=r"I_{#1}")
def eye(n: int = _size()) -> Constant:
    """The n×n identity."""
    return identity(n)


@on_data("linspace", "linspace(-1, 1, 5)")
def linspace(first: float = setting(), last: float = setting(), count: int = _size()) -> Floats:
    """Evenly spaced numbers, both ends included."""
    limits.ENTRIES.check(count)
    return np.linspace(first, last, count)


@on_data("logspace", "logspace(0, 2, 3)")
def logspace(first: float = setting(), last: float = setting(), count: int = _size()) -> Floats:
    """Powers of ten, with evenly spaced exponents."""
    return 10 ** linspace(first, last, count)


@on_data("randn", "randn(2, 3, 0)")
def randn(rows: int = _size(), cols: int = _size(1), seed: int = seed_setting()) -> Floats:
    """Standard normal numbers, as NumPy's `RandomState(seed).randn(rows, cols)` draws them."""
    limits.ENTRIES.check(max(rows * cols, rows, cols))
    return np.random.RandomState(seed).randn(rows, cols)


@on_data("rand", "rand(2, 3, 0)")
def rand(rows: int = _size(), cols: int = _size(1), seed: int = seed_setting()) -> Floats:
    """Uniform numbers between 0 and 1, as NumPy's `RandomState(seed).rand(rows, cols)` draws them."""
    limits.ENTRIES.check(max(rows * cols, rows, cols))
    return np.random.RandomState(seed).rand(rows, cols)


@on_data("sparse", "sparse([1; 2; 1], [1; 3; 1], [5; 6; 7], 2, 3)", takes_complex=True)
def sparse(i: Constant, j: Constant, values: Constant, rows: int = _size(), cols: int = _size()) -> Floats | Sparse:
    """The matrix with `values` at the positions (i, j). Repeats are added."""
    limits.ENTRIES.check(max(rows, cols))
    parts = [part.array.ravel() for part in (as_real(i), as_real(j), values) if isinstance(part, Constant)]
    if len({len(part) for part in parts} - {1}) > 1:
        lengths = listing(str(len(part)) for part in parts)
        raise CvxError(f"`i`, `j` and `values` of `sparse` must be equally long, but have {lengths} entries")
    down, across, entries = np.broadcast_arrays(*parts)
    for positions, size in ((down, rows), (across, cols)):
        if (outside := (whole_numbers(positions, "positions") < 1) | (positions > size)).any():
            raise CvxError(f"position {positions[outside][0]:g} is outside 1:{size}")
    matrix = sp.csr_array((entries, (down.astype(int) - 1, across.astype(int) - 1)), shape=(rows, cols))
    return matrix.toarray() if 1 in matrix.shape else matrix


@pointwise("sin", "sin([0; 1])", takes_complex=True)
def sin(x: Floats) -> Floats:
    """The sine."""
    return np.sin(x)


@pointwise("cos", "cos([0; 1])", takes_complex=True)
def cos(x: Floats) -> Floats:
    """The cosine."""
    return np.cos(x)


@pointwise("tan", "tan([0; 1])", takes_complex=True)
def tan(x: Floats) -> Floats:
    """The tangent."""
    return np.tan(x)


@pointwise("atan2", "atan2([1; -1], 2)")
def atan2(y: Floats, x: Floats) -> Floats:
    """The angle of the point (x, y)."""
    return np.arctan2(y, x)


@pointwise("tanh", "tanh([0; 1])", takes_complex=True)
def tanh(x: Floats) -> Floats:
    """The hyperbolic tangent."""
    return np.tanh(x)


@pointwise("sigmoid", "sigmoid([0; 1])", sign=NONNEGATIVE)
def sigmoid(x: Floats) -> Floats:
    """1/(1 + e⁻ˣ)."""
    chances: Floats = 1 / (1 + np.exp(-x))
    return chances


@pointwise("sign", "sign([-2; 0; 3])")
def sign(x: Floats) -> Floats:
    """−1, 0 or 1."""
    return np.sign(x)


@pointwise("round", "round([-2.5; 0.4; 1.5])")
def round_(x: Floats) -> Floats:
    """The nearest whole number; a half goes away from zero."""
    whole = np.trunc(x)
    rounded: Floats = whole + np.sign(x) * (np.abs(x - whole) >= 0.5) + 0.0
    return rounded


@pointwise("floor", "floor([-2.5; 1.5])", latex=r"\lfloor #1 \rfloor")
def floor(x: Floats) -> Floats:
    """The whole number at or below."""
    return np.floor(x)


@pointwise("ceil", "ceil([-2.5; 1.5])", latex=r"\lceil #1 \rceil")
def ceil(x: Floats) -> Floats:
    """The whole number at or above."""
    return np.ceil(x) + 0.0


@pointwise("mod", "mod([-1; 7], 3)")
def mod(x: Floats, divisor: Floats) -> Floats:
    """The remainder, with the divisor's sign."""
    if not divisor.all():
        raise CvxError("this divides by zero")
    return np.mod(x, divisor)


def _lines(x: Constant, dim: int, function: str) -> Cells:
    if x.shape.is_row and dim == 1:
        hint, fixes = f"write `{function}(x, dim=2)`", formulas(function + "({0}, dim=2)")
        raise CvxError(f"`{function}` works down columns, but this is {x.shape}", help=hint, fixes=fixes)
    return x.array


@on_data("sort", "sort([3; 1; 2])")
def sort(x: Constant, dim: int = dim_setting(1)) -> Floats:
    """Each column in rising order, or each row with dim=2."""
    return np.sort(_lines(x, dim, "sort"), axis=dim - 1)


@on_data("argsort", "argsort([3; 1; 2])")
def argsort(x: Constant, dim: int = dim_setting(1)) -> Floats:
    """The positions that put each column, or each row, in rising order."""
    return np.argsort(_lines(x, dim, "argsort"), axis=dim - 1, kind="stable") + 1.0


def _reduce(x: Constant, dim: int | None, function: str, combine: Callable[..., Floats]) -> Constant:
    if not x.size:
        raise CvxError(f"`{function}` needs at least one entry")
    groups = x.array.ravel("F") if dim is None else x.array
    return with_shape(np.asarray(combine(groups, axis=dim - 1 if dim else 0), float), x.shape.aggregate(dim))


@on_data("median", "median([3; 1; 2; 10])")
def median(x: Constant, dim: int | None = dim_setting()) -> Constant:
    """The median."""
    return _reduce(x, dim, "median", np.median)


@on_data("quantile", "quantile([3; 1; 2; 10], 0.25)")
def quantile(x: Constant, q: float = setting(least=0, most=1), dim: int | None = dim_setting()) -> Constant:
    """The q-quantile, by linear interpolation between the sorted entries."""
    return _reduce(x, dim, "quantile", lambda groups, axis: np.quantile(groups, q, axis))


@on_data("argmax", "argmax([3; 7; 2])")
def argmax(x: Constant, dim: int | None = dim_setting()) -> Constant:
    """The position of the first largest entry; in a matrix without dim=, its position in `vec`."""
    return _reduce(x, dim, "argmax", lambda groups, axis: groups.argmax(axis) + 1)


@on_data("argmin", "argmin([3; 7; 2])")
def argmin(x: Constant, dim: int | None = dim_setting()) -> Constant:
    """The position of the first smallest entry; in a matrix without dim=, its position in `vec`."""
    return _reduce(x, dim, "argmin", lambda groups, axis: groups.argmin(axis) + 1)


class EntryProduct(NotConvex, Aggregate, name="prod"):
    """The product of the entries. Of variables, it may be part of a product of powers."""

    takes_complex = True
    samples = ("prod([3; 7; 2])", "prod([3, 7; 2, 5], dim=1)")
    latex = r"\prod #1"

    def sign_given(self, sign_of: SignOf) -> Sign:
        return sign_of(self.args[0]) & NONNEGATIVE

    def combine(self, groups: Floats) -> Floats:
        products: Floats = groups.prod(axis=-1)
        return products

    def dcp_error(self) -> Diagnostic | None:
        hint = "for nonnegative entries, `geo_mean(...)` is concave and rises with the product"
        return not_convex("a product of variables is neither convex nor concave", help=hint)
