"""The answer to a geometric program's convex form is a verdict on logarithms, which is read back here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cvxc.conic import solve as conic
from cvxc.conic.answer import Answer, Status
from cvxc.conic.judge import Judge
from cvxc.conic.proposals import Feasibility
from cvxc.conic.run import Run
from cvxc.lower.lowered import as_written
from cvxc.pipeline.compile import Compiled


def solve_in_logarithms(compiled: Compiled, run: Run, solve: Callable[[Run], Answer]) -> Answer:
    answer = solve(run)
    # A relative gap in the objective is an absolute one in its logarithm.
    if answer.status is Status.OPTIMAL and answer.verdict and answer.verdict.shortfall > run.tolerance:
        return solve(replace(run, tolerance=run.tolerance / max(1, abs(answer.verdict.objective))))
    if answer.status is not Status.UNBOUNDED or compiled.layout.sign < 0:
        return answer
    # A logarithm that falls for ever is that of an objective which only approaches zero.
    feasibility, judge = Feasibility(compiled.program), Judge(compiled.program, run, partial(as_written, compiled))
    if feasible := conic.solve(feasibility.program, run, optimize=False).verdict:
        judge.first_verified([feasibility.point(feasible.point)])
    found = judge.give_up(Status.INACCURATE)
    return replace(found, status=Status.INACCURATE if found.verdict else Status.FAILED, direction=answer.direction)
