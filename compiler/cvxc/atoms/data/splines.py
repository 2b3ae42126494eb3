"""These functions of data give spline bases without a constant, which span the spaces of R's `bs` and `ns`."""

from __future__ import annotations

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import Floats
from cvxc.model import shapes
from cvxc.model.atom import Setting, setting
from cvxc.model.column_titles import titles_of
from cvxc.model.data_functions import on_data, with_shape
from cvxc.model.nodes.expression import Constant, constant
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.shapes import Axis, Shape

_CUBIC = 3


def _knots(df: Constant, train: Constant, least: int, function: str) -> Constant:
    """The ends of `train`, and between them a quantile for each column beyond the `least`."""
    if train.provenance.is_digest:
        return train
    rule = Setting(kind="whole", least=least, most=10_000)
    if not df.shape.is_scalar or not rule.accepts(count := df.array.item()):
        raise CvxError(f"`df` of `{function}` must be {rule.requirement()}")
    if not shapes.require_vector(train.shape, function).size:
        raise CvxError(f"`{function}` needs at least one training row")
    shares = np.linspace(0, 1, int(count) - least + 2)
    if not np.diff(knots := np.quantile(train.array, shares)).all():  # Ties would put two knots in one place.
        if len(values := np.unique(train.array)) <= count:
            raise CvxError(
                f"`{function}` needs more than {count:g} different values, not {len(values)}", help="lower `df`"
            )
        knots = np.quantile(values, shares)
    return constant(knots)


def _bspline_knots(df: Constant, train: Constant, degree: int) -> Constant:
    return _knots(df, train, degree, "bspline")


def _natural_knots(df: Constant, train: Constant) -> Constant:
    return _knots(df, train, 1, "natural_spline")


def _basis(points: Floats, knots: Floats, degree: int, derivative: int = 0) -> Floats:
    """All B-splines but the first, so that each column is zero at the left end."""
    from scipy.interpolate import BSpline

    count = len(knots) + degree - 1
    limits.ENTRIES.check(max(len(points), count) * count)
    basis: Floats = BSpline(np.pad(knots, degree, "edge"), np.eye(count)[:, 1:], degree)(points, derivative)
    return basis


def _named(columns: Floats, x: Constant, function: str) -> Constant:
    title, count = "" if x.shape.is_row else titles_of(x)[0], columns.shape[1]
    axis = shapes.named_axis([f"{function}({title})[{at + 1}]" for at in range(count)]) if title else Axis(count)
    return with_shape(columns, Shape(shapes.require_vector(x.shape, function), axis))


@on_data("bspline", "bspline([0; 1; 3; 4; 7], 4)", learn=_bspline_knots)
def bspline(
    x: Constant,
    df: Constant,
    train: Constant | None = None,
    degree: int = setting(default=_CUBIC, kind="whole", least=1, most=20),
) -> Constant:
    """`df` B-splines, with knots at the quantiles of `train`, or else of x. With coefficients that rise from zero,
    their sum rises."""
    shapes.require_vector(x.shape, "bspline")
    points, knots = x.array.ravel(), _bspline_knots(df, train or x, degree).array.ravel()
    result = _named(_basis(points, knots, degree), x, "bspline")
    if ((points < knots[0]) | (points > knots[-1])).any():
        ends = f"{knots[0]:g} to {knots[-1]:g}"
        result.provenance = Provenance(warning=f"`bspline` extrapolates beyond its training values, {ends}")
    return result


@on_data("natural_spline", "natural_spline([0; 1; 3; 4; 7], 2)", learn=_natural_knots)
def natural_spline(x: Constant, df: Constant, train: Constant | None = None) -> Constant:
    """`df` cubic splines that are straight beyond the ends of `train`, or else of x, with knots at its quantiles."""
    shapes.require_vector(x.shape, "natural_spline")
    points, knots = x.array.ravel(), _natural_knots(df, train or x).array.ravel()
    inside = points.clip(knots[0], knots[-1])
    columns = _basis(inside, knots, _CUBIC) + (points - inside)[:, None] * _basis(inside, knots, _CUBIC, 1)
    straight_at_the_ends = np.linalg.qr(_basis(knots[[0, -1]], knots, _CUBIC, 2).T, "complete")[0][:, 2:]
    return _named(columns @ straight_at_the_ends, x, "natural_spline")
