"""`LoadOptions` holds what a user says about a file, where reading it would otherwise be a guess."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from cvxc.base.diagnostics import CvxError


class LoadOptions(NamedTuple):
    """The settings of `load`. None leaves the matter to the rules for tables."""

    header: bool | None = None
    sheet: str | int | None = None
    sep: str | None = None
    skip: int | None = None
    footer: int | None = None
    decimal: str | None = None
    missing: tuple[str | float, ...] | None = None
    name: str | None = None

    def require_only(self, allowed: Collection[str], file: str, kind: str) -> None:
        for option, value in self._asdict().items():
            if value is not None and option not in allowed:
                raise CvxError(f"{file} is {kind}, so `{option}=` does not apply")


def offer(option: str) -> str:
    """Word a call of `load` for a help line."""
    return f'`load("FILE", {option})`'
