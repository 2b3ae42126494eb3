"""A direction is flat if the program does not change along it, as with an intercept in a Cox model.

A Newton step along it is a ratio of two rounding errors, and may be of any size. So presolve fixes it at zero.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Transform
from cvxc.linalg.arrays import Floats, Ints, Mask, evenly_spaced, how_many, submatrix
from cvxc.linalg.factorisations import pivot_rows

MOST_COLUMNS = 500  # Beyond this the factorisation below could take longer than the fit.
_MOST_WORK = 2e8  # Products with all rows may read this many entries, in about a tenth of a second.
_SAMPLE = 3  # This many rows for each column mostly show full rank, and the other rows are then never read.
_COLLINEAR = 1e-13  # Columns that are computed from each other differ by a few hundred roundings at most.
_CLEARLY_NOT = 1e-10  # An eigenvalue of a Gram matrix above this is no rounding.


class Flat(Transform):
    """The program without one column for each flat direction."""

    def __init__(self, whole: Program, basis: Floats, units: Floats) -> None:
        """The flat directions are the orthonormal columns of `basis`, in variables that are scaled by `units`."""
        self.whole, self.basis, self._units, self._kept = whole, basis, units, np.ones(whole.columns, bool)
        self._kept[pivot_rows(basis)] = False
        blocks = [replace(block, A=block.A.take_columns(self._kept)) for block in whole.rows.blocks]
        P = None if whole.P is None else submatrix(whole.P, np.flatnonzero(self._kept))
        self.program = Program.of(whole.c[self._kept], blocks, P, whole.offset)

    def presolve(self, point: Point) -> Point:
        shares = np.linalg.solve(self.basis[~self._kept], (self._units * point.x)[~self._kept])
        return point._replace(x=(point.x - self.basis @ shares / self._units)[self._kept])

    def primal(self, x: Floats, constants: float) -> Floats:
        whole = np.zeros(self.whole.columns)
        whole[self._kept] = x
        return whole

    def point(self, point: Point) -> Point:
        return point._replace(x=self.primal(point.x, 1.0))


def may_drift(program: Program) -> bool:
    """Whether a term is linear along shifts of its rows. Other flat directions are exactly so in the Hessian."""
    return any(
        function.leaders(len(block.b)) is not None and not block.A.is_implicit
        for function, block, _ in program.rows.smooth_terms()
    )


def open_columns(program: Program) -> Mask:
    """Those that some row uses, and that no penalty, bound or quadratic form holds."""
    is_open = np.zeros(program.columns + 1, bool)
    for block in program.rows.blocks:
        is_open[block.A.used_columns] = True
    for block in program.rows.blocks:
        if len(block.b) <= 2 * program.columns and block.function.leaders(len(block.b)) is None:
            is_open[block.A.singletons[0]] = False
    is_open[[level.column for level in program.levels]] = False
    return is_open[:-1] if program.P is None else is_open[:-1] & (program.P.diagonal() == 0)


def flat_directions(program: Program) -> tuple[Floats, Floats] | None:
    """An orthonormal basis of the directions that change no function but linearly, and the units that it is in."""
    blocks, is_open = program.rows.blocks, open_columns(program)
    if not 0 < (count := how_many(is_open)) <= MOST_COLUMNS:
        return None
    samples, sizes = zip(*(_sample(block, is_open, _SAMPLE * count) for block in blocks), strict=True)
    candidates = _null_space(np.vstack(samples), np.sqrt(sum(sizes)))
    if not 0 < candidates.shape[1] * program.entries <= _MOST_WORK:
        return None
    squares = sum(block.A.adjoint_squares(np.ones(len(block.b))) for block in blocks)
    units, directions = np.sqrt(np.where(squares > 0, squares, 1)), np.zeros((program.columns, candidates.shape[1]))
    directions[is_open] = np.linalg.qr(units[is_open, None] * candidates)[0]
    changes = np.vstack([_changes(block, directions / units[:, None]) for block in blocks])
    basis = directions @ _null_space(changes, np.ones(changes.shape[1]))
    return (basis * (np.abs(basis) > _COLLINEAR), units) if basis.size else None


def _sample(block: Block, columns: Mask, most: int) -> tuple[Floats, Floats]:
    """Some rows, each less its leader, and the squared norms that their columns had before."""
    chosen, leaders = evenly_spaced(len(block.b), most), block.function.leaders(len(block.b))

    def dense(rows: Ints) -> Floats:
        return block.A.take(rows).take_columns(columns).explicit().to_dense()

    sample = dense(chosen)
    return sample if leaders is None else sample - dense(leaders[chosen]), (sample**2).sum(axis=0)


def _changes(block: Block, directions: Floats) -> Floats:
    changes, leaders = np.column_stack([block.A @ one for one in directions.T]), block.function.leaders(len(block.b))
    return changes if leaders is None else changes - changes[leaders]


def _null_space(rows: Floats, sizes: Floats) -> Floats:
    sizes = np.where(sizes > 0, sizes, 1)
    scaled = rows / sizes
    if not np.isfinite(scaled).all() or np.linalg.eigvalsh(scaled.T @ scaled)[0] > _CLEARLY_NOT:
        return np.empty((len(sizes), 0))
    _, values, turn = np.linalg.svd(np.linalg.qr(scaled, "r"))
    basis: Floats = turn[how_many(values > _COLLINEAR) :].T / sizes[:, None]
    return basis
