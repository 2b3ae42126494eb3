"""This module reads one sheet of a workbook, from Excel or OpenDocument, as rows of cells."""

from __future__ import annotations

import datetime
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, BinaryIO
from xml.etree import ElementTree

from cvxc.base.diagnostics import CvxError, listing
from cvxc.data.cells import looks_numeric
from cvxc.data.grid import CellGrid, Row
from cvxc.data.guards import DamagedFile, call_library, require_entries, require_room
from cvxc.data.options import LoadOptions

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,9})(\d{1,18})["'][^<>]*(?<!/)>""")
# A gap is a cell of the type "e", or one whose formula has no value after it. A saved "" has the type "str".
_GAP = re.compile(
    rb"""<(?:\w+:)?c\s(?:[^<>]*\bt=["']e["'][^<>]*>|(?![^<>]*\bt=["']str["'])[^<>]*>\s*"""
    rb"""<(?:\w+:)?f\b(?:[^<>]*/>|[^<>]*>[^<]*<[^<>]*>)\s*(?!\s|<(?:\w+:)?v>[^<]))"""
)
_XLS = b"\xd0\xcf\x11\xe0"
Places = list[tuple[int, int]]
_BYTES_FOR_A_CELL = 150  # Each cell is held by the reader, as a Python value, and as a string.
_MEMORY_FOR_A_BYTE = 5  # The unpacked XML is held whole, beside the cells that are found in it.


def read_grid(stream: BinaryIO, file: str, options: LoadOptions) -> CellGrid:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    gaps = _inspect_archive(stream, file) if call_library(zipfile.is_zipfile, stream) else None
    stream.seek(0)
    if stream.read(len(_XLS)) == _XLS:
        gaps = _errors_in_xls(stream)
    stream.seek(0)
    book = call_library(CalamineWorkbook.from_filelike, stream)

    def grid_of(name: str) -> CellGrid:
        return _grid(call_library(book.get_sheet_by_name, name), None if gaps is None else gaps.get(name, []), file)

    if options.sheet is not None:
        grids = {(name := _choose_sheet(book.sheet_names, options.sheet, file)): grid_of(name)}
    else:
        shown = [
            one.name
            for one in book.sheets_metadata
            if one.typ == SheetTypeEnum.WorkSheet and one.visible == SheetVisibleEnum.Visible
        ]
        grids = {name: grid_of(name) for name in shown}
        filled = {name: grid for name, grid in grids.items() if any(any(row.cells) for row in grid.rows)}
        grids = {name: grid for name, grid in filled.items() if not _is_notes(grid)} or filled
    if not grids:
        raise CvxError(f"{file} is empty: no visible sheet holds data")
    name, grid = next(iter(grids.items()))
    if len(grids) > 1:
        sheets = listing(f'"{one}"' for one in grids)
        raise CvxError(f"{file} has data on the sheets {sheets}", help=f'choose one: `load("FILE", sheet="{name}")`')
    if len(book.sheet_names) > 1:
        grid.notes.append(f'sheet "{name}"')
    grid.rows = [row for row in grid.rows if row.number > (options.skip or 0)]
    return grid


def _errors_in_xls(stream: BinaryIO) -> dict[str, Places]:
    """The reader of values leaves an error blank, and a row of them would pass for an empty one."""
    import xlrd

    stream.seek(0)
    book = call_library(xlrd.open_workbook, file_contents=stream.read(), logfile=io.StringIO(), ragged_rows=True)
    return {
        sheet.name: [
            (i, j)
            for i in range(sheet.nrows)
            for j, kind in enumerate(sheet.row_types(i))
            if kind == xlrd.XL_CELL_ERROR
        ]
        for sheet in book.sheets()
    }


