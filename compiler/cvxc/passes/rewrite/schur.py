"""A matrix inequality may hold terms that are convex in the semidefinite order, such as x*x' and G*inv(M)*G'."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from cvxc.atoms.data.matrices import Inverse, MatrixRoot
from cvxc.atoms.linear import identity
from cvxc.linalg.arrays import Floats
from cvxc.model import definite
from cvxc.model.atom import Builder, Reducible
from cvxc.model.convexity import CONCAVE, CONVEX, DECREASING, UNKNOWN, Curvature, along, carry
from cvxc.model.definite import finite
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.gather import blocks, transpose
from cvxc.model.nodes.loops import LoopSum
from cvxc.model.nodes.text import Level, Text
from cvxc.model.shapes import Shape
from cvxc.passes.rewrite.patterns import Factors, chain, or_one, product, relation, same, summands, times
from cvxc.passes.rewrite.rewriter import Rewriter


class MatrixQuotient(Reducible):
    """G·M⁻¹·G', for a positive definite M. Its entries have no curvature, so only the rules below may place it."""

    def __init__(self, G: Expr, M: Expr) -> None:
        super().__init__([G, M], Shape(G.shape.rows, G.shape.rows))

    @property
    def restricts(self) -> bool:
        return not isinstance(self.args[1], Constant)

    def value(self, G: Floats, M: Floats) -> Floats:
        return G @ np.linalg.pinv(finite(M, "inv"), hermitian=True) @ G.swapaxes(1, 2)

    def rule(self, build: Builder, G: Expr, M: Expr) -> Expr:
        """By Schur's complement, G·M⁻¹·G' ⪯ Y exactly when [M, G'; G, Y] ⪰ 0."""
        bound = build.variable("Y", self.shape, "symmetric")
        build.semidefinite(blocks([[M, transpose(G)], [G, bound]]))
        return bound

    def show(self, G: Text, M: Text) -> Text:
        return Text(f"{G.at(Level.PRODUCT)}*inv({M})*{G.at(Level.ATOMIC)}'", Level.PRODUCT)


def in_semidefinite_order(x: Expr, needs: Curvature, rewriter: Rewriter) -> Expr | None:
    """A symmetric matrix in atoms, if each of its terms has this curvature in the semidefinite order."""
    if x.is_affine:
        return x
    terms = [_term(one, x.shape, needs, rewriter) for one in summands(x)]
    found = [one for one in terms if one]
    return reduce(Expr.__add__, found) if len(found) == len(terms) else None


def _term(term: Factors, shape: Shape, needs: Curvature, rewriter: Rewriter) -> Expr | None:
    factor, above, below = term
    if (x := product(above, below)).is_affine:
        return times(factor, x)
    if x.shape.is_scalar:
        x = rewriter.operand(x)
        return times(factor, x) if _with_weight(rewriter.dcp.curvature(x), factor, shape) & needs else None
    if len(above) != 1 or x.shape.dims != shape.dims or not or_one(factor).shape.is_scalar:
        return None
    if isinstance(x, LoopSum):
        inner = in_semidefinite_order(x.args[0], carry(needs, along(or_one(factor).sign)) or Curvature.AFFINE, rewriter)
        return inner and times(factor, x.with_args([inner]))
    if not all(y.shape.is_scalar and y.is_affine and rewriter.is_nonnegative(y) for y in below) or len(below) > 1:
        return None
    if (found := _as_quotient(above[0])) is None:
        return None
    weight, G, M = found
    if below and not isinstance(M, Constant):
        return None
    weight = factor if weight is None else times(factor, weight)
    quotient = MatrixQuotient(G, below[0] * M if below else M)
    quotient.span = above[0].span
    return times(weight, quotient) if carry(CONVEX, along(or_one(weight).sign)) & needs else None


def _with_weight(curvature: Curvature, weight: Expr | None, shape: Shape) -> Curvature:
    """That of a scalar function times a constant matrix."""
    weight = or_one(weight)
    if weight.shape.is_scalar:
        return carry(curvature, along(weight.sign))
    side = _definiteness(weight) if weight.shape.dims == shape.dims else UNKNOWN
    return curvature if side & CONVEX else carry(curvature, DECREASING) if side else UNKNOWN


def _definiteness(matrix: Expr) -> Curvature:
    if not isinstance(matrix, Constant) or matrix.loop:
        return UNKNOWN
    is_symmetric = abs(matrix.matrix - matrix.matrix.T).max() <= definite.ROUNDING * abs(matrix.matrix).max()
    return definite.curvature_of((matrix.matrix + matrix.matrix.T) / 2) if is_symmetric else UNKNOWN


def _as_quotient(x: Expr) -> tuple[Expr | None, Expr, Expr] | None:
    """A scalar weight, G and M, for a matrix product that is their G*inv(M)*G'."""
    weight, links = chain(x)
    unknown = [at for at, link in enumerate(links) if not isinstance(link, Constant)]
    inverses = [at for at in unknown if isinstance(links[at], Inverse)]
    if len(inverses) == 1:
        (at,) = inverses
        before, after, middle, M = links[:at], links[at + 1 :], list[Expr](), links[at].args[0]
    elif len(unknown) == 2:
        first, last = unknown
        before, after, middle, M = links[: first + 1], links[last:], links[first + 1 : last], None
    else:
        return None
    G, right = (reduce(Expr.__matmul__, side) if side else identity(x.shape.rows.size) for side in (before, after))
    if not (G.is_affine and right.is_affine and (M is None or M.is_affine)):
        return None
    slope, offset = relation(transpose(right), G) or (None, G)
    if offset is not None or not or_one(slope).shape.is_scalar:
        return None
    if (rooted := _with_root(G, middle)) is None:
        return None
    sign, G = rooted
    weight = weight if slope is None else times(weight, slope)
    return weight if sign > 0 else -or_one(weight), G, M or identity(G.shape.cols.size)


def _with_root(G: Expr, middle: Sequence[Expr]) -> tuple[int, Expr] | None:
    """G·K·G' is ±H·H' for a semidefinite constant K. Where K is written as B·B', H is as narrow as B."""
    while len(middle) > 1 and same(middle[0], transpose(middle[-1])):
        G, middle = G @ middle[0], middle[1:-1]
    if not middle:
        return 1, G
    K = reduce(Expr.__matmul__, middle)
    if not (side := _definiteness(K)):
        return None
    sign = -1 if side is CONCAVE else 1
    return sign, G @ MatrixRoot.of(sign * K)
