"""The perspective t·f(x/t) of any f that the rules accept has f's curvature, and nearly its cone form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from cvxc.atoms.linear import Dot, total, vec
from cvxc.base.memo import Memo
from cvxc.linalg.arrays import EPSILON, Floats
from cvxc.model.atom import Builder, Entrywise, Reducible
from cvxc.model.convexity import (
    DECREASING,
    INCREASING,
    NONNEGATIVE,
    NONPOSITIVE,
    Attributes,
    Curvature,
    Monotonicity,
    Sign,
)
from cvxc.model.evaluate import NEAR, evaluate, substitute
from cvxc.model.model import Constraint, Model, Objective, constraint
from cvxc.model.nodes.expression import Constant, Expr, Product, Sum, Times
from cvxc.model.nodes.gather import broadcast_to
from cvxc.model.nodes.loops import Lift, lift
from cvxc.model.nodes.text import Text
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import Shape
from cvxc.model.walk import fold, post_order
from cvxc.passes.reduce import reduce
from cvxc.passes.rewrite.patterns import factors, is_positive, or_one, relation, same, spread_over, times
from cvxc.passes.rewrite.rewriter import Rewriter
from cvxc.passes.rewrite.sum_of_squares import as_total


class Perspective(Reducible):
    """Its arguments are t and the numerators. `body` is f, with one of `ratios` for each numerator over t."""

    restricts = True

    def __init__(
        self,
        written: Expr,
        t: Expr,
        body: Expr,
        ratios: Mapping[Variable, Expr],
        own: Attributes,
        ways: Sequence[Monotonicity],
    ) -> None:
        self.written, self.body, self.ratios, self.own, self.ways = written, body, list(ratios), own, ways
        super().__init__([t, *ratios.values()], written.shape)
        self.loop = written.loop

    @property
    def curvature(self) -> Curvature:
        return self.own.curvature

    @property
    def sign(self) -> Sign:
        return self.own.sign

    @property
    def monotonicity(self) -> Sequence[Monotonicity]:
        return Monotonicity.NEITHER, *self.ways

    @property
    def printed(self) -> Sequence[Expr]:
        return (self.written,)

    def show(self, written: Text) -> Text:
        return written

    def value(self, t: Floats, *numerators: Floats) -> Floats:
        """At t = 0 it is the limit."""
        t = t.clip(min=EPSILON * max(np.abs(x).max(initial=1e-100) for x in numerators))
        point = {
            one: np.broadcast_to(x / (Lift(self.args[0], one.loop).value(t) if one.loop else t), one.dims)
            for one, x in zip(self.ratios, numerators, strict=True)
        }
        return t * evaluate([self.body], point, NEAR)[0]

    def rule(self, build: Builder, t: Expr, *numerators: Expr) -> Expr:
        """The perspective t·f(x/t) has the cone form of f, with each constant times t."""
        form = reduce(Model([], Objective(self.body, False, build.step.span), []), (), build.fresh, Memo())
        assert form.objective
        build.variables += form.variables
        known: dict[Expr, Expr] = dict(zip(self.ratios, numerators, strict=True))
        for one in form.constraints():
            members = [self._homogeneous(x, one, t, known) for x in one.members]
            build.step.constraints.append(constraint(one.relation, members, one.statement, one.loop, one.exponents))
        return self._homogeneous(form.objective.expression, self, t, known)

    def _homogeneous(self, x: Expr, place: Expr | Constraint, t: Expr, known: Mapping[Expr, Expr]) -> Expr:
        def scaled(part: Expr, at: Expr | Constraint) -> Expr:
            if not isinstance(part, Constant) or part.equals(0):
                return part
            scale = lift(t, at.loop) if t.loop else t
            if not t.shape.is_scalar and at.shape.dims != self.shape.dims:  # A cone takes the entries as its rows.
                scale = vec(broadcast_to(scale, self.shape))
            return scale if part.equals(1) and part.shape.dims in ((1, 1), scale.shape.dims) else part * scale

        def visit(node: Expr, args: list[Expr]) -> Expr:
            if not args:
                return known.get(node, node)
            pairs = zip(node.args, args, strict=True)
            return node.with_args(
                [scaled(new, node) if old in node.operands and old is new else new for old, new in pairs]
            )

        return scaled(x, place) if isinstance(x, Constant) else fold([x], lambda node: node.args, visit)[0]


def perspective(node: Times, rewriter: Rewriter) -> Expr | None:
    """Matches t*f(x/t), for a nonnegative affine t."""
    factor, above, below = factors(node)
    if len(above) != 2 or below:
        return None
    for t, f in (above, above[::-1]):
        is_candidate = t.is_affine and not f.is_affine and rewriter.is_nonnegative(t) and spread_over(t, f) is t
        if is_candidate and (found := _perspective(t, f, rewriter)):
            return times(factor, found)
    return None


def perspective_as_inner_product(node: Product | Dot, rewriter: Rewriter) -> Expr | None:
    """Matches t'*f(x./t)."""
    if node.is_linear or not node.shape.is_scalar or all(arg.is_affine for arg in node.args):
        return None
    inner = perspective(Times(*as_total(node).args[0].args), rewriter)
    return inner and total(inner)


