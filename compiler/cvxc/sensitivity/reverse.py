"""Reverse-mode differentiation through expressions, and on through the record of how each constant was folded."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cvxc.atoms.data.matrices import Inverse, MatrixRoot
from cvxc.atoms.linear import Sandwich
from cvxc.atoms.monomials import Powers
from cvxc.base.diagnostics import CvxError
from cvxc.inference.smooth_forms import expand, in_smooth_forms
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Floats, Sparse, as_dense, is_sparse
from cvxc.linalg.matrix import Matrix
from cvxc.model.addends import gathered
from cvxc.model.cells import Retyped
from cvxc.model.nodes.complex import VariablePart
from cvxc.model.nodes.expression import Bilinear, Constant, Expr, Product, Quotient, Sum, Times, densify
from cvxc.model.nodes.gather import Transpose
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.variable import Variable
from cvxc.model.terms import Kink
from cvxc.model.walk import post_order

Weights = Mapping[Expr, Floats]


class NoRule(Exception):
    """The derivative passes through a function that has no rule for it here."""


def gradients(seeds: Weights, known: Weights, parameter: str, *, in_unknowns: bool = False) -> dict[Expr, Floats]:
    """Of the sum of the `seeds`' weighted entries, in the parameter's nodes and perhaps in the variables.

    `known` has the values of the variables, and of any other nodes that are to count as given.
    """

    def parts(node: Expr) -> Sequence[Expr]:
        if isinstance(node, Constant):
            return () if node.name == parameter else node.printed
        return () if node in known or isinstance(node, VariablePart) else node.args

    order, wanted = list(post_order(seeds, parts)), set[Expr]()
    for node in order:
        is_leaf = node.name == parameter or (in_unknowns and isinstance(node, Variable | VariablePart))
        wanted |= {node} if is_leaf or wanted.intersection(parts(node)) else set()
    values = dict(known)

    def value(node: Expr) -> Floats | Sparse:
        """Only the factors of products and the arguments of functions are needed, so each is found on demand."""
        for one in post_order([node], lambda one: one.args, values):
            values[one] = one.data if isinstance(one, Constant) else one.evaluate([values[arg] for arg in one.args])
        return values[node]

    weights, found = {node: np.broadcast_to(one, node.dims) for node, one in seeds.items()}, {}
    for node in filter(wanted.__contains__, reversed(order)):
        if (own := weights.pop(node, None)) is None:
            continue
        if not parts(node):
            found[node] = own
        for at, part in enumerate(parts(node)):
            if part in wanted:
                if isinstance(node, Constant | Retyped):
                    pulled = own
                else:
                    pulled = _pulled(node, at, own, lambda: [value(arg) for arg in node.args])  # noqa: B023
                weights[part] = weights[part] + pulled if part in weights else pulled
    return found


def _pulled(node: Expr, at: int, weights: Floats, arguments: Callable[[], list[Floats | Sparse]]) -> Floats:
    """The weights that one argument gets from those of the node."""
    arg = node.args[at]
    if isinstance(node, PrintedOnly) or node.is_complex or arg.is_complex:
        raise NoRule
    if isinstance(node, Sum):
        return node.signs[at] * gathered(weights, arg)
    if isinstance(node, Transpose):
        return weights.swapaxes(1, 2)
    if isinstance(node, Bilinear):
        return _of_product(node, at, weights, arguments())
    if node.is_linear:
        start, pulled = (
            sum(one.size for one in node.args[:at]),
            node.affine(*identity_maps(node.args)).A.adjoint(weights.ravel()),
        )
        return pulled[start : start + arg.size].reshape(arg.dims)
    return _of_function(node, at, weights, list(map(densify, arguments())))


def identity_maps(nodes: Sequence[Expr]) -> list[Affine]:
    """Each node as a map of all their entries together."""
    ends = np.cumsum([0, *(one.size for one in nodes)]).tolist()
    maps = (
        Matrix.selection(np.arange(one.size), start, one.size, ends[-1])
        for one, start in zip(nodes, ends, strict=False)
    )
    return [Affine(A, np.zeros(A.shape[0])) for A in maps]


def _of_product(node: Bilinear, at: int, weights: Floats, values: list[Floats | Sparse]) -> Floats:
    arg = node.args[at]
    if isinstance(node, Times):
        left, right = map(densify, values)
        slopes = (right, left)[at] if not isinstance(node, Quotient) else -left / right**2 if at else 1 / right
        return gathered(weights * slopes, arg)
    if isinstance(node, Product):
        if is_sparse(other := values[1 - at]) and not node.loop:
            return as_dense(other.T @ weights[0] if at else weights[0] @ other.T)[None]
        other = densify(other).swapaxes(1, 2)
        return gathered(other @ weights if at else weights @ other, arg)
    if isinstance(node, Sandwich):
        left, middle, right = values[0][0], values[1][0], values[2][0]
        pulls = weights[0] @ right.T, left.T @ weights[0]
        each: list[Floats] = [pulls[0] * middle.T, (pulls[1] * right).sum(axis=1, keepdims=True), middle * pulls[1]]
        return each[at][None]
    fixed: list[Expr] = [Constant(value, one.shape, one.loop) for one, value in zip(node.args, values, strict=True)]
    fixed[at] = Variable("", arg.shape, loop=arg.loop)
    return node.with_args(fixed).affine(*identity_maps([arg])).A.adjoint(weights.ravel()).reshape(arg.dims)


def _of_function(node: Expr, at: int, weights: Floats, values: list[Floats]) -> Floats:
    x = values[0]
    match node:
        case Kink():  # Whether an entry at the kink stays there is for the caller to check.
            return weights * np.where(x < 0, *node.slopes)
        case Powers():
            slopes = x ** values[1] * np.log(x) if at else values[1] * x ** (values[1] - 1)
            return gathered(weights * slopes, node.args[at])
        case Inverse():
            inverse = np.linalg.inv(x).swapaxes(1, 2)
            return np.asarray(-inverse @ weights @ inverse)
        case MatrixRoot():
            squares, vectors = np.linalg.eigh(x)
            roots, back = np.sqrt(squares.clip(min=0)), vectors.swapaxes(1, 2)
            return np.asarray(vectors @ (back @ weights @ vectors / (roots[:, :, None] + roots[:, None, :])) @ back)
    stand_ins = [Variable("", arg.shape, loop=arg.loop) for arg in node.args]
    point, alone = dict(zip(stand_ins, values, strict=True)), node.with_args(stand_ins)
    try:
        if (restated := in_smooth_forms(alone, point)) is not alone:
            found = gradients({restated: weights}, dict(point.items()), "?", in_unknowns=True)
            return found.get(stand_ins[at], np.zeros(node.args[at].dims))
        return expand(alone, values).jacobian([identity_maps(node.args)[0].A]).adjoint(weights.ravel()).reshape(x.shape)
    except CvxError:
        raise NoRule from None
