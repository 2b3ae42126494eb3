"""Parsing goes on after a syntax error, at the next line that looks like the start of a statement."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator

from cvxc.base.diagnostics import CvxError, Diagnostic, Report, Source, Span, diagnostic_of
from cvxc.syntax import tree
from cvxc.syntax.parse import parse
from cvxc.syntax.tree import Node

_MOST_ERRORS = 100  # With more, the text is no model, and each error costs another pass over it.
_NO_CODE = re.compile(r'["“”][^"“”\n]*["“”]|#.*')
_KEYWORD = re.compile(r"(parameters?|variables?|[mM](in|ax)imi[sz]e|[sS]ubject|output|function)\b|s\.t\.")
_NAMING = re.compile(r"\w+\s*(=(?!=)|:\s)")
_GOES_ON = re.compile(r"[])*/^<>=≤≥,;.]|(for|if)\b|[-+−](?!.*[<>=≤≥])")
_IS_UNFINISHED = re.compile(r"([-+−*/^@×<>=≤≥,:([]|\b(and|or|[mM](in|ax)imi[sz]e))$")
_BLOCK = re.compile(r"function\b[^=]*$")


def parse_all(source: Source, report: Report) -> list[Node]:
    """Each statement with a syntax error is reported, and becomes `Broken`."""
    found, errors, starts = list[Node](), 0, [0]
    pending = [(0, len(source.text))]
    while pending:
        start, stop = pending.pop()
        try:
            found += parse(source, start, stop)
        except CvxError as caught:
            error = diagnostic_of(caught)
            if error.span is None or errors == _MOST_ERRORS:
                report(error)
                return [*found, _broken(Span(source, start, len(source.text)), error)]
            starts = starts if starts[1:] else [0, *_statement_starts(source), len(source.text) + 1]
            after = bisect_right(starts, min(error.span.start, stop - 1))
            if (first := starts[after - 1]) > start:  # The fault may be that the statement before is unfinished.
                pending += [(first, stop), (start, first)]
                continue
            report(error)
            found.append(_broken(Span(source, start, last := min(starts[after], stop)), error))
            pending, errors = [*pending, (last, stop)], errors + 1
    return found


def code_of(text: str) -> str:
    """The text with its comments blanked, and with zeros for what is in quotes."""
    return _NO_CODE.sub(lambda match: (" " if match[0][0] == "#" else "0") * len(match[0]), text)


def _statement_starts(source: Source) -> Iterator[int]:
    """A function counts as one statement, up to its `end`."""
    indent, depth, before, in_function = 0, 0, "", False
    for start, line in zip(source.line_starts, code_of(source.text).split("\n"), strict=True):
        if not (code := line.strip()):
            continue
        blanks = len(line) - len(line.lstrip())
        is_inside = _IS_UNFINISHED.search(before[-9:]) or (depth > 0 and (blanks > indent or before.endswith(";")))
        is_new = _KEYWORD.match(code) or (_NAMING.match(code) and blanks <= indent)
        if not in_function and (is_new or not (is_inside or _GOES_ON.match(code))):
            yield start
            indent, depth = blanks, 0
        in_function = (in_function or bool(_BLOCK.match(code))) and not re.search(r"(^|;)\s*end$", code)
        depth, before = depth + sum(map(code.count, "([")) - sum(map(code.count, ")]")), code


def _broken(span: Span, error: Diagnostic) -> tree.Broken:
    code = code_of(span.raw)
    words = [
        tree.Name(Span(span.source, span.start + match.start(), span.start + match.end()), (), match[0])
        for match in re.finditer(r"[^\W\dᵀ¹²³⁰⁴-⁹ⁿ][^\Wᵀ¹²³⁰⁴-⁹ⁿ]*", code)
    ]
    return tree.Broken(span._replace(end=span.start + len(code.rstrip())), tuple(words), error)
