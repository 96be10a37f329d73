"""The normal posterior of all effects at each of a batch of nodes, with σ² left out."""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from conjugate_lm.base import Array
from conjugate_lm.linalg.blocks.rows import Combination, Layout, Products

# A pivot this small, against its column's square, is mostly rounding.
_LEAST_PIVOT = 1e-13
# A level's pivots need more margin, because their rounding spreads to every other column.
_LEAST_LEVEL_PIVOT = 1e-11
_BATCHED_UP_TO = 64


class Elimination:
    """Eliminates the leading effects, then factors the rest.

    The dense columns were stored as what is left of them within levels; `between`, of shape
    (k, dense, 1, levels), holds their regressions on the leading columns. Built from those, the
    Schur complement is a sum, and keeps its digits however large the group sd.

    `root`, of shape (nodes, k, k), is the lower Cholesky factor of one level's prior covariance.
    `precision` is the prior's for the other blocks, and is overwritten.
    """

    def __init__(
        self, products: Products, layout: Layout, between: Array, root: Array, precision: Array
    ) -> None:
        self.layout, self.first = layout, layout.crossed
        rest = precision
        rest += products.rest
        sizes = np.einsum("nii->ni", rest)
        before = sizes[:, : self.first].copy()
        self.log_determinant = self._eliminate(products, between, root, rest)
        # A perfect fit leaves no residual, but is no failure.
        rest[:, -1, -1] = rest[:, -1, -1] * (1 + 1e-15) + 1e-300
        sizes = np.hstack([before, sizes[:, self.first :]])
        self.lower = cholesky(rest)
        self._sizes, self._leading_determinant = sizes, self.log_determinant
        self.reliable = np.isfinite(self.log_determinant)
        self._read_factor()

    def _read_factor(self) -> None:
        pivots = np.einsum("nii->ni", self.lower)
        self.reliable &= (pivots[:, :-1] ** 2 > _LEAST_PIVOT * self._sizes[:, :-1]).all(axis=1)
        self.reliable &= np.isfinite(pivots).all(axis=1)
        self.lower[~self.reliable] = np.eye(pivots.shape[1])
        self.log_determinant = self._leading_determinant + 2 * np.log(pivots[:, :-1]).sum(axis=1)
        self.residual = pivots[:, -1] ** 2
        self.is_perfect = self.residual < _LEAST_PIVOT * self._sizes[:, -1]
        self._inverse_root = inverse_lower(self.lower[:, self.first : -1, self.first : -1])
        self.mean = (self.lower[:, -1:, self.first : -1] @ self._inverse_root)[:, 0]

    def shrink(self, rows: Array, g: float) -> Array:
        """Give rows of dense columns a prior about zero, with g times the covariance they now have.

        Returns the log of that prior's normaliser.
        """
        lower = self.lower[:, self.first :, self.first :]
        axes, upper = np.linalg.qr(self._inverse_root @ rows[:, :-1].T)
        whitening = inverse_lower(upper.swapaxes(1, 2))
        prior = np.concatenate([lower[:, :-1, :-1] @ axes, (whitening @ rows[:, -1])[:, None]], 1)
        lower[...] = cholesky(lower @ lower.swapaxes(1, 2) + prior @ prior.swapaxes(1, 2) / g)
        self._read_factor()
        return np.log(np.abs(np.einsum("nii->ni", whitening)) / np.sqrt(g)).sum(axis=1)

    def _eliminate(self, products: Products, between: Array, root: Array, rest: Array) -> Array:
        own, shared = products.leading, products.leading_dense
        factor, inverse = (m.transpose(1, 2, 0)[..., None] for m in (root, inverse_lower(root)))
        inner = _times(_times(factor.swapaxes(0, 1), own), factor)
        inner += np.eye(len(own))[:, :, None, None]
        log_determinant = _invert(inner).sum(axis=1)
        half = _times(factor, inner)
        # Multiplying by the root and by its inverse loses this many digits.
        sizes = np.sqrt(np.einsum("iinl->in", own))
        lost = _times(np.abs(factor), np.abs(inverse))[..., 0] * sizes[:, None] / sizes
        log_determinant[(lost * _LEAST_LEVEL_PIVOT > 1).any(axis=(0, 1))] = np.nan
        # A level's covariance given all other effects, and the matrix that shrinks its estimate.
        self.covariance, shrinkage = _times(half, factor.swapaxes(0, 1)), _times(half, inverse)
        shrunk = _times(shrinkage, between)
        left = shrunk - _times(self.covariance, shared)
        self._dense_gains = between - left
        weighted = _times(own, shrunk) + _times(shrinkage.swapaxes(0, 1), shared)
        rest[:, self.first :, self.first :] += _over_levels(between, weighted) + _over_levels(
            shared, left
        )

        self._crossed_gains = np.zeros((len(root), 0, len(own)))
        if self.first:
            from conjugate_lm.linalg.blocks import kernels

            layout = self.layout
            by_slot = np.repeat(self.covariance, np.diff(layout.starts), axis=-1)
            crossed = np.broadcast_to(
                products.leading_crossed, (len(root), *products.leading_crossed.shape[1:])
            )
            self._crossed_gains = np.ascontiguousarray(np.einsum("abns,nsb->nsa", by_slot, crossed))
            left = np.ascontiguousarray(left.transpose(2, 3, 0, 1))
            kernels.eliminate_leading(
                layout.starts, layout.columns, crossed.copy(), self._crossed_gains, left, rest
            )
        return log_determinant

    def project_dense(self, rows: Array) -> tuple[Array, Array]:
        """Return the mean and variance, of shape (nodes, rows), of rows of dense columns alone.

        The last column is subtracted, so a row that holds its response gives minus the residual.
        """
        white = rows[..., :-1] @ self._inverse_root.swapaxes(1, 2)
        mean = (rows[..., :-1] @ self.mean[..., None])[..., 0] - rows[..., -1]
        return mean, np.einsum("nrc,nrc->nr", white, white)

    def dense_covariance(self, rows: Array) -> Array:
        """Return the covariance of those rows, of shape (nodes, rows, rows)."""
        white = rows[..., :-1] @ self._inverse_root.swapaxes(1, 2)
        return white @ white.swapaxes(1, 2)

    def project(self, rows: Combination) -> tuple[Array, Array]:
        """As `project_dense`, for sums of rows of all three blocks."""
        (first, *others), nodes, count = rows.terms, len(self.mean), len(rows.terms[0].level)
        if not (others or first.leading.any() or first.crossed.any()):
            return self.project_dense(rows.total("dense"))
        rows = Combination(rows.terms, [np.broadcast_to(f, (nodes, count)) for f in rows.factors])
        dense, variance = rows.total("dense"), np.zeros((nodes, count))
        leading = [f[..., None] * term.leading for term, f in zip(*rows)]
        for term, z in zip(rows.terms, leading):
            dense -= np.einsum("nra,awnr->nrw", z, self._dense_gains[..., term.level])
            spread = np.einsum("nra,abnr->nrb", z, self.covariance[..., term.level])
            for other, z_other in zip(rows.terms, leading):
                variance += np.einsum("nrb,nrb->nr", spread, z_other) * (term.level == other.level)
        if self.first:
            from conjugate_lm.linalg.blocks import kernels

            levels = np.column_stack([term.level for term in rows.terms])
            entries = rows.columns(), rows.crossed(), levels, np.stack(leading, axis=2)
            gains = self.layout.starts, self.layout.columns, self._crossed_gains
            variance += kernels.project_crossed(*entries, *gains, *self._crossed_inverse, dense)
        mean, rest = self.project_dense(dense)
        return mean, variance + rest

    @cached_property
    def _crossed_inverse(self) -> tuple[Array, Array]:
        root = inverse_lower(self.lower[:, : self.first, : self.first])
        upper = root.swapaxes(1, 2)
        return upper @ root, upper @ self.lower[:, self.first :, : self.first].swapaxes(1, 2)

    def draw(self, node: int, sigma: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw effects at one node, once for each `sigma`.

        Returns the leading ones, of shape (draws, levels, k), and the rest with a last entry of -1.
        """
        lower, k = self.lower[node], len(self.covariance)
        white = lower[-1, :-1] + sigma[:, None] * rng.standard_normal((len(sigma), len(lower) - 1))
        rest = linalg.solve_triangular(lower[:-1, :-1].T, white.T, check_finite=False).T
        rest = np.column_stack([rest, -np.ones(len(sigma))])
        noise = sigma[:, None, None] * rng.standard_normal((len(sigma), self.layout.levels, k))
        root = _square_root(self.covariance[:, :, node].transpose(2, 0, 1))
        return self.leading_mean(node, rest) + np.einsum("lab,dlb->dla", root, noise), rest

    def whiten(self, node: int, leading: Array, rest: Array) -> Array:
        """Return W, with WᵀW the covariance at one node of m linear combinations of all effects.

        Their multipliers are `leading`, of shape (levels, k, m), and `rest`, without the response.
        """
        layout, rest = self.layout, rest.copy()
        rest[self.first :] -= np.einsum("awl,lam->wm", self._dense_gains[:, :-1, node], leading)
        for effect in range(leading.shape[1] if self.first else 0):
            entries = self._crossed_gains[node, :, effect], layout.columns, layout.starts
            gains = sparse.csr_array(entries, (layout.levels, self.first))
            rest[: self.first] -= gains.T @ leading[:, effect]
        root = _square_root(self.covariance[:, :, node].transpose(2, 0, 1))
        own = (root.swapaxes(1, 2) @ leading).reshape(-1, rest.shape[1])
        shared = linalg.solve_triangular(self.lower[node, :-1, :-1], rest, lower=True)
        return np.vstack([own, shared])

    def leading_mean(self, node: int, rest: Array) -> Array:
        """Return the leading effects' means given the rest, both shaped as in `draw`."""
        layout = self.layout
        mean = -np.einsum("awl,dw->dla", self._dense_gains[:, :, node], rest[:, self.first :])
        for effect in range(mean.shape[-1] if self.first else 0):
            entries = self._crossed_gains[node, :, effect], layout.columns, layout.starts
            gains = sparse.csr_array(entries, (layout.levels, self.first))
            mean[..., effect] -= rest[:, : self.first] @ gains.T
        return mean


def _times(left: Array, right: Array) -> Array:
    return np.einsum("ab...,bc...->ac...", left, right)


def _over_levels(left: Array, right: Array) -> Array:
    """Return the sum over levels of leftᵀ right, of shape (nodes, columns, columns)."""
    return (left.transpose(0, 2, 1, 3) @ right.transpose(0, 2, 3, 1)).sum(axis=0)


def _invert(matrices: Array) -> Array:
    """Invert positive definite matrices of shape (k, k, ...) in place; return log determinants.

    Those are NaN where a pivot is lost to rounding.
    """
    log_determinant, sizes = np.zeros(matrices.shape[2:]), np.einsum("ii...->i...", matrices).copy()
    for j in range(len(matrices)):
        pivot, column = matrices[j, j].copy(), matrices[:, j].copy()
        log_determinant += np.log(np.where(pivot > _LEAST_LEVEL_PIVOT * sizes[j], pivot, np.nan))
        matrices[:, j], matrices[j, j], column[j] = 0.0, 1.0, 0.0
        matrices[j] /= pivot
        matrices -= column[:, None] * matrices[j]
    return log_determinant


def _square_root(covariances: Array) -> Array:
    values, vectors = np.linalg.eigh(covariances)
    return vectors * np.sqrt(values.clip(0))[:, None]


def cholesky(matrices: Array) -> Array:
    """Factor lower triangles, perhaps in place. One that is not positive definite gets NaN."""
    size = matrices.shape[1]
    if size > _BATCHED_UP_TO:
        for matrix in matrices:
            # The transpose is in LAPACK's order, so nothing is copied.
            if lapack.dpotrf(matrix.T, overwrite_a=True)[1]:
                matrix[...] = np.nan
        return matrices
    # numpy's Cholesky would raise for the whole batch if one matrix failed.
    columns = matrices.transpose(2, 1, 0).copy()
    for j in range(size):
        columns[j, j:] -= np.einsum("kin,kn->in", columns[:j, j:], columns[:j, j])
        columns[j, j:] /= np.sqrt(columns[j, j])
        columns[j, :j] = 0.0
    return np.ascontiguousarray(columns.transpose(2, 1, 0))


def inverse_lower(lower: Array) -> Array:
    """Invert lower triangles of shape (nodes, size, size)."""
    size = lower.shape[1]
    if size > _BATCHED_UP_TO:
        return np.array([lapack.dtrtri(matrix, lower=True)[0] for matrix in lower])
    entries = lower.transpose(1, 2, 0).copy()
    inverse = np.zeros_like(entries)
    for j in range(size):
        inverse[j, :j] = -np.einsum("kn,kin->in", entries[j, :j], inverse[:j, :j])
        inverse[j, j] = 1.0
        inverse[j] /= entries[j, j]
    return np.ascontiguousarray(inverse.transpose(2, 0, 1))
