"""`LoadOptions` holds what a user says about a file, where reading it would otherwise be a guess."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from cvxc.base.diagnostics import CvxError, did_you_mean, shorten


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
    text: tuple[str | float, ...] | None = None

    def require_only(self, allowed: Collection[str], file: str, kind: str) -> None:
        for option, value in self._asdict().items():
            if value is not None and option not in allowed:
                raise CvxError(f"{file} is {kind}, so `{option}=` does not apply")


def offer(option: str) -> str:
    """Word a call of `load` for a help line."""
    return f'`load("FILE", {option})`'


def text_columns(options: LoadOptions, names: Sequence[str] | None, count: int, file: str) -> set[int]:
    """The columns that `text=` lists by name or by position, counted from 0."""
    known: dict[str | float, int] = {at + 1: at for at in range(count)}
    known |= {spelt: at for spell in (str.casefold, str) for at, spelt in enumerate(map(spell, names or ()))}
    columns = set()
    for one in options.text or ():
        if (at := known.get(one, known.get(one.casefold()) if isinstance(one, str) else None)) is None:
            hint = did_you_mean(str(one), names or ()).replace("`", '"')
            shown = f'"{shorten(one)}"' if isinstance(one, str) else f"{one:g}"
            raise CvxError(f"{file} has no column {shown} to keep as text", help=hint)
        columns.add(at)
    return columns
