"""Damped proximal Newton's method: each step is a quadratic program that keeps all other terms and constraints.

In that second-order model of the smooth terms, a tall block is its Gram matrix.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from cvxc.conic.features import suits_gram
from cvxc.conic.functions.hessian import Hessian
from cvxc.conic.functions.protocol import WORKING
from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.methods.smooth.line_search import backtrack
from cvxc.conic.program import Block, Program, Rows
from cvxc.conic.proposals import Farkas, Point, Proposal, Ray
from cvxc.conic.run import Run
from cvxc.conic.verify.certificates import final_slope
from cvxc.linalg.arrays import EPSILON, TINY, Floats, Sparse, as_dense, how_many, is_sparse, sums_by_group
from cvxc.linalg.factorisations import is_well_conditioned, semidefinite_factor, triangular_factor
from cvxc.linalg.linear_map import LinearMap
from cvxc.linalg.matrix import SMALL, Matrix, embedded

StepSolver = Callable[[Program, Point], Proposal | None]
_CONVERGED = 1e-10  # One more step would only stir the rounding, since convergence is quadratic.
_PATIENCE = 20  # A fit that has an optimum is done in fewer steps, so it never pays for a look at recession.
# Damping falls by the second factor after a full step, and is dropped below the first. It rises tenfold after a step
# that is shorter than the third.
_LEAST_DAMPING, _RELAXATION, _SHORT_STEP = 1e-3, 30, 0.2
_REFINED_COLUMNS = 500  # Beyond this a second factorisation would double the whole solve, as in kernel ridge.
_TO_THE_EDGE = 0.9  # A step goes at most this far towards the edge of a domain, as an interior-point method's does.
_NO_STEP = 1e-12  # A step of this share of the full one moves nothing but rounding.
# QR and an SVD take about a second at the first width, and so do eigenvalues too at the second.
_WIDEST_FACTOR, _WIDEST_FACTOR_WITH_P = 1000, 400
# A step with curvatures that are off by this share at worst still gains two or three digits. That is worth more steps
# once a Gram matrix takes this many multiplications, or some milliseconds.
_STALE, _COSTLY_GRAM = 0.05, 2 * 10**7
Squares = list[tuple[LinearMap, Floats]]  # Each row comes with the weight of its square.


class Newton:
    def __init__(self, program: Program, solve: StepSolver, run: Run) -> None:
        self.program, self.solve, self.run, self.model = program, solve, run, QuadraticModel(program)
        self.rest = np.flatnonzero(~program.rows.is_smooth)
        self.can_damp = any(function.curved_radius for function, _, _ in program.rows.smooth_terms())

    def minimise(self, start: Point, steps: int, *, damped: bool = False, rough: float = 0.0) -> Proposal | None:
        """If `damped`, curvature is added where a penalty is flat, until full steps succeed. With `rough`, it stops
        once a step gains less than that share of the objective.
        """
        if not self.program.rows.is_smooth.any():
            return self.solve(self.program, start)
        if self.model.is_exact:
            return self._least_squares(start)
        return self._iterate(start, steps, float(damped and self.can_damp), rough)

    def _step(self, at: Point, gradient: Floats, hessians: list[Hessian]) -> tuple[Proposal | None, Floats]:
        """The model's solution, with the multipliers that it predicts, and the change in the rows."""
        rows, model, rest = self.program.rows, self.model.at(at.x, gradient, hessians), self.rest
        guess = Point.of(at.x, np.zeros(len(model.rows)))
        guess.y[: len(rest)], guess.states[: len(rest)] = at.y[rest], at.states[rest]
        found = self.solve(model, guess)
        if isinstance(found, Farkas):
            found = Farkas([sums_by_group(rest, y[: len(rest)], len(rows)) for y in found.versions])
        if not isinstance(found, Point):
            return found, np.zeros(len(rows))
        change = rows @ (found.x - at.x)
        y, states = gradient + rows.curved(hessians, change), at.states.copy()
        y[rest], states[rest] = found.y[: len(rest)], found.states[: len(rest)]
        return found._replace(y=y, states=states), change

    def _is_interior(self, point: Point) -> bool:
        """Whether the cone solver found it, so that its active set is not known."""
        return WORKING in point.states[self.rest]

    def _least_squares(self, at: Point) -> Proposal | None:
        """One step is exact. A second wins back the digits that a Gram matrix loses, unless the system is large."""
        for _ in range(2):
            self.run.step("compressions")
            residuals = self.program.rows.at(at.x)
            found, change = self._step(at, *self.program.rows.derivatives(residuals))
            if not isinstance(found, Point):
                return found
            moved, left = (np.linalg.norm(one[self.program.rows.is_smooth]) for one in (change, residuals + change))
            at, is_small = found, self.program.columns <= _REFINED_COLUMNS
            if moved < _SHORT_STEP * left:  # The digits that were lost are those of a small correction.
                break
            if not (self.model.compressed and is_small and at.converged) or self._is_interior(at):
                break
        return at

    def _iterate(self, at: Point, steps: int, damping: float, rough: float) -> Proposal | None:
        program, rows, direction, can_damp = self.program, self.program.rows, at.x, self.can_damp
        residuals, sample = rows.at(at.x), rows.each(_sample_weights)
        # Outside a domain the model is taken `about` a point inside it, which meets the residuals after a full step.
        about = rows.interior(residuals)
        is_feasible = (about == residuals).all() and _is_feasible(program, at.x, residuals)
        value = program.objective(at.x, residuals) if is_feasible else np.inf
        (gradient, hessians), gain = rows.derivatives(about), np.inf
        for count in range(1, steps + 1):
            if count % _PATIENCE == 0 and self._is_running_off(at, gain):
                break
            self.run.step("Newton steps")
            if damping:
                hessians = self._damp(hessians, damping * self._secants(about, gradient), sample)
            else:
                hessians = self.model.cheapest_like(hessians)
            there = gradient if is_feasible else gradient + rows.curved(hessians, residuals - about)
            found, change = self._step(at, there, hessians)
            if not isinstance(found, Point):  # A flat model says nothing of the function, so it is damped.
                if isinstance(found, Farkas) or damping >= 1 or not can_damp:
                    return found
                damping = 1.0
                continue
            # A point from the cone solver may owe part of its value to a slight violation, which the multipliers price.
            before = value + max(float(found.y[rows.is_constraint] @ residuals[rows.is_constraint]), 0)
            direction, closing = found.x - at.x, residuals + change - about
            length, value = _line_search(program, at.x, direction, about, closing, before if is_feasible else np.inf)
            if not length:
                return None if damping else found
            at = found if length == 1 else found._replace(x=at.x + length * direction)
            about, residuals = about + length * closing, residuals + length * change
            gradient, hessians = rows.derivatives(about)
            gain = (before - value) / max(abs(value), TINY) if is_feasible else np.inf
            if length == 1 and self._has_converged(at, gain, about, gradient, hessians):
                return at
            if rough and gain < rough * length:
                return at._replace(converged=False)
            is_feasible |= length == 1
            if length == 1:
                is_needed = damping >= _RELAXATION * _LEAST_DAMPING or not any(one.curvatures.any() for one in hessians)
                damping = damping / _RELAXATION if is_needed else 0.0
            elif length < _SHORT_STEP and can_damp:
                damping = max(10 * damping, _LEAST_DAMPING)
        return Ray([at.x, direction], at._replace(converged=False))

    def _is_running_off(self, at: Point, gain: float) -> bool:
        """Whether the steps gain only rounding, or the point is itself a direction along which nothing rises."""
        slope, uncertainty = final_slope(self.program, at.x)
        return gain < EPSILON or slope <= uncertainty

    def _secants(self, residuals: Floats, gradient: Floats) -> Floats:
        """The curvatures of reweighted least squares, whose parabolas lie above penalties that flatten out."""
        secants = np.zeros(len(residuals))
        for function, block, rows in self.program.rows.smooth_terms():
            if function.curved_radius:
                # A row far out on a flat asymptote, as a well-classified point is, must not hold the step back.
                is_one_sided = function.is_asymptotic and function.dimension == 1
                rise = block.weights * np.ptp(function.slopes) / 2 / function.dimension
                steepness = np.abs(gradient[rows]) if is_one_sided else rise
                secants[rows] = steepness / (np.abs(residuals[rows]) + function.curved_radius)
        return secants

    def _damp(self, hessians: list[Hessian], least: Floats, sample: Floats) -> list[Hessian]:
        return [
            replace(one, curvatures=one.curvatures + sample[rows] * (least[rows] - one.diagonal).clip(min=0))
            for one, (_, _, rows) in zip(hessians, self.program.rows.smooth_terms(), strict=True)
        ]

    def _has_converged(self, at: Point, gain: float, about: Floats, gradient: Floats, hessians: list[Hessian]) -> bool:
        """Whether the multipliers that the model predicted are the gradient, as nearly as rounding allows."""
        rows = self.program.rows
        if gain < _CONVERGED and self._is_interior(at):
            return True
        curvatures = rows.on_smooth([hessian.curvatures for hessian in hessians])
        rounding = 10 * EPSILON * curvatures * (np.abs(about) + np.abs(rows.b))
        allowed = _CONVERGED * rows.scales(gradient, dual=True) + rounding
        return bool((np.abs(at.y - gradient) <= allowed)[rows.is_smooth].all())


