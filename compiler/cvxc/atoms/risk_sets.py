"""Log-sum-exps over sets of unequal sizes, as a Cox model's risk sets and a choice model's options are."""

from __future__ import annotations

import numpy as np

from cvxc.atoms.exponential import LogSumExp
from cvxc.linalg.arrays import Floats, Ints, Mask
from cvxc.linalg.chains import from_the_end
from cvxc.model.atom import Builder, Reducible
from cvxc.model.convexity import CONVEX, INCREASING
from cvxc.model.nodes.expression import Expr, constant
from cvxc.model.nodes.gather import Index, blocks, transpose
from cvxc.model.nodes.loops import LoopSum, OverLoop, lift
from cvxc.model.nodes.text import Text
from cvxc.model.shapes import SCALAR


def entries_at(x: Expr, positions: Ints) -> Expr:
    return Index(x, positions[None], None, [constant(positions + 1.0)], None)


class LoopLogSumExp(OverLoop, Reducible):
    """log(sum(exp(item) for …)), for scalar items."""

    called, curvature, monotonicity = "sum", CONVEX, (INCREASING,)

    def value(self, body: Floats) -> Floats:
        starts = np.searchsorted(self.groups, np.arange(self.dims[0]))
        largest = np.maximum.reduceat(body, starts, axis=0)
        return largest + np.log(np.add.reduceat(np.exp(body - largest[self.groups]), starts, axis=0))

    def show(self, *parts: Text) -> Text:
        return Text(f"log({super().show(Text(f'exp({parts[0]})'), *parts[1:])})")

    def rule(self, build: Builder, body: Expr) -> Expr:
        """log Σ exp(xᵢ) ≤ t exactly when exp(xᵢ − t) ≤ uᵢ for some u with Σ uᵢ ≤ 1: exponential cones."""
        bound, shares = build.variable("t"), build.within(self.inner).variable("u")
        build.cone("exp_cone", body - lift(bound, self.inner), 1, shares)
        build.at_most(LoopSum([shares], SCALAR, self.inner, self.loop), 1)
        return bound


class NestedLogSumExps(Reducible):
    """Σ countsₖ·log Σ exp(xⱼ), where j runs from k for as long as the entries `continue`."""

    curvature, monotonicity = CONVEX, (INCREASING,)

    def __init__(self, x: Expr, counts: Floats, continues: Mask) -> None:
        self.counts, self.continues = np.asarray(counts), np.asarray(continues)
        super().__init__([x], SCALAR)

    def value(self, x: Floats) -> Floats:
        return np.reshape(self.counts @ from_the_end(np.logaddexp, x.ravel(), self.continues), (1, 1, 1))

    def rule(self, build: Builder, x: Expr) -> Expr:
        """Nested sums are running sums: tₖ ≥ log(exp(xₖ) + exp(tₖ₊₁)), and tₖ ≥ xₖ for the last."""
        bounds, inner, last = build.variable("t", x.shape), *map(np.flatnonzero, (self.continues, ~self.continues))
        if len(inner):
            pairs = blocks([[entries_at(x, inner), entries_at(bounds, inner + 1)]])
            build.at_most(LogSumExp(pairs, dim=2), entries_at(bounds, inner))
        build.at_most(entries_at(x, last), entries_at(bounds, last))
        return transpose(constant(self.counts)) @ bounds
