"""The training rows, reduced once to what every node needs."""

import numpy as np
import pandas as pd

from conjugate_lm.base.inputs import Array
from conjugate_lm.engines.integrated.arrangement import Arrangement
from conjugate_lm.linalg.blocks import rows as blocks
from conjugate_lm.linalg.blocks.rows import BlockRows, Combination, Layout, Products
from conjugate_lm.models.parts.part import Part


class Reduction:
    """Cross-products; or, where the errors have hyperparameters, a few rows to make them from.

    The dense columns are split into their regressions on each level's leading columns, `between`,
    and what is left. The first `orthonormal` of them are also multiplied by the rotation `turn`.
    """

    def __init__(self, arranged: Arrangement, rows: BlockRows, orthonormal: int) -> None:
        self._model = model = arranged.model
        self._log_weights = np.log(arranged.weights).sum() / 2
        levels = len(arranged.leading.labels) if arranged.leading else 1
        rows = rows.scaled(np.sqrt(arranged.weights))
        by_level = np.argsort(rows.level, kind="stable")
        between = _regressions(rows.take(by_level), levels)
        within = rows.dense - np.einsum("rk,rkw->rw", rows.leading, between[rows.level])
        # Columns that vary only between levels get axes of their own, where nothing cancels.
        self.turn, block = np.eye(within.shape[1]), within[:, :orthonormal]
        self.turn[:orthonormal, :orthonormal] = np.linalg.eigh(block.T @ block)[1]
        self.between = np.ascontiguousarray((between @ self.turn).transpose(1, 2, 0)[:, :, None])
        rows = rows._replace(dense=within @ self.turn)

        varies = model.serial or model.unequal
        self._terms = self._cells(arranged, rows) if varies else [rows.take(by_level)]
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

    def products(self, values: dict[Part, Array]) -> tuple[Products, Array | float]:
        """Return the whitened rows' cross-products, and the log determinant of the whitening."""
        if self._fixed is not None:
            return self._fixed, self._log_weights
        factors = self._model.whitening(values, *self._kinds)
        whitened = Combination(self._terms, [each[:, self._kind_of_row] for each in factors])
        log_determinant = self._log_weights + np.log(factors[0]) @ self._kind_counts
        return blocks.cross_products(whitened, self.layout), log_determinant

    def _cells(self, arranged: Arrangement, rows: BlockRows) -> list[BlockRows]:
        """BlockRows of one kind are whitened alike at every node, so many can stand as a few."""
        traits = arranged.gaps, arranged.spread, arranged.spread[arranged.previous]
        table = pd.DataFrame(np.column_stack(traits))
        kinds = table.groupby(list(table), sort=False).ngroup().to_numpy()
        _, examples, self._kind_counts = np.unique(kinds, return_index=True, return_counts=True)
        self._kinds = [trait[examples] for trait in traits]
        terms = [rows, rows.take(arranged.previous)] if self._model.serial else [rows]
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
