"""An optimum exists unless the objective has a direction of recession along which some function keeps gaining.

Such a direction keeps every constraint, has a final slope of zero, and takes a function towards an asymptote that it
never reaches. For logistic regression, it is a plane that separates the classes. Only rows whose multipliers are at
the edge of their range can move along it, and they are few, so the search is a small program or none at all.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxc.conic.functions.cones import NONNEGATIVE, ZERO, Cone, Exponential, SecondOrder
from cvxc.conic.functions.protocol import ABOVE, RecessionCone
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Transform
from cvxc.conic.verify.residuals import least_unit
from cvxc.linalg.arrays import Floats, Ints, Mask, evenly_spaced, how_many, ratio
from cvxc.linalg.equilibration import balanced
from cvxc.linalg.factorisations import is_well_conditioned
from cvxc.linalg.matrix import Matrix, add, stack

_MOST_DENSE = 500  # With up to this many columns, the null space of the held rows is found by a dense factorisation.
_NULL = 1e-10  # Below this share, a singular value or a row's change in the null space is rounding.
# The null space is known only roughly, so a row may fall by this share. The direction is checked afterwards.
_SLACK = 1e-9
_NOISE = 1e-6  # Entries of this share are then only what the slack allowed.
_OF_TERMS = 1e-6  # A term's multiplier has been refined to rounding, so it is this much nearer its edge than a cone's.
# A cone that nears its asymptote as 1/x² is this far beyond its constants at a gap of 1e-4. A wrong guess is cheap.
_FAR_OUT = 100
_VANISHED = 14  # exp(-14) is under 1e-6, where a pull back may change the objective by less than a solve can tell.
# A cone whose price is this share of the largest is surely binding, so it is followed until its exponential is plain.
_REAL_PRICE, _BENT = 1e-3, 2
_PULL = 0.1  # Such a cone then loses ten times its gap or more, which a solve can tell.
_TRIALS = 100  # So many entries of a direction are tried, one by one, to see whether it needs them.


class Recession(Transform):
    """The points of `program` are the directions along which the whole program keeps gaining, at a unit rate."""

    def __init__(self, whole: Program, program: Program, basis: Matrix, slope: Floats, gains: Matrix) -> None:
        super().__init__(whole, program)
        self._basis, self.slope, self._gains = basis, slope, gains

    def gains(self, direction: Floats) -> bool:
        """Whether it takes some row towards its asymptote, by more than the rounding of that row."""
        return bool((self._gains @ direction > _NULL * self._gains.magnitude(np.abs(direction))).any())

    def primal(self, x: Floats, constants: float) -> Floats:
        direction = self._basis @ x
        return np.where(
            np.abs(direction) > _NOISE * self._basis.magnitude(np.full(len(x), np.abs(x).max())), direction, 0
        )


def recession_program(program: Program, point: Point, negligible: float) -> Recession | None:
    """None if nothing can gain. A row may move if its multiplier's distance from the edge is worth `negligible`."""
    rows = program.rows
    if not rows.is_conic.any() and not any(function.is_asymptotic for function, _, _ in rows.smooth_terms()):
        return None
    if program.is_curved.all():
        return None
    r, y = rows.at(point.x), np.where(rows.is_constraint & (point.states == ABOVE), 0, point.y)
    recessions = [
        block.function.recession_cone(
            r[part],
            y[part] / block.weights,
            negligible * (_OF_TERMS if block.function.is_smooth else 1) / block.weights,
        )
        for block, part in rows.parts
    ]
    is_far = far_cones(program, r, y)
    if is_far.any() and never_falls(program):
        is_far &= ~_priced_norms(program)
    for at, (block, part) in enumerate(rows.parts):
        if (cone := block.function.domain) and (chosen := is_far[part]).any():
            signs, slopes, gaining, _ = recessions[at]
            inward = np.resize(cone.never_negative(), len(chosen))
            recessions[at] = RecessionCone(np.where(chosen, np.nan, signs), slopes, np.where(chosen, inward, gaining))
    if not any(one.gains.any() for one in recessions):
        return None
    held, moving, gains = [] if program.P is None else [Matrix.of(program.P)], [], []
    for one, block in zip(recessions, rows.blocks, strict=True):
        held.append(_changes(block, one, one.signs == 0))
        gains.append(_changes(block, one, one.gains))
        for cone, chosen in ((NONNEGATIVE, np.abs(one.signs) == 1), (block.function.domain, np.isnan(one.signs))):
            if cone and chosen.any():
                moving.append((cone, _changes(block, one, chosen)))
    basis, held_rows = _null_space(stack(held))
    gain = _within(basis, stack(gains))
    if not (norms := gain.largest_in_rows(np.ones(basis.shape[1]))).any():
        return None
    slopes = np.concatenate([one.slopes for one in recessions]) * rows.each(lambda block: block.weights)
    slope = _denoised(program.c + rows.adjoint(slopes), np.abs(program.c) + rows.adjoint_magnitude(np.abs(slopes)))
    parts = [(cone, _within(basis, A)) for cone, A in [*moving, (NONNEGATIVE, Matrix.of(-slope[None, :]))]]
    ones = np.ones(basis.shape[1])
    blocks = [
        Block.constraint(cone, A, _SLACK * (cone is NONNEGATIVE) * A.largest_in_rows(ones))
        for cone, A in [*parts, *held_rows]
    ]
    total = Matrix.of(gain.adjoint(ratio(1.0 * (norms > 0), norms))[None, :] / how_many(norms))
    blocks.append(Block.constraint(ZERO, total, -np.ones(1)))
    return Recession(program, Program.of(np.zeros(basis.shape[1]), blocks), basis, slope, stack(gains))


