"""This pass restates each complex expression as a pair of real ones, so that all later stages are real.

A complex variable stays, but only under its two parts, which select its real unknowns. The way back is therefore
`Columns.entries` for values, and `results/duals.py` for the duals.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

from cvxc.atoms.data.matrices import Determinant, Inverse, MatrixRoot
from cvxc.atoms.exponential import Log
from cvxc.atoms.linear import Dot, Mean, Trace, vec
from cvxc.atoms.piecewise import Abs
from cvxc.atoms.power import LowPower
from cvxc.atoms.quadratic import (
    Deviation,
    Euclidean,
    Norm2,
    QuadForm,
    QuadOverLin,
    Sqrt,
    Square,
    SumSquares,
    TotalVariation,
    Variance,
)
from cvxc.atoms.spectral import MatrixFraction, OfEigenvalues, Spectral
from cvxc.base.diagnostics import CvxError, locate
from cvxc.base.memo import Memo
from cvxc.model.atom import Atom
from cvxc.model.evaluate import placed_at, substitute
from cvxc.model.model import Model
from cvxc.model.nodes.complex import (
    Adjoint,
    Conjugate,
    Embedded,
    Part,
    adjoint,
    conjugate,
    embedding,
    parts_of,
    real_unknowns_in,
)
from cvxc.model.nodes.expression import Bilinear, Constant, Expr, Product, Quotient, Sum, Times, fold_constants
from cvxc.model.nodes.gather import as_column, blocks, broadcast_to, fill, part, transpose
from cvxc.model.nodes.loops import LoopSum, lift
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.realness import narrowed, require_hermitian
from cvxc.model.walk import post_order
from cvxc.passes.dcp import Violation, by_statements
from cvxc.passes.rewrite.matrices import function_of_determinant
from cvxc.passes.rewrite.patterns import chain, factors, same, times
from cvxc.passes.rewrite.sum_of_squares import reshape_to


class Pair(NamedTuple):
    """A part that is None is zero, and so costs no entries of a matrix."""

    real: Expr | None
    imaginary: Expr | None = None


def in_real_pairs(written: Model, memo: Memo) -> tuple[Model, list[Violation]]:
    """The same constraints in the same order, less the statements that have no real form."""
    if not any(x.holds_complex for x in written.expressions()):
        return written, []
    real = RealPairs(memo).of_real
    return by_statements(
        written,
        lambda one: replace(one, expression=real(one.expression)),
        lambda one: one.with_members(list(map(real, one.members))),
    )


class RealPairs:
    """Remembers what each node became, so that a shared part stays shared."""

    def __init__(self, memo: Memo | None = None) -> None:
        self._memo, self._pairs = memo or Memo(), dict[Expr, Pair]()
        self._identities: dict[Expr, Expr | None] = {}

    def of_real(self, x: Expr) -> Expr:
        """A real expression, with nothing complex in it."""
        return self.parts(x)[0] if x.holds_complex else x

    def parts(self, root: Expr) -> tuple[Expr, Expr]:
        """The real and the imaginary part."""
        real, imaginary = (_in_shape_of(root, one) for one in self._pair(root))
        return real, imaginary

    def _pair(self, root: Expr) -> Pair:
        for node in post_order([root], self._needs, self._pairs):
            try:
                self._pairs[node] = self._memo.recall(node, partial(self._split, node))
            except CvxError as error:
                raise locate(error, node.span) from None
        return self._pairs[root]

    def _needs(self, node: Expr) -> Sequence[Expr]:
        if not node.holds_complex or _is_unknown(node):
            return ()
        if node not in self._identities:
            self._identities[node] = _identity(node)
        return (identity,) if (identity := self._identities[node]) else node.args

    def _split(self, node: Expr) -> Pair:
        if not node.holds_complex:
            return Pair(node)
        if _is_unknown(node):
            return Pair(*real_unknowns_in(node))
        if identity := self._identities[node]:
            pair = self._pairs[identity]
        else:
            pair = self._of_complex(node) if node.is_complex else Pair(self._of_real(node))
        return Pair(*(part and placed_at(part, node) for part in pair))

    def _of_real(self, node: Expr) -> Expr | None:
        if not any(arg.is_complex for arg in node.args):
            return fold_constants(node.with_args(list(map(self.of_real, node.args))))
        x, *others = node.args
        match node:
            case Part():
                return self._pairs[x][node.is_imaginary]
            case Embedded():
                return self._embedded(x)
            case Spectral():
                if isinstance(node, OfEigenvalues | MatrixFraction) and node.args[-1].is_complex:
                    require_hermitian(node.args[-1])
                return node.of_embeddings(*map(self._embedded, node.args))
            case SumSquares() | Euclidean():
                is_beside = node.dim == 2 or (node.dim is None and x.shape.is_row)
                return node.with_args([self._stacked(x, is_beside=is_beside)])
            case QuadOverLin() if not others[0].is_complex:
                return node.with_args([self._stacked(x, is_beside=True), self.of_real(others[0])])
            case Abs():
                return self._moduli(x)
            case Atom(of_moduli=True) if not others:
                return node.with_args([self._moduli(x)])
        raise _no_real_form(node)

    def _of_complex(self, node: Expr) -> Pair:
        if isinstance(node, Constant):
            return Pair(*(_unless_zero(one, node) for one in parts_of(node)))
        pairs = [self._pairs[arg] for arg in node.args]
        match node:
            case Conjugate() | Adjoint():
                real, imaginary = (one and (transpose(one) if isinstance(node, Adjoint) else one) for one in pairs[0])
                return Pair(real, imaginary and -imaginary)
            case Sum():
                return Pair(
                    *(_added(node, list(zip(node.signs, own, strict=True))) for own in zip(*pairs, strict=True))
                )
            case Bilinear():
                real, imaginary = _multiplied(node, pairs)
                return Pair(self._as_real_form(node) or real, imaginary)
            case Inverse() | MatrixRoot():
                whole, side = self._embedded(node), node.shape.rows.size
                return Pair(*(part(whole, range(at, at + side), range(side)) for at in (0, side)))
            case _ if node.is_linear:
                real, imaginary = (_mapped(node, own) for own in zip(*pairs, strict=True))
                return Pair(self._as_real_form(node) or real, imaginary)
        raise _no_real_form(node)

    def _as_real_form(self, node: Expr) -> Expr | None:
        """The real part of a quadratic form or a trace, in the spelling that the rewrite rules know."""
        if node.is_affine or not node.shape.is_scalar:
            return None
        if isinstance(node, Trace):
            return Trace(self._embedded(node.args[0])) / 2
        if isinstance(node, Dot) and isinstance(factors(node.args[1]).single, Inverse):
            return Dot(self._embedded(conjugate(node.args[0])), self._embedded(node.args[1])) / 2
        if type(node) is not Product:
            return None
        factor, links = chain(node)
        if len(links) < 2 or (factor and factor.is_complex) or not same(adjoint(links[0]), links[-1]):
            factor, links = None, list(node.args)
        first, *middle, last = links
        if not any(x.is_complex and not isinstance(x, Constant) for x in links):
            return None
        ends = [self._stacked(x) for x in (adjoint(first), last)]
        return times(factor, reduce(Expr.__matmul__, [transpose(ends[0]), *map(self._embedded, middle), ends[1]]))

    def _embedded(self, x: Expr) -> Expr:
        """It goes through products and inverses, so that the rules still see those."""
        if x.is_affine or x.shape.is_scalar:
            return embedding(*self.parts(x))
        match x:
            case Adjoint():
                return transpose(self._embedded(x.args[0]))
            case Inverse() | MatrixRoot():
                return type(x)(self._embedded(x.args[0]))
            case Product() if type(x) is Product:
                return self._embedded(x.args[0]) @ self._embedded(x.args[1])
            case Sum() if all(arg.shape.dims == x.shape.dims for arg in x.args):
                return Sum(list(map(self._embedded, x.args)), x.signs)
            case LoopSum() if type(x) is LoopSum:
                return LoopSum([body := self._embedded(x.args[0])], body.shape, x.inner, x.loop)
            case Times() if any(arg.shape.is_scalar and not arg.is_complex for arg in x.args):
                return type(x)(*(self.of_real(arg) if arg.shape.is_scalar else self._embedded(arg) for arg in x.args))
        return embedding(*self.parts(x))

    def _stacked(self, x: Expr, *, is_beside: bool = False) -> Expr:
        return blocks([self.parts(x)] if is_beside else [[one] for one in self.parts(x)])

    def _moduli(self, x: Expr) -> Expr:
        if not all(pair := self._pair(x)):
            return Abs.of(_in_shape_of(x, pair.real or pair.imaginary))
        lengths = Norm2.of(blocks([list(map(vec, self.parts(x)))]), dim=2)
        return fold_constants(reshape_to(lengths, x.shape))


def _is_unknown(node: Expr) -> bool:
    """Whether it is a variable, or a member of a family of them."""
    return isinstance(node, Variable) or any(isinstance(arg, Variable) and arg.family for arg in node.args)


def _identity(node: Expr) -> Expr | None:
    """The same value by nodes that split more simply."""
    x, y = (node.args[0], node.args[-1]) if node.args else (node, node)
    match node:
        case Square() if isinstance(x, Abs) and x.args[0].is_complex:
            real, imaginary = parts_of(x.args[0])
            return Square(real) + Square(imaginary)
        case Quotient() if y.is_complex:
            return x / real if not (real := narrowed(y)).is_complex else x * conjugate(y) / Square.of(Abs.of(y))
        case QuadForm() if node.is_complex:
            return adjoint(as_column(x)) @ y @ as_column(x)
        case Variance() if x.is_complex:
            variance = SumSquares(x - Mean(x, dim=node.dim), dim=node.dim) / (node.count - node.ddof)
            return Sqrt(variance) if isinstance(node, Deviation) else variance
        case TotalVariation() if x.is_complex:
            return node.in_norms(x)
        case Log() | Sqrt() | LowPower():
            if isinstance(single := factors(x).single, Part) and isinstance(single.args[0], Determinant):
                determinant = substitute(x, {single: single.args[0]})
                return None if single.is_imaginary else function_of_determinant(node.with_args([determinant]))
    return None


def _in_shape_of(node: Expr, x: Expr | None) -> Expr:
    return lift(broadcast_to(x, node.shape) if x else fill(0, *node.shape.dims), node.loop)


def _unless_zero(x: Expr, whole: Constant) -> Expr | None:
    assert isinstance(x, Constant)
    if not x.entries.any():
        return None
    return x if whole.name or x.loop or x.size > 1 else Constant(x.data)  # `2` reads better than `imag(1 + 2i)`.


def _unnamed(node: Expr, args: Sequence[Expr]) -> Expr:
    """A definition's name belongs to its whole value, and not to a part."""
    result = node.with_args(args)
    result.name = None
    return fold_constants(result)


