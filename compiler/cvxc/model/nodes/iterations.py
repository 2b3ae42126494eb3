"""A `Loop` is the table of iterations that the batch axis of an expression runs over."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cvxc.linalg.arrays import Cells, Ints

if TYPE_CHECKING:
    from cvxc.model.nodes.expression import Expr


@dataclass(eq=False)
class Loop:
    """The iterations that remain after one clause of a `for`, each inside one iteration of the enclosing loop."""

    parent: Loop | None
    parent_iterations: Ints
    header: Expr  # The header prints what the index runs over, or the condition.
    index: tuple[str, Cells] | None = None  # The index's name, and its value at each iteration.
    counter: tuple[str, Cells] | None = None  # The printed index hides no other name, and has no value twice.

    @property
    def count(self) -> int:
        return len(self.parent_iterations)

    def chain(self, outer: Loop | None = None) -> list[Loop]:
        """The clauses inside `outer`, down to this one."""
        loops: list[Loop] = [self]
        while (parent := loops[0].parent) is not outer and parent is not None:
            loops.insert(0, parent)
        return loops

    def iterations_of(self, outer: Loop | None) -> Ints:
        """For each iteration, the iteration of an enclosing loop that it lies in."""
        iterations: Ints = np.arange(self.count)
        for loop in reversed(self.chain(outer)) if outer is not self else ():
            iterations = loop.parent_iterations[iterations]
        return iterations

    def indices(self, *, printed: bool = False) -> list[tuple[str, Cells]]:
        """The indices of this loop and those around it, each with its value at every iteration."""
        pairs = [(loop, loop.counter if printed else loop.index) for loop in self.chain()]
        return [(pair[0], pair[1][self.iterations_of(loop)]) for loop, pair in pairs if pair]
