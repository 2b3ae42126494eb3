"""Outer approximation: HiGHS searches a linear model that lies below the convex one, and each of its points adds cuts.

A linear model is the case with no cut. The points are verified here, but the bound is HiGHS's word.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxc.classes.integer.nodes import Nodes
from cvxc.classes.integer.structure import Structure
from cvxc.conic import solve as conic
from cvxc.conic.answer import Status
from cvxc.conic.backend.highs import LinearForm, add_rows, new_highs
from cvxc.conic.backend.standard_form import Lowering
from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.terms import SQUARED, Smooth
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Feasibility, Signs
from cvxc.conic.run import Log
from cvxc.linalg.arrays import Floats, Ints, Sparse, as_dense, is_sparse, submatrix
from cvxc.linalg.factorisations import semidefinite_factor
from cvxc.linalg.matrix import Matrix

_TANGENTS = np.linspace(0.1, 0.9, 5)  # Tangents across a term's range spare most rounds of a unit commitment.
_STEEPEST = 1e8  # A steeper cut would cost HiGHS its digits, and cuts off only a sliver.
_TOLERANCES = (1e-6, 1e-9)  # The second is for a model in which a big M leaks through the first.
_FIRST_GAP = 1e-3  # The first cuts are no nearer the terms than this, so a closer search would be in vain.
_GRACE = 5.0  # After a time limit, the best point may take so many seconds to be verified.
_REPORT = 0.5


def applies(program: Program) -> bool:
    """Each term must be linear in pieces, or have tangents wherever its linear domain holds."""
    return all(
        block.function.is_indicator
        or block.function.is_polyhedral
        or (block.function.is_smooth and (block.function.domain is None or block.function.domain.is_polyhedral))
        for block in program.rows.blocks
    )


class OuterApproximation:
    """`run` ends when the gap is closed, or when a round gains nothing. Branch and bound can then go on."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes, self.structure = nodes, nodes.structure
        self.program = program = self.structure.linked()
        self._terms = [block for _, block, _ in program.rows.smooth_terms()] + _squares(program)
        self._is_curved = bool(self._terms or program.rows.is_conic.any())
        linear = [block for block in program.rows.blocks if block.function.is_polyhedral]
        signs = Signs(program.with_blocks([one for one in program.rows.blocks if not one.function.is_polyhedral]))
        form = LinearForm(
            Lowering(Program.of(program.c, [*linear, *signs.program.rows.blocks], None, program.offset)).cone_program
        )
        self._highs = new_highs(mip_abs_gap=0.0)
        form.give_to(self._highs, self.structure.whole)
        costs = np.concatenate([np.empty(0), *(one.weights[:: one.function.dimension] for one in self._terms)])
        self._first, free, none = len(form.program.q), np.full(len(costs), np.inf), np.empty(0, np.int32)
        self._highs.addCols(len(costs), costs, -free, free, 0, none, none, np.empty(0))
        self._width, self._is_interrupted, self._reported = self._first + len(costs), False, time.monotonic()
        self._gates = self._find_gates()
        self._highs.cbMipInterrupt.subscribe(self._watch)

    def run(self) -> None:
        nodes, seen, tolerances = self.nodes, set(), list(_TOLERANCES)
        if (self._is_curved) and not self._first_cuts():
            return
        while tolerances and not nodes.is_closed(nodes.bound):
            nodes.run.step("rounds")
            x = self._search(tolerances[0])
            if x is not None:
                values = x[self.structure.whole].round() + 0.0
                is_idle = (x[self.structure.switched] == 0) & (
                    self.program.c[self.structure.whole][self.structure.switches] > 0
                )
                values[self.structure.switches[is_idle]] = 0
                late = replace(nodes.run, deadline=max(nodes.run.deadline, time.monotonic() + _GRACE))
                found = nodes.offer(values, late)
            if self._is_interrupted:
                raise KeyboardInterrupt
            if x is None:
                nodes.run.check()
                return
            if values.tobytes() in seen or not (self._is_curved):
                tolerances.pop(0)
            seen.add(values.tobytes())
            if nodes.is_closed(nodes.bound):
                return
            nodes.run.check()
            self._cut(x, np.zeros(len(self.program.rows)))
            if found.verdict:
                self._cut(*found.verdict.point[:2])
            elif found.status is Status.INFEASIBLE:
                self._cut_off(values)

    def _find_gates(self) -> Ints:
        """For each nonnegative column x, a binary z of a row x ≤ Mz; or -1, as is the extra last entry."""
        structure, gates = self.structure, np.full(self.program.columns + 1, -1)
        linear, bounds = (
            Structure(self.program, structure.whole, structure.switches, structure.switched).linear,
            structure.bounds,
        )
        assert bounds is not None
        pairs = linear.A[np.flatnonzero((np.diff(linear.A.indptr) == 2) & (linear.b == 0))]
        order = pairs.data.reshape(-1, 2).argsort(axis=1)
        (x, z), signs = (
            np.take_along_axis(one.reshape(-1, 2), order, 1).T for one in (pairs.indices, np.sign(pairs.data))
        )
        is_gate = (signs[0] < signs[1]) & structure.is_whole[z] & (bounds[0, z] >= 0) & (bounds[1, z] <= 1)
        is_gate &= bounds[0, x] >= 0
        gates[x[is_gate]] = z[is_gate]
        return gates

    def _search(self, tolerance: float) -> Floats | None:
        highs, nodes = self._highs, self.nodes
        highs.setOptionValue("mip_feasibility_tolerance", tolerance)
        is_rough = self._is_curved and nodes.best is None
        highs.setOptionValue("mip_rel_gap", max(_FIRST_GAP * is_rough, nodes.run.tolerance / 2))
        if nodes.best:
            whole = self.structure.whole
            highs.setSolution(len(whole), whole.astype(np.int32), nodes.best.point.x[whole])
        highs.setOptionValue("time_limit", max(nodes.run.time_left, 0.0))
        with ThreadPoolExecutor(1) as thread:  # Compiled code hears no Ctrl-C, and its best point must not be lost.
            work = thread.submit(highs.run)
            try:
                work.result()
            except BaseException as error:
                self._is_interrupted = True
                if not isinstance(error, KeyboardInterrupt):
                    raise
        status, about = highs.getModelStatus().name, highs.getInfo()
        nodes.run.log.count("nodes", max(0, about.mip_node_count))
        if status == "kInfeasible" and nodes.best is None:
            nodes.bound = np.inf
        elif status in ("kOptimal", "kTimeLimit", "kInterrupt") and about.mip_dual_bound < np.inf:
            nodes.bound = max(nodes.bound, about.mip_dual_bound)
        has_point = status in ("kOptimal", "kTimeLimit", "kInterrupt") and np.isfinite(about.objective_function_value)
        return np.array(highs.getSolution().col_value[: self.program.columns]) if has_point else None

    def _watch(self, event: Any) -> None:
        if self._is_interrupted:
            event.interrupt()
        elif self.nodes.run.log.listener and time.monotonic() > self._reported + _REPORT:
            self._reported, found = time.monotonic(), event.data_out
            is_exact = not (self._is_curved)
            self.nodes.report(
                max(self.nodes.bound, found.mip_dual_bound), found.mip_primal_bound if is_exact else np.inf
            )

    def _first_cuts(self) -> bool:
        """Those of the continuous optimum give the linear model a bound."""
        answer = conic.solve(self.program, replace(self.nodes.run, log=Log(), verbose=False))
        self.nodes.run.check()
        if answer.status is not Status.OPTIMAL or answer.verdict is None:
            return False
        self.nodes.bound = answer.verdict.objective - answer.verdict.shortfall - answer.verdict.rounding
        self._cut(*answer.verdict.point[:2])
        assert self.structure.bounds is not None
        is_boxed = np.isfinite(self.structure.bounds).all(axis=0)
        low, high = np.where(is_boxed, self.structure.bounds, answer.verdict.point.x)
        for share in _TANGENTS if is_boxed.any() else ():
            self._cut(low + share * (high - low), np.zeros(len(self.program.rows)))
        return True

    def _cut_off(self, values: Floats) -> None:
        feasibility, count = Feasibility(self.program), self.program.columns
        fixed = Block.constraint(ZERO, Matrix.selection(self.structure.whole, 0, count, count), -values)
        program = feasibility.program.with_blocks([*feasibility.program.rows.blocks, fixed])
        answer = conic.solve(program, replace(self.nodes.run, log=Log(), verbose=False))
        if answer.certificate is not None:
            self._cut(None, feasibility.dual(answer.certificate[: len(feasibility.kept)], 0.0))

    def _cut(self, x: Floats | None, y: Floats) -> None:
        for A, b in (*(() if x is None else self._tangents(x)), *self._half_spaces(y)):
            sizes = abs(A).max(axis=1).toarray().ravel()
            if len(kept := np.flatnonzero((sizes > 0) & (sizes < _STEEPEST) & np.isfinite(b))):
                add_rows(self._highs, A[kept], b[kept])

    def _tangents(self, x: Floats) -> Iterator[tuple[Sparse, Floats]]:
        first = self._first
        for block in self._terms:
            function = block.function
            r: Floats = block.A @ x + block.b
            assert isinstance(function, Smooth)
            r = function.domain.interior(r) if function.domain else r
            slopes, count = function.derivatives(r)[0], len(r) // function.dimension
            A, b = self._weighted_sums(block, -slopes)
            epigraphs = sp.eye_array(count, self._width, k=first, format="csr")
            A, b = A + epigraphs, b + function.groups(slopes * r).sum(axis=1) - function.value(r)
            gates = self._gates[block.A.singletons[0]]
            if function.dimension == 1 and function.domain is None and len(at := np.flatnonzero(gates >= 0)):
                # Where a binary holds the column at zero, the cut may rise to the term's own value: a perspective cut.
                rises = (b + function.value(block.b))[at]
                A, b[at] = A + sp.csr_array((rises, (at, gates[at])), A.shape), b[at] - rises
            yield A, b
            first += count

    def _half_spaces(self, y: Floats) -> Iterator[tuple[Sparse, Floats]]:
        """Minus a cone's multipliers lie in its dual, and so give a half-space that holds it."""
        for block, part in self.program.rows.parts:
            if block.function.is_indicator and not block.function.is_polyhedral and y[part].any():
                sizes = np.abs(block.function.groups(y[part])).max(axis=1)
                yield self._weighted_sums(
                    block, -y[part] / np.repeat(np.where(sizes > 0, sizes, 1), block.function.dimension)
                )

    def _weighted_sums(self, block: Block, weights: Floats) -> tuple[Sparse, Floats]:
        groups = np.arange(len(weights)) // block.function.dimension
        A = block.A.explicit().scaled(weights).summed(groups, groups[-1] + 1).widened(self._width)
        return sp.csr_array(A.to_sparse()), block.function.groups(weights * block.b).sum(axis=1)


def _squares(program: Program) -> list[Block]:
    """The quadratic part as a sum of squares, each of which gets tangents of its own."""
    if (P := program.P) is None or not len(used := np.flatnonzero(P.diagonal())):
        return []
    picks = Matrix.selection(used, 0, program.columns, program.columns)
    if is_sparse(P) and P.count_nonzero() == len(used):
        return [Block(SQUARED, picks, np.zeros(len(used)), P.diagonal()[used] / 2)]
    root = picks.premultiplied(semidefinite_factor(as_dense(submatrix(P, used))))
    return [Block(SQUARED, root, np.zeros(root.shape[0]), np.full(root.shape[0], 0.5))]
