"""The training rows, reduced once to what every node needs."""

import numpy as np
import pandas as pd

from conjugate_lm.base import Array
from conjugate_lm.engines.layout import BlockLayout
from conjugate_lm.linalg.blocks import rows as blocks
from conjugate_lm.linalg.blocks.rows import BlockRows, Combination, Layout, Products
from conjugate_lm.model.likelihood import Conditional, Values


class Reduction:
    """Cross-products; or, where the errors have hyperparameters, a few rows to make them from.

    The dense columns are split into their regressions on each level's leading columns, `between`,
    and what is left. The first `orthonormal` of them are also multiplied by the rotation `turn`.
    """

    def __init__(self, arranged: BlockLayout, rows: BlockRows, orthonormal: int) -> None:
        weights = arranged.design.precisions
        self._log_weights = np.log(weights).sum() / 2
        levels = len(arranged.leading.labels) if arranged.leading else 1
        rows = rows.scaled(np.sqrt(weights))
        by_level = np.argsort(rows.level, kind="stable")
        between = _regressions(rows.take(by_level), levels)
        within = rows.dense - np.einsum("rk,rkw->rw", rows.leading, between[rows.level])
        # Columns that vary only between levels get axes of their own, where nothing cancels.
        self.turn, block = np.eye(within.shape[1]), within[:, :orthonormal]
        self.turn[:orthonormal, :orthonormal] = np.linalg.eigh(block.T @ block)[1]
        self.between = np.ascontiguousarray((between @ self.turn).transpose(1, 2, 0)[:, :, None])
        rows = rows._replace(dense=within @ self.turn)

        varies = arranged.model.likelihood.parts
        self._terms = self._compressed(arranged.errors, rows) if varies else [rows.take(by_level)]
        self.layout = Layout.of(self._terms, levels, arranged.first_dense)
        self._fixed: Products | None = None
        if not varies:
            whole = Combination(self._terms, [np.ones((1, len(by_level)))])
            self._fixed, self._terms = blocks.cross_products(whole, self.layout), []

    @property
    def values_each(self) -> int:
        """About how many numbers one node's products and their elimination take."""
        k, width, _, levels = self.between.shape
        by_level = k * (k + width) * levels + k * len(self.layout.columns)
        rows = sum(term.dense.size + term.crossed.size for term in self._terms)
        return (self.layout.crossed + width) ** 2 + by_level + rows

    def products(self, values: Values) -> tuple[Products, Array | float]:
        """Return the whitened rows' cross-products, and the log determinant of the whitening."""
        if self._fixed is not None:
            return self._fixed, self._log_weights
        factors = self._kinds.whitening(values)
        whitened = Combination(self._terms, [each[:, self._kind_of_row] for each in factors])
        log_determinant = self._log_weights + np.log(factors[0]) @ self._kind_counts
        return blocks.cross_products(whitened, self.layout), log_determinant

    def _compressed(self, errors: Conditional, rows: BlockRows) -> list[BlockRows]:
        """Rows with the same gaps and covariates get the same weights at every node.

        So the QR factor of each such kind can replace its rows.
        """
        table = pd.DataFrame(np.column_stack([errors.gaps.T, *errors.covariates]))
        kinds = table.groupby(list(table), sort=False).ngroup().to_numpy()
        _, examples, self._kind_counts = np.unique(kinds, return_index=True, return_counts=True)
        # The rows have their own weights already.
        self._kinds = errors._replace(weight_sds=np.ones_like(errors.weight_sds)).take(examples)
        terms = [rows, *map(rows.take, errors.neighbours)]
        terms, source = blocks.compress(terms, kinds)
        self._kind_of_row = kinds[source]
        return terms


def _regressions(rows: BlockRows, levels: int) -> Array:
    """Regress the dense columns on the leading ones in each level: (levels, k, dense)."""
    # Unit columns keep the rank decision free of units.
    units = np.linalg.norm(rows.leading, axis=0).clip(1e-300)
    leading = rows.leading / units
    own, shared = (
        blocks.level_products(leading[None], other[None], rows.level, levels)[:, :, 0]
        for other in (leading, rows.dense)
    )
    inverse = np.linalg.pinv(own.transpose(2, 0, 1), 1e-12, hermitian=True)
    return inverse @ shared.transpose(2, 0, 1) / units[:, None]
