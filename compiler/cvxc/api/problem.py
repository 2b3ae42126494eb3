"""`Problem`, `compile` and `solve`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cvxc.api.solution import Solution
from cvxc.api.standard_form import StandardForm, standard_form
from cvxc.base.diagnostics import counted, diagnostic_of, printable
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.pipeline.inputs import Data, Inputs, SourceLike, read_data, read_source
from cvxc.pipeline.solve import Options, solve_compiled

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from cvxc.sweep.folds import Folds
    from cvxc.sweep.result import Sweep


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
        options = Options(tolerance, time_limit, optimize, verbose, clarabel_settings)
        solution = Solution(self._compiled, *solve_compiled(self._compiled, options), self._remarks)
        _warn(solution.warnings)
        return solution

    def sweep(
        self,
        over: Mapping[str, Iterable[Any]],
        *,
        split: str | Iterable[str] | None = None,
        folds: Folds | None = None,
        seed: int = 0,
        lowest: str | None = None,
        highest: str | None = None,
        executor: Executor | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
        optimize: bool = True,
        verbose: bool = False,
        clarabel_settings: Mapping[str, Any] | None = None,
    ) -> Sweep:
        """Solve at every combination of the values in `over`, and cross-validate if `split` names parameters.

        In each fold, those parameters get the training rows and `NAME_test` the rows held out. `folds` is a count
        (5 unless given; `seed` shuffles the rows) or pairs of (train, test) positions. `lowest` or `highest` names the
        output that scores a fold. The options of `solve` apply to each solve.
        """
        from cvxc.sweep import request, result, workers

        options = Options(tolerance, time_limit, optimize, verbose, clarabel_settings and dict(clarabel_settings))
        grid = request.read_grid(over)
        plan = request.make_plan(
            self._compiled, grid, options, split=split, folds=folds, seed=seed, lowest=lowest, highest=highest
        )
        sweep = result.gathered(plan, self._compiled, workers.on_executor(plan, executor), highest=highest is not None)
        _warn([*self._remarks, *sweep._warnings()])
        return sweep

    def with_data(self, data: Data) -> Problem:
        """The same model with some data replaced, sizes included."""
        changes = read_data(data)
        self._compiled.require_used(changes)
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
        objective, variables = compiled.checked.model.objective, compiled.checked.variables
        aim = objective.span.brief if objective else "find a feasible point"
        unknowns, constraints = sum(one.size for one in variables), len(compiled.checked.model.steps)
        sizes = f"{counted(unknowns, 'unknown')}, {counted(constraints, 'constraint')}"
        return f"<cvxc.Problem: {printable(aim)}; {sizes}>"

    def _repr_html_(self) -> str:
        from cvxc.report.html import problem_html

        return problem_html(self._compiled)


def compile(source: SourceLike, data: Data | None = None, *, plain: bool = False) -> Problem:
    """Check a model against its data, and reduce it.

    `source` is the text, or a file: a `Path`, or a string without line breaks that ends in `.cvx`. With `plain`, only
    the textbook rules are used: a linear objective, every function in its cone, and no optimiser.
    """
    compiled = Compiled(Inputs(read_source(source), read_data(data), plain))
    unused = compiled.unused(compiled.inputs.data)
    return Problem(
        compiled,
        [
            diagnostic_of(error).message + (diagnostic_of(error).help and f"; {diagnostic_of(error).help}")
            for error in unused
        ],
    )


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
    options = Options(tolerance, time_limit, optimize, verbose, clarabel_settings)
    problem = compile(source, data, plain=plain)
    solution = Solution(problem._compiled, *solve_compiled(problem._compiled, options), problem._remarks)
    _warn(solution.warnings)
    return solution


def _warn(texts: Iterable[str]) -> None:
    for text in texts:
        warnings.warn(printable(text), stacklevel=3)
