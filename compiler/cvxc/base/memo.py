"""A compile records what it made from what, so that a compile with other data makes only what differs.

Nodes and tables compare by identity and never change once they are made. So a key that lists all that a piece of work
reads stands for its result, and a result that is found again is the very same object, which makes the next key match.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

R = TypeVar("R")
_DEEP = 8  # Real models nest less deeply than this, and each level takes several frames of Python's stack.


class _Entry(NamedTuple):
    key: Hashable
    result: Any
    inner: list[_Entry]  # Its making asked for these, and they are carried along with it.


@dataclass(frozen=True)
class Records:
    """They hold only what one compile used, so a long line of compiles gathers no garbage."""

    facts: Mapping[Any, object] = field(default_factory=dict)
    entries: dict[Hashable, _Entry] = field(default_factory=dict)
    sections: dict[Hashable, Records] = field(default_factory=dict)


class Memo:
    """It writes new records, and only reads the earlier ones, which several threads may therefore share."""

    def __init__(self, earlier: Records | None = None, facts: Mapping[Any, object] | None = None) -> None:
        self.records, self._earlier = Records(facts or {}), earlier or Records()
        self._asked: list[list[_Entry]] = [[]]  # There is one list for each result that is being made.

    @property
    def is_deep(self) -> bool:
        return len(self._asked) > _DEEP

    def __contains__(self, key: Hashable) -> bool:
        return key in self.records.entries or key in self._earlier.entries

    def recall(self, key: Hashable, make: Callable[[], R]) -> R:
        """Return the result under this key, which is made only if there is none. An error is not recorded."""
        entries = self.records.entries
        if (entry := entries.get(key)) is None:
            if (entry := self._earlier.entries.get(key)) is None:
                self._asked.append([])
                try:
                    entry = entries[key] = _Entry(key, make(), self._asked[-1])
                finally:
                    self._asked.pop()
            else:
                self._carry(entry)
        self._asked[-1].append(entry)
        result: R = entry.result
        return result

    def section(self, name: Hashable, facts: Mapping[Any, object] | None = None) -> Memo:
        """Start a memo for work that also reads `facts`. If one had another value, the earlier records are void."""
        earlier = self._earlier.sections.get(name)
        if earlier and facts and any(earlier.facts.get(key, value) != value for key, value in facts.items()):
            earlier = None
        memo = Memo(earlier, facts)
        self.records.sections[name] = memo.records
        return memo

    def _carry(self, entry: _Entry) -> None:
        pending = [entry]
        while pending:
            if (one := pending.pop()).key not in self.records.entries:
                self.records.entries[one.key] = one
                pending += one.inner
