"""Checking is name resolution, semantic analysis and the choice of a problem class, which gives a convex model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

from cvxc.base.diagnostics import Report, raise_error
from cvxc.base.memo import Memo
from cvxc.classes.convex import ProblemClass, as_convex, is_discrete
from cvxc.data.table import Table
from cvxc.model.convexity import NONNEGATIVE, NONPOSITIVE, Sign
from cvxc.model.model import Model
from cvxc.model.nodes.live import Watch
from cvxc.model.nodes.variable import Variable
from cvxc.model.walk import post_order
from cvxc.passes.dcp import Violation
from cvxc.passes.real_pairs import in_real_pairs
from cvxc.passes.rewrite.rules import make_rewriter
from cvxc.semantics.analyse import analyse
from cvxc.semantics.scope.names import Names, resolve_names
from cvxc.semantics.scope.symbols import Analysis, Loader
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

# A loop that is not convex as a whole may be so in each iteration, as when a weight changes sign with the index.
# Unrolling a longer loop than this would keep the user waiting many seconds for what is most likely an error.
_MOST_UNROLLED = 10_000


@dataclass(frozen=True)
class CheckedModel(Analysis):
    """An analysis whose model is known to be convex, geometric, quasiconvex or integer."""

    problem_class: ProblemClass

    @property
    def model(self) -> Model:
        """The convex model in atoms, which starts with the steps and constraints of `written`, in the same order."""
        return self.problem_class.model


def check(
    statements: Sequence[Node], data: Mapping[str, Table], load: Loader, memo: Memo, watch: Watch | None = None
) -> CheckedModel:
    """Raises the first error."""
    names = memo.recall(frozenset(data), lambda: resolve_names(statements, data, raise_error))
    analysis, problem_class = run_passes(statements, names, data, load, raise_error, memo, most=1, watch=watch)
    return CheckedModel(
        **{one.name: getattr(analysis, one.name) for one in fields(analysis)}, problem_class=problem_class
    )


def run_passes(
    statements: Sequence[Node],
    names: Names,
    data: Mapping[str, Table],
    load: Loader,
    report: Report,
    memo: Memo,
    most: int | None,
    watch: Watch | None = None,
) -> tuple[Analysis, ProblemClass]:
    """Tries again with loops unrolled, as long as one of the first `most` violations lies in a loop."""
    unrolled: set[Node] = set()
    before_unrolling: list[Violation] = []
    unproven: tuple[Analysis, ProblemClass] | None = None  # Unrolled, the signs of its denominators may be evident.
    while True:
        attempt = memo.section(frozenset(unrolled), {"inferred": names.inferred})
        analysis = analyse(statements, names, data, load, unrolled, report, attempt, watch)
        bounded = {**analysis.bounded_signs, **_uncertain_signs(statements, analysis)}
        signs = {one: bounded.get(one) for one in analysis.written.variables}
        rewriter = make_rewriter(bounded, attempt.section("rewrite", signs))
        real, without_real_form = in_real_pairs(analysis.written, attempt.section("pairs"))
        for violation in without_real_form:
            report(violation.diagnostic)
        written = real if without_real_form else analysis.written
        convex = as_convex(real, written, rewriter)
        if not convex.violations and not is_discrete(written):
            return analysis, convex
        from cvxc.classes.choice import beyond_convex

        problem_class = beyond_convex(real, written, convex, rewriter, analysis.is_taken)
        if not problem_class.violations and not problem_class.needs_proof:
            return analysis, problem_class
        unproven = unproven or (None if problem_class.violations else (analysis, problem_class))
        before_unrolling = before_unrolling or problem_class.violations
        parts = [one.part for one in (problem_class.violations or convex.violations)[:most] if one.part]
        loops = {node.loop for node in post_order(parts, lambda node: node.args) if node.loop}
        if not (more := {analysis.loops[loop] for loop in loops if loop.count <= _MOST_UNROLLED} - unrolled):
            break
        unrolled |= more
    if unproven:
        return unproven
    # An error reads better in terms of the loop than of one iteration, so the first wording for each statement is kept.
    wording = {one.statement: one.diagnostic for one in (*problem_class.violations, *before_unrolling)}
    for violation in before_unrolling if most == 1 else problem_class.violations:
        report(wording[violation.statement])
    return analysis, problem_class


def _uncertain_signs(statements: Sequence[Node], analysis: Analysis) -> dict[Variable, Sign]:
    """A statement that failed may have been a bound. Its variable gets both signs, so no other error rests on it."""
    passed = {step.span for step in analysis.written.steps}
    sides = {name for one in statements if one.span not in passed for name in sides_of(one)}
    return {one: NONNEGATIVE | NONPOSITIVE for one in analysis.variables if one.name in sides}


def sides_of(statement: Node) -> set[str]:
    """The names that may be a whole side of a constraint."""
    holder = statement.children[0] if isinstance(statement, tree.Constraint) else statement
    could_bound = isinstance(statement, tree.Broken | tree.Constraint)
    return {one.name for one in holder.children if could_bound and isinstance(one, tree.Name)}
