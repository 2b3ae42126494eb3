"""This module defines the commands, one function for each."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cvxc.base.diagnostics import CvxError, error_from, printable
from cvxc.base.extras import require_extra
from cvxc.cli.arguments import compile_words, parse_words, read_data_words, read_inputs
from cvxc.cli.examples import copy_example, read_titles
from cvxc.cli.flags import (
    NOT_OPTIMAL,
    exit_with,
    json_option,
    out_option,
    plot_option,
    report_errors,
    solve_options,
    takes_model,
    takes_solve_options,
    takes_words,
    warn,
)
from cvxc.cli.many_solves import bootstrap, sweep
from cvxc.cli.saving import save_solution
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.pipeline.solve import solve_compiled
from cvxc.report import progress, records, text
from cvxc.report.functions import describe_function, list_functions
from cvxc.results.cone_form import describe, plan_in_words
from cvxc.results.solve_result import SolveResult

if TYPE_CHECKING:
    from cvxc.report.files import Target


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        with report_errors():  # Click would end with status 1 on a Ctrl-C while flags are read.
            return super().invoke(context)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cvxc", prog_name="cvxc")
def cli() -> None:
    """Compile and solve convex optimisation models.

    In NAME=VALUE, the value is a data file or a constant expression. A bare .npz, .mat or .json file supplies every
    name in it. In place of a model, a .cbf, .dat-s, .mps or .lp file is a whole problem.
    """


@cli.command()
@takes_model
@json_option
@out_option
@plot_option
@takes_solve_options
def solve(
    words: Sequence[str],
    source: str | None,
    plain: bool,
    relax: bool,
    as_json: bool,
    targets: Sequence[Target],
    plot: Path | None,
    **flags: Any,
) -> None:
    """Solve a model."""
    with report_errors(as_json):
        options = solve_options(**flags)
        compiled = compile_words(words, source, plain=plain, relax=relax)
        start, limit = time.monotonic(), options.time_limit
        with progress.track_solve(enabled=not options.verbose) as listener, redirect_stdout(sys.stderr):
            solution = SolveResult(compiled, *solve_compiled(compiled, options, listener))
        try:  # A closed pipe must not lose the files, nor a failed write the report.
            save_solution(solution, targets, plot)
        finally:
            if not as_json:
                warn(solution.warnings)
                text.print_solution(solution, None if limit is None else limit - (time.monotonic() - start))
        if as_json:
            click.echo(records.dumps(records.solution_record(solution)))
    sys.exit(0 if solution.status == "optimal" else NOT_OPTIMAL)


@cli.command()
@click.argument("fit", metavar="FIT")
@click.argument("words", nargs=-1, metavar="NAME=VALUE...")
@json_option
@out_option
def predict(fit: str, words: Sequence[str], as_json: bool, targets: Sequence[Target]) -> None:
    """Give the outputs of a saved fit that wait for new data."""
    from cvxc.report.files import write_prediction
    from cvxc.results.fit import FitResult

    with report_errors(as_json):
        found, (data, named) = FitResult.read(Path(fit).expanduser()), read_data_words(words)
        awaited = found.predictor.open_names if found.predictor else ()
        data = {name: table for name, table in data.items() if name in named or name in awaited}
        prediction = found.predict(data)
        for target in targets:
            write_prediction(prediction, target)
        if as_json:
            click.echo(records.dumps(records.prediction_record(prediction)))
        else:
            warn(prediction.warnings)
            text.print_prediction(prediction, data)


cli.add_command(sweep)
cli.add_command(bootstrap)


@cli.command()
@takes_model
@json_option
@click.option("--explain", "explains", is_flag=True, help="Show each part's shape, sign and curvature, and the plan.")
def check(words: Sequence[str], source: str | None, plain: bool, relax: bool, as_json: bool, explains: bool) -> None:
    """Check a model's names, shapes and convexity."""
    from cvxc.pipeline.diagnose import all_errors
    from cvxc.report.explain import explain, explanation_text

    with report_errors(as_json):
        inputs, named = read_inputs(words, source, plain=plain, relax=relax)
        parts: dict[str, Any] = {"explanation": explain(inputs)} if explains else {}
        if explains and not as_json:  # It is printed before any error, which it helps to understand.
            click.echo(explanation_text(parts["explanation"]))
        try:
            compiled = Compiled(inputs)
        except CvxError as first:
            exit_with([error_from(one) for one in all_errors(inputs, first)], as_json, **parts)
        compiled.require_used(named)
        with guarded():
            plan = plan_in_words(compiled) if explains else []
        if as_json:
            parts |= {"plan": plan} if explains else {}
            click.echo(records.dumps({**describe(compiled), "warnings": compiled.checked.warnings, **parts}))
        else:
            warn(compiled.checked.warnings)
            if explains:
                click.echo("\n".join(["plan:", *(f"  {line}" for line in plan), ""]))
            click.echo(text.check_report(compiled))


