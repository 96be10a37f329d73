"""Cross-validation folds as reduced data, from one pass where the folds allow it."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conjugate_lm.base import Array, InputError
from conjugate_lm.base.inputs import require_finite
from conjugate_lm.linalg import Factor, allowed_threads, map_threads, one_blas_thread
from conjugate_lm.linalg.scan import scan
from conjugate_lm.solvers.reduction import Reduced, reduce_data, reduce_factor, total_weight

Rows = NDArray[Any]


class Fold(NamedTuple):
    train: Reduced
    test: Reduced

    def mean_squared_errors(self, coefs: Array) -> Array:
        """Score slopes of shape (p, m), fitted to the training part, on the test part."""
        bias = self.test.intercept(coefs) - self.train.intercept(coefs)
        return ((self.test.B - self.test.A @ coefs) ** 2).sum(axis=0) / self.test.weight + bias**2


class Folds:
    """The whole data, and each split of it. Splits are reduced on request, to bound memory."""

    def __init__(
        self,
        X: NDArray[Any],
        y: NDArray[Any],
        weights: Array | None,
        intercept: bool,
        splits: Sequence[tuple[Rows, Rows]],
    ) -> None:
        self._X, self._y, self._weights, self._intercept = X, y, weights, intercept
        self._splits = splits
        n, p = X.shape
        require_finite("X", X)
        if not splits or not all(self._weight(rows) for split in splits for rows in split):
            raise InputError("A part of a cv split has no rows with weight. Use other splits.")
        self._tests: list[Factor] = []
        if n >= len(splits) * p and _is_partition(splits, n):
            self._tests = map_threads(self._scan, [test for _, test in splits], allowed_threads())
            # _before[i] merges the test parts up to i, and _after[i] those after i.
            with one_blas_thread():
                self._before = list(itertools.accumulate(self._tests, Factor.merge))
                self._after = list(itertools.accumulate(self._tests[:0:-1], Factor.merge))[::-1]
            self.whole = reduce_factor(self._before[-1], p, total_weight(weights, n), intercept)
        else:
            self.whole = reduce_data(X, y, weights, intercept)

    def __len__(self) -> int:
        return len(self._splits)

    def fold(self, i: int) -> Fold:
        train, test = self._splits[i]
        if not self._tests:
            return Fold(
                reduce_data(*self._take(train), self._intercept),
                reduce_data(*self._take(test), self._intercept),
            )
        others = self._before[max(i - 1, 0) : i] + self._after[i : i + 1]
        merged = functools.reduce(Factor.merge, others)
        p = self._X.shape[1]
        return Fold(
            reduce_factor(merged, p, self._weight(train), self._intercept),
            reduce_factor(self._tests[i], p, self._weight(test), self._intercept),
        )

    def _take(self, rows: Rows) -> tuple[NDArray[Any], NDArray[Any], Array | None]:
        # Consecutive rows need no copy.
        chosen = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
        return (
            self._X[chosen],
            self._y[chosen, None],
            None if self._weights is None else self._weights[chosen],
        )

    def _scan(self, rows: Rows) -> Factor:
        return scan(*self._take(rows), self._intercept)

    def _weight(self, rows: Rows) -> float:
        return float(len(rows) if self._weights is None else self._weights[rows].sum())


def _is_partition(splits: Sequence[tuple[Rows, Rows]], n: int) -> bool:
    """Whether each row is tested once, and trains in every other split."""
    groups = [[test for _, test in splits], *splits]
    return all((np.bincount(np.concatenate(rows), minlength=n) == 1).all() for rows in groups)
