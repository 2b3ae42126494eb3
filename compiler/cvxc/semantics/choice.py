"""`where` with a constant condition evaluates each branch only where it is taken, and so may choose among variables."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cvxc.atoms.linear import Reshape, vec
from cvxc.base.diagnostics import CvxError
from cvxc.data.table import narrow_type
from cvxc.model import shapes
from cvxc.model.cells import numeric, real_or_complex, require_present
from cvxc.model.nodes.expression import Constant, Expr, densify, fold_constants
from cvxc.model.nodes.gather import Index, blocks, broadcast_to, fill, rows_at
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.loops import LoopSum, lift
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.text import Text
from cvxc.semantics.operations.operators import logical
from cvxc.semantics.operations.settings import Varies, same_at_each_iteration
from cvxc.semantics.ragged import is_entrywise
from cvxc.semantics.scope.context import Context, Scope
from cvxc.semantics.scope.unavailable import Blocked
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

Apply = Callable[[Node, list[Expr]], Expr]  # It lowers one operation, from the values of its children.


class Branch(LoopSum):
    """A value at the iterations that meet a condition, and zero at the others."""

    def show(self, *parts: Text) -> Text:
        body, condition = parts
        return Text(f"where({condition}, {body}, 0)")


def is_where(node: tree.Call) -> bool:
    return node.name == "where" and node.keywords == (None, None, None)


def lower_where(context: Context, node: tree.Call, scope: Scope, apply: Apply) -> Expr | list[Expr]:
    """The choice; or else all three arguments, where they are data or wait for the solution."""
    condition, branches = context.expression(node.children[0], scope), node.children[1:]
    if not isinstance(condition, Constant) or condition.dtype != bool:
        return [condition, *(context.expression(branch, scope) for branch in branches)]
    whole = [_attempt(context, branch, scope) for branch in branches]
    values = [condition, *filter(None, whole)]
    is_whole = len(values) == 3
    if is_whole and (scope.in_output or all(isinstance(one, Constant) for one in values)):
        return values
    try:
        require_present(condition)
        if not condition.shape.is_scalar:
            return _by_entries(context, node, scope, apply, same_at_each_iteration(condition), values)
        chosen = _by_iterations(context, branches, scope, condition, whole)
    except Blocked:
        raise
    except CvxError:
        if is_whole and any(
            isinstance(one, Constant) and (one.dtype == object or not one.is_finite) for one in values[1:]
        ):
            return values  # Text and gaps can stand beside variables in an output.
        raise
    return broadcast_to(chosen, shapes.broadcast(chosen.shape, *(one.shape for one in values if one.shape.size)))


def _attempt(context: Context, branch: Node, scope: Scope) -> Expr | None:
    """An error may lie only where the branch is not taken. If not, it comes again."""
    try:
        return context.expression(branch, scope)
    except Blocked:
        raise
    except (CvxError, Varies):
        return None


def _both_ways(condition: Constant) -> tuple[Constant, Constant]:
    opposite = fold_constants(logical("not", condition))
    assert isinstance(opposite, Constant)
    return condition, opposite


def _by_iterations(
    context: Context, branches: Sequence[Node], scope: Scope, condition: Constant, whole: Sequence[Expr | None]
) -> Expr:
    """Each branch runs in a loop of its own, over the iterations that take it."""
    if condition.data.all() or not condition.data.any():
        taken = 0 if condition.data.all() else 1
        return whole[taken] or context.expression(branches[taken], scope)
    outer, parts = scope.loop, []
    assert outer
    for branch, known, holds in zip(branches, whole, _both_ways(condition), strict=True):
        inner = Loop(outer, np.flatnonzero(holds.data), holds)
        if outer in context.loops:
            context.note_loop(inner, context.loops[outer])
        try:
            part = known if known and known.is_affine else context.expression(branch, replace(scope, loop=inner))
        except Varies as varies:
            raise Varies(outer) if varies.loop is inner else varies from None
        parts.append((lift(part, inner), inner))
    if all(isinstance(part, Constant) for part, _ in parts):
        shape = shapes.broadcast(*(part.shape for part, _ in parts))
        order = np.argsort(np.concatenate([inner.parent_iterations for _, inner in parts]))
        cells = [
            np.broadcast_to(one.data, (len(one.data), *shape.dims)) for one, _ in parts if isinstance(one, Constant)
        ]
        text = PrintedOnly("where({}, {}, {})", [condition, *(part for part, _ in parts)])
        return Constant(narrow_type(np.concatenate(cells)[order]), shape, outer, text)
    first, *others = (
        fold_constants(Branch([real_or_complex(part)], part.shape, inner, outer))
        for part, inner in parts
        if not (isinstance(part, Constant) and part.shape.is_scalar and part.equals(0))
    )
    return first + others[0] if others else first


def _by_entries(
    context: Context, node: tree.Call, scope: Scope, apply: Apply, condition: Constant, known: Sequence[Expr]
) -> Expr:
    """The selection goes down through entrywise operations, so `log` never sees the entries that are left out."""
    shape = shapes.broadcast(*(one.shape for one in known))

    def picked(x: Expr, mask: Constant) -> Expr:
        if shapes.broadcast(shape, x.shape).dims != shape.dims:
            raise CvxError(f"the condition of `where` is {shape}, so it cannot choose from {x.shape}")
        if x.shape.dims != shape.dims:
            x = blocks([[x] * (shape.cols.size // x.shape.cols.size)] * (shape.rows.size // x.shape.rows.size))
        return fold_constants(Index(vec(x), np.flatnonzero(mask.data)[None], None, [mask]))

    def restricted(part: Node, mask: Constant) -> Expr:
        if is_entrywise(part, scope) or (tree.is_operation(part, "*", "/") and _scales(context, part, scope)):
            return apply(part, [restricted(child, mask) for child in part.children])
        x = context.expression(part, scope)
        return x if x.shape.is_scalar else picked(x, mask)

    flat = vec(broadcast_to(numeric(condition), shape)) if condition.shape.dims != shape.dims else vec(condition)
    assert isinstance(flat, Constant)
    masks = _both_ways(
        Constant(
            densify(flat.data).astype(bool), derivation=flat if flat.dtype == bool else PrintedOnly("({} > 0)", [flat])
        )
    )
    parts = []
    for branch, mask in zip(node.children[1:], masks, strict=True):
        if count := int(mask.data.sum()):
            part = restricted(branch, mask)
            parts.append(part if part.shape.size == count else rows_at(part, np.zeros(count, np.intp)))
    if not parts:
        return fill(0, *shape.dims)
    if not all(isinstance(part, Constant) for part in parts):
        parts = list(map(real_or_complex, parts))
    result = parts[0]
    if len(parts) == 2:
        places = np.argsort(np.argsort(~masks[0].data.ravel(), kind="stable"))
        key = PrintedOnly("where({0}, cumsum({0}), sum({0}) + cumsum({1}))", masks)
        result = fold_constants(Index(blocks([[part] for part in parts]), places[None], None, [key]))
    result = (
        Reshape.of(result, rows=shape.rows.size, cols=shape.cols.size) if shape.cols.size > 1 else copy.copy(result)
    )
    result.shape = shape
    return result


def _scales(context: Context, product: Node, scope: Scope) -> bool:
    return any((side := _attempt(context, child, scope)) and side.shape.is_scalar for child in product.children)
