"""What the numeric core asks of a linear map, so that a structured one need never be written out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from cvxc.linalg.arrays import Floats, Ints, Mask

if TYPE_CHECKING:
    from cvxc.linalg.matrix import Matrix


class LinearMap(Protocol):
    """A map x -> Ax that never changes. `Matrix` is the explicit case, and `explicit` is every map's way out."""

    is_implicit: bool

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def entries(self) -> int:
        """How many numbers a product with it reads."""

    @property
    def used_columns(self) -> Ints:
        """The columns that may hold a nonzero, in rising order."""

    @property
    def dense_columns(self) -> Ints:
        """The used columns that hold dense data."""

    @property
    def singletons(self) -> tuple[Ints, Floats]:
        """For each row with exactly one nonzero, its column and its value; -1 and 0 for the other rows."""

    @property
    def longest_sums(self) -> tuple[int, int]:
        """The most entries in one row, and in one column, or a bound on them."""

    def __matmul__(self, x: Floats) -> Floats: ...

    def adjoint(self, y: Floats) -> Floats:
        """A'·y."""

    def magnitude(self, x: Floats) -> Floats:
        """|A|·x."""

    def adjoint_magnitude(self, y: Floats) -> Floats:
        """|A|'·y."""

    def adjoint_squares(self, y: Floats) -> Floats:
        """(A∘A)'·y, which is the diagonal of A'·diag(y)·A."""

    def largest_in_rows(self, x: Floats) -> Floats:
        """The largest |aᵢⱼ|·xⱼ of each row."""

    def largest_in_columns(self, y: Floats) -> Floats:
        """The largest |aᵢⱼ|·yᵢ of each column."""

    def gram(self, weights: Floats) -> Floats:
        """A'·diag(weights)·A on the used columns, as a dense array that must not be changed. No weight is negative."""

    @property
    def gram_weights(self) -> Floats | None:
        """The weights whose Gram matrix it remembers."""

    def take(self, rows: Ints) -> LinearMap: ...

    def take_columns(self, kept: Mask) -> LinearMap:
        """The columns where the mask `kept` holds, numbered afresh."""

    def equals(self, other: LinearMap) -> bool:
        """Whether the other is surely the same map, so that what is known of one holds for both."""

    def explicit(self) -> Matrix: ...
