"""`cvxc check --explain` shows each part of a model with its shape, sign and curvature."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from cvxc.base.diagnostics import printable, shorten
from cvxc.classes.facts import Facts
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.printing.describe import describe
from cvxc.pipeline.compile import guarded
from cvxc.pipeline.diagnose import diagnose
from cvxc.pipeline.inputs import Inputs
from cvxc.syntax.recovery import parse_all

_WIDEST = 56  # With the three columns beside it, a part fits a terminal of 120.
_DEEPEST = 20  # Indenting goes no further, however long a chain of definitions is.


def explain(inputs: Inputs) -> list[dict[str, Any]]:
    """A record for the objective and each constraint. A loop that is unrolled shows its first turn."""
    with guarded():
        statements = parse_all(inputs.source, lambda error: None)
        analysis = diagnose(statements, inputs.data_for(statements), inputs.load)
        written, facts = analysis.written, Facts(analysis)
        found = [(written.objective.span, [written.objective.expression])] if written.objective else []
        for step in written.steps:
            first = [one for one in step.constraints if one.statement is step.constraints[0].statement]
            found.append((step.span, [x for one in first for x in one.members]))
        return [{"line": span.line, "text": span.text, "parts": list(_parts(roots, facts))} for span, roots in found]


def _parts(roots: Sequence[Expr], facts: Facts) -> Iterator[dict[str, Any]]:
    """Each comes before its own parts. What is affine is not taken apart, and plain numbers are left out."""
    seen, pending = set[Expr](), [(x, 0) for x in reversed(roots)]
    while pending:
        x, depth = pending.pop()
        if x in seen or (isinstance(x, Constant) and x.size == 1 and not x.name):
            continue
        seen.add(x)
        text = x.name or (x.span.text if x.span else describe(x))
        yield {"depth": depth, "text": text} | dict(zip(("shape", "sign", "curvature"), facts.words(x), strict=True))
        pending += [(arg, depth + 1) for arg in reversed(() if x.is_affine else x.args)]


def explanation_text(records: Sequence[dict[str, Any]]) -> str:
    def cells(part: dict[str, Any]) -> list[str]:
        text = shorten("  " * (1 + min(part["depth"], _DEEPEST)) + part["text"], _WIDEST)
        return [text, part["shape"], part["sign"], part["curvature"]]

    rows = [cells(part) for record in records for part in record["parts"]]
    widths, lines = [max(map(len, column)) for column in zip(*rows, strict=True)], []
    for record in records:
        lines.append(f"line {record['line']}: {shorten(record['text'], 2 * _WIDEST)}")
        lines += ["  ".join(map(str.ljust, cells(part), widths)).rstrip() for part in record["parts"]]
        lines.append("")
    return printable("\n".join(lines))
