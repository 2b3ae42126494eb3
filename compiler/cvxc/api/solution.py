"""`Solution` is the public face of a `SolveResult`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from cvxc.api.results import Results, warn
from cvxc.base.diagnostics import CvxError, listing
from cvxc.base.extras import require_extra
from cvxc.conic.answer import Status
from cvxc.pipeline.inputs import Data, read_data
from cvxc.results.conflicts import Conflict
from cvxc.results.solve_result import SolveResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cvxc.api.fit import Prediction


class Solution(Results):
    """This is what `solve` found. `solution[name]` is a variable or an output."""

    def __init__(self, result: SolveResult) -> None:
        self._result: SolveResult = result

    @property
    def status(self) -> Status:
        return self._result.status

    @property
    def objective(self) -> float:
        """It is ±inf when infeasible or unbounded, and NaN when there is no point."""
        return self._result.objective

    @property
    def bound(self) -> float:
        """No feasible point has a better objective than this."""
        return self._result.bound

    @property
    def gap(self) -> float:
        """The distance from the objective to the bound, over the larger of the two."""
        return self._result.gap

    @property
    def explanation(self) -> str:
        """It says why the status is not `optimal`."""
        return self._result.explanation

    @property
    def stats(self) -> dict[str, Any]:
        return dict(self._result.stats)

    @property
    def warnings(self) -> list[str]:
        return self._result.warnings

    def dual(self, label: str) -> Any:
        """Return the multiplier of a labelled comparison in its own shape, or the reduced costs of a variable."""
        return self._result.dual(label).for_python()

    def slack(self, label: str) -> Any:
        """Return the room that a labelled comparison has left, in its own shape."""
        return self._result.slack(label).for_python()

    def dual_range(self, label: str) -> Any:
        """In a linear program, return for each entry the lowest and highest right side at which its dual holds."""
        return self._result.dual_range(label).for_python(label)

    def derivative(self, expression: str, parameter: str, data: Data | None = None) -> Any:
        """Return how fast an expression at the solution changes with a parameter. `data` is as for `evaluate`.

        One of the two is a scalar, and the result has the shape of the other.
        """
        return self._result.derivative(expression, parameter, read_data(data)).for_python(expression)

    def evaluate(self, expression: str, data: Data | None = None) -> Any:
        """Evaluate any expression at the solution. `data` may add names, but not replace those that the solve used."""
        return self._result.evaluate(expression, read_data(data)).for_python(expression)

    def predict(self, data: Data) -> Prediction:
        """Return the outputs that were waiting for these names."""
        from cvxc.api.fit import Prediction
        from cvxc.results.fit import FitResult

        found = FitResult.of(self._result).predict(read_data(data))
        warn(found.warnings)
        return Prediction(found)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results as `--out` does. A .npz or .json file is a fit, which `cvxc.load` opens."""
        from cvxc.report import files

        try:
            target = files.Target(files.writable(os.fspath(path)))
        except ValueError as error:
            raise CvxError(str(error)) from None
        files.write_results(self._result, target)

    def plot(self) -> Figure:
        """Return the picture of `--plot`, as a matplotlib figure."""
        with require_extra("plots", "`plot`"):
            from cvxc.report.plots import draw_solution
        return draw_solution(self._result)

    def conflict(self, time_limit: float | None = None) -> Conflict:
        """For `infeasible`, find constraints that cannot hold together, as few as `time_limit` seconds allow."""
        return self._result.find_conflict(time_limit)

    def __repr__(self) -> str:
        names = listing([*self._result.variables, *self._result.outputs])
        return f"<cvxc.Solution: {self.status}, objective {self.objective:.8g}{names and f'; {names}'}>"

    def _repr_html_(self) -> str:
        from cvxc.report.html import solution_html

        return solution_html(self._result)
