"""An expression is restated in the few kinds of node that have derivatives, and each is expanded at a point."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.data.numeric import sigmoid
from cvxc.atoms.data.statistics import Softmax, normcdf
from cvxc.atoms.exponential import Exp, Log, LogSumExp, RelativeEntropy
from cvxc.atoms.linear import Dot, Mean, total
from cvxc.atoms.monomials import PowerRatio, WeightedMean
from cvxc.atoms.piecewise import Abs
from cvxc.atoms.power import Power
from cvxc.atoms.quadratic import Deviation, Euclidean, QuadForm, QuadOverLin, Sqrt, Square, SumSquares, Variance
from cvxc.atoms.risk_sets import LogOfSums, LoopLogSumExp, NestedLogSumExps, OverlappingLogSumExps
from cvxc.atoms.spectral import LogDeterminant
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Source, Span
from cvxc.conic.functions.terms import Smooth
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Floats
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import Matrix, add
from cvxc.lower.assemble import cone_form
from cvxc.lower.terms import arranged, function_of
from cvxc.model.atom import Builder, Reducible
from cvxc.model.convexity import CONVEX
from cvxc.model.data_functions import Pointwise
from cvxc.model.evaluate import NEAR, evaluate
from cvxc.model.model import Step
from cvxc.model.nodes.expression import Bilinear, Constant, Expr, Quotient, constant
from cvxc.model.nodes.gather import as_column, rows_at
from cvxc.model.nodes.loops import LoopSum, lift
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.terms import Kink, SmoothAtom, WithoutConeForm
from cvxc.model.walk import fold
from cvxc.passes.rewrite.log_sums import unflattened
from cvxc.passes.rewrite.perspective import Perspective

BOOTSTRAP = (
    "`cvxc bootstrap` shows how the estimate varies, but beside a penalty or an active bound its intervals do not cover"
)
_AT_KINK = 1e-7  # A verified solution leaves an entry that is at a kink this near it, beside the largest.
_TERMS = (SmoothAtom, Square, LogDeterminant, NestedLogSumExps, OverlappingLogSumExps)


class Curvature(NamedTuple):
    """The part sign·A'·diag(weights)·A of a Hessian, and how large its diagonal would be if nothing cancelled."""

    sign: float
    A: LinearMap
    weights: Floats
    sizes: Floats


class Expansion(NamedTuple):
    """One node to second order. Both functions take the Jacobians of its arguments."""

    jacobian: Callable[[Sequence[Matrix]], Matrix]
    curvature: Callable[[Sequence[Matrix], Floats], Iterator[Curvature]]  # The array holds a weight for each entry.


def _bell(x: Floats) -> Floats:
    density: Floats = np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
    return density


# These give the first two derivatives of the functions that are neither convex nor concave.
_POINTWISE: dict[Callable[..., Floats], Callable[[Floats], tuple[Floats, Floats]]] = {
    sigmoid: lambda x: (slope := sigmoid(x) * sigmoid(-x), -slope * np.tanh(x / 2)),
    normcdf: lambda x: (_bell(x), -x * _bell(x)),
}


def in_smooth_forms(root: Expr, point: Mapping[Variable, Floats]) -> Expr:
    def visit(node: Expr, args: list[Expr]) -> Expr:
        node = node.with_args(args) if args else node
        restated = None if node.is_linear else _restated(node, point)
        return node if restated is None else in_smooth_forms(restated, point)

    return fold([root], lambda node: () if node.is_affine else node.args, visit)[0]


def _restated(node: Expr, point: Mapping[Variable, Floats]) -> Expr | None:
    x, y = node.args[0], node.args[-1]
    match node:
        case Quotient():
            return x * Power(y, p=-1.0)
        case Bilinear() | Kink() | Power() | WithoutConeForm():
            return None
        case QuadForm():
            return Dot(x, node.matrix @ as_column(x))
        case QuadOverLin():
            return total(Square(x), None if y.shape.is_scalar else 2) / y
        case Euclidean():
            return Sqrt(SumSquares(x, dim=node.dim))
        case Variance():
            variance = SumSquares(x - Mean(x, dim=node.dim), dim=node.dim) / (node.count - node.ddof)
            return Sqrt(variance) if isinstance(node, Deviation) else variance
        case WeightedMean():
            return Power(x, p=node.share) * Power(y, p=1 - node.share)
        case PowerRatio():
            return Power(Abs(x), p=node.p) * Power(y, p=1 - node.p)
        case Perspective():
            return node.written
        case RelativeEntropy() if type(node) is RelativeEntropy:
            return x * Log.of(x / y)
        case Softmax():
            return Exp(x - LogSumExp(x, dim=node.dim))
        case LoopLogSumExp():  # The node's own value keeps the exponentials in range.
            value = Constant(evaluate([node], point, NEAR)[0], node.shape, node.loop)
            return value + Log(LoopSum([Exp(x - lift(value, node.inner))], node.shape, node.inner, node.loop))
        case LogOfSums() if not node.loop:
            value = constant(evaluate([node], point, NEAR)[0].ravel())
            adder = constant(sp.csr_array((np.ones(x.size), (node.groups, np.arange(x.size)))))
            return unflattened(value + Log(adder @ Exp(x - rows_at(value, node.groups))), node)
        case Reducible() if not isinstance(node, _TERMS):
            return node.as_terms(*node.args) or _identity(node)
    return None


