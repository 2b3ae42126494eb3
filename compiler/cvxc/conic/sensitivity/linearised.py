"""The KKT conditions to first order about an optimum, on its active set.

With N for the normals of the surfaces that hold the rows, and H for the curvature of terms and surfaces, a change is

    (P + A'HA)·dx + A'N·λ + force = 0,    N'A·dx + miss = 0,    dy = HA·dx + N·λ.

The matrix is symmetric, so one solve serves either one parameter or, as the adjoint, one function of x.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.hessian import Hessian
from cvxc.conic.functions.terms import Quadratic, Smooth
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point
from cvxc.conic.refinement import corrected
from cvxc.conic.run import Run
from cvxc.conic.sensitivity.faces import BESIDE_A_CONE, POLISHED, Bend, Face, Local, NoDerivative, Ties, face_of
from cvxc.linalg.arrays import Floats, Mask, Sparse, ratio
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import Matrix, stack

_FLOOR = 1e-3  # A value that is zero is measured beside this share of the largest of its kind.
_AT_A_KNOT = 1e-8  # A row within this share of its size may be on either side of a knot, such as Huber's threshold.
_DEPENDENT = 1e-5  # A point on a curved cone is seldom less accurate than this.
_MOST_FLOPS = 1e10  # A pivoted QR factor of this size takes a few seconds.
_SOLVED, _CORRECTIONS = 1e-6, 3  # Equations that have a solution are met to this share after so many corrections.


class Change(NamedTuple):
    """How the KKT conditions change at a fixed point: the gradient, the held rows, and the multipliers."""

    force: Floats
    miss: Floats
    y: Floats


def floored(values: Floats) -> Floats:
    sizes: Floats = np.abs(values) + _FLOOR * (np.abs(values).max(initial=0) or 1.0)
    return sizes


def column_forces(program: Program, point: Point, others: Floats) -> Floats:
    """The size of the terms that balance in each column: those of the rows and of P, and these `others`."""
    forces = others + program.rows.adjoint_magnitude(np.abs(point.y))
    return floored(forces if program.P is None else forces + Matrix.of(program.P).magnitude(np.abs(point.x)))


class Linearised:
    def __init__(self, program: Program, point: Point, ties: Ties) -> None:
        self.program, self.x, self.y, rows = program, point.x, point.y, program.rows
        self._r, self._prices = rows.at(self.x), np.ones(len(rows))
        for level in program.levels:  # Its terms count at the price of its constraint.
            self._prices[level.terms] = max(-self.y[level.row], 0)
            self._r[level.row] += self.x[level.column] - _sum_of_terms(program, level.terms, self._r)
        sizes = np.abs(rows.b) + rows.magnitude(floored(self.x))
        self._forces = column_forces(program, point, np.abs(program.c))
        shares = rows.largest_in_rows(1 / self._forces)  # A row without unknowns exerts no force at any price.
        forces = np.where(shares > 0, ratio(np.ones(len(rows)), shares), np.inf)
        zero, self._faces = BESIDE_A_CONE if rows.is_conic.any() else POLISHED, []
        for block, part in rows.parts:
            at = Local(self._r[part], self.y[part], sizes[part], forces[part], zero)
            self._faces.append(_face(replace(block, weights=block.weights * self._prices[part]), at, ties))
        self.has_ties = ties.are_met
        # Beside a cone, equations that are dependent but for the point's error show in multipliers that move wildly.
        self._most_dy = floored(self.y).max(initial=0) / zero**2 if rows.is_conic.any() else np.inf
        self._normals = sp.csr_array(sp.block_diag([*(face.normals for face in self._faces), np.zeros((0, 0))]))
        self._step, self._sizes = self._step_program(), sizes
        self._is_imposed, count = self._step.rows.is_equality.copy(), self._normals.shape[0] - len(program.levels)
        self._is_imposed[:count] = _independent(self._normals[:count], program, self.x)
        self._tolerance = _SOLVED if self._is_imposed[:count].all() else BESIDE_A_CONE

    def _step_program(self) -> Program:
        """A quadratic program whose equalities are the held rows, in the order of the normals."""
        program, held, curved = self.program, [], []
        for block, face in zip(program.rows.blocks, self._faces, strict=True):
            held.append(_mixed(block.A, face.normals))
            curved += [(hessian, _mixed(block.A, mix)) for hessian, mix in face.bends if hessian.curvatures.any()]
        for level in program.levels:  # The column of its sum changes as the terms do, if they have a price.
            normal = np.zeros(len(self.y))
            normal[level.terms] = (
                ratio(self.y[level.terms], self._prices[level.terms]) * self._prices[level.terms].any()
            )
            held.append(Matrix.of(program.rows.adjoint(normal) - np.eye(1, program.columns, level.column)))
            self._normals = sp.vstack([self._normals, sp.csr_array(normal[None])], format="csr")
        blocks = [Block.constraint(ZERO, A, np.zeros(A.shape[0])) for A in held if A.shape[0]]
        self._metrics = [Hessian(block.b) for block in blocks] + [hessian for hessian, _ in curved]
        blocks += [Block(Quadratic(hessian), A, np.zeros(A.shape[0]), np.ones(A.shape[0])) for hessian, A in curved]
        return Program.of(np.zeros(program.columns), blocks, program.P)

    def _curved(self, change: Floats) -> Floats:
        """H times a change in the rows."""
        result = np.zeros(len(change))
        for (_, part), face in zip(self.program.rows.parts, self._faces, strict=True):
            for hessian, mix in face.bends:
                result[part] += hessian @ change[part] if mix is None else (hessian @ (mix @ change[part])) @ mix
        return result

    def change_to(self, other: Program) -> Change:
        """For a program that is alike. Each block is differenced by itself, so no other rounds it."""
        old, x = self.program, self.x
        pairs = list(zip(old.rows.parts, other.rows.blocks, strict=True))
        moved, dy, force = np.zeros(len(self.y)), np.zeros(len(self.y)), other.c - old.c
        if old.P is not None and other.P is not None and other.P is not old.P:
            force = force + (other.P @ x - old.P @ x)
        for (block, part), new in pairs:
            moved[part] = new.b - block.b + (0 if new.A is block.A else new.A @ x - block.A @ x)
            if not block.function.is_indicator:
                dy[part] = self._prices[part] * (_slopes(new, self._r[part]) - _slopes(block, self._r[part]))
        curved = self._curved(moved)
        for (block, part), new in pairs:
            dy[part] += curved[part] * new.weights / block.weights
            force = force + (new.A.adjoint(dy[part]) if dy[part].any() else 0)
            force = force if new.A is block.A else force + (new.A.adjoint(self.y[part]) - block.A.adjoint(self.y[part]))
        miss = self._normals @ moved
        for at, level in enumerate(old.levels, len(miss) - len(old.levels)):
            miss[at] += _sum_of_terms(other, level.terms, self._r) - _sum_of_terms(old, level.terms, self._r)
        return Change(force, miss, dy)

    def solve(self, force: Floats, miss: Floats | None = None) -> tuple[Floats, Floats] | None:
        """dx and dy, or None if the equations contradict each other."""
        step = replace(self._step, c=force)
        misses = np.zeros(len(step.rows))
        misses[: self._normals.shape[0]] = 0 if miss is None else miss
        found = self._corrected(step, Point.of(np.zeros(step.columns), np.zeros(len(misses))), misses)
        return found and self._in_rows(found)

    def flat_direction(self) -> tuple[Floats, Floats]:
        """A random dx and dy among those that change no condition. Both are zero if the optimum is unique."""
        step, random, count = self._step, np.random.default_rng(0), self._normals.shape[0]
        x, y = floored(self.x) * random.standard_normal(step.columns), np.zeros(len(step.rows))
        y[:count] = floored(self._normals @ self.y) * random.standard_normal(count)
        start = Point.of(x, y + step.rows.derivatives(step.rows @ x)[0])
        if (found := self._corrected(step, start, np.zeros(len(y)))) is None:
            raise NoDerivative("its equations are too ill-conditioned to solve")
        x, y = (
            np.where(np.abs(new) > 10 * self._tolerance * np.abs(old), new, 0)
            for new, old in ((found.x, x), (found.y, y))
        )
        return x, y[:count] @ self._normals

    def _in_rows(self, found: Point) -> tuple[Floats, Floats]:
        return found.x, self._curved(self.program.rows @ found.x) + found.y[: self._normals.shape[0]] @ self._normals

    def _corrected(self, step: Program, start: Point, misses: Floats) -> Point | None:
        """Residuals are measured against the data, since a huge step can nearly meet equations that contradict."""
        rows, point, sizes = step.rows, start, np.zeros(len(misses))
        sizes[: self._normals.shape[0]] = abs(self._normals) @ self._sizes
        rate = max(np.max(np.abs(step.c) / self._forces), ratio(np.abs(misses) * (sizes > 0), sizes).max(initial=0))
        lengths = np.abs(misses) + rate * sizes + rows.magnitude(np.abs(start.x))
        lengths *= self._tolerance
        forces = column_forces(step, start, rate * self._forces)
        for _ in range(_CORRECTIONS):
            left = (rows @ point.x + misses) * self._is_imposed
            if (found := corrected(step, point, left, self._is_imposed, self._metrics, Run())) is None:
                return None
            point = found
            is_balanced = np.abs(step.gradient(point.x) + rows.adjoint(point.y)) <= self._tolerance * forces
            if is_balanced.all() and (np.abs(rows @ point.x + misses) <= lengths)[rows.is_equality].all():
                is_wild = np.abs(point.y - start.y).max(initial=0) > rate * self._most_dy
                return None if rate and is_wild else point
        return None


def _face(block: Block, at: Local, ties: Ties) -> Face:
    function, nothing = block.function, sp.csr_array((0, len(block.b)))
    if not block.weights.any():
        return Face(nothing)
    if not isinstance(function, Smooth):
        return face_of(block, at, ties)
    if function.dimension > 1 or function.is_quadratic or function.domain:
        return Face(nothing, [Bend(function.derivatives(at.r)[1].weighted(block.weights))])
    left, right = (function.derivatives(at.r + side * _AT_A_KNOT * at.sizes)[1].curvatures for side in (-1, 1))
    is_knot = (left == 0) != (right == 0)
    curvatures = np.where(is_knot, (left + right) * ties.held(is_knot), (left + right) / 2)
    return Face(nothing, [Bend(Hessian(block.weights * curvatures))])


def _mixed(A: LinearMap, mix: Sparse | None) -> LinearMap:
    if mix is None:
        return A
    is_selection = mix.nnz == mix.shape[0] and (mix.data == 1).all() and (np.diff(mix.indptr) == 1).all()
    return A.take(mix.indices) if is_selection else A.explicit().premultiplied(mix).compacted()


def _independent(normals: Sparse, program: Program, x: Floats) -> Mask:
    """Beside a cone, equations repeat each other only up to the point's error, so the repeats must be left out."""
    import scipy.linalg

    count = normals.shape[0]
    if not (count and program.rows.is_conic.any()) or count * len(x) * min(count, len(x)) > _MOST_FLOPS:
        return np.ones(count, bool)
    A = stack([block.A.explicit() for block in program.rows.blocks])
    held, terms = A.premultiplied(normals).to_dense(), abs(A).premultiplied(abs(normals)).to_dense()
    lengths = (terms @ floored(x))[:, None]
    R, order = scipy.linalg.qr(
        ratio(ratio(held, lengths), ratio(terms, lengths).max(axis=0)).T, mode="r", pivoting=True
    )
    return np.isin(np.arange(count), order[: (np.abs(R.diagonal()) > _DEPENDENT).sum()])


def _slopes(term: Block, r: Floats) -> Floats:
    """At a kink either slope will do, since a held row's multiplier takes up the rest."""
    function = term.function
    slopes = function.derivatives(r)[0] if isinstance(function, Smooth) else np.where(r < 0, *function.slopes)
    return term.weights * slopes


def _sum_of_terms(program: Program, terms: slice, r: Floats) -> float:
    return sum(block.value(r[part]) for block, part in program.rows.parts if terms.start <= part.start < terms.stop)


def are_alike(old: Program, new: Program) -> bool:
    """Whether only their numbers differ, those of the terms' settings included."""

    def form(program: Program) -> list[object]:
        kinds = [
            (one.function if one.function.is_indicator else type(one.function), len(one.b))
            for one in program.rows.blocks
        ]
        return [program.columns, program.P is None, program.levels, *kinds]

    return form(old) == form(new)
