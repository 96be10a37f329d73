"""The one numerical object behind statistics and beliefs: a triangular factor with a shift."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from conjugate_lm.base import Array
from conjugate_lm.linalg.triangular import append_rows, triangularise


class Factor(NamedTuple):
    """The R of a QR decomposition of ``Z - Z[:, :1] * shift``, where ``Z = [X, y]``.

    When the first column is the intercept, the shift centres the others, so a large mean costs no
    digits. For any other first column it is a harmless change of basis. Moving the shift changes
    only the first row of R, which is what lets two factors merge.

    `matrix` has shape (r, m) with 1 <= r <= m, and `shift` has shape (m,) with ``shift[0] == 0``.
    """

    matrix: Array
    shift: Array

    @classmethod
    def unshifted(cls, matrix: Array) -> "Factor":
        return cls(np.asfortranarray(matrix), np.zeros(matrix.shape[1]))

    def raw(self) -> Array:
        """Return the factor of Z itself."""
        return self.moved_to(np.zeros_like(self.shift))

    def means(self) -> Array:
        """Return the weighted means of the other columns, when the first is the intercept."""
        return (self.shift + self.matrix[0] / self.matrix[0, 0])[1:]

    def merge(self, other: "Factor") -> "Factor":
        """Return the factor of both sets of rows."""
        norm = math.hypot(self.matrix[0, 0], other.matrix[0, 0])
        shift = np.zeros_like(self.shift)
        for part in (self, other) if norm else ():
            share = part.matrix[0, 0] / norm
            shift += share * (share * part.shift + part.matrix[0] / norm)
        shift[0] = 0.0
        top, bottom = self.moved_to(shift), other.moved_to(shift)
        if len(top) < len(bottom):
            top, bottom = bottom, top
        return Factor(append_rows(top, bottom, triangular=True), shift)

    def with_row(self, row: Array) -> "Factor":
        """Return the factor with one more row of Z, in O(m²)."""
        matrix, shift = self
        lead, pivot = row.item(0), matrix.item(0)
        # Once the rows so far outweigh a new one, their centre is close enough.
        if 8 * abs(lead) > abs(pivot):
            norm = math.hypot(lead, pivot)
            share = pivot / norm
            shift = share * share * shift + share / norm * matrix[0] + lead / norm / norm * row
            shift[0] = 0.0
            matrix = self.moved_to(shift)
        shifted = blas.daxpy(shift, row.copy(), len(row), -lead)
        return Factor(append_rows(matrix, shifted[None]), shift)

    def without_residual(self) -> "Factor":
        """Return a square factor with its last corner, the residual norm, set to zero."""
        matrix = self.matrix.copy(order="F")
        matrix[-1, -1] = 0.0
        return Factor(matrix, self.shift)

    def reordered(self, order: list[int]) -> "Factor":
        """Return the factor of ``Z[:, order]``."""
        if order[0] == 0:
            return Factor(triangularise(self.matrix[:, order]), self.shift[order])
        return Factor.unshifted(triangularise(self.raw()[:, order]))

    def moved_to(self, shift: Array) -> Array:
        """Return the matrix that goes with another shift."""
        matrix = self.matrix.copy(order="F")
        matrix[0] += matrix.item(0) * (self.shift - shift)
        return matrix