@cli.command()
@takes_model
@json_option
def reduce(words: Sequence[str], source: str | None, plain: bool, relax: bool, as_json: bool) -> None:
    """Print a model's cone program, as .cvx text."""
    with report_errors(as_json):
        compiled = compile_words(words, source, plain=plain, relax=relax)
        warnings, reduction = compiled.checked.warnings, compiled.reduction()
        if as_json:
            click.echo(records.dumps({"reduction": reduction, "warnings": warnings}))
        else:
            warn(warnings)
            click.echo(printable(reduction) if sys.stdout.isatty() else reduction, nl=False)


@cli.command()
@takes_model
@json_option
@click.option("--reduction", is_flag=True, help="Print the cone program instead. This needs the data.")
def latex(words: Sequence[str], source: str | None, plain: bool, relax: bool, as_json: bool, reduction: bool) -> None:
    """Print a model as mathematics, in LaTeX."""
    from cvxc.report.latex.layout import compiled_latex, model_latex

    if plain and not reduction:
        raise click.UsageError("--plain changes only the cone program, so it needs --reduction")
    with report_errors(as_json):
        if reduction:
            compiled = compile_words(words, source, plain=plain, relax=relax)
            warnings, typeset = compiled.checked.warnings, compiled_latex(compiled, reduction=True)
        else:
            warnings, typeset = [], model_latex(*parse_words(words, source, relax=relax))
        if as_json:
            click.echo(records.dumps({"latex": typeset, "warnings": warnings}))
        else:
            warn(warnings)
            click.echo(typeset, nl=False)


@cli.command()
@takes_words
@click.option(
    "--out", "target", required=True, metavar="FILE", help="The file to write: .cbf, .mps or .lp, or that and .gz."
)
def export(words: Sequence[str], source: str | None, target: str) -> None:
    """Write a model's cone program for another solver: in the Conic Benchmark Format, MPS or LP."""
    from cvxc.report.export import export

    if not (name := target.lower().removesuffix(".gz")).endswith((".cbf", ".mps", ".lp")):
        raise click.BadParameter("the file's name must end in .cbf, .mps or .lp, or that and .gz", param_hint="--out")
    with report_errors():
        compiled = compile_words(words, source, plain=name.endswith(".cbf"))
        warn(compiled.checked.warnings)
        click.echo(printable(export(compiled, Path(target).expanduser())))


@cli.command()
@click.argument("name", required=False)
def functions(name: str | None) -> None:
    """List the built-in functions, or show one with its rule."""
    with report_errors():
        click.echo(list_functions() if name is None else describe_function(name))


@cli.command()
@click.argument("name", required=False)
def examples(name: str | None) -> None:
    """List the shipped problems, or copy one here with its data."""
    with report_errors():
        if name is None:
            titles = read_titles()
            click.echo("\n".join(f"{name:{max(map(len, titles))}}  {title}" for name, title in titles.items()))
            return
        for path in copy_example(name, Path()):
            click.echo(f"wrote {path}")
        click.echo(f"now run: cvxc solve {name.removesuffix('.cvx')}.cvx")


@cli.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Many clients pass it.
def lsp() -> None:
    """Serve an editor, over standard input and output."""
    with report_errors(), require_extra("lsp", "the language server"):
        import_module("pygls")
        from cvxc.editor.server import server
    server.start_io(stdout=os.fdopen(os.dup(sys.stdout.fileno()), "wb"))  # It closes what it is given.
    sys.exit(server.exit_code)
