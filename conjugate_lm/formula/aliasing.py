"""Columns that the rows cannot tell from others, and what the rows determine all the same."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.linalg import Matrix, SplitMatrix, column_norms, find_dependence, triangularise

_TOLERANCE, _BLOCK_VALUES = 1e-8, 1_000_000


class Aliasing(NamedTuple):
    """``X @ null`` is zero. `null` has a column for each of X's that is not `kept`.

    A combination of coefficients is determined by the rows if it is orthogonal to `null`.
    `norms` are the sizes of X's columns, so that no decision depends on their units.
    """

    kept: np.ndarray
    null: Array
    norms: Array

    @classmethod
    def of(cls, root: Array, columns: np.ndarray) -> "Aliasing":
        """Find which of some columns depend on those before them. `root` is X's QR factor."""
        p = root.shape[1]
        is_all = np.array_equal(columns, np.arange(p))
        free, combinations = find_dependence(root if is_all else triangularise(root[:, columns]))
        kept, null = np.ones(p, dtype=bool), np.zeros((p, np.count_nonzero(~free)))
        kept[columns[~free]] = False
        null[columns[free]], null[columns[~free]] = -combinations, np.eye(null.shape[1])
        return cls(kept, null, column_norms(root))

    @property
    def involved(self) -> np.ndarray:
        """Mark the coefficients that the rows do not determine."""
        sizes = np.abs(self.null) * self.norms[:, None]
        return ~self.kept | (sizes > _TOLERANCE * sizes.sum(axis=0)).any(axis=1)

    @property
    def folding(self) -> Array:
        """The matrix that turns all coefficients into kept ones that give the same line."""
        matrix = np.eye(len(self.kept))[self.kept]
        matrix[:, ~self.kept] = -self.null[self.kept]
        return matrix

    def first_undetermined(self, rows: Matrix) -> tuple[int, np.ndarray] | None:
        """Return the first row that is not determined, and mark the coefficients to blame."""
        inverse = np.divide(1, self.norms, out=np.zeros_like(self.norms), where=self.norms > 0)
        allowed = _TOLERANCE * self.norms @ np.abs(self.null)
        step = max(1, _BLOCK_VALUES // max(1, len(allowed)))
        for first in range(0, len(rows), step):
            block = rows[first : first + step]
            beyond = np.abs(block @ self.null) > np.outer(_absolute(block) @ inverse, allowed)
            if beyond.any():
                row = int(beyond.any(axis=1).argmax())
                kept = self.kept.copy()
                kept[~self.kept] = ~beyond[row]
                return first + row, Aliasing(kept, self.null[:, beyond[row]], self.norms).involved
        return None


def columns_of(matrix: Matrix, kept: np.ndarray) -> Matrix:
    """Return the marked columns."""
    if not isinstance(matrix, SplitMatrix):
        return matrix[:, kept]
    dense, sparse = kept[matrix.is_dense], np.flatnonzero(kept[~matrix.is_dense])
    return SplitMatrix(matrix.dense[:, dense], matrix.sparse[:, sparse], matrix.is_dense[kept])


def _absolute(matrix: Matrix) -> Matrix:
    if isinstance(matrix, SplitMatrix):
        return replace(matrix, dense=np.abs(matrix.dense), sparse=abs(matrix.sparse))
    return np.abs(matrix)
