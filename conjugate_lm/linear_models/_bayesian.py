"""The two conjugate estimators: thin wrappers around the beliefs."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.base import Array, InputError, inputs
from conjugate_lm.beliefs import (
    Belief,
    NormalInverseGamma,
    NormalKnownVariance,
    SufficientStats,
    state_of,
)
from conjugate_lm.beliefs.belief import MAX_JOINT_ROWS, require_joint_size
from conjugate_lm.distributions import Frozen, scipy_classes
from conjugate_lm.linear_models._base import HasBeta, LinearRegressor, atomic, read_weights


class BeliefRegressor(LinearRegressor):
    """A regressor whose posterior is the belief `belief_`."""

    belief_: Any

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predict the mean response and, if asked, the sd of a new observation.

        Parameters
        ----------
        X : array_like of shape (m, p)
        return_std : bool, default False

        Returns
        -------
        mean : ndarray of shape (m,)
        std : ndarray of shape (m,)
            Only with `return_std`. It covers the noise and every coefficient, the intercept too.
        """
        X = self._read_new(X)
        self._remember(X)
        mean = X @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        state = state_of(self.belief_)
        noise = state.proper_noise("return_std")
        spread = state.gaussian.project(X, "X", self.fit_intercept)[1]
        return mean, scipy_classes.univariate(
            noise.df, mean, noise.scale * np.hypot(1, spread)
        ).std()

    def _remember(self, X: Array) -> None:
        """Note the rows of the latest prediction, if they will be needed."""


class ConjugateRegressor(BeliefRegressor):
    mu: Any
    V: Any

    @abstractmethod
    def _prior(self, mu: ArrayLike, V: ArrayLike) -> Belief:
        """Return the prior with these arrays."""

    @atomic
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Update the prior with some rows.

        Parameters
        ----------
        X : array_like of shape (n, p)
        y : array_like of shape (n,)
        sample_weight : array_like of shape (n,), optional
            How many times each row counts.
        weights : array_like of shape (n,), optional
            Precisions: row i has noise variance σ² / weights[i].

        Returns
        -------
        self
        """
        return self._learn(None, X, y, sample_weight, weights)

    @atomic
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Update the posterior so far, which equals one fit on all the rows.

        Parameters
        ----------
        X, y, sample_weight, weights
            As in `fit`.

        Returns
        -------
        self
        """
        return self._learn(getattr(self, "belief_", None), X, y, sample_weight, weights)

    @property
    def posterior_predictive(self) -> Frozen | None:
        """The joint frozen distribution of the m rows last given to `predict`; None before."""
        latest = getattr(self, "_latest", {})
        if latest and "joint" not in latest:
            require_joint_size(latest["count"])
            X = latest["X"]
            X = np.insert(X, 0, 1, axis=1) if self.fit_intercept else X
            latest["joint"] = self.belief_.joint_predictive(X)
        return latest.get("joint")

    def _remember(self, X: Array) -> None:
        self._latest.clear()
        self._latest.update(count=len(X), X=X.copy() if len(X) <= MAX_JOINT_ROWS else None)

    def _stated_prior(self, features: int) -> Belief:
        p = features + self.fit_intercept
        mu, V = inputs.finite_array("mu", self.mu), 1.0 if self.V is None else self.V
        for name, shape in ("mu", mu.shape), ("V", inputs.real_array("V", V).shape):
            if set(shape) - {p}:
                order = f"the intercept, then {features} slopes" if self.fit_intercept else "slopes"
                raise InputError(
                    f"{name} has shape {shape}, but there are {p} coefficients ({order}). "
                    "Give an entry for each, or one number for all."
                )
        return self._prior(np.full(p, mu) if mu.ndim == 0 else mu, V)

    def _learn(self, belief: Belief | None, X: Any, y: Any, counts: Any, weights: Any) -> Self:
        X, y = self._read(X, y, reset=belief is None)
        counts = read_weights(counts, len(y), may_vanish=belief is not None)
        weights = read_weights(weights, len(y), "weights", may_vanish=belief is not None)
        stats = SufficientStats.from_data(X, y, weights, counts, self.fit_intercept)
        posterior = (belief or self._stated_prior(X.shape[1])).absorb(stats)
        self._store_beta(posterior.mu)
        self.belief_ = posterior
        self._latest: dict[str, Any] = {}
        return self


