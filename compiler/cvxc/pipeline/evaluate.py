"""Outputs, and any other expression, at the solution."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, Diagnostic, Source, diagnostic_of, locate, warning
from cvxc.data.table import Table, narrow_to_floats
from cvxc.linalg.arrays import Array
from cvxc.model.evaluate import NEAR, evaluate
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.partial_minimum import PartialOptimum, never_evaluated
from cvxc.model.walk import post_order
from cvxc.passes.rewrite.rules import respelt
from cvxc.pipeline.compile import guarded
from cvxc.pipeline.inputs import Inputs
from cvxc.semantics.names import survey
from cvxc.semantics.statements import Statements
from cvxc.semantics.symbols import Analysis
from cvxc.semantics.values import Absent, Unavailable
from cvxc.syntax import tree
from cvxc.syntax.parse import parse_expression
from cvxc.syntax.tree import Node


class Context(Statements):
    """The checker again, now that the variables have values, and so may be sorted, rounded or used as indices."""

    sees_outputs = True

    def __init__(
        self,
        checked: Analysis,
        point: Mapping[Variable, Array],
        dual: Callable[[str], Constant],
        data: Mapping[str, Table],
    ) -> None:
        super().__init__(checked.names, {**checked.data, **data}, checked.load, set())
        self.values = {name: one.value for name, one in checked.symbols.items() if one.value is not None}
        self.functions, self.outputs = dict(checked.functions), {name: self.values[name] for name in checked.outputs}
        self._point, self._dual = point, dual
        for statement in checked.postponed:
            assert isinstance(statement, tree.Declaration | tree.Definition | tree.Output)
            try:
                self.run(statement)
            except CvxError as error:
                failure = Unavailable(
                    diagnostic_of(error).message, diagnostic_of(error).span, help=diagnostic_of(error).help
                )
                self.values[statement.name] = failure
                if isinstance(statement, tree.Output):
                    self.outputs[statement.name] = failure

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [warning(text, span) for text, span in self.warnings.items()]

    def value(self, node: Node) -> Constant:
        self._in_output = True
        return self.known(self.expression(node, self.scope), "")

    def known(self, x: Expr, reason: str) -> Constant:
        if isinstance(x, Constant):
            return x
        for node in post_order([x], lambda node: node.args) if self.functions else ():
            if isinstance(node, PartialOptimum):  # through a definition; its own variables need not be at their best
                raise locate(never_evaluated(node.called), node.span)
        try:
            (value,) = evaluate([x], self._point, NEAR)
        except CvxError as error:
            try:  # 0*log(0) has a value as entr(0)
                (value,) = evaluate([respelt(x)], self._point, NEAR)
            except CvxError:
                raise error from None
        if value.dtype == float and not x.selects and not np.isfinite(value).all():
            raise CvxError("the result is too large to store as a number", x.span)
        return Constant(narrow_to_floats(value), x.shape, x.loop)

    def dual(self, label: tree.Name) -> Expr:
        if label.name not in self.survey.labels:
            return super().dual(label)
        return self._dual(label.name)


class Outputs(NamedTuple):
    values: dict[str, Constant]
    failures: dict[str, Diagnostic]  # why each of the other outputs has no value
    diagnostics: list[Diagnostic]  # a warning for each failure, unless the output only waits for more data


def at_solution(
    checked: Analysis, point: Mapping[Variable, Array], dual: Callable[[str], Constant], data: Mapping[str, Table]
) -> Context:
    """The context in which the variables have values. `data` may add names, but not replace those of the solve."""
    for name in data:
        if name in checked.symbols and not checked.symbols[name].missing_data:
            raise CvxError(
                f"`{name}` is part of the solved model, so it cannot be replaced",
                help="give the new data another name, or solve again with `with_data`",
            )
    with guarded():
        return Context(checked, point, dual, data)


def evaluate_outputs(context: Context) -> Outputs:
    found = Outputs({}, {}, [])
    with guarded():
        for name, output in context.outputs.items():
            try:
                if isinstance(output, Unavailable):
                    raise output.kept()
                found.values[name] = context.known(output, "")
            except CvxError as error:
                failure = found.failures[name] = diagnostic_of(error)
                if not isinstance(error, Absent):
                    found.diagnostics.append(
                        warning(f"the output `{name}` has no value: {failure.message}", failure.span)
                    )
    return found


def evaluate_expression(context: Context, text: str) -> Constant:
    with guarded():
        return context.value(parse_expression(Source(text)))


def evaluate_constant(source: Source) -> Constant:
    """The value of an expression that stands by itself, with no model and no data."""
    with guarded():
        node = parse_expression(source)
        state = Statements(survey([node], ()), {}, Inputs(source, {}).load, set())
        return state.constant(node, state.scope, "this")
