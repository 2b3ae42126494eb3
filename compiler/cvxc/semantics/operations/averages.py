"""A log-likelihood that was divided by its number of rows would give standard errors that are too large.

The test counts the powers of that number in each term's factor, by where the factor comes from and not by its value.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from cvxc.atoms.linear import Mean, Total
from cvxc.atoms.monomials import Powers
from cvxc.atoms.quadratic import Sqrt, Square, SumSquares
from cvxc.model.cells import Retyped
from cvxc.model.nodes.expression import Bilinear, Constant, Expr, Quotient, Sum, Times
from cvxc.model.nodes.gather import Rearrangement
from cvxc.model.nodes.loops import LoopSum
from cvxc.model.walk import fold, post_order


def is_average(likelihood: Expr) -> bool:
    nodes = list(post_order([likelihood], lambda node: node.args))
    rows = max(max(node.dims[:2]) for node in nodes if not isinstance(node, Constant))
    if rows < 3:  # A half is usually meant.
        return False
    return fold([likelihood], _below, lambda node, powers: _power(node, powers, rows))[0] < 0


def _below(node: Expr) -> Sequence[Expr]:
    return node.printed if isinstance(node, Constant) else node.args


def _power(node: Expr, powers: Sequence[float], rows: int) -> float:
    """A sum of data counts as the number of rows, since a plug-in variance is such a sum over that number."""
    is_data = all(isinstance(arg, Constant) for arg in node.args)
    if isinstance(node, Constant):
        counted = node.provenance.counts
        return 1 if counted and counted.size >= rows else powers[0] if powers else 0
    if isinstance(node, Times):
        left, right = (_as_factor(arg, power, node, rows) for arg, power in zip(node.args, powers, strict=True))
        return left - right if isinstance(node, Quotient) else left + right
    if isinstance(node, Sum):
        of_terms = [power for arg, power in zip(node.args, powers, strict=True) if not isinstance(arg, Constant)]
        return min(of_terms) if of_terms else max(powers)
    if isinstance(node, Mean):
        return powers[0] - (not is_data and node.count > 2)
    if isinstance(node, Total | SumSquares | Bilinear | LoopSum):
        is_sum_of_data = is_data and node.shape.is_scalar and node.args[0].size >= rows
        return sum(powers) * (2 if isinstance(node, SumSquares) else 1) + is_sum_of_data
    if isinstance(node, Rearrangement | Retyped):
        return min(powers)
    exponent = node.args[-1] if isinstance(node, Powers) else None
    if isinstance(exponent, Constant) and exponent.size == 1 and not exponent.is_complex:
        return powers[0] * float(exponent.unwatched.item())
    return powers[0] * (0.5 if isinstance(node, Sqrt) else 2 * isinstance(node, Square)) if powers else 0


def _as_factor(x: Expr, power: float, product: Times, rows: int) -> float:
    """A number that is typed as the count, or as its inverse, counts as that where it scales a whole sum."""
    if power or not isinstance(x, Constant) or x.size > 1 or x.dtype != float or not product.shape.is_scalar:
        return power
    parts = x.derivation.args if x.derivation else ()
    is_typed = not parts or (
        all(not getattr(one, "derivation", None) for one in parts) and type(x.derivation) in (Quotient, Sum)
    )
    value = abs(float(x.unwatched.item()))
    if not is_typed or all(isinstance(arg, Constant) for arg in product.args):
        return 0
    return math.isclose(value, rows) - math.isclose(value * rows, 1)
