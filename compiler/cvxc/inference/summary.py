"""`summary` and `covariance` are evaluated here, or refused with the cause."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cvxc.base.diagnostics import CvxError, listing
from cvxc.conic.functions.cones import ZERO
from cvxc.inference.covariance import Covariance, NotStationary, Unknowns, by_likelihood, by_residuals, by_sandwich
from cvxc.inference.smooth_forms import BOOTSTRAP
from cvxc.linalg.arrays import Floats
from cvxc.model.data_functions import with_shape
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.printing.entries import entries_of, entry_names
from cvxc.model.shapes import Shape, named_axis
from cvxc.model.walk import post_order
from cvxc.passes.rewrite.patterns import summands
from cvxc.passes.rewrite.rules import make_rewriter
from cvxc.pipeline.compile import Compiled
from cvxc.semantics.scope.context import Inference

COLUMNS = ("estimate", "std_error", "statistic", "p_value", "low", "high")
_ACTIVE = 1e-6  # An interior point leaves smaller multipliers, beside the largest, on constraints that are slack.


def infer(compiled: Compiled, point: Mapping[Variable, Floats], multipliers: Floats, request: Inference) -> Constant:
    if request.kind == "log_likelihood":
        _refuse_average(request.evidence)
    rewriter = make_rewriter(compiled.checked.bounded_signs)
    evidence = rewriter.rewrite(request.evidence)
    unknowns = Unknowns([*request.estimates, evidence], compiled.checked.model, point)
    try:
        if request.kind == "loss":
            found = by_sandwich(evidence, request.clusters, unknowns)
        else:
            found = (by_residuals if request.kind == "residual" else by_likelihood)(evidence, unknowns)
    except NotStationary:
        raise _not_stationary(compiled, multipliers, request) from None
    estimates = [unknowns.derivatives(rewriter.rewrite(one)) for one in request.estimates]
    spread = np.vstack([one.jacobian(found.root).to_dense() for one in estimates])  # This is the delta method.
    rows = named_axis(entry_names([entries_of(one) for one in request.estimates]))
    if request.level is None:
        matrix = spread @ found.middle @ spread.T
        result = with_shape((matrix + matrix.T) / 2, Shape(rows, rows))
        result.provenance = Provenance(is_semidefinite=True)
        return result
    values = np.concatenate([one.value() for one in estimates])
    result = with_shape(_table(values, spread, found, request.level), Shape(rows, named_axis(COLUMNS)))
    result.provenance = Provenance(is_table=True)
    return result


def _refuse_average(likelihood: Expr) -> None:
    nodes = post_order([likelihood], lambda node: node.args)
    rows = max(node.size // node.shape.cols.size for node in nodes if node.size and not isinstance(node, Constant))
    weights = (one.factor for one in summands(likelihood) if one.above and isinstance(one.factor, Constant))
    if rows > 2 and any(np.allclose(rows * np.abs(one.array), 1) for one in weights):  # A half is usually meant.
        raise CvxError(
            f"this log-likelihood is divided by its {rows:,} rows, which would give standard errors that are too large",
            help="give the sum itself; if the factor belongs to the likelihood, put it inside the sum",
        )


def _table(values: Floats, spread: Floats, found: Covariance, level: float) -> Floats:
    from scipy.special import ndtr, ndtri, stdtr, stdtrit

    errors, freedom = (
        np.sqrt(np.einsum("ij,ij->i", spread @ found.middle, spread).clip(min=0)),
        found.degrees_of_freedom,
    )
    statistics = np.where(errors > 0, values / errors, np.nan)
    if np.isinf(freedom):
        tails, quantile = ndtr(-np.abs(statistics)), ndtri((1 + level) / 2)
    else:
        tails, quantile = stdtr(freedom, -np.abs(statistics)), stdtrit(freedom, (1 + level) / 2)
    return np.column_stack(
        [values, errors, statistics, 2 * tails, values - quantile * errors, values + quantile * errors]
    )


def _not_stationary(compiled: Compiled, multipliers: Floats, request: Inference) -> CvxError:
    sizes = np.abs(multipliers)
    lines = {
        placed.step.span.line
        for placed in compiled.layout.placed
        if placed.cone is not ZERO
        and placed.step.restricts
        and not placed.step.rule
        and (sizes[placed.rows[placed.rows >= 0]] > _ACTIVE * sizes.max(initial=0)).any()
    }
    if lines:
        cause = f"an inequality is active, on line {listing(map(str, sorted(lines)))}"
    else:
        cause = "the objective has a penalty, or is another function"
    what = describe(request.evidence)
    what = f"the squares of `{what}`" if request.kind == "residual" else f"`{what}`"
    return CvxError(f"the solution is no stationary point of {what}, since {cause}; {BOOTSTRAP}")
