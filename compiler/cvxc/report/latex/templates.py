r"""A built-in function may have a template, such as `\lVert #1 \rVert_{#2}`, which its arguments fill.

The holes count the operands and then the settings. An argument gets brackets where it needs them, unless its hole
stands alone between delimiters, braces or commas. Delimiters grow with the arguments, so a template has no `\left`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from cvxc.model.atom import Builtin
from cvxc.report.latex.formula import Formula, Level, Reach, as_base, listed
from cvxc.report.latex.spelling import number

_OPENING, _CLOSING = r"\(|\\\{|\\l(?:[vV]ert|angle|floor|ceil)", r"\)|\\\}|\\r(?:[vV]ert|angle|floor|ceil)"
_HOLE = re.compile(r"#(\d)")
_OPENS = re.compile(rf"(?:{_OPENING}|[{{,])\s*$")
_CLOSES = re.compile(rf"\s*(?:{_CLOSING}|[}},]|\\right)")
_INNERMOST_GROUP = re.compile(rf"(?:{_OPENING}|\{{)(?:(?!{_OPENING}|\{{).)*?(?:{_CLOSING}|\}})")
_SCRIPT = r"[_^](?:\\[a-zA-Z]+|.)"
_TALL = re.compile(r"\\(?:frac|sum|prod|begin)")


def fill(function: Builtin, keywords: Sequence[str | None], given: Sequence[Formula], adjoint: str) -> Formula | None:
    """None unless the template has a hole for each argument, so that none is lost."""
    template = function.template.replace(r"\top", adjoint)
    arguments = _bind(function, keywords, given) if template else None
    if arguments is None:
        return None
    slots, holes = _slots(function), {int(hole) - 1 for hole in _HOLE.findall(template)}
    for at in holes - arguments.keys():
        if isinstance(default := getattr(function.settings.get(slots[at]), "default", None), int | float):
            arguments[at] = number(default)
    if arguments.keys() != holes:
        return None
    return _filled(template, {at: one.whole() for at, one in arguments.items()})


def _slots(function: Builtin) -> list[str]:
    by_position = [name for name, setting in function.settings.items() if not setting.by_name_only]
    return [*(operand.name for operand in function.operands), *by_position]


def _bind(function: Builtin, keywords: Sequence[str | None], given: Sequence[Formula]) -> dict[int, Formula] | None:
    if function.operands and function.operands[0].kind is function.operands[0].VAR_POSITIONAL:
        return None if any(keywords) or not given else {0: listed(given)}
    slots = _slots(function)
    if not {*keywords} <= {None, *slots}:
        return None
    arguments = {slots.index(keyword) if keyword else at: given[at] for at, keyword in enumerate(keywords)}
    return arguments if len(arguments) == len(given) else None


def _filled(template: str, arguments: dict[int, Formula]) -> Formula:
    outline = _outline(template)
    has_tall_argument = any(one.is_tall for one in arguments.values())
    if has_tall_argument:
        template = re.sub(_CLOSING, r"\\right\g<0>", re.sub(_OPENING, r"\\left\g<0>", template))

    def argument(hole: re.Match[str]) -> str:
        x, before, after = arguments[int(hole[1]) - 1], template[: hole.start()], template[hole.end() :]
        if after.startswith(("^", "_")):
            return as_base(x, after[0]).text
        if _OPENS.search(before) and _CLOSES.match(after):
            return x.text
        if before.rstrip().endswith(("+", "-")) and _CLOSES.match(after):
            return x.after_operator(Level.INFIX).text
        if after or x.text[0].isdigit():
            return x.before_factor(Level.FACTOR).after_operator(Level.FACTOR).text
        return x.after_operator(Level.FACTOR).text

    scripts = re.search(f"(?:{_SCRIPT})*$", outline)
    last = arguments[int(template[-1]) - 1] if _HOLE.fullmatch(template[-2:]) else Formula("")
    return Formula(
        _HOLE.sub(argument, template),
        _level(re.sub(_SCRIPT, "", outline)),
        "".join(script for script in "_^" if scripts and script in scripts[0]),
        has_tall_argument or bool(_TALL.search(template)),
        max(last.reach, Reach.FACTORS if re.search(r"\\sum|\\prod", outline) else Reach.NOTHING),
        last.ends_in_word,
    )


def _outline(template: str) -> str:
    """The template with a dot for each group, which leaves what its neighbours meet."""
    found = 1
    while found:
        template, found = _INNERMOST_GROUP.subn(".", template)
    return template


def _level(outline: str) -> Level:
    if re.search(r"[-+]|\\begin", outline):
        return Level.SUM
    commands = re.findall(r"\\([a-zA-Z]+)", outline)
    if outline.count("#") > 1:
        return Level.INFIX if commands else Level.PRODUCT
    return Level.FACTOR if len(commands) > 1 or {"frac", "sqrt", "sum", "prod"} & {*commands} else Level.ATOMIC
