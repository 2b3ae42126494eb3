"""A geometric program becomes a convex one, in the logarithms of its variables and of its statements."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np

from cvxc.atoms.exponential import Log
from cvxc.atoms.likelihoods import LogExponentialCdf
from cvxc.base.diagnostics import CvxError, Diagnostic, Span
from cvxc.classes.geometric.posynomials import Logarithms
from cvxc.classes.geometric.problem import Geometric
from cvxc.model.convexity import AFFINE, CONVEX, Curvature
from cvxc.model.evaluate import Columns, evaluate
from cvxc.model.model import Constraint, Model, Objective
from cvxc.model.nodes.expression import Constant, Expr, as_expr, constant, densify
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.passes.attributes import DcpTable
from cvxc.passes.dcp import Violation, by_statements
from cvxc.passes.dcp_errors import part_at_fault
from cvxc.passes.reduce import unused_name
from cvxc.passes.rewrite.log_sums import leaves_of
from cvxc.passes.rewrite.patterns import is_positive, or_one, product, summands, times

_REMARK = (
    "This is a geometric program, so it is stated in the logarithms of its variables, of its objective and of both "
    "sides of each constraint. There a product of powers is affine, and a sum of such products is convex."
)
_PROBES, _SAME = 3, 1e-12  # Two logarithms that agree to this at so many random points are one function.


def as_geometric(written: Model, is_taken: Callable[[str], bool]) -> Geometric:
    """Each variable is taken to be positive."""
    variables = {one: _logarithm(one, is_taken) for one in written.variables}
    logarithms, dcp = Logarithms(variables), DcpTable({})
    audited: dict[Constraint, Constraint] = {}
    assumptions: dict[Span, set[Expr]] = {}  # Each statement takes these differences to be positive.

    def of_objective(one: Objective) -> Objective | Violation:
        logarithms.assumed = assumptions[one.span] = set()
        if _holds_logarithm(x := one.expression):
            result = replace(one, expression=logarithms.as_it_is(x))
        else:
            result = replace(one, expression=logarithms.of(x, is_confined=one.maximize))
        return _fault(result.expression, one.needs, one.span, dcp) or result

    def with_sides(one: Constraint, sides: Sequence[Expr]) -> Constraint | Violation:
        logarithms.assumed = set()
        if any(map(_holds_logarithm, one.members)):
            result, for_audit = one.with_members(list(map(logarithms.as_it_is, one.members))), one
        else:
            result, for_audit = _in_logarithms(one.with_members(sides), logarithms)
        faults = (_fault(*pair, one.statement.span, dcp) for pair in zip(result.members, one.needs, strict=True))
        if fault := next(filter(None, faults), None):
            return fault
        audited[result] = for_audit
        assumptions.setdefault(one.statement.span, set()).update(logarithms.assumed)
        return result

    def of_constraint(one: Constraint) -> Constraint | Violation:
        if one.relation not in ("<=", ">=", "=="):
            raise CvxError("its constraints can only be `<=`, `>=` and `==`", one.statement.span)
        if isinstance(moved := with_sides(one, _without_subtraction(*one.members)), Violation):
            with suppress(CvxError):  # exp(z) − 1 is one term, which must stay together.
                return found if isinstance(found := with_sides(one, one.members), Constraint) else moved
        return moved

    model, violations = by_statements(written, of_objective, of_constraint)
    model, objective = replace(model, variables=list(variables.values()), remark=_REMARK), written.objective
    if is_logged := bool(objective and not _holds_logarithm(objective.expression)):
        objective = objective and replace(objective, expression=Log(objective.expression))
    steps = [replace(step, constraints=[audited[one] for one in step.constraints]) for step in model.steps]
    sure = Model(model.variables, None, [step for step in model.steps if not assumptions.get(step.span)])
    unproven = {
        _named_as(logarithms.gaps[x], x): span
        for span, differences in assumptions.items()
        for x in differences
        if not violations and not _is_stated(logarithms.gaps[x], sure)
    }
    return Geometric(
        model,
        Model(written.variables, objective, steps),
        [one._replace(diagnostic=_worded(one.diagnostic, one.statement)) for one in violations],
        unproven,
        sure,
        [],
        variables,
        is_logged,
        has_differences=bool(logarithms.gaps),
    )


def _in_logarithms(one: Constraint, logarithms: Logarithms) -> tuple[Constraint, Constraint]:
    """The constraint on the logarithms of the variables, and the same on the variables themselves."""
    small, large = one.smaller_first(one.members)
    low, high = (_log_of_bound(*pair) for pair in zip((small, large), one.smaller_first(one.needs), strict=True))
    written: list[Expr] = [low or Log(small), high or Log(large)]
    lesser, zeros = (low, None) if low else logarithms.with_zeros(small)
    is_confined = not logarithms.assumed and (not isinstance(small, Constant) or is_positive(small, or_zero=True))
    logs = [lesser, high or logarithms.of(large, is_confined=is_confined)]
    if zeros is not None:  # A zero is below every positive bound, so its row becomes 0 ≤ 1.
        if one.relation == "==" or one.loop or high:
            logarithms.of(small)
        idle = constant(1.0 * zeros[0])
        written[0] = Log(small + idle)
        logs, written = ([(1 - idle) * a, (1 - idle) * b + idle] for a, b in (logs, written))
    return one.with_members(one.smaller_first(logs)), one.with_members(one.smaller_first(written))


def _is_stated(gap: Expr, sure: Model) -> bool:
    """Whether the gap is the slack of a constraint, or more than that by a constant."""
    columns = Columns(sure.variables)
    points = list(map(columns.point, np.random.RandomState(0).uniform(-1, 1, (_PROBES, columns.count))))
    for one in (one for one in sure.constraints() if one.size == gap.size):
        small, large = one.smaller_first(one.members)
        with suppress(CvxError):
            values = (evaluate([gap, large - small], point) for point in points)
            margins = np.array([ours.ravel() - theirs.ravel() for ours, theirs in values])
            if margins.min() > -_SAME and np.ptp(margins, axis=0).max() < _SAME:
                return True
    return False


def _named_as(gap: Expr, difference: Expr) -> Expr:
    """The gap has the sign of the difference, and a message about it quotes that."""
    twin = copy.copy(gap)
    twin.name, twin.span = describe(difference), difference.span
    return twin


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
    if isinstance(part, LogExponentialCdf):
        cause = "a difference must be a monomial less a posynomial, and be maximized, bounded below or divided by"
        return Violation(statement, Diagnostic(cause, span))
    if part.is_linear or part.curvature is not CONVEX:
        return Violation(statement, Diagnostic("this is not log-log convex where it must be", span))
    equality = "an equality; with `<=` the solution is the same if the objective presses against it"
    place = equality if needs is AFFINE else "what is maximized, bounded below or divided by"
    return Violation(statement, Diagnostic(f"a sum or a maximum cannot be part of {place}", span))


def _worded(cause: Diagnostic, statement: Span) -> Diagnostic:
    return Diagnostic(
        "the model cannot be shown convex, or a geometric program", cause.span or statement, cause.message
    )
