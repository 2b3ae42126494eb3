"""These rules recognise squares, quadratic forms, powers and their roots."""

from __future__ import annotations

from functools import reduce

import numpy as np

from cvxc.atoms.data.matrices import Inverse
from cvxc.atoms.linear import Trace, total, vec
from cvxc.atoms.piecewise import Abs, Hinge, Largest, Maximum, Neg, NormInf, Pos
from cvxc.atoms.power import MixedNorm, Power, PowPos, pow_abs
from cvxc.atoms.quadratic import Euclidean, Norm2, QuadForm, Sqrt, Square, SumSquares
from cvxc.atoms.spectral import MatrixFraction
from cvxc.model.convexity import NONPOSITIVE
from cvxc.model.nodes.expression import Constant, Expr, Times
from cvxc.model.nodes.gather import broadcast_to, transpose
from cvxc.passes.rewrite.patterns import chain, factors, is_number, relation, same, summands, times
from cvxc.passes.rewrite.rewriter import Rewriter
from cvxc.passes.rewrite.sum_of_squares import as_squares, one_block, reshape_to


def square_of_norm(node: Square, rewriter: Rewriter) -> Expr | None:
    """Matches norm2(x)^2."""
    parts = factors(node.args[0])
    norm = parts.single
    if not isinstance(norm, Euclidean):
        return None
    squares = SumSquares(norm.args[0], dim=norm.dim)
    return squares if parts.factor is None else Square.of(parts.factor) * squares


def exponent_of(node: Square | Power) -> float:
    return node.p if isinstance(node, Power) else 2.0


def power_of_kink(node: Square | Power, rewriter: Rewriter) -> Expr | None:
    """abs(x).^p and pos(x).^p are smooth, which their parts are not."""
    x, p = node.args[0], exponent_of(node)
    if isinstance(x, Abs):
        return pow_abs(x.args[0], p)
    inside = _inside_pos(x)
    return None if inside is None else PowPos(inside, p=p)


def squares_of_kinks(node: SumSquares, rewriter: Rewriter) -> Expr | None:
    return None if _inside_pos(node.args[0]) is None else total(Square(node.args[0]), node.dim)


def _inside_pos(x: Expr) -> Expr | None:
    if type(x) is Maximum and len(x.args) == 2:
        for zero, other in (x.args, x.args[::-1]):
            if is_number(zero, 0):
                return broadcast_to(other, x.shape)
    if isinstance(x, Neg):
        return -x.args[0]
    if isinstance(x, Hinge):
        return 1 - x.args[0]
    return x.args[0] if isinstance(x, Pos) else None


def dead_zone(node: Expr, rewriter: Rewriter) -> Expr | None:
    """pos(abs(x) - e) is two kinks, with no variable between them."""
    inside = _inside_pos(node)
    if inside is None or inside.is_affine:
        return None
    terms = summands(inside)
    if len(terms) != 2:
        return None
    offset, kink = sorted(terms, key=lambda term: len(term.above))
    margin = offset.factor
    if offset.above or not isinstance(margin, Constant) or not margin.sign & NONPOSITIVE:
        return None
    if kink.factor is not None or not isinstance(kink.single, Abs):
        return None
    x = kink.single.args[0]
    return Pos(x + margin) + Pos(margin - x) if x.is_affine else None


def largest_magnitude(node: Largest, rewriter: Rewriter) -> Expr | None:
    """max(abs(x)) is a norm, with one new variable and not one for each entry."""
    if isinstance(lengths := node.args[0], Euclidean) and lengths.dim and not node.dim:
        return MixedNorm(lengths.in_rows(lengths.args[0]), p=2.0, q=np.inf)
    if not isinstance(node.args[0], Abs):
        return None
    x = node.args[0].args[0]
    return NormInf(x if node.dim or x.shape.is_vector else vec(x), dim=node.dim)


def entrywise_square(node: Times, rewriter: Rewriter) -> Expr | None:
    """Matches x.*x and x.*(1 - x)."""
    factor, above, below = factors(node)
    if len(above) != 2 or below or (found := relation(above[1], above[0])) is None:
        return None
    x, (slope, offset) = above[0], found
    square = times(slope, Square(x))
    return times(factor, square if offset is None else square + offset * x)


def quadratic_form(node: Expr, rewriter: Rewriter) -> Expr | None:
    """Matches x'*x, (x - a)'*P*(x - a) and x'*inv(M)*x."""
    factor, (first, *middle) = chain(node)
    has_inverse = any(isinstance(link, Inverse) for link in middle)
    if not node.shape.is_scalar or not middle or (node.is_linear and not has_inverse):
        return None
    x = middle.pop()
    found = relation(transpose(first), x)
    if found is None:
        return None
    slope, offset = found
    if offset is not None:
        return None
    if slope is not None:
        if not slope.shape.is_scalar:
            return None
        factor = times(factor, slope)
    if len(middle) == 1 and isinstance(middle[0], Inverse):
        return times(factor, MatrixFraction(x, middle[0].args[0]))
    if not all(isinstance(link, Constant) and not link.loop for link in middle):
        return None
    while len(middle) > 1 and same(middle[0], transpose(middle[-1])):
        x, middle = middle[-1] @ x, middle[1:-1]
    return times(factor, QuadForm(x, reduce(Expr.__matmul__, middle)) if middle else SumSquares(x))


def trace_of_gram(node: Trace, rewriter: Rewriter) -> Expr | None:
    """Matches trace(L*L') and trace(X'*inv(M)*X)."""
    factor, links = chain(node.args[0])
    if len(links) < 2 or not same(links[0], transpose(links[-1])):
        return None
    if len(links) == 3 and isinstance(links[1], Inverse):
        return times(factor, MatrixFraction(links[2], links[1].args[0]))
    return times(factor, SumSquares(links[1])) if len(links) == 2 else None


def root_of_squares(node: Sqrt, rewriter: Rewriter) -> Expr | None:
    """Matches sqrt(sum_squares(x)), sqrt(x'*P*x) and sqrt(x^2 + 1)."""
    parts = None if node.args[0].is_affine else as_squares(rewriter.rewrite(node.args[0]))
    if not parts:
        return None
    rows = one_block(parts, node.shape)
    return Norm2(vec(rows)) if node.shape.is_scalar else reshape_to(Norm2(rows, dim=2), node.shape)


def power_of_nonnegative(node: Power, rewriter: Rewriter) -> Expr | None:
    """Matches x^p, where x is known to be nonnegative as written or as rewritten."""
    if node.on_nonnegative:
        return None
    x = rewriter.operand(node.args[0])
    return node.assume_nonnegative(x) if rewriter.is_nonnegative(x) or rewriter.is_nonnegative(node.args[0]) else None
