"""What the parts of one solve share: its limits, its counts, and a place to say what they are doing."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

DEFAULT_TOLERANCE = 1e-6


class OutOfTime(Exception):
    pass


@dataclass
class Run:
    tolerance: float = DEFAULT_TOLERANCE
    deadline: float = math.inf  # by time.monotonic
    settings: Mapping[str, Any] = field(default_factory=dict)  # the user's, for Clarabel
    verbose: bool = False
    listener: Callable[[str], None] | None = None
    counts: Counter[str] = field(default_factory=Counter)
    methods: dict[str, str] = field(default_factory=dict)  # what the optimiser did, in words

    @property
    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def step(self, kind: str) -> None:
        """Counts one step of some kind, unless time is up."""
        if self.time_left <= 0:
            raise OutOfTime
        self.counts[kind] += 1
        if self.listener:
            self.listener(f"{kind}: {self.counts[kind]}")
