"""Textbook spellings: a table of rewrites, each of which keeps the value and the shape that were written.

A rewrite sees a node as it was written, and gives None or an equal expression, which is then respelt in its turn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from cvxc.atoms.exponential import Entropy, Exp, Log, Log1p, Logistic, LogSumExp, RelativeEntropy, XExp
from cvxc.atoms.linear import Dot, Mean, Total, Trace, total, vec
from cvxc.atoms.numeric import Determinant, Inverse, MatrixRoot
from cvxc.atoms.piecewise import Abs, Hinge, Maximum, Neg, Pos
from cvxc.atoms.power import InverseProduct, LowPower, Power, PowPos, RootOfProduct, pow_abs, power
from cvxc.atoms.quadratic import Euclidean, Norm2, QuadForm, QuadOverLin, Reciprocal, Sqrt, Square, SumSquares
from cvxc.atoms.spectral import DeterminantRoot, LogDeterminant, MatrixFraction, TraceOfInverse, TraceOfRoot
from cvxc.check import quadratics
from cvxc.check.patterns import chain, factors, is_positive, relation, same, summands, times
from cvxc.check.roots import as_squares, as_total, one_block, repeated, shaped_like
from cvxc.errors import CvxError
from cvxc.model import definite
from cvxc.model.arrange import blocks, spread_to, transpose
from cvxc.model.convexity import NONNEGATIVE, NONPOSITIVE, Curvature
from cvxc.model.expression import Constant, Expr, Product, Quotient, Times, as_expr, folded
from cvxc.model.loops import Listing, LoopSum
from cvxc.model.on_data import Pointwise
from cvxc.model.shapes import Shape, spread
from cvxc.model.walk import post_order

Rewrite = Callable[[Any], Expr | None]
REWRITES: dict[type[Expr], list[Rewrite]] = {}


def rewrites(*kinds: type[Expr]) -> Callable[[Rewrite], Rewrite]:
    def register(rewrite: Rewrite) -> Rewrite:
        for kind in kinds:
            REWRITES.setdefault(kind, []).append(rewrite)
        return rewrite

    return register


def respelt(root: Expr, needs: Curvature | None = None) -> Expr:
    """The expression in atoms. If it still lacks the curvature that it `needs`, its products are taken together."""
    for node in post_order([root], lambda node: () if node.is_affine or node.spelt else node.args):
        if not (node.is_affine or node.spelt):
            try:
                node.spelt = _respell(node)
            except CvxError as error:
                raise error._at(node.span) from None
    result = root.spelt or root
    if needs is not None and result.facts.curvature & needs != needs:
        return quadratics.gathered(result) or result
    return result


def _respell(node: Expr) -> Expr:
    for rewrite in REWRITES.get(type(node), ()):
        if (rewritten := rewrite(node)) is not None:
            for new in post_order(
                [rewritten := spread_to(rewritten, node.shape)], lambda one: () if one.span else one.args
            ):
                new.span = new.span or node.span
            return respelt(rewritten)
    args = [arg.spelt or arg for arg in node.args]
    if not node.is_linear:
        args = [arg if arg.facts.curvature else quadratics.gathered(arg) or arg for arg in args]
    result = node.with_args(args)
    result.spelt = result
    return result


def _side_by_side(parts: Sequence[Expr], shape: Shape) -> Expr:
    """One row for each entry of `shape`, and one column for each part."""
    return blocks([[vec(spread_to(one, shape)) for one in parts]])


# Squares


@rewrites(Square)
def square_of_norm(node: Square) -> Expr | None:
    """norm2(x)^2"""
    factor, above, below = factors(node.args[0])
    if len(above) != 1 or below or not isinstance(norm := above[0], Euclidean):
        return None
    return times(factor and Square.of(factor), SumSquares(norm.args[0], dim=norm.dim))


@rewrites(Square, Power)
def power_of_kink(node: Square | Power) -> Expr | None:
    """abs(x).^p and pos(x).^p are smooth, which their parts are not."""
    x, p = node.args[0], getattr(node, "p", 2.0)
    if isinstance(x, Abs):
        return pow_abs(x.args[0], p)
    inside = _inside_pos(x)
    return None if inside is None else PowPos(inside, p=p)


@rewrites(SumSquares)
def squares_of_kinks(node: SumSquares) -> Expr | None:
    return None if _inside_pos(node.args[0]) is None else total(Square(node.args[0]), node.dim)


def _inside_pos(x: Expr) -> Expr | None:
    if type(x) is Maximum and len(x.args) == 2:
        for zero, other in (x.args, x.args[::-1]):
            if isinstance(zero, Constant) and zero.equals(0):
                return spread_to(other, x.shape)
    if isinstance(x, Neg | Hinge):
        return -x.args[0] if isinstance(x, Neg) else 1 - x.args[0]
    return x.args[0] if isinstance(x, Pos) else None


@rewrites(Pos, Maximum)
def dead_zone(node: Expr) -> Expr | None:
    """pos(abs(x) - e) is two kinks, with no variable between them."""
    terms = summands(inside) if (inside := _inside_pos(node)) is not None and not inside.is_affine else []
    if len(terms) == 2:
        (margin, none, _), (factor, above, below) = sorted(terms, key=lambda term: len(term.above))
        is_abs = factor is None and len(above) == 1 and not below and isinstance(above[0], Abs)
        if (
            is_abs
            and not none
            and isinstance(margin, Constant)
            and margin.sign & NONPOSITIVE
            and above[0].args[0].is_affine
        ):
            return Pos(above[0].args[0] + margin) + Pos(margin - above[0].args[0])
    return None


@rewrites(Times)
def entrywise_square(node: Times) -> Expr | None:
    """x.*x and x.*(1 - x)"""
    factor, above, below = factors(node)
    if len(above) != 2 or below or (found := relation(above[1], above[0])) is None:
        return None
    x, (slope, offset) = above[0], found
    square = times(slope, Square(x))
    return times(factor, square if offset is None else square + offset * x)


@rewrites(Product, Dot)
def quadratic_form(node: Expr) -> Expr | None:
    """x'*x, (x - a)'*P*(x - a) and x'*inv(M)*x"""
    factor, (first, *middle) = chain(node)
    has_inverse = any(isinstance(link, Inverse) for link in middle)
    if not node.shape.is_scalar or not middle or (node.is_linear and not has_inverse):
        return None
    x = middle.pop()
    if (found := relation(transpose(first), x)) is None or found[1] or (found[0] and not found[0].shape.is_scalar):
        return None
    factor = factor if found[0] is None else times(factor, found[0])
    if len(middle) == 1 and isinstance(middle[0], Inverse):
        return times(factor, MatrixFraction(x, middle[0].args[0]))
    if not all(isinstance(link, Constant) and not link.loop for link in middle):
        return None
    while len(middle) > 1 and same(middle[0], transpose(middle[-1])):
        x, middle = middle[-1] @ x, middle[1:-1]
    return times(factor, QuadForm(x, reduce(Expr.__matmul__, middle)) if middle else SumSquares(x))


