"""This module reads Matrix Market files (.mtx)."""

from __future__ import annotations

import io
from typing import BinaryIO

from cvxc.base.diagnostics import CvxError
from cvxc.data.sizes import require_entries, require_room, require_sides
from cvxc.data.table import Table, from_file

_MEMORY_FOR_A_BYTE = 4  # The text is held whole and as lines, beside the matrix that it becomes.


def read_mtx(stream: BinaryIO, file: str) -> Table:
    from scipy.io import mminfo, mmread

    require_room(file, _MEMORY_FOR_A_BYTE * stream.seek(0, io.SEEK_END))
    stream.seek(0)
    content = stream.read() + b"\n"  # The reader runs past the end of a last line that has no line break.
    if b"\0" in content:
        raise CvxError(f"{file} is not a text file: it holds zero bytes")
    rows, cols, entries, layout, field, _ = mminfo(io.BytesIO(content))
    require_sides(file, [rows, cols])
    require_entries(file, [entries] if layout == "coordinate" else [rows, cols])
    if entries > len(content):
        raise CvxError(f"{file} is cut short: it declares {entries:,} entries in {len(content):,} bytes")
    _require_plain_numbers(content, field, file)
    return from_file(mmread(io.BytesIO(content), spmatrix=False), file)


def _require_plain_numbers(content: bytes, field: str, file: str) -> None:
    """The reader stops at the first character that it does not expect, so it would take 1,5 for 1."""
    allowed = b"0123456789+- \t\r" + (b"" if "integer" in field else b".eEinfaINFA")
    for number, line in enumerate(content.split(b"\n"), 1):
        if line.translate(None, allowed) and not line.lstrip().startswith(b"%"):
            raise CvxError(f'{file}, line {number}: "{line[:40].decode("latin-1").strip()}" is not all {field} numbers')
