"""A tape makes a model's nodes again for other data, if that data passes the guards of a watched compile."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from cvxc.data.table import Table
from cvxc.model.model import Constraint, Model, Step
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.live import Guard, Live, Watch, is_plain
from cvxc.model.walk import post_order

Renewed = Mapping[Expr, Expr]  # Each node that the new data reaches has its successor.


def roots_of(model: Model) -> list[Expr]:
    return [*model.expressions(), *(one.unit for one in model.constraints() if one.unit)]


def renewed(model: Model, new: Renewed) -> Model:
    def of_constraint(one: Constraint) -> Constraint:
        one = one.with_members([new.get(x, x) for x in one.members])
        return replace(one, unit=new[one.unit]) if one.unit and one.unit in new else one

    def of_step(step: Step) -> Step:
        constraints = [of_constraint(one) for one in step.constraints]
        return step if constraints == step.constraints else Step(step.span, step.rule, constraints, step.restricts)

    objective = model.objective
    if objective and objective.expression in new:
        objective = replace(objective, expression=new[objective.expression])
    return Model(model.variables, objective, [of_step(step) for step in model.steps], model.remark)


class Tape:
    def __init__(self, watch: Watch, made: Sequence[Live], guards: Sequence[Guard], roots: Iterable[Expr]) -> None:
        """Every live constant is worked out again, even one that no root holds, since doing so may be an error."""
        self._watch, self._guards = watch, guards
        self._steps: dict[Expr, None] = {}
        for node in post_order([*made, *(one.constant for one in guards), *roots], self._parts):
            if self.is_live(node) or any(part in self._steps for part in self._parts(node)):
                self._steps[node] = None

    def is_live(self, node: Expr) -> bool:
        return isinstance(node, Live) and node.watch is self._watch

    def _parts(self, node: Expr) -> Sequence[Expr]:
        if not isinstance(node, Constant):
            return node.args
        parts = node.derivation, node.source if isinstance(node, Live) and self.is_live(node) else None
        return [part for part in parts if isinstance(part, Expr)]

    def play(self, tables: Mapping[str, Table]) -> Renewed | None:
        """None if a number is not finite, or a guard fails. The tables have the shapes of the watched ones."""
        new: dict[Expr, Expr] = {}
        for node in self._steps:
            if not isinstance(node, Constant):
                new[node] = node.with_args([new.get(arg, arg) for arg in node.args])
                continue
            if isinstance(node, Live) and self.is_live(node):
                if isinstance(node.source, str):
                    values = tables[node.source].values.reshape(node.unwatched.shape)
                else:
                    source = new[node.source]
                    values = source.evaluate([arg.data for arg in source.args if isinstance(arg, Constant)])
                if not is_plain(values):
                    return None
                constant = node.holding(values)
            else:
                constant = copy.copy(node)
            constant.derivation = node.derivation and new.get(node.derivation, node.derivation)
            new[node] = constant
        for old, test, outcome in self._guards:
            if not isinstance(now := new[old], Constant) or now.tested(test) != outcome:
                return None
        return new
