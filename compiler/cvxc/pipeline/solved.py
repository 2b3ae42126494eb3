"""Outputs, and any other expression, at the solution."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from cvxc.base.diagnostics import CvxError, diagnostic_of, locate
from cvxc.data.table import Table, narrowed
from cvxc.linalg.arrays import Array
from cvxc.model.evaluate import NEAR, evaluate
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.partial_minimum import Optimum, never_evaluated
from cvxc.model.walk import post_order
from cvxc.passes.rewrite.rules import respelt
from cvxc.semantics.statements import Statements
from cvxc.semantics.values import Unavailable
from cvxc.syntax import tree
from cvxc.syntax.tree import Node


class Solved(Statements):
    """The checker again, now that the variables have values, and so may be sorted, rounded or used as indices."""

    sees_outputs = True

    def __init__(
        self,
        checked: Statements,
        point: Mapping[Variable, Array],
        dual: Callable[[str], Constant],
        data: Mapping[str, Table],
    ) -> None:
        super().__init__(checked.survey, {**checked.data, **data}, checked.load, set())
        self.values, self.functions, self.outputs = dict(checked.values), checked.functions, dict(checked.outputs)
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

    def results(self) -> tuple[dict[str, Constant], dict[str, CvxError]]:
        """The outputs that have a value, and why each of the others has none."""
        values, failures = {}, {}
        for name, output in self.outputs.items():
            try:
                if isinstance(output, Unavailable):
                    raise output.kept()
                values[name] = self.known(output, "")
            except CvxError as error:
                failures[name] = error.with_traceback(None)
        return values, failures

    def value(self, node: Node) -> Constant:
        self._in_output = True
        return self.known(self.expression(node, self.scope), "")

    def known(self, x: Expr, reason: str) -> Constant:
        if isinstance(x, Constant):
            return x
        for node in post_order([x], lambda node: node.args) if self.functions else ():
            if isinstance(node, Optimum):  # through a definition; its own variables need not be at their best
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
        return Constant(narrowed(value), x.shape, x.loop)

    def dual(self, label: tree.Name) -> Expr:
        if label.name not in self.survey.labels:
            return super().dual(label)
        return self._dual(label.name)
