"""Generalised linear models, and logistic regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score

from conjugate_lm.base import Array, InputError, inputs, warn
from conjugate_lm.linear_models._base import Data, HasBeta, atomic, require_classes, weights_or_ones
from conjugate_lm.linear_models._warnings import note_convergence
from conjugate_lm.solvers.families import FAMILIES
from conjugate_lm.solvers.gradient_descent import gradient_descent
from conjugate_lm.solvers.irls import GLMFit, Objective, irls

_MOST_NEWTON_STEPS = 1000
_STALLED = 0.01


class _Likelihood(HasBeta):
    def _keep(self, fit: GLMFit) -> Self:
        self.standard_errors_, self.n_iter_ = fit.standard_errors, fit.iterations
        self.converged_ = fit.converged and not fit.separated
        if fit.separated:
            warn(
                "The data show separation: some combination of columns predicts some rows "
                "perfectly, so no finite maximum exists and the coefficients are arbitrary. Drop "
                "that column, or use a penalty such as LogisticRegression(gamma=1).",
                ConvergenceWarning,
            )
        else:
            note_convergence(fit.converged, type(self).__name__, "Raise max_iter.")
        return self._store_beta(fit.beta)


class GeneralizedLinearModel(RegressorMixin, _Likelihood):
    """Maximum likelihood for link(E[y]) = b₀ + x·b + offset, by IRLS.

    Parameters
    ----------
    link : {"identity", "logit", "log"}
        For normal, Bernoulli or binomial, and Poisson targets.
    fit_intercept : bool, default True
    tol : float, default 1e-5
        Stop once no row's linear predictor changes by more.
    max_iter : int, default 100

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
    intercept_ : float
    standard_errors_ : ndarray of shape (M,) or None
        In the order of `beta`. None with dependent columns or without convergence.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> model = GeneralizedLinearModel("log").fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> np.exp(model.beta).round(6)
    array([2., 3.])
    """

    def __init__(
        self, link: str, fit_intercept: bool = True, tol: float = 1e-5, max_iter: int = 100
    ) -> None:
        self.link, self.fit_intercept, self.tol, self.max_iter = link, fit_intercept, tol, max_iter

    @atomic
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        offset: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the coefficients.

        Parameters
        ----------
        X : array_like of shape (n, p)
        y : array_like of shape (n,)
        offset : array_like of shape (n,), optional
            Added to the linear predictor, such as the log of an exposure.
        trials : array_like of shape (n,), optional
            For the logit link: y then counts successes out of these.
        sample_weight : array_like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        inputs.choice("link", self.link, FAMILIES)
        X, y = self._read(X, y)
        self._require_range(y, trials)
        family = FAMILIES[self.link]
        trials = self._trials(trials, len(y))
        counts = weights_or_ones(sample_weight, len(y))
        # A binomial row is its share of successes, counted once for each trial.
        weights = weights_or_ones(counts * trials, len(y), "trials")
        y = y / np.where(trials > 0, trials, 1)
        if self.link == "logit" and y[weights > 0].mean() in (0, 1):
            require_classes(np.unique(y[weights > 0]))
        objective = Objective(X, y, weights, _offset(offset, len(y)), family, self.fit_intercept)
        tol, max_iter = inputs.number("tol", self.tol, 0), inputs.count("max_iter", self.max_iter)
        return self._keep(irls(objective, tol, max_iter))

    def predict(
        self, X: ArrayLike, offset: ArrayLike | None = None, trials: ArrayLike | None = None
    ) -> Array:
        """Predict the mean: for the logit link a probability or, with `trials`, a count.

        Parameters
        ----------
        X : array_like of shape (m, p)
        offset, trials : array_like of shape (m,), optional

        Returns
        -------
        ndarray of shape (m,)
        """
        eta = self._linear(X)
        mean = FAMILIES[self.link].mean(eta + _offset(offset, len(eta)))
        return mean * self._trials(trials, len(eta))

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        trials: ArrayLike | None = None,
    ) -> float:
        """Return the R² of `predict`. The arguments are those of `fit`."""
        predicted = self.predict(X, offset, trials)
        self._require_range(inputs.response(y, len(predicted))[:, 0], trials)
        return r2_score(y, predicted, sample_weight=sample_weight)

    def _require_range(self, y: Array, trials: ArrayLike | None) -> None:
        most = self._trials(trials, len(y))
        outside = (y < FAMILIES[self.link].bounds[0]) | ((y > most) & (self.link == "logit"))
        if outside.any():
            row = int(outside.argmax())
            wanted = "at least 0" if self.link == "log" else f"between 0 and {most[row]:g}"
            raise InputError(
                f"y is {y[row]:g} at row {row}, but the {self.link} link needs it {wanted}. "
                "Check the link; for counts of successes, give trials=."
            )

    def _trials(self, trials: ArrayLike | None, rows: int) -> Array:
        if trials is not None and self.link != "logit":
            raise InputError(
                f"trials needs link='logit', not {self.link!r}. For exposure use offset."
            )
        return weights_or_ones(trials, rows, "trials")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.link != "identity"
        return tags


def _offset(offset: ArrayLike | None, rows: int) -> Array:
    values = inputs.finite_array("offset", 0.0 if offset is None else offset)
    if values.shape not in ((), (rows,)):
        raise InputError(
            f"offset has shape {values.shape}, but X has {rows} rows. Give one per row."
        )
    return np.full(rows, values)


class LogisticRegression(ClassifierMixin, _Likelihood):
    """Two-class logistic regression: minimise (negative log likelihood + penalty) / n.

    The penalty is gamma ‖beta‖² / 2 or gamma ‖beta‖₁, and covers the intercept. As in numpy-ml,
    `predict` gives probabilities; `classify` always gives labels.

    Parameters
    ----------
    penalty : {"l2", "l1"}
    gamma : float, default 0
    fit_intercept : bool, default True
    solver : {"newton", "gd"}
        IRLS, or plain gradient descent.
    predict_labels : bool, optional
        Whether `predict` gives labels. By default only a clone's does: scikit-learn's searches,
        cross-validation and meta-estimators work on clones, and expect labels.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    coef_ : ndarray of shape (p,)
    intercept_ : float
    standard_errors_ : ndarray of shape (M,) or None
        In the order of `beta`, for a converged Newton fit with no penalty and independent columns.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> model = LogisticRegression().fit([[0], [0], [1], [1], [1]], ["a", "b", "a", "b", "b"])
    >>> model.predict([[1]]).round(4), model.classify([[1]]).tolist()
    (array([0.6667]), ['b'])
    """

    _is_clone = False

    def __init__(
        self,
        penalty: str = "l2",
        gamma: float = 0,
        fit_intercept: bool = True,
        solver: str = "newton",
        *,
        predict_labels: bool | None = None,
    ) -> None:
        self.penalty = penalty
        self.gamma = gamma
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.predict_labels = predict_labels

    @atomic
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        lr: float = 0.01,
        tol: float = 1e-7,
        max_iter: float = 1e7,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the coefficients.

        Parameters
        ----------
        X : array_like of shape (n, p)
        y : array_like of shape (n,)
            Any two labels.
        lr : float, default 0.01
            Step size of gradient descent.
        tol : float, default 1e-7
            Newton stops once no row's log odds change by more; descent once the objective does not.
        max_iter : float, default 1e7
            Most steps. Newton takes 1,000 at most.
        sample_weight : array_like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        inputs.choice("penalty", self.penalty, ["l1", "l2"])
        inputs.choice("solver", self.solver, ["newton", "gd"])
        inputs.choice("predict_labels", self.predict_labels, [None, True, False])
        tol, steps = inputs.number("tol", tol, 0), inputs.count("max_iter", max_iter)
        lr, gamma = inputs.positive("lr", lr), inputs.number("gamma", self.gamma, 0)
        X, y = self._read(X, y, y_numeric=False)
        weights = weights_or_ones(sample_weight, len(y))
        classes = np.unique(y[weights > 0])
        require_classes(classes)
        if len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(classes)} classes: "
                "wrap this in OneVsRestClassifier, or use SGDClassifier or GaussianNBClassifier."
            )
        l1, l2 = (gamma, 0.0) if self.penalty == "l1" else (0.0, gamma)
        second, offset = (y == classes[1]).astype(float), np.zeros(len(y))
        objective = Objective(
            X, second, weights, offset, FAMILIES["logit"], self.fit_intercept, l1, l2
        )
        if self.solver == "newton":
            self._keep(irls(objective, tol, min(steps, _MOST_NEWTON_STEPS)))
        else:
            self._keep_descent(objective, gradient_descent(objective, lr, tol, steps))
        self.classes_ = classes
        return self

    def _keep_descent(self, objective: Objective, descent: GLMFit) -> None:
        # Small steps stall far from the optimum, and hide separation. Newton's method shows both.
        newton = irls(objective, 1e-7, 100)
        self._keep(descent._replace(separated=newton.separated))
        reached, best = (objective.at(f.beta, objective.linear(f.beta)) for f in (descent, newton))
        if self.converged_ and reached.value - best.value > _STALLED * objective.weights.sum():
            self.converged_ = False
            message = "Gradient descent stalled. Raise lr, lower tol, or use solver='newton'."
            warn(message, ConvergenceWarning)

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the log odds of ``classes_[1]``, of shape (m,), for X of shape (m, p)."""
        return self._linear(X)

    def predict(self, X: ArrayLike) -> Data:
        """Return the probability of ``classes_[1]`` or the label: see `predict_labels`.

        X has shape (m, p), and the result (m,).
        """
        labels = self._is_clone if self.predict_labels is None else self.predict_labels
        return self.classify(X) if labels else special.expit(self._linear(X))

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return both classes' probabilities, of shape (m, 2), for X of shape (m, p)."""
        return special.expit(np.outer(self._linear(X), [-1, 1]))

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return the logs of `predict_proba`, of shape (m, 2), for X of shape (m, p)."""
        return special.log_expit(np.outer(self._linear(X), [-1, 1]))

    def classify(self, X: ArrayLike) -> Data:
        """Return the more probable label, of shape (m,), for X of shape (m, p)."""
        second = self._linear(X) > 0
        return self.classes_[second.astype(int)]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of `classify` on X of shape (m, p) and y of shape (m,)."""
        return accuracy_score(y, self.classify(X), sample_weight=sample_weight)

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        twin._is_clone = True  # noqa: SLF001
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
