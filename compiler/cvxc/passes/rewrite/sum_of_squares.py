"""A sum of squares is taken apart, so that its root is a norm and its quotient is `quad_over_lin`."""

from __future__ import annotations

import numpy as np

from cvxc.atoms.linear import Dot, Mean, Reshape, Total, vec
from cvxc.atoms.quadratic import QuadForm, Sqrt, Square, SumSquares
from cvxc.model.convexity import CONVEX
from cvxc.model.nodes.expression import Expr, Product, Times, fold_constants
from cvxc.model.nodes.gather import as_column, blocks, broadcast_to, part, rows_at, transpose
from cvxc.model.nodes.loops import Listing, LoopSum, lift
from cvxc.model.shapes import SCALAR, Shape
from cvxc.passes.rewrite import quadratics
from cvxc.passes.rewrite.patterns import is_positive, or_one, summands, times


def as_squares(x: Expr) -> list[Expr] | None:
    """Blocks whose squares add up to x; if x is no scalar, each block has one row for each entry."""
    if parts := _roots(x):
        return parts
    whole = quadratics.collect_products(x, with_constant=True)
    return None if whole is None else _roots(whole)


def one_block(parts: list[Expr], shape: Shape) -> Expr:
    if len(parts) == 1:
        return parts[0]
    return blocks([[vec(one)] for one in parts] if shape.is_scalar else [parts])


def _roots(x: Expr) -> list[Expr] | None:
    parts = []
    for factor, above, below in summands(x):
        if below or len(above) > 1 or not is_positive(factor, or_zero=True):
            return None
        root = None if factor is None else Sqrt.of(factor)
        if root and not root.shape.is_scalar:
            root = vec(broadcast_to(root, x.shape))
        if not above:
            root = or_one(root)
            parts.append(repeat_roots(root, x.shape if root.shape.size > 1 else SCALAR, x.shape))
        elif own := _roots_of_term(above[0]):
            parts += [times(root, repeat_roots(one, above[0].shape, x.shape)) for one in own]
        else:
            return None
    return parts


def _roots_of_term(term: Expr) -> list[Expr] | None:
    if isinstance(term, Square):
        return [vec(term.args[0])]
    if isinstance(term, SumSquares):
        return [term.in_rows(term.args[0])]
    if isinstance(term, QuadForm) and term.curvature & CONVEX:
        return [term.apply_root(term.args[0])]
    if is_weighted_sum(term):
        term = as_total(term)
    if isinstance(term, Total) and term.count:
        return _roots_of_total(term)
    if isinstance(term, LoopSum) and term.shape.is_scalar and not term.loop:
        parts = _roots(term.args[0]) or []
        return [fold_constants(Listing(lift(vec(one), term.inner), term.inner, None)) for one in parts]
    return None


def _roots_of_total(term: Total) -> list[Expr] | None:
    inside = term.args[0]
    parts = _roots(inside)
    if not parts:
        return None
    if not term.shape.is_scalar:
        parts = [term.in_rows(reshape_to(column, inside.shape)) for one in parts for column in _columns(one)]
    return [term.count**-0.5 * one for one in parts] if isinstance(term, Mean) else parts


def _columns(block: Expr) -> list[Expr]:
    count = block.shape.cols.size
    return [block] if count == 1 else [part(block, None, range(k, k + 1)) for k in range(count)]


def is_weighted_sum(x: Expr) -> bool:
    """Whether it is an inner product with a constant."""
    return isinstance(x, Product | Dot) and x.is_linear and x.shape.is_scalar


def as_total(product: Expr) -> Total:
    """An inner product as the sum of entrywise products."""
    return Total(Times(*(map(as_column, product.args) if isinstance(product, Product) else product.args)))


def repeat_roots(block: Expr, own: Shape, shape: Shape) -> Expr:
    """A block of roots for a value of shape `own`, once that value is broadcast to `shape`."""
    if own.dims == shape.dims:
        return block
    if own.is_scalar:
        return broadcast_to(transpose(vec(block)), Shape.of(shape.size, block.shape.size))
    return rows_at(block, np.broadcast_to(np.arange(own.size).reshape(own.dims), shape.dims).ravel("F"))


def reshape_to(vector: Expr, shape: Shape) -> Expr:
    return vector if vector.shape.dims == shape.dims else Reshape(vector, rows=shape.rows.size, cols=shape.cols.size)
