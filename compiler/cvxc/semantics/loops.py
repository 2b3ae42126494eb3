"""A loop is vectorised: its body is lowered once, along a batch axis, and unrolled only where that cannot be done."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations, takewhile
from typing import TypeVar

import numpy as np

from cvxc.atoms.piecewise import LoopExtreme, Maximum, Minimum
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Edit
from cvxc.data.keys import join, key_names, matches
from cvxc.linalg.arrays import Cells, Ints
from cvxc.model import keys
from cvxc.model.cells import numeric, real_or_complex, require_present
from cvxc.model.nodes.expression import Constant, Expr, Sum, Times, as_expr, fold_constants
from cvxc.model.nodes.gather import blocks, fill
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.loops import Combination, Listing, LoopSum, lift
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.text import Level
from cvxc.model.shapes import Axis, Shape
from cvxc.semantics import filters
from cvxc.semantics.operations.indices import range_parts
from cvxc.semantics.operations.settings import Varies, same_at_each_iteration
from cvxc.semantics.scope.context import Context, Scope
from cvxc.semantics.scope.names import free_names
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

R = TypeVar("R")
Pairs = tuple[Ints, Ints]  # For each iteration, the enclosing one, and its place in what the index runs over.


def run_loop(context: Context, node: tree.Loop, scope: Scope, body: Callable[[Scope], R]) -> list[tuple[Scope, R]]:
    """The body's result for all iterations at once, or else for each by itself."""
    if scope.loop or scope.indices:
        return _run(context, node, scope, body)
    context.sought.clear()
    results = _run(context, node, scope, body)
    filters.warn_of_loop_keys(context)
    return results


def _run(context: Context, node: tree.Loop, scope: Scope, body: Callable[[Scope], R]) -> list[tuple[Scope, R]]:
    own: list[Loop] = []
    if node not in context.unrolled:
        try:
            for inner in entered(context, node.clauses, scope, node):
                assert inner.loop
                own.append(inner.loop)
                if not inner.loop.count:
                    return []
            return [(inner, body(inner))]
        except Varies as varies:
            if varies.loop not in own:
                raise
    scopes = [scope]
    for clause in _steps(node.clauses):
        scopes = list(_unroll(context, clause, scopes))
    return [(inner, body(inner)) for inner in scopes]


def entered(context: Context, clauses: Sequence[tree.Clause], scope: Scope, node: Node) -> Iterator[Scope]:
    """The scope inside each clause of the node."""
    steps = list(_steps(clauses))
    for at, clause in enumerate(steps):
        conditions = [one.children[0] for one in takewhile(lambda one: one.index is None, steps[at + 1 :])]
        scope = _enter(context, clause, scope, _joined(context, clause, conditions, scope))
        assert scope.loop
        context.note_loop(scope.loop, node)
        yield scope


def changes(node: Node, scope: Scope) -> bool:
    return any(getattr(scope.local.get(use.name), "loop", None) for use in free_names(node))


def _joined(context: Context, clause: tree.Clause, conditions: Sequence[Node], scope: Scope) -> Pairs | None:
    """In `for j in 1:n if a[j] == k`, a join finds the j for each k, where trying all would take their product."""
    if not (clause.index and scope.loop and conditions) or changes(clause.children[0], scope):
        return None
    columns, words, alone = [], [], cache(lambda: _enter(context, clause, replace(scope, loop=None)))
    for own, other in _equalities(clause.index, conditions, scope):
        try:
            column, word = context.expression(own, alone()), context.expression(other, scope)
        except CvxError:  # An earlier condition may guard this one.
            continue
        if isinstance(column, Constant) and isinstance(word, Constant) and column.shape.size == word.shape.size == 1:
            columns.append(np.broadcast_to(column.data.ravel(), getattr(alone().loop, "count", 0)))
            words.append(np.broadcast_to(word.data.ravel(), scope.loop.count))
            source = own.children[0] if isinstance(own, tree.Index) and len(own.children) == 2 else own
            filters.note_loop_keys(context, word, other, column, source.span.brief)
    if not columns:
        return None
    pairs = matches(*join(*(np.column_stack(side) for side in (words, columns))))
    limits.ITERATIONS.check(len(pairs[0]), clause.span, "this loop")
    return pairs


def _equalities(index: str, conditions: Sequence[Node], scope: Scope) -> Iterator[tuple[Node, Node]]:
    """The sides of each equality in which one side changes with this index alone, and the other does not use it."""
    for condition in conditions:
        if isinstance(condition, tree.Comparison) and condition.operators == ("==",):
            for own, other in permutations(condition.children, 2):
                uses = [any(use.name == index for use in free_names(side)) for side in (own, other)]
                if uses == [True, False] and not changes(own, scope.bind(index, as_expr(0))):
                    yield own, other


