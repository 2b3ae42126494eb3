"""`compile` and `solve` are the entries from Python, and `Problem` is the public face of a compiled model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cvxc.api.results import warn
from cvxc.api.solution import Solution
from cvxc.api.standard_form import StandardForm, standard_form
from cvxc.base.diagnostics import CvxError, counted, printable
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.pipeline.inputs import Data, SourceLike, read_data, read_model
from cvxc.pipeline.solve import Options, solve_compiled
from cvxc.results.solve_result import SolveResult

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from cvxc.api.bootstrap import Bootstrap
    from cvxc.api.sweep import Sweep
    from cvxc.sweep.folds import Folds


class Problem:
    """A problem is a model bound to its data. It never changes. `cvxc.compile` makes one."""

    def __init__(self, compiled: Compiled, data_warnings: Sequence[str] = ()) -> None:
        self._compiled, self._data_warnings = compiled, data_warnings

    def solve(
        self,
        *,
        start: Solution | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
        optimize: bool = True,
        verbose: bool = False,
        clarabel_settings: Mapping[str, Any] | None = None,
    ) -> Solution:
        """Find an answer and verify it. `optimize=False` hands the whole cone program to the solver.

        `start` is an earlier solution of this model, with any data. One that does not fit is ignored.
        """
        if not isinstance(start, Solution | None):
            hint = "pass what an earlier `solve` returned"
            raise CvxError(f"`start` must be a Solution or None, not {type(start).__name__}", help=hint)
        options = Options(tolerance, time_limit, optimize, verbose, clarabel_settings)
        point = None if start is None else start._result.start_for(self._compiled)  # noqa: SLF001
        result = SolveResult(self._compiled, *solve_compiled(self._compiled, options, start=point), self._data_warnings)
        warn(result.warnings)
        return Solution(result)

    def sweep(
        self,
        over: Mapping[str, Iterable[Any]],
        *,
        split: str | Iterable[str] | None = None,
        folds: Folds | None = None,
        seed: int = 0,
        lowest: str | None = None,
        highest: str | None = None,
        stratify: Any = None,
        groups: Any = None,
        ordered: bool = False,
        one_se: str | None = None,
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
        output that scores a fold. `stratify` and `groups` are values, or the text of an expression; `ordered` folds
        train on earlier rows. `one_se` takes the "largest" or "smallest" value within a standard error of the best.
        The options of `solve` apply to each solve.
        """
        from cvxc.api.sweep import Sweep
        from cvxc.sweep import request, result, workers

        options = Options(tolerance, time_limit, optimize, verbose, clarabel_settings and dict(clarabel_settings))
        grid = request.read_grid(over)
        scoring = request.read_scoring(
            split, folds, seed, lowest, highest, stratify=stratify, groups=groups, ordered=ordered, one_se=one_se
        )
        plan = request.make_plan(self._compiled, grid, options, scoring)
        found = result.gather(plan, self._compiled, workers.run_on_executor(plan, executor))
        warn([*self._data_warnings, *found.warnings])
        return Sweep(found)

    def bootstrap(
        self,
        resample: str | Iterable[str],
        *,
        draws: int = 1000,
        groups: Any = None,
        seed: int = 0,
        executor: Executor | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
        optimize: bool = True,
        verbose: bool = False,
        clarabel_settings: Mapping[str, Any] | None = None,
    ) -> Bootstrap:
        """Solve again on the rows of these parameters, or on `groups` of those rows, drawn with replacement.

        The options of `solve` apply to each solve.
        """
        from cvxc.api.bootstrap import Bootstrap
        from cvxc.sweep import bootstrap, workers

        options = Options(tolerance, time_limit, optimize, verbose, clarabel_settings and dict(clarabel_settings))
        job, whole = bootstrap.make_resampling(self._compiled, resample, draws, groups, seed, options)
        found = bootstrap.gather_draws(job, whole, workers.run_on_executor(job, executor))
        warn([*self._data_warnings, *found.warnings])
        return Bootstrap(found)

    def with_data(self, data: Data) -> Problem:
        """Return the same model with some data replaced, sizes included. Only what depends on it is made again."""
        changes = read_data(data)
        self._compiled.require_used(changes)
        return Problem(self._compiled.with_data(changes))

    def reduction(self) -> str:
        """Return the cone program, as .cvx text that gives the same optimum with the same data."""
        return self._compiled.reduction()

    def latex(self, *, reduction: bool = False) -> str:
        """Return the model as mathematics, or its cone program: LaTeX for use in display math."""
        from cvxc.report.latex.layout import compiled_latex

        return compiled_latex(self._compiled, reduction=reduction)

    def standard_form(self) -> StandardForm:
        """Return the whole cone program, as matrices."""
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

    def _ipython_display_(self) -> None:
        from cvxc.report.cell_outputs import problem_outputs, publish

        publish(problem_outputs(self._compiled, repr(self)))


def compile(source: SourceLike, data: Data | None = None, *, plain: bool = False, relax: bool = False) -> Problem:
    """Check a model against its data, and reduce it.

    `source` is the text, or a file: a `Path`, or a string without line breaks that ends in `.cvx`, `.cbf` or
    `.dat-s`. With `plain`, only the textbook rules are used: a linear objective, every function in its cone, and no
    optimiser.
    """
    return Problem(*_compile(source, data, plain, relax))


def solve(
    source: SourceLike,
    data: Data | None = None,
    *,
    plain: bool = False,
    relax: bool = False,
    tolerance: float | None = None,
    time_limit: float | None = None,
    optimize: bool = True,
    verbose: bool = False,
    clarabel_settings: Mapping[str, Any] | None = None,
) -> Solution:
    """Call `compile`, and then `Problem.solve`."""
    options = Options(tolerance, time_limit, optimize, verbose, clarabel_settings)
    compiled, data_warnings = _compile(source, data, plain, relax)
    result = SolveResult(compiled, *solve_compiled(compiled, options), data_warnings)
    warn(result.warnings)
    return Solution(result)


def _compile(source: SourceLike, data: Data | None, plain: bool, relax: bool) -> tuple[Compiled, list[str]]:
    """Compile a model, with a warning for each name in the data that it never uses."""
    compiled = Compiled(read_model(source, read_data(data), plain=plain, relax=relax))
    return compiled, [warning.summary for warning in compiled.unused(compiled.inputs.data)]
