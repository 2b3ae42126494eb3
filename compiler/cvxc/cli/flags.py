"""This module defines what the commands share: their flags, and their exit statuses."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from cvxc.base.diagnostics import CvxError, printable
from cvxc.base.extras import require_extra
from cvxc.conic.background import SOLVER_THREAD
from cvxc.pipeline.solve import Options
from cvxc.report import records

if TYPE_CHECKING:
    from cvxc.report.files import Target

ERROR, NOT_OPTIMAL, INTERRUPTED = 1, 3, 130  # Click takes 2 for a wrong call, and shells give Ctrl-C 128 + SIGINT.
Command = Callable[..., None]


@contextmanager
def report_errors(as_json: bool = False) -> Iterator[None]:
    """Turn an error in the model or its data, and Ctrl-C, into their exit statuses."""
    try:
        yield
    except CvxError as error:
        exit_with([error], as_json)
    except KeyboardInterrupt:
        click.echo("interrupted", err=True)
        sys.stdout.flush()
        if any(thread.name == SOLVER_THREAD for thread in threading.enumerate()):
            os._exit(INTERRUPTED)  # A normal exit would wait for the solver to finish its iteration.
        sys.exit(INTERRUPTED)


def exit_with(errors: Sequence[CvxError], as_json: bool, **more: object) -> NoReturn:
    if as_json:
        click.echo(records.dumps(records.error_record(errors) | more))
    else:
        click.echo("\n\n".join([*map(str, errors), *[f"{len(errors)} errors"] * (len(errors) > 1)]), err=True)
    sys.exit(ERROR)


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        click.echo(f"warning: {printable(warning)}", err=True)


def takes_words(command: Command) -> Command:
    command = click.argument("words", nargs=-1, metavar="[MODEL.cvx] [NAME=VALUE | FILE]...")(command)
    return click.option("-e", "source", metavar="TEXT", help="The model's text, instead of a file.")(command)


def takes_model(command: Command) -> Command:
    plain = click.option("--plain", is_flag=True, help="Use only the textbook rules: every function in its cone.")
    relax = click.option("--relax", is_flag=True, help="Let whole numbers be any numbers: the continuous relaxation.")
    return takes_words(plain(relax(command)))


def takes_solve_options(command: Command) -> Command:
    share = click.FloatRange(0, 1, min_open=True, max_open=True)
    for option in (
        click.option("--verbose", is_flag=True, help="Show each step, and the solver's iterations."),
        click.option("--no-optimize", is_flag=True, help="Hand the whole cone program to the solver."),
        click.option("--time-limit", type=click.FloatRange(0), metavar="SECONDS", help="Stop a solve after this long."),
        click.option("--tolerance", type=share, help="Of the check.  [default: 1e-6]"),
    ):
        command = option(command)
    return command


def solve_options(tolerance: float | None, time_limit: float | None, no_optimize: bool, verbose: bool) -> Options:
    return Options(tolerance, time_limit, not no_optimize, verbose)


def _targets(context: click.Context, option: click.Parameter, words: Sequence[str]) -> list[Target]:
    if not words:
        return []
    from cvxc.report.files import parse_target

    try:
        return [parse_target(word) for word in words]
    except ValueError as error:
        raise click.BadParameter(printable(str(error))) from None


def _picture(context: click.Context, option: click.Parameter, word: str | None) -> Path | None:
    if word is None:
        return None
    try:
        with require_extra("plots", "--plot"):
            from cvxc.report.figures import picture_path
        return picture_path(word)
    except CvxError as error:
        with report_errors(context.params.get("as_json", False)):
            raise error from None
    except ValueError as error:
        raise click.BadParameter(printable(str(error))) from None


plot_option = click.option("--plot", metavar="FILE", callback=_picture, help="Draw the results: .png, .svg, .pdf, ...")
json_option = click.option(
    "--json", "as_json", is_flag=True, is_eager=True, help="Print one JSON object, and nothing else."
)
out_option = click.option(
    "--out",
    "targets",
    multiple=True,
    metavar="[NAME=]FILE",
    callback=_targets,
    help="Save the results as .json, .npz or .csv, or one of them as a .csv table. May be repeated.",
)
