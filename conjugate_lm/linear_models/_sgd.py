"""Linear models fitted by stochastic gradient descent."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils.extmath import row_norms
from sklearn.utils.metaestimators import available_if

from conjugate_lm.base import Array, InputError, Seed, inputs
from conjugate_lm.linear_models._base import (
    Data,
    LinearModel,
    atomic,
    optional,
    read_weights,
    require_classes,
    weights_or_ones,
)
from conjugate_lm.linear_models._warnings import note_convergence
from conjugate_lm.solvers.reduction import total_weight
from conjugate_lm.solvers.sgd import SCHEDULES, Learner, Schedule, train
from conjugate_lm.solvers.sgd_kernel import LOSSES, Settings
from conjugate_lm.solvers.sgd_units import RunningMoments, Units, far_centre

_ROWS = {"accept_sparse": "csr", "order": "C", "ensure_all_finite": True}
# The defaults, for standardised data.
_ALPHA, _ETA0, _EPSILON = 1e-4, 0.01, 0.1


class _SGD(LinearModel):
    _losses: tuple[str, ...]
    _learners: list[Learner]
    _units: Units
    _moments: RunningMoments | None
    _rng: np.random.Generator
    # The total weight and the number of the rows given since the last fresh start.
    _seen: tuple[float, int]

    def _settings(self, alpha: float) -> Settings:
        inputs.choice("loss", self.loss, self._losses)
        ratio = inputs.number("l1_ratio", self.l1_ratio, 0, 1)
        shares = {"l2": (0, 1), "l1": (1, 0), "elasticnet": (ratio, 1 - ratio), None: (0, 0)}
        inputs.choice("penalty", self.penalty, shares)
        l1_share, l2_share = shares[self.penalty]
        epsilon = optional("epsilon", getattr(self, "epsilon", 0))
        return Settings(
            loss=LOSSES.index(self.loss),
            epsilon=_EPSILON if epsilon is None else epsilon / self._units.y_scale,
            l1=alpha * l1_share,
            l2=alpha * l2_share,
            intercept=bool(self.fit_intercept),
        )

    def _schedule(self, alpha: float, X: Any, partial: bool) -> Schedule:
        inputs.choice("learning_rate", self.learning_rate, SCHEDULES)
        inputs.choice("shuffle", self.shuffle, [True, False])
        if self.learning_rate == "optimal":
            inputs.positive("alpha", alpha, "Or choose another learning_rate than 'optimal'.")
            eta0 = 0.0
        elif self.eta0 is not None:
            eta0 = inputs.positive("eta0", self.eta0)
        elif self.loss == "squared_error":
            # A longer step would overshoot its own row.
            eta0 = min(_ETA0, 1 / (1 + float(row_norms(X, squared=True).max())))
        else:
            eta0 = _ETA0
        return Schedule(
            kind=self.learning_rate,
            alpha=alpha,
            eta0=eta0,
            power_t=inputs.number("power_t", self.power_t, 0),
            shuffle=self.shuffle,
            max_iter=1 if partial else inputs.count("max_iter", self.max_iter),
            tol=None if partial or self.tol is None else inputs.number("tol", self.tol, 0),
            patience=inputs.count("n_iter_no_change", self.n_iter_no_change),
        )

    def _continues(self, partial: bool) -> bool:
        return partial and hasattr(self, "coef_")

    def _train(self, X: Any, targets: list[Array], weights: Array | None, partial: bool) -> None:
        """Train one linear function for each target."""
        if weights is not None and not weights.all():
            used = weights > 0
            if not used.any():
                return
            X, targets, weights = X[used], [y[used] for y in targets], weights[used]
        if self._continues(partial):
            # Training changes these in place, and a failure must leave the old ones whole.
            self._learners, self._rng = copy.deepcopy((self._learners, self._rng))
        else:
            self._learners = [Learner.blank(X.shape[1]) for _ in targets]
            self._rng = np.random.default_rng(self.random_state)
            self._seen = 0.0, 0
            self._units = Units(far_centre(X) * self.fit_intercept, np.ones(X.shape[1]))
            # A penalty or a step that the user gives is in the data's units, so those are kept.
            standardise = self.alpha is None and self.eta0 is None
            self._moments = RunningMoments.blank(X, self.fit_intercept) if standardise else None
        if self._moments is not None:
            y = targets[0] if is_regressor(self) else None
            self._moments = self._moments.add(X, y, robust=self.loss != "squared_error")
            self._units = self._moments.units()
        units = self._units
        X, targets = units.rows(X), [(y - units.y_centre) / units.y_scale for y in targets]
        alpha = _ALPHA if self.alpha is None else inputs.number("alpha", self.alpha, 0)
        settings, schedule = self._settings(alpha), self._schedule(alpha, X, partial)
        weights = self._relative(weights, X.shape[0])
        runs = [
            train(learner, X, y, weights, settings, schedule, self._rng)
            for learner, y in zip(self._learners, targets)
        ]
        self.coef_ = np.array([learner.coef for learner in self._learners])
        self.coef_ *= units.y_scale / units.scale
        intercepts = np.array([learner.intercept for learner in self._learners])
        self.intercept_ = units.y_centre + units.y_scale * intercepts - self.coef_ @ units.centre
        self.n_iter_ = max(run.epochs for run in runs)
        self.t_ = self._learners[0].steps + 1
        self.converged_ = all(run.converged for run in runs)
        if schedule.tol is not None:
            note_convergence(self.converged_, "SGD", "Raise max_iter.")

    def _relative(self, weights: Array | None, rows: int) -> Array | None:
        """Divide by the mean weight so far, as the objective is a weighted mean. None is ones."""
        total, count = self._seen
        total, count = total + total_weight(weights, rows), count + rows
        self._seen = total, count
        if weights is None and total == count:
            return None
        return weights_or_ones(weights, rows) * (count / total)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class SGDRegressor(RegressorMixin, _SGD):
    """Minimise the mean loss plus alpha times a penalty, one row at a time.

    By default it standardises the columns and y for itself, so their units do not matter. If you
    give `alpha` or `eta0`, it works in the data's units. X may be dense or CSR.

    Parameters
    ----------
    loss : {"squared_error", "huber", "epsilon_insensitive"}
    penalty : {"l2", "l1", "elasticnet", None}
        ‖b‖² / 2, ‖b‖₁, or `l1_ratio` of the second and the rest of the first.
    alpha : float, optional
        By default 1e-4.
    l1_ratio : float, default 0.15
    fit_intercept : bool, default True
    max_iter : int, default 1000
        Most epochs.
    tol : float or None, default 1e-3
        Stop after `n_iter_no_change` epochs that lower the objective by less than `tol` times
        the smaller of 1 and the objective. None runs every epoch.
    shuffle : bool, default True
    epsilon : float, optional
        Where Huber's loss turns linear, or the insensitive loss starts, in y's units. By default
        0.1 of y's median absolute deviation, or 0.1 where `alpha` or `eta0` is given.
    random_state : int or numpy.random.Generator, optional
    learning_rate : {"invscaling", "constant", "optimal", "adaptive"}
        At step t: eta0 / t^power_t; eta0; 1 / (alpha (t + t₀)); or eta0, cut to 1/5 on a stall.
    eta0 : float, optional
        By default 0.01, or less where that would overshoot a row's squared error.
    power_t : float, default 0.25
    n_iter_no_change : int, default 5

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
    intercept_ : ndarray of shape (1,)
    n_iter_, t_ : int
        Epochs in the last call, and the number of the next step.
    converged_ : bool

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> SGDRegressor(random_state=0).fit(X, X @ [1, -2]).coef_.round(1)
    array([ 1., -2.])
    """

    _losses = LOSSES[:3]

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float | None = None,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        epsilon: float | None = None,
        random_state: Seed = None,
        learning_rate: str = "invscaling",
        eta0: float | None = None,
        power_t: float = 0.25,
        n_iter_no_change: int = 5,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.epsilon = epsilon
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.n_iter_no_change = n_iter_no_change

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train from zero.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n, p)
        y : array_like of shape (n,)
        sample_weight : array_like of shape (n,), optional
            How many times each row counts in the mean loss.

        Returns
        -------
        self
        """
        return self._learn(X, y, sample_weight, partial=False)

    @atomic
    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Go on training, for one epoch over a batch. The arguments are those of `fit`."""
        return self._learn(X, y, sample_weight, partial=True)

    def predict(self, X: Any) -> Array:
        """Return predictions of shape (m,), for X of shape (m, p)."""
        return self._linear(X, accept_sparse="csr")

    def _learn(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, partial: bool) -> Self:
        continues = self._continues(partial)
        X, target = self._read(X, y, reset=not continues, **_ROWS)
        weights = read_weights(sample_weight, len(target), may_vanish=continues)
        self._train(X, [target], weights, partial)
        self.coef_ = self.coef_.ravel()
        return self


class SGDClassifier(ClassifierMixin, _SGD):
    """A linear classifier trained one row at a time; with K > 2 classes, each against the rest.

    Parameters
    ----------
    loss : {"hinge", "log_loss", "modified_huber"}
        The last two give probabilities.
    learning_rate : {"optimal", "constant", "invscaling", "adaptive"}
    power_t : float, default 0.5
    tol : float or None, default 1e-3
        Stop after `n_iter_no_change` epochs that lower the objective by less.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each label's rows. "balanced" gives every class the same total.
    penalty, alpha, l1_ratio, fit_intercept, max_iter, shuffle
        As in `SGDRegressor`.
    random_state, eta0, n_iter_no_change
        As in `SGDRegressor`, whose attributes it also has.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
    coef_ : ndarray of shape (1, p) for two classes, else (K, p)
    intercept_ : ndarray of shape (1,) or (K,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> SGDClassifier(random_state=0).fit(X, X[:, 0] > 0).predict([[2, 0], [-2, 0]])
    array([ True, False])
    """

    _losses = LOSSES[3:]

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float | None = None,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        random_state: Seed = None,
        learning_rate: str = "optimal",
        eta0: float | None = None,
        power_t: float = 0.5,
        n_iter_no_change: int = 5,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train from zero. As `SGDRegressor.fit`, with any labels as y."""
        X, y = self._read(X, y, y_numeric=False, **_ROWS)
        return self._learn(X, y, np.unique(y), sample_weight, partial=False)

    @atomic
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Go on training, for one epoch over a batch.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array_like of shape (K,), optional
            Every label that will come. The first call needs it.

        Returns
        -------
        self
        """
        known = getattr(self, "classes_", None)
        X, y = self._read(X, y, y_numeric=False, reset=known is None, **_ROWS)
        labels = known if classes is None else np.unique(classes)
        if labels is None:
            raise InputError(
                "The first partial_fit needs classes=, with every label that will come."
            )
        if not np.isin(y, labels).all() or not (known is None or np.array_equal(known, labels)):
            raise InputError(
                f"The classes are {inputs.listing(labels if known is None else known)}, but this "
                "batch names others. List them all in classes= on the first call."
            )
        return self._learn(X, y, labels, sample_weight, partial=True)

    def decision_function(self, X: Any) -> Array:
        """Return scores of shape (m,) for two classes, else (m, K), for X of shape (m, p)."""
        scores = self._linear(X, accept_sparse="csr")
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Data:
        """Return labels of shape (m,), for X of shape (m, p)."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.loss != "hinge")
    def predict_proba(self, X: Any) -> Array:
        """Return class probabilities of shape (m, K), for X of shape (m, p)."""
        if self.loss == "log_loss":
            return special.softmax(special.log_expit(self._scores(X)), axis=1)
        shares = self._scores(X).clip(-1, 1) + 1
        shares[~shares.any(axis=1)] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    def _scores(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return np.outer(scores, [-1, 1]) if scores.ndim == 1 else scores

    def _learn(
        self, X: Any, y: Data, classes: Data, sample_weight: ArrayLike | None, partial: bool
    ) -> Self:
        continues = self._continues(partial)
        weights = read_weights(sample_weight, len(y), may_vanish=continues)
        if self.class_weight is not None:
            codes = np.searchsorted(classes, y)
            factors = self._class_factors(classes, np.bincount(codes, weights), partial)[codes]
            weights = factors if weights is None else weights * factors
            weights = read_weights(weights, len(y), "class_weight", may_vanish=continues)
        require_classes(classes if partial or weights is None else np.unique(y[weights > 0]))
        positives = classes[1:] if len(classes) == 2 else classes
        self._train(X, [2.0 * (y == label) - 1 for label in positives], weights, partial)
        self.classes_: Data = classes
        return self

    def _class_factors(self, classes: Data, totals: Data, partial: bool) -> Array:
        """Return each class's weight, given the total sample weight of each."""
        given = self.class_weight
        if isinstance(given, Mapping):
            labels = classes.tolist()
            unknown = [label for label in given if label not in labels]
            # A fold may lack a class, so a spare label is an error only if it could be a typo.
            if unknown and not all(label in given for label in labels):
                raise InputError(
                    f"class_weight names {inputs.listing(unknown)}, but the classes are "
                    f"{inputs.listing(labels)}. Use those as its keys."
                )
            return np.array([inputs.number("class_weight", given.get(k, 1), 0) for k in labels])
        if not isinstance(given, str) or given != "balanced":
            raise InputError(f"class_weight is {given!r}. Give 'balanced', or a dict by label.")
        if partial:
            raise InputError(
                "class_weight='balanced' needs all the rows at once. For partial_fit, give a dict."
            )
        return 1 / np.where(totals > 0, totals, 1)
