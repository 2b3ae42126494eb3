"""What the parts of one solve share: its limits, and a log that they only write to."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cvxc.conic.workspace import Workspace

DEFAULT_TOLERANCE = 1e-6  # Clarabel aims at 1e-8 or better, which leaves the verifier two digits of room.


class LimitReached(Exception):
    """The deadline has passed, or the user's limit on iterations has."""


class OverBudget(Exception):
    """A method has used up its share of the plan, so the next one takes over."""


@dataclass
class Budget:
    """Work is counted in estimated seconds and not by a clock, so a solve takes the same path on any machine."""

    seconds: float = math.inf

    def spend(self, seconds: float) -> None:
        self.seconds -= seconds
        if self.seconds < 0:
            raise OverBudget


@dataclass
class Log:
    """Nothing in `conic` reads this, so what is reported can never steer a solve."""

    listener: Callable[[str], None] | None = None
    counts: Counter[str] = field(default_factory=Counter)
    methods: dict[str, str] = field(default_factory=dict)  # Each entry says in words what was done on one topic.

    def count(self, kind: str, amount: int = 1) -> None:
        self.counts[kind] += amount

    def step(self, kind: str) -> None:
        self.count(kind)
        self.say(f"{kind}: {self.counts[kind]}")

    def say(self, words: str) -> None:
        if self.listener:
            self.listener(words)

    def did(self, topic: str, words: str) -> None:
        self.methods.setdefault(topic, words)

    def gave_up(self) -> None:
        if self.methods:
            self.methods = {"gave up": "it reached no verified answer, so the whole cone program was solved"}


@dataclass(frozen=True)
class Run:
    tolerance: float = DEFAULT_TOLERANCE
    deadline: float = math.inf  # The deadline is read on `time.monotonic`.
    settings: Mapping[str, Any] = field(default_factory=dict)  # These are the user's, for Clarabel.
    verbose: bool = False
    log: Log = field(default_factory=Log)
    budget: Budget = field(default_factory=Budget)
    workspace: Workspace = field(default_factory=Workspace)

    @property
    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def check(self) -> None:
        if self.time_left <= 0:
            raise LimitReached

    def step(self, kind: str) -> None:
        """Counts one step of some kind, unless time is up."""
        self.check()
        self.log.step(kind)
