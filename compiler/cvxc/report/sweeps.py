"""This module reports a sweep or a bootstrap: as text, as JSON and in files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from cvxc.base.diagnostics import counted, printable
from cvxc.base.terminal import console
from cvxc.data.streams import replace_atomically
from cvxc.model.printing.entries import Entries
from cvxc.model.shapes import Axis, named_axis
from cvxc.report import records, text
from cvxc.report.display import number, readings
from cvxc.report.files import Target, write_csv, write_table
from cvxc.results.values import NamedArray
from cvxc.sweep.bootstrap import COLUMNS, BootstrapResult
from cvxc.sweep.result import SweepResult


def print_sweep(sweep: SweepResult) -> None:
    from rich.table import Table

    out, columns, best = console(), sweep.tabulate(), sweep.best_point
    table = Table(box=None, padding=(0, 1), header_style="bold")
    for name in columns:
        table.add_column(name, justify="right", overflow="fold")
    table.add_column(no_wrap=True)
    for point, row in enumerate(zip(*columns.values(), strict=True)):
        table.add_row(*map(number, row), "best" if point == best else "", style="bold" if point == best else None)
    if best is None and (read := readings(sweep.compiled)):  # Otherwise the best solution states them.
        out.print("\n".join(read) + "\n", soft_wrap=True)
    out.print(table)
    if best is not None:
        plan, scores = sweep.plan, sweep.scores[best]
        score = f"{plan.score} = {number(scores.mean())}"
        if plan.folds:
            score = f"mean {score} over {counted(len(scores), 'fold')}"
        if plan.one_se and sweep.optimum is not None:
            score += f"; it is the {plan.one_se} within a standard error of {plan.grid.describe(sweep.optimum)}"
        values = plan.grid.describe(best)
        out.print(printable(f"\n{values and f'best: {values}, with '}{score}\n\nOn all the data:"), soft_wrap=True)
        text.print_solution(sweep.best)


def write_sweep(sweep: SweepResult, path: Path) -> None:
    columns = sweep.tabulate()
    with replace_atomically(path) as file:
        write_csv(file, [list(columns), *zip(*columns.values(), strict=True)])


def sweep_record(sweep: SweepResult) -> dict[str, Any]:
    plan, best, scores = sweep.plan, sweep.best_point, sweep.scores
    points = [
        {
            "parameters": plan.grid.labels(at),
            "status": str(outcome.status),
            "objective": outcome.objective,
            "variables": {name: result.values for name, result in outcome.variables.items()},
            "outputs": outcome.outputs,
            "explanation": outcome.error or outcome.trouble,
        }
        for at, outcome in enumerate(sweep.points)
    ]
    return {
        "points": points,
        "score": plan.score,
        "scores": scores,
        "best": None
        if best is None
        else {
            "point": best,
            "parameters": points[best]["parameters"],
            "score": scores[best].mean(),
            **records.solution_record(sweep.best),
        },
        "warnings": sweep.warnings,
    }


def print_bootstrap(found: BootstrapResult, level: float) -> None:
    out = console()
    summary = f"{counted(found.count, 'draw')}, {found.failed:,} failed; {100 * level:g}% percentile intervals"
    out.print("\n".join([*readings(found.whole.compiled), summary]), soft_wrap=True)
    text.print_results(out, {"bootstrap": found.table(level)})


def bootstrap_record(found: BootstrapResult, level: float) -> dict[str, Any]:
    table = found.table(level)
    rows = {
        name: dict(zip(COLUMNS, row, strict=True))
        for name, row in zip(table.axes[0].labels() or (), table.values, strict=True)
    }
    return {"draws": found.count, "failed": found.failed, "level": level, "table": rows, "warnings": found.warnings}


def write_bootstrap(found: BootstrapResult, level: float, target: Target) -> None:
    if target.name is not None:
        draws, names = (
            found.draws_of(target.name),
            Entries(target.name, found.whole.look_up(target.name).axes, True).in_short(),
        )
        write_table(
            target.path, target.name, NamedArray(draws.reshape(len(draws), -1), (Axis(len(draws)), named_axis(names)))
        )
    elif target.path.suffix.lower() == ".csv":
        write_table(target.path, "bootstrap", found.table(level))
    else:
        with replace_atomically(target.path) as file:
            file.write(records.dumps(bootstrap_record(found, level)).encode() + b"\n")
