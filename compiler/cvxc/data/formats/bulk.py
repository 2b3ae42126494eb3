"""This module reads a stretch of a large text table by column, with pandas, if it is like the rows before it.

Whatever is irregular in a stretch sends it back to be split into rows, so the rules and their messages have one home.
"""

from __future__ import annotations

import io
import os
import re
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cvxc.base.extras import install_hint
from cvxc.data.cells import GAP_MARKS, LARGEST_EXACT, MISSING, could_be_thousands, plain_number
from cvxc.data.grid import Block, CellGrid, Row
from cvxc.data.options import LoadOptions

_MOST_THREADS = 4  # The checks around each call of pandas hold the GIL, so more would only wait.
_CODE = re.compile(r"0\d+|\d{16,}")
_SAMPLE = 20  # The last rows that were split show what the next ones should be like.


class Plan(NamedTuple):
    separator: str
    width: int
    text: set[int]  # The columns that stay text.
    margins: set[int]  # The columns that have been blank all along, and must stay so.
    decimal: str
    foreign: str  # The marks that no number has had so far, and that could change the decimal mark.
    missing: frozenset[str]
    whole: set[int]  # These columns have held only digits, so they may be codes.


def is_available(grid: CellGrid) -> bool:
    if find_spec("pandas") is None:
        grid.notes.append(f"pandas would read it many times faster: {install_hint('frames')}")
        return False
    return True


def make_plan(grid: CellGrid, rows: list[Row], options: LoadOptions, earlier: Plan | None) -> Plan | None:
    """Plan from the `rows` of the latest chunk that was split."""
    sample = [row.cells for row in rows if any(row.cells)][-_SAMPLE:]
    if len(sample) < _SAMPLE or len(set(map(len, sample))) > 1:
        return earlier
    # A mark that was never seen in a row sends its chunk back, and so reaches the report.
    missing = (earlier.missing if earlier else MISSING) | {
        one for row in rows for one in GAP_MARKS.intersection(row.cells)
    }
    missing |= {mark for mark in options.missing or () if isinstance(mark, str)}
    columns = [set(cells) - missing for cells in zip(*sample, strict=True)]
    decimal, foreign = _decimal_mark(columns, grid.separator, options)
    text = {
        at
        for at, cells in enumerate(columns)
        if not cells or any(plain_number(cell, decimal) is None or set(cell) & set(foreign) for cell in cells)
    }
    whole = {at for at, cells in enumerate(columns) if all(map(str.isdecimal, cells))}
    text |= (
        set(range(len(columns))) if options.text else _codes(rows, whole) | (earlier.text if earlier else set()) & whole
    )
    full = [row.cells for row in grid.rows if len(row.cells) == len(columns) and sum(map(bool, row.cells[:3])) > 1]
    margins = {at for at in text if not any(cells[at] for cells in full[1:] + sample)} if full else set()
    first = next(at for at in range(len(columns)) if at not in margins)
    if any(row.is_quoted or not any(row.cells[first : first + 1]) for row in grid.rows[:-1] if any(row.cells)):
        text.add(first)  # The first column may hold row names, which are text even if they look like numbers.
    margins = {at for at in margins if (at < first or at > max(set(range(len(columns))) - margins)) and not full[0][at]}
    return Plan(grid.separator or "\x1f", len(columns), text, margins, decimal, foreign, missing, whole - text)


def _codes(rows: list[Row], whole: set[int]) -> set[int]:
    """The columns whose digits would not come back from a float."""
    full = [row.cells for row in rows if len(row.cells) > max(whole, default=0)]
    return {at for at in whole if any(_CODE.fullmatch(cells[at]) for cells in full)}


def _leading_zeros(text: str, separator: str) -> int:
    """NumPy counts them ten times as fast as a pattern does."""
    marks = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
    zeros = np.flatnonzero((marks[:-1] == ord("0")) & (marks[1:] - np.uint8(ord("0")) < 10))
    return int(np.isin(marks[zeros - 1], list(f'{separator}\n\t "'.encode())).sum())


