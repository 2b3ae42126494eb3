"""This module writes a solve's results, or an error, as strict JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.report.display import skip_notes
from cvxc.results.solve_result import SolveResult

if TYPE_CHECKING:
    from cvxc.results.prediction import PredictionResult


def solution_record(solution: SolveResult) -> dict[str, Any]:
    variables, outputs, duals = solution.variables, solution.outputs, solution.duals
    labels = {name: [axis.labels() for axis in result.axes] for name, result in {**variables, **outputs}.items()}
    return {
        "status": str(solution.status),
        "objective": solution.objective,
        "bound": solution.bound,
        "gap": solution.gap,
        "variables": {name: result.values for name, result in variables.items()},
        "outputs": {name: result.values for name, result in outputs.items()},
        "duals": {name: result.values for name, result in duals.items()},
        "labels": {name: axes for name, axes in labels.items() if any(axes)},
        "warnings": [*solution.warnings, *skip_notes(solution.skipped_duals)],
        "explanation": solution.explanation,
        "stats": solution.stats,
    }


def prediction_record(prediction: PredictionResult) -> dict[str, Any]:
    """The record has the keys by which a saved result is read as data."""
    labels = {name: [axis.labels() for axis in result.axes] for name, result in prediction.outputs.items()}
    return {
        "status": "optimal",
        "variables": {},
        "outputs": {name: result.values for name, result in prediction.outputs.items()},
        "duals": {},
        "labels": {name: axes for name, axes in labels.items() if any(axes)},
        "warnings": [*prediction.warnings, *skip_notes(prediction.skipped)],
    }


def error_record(errors: Sequence[CvxError]) -> dict[str, Any]:
    first, *others = ({"message": str(error), "line": error.line, "column": error.column} for error in errors)
    return {"error": first} | ({"further_errors": others} if others else {})


def dumps(record: dict[str, Any]) -> str:
    return json.dumps(_plain({"version": 1, **record}), allow_nan=False)  # A saved fit has a version of its own.


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | complex) and np.iscomplexobj(value):
        return {"real": _plain(value.real), "imag": _plain(value.imag)}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype == float and np.isfinite(value).all() else _plain(value.tolist())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
