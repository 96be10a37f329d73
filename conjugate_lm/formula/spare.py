"""Columns that a model does not use, but that its rows may later be put in order by."""

from collections import Counter
from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# The copy may hold this many values, or half as many as the design matrix if that is more.
_FREE_VALUES, _MOST_COLUMNS = 100_000, 100


class Spare(NamedTuple):
    """A bounded copy of such columns in the rows used, and which of the data's rows those are."""

    columns: dict[str, pd.Series]
    used: np.ndarray

    @classmethod
    def of(
        cls, data: pd.DataFrame, in_model: Container[str], used: np.ndarray, width: int
    ) -> "Spare":
        """Copy dates, then whole numbers, then other numbers, while there is room."""
        room = min(_MOST_COLUMNS, max(_FREE_VALUES // max(1, int(used.sum())), width // 2))
        names = data.columns.tolist()
        counts, ranks = Counter(names), dict(zip(names, map(_rank, data.dtypes)))
        unused = [n for n in names if n not in in_model and counts[n] == 1 and ranks[n] < np.inf]
        kept = sorted(unused, key=ranks.__getitem__)[:room]
        return cls({name: pd.Series(data[name].array[used], copy=False) for name in kept}, used)

    def followed_by(self, more: "Spare") -> "Spare":
        """Keep the columns that both sets of rows have."""
        columns = {
            name: pd.concat([column, more.columns[name]], ignore_index=True)
            for name, column in self.columns.items()
            if name in more.columns
        }
        return Spare(columns, np.r_[self.used, more.used])


def _rank(dtype: Any) -> float:
    """Say how likely a column of this type is to be a time. Text has no order to trust."""
    if isinstance(dtype, pd.PeriodDtype) or getattr(dtype, "ordered", False):
        return 0
    return {"M": 0, "m": 0, "i": 1, "u": 1, "f": 2}.get(dtype.kind, np.inf)
