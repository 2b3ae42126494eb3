"""Reduction replaces each atom by its conic form (its graph implementation), leaving affine parts and cones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from cvxc.atoms.linear import CumulativeSum
from cvxc.base.diagnostics import Span
from cvxc.base.memo import Memo
from cvxc.model.atom import Builder, Reducible
from cvxc.model.evaluate import linear_args
from cvxc.model.model import Constraint, Model, Step
from cvxc.model.nodes.expression import Constant, Expr, Sum, Times, fold_constants
from cvxc.model.nodes.gather import Index, fill
from cvxc.model.nodes.variable import Variable
from cvxc.model.walk import post_order

# A broadcast sum fills in the matrix, but a variable for it costs a row and a column, and clutters a printed reduction.
_FILL = 2000  # So it gets one only if it would repeat this many entries.
_FEW = 16  # With fewer terms or repeats than this it gets none, since the fill is linear in the model's size.
_LARGE = 300  # If no part of a constraint has so many entries, one cone program beats a search for its multiplier.
_PICKED = 30  # So few entries are a small part, however large the array that they are picked from.

Kinds = tuple[type[Expr], ...]


def unused_name(name: str, is_taken: Callable[[str], bool]) -> str:
    return unused_name(f"{name}_", is_taken) if is_taken(name) else name


class FreshNames:
    """Gives out names that the model does not use."""

    def __init__(self, is_taken: Callable[[str], bool]) -> None:
        self._is_taken, self._counts = is_taken, Counter[str]()

    def __call__(self, hint: str) -> str:
        stem = f"{hint}_" if hint[-1].isdigit() else hint
        while True:
            self._counts[hint] += 1
            name = f"{stem}{self._counts[hint]}"
            if not self._is_taken(name):
                return name


def reduce(model: Model, keeps: Kinds, fresh: Callable[[str], str], memo: Memo, in_levels: Kinds = ()) -> Model:
    """Atoms of the kinds in `keeps` stay where they sit directly in the objective, with affine arguments.

    Those of the kinds `in_levels` stay likewise in the sides of a large scalar inequality.

    Variables that `memo` recalls keep their earlier names, so a model that is to be printed needs an empty one.
    """
    reducer = _Reducer(fresh, memo, keeps_stocks=any(one.is_whole for one in model.variables))
    objective = model.objective
    if objective:
        objective = replace(objective, expression=reducer.terms(objective.expression, objective.span, keeps))
    for step in model.steps:
        reducer.add(step, in_levels)
    variables = [*model.variables, *reducer.variables]
    return Model(variables, objective, reducer.steps, model.remark)


def _is_level(one: Constraint) -> bool:
    if one.size != 1 or one.loop or one.relation not in ("<=", ">=") or all(x.is_affine for x in one.members):
        return False
    is_finite = all(x.is_finite for x in one.members if isinstance(x, Constant))
    nodes = post_order(one.members, lambda node: () if isinstance(node, Index) and node.size < _PICKED else node.args)
    return is_finite and any(node.size >= _LARGE for node in nodes)


class _Reducer:
    def __init__(self, fresh: Callable[[str], str], memo: Memo, *, keeps_stocks: bool) -> None:
        """With `keeps_stocks`, even short running sums are variables, in whose balances a search finds its cuts."""
        self._fresh, self._memo, self._keeps_stocks = fresh, memo, keeps_stocks
        self.steps: list[Step] = []
        self.variables: list[Variable] = []
        self._affine: dict[Expr, Expr] = {}
        self._expansions: dict[Expr, Expr] = {}
        self._breadths: dict[Expr, float] = {}

    def add(self, step: Step, in_levels: Kinds = ()) -> None:
        def reduced(one: Constraint) -> Constraint:
            keeps = in_levels if in_levels and _is_level(one) else ()
            return one.with_members([self.terms(x, step.span, keeps) for x in one.members])

        self.steps.append(replace(step, constraints=[reduced(one) for one in step.constraints]))

    def affine(self, root: Expr, span: Span) -> Expr:
        for node in post_order([root], lambda node: node.args, self._affine):
            self._affine[node] = self._reduce(node, [self._affine[arg] for arg in node.args], node.span or span)
        return self._affine[root]

    def terms(self, root: Expr, span: Span, keeps: Kinds) -> Expr:
        if not keeps:
            return self.affine(root, span)
        done: dict[Expr, Expr] = {}
        for node in post_order([root], linear_args):
            place = node.span or span
            if node.is_affine:
                done[node] = self.affine(node, place)
            elif node.is_linear:
                done[node] = self._with_args(node, [done[arg] for arg in node.args])
            else:
                assert isinstance(node, Reducible)
                done[node] = self._term(node, place, keeps)
        return done[root]

    def _term(self, node: Reducible, span: Span, keeps: Kinds) -> Expr:
        """An atom that sits directly in a sum of terms."""
        args = [self.affine(arg, span) for arg in node.args]
        if all(isinstance(arg, Constant) for arg in args) or (isinstance(node, keeps) and node.is_worth_keeping):
            return self._with_args(node, args)
        terms = self._memo.recall(("terms", node, *args), lambda: node.as_terms(*args))
        return self.terms(terms or self._expansion(node, args, span), span, keeps)

    def _with_args(self, node: Expr, args: Sequence[Expr]) -> Expr:
        if (given := tuple(args)) == node.args:
            return fold_constants(node)
        return self._memo.recall((node, given), lambda: fold_constants(node.with_args(args)))

    def _reduce(self, node: Expr, args: list[Expr], span: Span) -> Expr:
        if not args:
            return node
        if all(isinstance(arg, Constant) for arg in args):
            return self._with_args(node, args)
        is_stock = self._keeps_stocks and isinstance(node, CumulativeSum) and node.length > 1
        if isinstance(node, Reducible) and (not node.is_linear or node.fills_in or is_stock):
            return self.affine(self._expansion(node, args, span), span)
        if isinstance(node, Sum | Times):
            args = [self._before_broadcast(arg, node, at, span) for at, arg in enumerate(args)]
        result = self._with_args(node, args)
        self._breadths[result] = self._breadth(result)
        return result

    def _expansion(self, node: Reducible, args: Sequence[Expr], span: Span) -> Expr:
        if not node.size or not any(arg.size for arg in args):  # An empty norm is 0.
            return fill(0, *node.shape.dims)
        if node not in self._expansions:
            run = partial(self._run_rule, node, args, span)
            self._expansions[node], variables, step = self._memo.recall(("rule", node, span, *args), run)
            self.variables += variables
            self.add(step)
        return self._expansions[node]

    def _run_rule(self, node: Reducible, args: Sequence[Expr], span: Span) -> tuple[Expr, list[Variable], Step]:
        comment = " ".join((type(node).rule.__doc__ or "").split())
        build = Builder(Step(span, comment, [], node.restricts), node.loop, self._fresh)
        return node.rule(build, *args), build.variables, build.step

    def _breadth(self, node: Expr) -> float:
        """Roughly how many variables each entry of a linear node holds, if it adds up entries."""
        breadths = []
        for arg in node.operands:
            if not isinstance(arg, Constant):
                added_up = 1 if node.selects else max(1, arg.size / max(1, node.size))
                breadths.append(self._breadths.get(arg, 1) * added_up)
        return max(breadths, default=1)

    def _before_broadcast(self, x: Expr, user: Expr, at: int, span: Span) -> Expr:
        """A variable for a long sum that is about to be repeated, as in x - mean(x), which would have n² entries."""
        repeats, breadth = user.size / max(1, x.size), self._breadths.get(x, 1)
        if min(repeats, breadth) < _FEW or repeats * breadth < _FILL:
            return x
        stand_in, step = self._memo.recall(("sum", user, at, x, span), partial(self._stand_in, x, span))
        self.variables.append(stand_in)
        self.steps.append(step)
        return stand_in

    def _stand_in(self, x: Expr, span: Span) -> tuple[Variable, Step]:
        build = Builder(Step(span, "A sum that is used many times is a variable.", [], False), x.loop, self._fresh)
        stand_in = build.variable("total", x.shape)
        build.equal(stand_in, x)
        return stand_in, build.step
