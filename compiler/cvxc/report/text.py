"""This module reports a solve or a check on a terminal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from cvxc.base.diagnostics import counted, listing, printable
from cvxc.base.terminal import console
from cvxc.pipeline.compile import Compiled
from cvxc.report.display import excerpt, number, reading, readings, skip_notes, title
from cvxc.results.cone_form import describe
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import NamedArray

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from cvxc.data.table import Table as Data
    from cvxc.results.prediction import PredictionResult

_CONFLICT_SECONDS = 10.0  # The user did not ask for the search, so it may end with a conflict that is not minimal.


def print_solution(solution: SolveResult, time_left: float | None = None) -> None:
    out, compiled, stats = console(), solution.compiled, solution.stats
    lines = [*readings(compiled), f"status: {solution.status}"]
    if compiled.checked.model.objective and not np.isnan(solution.objective):
        lines.append(f"objective: {solution.objective:.8g}")
    if solution.answer.bound is not None and compiled.checked.model.objective:
        lines.append(f"bound: {solution.bound:.8g}" + f" (gap {solution.gap:.2%})" * solution.has_point)
    if solution.explanation:
        lines += ["", printable(solution.explanation)]
    if solution.status == "infeasible":
        conflict = solution.find_conflict(_CONFLICT_SECONDS if time_left is None else max(0.0, time_left))
        lines.append(printable(str(conflict)))
    out.print("\n".join(lines), soft_wrap=True)
    print_results(out, solution.variables)
    print_results(out, {name: one for name, one in solution.reported.items() if name not in solution.variables})
    if skipped := skip_notes({**solution.skipped_outputs, **solution.skipped_duals}):
        out.print("\n" + printable("\n".join(skipped)), soft_wrap=True)
    if compiled.program.columns:
        work = [
            counted(stats[key], noun)
            for key, noun in (
                ("levels", "level"),
                ("nodes", "node"),
                ("pivots", "pivot"),
                ("cone_programs", "cone program"),
                ("linear_systems", "linear system"),
            )
            if key in stats
        ]
        checks = f"; gap {stats['gap']:.1g}, violation {stats['violation']:z.1g}" if "gap" in stats else ""
        summary = f"{sum(stats['seconds'].values()):.2g} s{', ' * bool(work)}{listing(work)}{checks}"
        out.print("\n" + "\n".join([*(f"optimiser: {line}" for line in stats["optimiser"]), summary]), soft_wrap=True)


def print_prediction(prediction: PredictionResult, data: Mapping[str, Data]) -> None:
    out = console()
    if read := [reading(table, name) for name, table in data.items() if table.file]:
        out.print("\n".join(map(number, read)), soft_wrap=True)
    print_results(out, prediction.outputs)
    if prediction.skipped:
        out.print("\n" + printable("\n".join(skip_notes(prediction.skipped))), soft_wrap=True)


def print_results(out: Console, results: Mapping[str, NamedArray]) -> None:
    for name, result in results.items():
        if result.axes:
            out.print("\n" + printable(title(name, result)), soft_wrap=True)
            print_table(out, _table(result))
    if scalars := [f"{name} = {number(result.values.item())}" for name, result in results.items() if not result.axes]:
        out.print("\n" + printable("\n".join(scalars)), soft_wrap=True)


def print_table(out: Console, table: Table) -> None:
    """Print the table without the blanks that pad each line to its width."""
    from rich.text import Text

    for segments in out.render_lines(table, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        out.print(line, soft_wrap=True)


def _table(result: NamedArray) -> Table:
    from rich.table import Table

    header, rows = excerpt(result)
    table = Table(box=None, show_header=header is not None, pad_edge=True, padding=(0, 1), header_style="bold")
    table.add_column(overflow="fold", justify="right" if result.axes[0].names is None else "left")
    for name in [""] if header is None else header:
        table.add_column(name, justify="right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def check_report(compiled: Compiled) -> str:
    facts = describe(compiled)
    verdicts = {"geometric": "convex in logarithms", "quasiconvex": "convex at each level"}
    verdict = verdicts.get(facts["class"].split()[0], "quasiconvex" if "monotone" in facts["class"] else "convex")
    article = "an" if facts["class"][0] == "e" else "a"
    lines = [*readings(compiled), f"{verdict}: {article} {facts['class']}"]
    for kind in ("variables", "parameters"):
        shapes = [
            name + (f"({', '.join(map(str, dims[:1] if dims[1:] == [1] else dims))})" if dims != [1, 1] else "")
            for name, dims in facts[kind].items()
        ]
        lines += [f"{kind}: {', '.join(shapes)}"] if shapes else []
    sizes = [counted(facts[f"{noun}s"], noun) for noun in ("column", "row", "nonzero")]
    return "\n".join([*lines, f"reduced: {', '.join(sizes)}"])
