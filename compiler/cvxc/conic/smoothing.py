"""A guess of which rows of a tall piecewise-linear loss end at their kinks, from the loss with its kinks rounded."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.arrays import Array
from cvxc.conic.program import OPEN, Block, Candidate, Kinked, Program, Smooth
from cvxc.conic.run import Run
from cvxc.conic.subproblem import solve_subproblem

_SHRINK = 4  # how many times fewer rows each stage keeps in the rounded zone
_STAGES = 12


class Rounded(Smooth):
    """A kink with a parabola in its place between −width and width."""

    def __init__(self, kink: Kinked, width: float) -> None:
        self.slopes, self.width = kink.slopes, width
        self._middle, self._half = sum(kink.slopes) / 2, (kink.slopes[1] - kink.slopes[0]) / 2

    def value(self, r: Array) -> Array:
        inside = r.clip(-self.width, self.width)
        return self._middle * r + self._half / self.width * (inside * (r - inside / 2) + self.width**2 / 2)

    def derivatives(self, r: Array) -> tuple[Array, Array]:
        curvature = self._half / self.width
        return self._middle + curvature * r.clip(-self.width, self.width), curvature * (np.abs(r) < self.width)


def smoothed_solution(program: Program, losses: list[Block], start: Candidate, zone: int, run: Run) -> Candidate | None:
    """The solution once only about `zone` rows of the `losses` are left in the rounded zone, which shrinks by stages."""
    rows = np.flatnonzero(program.by_row(lambda block: block in losses, bool))
    candidate: Candidate | None = start._replace(
        states=np.where(np.isin(np.arange(program.rows), rows), OPEN, start.states)
    )
    inside, width = float(len(rows)), np.inf
    for _ in range(_STAGES):
        assert candidate
        distances = np.abs(program.residuals(candidate.x)[rows])
        wanted = float(np.partition(distances, k := min(int(inside), len(rows) - 1))[k])
        width = min(max(wanted, width / 30) if width < np.inf else 2 * float(distances.mean()) or 1.0, width / 1.5)
        blocks = [
            replace(block, function=Rounded(block.function, width))
            if isinstance(block.function, Kinked) and block in losses
            else block
            for block in program.blocks
        ]
        rounded = replace(program, blocks=tuple(blocks))
        candidate = solve_subproblem(
            rounded, candidate, run, polish=False, rough=0.3 * (inside / len(rows)) ** 2 / _SHRINK**2
        )
        if candidate is None or (inside <= zone and width <= 2 * wanted):
            break
        if width <= 2 * wanted or not wanted:
            inside = max(zone, inside / _SHRINK)
    return candidate
