"""The unknowns of a fit, and directions T among them for which T'HT = ±I, where H is the information.

The errors of some estimates need only the directions H⁻¹g, for the gradient g of each. Among many unknowns, conjugate
gradients find just those, and all later work is on that small space.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, listing
from cvxc.classes.uniqueness import INVOLVED
from cvxc.inference.derivatives import Derivatives
from cvxc.inference.smooth_forms import BOOTSTRAP, Curvature, squares
from cvxc.linalg.arrays import EPSILON, Floats, Mask
from cvxc.linalg.matrix import Matrix, stack
from cvxc.linalg.normal_equations import NormalEquations, Stalled
from cvxc.model.evaluate import Columns, variables_in
from cvxc.model.model import Model
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.entries import unknown_names
from cvxc.model.rows import rows_of
from cvxc.passes.real_pairs import RealPairs

_FEW = (
    500  # Up to so many unknowns a dense eigendecomposition is quick, and beyond it a few iterative solves are quicker.
)
_MOST_DENSE = 5000  # A few dense matrices of this side take a gigabyte.
# An eigenvalue below this has lost half of its digits, so the information is formed again in a better basis. One that
# is still so small there belongs to columns that agree to twelve digits.
_WEAK = 1e-8

Information = Callable[[Floats | None], list[Curvature]]  # It takes a basis, or None for all the unknowns.


class NotStationary(Exception):
    """The expression has a slope at the solution."""


class Whitening(NamedTuple):
    root: Floats
    sign: float
    rank: Callable[[], int]  # It counts the parameters that the data determine.


class Unknowns:
    """The variables of the estimates and the evidence, and those that equalities tie to them."""

    def __init__(
        self, estimates: Sequence[Expr], evidence: Expr, model: Model, point: Mapping[Variable, Floats]
    ) -> None:
        self.point, variables = point, dict.fromkeys(variables_in([*estimates, evidence]))
        pending = {one: variables_in(one.members) for one in model.constraints() if one.relation == "=="}
        ties = []
        while found := [one for one, used in pending.items() if not variables.keys().isdisjoint(used)]:
            variables |= dict.fromkeys(variable for one in found for variable in pending.pop(one))
            ties += found
        self.columns = Columns(list(variables))
        self.ties = (
            stack([rows_of(one, self.columns.maps(list(map(RealPairs().of_real, one.members)))).map.A for one in ties])
            if ties
            else None
        )
        self.estimates = list(map(self.derivatives, estimates))
        self._slopes = stack([one.jacobian() for one in self.estimates])

    def derivatives(self, x: Expr) -> Derivatives:
        return Derivatives(x, self.columns, self.point)

    def whitening(self, information: Information, gradient: Floats) -> Whitening:
        """Flat directions are left out, as of two full sets of fixed effects, unless an estimate moves along one."""
        count, slopes = self.columns.count, self._slopes
        solves = min(slopes.shape[0], len(slopes.used_columns)) + (self.ties.shape[0] if self.ties else 0)
        if count > _FEW and solves <= min(_FEW, count / 10):
            try:
                return self._by_solves(information, gradient)
            except Stalled:
                if count > _MOST_DENSE:
                    raise CvxError("the information is too ill-conditioned to solve among so many unknowns") from None
        if count > _MOST_DENSE:
            raise CvxError(
                f"among {count:,} unknowns, the limit is {_FEW} estimates and equalities, but there are {solves:,}; "
                "list only the variables of interest"
            )
        root, sign = self._within(information, None if self.ties is None else _null_space(self.ties))
        return Whitening(root, sign, lambda: root.shape[1])

    def _by_solves(self, information: Information, gradient: Floats) -> Whitening:
        count, slopes = self.columns.count, self._slopes
        terms = [(one.A, one.sign * one.weights) for one in information(None)]
        _require_finite(*(weights for _, weights in terms))
        if not terms:
            raise self._singular(np.ones(count, bool))
        system = NormalEquations(terms, np.ones(count, bool), None if self.ties is None else self.ties.to_dense())
        if not system.is_used[slopes.used_columns].all():
            raise self._singular(~system.is_used)
        wanted = slopes.to_dense() if slopes.shape[0] < len(slopes.used_columns) else None
        wanted = Matrix.selection(slopes.used_columns, 0, count, count).to_dense() if wanted is None else wanted
        sides, flat = list(map(system.slope, wanted)), system.flat_direction()
        if flat is not None:
            moves = system.direction(flat)
            if (np.abs(slopes @ moves) > INVOLVED**2 * slopes.magnitude(system.units)).any():
                raise self._singular(np.abs(moves) > INVOLVED**2 * system.units)
        sides.append(system.slope(gradient))  # The step to the evidence's own optimum shows whether this is it.
        sides = [side if flat is None else side - (side @ flat) * flat for side in sides]
        steps = np.column_stack([system.solve(side / np.linalg.norm(side)) for side in sides if side.any()])
        vectors, values, _ = np.linalg.svd(steps / np.linalg.norm(steps, axis=0), full_matrices=False)
        root, sign = self._within(information, np.column_stack([*map(system.direction, vectors[:, values > _WEAK].T)]))

        def rank() -> int:
            found = [] if flat is None else [flat]
            while found and (another := system.flat_direction(found)) is not None:
                found.append(another)
            return system.dimension - len(found)

        return Whitening(root, sign, rank)

    def _within(self, information: Information, free: Floats | None) -> tuple[Floats, float]:
        side = self.columns.count if free is None else free.shape[1]
        matrix, sizes = _dense(information(free), side)
        _require_finite(matrix)
        units = 1 / np.sqrt(np.where(sizes > 0, sizes, 1))
        scaled = units[:, None] * matrix * units
        sign = -1.0 if scaled.trace() < 0 else 1.0
        values, vectors = np.linalg.eigh(sign * scaled)
        local = vectors / np.sqrt(values.clip(min=EPSILON))
        start = np.diag(units) if free is None else free * units
        if values.min(initial=1) < _WEAK:
            values, vectors = np.linalg.eigh(sign * _dense(information(start @ local), side)[0])
            if values[0] < -np.sqrt(_WEAK):
                raise NotStationary
            flat = local @ vectors[:, values < _WEAK]
            moves, scales = start @ (flat / np.abs(flat).max(axis=0)), np.abs(start).max(axis=1)
            if any((np.abs(self._slopes @ one) > INVOLVED * self._slopes.magnitude(scales)).any() for one in moves.T):
                raise self._singular(np.abs(moves).max(axis=1) > INVOLVED * scales)
            local = local @ vectors[:, values >= _WEAK] / np.sqrt(values[values >= _WEAK])
        return start @ local, sign

    def _singular(self, is_involved: Mask) -> CvxError:
        names = listing(f"`{name}`" for name in np.array(unknown_names(self.columns))[is_involved])
        return CvxError(
            f"the Hessian is singular, because the data do not determine {names}; leave out a collinear column or an "
            "unused variable, or fix one with a constraint. Then `summary`, or `cvxc bootstrap`, has errors to give"
        )


def _dense(parts: Sequence[Curvature], side: int) -> tuple[Floats, Floats]:
    matrix = sum((one.sign * squares(one.A, one.weights) for one in parts), np.zeros((side, side)))
    return matrix, sum((one.sizes for one in parts), np.zeros(side))


def _require_finite(*parts: Floats) -> None:
    if not all(np.isfinite(part).all() for part in parts):
        raise CvxError(f"the solution lies at the edge of a function's domain, where it has no Hessian; {BOOTSTRAP}")


def _null_space(equalities: Matrix) -> Floats:
    from scipy.linalg import null_space

    rows = equalities.to_dense()
    basis = null_space(rows / np.abs(rows).max(axis=1, keepdims=True, initial=1e-300))
    return np.where(np.abs(basis) < 100 * EPSILON, 0, basis)  # A fixed entry has no error at all.
