"""This module splits delimited text (.csv, .tsv, .txt, .dat) into rows of cells."""

from __future__ import annotations

import csv
import io
import itertools
import re
import unicodedata

from cvxc.base.diagnostics import CvxError
from cvxc.data.cells import MISSING, NUMBER, is_word, looks_numeric
from cvxc.data.layout import CellGrid, Row

_HEAD_LINES, _HEAD_WIDTH = 30, 2000  # The sniffer is slow, so it sees only this much of the file.
_QUOTED = re.compile(r'"[^"]*"')


def read_grid(text: str, file: str) -> CellGrid:
    if "\0" in text:
        raise CvxError(f"{file} is not a text file: it holds zero bytes", help="save it as CSV, in UTF-8")
    lines = io.StringIO(unicodedata.normalize("NFC", text), newline=None).readlines()
    separator = _separator([line.rstrip("\n") for line in itertools.islice(filter(str.strip, lines), _HEAD_LINES)])
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
        first = next(filter(None, lines))
        if first.startswith("#") and all(map(is_word, first[1:].split())):  # `np.savetxt` marks its header so.
            lines[lines.index(first)] = first[1:].lstrip()
    reader = csv.reader(lines, delimiter=separator or "\0", skipinitialspace=True, strict=True)
    rows, done = [], 0
    try:
        for cells in reader:
            # This is how pandas writes a missing value in a single column.
            is_gap = cells == [""] and '"' in lines[done]
            rows.append(Row(done + 1, ["NA"] if is_gap else list(map(str.strip, cells)), lines[done].startswith('"')))
            done = reader.line_num
    except csv.Error as error:
        raise CvxError(
            f"{file}, line {done + 1}: the row cannot be split into cells: {error}",
            help="look for a quotation mark that is not closed, or text after a closing one",
        ) from None
    return CellGrid(file, rows, separator)


def _separator(head: list[str]) -> str:
    """Choose a comma, a semicolon, a tab or a blank; or nothing, for a single column with decimal commas."""
    sample = "\n".join(line[:_HEAD_WIDTH] for line in head)
    if ";" in sample or "\t" in sample:
        from clevercsv import Sniffer

        dialect = Sniffer().sniff(sample, delimiters=[",", ";", "\t"])
        if dialect and dialect.delimiter:
            return str(dialect.delimiter)
    if _is_spaced(head):
        return " "
    names = list(itertools.takewhile(lambda line: "," not in _QUOTED.sub("", line) and is_word(line.strip('" ')), head))
    values = [line.strip('" ') for line in head[len(names) :]]
    return "" if names and values and all(cell in MISSING or _is_number(cell) for cell in values) else ","


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.replace(",", ".", 1))) and not cell.endswith(",")


def _is_spaced(head: list[str]) -> bool:
    """Tell whether most lines hold several numbers or quoted names, with only blanks between them."""
    lines = [re.findall(r"[^ \t]+", _QUOTED.sub('""', line)) for line in head]
    if any(re.search("[,;]", part) and not _is_number(part) for parts in lines for part in parts):
        return False
    several = [sum(part == '""' or part in MISSING or looks_numeric(part) for part in parts) > 1 for parts in lines]
    return 2 * sum(several) >= max(1, len(several))
