"""This module draws a solution: its tables, with estimates as named intervals, or else its variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import Cells, Floats
from cvxc.model.shapes import Axis
from cvxc.report.figures import legend, literal, mark_whole_numbers, panels
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import NamedArray, in_real_parts

_MOST_NAMES = 60  # More names than this along an axis cannot be read.
_MOST_BARS = 300  # Beyond this they are thinner than a pixel, and slow.
_MOST_PANELS = 16  # A grid of four by four is the most that one screen shows.
_INTERVAL_COLUMNS = ("estimate", "low", "high")
_ROW_INCHES = 0.3


class _Series(NamedTuple):
    name: str
    x: Cells
    y: Floats
    is_line: bool = False


class _Table(NamedTuple):
    name: str
    columns: dict[str, Cells]  # Each holds floats or text.

    @staticmethod
    def of(name: str, result: NamedArray) -> _Table:
        columns = {
            heading: column.astype(str if any(isinstance(cell, str) for cell in column) else float)
            for heading, column in zip(result.axes[1].labels() or (), result.values.T, strict=True)
        }
        if len(columns) == 1 or all(column.dtype != float for column in list(columns.values())[1:]):
            # There is nothing else to draw it against.
            return _Table(name, {"": np.arange(1.0, len(result.values) + 1)} | columns)
        return _Table(name, columns)

    @property
    def first(self) -> tuple[str, Cells]:
        return next(iter(self.columns.items()))

    @property
    def numbers(self) -> dict[str, Floats]:
        return {name: column for name, column in list(self.columns.items())[1:] if column.dtype == float}

    def series(self, axis_name: str) -> list[_Series]:
        x, numbers = self.first[1], self.numbers
        kinds = next((column for column in list(self.columns.values())[1:] if column.dtype != float), None)
        if kinds is None:
            return [_Series(self.name if name == axis_name else name, x, y, _is_even(x)) for name, y in numbers.items()]
        levels = {level: kinds == level for level in dict.fromkeys(kinds.tolist())}
        are_lines = all(_is_even(x[rows]) for rows in levels.values())
        return [
            _Series(level if len(numbers) == 1 else f"{name}, {level}", x[rows], y[rows], are_lines)
            for name, y in numbers.items()
            for level, rows in levels.items()
        ]


def _is_even(x: Floats) -> bool:
    steps = np.diff(x)
    return len(x) > 2 and bool(steps[0] != 0) and np.allclose(steps, steps[0], rtol=1e-3, atol=0)


def draw_solution(solution: SolveResult) -> Figure:
    solution.require_point()
    variables, outputs = in_real_parts(solution.variables), in_real_parts(solution.outputs)
    summaries = {name: result for name, result in outputs.items() if _has_intervals(result)}
    tables = [_Table.of(name, result) for name, result in outputs.items() if result.is_table and name not in summaries]
    shared: dict[tuple[str, str], list[_Table]] = {}
    for table in (one for one in tables if one.numbers):
        heading, first = table.first
        shared.setdefault((heading, "" if first.dtype == float else table.name), []).append(table)
    if not shared:
        return draw_intervals(summaries) if summaries else _draw_variables(variables)
    figure, made = panels([1.3] * len(summaries) + [1] * len(shared))
    for name, summary in summaries.items():
        _draw_table(made.pop(0), name, summary)
    colours: dict[str, str] = {}  # A name keeps its colour from panel to panel.
    for axes, group in zip(made, shared.values(), strict=True):
        if group[0].first[1].dtype == float:
            _draw_curves(axes, group, colours)
        else:
            _draw_bars(axes, group[0].first[1].tolist(), group[0].numbers)
        axes.set_xlabel(literal(group[0].first[0]))
    return figure


def _draw_curves(axes: Axes, tables: Sequence[_Table], colours: dict[str, str]) -> None:
    axis_name = next((next(iter(table.numbers)) for table in tables if len(table.numbers) == 1), "")
    entries, has_lines = list[tuple[Artist, str]](), False
    for table in tables:
        for one in table.series(axis_name):
            is_repeat = any(one.name == name for _, name in entries)
            name = f"{one.name} ({table.name})" if is_repeat else one.name
            colour = colours.setdefault(name, f"C{len(colours) % 10}")
            if one.is_line:
                has_lines = True
                (drawn,) = axes.plot(one.x, one.y, color=colour, linewidth=2)
            else:
                size = float(np.clip(45 / np.sqrt(len(one.x) or 1), 2, 5.5))
                (drawn,) = axes.plot(one.x, one.y, "o", color=colour, markersize=size, markeredgewidth=0, zorder=3)
            entries.append((drawn, name))
    axes.set_ylabel(literal(axis_name))
    mark_whole_numbers(axes, np.concatenate([table.first[1] for table in tables]))
    _, _, width, height = axes.dataLim.bounds
    if not has_lines and 0.8 * width < height < 1.25 * width:  # A circle should look round.
        axes.set_aspect("equal", adjustable="datalim")
    if len(entries) > 1:
        legend(axes, entries)


def _draw_variables(variables: Mapping[str, NamedArray]) -> Figure:
    groups = {name: (_entry_names(one), one.values.ravel()) for name, one in variables.items() if one.axes}
    if scalars := {name: float(one.values) for name, one in variables.items() if not one.axes}:
        groups[""] = list(scalars), np.array(list(scalars.values()))
    if not groups:
        raise CvxError("there is nothing to draw", help="add an output such as `output fit = table(x=x, y=y)`")
    shown = list(groups.items())[:_MOST_PANELS]
    figure, made = panels([min(1, (len(values) + 1) / 10) for _, (_, values) in shown])
    for axes, (name, (names, values)) in zip(made, shown, strict=True):
        _draw_bars(axes, names, {name: values})
    return figure


def _entry_names(result: NamedArray) -> list[str] | None:
    if result.values.size > _MOST_NAMES:
        return None
    return [", ".join(map(Axis.name_at, result.axes, entry)) for entry in np.ndindex(result.values.shape)]


def _draw_bars(axes: Axes, names: Sequence[str] | None, columns: Mapping[str, Cells]) -> None:
    width, entries = 0.8 / len(columns), list[tuple[Artist, str]]()
    for at, (name, values) in enumerate(columns.items()):
        places = np.arange(1, len(values) + 1) + (at - (len(columns) - 1) / 2) * width
        if len(values) > _MOST_BARS:
            entries.append((axes.vlines(places, 0, values, color=f"C{at % 10}"), name))
        elif len(values):
            entries.append((axes.bar(places, values, width, color=f"C{at % 10}")[0], name))
    if names is not None and len(names) <= _MOST_NAMES:
        labels = [literal(name, 24) for name in names]
        is_crowded = len(labels) * (max(map(len, labels), default=0) + 1) > 55
        size = min(10, 300 / max(1, len(labels)))
        axes.set_xticks(range(1, len(labels) + 1), labels, rotation=90 * is_crowded, fontsize=size)
        axes.set_xlim(0.3, len(labels) + 0.7)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.axhline(0, color="0.3", linewidth=0.8)
    axes.grid(False, axis="x")
    if len(columns) > 1:
        legend(axes, entries)
    else:
        axes.set_ylabel(literal(next(iter(columns))))


def _has_intervals(result: NamedArray) -> bool:
    is_table = len(result.axes) == 2 and result.values.dtype == float and result.axes[0].names is not None
    return is_table and set(_INTERVAL_COLUMNS) <= set(result.axes[1].labels() or ())


def draw_intervals(tables: Mapping[str, NamedArray]) -> Figure:
    figure, made = panels([1] * len(tables))
    if len(tables) <= 3:
        figure.set_figheight(1.4 + _ROW_INCHES * min(_MOST_NAMES, max(len(one.values) for one in tables.values()) + 2))
    for axes, (name, table) in zip(made, tables.items(), strict=True):
        _draw_table(axes, name, table)
    return figure


def _draw_table(axes: Axes, name: str, table: NamedArray) -> None:
    """Coefficients differ in their units, so a narrow interval also has its numbers beside it."""
    columns, names = table.axes[1].labels() or [], (table.axes[0].labels() or [])[:_MOST_NAMES]
    estimate, low, high = (table.values[:_MOST_NAMES, columns.index(one)] for one in _INTERVAL_COLUMNS)
    places, size = np.arange(len(names)), min(10, 300 / max(1, len(names)) + 3)
    if "std_error" in columns:  # Any other table may hold ratios, for which zero does not mean "no effect".
        axes.axvline(0, color="0.4", linewidth=0.8)
    axes.hlines(places, low, high, color="C0", linewidth=2)
    axes.plot(estimate, places, "o", color="C0", markersize=5.5)
    axes.set_yticks(places, [literal(one, 32) for one in names], fontsize=size)
    axes.set_ylim(len(names) - 0.4, -0.6)
    beside = axes.secondary_yaxis("right")
    beside.set_ticks(places, [f"{a:.3g} ({b:.3g} to {c:.3g})" for a, b, c in zip(estimate, low, high, strict=True)])
    beside.tick_params(length=0, labelsize=size - 1, labelcolor="0.3")
    beside.spines["right"].set_visible(False)
    shown = f", the first {_MOST_NAMES} of {len(table.values):,}" * (len(table.values) > _MOST_NAMES)
    axes.set_xlabel(f"{literal(name)}: estimates and intervals{shown}")
