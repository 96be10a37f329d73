"""The lasso and the elastic net, with the penalty chosen by cross-validation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from conjugate_lm.base import Array, InputError, inputs
from conjugate_lm.linalg import allowed_threads, map_threads
from conjugate_lm.linear_models._base import atomic, read_weights
from conjugate_lm.linear_models._elastic_net import REMEDY, Sparse, alpha_grid, solve_path
from conjugate_lm.linear_models._warnings import note_convergence
from conjugate_lm.solvers.folds import Folds


class ElasticNetCV(Sparse):
    """`ElasticNet` with the penalty that has the least cross-validated squared error.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test), default 5
        A number makes that many consecutive folds.
    l1_ratio : float or array_like of shape (r,), default 0.5
        Several are cross-validated too.
    alphas, eps
        As in `enet_path`.
    fit_intercept, tol, max_iter
        As in `ElasticNet`, whose attributes it also has.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The best values.
    alphas_ : ndarray of shape (m,), or (r, m) with several ratios
    mse_path_ : ndarray of shape (m, folds), or (r, m, folds) with several ratios
    """

    def __init__(
        self,
        cv: Any = 5,
        *,
        l1_ratio: ArrayLike = 0.5,
        alphas: int | ArrayLike = 100,
        eps: float = 1e-3,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
    ) -> None:
        self.cv, self.l1_ratio, self.alphas, self.eps = cv, l1_ratio, alphas, eps
        self.fit_intercept, self.tol, self.max_iter = fit_intercept, tol, max_iter

    @atomic
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Cross-validate, then fit all rows at the best penalty.

        Parameters
        ----------
        X : array_like of shape (n, p)
        y : array_like of shape (n,)
        sample_weight : array_like of shape (n,), optional
            How many times each row counts.
        groups : array_like of shape (n,), optional
            For a splitter that keeps groups together.

        Returns
        -------
        self
        """
        X, y = self._read(X, y)
        rows = np.arange(len(y))
        splits = [
            (rows[train], rows[test]) for train, test in check_cv(self.cv).split(X, y, groups)
        ]
        folds = Folds(X, y, read_weights(sample_weight, len(y)), self.fit_intercept, splits)
        ratios = inputs.finite_array("l1_ratio", self.l1_ratio).ravel()
        if not len(ratios):
            raise InputError("l1_ratio is empty. Give a number from 0 to 1, or several.")
        grids = np.array(
            [alpha_grid(folds.whole, self.alphas, ratio, self.eps) for ratio in ratios]
        )

        def score(i: int) -> tuple[list[Array], bool]:
            fold = folds.fold(i)
            paths = [
                solve_path(fold.train, grid, ratio, self.tol, self.max_iter, polish=False)
                for grid, ratio in zip(grids, ratios)
            ]
            errors = [fold.mean_squared_errors(path.coefs) for path in paths]
            return errors, all(path.converged for path in paths)

        by_fold, converged = zip(*map_threads(score, range(len(folds)), allowed_threads()))
        errors = np.stack(by_fold, axis=-1)
        best = np.unravel_index(errors.mean(axis=-1).argmin(), grids.shape)
        self.alpha_, self.l1_ratio_ = float(grids[best]), float(ratios[best[0]])
        self.alphas_: Array = grids if len(ratios) > 1 else grids[0]
        self.mse_path_: Array = errors if len(ratios) > 1 else errors[0]
        self._solve(folds.whole, self.alpha_, self.l1_ratio_)
        self.converged_ &= note_convergence(all(converged), "A cross-validation path", REMEDY)
        return self


class LassoCV(ElasticNetCV):
    """`Lasso` with the penalty that has the least cross-validated squared error.

    Parameters
    ----------
    cv, alphas, eps, fit_intercept, tol, max_iter
        As in `ElasticNetCV`, whose attributes it also has.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> LassoCV().fit(X, 2 * X[:, 0]).coef_.round(2)
    array([2., 0., 0.])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        cv: Any = 5,
        *,
        alphas: int | ArrayLike = 100,
        eps: float = 1e-3,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
    ) -> None:
        self.cv, self.alphas, self.eps = cv, alphas, eps
        self.fit_intercept, self.tol, self.max_iter = fit_intercept, tol, max_iter