def _decimal_mark(columns: list[set[str]], separator: str | None, options: LoadOptions) -> tuple[str, str]:
    """Return the decimal mark, and the marks that the rules would have to weigh."""

    def is_shown(mark: str) -> bool:
        marked = (cell for cells in columns for cell in cells if mark in cell and not could_be_thousands(cell))
        return any(plain_number(cell, mark) is not None for cell in marked)

    if options.decimal == "," or (not options.decimal and separator != "," and is_shown(",")):
        return ",", "."
    return ".", "." if separator == ";" and not options.decimal and not is_shown(".") else ""


def read_blocks(chunk: str, plan: Plan, first_line: int) -> list[Block]:
    """Return no block unless the whole chunk is regular. pandas lets go of the GIL, so its parts are read at once."""
    if "#" in chunk and re.search(r"^[ \t]*#", chunk, re.MULTILINE):
        return []
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    cuts = sorted({0, *(chunk.find("\n", len(chunk) * at // threads) + 1 for at in range(1, threads)), len(chunk)})
    with ThreadPoolExecutor(threads) as pool:
        parts = list(pool.map(lambda cut: _read_part(chunk[cut[0] : cut[1]], plan), pairwise(cuts)))
    blocks = []
    for part in parts:
        if part is None:
            return []
        blocks.append(part._replace(first_line=first_line))
        first_line += len(part.numbers)
    return blocks


def _read_part(chunk: str, plan: Plan) -> Block | None:
    try:
        frame = _read_frame(chunk, plan)
    except (ValueError, OverflowError):
        return None
    if frame.shape != (chunk.count("\n"), plan.width):
        return None
    text = {at: list(map(str.strip, frame[at].tolist())) for at in plan.text}
    numbers = np.full(frame.shape, np.nan)
    numeric = [at for at in range(plan.width) if at not in text]
    numbers[:, numeric if text else slice(None)] = (frame[numeric] if text else frame).to_numpy(float)
    block = Block(0, numbers, text)
    return block if _is_regular(block, chunk, plan) else None


def _read_frame(chunk: str, plan: Plan) -> Any:
    import pandas as pd

    numeric = [at for at in range(plan.width) if at not in plan.text]
    is_exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)  # Before, the last digit could be wrong.
    return pd.read_csv(
        io.BytesIO(chunk.encode()),
        engine="c",
        sep=r"\s+" if plan.separator == " " else plan.separator,
        header=None,
        dtype=dict.fromkeys(numeric, float) | dict.fromkeys(plan.text, object),
        na_values={at: list(plan.missing) for at in numeric},
        keep_default_na=False,
        skipinitialspace=True,
        decimal=plan.decimal,
        **({} if is_exact else {"float_precision": "round_trip"}),
    )


def _is_regular(block: Block, chunk: str, plan: Plan) -> bool:
    """pandas pads a short row, and keeps an empty one, without a word."""

    def count_outside_text(mark: str) -> int:
        return chunk.count(mark) - sum("".join(cells).count(mark) for cells in block.text.values())

    if any(any(block.text[at]) for at in plan.margins) or any(map(count_outside_text, plan.foreign)):
        return False
    if plan.whole:
        in_text = sum(_leading_zeros("\n".join(cells), plan.separator) for cells in block.text.values())
        if _leading_zeros(chunk, plan.separator) > in_text or (block.numbers[:, [*plan.whole]] >= LARGEST_EXACT).any():
            return False
    last = plan.width - 1
    if all(block.text[last]) if last in block.text else not np.isnan(block.numbers[:, last]).any():
        return True
    if plan.separator == " " or count_outside_text(plan.separator) != len(block.numbers) * last:
        return False
    could_be_empty = np.isnan(block.numbers).all(axis=1).any()
    return not (could_be_empty and re.search(rf'^[{re.escape(plan.separator)}" \t]*\n', chunk, re.MULTILINE))