def _enter(context: Context, clause: tree.Clause, scope: Scope, pairs: Pairs | None = None) -> Scope:
    parents, written = scope.loop.count if scope.loop else 1, clause.children[0]
    if clause.index is None:
        return _where(_condition(context, written, scope), scope)
    counter, vector = _fresh_counter(context, clause.index, scope), None
    if isinstance(written, tree.Range):
        first, step, counts, header = range_parts([context.constant(end, scope, "a range") for end in written.children])
    else:
        vector = _vector(context, written, scope)
        first, step, counts = np.ones(1), np.ones(1), np.array([vector.shape.size])
        counter, header = (
            _fresh_counter(context, f"{clause.index}_at", scope),
            PrintedOnly(f"1:{counts[0]}", level=Level.RANGE),
        )
    first, step, counts = (np.broadcast_to(part, parents) for part in (first, step, counts))
    if pairs is None:
        limits.ITERATIONS.check(counts.sum(), clause.span, "this loop")
        outer = np.repeat(np.arange(parents), counts.astype(np.intp))
        pairs = outer, np.arange(len(outer)) - (np.cumsum(counts) - counts).astype(np.intp)[outer]
    iterations, offsets = pairs
    values = counted = first[iterations] + step[iterations] * offsets
    derivation = PrintedOnly(counter)
    if vector is not None:
        by_iteration = vector.data.reshape(len(vector.data), vector.shape.size)
        values = by_iteration[iterations if vector.loop else 0, offsets]
        derivation = PrintedOnly(f"{{0}}[{counter}]", [vector], inner=Level.ATOMIC)
    loop = Loop(scope.loop, iterations, header, (clause.index, values), (counter, counted))
    index = Constant(values[:, None, None], loop=loop, derivation=derivation)
    return replace(scope.bind(clause.index, index), loop=loop)


def _where(condition: Constant, scope: Scope) -> Scope:
    kept = np.flatnonzero(np.broadcast_to(condition.data.ravel(), scope.loop.count if scope.loop else 1))
    return replace(scope, loop=Loop(scope.loop, kept, condition))


def _fresh_counter(context: Context, name: str, scope: Scope) -> str:
    around = [loop.counter[0] for loop in scope.loop.chain() if loop.counter] if scope.loop else []
    while name in around or context.is_value(name):
        name += "_"
    context.note_counter(name)
    return name


def _condition(context: Context, node: Node, scope: Scope) -> Constant:
    condition = context.constant(node, scope, "the condition of a loop")
    if condition.data.dtype != bool or not condition.shape.is_scalar:
        raise CvxError("`if` needs one true or false, as a comparison of scalars gives", node.span)
    return condition


def _vector(context: Context, node: Node, scope: Scope) -> Constant:
    vector = context.constant(node, scope, "what an index runs over")
    if not vector.shape.is_vector:
        raise CvxError(f"an index runs over a range or a vector, not over {vector.shape}", node.span)
    require_present(vector)
    if not (scope.in_output or context.point):
        context.warn(keys.left_out_keys(vector), node.span)
    return vector


def _unroll(context: Context, clause: tree.Clause, scopes: Sequence[Scope]) -> Iterator[Scope]:
    total = 0
    for scope in scopes:
        if clause.index is None:
            if same_at_each_iteration(_condition(context, clause.children[0], scope)).data.item():
                yield scope
            continue
        vector = same_at_each_iteration(_vector(context, clause.children[0], scope))
        total += vector.size
        limits.UNROLLED_ITERATIONS.check(total, clause.span, "this loop")
        for at, value in enumerate(vector.data.ravel().tolist()):
            inner = scope.bind(clause.index, Constant(vector.data.reshape(-1, 1, 1)[at : at + 1]))
            yield replace(inner, indices=(*scope.indices, (clause.index, value)))


def lower_loop(context: Context, node: tree.Loop, scope: Scope) -> Expr:
    function, body = node.function, node.children[0]
    if function not in (None, "sum", "mean", "max", "min") or function in scope.functions:
        hint = f"make a list first: `{function}([{node.span.text.partition('(')[2][:-1]}])`"
        loop = body.span.to(node.children[-1].span)
        message = f"`{function}` cannot take a loop; only `sum`, `mean`, `max` and `min` can"
        raise CvxError(message, help=hint, fixes=[Edit(f"[{loop.raw}]", loop)])
    if function is None:
        _require_list(node)

    def item_of(inner: Scope) -> Expr:
        item = context.expression(body, inner)
        return item if function is None else (numeric if function in ("max", "min") else real_or_complex)(item)

    iterations = run_loop(context, node, scope, item_of)
    items = [item for _, item in iterations]
    if not items:
        if function is None:
            return fill(0, 0, 1)
        if function == "sum":
            return as_expr(0)
        raise CvxError(f"`{function}` needs at least one item, but this loop has no turns")
    inner = iterations[0][0].loop
    if inner is not None and inner is not scope.loop:
        result = combine(function, items[0], inner, scope.loop)
        indices = [values for _, values in inner.indices()]
    elif function is None:
        result = _unrolled_list(node, iterations)
        indices = list(
            np.array([[cell for _, cell in one.indices[len(scope.indices) :]] for one, _ in iterations], object).T
        )
    else:
        return _unrolled_combination(function, items)
    if function is None and not scope.loop and all(item.shape.is_scalar for item in items):
        grids = [cells.reshape(result.shape.dims) for cells in indices]
        rows = _named(result.shape.rows, grids[0][:, 0])
        result.shape = Shape(rows, _named(result.shape.cols, grids[1][0]) if len(grids) > 1 else result.shape.cols)
    return result


