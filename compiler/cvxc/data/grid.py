"""A `CellGrid` holds the cells of a text file or a sheet, before any of them has a meaning."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from cvxc.base.diagnostics import shorten
from cvxc.linalg.arrays import Floats


class Row(NamedTuple):
    """`number` counts lines or a sheet's rows. The cells are stripped, and `is_quoted` speaks of the first."""

    number: int
    cells: list[str]
    is_quoted: bool = False

    @property
    def filled(self) -> int:
        """Count the cells up to the last one that is not blank."""
        length = len(self.cells)
        while length and not self.cells[length - 1]:
            length -= 1
        return length


class Block(NamedTuple):
    """Consecutive lines of a large file that are all plain rows of its table, read by column."""

    first_line: int
    numbers: Floats  # Every column, with NaN in the columns of `text`.
    text: dict[int, list[str]]


@dataclass
class CellGrid:
    """The first and last lines are always among the `rows`, so the layout can be found from those alone."""

    file: str
    rows: list[Row]
    separator: str | None = None  # None in a workbook, and "" in a single column.
    notes: list[str] = field(default_factory=list)
    skipped_columns: int = 0  # Messages count these columns, which lie to the left of the `rows`.
    blocks: list[Block] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_aligned: bool = False  # The first lines stand in columns of fixed widths.

    def place(self, number: int, column: int | None = None) -> str:
        across = "" if column is None else f", column {self.skipped_columns + column + 1}"
        return f"{self.file}, {'row' if self.separator is None else 'line'} {number}{across}"


def quote(cell: str) -> str:
    return f'"{shorten(" ".join(cell.split()), 40)}"'
