"""A `FitResult` is what remains of a solve without its model's data: the results, and the means to predict."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cvxc.base.diagnostics import CvxError, did_you_mean, listing
from cvxc.conic.answer import Status
from cvxc.data import files
from cvxc.data.formats.predictor import Predictor
from cvxc.data.formats.saved import Saved
from cvxc.data.table import Table
from cvxc.model.shapes import Axis, named_axis
from cvxc.results.prediction import PredictionResult, predict
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import NamedArray


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    status: Status
    objective: float
    results: Mapping[str, NamedArray]
    predictor: Predictor | None
    bound: float = math.nan

    @staticmethod
    def of(solution: SolveResult) -> FitResult:
        solution.require_point()
        return FitResult(solution.status, solution.objective, solution.by_name, solution.predictor, solution.bound)

    @staticmethod
    def read(path: Path) -> FitResult:
        if not isinstance(saved := files.read(path), Saved) or saved.status not in set(Status):
            raise CvxError(f"{path} is no saved fit", help="`cvxc solve MODEL --out FILE.npz` saves one, as does .json")
        results = {name: _named(table, saved.labels.get(name, ())) for name, table in saved.items()}
        objective, bound = (
            float(one) if isinstance(one, float | int) else math.nan for one in (saved.objective, saved.bound)
        )
        return FitResult(Status(saved.status), objective, results, saved.predictor, bound)

    def look_up(self, name: str) -> NamedArray:
        if name not in self.results:
            hint = did_you_mean(str(name), self.results) or f"there are {listing(self.results)}"
            raise CvxError(f"there is no variable or output `{name}`", help=hint)
        return self.results[name]

    def predict(self, data: Mapping[str, Table]) -> PredictionResult:
        if self.predictor is None:
            hint = "solve the model again to save it with its fit, or pass this file as data to a model of outputs"
            raise CvxError("this file holds results but no model, as those of format version 1 do", help=hint)
        found = predict(self.predictor, data)
        of_status = [] if self.status is Status.OPTIMAL else [f"the status of the fit was {self.status}"]
        return replace(found, warnings=[*of_status, *found.warnings])


def _named(table: Table, labels: list[list[str] | None] | tuple[()]) -> NamedArray:
    values, names = np.asarray(table.values), [*labels, None, None, None]
    axes = (
        named_axis(one) if one and len(one) == size else Axis(size)
        for one, size in zip(names, values.shape, strict=False)
    )
    return NamedArray(values, tuple(axes))
