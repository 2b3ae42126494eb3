"""Kinks at one place are collected, since a tariff such as buy'*pos(x) - sell'*neg(x) is convex only as a whole."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.linear import flattened, total
from cvxc.atoms.piecewise import Abs, Hinge, Maximum, Minimum, Norm1, Pos
from cvxc.linalg.arrays import Sparse
from cvxc.model.evaluate import linear_args, placed_at, substitute
from cvxc.model.nodes.expression import Constant, Expr, constant
from cvxc.model.terms import Kink
from cvxc.model.walk import post_order
from cvxc.passes.rewrite.log_sums import coefficients, leaves_of, unflattened
from cvxc.passes.rewrite.patterns import ROUNDING, or_one, relation

_MOST_KINKS = 100  # Their arguments are compared in pairs.


def collect_kinks(x: Expr) -> Expr | None:
    """x with one `pos` for each set of kinks whose arguments are multiples of each other; None if there is no set."""
    curved = [node for node in post_order([x], linear_args) if not node.is_linear and _has_affine_arguments(node)]
    if x.loop or not 1 < len(curved) <= _MOST_KINKS:
        return None
    x = substitute(x, {node: form for node in curved if (form := _in_kinks(node))}, linear_args)
    leaves, sets = leaves_of(x), list[list[tuple[Kink, Constant]]]()
    for kink in (leaf for leaf in leaves if isinstance(leaf, Kink) and _has_affine_arguments(leaf)):
        for members in sets:
            slope, offset = relation(kink.args[0], members[0][0].args[0]) or (None, kink)
            if offset is None and isinstance(multiple := or_one(slope), Constant):
                members.append((kink, multiple))
                break
        else:
            sets.append([(kink, constant(np.ones(1)))])
    if not (sets := [members for members in sets if len(members) > 1]):
        return None
    matrix, starts = coefficients(x), dict(zip(leaves, np.cumsum([0, *(leaf.size for leaf in leaves)]), strict=False))

    def bend(kink: Kink, multiple: Constant) -> Sparse:
        """The weights that this kink gives to `pos` of the set's first argument."""
        jumps = np.ptp(kink.slopes) * np.abs(np.broadcast_to(multiple.data, kink.dims)).ravel()
        return matrix[:, starts[kink] : starts[kink] + kink.size] @ sp.diags_array(jumps)

    result = substitute(
        x, {kink: _straight_part(kink, multiple) for one in sets for kink, multiple in one}, linear_args
    )
    for members in sets:
        bends: list[Sparse] = [bend(*member) for member in members]
        weights: Sparse = sum(bends)
        weights = weights.multiply(abs(weights) > ROUNDING * sum(map(abs, bends))).tocsr()
        factor = constant(weights.toarray() if 1 in weights.shape else weights)
        result += unflattened(factor @ flattened(Pos(members[0][0].args[0])), x)
    return placed_at(result, x)


def _has_affine_arguments(node: Expr) -> bool:
    return all(arg.is_affine for arg in node.args)


def _in_kinks(node: Expr) -> Expr | None:
    match node:
        case Norm1():
            return total(Abs(node.args[0]), node.dim)
        case Hinge():
            return Pos(1 - node.args[0])
        case Maximum(args=(first, second)):
            return first - Pos(first - second) if isinstance(node, Minimum) else second + Pos(first - second)
    return None


def _straight_part(kink: Kink, multiple: Constant) -> Expr:
    """The kink where the set's first argument is negative. That is its right side if the multiple is negative."""
    slopes = np.where(multiple.array < 0, kink.slopes[1], kink.slopes[0])
    return constant(slopes) * kink.args[0]
