"""From syntax to expressions: names, operators, indices and calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cvxc.atoms import BUILTINS
from cvxc.base.diagnostics import CvxError, Span, counted, locate
from cvxc.model.cells import as_matrix, numeric
from cvxc.model.nodes.expression import Constant, Expr, Loop, Quotient, Sum, Times, as_expr, folded
from cvxc.model.nodes.gather import transpose
from cvxc.model.nodes.loops import lift
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import Axis
from cvxc.model.walk import post_order
from cvxc.semantics import calls, indices, operators
from cvxc.semantics.lints import refuse_slips
from cvxc.semantics.names import UserFunction
from cvxc.semantics.values import Unavailable, Unsized
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

Value = Expr | Unavailable
_PRODUCTS: dict[str, Callable[[Expr, Expr], Expr]] = {".*": Times, "./": Quotient, "/": operators.divide}


@dataclass(frozen=True)
class Scope:
    """What an expression can see from where it stands."""

    functions: Mapping[str, UserFunction]
    local: Mapping[str, Value] = field(default_factory=dict)  # indices, arguments, and a small problem's names
    loop: Loop | None = None
    axis: Axis | None = None  # that `end` refers to
    indices: tuple[tuple[str, float | str], ...] = ()  # of the unrolled loops around it

    def binding(self, name: str, value: Value) -> Scope:
        return replace(self, local={**self.local, name: value})


class Expressions:
    """The part of the checker that needs no statements. A value that is not available yet spreads like a NaN."""

    inferred: Variable | None = None

    def __init__(self) -> None:
        self.warnings: dict[str, Span] = {}

    # What the later parts of the checker supply

    def lookup(self, name: tree.Name) -> Value:
        raise NotImplementedError

    def known(self, x: Expr, reason: str) -> Constant:
        """The value of an expression, which must not depend on the variables unless they are solved for."""
        raise NotImplementedError

    def size_inferred(self, name: tree.Name, matrix: Constant, on_left: bool) -> None:
        raise NotImplementedError

    def special_call(self, node: tree.Call, scope: Scope) -> Expr | None:
        raise NotImplementedError

    def inline(self, function: UserFunction, scope: Scope) -> Expr:
        raise NotImplementedError

    def over_loop(self, node: tree.Loop, scope: Scope) -> Expr:
        raise NotImplementedError

    # The walk

    def expression(self, root: Node, scope: Scope) -> Expr:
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
            values.append(self._value(node, args, scope))
        if isinstance(values[0], Unavailable):
            raise values[0].kept()
        return values[0]

    def constant(self, node: Node, scope: Scope, what: str) -> Constant:
        x = self.expression(node, scope)
        try:
            return self.known(x, f"{what} must be a constant, but this depends on the variables")
        except CvxError as error:
            raise locate(error, node.span) from None

    def _value(self, node: Node, values: list[Value], scope: Scope) -> Value:
        try:
            if isinstance(node, tree.Name):
                return self._name(node, scope)
            args = [value for value in values if isinstance(value, Expr)]
            if len(args) < len(values):
                self._offer_size(node, values)
                return next(value for value in values if isinstance(value, Unavailable))
            result = self._operation(node, args, scope)
            if not isinstance(result, Constant) and result not in args and result.span is None:
                refuse_slips(result, self.inferred)
                result.span = node.span
                result = folded(operators.simplified(result))
            if isinstance(result, Constant) and result.span is None:
                self._inspect(result, node)
            result.span = result.span or node.span
            return result
        except Unavailable as error:
            return locate(error, node.span).kept()
        except CvxError as error:
            raise locate(error, node.span) from None

    def _inspect(self, result: Constant, node: Node) -> None:
        derivation = result.derivation
        only_moves = (
            derivation is None or derivation.selects or (isinstance(derivation, Sum) and len(derivation.args) == 1)
        )
        if derivation and not only_moves and not result.is_finite and all(map(_is_finite, derivation.args)):
            raise CvxError("the result is too large to store as a number")
        if result.provenance.warning:
            self.warnings.setdefault(result.provenance.warning, node.span)

    def _offer_size(self, node: Node, values: list[Value]) -> None:
        """A constant matrix that multiplies the inferred variable gives it its size."""
        if isinstance(node, tree.Operation) and node.operator in ("*", "@"):
            for at, (unknown, other) in enumerate((values, values[::-1])):
                other = as_matrix(other) if isinstance(other, Expr) else other
                if isinstance(unknown, Unsized) and isinstance(other, Constant):
                    for name in _names_in_arithmetic(node.children[at]):
                        self.size_inferred(name, other, on_left=at == 1)

    def _name(self, node: tree.Name, scope: Scope, *, indexed: bool = False) -> Value:
        value = scope.local[node.name] if node.name in scope.local else self.lookup(node)
        if isinstance(value, Unavailable):
            return value
        if value.family and not indexed:
            raise CvxError(f"`{node.name}` is a family of matrices", help=f"use one of them, as in `{node.name}[k]`")
        return lift(value, scope.loop) if value.loop else value

    def _operation(self, node: Node, args: list[Expr], scope: Scope) -> Expr:
        match node:
            case tree.Literal(value=value):
                return Constant(np.full((1, 1, 1), value, object if isinstance(value, str) else float))
            case tree.Operation(operator=symbol):
                return self._operator(symbol, node, args)
            case tree.Sum():
                return Sum(_numbers(args, node), node.signs)
            case tree.Index():
                return self._index(node, scope)
            case tree.Call():
                return self._call(node, args, scope)
            case tree.Range():
                reason = "a range must be constant, but this depends on the variables"
                return indices.range_value([self.known(arg, reason) for arg in args], scope.axis)
            case tree.Comparison():
                return self._comparison(node, args)
            case tree.Matrix():
                places = [(i, j) for i, length in enumerate(node.row_lengths) for j in range(length)]
                zeros = {at for at, entry in zip(places, node.children, strict=True) if tree.is_zero(entry)}
                remaining = iter(args)
                return operators.join([[next(remaining) for _ in range(length)] for length in node.row_lengths], zeros)
            case tree.Loop():
                return self.over_loop(node, scope)
        if scope.axis is None:
            raise CvxError("`end` stands for the last position, and only inside an index")
        return as_expr(scope.axis.size)

    def _operator(self, symbol: str, node: Node, args: list[Expr]) -> Expr:
        if symbol == "'":
            return transpose(as_matrix(args[0]))
        if symbol in ("and", "or", "not"):
            return operators.logical(symbol, *args)
        if symbol in ("+", "-"):
            operand = numeric(args[0], infinite=True)
            return operand if symbol == "+" else Sum([operand], [-1])
        left, right = _numbers(args, node)
        if symbol.endswith("^"):
            return operators.raise_to(left, right, entrywise=symbol == ".^")
        return _PRODUCTS.get(symbol, operators.multiply)(left, right)

    def _comparison(self, node: tree.Comparison, args: list[Expr]) -> Expr:
        links = []
        for symbol, left, right in zip(node.operators, args, args[1:], strict=False):
            link, warning = operators.compare(symbol, left, right)
            links.append(folded(link) if len(args) > 2 else link)
            if warning:
                self.warnings.setdefault(warning, node.span)
        while len(links) > 1:
            links.append(folded(operators.logical("and", links.pop(-2), links.pop())))
        return links[0]

    def _index(self, node: tree.Index, scope: Scope) -> Expr:
        base, *written = node.children
        x = self._name(base, scope, indexed=True) if isinstance(base, tree.Name) else self.expression(base, scope)
        if isinstance(x, Unavailable):
            raise x.kept()
        family, shape = x.family, x.shape
        axes = [Axis(family[0])] if family else [shape.cols if shape.is_row and len(written) == 1 else shape.rows]
        keys = [
            None if isinstance(key, tree.Everything) else self.constant(key, replace(scope, axis=axis), "an index")
            for key, axis in zip(written, axes + [shape.cols] * len(written), strict=False)
        ]
        if family:
            return indices.member(x, family, keys)
        return indices.index(x, keys, [isinstance(key, tree.Range) for key in written])

    def _call(self, node: tree.Call, args: list[Expr], scope: Scope) -> Expr:
        if function := scope.functions.get(node.name):
            formals = function.definition.formals
            names = [keyword or formal for keyword, formal in zip(node.keywords, formals, strict=False)]
            if len(args) != len(formals) or sorted(names) != sorted(formals):
                usage = f"{node.name}({', '.join(formals)})"
                raise CvxError(f"`{node.name}` takes {counted(len(formals), 'argument')}", help=f"write `{usage}`")
            local = dict(zip(names, args, strict=True))
            return self.inline(function, replace(scope, functions=function.callees, local=local, axis=None))
        if (special := self.special_call(node, scope)) is not None:
            return special
        if node.name not in BUILTINS:
            raise self.unknown_function(node, scope)
        spans = [child.span for child in node.children]
        arguments = [calls.Argument(*parts) for parts in zip(node.keywords, args, spans, strict=True)]
        return calls.call(BUILTINS[node.name], arguments, self.known)

    def unknown_function(self, node: tree.Call, scope: Scope) -> CvxError:
        raise NotImplementedError


def _names_in_arithmetic(root: Node) -> list[tree.Name]:
    """The names that only operators separate from the root. With no matrix among them, they have its length."""
    nodes = post_order([root], lambda node: node.children if isinstance(node, tree.Operation | tree.Sum) else ())
    return [node for node in nodes if isinstance(node, tree.Name)]


def _walks_itself(node: Node, scope: Scope) -> bool:
    if isinstance(node, tree.Call):
        return node.name not in scope.functions and (node.name not in BUILTINS or node.name in ("dual", "load"))
    return isinstance(node, tree.Index | tree.Loop)


def _is_finite(x: Expr) -> bool:
    return not isinstance(x, Constant) or x.is_finite


def _numbers(args: Sequence[Expr], node: Node) -> list[Expr]:
    numbers = []
    for arg, child in zip(args, node.children, strict=True):
        try:
            numbers.append(numeric(arg))
        except CvxError as error:
            raise locate(error, child.span) from None
    return numbers
