"""The rows of a model: which are used, their matrix, response and weights."""

import contextlib
import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from conjugate_lm.base import inputs
from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array
from conjugate_lm.beliefs.stats import SufficientStats, totals_of
from conjugate_lm.formula.aliasing import Aliasing, columns_of
from conjugate_lm.formula.cells import Cells
from conjugate_lm.formula.columns import (
    ColumnType,
    MissingColumnError,
    as_frame,
    plain_column,
    select,
)
from conjugate_lm.formula.encoding import Encoding
from conjugate_lm.formula.evaluator import TRAINING_ROW, depends_on_other_rows
from conjugate_lm.formula.expression import Columns, Expression
from conjugate_lm.formula.groups import require_effects_first
from conjugate_lm.formula.labels import Labels
from conjugate_lm.formula.syntax import parse
from conjugate_lm.formula.terms import Formula, NoiseTerms, Term, factors_of
from conjugate_lm.formula.weights import WeightColumn, Weights, require_index, weight_values
from conjugate_lm.linalg.split import Matrix, stacked


@dataclass(frozen=True)
class NewRows:
    """Rows to predict. `matrix`, `weights` and `frame` cover only those marked `complete`.

    `new_groups` allows levels of a grouping that the fit never saw. With `new_series`, each row's
    serial error is drawn afresh, whatever its time.
    """

    index: pd.Index
    complete: np.ndarray
    matrix: Matrix
    weights: Array | None
    frame: pd.DataFrame
    new_groups: bool = False
    new_series: bool = False

    @property
    def X(self) -> Array:
        """The matrix as an array, with every zero."""
        return np.asarray(self.matrix)

    def with_gaps(self, values: Array) -> Array:
        """Spread values along the last axis over all rows, with NaN for incomplete ones."""
        spread = np.full((*values.shape[:-1], len(self.index)), np.nan)
        spread[..., self.complete] = values
        return spread


