"""These rules state a quotient by an expression of known sign as a reciprocal or as `quad_over_lin`."""

from __future__ import annotations

from functools import reduce

from cvxc.atoms.exponential import Exp
from cvxc.atoms.linear import vec
from cvxc.atoms.power import InverseProduct, Power, power
from cvxc.atoms.quadratic import QuadOverLin, Reciprocal, Square
from cvxc.model.nodes.expression import Expr, Times
from cvxc.model.nodes.gather import blocks, broadcast_to
from cvxc.model.shapes import broadcast
from cvxc.passes.rewrite import squares
from cvxc.passes.rewrite.patterns import factors, or_one, times
from cvxc.passes.rewrite.rewriter import Rewriter
from cvxc.passes.rewrite.sum_of_squares import as_squares, one_block, repeat_roots, reshape_to


def quotient(node: Times, rewriter: Rewriter) -> Expr | None:
    """Matches c/y, c/(x*y) and x^2/y, where the sign of the divisor is known."""
    factor, above, below = factors(node)
    if not below or not all(rewriter.dcp.sign(y) for y in below):
        return None
    divisors = [y if rewriter.is_nonnegative(y) else -y for y in below]
    negated = sum(not rewriter.is_nonnegative(y) for y in below)
    if negated % 2:
        factor = -or_one(factor)
    y = divisors[0]
    if len(below) > 1:
        are_scalars = not above and all(divisor.shape.is_scalar for divisor in divisors)
        return times(factor, InverseProduct(blocks([[divisor] for divisor in divisors]))) if are_scalars else None
    if not above:
        return times(factor, _reciprocal(y, rewriter))
    top = rewriter.rewrite(reduce(Expr.__mul__, above))
    if not (parts := as_squares(top)):
        return None
    shape = broadcast(top.shape, y.shape)
    rows = one_block([repeat_roots(one, top.shape, shape) for one in parts], shape)
    return times(factor, reshape_to(QuadOverLin(rows, vec(broadcast_to(y, shape))), shape))


def _reciprocal(y: Expr, rewriter: Rewriter) -> Expr:
    if isinstance(y, Square | Power) and rewriter.is_nonnegative(y.args[0]):
        return power(y.args[0], -squares.exponent_of(y))
    return Exp(-y.args[0]) if isinstance(y, Exp) else Reciprocal(y)
