"""Why a status is not `optimal`, in the user's own lines and names."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.base.diagnostics import Span, listing
from cvxc.conic.answer import Answer, Status
from cvxc.conic.verify.cancellation import Cancellation
from cvxc.linalg.arrays import Floats
from cvxc.lower.assemble import Layout
from cvxc.model.printing.entries import unknown_names
from cvxc.pipeline.compile import Compiled, guarded


def explanation(compiled: Compiled, answer: Answer) -> str:
    status, verdict = answer.status, answer.verdict
    if status is Status.OPTIMAL or answer.cause:
        return answer.cause
    if status is Status.INFEASIBLE:
        return "No point meets all the constraints."
    if answer.direction is not None:
        moving = _escaping(compiled, answer.direction)
        if status is Status.UNBOUNDED:
            return f"The objective improves without limit, and the constraints keep holding, as {moving}."
        if verdict is not None:
            return (
                f"The optimum is not attained: the objective keeps improving as {moving}. The point shown is one on "
                f"the way.{_separation(compiled, answer.direction)} A bound or a penalty on what moves would give it "
                "an optimum."
            )
        return f"The objective would improve without limit as {moving}, but no feasible point was found or ruled out."
    if answer.cancellation:
        return f"Rounding leaves too few digits for a verdict. {_cause(compiled, answer.cancellation)}"
    opening = (
        "A limit stopped the solve before an answer was verified."
        if status is Status.STOPPED
        else "No answer passed the check."
    )
    if verdict is None:
        return f"{opening} The solver gave no point."
    if verdict.worst_row is not None:
        span, place = _source_of(compiled.layout, verdict.worst_row)
        amount = f" by {verdict.violation:.1e} of its size"
        return f"{opening} The best point breaks `{span.brief}` (line {span.line}{place and f', {place}'}){amount}."
    if verdict.violation >= 1:
        return f"{opening} The best point lies on the edge of a function's domain, where the model has no value."
    if verdict.is_solution:
        return (
            f"{opening} The best point solves the cone program, but the model itself has another value there, or none."
        )
    measures = (
        f"its relative gap is {verdict.gap:.1e}, and its optimality conditions are off by {verdict.stationarity:.1e}"
    )
    is_far = verdict.gap > 1e-3 and status is not Status.STOPPED
    doubt = " The optimum seems not to be attained, or the objective has no bound." if is_far else ""
    return f"{opening} The best point meets the constraints, but {measures}.{doubt}"


def rounding_warnings(compiled: Compiled, answer: Answer) -> list[str]:
    if answer.status is not Status.OPTIMAL or (found := answer.cancellation) is None:
        return []
    cause = _cause(compiled, found)
    return [f"Rounding may change values computed from this answer by {found.error:.0e} of their size. {cause}"]


def uniqueness_warnings(compiled: Compiled, answer: Answer) -> list[str]:
    if answer.flat is None or not answer.flat.any():
        return []
    names = [f"`{name}`" for name in np.array(unknown_names(compiled.layout.columns))[answer.flat]]
    if len(names) == 1:
        return [f"the fit is not unique: {names[0]} changes nothing, as a column of zeros would, so leave it out"]
    cure = "leave one out, as `encode` does a level, or add a penalty"
    return [f"the fit is not unique: {listing(names, most=12)} have collinear columns; {cure}"]


def _cause(compiled: Compiled, cancellation: Cancellation) -> str:
    chosen = np.bincount(cancellation.columns, minlength=compiled.program.columns).astype(float)
    names = [name for name, _ in _entries(compiled, chosen)]
    if len(names) < 2:
        return "Large numbers in the model nearly cancel: centre and scale the data, so that they are of ordinary size."
    return (
        f"The columns of data that multiply {listing(names)} are nearly dependent: centre and scale what they are "
        "made from, as in `t - mean(t)` before taking powers of `t`."
    )


def _escaping(compiled: Compiled, direction: Floats) -> str:
    with guarded():
        steps = _entries(compiled, compiled.lowered.direction(direction))
    moves = [f"{name} {'grows' if step > 0 else 'falls'}" for name, step in steps]
    return listing(moves) or "the variables move off"


def _separation(compiled: Compiled, direction: Floats) -> str:
    """In a likelihood, the cause is always the same, and statisticians have a name for it."""
    for function, block, _ in compiled.program.rows.smooth_terms():
        is_fit = len(block.b) > len(block.A.used_columns) and compiled.checked.problem_class.may_be_likelihood
        if is_fit and function.is_asymptotic and function.slopes[0] == 0 and (block.A @ direction).any():
            return (
                " If this is a likelihood, the data are separated: those coefficients predict some outcomes perfectly."
            )
    return ""


def _entries(compiled: Compiled, vector: Floats) -> Iterator[tuple[str, float]]:
    """The user's own entries that are not zero in a vector over the program's columns, with their values."""
    for variable in compiled.checked.written.variables:
        values = compiled.layout.columns.entries(compiled.checked.problem_class.stand_in(variable), vector)[0]
        for form, part in (
            (("real({})", values.real), ("imag({})", values.imag)) if variable.is_complex else (("{}", values),)
        ):
            for i, j in np.argwhere(part):
                yield f"`{form.format(variable.name + variable.shape.entry(i, j))}`", float(part[i, j])


def _source_of(layout: Layout, row: int) -> tuple[Span, str]:
    """The statement behind a row, and the row's place in it."""
    for placed in layout.placed:
        one, found = placed.constraint, np.flatnonzero(placed.rows == row)
        if len(found):
            entry = int(found[0]) * one.size // len(placed.rows)
            return one.statement.span, "" if placed.step.rule else one.place(entry)
    return next(span for span, rows in layout.terms if rows.start <= row < rows.stop), ""
