"""An expression is lowered from the syntax tree to the model's nodes, and its constant parts are folded on the way."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cvxc.atoms import BUILTINS
from cvxc.base.diagnostics import CvxError, diagnostic_of, locate
from cvxc.data.table import narrow_type
from cvxc.model.cells import as_matrix, real_or_complex, with_complex_cells
from cvxc.model.nodes.complex import adjoint
from cvxc.model.nodes.expression import Constant, Expr, Quotient, Sum, Times, as_expr, fold_constants
from cvxc.model.nodes.gather import transpose
from cvxc.model.nodes.loops import lift
from cvxc.model.realness import as_real
from cvxc.model.shapes import Axis
from cvxc.semantics import choice, filters, ragged
from cvxc.semantics.inlining import inline
from cvxc.semantics.loops import lower_loop
from cvxc.semantics.operations import calls, comparisons, indices, operators
from cvxc.semantics.operations.elsewhere import unknown_function
from cvxc.semantics.operations.lints import refuse_mistakes
from cvxc.semantics.operations.settings import Varies
from cvxc.semantics.scope.context import Context, Scope
from cvxc.semantics.scope.inference import look_for_size
from cvxc.semantics.scope.unavailable import Blocked, Reason, Unavailable, Value, require
from cvxc.semantics.special_forms import SPECIAL_FORMS
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

_PRODUCTS: dict[str, Callable[[Expr, Expr], Expr]] = {".*": Times, "./": Quotient, "/": operators.divide}


def lower_expression(context: Context, root: Node, scope: Scope) -> Expr:
    """Operators and calls are walked with a stack; only indices, loops and the user's functions recurse."""
    values: list[Value] = []
    pending = [(root, False)]
    while pending:
        node, expanded = pending.pop()
        count = 0 if _walks_itself(node, scope) else len(node.children)
        if count and not expanded:
            pending += [(node, True), *((child, False) for child in reversed(node.children))]
            continue
        args = values[len(values) - count :]
        del values[len(values) - count :]
        values.append(_value(context, node, args, scope))
    return require(values[0])


def _value(context: Context, node: Node, values: list[Value], scope: Scope) -> Value:
    try:
        if isinstance(node, tree.Name):
            return _name(context, node, scope)
        args = [value for value in values if isinstance(value, Expr)]
        if len(args) < len(values):
            if context.names.inferred and not context.inferred:
                look_for_size(context.names.inferred.name, node, values, context.memo)
            return next(value for value in values if isinstance(value, Unavailable))
        if not context.remembers(scope):  # Deep nesting has no room on the stack for the calls below.
            return _result(context, node, args, scope)
        looks_up = _walks_itself(node, scope) or (isinstance(node, tree.Call) and node.name in scope.functions)
        return context.once(node, scope, lambda: _result(context, node, args, scope), tuple(args), looks_up=looks_up)
    except Blocked as blocked:
        return locate(blocked, node.span).as_value()
    except CvxError as error:
        raise locate(error, node.span) from None


def _result(context: Context, node: Node, args: list[Expr], scope: Scope) -> Expr:
    result = _operation(context, node, args, scope)
    if not isinstance(result, Constant) and result not in args and result.span is None:
        refuse_mistakes(result, context.inferred)
        result.span = node.span
        result = fold_constants(operators.simplify(result))
    if isinstance(result, Constant) and result.span is None:
        _inspect(context, result, node)
    result.span = result.span or node.span
    return result


def _inspect(context: Context, result: Constant, node: Node) -> None:
    derivation = result.derivation
    only_moves = derivation is None or derivation.selects or (isinstance(derivation, Sum) and len(derivation.args) == 1)
    if (
        derivation
        and derivation.args
        and not only_moves
        and not result.is_finite
        and all(map(_is_finite, derivation.args))
    ):
        raise CvxError("the result is too large to store as a number")
    context.warn(result.provenance.warning, node.span)


def _name(context: Context, node: tree.Name, scope: Scope, *, indexed: bool = False) -> Value:
    value = context.lookup(node, scope)
    if isinstance(value, Unavailable):
        return value
    if value.family and not indexed:
        raise CvxError(f"`{node.name}` is a family of matrices", help=f"use one of them, as in `{node.name}[k]`")
    return lift(value, scope.loop) if value.loop else value


def _operation(context: Context, node: Node, args: list[Expr], scope: Scope) -> Expr:
    match node:
        case tree.Literal(value=value):
            return Constant(narrow_type(np.full((1, 1, 1), value, object if isinstance(value, str) else None)))
        case tree.Operation(operator=symbol):
            return _operator(symbol, node, args)
        case tree.Sum():
            return _entrywise(lambda *terms: Sum(terms, node.signs), args, node)
        case tree.Index():
            return _index(context, node, scope)
        case tree.Call():
            return _call(context, node, args, scope)
        case tree.Range():
            reason = "a range must be constant, but this depends on the variables"
            return indices.range_value([context.value_of(as_real(arg), reason) for arg in args], scope.axis)
        case tree.Comparison():
            return _comparison(context, node, args, scope)
        case tree.Matrix():
            places = [(i, j) for i, length in enumerate(node.row_lengths) for j in range(length)]
            zeros = {at for at, entry in zip(places, node.children, strict=True) if tree.is_zero(entry)}
            remaining = iter(_blocks(context, args))
            return operators.join([[next(remaining) for _ in range(length)] for length in node.row_lengths], zeros)
        case tree.Loop():
            return ragged.as_strata(context, node, scope) or lower_loop(context, node, scope)
    if scope.axis is None:
        raise CvxError("`end` stands for the last position, and only inside an index")
    return as_expr(scope.axis.size)


