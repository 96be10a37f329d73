"""Gaussian naive Bayes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from conjugate_lm.base import Array, InputError
from conjugate_lm.linear_models._base import (
    Data,
    atomic,
    optional,
    require_classes,
    weights_or_ones,
)


class GaussianNBClassifier(ClassifierMixin, BaseEstimator):
    """Classify with features that are independent normals within each of K classes.

    Parameters
    ----------
    eps : float, optional
        Added to every variance, in the data's units. By default each column gets 1e-6 of its
        smallest variance within a class or, if it varies within none, of that between them.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)

    Examples
    --------
    >>> model = GaussianNBClassifier().fit([[0], [1], [5], [6]], ["a", "a", "b", "b"])
    >>> model.predict([[2], [4]]).tolist()
    ['a', 'b']
    """

    def __init__(self, eps: float | None = None) -> None:
        self.eps = eps

    @property
    def hyperparameters(self) -> dict[str, float | None]:
        """The constructor's arguments."""
        return {"eps": self.eps}

    @property
    def labels(self) -> Data | None:
        """The classes, of shape (K,); None before a fit."""
        return getattr(self, "classes_", None)

    @property
    def parameters(self) -> dict[str, Any]:
        """Means "mean" (K, p), variances "sigma" (K, p) and "prior" (K,); None before a fit."""
        if not hasattr(self, "classes_"):
            return dict.fromkeys(["mean", "sigma", "prior"])
        variances = self._variances.copy()
        prior = self._counts / self._counts.sum()
        return {"mean": self._means.copy(), "sigma": variances, "prior": prior}

    @atomic
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate each class's means and variances by maximum likelihood.

        Parameters
        ----------
        X : array_like of shape (n, p)
        y : array_like of shape (n,)
            Any labels.
        sample_weight : array_like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        X, y = self._read(X, y, reset=True)
        classes = np.unique(y)
        require_classes(classes)
        return self._add(X, y, classes, sample_weight, fresh=True)

    @atomic
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a batch. The result equals one fit on all rows, and new classes may come at any time.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array_like of shape (K,), optional
            Labels to list even before they are seen.

        Returns
        -------
        self
        """
        fresh = not hasattr(self, "classes_")
        X, y = self._read(X, y, reset=fresh)
        labels = [each for each in (y, classes, self.labels) if each is not None]
        return self._add(X, y, unique_labels(*labels), sample_weight, fresh)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return log class probabilities, of shape (m, K), for X of shape (m, p)."""
        check_is_fitted(self, "classes_")
        rows = validate_data(self, X, reset=False, dtype=float)
        joint = np.full((len(rows), len(self.classes_)), -np.inf)
        means, variances, priors = self.parameters.values()
        # A constant column tells nothing, and its equal terms could round the others away.
        rows, means, variances = (each[:, self._varies] for each in (rows, means, variances))
        for k in np.flatnonzero(priors):
            if not variances[k].all():
                raise InputError("A feature is constant within a class. Use a positive eps.")
            distance = ((rows - means[k]) ** 2 / variances[k]).sum(axis=1)
            joint[:, k] = np.log(priors[k]) - (distance + np.log(variances[k]).sum()) / 2
        return special.log_softmax(joint, axis=1)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return class probabilities, of shape (m, K), for X of shape (m, p)."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> Data:
        """Return the most probable label, of shape (m,), for X of shape (m, p)."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _read(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[Array, Data]:
        optional("eps", self.eps)
        rows, labels = validate_data(self, X, y, reset=reset, dtype=float)
        check_classification_targets(labels)
        return rows, labels

    def _add(self, X: Array, y: Data, classes: Data, sample_weight: Any, fresh: bool) -> Self:
        weights = weights_or_ones(sample_weight, len(y))
        counts = np.zeros(len(classes))
        means, squares = np.zeros((2, len(classes), X.shape[1]))
        if not fresh:
            at = np.searchsorted(classes, self.classes_)
            counts[at], means[at], squares[at] = self._counts, self._means, self._squares
        for k, label in enumerate(classes):
            members = y == label
            rows, own = X[members], weights[members]
            if added := own.sum():
                # Deviations from the batch's own mean, then the gap between the two means.
                mean = own @ rows / added
                gap, share = mean - means[k], added / (counts[k] + added)
                squares[k] += own @ (rows - mean) ** 2 + counts[k] * share * gap**2
                means[k] += share * gap
                counts[k] += added
        self.classes_: Data = classes
        self._counts: Array = counts
        self._means: Array = means
        self._squares: Array = squares
        self._set_variances()
        return self

    def _set_variances(self) -> None:
        within = self._squares / np.where(self._counts > 0, self._counts, 1)[:, None]
        shares = self._counts / self._counts.sum()
        between = shares @ (self._means - shares @ self._means) ** 2
        # A variance of zero, to within rounding, is what eps is there to replace.
        rounding = (1e-12 * np.abs(self._means).max(axis=0)) ** 2
        least = within.min(axis=0, where=within > rounding, initial=np.inf)
        unit = np.where(np.isfinite(least), least, between)
        self._varies = unit > rounding
        eps = 1e-6 * np.where(self._varies, unit, 1) if self.eps is None else self.eps
        self._variances: Array = within + eps
