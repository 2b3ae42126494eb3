"""This layout pass stands between the lexer and the parser, and decides where each statement ends."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator

from lark import Token

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Edit, Source, Span

_ASCII = str.maketrans(
    {
        "≤": "<=",
        "≥": ">=",
        "⪰": ">>",
        "≽": ">>",
        "⪯": "<<",
        "≼": "<<",
        "≠": "!=",
        "−": "-",
        "×": "*",
        "’": "'",
        "ᵀ": ".'",
    }
)
OBJECTIVES = {"MINIMIZE", "MINIMISE", "MAXIMIZE", "MAXIMISE"}
_CAPITALISED_OR_NOT = {*map(str.lower, OBJECTIVES), *map(str.capitalize, OBJECTIVES)}
_STARTS_STATEMENT = OBJECTIVES | {
    "PARAMETER",
    "PARAMETERS",
    "VARIABLE",
    "VARIABLES",
    "OUTPUT",
    "FUNCTION",
    "SUBJECT_TO",
}
_GOES_ON = OBJECTIVES | {"SIGN", "TIMES", "POWER", "COMPARE", "AND", "OR", "EQUALS", "COMMA", "COLON", "LABEL"}
ENDS_VALUE = {"NAME", "NUMBER", "TEXT", "RPAR", "RSQB", "TRANSPOSE", "END"}
STARTS_VALUE = {"NAME", "NUMBER", "TEXT", "LPAR", "LSQB"}


class Word(Token):
    """A token in its plain spelling, with its place and the innermost bracket around it."""

    __slots__ = ("bracket", "span")
    span: Span
    bracket: Word | None

    @property
    def kind(self) -> str:
        """The token's type, with one name for the spellings of a keyword."""
        return self.value.upper() if self.value in _CAPITALISED_OR_NOT else self.type

    def retype(self, kind: str) -> Word:
        return word(kind, self.value, self.span, self.bracket)


def word(kind: str, text: str, span: Span, bracket: Word | None = None) -> Word:
    result = Word(kind, text)
    result.span, result.bracket = span, bracket
    return result


def statements(tokens: Iterable[Token], source: Source) -> Iterator[list[Word]]:
    """The words of each statement."""
    held: list[Word] = []
    for line, after_newline in _lines(tokens, source):
        continues = line[0].type in ("FOR", "IF") or (line[0].type == "SIGN" and not _compares(line))
        if held and not (after_newline and continues and held[0].type != "SUBJECT_TO"):
            yield held
            held = []
        held += line
    if held:
        yield held


def _compares(line: list[Word]) -> bool:
    return any(word.type == "COMPARE" and word.bracket is None for word in line)


def _lines(tokens: Iterable[Token], source: Source) -> Iterator[tuple[list[Word], bool]]:
    """Runs of words between separators, each with whether a line break, and not a `;`, comes before it."""
    line: list[Word] = []
    brackets: list[tuple[Word, bool]] = []  # The flag says whether it opens a matrix literal.
    after_newline = True
    for token in tokens:
        assert token.start_pos is not None and token.end_pos is not None
        kind = token.type
        if kind == "NEWLINE" and (brackets or (line and line[-1].kind in _GOES_ON)):
            continue
        span = Span(source, token.start_pos, token.end_pos)
        if token.value == "subject":  # The grammar knows it only as a part of `subject to`.
            hint = "write `subject to`, or choose another name"
            raise CvxError("`subject` is a reserved word", span, help=hint, fixes=[Edit("subject to", span)])
        current = word(kind, _plain(token), span, brackets[-1][0] if brackets else None)
        if brackets:
            if current.kind in _STARTS_STATEMENT and "\n" in _gap(line[-1], current):
                break
            if brackets[-1][1]:
                _refuse_blank_as_separator(line[-1], current)
        elif kind in ("NEWLINE", "SEMICOLON", "SUBJECT_TO"):
            if line:
                yield line, after_newline
            if kind == "SUBJECT_TO":
                yield [current], False
            line, after_newline = [], kind == "NEWLINE"
            continue
        elif kind == "COLON" and len(line) == 1 and line[0].type == "NAME":
            line[0] = line[0].retype("LABEL")
            continue
        elif kind == "END":
            current = current.retype("CLOSE")
        if kind in ("LPAR", "LSQB"):
            brackets.append((current, kind == "LSQB" and not (line and line[-1].type in ENDS_VALUE)))
            limits.NESTING.check(len(brackets), span)
        elif kind in ("RPAR", "RSQB"):
            _close(brackets, current)
        line.append(current)
    if brackets:
        opening = brackets[-1][0]
        raise CvxError(f"this `{opening}` is never closed", opening.span)
    if line:
        yield line, after_newline


def _plain(token: Token) -> str:
    text: str = token.value
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text) if token.type in ("NAME", "TEXT") else text.translate(_ASCII)


def _close(brackets: list[tuple[Word, bool]], closing: Word) -> None:
    if not brackets:
        raise CvxError(f"this `{closing}` closes no bracket", closing.span)
    opening, _ = brackets.pop()
    if f"{opening}{closing}" not in ("()", "[]"):
        raise CvxError(f"this `{opening}` is closed by a `{closing}`", opening.span, others=[(closing.span, "here")])


def _gap(before: Word, after: Word) -> str:
    return before.span.source.text[before.span.end : after.span.start]


def _refuse_blank_as_separator(before: Word, current: Word) -> None:
    """In MATLAB a blank or a line break separates the entries of a matrix. Here `[1 -2]` would quietly be -1."""
    if before.type not in ENDS_VALUE or not (gap := _gap(before, current)):
        return
    text = current.span.source.text
    signed = current.type == "SIGN" and not text[current.span.end : current.span.end + 1].isspace()
    if not (signed or current.type in STARTS_VALUE):
        return
    if "\n" in gap:
        raise CvxError("a line break does not start a new row", current.span, help="end the row before it with `;`")
    simple = before.type in ("NAME", "NUMBER") and current.type != "LPAR"
    following = re.split(r"[\s\];,]", text[current.span.start :], maxsplit=1)[0]
    if simple and "(" not in following and "[" not in following:
        first, second = str(before), following
    else:
        first, second = "a", "-b"
    hint = f"write `[{first}, {second}]` for two entries"
    pair = before.span._replace(end=current.span.start + len(following))
    fixes = [Edit(f"{before.span.raw}, {following}", pair)]
    if signed:
        hint += f", or `[{first} {second[0]} {second[1:]}]` for one"
        fixes.append(Edit(f"{before.span.raw} {following[0]} {following[1:]}", pair))
    raise CvxError("entries of a matrix are separated by commas, not blanks", current.span, help=hint, fixes=fixes)
