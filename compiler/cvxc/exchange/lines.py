"""Both formats are lines of numbers. This module reads them, and blames a line for each fault."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Source, Span, locate, shorten
from cvxc.data.guards import require_room
from cvxc.linalg.arrays import Cells, Floats, Ints, Mask

_WHOLE = re.compile(r"[-+]?[0-9]{1,18}")  # More digits would not fit a machine's integer.
_BATCH = 10_000  # NumPy parses this many lines at its full speed, and a faulty batch is soon searched line by line.
_BYTES_FOR_A_ROW = 400  # A solve keeps some fifty numbers for each row and each column.
Line = tuple[int, str]


class Coordinates(NamedTuple):
    """Lines that each hold some indices and then a value."""

    indices: Ints  # There is a row for each index.
    values: Floats
    lines: Ints


class Lines:
    def __init__(self, lines: Iterable[Line], file: str) -> None:
        self.file, self.current = file, (1, "")
        self._lines: Iterator[Line] = iter(lines)
        self._declared = 0

    def error(self, message: str, line: Line | None = None, help: str = "") -> CvxError:
        return CvxError(message, self._span(line or self.current), help=help)

    def _span(self, line: Line) -> Span:
        number, text = line
        source = Source("\n" * (number - 1) + text, self.file)
        return Span(source, number - 1, len(source.text))

    def next(self) -> str | None:
        if (line := next(self._lines, None)) is None:
            return None
        self.current = line
        return line[1]

    def text(self, what: str) -> str:
        if (text := self.next()) is None:
            raise self.error(f"the file ends here, before {what}")
        return text

    def words(self, *names: str) -> list[str]:
        what = " and ".join(names)
        if len(words := self.text(what).split()) != len(names):
            raise self.error(f"expected {what}")
        return words

    def whole(self, word: str, what: str, least: float = 0) -> int:
        if not _WHOLE.fullmatch(word) or int(word) < least:
            bound = f" of at least {least}" * (least >= 0)
            raise self.error(f"{what} must be a whole number{bound}, not `{shorten(word)}`")
        return int(word)

    def counts(self, *names: str, least: int = 0) -> list[int]:
        return [self.whole(word, name, least) for word, name in zip(self.words(*names), names, strict=True)]

    def numbers(self, words: Sequence[str], what: str) -> Floats:
        parsed = _parsed(words, [("value", float)])
        if parsed is None:
            wrong = next(word for word in words if _parsed([word], [("value", float)]) is None)
            raise self.error(f"{what} must be a finite number, not `{shorten(wrong)}`")
        return parsed["value"]

    def reserve(self, count: int, side: int = 0) -> None:
        """A short file can declare any size, so each is checked before anything is allocated."""
        self._declared += count
        with self._blamed():
            limits.SEMIDEFINITE_SIDE.check(side, subject="the problem")
            limits.VARIABLES._replace(what="variables and rows").check(self._declared, subject="the problem")
            require_room(self.file, _BYTES_FOR_A_ROW * self._declared)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except CvxError as error:
            raise locate(error, self._span(self.current)) from None

    def coordinates(self, names: Sequence[str], count: int | None = None) -> Coordinates:
        """So many lines, or all that are left."""
        fields = [*((name, np.int64) for name in names), ("value", float)]
        batches, numbers, wanted = [np.empty(0, fields)], [np.empty(0, int)], islice(self._lines, count)
        while batch := list(islice(wanted, _BATCH)):
            if (parsed := _parsed([text for _, text in batch], fields)) is None:
                wrong = next(line for line in batch if _parsed([line[1]], fields) is None)
                raise self.error(f"expected {', '.join(names)} and a finite value", wrong)
            batches.append(parsed)
            numbers.append(np.array([number for number, _ in batch]))
            self.current = batch[-1]
        found = np.concatenate(batches)
        if count is not None and len(found) < count:
            raise self.error(f"the file ends here, after {len(found):,} of {count:,} entries")
        return Coordinates(np.array([found[name] for name in names]), found["value"], np.concatenate(numbers))

    def refuse(self, entries: Coordinates, is_wrong: Mask, message: str) -> None:
        if is_wrong.any():
            at = int(is_wrong.argmax())
            text = " ".join([*map(str, entries.indices[:, at]), f"{entries.values[at]:g}"])
            raise self.error(message, (int(entries.lines[at]), text))

    def require_within(self, entries: Coordinates, ends: Mapping[str, Ints | int], first: int, skip: int = 0) -> None:
        """After `skip` indices, each of the next runs over as many numbers as its end says, from `first`."""
        for indices, (name, end) in zip(entries.indices[skip:], ends.items(), strict=False):
            if (is_outside := (indices < first) | (indices - first >= end)).any():
                count = np.broadcast_to(end, len(indices))[is_outside.argmax()]
                allowed = f"it must be from {first} to {first + count - 1}" if count else "none is declared"
                self.refuse(entries, is_outside, f"the {name} is out of range: {allowed}")

    def require_distinct(self, entries: Coordinates, *, is_symmetric: bool) -> None:
        keys = entries.indices.copy()
        if is_symmetric:
            keys[-2:].sort(axis=0)
        order, is_repeat = np.lexsort(keys), np.zeros(len(entries.values), bool)
        is_repeat[order[1:]] = (np.diff(keys[:, order]) == 0).all(axis=0)
        self.refuse(entries, is_repeat, f"this entry{', or its transpose,' * is_symmetric} is already given")


def _parsed(texts: Sequence[str], fields: Sequence[tuple[str, type]]) -> Cells | None:
    """All are read as floats, because NumPy 2.0 would take an index of 2.5 for 2."""
    try:
        parsed = np.loadtxt(texts, [(name, float) for name, _ in fields], comments=None, ndmin=1)
    except ValueError:
        return None
    with np.errstate(invalid="ignore"):
        typed = parsed.astype(list(fields))
    is_exact = all((typed[name] == parsed[name]).all() for name, _ in fields)
    return typed if is_exact and np.isfinite(parsed["value"]).all() else None
