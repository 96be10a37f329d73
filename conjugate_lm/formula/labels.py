"""The levels of a grouping or a series, to which new rows may add others."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from conjugate_lm.base.errors import InputError
from conjugate_lm.formula.columns import ColumnType
from conjugate_lm.formula.evaluator import Evaluator, Rows
from conjugate_lm.formula.expression import Expression
from conjugate_lm.formula.levels import Levels


class Labels:
    """The combinations of some factors that occur in a frame. Numbers are labels too.

    Attributes
    ----------
    levels : list
        Each level: a column's own value, or text such as "A:x" for several columns.
    """

    def __init__(
        self, factors: tuple[Expression, ...], frame: pd.DataFrame, context: Mapping[str, Any]
    ) -> None:
        self._frame = frame
        self.name = ":".join(factor.name for factor in factors)
        self.columns = [name for factor in factors for name in factor.columns]
        labelled = {factor.plain or factor.label for factor in factors}
        self._types = {name: ColumnType(frame[name], name in labelled) for name in self.columns}
        rows = Rows.of(frame, {name: frame[name] for name in self.columns})
        self._factors = [Evaluator(factor, rows, context) for factor in factors]
        self._take_levels([_labels(each, each.learn()[1]) for each in self._factors], len(frame))

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def unrepeatable(self) -> str | None:
        """The name of a factor that would mean something else in new rows, if there is one."""
        return next((f.expression.name for f in self._factors if f.depends_on_other_rows), None)

    def within(self, frame: pd.DataFrame) -> Self:
        """Return the levels that occur in other rows. What the factors have learnt is kept."""
        if frame is self._frame:
            return self
        other = copy.copy(self)
        other._frame = frame  # noqa: SLF001
        other._take_levels(self._evaluate(frame), len(frame))  # noqa: SLF001
        return other

    def codes(self, frame: pd.DataFrame) -> tuple[np.ndarray, list[Any]]:
        """Number each row's level. Unseen levels come after the known ones, and are listed.

        If the frame lacks a column, each row has a level of its own.
        """
        if not len(frame) or not set(self.columns) <= set(frame.columns):
            return len(self) + np.arange(len(frame)), [None] * len(frame)
        codes, combinations = self._combine(self._evaluate(frame), len(frame))
        unseen = {key: name for key, name in combinations.items() if key not in self._positions}
        added = {key: len(self) + at for at, key in enumerate(unseen)}
        positions = [added[key] if key in added else self._positions[key] for key in combinations]
        return np.array(positions, dtype=int)[codes], list(unseen.values())

    def _evaluate(self, frame: pd.DataFrame) -> list[pd.Series]:
        rows = Rows.of(frame, {name: own.conform(frame[name]) for name, own in self._types.items()})
        return [_labels(each, each.fields(rows)) for each in self._factors]

    def _take_levels(self, columns: list[pd.Series], rows: int) -> None:
        self._levels = list(map(Levels.of, columns))
        combinations = self._combine(columns, rows)[1]
        self._positions = {key: at for at, key in enumerate(combinations)}
        self.levels = list(combinations.values())

    def _combine(self, columns: list[pd.Series], rows: int) -> tuple[np.ndarray, dict[tuple, Any]]:
        """Number the combinations that occur, and name each under its factors' codes."""
        codes, each, names = np.zeros(rows, dtype=int), [], []
        for levels, column in zip(self._levels, columns):
            own, unseen = levels.codes(column)
            codes = pd.factorize(codes * (len(levels) + len(unseen)) + own, sort=True)[0]
            each.append(own)
            names.append(levels.values + unseen)
        examples = np.empty(codes.max() + 1, dtype=int)
        examples[codes] = np.arange(rows)
        keys = list(zip(*(own[examples].tolist() for own in each))) or [()]
        if len(names) == 1:
            return codes, {key: names[0][key[0]] for key in keys}
        return codes, {key: ":".join(str(n[at]) for n, at in zip(names, key)) for key in keys}


def _labels(factor: Evaluator, fields: dict[Any, pd.Series]) -> pd.Series:
    if list(fields) != [None] or fields[None].isna().any():
        raise InputError(f"The grouping {factor.expression.name} needs one label for each row.")
    return fields[None]
