"""A quadratic program with only equalities, which is a linear system.

It is solved as a step from a starting point, with slight regularisation and then refinement. So where the answer or
its multipliers are not unique, they stay near the start, which is what keeps a polished answer feasible.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from cvxc.conic.backend.attempts import Attempt, direct
from cvxc.conic.program import Block, Candidate, Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import TINY, Array, as_dense, how_many, scale_both_sides

_TINY_SYSTEM = 100  # up to this side, factoring again costs less than keeping a factor
_ALWAYS_DENSE, _NEVER_DENSE = 300, 6000
_RANK = 1e-13  # a singular value below this share of the largest is rounding


def solve_linear(program: Program, start: Candidate, run: Run) -> Candidate | None:
    run.step("linear systems")
    side = program.columns + how_many(~program.smooth)
    if side > _ALWAYS_DENSE and (side > _NEVER_DENSE or side**2 > 20 * program.entries):
        return _by_clarabel(program, start, run)
    equalities = [block for block in program.blocks if block.weights is None]
    squares = [block for block in program.blocks if block.weights is not None]
    E = np.concatenate([block.A.to_dense() for block in equalities]) if equalities else np.empty((0, program.columns))
    try:
        x, y = start.x, start.y[~program.smooth]
        solve = (
            _Whitened(squares, E, y)
            if squares and program.P is None
            else _Balanced(_hessian(program, squares), E, x, y)
        )
        return _refined(program, solve, x, y)
    except np.linalg.LinAlgError:
        return None


def _refined(program: Program, solve: _Balanced | _Whitened, x: Array, y: Array) -> Candidate | None:
    is_equality, before = ~program.smooth, np.inf

    def all_multipliers(residuals: Array) -> Array:
        multipliers = program.derivatives(residuals)[0]
        multipliers[is_equality] = y
        return multipliers

    for _ in range(12):
        residuals = program.residuals(x)
        imbalance = program.gradient(x) + program.adjoint(all_multipliers(residuals))
        step = solve(-np.concatenate([imbalance, residuals[is_equality]]))
        x, y = x + step[: len(x)], y + step[len(x) :]
        if not np.isfinite(moved := np.abs(step).max(initial=0)):
            return None
        if not solve.needs_refinement or moved > before / 2 or (np.abs(step) <= 1e-12 * np.abs(np.append(x, y))).all():
            break
        before = moved
    return Candidate(x, all_multipliers(program.residuals(x)) if program.smooth.any() else y)


def _hessian(program: Program, squares: list[Block]) -> Array:
    H = np.zeros((program.columns,) * 2) if program.P is None else as_dense(program.P)
    for block in squares:
        H, used = H.copy(), block.A.used_columns
        H[np.ix_(used, used)] += 2 * block.gram
    return H


class _Balanced:
    """[H, E'; E, 0], balanced and regularised.

    NumPy does the factoring. SciPy has a pool of BLAS threads of its own, and the two pools slow each other badly.
    """

    def __init__(self, H: Array, E: Array, x: Array, y: Array) -> None:
        self._units, n = _units(H.diagonal(), np.abs(E), x, y), len(H)
        K = scale_both_sides(
            np.block([[H, E.T], [E, np.zeros((len(E),) * 2)]]) if len(E) else H, self._units, self._units
        )
        diagonal = np.einsum("ii->i", K)
        self.needs_refinement, self._solve = True, partial(np.linalg.solve, K)
        if not len(E):
            diagonal += 1e-15 * n
            with suppress(np.linalg.LinAlgError):
                factor = np.linalg.cholesky(K.T)
                self.needs_refinement = factor.diagonal().min(initial=1) < 1e-2
                if n > _TINY_SYSTEM:
                    self._solve = partial(_by_cholesky, factor.T)
                return
        diagonal += np.where(np.arange(len(K)) < n, 1e-11, -1e-11)
        if len(K) > _TINY_SYSTEM:
            self._solve = partial(np.matmul, np.linalg.inv(K))

    def __call__(self, rhs: Array) -> Array:
        return self._units * self._solve(self._units * rhs)


def _by_cholesky(upper: Array, rhs: Array) -> Array:
    from scipy.linalg.blas import dtrsv

    return dtrsv(upper, dtrsv(upper, rhs, trans=1))


def _units(curvatures: Array, E: Array, x: Array, y: Array) -> Array:
    roots = np.sqrt(curvatures.clip(min=0))
    if not len(E):
        return 1 / np.where(roots > 0, roots, 1)
    columns, rows = 1 / np.where(roots > 0, roots, 1), np.ones(len(E))
    for sweep in range(6):
        rows = 1 / _or_one(np.sqrt(E**2 @ columns**2))
        columns = 1 / _or_one(np.sqrt(np.maximum(rows**2 @ E**2, curvatures)))
        if sweep == 2 and x.any() and y.any():  # without curvature, x and y could trade any factor: make them alike
            trade = np.sqrt(np.abs(x / columns).max() / np.abs(y / rows).max())
            columns = np.minimum(columns * trade, 1 / np.maximum(roots, TINY))
    return np.concatenate([columns, rows])


def _or_one(sizes: Array) -> Array:
    return np.where(sizes > 0, sizes, 1)


class _Whitened:
    """In variables that make the squares' rows orthonormal, where a Gram matrix would lose half the digits."""

    needs_refinement = True

    def __init__(self, squares: list[Block], E: Array, y: Array) -> None:
        rows = np.concatenate([np.sqrt(2 * block.weights)[:, None] * block.A.to_dense() for block in squares])
        units = 1 / _or_one(np.linalg.norm(rows, axis=0))
        _, values, vectors = np.linalg.svd(rows * units, full_matrices=len(rows) < len(units))
        values = np.pad(values, (0, len(units) - len(values)))
        live = values > _RANK * values.max(initial=0)
        self._change = units[:, None] * vectors.T / np.where(live, values, 1)
        if not len(E):  # nothing else cares about the flat directions, so they are left alone
            self._change, live = self._change[:, live], live[live]
        self._inner = _Balanced(np.diag(live.astype(float)), E @ self._change, np.zeros(len(live)), y)

    def __call__(self, rhs: Array) -> Array:
        n, k = self._change.shape
        step = self._inner(np.concatenate([rhs[:n] @ self._change, rhs[n:]]))
        return np.concatenate([self._change @ step[:k], step[k:]])


def _by_clarabel(program: Program, start: Candidate, run: Run) -> Candidate | None:
    """For a large sparse system: Clarabel's starting point solves it, with a better ordering than SciPy has."""
    x, y = start.x, np.where(program.smooth, 0, start.y)
    settings = {"max_iter": 0, "static_regularization_constant": 1e-10, "iterative_refinement_max_iter": 30}
    settings |= {
        "iterative_refinement_reltol": 1e-15,
        "iterative_refinement_abstol": 1e-30,
        "iterative_refinement_stop_ratio": 1.5,
    }
    residuals = program.residuals(x)
    slopes = program.derivatives(residuals)[0]
    blocks = [replace(block, b=np.where(program.smooth[rows], 0, residuals[rows])) for block, rows in program.parts]
    step = Program(program.gradient(x) + program.adjoint(y + slopes), tuple(blocks), program.P)
    outcome = direct(step, run, Attempt("matrix", settings))
    if outcome is None:
        return None
    dx, dy, *_ = outcome.candidate()
    return Candidate(x + dx, y + slopes + dy)
