"""A call of a built-in function binds its arguments, by position and by name, to operands and settings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, Edit, Span, counted, formulas, locate
from cvxc.data.table import narrow_type
from cvxc.model.atom import REQUIRED, Atom, Builtin
from cvxc.model.cells import as_matrix, numeric, real_or_complex, with_complex_cells, with_gaps
from cvxc.model.nodes.expression import Constant, Expr, as_expr, constant
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.realness import as_real, narrowed
from cvxc.semantics.operations.groups import by_groups
from cvxc.semantics.operations.settings import Varies, same_at_each_iteration, setting_value
from cvxc.semantics.scope.unavailable import Blocked

_NORMS = {'"fro"': "norm_fro", '"f"': "norm_fro", '"nuc"': "norm_nuc", '"inf"': "norm_inf"}
# The usual way to use these functions of data on a variable is another function.
_OF_VARIABLES = {
    "eig": "for a symmetric matrix, `lambda_max(...)` is convex and `lambda_min(...)` is concave",
    "svd": "`sigma_max(...)` and `norm_nuc(...)` are convex",
    "rank": "`norm_nuc(...)` is its usual convex stand-in",
    "sort": "`sum_largest(..., k)` is convex, and `sum_smallest(..., k)` is concave",
    "spectral_radius": "`sigma_max(...)` is convex, and is at least as large",
}

ValueOf = Callable[[Expr, str], Constant]  # See `Context.value_of`.


class Argument(NamedTuple):
    keyword: str | None
    value: Expr
    span: Span


def call(function: Builtin, arguments: Sequence[Argument], value_of: ValueOf) -> Expr:
    operands, by_name, given = bind(function, arguments)
    if by_name and "dim" in function.settings:
        return _call_by_groups(function, arguments, value_of)
    if function.name == "norm" and "p" in given and (meant := _NORMS.get(given["p"].span.text.lower())):
        hint = f"write `{meant}({operands[0].span.brief})`"
        raise CvxError("`norm` takes a number for p", help=hint, fixes=formulas(f"{meant}({{0}})"))
    if function.name == "norm" and "p" in given and given["p"].span.text == "0":
        hint, fixes = f"write `nnz({operands[0].span.brief})`", formulas("nnz({0})")
        raise CvxError("the number of nonzero entries is no norm", help=hint, fixes=fixes)
    settings = read_settings(function, given, value_of)
    values = [_prepare(function, argument) for argument in (*operands, *by_name)]
    if not function.on_data:
        for at in function.fixed:
            values[at] = same_at_each_iteration(
                value_of(values[at], f"argument {at + 1} of `{function.name}` must be a constant")
            )
        result: Expr = function.make(*values, **settings)
        if isinstance(result, Atom) and not result.span:
            result.typed_as = function.name
            if result.loop and not result.is_batched:
                raise Varies(result.loop)
        return result
    reason = f"`{function.name}` is neither convex nor concave; it is for data and outputs only"
    try:
        constants = [value_of(value, reason) for value in values]
    except Blocked as blocked:
        cause = blocked.as_value()
        raise Blocked(cause.reason, replace(cause.diagnostic, help=_OF_VARIABLES.get(function.name, ""))) from None

    def once(parts: Sequence[Constant]) -> Constant:
        named = {argument.keyword or "": part for argument, part in zip(by_name, parts[len(operands) :], strict=True)}
        value = function.make(*parts[: len(operands)], **named, **settings)
        return (
            value if isinstance(value, Constant) else constant(narrow_type(value) if value.dtype == complex else value)
        )

    result = _at_each_iteration(once, constants)
    parts = [
        same_at_each_iteration(one.value) if one in given.values() and isinstance(one.value, Constant) else one.value
        for one in arguments
    ]
    result.derivation = _as_typed(function, arguments, parts)
    result.provenance = replace(result.provenance, function=function.name)
    return result


def _call_by_groups(function: Builtin, arguments: Sequence[Argument], value_of: ValueOf) -> Expr:
    (operand, *more), by_name, given = bind(function, arguments)
    keys = {key: same_at_each_iteration(value_of(value, f"`{key}` must be a constant")) for key, value, _ in by_name}
    if "by" not in keys:
        raise CvxError("`over=` lists the groups, so it needs `by=`, the group of each row")
    if more:
        raise CvxError(f"with `by=`, `{function.name}` takes one argument", more[0].span)

    others = [one for one in arguments if one.keyword not in (*keys, "dim")]

    def along_rows(matrix: Expr) -> Expr:
        rest = (one._replace(value=matrix) if one is operand else one for one in others)
        return call(function, [*rest, Argument("dim", as_expr(2), operand.span)], value_of)

    dim = read_settings(function, given, value_of)["dim"] if "dim" in given else None
    result = by_groups(function, along_rows, _prepare(function, operand), keys["by"], keys.get("over"), dim)
    if isinstance(result, Constant):
        result.derivation = _as_typed(function, arguments, [one.value for one in arguments])
    return result


def _as_typed(function: Builtin, arguments: Sequence[Argument], parts: Sequence[Expr]) -> PrintedOnly:
    words = ", ".join(f"{argument.keyword}={{}}" if argument.keyword else "{}" for argument in arguments)
    return PrintedOnly(f"{function.name}({words})", parts)


def read_settings(function: Builtin, given: dict[str, Argument], value_of: ValueOf) -> dict[str, Any]:
    settings = {name: rule.default for name, rule in function.settings.items()}
    for name, argument in given.items():
        what = f"`{name}` of `{function.name}`"
        try:
            value = value_of(as_real(with_complex_cells(argument.value)), f"{what} must be a constant")
            settings[name] = setting_value(value, function.settings[name], what)
        except CvxError as error:
            raise locate(error, argument.span) from None
    return settings


def _prepare(function: Builtin, argument: Argument) -> Expr:
    x = argument.value
    try:
        if not function.selects:
            return narrowed(real_or_complex(x)) if function.takes_complex else numeric(x)
        x = x if function.takes_complex else as_real(x)
        if function.on_data and isinstance(x, Constant):
            return with_gaps(x)
        return as_matrix(x) if function.name in ("rows", "cols", "length") else x
    except CvxError as error:
        raise locate(error, argument.span) from None


def _at_each_iteration(once: Callable[[Sequence[Constant]], Constant], args: Sequence[Constant]) -> Constant:
    loop = next((arg.loop for arg in args if arg.loop), None)
    if loop is None:
        return once(args)
    results = [
        once([Constant(arg.data[iteration : iteration + 1], arg.shape) if arg.loop else arg for arg in args])
        for iteration in range(loop.count)
    ]
    if len({result.dims for result in results}) > 1:
        raise Varies(loop)
    return Constant(np.array([result.array for result in results]), loop=loop)


def bind(
    function: Builtin, arguments: Sequence[Argument]
) -> tuple[list[Argument], list[Argument], dict[str, Argument]]:
    """The operands in order, the operands that only have names, and the settings."""
    single = [one.name for one in function.operands if one.kind is one.POSITIONAL_OR_KEYWORD]
    takes = {one.kind.name for one in function.operands}
    slots = [*single, *(name for name, rule in function.settings.items() if not rule.by_name_only)]
    named_only = [one.name for one in function.operands if one.kind is one.KEYWORD_ONLY]
    named_only += ["by", "over"] * ("dim" in function.settings)
    bound: dict[str, Argument] = {}
    extra: list[Argument] = []
    by_name: dict[str, Argument] = {}
    usage = f"write `{function.signature}`"
    for at, argument in enumerate(arguments):
        name = argument.keyword
        if name is None and any(earlier.keyword for earlier in arguments[:at]):
            raise CvxError("an argument without a name cannot follow one with a name", argument.span)
        if name is None and at >= len(single) and "VAR_POSITIONAL" in takes:
            extra.append(argument)
            continue
        if name is None and at >= len(slots):
            raise _one_too_many(function, arguments, at)
        name = name or slots[at]
        if name in bound or name in by_name:
            raise CvxError(f"`{name}` is given twice")
        if name in single or name in function.settings:
            bound[name] = argument
        elif "VAR_KEYWORD" in takes or name in named_only:
            by_name[name] = argument
        else:
            by_axis = name == "axis" and "dim" in function.settings
            hint = "write `dim=1` to work down each column, or `dim=2` along each row" if by_axis else usage
            fixes = _calls_with(function, arguments, at, ["dim=1", "dim=2"] if by_axis else [""])
            raise CvxError(f"`{function.name}` has no argument `{name}`", help=hint, fixes=fixes)
    defaults: dict[str, Any] = {one.name: one.default for one in function.operands if one.name in single}
    defaults |= {name: rule.default for name, rule in function.settings.items()}
    lacking = [name for name, default in defaults.items() if default is REQUIRED and name not in bound]
    if not extra and not (by_name and "VAR_KEYWORD" in takes):
        lacking += [one.name for one in function.operands if one.kind is one.VAR_POSITIONAL]
    if lacking:
        raise CvxError(f"`{function.name}` needs its argument `{lacking[0]}`", help=usage)
    settings = {name: argument for name, argument in bound.items() if name in function.settings}
    return [*(bound[name] for name in single if name in bound), *extra], list(by_name.values()), settings


def _one_too_many(function: Builtin, arguments: Sequence[Argument], allowed: int) -> CvxError:
    name, argument = function.name, arguments[allowed]
    if "dim" in function.settings and isinstance(argument.value, Constant) and argument.value.shape.is_scalar:
        hint = f"write `{name}(A, dim=1)` for each column, or `{name}(A, dim=2)` for each row"
        instead = ["dim=1", "dim=2"]
    elif len(named := [key for key, rule in function.settings.items() if rule.by_name_only and key != "dim"]) == 1:
        hint = f"give it by name, as in `{named[0]}={argument.span.brief}`"
        instead = [f"{named[0]}={{{allowed}}}"]
    else:
        hint, instead = f"write `{function.signature}`", [""]
    fixes = _calls_with(function, arguments, allowed, instead)
    return CvxError(f"`{name}` takes {counted(allowed, 'argument')} by position", argument.span, help=hint, fixes=fixes)


def _calls_with(function: Builtin, arguments: Sequence[Argument], wrong: int, instead: Sequence[str]) -> list[Edit]:
    """The call with each of these texts for the wrong argument, and without the unnamed arguments after it."""
    holes = [f"{one.keyword}={{{at}}}" if one.keyword else f"{{{at}}}" for at, one in enumerate(arguments)]
    later = [hole for hole in holes[wrong + 1 :] if "=" in hole]
    return formulas(*(f"{function.name}({', '.join(filter(None, [*holes[:wrong], one, *later]))})" for one in instead))
