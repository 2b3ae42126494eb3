"""Near an optimum each nonsmooth function holds its rows to a surface: a kink, a cone's boundary, or its apex.

Where a row is on the surface but has no price for being there, the optimum may leave it in one direction only. Such a
row is a tie. The caller chooses which ties are held and which are free, and so can see whether that matters.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.base import limits
from cvxc.conic.functions.cones import Cone, Exponential, Power, Rotated, SecondOrder
from cvxc.conic.functions.hessian import Hessian, LessRankOne
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.program import Block
from cvxc.linalg.arrays import Floats, Mask, Sparse, ratio

# Slacks and multipliers are measured as shares of their sizes. Polishing leaves a zero below the first number. It makes
# nothing exact beside a curved cone, where a tie leaves both the slack and the multiplier near the root of the gap.
POLISHED, BESIDE_A_CONE = 1e-7, 1e-4
_CLEAR = 1e-3  # Away from a tie, an interior point leaves one of the two below this share of the other.
_ON_A_CONE = 1e-5  # A point within this share of a cone's boundary is on it.


class NoDerivative(Exception):
    """The text says why the optimum has none, or none that can be found."""


class Bend(NamedTuple):
    """A surface's curvature times its multiplier, as the Hessian of `mix` times the rows. None mixes nothing."""

    hessian: Hessian
    mix: Sparse | None = None


class Face(NamedTuple):
    normals: Sparse  # Each row is a combination of the block's rows that may not change.
    bends: Sequence[Bend] = ()


class Ties:
    """Holds a random share of the ties, which is usually none or all."""

    def __init__(self, share: float, seed: int = 0) -> None:
        self._share, self._random, self.are_met = share, np.random.default_rng(seed), False

    def held(self, is_tie: Mask) -> Mask:
        self.are_met |= bool(is_tie.any())
        return is_tie & (self._random.random(is_tie.shape) < self._share)


class Local(NamedTuple):
    """A block's rows at the optimum, with a size for each value and each multiplier."""

    r: Floats
    y: Floats
    sizes: Floats
    forces: Floats
    zero: float  # A slack or a multiplier below this share of its size may be zero.


def face_of(block: Block, at: Local, ties: Ties) -> Face:
    function = block.function
    if function.is_polyhedral:
        return _of_kinks(block, at, ties)
    if isinstance(function, Semidefinite):
        return _of_matrices(function, at, ties)
    if isinstance(function, Cone):
        return _of_cones(function, at, ties)
    raise NoDerivative("it holds the nuclear norm of a large matrix, which has one only with `plain=True`")


def _selection(chosen: Mask) -> Sparse:
    return sp.eye_array(len(chosen), format="csr")[np.flatnonzero(chosen)]


def _of_kinks(block: Block, at: Local, ties: Ties) -> Face:
    low, high = (slope * block.weights for slope in block.function.slopes)
    slack, price = ratio(np.abs(at.r), at.sizes), ratio(np.minimum(at.y - low, high - at.y), at.forces)
    is_slack = (slack > _CLEAR) | ((slack > at.zero) & (price < _CLEAR * slack))
    is_free = (is_slack & np.isfinite(price)) | (low == high)
    is_held = ~is_free & (price > at.zero) & (slack < _CLEAR * price)
    return Face(_selection(is_held | ties.held(~is_free & ~is_held)))


