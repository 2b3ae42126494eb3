"""Products, quotients and powers have one normal form, c·∏ xᵢ^aᵢ, whose exponents decide its curvature."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from cvxc.atoms.data.numeric import EntryProduct
from cvxc.atoms.exponential import Exp, Log
from cvxc.atoms.linear import vec
from cvxc.atoms.monomials import PowerRatio, Powers, WeightedMean
from cvxc.atoms.piecewise import Abs
from cvxc.atoms.power import GeometricMean, Power, fixed_exponent, power
from cvxc.atoms.quadratic import Reciprocal, Sqrt
from cvxc.model.atom import Atom
from cvxc.model.convexity import NONPOSITIVE
from cvxc.model.nodes.expression import Constant, Expr, as_expr, fold_constants
from cvxc.model.nodes.gather import Join
from cvxc.passes.rewrite.patterns import factors, is_positive, or_one, same, spread_over, times
from cvxc.passes.rewrite.rewriter import Rewriter

_DEEPEST = 6  # Powers of products of powers are not written more deeply, and shared parts could multiply.
_MOST_BASES = 200  # Bases are compared in pairs.
_DIGITS = 12  # Exponents such as 1/3 must add up to exactly one.


class Base(NamedTuple):
    x: Expr
    exponent: float
    is_nonnegative: bool
    is_confined: bool = False  # It is nonnegative only as the argument of a root, and that domain must be kept.


class Monomial(NamedTuple):
    factor: Expr | None
    bases: list[Base]

    @property
    def degree(self) -> float:
        return round(sum(base.exponent for base in self.bases), _DIGITS)


def monomial(x: Expr, rewriter: Rewriter) -> Monomial | None:
    """The normal form, if each base is nonnegative. A base that cancels would take its domain along, so none may."""
    found = _normal_form(x, rewriter, _DEEPEST)
    bases = _even_powers_as_magnitudes(found.bases)
    if not 0 < len(bases) <= _MOST_BASES or not all(base.is_nonnegative and base.exponent for base in bases):
        return None
    if isinstance(x, EntryProduct) and bases[0].x is x:
        return None
    spread = (reduce(spread_over, (other.x for other in bases), rewriter.operand(base.x)) for base in bases)
    return Monomial(found.factor, [base._replace(x=x) for base, x in zip(bases, spread, strict=True)])


def _normal_form(x: Expr, rewriter: Rewriter, depth: int) -> Monomial:
    factor, above, below = factors(x)
    parts = [_of_factor(one, rewriter, depth) for one in above]
    parts += [_raised(_of_factor(one, rewriter, depth), -1, one, rewriter) for one in below]
    return _product(parts, factor)


def _product(parts: Sequence[Monomial], factor: Expr | None = None) -> Monomial:
    for part in parts:
        factor = factor if part.factor is None else times(factor, part.factor)
    return Monomial(factor, _merged([base for part in parts for base in part.bases]))


def _of_factor(x: Expr, rewriter: Rewriter, depth: int) -> Monomial:
    if depth and isinstance(x, Atom) and (p := fixed_exponent(x)):
        return _raised(_normal_form(x.args[0], rewriter, depth - 1), p, x.args[0], rewriter, confines=any(x.domain))
    if depth and isinstance(x, EntryProduct) and x.dim is None and (found := _of_entries(x.args[0], rewriter, depth)):
        return found
    if depth and isinstance(x, Abs) and rewriter.dcp.sign(inner := x.args[0]):
        return _normal_form(inner if rewriter.is_nonnegative(inner) else -inner, rewriter, depth - 1)
    if not rewriter.is_nonnegative(x) and rewriter.dcp.sign(x) & NONPOSITIVE:
        return Monomial(as_expr(-1), [Base(-x, 1, True)])
    return Monomial(None, [Base(x, 1, rewriter.is_nonnegative(x))])


def _of_entries(x: Expr, rewriter: Rewriter, depth: int) -> Monomial | None:
    """The product of a vector's entries is a power of their geometric mean."""
    if isinstance(x, Join) and all(one.shape.is_scalar for one in x.args):
        return _product([_normal_form(one, rewriter, depth - 1) for one in x.args])
    if (
        isinstance(x, Powers)
        and isinstance(given := x.args[1], Constant)
        and x.args[0].dims == x.dims
        and not given.loop
    ):
        x, exponents = x.args[0], np.broadcast_to(given.array, x.shape.dims).ravel("F")
    elif isinstance(x, Power | Sqrt):
        x, exponents = x.args[0], np.full(x.shape.size, fixed_exponent(x))
    else:
        exponents = np.ones(x.shape.size)
    is_confined = not rewriter.is_nonnegative(x)
    if not exponents.any() or exponents.min() * exponents.max() < 0 or (is_confined and not (exponents % 1).all()):
        return None
    mean = GeometricMean(vec(x), weights=np.abs(exponents) if np.ptp(exponents) else None)
    return Monomial(None, [Base(mean, round(float(exponents.sum()), _DIGITS), True)])


