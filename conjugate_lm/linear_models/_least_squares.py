"""Least squares and ridge."""

import functools
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.base import Array, InputError, inputs
from conjugate_lm.linalg import Factor
from conjugate_lm.linalg.scan import scan
from conjugate_lm.linear_models._base import (
    HasBeta,
    LinearRegressor,
    PlainFit,
    atomic,
    read_weights,
)
from conjugate_lm.solvers.least_squares import least_squares, ridge
from conjugate_lm.solvers.reduction import Reduced, reduce_data, reduce_factor, total_weight


class _ManyTargets(LinearRegressor, HasBeta):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class LinearRegression(_ManyTargets):
    """Weighted least squares: minimise Σ wᵢ (yᵢ − b₀ − xᵢ·b)².

    With dependent columns the slopes are the shortest that fit.

    Parameters
    ----------
    fit_intercept : bool, default True

    Attributes
    ----------
    coef_ : ndarray of shape (p,) or (targets, p)
    intercept_ : float or ndarray of shape (targets,)
    rank_ : int
        Number of independent columns, the intercept not counted.

    Examples
    --------
    >>> LinearRegression().fit([[0, 0], [1, 1], [2, 2]], [0, 1, 2]).coef_
    array([0.5, 0.5])
    """

    def __init__(self, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    @atomic
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit from scratch.

        Parameters
        ----------
        X : array_like of shape (n, p)
        y : array_like of shape (n,) or (n, targets)
        weights, sample_weight : array_like of shape (n,), optional
            Precisions and counts. For least squares they act alike, and multiply.

        Returns
        -------
        self
        """
        return self._learn(None, X, y, weights, sample_weight)

    @atomic
    def update(
        self,
        X: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows. The result equals one fit on all of them, from any start.

        Parameters
        ----------
        X, y, weights, sample_weight
            As in `fit`. A vector X of shape (p,) is one row.

        Returns
        -------
        self
        """
        features = getattr(self, "n_features_in_", 0)
        if np.ndim(X) == 1 and (np.size(y) == 1 or np.size(X) == features):
            X = X.to_frame().T if hasattr(X, "to_frame") else np.reshape(X, (1, -1))
            y = np.reshape(y, (1, -1) if np.size(y) > 1 else 1)
        return self._learn(getattr(self, "_factor", None), X, y, weights, sample_weight)

    def _learn(self, earlier: Factor | None, X: Any, y: Any, weights: Any, counts: Any) -> Self:
        X, y = self._read(X, y, multi_output=True, reset=earlier is None)
        read = functools.partial(read_weights, rows=len(y), may_vanish=earlier is not None)
        weights, counts = read(weights, name="weights"), read(counts)
        if counts is not None:
            weights = counts if weights is None else read(weights * counts)
        factor = scan(X, y.reshape(len(y), -1), weights, self.fit_intercept)
        weight, vector = total_weight(weights, len(y)), y.ndim == 1
        if earlier is not None:
            if len(factor.shift) != len(earlier.shift):
                raise InputError(
                    f"y has shape {y.shape}, but the model has {np.size(self.intercept_)} targets. "
                    "Give the same targets, with the same fit_intercept, or call fit."
                )
            factor = earlier.merge(factor)
            weight += self._weight
            vector = self.coef_.ndim == 1
        data = reduce_factor(factor, X.shape[1], weight, self.fit_intercept)
        coef, self.rank_ = least_squares(data.A, data.B, data.norms)
        self._factor = factor
        self._weight: float = weight
        return self._store(data, coef[:, 0] if vector else coef)


class _Ridge(PlainFit, _ManyTargets):
    _penalises_intercept: bool

    def __init__(self, alpha: float = 1.0, fit_intercept: bool = True) -> None:
        self.alpha, self.fit_intercept = alpha, fit_intercept

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        X, y = self._read(X, y, multi_output=True)
        weights = read_weights(sample_weight, len(y))
        shape = (-1, *y.shape[1:])
        if self._penalises_intercept:
            factor = scan(X, y.reshape(len(y), -1), weights, self.fit_intercept)
            data = reduce_factor(factor, self.fit_intercept + X.shape[1], len(y), False)
            return self._store_beta(self._solve(data).reshape(shape))
        data = reduce_data(X, y, weights, self.fit_intercept)
        return self._store(data, self._solve(data).reshape(shape))

    def _solve(self, data: Reduced) -> Array:
        if alpha := inputs.number("alpha", self.alpha, 0):
            return ridge(data.A, data.B, alpha).coef
        return least_squares(data.A, data.B, data.norms).coef


class Ridge(_Ridge):
    """Minimise ‖y − b₀ − X b‖² + alpha ‖b‖², with the intercept free.

    Parameters
    ----------
    alpha : float, default 1
    fit_intercept : bool, default True

    Attributes
    ----------
    coef_ : ndarray of shape (p,) or (targets, p)
    intercept_ : float or ndarray of shape (targets,)

    Examples
    --------
    >>> Ridge(alpha=0.5).fit([[0, 0], [0, 0], [1, 1]], [0, 0.1, 1]).coef_
    array([0.34545455, 0.34545455])
    """

    _penalises_intercept = False


class RidgeRegression(_Ridge):
    """Ridge with the intercept penalised too: the posterior mean under b ~ N(0, σ² / alpha).

    Parameters
    ----------
    alpha : float, default 1
    fit_intercept : bool, default True

    Attributes
    ----------
    coef_ : ndarray of shape (p,) or (targets, p)
    intercept_ : float or ndarray of shape (targets,)

    Examples
    --------
    >>> RidgeRegression().fit([[0], [1], [2]], [1, 2, 4]).beta
    array([0.8       , 1.26666667])
    """

    _penalises_intercept = True
