"""This module gives every picture its panels, its text and its file. Importing it needs matplotlib."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from cvxc.base.diagnostics import CvxError, listing, printable, shorten
from cvxc.data.streams import replace_atomically
from cvxc.linalg.arrays import Floats

_PANEL_INCHES = 5.4, 4.4  # At the next line's resolution, two panels side by side fill a laptop's screen.
_DOTS_PER_INCH = 130
_YEARS = 1500, 2200  # Numbers that all lie between these are taken for years, even with fractions for months.
_MOST_IN_LEGEND = 16  # A longer legend would crowd out its panel.


class _Picture(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows it even if pyplot was never imported."""
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def picture_path(word: str) -> Path:
    path, formats = Path(os.path.expanduser(word)), FigureCanvasBase.get_supported_filetypes()
    if path.suffix[1:].lower() not in formats:
        raise ValueError(f"{word!r} must end in {listing((f'.{one}' for one in formats), 'or', most=len(formats))}")
    if not path.parent.is_dir():
        raise ValueError(f"there is no directory {path.parent}")
    return path


def panels(widths: Sequence[float]) -> tuple[Figure, list[Axes]]:
    """Up to three stand in a row, each with its share of the usual width. More make a grid."""
    count, (width, height) = len(widths), _PANEL_INCHES
    shares = widths if count <= 3 else [1] * math.ceil(math.sqrt(count))
    down = math.ceil(count / len(shares))
    figure = _Picture((max(1.3, sum(shares)) * width, down * height), layout=ConstrainedLayoutEngine(wspace=0.05))
    grid = figure.add_gridspec(down, len(shares), width_ratios=shares)
    made = [figure.add_subplot(grid[at]) for at in range(count)]
    for axes in made:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
    return figure, made


def mark_whole_numbers(axes: Axes, x: Floats) -> None:
    """Counts and years get whole ticks, written in full: not 2002.5, nor 2 beside +2e3."""
    if not len(x := x[np.isfinite(x)]) or np.ptp(x) < 2:
        return
    if not (x % 1).any() or (x.min() >= _YEARS[0] and x.max() <= _YEARS[1]):
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        axes.ticklabel_format(axis="x", useOffset=False)


def literal(text: object, width: int = 40) -> str:
    """Escape the user's text, so that matplotlib does not read it as mathematics."""
    return shorten(printable(str(text)).replace("\n", " "), width).replace("$", r"\$")


def legend(axes: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Put the legend above the panel, where it hides no data."""
    if 0 < len(entries) <= _MOST_IN_LEGEND:
        handles, labels = [handle for handle, _ in entries], [literal(label, 50) for _, label in entries]
        across = max(1, min(5, 60 // (max(map(len, labels)) + 5)))
        axes.legend(
            handles, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=across, frameon=False, columnspacing=1.2
        )


def save(figure: Figure, path: Path) -> None:
    with replace_atomically(path) as file:
        try:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=_DOTS_PER_INCH)
        except (RuntimeError, ValueError, OverflowError) as error:  # .pgf needs LaTeX; numbers may be too large to draw
            raise CvxError(f"cannot draw {path}: {error}") from None
