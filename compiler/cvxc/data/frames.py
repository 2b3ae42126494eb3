"""This module takes pandas and Polars frames and series apart, without importing either library."""

from __future__ import annotations

import datetime
import sys
import unicodedata
from collections import Counter
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, shorten
from cvxc.data.cells import NUMBER, Unreadable, column_of, side_by_side
from cvxc.linalg.arrays import Array

Labels = list[str] | None


def is_frame(value: Any) -> bool:
    """Tell whether it is a frame or a series. A library that was never imported has made none."""
    return any(_is(value, library, kind) for library in ("pandas", "polars") for kind in ("DataFrame", "Series"))


def _is(value: Any, library: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def parts(value: Any, what: str) -> tuple[Array, Labels, Labels]:
    """Return a copy of its values, its row names and its column names."""
    if _is(value, "polars", "Series"):
        return _column(value, what), None, None
    if _is(value, "pandas", "Series"):
        return _column(value, what), _names(value.index), None
    names: Labels
    if _is(value, "polars", "DataFrame"):
        columns, rows, names = value.get_columns(), None, [_label(name) for name in value.columns]
    else:
        columns, rows, names = [column for _, column in value.items()], _names(value.index), _names(value.columns)
    if not columns:
        raise CvxError(f"{what} has no columns")
    if names and len(set(names)) < len(names):
        raise CvxError(f'the column name "{shorten(Counter(names).most_common(1)[0][0])}" is repeated in {what}')
    return side_by_side([_column(one, f'the column "{one.name}" of {what}') for one in columns]), rows, names


def _names(index: Any) -> Labels:
    """pandas's default, 0, 1, 2, ..., only counts."""
    if _is(index, "pandas", "RangeIndex") and (index.start, index.step) == (0, 1):
        return None
    return [_label(name) for name in index]


def _label(name: Any) -> str:
    if isinstance(name, tuple):
        return ", ".join(map(_label, name))
    text = str(name).removesuffix(" 00:00:00") if isinstance(name, datetime.datetime) else str(name)
    return unicodedata.normalize("NFC", text).strip()


def _column(series: Any, what: str) -> Array:
    is_pandas = _is(series, "pandas", "Series")
    is_numeric = series.dtype.kind in "biuf" if is_pandas else series.dtype.is_float() or series.dtype.is_integer()
    if is_numeric and (array := np.array(series.to_numpy())).dtype != object:
        return array if array.dtype == bool else array.astype(float, copy=False)
    gaps = (series.isna() if is_pandas else series.is_null()).to_list()
    cells = [np.nan if gap else _cell(cell, what) for cell, gap in zip(series.to_list(), gaps, strict=True)]
    texts = [cell for cell in cells if isinstance(cell, str)]
    if not texts:
        return np.array(cells, bool if cells and all(isinstance(cell, bool) for cell in cells) else float)
    is_categorical = str(series.dtype).lower().startswith(("categor", "enum"))
    if not is_categorical and (len(texts) < gaps.count(False) or not all(map(NUMBER.fullmatch, texts))):
        # One stray "?" makes either library read a whole column of numbers as text.
        parsed = column_of([cell if isinstance(cell, str) else repr(float(cell)) for cell in cells])
        if parsed.dtype == float or any(isinstance(cell, Unreadable) for cell in parsed):
            return parsed
    return np.array([cell if isinstance(cell, str) else float(cell) for cell in cells], object)


def _cell(cell: Any, what: str) -> str | float:
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, str | datetime.date | datetime.time | datetime.timedelta | np.timedelta64):
        return _label(cell)
    if isinstance(cell, Real | Decimal):
        return float(cell)
    if _is(cell, "pandas", "Interval") or _is(cell, "pandas", "Period"):
        return _label(cell)
    raise CvxError(f"{what} holds a {type(cell).__name__}; data is real numbers, true and false, or text")
