"""A diagnostic is the record of an error or a warning at a place in a model's text, and `CvxError` raises one."""

from __future__ import annotations

import bisect
import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_QUOTED_WIDTH = 120  # A longer source line would wrap in a terminal, and its carets would point at nothing.
E = TypeVar("E", bound="CvxError")


@dataclass(frozen=True, eq=False)
class Source:
    """A model's text, its name in messages, and the folder in which `load` looks."""

    text: str
    name: str = "<text>"
    folder: str = ""  # As a `Path`, it could not be unpickled on another kind of system.

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return bisect.bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    @property
    def raw(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def text(self) -> str:
        """The text on one line, without comments."""
        return " ".join(re.sub(r'("[^"\n]*")|#.*', r"\1", self.raw).split())

    @property
    def brief(self) -> str:
        return shorten(self.text)

    def to(self, last: Span) -> Span:
        return Span(self.source, self.start, last.end)

    def holds(self, other: Span) -> bool:
        return self.source is other.source and self.start <= other.start and other.end <= self.end

    def find(self, word: str) -> Span:
        """The first place of the word in this span, or the whole span if the word is spelt otherwise there."""
        at = self.source.text.find(word, self.start, self.end)
        return self if at < 0 else Span(self.source, at, at + len(word))


class Edit(NamedTuple):
    """A change to a model's text that may mend a diagnostic. The editor tries it, and offers it as a quick fix.

    A `text` replaces the span as it is. A `formula` replaces the expression or statement there, in brackets if need be;
    in it, `{whole}` stands for the old text, and `{0}`, `{1}` and so on for the operands. A `line above` goes before
    the statement. Code that knows no places leaves the span to `locate`.
    """

    text: str
    span: Span | None = None
    kind: Literal["text", "formula", "line above"] = "text"


def formulas(*texts: str, span: Span | None = None) -> list[Edit]:
    return [Edit(text, span, "formula") for text in texts]


def placed(fixes: Sequence[Edit], span: Span | None) -> list[Edit]:
    """The edits, with this span for each that has none."""
    return [one._replace(span=one.span or span) for one in fixes]


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning. `note` stands under its span, and `others` remark on other spans.

    `help` tells a reader what to change, and `fixes` are alternative edits that make such a change.
    """

    message: str
    span: Span | None = None
    note: str = ""
    others: Sequence[tuple[Span, str]] = ()
    help: str = ""
    severity: Literal["error", "warning"] = "error"
    fixes: Sequence[Edit] = field(default=(), compare=False)

    @property
    def summary(self) -> str:
        """The diagnostic on one line, as warnings are shown."""
        text = f"{self.message}; {self.help}" if self.help else self.message
        return f"line {self.span.line}: {text}" if self.span else text

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.message}"]
        if self.span:
            lines += _picture(self.span, self.note, self.others)
        if self.help:
            lines.append(f"help: {self.help}")
        return printable("\n".join(lines))


def warning(message: str, span: Span | None = None, help: str = "", fixes: Sequence[Edit] = ()) -> Diagnostic:
    return Diagnostic(message, span, help=help, severity="warning", fixes=fixes)


class CvxError(Exception):
    """An error in a model or its data. `str()` gives the whole diagnostic."""

    def __init__(
        self,
        message: str,
        span: Span | None = None,
        *,
        note: str = "",
        others: Sequence[tuple[Span, str]] = (),
        help: str = "",
        fixes: Sequence[Edit] = (),
    ) -> None:
        super().__init__(message)
        self._diagnostic = Diagnostic(message, span, note, others, help, fixes=fixes)

    @property
    def line(self) -> int | None:
        return self._diagnostic.span.line if self._diagnostic.span else None

    @property
    def column(self) -> int | None:
        return self._diagnostic.span.column if self._diagnostic.span else None

    def __str__(self) -> str:
        return str(self._diagnostic)

    def __reduce__(self) -> tuple[Any, ...]:
        return CvxError, (self._diagnostic.message,), self.__dict__


# These are functions, not methods, since every member of `CvxError` is a promise to users.


def diagnostic_of(error: CvxError) -> Diagnostic:
    return error._diagnostic


def error_from(diagnostic: Diagnostic) -> CvxError:
    error = CvxError(diagnostic.message)
    error._diagnostic = replace(diagnostic, severity="error")
    return error


Report = Callable[[Diagnostic], None]  # Where a stage sends its errors. If it returns, the stage goes on.


def raise_error(diagnostic: Diagnostic) -> NoReturn:
    raise error_from(diagnostic) from None


def locate(error: E, span: Span | None) -> E:
    """Give the error and each of its edits a place, unless a deeper stage already did."""
    found = error._diagnostic
    error._diagnostic = replace(found, span=found.span or span, fixes=placed(found.fixes, span))
    return error


def _picture(span: Span, note: str, others: Sequence[tuple[Span, str]]) -> list[str]:
    """The source line, with carets under `span` and dashes under one other part that stands to its right."""
    start = span.start - span.column + 1
    line = span.source.text[start:].partition("\n")[0].replace("\t", " ")
    skipped = max(0, span.column - 1 - _QUOTED_WIDTH // 2) if len(line) > _QUOTED_WIDTH else 0
    shown = line[skipped : skipped + _QUOTED_WIDTH]
    lead, tail = "..." * (skipped > 0), "..." * (len(line) > skipped + _QUOTED_WIDTH)

    def cells(position: int) -> int:
        return len(lead) + _width(printable(shown[: position - start - skipped]))

    indent = " " * cells(span.start)
    marks = indent + "^" * max(1, cells(span.end) - cells(span.start))
    beside = [pair for pair in others if span.end <= pair[0].start < start + skipped + len(shown)]
    if beside and beside[0][0].source is span.source:
        other, remark = beside[0]
        marks = marks.ljust(cells(other.start)) + "-" * max(1, cells(other.end) - cells(other.start))
        below = [f"{marks} {remark}", indent + note]
    else:
        below = [f"{marks} {note}"]
    margin = " " * len(str(span.line))
    return [
        f"{margin}--> {span.source.name}:{span.line}:{span.column}",
        f"{margin} |",
        f"{span.line} | {lead}{shown}{tail}".rstrip(),
        *(f"{margin} | {text}".rstrip() for text in below),
    ]


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shorten(text: str, width: int = 70) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def listing(items: Iterable[str], conjunction: str = "and", most: int = 8) -> str:
    """Items as a sentence lists them: a, b and c."""
    words = [shorten(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return "".join(words) if len(words) < 2 else f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def counted(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name that is most like this one, or nothing if none is near."""
    folded = {candidate.casefold(): candidate for candidate in known if candidate != name}
    return next((folded[one] for one in difflib.get_close_matches(name[:100].casefold(), folded, n=1)), "")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    return f"did you mean `{meant}`?" if (meant := nearest(name, known)) else ""


def respelling(name: str, known: Iterable[str], span: Span) -> list[Edit]:
    """The edit that `did_you_mean` describes, for the name's first place in the span."""
    return [Edit(meant, span.find(name))] if (meant := nearest(name, known)) else []