def _raised(inner: Monomial, p: float, whole: Expr, rewriter: Rewriter, *, confines: bool = False) -> Monomial:
    """A root goes into a product only if each factor is nonnegative. Otherwise `whole` is the base."""
    bases = _even_powers_as_magnitudes(inner.bases) if confines else inner.bases
    has_power = is_positive(inner.factor) or (not confines and (p > 0 or is_positive(-or_one(inner.factor))))
    if not has_power or (confines and not all(base.is_nonnegative for base in bases)):
        is_known = rewriter.is_nonnegative(whole)
        return Monomial(None, [Base(whole, p, is_known or confines, confines and not is_known)])
    factor = inner.factor and fold_constants(Powers(inner.factor, as_expr(p)))
    return Monomial(factor, [base._replace(exponent=round(p * base.exponent, _DIGITS)) for base in bases])


def _even_powers_as_magnitudes(bases: Iterable[Base]) -> list[Base]:
    return _merged(
        [one if one.is_nonnegative or one.exponent % 2 else Base(Abs(one.x), one.exponent, True) for one in bases]
    )


def _merged(bases: list[Base]) -> list[Base]:
    if len(bases) > _MOST_BASES:
        return bases
    distinct: list[Base] = []
    for base in bases:
        if (at := next((at for at, other in enumerate(distinct) if same(base.x, other.x)), None)) is None:
            distinct.append(base)
        else:
            x, exponent, is_nonnegative, is_confined = distinct[at]
            exponent = round(exponent + base.exponent, _DIGITS)
            distinct[at] = Base(x, exponent, is_nonnegative or base.is_nonnegative, is_confined or base.is_confined)
    return distinct


def mean_of(bases: Sequence[Base]) -> Expr:
    """The weighted geometric mean, as a balanced tree of pairs. The exponents have one sign."""
    if len(bases) == 1:
        return bases[0].x
    first, second = bases[: len(bases) // 2], bases[len(bases) // 2 :]
    share = sum(base.exponent for base in first) / sum(base.exponent for base in bases)
    return WeightedMean(mean_of(first), mean_of(second), share=round(share, _DIGITS + 3))


def _logarithm_of(bases: Sequence[Base]) -> Expr:
    terms = (base.exponent * (base.x.args[0] if isinstance(base.x, Exp) else Log(base.x)) for base in bases)
    return reduce(Expr.__add__, terms)


def _power(x: Expr, p: float, *, is_confined: bool = False) -> Expr | None:
    if p == -1:
        return Reciprocal(x)
    if is_confined:
        return power(x, p) if p % 1 else None
    node = power(x, p)
    return node.assume_nonnegative(x) if isinstance(node, Power) and node is not x else node


def _in_atoms(found: Monomial) -> Expr | None:
    bases, degree = found.bases, found.degree
    rising, falling = ([base for base in bases if sign * base.exponent > 0] for sign in (1, -1))
    if any(isinstance(base.x, Exp) for base in bases):
        return Exp(_logarithm_of(bases))
    if not (rising and falling):
        return _power(mean_of(bases), degree, is_confined=len(bases) == 1 and bases[0].is_confined)
    if len(rising) > 1 or degree < 1:
        return None
    (top,) = rising
    return _power(PowerRatio(top.x, mean_of(falling), p=top.exponent / degree, is_confined=top.is_confined), degree)


def product_of_powers(node: Expr, rewriter: Rewriter) -> Expr | None:
    """Matches x^0.3*y^0.7, sqrt(x*y), prod(x)^(1/n), 1/(x*y), x^3/y^2, abs(z)*sqrt(abs(z)) and exp(z)^a."""
    if node.is_linear or (len(node.args) == 1 and node.args[0].is_affine and not isinstance(node, EntryProduct)):
        return None
    found = monomial(node, rewriter)
    if found is None or (result := _in_atoms(found)) is None:
        return None
    return rewriter.if_better(times(found.factor, result), node)
