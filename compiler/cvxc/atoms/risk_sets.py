"""Log-sum-exps over sets of unequal sizes, as a Cox model's risk sets and a choice model's options are."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.exponential import LogSumExp
from cvxc.atoms.linear import flattened, total
from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import EPSILON, Cells, Floats, Ints, Mask
from cvxc.linalg.chains import from_the_end
from cvxc.linalg.sets import Sets, tree_cover
from cvxc.model.atom import Builder, Reducible
from cvxc.model.convexity import CONVEX, INCREASING
from cvxc.model.nodes.expression import Expr, constant
from cvxc.model.nodes.gather import Index, blocks, rows_at, transpose
from cvxc.model.nodes.loops import LoopSum, OverLoop, lift
from cvxc.model.nodes.text import Text
from cvxc.model.shapes import SCALAR, Shape

_SAME_TIME = 1e-9  # A difference of two dates in years keeps about eleven digits.


def entries_at(x: Expr, positions: Ints) -> Expr:
    return Index(x, positions[None], None, [constant(positions + 1.0)], None)


class LoopLogSumExp(OverLoop, Reducible):
    """log(sum(exp(item) for …)), for scalar items."""

    called, curvature, monotonicity = "sum", CONVEX, (INCREASING,)

    @property
    def items(self) -> Cells:
        return self.inner.indices()[-1][1]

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


class LogOfSums(Reducible):
    """Each entry is log Σ exp over its own stretch of a vector. Each exponent has its group, and stands for an item."""

    curvature, monotonicity = CONVEX, (INCREASING,)

    def __init__(self, exponents: Expr, groups: Ints, items: Ints, like: Expr) -> None:
        super().__init__([exponents], like.shape, like.loop)
        self.groups, self.items = groups, items

    def value(self, exponents: Floats) -> Floats:
        starts = np.searchsorted(self.groups, np.arange(self.size))
        return np.logaddexp.reduceat(exponents.ravel(), starts).reshape(self.dims)

    def rule(self, build: Builder, exponents: Expr) -> Expr:
        """log Σ exp(xᵢ) ≤ t exactly when exp(xᵢ − t) ≤ uᵢ for some u with Σ uᵢ ≤ 1: exponential cones."""
        bound, shares = build.variable("t", self.shape), build.within(None).variable("u", exponents.shape)
        build.cone("exp_cone", exponents - rows_at(flattened(bound), self.groups), 1, shares)
        count = len(self.groups)
        build.at_most(constant(sp.csr_array((np.ones(count), (self.groups, np.arange(count))))) @ shares, 1)
        return bound

    def show(self, exponents: Text) -> Text:
        return Text(f"log_sum_exp({exponents})")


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


class OverlappingLogSumExps(Reducible):
    """The sum over some sets of log Σ weight·exp(x)."""

    curvature, monotonicity = CONVEX, (INCREASING,)

    def __init__(self, x: Expr, sets: Sets) -> None:
        self.sets = sets
        super().__init__([x], SCALAR)

    def value(self, x: Floats) -> Floats:
        return np.full((1, 1, 1), self.sets.log_sums(x.ravel())[0].sum())

    def rule(self, build: Builder, x: Expr) -> Expr:
        """One log-sum-exp bounds each bundle of rows, and another each union of bundles: exponential cones."""
        for weights in (self.sets.bundles, self.sets.unions):
            bounds, shares = (
                build.variable(*one) for one in (("t", Shape.of(weights.shape[0])), ("u", Shape.of(weights.nnz)))
            )
            owners = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
            build.cone("exp_cone", entries_at(x, weights.indices) - entries_at(bounds, owners), 1, shares)
            adder = sp.csr_array((weights.data, np.arange(weights.nnz), weights.indptr))
            build.at_most(constant(adder if min(adder.shape) > 1 else adder.toarray()) @ shares, 1)
            x = bounds
        return total(x)


class RiskSets:
    """For each event of a survival study, the rows of its stratum that have entered and not yet left."""

    def __init__(self, time: Floats, has_event: Mask, strata: Ints, start: Floats | None, *, is_efron: bool) -> None:
        ranks = _ranks(time if start is None else np.append(time, start)) + 1
        places = np.tile(strata, 1 if start is None else 2) * (ranks.max(initial=0) + 1) + ranks
        ends, entries = places[: len(time)], places - ranks if start is None else places[len(time) :]
        if (is_empty := entries >= ends).any():
            raise CvxError(
                f"`start` of `cox_loss` must lie before the time, but does not in row {is_empty.argmax() + 1}"
            )
        self.events = np.flatnonzero(has_event)[np.argsort(ends[has_event], kind="stable")]
        times, self._firsts, self._ties = np.unique(ends[self.events], return_index=True, return_counts=True)
        first, stop = (np.searchsorted(times, one, "right") for one in (entries, ends))
        self.rows = np.flatnonzero(first < stop)  # These are ever at risk. They stand in order of stratum and time.
        self.rows = self.rows[np.argsort(ends[self.rows], kind="stable")]
        self._first, self._stop, self._strata = first[self.rows], stop[self.rows], strata[self.rows]
        self._has_event, self._is_efron = has_event[self.rows], is_efron and bool((self._ties > 1).any())

    @property
    def are_nested(self) -> bool:
        return not self._is_efron and not (np.diff(self._first) != 0)[self.continues[:-1]].any()

    @property
    def continues(self) -> Mask:
        return np.append(np.diff(self._strata) == 0, False)

    @property
    def counts(self) -> Floats:
        """For nested sets: how many start at each row."""
        starts = np.searchsorted(self._stop, np.arange(len(self._ties)), "right")
        return np.bincount(starts, self._ties, len(self.rows)).astype(float)

    @cached_property
    def sets(self) -> Sets:
        """The rows of one time's events are a bundle, which Efron's rule thins out by equal steps."""
        leaves, own = len(self._ties), np.flatnonzero(self._has_event)
        items, nodes = tree_cover(self._first, self._stop - self._has_event, leaves)
        items, nodes = np.append(items, own), np.append(nodes, 2 * leaves + self._stop[own] - 1)
        bundles = sp.csr_array((np.ones(len(items)), (nodes, items)), (3 * leaves, len(self.rows)))
        times = np.repeat(np.arange(leaves), self._ties)
        left = 1 - self._is_efron * (np.arange(len(times)) - self._firsts[times]) / self._ties[times]
        above = (leaves + times[:, None]) >> np.arange(leaves.bit_length() + 1)
        weights, nodes = np.column_stack([above > 0, left]), np.column_stack([above, 2 * leaves + times])
        unions = sp.csr_array(
            (weights.ravel(), (np.indices(nodes.shape)[0].ravel(), nodes.ravel())), (len(times), 3 * leaves)
        )
        used = np.flatnonzero(np.diff(bundles.indptr))
        return Sets(bundles[used], unions[:, used], self._strata)

    def score_residuals(self, z: Floats, changes: Floats) -> Floats:
        """Lin and Wei's share of each row in the loss's slope, along each column of `changes` in the scores z."""
        _, between, within = self.sets.log_sums(z[self.rows])
        means, shares = between @ (within @ changes[self.rows]), np.zeros(changes.shape)
        shares[self.rows] = (between.sum(axis=0) @ within)[:, None] * changes[self.rows] - within.T @ (
            between.T @ means
        )
        at_times = np.add.reduceat(means, self._firsts) / self._ties[:, None]
        shares[self.events] -= changes[self.events] - np.repeat(at_times, self._ties, axis=0)
        return shares


def _ranks(times: Floats) -> Ints:
    """Times that differ only by rounding, as 0.4 − 0.1 and 0.5 − 0.2 do, share a rank."""
    distinct, places = np.unique(times, return_inverse=True)
    sizes = np.abs(distinct[1:])
    is_step = np.diff(distinct) > np.maximum(
        _SAME_TIME * sizes.clip(max=np.ptp(distinct) if len(sizes) else 0), 4 * EPSILON * sizes
    )
    ranks: Ints = np.append(0, is_step.cumsum())[places]
    return ranks
