"""Statements: declarations, definitions, functions, the objective and outputs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from cvxc import limits
from cvxc.atoms import BUILTINS
from cvxc.atoms.linear import cols, rows
from cvxc.check import calls, names, parameters
from cvxc.check.constraints import Constraints
from cvxc.check.expressions import Scope, Value
from cvxc.check.names import BUILT_IN_VALUES, Names, UserFunction
from cvxc.check.values import Absent, NeedsPoint, Unavailable, Unsized, Varies, setting_value
from cvxc.data.tables import Table
from cvxc.errors import CvxError, did_you_mean
from cvxc.model import shapes
from cvxc.model.atom import Setting
from cvxc.model.cells import numeric
from cvxc.model.expression import Constant, Expr, Variable, Written, as_expr
from cvxc.model.model import Objective, Step
from cvxc.model.optimum import Optimum, never_evaluated
from cvxc.model.shapes import Axis, Shape
from cvxc.model.text import scalar
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

Loader = Callable[[Path, bool | None, str | int | None], Table]
_SIZE = Setting(kind="whole", least=0)


class Sized(Exception):
    """The inferred variable's size is found, so the statements that waited for it run again."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable


class Statements(Constraints):
    """Runs a file's statements in order."""

    def __init__(self, survey: Names, data: Mapping[str, Table], load: Loader, unrolled: set[Node]) -> None:
        super().__init__(unrolled)
        self.survey, self.data, self.load = survey, data, load
        self.values: dict[str, Value] = {}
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
                    self.variables.append(variable := self._variable(statement, self.scope))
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
            raise error._at(statement.span) from None

    def _bind(self, statement: tree.Declaration | tree.Definition | tree.Output) -> None:
        name = statement.name
        self._in_output = isinstance(statement, tree.Output)
        try:
            if isinstance(statement, tree.Declaration):
                self.values[name] = self._parameter(statement)
            else:
                self.values[name] = _named(self.expression(statement.children[0], self.scope), name, self._in_output)
        except Unavailable as error:
            self.values[name] = error._at(statement.span)
            self.postponed.append(statement)
        finally:
            self._in_output = False
        if isinstance(statement, tree.Output):
            self.outputs[name] = self.values[name]

    def _objective(self, statement: tree.Objective, scope: Scope) -> Objective:
        written = statement.children[0]
        x = numeric(self.expression(written, scope))
        if not x.shape.is_scalar:
            offer = f"add up its entries: `sum({written.span.brief})`"
            raise CvxError(f"the objective must be a scalar, but this is {x.shape}", written.span, help=offer)
        return Objective(x, statement.maximize, statement.span)

    def _axis(self, node: Node, scope: Scope) -> tuple[Axis, Constant]:
        size = self.constant(node, scope, "a size")
        try:
            return size.counts or Axis(setting_value(size, _SIZE, "a size")), size
        except CvxError as error:
            raise error._at(node.span) from None

    def _variable(self, statement: tree.Declaration, scope: Scope) -> Variable:
        if statement.default:
            raise CvxError(
                "a variable has no default", help=f"to fix it, write `{statement.name} == ...` as a constraint"
            )
        if len(statement.sizes) > 3:
            raise CvxError("a variable has at most three sizes")
        attributes = parameters.attribute_names(statement.attributes)
        axes, sizes = (
            zip(*(self._axis(size, scope) for size in statement.sizes), strict=True) if statement.sizes else ((), ())
        )
        shape = Shape(*axes[-2:])
        if matrix_only := set(attributes) - {"nonneg", "nonpos"}:
            shapes.require_square(shape, matrix_only.pop())
        if {"psd", "nsd"} & set(attributes):
            limits.SEMIDEFINITE_SIDE.check(shape.rows.size)
        family = (axes[0].size, *shape.dims) if len(axes) == 3 else None
        if family and scope.loop:  # a family for each turn would have four axes
            raise Varies(scope.loop)
        variable = Variable(
            statement.name, Shape(Axis(family[0] * family[1]), shape.cols) if family else shape, attributes, scope.loop
        )
        variable.sizes, variable.family, variable.span = sizes, family, statement.span
        limits.VARIABLES.check(max([variable.size, *(axis.size for axis in axes)]))
        return variable

    def _parameter(self, statement: tree.Declaration) -> Constant:
        name, attributes = statement.name, parameters.attribute_names(statement.attributes)
        new_sizes = [size.name for size in statement.sizes if isinstance(size, tree.Name) and self._is_new(size.name)]
        if len(statement.sizes) > 3:
            raise CvxError("a parameter has at most three sizes")
        default = None
        if name in self.data:
            value = parameters.from_table(self.data[name])
        elif statement.default:
            value = default = self.constant(statement.default, self.scope, "a default")
        else:
            offer = did_you_mean(name, self.data.keys() - self.survey.parameters)
            absent = Absent(
                f"the parameter `{name}` has no data",
                statement.span,
                help=offer or "supply it, or give it a default with `=`",
            )
            self.values |= dict.fromkeys(new_sizes, absent)
            raise absent
        axes: list[Axis] = []
        if statement.sizes:
            value, axes = parameters.oriented(value, name, len(statement.sizes))
        for attribute in attributes:
            value = parameters.with_attribute(value, name, attribute)
            if value.warning:
                self.warnings.setdefault(value.warning, statement.span)
        value = copy.copy(value)
        value.name, value.span, value.origin, value.may_be_row = name, statement.span, default, False
        value.file = value.file if value.file is not None else self._file_of(default, name)
        shape = f"({', '.join(str(axis.size) for axis in axes)})" if axes else ""
        value.declaration = " ".join([f"parameter {name}{shape}", *attributes])
        for at, (size, axis) in enumerate(zip(statement.sizes, axes, strict=True)):
            if isinstance(size, tree.Name) and self._is_new(size.name):
                symbol = as_expr(axis.size) if value.family else (cols if at else rows)(value)
                assert isinstance(symbol, Constant)
                symbol.name, symbol.counts, symbol.span = size.name, axis, size.span
                self.values[size.name] = symbol
            elif (declared := self._axis(size, self.scope)[0]).size != axis.size:
                found = "a family of {} {}×{} matrices".format(*value.family) if value.family else value.shape
                said = (
                    f"`{size.span.brief}` is {declared.size}"
                    if not isinstance(size, tree.Literal)
                    else f"this size is {declared.size}"
                )
                raise CvxError(f"{said}, but the data for `{name}` is {found}", size.span)
            else:
                shapes.meet(declared, axis)
        return value

    def _file_of(self, default: Constant | None, name: str) -> str | None:
        return self.data[name].file or "" if default is None else None

    def _is_new(self, name: str) -> bool:
        return isinstance(self.values.get(name), Absent) or not (
            name in self.values or name in self.data or name in self.survey.defined
        )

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
            return Constant(np.full((1, 1, 1), BUILT_IN_VALUES[name.name]), origin=Written(name.name))
        if self.survey.inferred and name.name == self.survey.inferred.name:
            return self.unsized(name)
        raise CvxError(
            f"`{name.name}` is not defined", name.span, help=did_you_mean(name.name, [*self.values, *self.data])
        )

    def unsized(self, name: tree.Name) -> Unsized:
        offer = f"declare it: `variable {name.name}` for a scalar, or `variable {name.name}(n)` for a vector"
        return Unsized(f"`{name.name}` is not defined, and nothing tells its size as a variable", name.span, help=offer)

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
        table.origin = Written(f"load({scalar(settings['path'] if from_here else path.resolve().as_posix())}{options})")
        return table

    def inline(self, function: UserFunction, scope: Scope) -> Expr:
        definition = function.definition
        if not definition.is_problem:
            return self.expression(definition.children[0], scope)
        if self._in_output:
            raise never_evaluated(definition.name)
        passed, objective, constraints = [x for x in scope.local.values() if isinstance(x, Expr)], None, []
        own: list[Variable] = []
        for statement in definition.children:
            try:
                if isinstance(statement, tree.Declaration | tree.Definition) and statement.name in scope.local:
                    raise CvxError(f"`{statement.name}` is already defined in this function")
                if isinstance(statement, tree.Declaration) and statement.kind == "variable":
                    own.append(variable := self._variable(statement, scope))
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
                raise error._at(statement.span) from None
        if objective is None:
            raise CvxError(f"the function `{definition.name}` needs a `minimize` or a `maximize`", definition.span)
        return Optimum(definition.name, objective, constraints, passed, own, scope.loop)


def _named(x: Expr, name: str, is_output: bool) -> Expr:
    if x.name is None and not is_output:
        x.name = name
    return x
