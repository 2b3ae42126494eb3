"""A solved model is frozen into a `Predictor`, by partial evaluation of its text.

The statements that wait for new data are kept. Each largest part of them that does not wait is replaced by a name for
its value, so the training rows are kept only if such a part is those rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvxc.atoms import BUILTINS
from cvxc.base.diagnostics import CvxError, Span, diagnostic_of
from cvxc.data.formats.predictor import Predictor
from cvxc.data.table import Table
from cvxc.model.cells import with_gaps, without_repeated_names
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.passes.reduce import FreshNames
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.semantics.operations import calls
from cvxc.semantics.scope.context import Context, Scope
from cvxc.semantics.scope.names import BUILT_IN_VALUES
from cvxc.semantics.scope.symbols import Analysis
from cvxc.semantics.scope.unavailable import require
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

TEST_SUFFIX = "_test"
_EVIDENCE = ("log_likelihood", "residual", "loss", "cluster")


def open_names(checked: Analysis) -> list[str]:
    """The parameters that the solution does not rest on, and that are one number, or lack data, or hold test rows."""
    return [
        name
        for name, symbol in checked.symbols.items()
        if symbol.kind == "parameter"
        and name not in checked.fitted
        and (name in checked.names.defined or name in checked.data)
        and (symbol.missing_data or name.endswith(TEST_SUFFIX) or (symbol.shape and symbol.shape.is_scalar))
    ]


def freeze(compiled: Compiled, context: Context) -> Predictor:
    """`context` is that of the solution."""
    checked, statements = compiled.checked, compiled.statements
    opened = open_names(checked)
    waiting = {name for name in checked.symbols if not checked.sources(name).isdisjoint(opened)}
    for statement in statements:
        if isinstance(statement, tree.Declaration) and statement.name in opened:  # New rows give new sizes.
            sizes = {size.name for size in statement.sizes if isinstance(size, tree.Name)}
            waiting |= sizes - checked.fitted - checked.names.defined.keys() - checked.data.keys()
    waiting = {name for name in checked.symbols if not checked.sources(name).isdisjoint(waiting)}
    wanted = {source for name in checked.outputs for source in checked.sources(name)} & waiting
    freezer = _Freezer(checked, context, waiting)
    with guarded():
        text = freezer.text(statements, wanted, opened)
    columns = {
        name: names
        for name, symbol in checked.symbols.items()
        if symbol.kind == "parameter"
        and name in checked.fitted
        and symbol.shape
        and (names := symbol.shape.cols.labels())
    }
    opened = [name for name in opened if name in wanted]
    name = compiled.inputs.source.name
    return Predictor(name, text, freezer.known, opened, columns, freezer.written, list(freezer.uncertain))


class _Freezer:
    def __init__(self, checked: Analysis, context: Context, waiting: Set[str]) -> None:
        self._checked, self._context, self._waiting = checked, context, waiting
        self._scope = Scope(context.functions, in_output=True)
        local = {name for one in checked.functions.values() for name in _bound_in(one.definition)}
        self._fresh = FreshNames(lambda name: checked.is_taken(name) or name in local)
        self._called: set[str] = set()
        self.known: dict[str, Table] = {}
        self.written: dict[str, str] = {}
        self.uncertain: dict[str, Expr] = {}  # The estimates of a waiting `summary` are made from these.
        self._inferences: dict[str, tree.Call] = {}
        self._in_estimates: set[str] = set()
        self._is_estimate = False

    def text(self, statements: Sequence[Node], wanted: Set[str], opened: Sequence[str]) -> str:
        """Later statements go first, since they show which of the user's functions are still called."""
        kept: list[tuple[int, str]] = []
        for statement in reversed(statements):
            is_function = isinstance(statement, tree.Function)
            if isinstance(statement, tree.Named) and statement.name in (self._called if is_function else wanted):
                kept.append((statement.span.line, self._statement(statement, statement.name in opened)))
        for name in opened:
            if name in wanted and name not in self._checked.names.defined:
                kept.append((1, f"parameter {name}{self._default(name)}"))
        for name, call in self._inferences.items():
            self.known[name] = replace(self._covariance(call), saved_as="digest")
        text, line = "", 1
        for start, written in reversed(kept):
            text += ("\n" * (start - line) or "; " * bool(text)) + written
            line = max(line, start) + written.count("\n")
        return text

    def _statement(self, statement: tree.Named, is_open: bool) -> str:
        self._is_estimate = statement.name in self._in_estimates or isinstance(statement, tree.Function)
        if not isinstance(statement, tree.Declaration):
            return self._frozen(statement.span, statement.children, _bound_in(statement))
        sizes = ", ".join(self._frozen(size.span, [size], set()) for size in statement.sizes)
        default = self._default(statement.name) if is_open else ""
        if statement.default and self._waits(statement.default, _bound_in(statement)):
            default = " = " + self._frozen(statement.default.span, [statement.default], _bound_in(statement))
        attributes = "".join(f" {one.name}" for one in statement.attributes)
        return f"parameter {statement.name}{sizes and f'({sizes})'}{attributes}{default}"

    def _default(self, name: str) -> str:
        """One number keeps the value that it had. Test rows are forgotten."""
        value = self._context.values.get(name)
        if not isinstance(value, Constant) or not value.shape.is_scalar or name.endswith(TEST_SUFFIX):
            return ""
        return " = " + self._keep(value, self._made_up(name, name))

    def _frozen(self, span: Span, roots: Sequence[Node], bound: Set[str]) -> str:
        source, text, at = span.source.text, "", span.start
        for node, name in sorted(self._replacements(roots, bound), key=lambda pair: pair[0].span.start):
            is_tight = any(source[edge : edge + 1].isalnum() for edge in (node.span.start - 1, node.span.end))
            text += source[at : node.span.start] + (f" {name} " if is_tight else name)
            at = node.span.end
        return text + source[at : span.end]

    def _replacements(self, roots: Sequence[Node], bound: Set[str]) -> Iterator[tuple[Node, str]]:
        pending = list(roots)
        while pending:
            node = pending.pop()
            if isinstance(node, tree.Name):
                self._keep_name(node)
            elif name := self._evaluated(node, bound):
                yield node, name
            elif isinstance(node, tree.Call) and self._is_inference(node, bound):
                yield from self._inference(node, bound)
            else:
                digest = self._digest(node, bound) if isinstance(node, tree.Call) else None
                yield from [digest] if digest else ()
                self._called |= {node.name} & self._context.functions.keys() if isinstance(node, tree.Call) else set()
                pending += [child for child in node.children if not (digest and child is digest[0])]

    def _is_inference(self, call: tree.Call, bound: Set[str]) -> bool:
        """Whether it is a `summary` of which only the estimates wait."""
        named = [one for one, keyword in zip(call.children, call.keywords, strict=True) if keyword in _EVIDENCE]
        is_built_in = call.name in ("summary", "covariance") and call.name not in self._context.functions
        return is_built_in and bool(named) and not any(self._waits(one, bound) for one in named)

    def _inference(self, call: tree.Call, bound: Set[str]) -> Iterator[tuple[Node, str]]:
        others, was_estimate = [], self._is_estimate
        for child, keyword in zip(call.children, call.keywords, strict=True):
            if keyword in _EVIDENCE:
                self._inferences[name := self._made_up("learnt", child.span.text)] = call
                yield child, name
            else:
                others.append(child)
                self._in_estimates |= {
                    one for name in self._checked.names.read_by(child) for one in self._checked.sources(name)
                }
        self._is_estimate = True
        yield from self._replacements(others, bound)
        self._is_estimate = was_estimate

    def _covariance(self, call: tree.Call) -> Table:
        """That of the uncertain values, beside the degrees of freedom; or else why there is none."""
        names = [tree.Name(call.span, (), f" {name}") for name in self.uncertain]
        named = [(word, one) for word, one in zip(call.keywords, call.children, strict=True) if word in _EVIDENCE]
        keywords, evidence = zip(*named, strict=True)
        whole = tree.Call(call.span, (*names, *evidence), "covariance", (*[None] * len(names), *keywords))
        scope = replace(self._scope, local={f" {name}": value for name, value in self.uncertain.items()})
        try:
            found = self._context.constant(whole, scope, "")
        except CvxError as error:
            return Table(np.array([[diagnostic_of(error).message]], object))
        return Table(
            np.column_stack([found.array, np.full(found.shape.rows.size, found.provenance.degrees_of_freedom)])
        )

    def _made_up(self, hint: str, written: str) -> str:
        self.written[name := self._fresh(hint)] = written
        return name

    def _note(self, name: str, value: Expr) -> None:
        if self._is_estimate and self._inferences and not isinstance(value, Constant):
            self.uncertain[name] = value

    def _waits(self, node: Node, bound: Set[str]) -> bool:
        return any(name in self._waiting or name in bound for name in self._checked.names.read_by(node))

    def _keep_name(self, node: tree.Name) -> None:
        """A name that some loop binds may also be the file's, where that loop does not reach."""
        is_built_in = node.name in BUILT_IN_VALUES and node.name not in self._context.values
        if node.name not in self._waiting and not is_built_in:
            with suppress(CvxError):
                value = require(self._context.lookup(node, self._scope))
                if node.name not in self.known:
                    self._keep(self._context.value_of(value, ""), node.name, value.family)
                self._note(node.name, value)

    def _evaluated(self, node: Node, bound: Set[str]) -> str | None:
        """Literals stay as they are. So does what has no value by itself, as a range up to `end` has none."""
        is_statement = isinstance(node, tree.Named | tree.Objective | tree.Constraint | tree.Clause | tree.Membership)
        reads = any(isinstance(one, tree.Name | tree.Call) for one in node.descendants())
        if reads and not (is_statement or isinstance(node, tree.Range) or self._waits(node, bound)):
            with suppress(CvxError):
                value = self._context.expression(node, self._scope)
                self._note(
                    name := self._keep(self._context.value_of(value, ""), self._made_up("fitted", node.span.text)),
                    value,
                )
                return name
        return None

    def _digest(self, call: tree.Call, bound: Set[str]) -> tuple[Node, str] | None:
        function = None if call.name in self._context.functions else BUILTINS.get(call.name)
        if (
            not (function and function.learn)
            or call.keywords[0]
            or any(self._waits(one, bound) for one in call.children[1:])
        ):
            return None
        learner = replace(function, make=function.learn, operands=function.operands[1:])
        with suppress(CvxError):
            written = list(zip(call.keywords, call.children, strict=True))[1:]
            arguments = [
                calls.Argument(word, self._context.expression(one, self._scope), one.span) for word, one in written
            ]
            operands = calls.bind(learner, arguments)[0]
            if len(operands) == len(learner.operands):  # `train` is the last of them.
                digest = calls.call(learner, arguments, self._context.value_of)
                assert isinstance(digest, Constant)
                name = self._keep(digest, self._made_up("learnt", operands[-1].span.text))
                self.known[name] = replace(self.known[name], saved_as="digest")
                return next(one for one in call.children if one.span == operands[-1].span), name
        return None

    def _keep(self, value: Constant, name: str, family: tuple[int, int, int] | None = None) -> str:
        cells = with_gaps(value).matrix
        axes = without_repeated_names(value).rows, value.shape.cols
        rows, cols = (None if axis.names is None else list(axis.names) for axis in axes)
        table = Table(cells, rows, cols, first_indices=(axes[0].first_index, axes[1].first_index))
        self.known[name] = Table(cells.reshape(family)) if family else table
        return name


def _bound_in(statement: Node) -> set[str]:
    """The loop indices, arguments and local names that occur anywhere in it."""
    names = set(statement.formals) if isinstance(statement, tree.Function) else set()
    for node in statement.descendants():
        if isinstance(node, tree.Clause) and node.index:
            names.add(node.index)
        elif isinstance(node, tree.Declaration | tree.Definition) and node is not statement:
            names.add(node.name)
    return names
