"""This module writes a solve's results to the files that `--out` names."""

from __future__ import annotations

import csv
import io
import itertools
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, error_from, listing, printable
from cvxc.data.formats import saved
from cvxc.data.writing import replace_atomically
from cvxc.model.shapes import Axis
from cvxc.report import records
from cvxc.results.solve_result import SolveResult
from cvxc.results.values import NamedArray

_SUFFIXES = (".json", ".npz", ".csv")
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?", re.ASCII)


class Target(NamedTuple):
    path: Path
    name: str | None = None  # It picks the one result to write.


def parse_target(text: str) -> Target:
    """Read `FILE` or `NAME=FILE.csv`. What would fail the write is a ValueError now, and not after a long solve."""
    name, equals, file = text.partition("=")
    name = unicodedata.normalize("NFC", name.strip())
    is_named = bool(equals) and bool(re.fullmatch(r"[^\W\d]\w*|dual\(\w+\)", name))
    path, shown = Path(file.strip() if is_named else text), printable(text)
    if is_named and path.suffix.lower() != ".csv":
        raise ValueError(f"{shown}: one result is written as a table, so its file must end in .csv")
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
    return Target(path, name if is_named else None)


def write_results(solution: SolveResult, target: Target) -> None:
    suffix = target.path.suffix.lower()
    if suffix != ".json" and not solution.has_point:
        raise CvxError(f"{target.path} is not written: the status is {solution.status}, so there are no values")
    with replace_atomically(target.path) as file:
        if target.name is not None:
            if target.name in solution.skipped_duals:
                raise error_from(solution.skipped_duals[target.name])
            result = solution.reported.get(target.name) or solution.look_up(target.name)
            write_csv(file, _table(target.name, result))
        elif suffix == ".csv":
            write_csv(file, _entries(solution))
        elif suffix == ".npz":
            _write_npz(file, solution)
        else:
            file.write(records.dumps(_record(solution)).encode() + b"\n")


def _record(solution: SolveResult) -> dict[str, Any]:
    """Labels number the positions that have no name; read back as names, those would hide a swap of columns."""
    partial = {
        name: [None if axis.names is None else list(axis.names) for axis in result.axes]
        for name, result in solution.reported.items()
        if any(axis.names is not None and not all(axis.names) for axis in result.axes)
    }
    return records.solution_record(solution) | ({"partial_labels": partial} if partial else {})


def _write_npz(file: BinaryIO, solution: SolveResult) -> None:
    record = _record(solution)
    about = record | {kind: list(record[kind]) for kind in ("variables", "outputs", "duals")}
    arrays = {saved.ABOUT: np.array(records.dumps(about))}
    for name, result in solution.reported.items():
        arrays |= saved.to_arrays(name, result.values)
    with zipfile.ZipFile(file, "w") as archive:  # `np.savez` would take a variable called `file` for its own argument.
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def _labels(axis: Axis) -> list[str]:
    return list(map(axis.name_at, range(axis.size)))


def _entries(solution: SolveResult) -> Iterator[Sequence[Any]]:
    yield "name", "row", "column", "value"
    for name, result in solution.reported.items():
        axes = [_labels(axis) for axis in result.axes]
        names = [f"{name}[{member}]" for member in axes.pop(0)] if len(axes) == 3 else [name]
        places = itertools.product(names, *axes, *[[""]] * (2 - len(axes)))
        for place, value in zip(places, result.values.flat, strict=True):
            yield *place, value


def _table(name: str, result: NamedArray) -> Iterator[Sequence[Any]]:
    """Lay it out in the form that is read back as data, in which row names stand under a blank."""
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
    return "NA" if cell != cell else repr(float(cell) + 0.0)
