"""This module divides rows into the folds of a cross-validation, and cuts the data to them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cvxc.base.diagnostics import CvxError, counted
from cvxc.data.table import Table
from cvxc.linalg.arrays import Ints

Folds: TypeAlias = int | Iterable[tuple[Any, Any]]


class Fold(NamedTuple):
    train: Ints | None  # None stands for all other rows, which keeps leave-one-out small.
    test: Ints

    def training_rows(self, rows: int) -> Ints:
        return np.delete(np.arange(rows), self.test) if self.train is None else self.train


def make_folds(folds: Folds, rows: int, seed: int, scheme: str = "", labels: Ints | None = None) -> list[Fold]:
    """`scheme` is "stratify" or "groups", for which `labels` numbers each row's level; or "ordered"; or ""."""
    if isinstance(folds, Integral):
        count = int(folds)
        if not 2 <= count <= rows - (scheme == "ordered"):
            raise CvxError(
                f"there must be at least 2 folds and at most one a row, not {count} for {counted(rows, 'row')}"
            )
        if scheme == "ordered":
            return _ordered(count, rows)
        random = np.random.RandomState(check_seed(seed))
        if labels is None:
            return _shuffled(count, rows, random)
        numbers = _by_group(count, labels) if scheme == "groups" else _stratified(count, labels, random)
        return [Fold(None, np.flatnonzero(numbers == number)) for number in range(count)]
    if scheme:
        raise CvxError(f"`{scheme}` makes the folds, so `folds` must be a count")
    if not isinstance(folds, Iterable) or isinstance(folds, str):
        hint = "pass `splitter.split(X)`, not the splitter" if hasattr(folds, "get_n_splits") else ""
        raise CvxError(f"`folds` is a count, or pairs of (train, test) positions, not {folds!r}", help=hint)
    if not (given := [_read_fold(pair, number, rows) for number, pair in enumerate(folds, 1)]):
        raise CvxError("`folds` holds no pair of (train, test) positions", help="a generator can be used only once")
    return given


def check_seed(seed: int) -> int:
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise CvxError(f"the seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")
    return int(seed)


def _shuffled(count: int, rows: int, random: np.random.RandomState) -> list[Fold]:
    """The folds of scikit-learn's `KFold` with shuffling."""
    return [Fold(None, np.sort(test)) for test in np.array_split(random.permutation(rows), count)]


def _ordered(count: int, rows: int) -> list[Fold]:
    """Each fold trains on all rows before its own, as in `TimeSeriesSplit`."""
    length = rows // (count + 1)
    return [Fold(np.arange(at), np.arange(at, at + length)) for at in range(rows - count * length, rows, length)]


def _stratified(count: int, labels: Ints, random: np.random.RandomState) -> Ints:
    """Each row's fold, as in a shuffled `StratifiedKFold`: the classes, as they first appear, are dealt out."""
    _, firsts, sizes = np.unique(labels, return_index=True, return_counts=True)
    if sizes.max() < count:
        raise CvxError(
            f"no class has a row for each of the {count} folds", help="stratify by a column of a few classes"
        )
    numbers, dealt = np.empty(len(labels), int), 0
    for level in np.argsort(firsts):
        hand = np.sort(np.arange(dealt, dealt := dealt + sizes[level]) % count)
        numbers[labels == level] = random.permutation(hand)
    return numbers


def _by_group(count: int, labels: Ints) -> Ints:
    """Each row's fold, as in `GroupKFold`: from the largest down, each group joins the fold that has fewest rows."""
    sizes, loads = np.bincount(labels), np.zeros(count)
    if len(sizes) < count:
        raise CvxError(f"{count} folds need as many groups, but there are {len(sizes)}")
    places = np.empty(len(sizes), int)
    for group in np.argsort(sizes, kind="stable")[::-1]:
        places[group] = loads.argmin()
        loads[places[group]] += sizes[group]
    return places[labels]


def _read_fold(pair: Any, number: int, rows: int) -> Fold:
    try:
        train, test = (np.array(part) for part in pair)
    except (TypeError, ValueError):
        raise CvxError(f"fold {number} is not a pair of (train, test) positions") from None
    for role, part in (("training", train), ("test", test)):
        if not part.size:
            raise CvxError(f"fold {number} has no {role} rows")
        if part.ndim != 1 or part.dtype.kind not in "iu":
            raise CvxError(f"the {role} rows of fold {number} must be a list of whole numbers, counted from 0")
        if len(outside := part[(part < 0) | (part >= rows)]):
            raise CvxError(f"fold {number} has the position {outside[0]}, but positions run from 0 to {rows - 1}")
    if len(shared := np.intersect1d(train, test)):
        raise CvxError(f"fold {number} both trains and tests on position {shared[0]}, so its score would leak")
    return Fold(train, test)


def take_rows(table: Table, positions: Ints, role: str) -> Table:
    """Messages number the rows anew, so the file's name gains `role`."""
    return replace(table.take_rows(positions), file=table.file and f"{table.file} ({role})")


def rows_by_group(labels: Ints) -> list[Ints]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
