"""Any model is a scikit-learn estimator: it is fitted with `X` and `y`, and predicts by its outputs in `X_test`."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial, update_wrapper
from typing import Any, Self

import numpy as np

from cvxc.api.fit import Fit
from cvxc.base.diagnostics import CvxError, error_from
from cvxc.base.extras import require_extra
from cvxc.data.frames import is_frame
from cvxc.linalg.arrays import Cells, Floats
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.inputs import Inputs, SourceLike, read_data, read_source
from cvxc.pipeline.solve import Options, solve_compiled
from cvxc.results.fit import FitResult
from cvxc.results.solve_result import SolveResult
from cvxc.syntax import tree
from cvxc.syntax.parse import parse

with require_extra("sklearn", "`cvxc.sklearn`"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_array, check_consistent_length, column_or_1d
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["ConvexClassifier", "ConvexRegressor"]
_OF_DATA, _WEIGHTS = "data__", "sample_weight"


def _takes_weights(estimator: _ConvexEstimator) -> bool:
    nodes = (node for statement in parse(read_source(estimator.source)) for node in statement.descendants())
    return any(isinstance(node, tree.Name) and node.name == _WEIGHTS for node in nodes)


def _checked_weights(given: Any, y: Cells) -> Floats:
    weights: Floats = check_array(given, ensure_2d=False, dtype=float, input_name=_WEIGHTS)
    if weights.shape != (len(y),) or (weights < 0).any() or not weights.any():
        raise ValueError(f"{_WEIGHTS} needs a nonnegative number for each row, and the weights cannot all be zero")
    return weights


class _Fitting:
    """scikit-learn reads from the signature of `fit` whether weights are taken, and here that depends on the model."""

    def __init__(self, fit: Callable[..., Any]) -> None:
        self._fit = fit

    def __get__(self, estimator: _ConvexEstimator | None, owner: type) -> Callable[..., Any]:
        if estimator is None:
            return self._fit
        fit: Any = update_wrapper(partial(self._fit, estimator), self._fit)
        _, *parameters = inspect.signature(self._fit).parameters.values()
        with suppress(CvxError, TypeError):  # `fit` itself will report a bad model.
            parameters = parameters if _takes_weights(estimator) else parameters[:-1]
        fit.__signature__ = inspect.Signature(parameters)
        return fit  # type: ignore[no-any-return]


class _ConvexEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(self, source: SourceLike, data: Mapping[str, Any] | None = None) -> None:
        self.source, self.data = source, data

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        of_data = (
            {_OF_DATA + name: value for name, value in (self.data or {}).items()}
            if deep and isinstance(self.data, Mapping)
            else {}
        )
        return {**super().get_params(deep), **of_data}

    def set_params(self, **params: Any) -> Self:
        """`data__lambda` sets the model's `lambda`."""
        super().set_params(**{key: value for key, value in params.items() if not key.startswith(_OF_DATA)})
        if changes := {key.removeprefix(_OF_DATA): value for key, value in params.items() if key.startswith(_OF_DATA)}:
            self.data = {**(self.data or {}), **changes}
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _features(self, X: Any, *, reset: bool) -> Any:
        """A frame goes to the model as it is, with its names, its text and its gaps."""
        return validate_data(self, X, reset=reset, accept_sparse="csr", skip_check_array=is_frame(X))

    def _targets(self, X: Any, y: Any, dtype: str | None) -> Cells:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        targets: Cells = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
        check_consistent_length(X, targets)
        return targets

    def _fit(self, X: Any, y: Cells, sample_weight: Any) -> Self:
        if taken := sorted({"X", "y", "X_test"} & set(self.data or ())):
            raise CvxError(f"`data` cannot hold `{taken[0]}`, which the estimator supplies")
        weights = {}
        if sample_weight is not None or (_takes_weights(self) and _WEIGHTS not in (self.data or ())):
            if not _takes_weights(self):
                raise ValueError(f"the model does not use {_WEIGHTS}; multiply each row's loss by it")
            weights[_WEIGHTS] = np.ones(len(y)) if sample_weight is None else _checked_weights(sample_weight, y)
        data = read_data({**(self.data or {}), "X": X, "y": y, **weights})
        data["X_test"] = data["X"].take_rows(
            np.arange(min(y[0].size + 1, len(y)))
        )  # These show the errors in the outputs now.
        compiled = Compiled(Inputs(read_source(self.source), data))
        if "prediction" not in compiled.checked.outputs or "X_test" not in compiled.checked.sources("prediction"):
            raise CvxError("the model has no output `prediction` in `X_test`", help="add `output prediction = ...`")
        compiled.require_used(data)
        result = SolveResult(compiled, *solve_compiled(compiled, Options()))
        fit = FitResult.of(result)
        if failure := result.skipped_outputs.get("prediction"):
            raise error_from(failure)
        rows, found = data["X_test"].values.shape[0], np.atleast_1d(fit.results["prediction"].values)
        if len(found) != rows and found.shape != (1, rows):
            raise CvxError(
                "`prediction` needs a row for each row of `X_test`", help="transpose it, if they are its columns"
            )
        if result.status != "optimal":
            warnings.warn(result.explanation, ConvergenceWarning, stacklevel=3)
        for text in result.warnings:
            warnings.warn(text, stacklevel=3)
        kept = {name: one for name, one in fit.results.items() if "X_test" not in compiled.checked.sources(name)}
        self.fit_ = Fit(replace(fit, results=kept))
        return self

    def _output(self, name: str, X: Any) -> Floats:
        check_is_fitted(self)
        X = self._features(X, reset=False)
        found = np.atleast_1d(self.fit_.predict({"X_test": X})[name]).astype(float)
        if len(found) != X.shape[0] and found.shape != (1, X.shape[0]):
            raise CvxError(
                f"`{name}` needs a row for each of the {X.shape[0]:,} rows of `X_test`, but has {len(found):,}"
            )
        return found.reshape(X.shape[0], -1)


