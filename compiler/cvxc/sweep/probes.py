"""Before a bootstrap or a cross-validation, solves on rearranged rows show whether the rows are independent cases.

Nothing changes when they are shuffled, unless the model pairs them with other data, or reads them in order. What
belongs to single rows grows when they are doubled, and a penalty does not.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping

import numpy as np

from cvxc.atoms.exponential import Exp, Logistic, LogSumExp
from cvxc.base.diagnostics import CvxError, listing
from cvxc.conic.answer import Status
from cvxc.linalg.arrays import Ints
from cvxc.model.addends import addends
from cvxc.model.atom import Reducible
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.walk import post_order
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import NamedArray, in_real_parts

_CHANGED = 1e-3  # Two solves of one problem agree to five digits, even in a point on curved cones.


def matching(result: SolveResult, wanted: Mapping[str, NamedArray]) -> dict[str, NamedArray]:
    """The results of the solve that have the same names, shapes and labels as the `wanted` ones."""
    known = in_real_parts(result.by_name)
    return {name: known[name] for name, like in wanted.items() if name in known and _match(known[name], like)}


def _match(found: NamedArray, like: NamedArray) -> bool:
    labels = ([axis.labels() for axis in one.axes] for one in (found, like))
    return found.values.shape == like.values.shape and found.values.dtype != object and next(labels) == next(labels)


def derangement(count: int) -> Ints:
    """A random cycle, in which nothing stays in its place."""
    order = np.random.default_rng(0).permutation(count)
    return np.roll(order, 1)[np.argsort(order)]


def attempt(whole: SolveResult, solve: Callable[[], SolveResult]) -> SolveResult:
    try:
        return solve()
    except CvxError as error:
        return SolveResult.of_error(whole.compiled, str(error))


def changed_results(rearranged: SolveResult, wanted: Mapping[str, NamedArray]) -> set[str]:
    return wanted.keys() - {name for name, one in matching(rearranged, wanted).items() if _agree(one, wanted[name])}


def free_of_labels(
    whole: SolveResult, solve_on: Callable[[Ints], SolveResult], groups: int, found: Mapping[str, NamedArray]
) -> dict[str, NamedArray] | None:
    """The results that stay when the groups swap their labels, as fixed effects do not; or None if the fit changes."""
    swapped = attempt(whole, lambda: solve_on(derangement(groups)))
    changed = changed_results(swapped, found)
    return (
        None
        if has_another_optimum(whole, swapped)
        else {name: one for name, one in found.items() if name not in changed}
    )


def find_statistics(
    whole: SolveResult, solve_on: Callable[[Ints], SolveResult], drawn: Collection[str], cases: int, count: int
) -> tuple[dict[str, NamedArray], list[str]]:
    """The numerical results that describe the `count` rows as a whole, and warnings. A case is a row or a group."""
    doubled = attempt(whole, lambda: solve_on(np.tile(np.arange(cases), 2)))
    shuffled = attempt(whole, lambda: solve_on(derangement(cases)))
    caveats = _caveats(whole, doubled)
    found = {
        name: one
        for name, one in in_real_parts(whole.by_name).items()
        if one.values.dtype != object and "std_error" not in (one.axes[-1].labels() or () if one.axes else ())
    }
    changed = changed_results(shuffled, found)
    if doubled.has_point:
        found = {name: found[name] for name in matching(doubled, found)}
    else:  # The model fixes its sizes.
        found = {name: one for name, one in found.items() if count not in one.values.shape or name not in changed}
    checked, changed = whole.compiled.checked, changed & found.keys()
    if has_another_optimum(whole, shuffled):
        subject, sources = "the optimum", checked.fitted
    elif (
        changed and not changed & in_real_parts(whole.variables).keys()
    ):  # Variables may also change because the fit is not unique.
        subject, sources = f"`{min(changed)}`", checked.sources(min(changed))
    else:
        return found, caveats
    _refuse_other_rows(whole, sources, drawn, count)
    message = f"{subject} changes when the rows of {listing(f'`{name}`' for name in drawn)} are shuffled"
    if doubled.error:
        hint = "resample all the data that has a row for each case, as parameters whose sizes are names"
        raise CvxError(f"{message}, so they are paired with something that is not drawn", help=hint)
    return found, [f"{message}, but a bootstrap takes them to be independent cases", *caveats]


def _caveats(whole: SolveResult, doubled: SolveResult) -> list[str]:
    """A penalty biases each draw as it does the estimate, and an active bound piles the draws up on itself."""
    if not doubled.has_point:
        return []
    (terms, bounds), (larger_terms, larger_bounds) = (_extents(one) for one in (whole, doubled))
    fixed = [term for (term, size), (_, larger) in zip(terms, larger_terms, strict=False) if size == larger]
    causes = ["a penalty"] * (len(fixed) < len(terms) and any(map(_could_penalise, fixed)))
    lines = {
        line
        for line in whole.compiled.layout.active_lines(whole.require_point()[1])
        if bounds[line] == larger_bounds.get(line)
    }
    causes += [f"an active inequality, on line {listing(map(str, sorted(lines)))}"] * bool(lines)
    if not causes:
        return []
    return [
        f"the model has {listing(causes)}, so the intervals show how the estimate varies, but need not cover the truth"
    ]


def _extents(result: SolveResult) -> tuple[list[tuple[Expr, int]], Counter[int]]:
    """The size of the largest part of each curved term of the objective, and the entries that each line constrains."""
    model, bounds = result.compiled.checked.model, Counter[int]()
    parts = addends(model.objective.expression) if model.objective else ()
    curved = [node for node, weights in parts if not node.is_affine and weights.any()]
    for placed in result.compiled.layout.placed:
        bounds[placed.step.span.line] += placed.constraint.size * (not placed.step.rule)
    return [(term, max(one.size for one in post_order([term], lambda node: node.operands))) for term in curved], bounds


def _could_penalise(term: Expr) -> bool:
    """A logarithm or an exponential of the unknowns alone belongs to a likelihood."""
    return not (isinstance(term, Exp | Logistic | LogSumExp) or (isinstance(term, Reducible) and term.restricts))


def _agree(found: NamedArray, like: NamedArray) -> bool:
    these, those = (np.nan_to_num(one.values.astype(float)) for one in (found, like))
    # A result that is zero but for rounding has no size of its own to be measured by.
    return bool(np.abs(these - those).max(initial=0) <= _CHANGED * np.abs(those).max(initial=_CHANGED))


def has_another_optimum(whole: SolveResult, shuffled: SolveResult) -> bool:
    first, second = whole.answer.verdict, shuffled.answer.verdict
    if shuffled.status is not Status.OPTIMAL or first is None or second is None:
        return bool(shuffled.error) or shuffled.status in (Status.INFEASIBLE, Status.UNBOUNDED)
    doubt = first.shortfall + first.rounding + second.shortfall + second.rounding
    return abs(first.objective - second.objective) > doubt / _CHANGED + _CHANGED**2 * abs(first.objective)


def _refuse_other_rows(whole: SolveResult, sources: Collection[str], drawn: Collection[str], count: int) -> None:
    checked = whole.compiled.checked
    for name, symbol in checked.symbols.items():
        has_the_rows = isinstance(symbol.value, Constant) and symbol.value.shape.rows.size == count
        if has_the_rows and name in sources and checked.sources(name).isdisjoint(drawn):
            hint = f"resample every parameter that has a row for each case: {listing([*drawn, name])}"
            hint = hint if symbol.kind == "parameter" else f"declare it as `parameter {name} = ...`, and {hint}"
            raise CvxError(f"`{name}` has the same rows, and would no longer match them", symbol.span, help=hint)
