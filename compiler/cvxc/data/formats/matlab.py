"""This module reads MATLAB's .mat files."""

from __future__ import annotations

import io
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.data.guards import DamagedFile, call_library, check_indices, require_entries, require_sides
from cvxc.data.streams import size_of
from cvxc.data.table import Table, one_of_many, unusable

_ARRAYS = ("double", "single", "int", "uint", "logical", "char", "sparse")
# Version 5 of the format sets these codes of elements, classes of array, and the flag of a complex one.
_MATRIX, _COMPRESSED, _PLAIN_ELEMENTS = 14, 15, {*range(1, 8), 9, 12, 13, 16, 17, 18}
_SPARSE, _OPAQUE, _ARRAY_CLASSES, _COMPLEX = 5, 17, range(4, 16), 0x800
_HEADER_BYTES = 128
_FRONT_BYTES = 256  # A variable's flags and name lie within so many.


def read_mat(stream: BinaryIO, file: str) -> dict[str, Table]:
    from scipy.io import matlab

    if stream.read(1) == b"#":
        raise CvxError(f"{file} is in Octave's text format, which is not read", help="in Octave, write `save -v7 FILE`")
    stream.seek(0)
    version = call_library(matlab.matfile_version, stream)[0]
    if version == 2:
        raise CvxError(f"{file} is in MATLAB's format 7.3, which is not read", help="save it with the option '-v7'")
    if version == 0:
        return _read_variables(stream, file)
    # SciPy cannot even list a file that holds a string or a table, so it is given one variable at a time.
    size, tables = size_of(stream), {}
    header = stream.read(_HEADER_BYTES)
    order = "<" if header.endswith(b"IM") else ">"
    for code, start, end in _elements(stream, order, _HEADER_BYTES, size):
        stream.seek(start - 8)
        element = stream.read(end - start + 8)
        front = element
        if code == _COMPRESSED:
            front = call_library(zlib.decompressobj().decompress, element[8:], _FRONT_BYTES)
        (flags,) = call_library(struct.unpack_from, order + "I", front, 16) if len(front) > 8 else (0,)
        if code == _MATRIX and (flags & 0xFF) in _ARRAY_CLASSES:
            _require_whole_array(element, order, flags, start)
        if flags & 0xFF == _OPAQUE:
            name = _opaque_name(front, order)
            tables[name] = unusable(f"`{name}` in {file} is a MATLAB object, such as a string or a table", file)
        elif flags:
            tables |= _read_variables(io.BytesIO(header + element), file, is_sparse=flags & 0xFF == _SPARSE)
    return tables


def _read_variables(stream: BinaryIO, file: str, *, is_sparse: bool = False) -> dict[str, Table]:
    from scipy.io import loadmat, whosmat

    tables = {}
    for name, shape, kind in call_library(whosmat, stream):
        if name.startswith("__"):
            continue
        if not kind.startswith(_ARRAYS):
            tables[name] = unusable(f"`{name}` in {file} is a MATLAB {kind}", file)
            continue
        if not shape:  # Text without sizes crashes SciPy.
            raise DamagedFile(f"`{name}` has no sizes")
        (require_sides if is_sparse or kind == "sparse" else require_entries)(f"`{name}` in {file}", shape)
        array = check_indices(call_library(loadmat, stream, variable_names=[name], spmatrix=False).get(name))
        if not hasattr(array, "dtype") or (array.dtype.kind == "U") != (kind == "char"):
            raise DamagedFile(f"`{name}` is not the {kind} array that it is declared to be")
        array = array.astype(bool) if kind == "logical" else np.char.rstrip(array) if kind == "char" else array
        tables[name] = one_of_many(array, file, name)
    return tables


def _require_whole_array(element: bytes, order: str, flags: int, place: int) -> None:
    """SciPy trusts the code of each element, and a wrong one crashes it. Only compressed arrays have a checksum."""
    codes = [code for code, _, _ in _elements(io.BytesIO(element), order, 8, len(element))]
    expected = 4 + 2 * (flags & 0xFF == _SPARSE) + bool(flags & _COMPLEX)
    if len(codes) < expected or not _PLAIN_ELEMENTS.issuperset(codes):
        raise DamagedFile(f"the array at byte {place} is malformed")


def _opaque_name(front: bytes, order: str) -> str:
    """An object has no sizes, so its name comes straight after its flags."""
    code, size = call_library(struct.unpack_from, order + "II", front, 24)
    return (front[28 : 28 + (code >> 16)] if code >> 16 else front[32 : 32 + size]).decode("latin-1")


def _elements(stream: BinaryIO, order: str, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Yield the code of each element, and where its content starts and ends."""
    is_outermost = start == _HEADER_BYTES
    while start + 8 <= end:
        stream.seek(start)
        code, size = struct.unpack(order + "II", stream.read(8))
        if code >> 16:  # A small element lies within its tag.
            code, size = code & 0xFFFF, 0
        if start + 8 + size > end:
            raise DamagedFile(f"the element at byte {start} is cut short")
        yield code, start + 8, start + 8 + size
        start += 8 + size + (0 if is_outermost else -size % 8)
