"""This module defines the format of saved results, in JSON and in .npz, and reads them back as data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from cvxc.base.diagnostics import CvxError, shorten
from cvxc.data.formats.predictor import FORM, Predictor, from_record
from cvxc.data.guards import DamagedFile, call_library
from cvxc.data.table import Table, from_file
from cvxc.linalg.arrays import Cells

VERSION = 3  # Version 1 has no model, and so cannot predict. Version 2 has no complex numbers.
# The extra members of a saved .npz have dots in their names, which no name in a model can have.
ABOUT = "cvxc.json"
TEXT_MASK = "{}.is_text"
_LABELS = {str: [([str], None)]}
_FORM = {"status": str, "labels": _LABELS, "partial_labels": (_LABELS, None), "predictor": (FORM, None)}


class Saved(dict[str, Table]):
    """The variables and outputs of a saved result, by name, with the rest of what was saved."""

    status: str
    bound: object = None
    objective: float | None
    labels: Mapping[str, Any]
    predictor: Predictor | None


def holds_results(content: Mapping[str, Any]) -> bool:
    return "version" in content and isinstance(content.get("variables"), dict)


def from_json(content: Mapping[str, Any], file: str) -> Saved:
    _require_format(content, dict, file)
    return _results(content, content["variables"] | content["outputs"], lambda cells: cells, file)


def to_arrays(name: str, values: Cells) -> dict[str, Cells]:
    """Text beside numbers would need a pickle, so it is all written as text, with a mask of what really is."""
    if values.dtype != object:
        return {name: values}
    is_text = np.array([isinstance(cell, str) for cell in values.flat], bool).reshape(values.shape)
    return {name: values.astype(str), TEXT_MASK.format(name): is_text}


def from_arrays(about: Any, arrays: Mapping[str, Cells], file: str) -> Saved:
    def fetch(name: object) -> Cells:
        if not isinstance(name, str) or name not in arrays:
            raise DamagedFile(f"it lacks {name!r}")
        array, is_text = arrays[name], arrays.get(TEXT_MASK.format(name))
        if is_text is None:
            return array
        if is_text.dtype != bool or is_text.shape != array.shape:
            raise DamagedFile(f"the mask of {name!r} does not fit its values")
        cells = array.astype(object)
        numbers = call_library(array[~is_text].astype, complex).tolist()
        cells[~is_text] = [number if number.imag else number.real for number in numbers]
        return cells

    _require_format(about, [str], file)
    return _results(about, {name: fetch(name) for name in (*about["variables"], *about["outputs"])}, fetch, file)


def _require_format(about: Any, results: Any, file: str) -> None:
    """`results` is the form of the variables and of the outputs: their values in JSON, and their names in .npz."""
    if not isinstance(about, dict) or "version" not in about:
        raise DamagedFile("it lacks 'version'")
    if about["version"] not in range(1, VERSION + 1):
        raise CvxError(
            f"{file} has the format version {shorten(str(about['version']))}, but this cvxc reads up to {VERSION}",
            help="a later release saved it; install that release to open it",
        )
    for key, form in (_FORM | {"variables": results, "outputs": results}).items():
        if not has_form(about.get(key), form):
            raise DamagedFile(f"{key!r} is malformed" if key in about else f"it lacks {key!r}")


def has_form(value: Any, form: Any) -> bool:
    """A form is a type, None, a tuple of choices, `[form]`, `{str: form}`, or a dict of the forms of named fields."""
    if isinstance(form, tuple):
        return any(has_form(value, choice) for choice in form)
    if isinstance(form, list):
        return isinstance(value, list) and all(has_form(one, form[0]) for one in value)
    if not isinstance(form, dict):
        return value is None if form is None else isinstance(value, form)
    if not isinstance(value, dict):
        return False
    fields = dict.fromkeys(value, form[str]) if str in form else form
    return all(key in value and has_form(value[key], one) for key, one in fields.items())


def _results(about: Mapping[str, Any], values: Mapping[str, Any], fetch: Callable[[Any], Any], file: str) -> Saved:
    status, labels = about["status"], about["labels"] | (about.get("partial_labels") or {})
    if not values and status != "optimal":
        raise CvxError(f"{file} holds no values: it was saved from a solve whose status was {status}")
    notes = [] if status == "optimal" else [f"saved from a solve whose status was {status}"]
    tables, record = Saved(), about.get("predictor")
    tables.status, tables.objective, tables.labels = status, about.get("objective"), about["labels"]
    tables.bound = about.get("bound")
    tables.predictor = from_record(record, fetch, file) if record else None
    for name, value in values.items():
        table, axes = from_file(value, file, name), [*labels.get(name, ()), None, None]
        for names, size in zip(axes, (*table.values.shape, 1, 1), strict=False):
            if names is not None and len(names) != size:
                raise CvxError(f"the labels of `{name}` in {file} do not fit its values")
        role: Literal["variable", "output"] = "output" if name in about["outputs"] else "variable"
        tables[name] = replace(table, row_names=axes[0], column_names=axes[1], notes=notes, saved_as=role)
    return tables
