"""These linear nodes conjugate a complex value, or take it to real ones: its two parts, or one matrix of both."""

from __future__ import annotations

from collections.abc import Sequence

from cvxc.linalg.arrays import Cells, Floats, Sparse
from cvxc.linalg.hermitian import embed
from cvxc.model.convexity import ANY, Sign
from cvxc.model.nodes.expression import Expr, SignOf, fold_constants
from cvxc.model.nodes.gather import Index, blocks, fill, transpose
from cvxc.model.nodes.text import Level, Text
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import Shape


class OfComplex(Expr):
    """Its affine map is complex, so it has none until `passes/real_pairs.py` has restated it."""

    is_linear = True

    def key(self) -> tuple[object, ...]:
        return ()

    def sign_given(self, sign_of: SignOf) -> Sign:
        return ANY


class Conjugate(OfComplex):
    def __init__(self, x: Expr) -> None:
        super().__init__([x], x.shape)

    def value(self, x: Cells) -> Cells:
        return x.conj()

    sparse_value = value

    def show(self, x: Text) -> Text:
        return Text(f"conj({x})")


class Adjoint(OfComplex):
    """The conjugate transpose."""

    def __init__(self, x: Expr) -> None:
        super().__init__([x], x.shape.transposed)

    def value(self, x: Cells) -> Cells:
        return x.conj().swapaxes(1, 2)

    def sparse_value(self, x: Sparse) -> Sparse:
        return x.conj().T

    def show(self, x: Text) -> Text:
        return Text(x.at(Level.ATOMIC) + "'")


def conjugate(x: Expr) -> Expr:
    return fold_constants(Conjugate(x)) if x.is_complex else x


def adjoint(x: Expr) -> Expr:
    if isinstance(x, Adjoint):
        return x.args[0]
    return fold_constants(Adjoint(x)) if x.is_complex else transpose(x)


class Part(OfComplex):
    """The real or the imaginary part."""

    keeps_complex = False

    def __init__(self, x: Expr, *, is_imaginary: bool = False) -> None:
        self.is_imaginary = is_imaginary
        super().__init__([x], x.shape)

    def key(self) -> tuple[object, ...]:
        return (self.is_imaginary,)

    def value(self, x: Cells) -> Floats:
        return (x.imag if self.is_imaginary else x.real).copy()

    sparse_value = value

    def show(self, x: Text) -> Text:
        return Text(f"{'imag' if self.is_imaginary else 'real'}({x})")


def parts_of(x: Expr) -> tuple[Expr, Expr]:
    return fold_constants(Part(x)), fold_constants(Part(x, is_imaginary=True))


class VariablePart(Part):
    """A part of a complex variable is a selection of its unknowns, and so a leaf of every affine map."""

    operands: Sequence[Expr] = ()

    def __init__(self, variable: Variable, *, is_imaginary: bool = False) -> None:
        super().__init__(variable, is_imaginary=is_imaginary)
        self.variable, self.holds_complex, self.family = variable, False, variable.family

    def show(self, x: Text) -> Text:
        return x if self.family else super().show(x)  # A family has no parts, so each of its members prints the call.


def real_unknowns_in(x: Expr) -> tuple[Expr, Expr]:
    """The two parts of a complex variable, or of a member of a complex family."""
    if isinstance(x, Variable):
        return VariablePart(x), VariablePart(x, is_imaginary=True)
    assert isinstance(x, Index)
    real, imaginary = (x.with_args([part]) for part in real_unknowns_in(x.args[0]))
    real.form, imaginary.form, real.name, imaginary.name = "real({}[{}])", "imag({}[{}])", None, None
    return real, imaginary


class Embedded(OfComplex):
    """The real matrix [A, −B; B, A] for A + iB. It keeps sums, products and adjoints, and has each eigenvalue twice."""

    keeps_complex = False

    def __init__(self, x: Expr) -> None:
        super().__init__([x], Shape.of(2 * x.shape.rows.size, 2 * x.shape.cols.size))

    def value(self, x: Cells) -> Floats:
        return embed(x)

    sparse_value = value

    def show(self, x: Text) -> Text:
        return Text(f"[real({x}), -imag({x}); imag({x}), real({x})]")


def embedding(real: Expr, imaginary: Expr) -> Expr:
    return blocks([[real, -imaginary], [imaginary, real]])


def embedded(x: Expr) -> Expr:
    return fold_constants(Embedded(x)) if x.is_complex else embedding(x, fill(0, *x.shape.dims))
