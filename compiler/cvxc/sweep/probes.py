"""Before a bootstrap, two solves on rearranged rows show which results are statistics, and whether rows may be drawn.

What belongs to single rows grows when the rows are doubled. Nothing else changes when they are shuffled, unless the
model pairs them with data that is not drawn, or reads them in order.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

import numpy as np

from cvxc.base.diagnostics import CvxError, listing
from cvxc.conic.answer import Status
from cvxc.linalg.arrays import Ints
from cvxc.model.nodes.expression import Constant
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import NamedArray

_CHANGED = 1e-3  # Two solves of one problem agree to five digits, even in a point on curved cones.


def matching(result: SolveResult, wanted: Mapping[str, NamedArray]) -> dict[str, NamedArray]:
    """The results of the solve that have the same names, shapes and labels as the `wanted` ones."""
    known = result.by_name
    return {name: known[name] for name, like in wanted.items() if name in known and _match(known[name], like)}


def _match(found: NamedArray, like: NamedArray) -> bool:
    labels = ([axis.labels() for axis in one.axes] for one in (found, like))
    return found.values.shape == like.values.shape and found.values.dtype != object and next(labels) == next(labels)


def find_statistics(
    whole: SolveResult, solve_on: Callable[[Ints], SolveResult], drawn: Collection[str], shuffle: Ints
) -> tuple[dict[str, NamedArray], list[str]]:
    """The numerical results that describe the rows as a whole, and warnings. `shuffle` lists each row once."""

    def attempt(rows: Ints) -> SolveResult:
        try:
            return solve_on(rows)
        except CvxError as error:
            return SolveResult.of_error(whole.compiled, str(error))

    count = len(shuffle)
    doubled, shuffled = attempt(np.tile(np.arange(count), 2)), attempt(shuffle)
    found = {
        name: one
        for name, one in whole.by_name.items()
        if one.values.dtype != object and "std_error" not in (one.axes[-1].labels() or () if one.axes else ())
    }
    changed = found.keys() - {name for name, one in matching(shuffled, found).items() if _agree(one, found[name])}
    if doubled.has_point:
        found = {name: found[name] for name in matching(doubled, found)}
    else:  # The model fixes its sizes.
        found = {name: one for name, one in found.items() if count not in one.values.shape or name not in changed}
    checked, changed = whole.compiled.checked, changed & found.keys()
    if _has_another_optimum(whole, shuffled):
        subject, sources = "the optimum", checked.fitted
    elif changed and not changed & whole.variables.keys():  # Variables may also change because the fit is not unique.
        subject, sources = f"`{min(changed)}`", checked.sources(min(changed))
    else:
        return found, []
    _refuse_other_rows(whole, sources, drawn, count)
    message = f"{subject} changes when the rows of {listing(f'`{name}`' for name in drawn)} are shuffled"
    if doubled.error:
        hint = "resample all the data that has a row for each case, as parameters whose sizes are names"
        raise CvxError(f"{message}, so they are paired with something that is not drawn", help=hint)
    return found, [f"{message}, but a bootstrap takes them to be independent cases"]


def _agree(found: NamedArray, like: NamedArray) -> bool:
    these, those = (np.nan_to_num(one.values.astype(float)) for one in (found, like))
    # A result that is zero but for rounding has no size of its own to be measured by.
    return bool(np.abs(these - those).max(initial=0) <= _CHANGED * np.abs(those).max(initial=_CHANGED))


def _has_another_optimum(whole: SolveResult, shuffled: SolveResult) -> bool:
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
