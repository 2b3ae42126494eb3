"""This pass rewrites a model into atoms and certifies that it is a disciplined convex program."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from cvxc.base.diagnostics import CvxError, Diagnostic, Span, diagnostic_of
from cvxc.model.model import Constraint, Model, Objective, Step
from cvxc.model.nodes.expression import Expr, as_expr
from cvxc.passes.dcp_errors import blame
from cvxc.passes.rewrite.rewriter import Rewriter


class Violation(NamedTuple):
    """Why one statement is not certified."""

    statement: Span
    diagnostic: Diagnostic
    part: Expr | None = None  # This is the smallest expression at fault.


def certify(written: Model, rewriter: Rewriter) -> tuple[Model, list[Violation]]:
    """The model in atoms, less the statements that break the rules, and the first violation in each of those."""
    objective, steps, violations = None, [], []
    statements: list[Objective | Step] = [written.objective, *written.steps] if written.objective else [*written.steps]
    for statement in statements:
        try:
            result = _step(statement, rewriter) if isinstance(statement, Step) else _objective(statement, rewriter)
        except CvxError as error:  # A rule computes with data, and so may meet a limit.
            result = Violation(statement.span, diagnostic_of(error))
        if isinstance(result, Violation):
            violations.append(result)
        elif isinstance(result, Step):
            steps.append(result)
        else:
            objective = result
    return Model(written.variables, objective, steps), violations


def _objective(written: Objective, rewriter: Rewriter) -> Objective | Violation:
    objective = replace(written, expression=rewriter.rewrite(written.expression, written.needs))
    if rewriter.dcp.lacks(objective.expression, objective.needs):
        return Violation(written.span, *blame(objective.expression, objective.needs, objective, rewriter.dcp))
    return objective


def _step(written: Step, rewriter: Rewriter) -> Step | Violation:
    constraints = []
    for one in written.constraints:
        if isinstance(result := _constraint(one, rewriter), Violation):
            return result
        constraints.append(result)
    return replace(written, constraints=constraints)


def _constraint(written: Constraint, rewriter: Rewriter) -> Constraint | Violation:
    if all(member.is_affine for member in written.members):
        return written
    needs, dcp = written.needs, rewriter.dcp
    constraint = written.with_members([rewriter.rewrite(*pair) for pair in zip(written.members, needs, strict=True)])
    failing = next((pair for pair in zip(constraint.members, needs, strict=True) if dcp.lacks(*pair)), None)
    if failing is None:
        return constraint
    if written.relation in ("<=", ">="):  # Products on both sides may be convex only together.
        difference = rewriter.rewrite(written.members[0] - written.members[1], needs[0])
        if not dcp.lacks(difference, needs[0]):
            return written.with_members([difference, as_expr(0)])
    return Violation(written.statement.span, *blame(*failing, constraint, dcp))