def _blocks(context: Context, args: list[Expr]) -> list[Expr]:
    """Text and gaps can stand beside variables only at the solution, as in the output `[L, x]`."""
    if all(isinstance(arg, Constant) for arg in args):
        return args
    try:
        return list(map(real_or_complex, args))
    except CvxError as error:
        if context.point is None:
            raise Blocked(Reason.NEEDS_POINT, diagnostic_of(error)) from None
    values: list[Expr] = []
    for arg in args:
        values.append(value := copy.copy(context.value_of(arg, "")))
        value.name = arg.name
    return values


def _operator(symbol: str, node: Node, args: list[Expr]) -> Expr:
    if symbol.endswith("'"):
        return (adjoint if symbol == "'" else transpose)(with_complex_cells(as_matrix(args[0])))
    if symbol in ("and", "or", "not"):
        return operators.logical(symbol, *args)
    if symbol in ("+", "-"):
        operand = real_or_complex(args[0], infinite=True)
        return operand if symbol == "+" else Sum([operand], [-1])
    if symbol in _PRODUCTS or (not symbol.endswith("^") and any(arg.shape.is_scalar for arg in args)):
        return _entrywise(_PRODUCTS.get(symbol, operators.multiply), args, node)
    left, right = _numbers(args, node)
    return operators.raise_to(left, right, symbol == ".^") if symbol.endswith("^") else operators.multiply(left, right)


def _entrywise(make: Callable[..., Expr], args: list[Expr], node: Node) -> Expr:
    """Among constants, an infinite bound may be scaled or shifted."""
    numbers = _numbers(args, node, infinite=all(isinstance(arg, Constant) for arg in args))
    if all(map(_is_finite, numbers)):
        return make(*numbers)
    result = fold_constants(make(*numbers))
    assert isinstance(result, Constant)
    if np.isnan(result.entries).any() or any(one.is_sparse for one in numbers if isinstance(one, Constant)):
        hint = "inf - inf, 0*inf and inf/inf have none; choose with `where`, as in `where(x > 0, y, 0)`"
        raise CvxError("this arithmetic on an infinite number has no value", help=hint)
    return result


def _comparison(context: Context, node: tree.Comparison, args: list[Expr], scope: Scope) -> Expr:
    links = []
    for symbol, left, right in zip(node.operators, args, args[1:], strict=False):
        link = comparisons.compare(symbol, left, right)
        links.append(fold_constants(link) if len(args) > 2 else link)
    if node.operators in (("==",), ("!=",)):
        filters.note_keys(context, node, args, scope)
    while len(links) > 1:
        links.append(fold_constants(operators.logical("and", links.pop(-2), links.pop())))
    return links[0]


def _index(context: Context, node: tree.Index, scope: Scope) -> Expr:
    base, *written = node.children
    if isinstance(base, tree.Name):
        x = require(_name(context, base, scope, indexed=True))
    else:
        x = lower_expression(context, base, scope)
    family, shape = x.family, x.shape
    axes = [Axis(family[0])] if family else [shape.cols if shape.is_row and len(written) == 1 else shape.rows]
    keys = [
        None if isinstance(key, tree.Everything) else context.constant(key, replace(scope, axis=axis), "an index")
        for key, axis in zip(written, axes + [shape.cols] * len(written), strict=False)
    ]
    if family:
        return indices.member(x, family, keys)
    filters.note_empty(context, keys[0], written[0], scope)
    return indices.index(x, keys, [isinstance(key, tree.Range) for key in written])


def _call(context: Context, node: tree.Call, args: list[Expr], scope: Scope) -> Expr:
    if node.name in scope.functions:
        return inline(context, node, args, scope)
    if failed := context.failed_functions.get(node.name):
        raise Blocked(failed.reason, failed.diagnostic)
    if ragged.could_be_ragged(node, scope):
        if (joined := ragged.by_join(context, node, scope)) is not None:
            return joined
        try:
            args = [lower_expression(context, node.children[0], scope)]
        except Varies as varies:
            return ragged.by_inner_loop(context, node, scope, varies)
    if choice.is_where(node):
        chosen = choice.lower_where(context, node, scope, lambda part, values: _result(context, part, values, scope))
        if isinstance(chosen, Expr):
            return chosen
        args = chosen
    if node.name in SPECIAL_FORMS:
        return SPECIAL_FORMS[node.name](context, node, scope)
    if node.name not in BUILTINS:
        is_value = node.name in scope.local or (context.is_value(node.name) and node.name not in context.names.unknown)
        raise unknown_function(node.name, node, list(scope.functions), is_value=is_value)
    spans = [child.span for child in node.children]
    arguments = [calls.Argument(*parts) for parts in zip(node.keywords, args, spans, strict=True)]
    return calls.call(BUILTINS[node.name], arguments, context.value_of)


def _walks_itself(node: Node, scope: Scope) -> bool:
    if isinstance(node, tree.Call) and node.name not in scope.functions:
        is_special = node.name not in BUILTINS or node.name in SPECIAL_FORMS or choice.is_where(node)
        return is_special or ragged.could_be_ragged(node, scope)
    return isinstance(node, tree.Index | tree.Loop)


def _is_finite(x: Expr) -> bool:
    return not isinstance(x, Constant) or (x.is_finite and x.dtype != object and x.undecided is None)


def _numbers(args: Sequence[Expr], node: Node, *, infinite: bool = False) -> list[Expr]:
    numbers = []
    for arg, child in zip(args, node.children, strict=True):
        try:
            numbers.append(real_or_complex(arg, infinite=infinite))
        except CvxError as error:
            raise locate(error, child.span) from None
    return numbers
