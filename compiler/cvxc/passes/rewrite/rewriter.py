"""The rewriter applies a table of rules bottom-up, so that an expression is stated in atoms."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from cvxc.base.diagnostics import CvxError, locate
from cvxc.base.memo import Memo
from cvxc.model.convexity import NONNEGATIVE, Curvature
from cvxc.model.evaluate import placed_at
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.gather import broadcast_to
from cvxc.model.nodes.loops import lift
from cvxc.model.walk import post_order
from cvxc.passes.attributes import DcpTable
from cvxc.passes.rewrite.kinks import collect_kinks
from cvxc.passes.rewrite.quadratics import collect_products

# A rule sees a node as it was written. It gives None, or an expression of the same value, which is rewritten again.
Rule = Callable[[Any, "Rewriter"], Expr | None]


class Rewriter:
    """Remembers what each node became, so that a shared part is rewritten once and stays shared."""

    def __init__(self, rules: Mapping[type[Expr], Sequence[Rule]], dcp: DcpTable, memo: Memo | None = None) -> None:
        self._rules, self.dcp, self._memo = rules, dcp, memo or Memo()
        self._results: dict[Expr, Expr] = {}

    def rewrite(self, root: Expr, needs: Curvature | None = None) -> Expr:
        """The expression in atoms. If it still lacks the curvature that it `needs`, like terms are collected."""
        results = self._results
        for node in post_order([root], lambda node: () if node.is_affine else node.args, results):
            if not node.is_affine and node not in results:
                try:
                    result = self._memo.recall(node, partial(self._apply_rules, node))
                except CvxError as error:
                    raise locate(error, node.span) from None
                results[node] = results[result] = result
        result = results.get(root, root)
        if needs is not None and self.dcp.lacks(result, needs):
            return self._collected(result)
        return result

    def operand(self, x: Expr) -> Expr:
        """What an argument of a nonlinear node becomes. Its products are collected if it has no curvature otherwise."""
        result = x if x.is_affine else self._results.get(x) or self.rewrite(x)
        return result if self.dcp.curvature(result) else self._collected(result)

    def _collected(self, x: Expr) -> Expr:
        def collect() -> Expr:
            quadratic = collect_products(x) or x
            kinked = None if self.dcp.curvature(quadratic) else collect_kinks(quadratic)
            return kinked if kinked and self.dcp.curvature(kinked) else quadratic

        return self._memo.recall((collect_products, x), collect)

    def if_better(self, candidate: Expr, node: Expr) -> Expr | None:
        """The candidate, if it has a curvature and the node has none by composition. So it is never replaced again."""
        if not self.dcp.curvature(candidate):
            return None
        return None if self.dcp.curvature(node.with_args([self.operand(arg) for arg in node.args])) else candidate

    def is_nonnegative(self, x: Expr) -> bool:
        return bool(self.dcp.sign(x) & NONNEGATIVE)

    def _apply_rules(self, node: Expr) -> Expr:
        for rule in self._rules.get(type(node), ()):
            if (result := rule(node, self)) is not None:
                return self.rewrite(placed_at(lift(broadcast_to(result, node.shape), node.loop), node))
        if node.is_linear:
            return node.with_args([self._results.get(arg, arg) for arg in node.args])
        return node.with_args([self.operand(arg) for arg in node.args])
