"""This module reads the sparse format of SDPA: minimise c'x, with Σ xₖFₖ − F₀ semidefinite."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from cvxc.exchange.lines import Line, Lines
from cvxc.exchange.problem import Cone, ConicProblem, Entries, mirrored

_PUNCTUATION = str.maketrans(",(){}", "     ")


def read_sdpa(text: Iterable[str], file: str) -> ConicProblem:
    integers: list[Line] = []
    lines, entries = Lines(_without_comments(text, file, integers), file), Entries()
    count = lines.whole(_words(lines, 1, "the number of variables")[0], "the number of variables", 1)
    lines.reserve(count)
    blocks = lines.whole(_words(lines, 1, "the number of blocks")[0], "the number of blocks", 1)
    sizes = [lines.whole(word, "a block's size", -np.inf) for word in _words(lines, blocks, "the sizes of the blocks")]
    if 0 in sizes:
        raise lines.error("a block's size must not be 0")
    # A negative size is that of a diagonal block.
    cones = [Cone("L+", -size) if size < 0 else Cone("PSD", size**2) for size in sizes]
    lines.reserve(sum(cone.size for cone in cones), max(sizes))
    entries.add(-1, np.arange(count), lines.numbers(_words(lines, count, "the costs"), "a cost"))

    found = lines.coordinates(("matrix", "block", "row", "column"))
    if not len(found.values):
        raise lines.error("the file ends here, before the entries of its matrices")
    lines.require_within(found, {"matrix": count + 1}, 0)
    lines.require_within(found, {"block": blocks}, 1, skip=1)
    matrix, block, i, j = found.indices - 1
    sides, starts = np.array(sizes)[block], np.cumsum([0, *(cone.size for cone in cones)])[block]
    lines.require_within(found, dict.fromkeys(("row", "column"), abs(sides)), 1, skip=2)
    lines.refuse(found, (sides < 0) & (i != j), "this block is diagonal, but the entry is not")
    lines.require_distinct(found, is_symmetric=True)
    rows, copied = mirrored(starts, sides.clip(min=0), i, j)
    entries.add(rows, matrix[copied], np.where(matrix < 0, -found.values, found.values)[copied])
    if wrong := next((line for line in integers if not 1 <= int(line[1]) <= count), None):
        raise lines.error(f"the integer variable is out of range: it must be from 1 to {count}", wrong)
    return replace(entries.problem(False, count, [], cones), integers=[int(text) - 1 for _, text in integers])


def _without_comments(text: Iterable[str], file: str, integers: list[Line]) -> Iterator[Line]:
    """SCIP-SDP's sections stand in what would otherwise be comments. The lines of its integers are set aside."""
    is_listing = False
    for number, line in enumerate(map(str.strip, text), 1):
        word = line.replace(" ", "").strip("*").upper() if line.startswith("*") else ""
        if word == "RANK1":
            raise Lines((), file).error("a constraint on a matrix's rank is not convex", (number, line))
        if is_listing and (listed := re.match(r"\*\s*(-?\d{1,18})\b", line)):
            integers.append((number, listed[1]))
        is_listing = is_listing or word == "INTEGER"
        if not line.startswith('"') and (plain := line.partition("*")[0].translate(_PUNCTUATION).strip()):
            yield number, plain


def _words(lines: Lines, count: int, what: str) -> list[str]:
    """So many words, which may run over several lines. A remark may follow them, as in `3 = mDIM`, but no number."""
    words: list[str] = []
    while len(words) < count:
        words += lines.text(what).replace("=", " = ").split()
    if len(words) > count and words[count].lstrip("+-.")[:1].isdigit():
        raise lines.error(f"expected {what}" + f", {count:,} numbers" * (count > 1))
    return words[:count]
