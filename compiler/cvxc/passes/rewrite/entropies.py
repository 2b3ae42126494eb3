"""These rules recognise entropies, and x·eˣ."""

from __future__ import annotations

import numpy as np

from cvxc.atoms.exponential import Entropy, Exp, Log, RelativeEntropy, XExp
from cvxc.atoms.linear import Dot, total
from cvxc.model.nodes.expression import Constant, Expr, Product, as_expr
from cvxc.model.nodes.gather import Transpose
from cvxc.passes.rewrite.patterns import (
    ROUNDING,
    Factors,
    factors,
    is_positive,
    or_one,
    relation,
    times,
)
from cvxc.passes.rewrite.rewriter import Rewriter
from cvxc.passes.rewrite.sum_of_squares import as_total


def entropy_as_inner_product(node: Product | Dot, rewriter: Rewriter) -> Expr | None:
    """Matches x'*log(x), and the like."""
    if not node.shape.is_scalar or not any(map(_is_log_or_its_row, node.args)):
        return None
    inner = entropy(as_total(node).args[0], rewriter)
    return None if inner is None else total(inner)


def _is_log_or_its_row(x: Expr) -> bool:
    return isinstance(factors(x.args[0] if isinstance(x, Transpose) else x).single, Log)


def entropy(node: Expr, rewriter: Rewriter) -> Expr | None:
    """Matches x.*log(x), x.*log(x./y), x.*log(y./x) and x.*exp(x)."""
    factor, above, below = factors(node)
    functions = [one for one in above if isinstance(one, Log | Exp)]
    if below or len(above) > 2 or not functions:
        return None
    function = functions[-1]
    other = next((one for one in above if one is not function), None)
    inside = function.args[0]
    parts = factors(inside)
    if isinstance(function, Log) and len(parts.below) == 1 and len(parts.above) < 2:
        return _relative_entropy(factor, other, parts, rewriter)
    if other is None or not inside.is_affine:
        return None
    found = relation(other, inside) or _relation_as_written(other, parts)
    if found is None or (isinstance(function, Exp) and not rewriter.is_nonnegative(inside)):
        return None
    slope, offset = found
    result = times(slope, XExp(inside) if isinstance(function, Exp) else -Entropy(inside))
    return times(factor, result if offset is None else result + offset * function)


def _relation_as_written(x: Expr, scaled: Factors) -> tuple[Expr, Expr | None] | None:
    """In a loop, the ratio of x[i] to x[i]/w[i] changes with the iteration, and can be printed only as written."""
    if scaled.factor is None or not is_positive(scaled.factor) or len(scaled.above) != 1:
        return None
    found = relation(x, scaled.above[0])
    if found is None:
        return None
    slope, offset = found
    return or_one(slope) / scaled.factor, offset


def _relative_entropy(factor: Expr | None, other: Expr | None, ratio: Factors, rewriter: Rewriter) -> Expr | None:
    """factor .* other .* log(ratio)"""
    x = times(ratio.factor, ratio.above[0]) if ratio.above else or_one(ratio.factor)
    y = ratio.below[0]
    if not (rewriter.is_nonnegative(x) or rewriter.is_nonnegative(y)):
        return None
    if other is None:
        weight = _ratio(factor, x)
        return None if weight is None else weight * RelativeEntropy(x, y)
    for sign, first, second in ((1, x, y), (-1, y, x)):
        if isinstance(first, Constant):
            continue
        match relation(other, first):
            case (slope, None):
                return times(factor, times(slope, sign * RelativeEntropy(first, second)))
    return None


def _ratio(factor: Expr | None, x: Expr) -> Expr | None:
    """The scalar k with factor = k·x, for constants. x may hold zeros, as probabilities do."""
    if not isinstance(factor, Constant) or not isinstance(x, Constant) or factor.dims != x.dims or not x.data.any():
        return None
    k = factor.data.sum() / x.data.sum()
    return as_expr(k) if np.allclose(factor.data, k * x.data, rtol=ROUNDING, atol=0) else None
