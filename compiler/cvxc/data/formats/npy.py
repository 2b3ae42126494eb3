"""This module reads NumPy's .npy and .npz files, SciPy's sparse ones among them. It never unpickles."""

from __future__ import annotations

import math
import zipfile
from pathlib import PurePath
from typing import IO, BinaryIO

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import CvxError, diagnostic_of
from cvxc.data.formats import saved
from cvxc.data.formats.json_data import parse_json
from cvxc.data.guards import DamagedFile, call_library, check_indices, require_entries, require_sides
from cvxc.data.streams import size_of
from cvxc.data.table import Table, from_file, one_of_many, unusable
from cvxc.linalg.arrays import Cells


class _Pickled(CvxError):
    pass


def read_npy(stream: BinaryIO, file: str) -> Table:
    return from_file(_array(stream, size_of(stream), file), file)


def _array(stream: IO[bytes], size: int, what: str) -> Cells:
    npy = np.lib.format
    major, _ = call_library(npy.read_magic, stream)
    shape, _, dtype = call_library(npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0, stream)
    if dtype.hasobject:
        raise _Pickled(
            f"{what} holds pickled Python objects, which are never loaded because that can run code",
            help="save an array of numbers or of text: `array.astype(float)` or `array.astype(str)`",
        )
    require_entries(what, shape, dtype.itemsize + 8)  # The array is held beside its copy as floats.
    if (declared := math.prod(shape) * dtype.itemsize) > (left := size - stream.tell()):
        raise CvxError(f"{what} is cut short: it declares {declared:,} bytes of data, but holds {left:,}")
    stream.seek(0)
    return call_library(npy.read_array, stream, allow_pickle=False)


def read_npz(stream: BinaryIO, file: str) -> dict[str, Table]:
    arrays, pickled = {}, {}
    with call_library(zipfile.ZipFile, stream) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                name = member.filename.removesuffix(".npy")
                with call_library(archive.open, member) as content:
                    try:
                        arrays[name] = _array(content, member.file_size, f"`{name}` in {file}")
                    except _Pickled as error:
                        if len(archive.infolist()) == 1:
                            raise
                        pickled[name] = unusable(diagnostic_of(error).message, file)
    if saved.ABOUT in arrays:
        return saved.from_arrays(parse_json(str(arrays[saved.ABOUT]), file), arrays, file)
    if {"format", "shape", "data"} <= arrays.keys() and arrays.keys() & {"indptr", "row", "coords", "offsets"}:
        if (shape := arrays["shape"]).ndim != 1 or not shape.size or shape.dtype.kind not in "iu":
            raise DamagedFile("`shape` is not a list of sizes")
        require_sides(file, shape.tolist())
        stream.seek(0)
        return {PurePath(file).stem: from_file(check_indices(call_library(sp.load_npz, stream)), file)}
    return {name: one_of_many(array, file, name) for name, array in arrays.items()} | pickled
