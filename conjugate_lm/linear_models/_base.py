"""What the estimators share: validation, and storing a fit."""

import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from conjugate_lm.base import Array, InputError, inputs
from conjugate_lm.solvers.reduction import Reduced, reduce_data

Data = NDArray[Any]
FLOATS = [np.float64, np.float32]
Method = TypeVar("Method", bound=Callable[..., Any])


def atomic(method: Method) -> Method:
    """Make a fitting method leave the estimator as it was if it fails or is interrupted.

    The method must replace attributes, and never change one in place.
    """

    @functools.wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = vars(self).copy()
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(Method, guarded)


class LinearModel(BaseEstimator):
    """An estimator whose fit ends in `coef_` and `intercept_`."""

    fit_intercept: bool
    coef_: Array
    intercept_: Any

    def _read(self, X: ArrayLike, y: ArrayLike, **options: Any) -> tuple[Data, Data]:
        """Validate training data. The solver's own pass finds any NaN in X."""
        inputs.choice("fit_intercept", self.fit_intercept, [True, False])
        options = {"dtype": FLOATS, "ensure_all_finite": False, "y_numeric": True} | options
        rows, target = validate_data(self, X, y, **options)
        if options.get("reset", True):
            self._target_is_matrix = np.asarray(y).ndim == 2
        return rows, _target(target, bool(options["y_numeric"]))

    def _reduce(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Reduced:
        X, y = self._read(X, y)
        return reduce_data(X, y, read_weights(sample_weight, len(y)), self.fit_intercept)

    def _read_new(self, X: ArrayLike, **options: Any) -> Data:
        check_is_fitted(self, "coef_")
        return validate_data(self, X, reset=False, dtype=FLOATS, **options)

    def _linear(self, X: ArrayLike, **options: Any) -> Array:
        return self._read_new(X, **options) @ self.coef_.T + self.intercept_

    def _store(self, data: Reduced, coef: Array) -> Self:
        """Keep slopes of shape (p,) or (p, targets), and the intercept that goes with them."""
        intercept = data.intercept(coef)
        self.coef_ = coef.T
        self.intercept_ = float(intercept[0]) if coef.ndim == 1 else intercept
        return self

    def _store_beta(self, beta: Array) -> Self:
        """Keep coefficients that have any intercept first."""
        self.coef_ = beta[int(self.fit_intercept) :].T.copy()
        intercept = beta[0] if self.fit_intercept else np.zeros_like(beta[0])
        self.intercept_ = float(intercept) if beta.ndim == 1 else intercept
        return self


class LinearRegressor(RegressorMixin, LinearModel):
    """A linear model that predicts numbers."""

    def predict(self, X: ArrayLike) -> Array:
        """Predict the mean response.

        Parameters
        ----------
        X : array_like of shape (m, p)

        Returns
        -------
        ndarray of shape (m,), or (m, targets)
        """
        return self._linear(X)


class PlainFit(LinearRegressor):
    """A regressor whose `fit` takes no more than rows and their counts. Subclasses write `_fit`."""

    @atomic
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the coefficients.

        Parameters
        ----------
        X : array_like of shape (n, p)
        y : array_like of shape (n,)
            The two ridges also take shape (n, targets).
        sample_weight : array_like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        raise NotImplementedError


class HasBeta(LinearModel):
    """A linear model that also shows its coefficients as numpy-ml does."""

    @property
    def beta(self) -> Array | None:
        """Coefficients of shape (M,) or (M, targets), any intercept first; None before a fit."""
        if not hasattr(self, "coef_"):
            return None
        beta = self.coef_.T
        beta = np.insert(beta, 0, self.intercept_, axis=0) if self.fit_intercept else beta
        return beta.reshape(len(beta), -1) if self._target_is_matrix else beta


def _target(y: Data, numeric: bool) -> Data:
    if not numeric:
        check_classification_targets(y)
        return y
    return inputs.finite_array("y", y)


def optional(name: str, value: float | None) -> float | None:
    """Validate a constant in the data's units, where None asks for one that follows them."""
    return None if value is None else inputs.number(name, value, 0)


def read_weights(
    values: ArrayLike | None, rows: int, name: str = "sample_weight", may_vanish: bool = False
) -> Array | None:
    """Validate weights, of which some must be positive unless there were earlier rows."""
    if values is None:
        return None
    weights = inputs.row_weights(name, values, rows)
    if not (may_vanish or weights.any()):
        raise InputError(f"{name} is zero for every row. Give some row a positive weight.")
    return weights


def weights_or_ones(values: ArrayLike | None, rows: int, name: str = "sample_weight") -> Array:
    """Validate weights, which default to 1."""
    weights = read_weights(values, rows, name)
    return np.ones(rows) if weights is None else weights


def reduce_arrays(X: ArrayLike, y: ArrayLike) -> Reduced:
    """Validate and reduce the arguments of a path function, which fits no intercept."""
    X, y = check_X_y(X, y, dtype=FLOATS, y_numeric=True)
    return reduce_data(np.asarray(X), _target(np.asarray(y), True), None, False)


def require_classes(classes: Data) -> None:
    """Raise unless there is something to tell apart."""
    if len(classes) < 2:
        raise InputError(
            f"y has only one class, {inputs.listing(classes)}. Give rows of at least two classes."
        )
