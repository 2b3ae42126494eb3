"""A derived column is titled by its formula, so that no coefficient has a false name and no two share one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvxc.model.atom import Entrywise
from cvxc.model.cells import Retyped
from cvxc.model.data_functions import Pointwise
from cvxc.model.nodes.expression import Constant, Expr, Sum, Times
from cvxc.model.nodes.gather import Index, Rearrangement
from cvxc.model.nodes.text import Level, Text
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import Axis, distinct

_DEEPEST, _LONGEST = 12, 60  # A longer formula would not fit beside its coefficient, so the definition's name stands.


def titles_of(x: Expr, level: Level = Level.LOGIC, *, in_full: bool = False) -> list[str]:
    """A title for each column, or "" for none. `in_full` also tells of standardising, and of a level's column."""
    titles = []
    for column in range(x.shape.cols.size):
        formula = _formula(x, column, in_full, _DEEPEST)
        text = formula.at(level).replace(".^", "^").replace(".*", "*").replace("./", "/") if formula else ""
        text = re.sub(r"\bsquare\((\w+)\)", r"\1^2", text)
        titles.append(x.name if x.name and x.shape.cols.size == 1 and len(text) > _LONGEST else text)
    return titles


def with_titles(joined: Axis, blocks: Sequence[Expr]) -> Axis:
    """The axis of blocks that stand side by side."""
    if joined.names is None:
        return joined
    parts = [titles_of(block) for block in blocks]
    if any(isinstance(block, Constant) and block.dtype == object for block in blocks):  # A table is for reading.
        parts = [
            [block.name] if part == [""] and block.name else part for block, part in zip(blocks, parts, strict=True)
        ]
    counts = Counter(title for part in parts for title in part if title)
    titles = [
        title
        for block, part in zip(blocks, parts, strict=True)
        for title in (titles_of(block, in_full=True) if any(counts[one] > 1 for one in part) else part)
    ]
    titles = distinct(titles)
    return joined if titles == list(joined.names) else replace(joined, titles=np.array(titles, object))


def _formula(x: Expr, column: int, in_full: bool, depth: int) -> Text | None:
    axis, node = x.shape.cols, x.derivation if isinstance(x, Constant) else None
    if axis.shown is None or not axis.shown[column]:
        return None
    own = Text(axis.shown[column])
    if not isinstance(x, Constant) or node is None or not depth:
        return own
    function = x.provenance.function
    if isinstance(node, Constant):
        return _formula(node, column, in_full, depth)
    if isinstance(node, Index) and (node.cols is None or len(node.cols) == 1):
        return _formula(node.args[0], column if node.cols is None else int(node.cols[0, column]), in_full, depth - 1)
    if isinstance(node, Retyped) or (function == "standardize" and not in_full):
        return _formula(node.args[0], column, in_full, depth - 1) or own
    if function == "onehot" and in_full and "=" not in own.text:
        return Text(f"{_formula(node.args[0], 0, False, depth - 1) or describe(node.args[0])}={own}")
    inherits = any(arg.shape.cols.names is axis.names for arg in node.args)
    if isinstance(node, Rearrangement) or not (inherits or isinstance(node, Sum | Times | Entrywise | Pointwise)):
        return own
    return node.show(*(_part(one, column, axis.size, in_full, depth - 1) for one in node.printed))


def _part(x: Expr, column: int, width: int, in_full: bool, depth: int) -> Text:
    is_spread = x.shape.cols.size == 1
    formula = (
        _formula(x, 0 if is_spread else column, in_full, depth) if is_spread or x.shape.cols.size == width else None
    )
    return formula or Text(describe(x, Level.ATOMIC))
