"""Every function of semantic analysis works in a context, which holds what the statements so far have made."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from cvxc.base.diagnostics import CvxError, Diagnostic, Edit, Span, did_you_mean, locate, respelling, warning
from cvxc.base.memo import Memo
from cvxc.data.table import Table
from cvxc.linalg.arrays import Ints
from cvxc.model.convexity import ANY, Sign
from cvxc.model.model import Objective, Step
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.live import Watch
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.variable import Variable
from cvxc.model.realness import as_real
from cvxc.model.shapes import Axis
from cvxc.semantics.scope import parameters
from cvxc.semantics.scope.names import BUILT_IN_VALUES, Names, UserFunction
from cvxc.semantics.scope.symbols import Loader
from cvxc.semantics.scope.unavailable import Blocked, Reason, Unavailable, Value
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

R = TypeVar("R")
Effect: TypeAlias = Callable[["Context"], object]


@dataclass(frozen=True)
class Scope:
    """What an expression can see from where it stands."""

    functions: Mapping[str, UserFunction]
    local: Mapping[str, Value] = field(default_factory=dict)  # It holds indices, arguments and a small problem's names.
    loop: Loop | None = None
    axis: Axis | None = None  # The word `end` refers to this axis.
    indices: tuple[tuple[str, float | str], ...] = ()  # These belong to the unrolled loops around it.
    in_output: bool = False

    def bind(self, name: str, value: Value) -> Scope:
        return replace(self, local={**self.local, name: value})


class Inference(NamedTuple):
    """A call of `summary`, or without a level, of `covariance`."""

    estimates: Sequence[Expr]
    kind: str  # It is the argument by which the `evidence` was given.
    evidence: Expr
    clusters: Ints | None
    level: float | None


class Differentiation(NamedTuple):
    """A call of `derivative`. The chosen entries are those of the named parameter, or a selection from them."""

    expression: Expr
    name: str
    chosen: Constant
    again: Callable[[Context], Expr]  # It lowers the expression at another point, or with other data.
    refusal: str  # The opening of an error, in the user's own words.


class Point(NamedTuple):
    """A solution, at which every expression is a constant, and so may be sorted, rounded or used as an index."""

    value: Callable[[Expr], Constant]
    of_label: Callable[[str, str], Constant]  # It takes a function such as `dual`, and the label.
    infer: Callable[[Inference], Constant]
    derivative: Callable[[Differentiation], Constant]


@dataclass
class Context:
    # Expressions hold loops, constraints and declarations, and those hold expressions. The recursion is passed in
    # here, so that their modules need not import each other.
    lower: Callable[[Context, Node, Scope], Expr]
    names: Names
    data: Mapping[str, Table]
    load: Loader
    unrolled: Set[Node] = frozenset()  # The convexity of these loops shows only one iteration at a time.
    point: Point | None = None
    memo: Memo = field(default_factory=Memo)
    watch: Watch | None = None

    values: dict[str, Value] = field(default_factory=dict)
    functions: dict[str, UserFunction] = field(default_factory=dict)
    failed_functions: dict[str, Unavailable] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)
    inferred: Variable | None = None
    bounded_signs: dict[Variable, Sign] = field(default_factory=dict)
    objective: Objective | None = None
    steps: list[Step] = field(default_factory=list)
    labels: dict[str, tree.Constraint] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    postponed: list[Node] = field(default_factory=list)
    loops: dict[Loop, Node] = field(default_factory=dict)
    counters: set[str] = field(default_factory=set)
    warnings: dict[str, Diagnostic] = field(default_factory=dict)  # The message is the key, so each is given once.
    sought: dict[tuple[str, str], tuple[str, Span]] = field(default_factory=dict)  # See `filters`.
    operations: int = 0  # This and the next are counted against their limits.
    unknowns: int = 0
    _effects: list[Effect] = field(default_factory=list)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return list(self.warnings.values())

    def warn(self, message: str, span: Span) -> None:
        """An empty message is no warning."""
        if message:
            self._apply(lambda context: context.warnings.setdefault(message, warning(message, span)))

    def warn_of(self, table: Table, span: Span) -> None:
        for message in table.warnings:
            self.warn(message, span)

    def bind(self, name: str, value: Value) -> None:
        self._apply(lambda context: context.values.update({name: value}))

    def note_loop(self, loop: Loop, node: Node) -> None:
        self._apply(lambda context: context.loops.update({loop: node}))

    def note_counter(self, name: str) -> None:
        self._apply(lambda context: context.counters.add(name))

    def note_sign(self, variable: Variable, sign: Sign) -> None:
        def effect(context: Context) -> None:
            context.bounded_signs[variable] = context.bounded_signs.get(variable, ANY) | sign

        self._apply(effect)

    def _apply(self, effect: Effect) -> None:
        """Lowering changes the context only through here, so that `once` can repeat the change without the work."""
        effect(self)
        if self.point is None:
            self._effects.append(effect)

    def remembers(self, scope: Scope) -> bool:
        """Loops, indices and calls are recalled whole, since the parts inside them read more than the file's names."""
        is_inside = scope.local or scope.loop or scope.axis or scope.functions is not self.functions
        return not (is_inside or self.point or self.memo.is_deep)

    def once(
        self, node: Node, scope: Scope, lower: Callable[[], R], args: tuple[Expr, ...] = (), *, looks_up: bool = True
    ) -> R:
        """Lower a node, unless an earlier compile did so from the same `args` and, if it `looks_up`, the same names."""
        if not self.remembers(scope):
            return lower()
        key: tuple[Hashable, ...] = (node, self.inferred, *args)
        if looks_up:
            names = self.memo.recall(node, lambda: self.names.read_by(node))
            key += (*map(self.values.get, names), *map(self.data.get, names))
        start, is_known = len(self._effects), key in self.memo
        result, effects = self.memo.recall(key, lambda: (lower(), self._effects[start:]))
        for effect in effects if is_known else ():
            self._apply(effect)
        return result

    def expression(self, node: Node, scope: Scope) -> Expr:
        return self.lower(self, node, scope)

    def constant(self, node: Node, scope: Scope, what: str, *, may_be_complex: bool = False) -> Constant:
        x = self.expression(node, scope)
        try:
            x = x if may_be_complex else as_real(x)
            return self.value_of(x, f"{what} must be a constant, but this depends on the variables")
        except CvxError as error:
            raise locate(error, node.span) from None

    def value_of(self, x: Expr, message: str) -> Constant:
        """`message` is the error for an expression that has variables, where there is no point."""
        if isinstance(x, Constant):
            return x
        if self.point is None:
            raise Blocked(Reason.NEEDS_POINT, Diagnostic(message))
        return self.point.value(x)

    def given(self, name: str, *, named: bool) -> Constant:
        value = parameters.from_table(self.data[name], name if named else None)
        return self.watch.follow(value, name) if self.watch else value

    def is_value(self, name: str) -> bool:
        return name in self.names.defined or name in self.names.used or name in self.data

    def lookup(self, use: tree.Name, scope: Scope) -> Value:
        name = use.name
        if name in scope.local:
            return scope.local[name]
        statement = self.names.defined.get(name)
        if (value := self.values.get(name)) is not None:
            if isinstance(statement, tree.Output) and not scope.in_output and self.point is None:
                message = f"`{name}` is an output, so the objective and constraints cannot use it"
                return Unavailable(Reason.NEEDS_POINT, Diagnostic(message, use.span))
            return value
        if statement:
            raise CvxError(f"`{name}` is used before its definition, on line {statement.span.line}", use.span)
        if name in self.data:
            table = self.data[name]
            value = self.memo.recall((name, table), lambda: self.given(name, named=True))
            self.bind(name, value)
            self.warn_of(table, use.span)
            return value
        if name in BUILT_IN_VALUES:
            return Constant(np.full((1, 1, 1), BUILT_IN_VALUES[name]), derivation=PrintedOnly(name))
        if self.names.inferred and name == self.names.inferred.name:
            return unsized(use)
        known = [*self.values, *self.data]
        hint, fixes = did_you_mean(name, known), respelling(name, known, use.span)
        raise CvxError(f"`{name}` is not defined", use.span, help=hint, fixes=fixes)


def unsized(use: tree.Name) -> Unavailable:
    hint = f"declare it: `variable {use.name}` for a scalar, or `variable {use.name}(n)` for a vector"
    message = f"`{use.name}` is not defined, and nothing tells its size as a variable"
    fixes = [Edit(f"variable {use.name}{size}", use.span, "line above") for size in ("", "(n)")]
    return Unavailable(Reason.UNSIZED, Diagnostic(message, use.span, help=hint, fixes=fixes))
