"""A program is evaluated at one point: its residuals, the sizes of their terms, and its derivatives."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxc.conic.program import Program, is_real_constant
from cvxc.conic.verify.reference import Reference, reference_magnitudes, that_matter
from cvxc.conic.verify.tolerances import ROUNDING
from cvxc.linalg.arrays import Array, ratio

_COARSE = 1e-5  # with the check's own factors, about the rounding in the rows that matter


class Residuals:
    def __init__(self, program: Program, x: Array) -> None:
        rows = program.rows
        self.program, self.x, self.values = program, x, rows.at(x)
        self.sizes = np.abs(rows.b) + rows.magnitude(np.abs(x))
        inside = [function.inside(self.values[part], self.sizes[part]) for function, _, part in rows.smooth_terms()]
        self.gradient, self.hessians = rows.derivatives(rows.on_smooth(inside))
        self.curvatures = rows.on_smooth([hessian.curvatures for hessian in self.hessians])
        self.objective = program.objective(x, self.values)
        # The objective's scale is its size with nothing cancelling in its linear part.
        self.scale = float(np.abs(program.c) @ np.abs(x)) + abs(self.objective - float(program.c @ x))

    @cached_property
    def root_curvatures(self) -> Array:
        """Roughly the root of the Hessian's diagonal, and never more."""
        P, rows = self.program.P, self.program.rows
        roots = rows.largest_in_columns(np.sqrt(rows.on_smooth([hessian.diagonal for hessian in self.hessians])))
        return roots if P is None else np.maximum(roots, np.sqrt(P.diagonal().clip(min=0)))

    def reference(self, y: Array) -> Reference:
        """The sizes that the unknowns and rows would have if they were not zero."""
        rows = self.program.rows
        spans = np.where(rows.is_polyhedral, rows.slopes[1] - rows.slopes[0], 0)
        rates = np.abs(self.program.c) + np.sqrt(self.scale) * self.root_curvatures
        rates += rows.largest_in_columns(np.where(np.isfinite(spans), spans, 0) + np.abs(self.gradient))
        caps = np.where(rates > 0, ratio(np.array(self.scale), rates), 0)
        has_constant = is_real_constant(rows.b)
        matters = that_matter(np.abs(y) * self.sizes, has_constant)
        loose = ~matters & (spans == np.inf) & (self.values > self.sizes / 2)
        given = rows.magnitude, rows.largest_in_columns, np.abs(self.x), self.sizes
        reference = reference_magnitudes(*given, has_constant | matters, loose, caps)
        if not (matters.any() and (rows.violations(self.values, self.sizes + reference.rows) > ROUNDING).any()):
            return reference
        # A constant may itself be rounding from the rows that matter, and then that is all that can be asked of it.
        coarse = reference_magnitudes(*given, matters, loose, caps)
        return reference._replace(rows=np.maximum(reference.rows, _COARSE * coarse.rows))
