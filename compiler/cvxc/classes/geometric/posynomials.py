"""The logarithm of a positive expression is stated in the logarithms of its variables.

See Agrawal, Diamond and Boyd, "Disciplined geometric programming" (2019). Each step keeps the value, so the usual rules
of convexity then decide which expressions are log-log convex.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.data.numeric import EntryProduct
from cvxc.atoms.exponential import Exp, Log, LogSumExp
from cvxc.atoms.likelihoods import LogExponentialCdf
from cvxc.atoms.linear import Dot, Mean, flattened, total, vec
from cvxc.atoms.monomials import Powers
from cvxc.atoms.piecewise import (
    Abs,
    CumulativeMax,
    Largest,
    LoopExtreme,
    Maximum,
    Minimum,
    Norm1,
    NormInf,
    Pos,
    Smallest,
)
from cvxc.atoms.power import GeometricMean, InverseProduct, PNorm, PowAbs, fixed_exponent, power
from cvxc.atoms.quadratic import Euclidean, HarmonicMean, QuadForm, QuadOverLin, Reciprocal, Square, SumSquares
from cvxc.base.diagnostics import CvxError, locate
from cvxc.linalg.arrays import Floats, Mask
from cvxc.model.atom import Atom, Builder, Entrywise
from cvxc.model.convexity import CONVEX, INCREASING
from cvxc.model.data_functions import Pointwise
from cvxc.model.evaluate import placed_at, substitute
from cvxc.model.nodes.expression import Constant, Expr, Product, Quotient, Sum, Times, as_expr, constant
from cvxc.model.nodes.gather import Rearrangement, as_column, broadcast_to
from cvxc.model.nodes.text import Text
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.walk import post_order
from cvxc.passes.rewrite.log_sums import coefficients, leaves_of, linear_parts, log_of_combination, log_of_sums, picked
from cvxc.passes.rewrite.patterns import (
    by_sign,
    factors,
    is_number,
    is_positive,
    or_one,
    product,
    sum_of,
    summands,
)
from cvxc.passes.rewrite.sum_of_squares import reshape_to

# Sixteen Gauss–Legendre nodes give (eᶻ − 1)/z to ten digits up to z = 40, which is a rate of 57 bits.
_NODES = 16


class LogExpm1(Entrywise):
    """log(exp(eᵘ) − 1), which is the logarithm of eᶻ − 1 in that of z."""

    called, curvature, monotonicity = "log(exp(exp(x)) - 1)", CONVEX, (INCREASING,)

    def value(self, u: Floats) -> Floats:
        return np.exp(u) + np.log(-np.expm1(-np.exp(u)))

    def rule(self, build: Builder, u: Expr) -> Expr:
        """eᶻ − 1 is z times the mean of exp(s·z) over s in [0, 1], which Gauss's quadrature makes a sum of 16 terms."""
        nodes, weights = np.polynomial.legendre.leggauss(_NODES)
        exponents = vec(Exp(u)) @ constant((nodes[None] + 1) / 2) + constant(np.log(weights[None] / 2))
        return u + reshape_to(LogSumExp(exponents, dim=2), u.shape)

    def show(self, u: Text) -> Text:
        return Text(f"log(exp(exp({u})) - 1)")


def _with_expm1(node: Sum) -> Expr:
    """exp(z) − 1 is a series of powers of z with positive coefficients, so it is one positive term."""
    terms = summands(node)
    for offset in (term for term in terms if not term.above + term.below):
        for term in terms:
            if isinstance(term.single, Exp) and is_number(or_one(term.factor) + or_one(offset.factor), 0):
                joined = term._replace(above=[Pointwise("expm1", np.expm1, term.single.args, "(exp({}) - 1)")])
                return broadcast_to(
                    sum_of([joined if one is term else one for one in terms if one is not offset]), node.shape
                )
    return node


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
            return total(Square.of(x), None if y.shape.is_scalar else 2) * Reciprocal.of(y)
        case HarmonicMean():
            return Reciprocal(Mean(Reciprocal(x), dim=node.dim))
        case InverseProduct():
            return Reciprocal(EntryProduct(x))
    return None


