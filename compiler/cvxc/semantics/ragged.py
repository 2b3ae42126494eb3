"""A sum over a selection whose length changes within a loop becomes an inner loop, so that neither is unrolled.

In `sum(exp(z[i:end])) for i in 1:n`, the sum is read as `sum(exp(z[j]) for j in i:n)`.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from cvxc.atoms import BUILTINS
from cvxc.atoms.exponential import Exp, Log
from cvxc.atoms.linear import total
from cvxc.atoms.piecewise import Abs
from cvxc.atoms.quadratic import Square
from cvxc.base.diagnostics import CvxError
from cvxc.model.atom import Entrywise
from cvxc.model.cells import real_or_complex
from cvxc.model.nodes.expression import Expr, constant, fold_constants
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.loops import Listing, lift
from cvxc.model.shapes import Axis, meet
from cvxc.semantics import loops
from cvxc.semantics.operations import calls
from cvxc.semantics.operations.settings import Varies
from cvxc.semantics.scope.context import Context, Scope
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

_ENTRYWISE = (".*", "./", ".^", "+", "-")
_TOTALS = ("sum", "log_sum_exp", "sum_squares", "norm1", "mean", "max", "min")


def could_be_ragged(node: tree.Call, scope: Scope) -> bool:
    return bool(node.name in _TOTALS and node.keywords == (None,) and scope.loop and _selections(node, scope))


def _selections(node: Node, scope: Scope) -> list[tree.Index]:
    """Those whose first key is a range or a mask, and changes within the loop."""
    indices = [one for one in node.descendants() if isinstance(one, tree.Index)]
    return [
        one
        for one in indices
        if isinstance(key := one.children[1], tree.Range | tree.Comparison) or tree.is_operation(key, "and", "or")
        if loops.changes(key, scope)
    ]


def by_join(context: Context, node: tree.Call, scope: Scope) -> Expr | None:
    """A mask that looks for a key goes straight to the inner loop, since it would have a row for each iteration."""
    key = _selections(node, scope)[0].children[1]
    while tree.is_operation(key, "and"):
        key = key.children[0]
    if isinstance(key, tree.Comparison) and key.operators == ("==",):
        assert scope.loop
        with suppress(Varies):
            return by_inner_loop(context, node, scope, Varies(scope.loop))
    return None


def by_inner_loop(context: Context, node: tree.Call, scope: Scope, varies: Varies) -> Expr:
    """Whatever stands in the way, the loop is unrolled after all, which also words any error best."""
    try:
        (item,), inner = _row_by_row(context, node, node.children, scope, varies)
        if not item.shape.is_scalar and node.name not in ("sum", "log_sum_exp", "sum_squares"):
            raise varies
        if entrywise := {"log_sum_exp": Exp, "sum_squares": Square, "norm1": Abs}.get(node.name):
            item = entrywise.of(item)
        function = node.name if node.name in ("mean", "max", "min") else "sum"
        result = fold_constants(loops.combine(function, total(item), inner, scope.loop))
        return fold_constants(Log(result)) if node.name == "log_sum_exp" else result
    except CvxError:
        raise varies from None


def as_strata(context: Context, node: tree.Loop, scope: Scope) -> Expr | None:
    """A sum of `cox_loss` over selections of rows is one stratified loss."""
    is_negated = tree.is_operation(body := node.children[0], "-")
    call = body.children[0] if is_negated else body
    if not (isinstance(call, tree.Call) and call.name == "cox_loss" and node.function == "sum") or scope.loop:
        return None
    if call.name in scope.functions or "strata" in call.keywords or node in context.unrolled:
        return None
    with suppress(Varies, CvxError):
        *_, outer = loops.entered(context, node.clauses, scope, node)
        assert outer.loop
        columns = [child for child, keyword in zip(call.children, call.keywords, strict=True) if keyword != "ties"]
        items, inner = _row_by_row(context, call, columns, outer, Varies(outer.loop))
        stacked = {
            one: fold_constants(Listing(lift(item, inner), inner, None))
            for one, item in zip(columns, items, strict=True)
        }
        arguments = [
            calls.Argument(keyword, stacked.get(child) or context.expression(child, scope), child.span)
            for keyword, child in zip(call.keywords, call.children, strict=True)
        ]
        strata = calls.Argument("strata", constant(inner.iterations_of(outer.loop) + 1.0), node.span)
        loss = fold_constants(calls.call(BUILTINS[call.name], [*arguments, strata], context.value_of))
        loss.span = call.span
        return -loss if is_negated else loss
    return None


def _row_by_row(
    context: Context, node: tree.Call, parts: Sequence[Node], scope: Scope, varies: Varies
) -> tuple[list[Expr], Loop]:
    """Each part for a single row, in a loop over the rows that the node selects."""
    selections = _selections(node, scope)
    if node in context.unrolled or len({one.children[1].span.text.replace(" ", "") for one in selections}) != 1:
        raise varies
    bases = [context.expression(one.children[0], scope) for one in selections]
    axis = bases[0].shape.rows
    if any(base.family or base.shape.rows.size != axis.size for base in bases) or axis.size < 2:
        raise varies
    taken = {one.name for one in node.descendants() if isinstance(one, tree.Name)}
    name = next(name for length in count() if (name := "j" + "_" * length) not in taken)
    rows, along = _RowByRow(context, scope, selections, name, varies), replace(scope, axis=axis)
    clauses = rows.clauses(selections[0].children[1], along, [base.shape.rows for base in bases])
    *_, inner = loops.entered(context, clauses, along, node)
    assert inner.loop
    return [
        real_or_complex(context.expression(rows.rewritten(one), replace(inner, axis=scope.axis))) for one in parts
    ], inner.loop


def is_entrywise(node: Node, scope: Scope) -> bool:
    if not isinstance(node, tree.Call):
        return isinstance(node, tree.Sum) or tree.is_operation(node, *_ENTRYWISE)
    make = BUILTINS[node.name].make if node.name in BUILTINS and node.name not in scope.functions else None
    return isinstance(make, type) and issubclass(make, Entrywise)


class _RowByRow:
    """Rewrites an expression of the selections as one of a single row, if each row of it depends on no other."""

    def __init__(
        self, context: Context, scope: Scope, selections: list[tree.Index], index: str, varies: Varies
    ) -> None:
        self._context, self._scope, self._varies = context, scope, varies
        self._selections, self._index = selections, index

    def clauses(self, key: Node, scope: Scope, axes: list[Axis]) -> list[tree.Clause]:
        """The loop over the positions that a range or a mask selects."""
        if isinstance(key, tree.Range):
            return [tree.Clause(key.span, (key,), self._index)]
        everything = tree.Range(key.span, (tree.Literal(key.span, (), 1.0), tree.End(key.span, ())))
        condition = self._of_one_row(key, scope, axes)
        return [tree.Clause(key.span, (everything,), self._index), tree.Clause(key.span, (condition,), None)]

    def _of_one_row(self, mask: Node, scope: Scope, axes: list[Axis]) -> Node:
        if isinstance(mask, tree.Comparison) or tree.is_operation(mask, "and", "or", "not"):
            return replace(mask, children=tuple(self._of_one_row(child, scope, axes) for child in mask.children))
        shape = self._context.expression(mask, scope).shape
        if shape.is_scalar:
            return mask
        if shape.dims != (axes[0].size, 1):
            raise self._varies
        for axis in axes:
            meet(axis, shape.rows)
        return tree.Index(mask.span, (mask, tree.Name(mask.span, (), self._index)))

    def rewritten(self, node: Node) -> Node:
        if node in self._selections:
            base, key, *rest = node.children
            return replace(node, children=(base, tree.Name(key.span, (), self._index), *rest))
        selects = [any(one in self._selections for one in child.descendants()) for child in node.children]
        others = [child for child, does in zip(node.children, selects, strict=True) if not does]
        if not self._keeps_rows_apart(node, selects, others):
            raise self._varies
        children = (self.rewritten(one) if does else one for one, does in zip(node.children, selects, strict=True))
        return replace(node, children=tuple(children))

    def _keeps_rows_apart(self, node: Node, selects: list[bool], others: list[Node]) -> bool:
        if tree.is_operation(node, "*", "/") and selects == [True, False]:
            return True
        keeps = is_entrywise(node, self._scope) or (tree.is_operation(node, "*") and selects == [False, True])
        return keeps and all(self._context.expression(one, self._scope).shape.is_scalar for one in others)