@rewrites(Trace)
def trace_of_gram(node: Trace) -> Expr | None:
    """trace(L*L') and trace(X'*inv(M)*X)"""
    factor, links = chain(node.args[0])
    if len(links) < 2 or not same(links[0], transpose(links[-1])):
        return None
    if len(links) == 3 and isinstance(links[1], Inverse):
        return times(factor, MatrixFraction(links[2], links[1].args[0]))
    return times(factor, SumSquares(links[1])) if len(links) == 2 else None


# Roots


@rewrites(Sqrt)
def root_of_product(node: Sqrt) -> Expr | None:
    """sqrt(x*y), for nonnegative x and y"""
    factor, above, below = factors(node.args[0])
    if len(above) == 2 and not below and is_positive(factor) and all(x.facts.sign & NONNEGATIVE for x in above):
        return None if relation(*above) else times(factor and Sqrt.of(factor), RootOfProduct(*above))
    return None


@rewrites(Sqrt)
def root_of_squares(node: Sqrt) -> Expr | None:
    """sqrt(sum_squares(x)), sqrt(x'*P*x) and sqrt(x^2 + 1)"""
    parts = None if node.args[0].is_affine else as_squares(respelt(node.args[0]))
    if not parts:
        return None
    rows = one_block(parts, node.shape)
    return Norm2(vec(rows)) if node.shape.is_scalar else shaped_like(Norm2(rows, dim=2), node.shape)


# Quotients


@rewrites(Quotient, Times)
def quotient(node: Times) -> Expr | None:
    """c/y, c/(x*y) and x^2/y, where the sign of the divisor is known"""
    factor, above, below = factors(node)
    if not below or not all(y.facts.sign for y in below):
        return None
    divisors = [y if y.facts.sign & NONNEGATIVE else -y for y in below]
    if sum(y is not divisor for y, divisor in zip(below, divisors, strict=True)) % 2:
        factor = -(factor or as_expr(1))
    y = divisors[0]
    if len(below) > 1:
        are_scalars = not above and all(divisor.shape.is_scalar for divisor in divisors)
        return times(factor, InverseProduct(blocks([[divisor] for divisor in divisors]))) if are_scalars else None
    if not above:
        return times(factor, _reciprocal(y))
    top = respelt(reduce(Expr.__mul__, above))
    if not (parts := as_squares(top)):
        return None
    shape = spread(top.shape, y.shape)
    rows = one_block([repeated(one, top.shape, shape) for one in parts], shape)
    return times(factor, shaped_like(QuadOverLin(rows, vec(spread_to(y, shape))), shape))


