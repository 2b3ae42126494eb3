"""A model is variables, an objective and constraints, and every pass takes one and gives one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Span
from cvxc.linalg.arrays import Cells
from cvxc.model import shapes
from cvxc.model.convexity import AFFINE, CONCAVE, CONVEX, Curvature
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.loops import lift
from cvxc.model.nodes.text import scalar
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import Shape

Side = TypeVar("Side")

COMPARISONS = {"<=": (CONVEX, CONCAVE), ">=": (CONCAVE, CONVEX), "==": (AFFINE, AFFINE), ">>": (AFFINE, AFFINE)}
# Each cone has one of these numbers of members.
CONES = {"soc": (2,), "rotated_soc": (3,), "exp_cone": (3,), "power_cone": (2, 3)}


@dataclass(frozen=True, eq=False)
class Statement:
    """The statement behind a constraint. The two halves of a two-sided bound share theirs."""

    span: Span
    label: str | None = None
    indices: tuple[tuple[str, float | str], ...] = ()  # These belong to the loops that were unrolled around it.


@dataclass(frozen=True, eq=False)
class Constraint:
    """A comparison of two members, or members in a cone. `a << b` is stored as `b >> a`."""

    relation: str
    members: tuple[Expr, ...]
    statement: Statement
    shape: Shape  # The shape of what is compared, or one row for each cone.
    loop: Loop | None
    exponents: tuple[float, ...] = ()
    dual_sign: int = 1  # The sign is -1 for the lower half of a two-sided bound.
    is_imaginary: bool = False  # A complex equality is two, and this is the one of its imaginary parts.
    embeds: Shape | None = None  # A matrix inequality stands for one between complex matrices of this shape.
    remark: str = ""  # If it was restated, this says how.
    unit: Expr | None = None  # Near its boundary, it is then this multiple of what the user wrote.

    @property
    def needs(self) -> Sequence[Curvature]:
        return COMPARISONS.get(self.relation, (AFFINE,) * len(self.members))

    @property
    def dims(self) -> tuple[int, int, int]:
        return self.loop.count if self.loop else 1, *self.shape.dims

    def smaller_first(self, sides: Sequence[Side]) -> Sequence[Side]:
        """`sides` has something for each member of a comparison."""
        return sides if self.relation == "<=" else sides[::-1]

    @property
    def size(self) -> int:
        return self.shape.size * self.dims[0]

    def place(self, entry: int) -> str:
        """One entry in words: its loop indices, and its position unless the constraint is a single cone."""
        iteration, row, column = map(int, np.unravel_index(entry, self.dims))
        words = [f"{name} = {scalar(value)}" for name, value in self.indices_at(iteration)]
        position = "" if self.relation == ">>" else self.shape.entry(row, column)
        return ", ".join([*words, f"entry {position}"] if position else words)

    def indices_at(self, iteration: int) -> list[tuple[str, float | str]]:
        return [*self.statement.indices, *((name, values[iteration]) for name, values in self.indices)]

    @cached_property
    def indices(self) -> list[tuple[str, Cells]]:
        return self.loop.indices() if self.loop else []

    def with_members(self, members: Sequence[Expr]) -> Constraint:
        same = all(new is old for new, old in zip(members, self.members, strict=True))
        return self if same else replace(self, members=tuple(members))


def constraint(
    relation: str, members: Sequence[Expr], statement: Statement, loop: Loop | None, exponents: Sequence[float] = ()
) -> Constraint:
    """A constraint that holds at each iteration of `loop`, after a check of its members' shapes."""
    if relation == "<<":
        relation, members = ">>", members[::-1]
    loop = loop or next((member.loop for member in members if member.loop), None)
    if loop and not any(member.loop for member in members):
        members = [lift(members[0], loop), *members[1:]]
    shape = _shape(relation, members, exponents)
    if relation == ">>":
        limits.SEMIDEFINITE_SIDE.check(shape.rows.size, statement.span)
    return Constraint(relation, tuple(members), statement, shape, loop, tuple(exponents))


def _shape(relation: str, members: Sequence[Expr], exponents: Sequence[float]) -> Shape:
    sides = [member.shape for member in members]
    if relation == ">>":
        matrices = [member.shape for member in members if not (isinstance(member, Constant) and member.equals(0))]
        if len({shape.dims for shape in matrices}) > 1:
            hint = "write `c*eye(n)` for a multiple of the identity, or `c*ones(n, n)`"
            scalar = any(shape.is_scalar for shape in matrices)
            raise CvxError(
                f"a matrix inequality cannot compare {sides[0]} with {sides[1]}", help=hint if scalar else ""
            )
        if (shape := shapes.broadcast(*sides)).is_vector and not shape.is_scalar:
            hint = "to compare vectors entry by entry, write `>=` or `<=`"
            raise CvxError(f"a matrix inequality needs square matrices, not {shape}", help=hint)
        return shapes.require_square(shape, ">>")
    if relation in COMPARISONS or relation == "exp_cone" or (relation == "power_cone" and len(members) == 3):
        return shapes.broadcast(*sides)
    if relation == "power_cone":
        if sides[0].size != len(exponents) or not sides[0].is_vector:
            raise CvxError(f"{len(exponents)} weights need a vector of as many entries, not {sides[0]}")
        return shapes.SCALAR
    *heads, tail = sides
    lengths = {shapes.require_vector(head, relation).size for head in heads} - {1}
    if not lengths:
        return shapes.SCALAR
    if lengths != {tail.rows.size}:
        odd = next(head for head in heads if head.size not in (1, tail.rows.size))
        raise CvxError(f"there is one cone for each row of the last member, but {odd} does not match {tail}")
    return Shape(tail.rows)


@dataclass(frozen=True)
class Objective:
    expression: Expr
    maximize: bool
    span: Span

    @property
    def needs(self) -> Curvature:
        return CONCAVE if self.maximize else CONVEX


@dataclass
class Step:
    """What one rule added for one expression, or one statement of the user's."""

    span: Span
    rule: str = ""
    constraints: list[Constraint] = field(default_factory=list)
    restricts: bool = True  # A step restricts nothing if its own variables can always satisfy it.


@dataclass(frozen=True)
class Model:
    variables: list[Variable]
    objective: Objective | None
    steps: list[Step]
    remark: str = ""  # This says how the whole model was restated.

    def constraints(self) -> Iterator[Constraint]:
        return (constraint for step in self.steps for constraint in step.constraints)

    def expressions(self) -> list[Expr]:
        members = [member for constraint in self.constraints() for member in constraint.members]
        return [self.objective.expression, *members] if self.objective else members
