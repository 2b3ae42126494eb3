"""What a solve ends in: a status, with the point, the certificate or the direction that supports it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from cvxc.conic.verify.cancellation import Cancellation
from cvxc.conic.verify.optimality import Verdict
from cvxc.linalg.arrays import Floats, Mask


class Status(StrEnum):
    OPTIMAL = "optimal"
    INACCURATE = "inaccurate"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    STOPPED = "stopped"
    FAILED = "failed"


@dataclass(frozen=True)
class Answer:
    status: Status
    verdict: Verdict | None = None  # This is of the best point.
    certificate: Floats | None = None  # These multipliers prove infeasibility.
    direction: Floats | None = None  # Along this the objective keeps improving.
    cancellation: Cancellation | None = None
    flat: Mask | None = None  # These columns of an optimum can move without changing anything.
    keeps_levels: bool = False  # The vectors are of a model's program with levels, and not of that in cones.
    cause: str = ""  # A caller that solves several programs may know better than the rest why it has no verdict.
    bound: float | None = None  # A search has shown that no point is better than this.
    is_abridged: bool = False  # Only the multipliers that reports show were kept.
    is_interrupted: bool = False  # Ctrl-C ended the search, so a caller with more solves ahead stops too.
