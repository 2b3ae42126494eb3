"""A quick fix is an edit that a diagnostic carries, fitted into the document's text. Each is tried before it is shown.

It must mend the statement and break nothing else. A formula must also keep the names of what it replaces, since one
that drops a part of the user's model may well compile.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from cvxc.base.diagnostics import CvxError, Diagnostic, Edit, Source, Span, shorten
from cvxc.editor.document import Document, moved_to
from cvxc.semantics.scope.names import free_names
from cvxc.syntax.parse import parse
from cvxc.syntax.tree import Node

_HOLE = re.compile(r"\{(\d+|whole)\}")


class Fix(NamedTuple):
    title: str
    span: Span  # The span lies in the document's own text.
    text: str


def quick_fixes(document: Document, found: Diagnostic) -> list[Fix]:
    fitted = dict.fromkeys(_fitted(document, edit) for edit in found.fixes)
    return [fix for fix in fitted if fix and _mends(document, found, fix)]


def _fitted(document: Document, edit: Edit) -> Fix | None:
    if edit.span is None or (statement := document.statement_at((edit.span.line, edit.span.column))) is None:
        return None
    span, around = moved_to(document.source, edit.span), moved_to(document.source, statement.span)
    if edit.kind == "text":
        return _fix(span, edit.text)
    if edit.kind == "line above":
        line_start = around.start - around.column + 1
        return _fix(Span(document.source, line_start, line_start), edit.text + "\n")
    # A constraint has the same span as its comparison, so the innermost node is the one that has the operands.
    node = {moved_to(document.source, one.span): one for one in statement.descendants()}.get(span)
    if node is None or (text := _filled(edit.text, node)) is None or not _names([node]) <= _names(_parsed(text)):
        return None
    before, after = document.source.text[around.start : span.start], document.source.text[span.end : around.end]
    return _fix(span, _bracketed(before, text, after))


def _fix(span: Span, text: str) -> Fix:
    old = shorten(span.raw, 30)
    title = f"Replace {old} with {text}" if text and old else f"Insert {text}" if text else f"Remove {old}"
    return Fix(shorten(" ".join(title.split()), 100), span, text)


def _filled(formula: str, node: Node) -> str | None:
    """The formula with the node's own text in its holes, or None if the node has too few operands."""
    parts = {"whole": node} | {str(at): child for at, child in enumerate(node.children)}
    if not parts.keys() >= set(_HOLE.findall(formula)):
        return None
    parsable = _HOLE.sub(lambda hole: "x" * len(hole[0]), formula)

    def part(hole: re.Match[str]) -> str:
        return _bracketed(parsable[: hole.start()], parts[hole[1]].span.raw, parsable[hole.end() :])

    return _HOLE.sub(part, formula)


def _bracketed(before: str, text: str, after: str) -> str:
    """The text, in brackets only if an operator beside it would otherwise take a part of it."""

    def stays_whole(candidate: str) -> bool:
        nodes = (node for one in _parsed(before + candidate + after) for node in one.descendants())
        return any(node.span[1:] == (len(before), len(before + candidate)) for node in nodes)

    candidates = [text[1:-1], text] if text.startswith("(") and text.endswith(")") else [text]
    return next(filter(stays_whole, candidates), f"({text})")


def _names(nodes: list[Node]) -> set[str]:
    return {use.name for node in nodes for use in free_names(node)}


def _parsed(text: str) -> list[Node]:
    try:
        return parse(Source(text))
    except CvxError:
        return []


def _mends(document: Document, found: Diagnostic, fix: Fix) -> bool:
    text = document.source.text
    edited = document.edited(text[: fix.span.start] + fix.text + text[fix.span.end :])
    if found in document.syntax_errors:  # The parser may now reach another error, further along the line.
        end = fix.span.start + len(fix.text)
        return len(edited.syntax_errors) < len(document.syntax_errors) or any(
            one.span and one.span.line == fix.span.line and one.span.start > end for one in edited.syntax_errors
        )
    if {use.name for use in edited.undeclared} - {use.name for use in document.undeclared}:
        return False
    before, after = ([one.message for one in version.diagnostics] for version in (document, edited))
    return after.count(found.message) < before.count(found.message) and set(after) <= set(before)
