"""The residuals of one belief."""

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.beliefs import Gaussian
from conjugate_lm.formula import Design

_BLOCK_ROWS = 2048


class ConjugateResiduals:
    """`Residuals` of the weighted rows, which are read in blocks."""

    def __init__(self, design: Design, prior: Gaussian, posterior: Gaussian) -> None:
        n, p = design.matrix.shape
        self._root_weights = None if design.weights is None else np.sqrt(design.weights)
        self.fitted, self._root = np.empty(n), np.empty((n, p))
        for first in range(0, n, _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            self.fitted[rows], self._root[rows] = posterior.locate_and_whiten(
                np.asarray(design.matrix[rows])
            )
        if self._root_weights is not None:
            self._root *= self._root_weights[:, None]
        self.residual = self.whiten(design.y - self.fitted)
        self.leverage = np.einsum("np,np->n", self._root, self._root)
        self.squares, self.df = posterior.residual - prior.residual, n - prior.n_flat
        self.coefficients = posterior.mean if prior.n_flat == p else None

    def whiten(self, columns: Array) -> Array:
        return columns if self._root_weights is None else columns * self._root_weights

    def explained(self, whitened: Array) -> Array:
        return whitened @ self._root

    def overlap(self, first: np.ndarray, second: np.ndarray) -> Array:
        entries = np.empty(len(first))
        for start in range(0, len(first), _BLOCK_ROWS):
            at = slice(start, start + _BLOCK_ROWS)
            pair = (self._root.take(rows[at], axis=0) for rows in (first, second))
            entries[at] = np.einsum("np,np->n", *pair)
        return entries