def _named(axis: Axis, index: Cells) -> Axis:
    """A list over names takes them, unless one is repeated."""
    if not any(isinstance(cell, str) for cell in index) or len(set(index)) < len(index):
        return axis
    return Axis(axis.size, key_names(index[:, None]))


def _unrolled_combination(function: str, items: list[Expr]) -> Expr:
    shapes = [item.shape for item in items if not _is_zero(item)]  # An empty sum is 0, in any shape.
    for shape in shapes:
        if shape.dims != shapes[0].dims:
            raise CvxError(f"`{function}` combines items of one shape, but has {shapes[0]} and {shape}")
    if function in ("max", "min"):
        extreme = Maximum if function == "max" else Minimum
        return extreme(*items) if len(items) > 1 else items[0]
    total = Sum(items, [1] * len(items))
    return total if function == "sum" else fold_constants(total) / len(items)


def _is_zero(x: Expr) -> bool:
    return isinstance(x, Constant) and x.shape.is_scalar and x.equals(0)


def _steps(clauses: Sequence[tree.Clause]) -> Iterator[tree.Clause]:
    """The clauses, with `if a and b` as two, so that b is tested only where a holds."""
    for clause in clauses:
        conditions = [clause.children[0]]
        while clause.index is None and tree.is_operation(conditions[0], "and"):
            conditions[:1] = conditions[0].children
        yield from (tree.Clause(clause.span, (one,), clause.index) for one in conditions)


def _require_list(node: tree.Loop) -> None:
    first, *rest = node.clauses
    if any(clause.index for clause in rest):
        depends = any(use.name == first.index for use in free_names(rest[0]))
        if len(rest) > 1 or depends:
            raise _ambiguous_list()


def _ambiguous_list() -> CvxError:
    return CvxError(
        "a list over several indices is a matrix, so it needs two independent ranges, scalar items and no `if`",
        help="for one long vector, nest the lists: `[[e for j in 1:i] for i in 1:n]`",
    )


def _unrolled_list(node: tree.Loop, iterations: list[tuple[Scope, Expr]]) -> Expr:
    items = [item for _, item in iterations]
    if sum(bool(clause.index) for clause in node.clauses) == 1:
        return blocks([[item] for item in items])
    if not all(item.shape.is_scalar for item in items):
        raise _ambiguous_list()
    across = sum(inner.indices[-2] is iterations[0][0].indices[-2] for inner, _ in iterations)
    return blocks([items[at : at + across] for at in range(0, len(items), across)])


def combine(function: str | None, item: Expr, inner: Loop, outer: Loop | None) -> Expr:
    counts = np.bincount(inner.iterations_of(outer), minlength=outer.count) if outer else np.array([inner.count])
    if function is None:
        return _list(item, inner, outer, counts)
    if function != "sum" and not counts.all():
        raise CvxError(f"`{function}` needs at least one item, but for some turns of the outer loop it has none")
    if function in ("max", "min"):
        extreme = LoopExtreme([lift(item, inner)], item.shape, inner, outer)
        extreme.called = function
        return extreme
    total = _sum_over(item, inner, outer)
    if function == "sum":
        return total
    ones = lift(as_expr(1), inner)
    return fold_constants(total) / (fold_constants(LoopSum([ones], ones.shape, inner, outer)) if outer else inner.count)


def _list(item: Expr, inner: Loop, outer: Loop | None, counts: Ints) -> Expr:
    """A list over one index is a vector, and over two a matrix. Its shape must be the same at each outer iteration."""
    if outer and np.ptp(counts):
        raise Varies(outer)
    if not inner.index or inner.parent is outer:
        return Listing(lift(item, inner), inner, outer, None)
    row_lengths = np.bincount(inner.parent_iterations)
    if outer and np.ptp(row_lengths):
        raise Varies(outer)
    if not item.shape.is_scalar:
        raise _ambiguous_list()
    return Listing(lift(item, inner), inner, outer, int(row_lengths[0]))


def _sum_over(item: Expr, inner: Loop, outer: Loop | None) -> Expr:
    if outer is None and type(item) is Times and item.is_linear:
        weights = item.operands[0]
        if item.factor.loop and weights.shape.is_scalar and not item.shape.is_scalar:
            return Combination([lift(weights, inner), item.factor], item.shape, inner, None)
    return LoopSum([lift(item, inner)], item.shape, inner, outer)
