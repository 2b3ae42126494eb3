"""This module reads Parquet files, with pyarrow."""

from __future__ import annotations

from typing import Any, BinaryIO

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.base.extras import require_extra
from cvxc.data import frames
from cvxc.data.cells import Unusable, side_by_side
from cvxc.data.guards import DamagedFile, call_library, require_entries, require_room
from cvxc.data.table import Table
from cvxc.linalg.arrays import Cells


def read_parquet(stream: BinaryIO, file: str) -> Table:
    with require_extra("parquet", f"reading {file}"):
        from pyarrow.parquet import ParquetFile

    source = call_library(ParquetFile, stream)
    about = source.metadata
    require_entries(file, [about.num_rows, about.num_columns], 24)  # pyarrow's copy, the columns and the matrix.
    groups = [call_library(about.row_group, at) for at in range(about.num_row_groups)]
    require_room(file, sum(group.total_byte_size for group in groups))
    content = call_library(source.read, use_threads=False)
    index = _index_columns(content)
    keys = [call_library(call_library(content.column, name).to_pylist) for name in index]
    rows = list(map(frames.label, zip(*keys, strict=True)))
    content = content.drop_columns(index)
    names = frames.column_names(call_library(getattr, content, "column_names"), file)
    return Table(side_by_side([_column(one) for one in content.columns]), rows or None, names, file)


def _index_columns(content: Any) -> list[str]:
    """pandas stores a frame's index among the columns, where it would pass for a feature."""
    about = call_library(getattr, content.schema, "pandas_metadata") or {}
    if not isinstance(about, dict) or not isinstance(index := about.get("index_columns", []), list):
        raise DamagedFile("its record of the pandas index is malformed")
    return [name for name in index if isinstance(name, str)]


def _column(column: Any) -> Cells:
    from pyarrow import types

    if types.is_integer(column.type) or types.is_floating(column.type):
        return np.asarray(call_library(column.to_numpy), float)
    try:
        return frames.from_cells(call_library(column.to_pylist), "", is_categorical=types.is_dictionary(column.type))
    except CvxError:  # A column of lists or records spoils only the models that use it.
        return np.full(len(column), Unusable(f"a column holds values of the type {column.type}"), object)