def _inspect_archive(stream: BinaryIO, file: str) -> dict[str, Places] | None:
    """Check the sizes. For an .xlsx, find each sheet's errors and unsaved formulas, which the reader leaves blank."""
    with call_library(zipfile.ZipFile, stream) as archive:
        require_room(file, _MEMORY_FOR_A_BYTE * sum(member.file_size for member in archive.infolist()))
        members = {_last_parts(member, count): member for member in archive.namelist() for count in (1, 2)}

        def read(name: str) -> bytes:
            return call_library(archive.read, members.get(name, name))

        if "content.xml" in members:
            _require_repeats(read("content.xml"), file)
        if "workbook.xml" not in members:
            return None
        links, book = (call_library(ElementTree.fromstring, read(one)) for one in ("workbook.xml.rels", "workbook.xml"))
        targets = {link.get("Id"): _last_parts(link.get("Target", ""), 2) for link in links}
        gaps = {}
        for sheet in book.iterfind(".//{*}sheet"):
            parts = [targets.get(link) for key, link in sheet.items() if key.endswith("}id")]
            if len(parts) != 1 or "name" not in sheet.attrib:
                raise DamagedFile("a sheet lacks its name, or the link to its cells")
            content = read(parts[0]) if parts[0] in members else b""
            _require_extent(content, file)
            cells = (_FILLED_CELL.match(found[0]) for found in _GAP.finditer(content))
            gaps[sheet.attrib["name"]] = [(int(cell[2]) - 1, _column_number(cell[1]) - 1) for cell in cells if cell]
        return gaps


def _last_parts(path: str, count: int) -> str:
    """A chart sheet and a worksheet may both be sheet1.xml, in their own folders."""
    return "/".join(path.split("/")[-count:])


def _require_extent(sheet: bytes, file: str) -> None:
    """The reader fills the whole rectangle around a sheet's cells, so one stray cell can take all memory."""
    if cells := _FILLED_CELL.findall(sheet):
        rows = [int(digits) for digits in {digits for _, digits in cells}]
        columns = [_column_number(letters) for letters in {letters for letters, _ in cells}]
        require_entries(file, (max(rows) - min(rows) + 1, max(columns) - min(columns) + 1), _BYTES_FOR_A_CELL)


def _require_repeats(content: bytes, file: str) -> None:
    """OpenDocument writes equal rows and cells once, with a count, so a few bytes can stand for any rectangle."""

    def ends(parts: list[bytes], axis: bytes) -> Iterator[tuple[bytes, int]]:
        counts = (re.match(rb"""[^>]*number-%b-repeated=["']0*(\d{1,18})""" % axis, part) for part in parts)
        places = accumulate(int(count[1]) if count else 1 for count in counts)
        return ((part, end) for part, end in zip(parts, places, strict=True) if b"value-type" in part)

    for sheet in re.split(rb"<\w+:table\s", content)[1:]:
        if rows := list(ends(re.split(rb"<\w+:table-row\b", sheet)[1:], b"rows")):
            cells = (cell for row, _ in rows for cell in ends(re.split(rb"<\w+:table-cell", row)[1:], b"columns"))
            require_entries(file, (rows[-1][1], max((end for _, end in cells), default=0)), _BYTES_FOR_A_CELL)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters)))


def _choose_sheet(names: list[str], sheet: str | int, file: str) -> str:
    if isinstance(sheet, str):
        found = [name for name in names if name.casefold() == sheet.casefold()]
    else:
        found = [name for at, name in enumerate(names, 1) if at == sheet]
    if not found:
        asked, known = f'"{sheet}"' if isinstance(sheet, str) else sheet, listing(f'"{name}"' for name in names)
        raise CvxError(f"{file} has no sheet {asked}", help=f"its sheets, counted from 1, are {known}")
    return found[0]


def _grid(sheet: Any, gaps: Places | None, file: str) -> CellGrid:
    top, left = sheet.start or (0, 0)
    table = [list(map(_text, cells)) for cells in call_library(sheet.to_python)] if sheet.start else []
    if gaps is None:  # The reader's rectangle ends at cells that hold something, so a blank edge is one of errors.
        gaps = [(top + i, left) for i in {0, len(table) - 1} if table and not any(table[i])]
    if table and gaps:
        places = [(top, left), (top + len(table) - 1, left + len(table[0]) - 1), *gaps]
        (first, *_, last), (start, *_, end) = (sorted(along) for along in zip(*places, strict=True))
        whole = [[""] * (end - start + 1) for _ in range(first, last + 1)]
        for i, cells in enumerate(table, top - first):
            whole[i][left - start : left - start + len(cells)] = cells
        for i, j in gaps:
            whole[i - first][j - start] = whole[i - first][j - start] or "NaN"
        table, top, left = whole, first, start
    return CellGrid(file, [Row(number, cells) for number, cells in enumerate(table, top + 1)], skipped_columns=left)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return unicodedata.normalize("NFC", str(cell)).strip()


def _is_notes(grid: CellGrid) -> bool:
    return not any(looks_numeric(cell) for row in grid.rows for cell in row.cells)
