"""`Solution` is the public face of a `SolveResult`."""

from __future__ import annotations

from typing import Any

from cvxc.base.diagnostics import listing
from cvxc.conic.answer import Status
from cvxc.pipeline.inputs import Data, read_data
from cvxc.results.conflicts import Conflict
from cvxc.results.solve_result import SolveResult


class Solution:
    """This is what `solve` found. `solution[name]` is a variable or an output."""

    def __init__(self, result: SolveResult) -> None:
        self._result = result

    @property
    def status(self) -> Status:
        return self._result.status

    @property
    def objective(self) -> float:
        """It is ±inf when infeasible or unbounded, and NaN when there is no point."""
        return self._result.objective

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

    def __getitem__(self, name: str) -> Any:
        return self._result.look_up(name).for_python(name)

    def labels(self, name: str) -> list[list[str] | None]:
        """Return, for each axis of a variable or an output, its names or None."""
        return [axis.labels() for axis in self._result.look_up(name).axes]

    def to_pandas(self, name: str) -> Any:
        """Return a variable or an output as a series, or as a frame if it has columns, with its axes' names."""
        return self._result.look_up(name).to_pandas(name)

    def dual(self, label: str) -> Any:
        """Return the multiplier of a labelled comparison, in its own shape."""
        return self._result.dual(label).for_python()

    def evaluate(self, expression: str, data: Data | None = None) -> Any:
        """Evaluate any expression at the solution. `data` may add names, but not replace those that the solve used."""
        return self._result.evaluate(expression, read_data(data)).for_python(expression)

    def conflict(self, time_limit: float | None = None) -> Conflict:
        """For `infeasible`, find constraints that cannot hold together, as few as `time_limit` seconds allow."""
        return self._result.find_conflict(time_limit)

    def __repr__(self) -> str:
        names = listing([*self._result.variables, *self._result.outputs])
        return f"<cvxc.Solution: {self.status}, objective {self.objective:.8g}{names and f'; {names}'}>"

    def _repr_html_(self) -> str:
        from cvxc.report.html import solution_html

        return solution_html(self._result)
