"""What is discrete in a program: its whole columns, its switches, and the bounds that its linear rows imply."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cvxc.conic.functions.cones import NONNEGATIVE
from cvxc.conic.program import Block, Program
from cvxc.linalg.arrays import Floats, Ints, Mask, Sparse
from cvxc.linalg.matrix import Matrix

_ROUNDING = 1e-11  # An implied bound is loosened by this share of the terms that it was computed from.
_PASSES = 8  # Each carries a bound through one more row. Longer chains seldom gain.


class Inequalities:
    """Ax + b ≥ 0, on columns of which some are whole."""

    def __init__(self, A: Sparse, b: Floats, is_whole: Mask) -> None:
        self.A, self.b, self._is_whole = A, b, is_whole
        self._rows = np.repeat(np.arange(A.shape[0]), np.diff(A.indptr))

    def others(self, bounds: Floats, way: int = 1) -> Floats:
        """For each entry, the most that the rest of its row can be within these bounds; or with way=-1, the least."""
        A, rows, count = self.A, self._rows, len(self.b)
        terms = A.data * np.where(way * A.data > 0, bounds[1, A.indices], bounds[0, A.indices])
        is_open = np.isinf(terms)
        terms[is_open] = 0
        margins = _ROUNDING * (np.abs(self.b) + np.bincount(rows, np.abs(terms), count)) * (way > 0)
        most = self.b + np.bincount(rows, terms, count) + margins
        return np.where(np.bincount(rows, is_open, count)[rows] > is_open, way * np.inf, most[rows] - terms)

    def tightened(self, bounds: Floats) -> Floats | None:
        """The bounds that these imply, or None if no point lies within them."""
        columns, rises = self.A.indices, self.A.data > 0
        for _ in range(_PASSES):
            edges, before, bounds = -self.others(bounds) / self.A.data, bounds, bounds.copy()
            np.maximum.at(bounds[0], columns[rises], edges[rises])
            np.minimum.at(bounds[1], columns[~rises], edges[~rises])
            bounds = np.where(self._is_whole, [np.ceil(bounds[0]), np.floor(bounds[1])], bounds) + 0.0
            if (bounds[0] > bounds[1]).any():
                return None
            if np.array_equal(bounds, before):
                break
        return bounds


class Structure:
    """`whole` lists the columns that must be whole. Among those, each of the `switches` holds a column at 0 if it is 0.

    The rules of convexity make a switch cost only where it is on, so it is best at its lower bound.
    """

    def __init__(self, program: Program, whole: Ints, switches: Ints, switched: Ints) -> None:
        self.program, self.whole, self.switches, self.switched = program, whole, switches, switched
        rows, count = program.rows, program.columns
        self.is_whole, self.is_switch = np.isin(np.arange(count), whole), np.isin(np.arange(len(whole)), switches)
        self._is_linear = rows.is_polyhedral & rows.is_constraint
        parts = [block.A.explicit().to_sparse() for block, part in rows.parts if self._is_linear[part].any()]
        self._A = sp.vstack([sp.csr_array((0, count)), *parts], "csr")
        self._A.eliminate_zeros()
        b, twice = rows.b[self._is_linear], np.flatnonzero(rows.is_equality[self._is_linear])
        self.linear = Inequalities(sp.vstack([self._A, -self._A[twice]], "csr"), np.append(b, -b[twice]), self.is_whole)
        self._in_others = (rows.adjoint_magnitude(1.0 * ~self._is_linear) > 0) | (
            program.P is not None and program.P.diagonal() > 0
        )

    @cached_property
    def among_whole(self) -> Inequalities:
        """The rows that hold only whole columns, on those columns."""
        kept = np.flatnonzero(abs(self.linear.A) @ (1.0 * ~self.is_whole) == 0)
        return Inequalities(self.linear.A[kept][:, self.whole], self.linear.b[kept], np.ones(len(self.whole), bool))

    @cached_property
    def is_only_counted(self) -> Mask:
        """The whole columns that are switches, and stand only in the cost and in rows of switches."""
        is_switch = np.isin(np.arange(self.program.columns), self.whole[self.switches])
        in_mixed_row = (abs(self._A) @ (1.0 * ~is_switch) > 0) @ abs(self._A) > 0
        is_counted: Mask = (is_switch & ~in_mixed_row & ~self._in_others)[self.whole]
        return is_counted

    @cached_property
    def is_slack(self) -> Mask:
        """The switched columns that only loosen rows, at no cost, as the violation of one side of an `or` does."""
        A, is_slack = self.linear.A, np.isin(np.arange(self.program.columns), self.switched)
        is_slack &= (self.program.c == 0) & ~self._in_others & ~self.is_whole
        is_slack[A.indices[A.data < 0]] = False
        is_shared = ((A != 0) @ (1.0 * is_slack) > 1) @ abs(A) > 0
        is_slack &= ~is_shared
        return is_slack

    def needed(self, bounds: Floats) -> Floats:
        """The most that each slack must be, for the other columns to lie anywhere within these bounds."""
        A, most = self.linear.A, np.zeros(self.program.columns)
        at = self.is_slack[A.indices]
        np.maximum.at(most, A.indices[at], (-self.linear.others(bounds, -1) / A.data)[at])
        return most

    @cached_property
    def bounds(self) -> Floats | None:
        """The lower and upper bounds of all columns, or None if the linear rows contradict each other."""
        if self._misses_the_lattice():
            return None
        bounds = self.linear.tightened(np.array([[-np.inf], [np.inf]]).repeat(self.program.columns, axis=1))
        if bounds is not None and self.is_slack.any():
            bounds[0, self.is_slack] = 0
            bounds[1, self.is_slack] = (1 + 1e-9) * self.needed(bounds)[self.is_slack]
        return bounds

    def _misses_the_lattice(self) -> bool:
        """An even sum is never 13, which no amount of branching shows where the columns have no bounds."""
        rows, A = self.program.rows, self._A
        is_odd = ~self.is_whole[A.indices] | (A.data % 1 != 0) | (np.abs(A.data) >= 2**53)
        lengths = np.diff(A.indptr)
        is_plain = np.bincount(np.repeat(np.arange(len(lengths)), lengths), is_odd, len(lengths)) == 0
        if not len(at := np.flatnonzero(is_plain & rows.is_equality[self._is_linear] & (lengths > 0))):
            return False
        shares = rows.b[self._is_linear][at] / np.gcd.reduceat(np.abs(A[at].data).astype(np.int64), A[at].indptr[:-1])
        return bool((np.abs(shares - shares.round()) > 1e-9 * np.maximum(np.abs(shares), 1)).any())

    @property
    def is_bounded(self) -> Mask:
        """The switches whose columns have bounds, which then serve as their big M."""
        if self.bounds is None:
            return np.zeros(len(self.switches), bool)
        return np.asarray(np.isfinite(self.bounds[:, self.switched]).all(axis=0))

    def linked(self) -> Program:
        """The program with low·z ≤ s ≤ high·z, for each bounded switch z and its column s."""
        if self.bounds is None or not self.is_bounded.any():
            return self.program
        z, s = self.whole[self.switches[self.is_bounded]], self.switched[self.is_bounded]
        (low, high), rows = self.bounds[:, s], np.tile(np.arange(2 * len(s)), 2)
        entries = np.concatenate([-low.clip(max=0), high.clip(min=0), np.ones(len(s)), -np.ones(len(s))])
        A = sp.csr_array((entries, (rows, np.concatenate([z, z, s, s]))), (2 * len(s), self.program.columns))
        A.eliminate_zeros()
        return self.program.with_blocks(
            [*self.program.rows.blocks, Block.constraint(NONNEGATIVE, Matrix.of(A), np.zeros(A.shape[0]))]
        )
