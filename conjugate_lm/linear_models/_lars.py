"""Least-angle regression, and the lasso by the same steps."""

from typing import Self

from numpy.typing import ArrayLike

from conjugate_lm.base import Array, inputs
from conjugate_lm.linear_models._base import PlainFit, reduce_arrays
from conjugate_lm.linear_models._warnings import note_convergence
from conjugate_lm.solvers.least_angle import Knots, least_angle
from conjugate_lm.solvers.reduction import Reduced


def _follow(data: Reduced, method: str, alpha: float, max_features: int | None) -> Knots:
    inputs.choice("method", method, ["lar", "lasso"])
    most = data.A.shape[1]
    if max_features is not None:
        most = inputs.count("max_features", max_features, 0)
    floor = inputs.number("alpha", alpha, 0) * data.weight
    knots = least_angle(data.A, data.b, method == "lasso", floor, most, data.norms)
    note_convergence(knots.finished, "LARS", "Drop nearly identical columns, or use Lasso.")
    return knots._replace(levels=knots.levels / data.weight)


class LARS(PlainFit):
    """Least-angle regression (Efron, Hastie, Johnstone and Tibshirani, 2004).

    Columns are used in their own units, so standardise them if those differ.

    Parameters
    ----------
    max_features : int, optional
        Stop when one more column would enter. Without it the path ends at least squares.
    fit_intercept : bool, default True

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
    intercept_ : float
    coef_path_ : ndarray of shape (p, knots)
        Slopes at each knot, starting from zero. Tied columns enter at one knot.
    alphas_ : ndarray of shape (knots,)
        The largest |correlation with the residual| / n at each knot.
    active_ : list of int
        The columns in use, in order of entry.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> LARS(fit_intercept=False).fit([[1, 0], [0, 1]], [2, 1]).coef_path_
    array([[0., 1., 2.],
           [0., 0., 1.]])
    """

    _method, alpha = "lar", 0.0

    def __init__(self, *, max_features: int | None = None, fit_intercept: bool = True) -> None:
        self.max_features, self.fit_intercept = max_features, fit_intercept

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        data = self._reduce(X, y, sample_weight)
        knots = _follow(data, self._method, self.alpha, self.max_features)
        self.alphas_, self.active_, self.coef_path_, self.converged_ = knots
        self.n_iter_ = len(self.alphas_) - 1
        return self._store(data, self.coef_path_[:, -1].copy())


class LassoLARS(LARS):
    """The exact minimiser of ‖y − b₀ − X b‖² / 2n + alpha ‖b‖₁, and the path to it.

    Parameters
    ----------
    alpha : float, default 1
    max_features, fit_intercept
        As in `LARS`, whose attributes it also has.

    Examples
    --------
    >>> LassoLARS(alpha=0.1, fit_intercept=False).fit([[1, 0], [0, 1]], [1, 1]).coef_
    array([0.8, 0.8])
    """

    _method = "lasso"

    def __init__(
        self, alpha: float = 1.0, *, max_features: int | None = None, fit_intercept: bool = True
    ) -> None:
        self.alpha, self.max_features, self.fit_intercept = alpha, max_features, fit_intercept


def lars_path(
    X: ArrayLike,
    y: ArrayLike,
    method: str = "lar",
    *,
    alpha_min: float = 0.0,
    max_features: int | None = None,
) -> tuple[Array, list[int], Array]:
    """Return every knot of the least-angle or lasso path, without an intercept.

    Parameters
    ----------
    X : array_like of shape (n, p)
    y : array_like of shape (n,)
    method : {"lar", "lasso"}
    alpha_min : float, default 0
        Where to stop.
    max_features : int, optional
        As in `LARS`.

    Returns
    -------
    alphas : ndarray of shape (knots,)
    active : list of int
    coefs : ndarray of shape (p, knots)
    """
    floor = inputs.number("alpha_min", alpha_min, 0)
    knots = _follow(reduce_arrays(X, y), method, floor, max_features)
    return knots.levels, knots.active, knots.coefs
