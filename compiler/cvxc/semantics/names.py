"""Which names a file defines, uses, and leaves open."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, did_you_mean, listing
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

BUILT_IN_VALUES = {"pi": 3.141592653589793, "inf": float("inf"), "true": True, "false": False}
_HABITS = {"Inf": "inf", "infinity": "inf", "True": "true", "False": "false", "π": "pi", "e": "exp(1)", "I": "eye(n)"}


def free_names(root: Node) -> Iterator[tree.Name]:
    """The uses of values that the statement does not bind itself."""
    pending: list[tuple[Node, frozenset[str]]] = [(root, frozenset())]
    while pending:
        node, bound = pending.pop()
        children = node.children
        if isinstance(node, tree.Name):
            if node.name not in bound:
                yield node
        elif isinstance(node, tree.Loop):
            inner = []
            for clause in node.clauses:
                inner.append((clause.children[0], bound))
                bound |= {clause.index or ""}
            pending += [*reversed(inner), (children[0], bound)]
            continue
        elif isinstance(node, tree.Function):
            bound |= {
                *node.formals,
                *(one.name for one in children if isinstance(one, tree.Declaration | tree.Definition)),
            }
        elif isinstance(node, tree.Membership):
            children = (*children[:-1], *children[-1].children)
        elif isinstance(node, tree.Call) and node.name == "dual":
            continue
        pending += [(child, bound) for child in reversed(children)]


@dataclass(frozen=True)
class Names:
    defined: dict[str, Node]
    used: dict[str, tree.Name]  # with its first use
    parameters: set[str]  # the names that data may supply
    labels: set[str]
    inferred: tree.Name | None
    depends_on: dict[str, set[str]]  # for each defined name, those that its statement uses


def survey(statements: Sequence[Node], data: Iterable[str]) -> Names:
    """Refuses a name that is defined twice, defined and also given as data, or neither."""
    supplied, defined, used, sizes = set(data), dict[str, Node](), dict[str, tree.Name](), set[str]()
    depends_on, functions = dict[str, set[str]](), dict[str, set[str]]()
    for statement in statements:
        uses = set()
        for use in free_names(statement):
            used.setdefault(use.name, use)
            uses.add(use.name)
        for node in statement.descendants() if functions and isinstance(statement, tree.Named) else ():
            if isinstance(node, tree.Call):
                uses.update(functions.get(node.name, ()))
        if isinstance(statement, tree.Function):
            functions[statement.name] = uses
        if isinstance(statement, tree.Declaration) and statement.kind == "parameter":
            sizes |= {size.name for size in statement.sizes if isinstance(size, tree.Name)} - defined.keys()
        if isinstance(statement, tree.Declaration | tree.Definition | tree.Output) and not reports_itself(statement):
            _define(statement, defined, supplied)
            depends_on[statement.name] = uses
    open_names = [
        use
        for name, use in used.items()
        if not any(name in known for known in (defined, supplied, sizes, BUILT_IN_VALUES))
    ]
    has_objective = any(isinstance(statement, tree.Objective) for statement in statements)
    may_infer = has_objective and not any(tree.declares(statement, "variable") for statement in statements)
    if open_names and not (may_infer and len(open_names) == 1):
        raise _unknown(open_names, [*defined, *sizes, *supplied], supplied - used.keys() - defined.keys(), may_infer)
    declared = {name for name, statement in defined.items() if tree.declares(statement, "parameter")}
    parameters = declared | (used.keys() - defined.keys())
    labels = {statement.label for statement in statements if isinstance(statement, tree.Constraint) and statement.label}
    return Names(defined, used, parameters, labels, open_names[0] if open_names else None, depends_on)


def reports_itself(statement: Node) -> bool:
    """`output r = r`, which reports a definition under its own name."""
    return isinstance(statement, tree.Output) and tree.restates(statement)


def _define(
    statement: tree.Declaration | tree.Definition | tree.Output, defined: dict[str, Node], supplied: set[str]
) -> None:
    name, is_definition = statement.name, isinstance(statement, tree.Definition)
    equality = f"for an equality, write `{name} == {statement.children[0].span.brief}`" if is_definition else ""
    if name in defined:
        raise CvxError(f"`{name}` is already defined, on line {defined[name].span.line}", statement.span, help=equality)
    if name in supplied and not tree.declares(statement, "parameter"):
        kind = "a variable" if isinstance(statement, tree.Declaration) else "defined"
        hint = f"{equality}; for a default that data may replace, write `parameter {name} = ...`" if equality else ""
        raise CvxError(f"`{name}` is {kind} here, but the data supplies it too", statement.span, help=hint)
    defined[name] = statement


def _unknown(uses: list[tree.Name], known: list[str], spare: set[str], may_infer: bool) -> CvxError:
    suspect = next((use for use in uses if did_you_mean(use.name, spare)), None)
    first = suspect or uses[0]
    hint = (
        f"write `{_HABITS[first.name]}`"
        if first.name in _HABITS
        else did_you_mean(first.name, spare if suspect else known)
    )
    if may_infer and not suspect:
        return CvxError(
            f"{listing(f'`{use.name}`' for use in uses)} are not defined, and only one of them can be the variable",
            first.span,
            help=(hint and hint + " Otherwise ") + "supply the others as data, or declare the unknowns with `variable`",
        )
    hint = hint or f"supply it as data, or declare it, as in `variable {first.name}` or `parameter {first.name} = 1`"
    return CvxError(f"`{first.name}` is not defined", first.span, help=hint)


@dataclass(frozen=True, eq=False)
class UserFunction:
    definition: tree.Function
    callees: Mapping[str, UserFunction]  # the user's functions that it calls, all defined before it
    operations: int
    depth: int


def measure(root: Node, functions: Mapping[str, UserFunction]) -> tuple[dict[str, UserFunction], int, int]:
    """The functions that a statement calls, and its operations and depth of calls once they are inlined."""
    callees, operations, depth = {}, 0, 0
    for node in root.descendants():
        operations += 1
        if isinstance(node, tree.Call) and (callee := functions.get(node.name)):
            callees[node.name], operations, depth = callee, operations + callee.operations, max(depth, callee.depth)
    limits.NESTING.check(depth, root.span)
    return callees, operations, depth + 1