def _perspective(t: Expr, f: Expr, rewriter: Rewriter) -> Perspective | None:
    ratios: dict[Variable, Expr] = {}
    stand_ins: dict[Expr, Expr] = {}

    def parts(node: Expr) -> Sequence[Expr]:
        if (x := _numerator(node, t)) is None:
            return node.args
        x = rewriter.operand(x)
        one = next((one for one, other in ratios.items() if one.dims == node.dims and same(x, other)), None)
        sign = rewriter.dcp.sign(x)
        attributes = ["nonneg"] if sign & NONNEGATIVE else ["nonpos"] if sign & NONPOSITIVE else []
        stand_ins[node] = one = one or Variable("ratio", node.shape, attributes, node.loop)
        ratios[one] = x
        return ()

    inside, written = [node for node in post_order([f], parts) if node not in stand_ins], Times(t, f)
    if any(isinstance(node, Variable) for node in inside):
        return None
    body = rewriter.operand(substitute(f, stand_ins))
    if not t.shape.is_scalar and not _goes_entry_by_entry(inside, body, written.shape):
        return None
    ratios = {one: lift(broadcast_to(x, one.shape), one.loop) for one, x in ratios.items()}
    curved: dict[Expr, Expr] = {one: x for one, x in ratios.items() if not x.is_affine}
    own = rewriter.dcp[body]._replace(curvature=rewriter.dcp.curvature(substitute(body, curved)))
    ways = [INCREASING if rewriter.dcp.curvature(x) & own.curvature else DECREASING for x in ratios.values()]
    return Perspective(written, t, body, ratios, own, ways) if own.curvature else None


def _numerator(node: Expr, t: Expr) -> Expr | None:
    """The x of x/t, if the node is that up to constant factors."""
    if not isinstance(node, Times) or node.is_linear:
        return None
    factor, above, below = factors(node)
    if len(below) != 1 or len(above) > 1:
        return None
    match relation(_unlifted(below[0]), _unlifted(t)):
        case (slope, None) if is_positive(slope):
            x = times(factor, above[0]) if above else or_one(factor)
            return x if slope is None else x / slope
    return None


def _unlifted(x: Expr) -> Expr:
    while isinstance(x, Lift):
        x = x.args[0]
    return x


def _goes_entry_by_entry(written: Sequence[Expr], body: Expr, shape: Shape) -> bool:
    """With several t, each cone must belong to one of them, and be found by its row."""
    if not all(isinstance(node, Entrywise | Sum | Times | Constant) for node in written):
        return False
    atoms = (node for node in post_order([body], lambda node: node.args) if not node.is_linear)
    return all(node.shape.dims in (shape.dims, (shape.size, 1)) for node in atoms)
