"""A comparison of constants is one of numbers, of keys or of dates, by the types of its sides."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from cvxc.atoms.data.tables import dates_in, in_days
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, diagnostic_of, did_you_mean, shorten
from cvxc.data.cells import TRUTHS, looks_numeric
from cvxc.data.keys import NO_KEY, join, spelling
from cvxc.linalg.arrays import Cells, Ints, Mask
from cvxc.model.cells import (
    Retyped,
    holds_labels,
    is_missing,
    numeric,
    real_or_complex,
    require_readable,
    require_usable,
)
from cvxc.model.data_functions import Pointwise
from cvxc.model.nodes.expression import Constant, Expr, densify, fold_constants
from cvxc.model.nodes.text import Level, scalar
from cvxc.model.printing.describe import describe

COMPARISONS: dict[str, Callable[[Cells, Cells], Mask]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


def compare(symbol: str, left: Expr, right: Expr) -> Expr:
    if symbol not in COMPARISONS:
        raise CvxError(f"`{symbol}` can only be a constraint", help="to test data, write `lambda_min(A - B) >= 0`")
    if isinstance(left, Constant) and isinstance(right, Constant):
        if {left.provenance.clock, right.provenance.clock} == {"offset", "local"}:
            hint = 'compare the text itself, as in `t >= "2025-07-01"`, or give the date its offset, such as +02:00'
            raise CvxError("one side counts times with a zone, and the other has no zone", help=hint)
        if symbol in ("==", "!=") and _are_keys(left, right):
            return _of_keys(symbol, left, right)
        if all(side.dtype == object and holds_labels(side.data) for side in (left, right)):
            return _of_dates(symbol, left, right)
    numbers = real_or_complex if symbol in ("==", "!=") else numeric
    return _node(symbol, COMPARISONS[symbol], numbers(left, infinite=True), numbers(right, infinite=True))


def _node(symbol: str, function: Callable[[Cells, Cells], Mask], left: Expr, right: Expr) -> Expr:
    return Pointwise(symbol, function, [left, right], f"{{}} {symbol} {{}}", Level.COMPARISON)


def _are_keys(left: Constant, right: Constant) -> bool:
    """Numbers may meet text that could spell them. Cells of a text column pass for numbers if all are missing."""
    if left.is_complex or right.is_complex or (left.dtype != object and right.dtype != object):
        return False
    if left.dtype == right.dtype:
        return True
    text, numbers = (left, right) if left.dtype == object else (right, left)
    if np.isnan(numbers.entries.astype(float)).all():
        return True
    require_readable(text)
    return any(isinstance(cell, str) and (looks_numeric(cell) or cell in TRUTHS) for cell in set(text.data.flat))


def _codes(left: Constant, right: Constant) -> list[Ints]:
    for side in (left, right):
        require_usable(side)
    sides = [densify(side.data) for side in (left, right)]
    return [
        codes.reshape(side.shape)
        for codes, side in zip(join(*(one.reshape(-1, 1) for one in sides)), sides, strict=True)
    ]


def _of_keys(symbol: str, left: Constant, right: Constant) -> Constant:
    ours, theirs = _codes(left, right)
    node = _node(symbol, COMPARISONS[symbol], left, right)
    limits.ENTRIES.check(node.size)
    is_equal = (ours == theirs) & (ours != NO_KEY)
    result = Constant(is_equal if symbol == "==" else ~is_equal, node.shape, node.loop, node)
    if not any(side.size == 1 and side.data.item() == "?" for side in (left, right)):
        gaps = (is_missing(densify(left.data)) | is_missing(densify(right.data))) & (
            (ours != theirs) | (ours == NO_KEY)
        )
        result.undecided = gaps if gaps.any() else None
    return result


def _of_dates(symbol: str, left: Constant, right: Constant) -> Constant:
    """A date without a zone is on the clock of the time stamps beside it, as it is in pandas."""
    try:
        dates = [dates_in(side, None)[0] for side in (left, right)]
    except CvxError as error:
        cause = diagnostic_of(error)
        raise CvxError(f"text has an order only as dates, but {cause.message}", help=cause.help) from None
    by_clock = not all(moment.tzinfo for found in dates for moment in found.values())
    sides = [in_days(side, found, by_clock=by_clock) for side, found in zip((left, right), dates, strict=True)]
    for side, text in zip(sides, (left, right), strict=True):
        side.derivation = Retyped(text)
    result = fold_constants(_node(symbol, COMPARISONS[symbol], *sides))
    assert isinstance(result, Constant)
    gaps = np.isnan(sides[0].data) | np.isnan(sides[1].data)
    result.undecided = gaps if gaps.any() else None
    return result


def never_held(word: Constant, column: Constant, described: str = "") -> dict[str, str]:
    """For each key that is looked for in a column, a warning if it is not there, and "" if it is."""
    sought, held = _codes(word, column)
    is_held = np.isin(sought, held).ravel()
    verdicts = dict.fromkeys(map(spelling, word.data.ravel()[is_held].tolist()), "")
    for at, cell in enumerate(dict.fromkeys(word.data.ravel()[~is_held & (sought.ravel() != NO_KEY)].tolist())):
        verdicts[spelling(cell)] = f"`{described or describe(column)}` never holds {shorten(scalar(cell))}"
        if not at and isinstance(cell, str):  # Each suggestion reads the whole column.
            hint = did_you_mean(cell, [one for one in dict.fromkeys(column.data.flat) if isinstance(one, str)])
            verdicts[spelling(cell)] += "; " + hint.replace("`", '"') if hint else ""
    return verdicts
