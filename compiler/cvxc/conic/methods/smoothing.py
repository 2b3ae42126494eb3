"""A guess of which rows of a tall piecewise-linear loss end at their kinks, from the loss with its kinks rounded."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.conic.methods.subproblem import solve_subproblem
from cvxc.conic.program import OPEN, Block, Candidate, Kinked, Program, Smooth
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Array, how_many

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
    """The solution once the rounded zone, which shrinks by stages, holds only about `zone` rows of the `losses`."""
    is_loss = program.by_row(lambda block: block in losses, bool)
    candidate = start._replace(states=np.where(is_loss, OPEN, start.states))
    distances = np.abs(program.residuals(start.x)[is_loss])
    width, share = 2 * float(distances.mean()) or 1.0, 1.0
    for _ in range(_STAGES):
        rounded = replace(
            program, blocks=tuple(_rounded(block, width) if block in losses else block for block in program.blocks)
        )
        found = solve_subproblem(rounded, candidate, run, polish=False, rough=0.3 * (share / _SHRINK) ** 2)
        if found is None:
            return None
        candidate, distances = found, np.abs(program.residuals(found.x)[is_loss])
        if (inside := how_many(distances < width)) <= 1.5 * zone:
            break
        wanted = max(zone, inside // _SHRINK)
        width = max(min(float(np.partition(distances, wanted)[wanted]), width * wanted / inside), width / 30)
        share = wanted / len(distances)
    return candidate


def _rounded(block: Block, width: float) -> Block:
    assert isinstance(block.function, Kinked)
    return replace(block, function=Rounded(block.function, width))
