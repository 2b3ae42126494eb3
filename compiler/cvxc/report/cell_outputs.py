"""A notebook gets a model's mathematics as an output of its own, since not all front ends typeset inside HTML."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module

from cvxc.base.diagnostics import CvxError
from cvxc.pipeline.compile import Compiled
from cvxc.report.html import problem_html
from cvxc.report.latex.layout import compiled_latex

Output = dict[str, str]  # The same content in each of several media types.
_MOST_LATEX = 5000  # MathJax refuses to expand a macro in a formula of over 5 KB.
_MOST_SOURCE = 100_000  # Typesetting a longer text would take seconds, only to find it too long.


def model_outputs(compiled: Compiled, summary: str) -> list[Output]:
    """The mathematics, or nothing if the model is too long or holds only outputs."""
    if len(compiled.inputs.source.text) > _MOST_SOURCE:
        return []
    try:
        latex = compiled_latex(compiled)
    except CvxError:
        return []
    return [{"text/latex": f"$$\n{latex}$$", "text/plain": summary}] if len(latex) <= _MOST_LATEX else []


def problem_outputs(compiled: Compiled, summary: str) -> list[Output]:
    if typeset := model_outputs(compiled, summary):
        return [*typeset, {"text/html": problem_html(compiled, folds_source=True)}]
    return [{"text/html": problem_html(compiled), "text/plain": summary}]


def publish(outputs: Iterable[Output]) -> None:
    for output in outputs:
        import_module("IPython.display").display(output, raw=True)
