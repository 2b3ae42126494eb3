"""Each statement of a file adds to the context: a name, a function, the objective or some constraints."""

from __future__ import annotations

import copy
from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

from cvxc.atoms import BUILTINS
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Diagnostic, locate
from cvxc.model.model import Step
from cvxc.model.nodes.expression import Expr
from cvxc.semantics.constraints import lower_constraint, lower_objective
from cvxc.semantics.declarations import lower_parameter, lower_variable, withhold_sizes
from cvxc.semantics.scope.context import Context, Scope
from cvxc.semantics.scope.names import UserFunction, free_names, measure
from cvxc.semantics.scope.unavailable import Blocked, Reason, Unavailable
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

S = TypeVar("S", bound=Node)
R = TypeVar("R")


def run_statement(context: Context, statement: Node) -> None:
    if context.functions and not isinstance(statement, tree.Function):
        context.operations += measure(statement, context.functions)[1]
        limits.OPERATIONS.check(context.operations, statement.span, "the model")
    scope = Scope(context.functions, in_output=isinstance(statement, tree.Output))
    try:
        match statement:
            case tree.Declaration(kind="variable"):
                variable = context.values[statement.name] = _lower(lower_variable, context, statement, scope)
                context.variables.append(variable)
                context.unknowns += variable.size
                limits.VARIABLES.check(context.unknowns, subject="the model")
            case tree.Declaration() | tree.Definition() | tree.Output():
                _bind(context, statement, scope)
            case tree.Function():
                _define_function(context, statement, scope)
            case tree.Objective():
                if context.objective:
                    raise CvxError(f"there is already an objective, on line {context.objective.span.line}")
                context.objective = _lower(lower_objective, context, statement, scope)
            case tree.Constraint(label=label):
                if label and context.labels.setdefault(label, statement) is not statement:
                    raise CvxError(f"the label `{label}` is already used, on line {context.labels[label].span.line}")
                constraints = _lower(lower_constraint, context, statement, scope)
                context.steps.append(Step(statement.span, constraints=constraints))
            case tree.Broken():
                raise Blocked(Reason.FAILED, statement.error)
    except CvxError as error:
        raise locate(error, statement.span) from None


def _lower(lower: Callable[[Context, S, Scope], R], context: Context, statement: S, scope: Scope) -> R:
    return context.once(statement, scope, lambda: lower(context, statement, scope))


def mark_failed(context: Context, statement: Node, error: Diagnostic) -> None:
    """Makes all that the statement would have defined unavailable, so that its uses draw no further errors."""
    failed = Unavailable(Reason.FAILED, error)
    if isinstance(statement, tree.Function):
        context.failed_functions[statement.name] = failed
    elif isinstance(statement, tree.Broken):
        for keyword, name in pairwise(free_names(statement)):
            context.failed_functions |= {name.name: failed} if keyword.name == "function" else {}
    elif isinstance(statement, tree.Named):
        context.values[statement.name] = failed
    if isinstance(statement, tree.Declaration):
        withhold_sizes(context, statement, failed)


def _bind(context: Context, statement: tree.Declaration | tree.Definition | tree.Output, scope: Scope) -> None:
    name = statement.name
    try:
        if isinstance(statement, tree.Declaration):
            context.values[name] = _lower(lower_parameter, context, statement, scope)
        else:
            context.values[name] = _lower(_lower_definition, context, statement, scope)
    except Blocked as blocked:
        context.values[name] = locate(blocked, statement.span).as_value()
        context.postponed.append(statement)
        if isinstance(statement, tree.Declaration) and blocked.as_value().reason is Reason.FAILED:
            withhold_sizes(context, statement, blocked.as_value())
    if scope.in_output:
        context.outputs.append(name)


def _lower_definition(context: Context, statement: tree.Definition | tree.Output, scope: Scope) -> Expr:
    value = context.expression(statement.children[0], scope)
    if value.name is None and not scope.in_output:
        value = copy.copy(value)  # Another compile may share the node, and know it by no name.
        value.name = statement.name
    return value


def _define_function(context: Context, statement: tree.Function, scope: Scope) -> None:
    if statement.name in context.functions:
        line = context.functions[statement.name].definition.span.line
        raise CvxError(f"the function `{statement.name}` is already defined, on line {line}")
    for use in free_names(statement, context.functions):
        context.lookup(use, scope)
    for call in statement.descendants():
        if isinstance(call, tree.Call) and call.name == statement.name and call.name not in BUILTINS:
            raise CvxError("a function cannot call itself", call.span)
    context.functions[statement.name] = UserFunction(statement, *measure(statement, context.functions))
