"""What a plan knows of a program: its sizes and structure, and the time that the basic operations take on it.

Times are in seconds on the machine of `docs/performance.md`. They rank methods whose times differ severalfold, so they
need only be of the right order. `benchmarks/regret.py` shows where they are not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, TypeAlias

from cvxc.conic.functions.protocol import Function
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.functions.spectral import NuclearNorm
from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.kkt.structured import FEWEST_ENTRIES, has_costly_gram
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Mask, how_many, is_sparse
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import SMALL

QUICK = 300  # Below this many rows or columns, a dense factorisation takes about a millisecond.
FEW_EQUALITIES = 10  # So many can be taken by a penalty or a Schur complement without changing a method's cost.
LEAST_CONE_SECONDS = 3e-3  # Lowering and polishing take this long even for a tiny program.
_WIDEST_GRAM = 5000  # A Gram matrix of this side takes 200 MB, and several copies are alive at once.
_FILL = 10  # A Gram matrix may hold this many times the entries of its rows before a sparse factor is cheaper.
_CONE_ROWS = 4  # On 2,000 × 400 data, Clarabel took seven times as long for a logistic loss as for a square.
_MOST_MIXED_ENTRIES = 10**7  # The rows of a group's Hessian may fill in to 80 MB.
_MANY_CONES = 2000  # With ten thousand, as on an image of side 100, refinement took as long as Clarabel.


class Method(NamedTuple):
    """A way to propose an answer. Its proposals are not trusted, and it may stall and propose nothing."""

    name: str
    seconds: Callable[[Features], float | None]  # The estimate is None where the method does not apply.
    propose: Callable[[Features, Point | None, Run], Iterator[Proposal]]
    outlasts_clarabel: bool = False  # The method is worth running without a budget once Clarabel has failed.


class Solver(Protocol):
    """A plan, as a method sees it that solves other programs on its way."""

    @property
    def seconds(self) -> float: ...

    def points(self, start: Point | None, run: Run) -> Iterator[Point]: ...


Planner: TypeAlias = Callable[["Features"], Solver]


@dataclass(frozen=True, eq=False)
class Features:
    """Each feature is worked out when a method first asks for it, so a small program pays for few."""

    program: Program
    has_deadline: bool = False

    def of(self, program: Program) -> Features:
        """The features of another program in the same solve."""
        return Features(program, self.has_deadline)

    @cached_property
    def terms(self) -> list[Block]:
        """The smooth terms."""
        return [block for _, block, _ in self.program.rows.smooth_terms()]

    @cached_property
    def coupled_terms(self) -> list[Block]:
        """The smooth terms whose Hessians are not diagonal."""
        return [one for one in self.terms if one.function.dimension > 1 or (one.A.singletons[0] < 0).any()]

    @cached_property
    def is_quadratic(self) -> bool:
        return all(block.function.is_quadratic for block in self.terms)

    @cached_property
    def has_cones(self) -> bool:
        return bool(self.program.rows.is_conic.any())

    @cached_property
    def has_many_cones(self) -> bool:
        """Among thousands of curved cones a few are always degenerate, as in total variation."""
        curved = ((cone, block) for cone, block, _ in self.program.rows.domains() if not cone.is_polyhedral)
        return sum(len(block.b) // cone.dimension for cone, block in curved) > _MANY_CONES

    @cached_property
    def kinks(self) -> Mask:
        """The inequalities and piecewise-linear rows, each of which may or may not be active."""
        kinks: Mask = self.program.rows.is_polyhedral & ~self.program.rows.is_equality
        return kinks

    @cached_property
    def has_affordable_hessians(self) -> bool:
        return all(
            block.function.dimension == 1 or mixed_entries(block) <= _MOST_MIXED_ENTRIES or suits_gram(block.A)
            for block in self.terms
        )

    def coupling(self, chosen: Mask) -> int:
        """How many of the chosen rows are more than a bound on one column."""
        return how_many(chosen & (self.program.rows.singletons[0] < 0))

    @cached_property
    def pass_seconds(self) -> float:
        """One gradient: a product with every matrix and with its transpose, and the work on each row."""
        program = self.program
        dense = sum(min(block.A.entries, len(block.b) * len(block.A.dense_columns)) for block in program.rows.blocks)
        dense += 0 if program.P is None or is_sparse(program.P) else program.P.size
        return 6e-5 + 4e-10 * dense + 2e-9 * (program.entries - dense) + 1e-8 * (len(program.rows) + program.columns)

    @cached_property
    def cone_seconds(self) -> float:
        """Clarabel's time on the whole program, with polishing."""
        P, curved = self.program.P, 0
        entries = int(P.nnz) if P is not None and is_sparse(P) else 0
        if P is not None and not is_sparse(P):  # The zeros of a dense matrix are not passed on.
            curved = how_many(P.diagonal())
        return cone_seconds(list(self.program.rows.blocks), curved, entries)


