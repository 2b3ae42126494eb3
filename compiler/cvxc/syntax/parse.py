"""The parser turns text into statements, by lark's LALR(1) method over `grammar/cvx.lark`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

from lark import Lark, Transformer, UnexpectedCharacters, UnexpectedToken

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Edit, Source, Span
from cvxc.syntax import errors, tree
from cvxc.syntax.lines import Word, statements, word
from cvxc.syntax.tree import Node

N = TypeVar("N", bound=Node)
Parts = list[Any]  # A rule matches words, nodes, and None for each absent option.


def parse(source: Source, start: int = 0, stop: int | None = None) -> list[Node]:
    """The statements of the text, or of that part of it. Raises the first error."""
    limits.SOURCE.check(len(source.text.encode(errors="replace")), subject=source.name)
    # `lexer_thread` is not documented, so pyproject.toml bounds lark's version. `Lark.lex` builds a lexer at each call.
    state: Any = _parser().parse_interactive(" " * start + source.text[start:stop])
    opened: list[Word] = []
    try:
        for statement in statements(state.lexer_thread.lex(state.parser_state), source):
            end = statement[-1].span.end
            statement.append(word("_STOP", "", Span(source, end, end)))
            opened = statement if statement[0].type == "FUNCTION" else opened
            for at, current in enumerate(statement):
                try:
                    state.feed_token(current)
                except UnexpectedToken:
                    raise errors.unexpected(statement, at, state.accepts()) from None
        groups = state.feed_eof()
    except UnexpectedCharacters as error:
        raise errors.stray_character(source, error.pos_in_stream or 0) from None
    except UnexpectedToken:
        raise CvxError("this function has no `end`", opened[0].span.to(opened[1].span)) from None
    return _flatten(groups)


def parse_expression(source: Source) -> Node:
    parsed = parse(source)
    if len(parsed) != 1 or not isinstance(parsed[0], tree.Constraint) or parsed[0].label:
        raise CvxError("expected one expression", parsed[-1].span if parsed else None)
    node = parsed[0].children[0]
    if isinstance(node, tree.Membership) or (isinstance(node, tree.Loop) and node.is_bare):
        raise CvxError("expected an expression, but this is a constraint", node.span)
    return node


def grammar(**options: Any) -> Lark:
    text = files("cvxc.grammar").joinpath("cvx.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", postlex=_KeepNewlines(), **options)


@cache
def _parser() -> Lark:
    return grammar(transformer=_Nodes())


class _KeepNewlines:
    """Tells lark to lex the terminal that `lines.py` reads and no rule uses."""

    always_accept = ("NEWLINE",)

    def process(self, stream: Any) -> Any:
        return stream


def _nodes(parts: Parts) -> tuple[Node, ...]:
    return tuple(part for part in parts if isinstance(part, Node))


def _flatten(groups: Parts) -> list[Node]:
    return [statement for group in groups for statement in (group if isinstance(group, list) else [group])]


def _make(kind: type[N], parts: Parts, *fields: Any, nests: bool = False, children: Sequence[Node] | None = None) -> N:
    """A node that spans the parts. Its children are the nodes among them, unless given."""
    children = _nodes(parts) if children is None else tuple(children)
    span = parts[0].span.to(parts[-1].span)
    nesting = max([child.nesting for child in children], default=0) + nests
    limits.NESTING.check(nesting, span)
    made = kind(span, children, *fields)
    made.nesting = nesting
    return made


class _Nodes(Transformer[Word, Any]):
    """One method for each rule of the grammar. lark calls them as it parses, so no tree is ever recursed."""

    def start(self, parts: Parts) -> Parts:
        return parts

    sizes = attributes = formals = row = argument = start

    def declarations(self, parts: Parts) -> list[Node]:
        declared = [part for part in parts if isinstance(part, tree.Declaration)]
        for declaration in declared:
            declaration.kind = parts[0].removesuffix("s")
        for special in ([one for one in declared if one.attributes], [one for one in declared if one.default]):
            if 0 < len(special) < len(declared):
                raise errors.doubtful_declaration(declared, special[0])
        return list(declared)

    def declared(self, parts: Parts) -> Node:
        name, sizes, attributes, _, default = parts
        written = [name, *(sizes or ()), *attributes, *([default] if default else ())]
        names = tuple(tree.Name(one.span, (), str(one)) for one in attributes)
        return _make(tree.Declaration, written, "", str(name), _nodes(sizes or []), names, default)

    def definition(self, parts: Parts) -> Node:
        return _make(tree.Definition, parts, str(parts[0]))

    def objective(self, parts: Parts) -> Node:
        return _make(tree.Objective, parts, parts[0].lower().startswith("max"))

    def subject_to(self, parts: Parts) -> Node:
        return _make(tree.SubjectTo, parts)

    def constraint(self, parts: Parts) -> Node:
        label, relation, clauses = parts
        body = _make(tree.Loop, [relation, *clauses]) if clauses else relation
        return _make(tree.Constraint, [label, body] if label else [body], label and str(label))

    def membership(self, parts: Parts) -> Node:
        return _make(tree.Membership, parts)

    def output(self, parts: Parts) -> Node:
        return _make(tree.Output, parts, str(parts[1]))

    def formula(self, parts: Parts, is_problem: bool = False) -> Node:
        formals = [part for part in parts[2] if part.type == "NAME"]
        if repeat_roots := [name for at, name in enumerate(formals) if name in formals[:at]]:
            raise CvxError(f"two arguments are called `{repeat_roots[0]}`", repeat_roots[0].span)
        body = _nodes(_flatten(parts[3:]))
        return _make(tree.Function, parts, str(parts[1]), tuple(map(str, formals)), is_problem, children=body)

    def small_problem(self, parts: Parts) -> Node:
        return self.formula(parts, is_problem=True)

    def loop(self, parts: Parts) -> tuple[Node, ...]:
        return _nodes(parts)

    def range_clause(self, parts: Parts) -> Node:
        return _make(tree.Clause, parts, str(parts[0]))

    def filter_clause(self, parts: Parts) -> Node:
        return _make(tree.Clause, parts, None)

    def binary(self, parts: Parts) -> Node:
        operator = parts[1].replace("**", "^")
        return _make(tree.Operation, parts, operator, nests=operator.endswith("^"))

    def prefix(self, parts: Parts) -> Node:
        return _make(tree.Operation, parts, str(parts[0]), nests=True)

    def transpose(self, parts: Parts) -> Node:
        return _make(tree.Operation, parts, str(parts[1]))

    def comparison(self, parts: Parts) -> Node:
        return _make(tree.Comparison, parts, tuple(map(str, parts[1::2])))

    def range(self, parts: Parts) -> Node:
        return _make(tree.Range, parts)

    def sum(self, parts: Parts) -> Node:
        return _make(tree.Sum, parts, (1.0, *(-1.0 if sign == "-" else 1.0 for sign in parts[1::2])))

    def index(self, parts: Parts) -> Node:
        return _make(tree.Index, parts)

    def everything(self, parts: Parts) -> Node:
        return tree.Everything(parts[0].span, ())

    def end(self, parts: Parts) -> Node:
        return tree.End(parts[0].span, ())

    def name(self, parts: Parts) -> Node:
        return tree.Name(parts[0].span, (), str(parts[0]))

    def number(self, parts: Parts) -> Node:
        if math.isinf(value := float(parts[0].rstrip("ij"))):
            raise CvxError("this number is too large to store", parts[0].span)
        return tree.Literal(parts[0].span, (), value * 1j if parts[0][-1] in "ij" else value)

    def text(self, parts: Parts) -> Node:
        return tree.Literal(parts[0].span, (), parts[0][1:-1].replace('""', '"'))

    def brackets(self, parts: Parts) -> Node:
        inner: Node = parts[1]
        inner.span, inner.nesting = parts[0].span.to(parts[2].span), inner.nesting + 1
        return inner

    def matrix(self, parts: Parts) -> Node:
        rows = [_nodes(row) for row in parts[1::2]]
        entries = [entry for row in rows for entry in row]
        inner = [entry for entry in entries if isinstance(entry, tree.Matrix) and len(entry.row_lengths) == 1]
        node = _make(tree.Matrix, parts, tuple(map(len, rows)), nests=True, children=entries)
        if len(rows) == 1 and len(inner) == len(entries) > 1:
            meant = "[{}]".format("; ".join(", ".join(entry.span.text for entry in row.children) for row in inner))
            message = "`,` joins side by side, so these are not rows"
            raise CvxError(message, node.span, help=f"write `{meant}`", fixes=[Edit(meant, node.span)])
        return node

    def listing(self, parts: Parts) -> Node:
        return _make(tree.Loop, parts, nests=True, children=[parts[1], *parts[2]])

    def call(self, parts: Parts) -> Node:
        arguments = [part for part in parts if isinstance(part, list)]
        keywords = tuple(str(argument[0]) if len(argument) > 1 else None for argument in arguments)
        values = [argument[-1] for argument in arguments]
        return _make(tree.Call, parts, str(parts[0]), keywords, nests=True, children=values)

    def call_over_loop(self, parts: Parts) -> Node:
        return _make(tree.Loop, parts, str(parts[0]), nests=True, children=[parts[2], *parts[3]])
