"""`Sweep` is the public face of a `SweepResult`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload
from weakref import WeakValueDictionary

from cvxc.api.solution import Solution
from cvxc.base.diagnostics import CvxError, counted
from cvxc.base.extras import require_extra
from cvxc.linalg.arrays import Floats
from cvxc.sweep.result import SweepResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Sweep:
    """This is what `Problem.sweep` found."""

    def __init__(self, result: SweepResult) -> None:
        self._result, self._solutions = result, _Solutions(result)

    @property
    def solutions(self) -> Sequence[Solution]:
        """There is one for each point, on all the data. The last swept name runs fastest."""
        return self._solutions

    @property
    def scores(self) -> Floats:
        """They are points × folds, with NaN where a solve was not optimal. Without `split` there is one column."""
        return self._result.scores

    @property
    def best(self) -> Solution:
        """It has the best mean score among the points whose folds all have one, or is the choice of `one_se`."""
        return self._solutions[self._result.require_best_point()]

    @property
    def best_parameters(self) -> dict[str, Any]:
        """These are the swept values at `best`, as `with_data` takes them."""
        tables = self._result.plan.grid.data(self._result.require_best_point())
        return {
            name: one.values.item() if one.values.shape == () else one.values.copy() for name, one in tables.items()
        }

    def plot(self) -> Figure:
        """Return the picture of `--plot`, as a matplotlib figure."""
        with require_extra("plots", "`plot`"):
            from cvxc.report.sweep_plots import draw_sweep
        if not self._result.plan.grid.values or (figure := draw_sweep(self._result)) is None:
            raise CvxError("there is nothing to draw: no name is swept, or no point has values")
        return figure

    def _repr_html_(self) -> str:
        from cvxc.report.html import sweep_html

        return sweep_html(self._result)

    def table(self) -> Any:
        """Return a pandas frame with a row for each point: its values, status and objective, and each scalar result."""
        with require_extra("frames", "`table`"):
            import pandas
        return pandas.DataFrame(self._result.tabulate())

    def __repr__(self) -> str:
        plan, point = self._result.plan, self._result.best_point
        folds = f", {counted(len(plan.folds), 'fold')}" if plan.folds else ""
        best = "" if point is None else f"; best at {plan.grid.describe(point) or 'its only point'}"
        return f"<cvxc.Sweep: {counted(len(plan.grid), 'point')}{folds}{best}>"


class _Solutions(Sequence[Solution]):
    """A `Solution` holds all that its model derives from the data, so each is made when asked for, and not kept."""

    def __init__(self, result: SweepResult) -> None:
        self._result = result
        self._in_use: WeakValueDictionary[int, Solution] = WeakValueDictionary()
        self._latest: Solution | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Solutions, (self._result,)

    def __len__(self) -> int:
        return len(self._result.points)

    @overload
    def __getitem__(self, index: int) -> Solution: ...
    @overload
    def __getitem__(self, index: slice) -> list[Solution]: ...
    def __getitem__(self, index: int | slice) -> Solution | list[Solution]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        point = range(len(self))[index]
        self._latest = self._in_use[point] = self._in_use.get(point) or Solution(self._result.restore(point))
        return self._latest

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'solution')}>"
