"""A factor once it has met the training rows: its levels, or its numeric columns."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic.materializers import FactorValues
from scipy import sparse

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.formula.arithmetic import as_floats
from conjugate_lm.formula.columns import plain_column
from conjugate_lm.formula.evaluator import Evaluator, Fields, Rows
from conjugate_lm.formula.expression import Expression
from conjugate_lm.formula.levels import LONG, Levels
from conjugate_lm.formula.transforms import Category


class Variable:
    """A learnt factor. Its values are level codes, or a matrix with one column for each field.

    A variable that `spans_intercept` has a reduced coding too, with one column fewer.
    """

    def __init__(self, expression: Expression, training: Rows, context: Mapping[str, Any]) -> None:
        self.expression, self.name = expression, expression.name
        self._evaluator = Evaluator(expression, training, context)
        self.known: Levels | None = None

    @property
    def levels(self) -> list[Any] | None:
        return None if self.known is None else self.known.values

    @property
    def depends_on_other_rows(self) -> bool:
        return self._evaluator.depends_on_other_rows

    def learn(self) -> np.ndarray:
        """Fix the levels or the fields, and return the values in the training rows."""
        value, fields = self._evaluator.learn()
        if not isinstance(value, Category):
            fields = self._plain(fields)
            value = Category(fields[None]) if _is_text(fields) else value
        if isinstance(value, Category):
            stated = value.levels
            self.known = self._levels_of(fields[None]) if stated is None else Levels(stated)
            self._contrasts, self.spans_intercept = value.contrasts, value.spans_intercept
        else:
            metadata = FactorValues(value).__formulaic_metadata__
            self._fields, self._dropped = list(fields), metadata.drop_field
            self.spans_intercept = metadata.spans_intercept
        return self._as_values(fields, self._evaluator.training.labels)

    def values(self, rows: Rows, training: bool = False) -> np.ndarray:
        """Return the values in other rows, or in the `training` rows again."""
        fields = self._evaluator.fields(rows, training)
        return self._as_values(self._plain(fields) if self.known is None else fields, rows.labels)

    def spelt_as(self, other: "Variable") -> Self:
        """Return this variable with its levels written as another writes them."""
        result = copy.copy(self)
        if self.known is not None and other.known is not None:
            found = zip(self.known.values, map(other.known.find, self.known.values))
            result.known = Levels(
                own if at is None else other.known.values[at] for own, at in found
            )
        return result

    def with_context(self, context: Mapping[str, Any]) -> Self:
        """Return this variable with other values for the names that it borrows."""
        other, evaluator = copy.copy(self), copy.copy(self._evaluator)
        evaluator.context = {**evaluator.context, **context}
        other._evaluator = evaluator  # noqa: SLF001
        return other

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

    def _plain(self, fields: Fields) -> Fields:
        """Give a computed column of objects the type that its values have."""
        if list(fields) != [None] or self.expression.plain:
            return fields
        column = fields[None]
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if column.dtype.kind != "O" or is_categorical or column.isna().any():
            return fields
        return {None: plain_column(column, is_label=True)}

    def _numbers(self, column: pd.Series) -> Array:
        if column.dtype.kind not in "fiub":
            kind = pd.api.types.infer_dtype(column) if column.dtype == object else column.dtype
            subject = f"Column {self.name!r}" if self.expression.plain else f"The term {self.name}"
            raise InputError(
                f"{subject} has dtype {kind}. Convert it to a number, such as days since a start, "
                "or wrap it in C() if its values are categories."
            )
        return column.to_numpy(float, na_value=np.nan)

    def _levels_of(self, labels: pd.Series) -> Levels:
        levels = Levels.of(labels)
        is_computed = labels.dtype.kind == "i" and not self.expression.label
        # Coefficients are named alike for columns of whole numbers and of floats.
        if is_computed and labels.abs().max() < LONG and self._is_float_on_floats():
            return Levels(map(float, levels.values))
        return levels

    def _is_float_on_floats(self) -> bool:
        training = self._evaluator.training
        columns = {name: as_floats(column, "iu") for name, column in training.columns.items()}
        try:
            fields = self._evaluator.fields(Rows(columns, training.labels), training=True)
        except InputError:
            return False
        return fields[None].dtype.kind == "f"

    def _coding(self, reduced: bool) -> pd.DataFrame:
        coding: Any = self._contrasts
        assert self.known is not None
        if (base := self.known.find(getattr(coding, "base", None))) is not None:
            coding = replace(coding, base=self.known.values[base])
        try:
            return coding.get_coding_matrix(self.levels, reduced)
        except ValueError as error:
            raise InputError(
                f"The coding of {self.name} does not fit its levels, {listing(self.levels or [])}: "
                f"{error}"
            ) from None

    def _as_values(self, fields: Fields, labels: pd.Index) -> np.ndarray:
        if self.known is not None:
            return self._codes(fields[None], self.known, labels)
        if list(fields) != self._fields or _is_text(fields):
            raise InputError(f"{self.name} gave other columns in the fit. Give it rows like those.")
        columns = list(map(self._numbers, fields.values()))
        return columns[0][:, None] if len(columns) == 1 else np.array(columns).T

    def _codes(self, values: pd.Series, levels: Levels, labels: pd.Index) -> np.ndarray:
        codes, unseen = levels.codes(values)
        if (codes < 0).any():
            raise InputError(
                f"{self.name} has no value in the row labelled {listing(labels[codes < 0][:1])}. "
                "Make it cover every row, or compute the column beforehand, so that such rows "
                "count as missing."
            )
        if unseen:
            column = self.expression.plain or self.expression.label
            subject = f"Column {column!r}" if column else f"Cannot evaluate {self.name}: it"
            raise InputError(
                f"{subject} has the level {listing(unseen)}, which the fit never saw. Its levels "
                f"are {listing(levels.values)}. Drop those rows, or refit."
            )
        return codes


def _is_text(fields: Fields) -> bool:
    kinds = "string", "categorical", "bytes"
    return None in fields and pd.api.types.infer_dtype(fields[None].iloc[:100]) in kinds
