"""One solve of a compiled model, under the caller's options."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from cvxc.base.diagnostics import CvxError
from cvxc.classes.convex import shortest
from cvxc.conic import solve as conic
from cvxc.conic.answer import Answer, Status
from cvxc.conic.backend.clarabel import check_settings
from cvxc.conic.run import DEFAULT_TOLERANCE, LimitReached, Log, Run
from cvxc.conic.state import State
from cvxc.lower.lowered import as_written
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


def solve_compiled(
    compiled: Compiled, options: Options, listener: Callable[[str], None] | None = None, start: State | None = None
) -> RawResult:
    began = time.monotonic()
    run = Run(
        options.tolerance or DEFAULT_TOLERANCE,
        began + (math.inf if options.time_limit is None else options.time_limit),
        options.settings or {},
        options.verbose,
        Log(listener or (print if options.verbose else None)),
    )
    certified, optimize = compiled.checked.certified, options.optimize and not compiled.inputs.plain

    def solve(stated: Compiled, run: Run, start: State | None = start) -> Answer:
        answer = conic.solve(stated.program, run, optimize=optimize, written=partial(as_written, stated), start=start)
        if answer.direction is None or not (answer.verdict and answer.verdict.is_optimal):
            return answer
        # If only the variables of the rules run off, the model itself has its optimum where it stands.
        own = sum(one.unknowns[0] for one in stated.checked.model.variables)
        return answer if answer.direction[:own].any() else replace(answer, status=Status.OPTIMAL, direction=None)

    with guarded():
        if compiled.unproven and not _are_proved(compiled, run):
            answer = Answer(Status.STOPPED, cause="A limit stopped the proof that the denominators are positive.")
        elif certified.levels:
            from cvxc.classes.quasiconvex.problem import solve_quasiconvex

            answer = solve_quasiconvex(compiled, certified.levels, run, solve, optimize=optimize)
        elif certified.has_log_objective:
            from cvxc.classes.geometric.problem import solve_in_logarithms

            answer = solve_in_logarithms(compiled, run, partial(solve, compiled))
        else:
            answer = solve(compiled, run)
            answer = (
                shortest(compiled, answer) if answer.status is Status.OPTIMAL and not certified.logarithms else answer
            )
        if certified.ratios and answer.status is Status.OPTIMAL and answer.verdict:
            from cvxc.classes.quasiconvex.denominators import with_ratios_checked

            answer = with_ratios_checked(answer, certified.ratios, compiled.point(answer.verdict.point.x))
    stats: dict[str, Any] = {
        "seconds": {**compiled.seconds, "solve": time.monotonic() - began},
        "columns": compiled.program.columns,
        "rows": len(compiled.program.rows),
        "iterations": 0,
        **{kind.lower().replace(" ", "_"): count for kind, count in run.log.counts.items()},
        "optimiser": list(run.log.methods.values()),
    }
    if verdict := answer.verdict:
        stats |= {"gap": verdict.gap, "violation": verdict.violation, "stationarity": verdict.stationarity}
    return RawResult(answer, stats)


def _are_proved(compiled: Compiled, run: Run) -> bool:
    from cvxc.classes.quasiconvex.denominators import require_positive

    try:
        require_positive(compiled.checked.certified, Run(deadline=run.deadline))
    except LimitReached:
        return False
    compiled.unproven = False
    return True
