"""A filter that finds nothing drops its rows from the model, so a misspelt key draws a warning."""

from __future__ import annotations

from collections.abc import Sequence

from cvxc.model.data_functions import Pointwise
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.printing.describe import describe
from cvxc.semantics.operations.comparisons import COMPARISONS, never_held
from cvxc.semantics.scope.context import Context, Scope
from cvxc.syntax import tree
from cvxc.syntax.tree import Node


def note_keys(context: Context, node: tree.Comparison, sides: Sequence[Expr], scope: Scope) -> None:
    """For a comparison of a column with one key."""
    (word, written), (column, _) = sorted(zip(sides, node.children, strict=True), key=lambda side: side[0].shape.size)
    if not (isinstance(word, Constant) and isinstance(column, Constant) and word.shape.is_scalar):
        return
    if column.loop or column.shape.size < 2 or column.is_sparse:
        return
    if word.loop or (scope.indices and not isinstance(written, tree.Literal)):
        note_loop_keys(context, word, written, column, describe(column))
    elif word.dtype == object:
        context.warn("".join(never_held(word, column).values()), node.span)


def note_loop_keys(context: Context, word: Constant, written: Node, column: Constant, described: str) -> None:
    """A node may start no arc but end one, so a key counts as found if any column in its loop holds it.

    A number that is computed, as for a lag, is expected to miss.
    """
    if word.dtype == object or (isinstance(written, tree.Name) and column.is_read and context.point is None):
        for key, warning in never_held(word, column, described).items():
            if not warning or (written.span.text, key) not in context.sought:
                context.sought[written.span.text, key] = warning, written.span


def warn_of_loop_keys(context: Context) -> None:
    absent = [one for one in context.sought.values() if one[0]]
    context.sought.clear()
    if absent:
        warning, span = absent[0]
        context.warn(warning + (f" (nor {len(absent) - 1:,} more keys)" if len(absent) > 1 else ""), span)


def note_empty(context: Context, key: Constant | None, written: Node, scope: Scope) -> None:
    if key is None or key.dtype != bool or scope.loop or scope.indices or scope.in_output or context.point:
        return
    if key.size > 1 and not key.data.any() and _tests_numbers(key):
        context.warn(f"no row meets `{written.span.brief}`", written.span)


def _tests_numbers(mask: Constant) -> bool:
    """Text that a column never holds has a warning of its own, and `missing` may well find nothing."""
    if not isinstance(node := mask.derivation, Pointwise):
        return False
    args = [arg for arg in node.args if isinstance(arg, Constant)]
    if node.called in COMPARISONS:
        return any(arg.is_read for arg in args) and not all(arg.dtype == object for arg in args)
    return node.called in ("and", "or") and any(map(_tests_numbers, args))
