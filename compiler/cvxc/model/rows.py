"""A constraint becomes rows in a cone. The same code arranges affine maps for the solver and values for the audit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, Span
from cvxc.conic.functions import cones
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Floats, Ints
from cvxc.linalg.matrix import Matrix, add
from cvxc.model.definite import NOISE, ROUNDING
from cvxc.model.model import COMPARISONS, Constraint
from cvxc.model.nodes.expression import broadcast_map


class Rows(NamedTuple):
    cone: cones.Cone
    map: Affine


def constants(values: Sequence[Floats]) -> list[Affine]:
    return [Affine(Matrix((value.size, 0)), value.ravel()) for value in values]


def residuals_of(constraint: Constraint, values: Sequence[Floats]) -> Floats:
    """The rows' values, from those of the members."""
    if constraint.relation not in ("<=", ">=", "=="):
        return rows_of(constraint, constants(values), checked=False).map.b
    low, high = constraint.smaller_first(values)
    difference = high - low
    return (difference if difference.shape == constraint.dims else np.broadcast_to(difference, constraint.dims)).ravel()


def rows_of(constraint: Constraint, parts: Sequence[Affine], *, checked: bool = True) -> Rows:
    """From the members' maps. An infinite bound gives a row whose b is infinite."""
    if constraint.relation in COMPARISONS:
        return _comparison(constraint, parts, checked)
    numbers, start = [], 0  # Each member's entries get their rows among those of all members.
    for member in constraint.members:
        numbers.append(np.arange(start, start + member.size).reshape(member.dims))
        start += member.size
    if constraint.relation in ("soc", "rotated_soc"):
        cone, picks = _second_order(constraint, numbers)
    elif len(numbers) == 2:
        cone, picks = _weighted_power(constraint, numbers)
    else:
        cone = cones.Power(3, constraint.exponents) if constraint.exponents else cones.Exponential()
        picks = np.stack([np.broadcast_to(one, constraint.dims) for one in numbers], axis=-1)
    return Rows(cone, Affine.stack(parts).take(picks.ravel()))


def _comparison(constraint: Constraint, parts: Sequence[Affine], checked: bool) -> Rows:
    sides = [broadcast_map(x, part, constraint.dims) for x, part in zip(constraint.members, parts, strict=True)]
    low, high = constraint.smaller_first(sides)
    difference = Affine.add([high, low.scaled(-1.0)])
    if constraint.relation == ">>":
        return triangles(difference, constraint.dims, constraint.statement.span, checked=checked)
    return Rows(cones.ZERO if constraint.relation == "==" else cones.NONNEGATIVE, difference)


def _second_order(constraint: Constraint, numbers: Sequence[Ints]) -> tuple[cones.Cone, Ints]:
    """Each cone takes one entry of each head, and one row of the last member."""
    iterations, count, _ = constraint.dims
    *heads, tail = numbers
    columns = [np.broadcast_to(head.reshape(len(head), -1, 1), (iterations, count, 1)) for head in heads]
    length = tail[0].size // max(count, 1)
    columns.append(np.broadcast_to(tail.reshape(len(tail), count, length), (iterations, count, length)))
    picks = np.concatenate(columns, axis=2)
    if not length:
        return cones.NONNEGATIVE, picks
    kind = cones.SecondOrder if len(heads) == 1 else cones.Rotated
    return kind(picks.shape[2]), picks


def _weighted_power(constraint: Constraint, numbers: Sequence[Ints]) -> tuple[cones.Cone, Ints]:
    """A power cone with a vector of weights: one cone for each iteration."""
    iterations = constraint.dims[0]
    picks = np.hstack([np.broadcast_to(one.reshape(len(one), -1), (iterations, one[0].size)) for one in numbers])
    width = picks.shape[1]
    cone = cones.SecondOrder(width) if len(constraint.exponents) == 1 else cones.Power(width, constraint.exponents)
    return cone, picks


def triangles(matrix: Affine, dims: tuple[int, int, int], span: Span | None, *, checked: bool = True) -> Rows:
    """The members of the semidefinite cone, from all the entries of symmetric matrices."""
    iterations, side, _ = dims
    if side < 2:
        return Rows(cones.NONNEGATIVE, matrix)
    cone = Semidefinite.of_side(side)
    rows, cols, _ = cone.entries
    starts = np.arange(iterations)[:, None] * side**2
    upper = matrix.take((starts + rows * side + cols).ravel())
    lower = matrix.take((starts + cols * side + rows).ravel())
    probe = np.random.RandomState(0).uniform(1, 2, matrix.A.shape[1])
    if not checked or (np.array_equal(upper.b, lower.b) and np.array_equal(upper.A @ probe, lower.A @ probe)):
        return Rows(cone, upper)
    gap = add([upper.A, lower.A.scaled(-1.0)]).compacted()
    for difference, size in (
        (np.abs(upper.b - lower.b), np.abs(upper.b)),
        (gap.magnitude(probe), upper.A.magnitude(probe)),
    ):
        size = size.reshape(iterations, -1)
        allowed = ROUNDING * cone.scales(size) + NOISE * size.max(axis=1, keepdims=True)
        differ = difference > allowed.ravel()
        if differ.any():
            at = int(differ.argmax()) % cone.dimension
            i, j = rows[at] + 1, cols[at] + 1
            raise CvxError(
                f"this matrix must be symmetric, but its entries [{i}, {j}] and [{j}, {i}] differ",
                span,
                help="declare the variable `symmetric`, or write `(M + M')/2` for the symmetric part",
            )
    return Rows(cone, Affine.add([upper, lower]).scaled(0.5))
