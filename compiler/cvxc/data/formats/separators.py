"""This module finds what separates the cells of a text table, from its first lines."""

from __future__ import annotations

import itertools
import re
from collections import Counter

from cvxc.data.cells import GAP_MARKS, MISSING, NUMBER, is_word, looks_numeric

_SAMPLE_LINES, _SAMPLE_WIDTH = 30, 2000  # So many rows and cells show which separator leaves numbers whole.
_QUOTED = re.compile(r'"[^"]*"')
_QUOTED_CELL = re.compile(r'(?<![^\n\t;,])"(?:[^"]|"")*+"')
_COMMENT = re.compile(r"\s*(?:#|%+\s)")


def find_separator(head: list[str], *, is_tsv: bool) -> str:
    """Choose a tab, a semicolon, a comma, a bar or a blank; or nothing, for a single column with decimal commas."""
    filled = [line.rstrip("\n") for line in head if line.strip()]
    lines = [line for line in filled if not _COMMENT.match(line)]
    lines = lines if len(lines) > 1 else filled[-len(lines) - 1 :]
    tables = {mark: cells for mark in "\t;,|" if (cells := _split_evenly(lines, mark))}
    if is_tsv and "\t" in tables:
        return "\t"
    between_tabs = (cell.strip() for line in lines if "\t" in line for cell in line.split("\t"))
    if any(map(_holds_numbers, between_tabs)) and len(_split_evenly(lines, " ")) >= max(2, len(tables.get("\t", ()))):
        return " "
    if tables.keys() - {","}:
        # A wrong separator cuts through numbers and joins others, so it leaves fewer of them whole.
        best = max(tables, key=lambda mark: _share_of_numbers(tables[mark]))
        if best != "|" or _share_of_numbers(tables[best]):
            return best
    text = _QUOTED_CELL.sub("text", "\n".join(lines[:_SAMPLE_LINES]))
    if ";" in text or "\t" in text:
        fits = {mark: _ragged_fit(text.split("\n"), mark) for mark in "\t;,"}
        if fits[best := max(fits, key=fits.__getitem__)]:
            return best
    if _is_spaced(lines):
        return " "
    names = list(
        itertools.takewhile(lambda line: "," not in _QUOTED.sub("", line) and is_word(line.strip('" ')), lines)
    )
    values = [line.strip('" ') for line in lines[len(names) :]]
    return "" if names and values and all(_is_value(cell) for cell in values) else ","


def _split(line: str, mark: str) -> list[str]:
    """Split the line roughly: a quoted cell keeps no more than whether it is a number."""
    line = _QUOTED.sub(lambda quoted: "0" if looks_numeric(quoted[0][1:-1]) else '"text"', line)
    return line.split() if mark == " " else [cell.strip() for cell in line.split(mark)]


def _split_evenly(lines: list[str], mark: str) -> list[list[str]]:
    """Return the rows that the mark makes, if they are equally long from the first line or from a header on."""
    rows = [_split(line, mark) for line in lines]
    length = Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0
    if length < 2:
        return []
    even = [at for at, row in enumerate(rows) if len(row) == length]
    end = even[-1] + 1
    start = next(at for k, at in enumerate(even) if len(even) - k == end - at)
    is_headed = not start or sum(map(is_word, rows[start])) > length / 2
    has_only_notes_below = not any(row and looks_numeric(row[0]) for row in rows[end:])
    return rows[start:end] if is_headed and has_only_notes_below and end - start >= min(2, len(rows)) else []


def _ragged_fit(lines: list[str], mark: str) -> float:
    """Where no mark splits evenly, score one by its commonest row length and by the cells that it leaves whole."""
    rows = [cells for line in lines if len(cells := line.split(mark)) > 1]
    if 2 * len(rows) < len(lines):
        return 0
    # A row may end in one mark too many.
    lengths = Counter(length for row in rows for length in {len(row), len(row) - (not row[-1])})
    cells = [cell for row in rows for cell in row[:_SAMPLE_WIDTH]]
    whole = sum(_is_number(cell) or not re.search(r"[;\t]|,(?! )", cell) for cell in cells)
    return max(count * (1 - 1 / length) for length, count in lengths.items()) * whole / len(cells)


def _share_of_numbers(rows: list[list[str]]) -> float:
    cells = [cell for row in rows[1:_SAMPLE_LINES] or rows for cell in row[:_SAMPLE_WIDTH] if cell]
    return sum(map(looks_numeric, cells)) / max(len(cells), 1)


def _is_value(cell: str) -> bool:
    return cell in MISSING or cell in GAP_MARKS or _is_number(cell)


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.replace(",", ".", 1))) and not cell.endswith(",")


def _holds_numbers(cell: str) -> bool:
    return " " in cell and all(map(_is_value, cell.split())) and not looks_numeric(cell)


def _is_spaced(lines: list[str]) -> bool:
    """Tell whether most lines hold several numbers or quoted names, or a fraction, with only blanks between them."""
    rows = [_QUOTED.sub('""', line).split() for line in lines]

    def is_row(parts: list[str]) -> bool:
        if any(re.search("[,;]", part) and not _is_number(part) for part in parts):
            return False
        has_fraction = len(parts) > 1 and "." in parts[-1] and _is_number(parts[-1]) and is_even
        return has_fraction or sum(part == '""' or part in MISSING or looks_numeric(part) for part in parts) > 1

    is_even = bool(_split_evenly(lines, " "))
    table = list(itertools.dropwhile(lambda parts: not is_row(parts), rows))
    is_table = len(table) > 1 or 2 * len(table) >= len(rows)
    return is_table and 2 * sum(map(is_row, table)) > len(table) and not (_split_evenly(lines, ",") and not is_even)
