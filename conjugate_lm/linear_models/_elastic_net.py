"""The lasso and the elastic net, by coordinate descent."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.base import Array, InputError, inputs
from conjugate_lm.linear_models._base import LinearRegressor, PlainFit, reduce_arrays
from conjugate_lm.linear_models._warnings import note_convergence
from conjugate_lm.solvers.coordinate_descent import Path, elastic_net
from conjugate_lm.solvers.reduction import Reduced

REMEDY = "Raise max_iter or tol, or scale the columns."


def solve_path(
    data: Reduced, alphas: Array, l1_ratio: float, tol: float, max_iter: int, polish: bool = True
) -> Path:
    """Check the options, and solve at each alpha in turn."""
    share = inputs.number("l1_ratio", l1_ratio, 0, 1)
    tol, max_iter = inputs.number("tol", tol, 0), inputs.count("max_iter", max_iter)
    penalties = data.weight * alphas
    l1s, l2s = share * penalties, (1 - share) * penalties
    return elastic_net(data.A, data.b, l1s, l2s, tol, max_iter, polish, data.norms)


def alpha_grid(data: Reduced, alphas: int | ArrayLike, l1_ratio: float, eps: float) -> Array:
    """Return alphas from largest to smallest; a count starts where every slope is zero."""
    if np.ndim(alphas):
        given = inputs.finite_array("alphas", alphas)
        if given.ndim != 1 or not given.size or (given < 0).any():
            raise InputError(f"alphas is {alphas!r}. Give a count, or a list of numbers from 0 up.")
        return np.sort(given)[::-1]
    share = inputs.positive("l1_ratio", l1_ratio, "With l1_ratio=0, list the alphas yourself.")
    largest = np.abs(data.b @ data.A).max() / (data.weight * share) or 1.0
    span = inputs.number("eps", inputs.positive("eps", eps), 0, 1)
    # The margin keeps rounding from letting a slope in at the first alpha.
    return largest * (1 + 1e-14) * np.geomspace(1, span, inputs.count("alphas", alphas))


class Sparse(LinearRegressor):
    """An estimator that ends in one elastic-net solution."""

    tol: float
    max_iter: int

    def _solve(self, data: Reduced, alpha: float, l1_ratio: float) -> Self:
        alphas = np.array([inputs.number("alpha", alpha, 0)])
        path = solve_path(data, alphas, l1_ratio, self.tol, self.max_iter)
        self.n_iter_, self.dual_gap_ = int(path.sweeps[0]), float(path.gaps[0] / data.weight)
        self.converged_ = note_convergence(path.converged, type(self).__name__, REMEDY)
        return self._store(data, path.coefs[:, 0])


class ElasticNet(PlainFit, Sparse):
    """Minimise ‖y − b₀ − X b‖² / 2n + alpha·ρ ‖b‖₁ + alpha·(1 − ρ) ‖b‖² / 2.

    Parameters
    ----------
    alpha : float, default 1
    l1_ratio : float, default 0.5
        ρ, from 0 (ridge) to 1 (lasso).
    fit_intercept : bool, default True
    tol : float, default 1e-4
        Stop once the duality gap is below `tol` times the mean square of the centred y.
    max_iter : int, default 1000
        Most sweeps over the coordinates.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
    intercept_, dual_gap_ : float
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> ElasticNet(alpha=0.1).fit([[0, 0], [1, 1]], [0, 1]).coef_.round(4)
    array([0.3636, 0.3636])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        l1_ratio: float = 0.5,
        *,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
    ) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.tol, self.max_iter = tol, max_iter

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        return self._solve(self._reduce(X, y, sample_weight), self.alpha, self.l1_ratio)


class Lasso(ElasticNet):
    """Minimise ‖y − b₀ − X b‖² / 2n + alpha ‖b‖₁.

    Parameters
    ----------
    alpha : float, default 1
    fit_intercept, tol, max_iter
        As in `ElasticNet`, whose attributes it also has.

    Examples
    --------
    >>> Lasso(alpha=0.1).fit([[0, 0], [1, 1]], [0, 1]).predict([[1, 1]])
    array([0.8])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
    ) -> None:
        self.alpha, self.fit_intercept = alpha, fit_intercept
        self.tol, self.max_iter = tol, max_iter


def enet_path(
    X: ArrayLike,
    y: ArrayLike,
    alphas: int | ArrayLike = 100,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    tol: float = 1e-4,
    max_iter: int = 1000,
) -> tuple[Array, Array]:
    """Solve the elastic net, without an intercept, along a path of penalties.

    Parameters
    ----------
    X : array_like of shape (n, p)
    y : array_like of shape (n,)
    alphas : int or array_like of shape (m,), default 100
        The penalties, or how many to space geometrically.
    l1_ratio, tol, max_iter
        As in `ElasticNet`.
    eps : float, default 1e-3
        Ratio of the smallest spaced penalty to the largest.

    Returns
    -------
    alphas : ndarray of shape (m,)
        From largest to smallest.
    coefs : ndarray of shape (p, m)
    """
    data = reduce_arrays(X, y)
    grid = alpha_grid(data, alphas, l1_ratio, eps)
    path = solve_path(data, grid, l1_ratio, tol, max_iter)
    note_convergence(path.converged, "The path", REMEDY)
    return grid, path.coefs


def lasso_path(
    X: ArrayLike,
    y: ArrayLike,
    alphas: int | ArrayLike = 100,
    *,
    eps: float = 1e-3,
    tol: float = 1e-4,
    max_iter: int = 1000,
) -> tuple[Array, Array]:
    """Solve the lasso, without an intercept, along a path of penalties.

    Parameters
    ----------
    X, y, alphas, eps, tol, max_iter
        As in `enet_path`.

    Returns
    -------
    alphas : ndarray of shape (m,)
    coefs : ndarray of shape (p, m)

    Examples
    --------
    >>> lasso_path([[1, 0], [0, 1]], [2, 1], alphas=[0.75, 0])[1]
    array([[0.5, 2. ],
           [0. , 1. ]])
    """
    return enet_path(X, y, alphas, l1_ratio=1.0, eps=eps, tol=tol, max_iter=max_iter)
