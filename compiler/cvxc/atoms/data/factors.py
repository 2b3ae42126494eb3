"""These functions of data turn factors into indicators, and cross the columns of a design matrix."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.data.tables import levels_of
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, counted, did_you_mean, listing, shorten
from cvxc.data.amounts import Category
from cvxc.data.keys import join, spelling
from cvxc.data.table import holds, narrow_type
from cvxc.linalg.arrays import Cells, Floats, Sparse
from cvxc.linalg.matrix import SMALL
from cvxc.model import keys, shapes
from cvxc.model.atom import setting
from cvxc.model.cells import holds_labels, numeric, require_present, require_readable, require_usable
from cvxc.model.column_titles import titles_of
from cvxc.model.data_functions import on_data, with_shape
from cvxc.model.nodes.expression import Constant, constant
from cvxc.model.nodes.gather import part, positions_of
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.nodes.text import Level, scalar
from cvxc.model.shapes import Axis, Shape, distinct

_SPARSE_FROM = 20  # With more entries than this for each nonzero one, sparse products are the faster.
_FEWEST_IDENTIFIERS = 10  # So many rows that all differ are names or dates. Fewer may be a list of levels.


def _unknown_setting() -> Any:
    return setting(default="error", kind="text", choices=("error", "zero"), by_name_only=True)


def _spelling_warning(levels: Cells) -> str:
    """They stay apart, since a genotype's "Aa" is not its "AA"."""
    seen: dict[str, str] = {}
    for name in map(spelling, levels):
        if (first := seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(". "), name)) != name:
            return f'"{shorten(first)}" and "{shorten(name)}" are two levels; if they are one, spell them alike'
    return ""


def _indicators(x: Constant, levels: Cells, unknown: str, title: str) -> Sparse:
    require_usable(x)
    cells = x.array.reshape(-1, 1)
    codes = keys.present(x, join(levels[:, None], cells)[1])
    if unknown == "error" and (is_new := codes >= len(levels)).any():
        cell, names = cells[int(is_new.argmax()), 0], list(map(spelling, levels))
        hint = did_you_mean(spelling(cell), names).replace("`", '"')
        raise CvxError(
            f"the training rows have no level {shorten(scalar(cell))}{title and f' of {title}'}; "
            f"their levels are {listing(names)}",
            help=hint or 'with `unknown="zero"`, such a row is zero in each indicator',
        )
    rows = np.flatnonzero(codes < len(levels))
    return sp.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), len(levels)))


def _unseen_warning(indicators: Sparse, title: str) -> str:
    count = indicators.shape[0] - indicators.nnz
    return f"the training rows lack the level{title and f' of {title}'} in {counted(count, 'row')}" if count else ""


def _stored(matrix: Sparse) -> Floats | Sparse:
    rows, cols = matrix.shape
    if rows > 1 and rows * cols > max(SMALL, _SPARSE_FROM * matrix.nnz):
        return matrix.tocsr()
    limits.ENTRIES.check(rows * cols)
    dense: Floats = matrix.toarray()
    return dense


def _is_factor(column: Constant) -> bool:
    require_readable(column)
    return holds_labels(column.array) or (column.dtype == object and holds(column.array, Category))


def _levels(train: Constant, **unused: object) -> Constant:
    shapes.require_vector(train.shape, "onehot")
    require_present(train)
    levels = levels_of(train)
    return with_shape(levels, Shape(Axis(len(levels)), Axis(1) if train.shape.is_row else train.shape.cols))


@on_data("onehot", 'onehot(["b"; "a"; "b"])', "onehot([2], [1; 2; 3], base=1)", selects=True, learn=_levels)
def onehot(
    x: Constant,
    train: Constant | None = None,
    base: str | float | None = setting(default=None, kind="cell", by_name_only=True),
    unknown: str = _unknown_setting(),
) -> Constant:
    """One column of zeros and ones for each level but `base`, in sorted order; the levels are those of `train`, if it
    is given. With unknown="zero", any other level is a row of zeros."""
    rows, levels = shapes.require_vector(x.shape, "onehot"), _levels(train or x).array.ravel()
    title = "" if x.shape.is_row else titles_of(x, Level.PRODUCT)[0]
    indicators, names = _indicators(x, levels, unknown, title), list(map(spelling, levels))
    warning = _unseen_warning(indicators, title) or _spelling_warning(levels)
    if base is not None:
        if (at := join(levels[:, None], np.array([[base]], object))[1][0]) not in range(len(levels)):
            raise CvxError(f"the base {shorten(scalar(base))} is none of the levels, which are {listing(names)}")
        indicators = indicators[:, np.arange(len(levels)) != at]
        names = [f"{title}={name}" if title else name for name in (*names[:at], *names[at + 1 :])]
    columns = keys.axis_of(x, levels[:, None]) if base is None else shapes.named_axis(names)
    result = with_shape(_stored(indicators), Shape(rows, columns))
    result.provenance = Provenance(warning=warning)
    return result


