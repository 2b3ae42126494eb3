"""This module writes a file whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cvxc.base.diagnostics import CvxError


@contextmanager
def replace_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` when the block ends. If the block fails, `path` is untouched."""
    target = Path(os.path.realpath(path))  # A link keeps pointing at the result.
    draft = target.parent / f".cvxc-{os.urandom(8).hex()}.part"
    try:
        if target.exists() and not target.is_file():
            raise CvxError(f"cannot write {path}: it is {'a directory' if target.is_dir() else 'not a regular file'}")
        if target.exists() and not os.access(target, os.W_OK):
            raise CvxError(f"cannot write {path}: it is read-only")
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise CvxError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
