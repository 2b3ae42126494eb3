"""What each row adds to the evidence: whether it has a weight at all, and its share of a likelihood's score."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxc.atoms.likelihoods import CoxLoss
from cvxc.base.diagnostics import CvxError
from cvxc.inference.derivatives import Derivatives
from cvxc.inference.smooth_forms import in_smooth_forms
from cvxc.inference.unknowns import Unknowns
from cvxc.linalg.arrays import Floats, Mask
from cvxc.model.addends import addends
from cvxc.model.nodes.expression import Constant, Expr, Product, Times
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.walk import post_order


def weightless_rows(evidence: Expr, derivatives: Derivatives) -> Mask:
    """They are zero whatever the unknowns are. So is the point (0, 0) of a line through the origin, which counts."""
    is_zero: Mask = derivatives.value() == 0
    if is_zero.any() and any(map(_weighs, post_order([evidence], _made_from))):
        J = derivatives.jacobian()
        is_zero &= J.magnitude(np.ones(J.shape[1])) == 0
        return is_zero
    return np.zeros(len(is_zero), bool)


def _made_from(node: Expr) -> Sequence[Expr]:
    return node.printed if isinstance(node, Constant) else node.args


def _weighs(node: Expr) -> bool:
    if isinstance(node, Product):
        return node.args[0].shape.rows.size == node.args[0].shape.cols.size
    return isinstance(node, Times) and not any(arg.shape.is_scalar for arg in node.args)


def scores_by_row(likelihood: Expr, rows: int, unknowns: Unknowns, basis: Floats) -> tuple[Floats, Mask]:
    """Each row's score along the basis, and whether the row has a weight."""
    scores, counts, shared = np.zeros((rows, basis.shape[1])), np.zeros(rows, bool), np.zeros(basis.shape[1])

    def has_rows(node: Expr) -> bool:
        return rows in node.dims

    pending = list(addends(likelihood, has_rows))
    while pending:
        node, weights = pending.pop()
        if isinstance(node, CoxLoss) and node.args[0].size == rows:
            z = unknowns.derivatives(node.args[0])
            scores += weights.item() * node.risk.score_residuals(z.value(), z.jacobian(basis).to_dense())
            counts[:] = True
        elif has_rows(node):
            others = tuple(axis for axis in range(3) if axis != node.dims.index(rows))
            slopes = unknowns.derivatives(node).jacobian(basis).to_dense().reshape(*node.dims, -1)
            scores += (weights[..., None] * slopes).sum(axis=others)
            counts |= weights.any(axis=others)
        elif (smooth := in_smooth_forms(node, unknowns.point)).is_linear and not node.is_linear and node.size == 1:
            pending += [(part, weights.item() * own) for part, own in addends(smooth, has_rows)]
        elif all(one.size < 3 or isinstance(one, Variable) for one in post_order([node], lambda one: one.args)):
            shared += unknowns.derivatives(node).jacobian(basis).adjoint(weights.ravel())  # As in -n*log(sigma).
        else:
            raise CvxError(
                f"`cluster` needs a term for each of the {rows:,} rows, but `{describe(node)}` has none; "
                "give the negative of each row's log-likelihood as `loss=`"
            )
    return scores + np.outer(counts / max(counts.sum(), 1), shared), counts