def _sample_weights(block: Block) -> Floats | float:
    """Damping need not be exact, so in a very tall block without rare features a sample of rows stands for all.

    It saves a fifth of the time of the `svm` and `quantile` benchmarks.
    """
    rows, wanted = len(block.b), max(2000, 50 * len(block.A.used_columns))
    if rows < 2 * wanted or block.A.is_implicit:
        return 1.0
    if (A := block.A.explicit()).sparse is not None or not A.dense[:: rows // 100].all():
        return 1.0
    return (np.arange(rows) * 0.6180339887498949 % 1 < wanted / rows) * (rows / wanted)


def _is_feasible(program: Program, x: Floats, residuals: Floats) -> bool:
    """To the accuracy of an interior point, since an earlier step may have been one."""
    rows = program.rows
    if not rows.is_constraint.any():
        return True
    sizes = np.abs(rows.b) + (rows.magnitude(np.abs(x)) if x.any() else 0)
    return bool(rows.violations(residuals, sizes).max() < 1e-9)


def _line_search(
    program: Program, x: Floats, direction: Floats, residuals: Floats, change: Floats, value: float
) -> tuple[float, float]:
    """A length that stays inside the domains and does not raise the objective, and its value."""
    longest = 1.0 if (room := program.rows.room(residuals, change)) > 1 else _TO_THE_EDGE * room
    found = backtrack(lambda t: (program.objective(x + t * direction, residuals + t * change), None), value, longest)
    return found[:2] if found and found[0] >= _NO_STEP * longest else (0.0, value)


class QuadraticModel:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._rest = Rows([block for block in program.rows.blocks if not block.function.is_smooth], program.columns)
        self._quadratic: tuple[Floats | Sparse | None, Squares] | None = None
        self._last: dict[Block, tuple[Floats, Floats]] = {}  # These are curvatures and their Gram matrix.
        self.is_exact = all(function is SQUARED for function, _, _ in program.rows.smooth_terms())
        self.compressed: set[Block] = set()  # A Gram matrix or a triangular factor stood for their rows.

    def at(self, x: Floats, gradient: Floats, hessians: list[Hessian]) -> Program:
        """The model at x. Its first rows are the program's rows that are not smooth."""
        if not self.is_exact or self._quadratic is None:
            self._quadratic = self._curvature(hessians)
        P, squares = self._quadratic
        blocks = [Block(SQUARED, A, -(A @ x), weights) for A, weights in squares]
        cost = self._program.gradient(x) + self._program.rows.adjoint(gradient)
        model = Program(cost, self._rest, P, centre=x)
        return model.with_blocks([*self._rest.blocks, *blocks]) if blocks else model

    def cheapest_like(self, hessians: list[Hessian]) -> list[Hessian]:
        """Where a costly Gram matrix is known for nearly the same curvatures, those stand in, as in a chord method."""
        chosen = []
        for (_, block, _), hessian in zip(self._program.rows.smooth_terms(), hessians, strict=True):
            known, is_costly = block.A.gram_weights, block.A.entries * len(block.A.used_columns) > _COSTLY_GRAM
            is_near = is_costly and known is not None and (np.abs(hessian.curvatures - known) <= _STALE * known).all()
            chosen.append(Hessian(known) if known is not None and is_near and hessian.dimension == 1 else hessian)
        return chosen

    def _gram(self, block: Block, hessian: Hessian) -> Floats:
        """By an update, if under a third of the rows have moved to another piece of a piecewise quadratic.

        That saves a tenth of the time of the `huber` and `quantile` benchmarks.
        """
        if block.function is SQUARED:
            return 2 * block.A.gram(block.weights)
        if hessian.dimension > 1 or block.A.entries <= SMALL or hessian.curvatures is block.A.gram_weights:
            return hessian.gram(block.A)
        gram = None
        if block in self._last:
            curvatures, before = self._last[block]
            change = hessian.curvatures - curvatures
            if 3 * how_many(change) < how_many(hessian.curvatures):
                gram = before + block.A.gram(change.clip(min=0)) - block.A.gram(-change.clip(max=0))
                if (gram.diagonal() < 1e-3 * before.diagonal()).any():  # Over three digits have cancelled.
                    gram = None
        self._last[block] = hessian.curvatures, hessian.gram(block.A) if gram is None else gram
        return self._last[block][1]

    def _curvature(self, hessians: list[Hessian]) -> tuple[Floats | Sparse | None, Squares]:
        program, count = self._program, self._program.columns
        parts, diagonal = [] if program.P is None else [program.P], np.zeros(count)
        squares: Squares = []
        grams: dict[Block, Floats] = {}
        for (_, block, _), hessian in zip(program.rows.smooth_terms(), hessians, strict=True):
            columns, values = block.A.singletons
            if how_many(columns >= 0) in (len(columns), block.A.entries) and hessian.dimension == 1:
                diagonal += np.bincount(columns + 1, hessian.curvatures * values**2, count + 1)[1:]
            elif suits_gram(block.A):
                grams[block] = embedded(self._gram(block, hessian), block.A.used_columns, count)
            elif hessian.curvatures.any():
                A, weights = hessian.squares(block.A)
                squares.append((A, weights / 2))
        self.compressed.update(grams)
        if self.is_exact and not squares and grams and count <= (_WIDEST_FACTOR_WITH_P if parts else _WIDEST_FACTOR):
            rest = sum(map(as_dense, parts), np.diag(diagonal))
            if not is_well_conditioned(sum(map(as_dense, grams.values()), rest)):
                factors = [triangular_factor(block.A, block.weights) for block in grams]
                factors += [Matrix.of(semidefinite_factor(rest / 2))] if rest.any() else []
                return None, [(factor, np.ones(factor.shape[0])) for factor in factors]
        parts += grams.values()
        if diagonal.any():
            is_dense = count**2 <= SMALL or not all(map(is_sparse, parts))
            parts.append(np.diag(diagonal) if is_dense else _sparse_diagonal(diagonal))
        return sum(parts[1:], parts[0]) if parts else None, squares


def _sparse_diagonal(diagonal: Floats) -> Sparse:
    """SciPy's own goes by way of another format, which a small solve feels."""
    columns = np.flatnonzero(diagonal)
    return sp.csr_array((diagonal[columns], columns, np.append(0, np.cumsum(diagonal != 0))), (len(diagonal),) * 2)
