"""This module reads Matrix Market files (.mtx). SciPy's reader forgives too much, so each line is checked first."""

from __future__ import annotations

import io
import re
from typing import BinaryIO

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import CvxError
from cvxc.data.guards import call_library, require_entries, require_room, require_sides
from cvxc.data.streams import size_of
from cvxc.data.table import Table, from_file

_MEMORY_FOR_A_BYTE = 4  # The text is held whole, beside the matrix that it becomes.
_WHOLE = rb"[-+]?\d++"
_REAL = rb"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|inf(?:inity)?|nan)"
_VALUES = {"real": [_REAL], "double": [_REAL], "complex": [_REAL, _REAL], "pattern": []}
_HEAD = re.compile(rb"(?:[ \t\r]*(?:%.*)?\n)*+.*\n")  # The banner, the comments and the line of sizes.


def read_mtx(stream: BinaryIO, file: str) -> Table:
    from scipy.io import mminfo, mmread

    require_room(file, _MEMORY_FOR_A_BYTE * size_of(stream))
    content = stream.read() + b"\n"  # The reader runs past the end of a last line that has no line break.
    if b"\0" in content:
        raise CvxError(f"{file} is not a text file: it holds zero bytes")
    rows, cols, entries, layout, field, symmetry = call_library(mminfo, io.BytesIO(content))
    require_sides(file, [rows, cols])
    require_entries(file, [entries] if layout == "coordinate" else [rows, cols])
    if symmetry != "general" and rows != cols:
        raise CvxError(f"{file} is declared {symmetry}, but has {rows} rows and {cols} columns")
    if layout == "array" and symmetry != "general":
        entries = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    fields = [rb"\d++"] * (2 if layout == "coordinate" else 0) + _VALUES.get(field, [_WHOLE])
    body = _require_entries(content, fields, entries, f"{layout} {field}", file)
    if not entries and layout == "array":  # The reader divides by the number of rows.
        return from_file(np.zeros((rows, cols)), file)
    if layout == "coordinate" and symmetry != "general":
        stored = f"%%MatrixMarket matrix coordinate {field} general\n{rows} {cols} {entries}\n".encode() + body
        _require_one_triangle(call_library(mmread, io.BytesIO(stored), spmatrix=False), symmetry, file)
    return from_file(call_library(mmread, io.BytesIO(content), spmatrix=False), file)


def _require_entries(content: bytes, fields: list[bytes], count: int, kind: str, file: str) -> bytes:
    """Return the lines of entries, if there are so many and each has these fields."""
    start = head.end() if (head := _HEAD.match(content)) else len(content)
    lines = re.compile(rb"(?:[ \t]*+(?:%b[ \t]*+)?\r?\n)*+" % rb"[ \t]++".join(fields), re.IGNORECASE)
    if (end := good.end() if (good := lines.match(content, start)) else start) < len(content):
        number, line = content.count(b"\n", 0, end) + 1, content[end : end + 40].partition(b"\n")[0]
        raise CvxError(f'{file}, line {number}: "{line.decode("latin-1").strip()}" is not an entry of a {kind} matrix')
    body = content[start:]
    if (found := body.count(b"\n") - len(re.findall(rb"^[ \t\r]*\n", body, re.MULTILINE))) != count:
        cause = "is cut short" if found < count else "is too long"
        raise CvxError(f"{file} {cause}: its sizes call for {count:,} entries, but it has {found:,}")
    return body


def _require_one_triangle(stored: sp.coo_array, symmetry: str, file: str) -> None:
    """The reader mirrors each entry, so one that is given on both sides would be doubled."""
    pattern = sp.csr_array((np.ones(stored.nnz), stored.coords), shape=stored.shape)
    rows, cols = sp.triu(pattern.multiply(pattern.T), 1).nonzero()
    if len(rows):
        i, j = rows[0] + 1, cols[0] + 1
        hint = "keep the lower triangle, or write `general` in the first line"
        raise CvxError(
            f"{file} is declared {symmetry}, but gives both the entries ({i}, {j}) and ({j}, {i})", help=hint
        )
