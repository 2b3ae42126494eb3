"""An epigraph is folded back into the objective: `minimize t` with `f(x) <= t` becomes `minimize f(x) + s`, `0 <= s`.

That is a change of variables, in which the columns of t hold the slack s = t − f(x). The constraint keeps its rows and
its dual, so only the value of t needs a way back. Atoms stay whole in the objective, where every method can use them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cvxc.atoms.linear import total
from cvxc.base.memo import Memo
from cvxc.linalg.arrays import Floats, Ints
from cvxc.model.convexity import NONNEGATIVE
from cvxc.model.evaluate import NEAR, Columns, evaluate, substitute, variables_in
from cvxc.model.model import Constraint, Model
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.loops import LoopSum
from cvxc.model.nodes.variable import Variable
from cvxc.model.walk import fold, post_order
from cvxc.passes.attributes import DcpTable


class Epigraph(NamedTuple):
    """Constraint number `at` says that a·t ≥ `bound`, with one entry of t in each of its rows."""

    variable: Variable
    at: int
    entries: Ints
    coefficients: Floats
    prices: Floats  # These are the constraint's multipliers: the cost of each entry of t, over its coefficient.
    own_part: Expr
    bound: Expr

    @property
    def summary(self) -> str:
        return f"folded the epigraph of `{self.variable.name}` into the objective"

    def value(
        self, stated: Constraint, point: Mapping[Variable, Floats], rounded: Callable[[Floats], Floats]
    ) -> Floats:
        """The variable's value by the constraint as it was stated, at a point that has the slack in its place."""
        t = self.variable
        low, high = evaluate(stated.smaller_first(stated.members), {**point, t: np.zeros(t.dims)}, NEAR, rounded)
        least: Floats = np.broadcast_to(low - high, stated.dims).ravel() / self.coefficients
        return point[t] + least[np.argsort(self.entries)].reshape(t.dims)


def fold_epigraphs(model: Model, memo: Memo) -> tuple[Model, list[Epigraph]]:
    """One fold may bring another variable into the objective, whose epigraph is then folded in its turn."""
    folded: list[Epigraph] = []
    while any(not x.is_affine for one in model.constraints() for x in one.members) or folded:
        taken = {one.variable for one in folded}
        found = (_recall(memo, model, t, at) for t, at in _candidates(model) if t not in taken)
        if (epigraph := next(filter(None, found), None)) is None:
            break
        model = _folded(model, epigraph, memo)
        folded.append(epigraph)
    return model, folded


def _candidates(model: Model) -> list[tuple[Variable, int]]:
    """The objective's variables that stand in exactly one constraint, each with the number of that constraint."""
    if model.objective is None:
        return []
    outside_atoms = post_order([model.objective.expression], lambda node: node.args if node.is_linear else ())
    linear = [node for node in outside_atoms if isinstance(node, Variable) and not (node.structure or node.is_complex)]
    places = (
        [(t, at) for at, one in enumerate(model.constraints()) for t in variables_in(one.members)] if linear else []
    )
    uses = Counter(t for t, _ in places)
    return [(t, at) for t, at in places if uses[t] == 1 and t in linear]


def _recall(memo: Memo, model: Model, t: Variable, at: int) -> Epigraph | None:
    assert model.objective
    one = list(model.constraints())[at]
    key = model.objective.expression, model.objective.maximize, t, at, one.relation, one.members
    return memo.recall(key, partial(_epigraph, model, t, at, one))


def _epigraph(model: Model, t: Variable, at: int, one: Constraint) -> Epigraph | None:
    assert model.objective
    if one.relation not in ("<=", ">=") or one.size != t.size or one.unit or one.remark:
        return None
    low, high = one.smaller_first(one.members)
    own_part, cost = _part_in(t, high - low), _part_in(t, model.objective.expression)
    if own_part is None or cost is None or own_part.dims != one.dims:
        return None
    rows, costs = Columns([t]).maps([own_part, cost])
    entries, coefficients = rows.A.singletons
    if not np.array_equal(np.sort(entries), np.arange(t.size)):
        return None
    prices = costs.A.adjoint(np.full(1, -1.0 if model.objective.maximize else 1.0))[entries] / coefficients
    bound = substitute(low, {t: _zeros(t)}) - substitute(high, {t: _zeros(t)})
    # A sign that is declared for t must follow from the constraint, since it will stand for the slack.
    is_signed_alike = t.sign == NONNEGATIVE and (coefficients > 0).all() and DcpTable({}).sign(bound) & NONNEGATIVE
    if not (prices > 0).all() or (t.attributes and not is_signed_alike):
        return None
    return Epigraph(t, at, entries, coefficients, prices, own_part, bound)


def _zeros(like: Expr) -> Constant:
    return Constant(np.zeros(like.dims), like.shape, like.loop)


def _part_in(t: Variable, x: Expr) -> Expr | None:
    """The multiple of t that x adds to the rest, unless t is under an atom or a constant of the sum is infinite."""
    holders: set[Expr] = set()
    for node in post_order([x], lambda node: node.args):
        if node is t or any(arg in holders for arg in node.args):
            holders.add(node)
            if not node.is_linear or not all(arg.is_finite for arg in node.args if isinstance(arg, Constant)):
                return None

    def visit(node: Expr, args: list[Expr]) -> Expr:
        is_dropped = [arg in node.operands and arg not in holders for arg in node.args]
        kept = [_zeros(arg) if dropped else arg for arg, dropped in zip(args, is_dropped, strict=False)]
        return node.with_args(kept) if args else node

    return fold([x], lambda node: node.args if node in holders else (), visit)[0]


def _folded(model: Model, epigraph: Epigraph, memo: Memo) -> Model:
    assert model.objective
    objective, old = model.objective, list(model.constraints())[epigraph.at]

    def make() -> tuple[Expr, Sequence[Expr]]:
        bound, prices = epigraph.bound, epigraph.prices
        weights = Constant(prices.reshape(old.dims), old.shape, old.loop) if np.ptp(prices) else float(prices[0])
        priced = total(bound * weights)
        priced = LoopSum([priced], priced.shape, old.loop, None) if old.loop else priced
        expression = objective.expression - priced if objective.maximize else objective.expression + priced
        return expression, old.smaller_first((_zeros(epigraph.own_part), epigraph.own_part))

    expression, members = memo.recall((objective.expression, epigraph.own_part), make)
    new = old.with_members(members)
    steps = [
        replace(step, constraints=[new if one is old else one for one in step.constraints])
        if old in step.constraints
        else step
        for step in model.steps
    ]
    return replace(model, objective=replace(objective, expression=expression), steps=steps)
