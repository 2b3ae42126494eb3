"""The algebra of logarithms takes `log` inside products, powers and sums, until it meets a function that absorbs it.

That reads a likelihood as it is printed: log(p.^y.*(1 - p).^(1 - y)) with p = sigmoid(z) becomes two `logistic` terms.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from cvxc.atoms.data.numeric import EntryProduct
from cvxc.atoms.data.statistics import Softmax
from cvxc.atoms.exponential import Divergence, Entropy, Exp, Log, Log1p, Logistic, LogSumExp, RelativeEntropy
from cvxc.atoms.likelihoods import (
    LogExponentialCdf,
    LogGumbelCdf,
    LogGumbelInterval,
    LogInterval,
    LogNormalCdf,
    LogNormalInterval,
)
from cvxc.atoms.linear import Mean, Total, total, vec
from cvxc.atoms.monomials import Powers
from cvxc.atoms.piecewise import Abs
from cvxc.atoms.power import fixed_exponent
from cvxc.atoms.risk_sets import LoopLogSumExp
from cvxc.model.atom import Atom
from cvxc.model.convexity import CONCAVE, NONPOSITIVE
from cvxc.model.evaluate import placed_at
from cvxc.model.nodes.expression import Constant, Expr, Sum, Times, as_expr, densify
from cvxc.model.nodes.gather import Rearrangement, blocks, broadcast_to
from cvxc.model.nodes.loops import Listing, LoopSum
from cvxc.model.shapes import Shape
from cvxc.passes.rewrite import log_sums, short_sums
from cvxc.passes.rewrite.patterns import (
    Factors,
    by_sign,
    factors,
    is_number,
    is_positive,
    or_one,
    same,
    spread_over,
    times,
)
from cvxc.passes.rewrite.quotients import by_division
from cvxc.passes.rewrite.rewriter import Rewriter
from cvxc.passes.rewrite.sum_of_squares import as_total, is_weighted_sum, reshape_to

_DEEPEST = 16  # No likelihood is nested so deeply, and a long chain of definitions must not exhaust the stack.
_MOST_COMPARED = 20  # Like terms are found by comparing pairs, which is worth it only in a formula that was typed.


class IrreducibleLog(Log):
    """The algebra has stopped at this argument, and is not to start on it again."""


class Logarithm(NamedTuple):
    """A weighted sum. It holds where the `doubts` are positive, which are the factors whose sign is not known."""

    terms: tuple[tuple[float, Expr], ...]
    doubts: tuple[Expr, ...] = ()

    @staticmethod
    def of(value: Expr, *doubts: Expr) -> Logarithm:
        return Logarithm(((1.0, value),), doubts)

    @property
    def value(self) -> Expr:
        merged: list[tuple[float, Expr]] = []
        for weight, x in self.terms:
            at = next((at for at, (_, other) in enumerate(merged[:_MOST_COMPARED]) if same(x, other)), len(merged))
            merged[at : at + 1] = [(round(weight + sum(one for one, _ in merged[at : at + 1]), 12), x)]
        parts = [weight * x for weight, x in merged if not is_number(x, 0)]
        return reduce(lambda a, b: spread_over(a, b) + b, parts) if parts else as_expr(0)


def logarithm(node: Log | Log1p, rewriter: Rewriter) -> Expr | None:
    """Matches the logarithm of whatever the algebra turns into something convex or concave."""
    if node.args[0].is_affine:
        return None
    x = node.args[0] if isinstance(node, Log) else 1 + node.args[0]
    for sign, form in _forms(x):
        if found := _Algebra(rewriter).of(form, _DEEPEST):
            result = rewriter.operand(placed_at(sign * found.value, node))
            # Terms of affine arguments suit the optimiser better than a composition does.
            if (_is_in_terms(result) and rewriter.dcp.curvature(result)) or rewriter.if_better(result, node):
                return result
    return None


def entropy_of_data(node: RelativeEntropy, rewriter: Rewriter) -> Expr | None:
    """For a constant c, rel_entr(c, y) is −entr(c) − c·log(y), as in a deviance."""
    c, y = node.args
    if y.is_affine or not is_positive(c, or_zero=True):
        return None
    result = -Entropy.of(c) - c * Log(y)
    result = result - c + y if isinstance(node, Divergence) else result
    return rewriter.if_better(rewriter.operand(placed_at(result, node)), node)


def _forms(x: Expr) -> Iterator[tuple[float, Expr]]:
    """x, and then x or 1/x after division: log(x/(x + 1)) is concave only as −log(1 + 1/x)."""
    yield 1, x
    factor, above, below = factors(x)
    if len(above) == len(below) == 1 and is_positive(factor):
        if divided := by_division(above[0], below[0]):
            yield 1, times(factor, divided)
        if divided := by_division(below[0], above[0]):
            yield -1, divided / factor if factor else divided


def _is_in_terms(x: Expr) -> bool:
    return all(arg.is_affine for leaf in log_sums.leaves_of(x) for arg in leaf.args)


class _Algebra:
    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, self._known = rewriter, dict[Expr, Logarithm | None]()

    def of(self, x: Expr, depth: int) -> Logarithm | None:
        if isinstance(x, Constant):
            return Logarithm.of(as_expr(0) if x.equals(1) else Log.of(x)) if is_positive(x) else None
        if x not in self._known:
            found = (
                self._taken_inside(short_sums.selections_inside(x), depth - 1) if depth and not x.is_affine else None
            )
            self._known[x] = found or Logarithm.of(IrreducibleLog(x), *[x] * (not self._rewriter.is_nonnegative(x)))
        return self._known[x]

    def _sure(self, x: Expr, depth: int) -> Expr | None:
        """The logarithm of what is known to be positive."""
        return found.value if (found := self.of(x, depth)) and not found.doubts else None

    def _taken_inside(self, x: Expr, depth: int) -> Logarithm | None:
        inner = x.args[0]
        if p := fixed_exponent(x):
            return self._of_power(inner, as_expr(p), depth, confines=isinstance(x, Atom) and any(x.domain))
        if z := short_sums.argument_of(x, "sigmoid"):
            return Logarithm(((-1.0, Logistic(-z)),))
        if z := short_sums.argument_of(x, "normcdf"):
            return Logarithm.of(LogNormalCdf(z))
        match x:
            case Exp():
                return Logarithm.of(inner)
            case Softmax():
                return Logarithm.of(inner - LogSumExp(inner, dim=x.dim))
            case Powers():
                return self._of_power(inner, x.args[1], depth, confines=False)
            case Abs() if self._rewriter.dcp.sign(inner):
                return self.of(inner if self._rewriter.is_nonnegative(inner) else -inner, depth)
            case EntryProduct() if logs := self._sure(inner, depth):
                return Logarithm.of(total(broadcast_to(logs, inner.shape), x.dim))
            case Times() | Sum():
                terms = [factors(x)] if _is_a_multiple(x) else short_sums.terms_of(x)
                found = self._of_product(terms[0], depth) if len(terms) == 1 else self._of_terms(x, terms, depth)
            case _:
                found = self._of_total(x, depth)
        return found or (self._by_rows(x, depth) if x.is_linear else None)

    def _of_product(self, term: Factors, depth: int) -> Logarithm | None:
        """If the product is positive and all its factors but one are, that one is too."""
        factor, parts = or_one(term.factor), []
        for sign, x in [*((1.0, x) for x in term.above), *((-1.0, x) for x in term.below)]:
            if self._rewriter.dcp.sign(x) is NONPOSITIVE:
                factor, x = -factor, -x
            parts.append((sign, self.of(x, depth)))
        known = [(sign, one) for sign, one in ((1.0, self.of(factor, depth)), *parts) if one]
        doubts = tuple(x for _, one in known for x in one.doubts)
        if len(known) <= len(parts) or len(doubts) > 1:
            return None
        return Logarithm(tuple((sign * weight, x) for sign, one in known for weight, x in one.terms), doubts)

    def _of_power(self, base: Expr, exponents: Expr, depth: int, *, confines: bool) -> Logarithm | None:
        """A root confines its base to be positive, and an odd power keeps its sign."""
        if not (found := self.of(base, depth)):
            return None
        assert isinstance(exponents, Constant)
        powers, doubts = densify(exponents.data), found.doubts
        if confines or (powers % 1).all():
            doubts = ()
        is_one_number = all(x.size == 1 for x in doubts)  # Then it may go unused in some entries.
        if doubts and not ((powers % 2 != 0) | (is_one_number & (powers == 0) & powers.any())).all():
            return None
        if exponents.size > 1 or exponents.loop:
            return Logarithm.of(exponents * found.value, *doubts)
        return Logarithm(tuple((weight * powers.item(), x) for weight, x in found.terms), doubts)

    def _of_terms(self, x: Expr, terms: list[Factors], depth: int) -> Logarithm | None:
        if all(is_positive(term.factor) for term in terms):
            return Logarithm.of(logs) if (logs := self._of_positive_terms(terms, x.shape, depth)) else None
        if normal := _of_normal_chances(x, terms):
            return normal
        numerator, denominators = short_sums.over_common_denominator(terms)
        added, taken = by_sign(numerator) or ([], [])
        below = self._of_product(Factors(None, [], denominators), depth)
        if not below or below.doubts or not added:
            return None
        if not (whole := self._of_positive_terms(added, x.shape, depth)):
            return None
        if not taken:
            return Logarithm(((1.0, whole), *below.terms))
        if not (part := self._of_positive_terms(taken, x.shape, depth)):
            return None
        if (low := _log_of_hazard(whole)) and (high := _log_of_hazard(part)) and not below.terms[1:]:
            return Logarithm.of(_interval(LogGumbelInterval, [high, -low], x.shape), x)
        gap = -part if is_number(whole, 0) else spread_over(whole, part) - part
        if not (rest := self._of_one_less_exp(gap, depth)):
            return None
        return Logarithm(((1.0, whole), *rest.terms, *below.terms), (x,) * bool(rest.doubts))

    def _of_one_less_exp(self, gap: Expr, depth: int) -> Logarithm | None:
        """log(1 − exp(−gap)) is concave both in the gap and in its logarithm."""
        if not self._rewriter.dcp.lacks(self._rewriter.operand(gap), CONCAVE):
            return Logarithm.of(LogExponentialCdf.of(gap), *[gap] * (not self._rewriter.is_nonnegative(gap)))
        return (found := self.of(gap, depth)) and Logarithm.of(LogGumbelCdf(found.value), *found.doubts)

    def _of_positive_terms(self, terms: Sequence[Factors], shape: Shape, depth: int) -> Expr | None:
        found = [self._of_product(term, depth) for term in terms]
        if len(exponents := [one.value for one in found if one and not one.doubts]) < len(terms):
            return None
        if len(exponents) == 2 and any(isinstance(exponent, Constant) for exponent in exponents):
            base, other = sorted(exponents, key=lambda exponent: not isinstance(exponent, Constant))
            return Logistic.of(other) if is_number(base, 0) else base + Logistic.of(spread_over(other, base) - base)
        return exponents[0] if len(terms) == 1 else reshape_to(LogSumExp(_side_by_side(exponents, shape), dim=2), shape)

    def _of_total(self, x: Expr, depth: int) -> Logarithm | None:
        x = as_total(x) if is_weighted_sum(x) else x
        is_selection = isinstance(x, Rearrangement) and len(x.args) == 1 and x.picks().all()
        if not (is_selection or isinstance(x, Total | LoopSum)) or not (logs := self._sure(x.args[0], depth)):
            return None
        if any(isinstance(leaf, Log) and leaf.args[0] is x.args[0] for leaf in log_sums.leaves_of(logs)):
            return None
        logs = short_sums.like(logs, x.args[0])
        if isinstance(x, Total):
            exponent = LogSumExp(logs, dim=x.dim)
            return Logarithm.of(exponent - np.log(x.count) if isinstance(x, Mean) else exponent)
        if not isinstance(x, LoopSum):
            return Logarithm.of(x.with_args([logs]))
        counts = np.bincount(x.groups, minlength=x.dims[0])
        if not (x.shape.is_scalar and counts.all()):
            return None
        if np.ptp(counts):
            return Logarithm.of(LoopLogSumExp([logs], x.shape, x.inner, x.loop))
        return Logarithm.of(LogSumExp(Listing(logs, x.inner, x.loop)))

    def _by_rows(self, x: Expr, depth: int) -> Logarithm | None:
        """Any other linear function is read from its matrix, whose zeros differ from row to row."""
        matrix, leaves = log_sums.coefficients(x), log_sums.leaves_of(x)
        if not x.size or not np.diff(matrix.indptr).all():
            return None
        if not x.loop and (kinds := short_sums.by_kind_of_row(matrix, leaves)):
            found = [self._of_terms(part, short_sums.terms_of(part), depth) for _, part in kinds]
            parts = [short_sums.like(one.value, part) for one, (_, part) in zip(found, kinds, strict=True) if one]
            if len(parts) == len(kinds):
                order = np.argsort(np.concatenate([rows for rows, _ in kinds]))
                joined = log_sums.picked(blocks([[one] for one in parts]) if len(parts) > 1 else parts[0], order)
                return Logarithm.of(log_sums.unflattened(joined, x), *[x] * any(one.doubts for one in found if one))
        logs = [short_sums.like(one, leaf) for leaf in leaves if (one := self._sure(leaf, depth))]
        if (matrix.data < 0).any() or len(logs) < len(leaves):
            return None
        return Logarithm.of(log_sums.log_of_combination(matrix, logs, x))


def _is_a_multiple(x: Expr) -> bool:
    """A positive factor stays outside a sum."""
    factor, *_ = factors(x)
    return factor is not None and is_positive(factor)


def _of_normal_chances(x: Expr, terms: Sequence[Factors]) -> Logarithm | None:
    """With −Φ(z) = Φ(−z) − 1, a tail is one term, and an interval is two terms less their weight."""
    offset, weights, ends = as_expr(0), list[Expr](), list[Expr]()
    for term in terms:
        weight = or_one(term.factor)
        if not term.above + term.below:
            offset += weight
        elif not (z := term.single and short_sums.argument_of(term.single, "normcdf")):
            return None
        else:
            offset, weight, z = (offset, weight, z) if is_positive(weight) else (offset + weight, -weight, -z)
            weights, ends = [*weights, weight], [*ends, z]
    if not 0 < len(ends) < 3 or not is_positive(weights[0]) or not is_number(weights[0] - weights[-1], 0):
        return None
    if not is_number(offset + (len(ends) - 1.0) * weights[0], 0):
        return None
    if len(ends) == 1:
        return Logarithm(((1.0, Log.of(weights[0])), (1.0, LogNormalCdf(ends[0]))))
    return Logarithm(((1.0, Log.of(weights[0])), (1.0, _interval(LogNormalInterval, ends, x.shape))), (x,))


def _log_of_hazard(exponent: Expr) -> Expr | None:
    """The z of −exp(z)."""
    hazard, *others = short_sums.terms_of(-exponent)
    if others or not isinstance(hazard.single, Exp) or not is_positive(hazard.factor):
        return None
    z, rate = hazard.single.args[0], or_one(hazard.factor)
    return z if is_number(rate, 1) else z + Log.of(rate)


def _interval(kind: type[LogInterval], ends: Sequence[Expr], shape: Shape) -> Expr:
    return reshape_to(kind(_side_by_side(ends, shape)), shape)


def _side_by_side(parts: Sequence[Expr], shape: Shape) -> Expr:
    """One row for each entry of `shape`, and one column for each part."""
    return blocks([[vec(broadcast_to(one, shape)) for one in parts]])
