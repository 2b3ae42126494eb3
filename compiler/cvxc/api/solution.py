"""A solve's result, by name."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, did_you_mean, error_from, listing
from cvxc.conic.run import Run
from cvxc.conic.solve import Answer, Status
from cvxc.data.table import Table
from cvxc.linalg.arrays import Array
from cvxc.model.nodes.expression import Constant
from cvxc.model.shapes import Axis
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.pipeline.evaluate import Context, Outputs, at_solution, evaluate_expression, evaluate_outputs
from cvxc.pipeline.inputs import Data, read_data
from cvxc.report.html import solution_html
from cvxc.results.conflicts import Conflict, find_conflict
from cvxc.results.duals import Dual, dual_of
from cvxc.results.explanation import explanation
from cvxc.results.values import Result as Result


class Solution:
    """What `solve` found. `solution[name]` is a variable or an output."""

    def __init__(self, compiled: Compiled, answer: Answer, stats: dict[str, Any], remarks: Sequence[str]) -> None:
        self._compiled, self._answer, self._stats, self._remarks = compiled, answer, stats, remarks

    def __reduce__(self) -> tuple[Any, ...]:
        return Solution, (self._compiled, self._answer, self._stats, self._remarks)

    @property
    def status(self) -> Status:
        return self._answer.status

    @property
    def objective(self) -> float:
        """±inf when infeasible or unbounded, and NaN when there is no point."""
        beyond = {Status.INFEASIBLE: np.inf, Status.UNBOUNDED: -np.inf}.get(self.status, np.nan)
        value = self._answer.verdict.objective if self._has_point and self._answer.verdict else beyond
        return float(self._compiled.layout.sign * value + 0.0)

    @property
    def explanation(self) -> str:
        """Why the status is not `optimal`."""
        return explanation(self._compiled, self._answer)

    @property
    def stats(self) -> dict[str, Any]:
        return dict(self._stats)

    @property
    def warnings(self) -> list[str]:
        later = [*self._solved.diagnostics, *self._evaluated.diagnostics] if self._has_point else []
        return [*self._remarks, *self._compiled.checked.warnings, *(one.summary for one in later)]

    def __getitem__(self, name: str) -> Any:
        return self._result(name).for_python(name)

    def labels(self, name: str) -> list[list[str] | None]:
        """For each axis of a variable or an output, its names or None."""
        return [axis.labels() for axis in self._result(name).axes]

    def to_pandas(self, name: str) -> Any:
        """A variable or an output as a series, or as a frame if it has columns, with the names along its axes."""
        return self._result(name).to_pandas(name)

    def dual(self, label: str) -> Any:
        """The multiplier of a labelled comparison, in its own shape."""
        return self._dual(label).for_python()

    def evaluate(self, expression: str, data: Data | None = None) -> Any:
        """Any expression at the solution. `data` may add names, but not replace those that the solve used."""
        context = self._state(added) if (added := read_data(data)) else self._solved
        with guarded():
            return Result.of_output(evaluate_expression(context, expression)).for_python(expression)

    def conflict(self, time_limit: float | None = None) -> Conflict:
        """For `infeasible`: constraints that cannot hold together, as few as `time_limit` seconds allow."""
        if self.status is not Status.INFEASIBLE:
            raise CvxError(f"the status is {self.status}, so there is no conflict")
        run = Run(deadline=time.monotonic() + (np.inf if time_limit is None else time_limit))
        with guarded():
            return find_conflict(self._compiled, self._answer.certificate, run)

    def __repr__(self) -> str:
        names = listing([*self._variables, *self._outputs[0]]) if self._has_point else ""
        return f"<cvxc.Solution: {self.status}, objective {self.objective:.8g}{names and f'; {names}'}>"

    def _repr_html_(self) -> str:
        return solution_html(self)

    @property
    def _reported(self) -> dict[str, Result]:
        """Every result: the variables, the outputs, then the duals."""
        if not self._has_point:
            return {}
        return self._variables | self._outputs[0] | {f"dual({label})": dual for label, dual in self._duals.items()}

    @property
    def _has_point(self) -> bool:
        return self._answer.verdict is not None and self.status is not Status.FAILED

    def _require_point(self) -> tuple[Array, Array]:
        if not self._has_point or self._answer.verdict is None:
            raise CvxError(f"the status is {self.status}, so there are no values. {self.explanation}")
        return self._answer.verdict.x, self._answer.verdict.y

    @cached_property
    def _variables(self) -> dict[str, Result]:
        x, columns = self._require_point()[0], self._compiled.layout.columns
        return {one.name: Result.of_variable(one, columns.entries(one, x)) for one in self._compiled.checked.variables}

    def _state(self, data: Mapping[str, Table]) -> Context:
        compiled, (x, y) = self._compiled, self._require_point()

        def dual(label: str) -> Constant:  # it must not hold `self`, or only a full collection would free the data
            return dual_of(compiled, y, label).as_constant()

        return at_solution(compiled.checked, compiled.layout.columns.point(x), dual, data)

    @cached_property
    def _solved(self) -> Context:
        return self._state({})

    @cached_property
    def _evaluated(self) -> Outputs:
        return evaluate_outputs(self._solved)

    @cached_property
    def _outputs(self) -> tuple[dict[str, Result], dict[str, CvxError]]:
        values, failures, _ = self._evaluated
        results = {name: Result.of_output(value) for name, value in values.items()}
        return results, {name: error_from(failure) for name, failure in failures.items()}

    def _result(self, name: str) -> Result:
        results, failures = {**self._variables, **self._outputs[0]}, self._outputs[1]
        if name in results:
            return results[name]
        if name in failures:
            raise failures[name]
        is_defined = (symbol := self._compiled.checked.symbols.get(name)) and symbol.value is not None
        offer = (
            f'use `evaluate("{name}")`'
            if is_defined
            else did_you_mean(str(name), results) or f"there are {listing(results)}"
        )
        raise CvxError(f"there is no variable or output `{name}`", help=offer)

    @cached_property
    def _duals(self) -> dict[str, Result]:
        """Of the labelled constraints that have one."""
        results = {}
        for label in self._compiled.checked.labels:
            with suppress(CvxError):
                dual = self._dual(label)
                values = np.asarray(dual.for_python())
                own = (dual.shape.rows, dual.shape.cols)[: values.ndim - dual.is_looped]
                results[label] = Result(values, (Axis(len(values)), *own) if dual.is_looped else own)
        return results

    def _dual(self, label: str) -> Dual:
        return dual_of(self._compiled, self._require_point()[1], label)
