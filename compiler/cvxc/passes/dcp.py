"""This pass rewrites a model into atoms and certifies that it is a disciplined convex program."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

from cvxc.base.diagnostics import CvxError, Diagnostic, Span, diagnostic_of
from cvxc.model.convexity import CONCAVE, CONVEX
from cvxc.model.evaluate import variables_in
from cvxc.model.model import Constraint, Model, Objective, Step
from cvxc.model.nodes.expression import Expr, as_expr
from cvxc.passes.dcp_errors import blame, with_hint_to_take_logs
from cvxc.passes.level_sets import restated
from cvxc.passes.rewrite.rewriter import Rewriter
from cvxc.passes.rewrite.schur import in_semidefinite_order

S = TypeVar("S", Objective, Step)


class Violation(NamedTuple):
    """Why one statement is not certified."""

    statement: Span
    diagnostic: Diagnostic
    part: Expr | None = None  # The smallest expression at fault.


def in_units_of(model: Model, written: Model) -> Model:
    """Both have the same constraints, in the same order."""
    if not any(one.unit for one in model.constraints()):
        return written
    units = (one.unit for one in model.constraints())

    def scaled(one: Constraint, unit: Expr | None) -> Constraint:
        return one.with_members([unit * side for side in one.members]) if unit else one

    steps = [
        replace(step, constraints=[scaled(one, next(units)) for one in step.constraints]) for step in written.steps
    ]
    return replace(written, steps=steps)


def by_statements(
    written: Model,
    of_objective: Callable[[Objective], Objective | Violation],
    of_constraint: Callable[[Constraint], Constraint | Violation],
) -> tuple[Model, list[Violation]]:
    def of_step(step: Step) -> Step | Violation:
        constraints = []
        for one in step.constraints:
            if isinstance(result := of_constraint(one), Violation):
                return result
            constraints.append(result)
        return replace(step, constraints=constraints)

    violations: list[Violation] = []

    def attempt(translate: Callable[[S], S | Violation], statement: S) -> S | None:
        try:
            result = translate(statement)
        except CvxError as error:  # A rule computes with data, and so may meet a limit.
            result = Violation(statement.span, diagnostic_of(error))
        if isinstance(result, Violation):
            violations.append(result)
            return None
        return result

    objective = attempt(of_objective, written.objective) if written.objective else None
    steps = [result for step in written.steps if (result := attempt(of_step, step))]
    return Model(written.variables, objective, steps), violations


def single_statements(model: Model) -> Iterator[tuple[Span, Model]]:
    """Each statement's place, and a model of it alone."""
    parts = [(model.objective.span, Model([], model.objective, []))] if model.objective else []
    for span, part in (*parts, *((step.span, Model([], None, [step])) for step in model.steps)):
        yield span, replace(part, variables=list(variables_in(part.expressions())))


def certify_objective(written: Objective, rewriter: Rewriter) -> Objective | Violation:
    objective = replace(written, expression=rewriter.rewrite(written.expression, written.needs))
    if rewriter.dcp.lacks(objective.expression, objective.needs):
        found, part = blame(objective.expression, objective.needs, objective, rewriter.dcp)
        return Violation(written.span, with_hint_to_take_logs(found, written, rewriter), part)
    return objective


def certify_constraint(written: Constraint, rewriter: Rewriter) -> Constraint | Violation:
    if all(member.is_affine for member in written.members):
        return written
    needs, dcp = written.needs, rewriter.dcp
    constraint = written.with_members([rewriter.rewrite(*pair) for pair in zip(written.members, needs, strict=True)])
    failing = next((pair for pair in zip(constraint.members, needs, strict=True) if dcp.lacks(*pair)), None)
    if failing is None:
        return constraint
    if written.relation == ">>":
        sides = [in_semidefinite_order(*one, rewriter) for one in zip(written.members, (CONCAVE, CONVEX), strict=True)]
        if sides[0] and sides[1]:
            return written.with_members([sides[0], sides[1]])
    if written.relation in ("<=", ">="):  # Products on both sides may be convex only together.
        difference = rewriter.rewrite(written.members[0] - written.members[1], needs[0])
        if not dcp.lacks(difference, needs[0]):
            return written.with_members([difference, as_expr(0)])
    if found := restated(written, rewriter, of_ratios=False):
        return replace(found[0], remark="A product of powers has a lower bound exactly when its concave root has one.")
    return Violation(written.statement.span, *blame(*failing, constraint, dcp))
