"""This module shrinks a solve's result to what a worker should send back, and restores it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.conic.answer import Answer
from cvxc.conic.proposals import Point
from cvxc.linalg.arrays import Floats, Mask
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.solve import RawResult
from cvxc.results.solve_result import SolveResult


def compact(result: SolveResult) -> RawResult:
    """Keep only the multipliers that can be asked for, since the rest are as many as the data's rows."""
    answer = result.answer
    if answer.verdict:
        answer = _with_multipliers(answer, answer.verdict.point.y[_labelled_rows(result.compiled)])
    return RawResult(answer, dict(result.stats))


def restore(compiled: Compiled, raw: RawResult) -> SolveResult:
    answer, compiled = raw.answer, compiled.of(raw.answer)
    if answer.verdict:
        y = np.zeros(len(compiled.program.rows))
        y[_labelled_rows(compiled)] = answer.verdict.point.y
        answer = _with_multipliers(answer, y)
    return SolveResult(compiled, answer, raw.stats)


def _with_multipliers(answer: Answer, y: Floats) -> Answer:
    assert answer.verdict
    return replace(answer, is_abridged=True, verdict=replace(answer.verdict, point=Point.of(answer.verdict.point.x, y)))


def _labelled_rows(compiled: Compiled) -> Mask:
    kept, declarations = np.zeros(len(compiled.program.rows), bool), {one.span for one in compiled.checked.variables}
    for placed in compiled.layout.placed:
        if placed.constraint.statement.label or placed.constraint.statement.span in declarations:
            kept[placed.rows[placed.rows >= 0]] = True
    return kept