def _column(table: Constant, at: int) -> Constant:
    column = part(table, None, range(at, at + 1))
    assert isinstance(column, Constant)
    return column


def _levels_by_column(train: Constant, **unused: object) -> Constant:
    """A short table that is encoded as `train` is: each column of text repeats its levels, and the others are zero."""
    columns = [_column(train, at) for at in range(train.shape.cols.size)]
    levels = [_levels(one).array.ravel() if _is_factor(one) else np.zeros(1) for one in columns]
    cells = np.empty((max(map(len, levels), default=0), len(levels)), object)
    for at, one in enumerate(levels):
        cells[:, at] = np.resize(one, len(cells))
    return with_shape(narrow_type(cells), Shape(Axis(len(cells)), train.shape.cols))


def _matching_columns(new: Constant, train: Constant) -> Sequence[int]:
    ours, theirs = new.shape.cols, train.shape.cols
    if ours.size != theirs.size:
        lacking = set(theirs.labels() or ()) - set(ours.labels() or ()) if ours.names is not None else set()
        cause = f"; the new rows lack {listing(sorted(lacking))}" if lacking else ""
        raise CvxError(
            f"`encode` needs the same columns on both sides, but they have {ours.size} and {theirs.size}{cause}"
        )
    if ours.names is None or theirs.names is None or (ours.names == theirs.names).all():
        return range(ours.size)
    return positions_of(constant(theirs.names), ours, "column", new.name or "the new table")[0].tolist()  # type: ignore[no-any-return]


@on_data("encode", 'encode(table(age=[30; 40; 50], site=["n"; "s"; "n"]))', selects=True, learn=_levels_by_column)
def encode(D: Constant, train: Constant | None = None, unknown: str = _unknown_setting()) -> Constant:
    """A design matrix: numbers as they are, and each column of text as indicators of all its levels but the first in
    sorted order, named as in site=north. `train` and `unknown` are as for `onehot`."""
    digest, titles = _levels_by_column(train or D), titles_of(D)
    blocks = [sp.csc_array((D.shape.rows.size, 0))]
    names, warning = [], ""
    for at, place in enumerate(_matching_columns(D, digest)):
        column, known, title = _column(D, place), _column(digest, at), titles[place]
        if not _is_factor(known):
            numbers = numeric(column)
            assert isinstance(numbers, Constant)
            blocks.append(sp.csc_array(numbers.array))
            names.append(title)
            continue
        levels, title = levels_of(known), title or str(at + 1)
        blocks.append((indicators := _indicators(column, levels, unknown, title)).tocsc()[:, 1:])
        names += [f"{title}={spelling(level)}" for level in levels[1:]]
        warning = "; ".join(filter(None, [warning, _unseen_warning(indicators, title) or _spelling_warning(levels)]))
        if train is None and len(levels) == D.shape.rows.size >= _FEWEST_IDENTIFIERS:
            warning = (
                f'each row has its own level of "{shorten(title)}"; leave it out with `drop`, or use `days` on dates'
            )
    columns = replace(shapes.named_axis(distinct(names)), key=()) if any(names) else Axis(len(names))
    result = with_shape(_stored(sp.hstack(blocks)), Shape(D.shape.rows, columns))
    result.provenance = Provenance(warning=warning)
    return result


@on_data("interact", "interact([1, 2; 3, 4], [0; 1])")
def interact(A: Constant, B: Constant) -> Constant:
    """Each column of A times each column of B, named as in a:b. Those of B run fastest."""
    if A.shape.rows.size != B.shape.rows.size:
        raise CvxError(f"`interact` needs the same rows on both sides, not {A.shape} and {B.shape}")
    rows, count = shapes.meet(A.shape.rows, B.shape.rows), A.shape.cols.size * B.shape.cols.size
    limits.ENTRIES.check(max(rows.size, 1) * count)
    products = A.array[:, :, None] * B.array[:, None, :]
    if A.shape.cols.names is None and B.shape.cols.names is None:
        return with_shape(products, Shape(rows, Axis(count)))
    left, right = ([title or str(at) for at, title in enumerate(titles_of(one, Level.PRODUCT), 1)] for one in (A, B))
    return with_shape(products, Shape(rows, shapes.named_axis(distinct([f"{a}:{b}" for a in left for b in right]))))
