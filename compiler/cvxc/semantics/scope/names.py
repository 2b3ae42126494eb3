"""Name resolution finds which names a file defines, uses and leaves open, from the syntax tree alone."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from cvxc.base import limits
from cvxc.base.diagnostics import Diagnostic, Report, did_you_mean, formulas, listing
from cvxc.syntax import errors, tree
from cvxc.syntax.tree import Node

BUILT_IN_VALUES = {"pi": 3.141592653589793, "inf": float("inf"), "true": True, "false": False}
HABITS = {"Inf": "inf", "infinity": "inf", "True": "true", "False": "false", "π": "pi", "e": "exp(1)", "I": "eye(n)"}
OF_LABELS = ("dual", "slack", "dual_range")  # Unless the user defines one of these, its argument is a label.


def free_names(root: Node, functions: Container[str] = OF_LABELS) -> Iterator[tree.Name]:
    """The uses of values that the statement does not bind itself. Without the user's `functions`, labels count too."""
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
        elif isinstance(node, tree.Call) and node.name in OF_LABELS and node.name not in functions:
            continue
        pending += [(child, bound) for child in reversed(children)]


@dataclass(frozen=True)
class Names:
    defined: dict[str, Node]
    used: dict[str, tree.Name]  # Each name comes with its first use.
    depends_on: dict[str, set[str]]  # The statement of each defined name uses these others.
    parameters: set[str]  # Data may supply these names.
    labels: set[str]
    inferred: tree.Name | None  # A file that declares no variable leaves this one name open.
    unknown: dict[str, Diagnostic]  # This and the next are empty, unless errors were reported.
    duplicates: set[Node]
    in_functions: dict[str, set[str]]  # Each of the user's functions uses these names, itself or through another.
    in_problem: set[str]  # The objective, the constraints and the variables' sizes use these names.

    def read_by(self, node: Node) -> tuple[str, ...]:
        """The names on whose values or data the meaning of a statement or an expression rests."""
        own = [node.name] if isinstance(node, tree.Declaration) else []
        return (*own, *_uses(node, free_names(node, self.in_functions), self.in_functions))


def _uses(root: Node, free: Iterable[tree.Name], functions: Mapping[str, set[str]]) -> set[str]:
    uses = {use.name for use in free}
    for node in root.descendants() if functions else ():
        if isinstance(node, tree.Call):
            uses.update(functions.get(node.name, ()))
    return uses


def resolve_names(statements: Sequence[Node], data: Iterable[str], report: Report) -> Names:
    """Reports a name that is defined twice, defined and also given as data, or neither."""
    supplied, sizes, duplicates = set(data), set[str](), set[Node]()
    defined, used = dict[str, Node](), dict[str, tree.Name]()
    depends_on, functions, in_problem = dict[str, set[str]](), dict[str, set[str]](), set[str]()
    for statement in statements:
        for use in (free := list(free_names(statement, functions))):
            used.setdefault(use.name, use)
        uses = _uses(statement, free, functions)
        if isinstance(statement, tree.Function):
            functions[statement.name] = uses
        if isinstance(statement, tree.Objective | tree.Constraint) or tree.declares(statement, "variable"):
            in_problem |= uses
        if isinstance(statement, tree.Declaration) and statement.kind == "parameter":
            sizes |= {size.name for size in statement.sizes if isinstance(size, tree.Name)} - defined.keys()
        if isinstance(statement, tree.Declaration | tree.Definition | tree.Output) and not _reports_itself(statement):
            if clash := _clash(statement, defined, supplied):
                report(clash)
            if defined.setdefault(statement.name, statement) is statement:
                depends_on[statement.name] = uses
            else:
                duplicates.add(statement)
    known = [*defined, *sizes, *supplied]
    closed = {*known, *BUILT_IN_VALUES}
    broken = [statement for statement in statements if isinstance(statement, tree.Broken)]
    doubtful = {use.name: one.error for one in broken for use in free_names(one, functions)}
    unknown = {name: error for name, error in doubtful.items() if name not in closed}
    open_names = [use for name, use in used.items() if name not in closed and name not in unknown]
    has_objective = any(isinstance(statement, tree.Objective) for statement in statements)
    may_infer = has_objective and not any(tree.declares(statement, "variable") for statement in statements)
    inferred = open_names.pop() if may_infer and len(open_names) == 1 else None
    for name, error in _unknown(open_names, known, supplied - used.keys() - defined.keys(), may_infer):
        report(error)
        unknown[name] = error
    declared = {name for name, statement in defined.items() if tree.declares(statement, "parameter")}
    parameters = declared | (used.keys() - defined.keys())
    labels = {statement.label for statement in statements if isinstance(statement, tree.Constraint) and statement.label}
    labels |= doubtful.keys()
    return Names(defined, used, depends_on, parameters, labels, inferred, unknown, duplicates, functions, in_problem)


def _reports_itself(statement: Node) -> bool:
    """`output r = r`, which reports a definition under its own name."""
    return isinstance(statement, tree.Output) and tree.restates(statement)


def _clash(
    statement: tree.Declaration | tree.Definition | tree.Output, defined: dict[str, Node], supplied: set[str]
) -> Diagnostic | None:
    name, span = statement.name, statement.span
    if name not in defined and (name not in supplied or tree.declares(statement, "parameter")):
        return None
    is_definition = isinstance(statement, tree.Definition)
    equality = f"for an equality, write `{name} == {statement.children[0].span.brief}`" if is_definition else ""
    if name in defined:
        message = f"`{name}` is already defined, on line {defined[name].span.line}"
        return Diagnostic(message, span, help=equality, fixes=formulas(f"{name} == {{0}}", span=span) * is_definition)
    kind = "a variable" if isinstance(statement, tree.Declaration) else "defined"
    hint = f"{equality}; for a default that data may replace, write `parameter {name} = ...`" if equality else ""
    return Diagnostic(f"`{name}` is {kind} here, but the data supplies it too", span, help=hint)


def _unknown(
    uses: list[tree.Name], known: list[str], spare: set[str], may_infer: bool
) -> Iterator[tuple[str, Diagnostic]]:
    """An error for each name, starting with those that look like a misspelling of `spare` data that nothing uses."""
    others = []
    for use in uses:
        if did_you_mean(use.name, spare):
            yield use.name, (error := _not_defined(use, spare))
        else:
            others.append(use)
    if may_infer and len(others) > 1:
        hint = _hint(others[0].name, known)
        error = Diagnostic(
            f"{listing(f'`{use.name}`' for use in others)} are not defined, and only one of them can be the variable",
            others[0].span,
            help=(hint and hint + " Otherwise ") + "supply the others as data, or declare the unknowns with `variable`",
        )
    # Where one of them may be the variable, they share one error.
    yield from ((use.name, error if may_infer else _not_defined(use, known)) for use in others)


def _not_defined(use: tree.Name, known: Iterable[str]) -> Diagnostic:
    fallback = f"supply it as data, or declare it, as in `variable {use.name}` or `parameter {use.name} = 1`"
    hint = errors.arrow_hint(use.span) or _hint(use.name, known) or fallback
    return Diagnostic(f"`{use.name}` is not defined", use.span, help=hint)


def _hint(name: str, known: Iterable[str]) -> str:
    return f"write `{HABITS[name]}`" if name in HABITS else did_you_mean(name, known)


@dataclass(frozen=True, eq=False)
class UserFunction:
    definition: tree.Function
    callees: Mapping[str, UserFunction]  # It calls these functions of the user's, all defined before it.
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
