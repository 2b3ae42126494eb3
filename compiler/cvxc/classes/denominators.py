"""A ratio may be multiplied out where its denominator is positive.

If the rules cannot tell that sign, the least value under the convex constraints does. That value may be zero, so an
answer is also put into the ratios as they were written.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvxc.atoms.linear import flattened
from cvxc.base.diagnostics import CvxError, Span
from cvxc.base.memo import Memo
from cvxc.classes.convex import ProblemClass
from cvxc.conic.answer import Answer, Status
from cvxc.conic.bounds import are_nonnegative
from cvxc.conic.proposals import Point
from cvxc.conic.run import LimitReached, Run
from cvxc.conic.solve import solve
from cvxc.lower.lowered import Lowered, Values
from cvxc.model.convexity import CONVEX
from cvxc.model.evaluate import NEAR, evaluate
from cvxc.model.model import Constraint, Model, Statement, Step, constraint
from cvxc.model.nodes.expression import Expr, as_expr
from cvxc.model.printing.describe import describe
from cvxc.passes.attributes import DcpTable

# A solve's fixed cost is that of so many entries, and the solves at compile time may come to about a tenth of a second.
_SET_UP, _QUICK = 2000, 50_000
_BROKEN = 1e-3  # A ratio of two numbers that are zero but for the tolerance is off by far more than this.


@dataclass(eq=False)
class MultipliedOut(ProblemClass):
    """A model that is convex once the ratios in its constraints are multiplied out."""

    unproven: Mapping[Expr, Span]  # Only a solve can show that these, in the statements given, are not negative.
    assumed: Model  # That solve may rely on these constraints.
    ratios: Sequence[Constraint]  # Multiplying out changes these constraints where a denominator is zero.

    @property
    def needs_proof(self) -> bool:
        return bool(self.unproven)

    def prove(self, run: Run | None = None) -> None:
        is_complete = True
        for x, statement in self.unproven.items():
            # The place of a variable or of a definition is where it is declared.
            span = x.span if x.span and x.span.line == statement.line else statement
            if cause := _why_negative(x, span, self.assumed, run):
                raise self._unless_positive(describe(x), span, cause)
            is_complete &= cause is not None
        if is_complete:
            self.unproven = {}  # A later solve need not repeat the proof.

    def _unless_positive(self, text: str, span: Span, cause: str) -> CvxError:
        message = f"the model cannot be shown convex or quasiconvex unless `{text}` is always positive"
        return CvxError(message, span, note=cause, help=f"if that is meant, add the constraint `{text} >= 0`")

    def solve(self, lowered: Lowered, run: Run, *, optimize: bool, start: Point | None) -> Answer:
        try:
            self.prove(Run(deadline=run.deadline))
        except LimitReached:
            return Answer(Status.STOPPED, cause="A limit stopped the proof that the denominators are positive.")
        answer = self._solve_proved(lowered, run, optimize=optimize, start=start)
        if self.ratios and answer.status is Status.OPTIMAL and answer.verdict:
            return _with_ratios_checked(answer, self.ratios, lowered.point(answer.verdict.point.x))
        return answer

    def _solve_proved(self, lowered: Lowered, run: Run, *, optimize: bool, start: Point | None) -> Answer:
        return super().solve(lowered, run, optimize=optimize, start=start)


def _why_negative(x: Expr, span: Span, assumed: Model, run: Run | None) -> str | None:
    """Why x may be negative: nothing if it cannot, and None if that would take long to tell."""
    if DcpTable({}).lacks(x, CONVEX):
        return "its sign is not known"
    # As a constraint, x is reduced to bounds on it from above, whose least values are its own. An infinite bound is
    # no row, so the program gains only what the rules of x add.
    bound = Step(span, "", [constraint("<=", [flattened(x), as_expr(np.inf)], Statement(span), None)])
    model = replace(assumed, steps=[*assumed.steps, bound])
    lowered = Lowered(model, model, Memo(), plain=True)
    program, layout = lowered.program, lowered.layout
    ((A, b),) = layout.columns.maps(layout.placed[-1].constraint.members[:1])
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


def _with_ratios_checked(answer: Answer, ratios: Sequence[Constraint], point: Values) -> Answer:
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
    excess = np.abs(small - large) if one.relation == "==" else small - large
    return bool((excess <= _BROKEN * np.maximum(1, np.minimum(np.abs(small), np.abs(large)))).all())