def stated_prior(fitted: ConjugateRegressor) -> Belief:
    """Return the prior that a fitted estimator started from."""
    return fitted._stated_prior(fitted.n_features_in_)  # noqa: SLF001


class BayesianLinearRegressionUnknownVariance(ConjugateRegressor):
    """Linear regression with the prior b | σ² ~ N(mu, σ² V), σ² ~ InvGamma(alpha, beta).

    Parameters
    ----------
    alpha, beta : float, default 1 and 2
        Shape and scale of the prior on σ².
    mu : float or array_like of shape (M,), default 0
        Prior mean of all M coefficients, the intercept first.
    V : float, array_like of shape (M,) or (M, M), optional
        Their prior covariance divided by σ². The identity by default.
    fit_intercept : bool, default True

    Attributes
    ----------
    belief_ : NormalInverseGamma
        The posterior, over all M coefficients.
    coef_ : ndarray of shape (p,)
    intercept_ : float

    Examples
    --------
    >>> model = BayesianLinearRegressionUnknownVariance(alpha=2, beta=1)
    >>> model.fit([[0], [1], [2]], [1, 2, 4]).predict([[3]])
    array([4.6])
    """

    def __init__(
        self,
        alpha: float = 1,
        beta: float = 2,
        mu: ArrayLike = 0,
        V: ArrayLike | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.alpha, self.beta, self.mu, self.V = alpha, beta, mu, V
        self.fit_intercept = fit_intercept

    def _prior(self, mu: ArrayLike, V: ArrayLike) -> Belief:
        return NormalInverseGamma(mu, V, self.alpha, self.beta)

    @property
    def posterior(self) -> dict[str, Frozen] | None:
        """Frozen distributions "sigma**2", "b" and "b | sigma**2"; None before a fit.

        The last is taken at the posterior mean of σ², or at its mode where it has no mean.
        """
        if not hasattr(self, "belief_"):
            return None
        belief = self.belief_
        typical = belief.beta / (belief.alpha - 1 if belief.alpha > 1 else belief.alpha + 1)
        given = belief.coef_given(typical)
        return {"sigma**2": belief.sigma2, "b": belief.coef, "b | sigma**2": given}


class BayesianLinearRegressionKnownVariance(ConjugateRegressor, HasBeta):
    """Linear regression with known noise sd `sigma` and the prior b ~ N(mu, sigma² V).

    Parameters
    ----------
    mu : float or array_like of shape (M,), default 0
        Prior mean of all M coefficients, the intercept first.
    sigma : float, default 1
    V : float, array_like of shape (M,) or (M, M), optional
        Their prior covariance divided by sigma². The identity by default.
    fit_intercept : bool, default True

    Attributes
    ----------
    belief_ : NormalKnownVariance
        The posterior, over all M coefficients.
    coef_ : ndarray of shape (p,)
    intercept_ : float

    Examples
    --------
    >>> model = BayesianLinearRegressionKnownVariance(sigma=2).fit([[0], [1], [2]], [1, 2, 4])
    >>> model.predict([[3]], return_std=True)
    (array([4.6]), array([3.2249...]))
    """

    def __init__(
        self,
        mu: ArrayLike = 0,
        sigma: float = 1,
        V: ArrayLike | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.mu, self.sigma, self.V, self.fit_intercept = mu, sigma, V, fit_intercept

    def _prior(self, mu: ArrayLike, V: ArrayLike) -> Belief:
        return NormalKnownVariance(mu, V, self.sigma)

    @property
    def posterior(self) -> dict[str, Frozen] | None:
        """The frozen distribution "b" of all M coefficients; None before a fit."""
        return {"b": self.belief_.coef} if hasattr(self, "belief_") else None
