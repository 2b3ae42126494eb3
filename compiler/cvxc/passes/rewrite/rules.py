"""Textbook spellings: a table of rewrites, each of which keeps the value and the shape that were written.

A rewrite sees a node as it was written, and gives None or an equal expression, which is then respelt in its turn.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

from cvxc.atoms.exponential import Exp, Log, Log1p
from cvxc.atoms.linear import Dot, Trace, vec
from cvxc.atoms.piecewise import Maximum, Pos
from cvxc.atoms.power import InverseProduct, LowPower, Power, power
from cvxc.atoms.quadratic import Norm2, QuadOverLin, Reciprocal, Sqrt, Square, SumSquares
from cvxc.base.diagnostics import CvxError, locate
from cvxc.model.convexity import NONNEGATIVE, Curvature
from cvxc.model.nodes.expression import Expr, Product, Quotient, Times
from cvxc.model.nodes.gather import blocks, broadcast_to
from cvxc.model.shapes import broadcast
from cvxc.model.walk import post_order
from cvxc.passes.rewrite import logs, matrices, quadratics, squares
from cvxc.passes.rewrite.patterns import factors, or_one, times
from cvxc.passes.rewrite.sum_of_squares import as_squares, one_block, repeated, shaped_like

Rewrite = Callable[[Any], Expr | None]


def respelt(root: Expr, needs: Curvature | None = None) -> Expr:
    """The expression in atoms. If it still lacks the curvature that it `needs`, its products are taken together."""
    for node in post_order([root], lambda node: () if _is_done(node) else node.args):
        if not _is_done(node):
            try:
                result = _respell(node)
            except CvxError as error:
                raise locate(error, node.span) from None
            result.is_in_atoms, node.spelt = True, None if result is node else result
    result = root.spelt or root
    if needs is not None and result.lacks(needs):
        return _gathered(result)
    return result


def _is_done(node: Expr) -> bool:
    return node.is_affine or node.is_in_atoms or node.spelt is not None


def _gathered(x: Expr) -> Expr:
    return quadratics.gathered(x) or x


def _respell(node: Expr) -> Expr:
    for rewrite in REWRITES.get(type(node), ()):
        if (rewritten := rewrite(node)) is not None:
            rewritten = broadcast_to(rewritten, node.shape)
            for new in post_order([rewritten], lambda one: () if one.span else one.args):
                new.span = new.span or node.span
            return respelt(rewritten)
    args = [arg.spelt or arg for arg in node.args]
    if not node.is_linear:
        args = [arg if arg.facts.curvature else _gathered(arg) for arg in args]
    return node.with_args(args)


# These two respell a part first, to see its squares, so they stand beside the walk.


def root_of_squares(node: Sqrt) -> Expr | None:
    """sqrt(sum_squares(x)), sqrt(x'*P*x) and sqrt(x^2 + 1)"""
    parts = None if node.args[0].is_affine else as_squares(respelt(node.args[0]))
    if not parts:
        return None
    rows = one_block(parts, node.shape)
    return Norm2(vec(rows)) if node.shape.is_scalar else shaped_like(Norm2(rows, dim=2), node.shape)


def quotient(node: Times) -> Expr | None:
    """c/y, c/(x*y) and x^2/y, where the sign of the divisor is known"""
    factor, above, below = factors(node)
    if not below or not all(y.facts.sign for y in below):
        return None
    divisors = [y if y.facts.sign & NONNEGATIVE else -y for y in below]
    negated = sum(not y.facts.sign & NONNEGATIVE for y in below)
    if negated % 2:
        factor = -or_one(factor)
    y = divisors[0]
    if len(below) > 1:
        are_scalars = not above and all(divisor.shape.is_scalar for divisor in divisors)
        return times(factor, InverseProduct(blocks([[divisor] for divisor in divisors]))) if are_scalars else None
    if not above:
        return times(factor, _reciprocal(y))
    top = respelt(reduce(Expr.__mul__, above))
    if not (parts := as_squares(top)):
        return None
    shape = broadcast(top.shape, y.shape)
    rows = one_block([repeated(one, top.shape, shape) for one in parts], shape)
    return times(factor, shaped_like(QuadOverLin(rows, vec(broadcast_to(y, shape))), shape))


def _reciprocal(y: Expr) -> Expr:
    if isinstance(y, Square | Power) and y.args[0].facts.sign & NONNEGATIVE:
        return power(y.args[0], -squares.exponent_of(y))
    return Exp(-y.args[0]) if isinstance(y, Exp) else Reciprocal(y)


# For each kind of node, the first rewrite that applies is taken.
REWRITES: dict[type[Expr], list[Rewrite]] = {
    Square: [squares.square_of_norm, squares.power_of_kink],
    Power: [squares.power_of_kink],
    SumSquares: [squares.squares_of_kinks],
    Pos: [squares.dead_zone],
    Maximum: [squares.dead_zone],
    Times: [squares.entrywise_square, quotient, logs.entropy],
    Quotient: [quotient],
    Product: [squares.quadratic_form, logs.entropy_as_inner_product],
    Dot: [squares.quadratic_form, logs.entropy_as_inner_product, matrices.trace_of_matrix_function],
    Trace: [squares.trace_of_gram, matrices.trace_of_matrix_function],
    Sqrt: [squares.root_of_product, root_of_squares, matrices.function_of_determinant],
    LowPower: [matrices.function_of_determinant],
    Log1p: [logs.log1p_of_exp],
    Log: [logs.log_of_exponentials, logs.log_of_probability, logs.log_of_quotient, matrices.function_of_determinant],
}
