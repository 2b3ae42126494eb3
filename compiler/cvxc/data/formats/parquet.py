"""This module reads Parquet files, with pyarrow."""

from __future__ import annotations

from typing import Any, BinaryIO

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.base.extras import require_extra
from cvxc.data import frames
from cvxc.data.cells import Unusable, side_by_side
from cvxc.data.guards import DamagedFile, call_library, require_entries, require_room
from cvxc.data.keys import spelling
from cvxc.data.options import LoadOptions, text_columns
from cvxc.data.table import Table
from cvxc.linalg.arrays import Cells


def read_parquet(stream: BinaryIO, file: str, options: LoadOptions) -> Table:
    with require_extra("parquet", f"reading {file}"):
        from pyarrow.parquet import ParquetFile

    source = call_library(ParquetFile, stream)
    about = source.metadata
    require_entries(file, [about.num_rows, about.num_columns], 24)  # pyarrow's copy, the columns and the matrix.
    groups = [call_library(about.row_group, at) for at in range(about.num_row_groups)]
    require_room(file, sum(group.total_byte_size for group in groups))
    content = call_library(source.read, use_threads=False)
    index, categorical = _pandas_record(content)
    stored = [name for name in index if name in call_library(getattr, content, "column_names")]
    keys = [call_library(call_library(content.column, name).to_pylist) for name in stored]
    rows = list(map(frames.label, zip(*keys, strict=True))) or _range_names(index, content.num_rows)
    content = content.drop_columns(stored)
    names = frames.column_names(call_library(getattr, content, "column_names"), file)
    text = text_columns(options, names, len(names), file)
    columns = [_column(one, names[at] in categorical, at in text) for at, one in enumerate(content.columns)]
    return Table(side_by_side(columns), rows, names, file)


def _pandas_record(content: Any) -> tuple[list[Any], list[Any]]:
    """The index, which would pass for a feature, and the categorical columns. Other tools leave this record stale."""
    about = call_library(getattr, content.schema, "pandas_metadata") or {}
    index, columns = (about.get(key, []) if isinstance(about, dict) else None for key in ("index_columns", "columns"))
    if not (isinstance(index, list) and isinstance(columns, list) and all(isinstance(one, dict) for one in columns)):
        raise DamagedFile("its record of the pandas index is malformed")
    return index, [one.get("field_name") for one in columns if one.get("pandas_type") == "categorical"]


def _range_names(index: list[Any], count: int) -> list[str] | None:
    """A range is recorded by its ends. The default one only counts, and so does one that no longer fits the rows."""
    match index:
        case [{"start": int(start), "stop": int(stop), "step": int(step), "name": name}] if step:
            if (start, step, name) != (0, 1, None) and -((start - stop) // step) == count:
                return [str(start + at * step) for at in range(count)]
    return None


def _column(column: Any, is_categorical: bool, is_text: bool) -> Cells:
    from pyarrow import types

    if (types.is_integer(column.type) or types.is_floating(column.type)) and not (is_categorical or is_text):
        numbers = np.asarray(call_library(column.to_numpy), float)
        if types.is_floating(column.type) or not frames.is_inexact(numbers[numbers == numbers]):
            return numbers
    is_categorical |= is_text or types.is_dictionary(column.type)
    try:
        cells = frames.from_cells(call_library(column.to_pylist), "", is_categorical=is_categorical)
    except CvxError:  # A column of lists or records spoils only the models that use it.
        return np.full(len(column), Unusable(f"a column holds values of the type {column.type}"), object)
    return np.array([spelling(cell) if cell == cell else cell for cell in cells], object) if is_text else cells
