"""Ways to take an expression apart, so that a spelling is found in any order and up to constant factors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxc.arrays import Array, is_sparse
from cvxc.atoms.linear import Dot
from cvxc.conic.matrix import add
from cvxc.model.arrange import Transpose, transpose
from cvxc.model.evaluate import Columns, variables_in
from cvxc.model.expression import Constant, Expr, Product, Quotient, Sum, Times, Variable, as_expr, constant

_MOST = 1000  # parts to look at; shared parts could otherwise multiply without end
_ROUNDING = 1e-13


def times(factor: Expr | None, x: Expr) -> Expr:
    return x if factor is None else factor * x


class Factors(NamedTuple):
    """factor .* above[0] .* above[1] … ./ below[0] …, where only `factor` is constant."""

    factor: Expr | None
    above: list[Expr]
    below: list[Expr]


def factors(x: Expr) -> Factors:
    factor, above, below, pending = None, list[Expr](), list[Expr](), [(x, False)]
    for _ in range(_MOST):
        if not pending:
            return Factors(factor, above, below)
        node, divides = pending.pop()
        if isinstance(node, Constant):
            factor = (factor or as_expr(1)) / node if divides else times(factor, node)
        elif isinstance(node, Times):
            pending += [(node.args[1], divides != isinstance(node, Quotient)), (node.args[0], divides)]
        elif isinstance(node, Sum) and len(node.args) == 1:
            factor = -(factor or as_expr(1)) if node.signs[0] < 0 else factor
            pending.append((node.args[0], divides))
        else:
            (below if divides else above).append(node)
    return Factors(None, [x], [])


def summands(x: Expr) -> list[Factors]:
    """The terms of a sum, with constant factors multiplied through."""
    terms, pending = list[Factors](), [factors(x)]
    while pending:
        if len(terms) + len(pending) > _MOST:
            return [Factors(None, [x], [])]
        term = pending.pop()
        if len(term.above) == 1 and not term.below and isinstance(inner := term.above[0], Sum):
            for sign, arg in reversed(list(zip(inner.signs, inner.args, strict=True))):
                factor, above, below = factors(arg)
                factor = term.factor if factor is None else times(term.factor, factor)
                pending.append(Factors(-(factor or as_expr(1)) if sign < 0 else factor, above, below))
        else:
            terms.append(term)
    return terms


def is_positive(factor: Expr | None, *, or_zero: bool = False) -> bool:
    if not isinstance(factor, Constant):
        return factor is None
    return factor.extremes[0] >= 0 if or_zero else factor.extremes[0] > 0 and not is_sparse(factor.data)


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
        elif (
            (parts := factors(node)).factor
            and parts.factor.shape.is_scalar
            and len(parts.above) == 1
            and not parts.below
        ):
            factor = times(factor, parts.factor)
            pending.append((parts.above[0], flipped))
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
        if type(a) is not type(b) or isinstance(a, Variable) or a.dims != b.dims or len(a.args) != len(b.args):
            return False
        if isinstance(a, Constant) and isinstance(b, Constant):
            if is_sparse(a.data) != is_sparse(b.data) or (a.data != b.data).sum():
                return False
        elif not all(
            np.array_equal(getattr(a, key, 0), getattr(b, key, 0)) for key in (*_DETAILS, *getattr(a, "settings", ()))
        ):
            return False
        pending += zip(a.args, b.args, strict=True)
    return False


_DETAILS = ("signs", "rows", "cols", "row_lengths", "turns", "groups", "called")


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
    if (add([one.A, other.A.scaled(-k)]).settled().magnitude(probe) > _ROUNDING * one.A.magnitude(probe)).any():
        return None
    c = one.b - k * other.b
    c[np.abs(c) <= _ROUNDING * np.abs(one.b)] = 0
    results = [_tidy(values, first) for values in (k, c)]
    if any(result is None for result in results):
        return None
    return None if (k == 1).all() else results[0], results[1] if c.any() else None


def _tidy(values: Array, like: Expr) -> Expr | None:
    """A scalar if one will do. Values that change with the turn would have no spelling, so they give None."""
    if not len(values) or np.ptp(values) <= _ROUNDING * np.abs(values).max():
        return as_expr(float(f"{values.mean() if len(values) else 0:.15g}"))
    return None if like.loop else constant(values.reshape(like.shape.dims))
