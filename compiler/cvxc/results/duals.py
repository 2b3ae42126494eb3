"""This module maps the program's multipliers to the duals of labelled constraints."""

from __future__ import annotations

import numpy as np

from cvxc.base.diagnostics import CvxError, did_you_mean
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.data.keys import key_names
from cvxc.linalg.arrays import Cells, Floats
from cvxc.linalg.hermitian import embed_adjoint
from cvxc.lower.assemble import Placed
from cvxc.model.data_functions import with_shape
from cvxc.model.evaluate import NEAR, evaluate
from cvxc.model.model import COMPARISONS, Constraint, Statement
from cvxc.model.nodes.expression import Constant
from cvxc.model.shapes import Axis, Shape
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.results.values import NamedArray
from cvxc.syntax import tree


class Dual:
    """A dual has its constraint's own shape, with a loop's iterations along a first axis."""

    def __init__(self, label: str, compiled: Compiled, x: Floats, y: Floats, is_looped: bool) -> None:
        parts: dict[Statement, Cells] = {}
        turns: dict[Statement, Constraint] = {}
        self.label, self.shape, self.is_looped = label, Shape.of(0), is_looped
        for placed in compiled.layout.placed:
            if (one := placed.constraint).statement.label == label:
                found: Cells = _multipliers(placed, y)
                if one.unit:
                    with guarded():
                        found = found * evaluate([one.unit], compiled.lowered.point(x), NEAR)[0]
                found = embed_adjoint(found) if one.embeds else 1j * found if one.is_imaginary else found
                parts[one.statement] = parts.get(one.statement, 0) + found
                turns[one.statement] = one
                self.shape = one.embeds or one.shape if one.relation in COMPARISONS else Shape.of(*found.shape[1:])
        if len({part.shape[1:] for part in parts.values()}) > 1:
            raise CvxError(f"the turns of `{label}` differ in shape, so their duals cannot be stacked")
        self.values = np.concatenate(list(parts.values())) if parts else np.zeros((0, 1, 1))
        self.is_looped |= not parts
        self._turns = list(turns.values())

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


def dual_of(compiled: Compiled, x: Floats, y: Floats, label: str) -> Dual:
    labels = compiled.checked.labels
    if label not in labels:
        raise CvxError(f"no constraint has the label `{label}`", help=did_you_mean(str(label), labels))
    return Dual(label, compiled, x, y, is_looped=isinstance(labels[label].children[0], tree.Loop))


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
