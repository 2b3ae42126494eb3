"""Statements in order: definitions, functions, the objective and outputs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cvxc.atoms import BUILTINS
from cvxc.atoms.linear import cols, rows
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, did_you_mean, locate
from cvxc.data.table import Table
from cvxc.model.cells import numeric
from cvxc.model.model import Objective, Step
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.text import scalar
from cvxc.model.nodes.variable import Variable
from cvxc.model.partial_minimum import PartialOptimum, never_evaluated
from cvxc.model.shapes import Shape
from cvxc.semantics import calls, names, parameters
from cvxc.semantics.declarations import Declarations
from cvxc.semantics.expressions import Scope, Value
from cvxc.semantics.names import BUILT_IN_VALUES, Names, UserFunction
from cvxc.semantics.symbols import Loader
from cvxc.semantics.values import NeedsPoint, Unavailable, Unsized
from cvxc.syntax import tree
from cvxc.syntax.tree import Node


class Sized(Exception):
    """The inferred variable's size is found, so the statements that waited for it run again."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable


class Statements(Declarations):
    """Runs a file's statements in order."""

    def __init__(self, survey: Names, data: Mapping[str, Table], load: Loader, unrolled: set[Node]) -> None:
        super().__init__(survey, data, unrolled)
        self.load = load
        self.functions: dict[str, UserFunction] = {}
        self.variables: list[Variable] = []
        self.objective: Objective | None = None
        self.steps: list[Step] = []
        self.labels: dict[str, tree.Constraint] = {}
        self.outputs: dict[str, Value] = {}
        self.postponed: list[Node] = []  # the statements to run, or run again, at the solution
        self._operations = self._unknowns = 0
        self._in_output = False

    @property
    def scope(self) -> Scope:
        return Scope(self.functions)

    @property
    def sees_outputs(self) -> bool:
        return self._in_output

    def run(self, statement: Node) -> None:
        if self.functions and not isinstance(statement, tree.Function):
            self._operations += names.measure(statement, self.functions)[1]
            limits.OPERATIONS.check(self._operations, statement.span, "the model")
        try:
            match statement:
                case tree.Declaration(kind="variable"):
                    variable = self._variable(statement, self.scope)
                    self.variables.append(variable)
                    self.values[statement.name] = variable
                    self._unknowns += variable.size
                    limits.VARIABLES.check(self._unknowns, subject="the model")
                case tree.Declaration() | tree.Definition() | tree.Output():
                    self._bind(statement)
                case tree.Function():
                    self._function(statement)
                case tree.Objective():
                    if self.objective:
                        raise CvxError(f"there is already an objective, on line {self.objective.span.line}")
                    self.objective = self._objective(statement, self.scope)
                case tree.Constraint(label=label):
                    if label and self.labels.setdefault(label, statement) is not statement:
                        raise CvxError(f"the label `{label}` is already used, on line {self.labels[label].span.line}")
                    self.steps.append(Step(statement.span, constraints=self.constraints(statement, self.scope)))
        except CvxError as error:
            raise locate(error, statement.span) from None

    def _bind(self, statement: tree.Declaration | tree.Definition | tree.Output) -> None:
        name = statement.name
        self._in_output = isinstance(statement, tree.Output)
        try:
            if isinstance(statement, tree.Declaration):
                self.values[name] = self._parameter(statement, self.scope)
            else:
                self.values[name] = _named(self.expression(statement.children[0], self.scope), name, self._in_output)
        except Unavailable as error:
            self.values[name] = locate(error, statement.span).kept()
            self.postponed.append(statement)
        finally:
            self._in_output = False
        if isinstance(statement, tree.Output):
            self.outputs[name] = self.values[name]

    def _objective(self, statement: tree.Objective, scope: Scope) -> Objective:
        written = statement.children[0]
        x = numeric(self.expression(written, scope))
        if not x.shape.is_scalar:
            hint = f"add up its entries: `sum({written.span.brief})`"
            raise CvxError(f"the objective must be a scalar, but this is {x.shape}", written.span, help=hint)
        return Objective(x, statement.maximize, statement.span)

    def _function(self, statement: tree.Function) -> None:
        if statement.name in self.functions:
            line = self.functions[statement.name].definition.span.line
            raise CvxError(f"the function `{statement.name}` is already defined, on line {line}")
        for use in names.free_names(statement):
            self.lookup(use)
        for call in statement.descendants():
            if isinstance(call, tree.Call) and call.name == statement.name and call.name not in BUILTINS:
                raise CvxError("a function cannot call itself", call.span)
        self.functions[statement.name] = UserFunction(statement, *names.measure(statement, self.functions))

    # What expressions ask of the statements

    def lookup(self, name: tree.Name) -> Value:
        if (value := self.values.get(name.name)) is not None:
            is_output = name.name in self.outputs and isinstance(self.survey.defined[name.name], tree.Output)
            if is_output and not self.sees_outputs:
                return NeedsPoint(
                    f"`{name.name}` is an output, so the objective and constraints cannot use it", name.span
                )
            return value
        if later := self.survey.defined.get(name.name):
            raise CvxError(f"`{name.name}` is used before its definition, on line {later.span.line}", name.span)
        if name.name in self.data:
            value = self.values[name.name] = parameters.from_table(self.data[name.name])
            value.name = name.name
            return value
        if name.name in BUILT_IN_VALUES:
            return Constant(np.full((1, 1, 1), BUILT_IN_VALUES[name.name]), derivation=PrintedOnly(name.name))
        if self.survey.inferred and name.name == self.survey.inferred.name:
            return self.unsized(name)
        raise CvxError(
            f"`{name.name}` is not defined", name.span, help=did_you_mean(name.name, [*self.values, *self.data])
        )

    def unsized(self, name: tree.Name) -> Unsized:
        hint = f"declare it: `variable {name.name}` for a scalar, or `variable {name.name}(n)` for a vector"
        return Unsized(f"`{name.name}` is not defined, and nothing tells its size as a variable", name.span, help=hint)

    def is_value(self, name: str) -> bool:
        return name in self.survey.defined or name in self.survey.used or name in self.data

    def known(self, x: Expr, reason: str) -> Constant:
        if not isinstance(x, Constant):
            raise NeedsPoint(reason)
        return x

    def size_inferred(self, name: tree.Name, matrix: Constant, on_left: bool) -> None:
        axis = matrix.shape.cols if on_left else matrix.shape.rows
        if self.survey.inferred and name.name == self.survey.inferred.name and not matrix.shape.is_scalar:
            variable = Variable(name.name, Shape(axis))
            variable.sizes, variable.span = [(cols if on_left else rows)(matrix)], name.span
            raise Sized(variable)

    def unknown_function(self, node: tree.Call, scope: Scope) -> CvxError:
        is_value = node.name in scope.local or self.is_value(node.name)
        return calls.unknown_function(node.name, list(scope.functions), is_value)

    def special_call(self, node: tree.Call, scope: Scope) -> Expr | None:
        if node.name == "dual":
            if len(node.children) != 1 or not isinstance(node.children[0], tree.Name):
                raise CvxError("`dual` takes the label of a constraint, as in `dual(budget)`")
            return self.dual(node.children[0])
        return self._load(node, scope) if node.name == "load" else None

    def dual(self, label: tree.Name) -> Expr:
        if label.name not in self.survey.labels:
            raise CvxError(
                f"no constraint has the label `{label.name}`",
                label.span,
                help=did_you_mean(label.name, self.survey.labels),
            )
        raise NeedsPoint("a dual is known only at the solution, so only outputs can use it")

    def _load(self, node: tree.Call, scope: Scope) -> Constant:
        written = zip(node.keywords, node.children, strict=True)
        arguments = [calls.Argument(keyword, self.expression(child, scope), child.span) for keyword, child in written]
        settings = calls.settings_of(BUILTINS["load"], arguments, self.known)
        path, header, sheet = node.span.source.folder / settings["path"], settings["header"], settings["sheet"]
        table = parameters.from_table(self.load(path, None if header is None else bool(header), sheet))
        options = "".join(
            f", {name}={scalar(settings[name])}" for name in ("header", "sheet") if settings[name] is not None
        )
        from_here = node.span.source.folder.resolve() == Path.cwd()
        shown = settings["path"] if from_here else path.resolve().as_posix()
        table.derivation = PrintedOnly(f"load({scalar(shown)}{options})")
        return table

    def inline(self, function: UserFunction, scope: Scope) -> Expr:
        definition = function.definition
        if not definition.is_problem:
            return self.expression(definition.children[0], scope)
        if self._in_output:
            raise never_evaluated(definition.name)
        passed = [x for x in scope.local.values() if isinstance(x, Expr)]
        objective, constraints = None, []
        own: list[Variable] = []
        for statement in definition.children:
            try:
                if isinstance(statement, tree.Declaration | tree.Definition) and statement.name in scope.local:
                    raise CvxError(f"`{statement.name}` is already defined in this function")
                if isinstance(statement, tree.Declaration) and statement.kind == "variable":
                    variable = self._variable(statement, scope)
                    own.append(variable)
                    variable.sizes, variable.is_local = None, True
                    scope = scope.binding(statement.name, variable)
                elif isinstance(statement, tree.Definition):
                    scope = scope.binding(statement.name, self.expression(statement.children[0], scope))
                elif isinstance(statement, tree.Objective) and objective is None:
                    objective = self._objective(statement, scope)
                elif isinstance(statement, tree.Constraint) and not statement.label:
                    constraints += self.constraints(statement, scope)
                elif not isinstance(statement, tree.SubjectTo):
                    raise CvxError(
                        "a function holds only variables, definitions, one objective, and constraints without labels"
                    )
            except CvxError as error:
                raise locate(error, statement.span) from None
        if objective is None:
            raise CvxError(f"the function `{definition.name}` needs a `minimize` or a `maximize`", definition.span)
        return PartialOptimum(definition.name, objective, constraints, passed, own, scope.loop)


def _named(x: Expr, name: str, is_output: bool) -> Expr:
    if x.name is None and not is_output:
        x.name = name
    return x
