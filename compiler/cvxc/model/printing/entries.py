"""The entries of several results get names that tell them apart, as the rows of one table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from cvxc.model.evaluate import Columns
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.gather import Index
from cvxc.model.nodes.text import Level
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import Axis, distinct


class Entries(NamedTuple):
    name: str
    axes: Sequence[Axis]
    are_coefficients: bool = False  # The names along their one axis may stand for them, as "age" does for theta[age].

    def in_full(self) -> list[str]:
        places = product(*(map(axis.name_at, range(axis.size)) for axis in self.axes))
        return [f"{self.name}[{', '.join(place)}]" if place else self.name for place in places]

    def in_short(self) -> list[str]:
        titles = self.axes[0].shown if self.are_coefficients and len(self.axes) == 1 else None
        return self.in_full() if titles is None else [a or b for a, b in zip(titles, self.in_full(), strict=True)]


def entry_names(results: Sequence[Entries]) -> list[str]:
    """Each result's entries come row by row."""
    short = [one.in_short() for one in results]
    counts = Counter(name for names in short for name in names)
    chosen = (
        one.in_full() if any(counts[name] > 1 for name in names) else names
        for one, names in zip(results, short, strict=True)
    )
    return distinct([name for names in chosen for name in names])


def entries_of(x: Expr) -> Entries:
    axes = [axis for axis in (x.shape.rows, x.shape.cols) if axis.size != 1 or axis.names is not None]
    if x.family:
        axes = list(map(Axis, x.family))
    source = x.args[0] if isinstance(x, Index) else x
    is_part = isinstance(source, Variable) and len(axes) == 1 and axes[0].names is not None
    return Entries(describe(source if is_part else x, Level.ATOMIC if axes else Level.LOGIC), axes, is_part)


def unknown_names(columns: Columns) -> list[str]:
    """A name for each column, such as theta[age]."""
    names: list[str] = []
    for variable in columns.starts:
        every, (count, picks) = entries_of(variable).in_full(), variable.unknowns
        if variable.loop:
            names += [variable.name] * count
        elif variable.is_complex and picks is not None:
            numbers = np.append(picks, variable.imaginary_unknowns[0])
            every = [f"{part}({entry})" for part in ("real", "imag") for entry in every]
            names += [every[at] for at in np.unique(numbers, return_index=True)[1][-count:]]
        else:
            names += every if picks is None else [every[at] for at in np.unique(picks, return_index=True)[1][-count:]]
    return names
