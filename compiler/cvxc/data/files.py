"""This module opens a data file, and chooses its reader by the suffix."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from cvxc.base.diagnostics import CvxError, did_you_mean, listing, shorten
from cvxc.data import layout
from cvxc.data.formats import delimited, json_data, matlab, matrix_market, npy, workbook
from cvxc.data.sizes import require_room
from cvxc.data.table import Table

_TEXT_TABLES = (".csv", ".tsv", ".txt", ".dat")
MANY_NAMES = (".npz", ".mat", ".json")
SUFFIXES = (*_TEXT_TABLES, ".xlsx", ".npy", ".mtx", *MANY_NAMES)
_MEMORY_FOR_A_BYTE = 12  # Each cell of a text file becomes a Python string, which has some 50 bytes of overhead.


def read_text(path: Path) -> str:
    with _open(path) as stream:
        return _decode(stream, str(path))[0]


def read_one(
    path: Path, name: str | None = None, *, header: bool | None = None, sheet: str | int | None = None
) -> Table:
    """Read the one value in a file or, from a file of many names, the one called `name`."""
    content = _read(path, header, sheet)
    if isinstance(content, Table):
        return content
    if name is not None and name in content:
        return content[name]
    only, table = next(iter(content.items()))
    if len(content) == 1 and not (name and table.saved_as):
        return replace(table, notes=[*table.notes, f"its only array, `{shorten(only)}`"])
    known = listing(f"`{one}`" for one in content)
    if name is None:
        hint = "give the file as data instead: on the command line, a bare file supplies every name in it"
        raise CvxError(f"{path} holds several values, {known}", help=hint)
    raise CvxError(f"{path} holds no `{name}`", help=did_you_mean(name, content) or f"it holds {known}")


def read_many(path: Path) -> dict[str, Table]:
    """Read every name in a file of many names."""
    content = _read(path, None, None)
    if isinstance(content, Table):
        raise CvxError(f"{path} holds one value, which has no name", help=f"give it one: NAME={path}")
    return content


def _read(path: Path, header: bool | None, sheet: str | int | None) -> Table | dict[str, Table]:
    suffix, file = path.suffix.lower(), str(path)
    with _open(path) as stream:
        if suffix not in SUFFIXES:
            hint = f"save it as {listing(SUFFIXES, 'or', most=len(SUFFIXES))}"
            raise CvxError(f"cannot read {file}: its suffix is not that of a known kind of data file", help=hint)
        if sheet is not None and suffix != ".xlsx":
            raise CvxError(f"{file} is not a workbook, so `sheet=` does not apply")
        if suffix == ".xlsx":
            return layout.make_table(workbook.read_grid(stream, file, sheet), header)
        if suffix in _TEXT_TABLES:
            text, notes = _decode(stream, file)
            grid = delimited.read_grid(text, file)
            grid.notes += notes
            return layout.make_table(grid, header)
        if header is not None:
            raise CvxError(f"{file} is not a table, so `header=` does not apply")
        if suffix == ".json":
            content = json_data.read_json(_decode(stream, file)[0], file)
        elif suffix in MANY_NAMES:
            content = (npy.read_npz if suffix == ".npz" else matlab.read_mat)(stream, file)
        else:
            content = (npy.read_npy if suffix == ".npy" else matrix_market.read_mtx)(stream, file)
    if isinstance(content, Table):
        return content
    if not content:
        raise CvxError(f"{file} holds no values")
    return {unicodedata.normalize("NFC", name): table for name, table in content.items()}


@contextmanager
def _open(path: Path) -> Iterator[BinaryIO]:
    """Open the file, and turn any failure to open or to read it into an error that names it."""
    try:
        if path.is_dir():
            raise CvxError(f"cannot read {path}: it is a directory")
        stream = path.open("rb")
    except (OSError, ValueError) as error:
        raise CvxError(f"cannot read {shorten(str(path), 300)}: {getattr(error, 'strerror', error)}") from None
    with stream:
        try:
            if not stream.peek(1):
                raise CvxError(f"{path} is empty")
            yield stream
        except (CvxError, KeyboardInterrupt, SystemExit):
            raise
        except MemoryError:
            raise CvxError(f"reading {path} needs more than the limit of this machine's free memory") from None
        except BaseException as error:  # The libraries raise all kinds on a damaged file, Rust's panics among them.
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error) or type(error).__name__
            kind = f"a {path.suffix.lower()} file" if path.suffix else "text"
            raise CvxError(f"cannot read {path}: it is damaged, or not {kind} ({shorten(cause, 150)})") from error


def _decode(stream: BinaryIO, file: str) -> tuple[str, list[str]]:
    """Return the text, with a note of its encoding unless that is Unicode."""
    from bs4 import UnicodeDammit

    require_room(file, _MEMORY_FOR_A_BYTE * os.fstat(stream.fileno()).st_size)
    decoded = UnicodeDammit(stream.read(), user_encodings=["utf-8", "windows-1252"])
    encoding = decoded.original_encoding or "utf-8"
    return decoded.unicode_markup or "", [] if encoding.lower().startswith("utf") else [f"encoded as {encoding}"]
