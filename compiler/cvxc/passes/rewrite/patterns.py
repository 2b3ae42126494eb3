"""These helpers take an expression apart, so that a rule matches it in any order and up to constant factors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cvxc.atoms.linear import Dot
from cvxc.linalg.arrays import Floats, is_sparse
from cvxc.linalg.matrix import add
from cvxc.model.evaluate import Columns, variables_in
from cvxc.model.nodes.expression import Constant, Expr, Product, Quotient, Sum, Times, as_expr, constant, fold_constants
from cvxc.model.nodes.gather import Transpose, broadcast_to, transpose
from cvxc.model.shapes import Shape

_MOST = 1000  # A match gives up after this many parts, since shared parts could otherwise multiply without end.
ROUNDING = 1e-13  # Two ways to compute one coefficient may differ by some hundreds of roundings, and still match.


def times(factor: Expr | None, x: Expr) -> Expr:
    """Here, as in all these patterns, a factor of None stands for 1."""
    return x if factor is None else spread_over(factor, x) * x


def spread_over(x: Expr, other: Expr) -> Expr:
    """A row and a column may meet once the matrix between them is taken out, as in diag(a)*M*diag(b)."""
    (rows, cols), (height, width) = x.shape.dims, other.shape.dims
    is_crossed = min(rows * cols, height * width) > 1 and (rows == 1 == width or cols == 1 == height)
    return broadcast_to(x, Shape.of(rows * height, cols * width)) if is_crossed else x


def or_one(factor: Expr | None) -> Expr:
    return as_expr(1) if factor is None else factor


def is_number(x: Expr, number: float) -> bool:
    return isinstance(x, Constant) and x.equals(number)


class Factors(NamedTuple):
    """factor .* above[0] .* above[1] … ./ below[0] …, where only `factor` is constant."""

    factor: Expr | None
    above: list[Expr]
    below: list[Expr]

    @property
    def single(self) -> Expr | None:
        """The x of factor .* x, if that is all there is."""
        return self.above[0] if len(self.above) == 1 and not self.below else None


def factors(x: Expr) -> Factors:
    factor, above, below, pending = None, list[Expr](), list[Expr](), [(x, False)]
    for _ in range(_MOST):
        if not pending:
            return Factors(factor, above, below)
        node, divides = pending.pop()
        if isinstance(node, Constant):
            factor = spread_over(or_one(factor), node) / node if divides else times(factor, node)
        elif isinstance(node, Times):
            pending += [(node.args[1], divides != isinstance(node, Quotient)), (node.args[0], divides)]
        elif isinstance(node, Sum) and len(node.args) == 1:
            factor = -or_one(factor) if node.signs[0] < 0 else factor
            pending.append((node.args[0], divides))
        else:
            (below if divides else above).append(node)
    return Factors(None, [x], [])


def product(above: Sequence[Expr], below: Sequence[Expr] = ()) -> Expr:
    return reduce(lambda x, y: spread_over(x, y) / y, below, reduce(times, above) if above else as_expr(1))


def summands(x: Expr) -> list[Factors]:
    """The terms of a sum, with constant factors multiplied through."""
    terms, pending = list[Factors](), [factors(x)]
    while pending:
        if len(terms) + len(pending) > _MOST:
            return [Factors(None, [x], [])]
        term = pending.pop()
        if isinstance(inner := term.single, Sum):
            for sign, arg in reversed(list(zip(inner.signs, inner.args, strict=True))):
                factor, above, below = factors(arg)
                factor = term.factor if factor is None else times(term.factor, factor)
                pending.append(Factors(-or_one(factor) if sign < 0 else factor, above, below))
        else:
            terms.append(term)
    return terms


def sum_of(terms: Sequence[Factors]) -> Expr:
    """The inverse of `summands`."""
    parts = [times(factor, product(above, below)) for factor, above, below in terms]
    return fold_constants(Sum(parts, [1] * len(parts))) if len(parts) > 1 else parts[0]


def by_sign(terms: Sequence[Factors]) -> tuple[list[Factors], list[Factors]] | None:
    """The terms that are added, and those that are taken away without their minus; None if one is neither."""
    terms = [term for term in terms if not is_number(or_one(term.factor), 0)]
    added = [term for term in terms if is_positive(term.factor)]
    taken = [one for term in terms if is_positive((one := term._replace(factor=-or_one(term.factor))).factor)]
    return (added, taken) if len(added) + len(taken) == len(terms) else None


def is_positive(factor: Expr | None, *, or_zero: bool = False) -> bool:
    if not isinstance(factor, Constant):
        return factor is None
    if or_zero:
        return factor.ranged(lambda least, _: least >= 0)
    return factor.ranged(lambda least, _: least > 0) and not factor.is_sparse


def chain(x: Expr) -> tuple[Expr | None, list[Expr]]:
    """A matrix product as a constant scalar and its factors in order."""
    factor, links, pending = None, list[Expr](), [(x, False)]
    while pending and len(links) < _MOST:
        node, flipped = pending.pop()
        if isinstance(node, Transpose) and isinstance(node.args[0], Product | Times):
            pending.append((node.args[0], not flipped))
        elif isinstance(node, Product):
            pending += [(arg, flipped) for arg in (node.args if flipped else node.args[::-1])]
        elif isinstance(node, Dot) and node.args[0].shape.cols.size == 1:
            pending += [(node.args[1], False), (node.args[0], True)]
        else:
            parts = factors(node)
            if parts.single and parts.factor and parts.factor.shape.is_scalar:
                factor = times(factor, parts.factor)
                pending.append((parts.single, flipped))
            else:
                links.append(transpose(node) if flipped else node)
    return (None, [x]) if pending else (factor, links)


def same(first: Expr, second: Expr) -> bool:
    """Whether two expressions are written alike."""
    pending = [(first, second)]
    for _ in range(_MOST):
        if not pending:
            return True
        a, b = pending.pop()
        if a is b:
            continue
        if not _same_operation(a, b):
            return False
        pending += zip(a.args, b.args, strict=True)
    return False


def _same_operation(a: Expr, b: Expr) -> bool:
    """For two distinct nodes, whatever their arguments are."""
    if type(a) is not type(b) or a.dims != b.dims or len(a.args) != len(b.args):
        return False
    return all(_equal(*pair) for pair in zip(a.key(), b.key(), strict=True))


def _equal(a: Any, b: Any) -> bool:
    if is_sparse(a) or is_sparse(b):
        return is_sparse(a) and is_sparse(b) and not (a != b).nnz
    return np.array_equal(a, b)


def relation(first: Expr, second: Expr) -> tuple[Expr | None, Expr | None] | None:
    """Constants (k, c) with first = k.*second + c, each None where it changes nothing; or None if there are none."""
    if same(first, second):
        return None, None
    if not (first.is_affine and second.is_affine) or first.dims != second.dims:
        return None
    columns = Columns(variables_in([first, second]))
    one, other = columns.maps([first, second])
    probe = np.random.RandomState(0).uniform(1, 2, columns.count)
    slopes = other.A @ probe
    k = np.divide(one.A @ probe, slopes, out=np.zeros(len(slopes)), where=slopes != 0)
    if (add([one.A, other.A.scaled(-k)]).compacted().magnitude(probe) > ROUNDING * one.A.magnitude(probe)).any():
        return None
    c = one.b - k * other.b
    c[np.abs(c) <= ROUNDING * np.abs(one.b)] = 0
    slope, offset = _tidy(k, first), _tidy(c, first)
    if slope is None or offset is None:
        return None
    return (None if (k == 1).all() else slope), (offset if c.any() else None)


def _tidy(values: Floats, like: Expr) -> Expr | None:
    """A scalar if one will do. Values that change with the iteration could not be printed, so they give None."""
    if not len(values):
        return as_expr(0)
    if np.ptp(values) <= ROUNDING * np.abs(values).max():
        return as_expr(float(f"{values.mean():.15g}"))
    return None if like.loop else constant(values.reshape(like.shape.dims))
