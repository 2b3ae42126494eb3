"""The LaTeX of the corner cases, of every function with a template, and of some shipped problems."""

import textwrap

import pytest
from support import PROBLEMS
from typeset import EXPRESSIONS, MODELS, expressions, latex_of, template_calls

import cvxc


def beside_sources(sources):
    rows = (latex_of(source).split(" & ", 1)[1].removesuffix("\\end{aligned}\n") for source in sources)
    return "\n".join(f"% {source}\n{row}" for source, row in zip(sources, rows, strict=True))


@pytest.mark.parametrize("topic", EXPRESSIONS)
def test_expressions(topic, golden):
    golden(f"latex/{topic}.tex", beside_sources(expressions(topic)))


def test_templates(golden):
    golden("latex/templates.tex", beside_sources(template_calls()))


def test_models(golden):
    shown = (textwrap.indent(textwrap.dedent(text).strip(), "% ") + "\n" + latex_of(text) for text in MODELS.values())
    golden("latex/models.tex", "\n".join(shown))


def test_problems(golden, monkeypatch):
    monkeypatch.chdir(PROBLEMS)
    names = "lasso", "design_d_socp", "model_predictive_control", "portfolio_few_holdings", "cox_regression"
    problems = {name: cvxc.compile(f"{name}.cvx", plain=True) for name in names}
    shown = (f"% {name}\n{one.latex()}% its reduction\n{one.latex(reduction=True)}" for name, one in problems.items())
    golden("latex/problems.tex", "\n".join(shown))
