"""`load` opens a saved `Fit`, which makes a `Prediction` from new data."""

from __future__ import annotations

import os
from pathlib import Path

from cvxc.api.results import Results, warn
from cvxc.base.diagnostics import listing
from cvxc.conic.answer import Status
from cvxc.pipeline.inputs import Data, read_data
from cvxc.report.display import skip_notes
from cvxc.results.fit import FitResult
from cvxc.results.prediction import PredictionResult
from cvxc.results.solve_result import relative_gap


class Prediction(Results):
    """These are the outputs that were waiting for new data. `prediction[name]` is one of them."""

    def __init__(self, result: PredictionResult) -> None:
        self._result: PredictionResult = result

    @property
    def warnings(self) -> list[str]:
        """They also say which outputs were skipped, and why."""
        return [*self._result.warnings, *skip_notes(self._result.skipped)]

    def __repr__(self) -> str:
        return f"<cvxc.Prediction: {listing(self._result.outputs)}>"


class Fit(Results):
    """This is a solution without its training data. `fit[name]` is a variable or an output."""

    def __init__(self, result: FitResult) -> None:
        self._result: FitResult = result

    @property
    def status(self) -> Status:
        return self._result.status

    @property
    def objective(self) -> float:
        return self._result.objective

    @property
    def bound(self) -> float:
        """It is NaN in a fit that was saved without one."""
        return self._result.bound

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.bound)

    def predict(self, data: Data) -> Prediction:
        """Return the outputs that were waiting for these names."""
        found = self._result.predict(read_data(data))
        warn(found.warnings)
        return Prediction(found)

    def __repr__(self) -> str:
        return f"<cvxc.Fit: {self.status}, objective {self.objective:.8g}; {listing(self._result.results)}>"


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a .npz or .json file that `Solution.save` or `--out` wrote. It is never unpickled, and reads no other."""
    return Fit(FitResult.read(Path(path).expanduser()))
