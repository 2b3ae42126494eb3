"""These are the syntax tree's nodes. They compare by identity, since a generated `eq` or `repr` would recurse."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

from cvxc.base.diagnostics import Diagnostic, Span

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def node(cls: type[T]) -> type[T]:
    return dataclass(eq=False, repr=False)(cls)


@node
class Node:
    span: Span
    children: tuple[Node, ...]
    nesting: int = field(default=0, kw_only=True)  # It counts brackets, signs and powers, in and below this node.

    def descendants(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            yield (current := pending.pop())
            pending.extend(reversed(current.children))


# Expressions


@node
class Literal(Node):
    value: float | complex | str


@node
class Name(Node):
    name: str


class End(Node):
    """`end`, inside an index."""


class Everything(Node):
    """A lone `:`, inside an index."""


@node
class Operation(Node):
    """A prefix, postfix or binary operator, in its ASCII spelling."""

    operator: str


@node
class Sum(Node):
    signs: tuple[float, ...]


@node
class Comparison(Node):
    operators: tuple[str, ...]


class Range(Node):
    """first:last, or first:step:last."""


class Index(Node):
    """The indexed value, then its keys."""


@node
class Matrix(Node):
    row_lengths: tuple[int, ...]


@node
class Call(Node):
    name: str
    keywords: tuple[str | None, ...]


@node
class Clause(Node):
    """`index in child`, or `if child` where there is no index."""

    index: str | None


@node
class Loop(Node):
    """A body and then its clauses. `function` combines the items; without one they form a list."""

    function: str | None = None

    @property
    def is_bare(self) -> bool:
        """Whether it follows a constraint, and stands in no brackets."""
        return self.span.start == self.children[0].span.start

    @property
    def clauses(self) -> list[Clause]:
        return [child for child in self.children if isinstance(child, Clause)]


class Membership(Node):
    """The members, then the cone."""


def is_operation(x: Node, *operators: str) -> bool:
    return isinstance(x, Operation) and x.operator in operators


def is_zero(x: Node) -> bool:
    return isinstance(x, Literal) and x.value == 0


# Statements


@node
class Declaration(Node):
    kind: str
    name: str
    sizes: tuple[Node, ...]
    attributes: tuple[Name, ...]
    default: Node | None


@node
class Definition(Node):
    name: str


@node
class Output(Node):
    name: str


@node
class Objective(Node):
    maximize: bool


class SubjectTo(Node):
    pass


@node
class Constraint(Node):
    """Its child is the relation, or a `Loop` over it."""

    label: str | None


@node
class Function(Node):
    """Its children are one expression, or the statements of a small problem."""

    name: str
    formals: tuple[str, ...]
    is_problem: bool


@node
class Broken(Node):
    """Text with a syntax error. Its children are all the words in it, any of which it may define."""

    error: Diagnostic


Named = Declaration | Definition | Output | Function


def declares(statement: Node, kind: str) -> bool:
    return isinstance(statement, Declaration) and statement.kind == kind


def restates(statement: Definition | Output) -> bool:
    """Whether it has the form `r = r`."""
    value = statement.children[0]
    return isinstance(value, Name) and value.name == statement.name
