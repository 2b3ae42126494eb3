"""Semantic analysis turns statements and data into the model as written, with its symbols and diagnostics."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from itertools import dropwhile

from cvxc.base.diagnostics import CvxError, Diagnostic, Edit, Report, listing
from cvxc.base.memo import Memo
from cvxc.data.table import Table
from cvxc.model.evaluate import variables_in
from cvxc.model.model import Model
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.live import Watch
from cvxc.semantics.expressions import lower_expression
from cvxc.semantics.operations import lints
from cvxc.semantics.relearning import relearning_errors
from cvxc.semantics.scope.context import Context, Point, unsized
from cvxc.semantics.scope.inference import Sized
from cvxc.semantics.scope.names import Names
from cvxc.semantics.scope.symbols import Analysis, Loader, symbol_table
from cvxc.semantics.scope.unavailable import Blocked, Reason, Unavailable, failure, reason_of
from cvxc.semantics.statements import mark_failed, run_statement
from cvxc.syntax import tree
from cvxc.syntax.tree import Node


def analyse(
    statements: Sequence[Node],
    names: Names,
    data: Mapping[str, Table],
    load: Loader,
    unrolled: Set[Node],
    report: Report,
    memo: Memo,
    watch: Watch | None = None,
) -> Analysis:
    """Each error goes to `report`. If that returns, the analysis goes on without the statement at fault."""
    context = Context(lower_expression, names, data, load, unrolled, memo=memo, watch=watch)
    context.values |= {name: Unavailable(Reason.FAILED, error) for name, error in names.unknown.items()}
    _report_unused_definitions(statements, names, report)
    _run_statements(context, [one for one in statements if one not in names.duplicates], report)
    analysis = _freeze(context)
    for error in relearning_errors(statements, analysis, context):
        report(error)
    return analysis


def resume(analysis: Analysis, point: Point | None, data: Mapping[str, Table]) -> Context:
    """The context at a solution, in which the statements that waited for it, or for more data, have run."""
    context = Context(lower_expression, analysis.names, {**analysis.data, **data}, analysis.load, point=point)
    context.values = {name: one.value for name, one in analysis.symbols.items() if one.value is not None}
    context.functions, context.outputs = dict(analysis.functions), list(analysis.outputs)
    for statement in analysis.postponed:
        assert isinstance(statement, tree.Declaration | tree.Definition | tree.Output)
        try:
            run_statement(context, statement)
        except CvxError as error:
            context.values[statement.name] = failure(error)
    return context


def _run_statements(context: Context, statements: Sequence[Node], report: Report) -> None:
    """Runs them in order, except that those which need the inferred variable wait until it has a size."""
    pending, waiting = deque(statements), list[Node]()
    first_unsized, has_failed = None, bool(context.names.unknown)
    while pending:
        statement = pending.popleft()
        try:
            run_statement(context, statement)
            if isinstance(statement, tree.Named) and reason_of(context.values.get(statement.name)) is Reason.UNSIZED:
                waiting.append(statement)
        except Sized as sized:
            context.inferred = context.values[sized.variable.name] = sized.variable
            context.variables.append(sized.variable)
            context.postponed = [one for one in context.postponed if one not in waiting]
            pending.extendleft([statement, *reversed(waiting)])
        except CvxError as error:
            cause = failure(error)
            if cause.reason is Reason.UNSIZED:
                first_unsized = first_unsized or cause
                waiting.append(statement)
                continue
            if not (isinstance(error, Blocked) and cause.reason is Reason.FAILED):  # That one is reported already.
                report(cause.diagnostic)
            mark_failed(context, statement, cause.diagnostic)
            has_failed = True
    if has_failed:  # The variable may be missing only because of that.
        return
    if context.names.inferred and not context.inferred:
        report((first_unsized or unsized(context.names.inferred)).diagnostic)
    elif (unknown := context.inferred) and any(x.holds_complex for x in _written(context).expressions()):
        lines = [f"variable {unknown.name}({unknown.size}){kind}" for kind in (" complex", "")]
        message = f"`{unknown.name}` is not declared, and beside complex numbers it could be complex or real"
        fixes = [Edit(line, unknown.span, "line above") for line in lines]
        report(Diagnostic(message, unknown.span, help=f"write `{lines[0]}`, or `{lines[1]}`", fixes=fixes))
    elif context.objective and not context.variables:
        supplied = listing(f"`{name}`" for name in context.data if name in context.names.used)
        hint = (
            f"the data supplies {supplied}; leave the unknown out of it" if supplied else "declare one with `variable`"
        )
        report(Diagnostic("the model has an objective, but no variable", context.objective.span, help=hint))


def _report_unused_definitions(statements: Sequence[Node], names: Names, report: Report) -> None:
    """Among the constraints, `y = A*x` is a mistake for `y == A*x`."""
    for statement in dropwhile(lambda statement: not isinstance(statement, tree.SubjectTo), statements):
        if isinstance(statement, tree.Definition) and statement.name not in names.used:
            equality = f"{statement.name} == {statement.children[0].span.brief}"
            hint = f"for an equality, write `{equality}`, and declare `{statement.name}` or supply it as data"
            report(Diagnostic(f"this defines `{statement.name}`, which nothing uses", statement.span, help=hint))


def _written(context: Context) -> Model:
    return Model(context.variables, context.objective, context.steps)


def _freeze(context: Context) -> Analysis:
    written = _written(context)
    if context.functions:
        local = (one for one in variables_in(written.expressions()) if one.is_local)
        written = replace(written, variables=[*context.variables, *local])
    symbols = symbol_table(context.names, context.values, context.data)
    outputs = {name: symbols[name] for name in context.outputs}
    computed = [one.value for one in outputs.values() if isinstance(one.value, Expr)]
    warnings = context.warnings | {one.message: one for one in lints.warnings(written.expressions(), computed)}
    return Analysis(
        written=written,
        symbols=symbols,
        variables=tuple(context.variables),
        inferred=context.inferred,
        bounded_signs=context.bounded_signs,
        outputs=outputs,
        labels=context.labels,
        loops=context.loops,
        diagnostics=tuple(warnings.values()),
        names=context.names,
        data=context.data,
        load=context.load,
        functions=context.functions,
        postponed=tuple(context.postponed),
        counters=frozenset(context.counters),
    )
