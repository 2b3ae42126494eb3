"""One solve of a compiled model, under the caller's options."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from cvxc.base.diagnostics import CvxError
from cvxc.conic.answer import Answer
from cvxc.conic.backend.clarabel import check_settings
from cvxc.conic.proposals import Point
from cvxc.conic.run import DEFAULT_TOLERANCE, Log, Run
from cvxc.pipeline.compile import Compiled, guarded


@dataclass(frozen=True)
class Options:
    tolerance: float | None = None
    time_limit: float | None = None
    optimize: bool = True
    verbose: bool = False
    settings: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.tolerance is not None and not (isinstance(self.tolerance, Real) and 0 < self.tolerance < 1):
            raise CvxError(f"the tolerance must be a number between 0 and 1, not {self.tolerance!r}")
        if self.time_limit is not None and not (isinstance(self.time_limit, Real) and self.time_limit >= 0):
            raise CvxError(f"the time limit must be a number of seconds, not {self.time_limit!r}")
        if self.settings:
            check_settings(self.settings)


class RawResult(NamedTuple):
    """A solve leaves this in the program's own rows and columns; `results/` reads it by the model's names."""

    answer: Answer
    stats: dict[str, Any]

    def unless_interrupted(self) -> RawResult:
        """One solve among many passes Ctrl-C on."""
        if self.answer.is_interrupted:
            raise KeyboardInterrupt
        return self


def solve_compiled(
    compiled: Compiled, options: Options, listener: Callable[[str], None] | None = None, start: Point | None = None
) -> RawResult:
    began = time.monotonic()
    optimize = options.optimize and not compiled.inputs.plain
    with guarded(), compiled.workspaces.borrow() as workspace:
        run = Run(
            options.tolerance or DEFAULT_TOLERANCE,
            began + (math.inf if options.time_limit is None else options.time_limit),
            options.settings or {},
            options.verbose,
            Log(listener or (print if options.verbose else None)),
            workspace=workspace,
        )
        answer = compiled.checked.problem_class.answer(compiled.lowered, run, optimize=optimize, start=start)
        program = compiled.lowered.of(answer).program
    stats: dict[str, Any] = {
        "seconds": {**compiled.seconds, "solve": time.monotonic() - began},
        "columns": program.columns,
        "rows": len(program.rows),
        "iterations": 0,
        **{kind.lower().replace(" ", "_"): count for kind, count in run.log.counts.items()},
        "optimiser": list(run.log.methods.values()),
    }
    if verdict := answer.verdict:
        stats |= {"gap": verdict.gap, "violation": verdict.violation, "stationarity": verdict.stationarity}
    return RawResult(answer, stats)
