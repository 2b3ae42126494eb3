"""These functions of data list the candidates for an experiment, and choose whole numbers of trials among them."""

from __future__ import annotations

import math

import numpy as np

from cvxc.atoms.data.tables import table
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import Floats
from cvxc.linalg.exchange import best_counts
from cvxc.model import shapes
from cvxc.model.atom import setting
from cvxc.model.cells import require_present
from cvxc.model.data_functions import on_data, with_shape
from cvxc.model.nodes.expression import Constant, constant
from cvxc.model.shapes import Axis, Shape

NEGLIGIBLE_WEIGHT = 1e-4  # A solver leaves small weights, below this share of the largest, on points outside a design.
_DEPENDENT = 1e-10  # Candidates whose singular values span more than this cannot tell the parameters apart.


@on_data("grid", "grid([-1; 1], [0; 1; 2])", 'grid(temp=[60; 80], catalyst=["a"; "b"])', selects=True)
def grid(*values: Constant, **named: Constant) -> Constant:
    """All combinations of the vectors' entries, of numbers or text, as rows. The last runs fastest."""
    factors = [*values, *named.values()]
    sizes = [shapes.require_vector(one.shape, "grid").size for one in factors]
    limits.ENTRIES.check(len(sizes) * math.prod(sizes))
    columns = {}
    for at, (factor, picks) in enumerate(
        zip(factors, np.indices(sizes).reshape(len(sizes), -1 if all(sizes) else 0), strict=True)
    ):
        require_present(factor)
        columns[str(at)] = constant(factor.array.ravel()[picks])
    cells = table(**columns).array
    return with_shape(
        cells, Shape(Axis(len(cells)), shapes.named_axis([""] * len(values) + [*named]) if named else Axis(len(sizes)))
    )


@on_data("round_design", "round_design([0.25; 0; 0.5; 0.25], 7)")
def round_design(weights: Constant, trials: int = setting(kind="whole", least=1, most=10**9)) -> Constant:
    """Whole counts that sum to `trials`, by Pukelsheim and Rieder's efficient rounding of the weights above 1e-4 of
    the largest."""
    shapes.require_vector(weights.shape, "round_design")
    given = weights.array.ravel()
    threshold = NEGLIGIBLE_WEIGHT * given.max(initial=0)
    if not threshold or given.min() < -threshold:
        raise CvxError("`round_design` needs nonnegative weights that are not all zero")
    used = given > threshold
    if trials < used.sum():
        raise CvxError(
            f"the design has {used.sum()} points, so it needs at least as many trials, not {trials}",
            help=f"`exact_design(..., {trials})` chooses so few from a matrix of candidate rows",
        )
    shares = given[used] / given[used].sum()
    counts = np.ceil(np.round((trials - len(shares) / 2) * shares, 9))
    while (excess := counts.sum() - trials) != 0:
        counts[np.argmax((counts - 1) / shares) if excess > 0 else np.argmin(counts / shares)] -= np.sign(excess)
    result = np.zeros(len(given))
    result[used] = counts
    return with_shape(result, weights.shape)


@on_data("exact_design", "exact_design([1, -1; 1, 0; 1, 1], 2)")
def exact_design(
    X: Constant,
    trials: int = setting(kind="whole", least=1, most=100_000),
    criterion: str = setting(default="D", kind="text", choices=("D", "A", "I")),
    seed: int = setting(default=0, kind="whole", least=0, below=2**32),
) -> Constant:
    """Whole counts n for the rows of X that sum to `trials`. With M = X'·diag(n)·X, "D" maximises det M, "A" minimises
    tr M⁻¹, and "I" the mean variance of the predictions at those rows. It is the best of several searches by exchange,
    which may miss the optimum."""
    rows, parameters = X.shape.dims
    if trials < parameters:
        raise CvxError(f"X has {parameters} columns, so a design needs at least as many trials, not {trials}")
    limits.ENTRIES.check(rows * min(rows, trials))
    scales = np.abs(X.array).max(axis=0, initial=1e-300)
    basis, sizes, turn = np.linalg.svd(X.array / scales, full_matrices=False)
    if not 0 < parameters <= rows or sizes[-1] <= _DEPENDENT * sizes[0]:
        hint = "leave out a column that others make up, as `encode` does with one level, or add candidates"
        raise CvxError("the columns of X are collinear, so no design can estimate all their coefficients", help=hint)
    to_parameters: Floats = turn.T / sizes / scales[:, None]
    weighing = {"D": None, "A": to_parameters / np.abs(to_parameters).max(), "I": np.eye(parameters)}[criterion]
    return with_shape(best_counts(basis, trials, weighing, seed), Shape(X.shape.rows))
