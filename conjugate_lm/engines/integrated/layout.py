"""Which block each of a model's columns belongs to, and rows laid out that way."""

import numpy as np

from conjugate_lm.base import Array, InputError
from conjugate_lm.formula import Design, Rows
from conjugate_lm.linalg.blocks.rows import BlockRows
from conjugate_lm.model import GroupedTerm, Model, Term

MAX_CROSSED_EFFECTS = 4000


class BlockLayout:
    """Where each term's effects go. `errors` has each training row given the earlier ones.

    The largest grouping is `leading`, unless correlated errors link its levels. The other
    groupings' effects come next, and from `first_dense` the coefficients, the special terms and the
    response. `places` has each of those terms' positions, of shape (levels or 1, width).
    """

    def __init__(self, model: Model, design: Design) -> None:
        self.model, self.design, self.p = model, design, design.matrix.shape[1]
        self.errors = model.likelihood.given_earlier(design)
        codes = {term: term.codes(design) for term in model.grouped}
        separate = [g for g, own in codes.items() if (own == own[self.errors.neighbours]).all()]
        self.leading = max(separate, key=_size, default=None)
        crossed = [term for term in model.grouped if term is not self.leading]
        self.first_dense = sum(map(_size, crossed))
        if self.first_dense > MAX_CROSSED_EFFECTS:
            raise InputError(
                f"The model has {self.first_dense:,} crossed levels and effects, of "
                f"{' and '.join(g.name for g in crossed)}, and the limit is "
                f"{MAX_CROSSED_EFFECTS:,}. Drop a term, or merge its levels."
            )
        self.places: dict[Term, np.ndarray] = {}
        start = 0
        for term in crossed:
            self.places[term] = start + np.arange(_size(term)).reshape(-1, term.width)
            start += _size(term)
        for special in model.specials:
            self.places[special] = self.p + start + np.arange(special.width)[None]
            start += special.width

    def dense_columns(self, rows: Rows, y: Array) -> Array:
        """Return the design matrix, the special terms' columns and the response, side by side."""
        return np.column_stack([rows.X, *(term.columns(rows) for term in self.model.specials), y])

    def laid_out(self, rows: Rows, dense: Array) -> BlockRows:
        """Return rows with their group entries. A level that the fit never saw gets none."""
        n = len(dense)
        level, leading = np.zeros(n, dtype=int), np.zeros((n, 0))
        columns, crossed = [np.zeros((n, 0), dtype=int)], [np.zeros((n, 0))]
        for term in self.model.grouped:
            code = term.codes(rows)
            seen = code < len(term.labels)
            values = term.columns(rows) * seen[:, None]
            if term is self.leading:
                level, leading = code * seen, values
            else:
                columns.append(self.places[term][code * seen])
                crossed.append(values)
        return BlockRows(level, leading, np.hstack(columns), np.hstack(crossed), dense)


def _size(term: GroupedTerm) -> int:
    return len(term.labels) * term.width
