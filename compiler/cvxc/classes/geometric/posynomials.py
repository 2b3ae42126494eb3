"""The logarithm of a positive expression is stated in the logarithms of its variables.

See Agrawal, Diamond and Boyd, "Disciplined geometric programming" (2019). Each step keeps the value, so the usual rules
of convexity then decide which expressions are log-log convex.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.data.numeric import EntryProduct
from cvxc.atoms.exponential import Exp, Log, LogSumExp
from cvxc.atoms.linear import Dot, Mean, Reshape, flattened, total
from cvxc.atoms.monomials import Powers
from cvxc.atoms.piecewise import Abs, CumulativeMax, Largest, LoopExtreme, Maximum, Norm1, NormInf, Pos, Smallest
from cvxc.atoms.power import GeometricMean, InverseProduct, PNorm, PowAbs, fixed_exponent, power
from cvxc.atoms.quadratic import Euclidean, HarmonicMean, QuadForm, QuadOverLin, Reciprocal, Square, SumSquares
from cvxc.base.diagnostics import CvxError, locate
from cvxc.linalg.arrays import Floats, Ints
from cvxc.model.atom import Builder, Reducible
from cvxc.model.convexity import CONVEX, INCREASING
from cvxc.model.evaluate import Columns, substitute
from cvxc.model.nodes.expression import Constant, Expr, Product, Quotient, Times, as_expr, constant
from cvxc.model.nodes.gather import Rearrangement, as_column, blocks, rows_at, transpose
from cvxc.model.nodes.text import Text
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.walk import post_order
from cvxc.passes.rewrite.patterns import factors, is_number, is_positive, product


class LogOfSums(Reducible):
    """Each entry is log Σ exp over its own stretch of a vector of exponents. `owners` gives each exponent's entry."""

    curvature, monotonicity = CONVEX, (INCREASING,)

    def __init__(self, exponents: Expr, owners: Ints, like: Expr) -> None:
        super().__init__([exponents], like.shape, like.loop)
        self.owners = owners

    def value(self, exponents: Floats) -> Floats:
        starts = np.searchsorted(self.owners, np.arange(self.size))
        return np.logaddexp.reduceat(exponents.ravel(), starts).reshape(self.dims)

    def rule(self, build: Builder, exponents: Expr) -> Expr:
        """A posynomial's logarithm log Σ exp(xᵢ) ≤ t exactly when exp(xᵢ − t) ≤ uᵢ for some u with Σ uᵢ ≤ 1."""
        bound, shares = build.variable("t", self.shape), build.within(None).variable("u", exponents.shape)
        build.cone("exp_cone", exponents - rows_at(flattened(bound), self.owners), 1, shares)
        count = len(self.owners)
        build.at_most(constant(sp.csr_array((np.ones(count), (self.owners, np.arange(count))))) @ shares, 1)
        return bound

    def show(self, exponents: Text) -> Text:
        return Text(f"log_sum_exp({exponents})")


def _summed(node: Expr) -> Sequence[Expr]:
    return node.args if node.is_linear else ()


def leaves_of(x: Expr) -> list[Expr]:
    """The variables and nonlinear nodes of which x is an affine function."""
    return [node for node in post_order([x], _summed) if isinstance(node, Variable) or not node.is_linear]


def _in_basics(node: Expr) -> Expr | None:
    """For positive arguments, the same value by sums, products, powers and extremes."""
    x, y = node.args[0], node.args[-1]
    match node:
        case Times():  # A coefficient may be zero, so it goes where the sum around it can see it.
            factor, above, below = factors(node)
            return factor and Times(factor, product(above, below))
        case Abs() | Pos():
            return x
        case PowAbs():
            return power(x, node.p)
        case Norm1():
            return total(x, node.dim)
        case NormInf():
            return Largest(x, dim=node.dim)
        case SumSquares():
            return total(Square(x), node.dim)
        case Euclidean() | PNorm():
            p = node.p if isinstance(node, PNorm) else 2.0
            return power(total(power(x, p), node.dim), 1 / p)
        case Dot():
            return total(x * y)
        case QuadForm():
            return Dot(as_column(x), node.matrix @ as_column(x))
        case QuadOverLin():
            return total(Square.of(x), None if y.shape.is_scalar else 2) / y
        case HarmonicMean():
            return Reciprocal(Mean(Reciprocal(x), dim=node.dim))
        case InverseProduct():
            return Reciprocal(EntryProduct(x))
    return None


