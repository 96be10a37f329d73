"""A factor's values in any rows, provided that a row's value is the same in any company."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.utils.cast import as_columns

from conjugate_lm.base.errors import InputError
from conjugate_lm.formula.expression import Columns, Expression, State
from conjugate_lm.formula.transforms import Category

# A frame of training rows may number them in a column of this name. Any of them can then be given
# the values that they had in the fit, even by a term that reads other rows.
TRAINING_ROW = "(training row)"
_MOST_COMPANY = 2000

# A factor's columns by their names. A single column has the name None.
Fields = dict[Any, pd.Series]


class Rows(NamedTuple):
    """Columns with no gaps, numbered from 0, and the rows' own labels for messages."""

    columns: Columns
    labels: pd.Index
    in_training: np.ndarray | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: Columns) -> "Rows":
        """Return a frame's rows, with these columns."""
        numbered = {name: column.reset_index(drop=True) for name, column in columns.items()}
        at = frame[TRAINING_ROW].to_numpy() if TRAINING_ROW in frame.columns else None
        return cls(numbered, frame.index, at)

    def only(self, names: Iterable[str]) -> "Rows":
        return self._replace(columns={name: self.columns[name] for name in names})

    def take(self, at: np.ndarray) -> "Rows":
        return Rows(_taken(self.columns, at), self.labels[at])


class Evaluator:
    """An expression, with what center() and its like learnt from the training rows."""

    def __init__(self, expression: Expression, training: Rows, context: Mapping[str, Any]) -> None:
        self.expression, self.context = expression, context
        self.training = training.only(expression.columns)
        self._state: State = {}

    def learn(self) -> tuple[Any, Fields]:
        """Return the value in the training rows, as it came and as columns."""
        value, doubtful = self.expression.trace(self.training.columns, self.context, self._state)
        rows = len(self.training.labels)
        self._summarises = any(_is_summary(result, rows) for result in doubtful)
        self._may_mix_rows = bool(doubtful or self.expression.borrowed)
        return value, self._as_fields(value, rows)

    def fields(self, rows: Rows, training: bool = False) -> Fields:
        """Return the columns in some rows. Unless they are the `training` rows, check them."""
        if self._may_mix_rows and rows.in_training is not None:
            return _taken(self._evaluate(self.training), rows.in_training)
        if training or not self._may_mix_rows:
            return self._evaluate(rows)
        if not self.depends_on_other_rows:
            alone = self._evaluate(rows)
            if self._is_alike_in_company(rows, alone):
                return alone
        raise depends_on_other_rows(self.expression.name)

    @cached_property
    def depends_on_other_rows(self) -> bool:
        """Whether the training rows alone show it. If not, the rows asked for still may."""
        if self._summarises or not self._may_mix_rows:
            return self._summarises
        training, company = self.training, self._company
        samples = [training.take(np.arange(len(training.labels))[::-1])]
        for column in company.columns.values():
            ranks = column.factorize(sort=True)[0]
            samples += [company.take(np.array([at])) for at in (ranks.argmin(), ranks.argmax())]
        try:
            return not all(self._is_alike_in_company(s, self._evaluate(s)) for s in samples)
        except InputError:
            return True

    @cached_property
    def _company(self) -> Rows:
        count = len(self.training.labels)
        return self.training.take(np.linspace(0, count - 1, min(count, _MOST_COMPANY)).astype(int))

    def _is_alike_in_company(self, rows: Rows, alone: Fields) -> bool:
        """Whether these rows and training rows have the same values together as apart."""
        first, count = len(self._company.labels), len(rows.labels)
        columns = {n: _joined(c, rows.columns[n]) for n, c in self._company.columns.items()}
        both = Rows(columns, pd.RangeIndex(first + count))
        try:
            together, company = self._evaluate(both), self._evaluate(both.take(np.arange(first)))
        except InputError:
            return False
        return list(together) == list(company) == list(alone) and all(
            _are_equal(column, _joined(company[name], alone[name]))
            for name, column in together.items()
        )

    def _evaluate(self, rows: Rows) -> Fields:
        value = self.expression.evaluate(rows.columns, self.context, self._state)
        return self._as_fields(value, len(rows.labels))

    def _as_fields(self, value: Any, rows: int) -> Fields:
        value = value.values if isinstance(value, Category) else as_columns(value)
        fields = value if isinstance(value, dict) else {None: value}
        return {name: self._one_for_each_row(each, rows) for name, each in fields.items()}

    def _one_for_each_row(self, value: Any, rows: int) -> pd.Series:
        value = getattr(value, "__wrapped__", value)
        if np.shape(value) != (rows,):
            found = f"has shape {np.shape(value)}" if np.ndim(value) else f"is just {value!r}"
            raise InputError(
                f"The term {self.expression.name} {found}, but needs a value for each of {rows:,} "
                "rows. Write a column's name without quotes, and in `backticks` if it holds digits "
                "or signs."
            )
        return value if isinstance(value, pd.Series) else pd.Series(value)


def depends_on_other_rows(name: str) -> InputError:
    """Return the refusal to compute a term for new rows."""
    return InputError(
        f"The term {name} depends on other rows than its own, so it would mean something else in "
        "new data. Use center() or scale(), which remember the training data, or compute the "
        "column beforehand."
    )


def _is_summary(result: Any, rows: int) -> bool:
    """Whether a step made a few numbers, such as a mean or the quantiles, out of a column."""
    if isinstance(result, np.ndarray | pd.Series | pd.Index):
        return rows not in result.shape
    return np.isscalar(result)


def _taken(columns: Mapping[Any, pd.Series], at: np.ndarray) -> Fields:
    return {name: column.take(at).reset_index(drop=True) for name, column in columns.items()}


def _joined(first: pd.Series, second: pd.Series) -> pd.Series:
    if first.dtype == bool and second.dtype.kind in "fi":
        # pandas would make objects of both.
        first = first.astype(second.dtype)
    return pd.concat([first, second], ignore_index=True)


def _are_equal(first: pd.Series, second: pd.Series) -> bool:
    if first.dtype.kind != "f" or second.dtype.kind != "f":
        codes = _joined(first.astype(object), second.astype(object)).factorize()[0]
        return np.array_equal(*np.split(codes, 2))
    a, b = (column.to_numpy(float, na_value=np.nan) for column in (first, second))
    finite = a[np.isfinite(a)]
    return np.allclose(a, b, 1e-13, 1e-9 * np.ptp(finite) if len(finite) else 0, equal_nan=True)
