"""Semantic analysis hands over these frozen records: the model as written, and its symbol table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from cvxc.base.diagnostics import Diagnostic, Span
from cvxc.data.options import LoadOptions
from cvxc.data.table import Table
from cvxc.model.convexity import Sign
from cvxc.model.model import Model
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import Shape
from cvxc.model.walk import post_order
from cvxc.semantics.scope.names import Names, UserFunction
from cvxc.semantics.scope.unavailable import Reason, Unavailable, Value
from cvxc.syntax import tree

Kind = Literal["variable", "parameter", "definition", "output"]
Loader = Callable[[str, str, LoadOptions], Table]  # It takes the model's folder, and the path as it is written.


@dataclass(frozen=True)
class Symbol:
    """A name that the file defines or uses. A parameter is any name that data may supply, declared or not."""

    name: str
    kind: Kind
    span: Span  # It covers the statement that defines it, or else its first use.
    value: Value | None  # It is None for `pi` and its like, and for data that nothing had to read.
    depends_on: frozenset[str]  # Its statement uses these names, itself or through the user's functions.

    @property
    def shape(self) -> Shape | None:
        return self.value.shape if isinstance(self.value, Expr) else None

    @property
    def missing_data(self) -> Diagnostic | None:
        """Which parameter has no data, if that is why the symbol has no value."""
        value = self.value
        return value.diagnostic if isinstance(value, Unavailable) and value.reason is Reason.NO_DATA else None


@dataclass(frozen=True)
class Analysis:
    """What a file means with its data, before any rewrite rule."""

    written: Model
    symbols: Mapping[str, Symbol]
    variables: Sequence[Variable]  # These are the user's, without those that are local to a function.
    inferred: Variable | None  # This is the variable, if the file declares none.
    bounded_signs: Mapping[Variable, Sign]  # Constant bounds give these signs to variables.
    outputs: Mapping[str, Symbol]
    labels: Mapping[str, tree.Constraint]
    loops: Mapping[Loop, tree.Node]  # Each loop that is not unrolled was written here.
    counters: frozenset[str]  # The loop indices are printed with these names.
    diagnostics: Sequence[Diagnostic]

    # Evaluation at a solution starts again from the rest.
    names: Names
    data: Mapping[str, Table]
    load: Loader
    functions: Mapping[str, UserFunction]
    postponed: Sequence[tree.Node]  # These statements wait for the solution or for more data.

    @property
    def warnings(self) -> list[str]:
        return [one.summary for one in self.diagnostics if one.severity == "warning"]

    def sources(self, name: str) -> set[str]:
        """A name and all that its value is made from: the transitive closure of `depends_on`."""
        return set(post_order([name], lambda one: list(self.symbols[one].depends_on) if one in self.symbols else ()))

    @cached_property
    def fitted(self) -> set[str]:
        """The names on which the solution rests."""
        return {source for name in self.names.in_problem for source in self.sources(name)}

    def is_taken(self, name: str) -> bool:
        """Whether a printed model must avoid this name for a variable of its own."""
        return name in self.symbols or name in self.data or name in self.labels or name in self.counters


def symbol_table(names: Names, values: Mapping[str, Value], data: Mapping[str, Table]) -> dict[str, Symbol]:
    """Every name, in the order in which it got its value."""
    table = {}
    for name in dict.fromkeys([*values, *names.defined, *names.used]):
        statement, value = names.defined.get(name), values.get(name)
        kind: Kind = "output" if isinstance(statement, tree.Output) else "definition"
        if name in names.parameters:
            kind = "variable" if names.inferred and name == names.inferred.name else "parameter"
        elif isinstance(statement, tree.Declaration):
            kind = "variable"
        depends_on = frozenset(() if name in data else names.depends_on.get(name, ()))  # Data replaces a default.
        table[name] = Symbol(name, kind, (statement or names.used[name]).span, value, depends_on)
    return table
