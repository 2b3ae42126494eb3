"""These functions of data build numerical features and kernels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

import numpy as np

from cvxc.atoms.data.numeric import seed_setting, sigmoid
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, listing
from cvxc.linalg.arrays import EPSILON, Floats, as_dense
from cvxc.model import definite, shapes
from cvxc.model.atom import setting
from cvxc.model.column_titles import titles_of
from cvxc.model.data_functions import on_data, with_shape
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.gather import Rearrangement
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.nodes.text import Level
from cvxc.model.shapes import Axis, Shape, distinct


def _same_columns(new: Constant, train: Constant, function: str) -> Axis:
    if new.shape.cols.size != train.shape.cols.size:
        sizes = f"{new.shape.cols.size} and {train.shape.cols.size}"
        raise CvxError(f"`{function}` needs the same columns on both sides, but they have {sizes}")
    return shapes.meet(new.shape.cols, train.shape.cols)


def _comes_from(x: Expr, function: str) -> bool:
    while isinstance(x, Constant) and isinstance(x.derivation, Rearrangement) and len(x.derivation.args) == 1:
        x = x.derivation.args[0]
    return isinstance(x, Constant) and x.provenance.function == function


def _moments(train: Constant, **unused: int) -> Constant:
    """The rows are the means, the deviations with the count for their divisor, and the count."""
    if train.provenance.is_digest:
        return train
    if _comes_from(train, "standardize"):
        raise CvxError(
            "`train` is already standardised, so the new rows would keep their raw units",
            help="pass the raw training rows",
        )
    return _raw_moments(train)


def _raw_moments(train: Constant) -> Constant:
    if not len(rows := train.array):
        raise CvxError("`standardize` needs training rows")
    moments = np.array([rows.mean(axis=0), rows.std(axis=0), np.full(rows.shape[1], len(rows))])
    return with_shape(moments, Shape(Axis(3), train.shape.cols))


@on_data("standardize", "standardize([1, 10; 2, 30; 6, 20])", "standardize([3; 5], [0; 2])", learn=_moments)
def standardize(
    X: Constant, train: Constant | None = None, ddof: int = setting(default=0, kind="whole", least=0, by_name_only=True)
) -> Constant:
    """Each column less its mean, over its standard deviation; both are those of `train`, if it is given."""
    columns = _same_columns(X, train or X, "standardize")
    mean, deviation, count = (_moments(train) if train else _raw_moments(X)).array
    if (count <= ddof).any():
        raise CvxError(f"`standardize` needs more than {ddof} training rows")
    deviation = deviation * np.sqrt(count / (count - ddof))
    flat = deviation <= 10 * EPSILON * np.abs(mean)  # A constant column deviates by the rounding of its mean.
    result = with_shape((X.array - mean) / np.where(flat, np.inf, deviation) + 0.0, Shape(X.shape.rows, columns))
    if flat.any():
        labels = listing(map(columns.label, np.flatnonzero(flat).tolist()))
        result.provenance = Provenance(warning=f"`standardize` made the constant column {labels} zero")
    return result


@on_data("poly_features", "poly_features([1, 2; 3, 4], 2)")
def poly_features(X: Constant, degree: int = setting(kind="whole", least=0, most=1000)) -> Constant:
    """All products of the columns up to a degree, ordered by degree, with the constant first."""
    count, axis = X.shape.cols.size, X.shape.cols
    # Each product is a Python tuple, which costs about as much as a hundred entries even if there are few rows.
    limits.ENTRIES.check(math.comb(count + degree, degree) * max(100, X.shape.rows.size))
    products = [one for k in range(degree + 1) for one in itertools.combinations_with_replacement(range(count), k)]
    features = np.column_stack([X.array[:, product].prod(axis=1) for product in products])
    if axis.names is None:
        return with_shape(features, Shape(X.shape.rows, Axis(len(products))))

    def monomials(factors: Iterable[str]) -> list[str]:
        names = [name or str(at) for at, name in enumerate(factors, 1)]
        powers = [[(names[column], product.count(column)) for column in sorted(set(product))] for product in products]
        return ["*".join(f"{name}^{k}" if k > 1 else name for name, k in one) or "1" for one in powers]

    columns = shapes.named_axis(monomials(axis.names), distinct(monomials(titles_of(X, Level.ATOMIC))))
    return with_shape(features, Shape(X.shape.rows, columns))


@on_data("random_features", 'random_features([1, 2; 3, 4], 3, "cos", 0)')
def random_features(
    X: Constant,
    count: int = setting(kind="whole", least=1),
    kind: str = setting(kind="text", choices=("cos", "sigmoid", "square")),
    seed: int = seed_setting(),
) -> Constant:
    """cos(u'x), 1/(1 + exp(u'x)) or (u'x)² of each row x, for each column u of `randn(cols(X), count, seed)`."""
    limits.ENTRIES.check(max(X.shape.dims) * count)
    scores = X.array @ np.random.RandomState(seed).randn(X.shape.cols.size, count)
    if kind == "cos":
        features = np.cos(scores)
    elif kind == "sigmoid":
        features = sigmoid(-scores)
    else:
        features = scores**2
    return with_shape(features, Shape(X.shape.rows, Axis(count)))


def _products(A: Constant, B: Constant, function: str) -> Floats:
    _same_columns(A, B, function)
    limits.ENTRIES.check(A.shape.rows.size * B.shape.rows.size)
    return as_dense(A.matrix @ B.matrix.T)


def _kernel(values: Floats, A: Constant, B: Constant, positive: bool = True) -> Constant:
    result = with_shape(values, Shape(A.shape.rows, B.shape.rows))
    is_gram = positive and (A is B or (A.shape.dims == B.shape.dims and np.array_equal(A.array, B.array)))
    result.provenance = Provenance(is_semidefinite=is_gram)
    return result


@on_data("linear_kernel", "linear_kernel([1, 2; 3, 4], [0, 1; 1, 1; 2, 0])")
def linear_kernel(A: Constant, B: Constant) -> Constant:
    """a'b, for each row a of A and each row b of B."""
    return _kernel(_products(A, B, "linear_kernel"), A, B)


@on_data("poly_kernel", "poly_kernel([1, 2; 3, 4], [0, 1; 1, 1], 2)")
def poly_kernel(
    A: Constant, B: Constant, degree: int = setting(kind="whole", least=1), offset: float = setting(default=1.0)
) -> Constant:
    """(a'b + offset)^degree: products of up to that degree, or of exactly that degree with offset=0."""
    return _kernel((_products(A, B, "poly_kernel") + offset) ** degree, A, B, positive=offset >= 0)


@on_data("gaussian_kernel", "gaussian_kernel([1, 2; 3, 4], [0, 1; 1, 1], 1.5)")
def gaussian_kernel(A: Constant, B: Constant, sigma: float = setting(above=0)) -> Constant:
    """exp(−‖a − b‖²/2σ²)."""
    from scipy.spatial.distance import cdist

    _same_columns(A, B, "gaussian_kernel")
    limits.ENTRIES.check(A.shape.rows.size * B.shape.rows.size)
    values = cdist(A.array, B.array, "sqeuclidean")
    values *= -0.5 / sigma / sigma
    return _kernel(np.exp(values, out=values), A, B)


@on_data("sigmoid_kernel", "sigmoid_kernel([1, 2; 3, 4], [0, 1; 1, 1], 0.5, 1)")
def sigmoid_kernel(A: Constant, B: Constant, gamma: float = setting(), r: float = setting()) -> Constant:
    """tanh(γ·a'b + r). It is often not positive semidefinite."""
    return _kernel(np.tanh(gamma * _products(A, B, "sigmoid_kernel") + r), A, B, positive=False)


def _column_means(train: Constant) -> Constant:
    if train.provenance.is_digest:
        return train
    if not shapes.require_square(train.shape, "center_kernel").size:
        raise CvxError("`center_kernel` needs at least one training row")
    return with_shape(train.array.mean(axis=0), train.shape.aggregate(1))


@on_data("center_kernel", "center_kernel([2, 1; 1, 3])", "center_kernel([1, 4], [2, 1; 1, 3])", learn=_column_means)
def center_kernel(K: Constant, train: Constant | None = None) -> Constant:
    """The kernel of centred features. With `train`, K is between new rows and the training rows of that kernel."""
    if train is not None and _comes_from(train, "center_kernel"):
        raise CvxError("`train` is already centred, so the new rows would not be", help="pass the raw training kernel")
    _same_columns(K, train or K, "center_kernel")
    centred = K.array - _column_means(train or K).array
    centred -= centred.mean(axis=1, keepdims=True)
    is_semidefinite = train is None and definite.evidently_semidefinite(K)
    result = with_shape((centred + centred.T) / 2 if is_semidefinite else centred, K.shape)
    result.provenance = Provenance(is_semidefinite=is_semidefinite)
    return result
