"""Why a status is not `optimal`, in the user's own lines and names."""

from __future__ import annotations

import numpy as np

from cvxc.base.diagnostics import Span, listing
from cvxc.conic.answer import Answer, Status
from cvxc.linalg.arrays import Array
from cvxc.pipeline.assemble import Layout
from cvxc.pipeline.compile import Compiled


def explanation(compiled: Compiled, answer: Answer) -> str:
    status, verdict = answer.status, answer.verdict
    if status is Status.OPTIMAL:
        return ""
    if status is Status.INFEASIBLE:
        return "No point meets all the constraints."
    if answer.direction is not None:
        moving = _escaping(compiled, answer.direction)
        if status is Status.UNBOUNDED:
            return f"The objective improves without limit, and the constraints keep holding, as {moving}."
        if verdict is not None:
            return (
                f"The optimum is not attained: the objective keeps improving as {moving}. The point shown is one on "
                "the way. A bound or a penalty on what moves would give it an optimum."
            )
        return f"The objective would improve without limit as {moving}, but no feasible point was found or ruled out."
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


def _escaping(compiled: Compiled, direction: Array) -> str:
    moves = []
    for variable in compiled.checked.model.variables:
        steps = compiled.layout.columns.entries(variable, direction)[0]
        entries = np.argwhere(steps)
        if len(entries) > 3:
            moves.append(f"`{variable.name}` moves off along a line")
        else:
            moves += [
                f"`{variable.name}{variable.shape.entry(i, j)}` {'grows' if steps[i, j] > 0 else 'falls'}"
                for i, j in entries
            ]
    return listing(moves) or "the variables move off"


def _source_of(layout: Layout, row: int) -> tuple[Span, str]:
    """The statement behind a row, and the row's place in it."""
    for placed in layout.placed:
        one, found = placed.constraint, np.flatnonzero(placed.rows == row)
        if len(found):
            entry = int(found[0]) * one.size // len(placed.rows)
            return one.statement.span, "" if placed.step.rule else one.place(entry)
    return next(span for span, rows in layout.terms if rows.start <= row < rows.stop), ""
