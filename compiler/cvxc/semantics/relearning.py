"""A prediction must scale and expand new rows as the fit did its own, so it may not learn means or knots from them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from cvxc.base.diagnostics import CvxError, Diagnostic, Edit
from cvxc.semantics.scope.context import Context, Scope
from cvxc.semantics.scope.names import free_names
from cvxc.semantics.scope.symbols import Analysis
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

# Each takes its training rows at this position. Levels need no such test, since their names must match.
_TRAIN_AT = {"standardize": 1, "center_kernel": 1, "bspline": 2, "natural_spline": 2}


def relearning_errors(statements: Sequence[Node], analysis: Analysis, context: Context) -> Iterator[Diagnostic]:
    calls = [(statement, call) for statement in statements for call in _learning_calls(statement, analysis)]
    if not calls:
        return
    unknowns = {variable.name for variable in analysis.variables}
    predicting = {one for name in analysis.outputs if (made_of := analysis.sources(name)) & unknowns for one in made_of}
    of_fit = [call for statement, call in calls if not _is_beside_the_fit(statement, analysis)]
    for statement, call in calls:
        if isinstance(statement, tree.Named) and statement.name in predicting and call not in of_fit:
            rows, alike = call.children[0], [one.children[0] for one in of_fit if one.name == call.name]
            reads = {source for name in analysis.names.read_by(rows) for source in analysis.sources(name)}
            is_new = any(
                analysis.symbols[name].kind == "parameter"
                for name in reads - analysis.fitted
                if name in analysis.symbols
            )
            is_other = (
                alike and not reads & unknowns and _count(context, rows) not in [_count(context, one) for one in alike]
            )
            if (is_new and (alike or _is_awaited(reads, analysis))) or is_other:
                yield _refusal(call, alike, analysis)


def _is_beside_the_fit(statement: Node, analysis: Analysis) -> bool:
    return isinstance(statement, tree.Named) and statement.name not in analysis.fitted


def _is_awaited(names: set[str], analysis: Analysis) -> bool:
    return any(
        name.endswith("_test") or analysis.symbols[name].missing_data for name in names & analysis.symbols.keys()
    )


def _learning_calls(root: Node, analysis: Analysis) -> Iterator[tree.Call]:
    """Those without training rows, and those of the user's functions that make such a call on an argument."""
    for call in () if isinstance(root, tree.Function) else root.descendants():
        if isinstance(call, tree.Call) and call.children and _learns(call, analysis, set()):
            yield call


def _learns(call: tree.Call, analysis: Analysis, seen: set[str]) -> bool:
    if call.name not in analysis.functions or call.name in seen:
        return "train" not in call.keywords and call.keywords.count(None) <= _TRAIN_AT.get(call.name, -1)
    definition = analysis.functions[call.name].definition
    inner = [one for one in definition.descendants() if isinstance(one, tree.Call) and one.children]
    return any(
        {use.name for use in free_names(one.children[0])} & set(definition.formals[:1])
        and _learns(one, analysis, seen | {call.name})
        for one in inner
    )


def _count(context: Context, rows: Node) -> int | None:
    with suppress(CvxError):
        return context.expression(rows, Scope(context.functions, in_output=True)).shape.rows.size
    return None


def _refusal(call: tree.Call, alike: Sequence[Node], analysis: Analysis) -> Diagnostic:
    message = f"`{call.name}` would learn again from these rows, so they would not be treated as the fit's were"
    if call.name in analysis.functions:
        return Diagnostic(message, call.span, help="pass the training rows to the call inside that function")
    twin = re.sub(r"_(test|new)\b", "", call.children[0].span.text)
    texts = [one.span.text for one in alike]
    train = twin if twin in texts or (not texts and twin != call.children[0].span.text) else next(iter(texts), "...")
    meant = f"{call.span.text[:-1]}, {'train=' * any(call.keywords)}{train})"
    return Diagnostic(message, call.span, help=f"give the training rows: `{meant}`", fixes=[Edit(meant, call.span)])
