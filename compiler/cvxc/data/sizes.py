"""This module checks the size that a file declares, before anything is allocated."""

from __future__ import annotations

import math
from collections.abc import Sequence

from cvxc.base import limits, memory
from cvxc.base.diagnostics import CvxError

_ALWAYS_FITS = 2**27  # Below this many bytes, psutil is not worth its import.


def require_room(file: str, needed: float) -> None:
    """The system may end a process that runs out of memory without a word, and so may a compiled reader."""
    if needed > _ALWAYS_FITS and needed > (free := memory.available()):
        raise CvxError(
            f"reading {file} takes about {memory.gigabytes(needed)}, "
            f"over the limit of this machine's free memory, {memory.gigabytes(free)}"
        )


def require_entries(file: str, shape: Sequence[int], bytes_each: int = 16) -> None:
    entries = math.prod(map(int, shape))
    limits.ENTRIES.check(max([entries, *shape]), subject=file)
    require_room(file, entries * bytes_each)


def require_sides(file: str, shape: Sequence[int]) -> None:
    """A sparse matrix takes memory for each row and each column."""
    require_entries(file, [max(shape)])
