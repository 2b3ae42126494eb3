"""This module names the lines and entries of an irreducible infeasible subsystem, which users see as a conflict."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from cvxc.base.diagnostics import Span, listing, printable, shorten
from cvxc.conic.iis import ALWAYS, irreducible_subsystem, least_loosening
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats, Ints
from cvxc.lower.assemble import Layout
from cvxc.model.model import Constraint
from cvxc.pipeline.compile import Compiled

_MOST_SHOWN = 30  # This fills about a screen, and `constraints` has them all.
_WAYS = {"<=": "over", ">=": "short", "==": "off"}


@dataclass(frozen=True)
class ConflictingEntry:
    """An entry has the indices of its constraint's loops, and its position from 1 unless it is a scalar."""

    indices: dict[str, float | str]
    position: tuple[int, ...]
    _words: str = field(repr=False)

    def __str__(self) -> str:
        return self._words


@dataclass(frozen=True)
class ConflictingConstraint:
    """This is a statement with the entries at fault, or a function whose domain is at fault, with none."""

    line: int
    label: str | None
    text: str
    entries: list[ConflictingEntry]
    shortfall: float | None = None  # The conflict ends if each of the entries is loosened by so much, in its own units.
    _way: str = field(default="", repr=False)

    def __str__(self) -> str:
        places = [str(entry) for entry in self.entries if str(entry)]
        if not self.entries:
            remarks = ["its domain"]
        elif len(places) > 1 and not any(entry.indices for entry in self.entries):
            remarks = [f"at entries {listing([place.removeprefix('entry ') for place in places], most=12)}"]
        else:
            remarks = [f"at {listing(places, most=12)}"] if places else []
        if self.shortfall is not None:
            remarks.append(f"{'each ' * (len(self.entries) > 1)}{self.shortfall:.6g} {self._way}")
        remark = f"  ({'; '.join(remarks)})" if remarks else ""
        return printable(f"line {self.line}: {shorten(self.text, 100)}{remark}")


@dataclass(frozen=True)
class Conflict:
    """These constraints cannot hold together. If `minimal`, they can once any one entry is left out."""

    constraints: list[ConflictingConstraint]
    minimal: bool

    def __str__(self) -> str:
        caveat = "" if self.minimal else " (some may not be needed for that)"
        lines = [f"These cannot hold together{caveat}:", *(f"  {one}" for one in self.constraints[:_MOST_SHOWN])]
        if len(self.constraints) > _MOST_SHOWN:
            lines.append(f"  and {len(self.constraints) - _MOST_SHOWN} more")
        return "\n".join(lines)


class _Owner(NamedTuple):
    """Consecutive groups of rows belong to a constraint, which has one for each entry, or to a function's domain."""

    first_group: int
    span: Span
    constraint: Constraint | None


def find_conflict(compiled: Compiled, certificate: Floats | None, run: Run) -> Conflict:
    """Without a certificate, whole numbers are part of the cause."""
    groups, owners = _group_rows(compiled.layout, len(compiled.program.rows))
    listed: dict[Span, ConflictingConstraint] = {}
    whole = []
    if certificate is None:
        from cvxc.classes.integer import conflict, problem

        declared = [one for one in compiled.checked.written.variables if one.is_whole]
        columns = list(map(compiled.layout.columns.of, declared))
        kept, needed, minimal = conflict.needed_groups(problem.structure_of(compiled.lowered), groups, columns, run)
        whole = [declared[at] for at in needed]
    else:
        found = irreducible_subsystem(compiled.program, certificate, groups, run)
        kept, minimal = np.asarray(found.groups), found.minimal
    declarations = {one.span for one in compiled.checked.variables}  # An attribute has no number to loosen.
    loosened: dict[Span, tuple[str, list[int]]] = {}
    for group in kept.tolist():
        first, span, one = owners[bisect.bisect_right(owners, group, key=lambda owner: owner.first_group) - 1]
        statement = listed.setdefault(
            span, ConflictingConstraint(span.line, one.statement.label if one else None, span.text, [])
        )
        if one and (entry := _entry(one, group - first)) not in statement.entries:
            statement.entries.append(entry)
        if one and one.relation in _WAYS and not one.unit and span not in declarations:
            loosened.setdefault(span, (_WAYS[one.relation], []))[1].append(group)
    # The rows of a geometric program are in logarithms, and whole numbers would need a search for each statement.
    if certificate is not None and not compiled.checked.problem_class.is_in_logarithms:
        for span, (way, own) in sorted(loosened.items(), key=lambda item: item[0].start)[:_MOST_SHOWN]:
            shortfall = least_loosening(compiled.program, np.isin(groups, [ALWAYS, *kept]), np.isin(groups, own), run)
            listed[span] = replace(listed[span], shortfall=shortfall, _way=way)

    def needs_own_line(span: Span) -> bool:
        return bool(listed[span].entries) or not any(other is not span and other.holds(span) for other in listed)

    spans = sorted(filter(needs_own_line, listed), key=lambda span: span.start)
    wholeness = [
        ConflictingConstraint(one.span.line, None, f"{one.name} is whole", [ConflictingEntry({}, (), "")])
        for one in whole
        if one.span
    ]
    return Conflict([*wholeness, *(listed[span] for span in spans)], minimal)


def _group_rows(layout: Layout, rows: int) -> tuple[Ints, list[_Owner]]:
    """Give each row a group. A rule's rows are never left out, unless they confine its arguments to a domain."""
    groups, count = np.full(rows, ALWAYS), 0
    owners: list[_Owner] = []
    for span, part in layout.terms:
        owners.append(_Owner(count, span, None))
        groups[part] = count
        count += 1
    domains: dict[int, int] = {}
    for step, one, _, members in layout.placed:
        present = members >= 0
        if step.restricts and step.rule:
            if id(step) not in domains:
                owners.append(_Owner(count, step.span, None))
                domains[id(step)] = count
                count += 1
            groups[members[present]] = domains[id(step)]
        elif step.restricts and len(members):
            entries = one.dims[0] if one.relation == ">>" else one.size
            owners.append(_Owner(count, one.statement.span, one))
            groups[members[present]] = count + np.flatnonzero(present) * entries // len(members)
            count += entries
    return groups, owners


def _entry(one: Constraint, number: int) -> ConflictingEntry:
    """A matrix inequality has one entry for each iteration."""
    entry = number * one.shape.size if one.relation == ">>" else number
    iteration, row, column = map(int, np.unravel_index(entry, one.dims))
    indices = one.indices_at(iteration)
    position: tuple[int, ...] = (row + column + 1,) if one.shape.is_vector else (row + 1, column + 1)
    if one.relation == ">>" or one.shape.is_scalar:
        position = ()
    return ConflictingEntry({name: _plain(value) for name, value in indices}, position, one.place(entry))


def _plain(index: float | str) -> float | str:
    if isinstance(index, str):
        return index
    return int(index) if float(index).is_integer() else float(index)
