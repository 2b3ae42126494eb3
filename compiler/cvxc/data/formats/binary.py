"""Arrays as NumPy and SciPy save them, and in the Matrix Market format. Nothing is ever unpickled."""

from __future__ import annotations

import io
import math
import zipfile
from pathlib import PurePath
from typing import IO, BinaryIO

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import CvxError
from cvxc.data.formats import saved
from cvxc.data.sizes import require_entries, require_room, require_sides
from cvxc.data.table import Table, from_file, sound
from cvxc.linalg.arrays import Array


def read_npy(stream: BinaryIO, file: str) -> Table:
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    return from_file(_array(stream, size, file), file)


def _array(stream: IO[bytes], size: int, what: str) -> Array:
    npy = np.lib.format
    shape, _, dtype = (npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0)(
        stream
    )
    if dtype.hasobject:
        raise CvxError(
            f"{what} holds pickled Python objects, which are never loaded because that can run code",
            help="save an array of numbers or of text: `array.astype(float)` or `array.astype(str)`",
        )
    require_entries(what, shape, dtype.itemsize + 8)
    if (declared := math.prod(shape) * dtype.itemsize) > (left := size - stream.tell()):
        raise CvxError(f"{what} is cut short: it declares {declared:,} bytes of data, but holds {left:,}")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def read_npz(stream: BinaryIO, file: str) -> dict[str, Table]:
    arrays = {}
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                name = member.filename.removesuffix(".npy")
                with archive.open(member) as content:
                    arrays[name] = _array(content, member.file_size, f"`{name}` in {file}")
    if saved.ABOUT in arrays:
        return saved.from_arrays(arrays, file)
    if {"format", "shape", "data"} <= arrays.keys() and arrays.keys() & {"indptr", "row", "coords", "offsets"}:
        require_sides(file, arrays["shape"].tolist())
        stream.seek(0)
        return {PurePath(file).stem: from_file(sound(sp.load_npz(stream)), file)}
    return {name: from_file(array, file, name) for name, array in arrays.items()}


def read_mtx(stream: BinaryIO, file: str) -> Table:
    from scipy.io import mminfo, mmread

    require_room(file, 4 * stream.seek(0, io.SEEK_END))
    stream.seek(0)
    content = stream.read() + b"\n"  # the reader runs past the end of a last line that has no line break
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
