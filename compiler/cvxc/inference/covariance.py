"""The covariance of the unknowns, from a likelihood, from residuals or by the sandwich.

Each is T·M·T', where T'HT = I for the information H, and M is the covariance of the score along the columns of T.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError, counted
from cvxc.inference.rows import scores_by_row, weightless_rows
from cvxc.inference.smooth_forms import Curvature, squares
from cvxc.inference.unknowns import NotStationary, Unknowns
from cvxc.linalg.arrays import Floats, Ints, Mask
from cvxc.linalg.matrix import Matrix
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe

_STATIONARY = 1e-3  # A score of this many standard deviations moves no estimate by a digit that anyone reads.
_EXACT_FIT = 1e-9  # Residuals this small beside their terms are the solver's and rounding's, not the data's.
_LEAST_VARIANCE = 1e-8  # Along a direction that fits its rows exactly, the scores are rounding beside the others.


class Covariance(NamedTuple):
    """The unknowns have the covariance root·middle·root', as far as the estimates can tell."""

    root: Floats
    middle: Floats
    degrees_of_freedom: float = np.inf


def _require_stationary(score: Floats, variances: Floats | float) -> None:
    if (np.abs(score) > _STATIONARY * np.sqrt(variances)).any():
        raise NotStationary


def by_likelihood(log_likelihood: Expr, clusters: Ints | None, unknowns: Unknowns) -> Covariance:
    derivatives = unknowns.derivatives(log_likelihood)
    root, sign, _ = unknowns.whitening(derivatives.hessian, gradient := derivatives.gradient())
    if sign > 0 and root.size:
        raise CvxError("this log-likelihood is convex, so it has no maximum; for a loss, pass its negative")
    _require_stationary(gradient @ root, 1.0)
    if clusters is None:
        return Covariance(root, np.eye(root.shape[1]))
    scores, counts = scores_by_row(log_likelihood, len(clusters), unknowns, root)
    return _clustered(root, Matrix.of(scores), clusters, counts)


def by_sandwich(loss: Expr, clusters: Ints | None, unknowns: Unknowns) -> Covariance:
    """`clusters` numbers the cluster of each entry of the loss, from 0."""
    derivatives = unknowns.derivatives(loss)
    root = unknowns.whitening(derivatives.hessian, derivatives.gradient()).root
    scores = derivatives.jacobian(root)
    variances = scores.adjoint_squares(ones := np.ones(scores.shape[0]))
    _require_stationary(scores.adjoint(ones), variances.clip(min=_LEAST_VARIANCE * variances.max(initial=0)))
    if clusters is None:
        return Covariance(root, squares(scores, ones))
    return _clustered(root, scores, clusters, ~weightless_rows(loss, derivatives))


def _clustered(root: Floats, scores: Matrix, clusters: Ints, counts: Mask) -> Covariance:
    """With G clusters, the factor G/(G − 1) and G − 1 degrees of freedom mend most of the sandwich's optimism."""
    sums = scores.summed(clusters, int(clusters.max()) + 1)
    if (count := len(np.unique(clusters[counts]))) < 2:
        raise CvxError("`cluster` needs at least two clusters whose rows have a weight")
    return Covariance(root, squares(sums, np.full(sums.shape[0], count / (count - 1))), count - 1)


def by_residuals(residual: Expr, unknowns: Unknowns) -> Covariance:
    derivatives = unknowns.derivatives(residual)
    r, J = derivatives.value(), derivatives.jacobian()

    def information(basis: Floats | None) -> list[Curvature]:
        rows, ones = J if basis is None else derivatives.jacobian(basis), np.ones(len(r))
        return [Curvature(1.0, rows, ones, rows.adjoint_squares(ones))]

    counts = ~weightless_rows(residual, derivatives)
    responses = _responses(residual, J, counts, unknowns)
    root, _, rank = unknowns.whitening(information, J.adjoint(r))
    if (freedom := (counts.sum() - (parameters := rank())) / len(responses)) <= 0:
        rows = counted(int(counts.sum()), "residual")
        raise CvxError(f"{rows} leave no degrees of freedom beside {counted(parameters, 'parameter')}")
    spread = r[responses] @ r[responses].T / freedom
    if len(responses) == 1:
        middle = spread * np.eye(root.shape[1])
    else:
        scores = derivatives.jacobian(root).to_dense()[responses]
        middle = np.tensordot(scores, np.tensordot(spread, scores, 1), ((0, 1), (0, 1)))
    unknown = np.concatenate([_free_entries(one, unknowns.point[one]) for one in unknowns.columns.starts])
    if np.abs(r).max() > _EXACT_FIT * J.magnitude(np.abs(unknown)).max():
        _require_stationary(J.adjoint(r) @ root, middle.diagonal().clip(min=_LEAST_VARIANCE * spread.max()))
    return Covariance(root, middle, freedom)


def _responses(residual: Expr, J: Matrix, counts: Mask, unknowns: Unknowns) -> Ints:
    """The entries of each response. Those of a matrix are its columns or rows, if each is a regression of its own."""
    if residual.shape.is_vector:
        return np.arange(residual.size)[None]
    entries = np.arange(residual.size).reshape(residual.shape.dims)
    for lines in (entries.T, entries):
        if len(lines) <= lines.shape[1] and not unknowns.ties and (counts[lines] == counts[lines[0]]).all():
            uses = np.array([J.take(line).adjoint_magnitude(np.ones(len(line))) > 0 for line in lines])
            if uses.sum(axis=0).max() == 1 and not np.ptp(uses.sum(axis=1)):
                return lines
    raise CvxError(
        f"the columns of `{describe(residual)}` share unknowns, and may differ in variance; if they do not, write "
        "`residual=vec(...)`, or else `loss=sum((...).^2, dim=2)`"
    )


def _free_entries(variable: Variable, entries: Floats) -> Floats:
    count, picks = variable.unknowns
    if picks is None:
        return entries.ravel()
    free = np.zeros(count + 1)
    free[picks] = entries.ravel()
    return free[:count]
