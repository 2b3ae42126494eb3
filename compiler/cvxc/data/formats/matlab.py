"""This module reads MATLAB's .mat files."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.data.sizes import require_entries, require_sides
from cvxc.data.table import Table, check_indices, from_file, unusable

_ARRAYS = ("double", "single", "int", "uint", "logical", "char", "sparse")
# Version 5 of the format sets these codes of elements, classes of array, and the flag of a complex one.
_MATRIX, _PLAIN_ELEMENTS = 14, {*range(1, 8), 9, 12, 13, 16, 17, 18}
_SPARSE, _ARRAY_CLASSES, _COMPLEX = 5, range(4, 16), 0x800
_HEADER_BYTES = 128


def read_mat(stream: BinaryIO, file: str) -> dict[str, Table]:
    from scipy.io import loadmat, matlab, whosmat

    version = matlab.matfile_version(stream)[0]
    if version == 2:
        raise CvxError(f"{file} is in MATLAB's format 7.3, which is not read", help="save it with the option '-v7'")
    if version == 1:
        _require_whole_arrays(stream)
    kinds = {}
    for name, shape, kind in whosmat(stream):
        if not name.startswith("__"):
            kinds[name] = kind
        if kind == "sparse":
            require_sides(f"`{name}` in {file}", shape)
        elif kind.startswith(_ARRAYS):
            require_entries(f"`{name}` in {file}", shape)
    wanted = [name for name, kind in kinds.items() if kind.startswith(_ARRAYS)]
    arrays = loadmat(stream, variable_names=wanted, spmatrix=False)
    tables = {name: unusable(f"<a MATLAB {kind}>", file) for name, kind in kinds.items()}
    for name in wanted:
        array = check_indices(arrays[name])
        array = array.astype(bool) if kinds[name] == "logical" else array
        tables[name] = from_file(np.char.rstrip(array) if kinds[name] == "char" else array, file, name)
    return tables


def _require_whole_arrays(stream: BinaryIO) -> None:
    """SciPy trusts the code of each element, and a wrong one crashes it. Only compressed arrays have a checksum."""
    stream.seek(_HEADER_BYTES - 2)
    order = "<" if stream.read(2) == b"IM" else ">"
    for code, start, end in _elements(stream, order, _HEADER_BYTES, stream.seek(0, io.SEEK_END)):
        if code == _MATRIX and end > start:
            stream.seek(start + 8)
            (flags,) = struct.unpack(order + "I", stream.read(4))
            if (kind := flags & 0xFF) in _ARRAY_CLASSES:
                codes = [code for code, _, _ in _elements(stream, order, start, end)]
                expected = 4 + 2 * (kind == _SPARSE) + bool(flags & _COMPLEX)
                if len(codes) < expected or not _PLAIN_ELEMENTS.issuperset(codes):
                    raise ValueError(f"the array at byte {start} is malformed")
    stream.seek(0)


def _elements(stream: BinaryIO, order: str, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Yield the code of each element, and where its content starts and ends."""
    is_outermost = start == _HEADER_BYTES
    while start + 8 <= end:
        stream.seek(start)
        code, size = struct.unpack(order + "II", stream.read(8))
        if code >> 16:  # A small element lies within its tag.
            code, size = code & 0xFFFF, 0
        if start + 8 + size > end:
            raise ValueError(f"the element at byte {start} is cut short")
        yield code, start + 8, start + 8 + size
        start += 8 + size + (0 if is_outermost else -size % 8)
