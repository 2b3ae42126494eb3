"""A quasiconvex program is a family of convex ones, with one for each level of its objective.

A constraint E(x, a) ≤ 0 that holds the level a is stated at a tried level α as E(x, α) ≤ W·(a − α), with slopes W > 0.
If the level α can be reached, a = α is feasible there. So an optimum beyond α proves that it cannot, whatever W is.
With W = −∂E/∂a at the latest point, this is the method of Dinkelbach, in the form of Crouzeix, Ferland and Schaible.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxc.atoms.linear import flattened, identity
from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import Floats
from cvxc.lower.lowered import Values
from cvxc.model.convexity import AFFINE, CONVEX, Curvature
from cvxc.model.evaluate import NEAR, evaluate, substitute
from cvxc.model.model import Constraint, Model, Objective, Statement, Step, constraint
from cvxc.model.nodes.expression import Constant, Expr, Sum, as_expr
from cvxc.model.nodes.gather import blocks
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.nodes.variable import Variable
from cvxc.passes.attributes import DcpTable

_STEP = 1e-6  # A difference over this share of the level gives slopes, and so duals, of six digits or more.
_ROUNDING = 1e-15  # An eigenvalue is known to some roundings of the largest entry.
_MARGIN = 1e-4  # A point may lack this share of a constant, as an interior point of moderate size does.
_LEAST_SLOPE = 1e-9  # This share of a constraint's largest slope keeps the others positive, above their rounding.


class Fraction(NamedTuple):
    """One ratio, as the model's objective over the variable `denominator`. The ratio is to be minimised."""

    model: Model
    audited: Model
    denominator: Variable
    curvature: Curvature  # The curvature of the denominator.


