"""This module shows a problem or a solution as HTML, for notebooks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from cvxc.base.diagnostics import printable
from cvxc.pipeline.compile import Compiled
from cvxc.report.display import excerpt, number, readings, skip_notes, title
from cvxc.results.solve_result import SolveResult

if TYPE_CHECKING:
    from cvxc.sweep.result import SweepResult

_MOST_LINES, _MOST_CHARACTERS = 60, 6000  # A generated model may be megabytes long, and a notebook stores it all.
# Notebooks typeset whatever lies between two dollar signs, unless it is in one of these classes.
_BOX = '<div class="cvxc tex2jax_ignore mathjax_ignore">{}</div>'


def solution_html(solution: SolveResult) -> str:
    summary = f"<b>{_text(str(solution.status))}</b>"
    if solution.compiled.checked.model.objective and not np.isnan(solution.objective):
        summary += f", objective {solution.objective:.8g}"
    parts = [f"<p>{summary}</p>"]
    if solution.explanation:
        parts.append(f"<pre>{_text(solution.explanation)}</pre>")
    results = solution.reported
    scalars = [[name, number(result.values.item())] for name, result in results.items() if not result.axes]
    tables = [_table(title(name, result), *excerpt(result)) for name, result in results.items() if result.axes]
    if scalars:
        tables.append(_table("", None, scalars))
    parts.append(f'<div style="display:flex;flex-wrap:wrap;gap:0 2em;align-items:flex-start">{"".join(tables)}</div>')
    return _BOX.format(
        "".join(parts) + _remarks(solution.compiled, [*solution.warnings, *skip_notes(solution.skipped_duals)])
    )


def sweep_html(sweep: SweepResult) -> str:
    columns, best = sweep.tabulate(), sweep.best_point
    rows = [["best" * (at == best), *map(number, row)] for at, row in enumerate(zip(*columns.values(), strict=True))]
    shown = [row for at, row in enumerate(rows) if at < _MOST_LINES or at == best]
    caption = f"{len(shown)} of {len(rows):,} points" * (len(shown) < len(rows))
    return _BOX.format(_table(caption, list(columns), shown) + _remarks(sweep.compiled, sweep.warnings))


def problem_html(compiled: Compiled, *, folds_source: bool = False) -> str:
    source = compiled.inputs.source.text.strip().expandtabs(4)
    shown = "\n".join(source[:_MOST_CHARACTERS].split("\n")[:_MOST_LINES])
    listing = "<pre>" + _text(shown + "\n..." * (shown != source)) + "</pre>"
    if folds_source:
        listing = f"<details><summary>source</summary>{listing}</details>"
    variables = [
        [one.name, "{} matrices, each {}×{}".format(*one.family) if one.family else str(one.shape)]
        for one in compiled.checked.variables
    ]
    table = _table("variables", None, variables[:_MOST_LINES]) if variables else ""
    return _BOX.format(listing + table + _remarks(compiled, compiled.checked.warnings))


def _text(text: str) -> str:
    return escape(printable(text))


def _remarks(compiled: Compiled, warnings: Iterable[str]) -> str:
    lines = [*(f"warning: {warning}" for warning in warnings), *readings(compiled)]
    return f"<p><small>{'<br>'.join(map(_text, lines))}</small></p>" if lines else ""


def _table(caption: str, header: Sequence[str] | None, rows: Sequence[Sequence[str]]) -> str:
    def cells(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{_text(text)}</{tag}>" for text in texts)

    top = f'<caption style="caption-side:top;white-space:nowrap">{_text(caption)}</caption>' if caption else ""
    head = "" if header is None else f"<thead><tr>{cells('th', ['', *header])}</tr></thead>"
    body = "".join(f"<tr>{cells('th', row[:1])}{cells('td', row[1:])}</tr>" for row in rows)
    return f"<table>{top}{head}<tbody>{body}</tbody></table>"