class Logarithms:
    """The logarithms of expressions. Each is remembered, so that a shared part stays shared.

    A difference has a logarithm only where it is positive. Unless the model itself confines it so, it is `assumed`.
    """

    def __init__(self, variables: Mapping[Variable, Variable]) -> None:
        self._basics: dict[Expr, Expr] = {}
        self._known: dict[Expr, Expr] = dict(variables.items())
        self._zeros: dict[Expr, Mask] = {}  # These entries are always zero, and their logarithms are placeholders.
        self.gaps: dict[Expr, Expr] = {}  # For each difference a − b, this is log(a) − log(b).
        self._doubts: dict[Expr, frozenset[Expr]] = {}  # A node's logarithm takes these differences to be positive.
        self._signed: set[Expr] = set()  # These nodes are positive only where their doubts are.
        self.assumed: set[Expr] = set()

    def of(self, x: Expr, *, is_confined: bool = False) -> Expr:
        """log(x). If x `is_confined`, the points at which it is not positive do not matter."""
        logarithm, zeros = self.with_zeros(x, is_confined=is_confined)
        if zeros is not None:
            raise locate(_always_zero(), x.span)
        return logarithm

    def with_zeros(self, x: Expr, *, is_confined: bool = False) -> tuple[Expr, Mask | None]:
        logarithm = self._logarithm(basic := self._basic(x))
        self.assumed |= set() if is_confined and basic in self._signed else self._doubts.get(basic, set())
        return logarithm, self._zeros.get(basic)

    def as_it_is(self, x: Expr) -> Expr:
        """x itself, in which log(y) is affine in the logarithm of y."""
        return self._plain(self._basic(x))

    def _basic(self, root: Expr) -> Expr:
        for node in post_order([root], lambda node: node.args, self._basics):
            result = node.with_args([self._basics[arg] for arg in node.args]) if node.args else node
            if isinstance(result, Sum) and not result.is_affine:
                result = _with_expm1(result)
            result = result if result.is_linear else _in_basics(result) or result
            self._basics[node] = self._basics[result] = placed_at(result, node)
        return self._basics[root]

    def _plain(self, x: Expr) -> Expr:
        def restated(leaf: Expr) -> Expr:
            return (
                self.of(leaf.args[0], is_confined=True)
                if isinstance(leaf, Log)
                else placed_at(Exp(self.of(leaf)), leaf)
            )

        return substitute(x, {leaf: restated(leaf) for leaf in leaves_of(x)}, linear_parts)

    def _logarithm(self, root: Expr) -> Expr:
        for node in post_order([root], self._parts, self._known):
            parts = self._parts(node)
            try:
                self._known[node] = placed_at(self._step(node, parts, [self._known[one] for one in parts]), node)
            except CvxError as error:
                raise locate(error, node.span) from None
            self._note_doubts(node, [one for one in parts if one in self._doubts])
        return self._known[root]

    @staticmethod
    def _parts(node: Expr) -> Sequence[Expr]:
        if isinstance(node, Exp):
            return [leaf.args[0] if isinstance(leaf, Log) else leaf for leaf in leaves_of(node.args[0])]
        if node.is_linear and node.args and not _keeps_monomials(node):
            return leaves_of(node)
        return node.args[:1] if isinstance(node, Powers) else node.args

    def _note_doubts(self, node: Expr, doubtful: Sequence[Expr]) -> None:
        are_signed = self._signed.issuperset(doubtful)
        if are_signed and isinstance(node, Atom) and any(node.domain):
            return
        if doubts := frozenset([node] * (node in self.gaps)).union(*map(self._doubts.__getitem__, doubtful)):
            self._doubts[node] = doubts
            keeps_sign = isinstance(node, Minimum | Smallest) or (isinstance(node, Times) and len(doubtful) == 1)
            self._signed |= {node} if not doubtful or (are_signed and keeps_sign and node not in self.gaps) else set()

    def _step(self, node: Expr, parts: Sequence[Expr], logs: list[Expr]) -> Expr:
        if isinstance(node, Constant):
            if not is_positive(node):
                raise CvxError(f"`{describe(node)}` is not positive, so it has no logarithm")
            return as_expr(0) if is_number(node, 1) and node.size == 1 else Log.of(node)
        zeros = [self._zeros.get(one, np.zeros(one.dims, bool)) for one in parts]
        if node.is_linear and not _keeps_monomials(node):
            return self._of_affine_function(node, logs, zeros)
        if isinstance(node, Product):
            return self._of_matrix_product(node, logs, zeros)
        if any(mask.any() for mask in zeros):
            logs = self._around_zeros(node, logs, zeros)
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
            case Pointwise(called="expm1"):
                return LogExpm1(logs[0])
            case EntryProduct():
                return total(logs[0], node.dim)
            case GeometricMean():
                return Mean(logs[0]) if node.weights is None else Dot(constant(node.shares), logs[0])
            case Rearrangement() | Maximum() | Largest() | Smallest() | LoopExtreme() | CumulativeMax():
                return node.with_args(logs)
        raise CvxError(f"`{describe(node)}` has no rule in a geometric program")

    def _note_zeros(self, node: Expr, zeros: Mask) -> None:
        if zeros.any():
            self._zeros[node] = np.broadcast_to(zeros, node.dims)

    def _around_zeros(self, node: Expr, logs: list[Expr], zeros: list[Mask]) -> list[Expr]:
        """Notes the zeros of the node. In a maximum, each gives way to another entry of its group."""
        if isinstance(node, Rearrangement):
            self._note_zeros(node, node.evaluate(zeros) != 0)
        elif (
            (fixed_exponent(node) or 0) > 0
            or type(node) is Times
            or (isinstance(node, Quotient) and not zeros[1].any())
        ):
            self._note_zeros(node, reduce(np.logical_or, zeros))
        elif isinstance(node, Largest):
            x = node.args[0]
            numbers, is_zero = node.groups(np.arange(x.size).reshape(x.dims)), node.groups(1 * zeros[0]) == 1
            picks = np.empty(x.size, np.intp)
            picks[numbers] = np.where(
                is_zero, np.take_along_axis(numbers, is_zero.argmin(axis=2)[..., None], 2), numbers
            )
            self._note_zeros(node, is_zero.all(axis=2).reshape(node.dims))
            return [log_of_sums(picked(flattened(logs[0]), picks), np.arange(x.size), picks, x)]
        else:
            raise _always_zero()
        return logs

    def _of_affine_function(self, node: Expr, logs: list[Expr], zeros: list[Mask]) -> Expr:
        """Each nonzero coefficient of its map gives one term of a posynomial."""
        matrix = coefficients(node)
        matrix.data[np.concatenate([*map(np.ravel, zeros), [False]])[matrix.indices]] = 0
        matrix.eliminate_zeros()
        if (matrix.data < 0).any():
            return self._of_difference(node)
        self._note_zeros(node, (is_empty := np.diff(matrix.indptr) == 0).reshape(node.dims))
        rows = np.flatnonzero(is_empty)
        ones = sp.csr_array((np.ones(len(rows)), (rows, np.full(len(rows), matrix.shape[1] - 1))), matrix.shape)
        return log_of_combination(matrix + ones, logs, node)

    def _of_difference(self, node: Expr) -> Expr:
        """log(a − b) = log(a) + log(1 − exp(−gap)), which is concave if a is a monomial and b a posynomial."""
        if not (sides := by_sign(summands(node))) or not all(sides):
            raise CvxError("a geometric program cannot have a negative coefficient here")
        whole, part = (self.of(placed_at(sum_of(side), node)) for side in sides)
        self.gaps[node] = gap = -part if is_number(whole, 0) and part.dims == node.dims else whole - part
        return whole + LogExponentialCdf(gap)

    def _of_matrix_product(self, node: Product, logs: list[Expr], zeros: list[Mask]) -> Expr:
        rows, cols = (np.arange(one.size).reshape(one.dims) for one in logs)
        first, second = np.broadcast_arrays(rows[:, :, None], cols.swapaxes(1, 2)[:, None])
        is_kept = ~(zeros[0].ravel()[first] | zeros[1].ravel()[second])
        self._note_zeros(node, is_empty := ~is_kept.any(axis=-1))
        is_kept[..., 0] |= is_empty
        exponents = picked(flattened(logs[0]), first[is_kept]) + picked(flattened(logs[1]), second[is_kept])
        return log_of_sums(
            exponents, np.repeat(np.arange(node.size), is_kept.sum(axis=-1).ravel()), second[is_kept], node
        )


def _always_zero() -> CvxError:
    return CvxError("this has an entry that is always zero, and so has no logarithm")


def _keeps_monomials(node: Expr) -> bool:
    """Whether a linear node only moves positive entries, or scales them by positive numbers."""
    if not all(is_positive(arg) for arg in node.args if isinstance(arg, Constant)):
        return False
    return isinstance(node, Times) or (isinstance(node, Rearrangement) and bool(node.picks().all()))