@dataclass(frozen=True)
class Levels:
    """`moving` has the E of each constraint that holds the level. In the two models those are yet to be stated."""

    model: Model
    audited: Model
    level: Variable
    name: str  # A printed model calls the tried level this.
    worse: int  # The sign is 1 if a higher level is worse, and else -1.
    moving: Mapping[Constraint, Expr]
    multiplied: Sequence[Expr]  # The level multiplies these, which are not negative.
    ends: tuple[float, float]  # The level lies between these, the best first.
    dcp: DcpTable
    value: Expr | None = None  # The level bounds this, unless it is a variable of the user's.
    fraction: Fraction | None = None
    first: float = 0.0  # The model is compiled at this level.

    def at(self, tried: float, reach: float, anchor: Values | None = None) -> tuple[Model, Model] | None:
        """The model and its audited twin, if they are convex there. The level may gain `reach` at most.

        With no reach it may not lose either, and the model only asks whether the level can be reached.
        """
        assert self.model.objective
        known = Constant(np.full((1, 1, 1), tried), derivation=as_expr(tried))
        known.name, known.provenance = self.name, Provenance(declaration=f"parameter {self.name}")
        loss = self.level - known if self.worse > 0 else known - self.level
        slack = loss if reach else as_expr(0)
        stated: dict[Constraint, Constraint] = {}
        for one, excess in self.moving.items():
            try:
                fixed = substitute(excess, {self.level: known})
            except CvxError:
                return None
            if self.dcp.lacks(fixed, AFFINE if one.relation == ">>" else CONVEX):
                return None
            slopes = None if anchor is None else self._slopes(one, tried, anchor)
            if one.relation == ">>":
                stated[one] = one.with_members([slack * (slopes or identity(one.shape.rows.size)), fixed])
            else:
                stated[one] = replace(one, relation="<=", members=(fixed, slopes * slack if slopes else slack))
        span = self.model.objective.span
        limit = constraint(">=" if reach else "==", [loss, as_expr(-reach)], Statement(span), None)
        last = Step(span, "A step is limited, so that it has an optimum.", [limit], restricts=False)
        model, audited = (_with_stated(one, stated, last) for one in (self.model, self.audited))
        return (model, audited) if reach else (replace(model, objective=None), replace(audited, objective=None))

    def restricted(self, anchor: Values) -> Model | None:
        """A convex part of the model, if there is one: what the level multiplies is held to its value at the anchor."""
        assert self.model.objective
        values = evaluate(self.multiplied, anchor, NEAR)
        fixed: dict[Expr, Expr] = {
            x: Constant(v, x.shape, x.loop) for x, v in zip(self.multiplied, values, strict=True)
        }
        stated = {
            one: replace(one, relation="<=", members=(substitute(excess, fixed), as_expr(0)))
            for one, excess in self.moving.items()
        }
        span = self.model.objective.span
        held = [constraint("==" if x.is_affine else "<=", [x, v], Statement(span), x.loop) for x, v in fixed.items()]
        if any(one.relation == ">>" for one in self.moving) or any(
            self.dcp.lacks(one.members[0], CONVEX) for one in (*stated.values(), *held)
        ):
            return None
        return _with_stated(self.model, stated, Step(span, "", held))

    @cached_property
    def unknowns(self) -> Expr:
        """All the variables but the level, as one vector."""
        return blocks([[flattened(one)] for one in self.model.variables if one is not self.level])

    def within(self, tried: float, objective: Expr, *, maximize: bool = False) -> Model | None:
        """Another objective, over the points that reach this level."""
        assert self.model.objective
        models = self.at(tried, 0)
        return models and replace(models[0], objective=Objective(objective, maximize, self.model.objective.span))

    def _excess(self, one: Constraint, level: float, point: Values) -> Floats:
        (value,) = evaluate([self.moving[one]], {**point, self.level: np.full((1, 1, 1), level)}, NEAR)
        return np.broadcast_to(value, one.dims)

    def _slopes(self, one: Constraint, tried: float, anchor: Values) -> Constant | None:
        step = _STEP * (abs(tried) or 1)
        try:
            fixed = {
                node: Constant(value, node.shape, node.loop) for node, value in anchor.items() if node is not self.level
            }
            change = _rate(substitute(self.moving[one], dict(fixed.items())), self.level, tried, self.worse * step)
        except CvxError:
            return None
        slopes = np.broadcast_to(-change / step, one.dims)
        if not 0 < (largest := np.abs(slopes).max()) < np.inf:
            return None
        if one.relation == ">>":
            slopes = (slopes + slopes.swapaxes(1, 2)) / 2 + _LEAST_SLOPE * largest * np.eye(one.shape.rows.size)
            return Constant(slopes, one.shape, one.loop)
        return Constant(np.where(slopes > 0, slopes, _LEAST_SLOPE * largest), one.shape, one.loop)

    def holds(self, level: float, point: Values, *, strictly: bool) -> bool:
        """Whether the point reaches this level, by NumPy's values alone: despite their rounding, or else up to it."""
        for one in self.moving:
            try:
                excess = self._excess(one, level, point)
            except CvxError:
                return False
            if not np.isfinite(excess).all():
                return False
            worst = (np.linalg.eigvalsh(excess) if one.relation == ">>" else excess).max()
            noise = -_ROUNDING * (one.relation == ">>") if strictly else 100 * _ROUNDING
            if worst > noise * np.abs(excess).max():
                return False
        return True

    def keeps_margins(self, point: Values) -> bool:
        """P ⪰ I keeps P definite. A P so large that its tolerance swallows the I could claim any level."""
        origin = {one: np.zeros_like(value) for one, value in point.items()}
        for one in self.model.constraints():
            if one.relation == ">>" and one not in self.moving and all(x.is_affine for x in one.members):
                value, margin = (evaluate([one.members[0] - one.members[1]], at)[0] for at in (point, origin))
                least = np.linalg.eigvalsh(value).min() - _ROUNDING * np.abs(value).max()
                if margin.any() and least < -_MARGIN * np.abs(margin).max():
                    return False
        return True


def _with_stated(model: Model, stated: Mapping[Constraint, Constraint], last: Step) -> Model:
    steps = [replace(step, constraints=[stated.get(one, one) for one in step.constraints]) for step in model.steps]
    return replace(model, steps=[*steps, last])


def _rate(x: Expr, level: Variable, tried: float, step: float) -> Floats:
    """How an expression in the level alone changes over a step. What is only added to it would add its rounding."""
    varying = substitute(x, {arg: 0 * arg for arg in x.args if isinstance(arg, Constant)} if isinstance(x, Sum) else {})
    before, after = (evaluate([varying], {level: np.full((1, 1, 1), at)})[0] for at in (tried, tried + step))
    return after - before
