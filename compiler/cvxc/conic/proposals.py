"""What a method may propose (a point, a Farkas certificate or a ray), and how a transform maps each of them back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from cvxc.conic.functions.cones import NONNEGATIVE
from cvxc.conic.functions.protocol import WORKING
from cvxc.conic.program import Block, Program, is_real_constant
from cvxc.linalg.arrays import Floats, Ints, ratio, sums_by_group

_NOISE = 1e-13  # A KKT solve leaves entries of about this share where the answer is zero.


class Point(NamedTuple):
    """A primal-dual point, with the state of each row as far as its proposer knows."""

    x: Floats
    y: Floats
    states: Ints
    converged: bool = True

    @staticmethod
    def of(x: Floats, y: Floats) -> Point:
        return Point(x, y, np.full(len(y), WORKING, np.int8))


class Farkas(NamedTuple):
    """Multipliers that may prove infeasibility, in several versions, since noise can only be guessed at."""

    versions: Sequence[Floats]


class Ray(NamedTuple):
    """A direction in which the objective may fall for ever, likewise, and the point that was reached on the way."""

    versions: Sequence[Floats]
    reached: Point | None = None


Proposal: TypeAlias = Point | Farkas | Ray


def denoised(vector: Floats) -> list[Floats]:
    """Versions with zeros for what may be noise. The sparsest comes first, since it names the fewest rows."""
    largest = np.abs(vector).max(initial=0)
    return [np.where(np.abs(vector) > level * largest, vector, 0) for level in (1e-3, 1e-5, 1e-8, 1e-11, 0)]


def without_noise(program: Program, point: Point, *, in_multipliers: bool = True) -> Point | None:
    """The point with zeros for its noise, if it has any. A sum of nothing but noise never cancels to rounding.

    An entry is noise if it is tiny beside the others, and also beside every constant or cost that it is added to.
    """
    rows, (x, y, *_) = program.rows, point

    def cleaned(vector: Floats, sizes: Floats, largest: float, shares: Callable[[], Floats]) -> Floats:
        is_tiny = (vector != 0) & (sizes < _NOISE * largest)
        return np.where(is_tiny & (np.abs(vector) * shares() < _NOISE), 0.0, vector) if is_tiny.any() else vector

    def inverse(constants: Floats) -> Floats:
        return ratio(1.0 * is_real_constant(constants), np.abs(constants))

    x = cleaned(x, np.abs(x), np.abs(x).max(initial=1), lambda: rows.largest_in_columns(inverse(rows.b)))
    if in_multipliers:
        forces = np.abs(y) * (rows.norms + (rows.norms == 0))
        y = cleaned(y, forces, forces.max(initial=1), lambda: rows.largest_in_rows(inverse(program.c)))
    return None if np.array_equal(x, point.x) and np.array_equal(y, point.y) else point._replace(x=x, y=y)


class Transform:
    """`program` stands in for `whole`. A subclass maps its vectors back, and the defaults keep them as they are."""

    def __init__(self, whole: Program, program: Program) -> None:
        self.whole, self.program = whole, program

    def primal(self, x: Floats, constants: float) -> Floats:
        """`constants` is the weight of b: 1 for a point, and 0 for a direction."""
        return x

    def dual(self, y: Floats, costs: float) -> Floats:
        """`costs` is the weight of the objective: 1 for a point's multipliers, and 0 for a certificate."""
        return y

    def point(self, point: Point) -> Point:
        return Point.of(self.primal(point.x, 1.0), self.dual(point.y, 1.0))._replace(converged=point.converged)

    def postsolve(self, proposal: Proposal) -> Proposal:
        if isinstance(proposal, Point):
            return self.point(proposal)
        if isinstance(proposal, Farkas):
            return Farkas([self.dual(y, 0.0) for y in proposal.versions])
        reached = proposal.reached and self.point(proposal.reached)
        return Ray([self.primal(direction, 0.0) for direction in proposal.versions], reached)


class Reduction(Transform):
    """A transform that can also take a warm start forward, and say what it did."""

    summary: str

    def presolve(self, point: Point) -> Point:
        raise NotImplementedError


class Signs(Transform):
    """The equalities, and the signs that the cones and domains imply, with no objective. It is a linear program."""

    def __init__(self, whole: Program) -> None:
        blocks, numbers = [], [np.empty(0, np.intp)]
        for cone, block, rows in whole.rows.domains():
            kept = np.flatnonzero(np.resize(cone.never_negative(), len(block.b)))
            part = block.take(kept)
            blocks.append(Block.constraint(cone if cone.is_polyhedral else NONNEGATIVE, part.A, part.b))
            numbers.append(rows.start + kept)
        super().__init__(whole, Program.of(np.zeros(whole.columns), blocks))
        self.kept = np.concatenate(numbers)

    def dual(self, y: Floats, costs: float) -> Floats:
        return sums_by_group(self.kept, y, len(self.whole.rows))


class Feasibility(Transform):
    """The constraints and the terms' domains, with no objective. `kept` are their rows in the whole program."""

    def __init__(self, whole: Program) -> None:
        blocks = [Block.constraint(cone, block.A, block.b) for cone, block, _ in whole.rows.domains()]
        super().__init__(whole, Program.of(np.zeros(whole.columns), blocks))
        self.kept = np.flatnonzero(whole.rows.is_constraint | whole.rows.is_confined)

    def dual(self, y: Floats, costs: float) -> Floats:
        return sums_by_group(self.kept, y, len(self.whole.rows))
