"""A loop's clauses become the limits of a sum, or the ranges that follow a constraint."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from cvxc.report.latex.formula import (
    BREAK,
    Formula,
    Level,
    Reach,
    added,
    bracketed,
    joined,
    scripted,
    under_operator,
)
from cvxc.report.latex.spelling import number, spelt

_DECIMAL = re.compile(r"-?[0-9.]+")


class Clause(NamedTuple):
    counter: Formula | None  # A filter has none.
    parts: Sequence[Formula]  # These are a condition, a set, or the two or three parts of a range.

    @property
    def text(self) -> str:
        if self.counter is None:
            return self.parts[0].whole().text
        if len(self.parts) == 1:
            return rf"{self.counter.text} \in {self.parts[0].at(Level.SUM).whole().text}"
        return f"{self.counter.text} = {progression(self.parts).text}"


def progression(parts: Sequence[Formula]) -> Formula:
    """first, ..., last, with the second member too if there is a step."""
    first, *step, last = (part.at(Level.SUM).whole() for part in parts)
    return joined([first, *(_advanced(first, one) for one in step), Formula(r"\ldots"), last])


def _advanced(first: Formula, step: Formula) -> Formula:
    if _DECIMAL.fullmatch(first.text) and _DECIMAL.fullmatch(step.text):
        return number(float(first.text) + float(step.text))
    if step.is_negative and step.level > Level.SUM:
        return added([first, step._replace(text=step.text[1:])], [1, -1]).whole()
    return added([first, step], [1, 1]).whole()


def quantified(relation: Formula, clauses: Sequence[Clause]) -> Formula:
    text = relation.text
    for at, clause in enumerate(clauses):
        gap = r"\quad" if at == 0 else r"\;"
        text += rf",{BREAK}{gap} {clause.text}" if clause.counter else rf"{BREAK}\; \text{{if }} {clause.text}"
    return Formula(text, Level.OR)


def combined(function: str | None, body: Formula, clauses: Sequence[Clause]) -> Formula:
    if function == "sum":
        return under_operator(" ".join(map(_summation, _by_index(clauses))), body, Reach.FACTORS)
    if function is None:
        return scripted(bracketed(body, r"\lbrack", r"\rbrack"), "_", Formula(_stacked(clauses)))
    name = "\\" + function if function in ("max", "min") else rf"\mathop{{{spelt(function, 'mathrm')}}}\limits"
    return under_operator(f"{name}_{{{_stacked(clauses)}}}", body, Reach.TERMS)


def _by_index(clauses: Sequence[Clause]) -> list[list[Clause]]:
    """Each index with the filters that follow it."""
    groups: list[list[Clause]] = []
    for clause in clauses:
        if clause.counter:
            groups.append([])
        groups[-1].append(clause)
    return groups


def _summation(clauses: Sequence[Clause]) -> str:
    (counter, parts), *filters = clauses
    if counter is None or len(parts) != 2:
        return rf"\sum_{{{_stacked(clauses)}}}"
    first, last = (part.at(Level.SUM).whole().text for part in parts)
    start = Clause(None, [Formula(f"{counter.text} = {first}")])
    return rf"\sum_{{{_stacked([start, *filters])}}}^{{{last}}}"


def _stacked(clauses: Sequence[Clause]) -> str:
    lines = r" \\ ".join(clause.text for clause in clauses)
    return lines if len(clauses) == 1 else rf"\substack{{{lines}}}"
