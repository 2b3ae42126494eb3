"""A declaration makes a variable, or binds a parameter and the names of its sizes to data."""

from __future__ import annotations

import copy
from dataclasses import replace

from cvxc.atoms.linear import cols, rows
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Diagnostic, did_you_mean, locate
from cvxc.model import keys, shapes
from cvxc.model.atom import Setting
from cvxc.model.cells import holds_labels, widened
from cvxc.model.nodes.expression import Constant, as_expr
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.nodes.variable import SIGNS, WHOLE, Variable
from cvxc.model.shapes import Axis, Shape
from cvxc.semantics.operations.settings import Varies, same_at_each_iteration, setting_value
from cvxc.semantics.scope import parameters
from cvxc.semantics.scope.context import Context, Scope
from cvxc.semantics.scope.unavailable import Blocked, Reason, Unavailable, reason_of
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

_SIZE = Setting(kind="whole", least=0)


def _axis(context: Context, node: Node, scope: Scope) -> tuple[Axis, Constant]:
    size = context.constant(node, scope, "a size")
    try:
        if size.shape.is_vector and size.dtype == object and (holds_labels(size.data) or not size.shape.is_scalar):
            context.warn(keys.left_out_keys(size), node.span)
            return keys.as_set(same_at_each_iteration(size), "a size lists each name once, as `unique` does"), size
        return size.provenance.counts or Axis(setting_value(size, _SIZE, "a size")), size
    except CvxError as error:
        raise locate(error, node.span) from None


def lower_variable(context: Context, statement: tree.Declaration, scope: Scope) -> Variable:
    if statement.default:
        raise CvxError("a variable has no default", help=f"to fix it, write `{statement.name} == ...` as a constraint")
    if len(statement.sizes) > 3:
        raise CvxError("a variable has at most three sizes")
    attributes = parameters.attribute_names(statement.attributes)
    declared = [_axis(context, size, scope) for size in statement.sizes]
    axes = [axis for axis, _ in declared]
    sizes = tuple(size for _, size in declared)
    shape = Shape(*axes[-2:])
    if matrix_only := set(attributes) - {*SIGNS, *WHOLE, "complex"}:
        shapes.require_square(shape, matrix_only.pop())
    if {"psd", "nsd"} & set(attributes):
        limits.SEMIDEFINITE_SIDE.check(shape.rows.size)
    family = (axes[0].size, *shape.dims) if len(axes) == 3 else None
    if family and scope.loop:  # A family for each iteration would have four axes.
        raise Varies(scope.loop)
    if family:
        count, height, _ = family
        shape = Shape(Axis(count * height), shape.cols)
    variable = Variable(statement.name, shape, attributes, scope.loop)
    variable.sizes, variable.family, variable.span = sizes, family, statement.span
    limits.VARIABLES.check(max([variable.size, *(axis.size for axis in axes)]))
    return variable


def lower_parameter(context: Context, statement: tree.Declaration, scope: Scope) -> Constant:
    name, attributes = statement.name, parameters.attribute_names(statement.attributes)
    if len(statement.sizes) > 3:
        raise CvxError("a parameter has at most three sizes")
    default = None
    if name in context.data:
        value = context.given(name, named=False)
        context.warn_of(context.data[name], statement.span)
    elif statement.default:
        value = default = context.constant(statement.default, scope, "a default", may_be_complex=True)
    else:
        raise _no_data(context, statement)
    axes: list[Axis] = []
    last = statement.sizes[-1] if len(statement.sizes) == 2 and value.shape.cols.first_index is not None else None
    if last and not (isinstance(last, tree.Name) and _is_new(context, last.name)):
        value = widened(value, _axis(context, last, scope)[0])
    if statement.sizes:
        value, axes = parameters.orient(value, name, len(statement.sizes))
    for attribute in attributes:
        value = parameters.with_attribute(value, name, attribute)
        context.warn(value.provenance.warning, statement.span)
    value = copy.copy(value)
    value.name, value.span, value.derivation = name, statement.span, default
    file = value.provenance.file
    if file is None and default is None:
        file = context.data[name].file or ""
    shape = f"({', '.join(str(axis.size) for axis in axes)})" if axes else ""
    declaration = " ".join([f"parameter {name}{shape}", *attributes])
    value.provenance = replace(value.provenance, file=file, declaration=declaration, function=None, may_be_row=False)
    _bind_sizes(context, statement, value, axes, scope)
    return value


def _no_data(context: Context, statement: tree.Declaration) -> Blocked:
    hint = did_you_mean(statement.name, context.data.keys() - context.names.parameters)
    hint = hint or "supply it, or give it a default with `=`"
    error = Diagnostic(f"the parameter `{statement.name}` has no data", statement.span, help=hint)
    withhold_sizes(context, statement, Unavailable(Reason.NO_DATA, error))
    return Blocked(Reason.NO_DATA, error)


def withhold_sizes(context: Context, statement: tree.Declaration, cause: Unavailable) -> None:
    """The new sizes of a parameter that has no value have none either, unless a later parameter gives them one."""
    for size in statement.sizes if statement.kind == "parameter" else ():
        if isinstance(size, tree.Name) and _is_new(context, size.name):
            context.bind(size.name, cause)


def _bind_sizes(context: Context, statement: tree.Declaration, value: Constant, axes: list[Axis], scope: Scope) -> None:
    """A new name takes its size from the data. Any other size must agree with the data."""
    for at, (size, axis) in enumerate(zip(statement.sizes, axes, strict=True)):
        if isinstance(size, tree.Name) and _is_new(context, size.name):
            measure = rows if at == 0 else cols
            symbol = as_expr(axis.size) if value.family else measure(value)
            assert isinstance(symbol, Constant)
            symbol.name, symbol.span, symbol.provenance = size.name, size.span, Provenance(counts=axis)
            context.bind(size.name, symbol)
            continue
        declared, _ = _axis(context, size, scope)
        if declared.size != axis.size:
            found = "a family of {} {}×{} matrices".format(*value.family) if value.family else value.shape
            said = "this size" if isinstance(size, tree.Literal) else f"`{size.span.brief}`"
            raise CvxError(f"{said} is {declared.size}, but the data for `{statement.name}` is {found}", size.span)
        shapes.meet(declared, axis)


def _is_new(context: Context, name: str) -> bool:
    if name in context.values:
        return reason_of(context.values[name]) is Reason.NO_DATA
    return name not in context.data and name not in context.names.defined
