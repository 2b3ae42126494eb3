"""Why a status is not `optimal`, in the user's own lines and names."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxc.arrays import Array
from cvxc.assemble import Layout, Placed
from cvxc.compiled import Compiled
from cvxc.conic import conflict as conic
from cvxc.conic.run import Run
from cvxc.conic.solve import Answer, Status
from cvxc.errors import Span, listing, printable, shorten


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
                "the way. With logistic regression this means that the classes can be separated; add a penalty."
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
        amount = f" by {verdict.violation:.1e} of its size" if verdict.violation > verdict.tolerance else ""
        return f"{opening} The best point breaks `{span.brief}` (line {span.line}{place and f', {place}'}){amount}."
    if verdict.error <= verdict.tolerance:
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


def _entry(placed: Placed, row: int) -> int:
    """The entry of a constraint that its row number `row` belongs to."""
    return row * placed.constraint.size // len(placed.rows)


def _source_of(layout: Layout, row: int) -> tuple[Span, str]:
    for placed in layout.placed:
        if len(at := np.flatnonzero(placed.rows == row)):
            return placed.constraint.origin.span, "" if placed.step.rule else placed.constraint.place(
                _entry(placed, int(at[0]))
            )
    return next(span for span, rows in layout.terms if rows.start <= row < rows.stop), ""


@dataclass(frozen=True)
class ConflictingConstraint:
    """Each of `entries` is a part at fault: its loop indices, and its position from 1 unless it is a scalar."""

    line: int
    label: str | None
    text: str
    entries: list[ConflictingEntry]

    def __str__(self) -> str:
        places = listing(filter(None, map(str, self.entries)), "and", most=12)
        return printable(f"line {self.line}: {shorten(self.text, 100)}{places and f'  (at {places})'}")


@dataclass(frozen=True)
class ConflictingEntry:
    indices: dict[str, float | str]
    position: tuple[int, ...]
    _words: str = ""

    def __str__(self) -> str:
        return self._words


@dataclass(frozen=True)
class Conflict:
    """Constraints that cannot hold together. If `minimal`, they can once any one entry is left out."""

    constraints: list[ConflictingConstraint]
    minimal: bool

    def __str__(self) -> str:
        heading = "These cannot hold together" + ("" if self.minimal else " (some may not be needed for that)")
        shown = [f"  {one}" for one in self.constraints[:30]] + [f"  and {len(self.constraints) - 30} more"] * (
            len(self.constraints) > 30
        )
        return "\n".join([f"{heading}:", *shown])


def find_conflict(compiled: Compiled, certificate: Array, run: Run) -> Conflict:
    """The user's constraints are left out entry by entry, and a function's domain as a whole."""
    layout, groups = compiled.layout, np.full(compiled.program.rows, conic.ALWAYS)
    owners: list[tuple[int, Span, Placed | None]] = []  # with the number of each one's first group
    count, domains = 0, dict[int, int]()
    for span, rows in layout.terms:
        owners.append((count, span, None))
        groups[rows], count = count, count + 1
    for placed in layout.placed:
        rows, step = placed.rows, placed.step
        if step.restricts and step.rule:
            if id(step) not in domains:
                owners.append((count, step.span, None))
                domains[id(step)], count = count, count + 1
            groups[rows[rows >= 0]] = domains[id(step)]
        elif step.restricts:
            width = (
                len(rows) // placed.constraint.dims[0]
                if placed.constraint.relation == ">>"
                else len(rows) // max(1, placed.constraint.size)
            )
            owners.append((count, placed.constraint.origin.span, placed))
            groups[rows[rows >= 0]], count = (
                (count + np.arange(len(rows)) // max(1, width))[rows >= 0],
                count + len(rows),
            )
    found = conic.conflict(compiled.program, certificate, groups, run)
    firsts, by_span = [first for first, _, _ in owners], dict[Span, ConflictingConstraint]()
    for group in found.groups:
        first, span, owner = owners[int(np.searchsorted(firsts, group, "right")) - 1]
        label = owner and owner.constraint.origin.label
        entries = by_span.setdefault(span, ConflictingConstraint(span.line, label, span.text, [])).entries
        if owner and (entry := _conflicting_entry(owner, group - first)) not in entries:
            entries.append(entry)
    # A function inside a listed constraint needs no line of its own.
    spans = [
        span
        for span, one in by_span.items()
        if one.entries or not any(other is not span and other.holds(span) for other in by_span)
    ]
    return Conflict([by_span[span] for span in sorted(spans, key=lambda span: span.start)], found.minimal)


def _conflicting_entry(placed: Placed, number: int) -> ConflictingEntry:
    one = placed.constraint
    entry = number * one.shape.size if one.relation == ">>" else number
    turn, row, column = map(int, np.unravel_index(entry, one.dims))
    indices = {
        **dict(one.origin.indices),
        **{name: values[turn : turn + 1].tolist()[0] for name, values in one.indices},
    }
    indices = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in indices.items()
    }
    position = (
        ()
        if one.relation == ">>" or one.shape.is_scalar
        else (row + column + 1,)
        if one.shape.is_vector
        else (row + 1, column + 1)
    )
    return ConflictingEntry(indices, position, one.place(entry))
