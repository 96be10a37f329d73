"""What a model leaves of its data, on a scale where the noise should be independent and equal."""

from typing import Protocol

import numpy as np

from conjugate_lm.base.inputs import Array
from conjugate_lm.beliefs.belief import state_of
from conjugate_lm.engines.conjugate.solution import ConjugateSolution

_BLOCK_ROWS = 2048


class Leftover(Protocol):
    """If the model is right, `residual` is normal with covariance σ²(I − H), where H = UᵀU.

    `leverage` is the diagonal of H, which is never formed. `squares`, the residual sum of squares
    with any penalty, is σ² times a χ² on `df` degrees of freedom. `fitted` is in the data's units.
    """

    fitted: Array
    residual: Array
    leverage: Array
    squares: float
    df: int

    @property
    def coefficients(self) -> Array | None:
        """The coefficients, if the line that they give is independent of the residuals."""

    def whiten(self, columns: Array) -> Array:
        """Put columns, of shape (m, n), on the scale of the residuals."""

    def explained(self, whitened: Array) -> Array:
        """Return U times each whitened column, with shape (m, any)."""

    def overlap(self, first: np.ndarray, second: np.ndarray) -> Array:
        """Return the entries of H for these pairs of rows."""


class ConjugateLeftover:
    """The `Leftover` of one belief."""

    def __init__(self, solution: ConjugateSolution) -> None:
        design, posterior = solution.design, solution.state.gaussian
        prior, (n, p) = state_of(solution.prior).gaussian, design.matrix.shape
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