@dataclass(frozen=True)
class Design:
    """The used rows of a frame, and the encodings that were learnt from them.

    `effects` has an encoding for each group term, and `spread` one for the terms of log σ.
    `used` marks these rows among the data's. With `from_se`, the weights are 1/se² and σ is 1.
    With `aliasing`, the predictors and the matrix lack some redundant columns of `whole`.
    """

    formula: str
    terms: Formula
    context: Mapping[str, Any]
    response: Encoding
    predictors: Encoding
    effects: list[Encoding]
    spread: Encoding | None
    groupings: dict[frozenset[str], Labels]
    frame: pd.DataFrame
    matrix: Matrix
    y: Array
    weights: Array | None
    weight_column: WeightColumn | None
    used: np.ndarray
    n_missing: int
    n_weightless: int
    from_se: bool = False
    aliasing: Aliasing | None = None
    _whole: "Design | None" = None

    @classmethod
    def learn(
        cls,
        formula: str,
        data: Any,
        weights: Weights,
        context: Mapping[str, Any] | None,
        noise: NoiseTerms | None = None,
        from_se: bool = False,
    ) -> "Design":
        """Read a formula and a frame. With `from_se`, `weights` are standard errors."""
        data = as_frame(data)
        parsed = parse(formula, data.columns, weights, context or {}, noise)
        return cls.of_terms(formula, parsed, data, weights, context or {}, from_se)

    @classmethod
    def of_terms(
        cls,
        formula: str,
        parsed: Formula,
        data: pd.DataFrame,
        weights: Weights,
        context: Mapping[str, Any],
        from_se: bool = False,
    ) -> "Design":
        """As `learn`, for a formula that has been read."""
        context = _kept_context(parsed.factors, context, len(data))
        response, predictors = (
            Encoding(parsed.response, context),
            Encoding(parsed.predictors, context),
        )
        lags = {name: lag for factor in parsed.factors for name, lag in factor.lags.items()}
        if lags:
            data = data.assign(**{name: _lagged(lag, data, context) for name, lag in lags.items()})
        values = weight_values(data, weights, from_se)
        kept, values, used, missing, weightless = _usable(data, parsed.columns, values)
        if not used.any():
            empty = data[list(kept)].isna().all() & bool(len(data))
            note = f" Always missing: {inputs.listing(empty.index[empty])}." if empty.any() else ""
            raise InputError(
                f"None of the {len(data)} rows has every value that the model uses and a positive "
                f"weight.{note} Fill the gaps, or leave those columns out."
            )
        labels = parsed.labels
        plain = {name: plain_column(column, name in labels) for name, column in kept.items()}
        frame = pd.DataFrame(plain, copy=False)
        y = np.asarray(response.learn(frame))
        if response.names != [term.name for term in response.terms] or y.shape[1] != 1:
            raise InputError(
                f"The response must be one numeric column, but gives "
                f"{inputs.listing(response.names)}. Put a single number on the left of ~."
            )
        matrix = predictors.learn(frame)
        for group in parsed.groups:
            require_effects_first(group, frame, predictors)
        effects = [Encoding(group.effects, context) for group in parsed.groups]
        spread = Encoding(parsed.spread, context) if parsed.spread else None
        others = [*effects, *([spread] if spread else [])]
        for encoding in others:
            encoding.learn(frame)
        bys = {group.by.key: group.by for group in reversed(parsed.groups)}
        groupings = {key: Labels(by.factors, frame, context) for key, by in bys.items()}
        if any(e.unrepeatable for e in others) or any(g.unrepeatable for g in groupings.values()):
            frame[TRAINING_ROW] = np.arange(len(frame))
        column = WeightColumn(weights, from_se) if isinstance(weights, str) else None
        rows = frame, matrix, y[:, 0], values, column, used, missing, weightless
        return cls(
            formula,
            parsed,
            context,
            response,
            predictors,
            effects,
            spread,
            groupings,
            *rows,
            from_se,
        )

    @property
    def X(self) -> Array:
        """The matrix as an array. If it has sparse columns, the first reading builds it."""
        return np.asarray(self.matrix)

    @cached_property
    def stats(self) -> SufficientStats:
        return SufficientStats.from_data(self.matrix, self.y, self.weights)

    @property
    def root(self) -> Array:
        """The triangular factor of the weighted matrix."""
        return totals_of(self.stats).factor.raw()[: min(self.matrix.shape), :-1]

    @property
    def whole(self) -> "Design":
        """This design with every column of the formula."""
        return self._whole or self

    @cached_property
    def undetermined(self) -> list[str]:
        """The formula's coefficients that neither the rows nor the prior determine."""
        names = self.whole.predictors.names
        return list(compress(names, self.aliasing.involved)) if self.aliasing else []

    @cached_property
    def columns(self) -> pd.DataFrame:
        """The predictors' columns in the rows used, before any transform."""
        return self.predictors.conform(self.frame)

    @property
    def n_dropped(self) -> int:
        return self.n_missing + self.n_weightless

    @property
    def precisions(self) -> Array:
        """The weights, or ones."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def rounding(self) -> float:
        """The largest noise sd that could be mere rounding of the weighted response."""
        return 10 * np.finfo(float).eps * np.abs(self.y * np.sqrt(self.precisions)).max()

    def without(self, aliasing: Aliasing) -> "Design":
        """Return this design less its redundant columns."""
        return replace(
            self,
            predictors=self.predictors.keeping(aliasing.kept),
            matrix=columns_of(self.matrix, aliasing.kept),
            aliasing=aliasing,
            _whole=self,
        )

    def cells(self, blamed: np.ndarray) -> Cells:
        """Return the levels behind the marked coefficients of `whole`."""
        return Cells(self.whole.predictors, self.whole.frame, blamed)

    def determined(
        self, rows: Matrix, describe: Callable[[int, Cells], str], *remedies: str
    ) -> Matrix:
        """Turn combinations of the coefficients of `whole` into ones of this design's own.

        At the first that the data do not determine, `describe` says which it is and why.
        """
        if self.aliasing is None:
            return rows
        if found := self.aliasing.first_undetermined(rows):
            subject = describe(found[0], self.cells(found[1]))
            raise InputError(f"The data cannot estimate {subject}.", *remedies)
        return columns_of(rows, self.aliasing.kept)

    def labels(self, by: Term) -> Labels:
        """Return the levels in these rows of a grouping, or of some of the model's columns."""
        if by.key in self.groupings:
            return self.groupings[by.key].within(self.frame)
        return Labels(by.factors, self.frame, self.context)

    def in_rows_used(self, name: str, values: Any) -> pd.Series:
        """Read a value for each of the data's rows, or for each row used."""
        if np.ndim(values) != 1 or len(values) not in (len(self.used), len(self.y)):
            raise InputError(
                f"{name} must be the name of a column that the model uses, or hold a value for "
                f"each of the data's {len(self.used):,} rows."
            )
        column = pd.Series(values)
        column = column[self.used] if len(column) > len(self.y) else column
        if isinstance(values, pd.Series):
            require_index(name, column, self.frame.index)
        return column

    def take(self, rows: np.ndarray) -> "Design":
        """Return the marked rows alone."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(
            self,
            frame=self.frame[rows],
            matrix=self.matrix[rows],
            y=self.y[rows],
            weights=weights,
            used=np.ones(np.count_nonzero(rows), dtype=bool),
        )

    def like(self, data: pd.DataFrame, weights: Weights, from_se: bool = False) -> "Design":
        """Return other rows under this encoding."""
        given, from_se = (weights, True) if from_se else self._weights_for(data, weights)
        _require_lags(data, self.terms.factors)
        values = weight_values(data, given, from_se)
        kept, values, used, n_missing, n_weightless = _usable(data, self.terms.columns, values)
        frame = pd.DataFrame(kept, copy=True)
        return replace(
            self,
            frame=frame,
            matrix=self.predictors.matrix(frame),
            y=self.response.encode(frame)[:, 0],
            weights=values,
            weight_column=WeightColumn(given, from_se) if isinstance(given, str) else None,
            used=used,
            from_se=from_se,
            n_missing=n_missing,
            n_weightless=n_weightless,
        )

    def with_context(self, context: Mapping[str, Any]) -> "Design":
        """Return this design under another context, which must encode these rows as before."""
        context = _kept_context(self.terms.factors, context, -1)
        response, predictors = (
            self.response.with_context(context),
            self.predictors.with_context(context),
        )
        for encoding, before in (response, self.y[:, None]), (predictors, self.X):
            changed = ~np.isclose(encoding.encode(self.frame), before, 1e-12, 0).all(axis=0)
            if changed.any():
                raise InputError(
                    f"context= changes {inputs.listing(np.array(encoding.names)[changed])}, so the "
                    "earlier fit is no prior for it. Leave context out, or state a new prior."
                )
        return replace(
            self, context={**self.context, **context}, response=response, predictors=predictors
        )

    def with_knots_over(self, data: pd.DataFrame, weights: Weights) -> "Design":
        """Return these rows, with each spline's knots placed among both them and more rows."""
        if not any(factor.has_knots for factor in self.terms.factors):
            return self
        _require_lags(data, self.terms.factors)
        values = weight_values(data, *self._weights_for(data, weights))
        frame = self._followed_by(pd.DataFrame(_usable(data, self.terms.columns, values)[0]))
        predictors = self.predictors.with_knots_in(frame)
        return replace(
            self,
            predictors=predictors,
            effects=[encoding.with_knots_in(frame) for encoding in self.effects],
            spread=self.spread and self.spread.with_knots_in(frame),
            matrix=predictors.matrix(self.frame),
        )

    def extended(self, data: pd.DataFrame, weights: Weights) -> "Design":
        """Return these rows followed by more."""
        more = self.like(data, weights)
        weighted = self.weights is not None or more.weights is not None
        # The model's parts will read all rows as training rows, so the new ones are checked here.
        for encoding in filter(None, [*self.effects, self.spread]):
            encoding.matrix(more.frame)
        for grouping in self.groupings.values():
            grouping.codes(more.frame)
        return replace(
            self,
            frame=self._followed_by(more.frame),
            matrix=stacked(self.matrix, more.matrix),
            y=np.concatenate([self.y, more.y]),
            weights=np.concatenate([self.precisions, more.precisions]) if weighted else None,
            weight_column=self.weight_column or more.weight_column,
            n_missing=self.n_missing + more.n_missing,
            n_weightless=self.n_weightless + more.n_weightless,
            used=np.concatenate([self.used, more.used]),
        )

    def _followed_by(self, more: pd.DataFrame) -> pd.DataFrame:
        labels = self.terms.labels
        columns = {n: ColumnType(self.frame[n], n in labels).conform(c) for n, c in more.items()}
        return pd.concat([self.frame, more.assign(**columns)]) if len(more) else self.frame

    def new_rows(
        self, new: Any, weights: Weights = None, *, weighted: bool = True, new_groups: bool = False
    ) -> NewRows:
        """Encode rows to predict; None means the training rows. The line needs no weights."""
        if new is None:
            values = self.weights if weights is None else self._training_weights(weights)
            return NewRows(
                self.frame.index, np.ones(len(self.y), dtype=bool), self.matrix, values, self.frame
            )
        new = as_frame(new, "new")
        # A row's share of its neighbours' residuals depends on its own noise.
        weighted = weighted or self.terms.time in new.columns
        values = weight_values(new, *self._weights_for(new, weights)) if weighted else None
        columns = self._needed_in(new, weighted, new_groups)
        complete = _complete(columns, len(new), values)
        frame = pd.DataFrame(columns, new.index, copy=True)
        if not complete.all():
            frame, values = frame[complete], None if values is None else values[complete]
        side = self.whole.predictors

        def describe(row: int, cells: Cells) -> str:
            levels = side.conform(frame.iloc[[row]]).to_dict("list")
            return f"the row labelled {inputs.listing(frame.index[[row]])}: {cells.cause(levels)}"

        remedy = "Leave that row out, or drop the term."
        matrix = self.determined(side.matrix(frame), describe, remedy)
        return NewRows(new.index, complete, matrix, values, frame, new_groups)

    def _needed_in(self, new: pd.DataFrame, weighted: bool, new_groups: bool) -> Columns:
        """Return the columns to predict from. New groups need no label, nor a new series a time."""
        terms = self.terms
        read = [
            *terms.predictors,
            *(t for g in terms.groups for t in g.effects),
            *terms.spread * weighted,
        ]
        groupings = factors_of(group.by for group in terms.groups)
        _require_lags(new, factors_of(read) + groupings * (not new_groups))
        columns = select(new, [name for factor in factors_of(read) for name in factor.columns])
        places = [name for factor in groupings for name in factor.columns]
        places += filter(None, [terms.time, terms.series])
        try:
            return columns | select(new, [n for n in places if n in new.columns or not new_groups])
        except MissingColumnError as error:
            new_one = "group" if error.name not in (terms.time, terms.series) else "series"
            raise InputError(
                error.cause,
                f"Add it, or pass new_groups=True to predict each row as a new {new_one}.",
                f"Add it, or pass --new-groups to predict each row as a new {new_one}.",
            ) from None

    def require_determined(self, determined: np.ndarray, way_out: str) -> None:
        """Raise, naming the columns, unless the coefficients are all determined."""
        if determined.all():
            return
        dependent = np.array(self.predictors.names)[~determined]
        rows, p = self.matrix.shape
        cause = f"{rows} rows cannot determine {p} coefficients" if rows < p else "it is collinear"
        if any(name.startswith(("cr(", "cc(", "cs(")) for name in dependent):
            cause += " (a cubic spline spans the intercept, unless it has constraints='center')"
        positions = self.predictors.positions
        terms = [t for t, at in positions.items() if len(at) > 1 and not determined[at].all()]
        drop = (
            f"Drop or simplify their terms, such as {inputs.listing(terms)}"
            if terms
            else "Drop them"
        )
        raise InputError(
            f"The posterior would be improper, because {cause}. These columns depend on earlier "
            f"ones: {inputs.listing(dependent, most=40)}.",
            f"{drop}, add rows, or {way_out}.",
            f"{drop}, or add rows.",
        )

    def _training_weights(self, weights: Weights) -> Array | None:
        if not isinstance(weights, str) or weights in self.frame.columns:
            return weight_values(self.frame, weights)
        if self.weight_column is None or weights != self.weight_column.name:
            raise InputError(f"The fit did not keep the column {weights!r}. Pass the data as new=.")
        return self.precisions**-0.5 if self.weight_column.holds_se else self.weights

    def _weights_for(self, data: pd.DataFrame, weights: Weights) -> tuple[Weights, bool]:
        """Return the weights of other rows, and whether they are standard errors."""
        if weights is not None or self.weights is None:
            return weights, False
        name = self.weight_column and self.weight_column.name
        if self.weight_column and name in data.columns:
            return self.weight_column
        remedy = f"Include the column {name!r}, or pass" if name else "Pass"
        raise InputError(
            "The fit is weighted, so new rows need weights.",
            f"{remedy} weights={', which are 1/se²' * self.from_se}.",
            f"Include the column {name!r}.",
        )


