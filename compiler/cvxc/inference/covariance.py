"""The covariance of the unknowns, from a likelihood, from residuals or by the sandwich.

Each is T·M·T', where T'HT = I for the information H, and M is the covariance of the score along the columns of T.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, counted, listing
from cvxc.classes.convex import INVOLVED
from cvxc.inference.derivatives import Derivatives
from cvxc.inference.smooth_forms import BOOTSTRAP, Curvature, squares
from cvxc.linalg.arrays import EPSILON, Floats, Ints
from cvxc.linalg.matrix import Matrix, stack
from cvxc.model.evaluate import Columns, variables_in
from cvxc.model.model import Model
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.entries import unknown_names
from cvxc.model.rows import rows_of

_MOST_UNKNOWNS = 5000  # A few dense matrices of this side take a gigabyte.
# An eigenvalue below this has lost half of its digits, so the information is formed again in a better basis. One that
# is still so small there belongs to columns that agree to twelve digits.
_WEAK = 1e-8
_STATIONARY = 1e-3  # A score of this many standard deviations moves no estimate by a digit that anyone reads.
_EXACT_FIT = 1e-9  # Residuals this small beside their terms are the solver's and rounding's, not the data's.


class NotStationary(Exception):
    """The expression has a slope at the solution."""


class Covariance(NamedTuple):
    """The unknowns have the covariance root·middle·root'."""

    root: Floats
    middle: Floats
    degrees_of_freedom: float = np.inf


class Unknowns:
    """The variables of some expressions and those that equalities tie to them, with the directions that are free."""

    def __init__(self, expressions: Sequence[Expr], model: Model, point: Mapping[Variable, Floats]) -> None:
        self.point, variables = point, dict.fromkeys(variables_in(expressions))
        pending = {one: variables_in(one.members) for one in model.constraints() if one.relation == "=="}
        ties = []
        while found := [one for one, used in pending.items() if not variables.keys().isdisjoint(used)]:
            variables |= dict.fromkeys(variable for one in found for variable in pending.pop(one))
            ties += found
        self.columns = Columns(list(variables))
        if self.columns.count > _MOST_UNKNOWNS:
            raise CvxError(f"{self.columns.count:,} unknowns are over the limit of {_MOST_UNKNOWNS:,} for a covariance")
        self.free = (
            _null_space(stack([rows_of(one, self.columns.maps(one.members)).map.A for one in ties])) if ties else None
        )

    def derivatives(self, x: Expr) -> Derivatives:
        return Derivatives(x, self.columns, self.point)

    def whitening(self, information: Callable[[Floats | None], Curvature]) -> tuple[Floats, float]:
        """Return free directions T, and the sign for which T'HT = ±I."""
        matrix, sizes = information(self.free)
        if not np.isfinite(matrix).all():
            raise CvxError(
                f"the solution lies at the edge of a function's domain, where it has no Hessian; {BOOTSTRAP}"
            )
        units = 1 / np.sqrt(np.where(sizes > 0, sizes, 1))
        scaled = units[:, None] * matrix * units
        sign = -1.0 if scaled.trace() < 0 else 1.0
        values, vectors = np.linalg.eigh(sign * scaled)
        local = vectors / np.sqrt(values.clip(min=EPSILON))
        start = np.diag(units) if self.free is None else self.free * units
        if values.min(initial=1) < _WEAK:
            values, vectors = np.linalg.eigh(sign * information(start @ local).matrix)
            if values[0] < -np.sqrt(_WEAK):
                raise NotStationary
            if values[0] < _WEAK:
                raise self._singular(start, local @ vectors[:, values < _WEAK])
            local = local @ vectors / np.sqrt(values)
        return start @ local, sign

    def _singular(self, start: Floats, flat: Floats) -> CvxError:
        shares = np.abs(start @ (flat / np.abs(flat).max(axis=0))).max(axis=1)
        is_involved = shares > INVOLVED * np.abs(start).max(axis=1)
        names = listing(f"`{name}`" for name in np.array(unknown_names(self.columns))[is_involved])
        return CvxError(
            f"the Hessian is singular, because the data do not determine {names}; leave out a collinear column or an "
            "unused variable, or fix one with a constraint. Then `summary`, or `cvxc bootstrap`, has errors to give"
        )


def _null_space(equalities: Matrix) -> Floats:
    from scipy.linalg import null_space

    rows = equalities.to_dense()
    basis = null_space(rows / np.abs(rows).max(axis=1, keepdims=True, initial=1e-300))
    return np.where(np.abs(basis) < 100 * EPSILON, 0, basis)  # A fixed entry has no error at all.


def _require_stationary(score: Floats, variances: Floats | float) -> None:
    if (np.abs(score) > _STATIONARY * np.sqrt(variances)).any():
        raise NotStationary


def by_likelihood(log_likelihood: Expr, unknowns: Unknowns) -> Covariance:
    derivatives = unknowns.derivatives(log_likelihood)
    root, sign = unknowns.whitening(derivatives.hessian)
    if sign > 0 and root.size:
        raise CvxError("this log-likelihood is convex, so it has no maximum; for a loss, pass its negative")
    _require_stationary(derivatives.gradient() @ root, 1.0)
    return Covariance(root, np.eye(root.shape[1]))


def by_residuals(residual: Expr, unknowns: Unknowns) -> Covariance:
    derivatives = unknowns.derivatives(residual)
    r, J = derivatives.value(), derivatives.jacobian()

    def information(basis: Floats | None) -> Curvature:
        gram = squares(J if basis is None else derivatives.jacobian(basis), np.ones(len(r)))
        return Curvature(gram, gram.diagonal())

    count = unknowns.columns.count if unknowns.free is None else unknowns.free.shape[1]
    if len(r) <= count:
        raise CvxError(
            f"{counted(len(r), 'residual')} leave no degrees of freedom beside {counted(count, 'parameter')}"
        )
    root, _ = unknowns.whitening(information)
    sizes = J.magnitude(
        np.abs(np.concatenate([_free_entries(one, unknowns.point[one]) for one in unknowns.columns.starts]))
    )
    variance = float(r @ r) / (len(r) - count)
    if np.abs(r).max() > _EXACT_FIT * sizes.max():
        _require_stationary(J.adjoint(r) @ root, variance)
    return Covariance(root, variance * np.eye(count), len(r) - count)


def _free_entries(variable: Variable, entries: Floats) -> Floats:
    count, picks = variable.unknowns
    if picks is None:
        return entries.ravel()
    free = np.zeros(count + 1)
    free[picks] = entries.ravel()
    return free[:count]


def by_sandwich(loss: Expr, clusters: Ints | None, unknowns: Unknowns) -> Covariance:
    """`clusters` numbers the cluster of each entry of the loss, from 0."""
    derivatives = unknowns.derivatives(loss)
    root, _ = unknowns.whitening(derivatives.hessian)
    scores = derivatives.jacobian(root)
    ones = np.ones(scores.shape[0])
    _require_stationary(
        scores.adjoint(ones), scores.adjoint_squares(ones).clip(min=_WEAK * scores.adjoint_squares(ones).max(initial=0))
    )
    if clusters is not None:
        scores = scores.summed(clusters, int(clusters.max()) + 1)
    return Covariance(root, squares(scores, np.ones(scores.shape[0])))
