"""The command line."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import click

from cvxc import examples as shipped
from cvxc.arguments import problem_from
from cvxc.errors import CvxError, printable
from cvxc.report import functions as reference
from cvxc.report import progress, records, text

ERROR, NOT_OPTIMAL, INTERRUPTED = 1, 3, 130
Command = Callable[..., None]


@contextmanager
def reporting(as_json: bool = False) -> Iterator[None]:
    """Turns an error in the model or its data, and Ctrl-C, into their exit statuses."""
    try:
        yield
    except CvxError as error:
        click.echo(records.dumps(records.error_record(error)) if as_json else str(error), err=not as_json)
        sys.exit(ERROR)
    except KeyboardInterrupt:
        click.echo("interrupted", err=True)
        sys.stdout.flush()
        os._exit(INTERRUPTED)  # a normal exit would wait for the solver to finish its iteration


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        click.echo(f"warning: {printable(warning)}", err=True)


def takes_model(command: Command) -> Command:
    command = click.argument("words", nargs=-1, metavar="[MODEL.cvx] [NAME=VALUE | FILE]...")(command)
    command = click.option("--plain", is_flag=True, help="Use only the textbook rules: every function in its cone.")(
        command
    )
    return click.option("-e", "source", metavar="TEXT", help="The model's text, instead of a file.")(command)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cvxc", prog_name="cvxc")
def cli() -> None:
    """Compile and solve convex optimisation models.

    In NAME=VALUE, the value is a data file or a constant expression. A bare .npz, .mat or .json file supplies every
    name in it.
    """


@cli.command()
@takes_model
@json_option
@click.option(
    "--tolerance", type=click.FloatRange(0, 1, min_open=True, max_open=True), help="Of the check.  [default: 1e-6]"
)
@click.option("--time-limit", type=click.FloatRange(0), metavar="SECONDS", help="Stop after this long.")
@click.option("--no-optimize", is_flag=True, help="Hand the whole cone program to the solver.")
@click.option("--verbose", is_flag=True, help="Show each step, and the solver's iterations.")
def solve(
    words: Sequence[str], source: str | None, plain: bool, as_json: bool, no_optimize: bool, **options: Any
) -> None:
    """Solve a model."""
    with reporting(as_json):
        problem = problem_from(words, source, plain=plain)
        start, limit = time.monotonic(), options["time_limit"]
        with progress.of_solve(enabled=not options["verbose"]) as listener, redirect_stdout(sys.stderr):
            solution = problem._solve(optimize=not no_optimize, listener=listener, **options)
        if as_json:
            click.echo(records.dumps(records.solution_record(solution)))
        else:
            warn(solution.warnings)
            text.print_solution(solution, None if limit is None else limit - (time.monotonic() - start))
    sys.exit(0 if solution.status == "optimal" else NOT_OPTIMAL)


@cli.command()
@takes_model
@json_option
def check(words: Sequence[str], source: str | None, plain: bool, as_json: bool) -> None:
    """Check a model's names, shapes and convexity."""
    with reporting(as_json):
        compiled = problem_from(words, source, plain=plain)._compiled
        if as_json:
            click.echo(records.dumps({**text.description(compiled), "warnings": compiled.checked.warnings}))
        else:
            warn(compiled.checked.warnings)
            click.echo(text.check_report(compiled))


@cli.command()
@takes_model
@json_option
def reduce(words: Sequence[str], source: str | None, plain: bool, as_json: bool) -> None:
    """Print a model's cone program, as .cvx text."""
    with reporting(as_json):
        problem = problem_from(words, source, plain=plain)
        warnings, reduction = problem._compiled.checked.warnings, problem.reduction()
        if as_json:
            click.echo(records.dumps({"reduction": reduction, "warnings": warnings}))
        else:
            warn(warnings)
            click.echo(printable(reduction) if sys.stdout.isatty() else reduction, nl=False)


@cli.command()
@click.argument("name", required=False)
def functions(name: str | None) -> None:
    """List the built-in functions, or show one with its rule."""
    with reporting():
        click.echo(reference.overview() if name is None else reference.details(name))


@cli.command()
@click.argument("name", required=False)
def examples(name: str | None) -> None:
    """List the shipped problems, or copy one here with its data."""
    with reporting():
        if name is None:
            titles = shipped.titles()
            click.echo("\n".join(f"{name:{max(map(len, titles))}}  {title}" for name, title in titles.items()))
            return
        for path in shipped.copy(name, Path()):
            click.echo(f"wrote {path}")
        click.echo(f"now run: cvxc solve {name.removesuffix('.cvx')}.cvx")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    cli(prog_name="cvxc", windows_expand_args=False)
