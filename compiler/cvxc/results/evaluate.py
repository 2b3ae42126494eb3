"""Outputs and other expressions are evaluated in a context that has a point, at which the variables have values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, Diagnostic, Source, diagnostic_of, locate, raise_error, warning
from cvxc.data.table import Table, narrow_type
from cvxc.linalg.arrays import Floats
from cvxc.model.evaluate import NEAR, evaluate
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.partial_optimum import PartialOptimum, never_evaluated
from cvxc.model.realness import narrowed
from cvxc.model.walk import post_order
from cvxc.passes.real_pairs import RealPairs
from cvxc.passes.rewrite.rules import make_rewriter
from cvxc.pipeline.compile import guarded
from cvxc.pipeline.inputs import Inputs
from cvxc.semantics.analyse import resume
from cvxc.semantics.expressions import lower_expression
from cvxc.semantics.scope.context import Context, Point, Scope
from cvxc.semantics.scope.names import resolve_names
from cvxc.semantics.scope.parameters import to_table
from cvxc.semantics.scope.symbols import Analysis
from cvxc.semantics.scope.unavailable import Reason, failure, require
from cvxc.semantics.special_forms import SPECIAL_FORMS
from cvxc.syntax import tree
from cvxc.syntax.parse import parse_expression


class Outputs(NamedTuple):
    values: dict[str, Constant]
    failures: dict[str, Diagnostic]  # These diagnostics say why each of the other outputs has no value.
    diagnostics: list[Diagnostic]  # Each failure has a warning, unless the output only waits for more data.


def at_solution(checked: Analysis, point: Point, data: Mapping[str, Table]) -> Context:
    """The context in which the variables have values. `data` may add names, but not replace those of the solve."""
    for name in data:
        if name in checked.symbols and not checked.symbols[name].missing_data:
            raise CvxError(
                f"`{name}` is part of the solved model, so it cannot be replaced",
                help="give the new data another name, or solve again with `with_data`",
            )
    with guarded():
        return resume(checked, point, data)


def evaluate_outputs(context: Context) -> Outputs:
    found = Outputs({}, {}, [])
    with guarded():
        for name in context.outputs:
            try:
                found.values[name] = context.value_of(narrowed(require(context.values[name])), "")
            except CvxError as error:
                cause = found.failures[name] = diagnostic_of(error)
                if failure(error).reason is not Reason.NO_DATA:
                    found.diagnostics.append(warning(f"the output `{name}` has no value: {cause.message}", cause.span))
    return found


def evaluate_expression(context: Context, text: str) -> Constant:
    with guarded():
        scope = Scope(context.functions, in_output=True)
        return context.value_of(narrowed(context.expression(parse_expression(Source(text)), scope)), "")


def evaluate_derivative(context: Context, expression: str, parameter: str) -> Constant:
    with guarded():
        arguments = parse_expression(Source(expression)), parse_expression(Source(parameter))
        call = tree.Call(arguments[0].span, arguments, "derivative", (None, None))
        return SPECIAL_FORMS["derivative"](context, call, Scope(context.functions, in_output=True))


def evaluate_data(checked: Analysis, text: str) -> Constant:
    """The value of an expression in a model's data, before any solve."""
    with guarded():
        context = resume(checked, None, {})
        return context.constant(parse_expression(Source(text)), Scope(context.functions), "this")


def evaluate_constant(source: Source) -> Table:
    """The value of an expression that stands by itself, with no model and no data."""
    with guarded():
        node, inputs = parse_expression(source), Inputs(source, {})
        context = Context(lower_expression, resolve_names([node], (), raise_error), {}, inputs.load)
        value = context.constant(node, Scope({}), "this", may_be_complex=True)
    # A file's own table says how it was read.
    return inputs.loaded.popitem()[1] if isinstance(node, tree.Call) and node.name == "load" else to_table(value)


def value_at(checked: Analysis, point: Mapping[Variable, Floats], x: Expr) -> Constant:
    for node in post_order([x], lambda node: node.args) if checked.functions else ():
        if isinstance(node, PartialOptimum):  # A call that came through a definition need not have optimal variables.
            raise locate(never_evaluated(node.called), node.span)
    try:
        (value,) = evaluate([x], point, NEAR)
    except CvxError as error:
        if x.is_complex:
            raise
        try:  # 0*log(0) has no value as it is written, but has one as entr(0).
            (value,) = evaluate([make_rewriter(checked.bounded_signs).rewrite(RealPairs().of_real(x))], point, NEAR)
        except CvxError:
            raise error from None
    if value.dtype.kind in "fc" and not x.selects and not np.isfinite(value).all():
        raise CvxError("the result is too large to store as a number", x.span)
    return Constant(narrow_type(value) if value.dtype == object else value, x.shape, x.loop)