def _reciprocal(y: Expr) -> Expr:
    if isinstance(y, Square | Power) and y.args[0].facts.sign & NONNEGATIVE:
        return power(y.args[0], -getattr(y, "p", 2.0))
    return Exp(-y.args[0]) if isinstance(y, Exp) else Reciprocal(y)


# Logarithms


@rewrites(Times, Dot, Product)
def entropy(node: Expr) -> Expr | None:
    """x.*log(x), x.*log(x./y), x.*log(y./x) and x.*exp(x), also as an inner product"""
    if not isinstance(node, Times):
        if not node.shape.is_scalar or not any(
            isinstance(arg.args[0] if arg.shape.is_row and arg.args else arg, Log) for arg in node.args
        ):
            return None
        inner = entropy(as_total(node).args[0])
        return inner and total(inner)
    factor, above, below = factors(node)
    if below or len(above) > 2 or not (function := next((f for f in above[::-1] if isinstance(f, Log | Exp)), None)):
        return None
    inside, others = function.args[0], [f for f in above if f is not function]
    scale, top, bottom = factors(inside)
    if isinstance(function, Log) and len(bottom) == 1 and len(top) < 2:
        x, y = times(scale, top[0]) if top else scale or as_expr(1), bottom[0]
        if not (x.facts.sign | y.facts.sign) & NONNEGATIVE:
            return None
        if not others:
            return None if (weight := _ratio(factor, x)) is None else weight * RelativeEntropy(x, y)
        for sign, first, second in ((1, x, y), (-1, y, x)):
            if not isinstance(first, Constant) and (found := relation(others[0], first)) and not found[1]:
                return times(factor, times(found[0], sign * RelativeEntropy(first, second)))
        return None
    if not others or not inside.is_affine:
        return None
    if (found := relation(others[0], inside)) is None and scale and is_positive(scale) and len(top) == 1:
        # In a loop, the ratio of x[i] to x[i]/w[i] changes with the turn, and is spelt only as it was written.
        found = relation(others[0], top[0])
        found = found and ((found[0] or as_expr(1)) / scale, found[1])
    if found is None:
        return None
    if isinstance(function, Exp) and not inside.facts.sign & NONNEGATIVE:
        return None
    slope, offset = found
    result = times(slope, XExp(inside) if isinstance(function, Exp) else -Entropy(inside))
    return times(factor, result if offset is None else result + offset * function)


def _ratio(factor: Expr | None, x: Expr) -> Expr | None:
    """The scalar k with factor = k·x, for constants. x may hold zeros, as probabilities do."""
    if not isinstance(factor, Constant) or not isinstance(x, Constant) or factor.dims != x.dims or not x.data.any():
        return None
    k = factor.data.sum() / x.data.sum()
    return as_expr(k) if np.allclose(factor.data, k * x.data, rtol=1e-13, atol=0) else None


@rewrites(Log1p)
def log1p_of_exp(node: Log1p) -> Expr | None:
    return None if node.args[0].is_affine else log_of_exponentials(Log(1 + node.args[0]))


@rewrites(Log)
def log_of_exponentials(node: Log) -> Expr | None:
    """log(1 + exp(x)), log(exp(x) + exp(y)) and log(sum(exp(x)))"""
    exponents: list[Expr] = []
    for factor, above, below in [] if node.args[0].is_affine else summands(node.args[0]):
        if below or len(above) > 1 or not is_positive(factor):
            return None
        term, shift = above[0] if above else None, factor and Log.of(factor)
        if isinstance(term, Product | Dot) and term.is_linear and term.shape.is_scalar:
            term = as_total(term)
        if isinstance(term, Total | LoopSum) and (inner := log_of_exponentials(Log(term.args[0]))):
            if isinstance(term, Total):
                exponent: Expr = LogSumExp(inner, dim=term.dim)
                exponent = exponent - np.log(term.count) if isinstance(term, Mean) else exponent
            elif term.shape.is_scalar and not (
                term.loop and np.ptp(np.bincount(term.groups, minlength=term.loop.count))
            ):
                exponent = LogSumExp(Listing(inner, term.inner, term.loop))
            else:
                return None
        elif term is not None and not isinstance(term, Exp):
            return None
        else:
            exponent = term.args[0] if term else as_expr(0)
        exponents.append(exponent if shift is None else shift if term is None else exponent + shift)
    if len(exponents) < 2:
        return exponents[0] if exponents else None
    if len(exponents) == 2 and any(isinstance(exponent, Constant) for exponent in exponents):
        base, other = sorted(exponents, key=lambda exponent: not isinstance(exponent, Constant))
        return Logistic(other) if isinstance(base, Constant) and base.equals(0) else base + Logistic(other - base)
    return shaped_like(LogSumExp(_side_by_side(exponents, node.shape), dim=2), node.shape)


