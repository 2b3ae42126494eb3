"""This module draws a sweep: the path of its variables, and the curve of its scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from cvxc.base.diagnostics import counted
from cvxc.linalg.arrays import Floats, Ints
from cvxc.report.figures import legend, literal, mark_whole_numbers, panels
from cvxc.results.values import NamedArray, in_real_parts
from cvxc.sweep.plan import ParameterGrid
from cvxc.sweep.result import SweepResult

_MOST_NAMED, _MOST_CURVES = 15, 500  # So many names fit beside a panel, and more curves only fill it with grey.
_LEADER = 0.04  # The line from a curve to its name takes this share of the panel's width.
_MOST_TICKS = 8
_NAME_HEIGHT = 0.048  # A line of 9-point text and its gap take this share of the panel.


class _Along(NamedTuple):
    """The swept name with the most values runs along the horizontal axis."""

    name: str
    x: Floats  # The values rise.
    ticks: list[str] | None  # The labels, if the values are not numbers.
    lines: Ints  # The points at `x`, with a row for each combination of the other names.

    @staticmethod
    def of(grid: ParameterGrid) -> _Along:
        name = max(grid.values, key=lambda name: len(grid.values[name]))
        labels = [grid.label(name, at) for at in range(len(grid.values[name]))]
        points = np.arange(len(grid)).reshape([len(values) for values in grid.values.values()])
        lines = np.moveaxis(points, list(grid.values).index(name), -1).reshape(-1, len(labels))
        if any(isinstance(label, str) or not np.isfinite(label) for label in labels):
            return _Along(name, np.arange(float(len(labels))), list(map(str, labels)), lines)
        order = np.argsort(labels)
        return _Along(name, np.array(labels, float)[order], None, lines[:, order])

    def mark(self, axes: Axes) -> None:
        x = self.x
        if self.ticks:
            axes.set_xticks(x, [literal(tick, 20) for tick in self.ticks])
        elif x[0] > 0 and x[-1] >= 10 * x[0] and np.median(x) < x[0] + (x[-1] - x[0]) / 3:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            mark_whole_numbers(axes, x)
        axes.margins(x=0.02)
        axes.set_xlabel(literal(self.name))


def draw_sweep(sweep: SweepResult) -> Figure | None:
    """Return None if no point has anything to draw."""
    along, best = _Along.of(sweep.plan.grid), sweep.best_point
    drawable = [line for line in along.lines if any(sweep.points[point].variables for point in line)]
    line = next((one for one in drawable if best in one), drawable[0] if drawable else None)
    has_scores = bool(sweep.plan.score) and not np.isnan(sweep.scores.mean(axis=1)).all()
    if line is None and not has_scores:
        return None
    figure, made = panels([1.25] * (line is not None) + [1] * has_scores)
    is_map = has_scores and len(sweep.plan.grid.varying) == 2
    for axes in made[: len(made) - is_map]:
        along.mark(axes)
        if best is not None:
            axes.axvline(along.x[np.nonzero(along.lines == best)[1][0]], color="0.4", linestyle=":", linewidth=1.2)
    if line is not None:
        _draw_path(made[0], along.x, [in_real_parts(sweep.points[point].variables) for point in line])
        made[0].set_title(literal(sweep.plan.grid.describe(line[0], without=along.name), 60), fontsize=10)
    if has_scores:
        (_draw_heat_map if is_map else _draw_scores)(made[-1], sweep, along)
    return figure


def _draw_path(axes: Axes, x: Floats, points: Sequence[dict[str, NamedArray]]) -> None:
    """The scalars are left out beside vectors: an intercept would dwarf the coefficients."""
    largest = max(points, key=lambda variables: sum(one.values.size for one in variables.values()))
    shown = {name: one for name, one in largest.items() if one.axes and one.values.size} or largest
    paths = np.hstack([_entries(name, one, points) for name, one in shown.items()])
    owners = [(name, at) for name, one in shown.items() for at in range(one.values.size)]
    by_size = np.argsort(-np.nan_to_num(np.abs(paths)).max(axis=0), kind="stable")
    named, others = np.sort(by_size[:_MOST_NAMED]), by_size[_MOST_NAMED:_MOST_CURVES]
    axes.plot(x, paths[:, others], color="0.8", linewidth=0.8)
    marker = "o" if len(x) < 8 else ""
    for rank, entry in enumerate(named):
        axes.plot(x, paths[:, entry], color=f"C{rank % 10}", linewidth=1.8, marker=marker)
    names = [_entry_name(name, shown[name], at, alone=len(shown) == 1) for name, at in (owners[k] for k in named)]
    _name_curves(axes, x, paths[:, named], names)
    axes.set_ylabel(literal(", ".join(shown)))


def _entries(name: str, like: NamedArray, points: Sequence[dict[str, NamedArray]]) -> Floats:
    """Gather points × entries, with NaN where a point has no such variable, or one of another shape."""
    found = np.full((len(points), like.values.size), np.nan)
    for row, variables in zip(found, points, strict=True):
        if name in variables and variables[name].values.shape == like.values.shape:
            row[:] = variables[name].values.ravel()
    return found


def _entry_name(name: str, result: NamedArray, entry: int, *, alone: bool) -> str:
    places = zip(result.axes, np.unravel_index(entry, result.values.shape), strict=True)
    inner = ", ".join(axis.name_at(int(at)) for axis, at in places)
    if alone and any(axis.names is not None for axis in result.axes):
        return inner
    return f"{name}[{inner}]" if inner else name


def _name_curves(axes: Axes, x: Floats, paths: Floats, names: Sequence[str]) -> None:
    """Put the names outside the panel, at the end where the curves are furthest apart, and just clear of each other."""
    if not len(complete := np.flatnonzero(np.isfinite(paths).all(axis=1))) or not names:
        return
    on_left = np.ptp(paths[complete[0]]) > np.ptp(paths[complete[-1]])
    end, (low, high) = complete[0 if on_left else -1], axes.get_ylim()
    if on_left:
        axes.yaxis.set_label_position("right")
        axes.yaxis.tick_right()
        axes.spines["left"].set_visible(False)
        axes.spines["right"].set_visible(True)
    for rank, height in enumerate(_space_out((paths[end] - low) / (high - low))):
        colour = f"C{rank % 10}"
        axes.annotate(
            literal(names[rank], 22),
            (x[end], paths[end, rank]),
            (-_LEADER if on_left else 1 + _LEADER, height),
            textcoords="axes fraction",
            color=colour,
            fontsize=9,
            ha="right" if on_left else "left",
            va="center",
            arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.5, "relpos": (int(on_left), 0.5)},
        )


def _space_out(heights: Floats) -> Floats:
    """Find the nearest heights that keep their order, a line of text apart."""
    from scipy.optimize import isotonic_regression

    order, steps = np.argsort(heights), _NAME_HEIGHT * np.arange(len(heights))
    lowest = np.clip(isotonic_regression(heights[order] - steps).x, 0.03, 0.97 - steps[-1])
    spaced: Floats = (lowest + steps)[np.argsort(order)]
    return spaced


def _draw_scores(axes: Axes, sweep: SweepResult, along: _Along) -> None:
    plan, scores, best = sweep.plan, sweep.scores, sweep.best_point
    means, spreads, entries = scores.mean(axis=1), scores.std(axis=1), list[tuple[Artist, str]]()
    for at, line in enumerate(along.lines):
        colour = f"C{at % 10}"
        (curve,) = axes.plot(along.x, means[line], "o-", color=colour, markersize=3.5, linewidth=1.6)
        name = plan.grid.describe(line[0], without=along.name)
        entries += [(curve, name)] if name else []
        if len(plan.folds) > 1:
            lower, upper = means[line] - spreads[line], means[line] + spreads[line]
            axes.fill_between(along.x, lower, upper, color=colour, alpha=0.18 / len(along.lines) ** 0.5, linewidth=0)
    if best is not None:
        x = along.x[np.nonzero(along.lines == best)[1][0]]
        (star,) = axes.plot(x, means[best], "*", color="black", markerfacecolor="gold", markersize=15, zorder=4)
        entries.append((star, f"best: {plan.grid.describe(best)}"))
    spread = f": mean ± s.d. of {counted(len(plan.folds), 'fold')}" * (len(plan.folds) > 1)
    axes.set_ylabel(literal(plan.score) + spread)
    legend(axes, entries if len(entries) <= 11 else entries[-1:])


def _draw_heat_map(axes: Axes, sweep: SweepResult, along: _Along) -> None:
    plan, means = sweep.plan, sweep.scores.mean(axis=1)
    other = next(name for name in plan.grid.varying if name != along.name)
    numbers = plan.grid.numbers(other)
    points = along.lines if numbers is None else along.lines[np.argsort(numbers)]
    # A few very bad points would leave one colour for all the good ones.
    ends = np.nanquantile(means, [0.1, 1] if plan.highest else [0, 0.9])
    image = axes.imshow(
        means[points],
        "viridis" if plan.highest else "viridis_r",
        origin="lower",
        aspect="auto",
        vmin=ends[0],
        vmax=ends[1],
    )
    bar = axes.figure.colorbar(image, ax=axes, extend="min" if plan.highest else "max")
    bar.set_label(f"{'mean ' * bool(plan.folds)}{literal(plan.score)}")
    for axis, name, line in ((axes.xaxis, along.name, points[0]), (axes.yaxis, other, points[:, 0])):
        places = range(0, len(line), -(-len(line) // _MOST_TICKS))
        labels = (plan.grid.labels(line[at])[name] for at in places)
        axis.set_ticks(places, [literal(one, 14) if isinstance(one, str) else f"{one:.3g}" for one in labels])
        axis.set_label_text(literal(name))
    axes.grid(False)
    if (best := sweep.best_point) is not None:
        (star,) = axes.plot(
            *np.nonzero(points == best)[::-1], "*", color="black", markerfacecolor="white", markersize=15
        )
        legend(axes, [(star, f"best: {plan.grid.describe(best)}")])
