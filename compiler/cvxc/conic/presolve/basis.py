"""Nearly dependent columns are replaced by an orthonormal basis, and so are the rows of a matrix inequality."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Transform
from cvxc.linalg.arrays import EPSILON, Floats, Mask, evenly_spaced, finite, how_many, is_whole, submatrix
from cvxc.linalg.equilibration import balanced
from cvxc.linalg.extended import accurate_product
from cvxc.linalg.matrix import Matrix, add, embedded

# With a condition number below this, an error of rounding in the verifier's equations hides no gap of 1e-8. Above it a
# program is restated before it is solved, since a wrong point could pass.
_SAFE_CONDITION = 1e6
_SAFE_ON_CONES = 100  # A matrix's tolerance grows by the square of this in its weakest direction.
_RANK = 30 * EPSILON  # A singular value below this share of the largest is not known from the rounded factors.
_STEEP = 30  # A kernel's singular values fall by less than this from one to the next, and end in its own rounding.
_EXACTLY_NULL = 1e-22  # In extended precision, an exact dependence leaves about 1e-28.
_MOST_COLUMNS, _MOST_ENTRIES = 500, 2 * 10**7  # A dozen dense copies of the columns must fit in memory.
_LARGEST_SIDE = 30  # A congruence is a dense matrix over the cone's members.


def is_ill_conditioned(program: Program) -> bool:
    """A cheap sign, from a sample of the rows."""
    is_free = _free_columns(program)
    if is_free.any() and _has_weak_directions(_columns(program, is_free, 4 * how_many(is_free))):
        return True
    stacks = (stack for cone, block in _inequalities(program) for stack in _stacks(program, cone, block))
    return any(_has_weak_directions(stack, _SAFE_ON_CONES) for stack in stacks)


def _has_weak_directions(matrix: Floats, condition: float = _SAFE_CONDITION) -> bool:
    """A direction that is null to rounding, with no weak one beside it, is a plain dependence, as of dummies."""
    if not matrix.size:
        return False
    values = np.linalg.svd(balanced(matrix)[0], compute_uv=False)
    is_known = (values > _RANK * values[0]) | _is_exact_and_large(matrix)
    return bool((is_known & (condition * values < values[0])).any())


def _is_exact_and_large(matrix: Floats) -> bool:
    """A direction along which whole numbers nearly cancel is real, however weak it is."""
    return np.abs(matrix).max() > _SAFE_CONDITION and is_whole(matrix)


def _free_columns(program: Program, *, with_held: bool = False) -> Mask:
    """The columns of dense data that have no curvature of their own to tell them apart, and no bound or penalty."""
    is_free, is_held = np.zeros(program.columns, bool), np.zeros(program.columns + 1, bool)
    for block in program.rows.blocks:
        is_free[block.A.dense_columns] = True
        if not with_held and (not block.function.is_indicator or block.function.is_polyhedral):
            is_held[block.A.singletons[0]] = True
    is_free &= ~is_held[:-1] if program.P is None else ~is_held[:-1] & (program.P.diagonal() == 0)
    count = how_many(is_free)
    return is_free & (1 < count <= _MOST_COLUMNS and count * len(program.rows) <= _MOST_ENTRIES)


def _columns(program: Program, chosen: Mask, most_rows: int = _MOST_ENTRIES) -> Floats:
    """The chosen columns of the blocks that use them."""
    parts = []
    for block in program.rows.blocks:
        if chosen[block.A.used_columns].any():
            sample = block.take(evenly_spaced(len(block.b), min(most_rows, len(block.b))))
            parts.append(sample.A.take_columns(chosen).explicit().to_dense())
    return np.vstack(parts)


class Basis(Transform):
    """The free columns are x = T·z, where T makes them orthonormal. The z come after the other columns."""

    @staticmethod
    def if_it_gains(whole: Program, gain: float) -> Basis | None:
        """Columns with bounds take part only if the others are not to blame, since the bounds become dense rows."""
        for is_free in (_free_columns(whole), _free_columns(whole, with_held=True)):
            if is_free.any() and _has_weak_directions(matrix := _columns(whole, is_free), gain):
                break
        else:
            return None
        matrix = np.vstack([matrix, whole.c[is_free]])  # A direction may be left out only if it has no cost either.
        scaled, rows, columns = balanced(matrix)
        _, values, vectors = np.linalg.svd(np.linalg.qr(scaled, "r"))
        live = how_many(values > _RANK * values[0])
        T, null = columns[:, None] * vectors[:live].T / values[:live], columns[:, None] * vectors[live:].T
        # After a steep fall, as from t to t², the next direction may be real too. Extended precision tells.
        is_steep = values[0] > _SAFE_CONDITION * values[live - 1] and values[live - 2] > _STEEP * values[live - 1]
        if null.size and (is_steep or _is_exact_and_large(matrix)):
            kept, dropped = (finite(rows[:, None] * accurate_product(matrix, part)) for part in (T, null))
            _, rests, mixes = np.linalg.svd(dropped - kept @ np.linalg.lstsq(kept, dropped)[0], full_matrices=False)
            T = np.hstack([T, null @ mixes[rests > _EXACTLY_NULL].T / EPSILON])
        if T.shape[1] == live and values[0] < gain * values[live - 1]:
            return None
        return Basis(whole, is_free, T)

    def __init__(self, whole: Program, is_free: Mask, T: Floats) -> None:
        self._is_free, self._T = is_free, T
        others = whole.columns - len(T)
        count, blocks = others + T.shape[1], []
        for block in whole.rows.blocks:
            A = block.A.explicit().take_columns(~is_free).widened(count)
            if is_free[block.A.used_columns].any():
                new = accurate_product(block.A.explicit().take_columns(is_free).to_dense(), T)
                A = add([A, Matrix((len(new), count), new, np.arange(others, count))])
            blocks.append(replace(block, A=A))
        cost = np.append(whole.c[~is_free], accurate_product(whole.c[None, is_free], T))
        P = (
            None
            if whole.P is None
            else embedded(submatrix(whole.P, np.flatnonzero(~is_free)), np.arange(others), count)
        )
        super().__init__(whole, Program.of(cost, blocks, P, whole.offset))

    def primal(self, x: Floats, constants: float) -> Floats:
        whole, others = np.empty(len(self._is_free)), how_many(~self._is_free)
        whole[~self._is_free], whole[self._is_free] = x[:others], accurate_product(self._T, x[others:])
        return whole


def _inequalities(program: Program) -> Iterator[tuple[Semidefinite, Block]]:
    for cone, block, _ in program.rows.domains():
        is_dense = len(block.A.dense_columns) == len(block.A.used_columns)
        if isinstance(cone, Semidefinite) and cone.side <= _LARGEST_SIDE and is_dense:
            yield cone, block


def _members(cone: Semidefinite, block: Block) -> Floats:
    """For each cone of the block, the matrices of its columns and of its constant."""
    A = block.A.explicit()
    both = np.column_stack([A.to_dense(A.used_columns), block.b])
    return both.reshape(-1, cone.dimension, both.shape[1]).swapaxes(1, 2)


def _stacks(program: Program, cone: Semidefinite, block: Block) -> Iterator[Floats]:
    """The t·I of M ⪰ t·I is left out if the objective presses on t, since t is then as small as M is weak."""
    has_cost = np.append(program.c[block.A.used_columns] != 0, False)
    for members in _members(cone, block):
        is_full = members[:, ~cone.never_negative()].any(axis=1)
        is_level = has_cost & ~is_full & is_full[:-1].any()
        yield cone.unpack(members[~is_level]).reshape(-1, cone.side)


class Congruence(Transform):
    """M ⪰ 0 becomes T'MT ⪰ 0, where T makes the rows of all M's coefficients together orthonormal."""

    @staticmethod
    def if_it_gains(whole: Program, gain: float) -> Congruence | None:
        changes = {
            block: (cone, [_whitening(stack) for stack in _stacks(whole, cone, block)])
            for cone, block in _inequalities(whole)
            if any(_has_weak_directions(stack, np.sqrt(gain)) for stack in _stacks(whole, cone, block))
        }
        return Congruence(whole, changes) if changes else None

    def __init__(self, whole: Program, changes: dict[Block, tuple[Semidefinite, list[Floats]]]) -> None:
        self._changes, blocks, offset = changes, list(whole.rows.blocks), whole.offset
        for at, block in enumerate(blocks):
            if block in changes:
                cone, each = changes[block]
                new = np.vstack([_congruent(cone, T, M).T for T, M in zip(each, _members(cone, block), strict=True)])
                blocks[at] = replace(block, A=Matrix(block.A.shape, new[:, :-1], block.A.used_columns), b=new[:, -1])
                if not block.function.is_indicator:  # The term is −log det, which has changed by a constant.
                    offset += 2 * float(block.weights[:: cone.dimension] @ np.linalg.slogdet(each)[1])
        super().__init__(whole, replace(whole.with_blocks(blocks), offset=offset))

    def dual(self, y: Floats, costs: float) -> Floats:
        y = y.copy()
        for block, part in self.whole.rows.parts:
            if block in self._changes:
                cone, each = self._changes[block]
                counts = cone.entries[2]
                pairs = zip(each, cone.groups(y[part]) / counts, strict=True)
                y[part] = np.concatenate([counts * _congruent(cone, T.T, Y[None])[0] for T, Y in pairs])
        return y


def _whitening(stack: Floats) -> Floats:
    """The whitening matrix has half the usual digits, so that products of its entries are exact."""
    scaled, _, columns = balanced(stack)
    _, values, vectors = np.linalg.svd(scaled, full_matrices=False)
    T = columns[:, None] * vectors.T / np.where(values > _RANK * values[0], values, values[0] or 1.0)
    matrices = (stack @ T).reshape(-1, len(T), len(T))
    mantissas, exponents = np.frexp(T / np.sqrt(np.abs(T.T @ matrices).max() or 1.0))
    rounded: Floats = np.ldexp(mantissas.astype(np.float32).astype(float), exponents)
    return rounded


def _congruent(cone: Semidefinite, T: Floats, members: Floats) -> Floats:
    """T'MT for the matrix M in each row of `members`."""
    rows, columns, _ = cone.entries
    products = (T[:, None, rows] * T[None, :, columns]).reshape(-1, cone.dimension)
    return accurate_product(cone.unpack(members).reshape(len(members), -1), products)
