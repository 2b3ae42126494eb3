"""This module opens files: to read, unpacked and as text if need be, or to write whole or not at all."""

from __future__ import annotations

import importlib
import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, shorten
from cvxc.data.guards import DamagedFile, call_library, require_room

COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_USUAL_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "windows-1252")
_CHUNK = 2**20
_MEMORY_FOR_A_BYTE = 5  # The bytes are held beside their text, in which a character takes up to four.


def suffix_of(path: Path) -> str:
    """The suffix that tells the format, which for a compressed file is the one before the last."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in COMPRESSED else suffix


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Open the file, and name it in the error if it cannot be read. A bug in the caller's block passes through."""
    try:
        if path.is_dir():
            raise CvxError(f"cannot read {path}: it is a directory")
        stream = path.open("rb")
    except (OSError, ValueError) as error:
        raise CvxError(f"cannot read {shorten(str(path), 300)}: {getattr(error, 'strerror', error)}") from None
    try:
        with stream, _unpacked(stream, path) as content:
            if not size_of(content):
                raise CvxError(f"{path} is empty")
            yield content
    except OSError as error:
        raise CvxError(f"cannot read {path}: {error.strerror or error}") from None
    except MemoryError:
        raise CvxError(f"reading {path} needs more than the limit of this machine's free memory") from None
    except DamagedFile as error:
        kind = f"a {path.suffix.lower()} file" if path.suffix else "text"
        raise CvxError(f"cannot read {path}: it is damaged, or not {kind} ({shorten(str(error), 150)})") from error


@contextmanager
def _unpacked(stream: BinaryIO, path: Path) -> Iterator[BinaryIO]:
    """Every reader goes over its file more than once, so a compressed file or a pipe is first copied out."""
    library = COMPRESSED.get(path.suffix.lower())
    if not library and stream.seekable():
        yield stream
        return
    from tempfile import TemporaryFile

    source = importlib.import_module(library).open(stream) if library else stream
    with TemporaryFile() as copy:
        while chunk := call_library(source.read, _CHUNK):
            if copy.tell() + len(chunk) > limits.UNPACKED.most:
                raise CvxError(
                    f"{path} unpacks to more than the limit of {limits.UNPACKED.most:,} {limits.UNPACKED.what}",
                    help="if you trust the file, unpack it yourself",
                )
            copy.write(chunk)
        yield copy


def size_of(stream: BinaryIO) -> int:
    """Count the bytes, and go back to the start."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    return size


class _TextView(io.TextIOWrapper):
    def __del__(self) -> None:
        """Whoever opened the stream closes it, so dropping this is no leak to warn of."""


def decoded(stream: BinaryIO, file: str) -> tuple[TextIO, list[str]]:
    """Return the text as a stream, with a note of its encoding unless that is Unicode."""
    encoding = "utf-8"
    if not all(map(bytes.isascii, iter(partial(stream.read, _CHUNK), b""))):  # ASCII need not be held whole.
        require_room(file, _MEMORY_FOR_A_BYTE * size_of(stream))
        encoding = _encoding_of(stream.read())
    stream.seek(0)
    return _TextView(stream, encoding, errors="replace"), [] if "utf" in encoding else [f"encoded as {encoding}"]


def _encoding_of(content: bytes) -> str:
    """Beside every other encoding, a short text in Windows-1252 is often misread, so the usual ones go first."""
    import chardet

    detect = partial(chardet.detect, content, max_bytes=len(content), no_match_encoding=None)
    return (detect(include_encodings=_USUAL_ENCODINGS)["encoding"] or detect()["encoding"] or "windows-1252").lower()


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
