"""Weights and standard errors, given as a column's name or as values."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from conjugate_lm.base import Array, InputError, inputs
from conjugate_lm.formula.columns import plain_column, select

Weights = str | ArrayLike | None


class WeightColumn(NamedTuple):
    """The column in which a fit looks for new rows' weights, and whether it holds 1/√weight."""

    name: str
    holds_se: bool


def weight_values(data: pd.DataFrame, weights: Weights, from_se: bool = False) -> Array | None:
    """Return a weight for each row of `data`, NaN where it is missing."""
    if weights is None:
        return None
    name = "se" if from_se else "weights"
    values = row_values(name, weights, data)
    if (wrong := np.isinf(values) | (values <= 0 if from_se else values < 0)).any():
        at = int(wrong.argmax())
        raise InputError(
            f"{name} is {values[at]:g} in the row labelled {inputs.listing(data.index[[at]])}.",
            "A standard error must be positive and finite."
            if from_se
            else "A weight cannot be negative or infinite. 0 leaves the row out.",
        )
    return values**-2.0 if from_se else values


def row_values(name: str, given: str | ArrayLike, data: pd.DataFrame) -> Array:
    """Read an argument that has a number for each row of `data`. It is NaN where it is missing."""
    if isinstance(given, str):
        column = select(data, [given])[given]
    elif isinstance(given, pd.Series):
        column = given
        if len(column) == len(data):
            require_index(name, column, data.index)
    else:
        array = inputs.real_array(name, given)
        if array.ndim > 1:
            raise InputError(f"{name} has shape {array.shape}. Give one number per row.")
        column = pd.Series(np.full(len(data), array) if array.ndim == 0 else array)
    if len(column) != len(data):
        raise InputError(
            f"{name} has shape {column.shape}, but there are {len(data)} rows. Give one per row."
        )
    present = column.notna().to_numpy()
    values = np.full(len(column), np.nan)
    values[present] = inputs.real_array(name, plain_column(column[present], is_label=False))
    return values


def require_index(name: str, values: pd.Series, index: pd.Index) -> None:
    """Raise if matching by position and by label would pair the rows differently."""
    if not values.index.equals(index):
        raise InputError(
            f"{name} has a different index from the data. Reindex it, or pass "
            f"{name}.to_numpy() to match rows by position."
        )
