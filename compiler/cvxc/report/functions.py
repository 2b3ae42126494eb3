"""This module makes the reference of built-in functions from their registry."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Iterator
from functools import partial

from cvxc.atoms import BUILTINS, SECTIONS
from cvxc.base.diagnostics import Source
from cvxc.classes.facts import Facts
from cvxc.model.atom import Builtin
from cvxc.model.nodes.expression import Expr
from cvxc.model.terms import WithoutConeForm
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.inputs import Inputs
from cvxc.results.evaluate import evaluate_constant
from cvxc.semantics.operations.elsewhere import unknown_function
from cvxc.semantics.scope.parameters import from_table
from cvxc.syntax import tree
from cvxc.syntax.parse import parse_expression


def _sections() -> Iterator[tuple[str, list[Builtin]]]:
    for module, title in SECTIONS.items():
        yield title, [one for one in BUILTINS.values() if one.source.__module__ == module.__name__]


def _meaning(function: Builtin) -> str:
    return " ".join((inspect.getdoc(function.source) or "").split())


def _lacks_rule(function: Builtin) -> bool:
    return isinstance(function.source, type) and issubclass(function.source, WithoutConeForm)


def _example(function: Builtin, sample: str) -> Compiled | None:
    """Compile the sample with a variable for its first argument, bounded from the side that is convex."""
    if (
        function.source.__module__.startswith(("cvxc.atoms.data.", "cvxc.atoms.complex"))
        or function.selects
        or _lacks_rule(function)
    ):
        return None
    call = parse_expression(Source(sample))
    assert isinstance(call, tree.Call)
    first = call.children[0].span
    shape = from_table(evaluate_constant(Source(first.text))).shape
    sizes = (
        ""
        if shape.is_scalar
        else f"({shape.rows.size})"
        if shape.cols.size == 1
        else f"({shape.rows.size}, {shape.cols.size})"
    )
    attribute = " symmetric" if function.operands[0].name == "matrix" and shape.rows.size == shape.cols.size > 1 else ""
    use = f"variable x{sizes}{attribute}\nf = {sample[: first.start]}x{sample[first.end :]}"
    checked = Compiled(Inputs(Source(use), {})).checked
    value = checked.symbols["f"].value
    assert isinstance(value, Expr)
    curvature = Facts(checked).attributes(value).curvature
    written = use.replace("f = ", "") + (" == 1", " <= 1", " >= 1")[curvature % 3]
    return Compiled(Inputs(Source(written), {}, plain=True))


def _facts(function: Builtin) -> tuple[str, str]:
    """Find its curvature and its own rule, over all its samples."""
    if _lacks_rule(function):
        return vars(function.source)["curvature"].word, ""
    examples = [example for sample in function.samples if (example := _example(function, sample))]
    members = [next(example.checked.model.constraints()).members[0] for example in examples]
    curvatures = dict.fromkeys(
        Facts(one.checked).attributes(x).curvature.word for one, x in zip(examples, members, strict=True)
    )
    rules = dict.fromkeys(
        " ".join((rule.__doc__ or "").split())
        for member in members
        if not member.is_linear and (rule := getattr(member, "rule", None))
    )
    return " or ".join(curvatures), " ".join(rules)


def list_functions() -> str:
    lines = []
    for title, functions in _sections():
        lines += ["", title]
        for function in functions:
            lines.append(f"  {function.signature}")
            lines += textwrap.wrap(_meaning(function), 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join([*lines[1:], "", "`cvxc functions NAME` shows a function's rule and its reduction."])


def paragraphs(name: str) -> list[str]:
    """Give a function's meaning, settings, curvature and rule, and an example."""
    function = BUILTINS[name]
    curvature, rule = _facts(function)
    found = [_meaning(function), *(f"`{name}` is {one.requirement()}." for name, one in function.settings.items())]
    found += [f"Curvature: {curvature}."] * bool(curvature) + [f"Rule: {rule}"] * bool(rule)
    return [*found, f"Example: {function.samples[0]}"]


def describe_function(name: str) -> str:
    if name not in BUILTINS:
        raise unknown_function(name)
    function = BUILTINS[name]
    indented = partial(textwrap.fill, width=100, initial_indent="  ", subsequent_indent="  ")
    lines = [function.signature, *map(indented, paragraphs(name))]
    if _facts(function)[1] and (example := _example(function, function.samples[0])):
        lines += ["", "The model", "", textwrap.indent(example.inputs.source.text, "    "), "", "reduces to", ""]
        lines.append(textwrap.indent(example.reduction().rstrip(), "    "))
    return "\n".join(lines)


def markdown_tables() -> str:
    """Write the body of docs/functions.md."""
    lines = []
    for title, functions in _sections():
        rows = [[_code(one.signature), _text(_meaning(one)), _code(one.samples[0])] for one in functions]
        header, facts = ["Function", "Meaning", "Example"], [_facts(one) for one in functions]
        if any(rule for _, rule in facts):
            header += ["Curvature", "Rule"]
            rows = [[*row, *map(_text, pair)] for row, pair in zip(rows, facts, strict=True)]
        lines += [f"## {title}", "", f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
        lines += [f"| {' | '.join(row)} |" for row in rows]
        lines.append("")
    return "\n".join(lines)


def _code(text: str) -> str:
    return f"`{text}`"


def _text(text: str) -> str:
    return text.replace("|", "\\|").replace("*", "\\*")
