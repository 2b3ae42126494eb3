"""Reports for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cvxc.arrays import Array
from cvxc.compiled import Compiled
from cvxc.conic.cones import Exponential, Polyhedral, Power, Rotated, Semidefinite
from cvxc.conic.lower import Lowering
from cvxc.errors import CvxError, counted, listing, printable
from cvxc.model.shapes import Axis
from cvxc.solution import Result, Solution

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

_MOST_ROWS, _MOST_COLUMNS = 40, 10
_CONFLICT_SECONDS = 10.0


def console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    result = Console(markup=False, emoji=False, highlight=False, stderr=stderr)
    if not result.is_terminal:
        result.width = 200  # a pipe has no width to fold to
    return result


def number(cell: Any, digits: int = 6) -> str:
    if isinstance(cell, str):
        return printable(cell).replace("\n", "\\n")
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    return "NA" if cell != cell else f"{cell + 0.0:.{digits}g}"


def readings(compiled: Compiled) -> list[str]:
    """What was read, and what was inferred: the two things that the file itself does not show."""
    state, lines = compiled.checked.statements, []
    tables = [*((f" as {name}", table) for name, table in compiled.inputs.data.items() if name in state.survey.used)]
    for role, table in [*tables, *(("", table) for table in compiled.inputs.loaded.values())]:
        if table.file:
            dims = table.values.shape
            shape = (
                f"{counted(dims[0], 'row')}, {counted(dims[1], 'column')}"
                if len(dims) == 2
                else "×".join(map(str, dims or (1,)))
            )
            shape += " values" if len(dims) in (1, 3) else "" if dims else " value"
            lines.append("; ".join([f"read {table.file}{role}: {shape}", *table.notes]))
    if state.inferred:
        lines.append(f"inferred: `{state.inferred.name}` is the variable, {state.inferred.shape}")
    return [printable(line) for line in lines]


def print_solution(solution: Solution, time_left: float | None = None) -> None:
    out, compiled, stats = console(), solution._compiled, solution.stats
    lines = [*readings(compiled), f"status: {solution.status}"]
    if compiled.checked.model.objective and not np.isnan(solution.objective):
        lines.append(f"objective: {solution.objective:.8g}")
    if solution.explanation:
        lines += ["", printable(solution.explanation)]
    if solution.status == "infeasible":
        lines.append(str(solution.conflict(_CONFLICT_SECONDS if time_left is None else max(0.0, time_left))))
    out.print("\n".join(lines), soft_wrap=True)
    if solution._has_point:
        results = {**solution._variables, **solution._outputs[0], **_duals(solution)}
        scalars = [f"{name} = {number(result.values.item())}" for name, result in results.items() if not result.axes]
        for name, result in results.items():
            if result.axes:
                out.print()
                out.print(f"{name} ({'×'.join(str(axis.size) for axis in result.axes)})")
                out.print(_table(result))
        skipped = [f"{name} is skipped: {error._message}" for name, error in solution._outputs[1].items()]
        if scalars or skipped:
            out.print("\n" + printable("\n".join([*scalars, *skipped])), soft_wrap=True)
    if compiled.program.columns:
        work = [
            counted(stats[key], noun)
            for key, noun in (("cone_programs", "cone program"), ("linear_systems", "linear system"))
            if key in stats
        ]
        checks = f"; gap {stats['gap']:.1g}, violation {stats['violation']:.1g}" if "gap" in stats else ""
        summary = f"{sum(stats['seconds'].values()):.2g} s{', ' * bool(work)}{listing(work)}{checks}"
        out.print("\n" + "\n".join([*(f"optimiser: {line}" for line in stats["optimiser"]), summary]), soft_wrap=True)


def _duals(solution: Solution) -> dict[str, Result]:
    return {f"dual({label})": result for label, result in solution._duals.items()}


def _shown(size: int, most: int) -> list[int | None]:
    """The positions to show, with None for those left out."""
    return list(range(size)) if size <= most else [*range(most // 2), None, *range(size - most // 4, size)]


def _table(result: Result) -> Table:
    from rich.table import Table

    values: Array = result.values.reshape(-1, result.values.shape[-1]) if result.values.ndim == 3 else result.values
    rows = Axis(len(values)) if result.values.ndim == 3 else result.axes[0]
    cols = result.axes[-1] if values.ndim == 2 else None
    table = Table(box=None, show_header=cols is not None, pad_edge=True, padding=(0, 1), header_style="bold")
    across = _shown(cols.size, _MOST_COLUMNS) if cols else [0]
    table.add_column(overflow="fold", justify="right" if rows.names is None else "left")
    for at in across:
        table.add_column("..." if at is None else _label(cols, at) if cols else "", justify="right", overflow="fold")
    down = _shown(rows.size, _MOST_ROWS)
    hides_zeros = None in down and cols is None and values.dtype == float and 0 < np.count_nonzero(values) <= _MOST_ROWS
    for at in np.flatnonzero(values).tolist() if hides_zeros else down:
        if at is None:
            table.add_row("...")
            continue
        label = (
            "{}: {}".format(*np.add(divmod(at, result.values.shape[1]), 1))
            if result.values.ndim == 3
            else _label(rows, at)
        )
        table.add_row(label, *("..." if j is None else number(values[at, j] if cols else values[at]) for j in across))
    if hides_zeros:
        table.add_row("others", "0")
    return table


def _label(axis: Axis, position: int) -> str:
    return number(axis.names[position]) if axis.names is not None and axis.names[position] else str(position + 1)


def description(compiled: Compiled) -> dict[str, Any]:
    """The problem's class and size, and its names and shapes."""
    program, state = Lowering(compiled.program).cone_program, compiled.checked.statements
    cones = [cone for cone, _ in program.cones if not isinstance(cone, Polyhedral)]
    kinds = {
        "semidefinite" if isinstance(cone, Semidefinite) else "exponential cone" if isinstance(cone, Exponential)
        else "power cone" if isinstance(cone, Power) and not isinstance(cone, Rotated) else "second-order cone"
        for cone in cones
    }  # fmt: skip
    kind = listing(sorted(kinds)) or ("quadratic" if program.P.nnz else "linear")
    parameters = {
        name: value
        for name, value in state.values.items()
        if name in state.survey.parameters and not isinstance(value, CvxError) and value is not state.inferred
    }
    return {
        "class": f"{kind} program",
        "variables": {variable.name: list(variable.family or variable.shape.dims) for variable in state.variables},
        "parameters": {
            name: list(getattr(value, "family", None) or value.shape.dims) for name, value in parameters.items()
        },
        "columns": len(program.q),
        "rows": len(program.b),
        "nonzeros": int(program.A.nnz + program.P.nnz),
    }


def check_report(compiled: Compiled) -> str:
    facts = description(compiled)
    lines = [*readings(compiled), f"convex: {'an' if facts['class'][0] == 'e' else 'a'} {facts['class']}"]
    for kind in ("variables", "parameters"):
        shapes = [
            name + (f"({', '.join(map(str, dims[:1] if dims[1:] == [1] else dims))})" if dims != [1, 1] else "")
            for name, dims in facts[kind].items()
        ]
        lines += [f"{kind}: {', '.join(shapes)}"] if shapes else []
    return "\n".join(
        [
            *lines,
            f"reduced: {counted(facts['columns'], 'column')}, {counted(facts['rows'], 'row')}, {counted(facts['nonzeros'], 'nonzero')}",
        ]
    )
