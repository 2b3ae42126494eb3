"""This module reads LIBSVM's format: on each line a label, then `index:value` for each entry that is not zero."""

from __future__ import annotations

import re
from typing import BinaryIO

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import CvxError
from cvxc.base.terminal import track_reading
from cvxc.data.grid import quote
from cvxc.data.guards import require_room, require_sides
from cvxc.data.streams import decoded, size_of
from cvxc.data.table import Table
from cvxc.linalg.arrays import Floats

_NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_QUERY = re.compile(r"\s++qid:([0-9]{1,15})")
_LINE = re.compile(rf"\s*{_NUMBER}(?:{_QUERY.pattern})?(?:\s++[0-9]{{1,15}}:{_NUMBER})*+\s*")
_TIME_OF_DAY = re.compile(r"\S+(?:\s+\d\d?:[0-5]\d)*\s*")
_MEMORY_FOR_A_BYTE = 10  # A pair of four bytes becomes two floats, and then an entry of the matrix.
_CHUNK = 2**20


def could_hold(stream: BinaryIO) -> bool:
    """Such files often have no suffix of their own, so their first lines are looked at."""
    lines = stream.read(_CHUNK // 16).decode("latin-1").splitlines()
    stream.seek(0)
    lines = [line.partition("#")[0] for line in (lines[:-1] or [line.rpartition(" ")[0] for line in lines])[:100]]
    lines = list(filter(str.strip, lines))[:5]
    return all(map(_LINE.fullmatch, lines)) and not all(map(_TIME_OF_DAY.fullmatch, lines))


def read_libsvm(stream: BinaryIO, file: str) -> dict[str, Table]:
    require_room(file, _MEMORY_FOR_A_BYTE * (size := size_of(stream)))
    text, numbers, counts, fields, done = decoded(stream, file)[0], list[int](), list[int](), list[Floats](), 0
    queries: list[float] = []
    with track_reading(file, size) as advance:
        while chunk := text.readlines(_CHUNK):
            lines = {done + at: kept for at, line in enumerate(chunk, 1) if (kept := line.partition("#")[0].strip())}
            for number, line in lines.items():
                if not (found := _LINE.fullmatch(line)):
                    raise _bad_line(line, number, file)
                queries.append(float(found[1] or "nan"))
                if found[1]:
                    lines[number] = _QUERY.sub("", line)
            numbers += lines
            counts += (line.count(":") for line in lines.values())
            fields.append(np.array(" ".join(lines.values()).replace(":", " ").split(), float))
            done += len(chunk)
            advance(stream.tell())
    if not sum(counts):
        raise CvxError(f"{file} holds no pair `index:value`")
    starts, entries = np.cumsum([0, *counts]), np.concatenate(fields)
    labels = 2 * starts[:-1] + np.arange(len(counts))
    indices, values = np.delete(entries, labels).reshape(-1, 2).T
    base = min(1, int(indices.min()))
    require_sides(file, shape := (len(counts), int(indices.max()) + 1 - base))
    X = sp.csr_array((values.copy(), indices.astype(np.int64) - base, starts), shape=shape)
    X.sum_duplicates()
    if X.nnz < len(values):
        number = numbers[int((np.diff(X.indptr) < counts).argmax())]
        raise CvxError(f"{file}, line {number}: an index is given twice")
    notes = [f"in LIBSVM's format, with columns counted from {base}"]
    tables = {
        "X": Table(X.toarray() if 1 in shape else X, file=file, notes=notes, first_indices=(None, base)),
        "y": Table(entries[labels], file=file),
    }
    return tables if np.isnan(queries).all() else tables | {"qid": Table(np.array(queries), file=file)}


def _bad_line(line: str, number: int, file: str) -> CvxError:
    label, *pairs = line.split()
    word = next((pair for pair in pairs if not _LINE.fullmatch(f"0 {pair}")), label)
    word = word if _LINE.fullmatch(label) else label
    return CvxError(
        f"{file}, line {number}: {quote(word)} is not {'a number' if word == label else 'a pair `index:value`'}",
        help="in LIBSVM's format a line holds one label, then such pairs",
    )
