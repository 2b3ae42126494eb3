"""This module chooses a data file's reader by its suffix, and picks the value that was asked for."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, TypeAlias

from cvxc.base.diagnostics import CvxError, did_you_mean, listing, shorten
from cvxc.data import layout
from cvxc.data.formats import delimited, json_data, libsvm, matlab, matrix_market, npy, parquet, workbook
from cvxc.data.formats.saved import Saved
from cvxc.data.options import LoadOptions, offer
from cvxc.data.streams import COMPRESSED, decoded, opened, suffix_of
from cvxc.data.table import Table, with_missing

Content: TypeAlias = Table | dict[str, Table]
_TEXT = (".csv", ".tsv", ".txt", ".dat", ".data", ".tab", ".prn", ".asc", ".train", ".test")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LIBSVM = (".libsvm", ".svm", ".svmlight")
_SELF_DESCRIBING: dict[str, Callable[[BinaryIO, str], Content]] = {
    ".npy": npy.read_npy,
    ".npz": npy.read_npz,
    ".mtx": matrix_market.read_mtx,
    ".mat": matlab.read_mat,
    ".json": json_data.read_json,
}
MANY_NAMES = (".npz", ".mat", ".json", *_LIBSVM)
SUFFIXES = (*_TEXT, *_WORKBOOKS, ".parquet", *_SELF_DESCRIBING, *_LIBSVM, *COMPRESSED)
_FOR_ANY_FILE = ("missing", "name")
_FOR_TABLES = (*_FOR_ANY_FILE, "header", "skip", "footer", "decimal", "text")
_NO_OPTIONS = LoadOptions()


def locate(folder: str, written: str) -> Path:
    """Find a path that a user typed, who may have meant ~ for home, or have parted folders by \\ on Windows."""
    path = Path(folder, written)
    return path if os.path.exists(path) else Path(folder, os.path.expanduser(written.replace("\\", "/")))


def read_text(path: Path) -> str:
    with opened(path) as stream:
        return decoded(stream, str(path))[0].read()


def read_one(path: Path, name: str | None = None, options: LoadOptions = _NO_OPTIONS) -> Table:
    """Read the one value in a file or, from a file of many names, the one called `name`."""
    table = _choose(read(path, options), options.name or name, path)
    return with_missing(table, options.missing) if options.missing else table


def _choose(content: Content, name: str | None, path: Path) -> Table:
    if isinstance(content, Table):
        return content
    if name is not None and name in content:
        return content[name]
    only, table = next(iter(content.items()))
    if len(content) == 1 and not (name and table.saved_as):
        return replace(table, notes=[*table.notes, f"its only array, `{shorten(only)}`"])
    known, pick = listing(f"`{one}`" for one in content), offer(f'name="{shorten(only)}"')
    if name is None:
        hint = f"choose one with {pick}; on the command line, a bare file supplies every name in it"
        raise CvxError(f"{path} holds several values, {known}", help=hint)
    hint = did_you_mean(name, content) or f"it holds {known}; for another name, write {pick}"
    raise CvxError(f"{path} holds no `{name}`", help=hint)


def read(path: Path, options: LoadOptions = _NO_OPTIONS) -> Content:
    """Read a file's one value, or all of its named ones."""
    suffix, file = suffix_of(path), str(path)
    with opened(path) as stream:
        if suffix in _WORKBOOKS:
            options.require_only((*_FOR_TABLES, "sheet"), file, "a workbook")
            return layout.make_table(workbook.read_grid(stream, file, options), options)
        if suffix == ".parquet":
            options.require_only((*_FOR_ANY_FILE, "text"), file, "a .parquet file")
            return parquet.read_parquet(stream, file, options)
        if suffix in _SELF_DESCRIBING:
            options.require_only(_FOR_ANY_FILE, file, f"a {suffix} file")
            content = _SELF_DESCRIBING[suffix](stream, file)
        else:
            content = _read_text_file(stream, file, suffix, options)
    if isinstance(content, Table):
        return content
    if isinstance(content, Saved) and content:
        return content
    if not content:
        raise CvxError(f"{file} holds no values")
    return {unicodedata.normalize("NFC", name): table for name, table in content.items()}


def _read_text_file(stream: BinaryIO, file: str, suffix: str, options: LoadOptions) -> Content:
    if suffix in _LIBSVM or (options.sep is None and libsvm.could_hold(stream)):
        options.require_only(_FOR_ANY_FILE, file, "in LIBSVM's format")
        return libsvm.read_libsvm(stream, file)
    if suffix and suffix not in _TEXT and options.sep is None:
        usual = listing((".csv", ".xlsx", ".ods", ".parquet", *_SELF_DESCRIBING), "or", most=len(SUFFIXES))
        hint = f"save it as {usual}; if it is a table in text, give its separator: " + offer('sep=","')
        raise CvxError(f"cannot read {file}: its suffix is not that of a known kind of data file", help=hint)
    options.require_only((*_FOR_TABLES, "sep"), file, "not a workbook")
    return layout.make_table(delimited.read_grid(stream, file, options, is_tsv=suffix == ".tsv"), options)