def cone_seconds(blocks: list[Block], dense_side: int = 0, entries: int = 0) -> float:
    """Clarabel's time on these blocks, beside a dense quadratic of this side and so many other entries.

    There is a cost for each entry and each row, where a smooth term's row is an exponential or power cone, and for some
    tens of factorisations of what is dense.
    """
    seconds, entries, arithmetic = LEAST_CONE_SECONDS, entries + dense_side**2, dense_side**3 / 10
    for block in blocks:
        function, rows = block.function, len(block.b)
        is_cone = function.is_smooth and function is not SQUARED
        repeats = _CONE_ROWS if is_cone and block.A.entries > FEWEST_ENTRIES else 1
        seconds, entries = seconds + rows * (4e-5 if is_cone else 5e-6), entries + repeats * block.A.entries
        arithmetic += repeats * rows * len(block.A.dense_columns) * min(rows, len(block.A.dense_columns))
        if has_costly_gram(block.A) and not len(block.A.dense_columns):  # A factor of scattered data fills in.
            arithmetic += min(rows, len(block.A.used_columns), _WIDEST_GRAM) ** 3 / 10
        arithmetic += rows / function.dimension * semidefinite_side(function) ** 6 / 40
        if isinstance(function, Semidefinite):  # Each cone's dense block fills in over the variables that it couples.
            used = len(block.A.used_columns)
            coupled = min(used, (block.A.entries - used) * function.dimension / max(rows, 1))
            arithmetic += 3 * rows * coupled * (function.dimension + min(coupled, rows))
    # From 100,000 entries on, each costs more: three times as much on dense data of 200 × 3,000 and 2,000 × 400.
    return seconds + 1e-6 * entries * min(max(entries / 1e5, 1), 3) + 2e-9 * arithmetic


def gram_seconds(A: LinearMap) -> float:
    rows, columns = A.shape[0], len(A.used_columns)
    if len(A.dense_columns) == columns:
        return A.entries * (1e-9 + 3e-11 * columns)
    return 1e-8 * A.entries**2 / rows + 5e-9 * columns**2


def factor_seconds(side: int) -> float:
    """One dense KKT system, with its refinement."""
    return 1e-4 + 1e-8 * side**2 + 2e-11 * side**3


def suits_gram(A: LinearMap) -> bool:
    """Whether a dense Gram matrix is a smaller stand-in for these rows."""
    rows, columns = A.shape[0], len(A.used_columns)
    is_full = columns <= QUICK or columns**2 <= _FILL * A.entries
    return columns**2 <= SMALL or (columns <= min(_WIDEST_GRAM, 2 * rows) and is_full)


def mixed_entries(block: Block) -> int:
    """How many entries the block has once a Hessian has mixed the rows of each group."""
    return min(block.function.dimension * block.A.entries, len(block.b) * len(block.A.used_columns))


def semidefinite_side(function: Function) -> int:
    """The side of the semidefinite cone in the function's cone form, or zero."""
    if isinstance(function, NuclearNorm):
        return sum(function.shape)
    if not isinstance(function.domain, Semidefinite):
        return 0
    return function.domain.side * (1 if function.is_indicator else 2)
