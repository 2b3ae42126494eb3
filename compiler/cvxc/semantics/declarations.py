"""Declarations of variables and parameters, and the sizes that they use or bring in."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace

from cvxc.atoms.linear import cols, rows
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, did_you_mean, locate
from cvxc.data.table import Table
from cvxc.model import shapes
from cvxc.model.atom import Setting
from cvxc.model.nodes.expression import Constant, Provenance, as_expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import Axis, Shape
from cvxc.semantics import parameters
from cvxc.semantics.constraints import Constraints
from cvxc.semantics.expressions import Scope, Value
from cvxc.semantics.names import Names
from cvxc.semantics.values import Absent, Varies, setting_value
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

_SIZE = Setting(kind="whole", least=0)


class Declarations(Constraints):
    def __init__(self, survey: Names, data: Mapping[str, Table], unrolled: set[Node]) -> None:
        super().__init__(unrolled)
        self.survey, self.data = survey, data
        self.values: dict[str, Value] = {}

    def _axis(self, node: Node, scope: Scope) -> tuple[Axis, Constant]:
        size = self.constant(node, scope, "a size")
        try:
            return size.provenance.counts or Axis(setting_value(size, _SIZE, "a size")), size
        except CvxError as error:
            raise locate(error, node.span) from None

    def _variable(self, statement: tree.Declaration, scope: Scope) -> Variable:
        if statement.default:
            raise CvxError(
                "a variable has no default", help=f"to fix it, write `{statement.name} == ...` as a constraint"
            )
        if len(statement.sizes) > 3:
            raise CvxError("a variable has at most three sizes")
        attributes = parameters.attribute_names(statement.attributes)
        declared = [self._axis(size, scope) for size in statement.sizes]
        axes = [axis for axis, _ in declared]
        sizes = tuple(size for _, size in declared)
        shape = Shape(*axes[-2:])
        if matrix_only := set(attributes) - {"nonneg", "nonpos"}:
            shapes.require_square(shape, matrix_only.pop())
        if {"psd", "nsd"} & set(attributes):
            limits.SEMIDEFINITE_SIDE.check(shape.rows.size)
        family = (axes[0].size, *shape.dims) if len(axes) == 3 else None
        if family and scope.loop:  # a family for each iteration would have four axes
            raise Varies(scope.loop)
        if family:
            count, height, _ = family
            shape = Shape(Axis(count * height), shape.cols)
        variable = Variable(statement.name, shape, attributes, scope.loop)
        variable.sizes, variable.family, variable.span = sizes, family, statement.span
        limits.VARIABLES.check(max([variable.size, *(axis.size for axis in axes)]))
        return variable

    def _parameter(self, statement: tree.Declaration, scope: Scope) -> Constant:
        name, attributes = statement.name, parameters.attribute_names(statement.attributes)
        if len(statement.sizes) > 3:
            raise CvxError("a parameter has at most three sizes")
        default = None
        if name in self.data:
            value = parameters.from_table(self.data[name])
        elif statement.default:
            value = default = self.constant(statement.default, scope, "a default")
        else:
            raise self._absent(statement)
        axes: list[Axis] = []
        if statement.sizes:
            value, axes = parameters.oriented(value, name, len(statement.sizes))
        for attribute in attributes:
            value = parameters.with_attribute(value, name, attribute)
            if value.provenance.warning:
                self.warnings.setdefault(value.provenance.warning, statement.span)
        value = copy.copy(value)
        value.name, value.span, value.derivation = name, statement.span, default
        file = value.provenance.file
        if file is None and default is None:
            file = self.data[name].file or ""
        shape = f"({', '.join(str(axis.size) for axis in axes)})" if axes else ""
        declaration = " ".join([f"parameter {name}{shape}", *attributes])
        value.provenance = replace(
            value.provenance, file=file, declaration=declaration, function=None, may_be_row=False
        )
        self._bind_sizes(statement, value, axes, scope)
        return value

    def _absent(self, statement: tree.Declaration) -> Absent:
        """The error for a parameter without data, which also becomes the value of the sizes that it would bring in."""
        hint = did_you_mean(statement.name, self.data.keys() - self.survey.parameters)
        hint = hint or "supply it, or give it a default with `=`"
        absent = Absent(f"the parameter `{statement.name}` has no data", statement.span, help=hint)
        for size in statement.sizes:
            if isinstance(size, tree.Name) and self._is_new(size.name):
                self.values[size.name] = absent
        return absent

    def _bind_sizes(self, statement: tree.Declaration, value: Constant, axes: list[Axis], scope: Scope) -> None:
        """A new name takes its size from the data. Any other size must agree with the data."""
        for at, (size, axis) in enumerate(zip(statement.sizes, axes, strict=True)):
            if isinstance(size, tree.Name) and self._is_new(size.name):
                measure = rows if at == 0 else cols
                symbol = as_expr(axis.size) if value.family else measure(value)
                assert isinstance(symbol, Constant)
                symbol.name, symbol.span, symbol.provenance = size.name, size.span, Provenance(counts=axis)
                self.values[size.name] = symbol
                continue
            declared, _ = self._axis(size, scope)
            if declared.size != axis.size:
                found = "a family of {} {}×{} matrices".format(*value.family) if value.family else value.shape
                said = "this size" if isinstance(size, tree.Literal) else f"`{size.span.brief}`"
                raise CvxError(f"{said} is {declared.size}, but the data for `{statement.name}` is {found}", size.span)
            shapes.meet(declared, axis)

    def _is_new(self, name: str) -> bool:
        if name in self.values:
            return isinstance(self.values[name], Absent)
        return name not in self.data and name not in self.survey.defined
