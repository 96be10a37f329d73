"""Which block each of a model's columns belongs to, and rows laid out that way."""

import numpy as np
import pandas as pd

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array
from conjugate_lm.engines.integrated.model import Model
from conjugate_lm.formula.design import Design
from conjugate_lm.linalg.blocks.rows import BlockRows
from conjugate_lm.models.parts import serial
from conjugate_lm.models.parts.groups import Grouping

MAX_CROSSED_EFFECTS = 4000


class Arrangement:
    """What the parts read from the training rows, and where each grouping's effects go.

    The largest grouping is `leading`, unless serial errors link its levels. The others are
    `crossed`, each with the position of its first effect.
    """

    def __init__(self, model: Model, design: Design) -> None:
        self.model, self.design, frame = model, design, design.frame
        self.p, self.weights = design.matrix.shape[1], design.precisions
        self.codes = {g: g.codes(frame, new_groups=False) for g in model.groupings}
        self.spread = model.unequal.columns(frame, True) if model.unequal else design.X[:, :0]
        self.places = model.serial.places(frame, new_groups=False) if model.serial else None
        # Each row's predecessor in its series, and the gap to it. A first row stands for its own.
        self.previous, self.gaps = np.arange(len(frame)), np.full(len(frame), np.inf)
        if self.places:
            rows, gaps = serial.neighbours(self.places, self.places)
            self.previous, self.gaps = np.where(np.isinf(gaps[0]), self.previous, rows[0]), gaps[0]

        separate = [g for g, code in self.codes.items() if (code == code[self.previous]).all()]
        self.leading = max(separate, key=_size, default=None)
        crossed = [grouping for grouping in model.groupings if grouping is not self.leading]
        edges = np.cumsum([0, *map(_size, crossed)]).tolist()
        self.crossed, self.first_dense = dict(zip(crossed, edges)), edges[-1]
        if self.first_dense > MAX_CROSSED_EFFECTS:
            raise InputError(
                f"The model has {self.first_dense:,} crossed levels and effects, of "
                f"{' and '.join(g.name for g in crossed)}, and the limit is "
                f"{MAX_CROSSED_EFFECTS:,}. Drop a term, or merge its levels."
            )

    def dense_columns(self, X: Array, y: Array) -> Array:
        """Return the design matrix, the smooths' columns and the response, side by side."""
        return np.column_stack([X, *(smooth.columns(X) for smooth in self.model.smooths), y])

    def laid_out(
        self, frame: pd.DataFrame, dense: Array, codes: dict[Grouping, np.ndarray], training: bool
    ) -> BlockRows:
        """Return rows with their group entries. A level that the fit never saw gets none."""
        n = len(dense)
        level, leading = np.zeros(n, dtype=int), np.zeros((n, 0))
        columns, crossed = [np.zeros((n, 0), dtype=int)], [np.zeros((n, 0))]
        for grouping, code in codes.items():
            seen, k = code < len(grouping.labels), len(grouping.effects)
            values = grouping.centred_columns(frame, training) * seen[:, None]
            if grouping is self.leading:
                level, leading = code * seen, values
            else:
                columns.append(self.crossed[grouping] + (k * code * seen)[:, None] + np.arange(k))
                crossed.append(values)
        return BlockRows(level, leading, np.hstack(columns), np.hstack(crossed), dense)


def _size(grouping: Grouping) -> int:
    return len(grouping.labels) * len(grouping.effects)
