"""A factor once it has met the training rows: its levels, or its numeric columns."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.materializers import FactorValues
from formulaic.utils.cast import as_columns
from scipy import sparse

from conjugate_lm.core.errors import InputError
from conjugate_lm.core.inputs import Array, listing
from conjugate_lm.formula.arithmetic import as_floats
from conjugate_lm.formula.columns import plain_column
from conjugate_lm.formula.expression import Columns, Expression, State
from conjugate_lm.formula.transforms import Category

_PROBED_ROWS = 24


class Rows(NamedTuple):
    """Columns with no gaps, numbered from 0, and the rows' own labels for messages."""

    columns: Columns
    labels: pd.Index

    def take(self, at: np.ndarray) -> "Rows":
        columns = {n: c.take(at).reset_index(drop=True) for n, c in self.columns.items()}
        return Rows(columns, self.labels[at])


class Variable:
    """A learnt factor. Its values are level codes, or a matrix with one column for each field.

    A variable that `spans_intercept` has a reduced coding too, with one column fewer.
    """

    def __init__(self, expression: Expression, training: Rows, context: Mapping[str, Any]) -> None:
        self.expression, self.name, self.context = expression, expression.name, context
        self._training = Rows({n: training.columns[n] for n in expression.columns}, training.labels)
        self._state: State = {}
        self.levels: list[Any] | None = None

    def learn(self) -> np.ndarray:
        """Fix the levels or the fields, and return the values in the training rows."""
        value, doubtful = self.expression.trace(self._training.columns, self.context, self._state)
        rows = len(self._training.labels)
        self._summarises = any(_is_summary(result, rows) for result in doubtful)
        self._needs_probe = bool(doubtful or self.expression.borrowed)
        plain = self._plain(value, rows)
        if isinstance(plain, Category):
            self._contrasts, self.spans_intercept = plain.contrasts, plain.spans_intercept
            self.levels = self._levels_of(plain)
        else:
            metadata = FactorValues(value).__formulaic_metadata__
            self._fields, self._dropped = list(plain), metadata.drop_field
            self.spans_intercept = metadata.spans_intercept
        return self._as_values(plain, self._training.labels)

    def values(self, rows: Rows) -> np.ndarray:
        """Return the values in other rows."""
        value = self.expression.evaluate(rows.columns, self.context, self._state)
        return self._as_values(self._plain(value, len(rows.labels)), rows.labels)

    def names(self, reduced: bool) -> list[str]:
        """Return the names of the columns."""
        if self.levels is None:
            fields = [f for f in self._fields if not (reduced and f == self._dropped)]
            return [self.name if field is None else f"{self.name}[{field}]" for field in fields]
        if self._contrasts is None or len(self.levels) <= reduced:
            return [f"{self.name}[{'T.' * reduced}{level}]" for level in self.levels[reduced:]]
        layout = self._contrasts.get_factor_format(self.levels, reduced)
        return [layout.format(name=self.name, field=field) for field in self._coding(reduced)]

    def columns(self, values: np.ndarray, reduced: bool) -> np.ndarray:
        """Turn values into the columns that `names` names."""
        if self.levels is None:
            return np.delete(values, self._fields.index(self._dropped), 1) if reduced else values
        if self._contrasts is None or len(self.levels) <= reduced:
            return (values == np.arange(reduced, len(self.levels))[:, None]).T
        return self._coding(reduced).to_numpy(float)[values]

    def sparse_coding(self, reduced: bool) -> sparse.csr_array:
        """Return the columns of a variable with levels, with one row for each level."""
        assert self.levels is not None
        count = len(self.levels)
        if self._contrasts is None or count <= reduced:
            return sparse.eye_array(count, count - reduced, k=-reduced, format="csr")
        return sparse.csr_array(self._coding(reduced).to_numpy(float))

    @cached_property
    def depends_on_other_rows(self) -> bool:
        """Whether the code summarises a column, or gives a row another value in other company."""
        if self._summarises or not self._needs_probe:
            return self._summarises
        training = self._training
        wanted, count = self.values(training), len(training.labels)
        # The rows backwards, then rows from all over each input's and the result's range, alone.
        orders = [np.argsort(c.factorize(sort=True)[0]) for c in training.columns.values()]
        orders.append(np.argsort(wanted.reshape(count, -1)[:, 0]))
        spaced = np.linspace(0, count - 1, _PROBED_ROWS).astype(int)
        samples = [np.arange(count)[::-1], *np.unique([o[spaced] for o in orders])[:, None]]
        allowed = 1e-9 * np.ptp(wanted, axis=0) + 1e-13 * np.abs(wanted).max(axis=0)
        try:
            return not all(
                (np.abs(self.values(training.take(at)) - wanted[at]) <= allowed).all()
                for at in samples
            )
        except InputError:
            return True

    def _plain(self, value: Any, rows: int) -> Category | dict[Any, Array]:
        """Sort a value into labels, or numbers by field. A single column has the field None."""
        if isinstance(value, Category):
            return value._replace(values=self._one_for_each_row(value.values, rows))
        value = as_columns(value)
        if isinstance(value, dict):
            fields = {key: self._one_for_each_row(each, rows) for key, each in value.items()}
            return {key: self._numbers(each) for key, each in fields.items()}
        column = self._one_for_each_row(value, rows)
        if column.dtype.kind == "O" and not self.expression.plain and column.notna().all():
            categorical = isinstance(column.dtype, pd.CategoricalDtype)
            column = column if categorical else plain_column(column, is_label=True)
        is_text = pd.api.types.infer_dtype(column.iloc[:100]) in ("string", "categorical", "bytes")
        return Category(column) if is_text else {None: self._numbers(column)}

    def _one_for_each_row(self, value: Any, rows: int) -> pd.Series:
        value = getattr(value, "__wrapped__", value)
        if np.shape(value) != (rows,):
            found = f"has shape {np.shape(value)}" if np.ndim(value) else f"is just {value!r}"
            raise InputError(
                f"The term {self.name} {found}, but needs a value for each of {rows:,} rows. Write "
                "a column's name without quotes, and in `backticks` if it holds digits or signs."
            )
        return value if isinstance(value, pd.Series) else pd.Series(value)

    def _numbers(self, column: pd.Series) -> Array:
        if column.dtype.kind not in "fiub":
            kind = pd.api.types.infer_dtype(column) if column.dtype == object else column.dtype
            subject = f"Column {self.name!r}" if self.expression.plain else f"The term {self.name}"
            raise InputError(
                f"{subject} has dtype {kind}. Convert it to a number, such as days since a start, "
                "or wrap it in C() if its values are categories."
            )
        return column.to_numpy(float, na_value=np.nan)

    def _levels_of(self, category: Category) -> list[Any]:
        if category.levels is not None:
            return category.levels
        labels = category.values
        if labels.dtype == object and pd.api.types.infer_dtype(labels, skipna=False) == "string":
            return sorted(set(labels.to_numpy()))
        levels = labels.astype("category").cat.categories
        if levels.dtype.kind == "i" and not self.expression.label and self._is_float_on_floats():
            # Coefficients are named alike for columns of whole numbers and of floats.
            levels = levels.astype(float) if np.abs(levels).max() < 2**53 else levels
        return list(levels)

    def _is_float_on_floats(self) -> bool:
        columns = {name: as_floats(c, "iu") for name, c in self._training.columns.items()}
        try:
            value = self.expression.evaluate(columns, self.context, self._state)
        except InputError:
            return False
        return np.asarray(value.values).dtype.kind == "f"

    def _coding(self, reduced: bool) -> pd.DataFrame:
        assert self._contrasts is not None
        try:
            return self._contrasts.get_coding_matrix(self.levels, reduced)
        except ValueError as error:
            raise InputError(
                f"The coding of {self.name} does not fit its levels, {listing(self.levels or [])}: "
                f"{error}"
            ) from None

    def _as_values(self, plain: Category | dict[Any, Array], labels: pd.Index) -> np.ndarray:
        if self.levels is not None:
            labelled = plain.values if isinstance(plain, Category) else pd.Series(plain[None])
            return self._codes(labelled, self.levels, labels)
        if isinstance(plain, Category) or list(plain) != self._fields:
            raise InputError(f"{self.name} gave other columns in the fit. Give it rows like those.")
        columns = list(plain.values())
        return columns[0][:, None] if len(columns) == 1 else np.array(columns).T

    def _codes(self, values: pd.Series, levels: list[Any], labels: pd.Index) -> np.ndarray:
        codes, seen = values.factorize()
        if (codes < 0).any():
            raise InputError(
                f"{self.name} has no value in the row labelled {listing(labels[codes < 0][:1])}. "
                "Make it cover every row, or compute the column beforehand, so that such rows "
                "count as missing."
            )
        # A dict matches by equality, so that 1, 1.0 and True are one level.
        positions = {level: at for at, level in enumerate(levels)}
        if unseen := [value for value in seen if value not in positions]:
            column = self.expression.plain or self.expression.label
            subject = f"Column {column!r}" if column else f"Cannot evaluate {self.name}: it"
            raise InputError(
                f"{subject} has the level {listing(unseen)}, which the fit never saw. Its levels "
                f"are {listing(levels)}. Drop those rows, or refit."
            )
        return np.array([positions[value] for value in seen], dtype=int)[codes]


def _is_summary(result: Any, rows: int) -> bool:
    """Whether a step made a few numbers, such as a mean or the quantiles, out of a column."""
    if isinstance(result, np.ndarray | pd.Series | pd.Index):
        return rows not in result.shape
    return np.isscalar(result)
