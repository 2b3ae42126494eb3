"""A hover tells an expression's shape, sign and curvature, and a function's meaning and rule."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from cvxc.atoms import BUILTINS
from cvxc.base.diagnostics import CvxError, Span, printable, shorten
from cvxc.classes.facts import Facts
from cvxc.editor.document import Document
from cvxc.editor.lookup import Place, local_names, spot_at
from cvxc.editor.stand_ins import FALLING, NEGATIVE, RISING, TYPICAL
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.pipeline.compile import guarded
from cvxc.report.display import number
from cvxc.report.functions import paragraphs
from cvxc.semantics.analyse import resume
from cvxc.semantics.loops import run_loop
from cvxc.semantics.scope.context import Scope
from cvxc.semantics.scope.symbols import Analysis
from cvxc.syntax import tree
from cvxc.syntax.tree import Node


class Paragraph(NamedTuple):
    text: str
    is_code: bool = False


def hover(document: Document, place: Place) -> tuple[Span, list[Paragraph]] | None:
    if (spot := spot_at(document, place)) is None or isinstance(spot.path[0], tree.Broken | tree.SubjectTo):
        return None
    path, node, word = spot.path, spot.path[-1], spot.word.text if spot.word else None
    parts, span = [], node.span
    if isinstance(node, tree.Declaration | tree.Definition | tree.Output):
        path = [*path, tree.Name(node.span, (), node.name)]
    elif isinstance(node, tree.Objective):
        path = [*path, node.children[0]]
    node = path[-1]
    facts = ", ".join(filter(None, [_role(document, path), _facts(document, path)]))
    if facts:
        code = node.name if isinstance(node, tree.Name) else node.span.brief
        parts += [Paragraph(code, is_code=True), Paragraph(facts)]
    if word and word == (node.name if isinstance(node, tree.Call) else getattr(node, "function", None)):
        parts += describe_callee(document, word)
    return (span, parts) if parts else None


def describe_callee(document: Document, name: str) -> list[Paragraph]:
    for one in document.statements:
        if isinstance(one, tree.Function) and one.name == name:
            return [Paragraph(shorten(one.span.raw, 600), is_code=True)]
    return describe_builtin(name) if name in BUILTINS else []


def describe_builtin(name: str) -> list[Paragraph]:
    return [Paragraph(BUILTINS[name].signature, is_code=True), *map(Paragraph, paragraphs(name))]


def _role(document: Document, path: Sequence[Node]) -> str:
    if not isinstance(node := path[-1], tree.Name):
        return ""
    if binder := local_names(path).get(node.name):
        return {tree.Clause: "an index", tree.Function: "an argument"}.get(type(binder), "local to its function")
    if document.names.inferred and document.names.inferred.name == node.name:
        return "the variable"
    if node.name in document.missing.names:
        return "from the data"
    symbol = document.analysis.symbols.get(node.name)
    return {"variable": "a variable", "output": "an output"}.get(symbol.kind, "") if symbol else ""


def _facts(document: Document, path: Sequence[Node]) -> str:
    """Without the data, it is what unlike stand-ins agree on."""
    if x := _value(document.analysis, path):
        shape, sign, curvature = Facts(document.analysis).words(x)
        if isinstance(x, Constant) and x.size == 1:
            return f"{shape}, {number(x.array.item())}"
        return f"{shape}, {sign}, {curvature}"
    missing = document.missing
    if not (used := document.sources(path[0] if local_names(path) else path[-1])) & missing.names:
        return ""
    analyses = [document.on_trial(trial, path[:1]) for trial in (TYPICAL, NEGATIVE, RISING, FALLING)]
    first, second, *_ = values = [_value(one, path) for one in analyses]
    if first is None or second is None:
        return ""
    opinions = zip(*(Facts(one).words(x)[1:] for one, x in zip(analyses, values, strict=True) if x), strict=True)
    doubts = "its sign depends on the data", "its curvature depends on the data"
    words = [said[0] if len(set(said)) == 1 else doubt for said, doubt in zip(opinions, doubts, strict=True)]
    shape = "" if used & missing.shapeless else _shape(document, first, second)
    return ", ".join(filter(None, [shape, *words[isinstance(first, Constant) and words[0] in doubts :]]))


def _shape(document: Document, first: Expr, second: Expr) -> str:
    """A size that differs between the stand-ins is a name, plus or minus a number."""
    sizes, other_sizes = map(document.missing.sizes_in, (TYPICAL, NEGATIVE))

    def named(size: int, other: int) -> str:
        for name in sizes if size != other else ():
            if (gap := size - sizes[name]) == other - other_sizes[name]:
                return f"({name} {'-+'[gap > 0]} {abs(gap)})" if gap else name
        return str(size) if size == other else "?"

    rows, cols = map(named, first.shape.dims, second.shape.dims)
    if first.shape.dims == second.shape.dims:
        return str(first.shape)
    if "1" in (rows, cols):
        return f"a vector of {rows} entries" if cols == "1" else f"a row of {cols} entries"
    return f"a matrix of {rows}×{cols} entries"


def _value(analysis: Analysis, path: Sequence[Node]) -> Expr | None:
    """The last node's value, inside the loops around it. That of an unrolled loop is its first turn's."""
    if isinstance(path[0], tree.Function) or isinstance(path[-1], tree.Constraint | tree.Membership | tree.Clause):
        return None
    if isinstance(node := path[-1], tree.Everything) or (isinstance(node, tree.Loop) and node.is_bare):
        return None
    if isinstance(node, tree.Comparison) and isinstance(path[0], tree.Constraint):
        return None
    loops = [loop for loop, inner in pairwise(path) if isinstance(loop, tree.Loop) and inner is loop.children[0]]

    def inside(scope: Scope, depth: int) -> Expr | None:
        if depth == len(loops):
            return context.expression(node, scope)
        turns = run_loop(context, loops[depth], scope, lambda inner: inside(inner, depth + 1))
        return next((value for _, value in turns if value), None)

    try:
        with guarded():
            context = resume(analysis, None, {})
            return inside(Scope(context.functions, in_output=True), 0)
    except CvxError:
        return None


def render(parts: Sequence[Paragraph], *, as_markdown: bool) -> str:
    def shown(part: Paragraph) -> str:
        if not part.is_code:
            text = printable(part.text).replace("`", "")
            return re.sub(r"[\\*_<>[\]&$~]", r"\\\g<0>", text) if as_markdown else text
        text = printable(part.text.expandtabs(4))
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{fence}cvx\n{text}\n{fence}" if as_markdown else text

    return "\n\n".join(map(shown, parts))