def _identity(node: Reducible) -> Expr | None:
    """A rule that needs no variable is an identity."""
    build = Builder(Step(Span(Source(""), 0, 0)), node.loop, str)
    try:
        result = node.rule(build, *node.args)
    except NotImplementedError:
        return None
    return None if build.variables else result


def expand(node: Expr, values: Sequence[Floats]) -> Expansion:
    """`values` are those of its arguments."""
    x = values[0].ravel()
    if isinstance(node, Bilinear):
        return _of_product(node, values)
    if isinstance(node, Power):
        return _of_entries(node.p * x ** (node.p - 1), node.p * (node.p - 1) * x ** (node.p - 2))
    if isinstance(node, Pointwise) and node.function in _POINTWISE:
        return _of_entries(*_POINTWISE[node.function](x))
    if isinstance(node, _TERMS):
        return _of_term(node, x)
    if not isinstance(node, Kink):
        raise CvxError(f"cvxc knows no derivatives of `{describe(node)}`; {BOOTSTRAP}", node.span)
    if (np.abs(x) <= _AT_KINK * np.abs(x).max(initial=0)).any():
        raise CvxError(
            f"the solution lies at a kink of `{describe(node)}`, which has no Hessian; {BOOTSTRAP}", node.span
        )
    return _of_entries(np.where(x < 0, *node.slopes), np.zeros(len(x)))


def squares(A: LinearMap, weights: Floats) -> Floats:
    """A'·diag(weights)·A on all its columns, for weights that are not negative."""
    result = np.zeros((A.shape[1],) * 2)
    result[np.ix_(A.used_columns, A.used_columns)] = A.gram(weights)
    return result


def _signed(weights: Floats) -> Iterator[tuple[float, Floats]]:
    return ((sign, part) for sign in (1.0, -1.0) if (part := (sign * weights).clip(min=0)).any())


def _of_entries(first: Floats, second: Floats) -> Expansion:
    def curvature(parts: Sequence[Matrix], weights: Floats) -> Iterator[Curvature]:
        for sign, part in _signed(weights * second):
            yield Curvature(sign, parts[0], part, parts[0].adjoint_squares(part))

    return Expansion(lambda parts: parts[0].scaled(first), curvature)


def _of_term(atom: Expr, x: Floats) -> Expansion:
    """The solver's function for the atom has the derivatives, of its negative if it is concave."""
    function, own_sign = function_of(atom, cone_form), 1.0 if atom.curvature & CONVEX else -1.0
    assert isinstance(function, Smooth)
    gradient, hessian = function.derivatives(arranged(atom, Affine(Matrix((len(x), 0)), x)).b)
    groups = np.arange(len(gradient)) // function.dimension

    def jacobian(parts: Sequence[Matrix]) -> Matrix:
        rows = arranged(atom, Affine(parts[0], x), checked=False).A.scaled(own_sign * gradient)
        return rows if function.dimension == 1 else rows.summed(groups, atom.size)

    def curvature(parts: Sequence[Matrix], weights: Floats) -> Iterator[Curvature]:
        rows = arranged(atom, Affine(parts[0], x), checked=False).A
        for sign, part in _signed(own_sign * weights[groups]):
            weighted = hessian.weighted(part)
            # As a sum of squares it stays flat along a common shift, where a difference of Gram matrices leaves noise.
            yield Curvature(sign, *weighted.squares(rows), rows.adjoint_squares(weighted.curvatures))

    return Expansion(jacobian, curvature)


def _of_product(node: Bilinear, values: Sequence[Floats]) -> Expansion:
    def with_fixed(at: int, value: Floats, other: Matrix) -> Matrix:
        args = list(node.args)
        args[at] = Constant(value.reshape(args[at].dims), args[at].shape, args[at].loop)
        return node.with_args(args).affine(Affine(other, np.zeros(other.shape[0]))).A.explicit()

    def jacobian(parts: Sequence[Matrix]) -> Matrix:
        return add([with_fixed(0, values[0], parts[1]), with_fixed(1, values[1], parts[0])])

    def curvature(parts: Sequence[Matrix], weights: Floats) -> Iterator[Curvature]:
        limits.ENTRIES.check(parts[0].shape[1] ** 2, node.span, "the Hessian of this product")
        mixed = np.zeros((parts[0].shape[1],) * 2)
        for column in parts[1].used_columns:
            change = parts[1] @ (1.0 * (np.arange(len(mixed)) == column))
            mixed[column] = with_fixed(1, change, parts[0]).adjoint(weights)
        # With M for `mixed`, M + M' is half of (I + M)'(I + M) less (I − M)'(I − M).
        units = np.sqrt(np.abs(mixed).max(axis=1, initial=0))
        scaled = mixed / np.where(units > 0, units, 1)[:, None]
        for sign in (1.0, -1.0):
            rows = Matrix.of(np.diag(units) + sign * scaled)
            yield Curvature(sign, rows, np.full(len(mixed), 0.5), np.abs(mixed.diagonal()))

    return Expansion(jacobian, curvature)
