"""A reduced model is printed as .cvx text that compiles again to the same program."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from cvxc.base.diagnostics import printable, shorten
from cvxc.model.model import COMPARISONS, Constraint, Model
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.loops import clauses
from cvxc.model.nodes.text import Level, Text, literal, scalar
from cvxc.model.nodes.variable import Variable
from cvxc.model.walk import post_order

_WIDTH = 116  # Comments still fit 120 columns when a listing is indented.
_LONG = 200  # A shared part with a longer text gets a name, or the text could double at each level of sharing.


def show(model: Model, fresh: Callable[[str], str]) -> str:
    return _Printer(model, fresh).text()


class _Printer:
    """Writes each declaration and definition just before its first use."""

    def __init__(self, model: Model, fresh: Callable[[str], str]) -> None:
        self._model, self._fresh = model, fresh
        self._lines: list[str] = []
        self._texts: dict[Expr, Text] = {}
        self._defined: set[str] = set()
        self._iterations: dict[Loop, str] = {}
        self._labels: set[str] = set()
        roots = [*model.variables, *model.expressions()]
        self._nodes = list(post_order(roots, self._parts))
        self._uses = Counter(part for node in self._nodes for part in self._parts(node))

    def text(self) -> str:
        model = self._model
        if model.remark:
            self._comment(model.remark)
        self._write([node for node in self._nodes if isinstance(node, Constant) and node.name])
        self._write([variable for variable in model.variables if variable.sizes is not None])
        for step in model.steps:
            reason = step.rule or next((one.remark for one in step.constraints if one.remark), "")
            heading = f"line {step.span.line}, {shorten(step.span.text, 60)}: {reason}"
            self._comment(heading if reason else f"line {step.span.line}")
            for constraint in step.constraints:
                self._constraint(constraint)
        if model.objective:
            self._comment(f"line {model.objective.span.line}")
            (text,) = self._write([model.objective.expression])
            self._lines.append(f"{'maximize' if model.objective.maximize else 'minimize'} {text}")
        return "\n".join(self._lines).strip() + "\n"

    def _comment(self, text: str) -> None:
        self._lines += ["", *textwrap.wrap(printable(text), _WIDTH, initial_indent="# ", subsequent_indent="# ")]

    @staticmethod
    def _parts(node: Expr) -> Sequence[Expr]:
        if isinstance(node, Variable):
            return [node.switches] if node.switches else node.sizes or ()
        return node.printed

    def _write(self, roots: Sequence[Expr]) -> list[Text]:
        for node in post_order(roots, self._parts, self._texts):
            parts = [self._texts[part] for part in self._parts(node)]
            self._texts[node] = self._declare(node, parts) if isinstance(node, Variable) else self._define(node, parts)
        return [self._texts[root] for root in roots]

    def _define(self, node: Expr, parts: list[Text]) -> Text:
        if isinstance(node, Constant) and node.name:
            if node.provenance.declaration:
                self._lines.append(
                    f"{node.provenance.declaration} = {parts[0]}" if parts else node.provenance.declaration
                )
                return Text(node.name)
            if not parts and node.provenance.file is not None:  # Data needs no declaration.
                return Text(node.name)
        text = node.show(*parts)
        deserves_name = node.name or (self._uses[node] > 1 and len(text.text) > _LONG)
        if node.loop or not deserves_name:
            return text
        # A definition may stand twice: reduced in a constraint, and with its squares kept in the objective.
        name = node.name if node.name and node.name not in self._defined else self._fresh(node.name or "part")
        self._defined.add(name)
        self._lines.append(f"{name} = {text}")
        return Text(name)

    def _declare(self, variable: Variable, sizes: list[Text]) -> Text:
        dims = _declared_sizes(variable, [] if variable.switches else sizes)
        name = self._fresh(variable.name) if variable.is_local else variable.name  # Each call has its own.
        shape = f"({', '.join(map(str, dims))})" if dims else ""
        self._lines.append(" ".join([f"variable {name}{shape}", *variable.attributes]))
        if variable.switches and len(dims) == 3:
            turn, other = self._fresh("turn"), sizes[0].text.partition("[")[0]
            self._lines.append(f"{name}[{turn}] == 1 or {other}[{turn}] == 0 for {turn} in 1:{dims[0]}")
        elif variable.switches:
            self._lines.append(f"{name} == 1 or {sizes[0].text.partition('[')[0]} == 0")
        return Text(f"{name}[{self._iteration(variable.loop)}]" if variable.loop else name)

    def _iteration(self, loop: Loop) -> str:
        """A key that picks the current iteration: a formula in the indices if there is one, else a search for them."""
        if loop not in self._iterations:
            self._iterations[loop] = _iteration_formula(loop) or self._iteration_search(loop)
        return self._iterations[loop]

    def _iteration_search(self, loop: Loop) -> str:
        tests = []
        for index, values in loop.indices(printed=True):
            table = self._fresh(f"{index}_at_turn")
            self._lines.append(f"{table} = {literal(values[:, None])}")
            tests.append(f"{table} == {index}")
        return " and ".join(tests)

    def _constraint(self, constraint: Constraint) -> None:
        members = [_arithmetic(member) for member in self._write(constraint.members)]
        if constraint.relation in COMPARISONS:
            text = f" {constraint.relation} ".join(map(str, members))
        else:
            exponents = np.array(constraint.exponents[:1] if len(members) == 3 else constraint.exponents)
            setting = f"({literal(exponents[:, None])})" if len(exponents) else ""
            text = f"({', '.join(map(str, members))}) in {constraint.relation}{setting}"
        if constraint.loop:
            loops = constraint.loop.chain()
            text += clauses(loops, self._write([loop.header for loop in loops]))
        if label := constraint.statement.label:  # Each half of a bound, and each unrolled iteration, needs its own.
            text = f"{self._fresh(label) if label in self._labels else label}: {text}"
            self._labels.add(label)
        self._lines.append(text)


def _declared_sizes(variable: Variable, written: list[Text]) -> Sequence[Text | int]:
    iterations, rows, cols = variable.dims
    if variable.loop:  # One for each iteration makes a vector of scalars, or a batch of matrices.
        return (iterations,) if variable.shape.is_scalar and not variable.structure else (iterations, rows, cols)
    if written:
        return written
    if variable.family:
        return variable.family
    if variable.shape.is_scalar:
        return ()
    return (rows,) if cols == 1 else (rows, cols)


def _arithmetic(member: Text) -> Text:
    """A comparison cannot be a member of a constraint, but its value as 0 or 1 can."""
    return member if member.level > Level.COMPARISON else Text(f"1*({member})", Level.PRODUCT)


def _iteration_formula(loop: Loop) -> str:
    names, columns = zip(*loop.indices(printed=True), strict=True)
    table, iterations = np.column_stack([*columns, np.ones(loop.count)]), np.arange(1, loop.count + 1)
    weights = np.round(np.linalg.lstsq(table, iterations)[0])
    if not np.array_equal(table @ weights, iterations):
        return ""
    text = ""
    for weight, name in zip(weights, (*names, ""), strict=True):
        if weight:
            term = f"{scalar(abs(weight))}*{name}".removesuffix("*").removeprefix("1*")
            text += f" - {term}" if weight < 0 else f" + {term}"
    return text[3:] if text.startswith(" + ") else "-" + text[3:]
