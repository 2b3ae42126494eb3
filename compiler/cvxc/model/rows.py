"""A constraint as rows in a cone. The same code arranges affine maps for the solver and plain values for checks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvxc.arrays import EPSILON, Array
from cvxc.conic import cones
from cvxc.conic.matrix import Affine, Matrix, add
from cvxc.errors import CvxError
from cvxc.model.definite import ROUNDING
from cvxc.model.expression import Expr
from cvxc.model.model import COMPARISONS, Constraint


class Rows(NamedTuple):
    cone: cones.Cone
    map: Affine


def constants(values: Sequence[Array]) -> list[Affine]:
    return [Affine(Matrix((value.size, 0)), value.ravel()) for value in values]


def rows_of(constraint: Constraint, parts: Sequence[Affine], *, checked: bool = True) -> Rows:
    """From the members' maps. An infinite bound gives a row whose b is infinite."""
    if constraint.relation in COMPARISONS:
        low, high = (0, 1) if constraint.relation == "<=" else (1, 0)
        sides = [_spread(constraint.members[at], parts[at], constraint.dims) for at in (high, low)]
        difference = Affine.add([sides[0], sides[1].scaled(-1.0)])
        if constraint.relation == ">>":
            return _triangles(constraint, difference, checked)
        return Rows(cones.ZERO if constraint.relation == "==" else cones.NONNEGATIVE, difference)
    numbers, start = [], 0
    for member in constraint.members:
        numbers.append(np.arange(start, start := start + member.size).reshape(member.dims))
    if constraint.relation == "power_cone" and len(numbers) == 2:
        return _weighted(constraint, numbers, Affine.stack(parts))
    turns, count, _ = constraint.dims
    if constraint.relation in ("soc", "rotated_soc"):
        *heads, tail = numbers
        columns = [np.broadcast_to(head.reshape(len(head), -1, 1), (turns, count, 1)) for head in heads]
        tail = tail.reshape(len(tail), count, tail[0].size // max(count, 1))
        picks = np.concatenate([*columns, np.broadcast_to(tail, (turns, *tail.shape[1:]))], axis=2)
        cone: cones.Cone = (cones.SecondOrder if len(heads) == 1 else cones.Rotated)(picks.shape[2])
        if not tail.shape[2]:
            cone = cones.NONNEGATIVE
    else:
        picks = np.stack([np.broadcast_to(one, constraint.dims) for one in numbers], axis=-1)
        cone = cones.Power(3, constraint.exponents) if constraint.exponents else cones.Exponential()
    return Rows(cone, Affine.stack(parts).take(picks.ravel()))


def _spread(member: Expr, part: Affine, dims: tuple[int, int, int]) -> Affine:
    if member.dims == dims:
        return part
    if member.size == 1 and not part.A.entries:
        size = dims[0] * dims[1] * dims[2]
        return Affine(Matrix((size, part.A.shape[1])), np.full(size, part.b[0]))
    return part.take(np.broadcast_to(np.arange(member.size).reshape(member.dims), dims).ravel())


def _weighted(constraint: Constraint, numbers: list[Array], members: Affine) -> Rows:
    turns = constraint.dims[0]
    picks = np.hstack([np.broadcast_to(one.reshape(len(one), -1), (turns, one[0].size)) for one in numbers])
    width = picks.shape[1]
    cone = cones.SecondOrder(width) if len(constraint.exponents) == 1 else cones.Power(width, constraint.exponents)
    return Rows(cone, members.take(picks.ravel()))


def _triangles(constraint: Constraint, matrix: Affine, checked: bool) -> Rows:
    turns, side, _ = constraint.dims
    if side < 2:
        return Rows(cones.NONNEGATIVE, matrix)
    cone = cones.Semidefinite.of_side(side)
    rows, cols, factors = cone.entries
    starts = np.arange(turns)[:, None] * side**2
    upper, lower = (
        matrix.take((starts + rows * side + cols).ravel()),
        matrix.take((starts + cols * side + rows).ravel()),
    )
    factors = np.tile(factors, turns)
    probe = np.random.RandomState(0).uniform(1, 2, matrix.A.shape[1])
    if not checked or (np.array_equal(upper.b, lower.b) and np.array_equal(upper.A @ probe, lower.A @ probe)):
        return Rows(cone, upper.scaled(factors))
    gap = add([upper.A, lower.A.scaled(-1.0)]).settled()
    for difference, size in (
        (np.abs(upper.b - lower.b), np.abs(upper.b)),
        (gap.magnitude(probe), upper.A.magnitude(probe)),
    ):
        size = size.reshape(turns, -1)
        differ = difference > (ROUNDING * cone.spread(size) + 100 * EPSILON * size.max(axis=1, keepdims=True)).ravel()
        if differ.any():
            at = int(differ.argmax()) % cone.width
            i, j = rows[at] + 1, cols[at] + 1
            raise CvxError(
                f"this matrix must be symmetric, but its entries [{i}, {j}] and [{j}, {i}] differ",
                constraint.origin.span,
                help="declare the variable `symmetric`, or write `(M + M')/2` for the symmetric part",
            )
    return Rows(cone, Affine.add([upper, lower]).scaled(factors / 2))
