"""The one door through which data frames come in, whatever their dtypes."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from conjugate_lm.core.errors import InputError
from conjugate_lm.core.inputs import is_dask, listing
from conjugate_lm.formula.arithmetic import is_whole
from conjugate_lm.formula.names import quoted

# Digits with signs, brackets, separators, an exponent, and perhaps a currency or per cent sign.
_NUMBER = r"\s*[-+−<>(]?[$€£¥]?\s*[-+]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s*[%$€£]?\)?\s*"
_UNIT = r"(?:[^\W\d]|[°/²³]){1,8}\.?\s*"
# A few doses such as "10 mg" and "20 mg" are groups; more are measurements.
_MOST_GROUPS_WITH_UNITS = 8
# A few whole numbers held as text, such as cylinders or months, were made text on purpose.
_MOST_CODES = 12


class MissingColumnError(InputError):
    """The data lacks the column `name`, which the model uses."""

    name: str


class NumbersAsTextError(InputError):
    """A column of numbers arrived as text."""

    def __init__(self, name: str, values: pd.Series) -> None:
        odd = values[pd.to_numeric(values, errors="coerce").isna()]
        self.name, self.examples = name, list((odd if len(odd) else values).unique()[:3])
        super().__init__(
            f"Column {name!r} holds numbers as text, such as {listing(self.examples)}. Convert it "
            f"with pd.to_numeric, or write C({quoted(name)}) if its values are categories."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, pd.Series(self.examples))


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """Return a pandas frame for a pandas or polars frame, or a dict of columns."""
    if isinstance(data, pd.DataFrame):
        if data.columns.nlevels > 1:
            raise InputError(
                f"{name} has several levels of column names. Join them, as in "
                "frame.set_axis(['_'.join(map(str, c)) for c in frame.columns], axis=1)."
            )
        return data if types.infer_dtype(data.columns) == "string" else data.rename(columns=str)
    if is_dask(data):
        raise InputError(
            f"{name} is a Dask collection, but a formula needs its rows in memory. Call "
            ".compute(), or give its numeric columns to clm.SufficientStats.from_data."
        )
    if hasattr(data, "get_columns"):
        return pd.DataFrame({column.name: _from_polars(column) for column in data.get_columns()})
    if isinstance(data, Mapping):
        try:
            frame = pd.DataFrame([data] if all(map(types.is_scalar, data.values())) else dict(data))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} is not a table ({error}). Give columns of one length."
            ) from None
        return as_frame(frame)
    raise InputError(
        f"{name} must be a pandas or polars DataFrame or a dict of columns, not "
        f"{type(data).__name__}. Give one row as frame.iloc[[0]], records as "
        "pd.DataFrame(records), and arrays to a belief such as clm.NormalInverseGamma."
    )


def _from_polars(column: Any) -> Any:
    if type(column.dtype).__name__ == "Enum":
        return pd.Categorical(column.to_list(), column.dtype.categories.to_list())
    if column.dtype.is_integer() and column.null_count():
        return pd.array(column.to_list(), dtype="Int64")
    return column.to_list() if column.dtype.is_nested() else column.to_numpy()


def select(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, pd.Series]:
    """Return the named columns, or say which is missing and what it resembles."""
    names, counts = list(names), Counter(frame.columns.tolist())
    for name in names:
        if not counts[name]:
            known = {str(column).strip().casefold(): column for column in frame.columns}
            near = difflib.get_close_matches(name.casefold(), known, n=1)
            hint = f" Did you mean {quoted(str(known[near[0]]))}?" if near else ""
            error = MissingColumnError(
                f"The data has no column {name!r}.{hint} Its columns are {listing(frame.columns)}."
            )
            error.name = name
            raise error
        if counts[name] > 1:
            raise InputError(f"The data has several columns called {name!r}. Rename all but one.")
    return {name: frame[name] for name in names}


def plain_column(column: pd.Series, is_label: bool) -> pd.Series:
    """Copy a column with no missing values as float, int64, bool, object text or categorical.

    `is_label` says that the formula takes it as a category, so it may hold numbers as text.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories().copy()
    kind = types.infer_dtype(column)
    if kind in ("string", "mixed", "mixed-integer"):
        text, counts = _as_text(column)
        if not is_label and _is_mostly_numbers(counts):
            raise NumbersAsTextError(str(column.name), text)
        return text
    if kind == "integer" and (column.dtype.kind == "i" or is_whole(column)):
        dtype: type = np.int64
    elif kind in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        dtype = float
    elif kind == "boolean":
        dtype = bool
    else:
        return column.copy()
    return pd.Series(np.array(column, dtype=dtype), column.index, name=column.name, copy=False)


def conformed(column: pd.Series, trained: pd.Series) -> pd.Series:
    """Give a complete new column the kind that it had in training, where its values allow."""
    if isinstance(trained.dtype, pd.CategoricalDtype):
        # By equality, so that 1, 1.0 and True are one level.
        codes, values = column.astype(object).factorize()
        known = {level: at for at, level in enumerate(trained.cat.categories)}
        if not all(value in known for value in values):
            return column.astype(object)
        at = np.array([known[value] for value in values], dtype=int)[codes]
        return pd.Series(pd.Categorical.from_codes(at, dtype=trained.dtype), column.index)
    if trained.dtype == object:
        return _as_text(column)[0] if isinstance(trained.iloc[0], str) else column.astype(object)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    column = plain_column(column, is_label=trained.dtype.kind not in "fib")
    if trained.dtype.kind not in "fib":
        return column
    if column.dtype.kind not in "fib":
        raise InputError(
            f"Column {column.name!r} held numbers in the fit, but now holds {listing(column[:1])}. "
            "Give numbers."
        )
    return column.astype(float if is_fractional(column, trained).any() else trained.dtype)


def is_fractional(column: pd.Series, trained: pd.Series) -> np.ndarray:
    """Mark new numbers that a column of whole numbers, or of truth values, cannot hold."""
    if column.dtype.kind not in "fiu" or trained.dtype.kind not in "ib":
        return np.zeros(len(column), dtype=bool)
    if trained.dtype == bool:
        return ~column.isin([0, 1]).to_numpy()
    return (column.dtype.kind == "f") & ~is_whole(column, axis=())


def has_units(labels: Iterable[Any]) -> bool:
    """Whether every label is a number with a unit."""
    return all(re.fullmatch(_NUMBER + _UNIT, str(label)) for label in labels)


def _as_text(column: pd.Series) -> tuple[pd.Series, dict[str, int]]:
    """Return a complete column as Python strings, one object for each label, and their counts."""
    # Values such as 1 and 1.0 are equal, but their text differs.
    values = column if types.infer_dtype(column) == "string" else column.astype(str)
    codes, distinct = values.factorize()
    labels = distinct.astype(str).to_numpy(object)
    text = pd.Series(labels[codes], column.index, object, column.name, copy=False)
    return text, dict(zip(labels, np.bincount(codes).tolist()))


def _is_mostly_numbers(counts: dict[str, int]) -> bool:
    rows = sum(counts.values())
    repeats = len(counts) <= min(_MOST_CODES, rows - 1)
    if repeats and all(re.fullmatch(r"-?\d+", value) for value in counts):
        return False
    measured = len(counts) > _MOST_GROUPS_WITH_UNITS
    number = re.compile(f"{_NUMBER}(?:{_UNIT})?" if measured else _NUMBER)
    numeric = [count for value, count in counts.items() if number.fullmatch(value)]
    return 2 * len(numeric) >= len(counts) or 2 * sum(numeric) >= rows
