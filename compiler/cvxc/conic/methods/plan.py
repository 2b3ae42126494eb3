"""The choice of method, made from a program's sizes alone. Every threshold for such a choice is here."""

from __future__ import annotations

import numpy as np

from cvxc.conic.cones import NONNEGATIVE, Rotated, SecondOrder
from cvxc.conic.function import ACTIVE
from cvxc.conic.kkt.restriction import states_at
from cvxc.conic.presolve.compress import Compression
from cvxc.conic.presolve.eliminate import Elimination, eliminate
from cvxc.conic.program import Block, Program
from cvxc.linalg.arrays import Array, how_many, is_sparse
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import SMALL

# Below this many rows or columns, a dense factorisation takes about a millisecond and Clarabel a few, so no structure
# is worth its bookkeeping.
_QUICK = 300
_FEWEST_ELIMINATED = 100  # Fewer slack variables than this cannot hide a tall loss.
_WIDEST_GRAM = 5000  # A Gram matrix of this side takes 200 MB, and several copies are alive at once.
_FILL = 10  # A Gram matrix may hold this many times the entries of its rows before a sparse factor is cheaper.
_TALL = 6  # Row generation keeps about three rows for each column, and must leave out half of the rows to gain.
_MOST_EQUALITIES = 10  # FISTA takes equalities by a penalty, and each one shortens its steps.
_MOST_MIXED_ENTRIES = 10**7  # The rows of a group's Hessian may fill in to 80 MB.


def presolve(program: Program) -> Elimination | Compression | None:
    """The next transform that is worth making."""
    if found := eliminate(program, _FEWEST_ELIMINATED):
        return found
    for number, block in enumerate(program.rows.blocks):
        cone = block.function
        # The factor must halve the rows at least, and save enough of them to repay a Gram matrix.
        if isinstance(cone, SecondOrder | Rotated) and cone.dimension == len(block.b) > 2 * _columns(block) + 50:
            heads = how_many(cone.never_negative())
            if suits_gram(block.A.take(np.arange(heads, cone.dimension))):
                return Compression(program, number, cone, heads)
    return None


def _columns(block: Block) -> int:
    return len(block.A.used_columns)


def _coupling(program: Program, chosen: Array) -> int:
    """How many of the chosen rows are more than a bound on one column."""
    return how_many(chosen & (program.rows.singletons[0] < 0))


def suits_gram(A: LinearMap) -> bool:
    """Whether a dense Gram matrix is a smaller stand-in for these rows."""
    rows, columns = A.shape[0], len(A.used_columns)
    is_full = columns <= _QUICK or columns**2 <= _FILL * A.entries
    return columns**2 <= SMALL or (columns <= min(_WIDEST_GRAM, 2 * rows) and is_full)


def has_affordable_hessians(program: Program) -> bool:
    return all(
        function.dimension == 1 or function.dimension * block.A.entries <= _MOST_MIXED_ENTRIES or suits_gram(block.A)
        for function, block, _ in program.rows.smooth_terms()
    )


def suits_newton(program: Program) -> bool:
    """Whether its smooth terms become a quadratic that is much easier than they are."""
    rows, terms = program.rows, [block for _, block, _ in program.rows.smooth_terms()]
    if not has_affordable_hessians(program):
        return False
    if rows.is_conic.any():  # Each step is then a cone program, which must be several times smaller than the whole.
        return any(len(block.b) >= max(200, 4 * _columns(block)) and suits_gram(block.A) for block in terms)
    coupling = _coupling(program, rows.is_polyhedral)
    if program.columns + coupling <= _QUICK or not (rows.is_polyhedral & ~rows.is_equality).any():
        return bool(terms)
    return any(suits_gram(block.A) and len(block.b) > coupling for block in terms)


def is_linear_system(program: Program) -> bool:
    return program.P is not None and bool(program.rows.is_equality.all())


def suits_pivoting(program: Program) -> bool:
    """From a poor guess, pivoting needs curvature, and linear systems that are far cheaper than a cone program."""
    rows, P = program.rows, program.P
    if rows.is_conic.any():
        return False
    choices = rows.is_polyhedral & ~rows.is_equality
    is_curved = bool(rows.is_smooth.any() or (P is not None and P.diagonal().all()))
    is_dense = program.columns <= 500 or (P is not None and not is_sparse(P))
    most_coupling = program.columns // 2 if is_dense else 0  # With more, a guess may hold more rows than it can meet.
    return not choices.any() or not program.columns or (is_curved and _coupling(program, choices) <= most_coupling)


def suits_fista(program: Program) -> bool:
    """Whether it is a dense quadratic with bounds, kinks at zero, and a few equalities."""
    rows, P = program.rows, program.P
    if P is None or is_sparse(P) or not rows.is_polyhedral.all() or not P.diagonal().all():
        return False
    are_simple = not _coupling(program, ~rows.is_equality) and not rows.b[~rows.is_constraint].any()
    return are_simple and how_many(rows.is_equality) <= _MOST_EQUALITIES


def blocks_for_row_generation(program: Program) -> list[Block]:
    """The tall piecewise-linear losses and inequalities."""
    return [
        block
        for block in program.rows.blocks
        if block.function.is_polyhedral
        and (block.function is NONNEGATIVE or not block.function.is_indicator)
        and len(block.b) >= max(_QUICK, _TALL * _columns(block))
    ]


def columns_for_generation(program: Program, taken: Array) -> Array:
    """The columns that can rest at or near zero, if most can and the rows that couple them are few or dense.

    The `taken` rows belong to row generation.
    """
    rows, resting = program.rows, np.zeros(program.columns, bool)
    if program.columns < _QUICK:
        return resting
    columns = rows.singletons[0]
    is_bound = (columns >= 0) & ~rows.is_equality & ~taken
    resting[columns[is_bound & (states_at(program, rows.b) == ACTIVE)]] = True
    count, couples = how_many(resting), ~is_bound & ~taken
    entries = sum(block.A.entries for block, part in rows.parts if couples[part].any())
    entries += 0 if program.P is None else program.P.size
    # With few rows, few columns can be basic. With a few entries a column, Clarabel's time is nearly linear anyway.
    is_wide = count >= 4 * _coupling(program, couples)
    is_coupled = entries > (2 if is_wide else 10) * count or (is_wide and bool(rows.is_smooth.any()))
    return resting & (count >= _QUICK and 2 * count > program.columns and is_coupled)


def polishing_rounds(program: Program) -> int:
    """A round is one KKT solve. On a small program sixty take a few milliseconds, and degenerate ones need them."""
    return 60 if program.columns <= _QUICK else 6


def newton_steps(program: Program) -> int:
    """Down a steep or a very flat function each step gains only a factor, so a tiny program may take many."""
    return 80 if program.entries > _QUICK else 800
