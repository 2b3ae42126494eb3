"""Reading data files."""

from __future__ import annotations

import csv
from pathlib import Path

import numpy as np

from cvxc.data.tables import Table, from_python
from cvxc.errors import CvxError

SUFFIXES = (".csv", ".npy", ".npz")
MANY_NAMES = (".npz",)


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise CvxError(f"cannot read {path}: {error.strerror}") from None
    if not raw:
        raise CvxError(f"{path} is empty")
    from bs4 import UnicodeDammit

    return str(UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup)


def read_one(
    path: Path, name: str | None = None, *, header: bool | None = None, sheet: str | int | None = None
) -> Table:
    """The one value in a file; from a file of many names, the one called `name`."""
    if path.suffix == ".npy":
        return Table(from_python(np.load(path), str(path)).values, file=str(path))
    rows = list(csv.reader(read_text(path).splitlines()))
    names = rows.pop(0) if rows[0][0][:1].isalpha() else None
    return Table(np.array(rows, float), None, names, str(path))


def read_many(path: Path) -> dict[str, Table]:
    """Every name in a file of many names."""
    with np.load(path) as archive:
        return {name: Table(from_python(archive[name], name).values, file=str(path)) for name in archive}
