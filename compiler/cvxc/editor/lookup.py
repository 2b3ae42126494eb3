"""This module finds what stands at a place in a document, and where it is defined."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from cvxc.base.diagnostics import Span
from cvxc.editor.document import Document
from cvxc.semantics.scope.names import OF_LABELS
from cvxc.syntax import tree
from cvxc.syntax.recovery import code_of
from cvxc.syntax.tree import Node

Place = tuple[int, int]  # It is a line and a column, both from 1.
_WORD = re.compile(r"[^\W\dᵀ¹²³⁰⁴-⁹ⁿ](?:[^\Wᵀ¹²³⁰⁴-⁹ⁿ]|[\u0300-\u036f])*")


class Spot(NamedTuple):
    path: Sequence[Node]  # It leads from a statement down to the innermost node.
    word: Span | None  # This is the name or keyword there, if any.


def spot_at(document: Document, place: Place) -> Spot | None:
    if (statement := document.statement_at(place)) is None:
        return None
    source = statement.span.source
    if (
        place[0] > len(source.line_starts)
        or (offset := source.line_starts[place[0] - 1] + place[1] - 1) > statement.span.end
    ):
        return None
    word = next((one for one in words_in(statement.span) if one.start <= offset <= one.end), None)
    is_after = offset == statement.span.end or (word and offset == word.end and source.text[offset] in " \n,;)]")
    offset -= bool(is_after)  # A cursor just after a word means that word.
    path = [statement]
    while inner := next((one for one in path[-1].children if one.span.start <= offset < one.span.end), None):
        path.append(inner)
    return Spot(path, word if word and offset < word.end else None)


def words_in(span: Span) -> list[Span]:
    code = code_of(span.raw)
    return [Span(span.source, span.start + one.start(), span.start + one.end()) for one in _WORD.finditer(code)]


def definition(document: Document, place: Place) -> Span | None:
    if (spot := spot_at(document, place)) is None or spot.word is None:
        return None
    name, node = spot.word.text, spot.path[-1]
    is_label = len(spot.path) > 1 and isinstance(call := spot.path[-2], tree.Call) and call.name in OF_LABELS
    definers: list[Node] = []
    if isinstance(node, tree.Call | tree.Function) and name == node.name:
        definers = [one for one in document.statements if isinstance(one, tree.Function) and one.name == name]
    elif is_label:
        definers = [one for one in document.statements if isinstance(one, tree.Constraint) and one.label == name]
    elif not isinstance(node, tree.Call):
        sized = (size for one in document.statements if isinstance(one, tree.Declaration) for size in one.sizes)
        definers = [
            *filter(None, [local_names(spot.path).get(name), document.names.defined.get(name)]),
            *(size for size in sized if isinstance(size, tree.Name) and size.name == name),
        ]
    return next((word for one in definers for word in words_in(one.span) if word.text == name), None)


def local_names(path: Sequence[Node]) -> dict[str, Node]:
    """The indices, arguments and a small problem's names that are in scope at the path's end, with what binds each."""
    names: dict[str, Node] = {}
    for node in path:
        if isinstance(node, tree.Loop):
            names |= {clause.index: clause for clause in node.clauses if clause.index}
        elif isinstance(node, tree.Function):
            names |= dict.fromkeys(node.formals, node)
            names |= {one.name: one for one in node.children if isinstance(one, tree.Declaration | tree.Definition)}
    return names
