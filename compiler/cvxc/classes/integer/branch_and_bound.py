"""Branch and bound on the convex model itself. It needs no big M, since it branches on "this entry is zero".

Every bound comes from a verified solve. A node whose solve fails keeps its parent's bound, and is not pruned.
"""

from __future__ import annotations

import heapq
import time
from dataclasses import dataclass, field, replace

import numpy as np

from cvxc.classes.integer.nodes import Nodes, Relaxation
from cvxc.classes.integer.outer_approximation import OuterApproximation
from cvxc.classes.integer.structure import Structure
from cvxc.conic.answer import Status
from cvxc.conic.proposals import Feasibility
from cvxc.linalg.arrays import Floats, is_whole

_NEARLY_WHOLE = 1e-6  # Such a value is rounded and tried. If that loses, the search branches on it after all.
_MOST_NUMBERS = 10**7  # The open nodes may hold so many, in 80 MB. Then the search goes depth first.
_NUMBERS_FOR_A_NODE = 100  # Its Python objects take this much.
_REPORT = 0.5  # These are the seconds between two reports of progress.


@dataclass(order=True)
class _Node:
    bound: float
    bounds: Floats = field(compare=False)
    known: Relaxation | None = field(default=None, compare=False)  # It has its parent's convex program.


class Tree:
    """`run` ends when no node is open. The best point and the bound are left in the `nodes`, however it ends."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes, self.structure = nodes, nodes.structure
        self.ray: Floats | None = None  # Along this the objective has no bound, from a whole point.
        self._heap: list[_Node] = []
        self._stack: list[_Node] = []
        self._unsettled = np.inf  # This is the least bound of the nodes that were closed or could not be solved.
        program = self.structure.program
        hessians = program.rows.derivatives(program.rows.interior(program.rows.b))[1]
        curvatures = np.nan_to_num(program.hessian_diagonal(hessians)[self.structure.switched])
        self._scales = np.sqrt(curvatures) if (curvatures > 0).all() else np.ones(len(curvatures))

    def run(self, bounds: Floats) -> None:
        nodes, reported = self.nodes, time.monotonic()
        most = _MOST_NUMBERS // (_NUMBERS_FOR_A_NODE + 2 * bounds.shape[1])
        self._stack.append(node := _Node(nodes.bound, bounds))
        try:
            while (self._stack or self._heap) and self.ray is None:
                node = self._stack.pop() if self._stack else heapq.heappop(self._heap)
                nodes.run.check()
                for at, child in enumerate(children := self._children(node), 1):
                    if at == len(children) or len(self._heap) >= most:  # The likelier child is last, and goes next.
                        self._stack.append(child)
                    else:
                        heapq.heappush(self._heap, replace(child, known=None))
                node = _Node(np.inf, bounds)
                if nodes.run.log.listener and time.monotonic() > reported + _REPORT:
                    nodes.report(self._least(node))
                    reported = time.monotonic()
        finally:
            nodes.bound = max(nodes.bound, self._least(node))

    def _least(self, current: _Node) -> float:
        return min(self._unsettled, *(one.bound for one in (current, *self._stack, *self._heap[:1])))

    def _settle(self, bound: float) -> list[_Node]:
        self._unsettled = min(self._unsettled, bound)
        return []

    def _children(self, node: _Node) -> list[_Node]:
        nodes, structure = self.nodes, self.structure
        if nodes.is_closed(node.bound):
            return self._settle(node.bound)
        if (bounds := structure.among_whole.tightened(node.bounds)) is None:
            return []
        found = node.known if node.known and np.array_equal(bounds, node.bounds) else nodes.relax(bounds)
        if nodes.is_closed(bound := max(node.bound, found.bound)):
            return self._settle(bound)
        node, is_open = _Node(bound, bounds, found), bounds[0] < bounds[1]
        if found.status is Status.UNBOUNDED and self._is_unbounded(node):
            return []
        if found.verdict:
            x = found.verdict.point.x
            if (children := self._on_a_violation(node, x)) is not None:
                return children
            values = np.where(structure.is_switch, bounds[0], x[structure.whole].round().clip(*bounds)) + 0.0
            fixed = nodes.offer(values)
            if nodes.is_closed(bound) or not is_open.any():
                return self._settle(max(bound, fixed.bound) if not is_open.any() else bound)
            errors = np.where(structure.is_switch, 0, np.abs(x[structure.whole] - values))
        elif not is_open.any():
            return self._settle(bound)
        else:
            values, errors = np.zeros(len(is_open)).clip(*bounds), 1 / (1 + bounds[1] - bounds[0])
        at = int(np.where(is_open, errors, -1).argmax())
        if found.status is not Status.OPTIMAL and np.isinf(bounds[:, at]).any():  # The branching would never end.
            return self._settle(bound)
        return self._split(node, at, values[at] - (values[at] == bounds[1, at]), upwards=False)

    def _on_a_violation(self, node: _Node, x: Floats) -> list[_Node] | None:
        structure, bounds = self.structure, node.bounds
        values = x[structure.whole].clip(*bounds)
        fractions = np.where(structure.is_switch, 0, np.abs(values - values.round()))
        sizes = np.abs(x[structure.switched]) * self._scales * (bounds[0, structure.switches] == 0)
        if sizes.any():  # The largest entry is the likeliest to stay, and the dearest to do without.
            at = int(sizes.argmax())
            return self._split(
                node, int(structure.switches[at]), 0, upwards=not structure.is_slack[structure.switched[at]]
            )
        if fractions.max(initial=0) > _NEARLY_WHOLE:
            at = int(fractions.argmax())
            return self._split(node, at, np.floor(values[at]), upwards=values[at] % 1 > 0.5)
        return None

    def _split(self, node: _Node, at: int, below: float, *, upwards: bool) -> list[_Node]:
        lower, upper = (_Node(node.bound, node.bounds.copy()) for _ in range(2))
        lower.bounds[1, at], upper.bounds[0, at] = below, below + 1
        if self.structure.is_only_counted[at] and node.known:
            cost = self.structure.program.c[self.structure.whole[at]]
            upper.known = node.known._replace(bound=node.known.bound + cost)
            upper.bound = max(node.bound, upper.known.bound)
        return [lower, upper] if upwards else [upper, lower]

    def _is_unbounded(self, node: _Node) -> bool:
        """A ray proves nothing until a whole point is found from which it keeps to whole points. True ends the node."""
        assert node.known and node.known.direction is not None
        structure, ray = self.structure, node.known.direction
        program, steps = structure.program, np.abs(ray[structure.whole])
        if (ray[structure.switched] != 0)[node.bounds[0, structure.switches] == 0].any() or (
            structure.is_slack[structure.switched]
            & (node.bounds[0, structure.switches] < node.bounds[1, structure.switches])
        ).any():
            return False
        ratios = np.round(steps[steps > 0] / steps.max(initial=0) * 2520, 6)  # This is divisible by 1 to 10.
        if not (is_whole(ratios) or (program.rows.is_polyhedral.all() and program.P is None)):
            return False
        feasibility = Structure(Feasibility(program).program, structure.whole, structure.switches, structure.switched)
        search = Nodes(feasibility, self.nodes.run, None, optimize=self.nodes.optimize)
        is_root = structure.bounds is not None and np.array_equal(node.bounds, structure.bounds[:, structure.whole])
        if search.optimize and is_root and not len(structure.switches):  # HiGHS sees at once that no even sum is odd.
            OuterApproximation(search).run()
        if not search.is_closed(search.bound):
            Tree(search).run(node.bounds)
        self.ray = ray if search.best else None
        self._settle(-np.inf if search.bound < np.inf else np.inf)
        return True
