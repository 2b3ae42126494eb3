"""This module guards the readers against a file that is damaged, or that declares more than memory can hold."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

from cvxc.base import limits, memory
from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import Sparse

_ALWAYS_FITS = 2**27  # Below this many bytes, psutil is not worth its import.
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class DamagedFile(Exception):
    """The content does not follow its format. `streams.opened` words the error, and no other failure blames a file."""


def call_library(
    function: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """Call another library on a file's content, and blame the file if that fails. Never pass a function of cvxc's."""
    try:
        return function(*args, **kwargs)
    except (MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Parsers raise all kinds on a damaged file, Rust's panics among them.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise DamagedFile(cause) from error


def check_indices(matrix: Sparse) -> Sparse:
    """SciPy trusts a compressed matrix's indices, and a wrong one would crash it."""
    if hasattr(matrix, "check_format"):
        call_library(matrix.check_format, full_check=True)
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # SciPy skips this check if the last pointer is zero.
            raise DamagedFile("the pointers of a sparse matrix decrease")
    return matrix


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