def far_cones(program: Program, r: Floats, y: Floats) -> Mask:
    """The rows of the binding cones that have left the constants far behind, and so may run off along an edge."""
    rows, is_far = program.rows, np.zeros(len(r), bool)
    for cone, block, part in rows.domains():
        if block.function.is_indicator and not cone.is_polyhedral and not isinstance(cone, Exponential):
            values, constants, norms = (cone.groups(np.abs(one[part])) for one in (r, rows.b, rows.norms))
            # A member without a variable is moved by no origin, so it is the best measure.
            fixed, any_constant = (constants * (norms == 0)).max(axis=1), constants.max(axis=1)
            scales = np.where(fixed > 0, fixed, any_constant)
            scales = scales if scales.all() else np.where(scales > 0, scales, least_unit(program) * norms.max(axis=1))
            chosen = cone.groups(y[part]).any(axis=1) & (scales > 0) & (values.max(axis=1) > _FAR_OUT * scales)
            is_far[part] = np.repeat(chosen, cone.dimension)
    return is_far


def never_falls(program: Program) -> bool:
    """Whether no part of the objective has a negative slope far out, since the only linear costs are those of norms."""
    is_head = np.zeros(program.columns + 1, bool)
    for block in program.rows.blocks:
        function, (low, high) = block.function, block.function.slopes
        if isinstance(function, SecondOrder):
            is_head[_heads(block)] = True
        elif not function.is_indicator and not (function.dimension == 1 and low <= 0 <= high):
            return False
    return bool(((program.c == 0) | (is_head[:-1] & (program.c > 0))).all())


def _heads(block: Block) -> Ints:
    """The column that bounds the norm of each second-order cone, or -1 where that bound is more than a column."""
    columns, values = (one[:: block.function.dimension] for one in block.A.singletons)
    return np.where(values > 0, columns, -1)


def _priced_norms(program: Program) -> Mask:
    """The rows of the norms that raise the objective. Where nothing falls, they cannot move at a slope of zero."""
    is_priced = np.append(program.c > 0, False)
    for block in (block for block in program.rows.blocks if not block.function.is_indicator):
        columns, values = block.A.singletons
        is_priced[columns[(values > 0) & (block.function.slopes[1] > 0)]] = True

    def of_block(block: Block) -> Mask | bool:
        cone = block.function
        return isinstance(cone, SecondOrder) and np.repeat(is_priced[_heads(block)], cone.dimension)

    return program.rows.each(of_block, bool)


