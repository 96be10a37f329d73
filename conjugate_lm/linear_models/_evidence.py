"""Regression with the prior's precisions set by maximising the evidence."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from conjugate_lm.base import Array, InputError, inputs
from conjugate_lm.beliefs import BeliefState, KnownNoise, NormalKnownVariance
from conjugate_lm.beliefs.belief import with_state
from conjugate_lm.linalg import Factor, append_rows
from conjugate_lm.linear_models._base import PlainFit, optional
from conjugate_lm.linear_models._bayesian import BeliefRegressor
from conjugate_lm.linear_models._warnings import note_convergence
from conjugate_lm.solvers.evidence import Options, maximise_evidence

# With fewer, ARD's 95% bands cover under 85% of new rows when every column matters a little.
_ROWS_PER_COLUMN = 2.5


class BayesianRidge(PlainFit, BeliefRegressor):
    """Slopes N(0, 1/λ) and noise N(0, 1/α), with α and λ maximising the evidence.

    The slopes share one prior, so the columns should share one unit. The defaults follow that
    unit and y's. A value that you give is in the data's units.

    Parameters
    ----------
    n_iter : int, default 300
        Most iterations.
    eps : float, optional
        Stop once the slopes together change by less. By default, once their changes times the
        columns' sds add up to less than 1e-3 of the noise's sd.
    alpha_1, lambda_1 : float, default 1e-6
        Shapes of the gamma priors on α and on λ.
    alpha_2, lambda_2 : float, optional
        Their rates. By default 1e-6, in units where the residuals of least squares and the widest
        column have variance 1. If there are no residuals, y stands in.
    compute_score : bool, default False
        Keep `scores_`.
    fit_intercept : bool, default True
        The intercept has a flat prior, and uses up one of the n degrees of freedom.
    verbose : bool, default False
        Print how the iteration ended.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
    intercept_, alpha_, lambda_ : float
    scores_ : ndarray of shape (n_iter_ + 1,)
        The log evidence plus log hyperprior along the way; empty without `compute_score`.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> BayesianRidge().fit([[0, 0], [1, 1], [2, 2], [3, 3]], [0, 1, 2, 3]).coef_
    array([0.499999..., 0.499999...])
    """

    _each = False

    def __init__(
        self,
        n_iter: int = 300,
        eps: float | None = None,
        alpha_1: float = 1e-6,
        alpha_2: float | None = None,
        lambda_1: float = 1e-6,
        lambda_2: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        verbose: bool = False,
    ) -> None:
        self.n_iter = n_iter
        self.eps = eps
        self.alpha_1 = alpha_1
        self.alpha_2 = alpha_2
        self.lambda_1 = lambda_1
        self.lambda_2 = lambda_2
        self.compute_score = compute_score
        self.fit_intercept = fit_intercept
        self.verbose = verbose

    def _prune_at(self) -> float | None:
        return None

    def _noise_is_stated(self) -> bool:
        return self.alpha_1 >= 1 and self.alpha_2 is not None

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        options = Options(
            inputs.number("alpha_1", self.alpha_1, 0),
            optional("alpha_2", self.alpha_2),
            inputs.number("lambda_1", self.lambda_1, 0),
            optional("lambda_2", self.lambda_2),
            optional("eps", self.eps),
            self._prune_at(),
        )
        data, n_iter = self._reduce(X, y, sample_weight), inputs.count("n_iter", self.n_iter)
        if sample_weight is not None and data.weight < 1.5 and not self._noise_is_stated():
            raise InputError(
                f"sample_weight counts rows, and adds up to {data.weight:.3g}: too few to estimate "
                "the noise. For relative weights, scale them to add up to the number of rows."
            )
        best = maximise_evidence(data, bool(self.fit_intercept), self._each, options, n_iter)
        self.alpha_, self.n_iter_ = best.noise_precision, best.iterations
        self.lambda_ = best.precisions if self._each else float(best.precisions[0])
        self.scores_ = np.array(best.scores if self.compute_score else [])
        self.converged_ = note_convergence(best.converged, type(self).__name__, "Raise n_iter.")
        if self.verbose:
            print(f"{'Converged' if best.converged else 'Stopped'} after {self.n_iter_} iterations")
        self._data, self._kept, self._determined = data, best.kept, best.determined
        self._built: list[NormalKnownVariance] = []
        return self._store(data, best.coef)

    @property
    def belief_(self) -> NormalKnownVariance:
        """The posterior of all coefficients, any intercept first, at the fitted precisions."""
        check_is_fitted(self, "coef_")
        # Built on request, since for wide data it is much larger than the data.
        if not self._built:
            self._require_error_bars()
            state = BeliefState(self._factor(), KnownNoise(self.alpha_**-0.5))
            self._built.append(with_state(NormalKnownVariance, state))
        return self._built[0]

    @property
    def sigma_(self) -> Array:
        """Posterior covariance of the k slopes that are not pruned, of shape (k, k)."""
        V = self.belief_.V / self.alpha_
        kept = np.flatnonzero(self._kept) + self.fit_intercept
        return V[np.ix_(kept, kept)]

    def _require_error_bars(self) -> None:
        rows, p = self._data.weight, len(self.coef_)
        # Neither a row nor a slope is left over to carry any doubt.
        if max(rows - self.fit_intercept, p) < self._determined + 1 and not self._noise_is_stated():
            raise InputError(
                f"The fit passes through its {rows:g} rows, so it has no error bars. Give more "
                "rows, or a prior on the noise through alpha_1 (at least 1) and alpha_2."
            )

    def _factor(self) -> Factor:
        data, kept = self._data, self._kept
        # A pruned slope is 0, to within the rounding of its column's contribution.
        pinned = np.where(data.norms > 0, data.norms, 1.0) / np.finfo(float).eps
        roots = np.where(kept, np.sqrt(self.lambda_ / self.alpha_), pinned)
        matrix = append_rows(np.diag(np.append(roots, 0)), np.hstack([data.A * kept, data.B]))
        if not self.fit_intercept:
            return Factor.unshifted(matrix)
        matrix = np.asfortranarray(np.pad(matrix, (1, 0)))
        matrix[0, 0] = np.sqrt(data.weight)
        return Factor(matrix, np.concatenate([[0], data.x_mean * kept, data.y_mean]))


class ARDRegression(BayesianRidge):
    """Automatic relevance determination: `BayesianRidge` with a precision for each slope.

    Its error bars need 2.5 rows for each column, and are refused with fewer.

    Parameters
    ----------
    n_iter, eps, alpha_1, alpha_2, lambda_1, lambda_2, compute_score, fit_intercept, verbose
        As in `BayesianRidge`, whose attributes it also has. The defaults follow each column's unit.
    threshold_lambda : float, optional
        A slope whose precision passes this is set to zero. By default it is 1e4 on standardised
        data, and spares slopes over 3 standard errors from zero. By default, too, a slope goes if
        the evidence is highest without it, and a pruned slope's precision is infinite.

    Attributes
    ----------
    lambda_ : ndarray of shape (p,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> ARDRegression().fit(X, 2 * X[:, 0]).coef_.round(3)
    array([2., 0., 0.])
    """

    _each = True

    def __init__(
        self,
        n_iter: int = 300,
        eps: float | None = None,
        alpha_1: float = 1e-6,
        alpha_2: float | None = None,
        lambda_1: float = 1e-6,
        lambda_2: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        verbose: bool = False,
        *,
        threshold_lambda: float | None = None,
    ) -> None:
        hyperprior = alpha_1, alpha_2, lambda_1, lambda_2
        super().__init__(n_iter, eps, *hyperprior, compute_score, fit_intercept, verbose)
        self.threshold_lambda = threshold_lambda

    def _require_error_bars(self) -> None:
        rows, p = self._data.weight, len(self.coef_)
        if rows < _ROWS_PER_COLUMN * p:
            raise InputError(
                f"ARD has no error bars with {rows:g} rows for {p} columns: it picks the columns "
                f"that fit the noise, and needs {_ROWS_PER_COLUMN:g} rows for each. Use "
                "BayesianRidge for return_std, sigma_ and belief_."
            )
        super()._require_error_bars()

    def _prune_at(self) -> float | None:
        if self.threshold_lambda is None or self.threshold_lambda == np.inf:
            return self.threshold_lambda
        return inputs.positive("threshold_lambda", self.threshold_lambda)
