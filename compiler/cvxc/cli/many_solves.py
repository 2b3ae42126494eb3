"""This module defines the commands that solve one model many times: `sweep` and `bootstrap`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cvxc.base.diagnostics import CvxError, diagnostic_of
from cvxc.cli.arguments import compile_words, read_inputs, read_swept_values
from cvxc.cli.flags import (
    NOT_OPTIMAL,
    Command,
    json_option,
    out_option,
    plot_option,
    report_errors,
    solve_options,
    takes_model,
    takes_solve_options,
    warn,
)
from cvxc.cli.saving import save_solution
from cvxc.report import progress, records

if TYPE_CHECKING:
    from cvxc.report.files import Target
    from cvxc.sweep.outcome import Job
    from cvxc.sweep.result import SweepResult
    from cvxc.sweep.workers import OutcomeStream

_SEED = click.IntRange(0, 2**32 - 1)


def _takes_workers(command: Command) -> Command:
    command = click.option("--scheduler", metavar="ADDRESS", help="Solve on a Dask cluster.")(command)
    return click.option("--jobs", type=click.IntRange(1), metavar="N", help="Solve in N processes on this machine.")(
        command
    )


def _require(is_right: object, message: str) -> None:
    if not is_right:
        raise click.UsageError(message)


def _names(words: Sequence[str]) -> list[str]:
    return [name.strip() for word in words for name in word.split(",")]


@contextmanager
def _running(
    job: Job, jobs: int | None, scheduler: str | None, *, verbose: bool
) -> Iterator[tuple[OutcomeStream, Callable[[], None] | None]]:
    from cvxc.sweep import workers

    if scheduler is not None:
        stream = workers.run_on_cluster(job, scheduler, lambda note: warn([note]))
    else:
        stream = workers.run_in_processes(job, jobs) if jobs and jobs > 1 else workers.run_on_executor(job, None)
    with progress.track_sweep(job.solves, enabled=not verbose) as advance, redirect_stdout(sys.stderr):
        yield stream, advance


@click.command()
@takes_model
@click.option("--over", multiple=True, metavar="NAME=VALUES", help="A vector of values. Several give all combinations.")
@click.option("--split", multiple=True, metavar="NAME[,NAME]...", help="Cross-validate over these parameters' rows.")
@click.option("--folds", type=click.IntRange(2), metavar="COUNT", help="The number of folds.  [default: 5]")
@click.option("--seed", type=_SEED, metavar="SEED", help="Shuffles the rows.  [default: 0]")
@click.option("--stratify", metavar="EXPR", help="Give each fold its share of these classes.")
@click.option("--group", metavar="EXPR", help="Keep the rows of each of these groups in one fold.")
@click.option("--ordered", is_flag=True, help="Train each fold on the rows before it.")
@click.option("--lowest", metavar="OUTPUT", help="The best point has the lowest mean of this output.")
@click.option("--highest", metavar="OUTPUT", help="The best point has the highest mean of this output.")
@click.option(
    "--one-se", type=click.Choice(["largest", "smallest"]), help="Take this value within a standard error of the best."
)
@_takes_workers
@json_option
@out_option
@plot_option
@takes_solve_options
def sweep(
    words: Sequence[str],
    source: str | None,
    plain: bool,
    relax: bool,
    over: Sequence[str],
    split: Sequence[str],
    folds: int | None,
    seed: int | None,
    stratify: str | None,
    group: str | None,
    ordered: bool,
    lowest: str | None,
    highest: str | None,
    one_se: str | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    targets: Sequence[Target],
    plot: Path | None,
    **flags: Any,
) -> None:
    """Solve a model at many values of its parameters, and cross-validate.

    With --out, FILE.csv is the table of all points, and any other file is from the best fit.
    """
    from cvxc.report import sweeps
    from cvxc.sweep import request, result

    _require(over or split, "give --over NAME=VALUES, or --split NAME, or both")
    _require(not jobs or scheduler is None, "give --jobs or --scheduler, not both")
    _require(over or not plot, "--plot needs --over")
    _require(
        lowest or highest or all(map(_is_table, targets)),
        "--out saves the best fit, so it needs --lowest or --highest; FILE.csv saves the table",
    )
    if seed is not None:  # A seed asks for folds, as a count of them does.
        folds = folds or request.DEFAULT_FOLDS
    try:
        scoring = request.read_scoring(
            _names(split),
            folds,
            seed or 0,
            lowest,
            highest,
            stratify=stratify,
            groups=group,
            ordered=ordered,
            one_se=one_se,
            as_flags=True,
        )
    except CvxError as error:
        raise click.UsageError(diagnostic_of(error).message) from None

    with report_errors(as_json):
        options, grid = solve_options(**flags), request.read_grid(read_swept_values(over))
        inputs, named = read_inputs(words, source, plain=plain, relax=relax)
        if twice := [name for name in named if name in grid.values]:
            raise click.UsageError(f"{twice[0]} is both given and swept")
        compiled = request.compile_any_point(inputs, grid)
        compiled.require_used(named)
        plan = request.make_plan(compiled, grid, options, scoring)
        with _running(plan, jobs, scheduler, verbose=options.verbose) as running:
            found = result.gather(plan, compiled, *running)
        try:
            _save_sweep(found, targets, plot)
        finally:
            if not as_json:
                warn(found.warnings)
                sweeps.print_sweep(found)
        if as_json:
            click.echo(records.dumps(sweeps.sweep_record(found)))
    sys.exit(0 if found.is_complete else NOT_OPTIMAL)


def _is_table(target: Target) -> bool:
    return target.name is None and target.path.suffix.lower() == ".csv"


def _save_sweep(found: SweepResult, targets: Sequence[Target], plot: Path | None) -> None:
    from cvxc.report import sweeps

    for target in targets:
        if _is_table(target):
            sweeps.write_sweep(found, target.path)
        elif found.best_point is None:
            warn([f"{target.path} was not written: no point is best"])
        else:
            save_solution(found.best, [target], None)
    if plot:
        from cvxc.report import figures, sweep_plots

        if figure := sweep_plots.draw_sweep(found):
            figures.save(figure, plot)
        else:
            warn([f"{plot} was not written: no point has values to draw"])


@click.command()
@takes_model
@click.option("--resample", required=True, multiple=True, metavar="NAME[,NAME]...", help="Draw these parameters' rows.")
@click.option(
    "--draws", type=click.IntRange(2), default=1000, show_default=True, metavar="COUNT", help="Solve so often."
)
@click.option("--group", metavar="EXPR", help="Draw these groups of rows whole.")
@click.option("--seed", type=_SEED, default=0, show_default=True, metavar="SEED", help="Chooses the draws.")
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    show_default=True,
    help="Of the intervals.",
)
@_takes_workers
@json_option
@out_option
@plot_option
@takes_solve_options
def bootstrap(
    words: Sequence[str],
    source: str | None,
    plain: bool,
    relax: bool,
    resample: Sequence[str],
    draws: int,
    group: str | None,
    seed: int,
    level: float,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    targets: Sequence[Target],
    plot: Path | None,
    **flags: Any,
) -> None:
    """Give standard errors and intervals, by solving again on rows drawn with replacement.

    With --out, FILE.csv is the table, NAME=FILE.csv has the draws of one result, and FILE.json is what --json prints.
    """
    from cvxc.report import sweeps
    from cvxc.sweep.bootstrap import check_level, gather_draws, make_resampling

    _require(not jobs or scheduler is None, "give --jobs or --scheduler, not both")
    _require(all(one.path.suffix.lower() != ".npz" for one in targets), "a bootstrap is saved as .csv or .json")
    with report_errors(as_json):
        options, compiled, level = (
            solve_options(**flags),
            compile_words(words, source, plain=plain, relax=relax),
            check_level(level),
        )
        with redirect_stdout(sys.stderr):
            job, whole = make_resampling(compiled, _names(resample), draws, group, seed, options)
        with _running(job, jobs, scheduler, verbose=options.verbose) as running:
            found = gather_draws(job, whole, *running)
        try:
            for target in targets:
                sweeps.write_bootstrap(found, level, target)
            if plot:
                from cvxc.report import figures, plots

                figures.save(plots.draw_intervals({"bootstrap": found.table(level)}), plot)
        finally:
            if not as_json:
                warn(found.warnings)
                sweeps.print_bootstrap(found, level)
        if as_json:
            click.echo(records.dumps(sweeps.bootstrap_record(found, level)))
    sys.exit(NOT_OPTIMAL if found.failed else 0)
