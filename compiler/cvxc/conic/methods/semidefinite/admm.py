"""ADMM, as Douglas–Rachford splitting with Anderson acceleration, takes a large semidefinite cone by its projection.

A step costs one eigendecomposition, and the memory grows as the square of the side.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cvxc.conic.features import Features, Method, semidefinite_side
from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.hessian import Squares
from cvxc.conic.functions.protocol import ABOVE, ACTIVE, BELOW, WORKING
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.functions.spectral import NuclearNorm
from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.kkt.sparse import sparse_factors
from cvxc.conic.program import Program, Rows
from cvxc.conic.proposals import Farkas, Point, Proposal, Ray, denoised
from cvxc.conic.refinement import refine_point, refined
from cvxc.conic.run import Run
from cvxc.linalg.arrays import TINY, Floats, how_many
from cvxc.linalg.matrix import Matrix

_MEMORY = 10  # Anderson acceleration gains little from more steps than this.
_EQUALITIES = 1e3  # They are always active, so a stiff penalty only helps.
_CHECK = 5  # To measure the errors takes another linear solve, so until the end that is done once in so many steps.
_REVIEW, _IMBALANCE = 10, 1.5  # At first after so many steps, the penalty is reset if it is off by this factor.
# If so many steps leave this share of the error, and one residual is this many times the other, the penalty leans
# against that one. Robust PCA else spends a thousand steps while a few multipliers creep to their bounds.
_SLOW_STEPS, _SLOW, _LOPSIDED = 20, 0.5, 2
_BIAS_AT_ONCE, _MOST_BIAS = 5, 1e4  # Residuals can differ by any factor, but a far penalty leaves few digits.
# After the first number of steps that leave this share of the error, a certificate is offered. The second ends a run.
_DIVERGENCE, _HOPELESS, _STUCK = 100, 1000, 0.9
_FIRST_OFFER, _NEXT_OFFER = 0.1, 0.2  # A point is offered at this share of the tolerance, and at each such gain after.
_NOISE = 1e-12  # An eigendecomposition is right to about this share.
_ROUNDS = 3  # Refinement pushes a few degenerate inequalities over their bounds, and its next round holds those.
# ADMM takes about so many steps on a linear objective, as of Lovász's theta, and on a curved one, but never more.
_STEPS_IF_LINEAR, _STEPS_IF_CURVED, _MOST_STEPS = 500, 100, 20_000
_SLOWED = 6  # Even a slack bound pulls each step back to the last one, which made fits 3 to 15 times as slow.
_MOST_COUPLING = 15  # The steps grow with the entries in a row, by up to this factor, as in control problems.
LONGEST_RUN = 240  # Unless the user has set a limit, a run of more seconds than this is not begun.
_SET_UP = 0.4  # Clarabel is charged this much for a side of 45, below which it has more digits for little more time.


def _step_seconds(features: Features) -> float:
    """A step costs some calls, two products, and an eigendecomposition for each cone."""
    seconds = 5e-4 + 4e-9 * features.program.entries
    for block in features.program.rows.blocks:
        if semidefinite_side(function := block.function):
            side = min(function.shape) if isinstance(function, NuclearNorm) else np.sqrt(8 * function.dimension)
            seconds += 8e-10 * len(block.b) * side
    return seconds


def _seconds(features: Features) -> float | None:
    """A cone that is mostly empty is left to Clarabel, which decomposes it."""
    program, rows = features.program, features.program.rows
    cones = ((block, part) for block, part in rows.parts if semidefinite_side(block.function))
    if not any(4 * how_many(rows.norms[part] + np.abs(block.b)) > len(block.b) for block, part in cones):
        return None
    if_linear = _STEPS_IF_LINEAR * min(max(program.entries / len(rows), 1), _MOST_COUPLING)
    is_curved = features.terms or program.P is not None
    seconds = _SET_UP + _step_seconds(features) * (_STEPS_IF_CURVED if is_curved else if_linear)
    if is_curved and any(
        block.function.is_indicator and block.function is not ZERO and not semidefinite_side(block.function)
        for block in rows.blocks
    ):
        seconds *= _SLOWED
    is_in_reach = seconds <= LONGEST_RUN or features.has_deadline
    return seconds if is_in_reach and all(block.function.has_prox for block in rows.blocks) else None


def _propose(features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    program = features.program
    run.log.did("admm", "ADMM steps for the large semidefinite cones")
    steps = int(min(_MOST_STEPS, run.budget.seconds / _step_seconds(features)))
    for found, targets in _iterates(program, start, run, steps):
        if isinstance(found, Point) and targets is not None:
            yield from islice(refine_point(program, found, run, targets), _ROUNDS)
            if projected := _projected(program.rows, found, targets):
                yield from islice(refine_point(program, projected[0], run, projected[1]), _ROUNDS)
        else:
            yield from refined(program, found, run)


ADMM = Method("ADMM", _seconds, _propose)


def _projected(rows: Rows, point: Point, targets: Floats) -> tuple[Point, Floats] | None:
    """The point with each matrix variable at its projection, and the terms' kinks not held.

    An entry that an ℓ₁ term holds at zero may be needed on the diagonal, to keep a tiny row of the matrix in its cone.
    """
    x, is_term = point.x.copy(), rows.is_polyhedral & ~rows.is_constraint
    for block, part in rows.parts:
        if isinstance(block.function, Semidefinite):
            columns, values = block.A.singletons
            x[columns[columns >= 0]] = (targets[part] - block.b)[columns >= 0] / values[columns >= 0]
    if not is_term.any() or np.array_equal(x, point.x):
        return None
    states = np.where(is_term, WORKING, point.states).astype(np.int8)
    return Point(x, point.y, states), np.where(is_term, rows.at(x), targets)


def _iterates(program: Program, start: Point | None, run: Run, steps: int) -> Iterator[tuple[Proposal, Floats | None]]:
    """Ever better points, each with values of its rows that lie in their domains. Iterates that run off are
    offered as a certificate and as a ray.
    """
    splitting, wanted, review, bias = _Splitting(program, run), _FIRST_OFFER * run.tolerance, _REVIEW, 1.0
    v, anderson, errors = splitting.begin(start), _Anderson(np.sqrt(splitting.metric)), list[float]()
    values = multipliers = 0.0
    for step in range(steps):
        run.step("ADMM steps")
        z, residual = splitting.step(v)
        is_near = splitting.norm(residual) < wanted * min(values, multipliers)
        if step % _CHECK and step < steps - 1 and not is_near:
            v = anderson.next(v, residual)
            continue
        values, multipliers, (primal, dual) = splitting.norm(z), splitting.norm(v - z), splitting.parts(v - z, residual)
        errors.append(error := max(primal / (values or multipliers or 1), dual / (multipliers or values or 1)))
        if not np.isfinite(error):
            return
        is_last = step == steps - 1 or _is_stuck(errors, _HOPELESS, _STUCK)
        if error <= wanted or is_last:
            yield splitting.point(v, z)
            wanted = _NEXT_OFFER * error
        if step % _DIVERGENCE == 0 and _is_stuck(errors, _DIVERGENCE, _STUCK):
            x, y, *_ = splitting.point(v, z)[0]
            yield Farkas(denoised(y)) if primal > dual else Ray(denoised(x)), None
        if is_last:
            return
        is_lopsided = max(primal, dual) > _LOPSIDED * min(primal, dual)
        if step % _SLOW_STEPS == 0 and is_lopsided and _is_stuck(errors, _SLOW_STEPS, _SLOW):
            bias, review = _within(bias * _within((primal / max(dual, TINY)) ** 0.5, _BIAS_AT_ONCE), _MOST_BIAS), step
        # But for the bias, the penalty makes multipliers and values alike in size.
        factor = _within(bias * multipliers / values, 100) if values and multipliers else 1.0
        if step >= review and factor != _within(factor, _IMBALANCE):
            splitting.set_penalty(splitting.penalty * factor)
            v, review = z + (v - z) / factor, step + review // 4 + _REVIEW
            anderson = _Anderson(np.sqrt(splitting.metric))
        else:
            v = anderson.next(v, residual)


def _within(factor: float, limit: float) -> float:
    return min(max(factor, 1 / limit), limit)


def _is_stuck(errors: list[float], steps: int, share: float) -> bool:
    """Whether the last so many steps have left more than this share of the error."""
    checks = steps // _CHECK
    return len(errors) > checks and min(errors[-checks:]) > share * min(errors[:-checks])


class _Splitting:
    """Squares stay with the linear system, and every other block is split off."""

    def __init__(self, program: Program, run: Run) -> None:
        self.program, self.run = program, run
        self.x: Floats = np.zeros(program.columns)
        self.squares = Rows([block for block in program.rows.blocks if block.function is SQUARED], program.columns)
        self.split = split = Rows([one for one in program.rows.blocks if one.function is not SQUARED], program.columns)
        self.is_split = program.rows.each(lambda block: block.function is not SQUARED, bool)
        self.metric = np.where(split.is_equality, _EQUALITIES, 1.0)
        for block, part in split.parts:
            largest = np.repeat(block.function.groups(split.norms[part]).max(axis=1), block.function.dimension)
            self.metric[part] *= (
                np.resize(block.function.metric(), len(largest)) / np.where(largest > 0, largest, 1) ** 2
            )

    def begin(self, start: Point | None) -> Floats:
        """The first iterate. A start that is optimal gives the fixed point, with the penalty that balances it."""
        self.x = self.x if start is None else start.x
        z, forces = self.split.at(self.x), (0 if start is None else start.y[self.is_split]) / self.metric
        values, multipliers = self.norm(z), self.norm(forces)
        self.set_penalty(multipliers / values if values and multipliers else 1.0)
        return z + forces / self.penalty

    def norm(self, v: Floats) -> float:
        return float(np.sqrt((self.metric * ~self.split.is_equality) @ v**2))

    def set_penalty(self, penalty: float) -> None:
        self.penalty, count = penalty, self.program.columns
        squares = [Squares(block.A, 2 * block.weights) for block in self.squares.blocks]
        squares += [Squares(block.A, penalty * self.metric[part]) for block, part in self.split.parts]
        nothing = np.empty(0)
        factor = next(sparse_factors(self.program.P, squares, Matrix((0, count)), self.x, nothing, self.run), None)
        if factor is None:
            raise np.linalg.LinAlgError("no factor was found")
        self._solve = factor

    def step(self, v: Floats) -> tuple[Floats, Floats]:
        z = np.empty(len(v))
        for block, part in self.split.parts:
            z[part] = block.function.prox(v[part], block.weights / (self.penalty * self.metric[part]))
        self.x = self.x - self._move(self.split.at(self.x) - 2 * z + v)
        return z, self.split.at(self.x) - z

    def _move(self, forces: Floats) -> Floats:
        """The change in x that balances the objective's gradient and these multipliers, in units of the penalty."""
        x, squares = self.x, self.squares
        gradient = self.program.gradient(x) + squares.adjoint(squares.derivatives(squares.at(x))[0])
        return self._solve(gradient + self.split.adjoint(self.penalty * self.metric * forces))

    def parts(self, multipliers: Floats, residual: Floats) -> tuple[float, float]:
        """The sizes of the residual's parts that are owed to infeasible values, and to infeasible multipliers."""
        dual = self.split @ self._move(multipliers)
        return self.norm(residual + dual), self.norm(dual)

    def point(self, v: Floats, z: Floats) -> tuple[Point, Floats]:
        rows = self.program.rows
        is_split, targets = self.is_split, rows.at(self.x).copy()
        y = rows.derivatives(targets)[0]
        # A slack cone's multiplier is only the rounding of its projection, which need not lie in the dual cone.
        is_real = np.abs(v - z) > _NOISE * self.split.scales(z)
        y[is_split], targets[is_split] = self.penalty * self.metric * (v - z) * is_real, z
        sides = np.where(targets > 0, ABOVE, np.where(targets < 0, BELOW, ACTIVE))
        return Point(self.x, y, np.where(rows.is_polyhedral, sides, WORKING).astype(np.int8)), targets


