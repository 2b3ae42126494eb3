"""A program at one point: its rows, their sizes, and how far they are from their cones."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxc.conic.program import Program, is_real_constant
from cvxc.conic.verify.reference import Natural, natural_sizes, that_matter
from cvxc.linalg.arrays import EPSILON, Array, ratio

ROUNDING = 30 * EPSILON
_COARSE = 1e-5  # with the check's own factors, about the rounding in the rows that matter


class Point:
    def __init__(self, program: Program, x: Array) -> None:
        self.program, self.x, self.residuals = program, x, program.residuals(x)
        self.sizes = np.abs(program.b) + program.magnitude(np.abs(x))
        self.slopes, self.curvatures = program.derivatives(self._inside(self.residuals))
        self.objective = program.objective(x, self.residuals)
        # The objective, with nothing cancelling in its linear part.
        self.stake = float(np.abs(program.c) @ np.abs(x)) + abs(self.objective - float(program.c @ x))

    def _inside(self, residuals: Array) -> Array:
        """At the edge of a domain, derivatives are taken as far inside as rounding can tell."""
        if not self.program.has_domain.any():
            return residuals
        return np.where(self.program.has_domain, np.maximum(residuals, 1e-12 * self.sizes), residuals)

    @cached_property
    def root_curvatures(self) -> Array:
        """Roughly the root of the Hessian's diagonal, and never more."""
        P = self.program.P
        roots = self.program.largest_in_columns(np.sqrt(self.curvatures))
        return roots if P is None else np.maximum(roots, np.sqrt(P.diagonal().clip(min=0)))

    def natural(self, y: Array) -> Natural:
        """The sizes that the unknowns and rows would have if they were not zero."""
        program = self.program
        spans = np.where(program.kinked, program.slopes[1] - program.slopes[0], 0)
        rates = np.abs(program.c) + np.sqrt(self.stake) * self.root_curvatures
        rates += program.largest_in_columns(np.where(np.isfinite(spans), spans, 0) + np.abs(self.slopes))
        caps = np.where(rates > 0, ratio(np.array(self.stake), rates), 0)
        has_constant = is_real_constant(program.b)
        matters = that_matter(np.abs(y) * self.sizes, has_constant)
        loose = ~matters & (spans == np.inf) & (self.residuals > self.sizes / 2)
        given = program.magnitude, program.largest_in_columns, np.abs(self.x), self.sizes
        natural = natural_sizes(*given, has_constant | matters, loose, caps)
        if not (matters.any() and (violations(program, self.residuals, self.sizes + natural.rows) > ROUNDING).any()):
            return natural
        # A constant may itself be rounding from the rows that matter, and then that is all that can be asked of it.
        coarse = natural_sizes(*given, matters, loose, caps)
        return natural._replace(rows=np.maximum(natural.rows, _COARSE * coarse.rows))


def violations(program: Program, residuals: Array, sizes: Array) -> Array:
    """For each row, how far its cone or its domain is missed."""
    result = np.where(program.has_domain, ratio(np.maximum(-residuals, 0), sizes), 0)
    for cone, rows in program.cones():
        result[rows] = np.repeat(
            cone.violation(residuals[rows].reshape(-1, cone.width), sizes[rows].reshape(-1, cone.width)), cone.width
        )
    return result
