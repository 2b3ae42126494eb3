"""A scalar such as a log-likelihood is taken apart into weighted entries, through its sums and constant factors."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from cvxc.linalg.arrays import Floats
from cvxc.model.atom import Aggregate
from cvxc.model.nodes.expression import Bilinear, Constant, Expr, Product, Quotient, Sum, Times, densify
from cvxc.model.nodes.gather import Transpose
from cvxc.model.nodes.loops import LoopSum

_MOST = 10_000  # Shared parts could otherwise multiply without end.


def addends(root: Expr, stops: Callable[[Expr], bool] = lambda _: False) -> Iterator[tuple[Expr, Floats]]:
    """Nodes, each with a weight for every entry, whose weighted entries add up to the root's but for a constant."""
    pending: list[tuple[Expr, Floats]] = [(root, np.ones(root.dims))]
    visits = 0
    while pending:
        (node, weights), visits = pending.pop(), visits + 1
        if isinstance(node, Constant):
            continue
        if stops(node) or visits > _MOST or not (parts := _parts(node, weights)):
            yield node, weights
        else:
            pending += [
                (arg, gathered(np.broadcast_to(part, np.broadcast_shapes(part.shape, arg.dims)), arg))
                for arg, part in parts
            ]


def gathered(weights: Floats, arg: Expr) -> Floats:
    """An entry that was spread over many has the sum of their weights."""
    sums: Floats = weights.sum(axis=tuple(axis for axis, size in enumerate(arg.dims) if size == 1), keepdims=True)
    return sums


def _parts(node: Expr, weights: Floats) -> list[tuple[Expr, Floats]]:
    called = getattr(node, "called", "") if node.is_linear else None
    match node:
        case Sum():
            return [(arg, sign * weights) for arg, sign in zip(node.args, node.signs, strict=True)]
        case Times() if node.is_linear:
            factor = densify(node.factor.data)
            return [(node.operands[0], weights / factor if isinstance(node, Quotient) else weights * factor)]
        case Transpose():
            return [(node.args[0], weights.swapaxes(1, 2))]
        case LoopSum():
            return [(node.args[0], weights[node.groups])]
        case Product() if node.is_linear and node.shape.is_scalar:
            return [(node.operands[0], weights * densify(node.factor.data).swapaxes(1, 2))]
        case Bilinear() if called == "dot":
            return [(node.operands[0], weights * densify(node.factor.data))]
        case Aggregate() if node.is_linear:
            return [(node.args[0], weights / node.count if called == "mean" else weights)]
    return []