def _require_lags(data: pd.DataFrame, factors: list[Expression]) -> None:
    for name in (name for factor in factors for name in factor.lags):
        if name not in data.columns:
            raise depends_on_other_rows(name)


def _kept_context(
    factors: list[Expression], context: Mapping[str, Any], rows: int
) -> dict[str, Any]:
    """Copy what the formula borrows, so that later changes to it do not reach the fit."""
    lags = [lag for factor in factors for lag in factor.lags.values()]
    kept = {n: context[n] for factor in factors + lags for n in factor.borrowed if n in context}
    for name, value in kept.items():
        if isinstance(value, pd.Series | pd.DataFrame) and len(value) == rows:
            raise InputError(
                f"context[{name!r}] has a value for each row, but would not follow the "
                "rows of the data. Make it a column of the data."
            )
        # Modules cannot be copied.
        with contextlib.suppress(TypeError):
            kept[name] = copy.deepcopy(value)
    return kept


def _lagged(lag: Expression, data: pd.DataFrame, context: Mapping[str, Any]) -> Any:
    """Evaluate a term that reads earlier rows, with every row in its place."""
    data, labels = data.reset_index(drop=True), "groupby" in lag.name
    given = select(data, lag.columns)
    columns = {n: plain_column(c.dropna(), labels).reindex(data.index) for n, c in given.items()}
    values = lag.evaluate(columns, context, {})
    if np.shape(values) != (len(data),):
        raise InputError(f"{lag.name} needs a value for each row. Compute the column beforehand.")
    return getattr(values, "array", values)


def _complete(columns: Columns, rows: int, weights: Array | None) -> np.ndarray:
    complete = np.ones(rows, dtype=bool) if weights is None else ~np.isnan(weights)
    for column in columns.values():
        complete &= ~column.array.isna()
    return complete


def _usable(
    data: pd.DataFrame, names: list[str], values: Array | None
) -> tuple[Columns, Array | None, np.ndarray, int, int]:
    """Return the rows to fit, their weights and mask, then how many lack a value or weight."""
    columns = select(data, names)
    complete = _complete(columns, len(data), values)
    used = complete if values is None else complete & (values > 0)
    values = None if values is None else values[used]
    if not used.all():
        index = data.index[used]
        columns = {n: pd.Series(c.array[used], index, c.dtype, n) for n, c in columns.items()}
    return columns, values, used, int((~complete).sum()), int((complete & ~used).sum())
