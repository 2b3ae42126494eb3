"""This module writes a solve's results to the files that `--out` names."""

from __future__ import annotations

import csv
import io
import itertools
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, error_from, listing, printable
from cvxc.data.formats import saved
from cvxc.data.formats.predictor import Predictor, to_record
from cvxc.data.streams import replace_atomically
from cvxc.linalg.arrays import Cells
from cvxc.model.nodes.expression import Constant
from cvxc.model.shapes import Axis
from cvxc.report import records
from cvxc.results.prediction import PredictionResult
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import NamedArray

_SUFFIXES = (".json", ".npz", ".csv")
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?", re.ASCII)


class Target(NamedTuple):
    path: Path
    name: str | None = None  # The one result to write.


def parse_target(text: str) -> Target:
    """Read `FILE` or `NAME=FILE.csv`. What would fail the write is a ValueError now, and not after a long solve."""
    name, equals, file = text.partition("=")
    name = unicodedata.normalize("NFC", name.strip())
    is_named = bool(equals) and bool(re.fullmatch(r"[^\W\d]\w*|dual\(\w+\)", name))
    if is_named and not file.strip().lower().endswith(".csv"):
        raise ValueError(f"{printable(text)}: one result is written as a table, so its file must end in .csv")
    return Target(writable(file.strip()), name) if is_named else Target(writable(text))


def writable(text: str) -> Path:
    path, shown = Path(text), printable(text)
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"{shown}: the file must end in {listing(_SUFFIXES, 'or')}")
    try:
        path = path.expanduser()
        if path.is_dir():
            raise ValueError(f"{shown}: that is a directory")
        if not path.parent.is_dir():
            raise ValueError(f"{shown}: there is no directory {printable(str(path.parent))}")
    except (OSError, RuntimeError) as error:
        raise ValueError(f"{shown}: {getattr(error, 'strerror', error)}") from None
    return path


def write_results(solution: SolveResult, target: Target) -> None:
    suffix = target.path.suffix.lower()
    if suffix != ".json" and not solution.has_point:
        raise CvxError(f"{target.path} is not written: the status is {solution.status}, so there are no values")
    if target.name in solution.skipped_duals:
        raise error_from(solution.skipped_duals[target.name])
    if target.name is not None:
        write_table(target.path, target.name, solution.reported.get(target.name) or solution.look_up(target.name))
    else:
        _write_all(
            target.path, solution.reported, _record(solution), solution.predictor if solution.has_point else None
        )


def write_prediction(prediction: PredictionResult, target: Target) -> None:
    if target.name is not None:
        write_table(target.path, target.name, prediction.look_up(target.name))
    else:
        _write_all(target.path, prediction.outputs, records.prediction_record(prediction), None)


def write_table(path: Path, name: str, result: NamedArray) -> None:
    with replace_atomically(path) as file:
        write_csv(file, _table(name, result))


def _write_all(
    path: Path, results: Mapping[str, NamedArray], record: dict[str, Any], predictor: Predictor | None
) -> None:
    with replace_atomically(path) as file:
        if path.suffix.lower() == ".csv":
            write_csv(file, _entries(results))
        elif path.suffix.lower() == ".npz":
            _write_npz(file, results, record, predictor)
        else:
            record = record | {"predictor": predictor and to_record(predictor, lambda cells: cells)}
            file.write(records.dumps(record).encode() + b"\n")


def _record(solution: SolveResult) -> dict[str, Any]:
    """Labels number the positions that have no name; read back as names, those would hide a swap of columns."""
    partial = {
        name: [None if axis.names is None else list(axis.names) for axis in result.axes]
        for name, result in solution.reported.items()
        if any(axis.names is not None and list(axis.names) != axis.labels() for axis in result.axes)
    }
    checked = solution.compiled.checked
    parameters = {
        name: one.value.array.item()
        for name, one in checked.symbols.items()
        if one.kind == "parameter" and isinstance(one.value, Constant) and one.value.shape.is_scalar
    }
    about = {"version": saved.VERSION, "model": solution.compiled.inputs.source.text, "parameters": parameters}
    return records.solution_record(solution) | ({"partial_labels": partial} if partial else {}) | about


def _write_npz(
    file: BinaryIO, results: Mapping[str, NamedArray], record: dict[str, Any], predictor: Predictor | None
) -> None:
    def store(cells: Cells) -> str:
        arrays.update(saved.to_arrays(name := f"predictor.{len(arrays)}", cells))
        return name

    arrays = {key: array for name, one in results.items() for key, array in saved.to_arrays(name, one.values).items()}
    about = record | {kind: list(record[kind]) for kind in ("variables", "outputs", "duals")}
    about["predictor"] = predictor and to_record(predictor, store)
    arrays = {saved.ABOUT: np.array(records.dumps(about)), **arrays}
    with zipfile.ZipFile(file, "w") as archive:  # `np.savez` would take a variable called `file` for its own argument.
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def _labels(axis: Axis) -> list[str]:
    return list(map(axis.name_at, range(axis.size)))


def _entries(results: Mapping[str, NamedArray]) -> Iterator[Sequence[Any]]:
    yield "name", "row", "column", "value"
    for name, result in results.items():
        axes = [_labels(axis) for axis in result.axes]
        names = [f"{name}[{member}]" for member in axes.pop(0)] if len(axes) == 3 else [name]
        places = itertools.product(names, *axes, *[[""]] * (2 - len(axes)))
        for place, value in zip(places, result.values.flat, strict=True):
            yield *place, value


def _table(name: str, result: NamedArray) -> Iterator[Sequence[Any]]:
    """Lay a result out in the form that is read back as data, in which row names stand under a blank."""
    if len(result.axes) == 3:
        raise CvxError(
            f"`{name}` is a family of matrices, so it is not one table",
            help=f"write all results to a file, or make an output of one matrix: `output first = {name}[1]`",
        )
    rows = result.axes[0].labels() if result.axes else None
    is_matrix = len(result.axes) == 2
    values = result.values if is_matrix else result.values.reshape(-1, 1)
    header = _labels(result.axes[1]) if is_matrix else [name]
    if rows is not None:
        yield "", *header
        yield from ((label, *cells) for label, cells in zip(rows, values, strict=True))
        return
    if not is_matrix or result.axes[1].names is not None:
        yield header
    yield from values


def write_csv(file: BinaryIO, rows: Iterable[Sequence[Any]]) -> None:
    text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
    try:
        csv.writer(text).writerows(map(_field, row) for row in rows)
    finally:
        text.detach()


def _field(cell: Any) -> str:
    if isinstance(cell, str):  # An apostrophe keeps a spreadsheet from running it as a formula.
        return f"'{cell}" if _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else cell
    if isinstance(cell, bool | np.bool_):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, complex) and cell == cell:  # In brackets, a minus sign starts no formula.
        return f"({float(cell.real) + 0.0!r}{float(cell.imag) + 0.0:+}j)"
    return "NA" if cell != cell else repr(float(cell) + 0.0)
