"""A sum of a few probabilities is brought to a form in which the algebra of logarithms can read it."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import reduce

import numpy as np

from cvxc.atoms.exponential import Exp
from cvxc.atoms.linear import flattened
from cvxc.linalg.arrays import Ints, Sparse
from cvxc.model.atom import Entrywise
from cvxc.model.data_functions import Pointwise
from cvxc.model.nodes.expression import Constant, Expr, Sum, Times, as_expr, constant, fold_constants
from cvxc.model.nodes.gather import Rearrangement, broadcast_to
from cvxc.model.nodes.loops import lift
from cvxc.passes.rewrite.log_sums import picked
from cvxc.passes.rewrite.patterns import Factors, or_one, product, same, summands, times

_MOST_TERMS = 8  # The complement of a chance, or a difference of two, has fewer terms and denominators than this.
_LONGEST_SELECTION = 6  # Picking from a matrix in a loop takes four selections, one after the other.


def argument_of(x: Expr, function: str) -> Expr | None:
    return x.args[0] if isinstance(x, Pointwise) and x.called == function else None


def like(x: Expr, other: Expr) -> Expr:
    """x in the other's shape and loop."""
    return lift(broadcast_to(x, other.shape), other.loop)


def selections_inside(x: Expr, length: int = _LONGEST_SELECTION) -> Expr:
    """f(z)[i] as f(z[i]) for an entrywise f, since rows are often picked after the probabilities are defined."""
    if not length or x.is_affine or not isinstance(x, Rearrangement) or len(x.args) > 1:
        return x
    inner = selections_inside(x.args[0], length - 1)
    if not isinstance(inner, Sum | Times | Entrywise | Pointwise) or not x.picks().all():
        return x

    def selected(arg: Expr) -> Expr:
        if isinstance(arg, Constant) and arg.size == 1 and not arg.loop:
            return arg
        part = copy.copy(x.with_args([like(arg, inner)]))
        part.name = None
        return fold_constants(part)

    result = inner.with_args(list(map(selected, inner.args)))
    result.shape, result.loop, result.name = x.shape, x.loop, None
    return result


def _opened(term: Factors, depth: int = _LONGEST_SELECTION) -> list[Factors]:
    """The term as a sum of terms whose factors are not selections."""
    above, below = ([selections_inside(x) for x in side] for side in (term.above, term.below))
    if not depth or (above == term.above and below == term.below):
        return [term]
    whole = times(term.factor, product(above, below))
    return [one for part in summands(whole) for one in _opened(part, depth - 1)]


def terms_of(x: Expr) -> list[Factors]:
    return [one for term in summands(x) for one in _opened(term)]


def over_common_denominator(terms: Sequence[Factors]) -> tuple[list[Factors], list[Expr]]:
    """The numerator's terms, with like ones added up, and the factors of the denominator."""
    fractions = list(map(_without_sigmoid, terms))
    denominators: list[Expr] = []
    for x in (x for term in fractions[:_MOST_TERMS] for x in term.below):
        denominators += [x] * (not any(same(x, other) for other in denominators))
    if len(terms) > _MOST_TERMS or len(denominators) > 2:
        return list(terms), []
    numerator: list[Factors] = []
    for factor, above, below in fractions:
        expanded, left = [Factors(factor, above, [])], list(below)
        for denominator in denominators:
            if (at := next((at for at, x in enumerate(left) if same(x, denominator)), None)) is not None:
                del left[at]
            else:
                expanded = [_times(one, other) for one in expanded for other in terms_of(denominator)]
        for term in expanded:
            _add(numerator, term._replace(below=term.below + left))
    return numerator, denominators


def _without_sigmoid(term: Factors) -> Factors:
    arguments = [argument_of(x, "sigmoid") for x in term.above]
    above = [x for x, z in zip(term.above, arguments, strict=True) if not z]
    return Factors(term.factor, above, term.below + [1 + Exp(-z) for z in arguments if z])


def _times(first: Factors, second: Factors) -> Factors:
    factor = first.factor if second.factor is None else times(first.factor, second.factor)
    return Factors(factor, first.above + second.above, first.below + second.below)


def _add(terms: list[Factors], new: Factors) -> None:
    def are_alike(ours: Sequence[Expr], theirs: Sequence[Expr]) -> bool:
        return len(ours) == len(theirs) and any(all(map(same, ours, order)) for order in (theirs, theirs[::-1]))

    for at, term in enumerate(terms):
        if are_alike(term.above, new.above) and are_alike(term.below, new.below):
            terms[at] = term._replace(factor=or_one(term.factor) + or_one(new.factor))
            return
    terms.append(new)


def by_kind_of_row(matrix: Sparse, leaves: Sequence[Expr]) -> list[tuple[Ints, Expr]] | None:
    """The rows that have the same leaves with the same signs, and the sum that they are, if all rows are short."""
    counts, starts = np.diff(matrix.indptr), np.cumsum([0, *(leaf.size for leaf in leaves)])
    if counts.max() > 3:  # An interval has two ends, and there may be a constant.
        return None
    owners = np.searchsorted(starts, matrix.indices, "right") - 1
    kinds = np.zeros((len(counts), 3))
    places = np.arange(matrix.nnz) - np.repeat(matrix.indptr[:-1], counts)
    kinds[np.repeat(np.arange(len(counts)), counts), places] = (owners + 1) * np.sign(matrix.data)
    distinct, kind_of_row = np.unique(kinds, axis=0, return_inverse=True)
    if len(distinct) > _MOST_TERMS**2:
        return None
    found: list[tuple[Ints, Expr]] = []
    for kind in range(len(distinct)):
        rows, terms = np.flatnonzero(kind_of_row.ravel() == kind), []
        for entries in (matrix.indptr[rows] + place for place in range(counts[rows[0]])):
            weights, owner = matrix.data[entries], owners[entries[0]]
            weight = constant(weights) if np.ptp(weights) or owner == len(leaves) else as_expr(weights[0])
            if owner < len(leaves):
                weight = weight * picked(flattened(leaves[owner]), matrix.indices[entries] - starts[owner])
            terms.append(weight)
        found.append((rows, reduce(Expr.__add__, terms)))
    return found
