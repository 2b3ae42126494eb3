"""The checker's entry: from statements and data to a model that is known to be convex."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile

from cvxc.base.diagnostics import CvxError, Span, listing, warning
from cvxc.data.table import Table
from cvxc.model.convexity import Curvature
from cvxc.model.evaluate import variables_in
from cvxc.model.model import Constraint, Model, Objective
from cvxc.model.nodes.expression import Expr, as_expr
from cvxc.model.walk import post_order
from cvxc.passes import dcp_errors as advice
from cvxc.passes.rewrite.rules import respelt
from cvxc.semantics import names
from cvxc.semantics.statements import Sized, Statements
from cvxc.semantics.symbols import Analysis, Loader, symbol_table
from cvxc.semantics.values import Unsized
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

_MOST_UNROLLED = 10_000  # a loop that is not convex as a whole is tried one iteration at a time, up to this size


@dataclass(frozen=True)
class CheckedModel(Analysis):
    """An analysis whose model is known to be convex."""

    model: Model  # `written` after the rewrite rules, with the same steps and constraints in the same order


class _NotConvex(Exception):
    def __init__(self, error: CvxError, part: Expr) -> None:
        self.error, self.part = error, part


def check(statements: Sequence[Node], data: Mapping[str, Table], load: Loader) -> CheckedModel:
    survey = names.survey(statements, data)
    unrolled: set[Node] = set()
    refusal = None
    while True:
        state = Statements(survey, data, load, unrolled)
        try:
            _run(state, statements)
            return _judged(state)
        except _NotConvex as fault:
            refusal = refusal or fault.error
            loops = {node.loop for node in post_order([fault.part], lambda node: node.args) if node.loop}
            more = {state.written_as[loop] for loop in loops if loop.count <= _MOST_UNROLLED} - unrolled
            if not more:
                raise refusal from None
            unrolled |= more


def _run(state: Statements, statements: Sequence[Node]) -> None:
    _refuse_unused_definitions(state, statements)
    pending, waiting, unsized = deque(statements), list[Node](), None
    while pending:
        statement = pending.popleft()
        try:
            state.run(statement)
            if isinstance(statement, tree.Named) and isinstance(state.values.get(statement.name), Unsized):
                waiting.append(statement)
        except Unsized as error:  # a later statement may still size it
            unsized = unsized or error
            waiting.append(statement)
        except Sized as sized:
            state.inferred = state.values[sized.variable.name] = sized.variable
            state.variables.append(sized.variable)
            state.postponed = [one for one in state.postponed if one not in waiting]
            pending.extendleft([statement, *reversed(waiting)])
    if state.survey.inferred and not state.inferred:
        raise unsized or state.unsized(state.survey.inferred)
    if state.objective and not state.variables:
        supplied = listing(f"`{name}`" for name in state.data if name in state.survey.used)
        hint = (
            f"the data supplies {supplied}; leave the unknown out of it" if supplied else "declare one with `variable`"
        )
        raise CvxError("the model has an objective, but no variable", state.objective.span, help=hint)


def _refuse_unused_definitions(state: Statements, statements: Sequence[Node]) -> None:
    """Among the constraints, `y = A*x` is a slip for `y == A*x`."""
    for statement in dropwhile(lambda statement: not isinstance(statement, tree.SubjectTo), statements):
        if isinstance(statement, tree.Definition) and statement.name not in state.survey.used:
            equality = f"{statement.name} == {statement.children[0].span.brief}"
            hint = f"for an equality, write `{equality}`, and declare `{statement.name}` or supply it as data"
            raise CvxError(f"this defines `{statement.name}`, which nothing uses", statement.span, help=hint)


def _judged(state: Statements) -> CheckedModel:
    written = Model(state.variables, state.objective, state.steps)
    if state.functions:
        local = (one for one in variables_in(written.expressions()) if one.is_local)
        written = replace(written, variables=[*state.variables, *local])
    objective = state.objective
    if objective:
        objective = replace(objective, expression=respelt(objective.expression, objective.needs))
        _require(objective.expression, objective.needs, objective)
    steps = [replace(step, constraints=[_convex(one) for one in step.constraints]) for step in state.steps]
    model = Model(state.variables, objective, steps)
    if state.functions:
        model = replace(
            model, variables=[*state.variables, *(one for one in variables_in(model.expressions()) if one.is_local)]
        )
    outputs = [value for value in state.outputs.values() if isinstance(value, Expr)]
    found: dict[str, Span | None] = {**state.warnings, **dict(advice.warnings(written.expressions(), outputs))}
    symbols = symbol_table(state.survey, state.values, state.data)
    return CheckedModel(
        written=written,
        symbols=symbols,
        variables=tuple(state.variables),
        inferred=state.inferred,
        outputs={name: symbols[name] for name in state.outputs},
        labels=state.labels,
        diagnostics=tuple(warning(text, span) for text, span in found.items()),
        names=state.survey,
        data=state.data,
        load=state.load,
        functions=state.functions,
        postponed=tuple(state.postponed),
        counters=frozenset(state.counters),
        model=model,
    )


def _convex(constraint: Constraint) -> Constraint:
    if all(member.is_affine for member in constraint.members):
        return constraint
    members = [respelt(*pair) for pair in zip(constraint.members, constraint.needs, strict=True)]
    failing = [(x, needs) for x, needs in zip(members, constraint.needs, strict=True) if x.lacks(needs)]
    if failing and constraint.relation in ("<=", ">="):  # products on both sides may be convex only together
        difference = respelt(constraint.members[0] - constraint.members[1], constraint.needs[0])
        if difference.facts.curvature & constraint.needs[0]:
            return constraint.with_members([difference, as_expr(0)])
    constraint = constraint.with_members(members)
    for x, needs in failing:
        _require(x, needs, constraint)
    return constraint


def _require(x: Expr, needs: Curvature, place: Objective | Constraint) -> None:
    if x.lacks(needs):
        raise _NotConvex(*advice.blame(x, needs, place))
