"""This pass multiplies out the ratios in a model's constraints, and makes its objective a level if need be."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cvxc.atoms.piecewise import Largest, LoopExtreme, Maximum
from cvxc.atoms.quadratic import Square
from cvxc.atoms.spectral import LogDeterminant, OfEigenvalues
from cvxc.base.diagnostics import Diagnostic, Span
from cvxc.classes.around import Around
from cvxc.classes.convex import ProblemClass
from cvxc.classes.denominators import MultipliedOut
from cvxc.classes.quasiconvex.levels import Fraction, Levels
from cvxc.classes.quasiconvex.monotone import Dependence, is_kept_semidefinite
from cvxc.classes.quasiconvex.problem import Quasiconvex
from cvxc.model.convexity import AFFINE, CONVEX, NONNEGATIVE, NONPOSITIVE, Sign
from cvxc.model.evaluate import Columns, substitute, variables_in
from cvxc.model.model import Constraint, Model, Objective, Statement, Step, constraint
from cvxc.model.nodes.expression import Constant, Expr, as_expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import SCALAR
from cvxc.model.walk import post_order
from cvxc.passes.dcp import Violation, by_statements, certify_constraint, certify_objective, in_units_of
from cvxc.passes.level_sets import Bound, LevelSet, restated
from cvxc.passes.reduce import unused_name
from cvxc.passes.rewrite.patterns import factors, is_number, is_positive, or_one, same
from cvxc.passes.rewrite.rewriter import Rewriter

_REMARK = (
    "This is a quasiconvex program, which is solved by a sequence of cone programs. Here is one of them: `{name}` can "
    "be reached exactly when this optimum is as good as `{name}`, or better."
)
_FIRST_LEVELS = (1.0, -1.0, 10.0, -10.0, 1e3, -1e3, 1e6, -1e6)  # Any level at which the model is convex will do.


def as_quasiconvex(real: Model, written: Model, rewriter: Rewriter, is_taken: Callable[[str], bool]) -> ProblemClass:
    return _Pass(real, rewriter, is_taken).result(written)


class _Pass:
    def __init__(self, written: Model, rewriter: Rewriter, is_taken: Callable[[str], bool]) -> None:
        self.written, self.rewriter, self.is_taken = written, rewriter, is_taken
        self.level: Variable | None = None
        self.worse = 1
        self.value: Expr | None = None
        self.quotient: tuple[Expr, Expr] | None = None  # If the value is one ratio, these are its two sides.
        self.around: Around | None = None
        self.moving: dict[Constraint, Expr] = {}
        self.own: list[Constraint] = []  # These constraints state the objective.
        self.multiplied: dict[Expr, Span] = {}  # Each is listed with the statement that it stands in.
        self.denominators: dict[Expr, Span] = {}
        self.ends = [-np.inf, np.inf]
        self.convex = {one: certify_constraint(one, rewriter) for one in written.constraints()}
        self.ratios = {
            one: found
            for one, convex in self.convex.items()
            if isinstance(convex, Violation) and (found := restated(one, rewriter, of_ratios=True))
        }
        self._find_level()
        self.assumed = [  # These constraints are convex, and hold at every level.
            found
            for one, found in self.convex.items()
            if isinstance(found, Constraint) and self.level not in variables_in(one.members)
        ]

    def _find_level(self) -> None:
        """The objective is a variable, and that stands in a constraint that cannot be made convex."""
        if not (objective := self.written.objective):
            return
        parts = factors(objective.expression)
        refused = (one for one, found in self.convex.items() if isinstance(found, Violation))
        broken = [x for one in refused if one not in self.ratios for x in one.members]
        if isinstance(level := parts.single, Variable) and level in variables_in(broken):
            rises = is_positive(parts.factor)
            if rises or is_positive(-or_one(parts.factor)):
                self.level, self.worse = level, 1 if rises != objective.maximize else -1
                self._limit(level.sign)

    def _limit(self, sign: Sign) -> None:
        self.ends = [0.0 if sign & NONNEGATIVE else -np.inf, 0.0 if sign & NONPOSITIVE else np.inf]

    def result(self, for_audit: Model) -> ProblemClass:
        model, violations = by_statements(self.written, self._objective, self._constraint)
        if violations:
            return ProblemClass(model, self.written, violations)
        unproven = {x: place for x, place in (self.denominators | self.multiplied).items() if not self._has_sign(x)}
        assumed = Model(model.variables, None, [Step(one.statement.span, "", [one]) for one in self.assumed])
        audited = in_units_of(model, for_audit)
        if not self.moving:
            return MultipliedOut(model, audited, [], unproven, assumed, list(self.ratios))
        levels = self._levels(model, audited)
        worst = [end for end in levels.ends[1:] if np.isfinite(end)]
        for first in worst if worst and not self.value else _FIRST_LEVELS:
            if found := levels.at(first, max(abs(first), 1)):
                return Quasiconvex(
                    *found, [], unproven, assumed, list(self.ratios), replace(levels, first=first), around=self.around
                )
        return self._failed(model)

    def _failed(self, model: Model) -> ProblemClass:
        """The model is convex at no level, so the rules of convexity have the last word."""
        assert self.written.objective
        found = [certify_objective(self.written.objective, self.rewriter), *self.convex.values()]
        return ProblemClass(model, self.written, [one for one in found if isinstance(one, Violation)])

    def _levels(self, model: Model, audited: Model) -> Levels:
        assert self.level and model.objective
        own = [Step(model.objective.span, "", self.own, restricts=False)] if self.own else []
        twins = dict(zip(audited.constraints(), model.constraints(), strict=True))
        steps = [
            replace(step, constraints=[twins[one] if twins[one] in self.moving else one for one in step.constraints])
            for step in audited.steps
        ]
        name, variables = unused_name("level", self.is_taken), [*model.variables, *([self.level] if self.value else [])]
        return Levels(
            Model(variables, model.objective, [*model.steps, *own], _REMARK.format(name=name)),
            Model(variables, model.objective, [*steps, *own]),
            self.level,
            name,
            self.worse,
            self.moving,
            [x for x in self.multiplied if not self.rewriter.dcp.sign(x) & NONPOSITIVE],
            (self.ends[0], self.ends[1]) if self.worse > 0 else (self.ends[1], self.ends[0]),
            self.rewriter.dcp,
            self.value,
            self._fraction(model, audited),
        )

    def _fraction(self, model: Model, audited: Model) -> Fraction | None:
        if not (self.quotient and self.value and model.objective):
            return None
        span, (f, g) = model.objective.span, (self.worse * self.quotient[0], self.quotient[1])
        if self.rewriter.dcp.lacks(f, CONVEX) or not (curvature := self.rewriter.dcp.curvature(g)):
            return None
        top, bottom = Variable("", SCALAR), Variable("", SCALAR)
        relation = "==" if curvature is AFFINE else "<=" if curvature is CONVEX else ">="
        sides = [constraint(*one, Statement(span), None) for one in (("<=", [f, top]), (relation, [g, bottom]))]
        variables = [*model.variables, top, bottom]
        return Fraction(
            Model(variables, Objective(top, False, span), [*model.steps, Step(span, "", sides, restricts=False)]),
            Model(variables, Objective(self.worse * self.value, False, span), audited.steps),
            bottom,
            curvature,
        )

    def _has_sign(self, x: Expr) -> bool:
        """By the rules, by a constraint of its own, or by a matrix inequality."""
        sides = (one.smaller_first(one.members) for one in self.assumed if one.relation in ("<=", ">=", "=="))
        stated = (large for small, large in sides if isinstance(small, Constant) and small.sign & NONNEGATIVE)
        if self.rewriter.dcp.sign(x) or any(same(x, one) for one in stated):
            return True
        spectral = (one for one in post_order([x], lambda node: node.args) if isinstance(one, OfEigenvalues))
        definite = [
            one
            for one in spectral
            if not isinstance(one, LogDeterminant) and is_kept_semidefinite(one.args[0], self.assumed)
        ]
        stand_ins: dict[Expr, Expr] = {one: Variable("", SCALAR, ["nonneg"], one.loop) for one in definite}
        return bool(definite and self.rewriter.dcp.sign(substitute(x, stand_ins)) & NONNEGATIVE)

    def _objective(self, written: Objective) -> Objective | Violation:
        if not isinstance(convex := certify_objective(written, self.rewriter), Violation):
            return convex
        level = Variable(unused_name("bound", self.is_taken), SCALAR)
        level.span, whole = written.span, Bound(written.expression, -1 if written.maximize else 1, level)
        # A ratio that is convex is better left so, unless it is the only one, as under the root in sqrt(x^2/y).
        readings = (LevelSet(self.rewriter, of_ratios=True, is_eager=is_eager) for is_eager in (False, True))
        if not (found := next((one for one in readings if one.excess(*whole) and one.is_found), None)):
            return convex
        # Monotone functions around the ratios are left off, so that no constant among them loosens the tolerance.
        nodes = set(post_order([whole.x], lambda node: node.args))
        core, side, _ = (
            next((one for one in found.peeled(whole) if one.x in found.ratios), None)
            or [one for one in found.peeled(whole) if one.x in nodes][-1]
        )
        core, side = (core, side) if core in nodes else whole[:2]
        found = LevelSet(self.rewriter, of_ratios=True, is_eager=found.is_eager)
        excess = found.excess(core, side, level)
        assert excess
        self.level, self.worse, self.value, self.quotient = level, side, core, found.ratios.get(core)
        self.around = None if core is whole.x else Around(written, core, side * whole.side)
        self.multiplied |= dict.fromkeys(found.denominators, written.span)
        self._limit(self.rewriter.dcp.sign(core))
        for part in _each_of_maximum(excess):
            one = constraint("<=", [part, as_expr(0)], Statement(written.span), part.loop)
            self.own.append(one := replace(one, remark="Each ratio is held to the level, and multiplied out."))
            self.moving[one] = part
        return replace(written, expression=side * whole.side * level)

    def _constraint(self, written: Constraint) -> Constraint | Violation:
        convex = self.convex[written]
        if self.level and self.level in (variables := variables_in(written.members)):
            if variables == [self.level] and all(x.is_affine for x in written.members) and self._bound(written):
                return written
            return self._moving(written) or self._in_the_way(written, convex)
        if found := self.ratios.get(written):
            if written.relation == "==":  # Any sign of the denominator will do, and the answer is tested for a zero.
                self.assumed.append(result := replace(found[0], remark="A ratio is multiplied out."))
                return result
            self.denominators |= dict.fromkeys(found[1], written.statement.span)
            result = replace(found[0], remark="A ratio with a positive denominator is multiplied out.")
            self.assumed += [result] if all(map(self._has_sign, found[1])) else []
            return result
        return convex

    def _bound(self, one: Constraint) -> bool:
        """Notes a bound on the level alone."""
        assert self.level
        if one.relation not in ("<=", ">="):
            return False
        small, large = one.smaller_first(one.members)
        ((A, b),) = Columns([self.level]).maps([large - small])
        slopes = A @ np.ones(1)
        self.ends = [
            (-b / slopes)[slopes > 0].max(initial=self.ends[0]),
            (-b / slopes)[slopes < 0].min(initial=self.ends[1]),
        ]
        return True

    def _moving(self, written: Constraint) -> Constraint | None:
        assert self.level
        if written.relation not in ("<=", ">=", ">>"):
            return None
        sides = [self.rewriter.rewrite(*pair) for pair in zip(written.members, written.needs, strict=True)]
        small, large = written.smaller_first(sides)
        excess = small if is_number(large, 0) else -large if is_number(small, 0) else small - large
        dependence = Dependence(excess, self.level, self.rewriter.dcp)
        if not dependence.is_separable or any(isinstance(x, Constant) and not x.is_finite for x in sides):
            return None
        slope = dependence.matrix_slope(self.assumed) if written.relation == ">>" else dependence.slope()
        if not slope & (NONPOSITIVE if self.worse > 0 else NONNEGATIVE):
            return None
        self.multiplied |= dict.fromkeys(
            [] if written.relation == ">>" else dependence.multiplied, written.statement.span
        )
        result = replace(written, remark=f"`{self.level.name}` is fixed at the level, but for a linear term.")
        self.moving[result] = excess
        return result

    def _in_the_way(self, one: Constraint, convex: Constraint | Violation) -> Violation:
        assert self.level
        name, span = self.level.name, one.statement.span
        rule = f"each constraint on `{name}` must be a bound, or only loosen as `{name}` gets worse"
        if not isinstance(convex, Violation):
            return Violation(span, Diagnostic("the model cannot be shown quasiconvex", span, rule))
        for_matrix = ", so a matrix that it multiplies must be kept definite by a constraint with `>>`"
        hint = f"in a quasiconvex program, {rule}{for_matrix * (one.relation == '>>')}"
        nodes = post_order(one.members, lambda node: node.args)
        if any(isinstance(node, Square) and node.args[0] is self.level for node in nodes):
            hint = f"if only the square of `{name}` matters, make that the variable; otherwise, {hint}"
        return convex._replace(diagnostic=replace(convex.diagnostic, help=convex.diagnostic.help or hint))


def _each_of_maximum(x: Expr) -> Iterator[Expr]:
    """Each part of a maximum gets its own slopes."""

    def parts(node: Expr) -> Sequence[Expr]:
        return node.args if isinstance(node, Largest | LoopExtreme | Maximum) and node.curvature is CONVEX else ()

    return (node for node in post_order([x], parts) if not parts(node))
