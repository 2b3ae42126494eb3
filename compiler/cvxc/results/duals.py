"""The duals, slacks and ranges of labelled constraints come from the program's point and multipliers."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cvxc.base.diagnostics import CvxError, did_you_mean
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.proposals import Point
from cvxc.data.keys import key_names
from cvxc.linalg.arrays import Cells, Floats
from cvxc.linalg.hermitian import embed_adjoint
from cvxc.lower.assemble import Placed
from cvxc.model.data_functions import with_shape
from cvxc.model.evaluate import NEAR, evaluate
from cvxc.model.model import COMPARISONS, Constraint, Statement
from cvxc.model.nodes.expression import Constant
from cvxc.model.nodes.variable import SIGNS, Variable
from cvxc.model.printing.entries import Entries
from cvxc.model.shapes import Axis, Shape, named_axis
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.results.values import NamedArray
from cvxc.syntax import tree

_MET = 1e-9  # A slack below this share of its sides is the rounding of a constraint that binds.


class ByConstraint:
    """Values in a constraint's own shape, with a loop's iterations along a first axis."""

    def __init__(self, label: str, parts: Mapping[Statement, tuple[Constraint, Cells]], is_looped: bool) -> None:
        self.label, self.is_looped, self._turns = label, is_looped or not parts, [one for one, _ in parts.values()]
        if len({values.shape[1:] for _, values in parts.values()}) > 1:
            raise CvxError(f"the turns of `{label}` differ in shape, so their duals cannot be stacked")
        self.values = np.concatenate([values for _, values in parts.values()]) if parts else np.zeros((0, 1, 1))
        self.shape = Shape.of(0)
        for one in self._turns[-1:]:
            self.shape = one.embeds or one.shape if one.relation in COMPARISONS else Shape.of(*self.values.shape[1:])

    @property
    def iterations(self) -> Axis:
        """A loop over names gives them to its turns, as in "Leeds, 3"."""
        keys = [[cell for _, cell in one.indices_at(at)] for one in self._turns for at in range(one.dims[0])]
        if len(keys) != len(self.values) or not any(isinstance(cell, str) for key in keys for cell in key):
            return Axis(len(self.values))
        return Axis(len(keys), key_names(np.array(keys, object)))

    def for_python(self) -> complex | Cells:
        rows, cols = self.values.shape[1:]
        dims = () if rows == 1 == cols else (rows,) if cols == 1 else (rows, cols)
        if self.is_looped:
            return self.values.reshape(-1, *dims)
        return self.values.reshape(dims) if dims else self.values.item()

    def as_named_array(self) -> NamedArray:
        values = np.asarray(self.for_python())
        own = (self.shape.rows, self.shape.cols)[: values.ndim - self.is_looped]
        return NamedArray(values, (self.iterations, *own) if self.is_looped else own)

    def as_constant(self) -> Constant:
        if not self.is_looped:
            return Constant(self.values, self.shape)
        if 1 not in self.values.shape[1:]:
            raise CvxError(f"the duals of `{self.label}` are a stack of matrices, which an output cannot hold")
        across = self.shape.cols if self.values.shape[1] == 1 else self.shape.rows
        return with_shape(self.values, Shape(self.iterations, across if self._turns else Axis(1)))


def _is_looped(compiled: Compiled, label: str) -> bool:
    labels = compiled.checked.labels
    if label not in labels:
        raise CvxError(f"no constraint has the label `{label}`", help=did_you_mean(str(label), labels))
    return isinstance(labels[label].children[0], tree.Loop)


def dual_of(compiled: Compiled, x: Floats, y: Floats, label: str) -> ByConstraint:
    """A name that is no label may be that of a variable."""
    variable = next((one for one in compiled.checked.variables if one.name == label), None)
    if variable and label not in compiled.checked.labels:
        return _reduced_costs(compiled, y, variable)
    parts: dict[Statement, tuple[Constraint, Cells]] = {}
    for placed in compiled.layout.placed:
        if (one := placed.constraint).statement.label == label:
            found: Cells = _multipliers(placed, y)
            if one.unit:
                with guarded():
                    found = found * evaluate([one.unit], compiled.lowered.point(x), NEAR)[0]
            found = embed_adjoint(found) if one.embeds else 1j * found if one.is_imaginary else found
            parts[one.statement] = one, found + parts[one.statement][1] if one.statement in parts else found
    return ByConstraint(label, parts, _is_looped(compiled, label))


def _reduced_costs(compiled: Compiled, y: Floats, variable: Variable) -> ByConstraint:
    """The duals of the bounds that its attributes state. That of the upper bound of a `binary` counts as negative."""
    if not set(variable.attributes) & {*SIGNS, "binary", "psd", "nsd"}:
        hint = f"declare it `nonneg`, or label its bound, as in `floor: {variable.name} >= 0`"
        raise CvxError(f"`{variable.name}` has no attribute that bounds it, so it has no dual", help=hint)
    found: dict[str, list[Cells]] = {}
    for placed in compiled.layout.placed:
        if (one := placed.constraint).statement.span == variable.span and not placed.step.rule:
            prices = _multipliers(placed, y) * (-1 if one.relation == "<=" and "binary" in variable.attributes else 1)
            found.setdefault(one.relation, []).append(embed_adjoint(prices) if variable.is_complex else prices)
    values = sum(
        (np.concatenate(parts).reshape(variable.matrices) for parts in found.values()), np.zeros(variable.matrices)
    )
    assert variable.span
    shape = Shape.of(*variable.family[1:]) if variable.family else variable.shape
    bound = Constraint(">=", (variable,), Statement(variable.span), shape, None)
    return ByConstraint(variable.name, {bound.statement: (bound, values)}, bool(variable.family))


def _comparisons(compiled: Compiled, label: str, function: str) -> list[Constraint]:
    found = [one for one in compiled.checked.written.constraints() if one.statement.label == label]
    if any(one.relation not in COMPARISONS for one in found):
        raise CvxError(f"`{function}` needs a comparison, but `{label}` is a cone")
    return found


def slack_of(compiled: Compiled, x: Floats, label: str) -> ByConstraint:
    """The larger side less the smaller. A two-sided bound has the room to its nearer end."""
    parts: dict[Statement, tuple[Constraint, Cells]] = {}
    point = compiled.lowered.point(x)
    for one in _comparisons(compiled, label, "slack"):
        small, large = one.smaller_first(evaluate(one.members, point, NEAR))
        room = np.broadcast_to(large - small, one.dims)
        is_met = np.isfinite(room) & (np.abs(room) <= _MET * (np.abs(small) + np.abs(large)))
        room = np.where(is_met | (one.relation == "=="), 0, room if one.relation == ">>" else room.clip(min=0))
        room = embed_adjoint(room) / 2 if one.embeds else room
        if one.statement in parts and one.relation == ">>":
            raise CvxError(f"`{label}` bounds a matrix on both sides, so it has two slacks", help="label each side")
        parts[one.statement] = one, np.minimum(room, parts[one.statement][1]) if one.statement in parts else room
    return ByConstraint(label, parts, _is_looped(compiled, label))


def dual_range_of(compiled: Compiled, x: Floats, y: Floats, label: str) -> Constant:
    """A row for each entry of the constraint, with the lowest and highest right side at which its price holds."""
    from cvxc.conic.sensitivity.ranging import shifts_at_same_prices

    is_looped, program = _is_looped(compiled, label), compiled.program
    is_linear = program.P is None and not program.levels and program.rows.is_polyhedral.all()
    if not (is_linear and compiled.checked.problem_class.is_convex_as_written):
        hint = "in any other, prices change all the time, and `derivative(dual(...), p)` says how fast"
        raise CvxError("`dual_range` needs a linear program without whole numbers", help=hint)
    written = _comparisons(compiled, label, "dual_range")
    if len({one.statement for one in written}) < len(written):
        raise CvxError(f"`{label}` has two right sides, so state each bound by itself, with a label of its own")
    ends, parts, point = [np.empty((0, 2))], {}, compiled.lowered.point(x)
    origin = {variable: 0 * value for variable, value in point.items()}
    for one, placed in zip(
        written, (one for one in compiled.layout.placed if one.constraint.statement.label == label), strict=True
    ):
        at = int(not isinstance(one.members[0], Constant))  # The constant is the right side, wherever it stands.
        # If both sides have variables, the right side is the constant term of that on the right.
        values = evaluate([one.members[1 - at]], point, NEAR) + evaluate([one.members[at]], origin, NEAR)
        other, side = (np.broadcast_to(value, one.dims).reshape(-1, 1) for value in values)
        way = 1 if one.smaller_first((0, 1))[1] == at else -1
        own = np.hstack([other, side])  # An infinite bound is no row, and has no price until the other side is reached.
        is_row = placed.rows >= 0
        own[is_row] = side[is_row] + way * shifts_at_same_prices(program, Point.of(x, y), placed.rows[is_row])
        ends.append(own[:, ::way] + 0.0)
        parts[one.statement] = one, np.zeros(one.dims)
    rows = _in_one_axis(ByConstraint(label, parts, is_looped).as_named_array())
    return with_shape(np.concatenate(ends), Shape(rows, named_axis(["low", "high"])))


def _in_one_axis(entries: NamedArray) -> Axis:
    if len(entries.axes) < 2:
        return entries.axes[0] if entries.axes else Axis(1)
    return named_axis([name[1:-1] for name in Entries("", entries.axes).in_full()])


def _multipliers(placed: Placed, y: Floats) -> Floats:
    one = placed.constraint
    z: Floats = np.zeros(len(placed.rows))
    z[placed.rows >= 0] = -y[placed.rows[placed.rows >= 0]]
    if one.relation not in COMPARISONS:
        return _of_cones(one, z + 0.0)
    if isinstance(placed.cone, Semidefinite):
        z = placed.cone.unpack_dual(z.reshape(-1, placed.cone.dimension))
    # An equality's rows are lhs − rhs, as those of >= are, but its multiplier is counted as that of <= is.
    return z.reshape(one.dims) * (-1 if one.relation == "==" else one.dual_sign) + 0.0


def _of_cones(one: Constraint, z: Floats) -> Floats:
    """One column, or a row for each cone. The entries of a matrix are in the order of `vec`."""
    iterations, rows, cols = one.dims
    if rows * cols > 1:
        return z.reshape(iterations, rows, cols, -1).swapaxes(1, 2).reshape(iterations, rows * cols, -1)
    z, last = z.reshape(iterations, -1), one.members[-1].shape
    tail = z[:, z.shape[1] - last.size :].reshape(iterations, *last.dims).swapaxes(1, 2).reshape(iterations, -1)
    return np.hstack([z[:, : z.shape[1] - last.size], tail])[:, :, None]
