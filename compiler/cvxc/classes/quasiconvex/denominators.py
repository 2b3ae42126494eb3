"""A ratio may be multiplied out where its denominator is positive.

If the rules cannot tell that sign, the least value under the convex constraints does. It may be zero, so an answer is
also put into the ratios as they were written.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvxc.atoms.linear import flattened
from cvxc.base.diagnostics import CvxError, Span
from cvxc.base.memo import Memo
from cvxc.classes.quasiconvex.levels import Values
from cvxc.conic.answer import Answer, Status
from cvxc.conic.bounds import are_nonnegative
from cvxc.conic.run import LimitReached, Run
from cvxc.conic.solve import solve
from cvxc.lower.assemble import assemble
from cvxc.model.convexity import CONVEX
from cvxc.model.evaluate import NEAR, evaluate
from cvxc.model.model import Constraint, Model, Statement, Step, constraint
from cvxc.model.nodes.expression import Expr, as_expr
from cvxc.model.printing.describe import describe
from cvxc.passes.attributes import DcpTable
from cvxc.passes.dcp import Certified
from cvxc.passes.reduce import FreshNames, reduce

# A solve's fixed cost is that of so many entries, and the solves at compile time may come to about a tenth of a second.
_SET_UP, _QUICK = 2000, 50_000
_BROKEN = 1e-3  # A ratio of two numbers that are zero but for the tolerance is off by far more than this.


def require_positive(certified: Certified, run: Run | None = None) -> bool:
    """Whether the proof is complete. Without a `run`, which keeps a deadline, only what is quick is done."""
    assert certified.firm
    is_complete = True
    for x, statement in certified.unproven.items():
        # The place of a variable or of a definition is where it is declared.
        span = x.span if x.span and x.span.line == statement.line else statement
        cause = "its sign is not known" if DcpTable({}).lacks(x, CONVEX) else _doubt(x, span, certified.firm, run)
        if cause:
            raise CvxError(
                f"the model cannot be shown convex or quasiconvex unless `{describe(x)}` is always positive",
                span,
                note=cause,
                help=f"if that is meant, add the constraint `{describe(x)} >= 0`",
            )
        is_complete &= cause is not None
    return is_complete


def _doubt(x: Expr, span: Span, firm: Model, run: Run | None) -> str | None:
    """Why x may be negative: nothing if it cannot, and None if that would take long to tell."""
    # As a constraint, x is reduced to bounds on it from above, whose least values are its own.
    bounds = Step(span, "", [constraint("<=", [flattened(x), as_expr(0)], Statement(span), None)])
    model = reduce(replace(firm, steps=[*firm.steps, bounds]), (), FreshNames(lambda name: False), Memo())
    program, layout = assemble(replace(model, steps=model.steps[:-1]), Memo())
    ((A, b),) = layout.columns.maps(model.steps[-1].constraints[0].members[:1])
    left = np.flatnonzero(~are_nonnegative(program, A, b))
    if run is None and len(left) * (program.entries + _SET_UP) > _QUICK:
        return None
    for at in left:
        row = A.take(np.array([at])).to_dense()[0]
        answer = solve(replace(program, c=row, offset=b[at]), run or Run())
        verdict, subject = answer.verdict, f"{'an entry of ' * (x.size > 1)}`{describe(x)}`"
        if answer.status is Status.STOPPED:
            raise LimitReached
        if answer.status is Status.INFEASIBLE:
            break
        if answer.status is Status.UNBOUNDED:
            return f"{subject} has no lower bound"
        if verdict is None or (answer.status is not Status.OPTIMAL and answer.direction is None):
            return "its least value could not be verified"
        if verdict.objective < -verdict.shortfall - verdict.rounding:
            return f"{subject} can be {verdict.objective:.3g}"
    return ""


def with_ratios_checked(answer: Answer, ratios: Sequence[Constraint], point: Values) -> Answer:
    for one in ratios:
        if not _holds(one, point):
            cause = (
                f"A denominator on line {one.statement.span.line} is zero at the best point, so the ratio has no value "
                "there. Bound it away from zero or, if that point is allowed, multiply both sides by it."
            )
            return replace(answer, status=Status.INACCURATE, cause=cause)
    return answer


def _holds(one: Constraint, point: Values) -> bool:
    try:
        small, large = one.smaller_first(evaluate(one.members, point, NEAR))
    except CvxError:
        return False
    return bool((small - large <= _BROKEN * np.maximum(1, np.minimum(np.abs(small), np.abs(large)))).all())