def _mapped(node: Expr, parts: Sequence[Expr | None]) -> Expr | None:
    return _unnamed(node, list(map(_in_shape_of, node.args, parts))) if any(parts) else None


def _added(node: Expr, terms: Sequence[tuple[float, Expr | None]]) -> Expr | None:
    signs, parts = [sign for sign, x in terms if x], [x for _, x in terms if x]
    if not parts:
        return None
    return _in_shape_of(node, parts[0] if signs == [1] else fold_constants(Sum(parts, signs)))


def _multiplied(node: Bilinear, pairs: Sequence[Pair]) -> Pair:
    """Each choice of one part from every factor gives a term, times a power of i."""
    terms: list[list[tuple[float, Expr | None]]] = [[], []]
    for choice in product((0, 1), repeat=len(pairs)):
        if len(parts := [x for pair, at in zip(pairs, choice, strict=True) if (x := pair[at])]) == len(pairs):
            terms[sum(choice) % 2].append((1 if sum(choice) < 2 else -1, _unnamed(node, parts)))
    return Pair(*(_added(node, own) for own in terms))


def _no_real_form(node: Expr) -> CvxError:
    x = next(arg for arg in node.args if arg.is_complex)
    text = describe(x)
    hint = f"write `abs({text})^2` for the square of its modulus" if isinstance(node, Square) else ""
    return CvxError(
        f"`{describe(node)}` is neither convex nor concave, since `{text}` is complex",
        help=hint or f"apply it to `real({text})` or `abs({text})`, or use it in an output",
    )
