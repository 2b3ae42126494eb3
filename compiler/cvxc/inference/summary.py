"""`summary` and `covariance` are evaluated here, or refused with the cause."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from cvxc.base.diagnostics import CvxError, listing
from cvxc.inference.covariance import Covariance, by_likelihood, by_residuals, by_sandwich
from cvxc.inference.derivatives import Derivatives
from cvxc.inference.smooth_forms import BOOTSTRAP
from cvxc.inference.unknowns import NotStationary, Unknowns
from cvxc.linalg.arrays import Floats
from cvxc.model.convexity import ANY
from cvxc.model.data_functions import with_shape
from cvxc.model.evaluate import Columns, variables_in
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.printing.entries import entries_of, entry_names
from cvxc.model.shapes import Shape, named_axis
from cvxc.passes.attributes import DcpTable
from cvxc.passes.rewrite.rules import make_rewriter
from cvxc.pipeline.compile import Compiled
from cvxc.semantics.scope.context import Inference

COLUMNS = ("estimate", "std_error", "statistic", "p_value", "low", "high")


def infer(compiled: Compiled, point: Mapping[Variable, Floats], multipliers: Floats, request: Inference) -> Constant:
    rewriter = make_rewriter(compiled.checked.bounded_signs)
    evidence, estimates = rewriter.rewrite(request.evidence), list(map(rewriter.rewrite, request.estimates))
    unknowns = Unknowns(estimates, evidence, compiled.checked.model, point)
    try:
        if request.kind == "residual":
            found = by_residuals(evidence, unknowns)
        else:
            found = (by_sandwich if request.kind == "loss" else by_likelihood)(evidence, request.clusters, unknowns)
    except NotStationary:
        raise _not_stationary(compiled, multipliers, request) from None
    return _result(request, unknowns.estimates, found)


def infer_from_digest(point: Mapping[Variable, Floats], request: Inference) -> Constant:
    """In a saved fit, the evidence is the covariance of the point's variables, beside the degrees of freedom."""
    digest = request.evidence
    assert isinstance(digest, Constant)
    if digest.dtype == object:
        raise CvxError(str(digest.data.flat[0]))
    columns, rewriter = Columns(list(point)), make_rewriter({})
    found = Covariance(np.eye(columns.count), digest.array[:, :-1], digest.array[0, -1])
    return _result(request, [Derivatives(rewriter.rewrite(one), columns, point) for one in request.estimates], found)


def _result(request: Inference, estimates: Sequence[Derivatives], found: Covariance) -> Constant:
    spread = np.vstack([one.jacobian(found.root).to_dense() for one in estimates])  # This is the delta method.
    rows = named_axis(entry_names([entries_of(one) for one in request.estimates]))
    if request.level is None:
        matrix = spread @ found.middle @ spread.T
        result = with_shape((matrix + matrix.T) / 2, Shape(rows, rows))
        result.provenance = Provenance(is_semidefinite=True, degrees_of_freedom=found.degrees_of_freedom)
        return result
    table = _table(np.concatenate([one.value() for one in estimates]), spread, found, request.level)
    table[np.concatenate([np.full(one.size, _has_one_sign(one)) for one in request.estimates]), 2:4] = np.nan
    result = with_shape(table, Shape(rows, named_axis(COLUMNS)))
    result.provenance = Provenance(is_table=True)
    return result


def _has_one_sign(estimate: Expr) -> bool:
    """An odds ratio or a probability cannot cross zero, so a test against zero would mean nothing."""
    if estimate.is_affine and not all("positive" in one.attributes for one in variables_in([estimate])):
        return False
    return DcpTable({}).sign(estimate) != ANY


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
    if lines := compiled.layout.active_lines(multipliers):
        cause = f"an inequality is active, on line {listing(map(str, sorted(lines)))}"
    else:
        cause = "the objective has a penalty, or is another function"
    what = describe(request.evidence)
    what = f"the squares of `{what}`" if request.kind == "residual" else f"`{what}`"
    return CvxError(f"the solution is no stationary point of {what}, since {cause}; {BOOTSTRAP}")