class ConvexRegressor(RegressorMixin, _ConvexEstimator):  # type: ignore[misc]
    """`source` is a model's text or file, and `data` its other names. After `fit`, `fit_` is as `cvxc.load` gives."""

    @_Fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = self._features(X, reset=True)
        y = self._targets(X, y, "numeric")
        return self._fit(X, column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y, sample_weight)

    def predict(self, X: Any) -> Floats:
        found = self._output("prediction", X)
        return found[:, 0] if found.shape[1] == 1 else found


def _has_probability(estimator: ConvexClassifier) -> bool:
    statements = parse(read_source(estimator.source))
    return any(isinstance(one, tree.Output) and one.name == "probability" for one in statements)


class ConvexClassifier(ClassifierMixin, _ConvexEstimator):  # type: ignore[misc]
    """As `ConvexRegressor`. `y` is ±1 for two classes and else has a column for each, and `prediction` is a score."""

    @_Fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = self._features(X, reset=True)
        labels = column_or_1d(self._targets(X, y, None), warn=True)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if (count := len(self.classes_)) < 2:
            raise ValueError("a classifier needs at least two classes, but the data has only one class")
        return self._fit(X, 2.0 * codes - 1 if count == 2 else np.eye(count)[codes], sample_weight)

    def decision_function(self, X: Any) -> Floats:
        scores = self._by_class("prediction", X)
        return scores if scores.shape[1] > 2 else scores[:, -1] - scores[:, :-1].sum(axis=1)

    def predict(self, X: Any) -> Cells:
        scores = self.decision_function(X)
        labels: Cells = self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]
        return labels

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        chances = self._by_class("probability", X)
        return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances

    def _by_class(self, name: str, X: Any) -> Floats:
        found, count = self._output(name, X), len(self.classes_)
        if found.shape[1] != count and (found.shape[1], count) != (1, 2):
            raise CvxError(f"`{name}` needs a column for each of the {count} classes, but has {found.shape[1]}")
        return found
