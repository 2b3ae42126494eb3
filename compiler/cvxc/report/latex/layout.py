"""A model is laid out as in a paper: the objective, the constraints, and then what the names stand for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from cvxc.base.diagnostics import CvxError, Source
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.pipeline.inputs import Inputs
from cvxc.report.latex import sets
from cvxc.report.latex.expressions import Typesetter
from cvxc.report.latex.formula import BREAK, Level, applied, environment, wrap
from cvxc.report.latex.notation import Notation
from cvxc.report.latex.spelling import operator_name, spelt
from cvxc.semantics.scope.names import free_names
from cvxc.syntax import tree
from cvxc.syntax.parse import parse
from cvxc.syntax.tree import Node


def compiled_latex(compiled: Compiled, *, reduction: bool = False) -> str:
    statements = parse(Source(compiled.reduction(), "the reduction")) if reduction else compiled.statements
    return model_latex(statements, compiled.inputs)


def model_latex(statements: Sequence[Node], inputs: Inputs) -> str:
    """One `aligned` environment. Of the data, it matters only which defaults it replaces and whether it is complex."""
    shown = _without_outputs(statements)
    if not shown:
        raise CvxError("there is no problem to typeset: the model has no objective, constraint or variable")
    has_complex_data = any(one.values.dtype.kind == "c" for one in (*inputs.data.values(), *inputs.loaded.values()))
    with guarded():
        rows = _Layout(Notation(shown, inputs.data.keys(), has_complex_data), set()).rows(shown)
    if inputs.relax:
        rows.append(["", r"\text{(its continuous relaxation)}"])
    return "\\begin{aligned}\n" + " \\\\\n".join(" & ".join(row).strip() for row in rows) + "\n\\end{aligned}\n"


def _without_outputs(statements: Sequence[Node]) -> list[Node]:
    """The objective, the constraints and the variables, with the statements that they rest on."""
    kept, values, functions = [], set[str](), set[str]()
    for statement in reversed(statements):
        if isinstance(statement, tree.Function):
            is_needed = statement.name in functions
        elif isinstance(statement, tree.Declaration):  # A parameter may be needed only for a size that it names.
            names = {statement.name, *(size.name for size in statement.sizes if isinstance(size, tree.Name))}
            is_needed = statement.kind == "variable" or not values.isdisjoint(names)
        elif isinstance(statement, tree.Definition | tree.Output):
            is_needed = statement.name in values and not tree.restates(statement)
        else:
            is_needed = not isinstance(statement, tree.SubjectTo)
        if is_needed:
            kept.append(statement)
            values.update(use.name for use in free_names(statement))
            functions.update(node.name for node in statement.descendants() if isinstance(node, tree.Call))
    return kept[::-1]


class _Layout:
    def __init__(self, notation: Notation, functions: set[str]) -> None:
        self._notation, self._functions = notation, functions
        self._formula = Typesetter(notation, functions).formula

    def rows(self, statements: Sequence[Node]) -> list[list[str]]:
        """Each row's heading and formula."""
        objectives, constraints, definitions = list[tuple[str, list[str]]](), list[str](), list[str]()
        variables, parameters = list[tuple[str, str]](), list[tuple[str, str]]()
        for statement in statements:
            match statement:
                case tree.Objective():
                    verb = "maximi" if statement.maximize else "minimi"
                    verb += "se" if statement.span.raw.lower().startswith(verb + "se") else "ze"
                    objectives.append((verb, wrap(self._formula(statement.children[0]).text)))
                case tree.Constraint(label=label):
                    tag = rf" \qquad ({spelt(label, 'text')})" if label else ""
                    constraints += wrap(self._formula(statement.children[-1]).text + tag)
                case tree.Declaration(name=name):
                    declared = variables if statement.kind == "variable" else parameters
                    declared.append((self._notation.symbols[name].text, self._description(statement)))
                case tree.Definition(name=name) | tree.Output(name=name):
                    definitions += wrap(f"{self._notation.symbols[name].text} = {self._value(statement.children[0])}")
                case tree.Function():
                    definitions += wrap(self._function(statement))
        unknowns, conditions = _declarations(variables), ("subject to", constraints)
        sections = [*objectives, conditions, ("over", unknowns)] if objectives else [("find", unknowns), conditions]
        sections += [("where", definitions), ("given", _declarations(parameters))]
        return [
            [rf"\text{{{heading}}} \quad" * (at == 0), line]
            for heading, lines in sections
            for at, line in enumerate(lines)
        ]

    def _value(self, node: Node) -> str:
        return self._formula(node).at(Level.SUM).text

    def _description(self, declaration: tree.Declaration) -> str:
        attributes, is_variable = [one.name for one in declaration.attributes], declaration.kind == "variable"
        default = None if declaration.name in self._notation.supplied else declaration.default
        value = f"= {self._value(default)}" if default else ""
        if not declaration.sizes and not is_variable:
            return value or sets.conditions(attributes)
        sizes = [self._formula(size, is_small=True) for size in declaration.sizes]
        return f"{value} {sets.membership(sizes, attributes, self._notation.is_complex and not is_variable)}".lstrip()

    def _function(self, function: tree.Function) -> str:
        head = applied(operator_name(function.name), [self._notation.symbols[name] for name in function.formals])
        if function.is_problem:
            problem = environment("aligned", _Layout(self._notation, set(self._functions)).rows(function.children))
            body = rf"\text{{the optimal value of }} \left\{{ {problem} \right."
        else:
            body = self._value(function.children[0])
        self._functions.add(function.name)  # Until here, its name meant the built-in function.
        return f"{head.text} = {body}"


def _declarations(declared: Sequence[tuple[str, str]]) -> list[str]:
    return wrap(rf", \quad{BREAK}".join(_shared(declared)), indent="") if declared else []


def _shared(declared: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Neighbours in one set share it, as in x, y ∈ R. A value is not shared."""
    for description, run in groupby(declared, lambda pair: pair[1]):
        names = [name for name, _ in run]
        for together in names if description.startswith("=") else [f",{BREAK}".join(names)]:
            yield f"{together} {description}".strip()
