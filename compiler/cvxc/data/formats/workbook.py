"""This module reads one sheet of an Excel workbook (.xlsx) as rows of cells."""

from __future__ import annotations

import datetime
import re
import unicodedata
import zipfile
from typing import Any, BinaryIO

from cvxc.base.diagnostics import CvxError, listing
from cvxc.data.cells import looks_numeric
from cvxc.data.layout import CellGrid, Row
from cvxc.data.sizes import require_entries, require_room

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,9})(\d{1,18})["'][^<>]*(?<!/)>""")
_BYTES_FOR_A_CELL = 150  # Each cell is held by the reader, as a Python value, and as a string.
_MEMORY_FOR_A_BYTE = 5  # The unpacked XML is held whole, beside the cells that are found in it.


def read_grid(stream: BinaryIO, file: str, sheet: str | int | None) -> CellGrid:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _require_extent(stream, file)
    stream.seek(0)
    book = CalamineWorkbook.from_filelike(stream)
    if sheet is not None:
        grids = {(name := _choose_sheet(book.sheet_names, sheet, file)): _grid(book.get_sheet_by_name(name), file)}
    else:
        shown = [
            one.name
            for one in book.sheets_metadata
            if one.typ == SheetTypeEnum.WorkSheet and one.visible == SheetVisibleEnum.Visible
        ]
        grids = {name: _grid(book.get_sheet_by_name(name), file) for name in shown}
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
    return grid


def _require_extent(stream: BinaryIO, file: str) -> None:
    """The reader fills the whole rectangle around a sheet's cells, so one stray cell can take all memory."""
    with zipfile.ZipFile(stream) as archive:
        require_room(file, _MEMORY_FOR_A_BYTE * sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if "sheet" in member.lower() and (cells := _FILLED_CELL.findall(archive.read(member))):
                rows = [int(digits) for digits in {digits for _, digits in cells}]
                columns = [_column_number(letters) for letters in {letters for letters, _ in cells}]
                extent = max(rows) - min(rows) + 1, max(columns) - min(columns) + 1
                require_entries(file, extent, _BYTES_FOR_A_CELL)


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


def _grid(sheet: Any, file: str) -> CellGrid:
    top, left = sheet.start or (0, 0)
    rows = [Row(number, list(map(_text, cells))) for number, cells in enumerate(sheet.to_python(), top + 1)]
    if sheet.width == 1:  # An error cell comes back blank, and at either end it would pass for a margin.
        for row in (*rows[:1], *rows[-1:]):
            row.cells[0] = row.cells[0] or "NA"
    return CellGrid(file, rows, skipped_columns=left)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return unicodedata.normalize("NFC", str(cell)).strip()


def _is_notes(grid: CellGrid) -> bool:
    return not any(looks_numeric(cell) for row in grid.rows for cell in row.cells)
