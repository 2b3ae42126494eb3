"""A matrix literal is laid out as a grid or a tuple. A large one of plain numbers or text shows only its corners."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

from cvxc.report.latex.formula import Formula, bracketed, environment, joined, listed
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

_MOST_COLUMNS = 10  # amsmath's matrices take no more.
_MOST_STACKED = 4  # A longer column is written as a tuple, to save the page.
_LEADING = 3
Grid = list[list[Node | str]]  # The text is the dots that stand for what is left out.


def shown_entries(matrix: tree.Matrix) -> list[Node]:
    return [cell for row in _grid(matrix) for cell in row if isinstance(cell, Node)]


def matrix_formula(matrix: tree.Matrix, entries: Sequence[Formula], is_small: bool) -> Formula:
    remaining = iter(entries)
    rows = [[Formula(one) if isinstance(one, str) else next(remaining).whole() for one in row] for row in _grid(matrix)]
    lengths = {len(row) for row in rows}
    if len(entries) == 1:
        return entries[0]
    if lengths == {1} and (is_small or len(rows) > _MOST_STACKED):
        return bracketed(listed([Formula(r"\ldots") if one.text == r"\vdots" else one for (one,) in rows]))
    if is_small:
        return bracketed(joined([joined(row) for row in rows], r";\ "), r"\lbrack", r"\rbrack")
    cells = [[one.text for one in row] for row in rows]
    if len(lengths) > 1:  # Rows with different numbers of blocks have no columns in common.
        cells = [[r" \quad ".join(row)] for row in cells]
    if len(cells[0]) > _MOST_COLUMNS:
        grid = environment("array", cells, "c" * len(cells[0]))
        return bracketed(Formula(grid, is_tall=True), "[", "]")
    return Formula(environment("bmatrix", cells), is_tall=len(rows) > 1 or any(one.is_tall for one in entries))


def _grid(matrix: tree.Matrix) -> Grid:
    rows: Grid = [list(matrix.children[start:end]) for start, end in pairwise([0, *accumulate(matrix.row_lengths)])]
    if len(set(matrix.row_lengths)) > 1 or not all(map(_is_plain, matrix.children)):
        return rows
    count = len(matrix.children)
    if count > _MOST_COLUMNS and 1 in (len(rows), len(rows[0])) and not _is_progression(matrix.children):
        # Bare dots would claim that the entries go on as they began.
        gap = rf"\ldots \text{{{count - _LEADING - 1} more}} \ldots"
        cells: list[Node | str] = [*matrix.children[:_LEADING], gap, matrix.children[-1]]
        return [cells] if len(rows) == 1 else [[cell] for cell in cells]
    if len(rows) > _MOST_COLUMNS:
        rows = [*rows[:_LEADING], [r"\vdots"] * len(rows[0]), rows[-1]]
    if len(rows[0]) > _MOST_COLUMNS:
        rows = [[*row[:_LEADING], r"\cdots" if isinstance(row[0], Node) else r"\ddots", row[-1]] for row in rows]
    return rows


def _is_progression(entries: Sequence[Node]) -> bool:
    values = [one.value for one in entries if isinstance(one, tree.Literal) and isinstance(one.value, float)]
    return len(values) == len(entries) and len({after - before for before, after in pairwise(values)}) == 1


def _is_plain(entry: Node) -> bool:
    is_signed = tree.is_operation(entry, "-", "+")
    return isinstance(entry.children[0] if is_signed else entry, tree.Literal)
