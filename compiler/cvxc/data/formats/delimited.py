"""This module splits a table in text into rows of cells, and hands the plain stretches of a large one to `bulk`."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import Any, BinaryIO, TextIO

from cvxc.base.diagnostics import CvxError
from cvxc.base.terminal import track_reading
from cvxc.data.formats import bulk
from cvxc.data.formats.separators import find_separator
from cvxc.data.grid import CellGrid, Row
from cvxc.data.guards import require_entries, require_room
from cvxc.data.options import LoadOptions
from cvxc.data.streams import decoded, size_of

_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)  # Excel reads this first line.
_HEAD_ROWS, _HEAD_CHARACTERS = 30, 2**14  # The head has at least this much below its comments.
_TAIL_LINES = 30  # Notes and totals stand among so many last lines.
_LARGE = 2**20  # A file of fewer bytes is split into rows sooner than pandas is imported.
_CHUNKS = 16  # A call of pandas has a cost for each column, and holds several copies of its chunk.
_MEMORY_FOR_A_BYTE = 12  # Each cell of a row is a Python string, which has some 50 bytes of overhead.
_MEMORY_FOR_A_LINE = 200  # Each row is a tuple and a list, even if it is empty.


def read_grid(stream: BinaryIO, file: str, options: LoadOptions, *, is_tsv: bool) -> CellGrid:
    size = size_of(stream)
    text, notes = decoded(stream, file)
    done = sum(1 for _ in islice(text, options.skip or 0))
    head, separator = _head(text), options.sep
    _require_text("".join(head), file)
    if head and (declared := _DECLARED.fullmatch(head[0])):
        head, separator, done = head[1:], separator or declared[1], done + 1
    grid = CellGrid(file, [], separator or find_separator(head, is_tsv=is_tsv), notes)
    grid.is_aligned = grid.separator == " " and _is_aligned(head)
    in_bulk = size > _LARGE and bulk.is_available(grid)
    require_room(file, 0 if in_bulk else _MEMORY_FOR_A_BYTE * size)
    plan, unclosed, tail = None, "", _TAIL_LINES + 2 * (options.footer or 0)
    with track_reading(file, size) as advance:
        for chunk, is_last in chain([("".join(head), False)], _chunks(text, max(_LARGE, size // _CHUNKS), tail)):
            _require_text(chunk, file)
            chunk, unclosed = unclosed + unicodedata.normalize("NFC", chunk), ""
            if plan and not is_last and (blocks := bulk.read_blocks(chunk, plan, done + 1)):
                grid.blocks += blocks
                done += sum(len(block.numbers) for block in blocks)
                require_entries(file, [done * plan.width])
            else:
                require_room(file, _MEMORY_FOR_A_BYTE * len(chunk) + _MEMORY_FOR_A_LINE * chunk.count("\n"))
                lines, before = io.StringIO(chunk).readlines(), len(grid.rows)
                whole = _add_rows(grid, lines, done, is_last=is_last)
                done, unclosed = done + whole, "".join(lines[whole:])
                plan = bulk.make_plan(grid, grid.rows[before:], options, plan) if in_bulk and not is_last else None
            advance(stream.tell())
    return grid


def _require_text(text: str, file: str) -> None:
    if "\0" in text:
        raise CvxError(f"{file} is not a text file: it holds zero bytes", help="save it as CSV, in UTF-8")


def _is_aligned(head: list[str]) -> bool:
    """Tell whether cells are padded, and a gap runs down between them through all the lines."""
    lines = [line.rstrip() for line in head[:_HEAD_ROWS] if line.strip()]
    profile = "".join("x" if "".join(marks).strip() else " " for marks in zip_longest(*lines, fillvalue=" "))
    return " " in profile.strip() and any("  " in line for line in lines)


def _head(text: TextIO) -> list[str]:
    lines, rows, characters = [], 0, 0
    for line in islice(text, _LARGE):
        lines.append(line)
        if line.strip() and line[0] not in "#%":
            rows, characters = rows + 1, characters + len(line)
        if rows >= _HEAD_ROWS and characters >= _HEAD_CHARACTERS:
            break
    return lines


def _chunks(text: TextIO, size: int, tail: int) -> Iterator[tuple[str, bool]]:
    """Yield whole lines, about `size` characters at a time, and say which chunk is last. The last has `tail` lines."""
    chunk = text.read(size) + text.readline()
    while following := text.read(size) + text.readline():
        if len(following) < size:
            chunk += following
        else:
            yield chunk, False
            chunk = following
    body, *last = chunk.rsplit("\n", tail)
    if len(last) == tail:
        yield body + "\n", False
        chunk = "\n".join(last)
    yield chunk, True


def _add_rows(grid: CellGrid, lines: list[str], above: int, *, is_last: bool) -> int:
    """Return how many lines made whole rows. The others begin a quoted cell that the next chunk may close."""
    done = 0

    def fed() -> Iterator[str]:
        for at, line in enumerate(lines):
            if at == done and line.startswith(("# ", "##")) and not _splits(line, grid):
                line = line.replace('"', "'")  # A comment may hold any quotation marks.
            yield line.replace("\t", " ").strip() if grid.separator == " " else line

    reader = _reader(fed(), grid)
    try:
        for cells in reader:
            is_gap = cells == [""] and '"' in lines[done]  # pandas writes "" for a gap in a single column.
            stripped = ["NA"] if is_gap else list(map(str.strip, cells))
            grid.rows.append(Row(above + done + 1, stripped, lines[done].lstrip(" ").startswith('"')))
            done = reader.line_num
    except csv.Error as error:
        if is_last or "end of data" not in str(error):
            raise CvxError(
                f"{grid.place(above + done + 1)}: the row cannot be split into cells: {error}",
                help="look for a quotation mark that is not closed, or text after a closing one",
            ) from None
    return done


def _reader(lines: Iterator[str], grid: CellGrid) -> Any:
    return csv.reader(lines, delimiter=grid.separator or "\0", skipinitialspace=True, strict=True)


def _splits(line: str, grid: CellGrid) -> bool:
    try:
        return bool(next(_reader(iter([line]), grid)))
    except csv.Error:
        return False
