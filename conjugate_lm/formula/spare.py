"""Columns that a model does not use, but that its rows may later be put in order by."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# The copy may hold this many values, or half as many as the design matrix if that is more.
_FREE_VALUES, _MOST_COLUMNS = 100_000, 100


class Spare(NamedTuple):
    """A bounded copy of such columns in the rows used, and which of the data's rows those are."""

    frame: pd.DataFrame
    used: np.ndarray

    @classmethod
    def of(cls, data: pd.DataFrame, in_model: pd.Index, used: np.ndarray, width: int) -> "Spare":
        """Copy dates, then whole numbers, then other numbers, while there is room."""
        room = min(_MOST_COLUMNS, max(_FREE_VALUES // max(1, int(used.sum())), width // 2))
        unused = np.flatnonzero(~(data.columns.isin(in_model) | data.columns.duplicated(False)))
        ranks = np.array([_rank(dtype) for dtype in data.dtypes.to_numpy()[unused]])
        kept = unused[np.argsort(ranks, kind="stable")[: min(room, np.isfinite(ranks).sum())]]
        # One column at a time, so that no second copy is ever held.
        columns = {name: data[name].array[used] for name in data.columns[kept]}
        return cls(pd.DataFrame(columns, data.index[used], copy=False), used)

    def followed_by(self, more: "Spare") -> "Spare":
        """Keep the columns that both sets of rows have."""
        return Spare(pd.concat([self.frame, more.frame], join="inner"), np.r_[self.used, more.used])


def _rank(dtype: Any) -> float:
    """Say how likely a column of this type is to be a time. Text has no order to trust."""
    if isinstance(dtype, pd.PeriodDtype) or getattr(dtype, "ordered", False):
        return 0
    return {"M": 0, "m": 0, "i": 1, "u": 1, "f": 2}.get(dtype.kind, np.inf)
