"""The linear equations of one interior-point step, which come down to the Schur complement and the equalities."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from cvxc.conic.methods.semidefinite.complement import MatrixCone, Scalars
from cvxc.conic.methods.semidefinite.inequality import EQUALITY, Inequality
from cvxc.linalg.arrays import Floats

Piece: TypeAlias = MatrixCone | Scalars


class Direction(NamedTuple):
    x: Floats
    s: Floats
    z: Floats
    rounds: int


def each(problem: Inequality, cones: Sequence[Piece], function: Callable[[Piece], Floats]) -> Floats:
    """A vector over all rows, with zeros for the equalities."""
    result = np.zeros(len(problem.b))
    for cone in cones:
        result[cone.rows] = function(cone)
    return result


class NewtonSystem:
    def __init__(self, problem: Inequality, cones: Sequence[Piece]) -> None:
        self.problem, self.cones, complement = problem, cones, np.zeros((len(problem.c),) * 2)
        for cone in cones:
            cone.add_to(complement)
        self._solve = _inverse(complement, problem.A[problem.sides == EQUALITY].toarray())

    def product(self, ds: Floats) -> Floats:
        return each(self.problem, self.cones, lambda cone: cone.product(ds[cone.rows]))

    def direction(self, ds: Floats, dz: Floats, unmet: Floats, enough: float, most: int) -> Direction:
        """The step with A'dz = −unmet, to within `enough`, given the changes in s and z that go with dx = 0.

        Near the end the complement has lost most of its digits, so it only preconditions conjugate gradients on the
        cones' own products.
        """
        A, is_equality, before, least = self.problem.A, self.problem.sides == EQUALITY, np.inf, np.inf
        dx = search = np.zeros(len(unmet))
        best, left = (dx, ds, dz), A.T @ dz + unmet
        for count in range(most):
            more, forces = np.split(self._solve(np.append(left, -ds[is_equality])), [len(dx)])
            energy = more @ left + forces @ ds[is_equality]
            # The first round is a plain solve, which meets the equalities. The others keep to them.
            search, before = more + energy / before * search, energy if count else np.inf
            response = self.product(change := A @ search)
            length = energy / (change @ response) if count else 1
            dx, ds, dz = dx + length * search, ds + length * change, dz - length * response
            dz[is_equality] -= forces
            if (residual := self.problem.dual_norm(left := A.T @ dz + unmet)) < least:
                best, least = (dx, ds * ~is_equality, dz), residual
            if not residual > enough:
                break
        return Direction(*best, count + 1)


def _inverse(complement: Floats, E: Floats) -> Callable[[Floats], Floats]:
    """That of [M, E'; E, 0], by the factors of M + E'E and of its own Schur complement."""
    if not len(E):
        return _definite_inverse(complement)
    weights = 1 / _positive(E**2 @ (1 / _positive(complement.diagonal())))  # They make E'E as large as M.
    inner = _definite_inverse(complement + (E.T * weights) @ E)
    outer = _definite_inverse(E @ (solved := inner(E.T)))

    def solve(rhs: Floats) -> Floats:
        top, bottom = np.split(rhs, [len(complement)])
        x = inner(top + (weights * bottom) @ E)
        forces = outer(E @ x - bottom)
        return np.append(x - solved @ forces, forces)

    return solve


def _definite_inverse(M: Floats) -> Callable[[Floats], Floats]:
    """Dependent constraints or rounding may leave M singular, so its diagonal is raised until it has a factor."""
    from scipy.linalg import cho_factor, cho_solve

    diagonal = _positive(M.diagonal())
    for shift in 10.0 ** np.arange(-15, -5):
        np.fill_diagonal(M, (1 + shift) * diagonal)
        with suppress(np.linalg.LinAlgError):
            factor = cho_factor(M.T, lower=True, check_finite=False)
            return lambda rhs: cho_solve(factor, rhs, check_finite=False)
    raise np.linalg.LinAlgError("the Schur complement has no factor")


def _positive(diagonal: Floats) -> Floats:
    """A variable or an equality that nothing acts on gets the size of the largest."""
    return np.where(diagonal > 0, diagonal, diagonal.max(initial=1))
