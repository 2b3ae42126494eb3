"""What a solve ends in: a status, with the point, the certificate or the direction that supports it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cvxc.conic.state import State
from cvxc.conic.verify.optimality import Verdict
from cvxc.linalg.arrays import Array


class Status(StrEnum):
    OPTIMAL = "optimal"
    INACCURATE = "inaccurate"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    STOPPED = "stopped"
    FAILED = "failed"


class Cancellation(NamedTuple):
    """Evaluating the model at its optimum cancels so many digits that rounding exceeds the tolerance."""

    error: float  # Rounding is this share of the result.
    dependent: Array  # These columns are nearly dependent. If there are none, the origin is far away.


@dataclass(frozen=True)
class Answer:
    status: Status
    verdict: Verdict | None = None  # This is of the best point.
    certificate: Array | None = None  # These multipliers prove infeasibility.
    direction: Array | None = None  # Along this the objective keeps improving.
    cancellation: Cancellation | None = None
    state: State | None = None