class Logarithms:
    """The logarithms of expressions. Each is remembered, so that a shared part stays shared."""

    def __init__(self, variables: Mapping[Variable, Variable]) -> None:
        self._basics: dict[Expr, Expr] = {}
        self._known: dict[Expr, Expr] = dict(variables.items())

    def of(self, x: Expr) -> Expr:
        """log(x)."""
        return self._logarithm(self._basic(x))

    def as_it_is(self, x: Expr) -> Expr:
        """x itself, in which log(y) is affine in the logarithm of y."""
        return self._plain(self._basic(x))

    def _basic(self, root: Expr) -> Expr:
        for node in post_order([root], lambda node: node.args, self._basics):
            result = node.with_args([self._basics[arg] for arg in node.args]) if node.args else node
            result = result if result.is_linear else _in_basics(result) or result
            self._basics[node] = _placed(result, node)
        return self._basics[root]

    def _plain(self, x: Expr) -> Expr:
        parts = {
            leaf: self._logarithm(leaf.args[0]) if isinstance(leaf, Log) else _placed(Exp(self._logarithm(leaf)), leaf)
            for leaf in leaves_of(x)
        }
        return substitute(x, parts, _summed)

    def _logarithm(self, root: Expr) -> Expr:
        for node in post_order([root], self._parts, self._known):
            try:
                self._known[node] = _placed(self._step(node, [self._known[one] for one in self._parts(node)]), node)
            except CvxError as error:
                raise locate(error, node.span) from None
        return self._known[root]

    @staticmethod
    def _parts(node: Expr) -> Sequence[Expr]:
        if isinstance(node, Exp):
            return [leaf.args[0] if isinstance(leaf, Log) else leaf for leaf in leaves_of(node.args[0])]
        if node.is_linear and node.args and not _keeps_monomials(node):
            return leaves_of(node)
        return node.args[:1] if isinstance(node, Powers) else node.args

    def _step(self, node: Expr, logs: list[Expr]) -> Expr:
        if isinstance(node, Constant):
            if not is_positive(node):
                raise CvxError(f"`{describe(node)}` is not positive, so it has no logarithm")
            return as_expr(0) if is_number(node, 1) and node.size == 1 else Log.of(node)
        if node.is_linear and not _keeps_monomials(node):
            return _of_affine_function(node, logs)
        match node:
            case Exp():
                return self._plain(node.args[0])
            case Quotient() if is_number(logs[0], 0) and logs[1].dims == node.dims:
                return -logs[1]
            case Times():
                return logs[0] - logs[1] if isinstance(node, Quotient) else logs[0] + logs[1]
            case _ if p := fixed_exponent(node):
                return p * logs[0]
            case Powers():
                return node.args[1] * logs[0]
            case EntryProduct():
                return total(logs[0], node.dim)
            case GeometricMean():
                return Mean(logs[0]) if node.weights is None else Dot(constant(node.shares), logs[0])
            case Product():
                return _of_matrix_product(node, *logs)
            case Rearrangement() | Maximum() | Largest() | Smallest() | LoopExtreme() | CumulativeMax():
                return node.with_args(logs)
        raise CvxError(f"`{describe(node)}` has no rule in a geometric program")


def _placed(result: Expr, node: Expr) -> Expr:
    for new in post_order([result], lambda one: () if one.span else one.args):
        new.span = new.span or node.span
    return result


def _keeps_monomials(node: Expr) -> bool:
    """Whether a linear node only moves positive entries, or scales them by positive numbers."""
    if not all(is_positive(arg) for arg in node.args if isinstance(arg, Constant)):
        return False
    return isinstance(node, Times) or (isinstance(node, Rearrangement) and bool(node.picks().all()))


def _of_affine_function(node: Expr, logs: list[Expr]) -> Expr:
    """Each nonzero coefficient of its map gives one term of a posynomial."""
    stand_ins: dict[Expr, Expr] = {leaf: Variable("", leaf.shape, loop=leaf.loop) for leaf in leaves_of(node)}
    columns = Columns([one for one in stand_ins.values() if isinstance(one, Variable)])
    ((A, b),) = columns.maps([substitute(node, stand_ins, _summed)])
    matrix = sp.hstack([A.explicit().to_sparse(), sp.csr_array(b[:, None])], format="csr")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (matrix.data < 0).any():
        raise CvxError("a geometric program cannot subtract, or have a negative coefficient")
    if not (counts := np.diff(matrix.indptr)).all():
        raise CvxError("this has an entry that is always zero, and so has no logarithm")
    parts: list[Expr | float] = [*map(flattened, logs), *[0.0] * bool(b.any())]
    exponents = blocks([[one] for one in parts]) if len(parts) > 1 else flattened(logs[0])
    exponents = _picked(exponents, matrix.indices)
    if (matrix.data != 1).any():
        exponents += Log.of(constant(matrix.data if np.ptp(matrix.data) else matrix.data[:1]))
    return _log_of_sums(exponents, np.repeat(np.arange(node.size), counts), node)


def _of_matrix_product(node: Product, left: Expr, right: Expr) -> Expr:
    rows, cols = (np.arange(one.size).reshape(one.dims) for one in (left, right))
    first, second = np.broadcast_arrays(rows[:, :, None], cols.swapaxes(1, 2)[:, None])
    exponents = _picked(flattened(left), first.ravel()) + _picked(flattened(right), second.ravel())
    return _log_of_sums(exponents, np.repeat(np.arange(node.size), first.shape[-1]), node)


def _picked(vector: Expr, positions: Ints) -> Expr:
    return vector if np.array_equal(positions, np.arange(vector.size)) else rows_at(vector, positions)


def _log_of_sums(exponents: Expr, owners: Ints, like: Expr) -> Expr:
    rows, cols = like.shape.dims
    if like.loop or 1 < like.size < len(owners):
        return LogOfSums(exponents, owners, like)
    if like.size < len(owners):
        return LogSumExp(exponents)
    return exponents if cols == 1 else transpose(Reshape(exponents, rows=cols, cols=rows))
