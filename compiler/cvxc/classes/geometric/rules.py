"""A geometric program becomes a convex one, in the logarithms of its variables and of its statements."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from cvxc.atoms.exponential import Log
from cvxc.base.diagnostics import CvxError, Diagnostic, Span
from cvxc.classes.geometric.posynomials import Logarithms, leaves_of
from cvxc.classes.geometric.problem import Geometric
from cvxc.model.convexity import AFFINE, CONVEX, Curvature
from cvxc.model.model import Constraint, Model, Objective
from cvxc.model.nodes.expression import Constant, Expr, as_expr, densify
from cvxc.model.nodes.variable import Variable
from cvxc.passes.attributes import DcpTable
from cvxc.passes.dcp import Violation, by_statements
from cvxc.passes.dcp_errors import part_at_fault
from cvxc.passes.reduce import unused_name
from cvxc.passes.rewrite.patterns import is_positive, or_one, product, summands, times

_REMARK = (
    "This is a geometric program, so it is stated in the logarithms of its variables, of its objective and of both "
    "sides of each constraint. There a product of powers is affine, and a sum of such products is convex."
)


def as_geometric(written: Model, is_taken: Callable[[str], bool]) -> Geometric:
    """Each variable is taken to be positive."""
    variables = {one: _logarithm(one, is_taken) for one in written.variables}
    logarithms, dcp = Logarithms(variables), DcpTable({})
    audited: dict[Constraint, Constraint] = {}

    def of_objective(one: Objective) -> Objective | Violation:
        translate = logarithms.as_it_is if _holds_logarithm(one.expression) else logarithms.of
        result = replace(one, expression=translate(one.expression))
        return _fault(result.expression, one.needs, one.span, dcp) or result

    def of_constraint(one: Constraint) -> Constraint | Violation:
        if one.relation not in ("<=", ">=", "=="):
            raise CvxError("its constraints can only be `<=`, `>=` and `==`", one.statement.span)
        if any(map(_holds_logarithm, one.members)):
            result = one.with_members(list(map(logarithms.as_it_is, one.members)))
            audited[result] = one
        else:
            sides = _without_subtraction(*one.members)
            bounds = [_log_of_bound(side, needs) for side, needs in zip(sides, one.needs, strict=True)]
            result = one.with_members([known or logarithms.of(x) for known, x in zip(bounds, sides, strict=True)])
            audited[result] = one.with_members([known or Log(x) for known, x in zip(bounds, sides, strict=True)])
        faults = (_fault(*pair, one.statement.span, dcp) for pair in zip(result.members, one.needs, strict=True))
        return next(filter(None, faults), result)

    model, violations = by_statements(written, of_objective, of_constraint)
    objective = written.objective
    if is_logged := bool(objective and not _holds_logarithm(objective.expression)):
        objective = objective and replace(objective, expression=Log(objective.expression))
    steps = [replace(step, constraints=[audited[one] for one in step.constraints]) for step in model.steps]
    return Geometric(
        replace(model, variables=list(variables.values()), remark=_REMARK),
        Model(written.variables, objective, steps),
        [one._replace(diagnostic=_worded(one.diagnostic, one.statement)) for one in violations],
        variables,
        is_logged,
    )


def _logarithm(variable: Variable, is_taken: Callable[[str], bool]) -> Variable:
    twin = Variable(unused_name(f"log_{variable.name}", is_taken), variable.shape, sorted(variable.structure))
    twin.sizes, twin.family, twin.span = variable.sizes, variable.family, variable.span
    return twin


def _holds_logarithm(x: Expr) -> bool:
    """Such an expression, as sum(log(y)) is, need not be positive, since it is in logarithms already."""
    return any(isinstance(leaf, Log) for leaf in leaves_of(x))


def _without_subtraction(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    """What one side subtracts, the other adds."""
    sides = [summands(side) for side in (left, right)]
    is_subtracted = [[is_positive(-or_one(term.factor)) for term in side] for side in sides]
    if not any(any(flags) for flags, x in zip(is_subtracted, (left, right), strict=True) if x.args):
        return left, right
    moved: tuple[list[Expr], list[Expr]] = [], []
    for at, (terms, flags) in enumerate(zip(sides, is_subtracted, strict=True)):
        for (factor, above, below), moves in zip(terms, flags, strict=True):
            term = times(-or_one(factor) if moves else factor, product(above, below))
            moved[at != moves].extend([] if isinstance(term, Constant) and term.equals(0) else [term])
    first, second = (reduce(Expr.__add__, terms or [as_expr(0)]) for terms in moved)
    return first, second


def _log_of_bound(side: Expr, needs: Curvature) -> Constant | None:
    """A lower bound that is not positive is none, and an infinite one stays so."""
    if not isinstance(side, Constant) or (is_positive(side) and side.is_finite):
        return None
    if needs is not CONVEX and not is_positive(side):
        return None
    if side.loop:  # Such a bound's logarithm could not be printed.
        raise CvxError("in a loop, a bound must be positive and finite", side.span)
    return Constant(np.log(densify(side.data).clip(min=0)), side.shape)


def _fault(x: Expr, needs: Curvature, statement: Span, dcp: DcpTable) -> Violation | None:
    if not dcp.lacks(x, needs):
        return None
    part, _, span = part_at_fault(x, needs, statement, dcp)
    if part.is_linear or part.curvature is not CONVEX:
        return Violation(statement, Diagnostic("this is not log-log convex where it must be", span))
    equality = "an equality; with `<=` the solution is the same if the objective presses against it"
    place = equality if needs is AFFINE else "what is maximized, bounded below or divided by"
    return Violation(statement, Diagnostic(f"a sum or a maximum cannot be part of {place}", span))


def _worded(cause: Diagnostic, statement: Span) -> Diagnostic:
    return Diagnostic(
        "the model cannot be shown convex, or a geometric program", cause.span or statement, cause.message
    )
