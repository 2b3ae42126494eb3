"""A `Predictor` is the part of a fitted model that waits for new data, and this module gives its saved form."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.data.amounts import Amount, Category, Spelt, amount
from cvxc.data.guards import DamagedFile, call_library, check_indices, require_sides
from cvxc.data.table import Table, from_file, holds
from cvxc.linalg.arrays import Cells, is_sparse

# The forms of the saved records, in the notation of `saved.has_form`.
_NAMES = ([str], None)
_TABLE = {"shape": [int], "rows": _NAMES, "columns": _NAMES, "role": (str, None)}
FORM = {"name": str, "text": str, "known": {str: _TABLE}, "open_names": [str], "columns": {str: [str]}}


class Predictor(NamedTuple):
    """The `text` is a model without variables, in which all that was known at the solution is a name in `known`."""

    name: str  # The model's file. Each statement of `text` is on the line that it had there.
    text: str
    known: Mapping[str, Table]
    open_names: list[str]  # New data may supply these parameters.
    columns: Mapping[str, list[str]]  # The tables of the fit had these columns.
    written: Mapping[str, str]  # Each name that freezing made up stands for this text of the user's.
    uncertain: list[str]  # A `summary` in `text` has the covariance of these known values, in this order.


def to_record(predictor: Predictor, store: Callable[[Cells], Any]) -> dict[str, Any]:
    """`store` gives what stands for an array in JSON: itself, or the name of an archive's member."""
    return predictor._asdict() | {"known": {name: _packed(table, store) for name, table in predictor.known.items()}}


def from_record(record: Mapping[str, Any], fetch: Callable[[Any], Any], file: str) -> Predictor:
    known = {name: _unpacked(one, fetch, file, name) for name, one in record["known"].items()}
    written, uncertain = record.get("written", {}), record.get("uncertain", [])
    is_text = isinstance(written, dict) and all(isinstance(one, str) for one in written.values())
    if not (
        is_text and isinstance(uncertain, list) and all(isinstance(one, str) and one in known for one in uncertain)
    ):
        raise DamagedFile("the names in its predictor are malformed")
    return Predictor(record["name"], record["text"], known, record["open_names"], record["columns"], written, uncertain)


def _packed(table: Table, store: Callable[[Cells], Any]) -> dict[str, Any]:
    values = table.values
    about = {"shape": values.shape, "rows": table.row_names, "columns": table.column_names, "role": table.saved_as}
    if 0 in table.first_indices:
        about["from_zero"] = table.first_indices.index(0)
    if is_sparse(values):
        about |= {"indices": store(values.indices), "pointers": store(values.indptr)}
    cells = values.data if is_sparse(values) else values.ravel()
    if cells.dtype == object:
        if holds(cells, Spelt):
            about["spellings"] = store(
                np.array([str(cell) if isinstance(cell, Spelt) else "" for cell in cells], object)
            )
            about["categories"] = store(np.array([isinstance(cell, Category) for cell in cells], float))
        cells = np.array(
            [getattr(cell, "number", cell.value) if isinstance(cell, Amount) else cell for cell in cells], object
        )
    elif cells.dtype == float and np.isinf(cells).any():  # JSON has no infinity.
        about["infinite"] = store(np.where(np.isinf(cells), np.sign(cells), 0))
    return about | {"cells": store(cells)}


def _unpacked(record: Mapping[str, Any], fetch: Callable[[Any], Cells], file: str, name: str) -> Table:
    def array(key: str) -> Cells:
        if record.get(key) is None:
            raise DamagedFile(f"`{name}` lacks its {key}")
        return fetch(record[key])

    values, shape = from_file(array("cells"), file, name).values, tuple(record["shape"])
    if "infinite" in record:
        signs = call_library(np.asarray, array("infinite"), float)
        values = call_library(np.where, signs, np.copysign(np.inf, signs), values)
    if "spellings" in record:
        spellings, categories = (from_file(array(key), file, name).values for key in ("spellings", "categories"))
        values = call_library(np.frompyfunc(_respelt, 3, 1), values, spellings, categories)
    if "indices" in record:
        require_sides(file, [0, *shape])
        indices, pointers = (call_library(np.asarray, array(key), np.intp) for key in ("indices", "pointers"))
        values = check_indices(call_library(sp.csr_array, (values, indices, pointers), shape))
    else:
        values = call_library(values.reshape, shape)
    names = record["rows"], record["columns"]
    if any(one is not None and len(one) != size for one, size in zip(names, shape, strict=False)):
        raise DamagedFile(f"the names of `{name}` do not fit its values")
    rows, cols = (0 if record.get("from_zero") == axis else None for axis in (0, 1))
    return Table(values, *names, saved_as="digest" if record["role"] == "digest" else None, first_indices=(rows, cols))


def _respelt(cell: Any, spelling: str, is_category: float) -> Any:
    return amount(spelling, float(cell), Category if is_category else Spelt) if spelling else cell