def on_an_asymptote(program: Program, r: Floats, y: Floats) -> Mask:
    """The rows of far cones, and of binding exponential cones whose exponential has all but vanished."""
    chosen, forces = far_cones(program, r, y), np.abs(y) * program.rows.norms
    for cone, _, part in program.rows.domains():
        if isinstance(cone, Exponential):
            exponent, scale, _ = cone.groups(r[part]).T
            prices = cone.groups(forces[part])[:, 2]
            depth = np.where(prices > _REAL_PRICE * forces.max(), _BENT, _VANISHED)
            chosen[part] = np.repeat((prices > 0) & (exponent < -depth * scale), 3)
    return chosen


def pulled_back(program: Program, x: Floats, weights: Floats) -> Program:
    """The same program, with this weighted sum of its rows held to a fraction of what it is at x."""
    rows = program.rows
    A, room = Matrix.of(-rows.adjoint(weights)[None, :]), weights @ (_PULL * rows.at(x) - rows.b)
    return program.with_blocks([*rows.blocks, Block.constraint(NONNEGATIVE, A, np.full(1, room))])


def _changes(block: Block, cone: RecessionCone, chosen: Mask) -> Matrix:
    """How the chosen rows change along a direction, each signed so that it may only rise."""
    rows = np.flatnonzero(chosen)
    A = block.A.take(rows).explicit()
    if cone.leaders is not None:
        A = add([A, block.A.take(cone.leaders[rows]).explicit().scaled(-1.0)])
    return A.scaled(np.where(cone.signs[rows] < 0, -1.0, 1.0)) if (cone.signs[rows] < 0).any() else A


def _null_space(held: Matrix) -> tuple[Matrix, list[tuple[Cone, Matrix]]]:
    """A basis that holds the null space of these rows, and the rows in that basis unless it meets them all."""
    is_free = np.ones(held.shape[1] + 1, bool)
    is_free[held.singletons[0]] = False
    is_free, count = is_free[:-1], how_many(is_free[:-1])
    basis = Matrix.selection(np.where(is_free, np.cumsum(is_free) - 1, -1), 0, count, count)
    held = held.take_columns(is_free)
    if not (count and held.shape[0]):
        return basis, []
    if count > _MOST_DENSE:
        return basis, [(ZERO, held)]
    sample = held.take(evenly_spaced(held.shape[0], 8 * count)).to_dense()
    if sample.any(axis=0).all() and is_well_conditioned(sample.T @ sample):
        return basis.take_columns(np.zeros(count, bool)), []
    scaled, _, units = balanced(held.to_dense())
    _, values, vectors = np.linalg.svd(np.linalg.qr(scaled, "r"))
    null = vectors[how_many(values > _NULL * values[0]) :].T
    return Matrix.of(basis.to_dense() @ (units[:, None] * _denoised(null, 1.0))), []


def _within(basis: Matrix, A: Matrix) -> Matrix:
    if basis.sparse is not None:
        return Matrix.of(A.to_sparse() @ basis.sparse)
    N = basis.to_dense()
    return Matrix.of(_denoised(A.stored() @ N, abs(A.stored()) @ np.abs(N)))


def _denoised(values: Floats, sizes: Floats | float) -> Floats:
    return np.where(np.abs(values) > _NULL * sizes, values, 0.0)


def simplest(direction: Floats, first: Mask, holds: Callable[[Floats], bool]) -> Floats:
    """A direction without the entries that it does not need, as far as a few trials tell. The `first` go together."""
    for idle in [np.flatnonzero(first), *np.flatnonzero(direction)[:_TRIALS, None]]:
        trial = direction.copy()
        trial[idle] = 0
        if direction[idle].any() and holds(trial):
            direction = trial
    return direction
