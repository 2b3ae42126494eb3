"""A variable is a leaf of the graph, whose attributes decide which of its entries are free unknowns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cvxc.linalg.arrays import Floats, Ints
from cvxc.model.convexity import ANY, NONNEGATIVE, NONPOSITIVE, Sign
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.iterations import Loop
from cvxc.model.shapes import Shape

SYMMETRIC = {"symmetric", "hermitian", "psd", "nsd"}
SIGNS = ("nonneg", "nonpos", "positive")
WHOLE = ("integer", "binary")
COMPLEX = ("complex", "hermitian")
ATTRIBUTES = (*SIGNS, *WHOLE, *COMPLEX, "symmetric", "psd", "nsd", "diagonal", "lower_triangular", "upper_triangular")


class Variable(Expr):
    """In a loop, each iteration has its own unknowns. A batch of matrices is in no loop, and is stacked vertically."""

    is_linear = True
    name: str
    sizes: Sequence[Expr] | None = None  # They are as the user declared them.
    is_local = False  # A local variable belongs to one call of a function.
    switches: Variable | None = None  # Wherever this binary variable is 0, that one must be 0 too.

    def __init__(self, name: str, shape: Shape, attributes: Sequence[str] = (), loop: Loop | None = None) -> None:
        self.name, self.attributes = name, tuple(attributes)
        super().__init__((), shape, loop)
        self.is_complex = self.holds_complex = any(one in COMPLEX for one in attributes)

    @property
    def sign(self) -> Sign:
        sign = ANY
        if any(one in self.attributes for one in ("nonneg", "positive", "binary")):
            sign |= NONNEGATIVE
        if "nonpos" in self.attributes:
            sign |= NONPOSITIVE
        return sign

    @property
    def structure(self) -> set[str]:
        """The attributes that only a square matrix can have."""
        return set(self.attributes) - {*SIGNS, *WHOLE, "complex"}

    @property
    def is_whole(self) -> bool:
        return any(one in self.attributes for one in WHOLE)

    @property
    def matrices(self) -> tuple[int, int, int]:
        """The number and shape of the matrices that each have the attributes."""
        iterations, rows, cols = self.dims
        return self.family or (iterations, rows, cols)

    @cached_property
    def unknowns(self) -> tuple[int, Ints | None]:
        """How many real scalars are free, and which one each entry's real part is: -1 for zero, None if in order."""
        count, picks = self._real_unknowns
        if not self.is_complex:
            return count, picks
        return max(count, int(self.imaginary_unknowns[0].max(initial=0)) + bool(count)), _in_order(count, picks)

    @cached_property
    def imaginary_unknowns(self) -> tuple[Ints, Floats]:
        """Which scalar each entry's imaginary part is, or -1 for zero, and its sign. They follow the real ones."""
        count, picks = self._real_unknowns[0], _in_order(*self._real_unknowns)
        signs = np.ones(self.size)
        if self.structure & (SYMMETRIC - {"symmetric"}):  # A Hermitian matrix's imaginary part is antisymmetric.
            _, rows, cols = np.indices(self.matrices)
            signs = np.sign(cols - rows).ravel() * float("symmetric" not in self.attributes)
        numbers, is_free = np.full(self.size, -1), (picks >= 0) & (signs != 0)
        numbers[is_free] = count + np.unique(picks[is_free], return_inverse=True)[1]
        return numbers, signs

    @cached_property
    def _real_unknowns(self) -> tuple[int, Ints | None]:
        if not self.structure:
            return self.size, None
        count, *dims = self.matrices
        rows, cols = np.indices(dims, sparse=True)
        free = np.ones(dims, bool)
        for attribute in self.structure:
            if attribute == "diagonal":
                free &= rows == cols
            elif attribute == "lower_triangular":
                free &= rows >= cols
            else:  # A symmetric matrix also keeps its upper triangle.
                free &= rows <= cols
        numbers = np.where(free, np.cumsum(free).reshape(dims) - 1, -1)
        if SYMMETRIC.intersection(self.attributes):
            numbers = np.maximum(numbers, numbers.T)
        each = int(free.sum())
        return count * each, np.where(numbers < 0, -1, numbers + each * np.arange(count)[:, None, None]).ravel()


def _in_order(count: int, picks: Ints | None) -> Ints:
    return np.arange(count) if picks is None else picks


def eigenvalue_sign(x: Expr) -> Sign:
    """The sign that a `psd` or `nsd` declaration gives to all eigenvalues."""
    sign = ANY
    if isinstance(x, Variable) and "psd" in x.attributes:
        sign |= NONNEGATIVE
    if isinstance(x, Variable) and "nsd" in x.attributes:
        sign |= NONPOSITIVE
    return sign
