"""The linear algebra that both beliefs share: b | σ² ~ N(mean, σ² V), read off a factor."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from conjugate_lm.base import Array, InputError, listing
from conjugate_lm.base.inputs import require_finite
from conjugate_lm.linalg import (
    Factor,
    Matrix,
    SplitMatrix,
    allowed_threads,
    column_norms,
    find_dependence,
    log_determinant,
    map_threads,
    solve,
    triangularise,
)

_BLOCK_ROWS, _BLOCK_CELLS = 2048, 250_000


class ImproperBeliefError(InputError):
    """A belief was asked for something that only a proper distribution has."""


class Gaussian:
    """Quantities of a square factor of [X, y], each computed when first needed."""

    def __init__(self, factor: Factor) -> None:
        self.factor = factor
        self.p = len(factor.shift) - 1

    @cached_property
    def root(self) -> Array:
        """Upper triangular R with RᵀR the precision."""
        return self.factor.raw()[:-1, :-1]

    @cached_property
    def free(self) -> NDArray[np.bool_]:
        """Whether each coefficient is determined, given the earlier ones."""
        return find_dependence(self.root).free

    @cached_property
    def n_flat(self) -> int:
        """Number of directions in which the density is flat."""
        return int((~self.free).sum())

    @property
    def flat_along_axes(self) -> bool:
        """Whether each flat direction is one coefficient, and not a combination of several."""
        return not self.root[:, ~self.free].any()

    @cached_property
    def _free_factor(self) -> Array:
        if not self.n_flat:
            return self.factor.matrix
        return triangularise(self.factor.matrix[:, np.append(self.free, True)])

    @cached_property
    def _shifted_root(self) -> Array:
        return np.asfortranarray(self._free_factor[:-1, :-1])

    @cached_property
    def _shifted_mean(self) -> Array:
        mean = np.zeros(self.p)
        mean[self.free] = solve(self._shifted_root, self._free_factor[:-1, -1])
        return mean

    @cached_property
    def mean(self) -> Array:
        """A minimiser of the quadratic form, with undetermined coefficients at 0."""
        mean, shift = self._shifted_mean.copy(), self.factor.shift
        if self.free[0]:
            mean[0] += shift[-1] - shift[:-1] @ mean
        return mean

    @property
    def residual(self) -> float:
        """The least value of the quadratic form."""
        norm = float(self._free_factor[-1, -1])
        return norm * norm

    @property
    def log_root_determinant(self) -> float:
        """Half the log determinant of the precision of the determined coefficients."""
        return log_determinant(self._shifted_root)

    def require_determined(self, wanted: str) -> None:
        """Raise unless the precision has full rank."""
        if self.n_flat:
            raise ImproperBeliefError(
                f"{wanted} needs a proper belief, but this one is improper: it is flat, to working "
                f"precision, along the coefficients at {listing(np.flatnonzero(~self.free))}. "
                "Update it with more rows, drop columns that depend on others, or start from a "
                "proper prior on the scale of the data."
            )

    def whiten(self, A: NDArray[Any]) -> Array:
        """Return W, of shape (p, rows), with WᵀW = A V Aᵀ."""
        return solve(self._shifted_root, self._shift(A).T, transposed=True)

    def locate_and_whiten(self, A: NDArray[Any]) -> tuple[Array, Array]:
        """Return `locate` and the transpose of `whiten`. It is quickest for Fortran order."""
        shifted = self._shift(A)
        location = shifted @ self._shifted_mean + A[:, 0] * self.factor.shift[-1]
        return location, blas.dtrsm(1.0, self._shifted_root, shifted, side=1, overwrite_b=True)

    def colour(self, noise: Array) -> Array:
        """Turn standard normal rows into rows with covariance V."""
        offsets = solve(self._shifted_root, noise.T).T
        offsets[:, 0] -= offsets @ self.factor.shift[:-1]
        return offsets

    def locate(self, A: NDArray[Any]) -> Array:
        """Return A @ mean, without the cancellation that large column means would cause."""
        return self._shift(A) @ self._shifted_mean + A[:, 0] * self.factor.shift[-1]

    def project(self, A: Matrix, name: str, intercept: bool = False) -> tuple[Array, Array]:
        """Return a·mean and sqrt(aᵀVa) for each row a of `A`, in memory linear in the rows."""
        if isinstance(A, SplitMatrix):
            # The inverse of the root is not worth finding for a few rows.
            return self._project_split(A) if len(A) > self.p else self.project(np.asarray(A), name)
        location, spread = np.empty((2, len(A)))
        for first in range(0, len(A), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            require_finite(name, A[rows], first)
            block = np.insert(A[rows], 0, 1, axis=1) if intercept else A[rows]
            location[rows], spread[rows] = self.locate(block), column_norms(self.whiten(block))
        return location, spread

    def _project_split(self, A: SplitMatrix) -> tuple[Array, Array]:
        """Invert the root once. Each sparse row then reads only a few rows of the inverse."""
        shift = self.factor.shift[:-1]
        # The last column gives the location, and the others the whitened row.
        images = np.column_stack([lapack.dtrtri(self._shifted_root)[0], self._shifted_mean])
        # Shifting a sparse column would fill it, so the first column's image takes that on.
        dense_shift = shift * (A.is_dense & A.is_dense[0])
        images[0] -= (shift - dense_shift) @ images
        images[0, -1] += self.factor.shift[-1]
        of_dense, of_sparse = images[A.is_dense], images[~A.is_dense]
        size = max(1, _BLOCK_CELLS // self.p)

        def project_block(first: int) -> Array:
            block = A[first : first + size]
            image = block.sparse @ of_sparse
            image += (block.dense - block.dense[:, :1] * dense_shift[A.is_dense]) @ of_dense
            return np.array([image[:, -1], column_norms(image[:, :-1].T)])

        blocks = map_threads(project_block, range(0, len(A), size), allowed_threads())
        location, spread = np.hstack(blocks)
        return location, spread

    def _shift(self, A: NDArray[Any]) -> Array:
        # The product is laid out as A is, since mixing the two orders is slow.
        product = np.multiply(A[:, :1], self.factor.shift[:-1], out=np.empty_like(A, dtype=float))
        return np.subtract(A, product, out=product)
