"""This module takes pandas and Polars frames and series apart, without importing either library."""

from __future__ import annotations

import datetime
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, shorten
from cvxc.data.amounts import Category, Spelt, amount
from cvxc.data.cells import LARGEST_EXACT, NUMBER, Style, Unreadable, column_of, side_by_side
from cvxc.data.keys import spelling
from cvxc.linalg.arrays import Cells

Labels = list[str] | None
_MOST_LEVELS = 12  # A scale such as 1, 2, 3+ has few levels. More are measurements with a stray word among them.


def is_frame(value: Any) -> bool:
    """Tell whether the value is a frame or a series. A library that was never imported has made none."""
    return any(_is(value, library, kind) for library in ("pandas", "polars") for kind in ("DataFrame", "Series"))


def _is(value: Any, library: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def is_extension_array(value: Any) -> bool:
    return _is(value, "pandas.api.extensions", "ExtensionArray") or _is(value, "pandas", "Index")


def is_gap(cell: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return cell is None or cell is np.ma.masked or (pandas is not None and (cell is pandas.NA or cell is pandas.NaT))


def indexes(value: Any) -> tuple[Any, Any]:
    """Return pandas's index of the rows and that of the columns, where there is one."""
    return getattr(value, "index", None), value.columns if _is(value, "pandas", "DataFrame") else None


def parts(value: Any, what: str) -> tuple[Cells, Labels, Labels]:
    """Return a copy of a frame's values, its row names and its column names."""
    if _is(value, "polars", "Series"):
        return _column(value, what), None, None
    if _is(value, "pandas", "Series"):
        return _column(value, what), _names(value.index), None
    is_pandas = _is(value, "pandas", "DataFrame")
    names = column_names(value.columns, what)
    columns = [column for _, column in value.items()] if is_pandas else value.get_columns()
    values = side_by_side([_column(one, f'the column "{one.name}" of {what}') for one in columns])
    return (values, _names(value.index), _names(value.columns)) if is_pandas else (values, None, names)


def column_names(keys: Iterable[Any], what: str) -> list[str]:
    if not (names := list(map(label, keys))):
        raise CvxError(f"{what} has no columns")
    if len(set(names)) < len(names):
        raise CvxError(f'the column name "{shorten(Counter(names).most_common(1)[0][0])}" is repeated in {what}')
    return names


def _names(index: Any) -> Labels:
    """pandas's default, 0, 1, 2, ..., only counts. A column that became the index has a name."""
    if _is(index, "pandas", "RangeIndex") and (index.start, index.step, index.name) == (0, 1, None):
        return None
    return list(map(label, index))


def label(key: Any) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(label, key))
    text = str(key).removesuffix(" 00:00:00") if isinstance(key, datetime.datetime) else str(key)
    return unicodedata.normalize("NFC", text).strip()


def is_inexact(whole: Cells) -> bool:
    """Tell whether floats would round some of these integers."""
    return bool(whole.max(initial=0) >= LARGEST_EXACT)


def _column(series: Any, what: str) -> Cells:
    is_pandas = _is(series, "pandas", "Series")
    if is_pandas and series.dtype.kind == "c":
        return np.array(series, complex)
    if series.dtype.kind in "biuf" if is_pandas else series.dtype.is_float() or series.dtype.is_integer():
        is_float = series.dtype.kind == "f" if is_pandas else series.dtype.is_float()
        array = np.array((series if is_pandas else series.cast(float)).to_numpy())
        if array.dtype != object and (is_float or not is_inexact(array[array == array])):
            return array if array.dtype == bool else array.astype(float, copy=False)
    return from_cells(series.to_list(), what, is_categorical=str(series.dtype).lower().startswith(("categor", "enum")))


def from_cells(given: Sequence[Any], what: str, *, is_categorical: bool) -> Cells:
    """Read a column of Python values, which keeps its type."""
    if any(isinstance(cell, complex) for cell in given):
        return column_of(["" if is_gap(cell) else str(cell) for cell in given], Style()).values
    cells = [_cell(cell, what) for cell in given]
    texts = [cell for cell in cells if isinstance(cell, str)]
    if not texts and cells and all(isinstance(cell, bool) for cell in cells):
        return np.array(cells, bool)
    if is_categorical or any(type(cell) is int and cell >= LARGEST_EXACT for cell in cells):
        kind = Category if is_categorical else Spelt
        spelt = {cell: amount(_written(cell), float(cell), kind) for cell in set(cells) - set(texts) if cell == cell}
        return np.array([spelt.get(cell, cell) for cell in cells], object if spelt or texts else float)
    if not texts:
        return np.array(cells, float)
    has_numbers = len(texts) < sum(cell == cell for cell in cells)
    if has_numbers or not all(map(NUMBER.fullmatch, texts)):
        # One stray "?" or "$" makes either library read a whole column of numbers as text.
        style = Style(is_sure=any(map(str.isdecimal, texts)))
        parsed = column_of([cell if isinstance(cell, str) else repr(float(cell)) for cell in cells], style).values
        kinds = set(map(type, parsed)) if parsed.dtype == object else set()
        are_levels = Unreadable in kinds and not has_numbers and len(set(texts)) <= _MOST_LEVELS
        are_levels = are_levels and not any(cell % 1 > 0 for cell in parsed if isinstance(cell, float))
        if parsed.dtype != bool and str not in kinds and not are_levels:
            return parsed
    return np.array([cell if isinstance(cell, str) else float(cell) for cell in cells], object)


def _written(number: str | float) -> str:
    return str(number) if type(number) is int else spelling(number)


def _cell(cell: Any, what: str) -> str | float:
    if isinstance(cell, str):
        return label(cell)
    if is_gap(cell):
        return np.nan
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, datetime.date | datetime.time):
        return label(cell)
    if isinstance(cell, datetime.timedelta | np.timedelta64):  # A duration is in days, as `days` counts them.
        return float(np.timedelta64(cell, "us") / np.timedelta64(1, "D"))
    if isinstance(cell, Integral):
        return int(cell)
    if isinstance(cell, Real | Decimal):
        return float(cell)
    if _is(cell, "pandas", "Interval") or _is(cell, "pandas", "Period"):
        return label(cell)
    raise CvxError(f"{what} holds a {type(cell).__name__}; data is numbers, true and false, or text")