@rewrites(Log)
def log_of_probability(node: Log) -> Expr | None:
    """log(p) and log(1 - p), where p is sigmoid(z) or 1/(1 + exp(-z))"""
    terms = (
        [] if node.args[0].is_affine else sorted(summands(node.args[0]), key=lambda term: len(term.above + term.below))
    )
    if not 0 < len(terms) < 3 or (z := _logit(terms[-1].above, terms[-1].below)) is None:
        return None
    weights = [factor or as_expr(1) for factor, _, _ in terms]
    wanted = (1,) if len(terms) == 1 else (1, -1)
    if not all(
        isinstance(weight, Constant) and weight.equals(want) for weight, want in zip(weights, wanted, strict=True)
    ):
        return None
    return -Logistic(-z) if len(terms) == 1 else None if terms[0].above or terms[0].below else -Logistic(z)


def _logit(above: list[Expr], below: list[Expr]) -> Expr | None:
    if not below:
        is_sigmoid = len(above) == 1 and isinstance(above[0], Pointwise) and above[0].called == "sigmoid"
        return above[0].args[0] if is_sigmoid else None
    softplus = log_of_exponentials(Log(below[0])) if len(below) == 1 else None
    if not isinstance(softplus, Logistic):
        return None
    z = softplus.args[0]
    return (
        -z if not above else z if len(above) == 1 and isinstance(above[0], Exp) and same(above[0].args[0], z) else None
    )


@rewrites(Log)
def log_of_quotient(node: Log) -> Expr | None:
    """log(c/y) and log(x*y), where the signs are known"""
    factor, above, below = factors(node.args[0])
    if not (below or len(above) > 1) or not is_positive(factor):
        return None
    if sum(not x.facts.sign & NONNEGATIVE for x in (*above, *below)) > 1:
        return None
    terms = [*([Log.of(factor)] if factor else []), *map(Log, above), *(-Log(y) for y in below)]
    return reduce(Expr.__add__, terms)


# Matrices


@rewrites(Trace, Dot)
def trace_of_matrix_function(node: Trace | Dot) -> Expr | None:
    """trace(inv(M)), trace(C*inv(M)) and trace(sqrtm(M))"""
    factor, above, below = factors(node.operands[0])
    if below or len(above) != 1 or not node.is_linear or (factor and not factor.shape.is_scalar):
        return None
    function = above[0]
    if isinstance(node, Trace):
        atom = TraceOfInverse if isinstance(function, Inverse) else TraceOfRoot
        return times(factor, atom(function.args[0])) if isinstance(function, Inverse | MatrixRoot) else None
    weights = node.factor
    if (
        isinstance(function, Inverse)
        and not weights.loop
        and np.allclose(weights.array, weights.array.T, 1e-12, 0)
        and definite.is_semidefinite(weights.matrix)
    ):
        return times(factor, MatrixFraction(MatrixRoot.of(weights), function.args[0]))
    return None


@rewrites(Log, LowPower, Sqrt)
def function_of_determinant(node: Expr) -> Expr | None:
    """log(det(M)), and det(M)^(1/n) with n at least the side of M"""
    factor, above, below = factors(node.args[0])
    if below or len(above) != 1 or not isinstance(above[0], Determinant) or not is_positive(factor):
        return None
    matrix, sign = above[0].args[0], 1.0
    if isinstance(matrix, Inverse):
        matrix, sign = matrix.args[0], -1.0
    if isinstance(node, Log):
        return sign * LogDeterminant(matrix) + Log.of(factor) if factor else sign * LogDeterminant(matrix)
    p = getattr(node, "p", 0.5)
    outer = round(sign * p * matrix.shape.rows.size, 12)
    return times(factor and folded(power(factor, p)), power(DeterminantRoot(matrix), outer)) if outer <= 1 else None
