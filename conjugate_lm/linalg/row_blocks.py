"""The rows of Z = [1, X, Y], shifted to near their centre and weighted, one block at a time.

The intercept and the weights enter the linear algebra here and nowhere else.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from conjugate_lm.base import Array
from conjugate_lm.base.inputs import require_finite
from conjugate_lm.linalg.split import SplitMatrix
from conjugate_lm.linalg.threads import map_threads, one_blas_thread

_BLOCK_CELLS = 50_000
_SAMPLE_ROWS = 256
_SPLIT_BLOCK_ROWS = 8192


class DenseRows:
    """Rows from arrays. `left_out` marks those of weight 0 that may hold anything, even NaN."""

    def __init__(
        self,
        X: NDArray[Any],
        Y: NDArray[Any],
        weights: Array | None,
        left_out: NDArray[np.bool_] | None = None,
        block: int | None = None,
        shifted: bool = True,
    ) -> None:
        self.X, self.Y, self.weights, self.left_out = X, Y, weights, left_out
        self.width, self.responses = 1 + X.shape[1] + Y.shape[1], Y.shape[1]
        self.block = block or _block_rows(self.width)
        step = max(1, len(X) // _SAMPLE_ROWS)
        chosen = np.arange(0, len(X), step) if weights is None else np.flatnonzero(weights)[::step]
        self.shift = np.zeros(self.width)
        if shifted and len(chosen):
            sample = np.hstack([X[chosen], Y[chosen]], dtype=float)
            centre = np.average(sample, 0, None if weights is None else weights[chosen])
            # Clipping makes a constant column vanish exactly.
            centre = centre.clip(sample.min(axis=0), sample.max(axis=0))
            self.shift[1:] = np.where(np.isfinite(centre), centre, 0.0)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Array]:
        """Yield consecutive blocks, all in one buffer."""
        split, stop = 1 + self.X.shape[1], len(self.X) if stop is None else stop
        order: Any = "F" if self.X.flags.f_contiguous else "C"
        buffer = np.ones((min(self.block, stop - start), self.width), order=order)
        # On short rows, numpy subtracts a full block faster than it broadcasts one row.
        x_shift = self.shift[None, 1:split]
        if order == "C" and self.width < 100 and stop - start > self.block:
            x_shift = x_shift.repeat(self.block, axis=0)
        for first in range(start, stop, self.block):
            rows = slice(first, min(first + self.block, stop))
            block = buffer[: rows.stop - first]
            np.subtract(self.X[rows], x_shift[: len(block)], out=block[:, 1:split])
            np.subtract(self.Y[rows], self.shift[split:], out=block[:, split:])
            if self.weights is not None:
                block[:, 0] = 1.0
                block *= np.sqrt(self.weights[rows, None])
            if self.left_out is not None:
                block[self.left_out[rows]] = 0.0
            yield block

    def require_finite(self, first: int) -> None:
        """Raise at the first NaN or infinity that counts, in the block that starts at `first`."""
        rows = slice(first, first + self.block)
        left_out = False if self.left_out is None else self.left_out[rows, None]
        require_finite("X", np.where(left_out, 0, self.X[rows]), first)
        require_finite("y", np.where(left_out, 0, self.Y[rows]), first)

    def gram(self, threads: int) -> Array:
        """Return ZᵀZ."""
        return self.total(lambda block: block.T @ block, threads)

    def total(self, of_block: Callable[[Any], Array], threads: int) -> Array:
        """Sum a function of each block, giving each thread its own run of rows."""

        def accumulate(span: tuple[int, int]) -> Array:
            with np.errstate(all="ignore"):
                return functools.reduce(operator.iadd, map(of_block, self.blocks(*span)))

        threads = max(1, min(threads, len(self.X) // self.block))
        edges = np.linspace(0, len(self.X), threads + 1).astype(int).tolist()
        spans = list(itertools.pairwise(edges))
        return functools.reduce(operator.iadd, map_threads(accumulate, spans, threads))


class SplitRows:
    """Rows from a split matrix, read on one thread. Sparse columns are not shifted."""

    def __init__(self, X: SplitMatrix, Y: Array, weights: Array | None, intercept: bool) -> None:
        self._is_dense = np.r_[True, X.is_dense, np.ones(Y.shape[1], dtype=bool)]
        self.width, self.responses = len(self._is_dense), Y.shape[1]
        self.block = _block_rows(self.width)
        # Without an intercept a factor keeps all its levels, and they would add up to the ones.
        self._has_ones = intercept or bool(X.is_dense[0] and (X.dense[:, 0] == 1).all())
        self._dense = DenseRows(
            X.dense, Y, weights, block=_SPLIT_BLOCK_ROWS, shifted=self._has_ones
        )
        self._sparse = X.sparse
        self.shift = np.zeros(self.width)
        self.shift[self._is_dense] = self._dense.shift

    def blocks(self) -> Iterator[Array]:
        for split in self._split_blocks():
            for first in range(0, len(split), self.block):
                yield np.asarray(split[first : first + self.block])

    def require_finite(self, first: int) -> None:
        """Do nothing, since a formula has checked its columns and its response."""

    def gram(self, threads: int) -> Array:
        dense_at, sparse_at = np.flatnonzero(self._is_dense), np.flatnonzero(~self._is_dense)
        with_dense = np.zeros((len(dense_at), self.width))
        counts = sparse.csc_array((len(sparse_at), len(sparse_at)))
        with one_blas_thread():
            for block in self._split_blocks():
                with_dense += block.dense.T @ block
                counts += block.sparse.T @ block.sparse
        gram, entries = np.zeros((self.width, self.width)), counts.tocoo()
        gram[dense_at], gram[:, dense_at] = with_dense, with_dense.T
        gram[sparse_at[entries.row], sparse_at[entries.col]] = entries.data
        return gram

    def total(self, of_block: Callable[[Any], Array], threads: int) -> Array:
        with one_blas_thread():
            return functools.reduce(operator.iadd, map(of_block, self._split_blocks()))

    def _split_blocks(self) -> Iterator[SplitMatrix]:
        weights = self._dense.weights
        for index, dense in enumerate(self._dense.blocks()):
            rows = slice(index * _SPLIT_BLOCK_ROWS, (index + 1) * _SPLIT_BLOCK_ROWS)
            block = self._sparse[rows]
            if weights is not None:
                block = sparse.diags_array(np.sqrt(weights[rows]), format="csr") @ block
            dense[:, 0] *= self._has_ones
            yield SplitMatrix(dense, block, self._is_dense)


RowReader = DenseRows | SplitRows


def _block_rows(width: int) -> int:
    return max(_BLOCK_CELLS // width, 1024, 2 * width)