def _of_cones(cone: Cone, at: Local, ties: Ties) -> Face:
    r, z, sizes, forces = map(cone.groups, (at.r, -at.y, at.sizes, at.forces))
    sizes, scales = cone.scales(sizes), cone.dual_scales(z)

    def is_inside(depth: float) -> Mask:
        return np.equal(cone.distance(r - depth * sizes * cone.axes(), sizes), 0)

    has_price, is_at_apex = (np.abs(z) > at.zero * forces).any(axis=1), (np.abs(r) <= _ON_A_CONE * sizes).all(axis=1)
    is_free = is_inside(_CLEAR) | (is_inside(at.zero) & ~has_price)
    is_priced_inside = cone.dual_distance(z - _CLEAR * scales * cone.axes(), scales) == 0
    if (is_at_apex & has_price & ~is_priced_inside).any():
        raise NoDerivative("the solution is at the point where a norm leaves zero")
    is_tie = ~is_free & (~has_price | is_inside(_ON_A_CONE))
    is_held = (~is_free & ~is_tie) | ties.held(is_tie)
    on_boundary = is_held & ~is_at_apex
    points = np.where(on_boundary[:, None], r, 1.0)  # The others get no weight, and only need finite numbers.
    normals = _normals(cone, points)
    prices = on_boundary * ratio((z * normals).sum(axis=1), (normals**2).sum(axis=1)).clip(min=0)
    bends = list(_bends(cone, points, prices[:, None]))
    if not all(np.isfinite(part).all() for part in (normals, *(one.hessian.curvatures for one in bends))):
        raise NoDerivative("the solution is at the edge of a function's domain")
    held = [
        _by_groups(normals[:, None])[np.flatnonzero(on_boundary)],
        _selection(np.repeat(is_held & is_at_apex, r.shape[1])),
    ]
    return Face(sp.vstack(held, format="csr"), bends)


def _by_groups(matrices: Floats) -> Sparse:
    """The block diagonal matrix of these."""
    count, rows, cols = matrices.shape
    return sp.bsr_array((matrices, np.arange(count), np.arange(count + 1)), (count * rows, count * cols)).tocsr()


def _normals(cone: Cone, r: Floats) -> Floats:
    """The gradient of a concave function that is zero on the boundary, whose curvature `_bends` has."""
    if isinstance(cone, SecondOrder):  # t − ‖x‖
        return np.column_stack([np.ones(len(r)), -r[:, 1:] / np.linalg.norm(r[:, 1:], axis=1, keepdims=True)])
    if isinstance(cone, Exponential):  # z − y·exp(x/y)
        exponent = r[:, 0] / r[:, 1]
        return np.column_stack([-np.exp(exponent), (exponent - 1) * np.exp(exponent), np.ones(len(r))])
    if isinstance(cone, Rotated):  # u − ‖x‖²/v, where v is the larger of the two
        larger, shares = _over_the_larger_base(r)
        return np.column_stack([np.where(larger, (shares**2).sum(axis=1, keepdims=True), 1), -2 * shares])
    assert isinstance(cone, Power)  # ∏ uᵢ^aᵢ − ‖x‖
    bases, tails, mean = _power_parts(cone, r)
    return np.column_stack([mean * cone.exponents / bases, -tails / np.linalg.norm(tails, axis=1, keepdims=True)])


def _bends(cone: Cone, r: Floats, prices: Floats) -> Iterator[Bend]:
    if isinstance(cone, Exponential):
        exponent, mix = r[:, :1] / r[:, 1:2], np.zeros((len(r), 1, 3))
        mix[:, 0, 0], mix[:, 0, 1] = 1, -exponent[:, 0]
        yield Bend(Hessian((prices * np.exp(exponent) / r[:, 1:2]).ravel()), _by_groups(mix))
    elif isinstance(cone, Rotated):
        larger, shares = _over_the_larger_base(r)
        numbers = np.arange(r.size).reshape(r.shape)
        bases = np.repeat(numbers[:, :2][larger], shares.shape[1])
        pull = sp.csr_array((shares.ravel(), (np.arange(shares.size), bases)), (shares.size, r.size))
        curvatures = np.repeat(2 * prices[:, 0] / r[:, :2][larger], shares.shape[1])
        yield Bend(Hessian(curvatures), _selection((numbers % r.shape[1] > 1).ravel()) - pull)
    else:
        heads = len(cone.exponents) if isinstance(cone, Power) else 1
        if r.shape[1] > heads + 1:
            lengths = np.linalg.norm(r[:, heads:], axis=1, keepdims=True)
            yield _less_rank_one(r, np.s_[heads:], prices / lengths, np.sqrt(prices / lengths) * r[:, heads:] / lengths)
        if isinstance(cone, Power):
            factors, _, mean = _power_parts(cone, r)
            slopes = cone.exponents / factors
            yield _less_rank_one(r, np.s_[:heads], prices * mean * slopes / factors, np.sqrt(prices * mean) * slopes)


