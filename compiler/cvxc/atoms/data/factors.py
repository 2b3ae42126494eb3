"""These functions of data turn factors into indicators, and cross the columns of a design matrix."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from cvxc.atoms.data.tables import unique
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, did_you_mean, listing, shorten
from cvxc.data.table import narrow_to_floats
from cvxc.linalg.arrays import Floats
from cvxc.model import shapes
from cvxc.model.atom import setting
from cvxc.model.cells import holds_labels, numeric, require_present
from cvxc.model.data_functions import on_data, with_shape
from cvxc.model.nodes.expression import Constant, constant
from cvxc.model.nodes.gather import part, positions_of
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.nodes.text import Level, scalar
from cvxc.model.printing.column_titles import distinct, titles_of
from cvxc.model.shapes import Axis, Shape

_FEWEST_IDENTIFIERS = 10  # So many rows that all differ are names or dates. Fewer may be a list of levels.


def _unknown_setting() -> Any:
    return setting(default="error", kind="text", choices=("error", "zero"), by_name_only=True)


def _level_name(level: str | float) -> str:
    return level if isinstance(level, str) else f"{level:.15g}"


def _spelling_warning(levels: Sequence[str | float]) -> str:
    """They stay apart, since a genotype's "Aa" is not its "AA"."""
    seen: dict[str, str] = {}
    for name in map(_level_name, levels):
        if (first := seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(". "), name)) != name:
            return f'"{shorten(first)}" and "{shorten(name)}" are two levels; if they are one, spell them alike'
    return ""


def _indicators(x: Constant, levels: Sequence[str | float], unknown: str, title: str) -> Floats:
    require_present(x)
    limits.ENTRIES.check(x.size * len(levels))
    places = {level: at for at, level in enumerate(levels)}
    cells = x.array.ravel().tolist()
    # A level such as "3" is read as a number in a file that has no other.
    places |= {cell: places[name] for cell in set(cells) - places.keys() if (name := _level_name(cell)) in places}
    codes = np.array([places.get(cell, -1) for cell in cells], int)
    if unknown == "error" and (codes < 0).any():
        cell, names = cells[int(codes.argmin())], list(map(_level_name, levels))
        hint = did_you_mean(_level_name(cell), names).replace("`", '"')
        raise CvxError(
            f"the training rows have no level {shorten(scalar(cell))}{title and f' of {title}'}; "
            f"their levels are {listing(names)}",
            help=hint or 'with `unknown="zero"`, such a row is zero in each indicator',
        )
    indicators: Floats = (codes[:, None] == np.arange(len(levels))).astype(float)
    return indicators


def _levels(train: Constant, **unused: object) -> Constant:
    shapes.require_vector(train.shape, "onehot")
    require_present(train)
    levels = unique(train)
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
    rows, levels = shapes.require_vector(x.shape, "onehot"), _levels(train or x).array.ravel().tolist()
    title = "" if x.shape.is_row else titles_of(x, Level.PRODUCT)[0]
    indicators, names = _indicators(x, levels, unknown, title), list(map(_level_name, levels))
    if base is not None:
        if _level_name(base) not in names:
            raise CvxError(f"the base {shorten(scalar(base))} is none of the levels, which are {listing(names)}")
        at = names.index(_level_name(base))
        indicators = np.delete(indicators, at, axis=1)
        names = [f"{title}={name}" if title else name for name in (*names[:at], *names[at + 1 :])]
    result = with_shape(indicators, Shape(rows, shapes.named_axis(names)))
    result.provenance = Provenance(warning=_spelling_warning(levels))
    return result


def _column(table: Constant, at: int) -> Constant:
    column = part(table, None, range(at, at + 1))
    assert isinstance(column, Constant)
    return column


def _levels_by_column(train: Constant, **unused: object) -> Constant:
    """A short table that is encoded as `train` is: each column of text repeats its levels, and the others are zero."""
    columns = [_column(train, at) for at in range(train.shape.cols.size)]
    levels = [_levels(one).array.ravel() if holds_labels(one.array) else np.zeros(1) for one in columns]
    cells = np.empty((max(map(len, levels), default=0), len(levels)), object)
    for at, one in enumerate(levels):
        cells[:, at] = np.resize(one, len(cells))
    return with_shape(narrow_to_floats(cells), Shape(Axis(len(cells)), train.shape.cols))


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
    blocks: list[Floats] = [np.empty((D.shape.rows.size, 0))]
    names, warning = [], ""
    for at, place in enumerate(_matching_columns(D, digest)):
        column, known, title = _column(D, place), _column(digest, at), titles[place]
        if not holds_labels(known.array):
            numbers = numeric(column)
            assert isinstance(numbers, Constant)
            blocks.append(numbers.array)
            names.append(title)
            continue
        levels, title = unique(known).tolist(), title or str(at + 1)
        blocks.append(_indicators(column, levels, unknown, title)[:, 1:])
        names += [f"{title}={_level_name(level)}" for level in levels[1:]]
        warning = warning or _spelling_warning(levels)
        if train is None and len(levels) == D.shape.rows.size >= _FEWEST_IDENTIFIERS:
            warning = (
                f'each row has its own level of "{shorten(title)}"; leave it out with `drop`, or use `days` on dates'
            )
    limits.ENTRIES.check(D.shape.rows.size * len(names))
    result = with_shape(
        np.hstack(blocks), Shape(D.shape.rows, shapes.named_axis(distinct(names)) if any(names) else Axis(len(names)))
    )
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