class _Anderson:
    """Type II. A step that makes the residual grow is taken back, and the memory starts afresh."""

    def __init__(self, scales: Floats) -> None:
        self._scales, self._count = scales, 0
        self._images, self._residuals = np.empty((2, _MEMORY, len(scales)))
        self._gram = np.empty((_MEMORY, _MEMORY))
        self._last: tuple[Floats, Floats] | None = None

    def next(self, v: Floats, residual: Floats) -> Floats:
        image, scaled = v + residual, self._scales * residual
        last = self._last
        # An extrapolation that doubled the residual is undone.
        if last and self._count and scaled @ scaled > 4 * (last[1] @ last[1]):
            self._count, self._last = 0, None
            return last[0]
        self._last = image, scaled
        if last is None:
            return image
        at, self._count = self._count % _MEMORY, self._count + 1
        kept = min(self._count, _MEMORY)
        self._images[at], self._residuals[at] = image - last[0], scaled - last[1]
        self._gram[at, :kept] = self._gram[:kept, at] = self._residuals[:kept] @ self._residuals[at]
        gram = self._gram[:kept, :kept]
        # Late residuals are nearly parallel, and the small ridge keeps their weights finite.
        weights = np.linalg.solve(gram + (1e-10 * gram.trace() + TINY) * np.eye(kept), self._residuals[:kept] @ scaled)
        return image - weights @ self._images[:kept]
