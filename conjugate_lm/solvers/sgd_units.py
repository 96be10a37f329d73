"""The units in which stochastic gradient descent works, learnt from the rows as they come."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from conjugate_lm.base import Array


class Units(NamedTuple):
    """Steps are taken on (X − centre) / scale and (y − y_centre) / y_scale."""

    centre: Array
    scale: Array
    y_centre: float = 0.0
    y_scale: float = 1.0

    def rows(self, X: Any) -> Any:
        """Return X in these units, dense or CSR as it came."""
        if not self.centre.any() and (self.scale == 1).all():
            return X
        if not sparse.issparse(X):
            X = X - self.centre
            X /= self.scale
            return X
        if self.centre.any():
            X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array([self.centre])
        return sparse.csr_array((X.data / self.scale[X.indices], X.indices, X.indptr), X.shape)


class RunningMoments(NamedTuple):
    """What the rows so far say of each column's size, and of y's.

    A column that is mostly zeros is not `centred`, so that sparse rows stay sparse.
    """

    intercept: bool
    centred: np.ndarray
    rows: int = 0
    nonzero: Any = 0
    mean: Any = 0.0
    squares: Any = 0.0
    y_centre: float = 0.0
    y_spread: float = 0.0

    @classmethod
    def blank(cls, X: Any, intercept: bool) -> Self:
        """Start a stream whose first batch is X."""
        return cls(intercept, (2 * _nonzero(X) > X.shape[0]) & intercept)

    def add(self, X: Any, y: Array | None, robust: bool) -> Self:
        """Take in a batch. Class labels have no units, and come as None."""
        mean, squares = _mean_and_squares(X)
        rows = self.rows + X.shape[0]
        gap, share = mean - self.mean, X.shape[0] / rows
        merged = self._replace(
            rows=rows,
            nonzero=self.nonzero + _nonzero(X),
            mean=self.mean + share * gap,
            squares=self.squares + squares + self.rows * share * gap**2,
        )
        if y is None:
            return merged
        # Outliers must not set the unit of a loss that is meant to resist them.
        typical: Any = np.median if robust else np.mean
        centre = self.y_centre + share * (self.intercept * typical(y) - self.y_centre)
        spread = np.sqrt(typical((y - centre) ** 2)) or np.abs(y - centre).mean()
        return merged._replace(
            y_centre=centre, y_spread=self.y_spread + share * (spread - self.y_spread)
        )

    def units(self) -> Units:
        """Give centred columns an sd of 1, and the others' non-zero entries a mean square of 1."""
        uncentred = (self.squares + self.rows * self.mean**2) / np.maximum(self.nonzero, 1)
        scale = np.sqrt(np.where(self.centred, self.squares / self.rows, uncentred))
        # What centring leaves of a constant column is rounding, which must not be fitted.
        scale[scale <= 1e-12 * np.abs(self.mean)] = np.inf
        return Units(self.centred * self.mean, scale, self.y_centre, self.y_spread or 1.0)


def far_centre(X: Any) -> Array:
    """Return the centre of each dense column that lies far from zero for its spread, else 0.

    Such a column makes steps overshoot. With a free intercept, moving it changes no optimum.
    """
    if sparse.issparse(X) or len(X) < 10:
        return np.zeros(X.shape[1])
    sample = X[:: max(1, len(X) // 256)].astype(float)
    mean, sd = sample.mean(axis=0), sample.std(axis=0)
    return np.where((np.abs(mean) > 10 * sd) & (np.ptp(sample, axis=0) > 0), mean, 0.0)


def _nonzero(X: Any) -> Array:
    if sparse.issparse(X):
        return np.bincount(X.indices, X.data != 0, X.shape[1])
    return np.count_nonzero(X, axis=0)


def _mean_and_squares(X: Any) -> tuple[Array, Array]:
    n, p = X.shape
    if not sparse.issparse(X):
        return X.mean(axis=0, dtype=float), n * X.var(axis=0, dtype=float)
    mean = np.bincount(X.indices, X.data, p) / n
    stored = np.bincount(X.indices, (X.data - mean[X.indices]) ** 2, p)
    return mean, stored + np.maximum(n - np.bincount(X.indices, minlength=p), 0) * mean**2
