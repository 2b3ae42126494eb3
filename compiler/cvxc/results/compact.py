"""This module shrinks a solve's result to what a worker should send back, and restores it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.linalg.arrays import Array
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.solve import RawResult
from cvxc.results.solve_result import SolveResult


def compact(result: SolveResult) -> RawResult:
    """Keep only the multipliers that can be asked for, since the rest are as many as the data's rows."""
    answer = result.answer
    if answer.verdict:
        answer = replace(answer, verdict=replace(answer.verdict, y=answer.verdict.y[_labelled_rows(result.compiled)]))
    return RawResult(answer, dict(result.stats))


def restore(compiled: Compiled, raw: RawResult) -> SolveResult:
    answer = raw.answer
    if answer.verdict:
        y = np.zeros(compiled.program.rows)
        y[_labelled_rows(compiled)] = answer.verdict.y
        answer = replace(answer, verdict=replace(answer.verdict, y=y))
    return SolveResult(compiled, answer, raw.stats)


def _labelled_rows(compiled: Compiled) -> Array:
    kept = np.zeros(compiled.program.rows, bool)
    for placed in compiled.layout.placed:
        if placed.constraint.statement.label:
            kept[placed.rows[placed.rows >= 0]] = True
    return kept
