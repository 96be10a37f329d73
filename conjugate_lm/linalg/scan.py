"""From rows to a factor, block by block, with no copy of the data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from conjugate_lm.base import Array, InputError
from conjugate_lm.linalg.factor import Factor
from conjugate_lm.linalg.gram import gram_factor
from conjugate_lm.linalg.row_blocks import DenseRows, RowReader, SplitRows
from conjugate_lm.linalg.split import SplitMatrix
from conjugate_lm.linalg.threads import allowed_threads
from conjugate_lm.linalg.triangular import append_rows, triangularise


def scan(
    X: NDArray[Any] | SplitMatrix,
    Y: NDArray[Any],
    weights: Array | None,
    intercept: bool,
    threads: int | None = None,
    left_out: NDArray[np.bool_] | None = None,
) -> Factor:
    """Return the factor of ``sqrt(weights) * [1, X, Y]``; the ones only with `intercept`.

    `left_out` marks rows of weight 0 that may hold anything, even NaN.
    """
    if not len(X):
        return Factor.unshifted(np.zeros((1, intercept + X.shape[1] + Y.shape[1])))
    with np.errstate(all="ignore"):
        rows: RowReader
        if isinstance(X, SplitMatrix):
            rows = SplitRows(X, Y, weights, intercept)
        else:
            rows = DenseRows(X, Y, weights, left_out)
        matrix = None
        # Small problems take the stable route outright: there is no time to save.
        if len(X) > min(2 * rows.block, max(2 * rows.width, 2e7 / rows.width**2)):
            matrix = gram_factor(rows, threads or allowed_threads())
        if matrix is None:
            matrix = _by_householder(rows)
    factor = Factor(matrix, rows.shift)
    return factor if intercept else _without_ones(factor)


def _by_householder(rows: RowReader) -> Array:
    matrix = np.zeros((0, rows.width))
    for index, block in enumerate(rows.blocks()):
        matrix = append_rows(matrix, block) if index else triangularise(block)
        if not np.isfinite(matrix).all() or not np.isfinite(block).all():
            rows.require_finite(index * rows.block)
            raise InputError("X, y or the weights are too large for float64. Rescale them.")
    return matrix


def _without_ones(factor: Factor) -> Factor:
    """Remove the column of ones that the scan put first."""
    matrix, shift = factor
    if shift[1] == 1 and not matrix[:, 1].any():
        # X brings its own ones, which take over the role and keep the shift.
        matrix, shift = np.delete(matrix, 1, axis=1), np.delete(shift, 1)
        if len(matrix) == 1:
            return Factor(matrix, shift)
        top, extra = np.delete(matrix, 1, axis=0), matrix[1:2]
        return Factor(append_rows(top, extra) if extra.any() else np.asfortranarray(top), shift)
    centre = matrix[:1, 1:] + matrix[0, 0] * shift[1:]
    return Factor.unshifted(append_rows(matrix[1:, 1:], centre))