def _less_rank_one(r: Floats, members: slice, curvatures: Floats, vectors: Floats) -> Bend:
    whole = np.zeros((2, *r.shape))
    whole[0][:, members], whole[1][:, members] = curvatures, vectors
    return Bend(LessRankOne(whole[0].ravel(), whole[1]))


def _over_the_larger_base(r: Floats) -> tuple[Mask, Floats]:
    larger = np.arange(2) == r[:, :2].argmax(axis=1)[:, None]
    return larger, r[:, 2:] / r[:, :2].max(axis=1, keepdims=True)


def _power_parts(cone: Power, r: Floats) -> tuple[Floats, Floats, Floats]:
    bases, tails = np.hsplit(r, [len(cone.exponents)])
    return bases, tails, np.prod(bases ** np.array(cone.exponents), axis=1, keepdims=True)


def _of_matrices(cone: Semidefinite, at: Local, ties: Ties) -> Face:
    """The matrix and its dual share their eigenvectors. It stays zero on the dual's range, and bends off it."""
    limits.ENTRIES.check(len(at.r) * cone.dimension, subject="the derivative of a matrix inequality")
    (rows, columns, counts), normals, mixes, curvatures = cone.entries, [], [], []

    def entries(left: Floats, right: Floats) -> Floats:
        """For each pair of columns, the map from the members of R to left'·R·right."""
        pairs: Floats = (left[rows] * right[columns] + left[columns] * right[rows]).T * counts / 2
        return pairs

    parts = cone.unpack(cone.groups(at.r)), cone.unpack_dual(cone.groups(-at.y)), *(cone.groups(one) for one in at[2:4])
    for R, Z, sizes, forces in zip(*parts, strict=True):
        units = np.sqrt(sizes[rows == columns].clip(min=POLISHED * sizes.max() or 1.0))
        R, Z = R / np.outer(units, units), Z * np.outer(units, units)
        force = max(np.abs(Z).max(), _CLEAR * np.nan_to_num(forces * sizes, posinf=0).max()) or 1.0
        values, vectors = _shared_eigenvectors(R, Z / force, at.zero)
        is_tie = np.abs(values) < at.zero
        is_held, basis = np.where(is_tie, ties.held(is_tie), values < 0), vectors / units[:, None]
        first, second = (np.flatnonzero(is_held)[one] for one in np.triu_indices(int(is_held.sum())))
        normals.append(entries(basis[:, first], basis[:, second]))
        slack, priced = np.nonzero((~is_tie & (values > 0))[:, None] & (~is_tie & (values < 0)))
        mixes.append(entries(basis[:, slack], basis[:, priced]))
        curvatures.append(-2 * force * values[priced] / values[slack])
    bend = Bend(Hessian(np.concatenate(curvatures)), sp.csr_array(sp.block_diag(mixes)))
    return Face(sp.csr_array(sp.block_diag(normals)), [bend])


def _shared_eigenvectors(R: Floats, Z: Floats, zero: float) -> tuple[Floats, Floats]:
    """With the eigenvalues of R − Z. Only R has the model's structure exactly, so it alone says where its range is.

    Equations that the structure makes redundant, as in the real form of a Hermitian matrix, are then so to rounding.
    """
    nullity = int((np.linalg.eigvalsh(R - Z) < zero).sum())
    values, vectors = np.linalg.eigh(R)
    null = vectors[:, :nullity]
    values[:nullity], turn = np.linalg.eigh(null.T @ (R - Z) @ null)
    return values, np.hstack([null @ turn, vectors[:, nullity:]])
