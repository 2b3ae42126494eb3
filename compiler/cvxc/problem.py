"""`Problem`, `compile` and `solve`."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from cvxc.compiled import Compiled, guarded
from cvxc.conic import solve as conic
from cvxc.conic.run import DEFAULT_TOLERANCE, Run
from cvxc.conic.solver import check_settings
from cvxc.errors import CvxError, counted
from cvxc.inputs import Data, Inputs, SourceLike, read_data, read_source
from cvxc.solution import Solution
from cvxc.standard_form import StandardForm, standard_form


class Problem:
    """A model bound to its data. It never changes. `cvxc.compile` makes one."""

    def __init__(self, compiled: Compiled, remarks: Sequence[str] = ()) -> None:
        self._compiled, self._remarks = compiled, remarks

    def solve(
        self,
        *,
        tolerance: float | None = None,
        time_limit: float | None = None,
        optimize: bool = True,
        verbose: bool = False,
        clarabel_settings: Mapping[str, Any] | None = None,
    ) -> Solution:
        """Find an answer and verify it. `optimize=False` hands the whole cone program to the solver."""
        return _warned(self._solve(tolerance, time_limit, optimize, verbose, clarabel_settings))

    def _solve(
        self,
        tolerance: float | None = None,
        time_limit: float | None = None,
        optimize: bool = True,
        verbose: bool = False,
        settings: Mapping[str, Any] | None = None,
        listener: Callable[[str], None] | None = None,
    ) -> Solution:
        if tolerance is not None and not (isinstance(tolerance, Real) and 0 < tolerance < 1):
            raise CvxError(f"the tolerance must be a number between 0 and 1, not {tolerance!r}")
        if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
            raise CvxError(f"the time limit must be a number of seconds, not {time_limit!r}")
        if settings:
            check_settings(settings)
        compiled, start = self._compiled, time.monotonic()
        deadline = start + (np.inf if time_limit is None else time_limit)
        run = Run(
            tolerance or DEFAULT_TOLERANCE, deadline, settings or {}, verbose, listener or (print if verbose else None)
        )
        with guarded():
            answer = conic.solve(
                compiled.program, run, optimize=optimize and not compiled.inputs.plain, audit=compiled.audit
            )
        stats: dict[str, Any] = {
            "seconds": {**compiled.seconds, "solve": time.monotonic() - start},
            "columns": compiled.program.columns,
            "rows": compiled.program.rows,
            "iterations": 0,
            **{kind.lower().replace(" ", "_"): count for kind, count in run.counts.items()},
            "optimiser": list(run.methods.values()),
        }
        if verdict := answer.verdict:
            stats |= {"gap": verdict.gap, "violation": verdict.violation, "stationarity": verdict.stationarity}
        return Solution(compiled, answer, stats, self._remarks)

    def with_data(self, data: Data) -> Problem:
        """The same model with some data replaced, sizes included."""
        changes = read_data(data)
        for complaint in self._compiled.unused(changes):
            raise complaint
        return Problem(Compiled(self._compiled.inputs.with_data(changes), self._compiled.statements))

    def reduction(self) -> str:
        """The cone program, as .cvx text that gives the same optimum with the same data."""
        return self._compiled.reduction()

    def standard_form(self) -> StandardForm:
        """The whole cone program, as matrices."""
        with guarded():
            return standard_form(self._compiled)

    def __repr__(self) -> str:
        compiled = self._compiled
        objective, variables = compiled.checked.model.objective, compiled.checked.statements.variables
        aim = objective.span.brief if objective else "find a feasible point"
        sizes = f"{counted(sum(one.size for one in variables), 'unknown')}, {counted(len(compiled.checked.model.steps), 'constraint')}"
        return f"<cvxc.Problem: {aim}; {sizes}>"


def compile(source: SourceLike, data: Data | None = None, *, plain: bool = False) -> Problem:
    """Check a model against its data, and reduce it.

    `source` is the text, or a file: a `Path`, or a string without line breaks that ends in `.cvx`. With `plain`, only
    the textbook rules are used: a linear objective, every function in its cone, and no optimiser.
    """
    compiled = Compiled(Inputs(read_source(source), read_data(data), plain))
    unused = compiled.unused(compiled.inputs.data)
    return Problem(compiled, [error._message + (error._help and f"; {error._help}") for error in unused])


def solve(
    source: SourceLike,
    data: Data | None = None,
    *,
    plain: bool = False,
    tolerance: float | None = None,
    time_limit: float | None = None,
    optimize: bool = True,
    verbose: bool = False,
    clarabel_settings: Mapping[str, Any] | None = None,
) -> Solution:
    """`compile`, then `Problem.solve`."""
    return _warned(
        compile(source, data, plain=plain)._solve(tolerance, time_limit, optimize, verbose, clarabel_settings)
    )


def _warned(solution: Solution) -> Solution:
    for text in solution.warnings:
        warnings.warn(text, stacklevel=3)
    return solution
