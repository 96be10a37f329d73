"""Mergeable sufficient statistics."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.base import InputError, inputs
from conjugate_lm.linalg import Factor, as_matrix
from conjugate_lm.linalg.scan import scan


class Totals(NamedTuple):
    """What statistics are made of: the factor of [X, y], the rows, and Σ counts · log weights."""

    factor: Factor
    n: float
    log_weight: float


class SufficientStats:
    """All that a linear model needs to know about some rows, in O(p²) numbers.

    Build one with `from_data` or `from_chunks`. Add two with ``+`` to pool their rows, and hand
    the result to a belief's ``absorb``.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> monday = clm.SufficientStats.from_data([[0], [1]], [1, 2], intercept=True)
    >>> tuesday = clm.SufficientStats.from_data([[2]], [4], intercept=True)
    >>> clm.NormalInverseGamma.reference(2).absorb(monday + tuesday).mu.round(3)
    array([0.833, 1.5  ])
    """

    def __init__(self, _factor: Factor, _n: float, _log_weight: float) -> None:
        self._factor, self._n, self._log_weight = _factor, _n, _log_weight

    @property
    def n(self) -> float:
        """Number of rows: the sum of the counts of those with positive weight."""
        return int(self._n) if float(self._n).is_integer() else self._n

    @property
    def p(self) -> int:
        """Number of columns, an intercept included."""
        return len(self._factor.shift) - 1

    @classmethod
    def from_data(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        intercept: bool = False,
    ) -> "SufficientStats":
        """Read rows block by block, with no copy of `X`.

        Parameters
        ----------
        X : array_like of shape (n, p)
            Predictors. Memory-mapped and float32 arrays, and Dask arrays and frames, are welcome.
        y : array_like of shape (n,) or (n, 1)
            Response.
        weights : array_like of shape (n,), optional
            Precisions: row i has noise variance σ² / weights[i]. Zero removes a row, even one
            that holds a NaN.
        counts : array_like of shape (n,), optional
            How many times each row was seen. Zero removes a row.
        intercept : bool, default False
            Put a column of ones first.

        Returns
        -------
        SufficientStats
        """
        given: dict[str, Any] = {"X": X, "y": y, "weights": weights, "counts": counts}
        if any(map(inputs.is_dask, given.values())):
            from conjugate_lm.beliefs import dask_blocks

            by_row = {name: v for name, v in given.items() if name == "X" or np.ndim(v)}
            dask_blocks.require_paired(by_row)
            if inputs.is_dask(X):
                # None and scalars hold for every block.
                scalars = {name: v for name, v in given.items() if name not in by_row}
                of_block = functools.partial(cls.from_data, intercept=intercept, **scalars)
                return dask_blocks.summarise(of_block, by_row)
        matrix = as_matrix(X)
        rows = len(matrix)
        y = inputs.response(y, rows)
        if not matrix.shape[1] + intercept:
            raise InputError("X has no columns. Give at least one, or set intercept=True.")
        if weights is None and counts is None:
            return cls(scan(matrix, y, None, intercept), rows, 0.0)
        weights = inputs.row_weights("weights", 1.0 if weights is None else weights, rows)
        counts = inputs.row_weights("counts", 1.0 if counts is None else counts, rows)
        used = weights > 0
        total = weights * counts
        factor = scan(matrix, y, total, intercept, left_out=None if total.all() else total == 0)
        return cls(factor, float(counts[used].sum()), float(counts[used] @ np.log(weights[used])))

    @classmethod
    def from_chunks(
        cls, pairs: Iterable[tuple[ArrayLike, ...]], intercept: bool = False
    ) -> "SufficientStats":
        """Stream any number of chunks in constant memory.

        Parameters
        ----------
        pairs : iterable of (X, y) or (X, y, weights)
            Chunks with shapes (rows, p), (rows,) and (rows,). The number of rows may vary.
        intercept : bool, default False
            Put a column of ones first.

        Returns
        -------
        SufficientStats
        """
        total = None
        for index, pair in enumerate(pairs):
            if not isinstance(pair, tuple | list) or len(pair) not in (2, 3):
                raise InputError(
                    f"Chunk {index} of pairs is not a pair or a triple. "
                    "Yield tuples (X, y) or (X, y, weights)."
                )
            weights = pair[2] if len(pair) == 3 else None
            try:
                stats = cls.from_data(pair[0], pair[1], weights, intercept=intercept)
                total = stats if total is None else total + stats
            except InputError as error:
                raise error.within(f"In chunk {index}") from None
        if total is None:
            raise InputError("pairs is empty. Give at least one (X, y); a generator runs once.")
        return total

    def __add__(self, other: "SufficientStats") -> "SufficientStats":
        if not isinstance(other, SufficientStats):
            return NotImplemented
        if other.p != self.p:
            raise InputError(
                f"Statistics of {self.p} and of {other.p} columns cannot be added. "
                "Build both from the same columns, with the same intercept=."
            )
        factor = self._factor.merge(other._factor)
        return SufficientStats(factor, self._n + other._n, self._log_weight + other._log_weight)

    def __radd__(self, other: int) -> "SufficientStats":
        # `sum` starts from 0.
        return self if other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"SufficientStats(n={self.n}, p={self.p})"


def totals_of(stats: SufficientStats) -> Totals:
    """Return what statistics are made of: the one way in from other modules."""
    return Totals(stats._factor, stats.n, stats._log_weight)  # noqa: SLF001
