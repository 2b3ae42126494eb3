"""A call of the user's own function is inlined, whether its body is an expression or a small problem."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cvxc.base.diagnostics import CvxError, counted, formulas, locate
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.partial_optimum import PartialOptimum, never_evaluated
from cvxc.semantics.constraints import lower_constraint, lower_objective
from cvxc.semantics.declarations import lower_variable
from cvxc.semantics.scope.context import Context, Scope
from cvxc.syntax import tree


def inline(context: Context, call: tree.Call, args: Sequence[Expr], scope: Scope) -> Expr:
    function = scope.functions[call.name]
    definition, formals = function.definition, function.definition.formals
    names = [keyword or formal for keyword, formal in zip(call.keywords, formals, strict=False)]
    if len(args) != len(formals) or sorted(names) != sorted(formals):
        usage = f"{call.name}({', '.join(formals)})"
        fixes = formulas(f"{call.name}({', '.join(f'{{{at}}}' for at in range(len(formals)))})")
        raise CvxError(f"`{call.name}` takes {counted(len(formals), 'argument')}", help=f"write `{usage}`", fixes=fixes)
    inner = replace(scope, functions=function.callees, local=dict(zip(names, args, strict=True)), axis=None)
    if not definition.is_problem:
        return context.expression(definition.children[0], inner)
    if scope.in_output:
        raise never_evaluated(definition.name)
    return _inline_problem(context, definition, args, inner)


def _inline_problem(context: Context, definition: tree.Function, args: Sequence[Expr], scope: Scope) -> Expr:
    objective, constraints = None, []
    own: list[Variable] = []
    for statement in definition.children:
        try:
            if isinstance(statement, tree.Declaration | tree.Definition) and statement.name in scope.local:
                raise CvxError(f"`{statement.name}` is already defined in this function")
            if isinstance(statement, tree.Declaration) and statement.kind == "variable":
                variable = lower_variable(context, statement, scope)
                own.append(variable)
                variable.sizes, variable.is_local = None, True
                scope = scope.bind(statement.name, variable)
            elif isinstance(statement, tree.Definition):
                scope = scope.bind(statement.name, context.expression(statement.children[0], scope))
            elif isinstance(statement, tree.Objective) and objective is None:
                objective = lower_objective(context, statement, scope)
            elif isinstance(statement, tree.Constraint) and not statement.label:
                constraints += lower_constraint(context, statement, scope)
            elif not isinstance(statement, tree.SubjectTo):
                raise CvxError(
                    "a function holds only variables, definitions, one objective, and constraints without labels"
                )
        except CvxError as error:
            raise locate(error, statement.span) from None
    if objective is None:
        raise CvxError(f"the function `{definition.name}` needs a `minimize` or a `maximize`", definition.span)
    return PartialOptimum(definition.name, objective, constraints, args, own, scope.loop)
