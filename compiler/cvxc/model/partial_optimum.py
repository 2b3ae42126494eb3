"""A function that the user defines by a small problem is a partial minimum, or maximum, over its own variables."""

from __future__ import annotations

from collections.abc import Sequence

from cvxc.base.diagnostics import CvxError, Diagnostic
from cvxc.linalg.arrays import Floats
from cvxc.model.atom import Builder, Reducible
from cvxc.model.convexity import (
    AFFINE,
    DECREASING,
    INCREASING,
    NEITHER,
    UNKNOWN,
    Curvature,
    Monotonicity,
    Sign,
    not_convex,
)
from cvxc.model.model import Constraint, Objective
from cvxc.model.nodes.expression import Expr, SignOf, Sum
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.loops import lift
from cvxc.model.nodes.text import Text
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import SCALAR
from cvxc.model.walk import post_order


class PartialOptimum(Reducible):
    """The node's arguments are the problem's objective and then the members of its constraints."""

    restricts = True

    def __init__(
        self,
        called: str,
        objective: Objective,
        constraints: Sequence[Constraint],
        passed: Sequence[Expr],
        own: Sequence[Variable],
        loop: Loop | None,
    ) -> None:
        self.called, self.needs, self.constraints, self.passed = called, objective.needs, constraints, passed
        for one in constraints:
            _refuse_broadcast_unknown(one, own)
        super().__init__([lift(objective.expression, loop), *(x for one in constraints for x in one.members)], SCALAR)
        self.loop = loop

    @property
    def curvature(self) -> Curvature:
        return self.needs if all(x.is_affine for x in self.passed) else UNKNOWN

    @property
    def monotonicity(self) -> Sequence[Monotonicity]:
        needs = [need for one in self.constraints for need in one.needs]
        ways = {self.needs: INCREASING, AFFINE: NEITHER}
        return [INCREASING, *(ways.get(need, DECREASING) for need in needs)]

    def sign_given(self, sign_of: SignOf) -> Sign:
        return sign_of(self.args[0])

    @property
    def printed(self) -> Sequence[Expr]:
        return self.passed

    def key(self) -> tuple[object, ...]:
        return (self.called,)

    def dcp_error(self) -> Diagnostic | None:
        if self.curvature:
            return not_convex(
                f"the problem that defines `{self.called}` is not convex in its variables and arguments together",
            )
        argument = describe(next(x for x in self.passed if not x.is_affine))
        return not_convex(f"`{self.called}` is defined by a problem, so `{argument}` must be affine")

    def value(self, objective: Floats, *members: Floats) -> Floats:
        """At the problem's own variables, which the solver chose along with the model's."""
        return objective

    def rule(self, build: Builder, objective: Expr, *members: Expr) -> Expr:
        """The problem that defines the function joins the model, with variables of its own."""
        remaining = iter(members)
        build.step.constraints += [one.with_members([next(remaining) for _ in one.members]) for one in self.constraints]
        return objective

    def show(self, *parts: Text) -> Text:
        return Text(f"{self.called}({', '.join(map(str, parts))})")


def never_evaluated(function: str) -> CvxError:
    return CvxError(f"`{function}` is defined by a problem, so it cannot be evaluated in an output")


def _refuse_broadcast_unknown(one: Constraint, own: Sequence[Variable]) -> None:
    """With `a + b == x` and a vector x, scalar a and b would force all entries of x to be equal."""
    if one.relation != "==" or one.shape.is_scalar:
        return
    for node in post_order(
        one.members, lambda node: node.args if isinstance(node, Sum) or node.shape.is_scalar else ()
    ):
        if isinstance(node, Variable) and node in own and node.shape.is_scalar:
            rows, cols = one.shape.dims
            sized = f"variable {node.name}({rows})" if cols == 1 else f"variable {node.name}({rows}, {cols})"
            hint = f"give it a size, as in `{sized}`, or call the function for each entry in a loop"
            raise CvxError(f"the scalar `{node.name}` would be spread over {one.shape}", one.statement.span, help=hint)
