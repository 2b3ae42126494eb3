"""A model is read by the first set of rules that accepts it. If none does, the nearest one names the fault."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from cvxc.base.diagnostics import Span, listing
from cvxc.classes.convex import ProblemClass
from cvxc.classes.geometric.rules import as_geometric
from cvxc.classes.quasiconvex.rules import as_quasiconvex
from cvxc.model.model import Model
from cvxc.passes.dcp import single_statements
from cvxc.passes.rewrite.rewriter import Rewriter


def beyond_convex(
    written: Model, convex: ProblemClass, rewriter: Rewriter, is_taken: Callable[[str], bool]
) -> ProblemClass:
    """`convex` has the violations of the model as it is written."""
    could_be_positive = all(
        one.structure <= {"symmetric"} and not one.is_local and "nonpos" not in one.attributes
        for one in written.variables
    )
    undeclared = [one for one in written.variables if "positive" not in one.attributes]
    geometric = as_geometric(written, is_taken) if could_be_positive and not undeclared else None
    if geometric and not geometric.violations:
        return geometric
    quasiconvex = as_quasiconvex(written, rewriter, is_taken)
    if not quasiconvex.violations:
        return quasiconvex
    nearest = min((quasiconvex, convex), key=lambda one: len(one.violations))
    if geometric:
        return geometric if len(geometric.violations) < len(nearest.violations) else _with_cause(nearest, geometric)
    # This search is only for a hint, so it ends at the first statement that is not geometric.
    if could_be_positive and not any(as_geometric(part, is_taken).violations for _, part in single_statements(written)):
        names = listing(f"`{one.name}`" for one in undeclared)
        hint = f"if {names} {'are' if len(undeclared) > 1 else 'is'} declared `positive`, this is a geometric program"
        return _with_help(nearest, dict.fromkeys((one.statement for one in nearest.violations), hint))
    return nearest


def _with_cause(nearest: ProblemClass, geometric: ProblemClass) -> ProblemClass:
    causes = {one.statement: one.diagnostic for one in geometric.violations}
    first = geometric.violations[0].diagnostic
    hints = {}
    for one in nearest.violations:
        cause = causes.get(one.statement, first)
        assert cause.span
        hints[one.statement] = f"it is no geometric program either: at line {cause.span.line}, {cause.note}"
    return _with_help(nearest, hints)


def _with_help(found: ProblemClass, hints: Mapping[Span, str]) -> ProblemClass:
    """A hint that the rules of convexity gave stays in front."""

    def joined(first: str, second: str) -> str:
        return f"{first} Otherwise, {second}" if first.endswith("?") else "; ".join(filter(None, (first, second)))

    violations = [
        one._replace(diagnostic=replace(one.diagnostic, help=joined(one.diagnostic.help, hints[one.statement])))
        for one in found.violations
    ]
    return replace(found, violations=violations)
