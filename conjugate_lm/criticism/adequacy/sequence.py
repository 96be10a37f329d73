"""Which row follows which."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from conjugate_lm.base import InputError, listing
from conjugate_lm.criticism.adequacy.checked_fit import literal
from conjugate_lm.formula import Design
from conjugate_lm.likelihoods.clock import Clock


class RowOrder(NamedTuple):
    """Row `later[i]` comes just after row `earlier[i]`, in the order that `name` describes.

    `remedy` says how to model a correlation between them.
    """

    earlier: np.ndarray
    later: np.ndarray
    name: str
    remedy: str


def sequence_of(design: Design, order: Any) -> RowOrder:
    """Follow `order`; else the times of the model's own ar1; else the rows as given."""
    order = design.formula.time if order is None else order
    if order is None:
        rows = np.arange(len(design.y))
        remedy = (
            'If that is the order in time, number the rows with data["step"] = range(len(data)), '
            'and fit with errors=clm.errors.ar1("step"). Rows sorted by the response are no time '
            "series, and rows sorted by a group or a predictor may only lack a term for it."
        )
        return RowOrder(rows[:-1], rows[1:], "the rows as given", remedy)
    times = _times(design, order)
    # A column of the data brings its name with it.
    order = order.name if isinstance(order, pd.Series) else order
    name = order if isinstance(order, str) else "the values in order="
    steps = times.factorize(sort=True)[0]
    # A row with no time has no neighbours.
    rows = np.flatnonzero(steps >= 0)
    if steps.max() < 1:
        raise InputError("order has one value or none in the rows used. Give times that differ.")
    has_ties = steps.max() + 1 < len(rows)
    by, series = _series(design, steps, rows, has_ties)
    rows = rows[np.argsort((series * (steps.max() + 1) + steps)[rows], kind="stable")]
    linked = series[rows[:-1]] == series[rows[1:]]

    column, within = order if isinstance(order, str) else "step", ""
    if by:
        name, within = f"{name} within {by}", f", by={literal(by)}"
    remedy = f"with errors=clm.errors.ar1({literal(column)}{within})."
    if has_ties and not by:
        name += ", with ties as given"
        remedy = f"Fit {remedy} Times repeat, so add by= with the column that tells series apart."
    elif not isinstance(order, str):
        remedy = f'Put the times, as whole numbers, in a column "step", and fit {remedy}'
    elif _is_regular(times.dropna()):
        remedy = f"Fit {remedy}"
    else:
        remedy = (
            f'Number the times with data["step"] = data[{literal(order)}].rank(method="dense"), '
            f'and fit with errors=clm.errors.ar1("step"{within}).'
        )
    return RowOrder(rows[:-1][linked], rows[1:][linked], name, remedy)


def _times(design: Design, order: Any) -> pd.Series:
    """Return a time for each row used."""
    if isinstance(order, str):
        if order not in (columns := design.formula.columns):
            raise InputError(
                f"order={order!r} is none of the model's columns, {listing(columns)}, "
                f"and a fit keeps no others. Pass its values: order=data[{literal(order)}]."
            )
        times = design.frame[order]
    else:
        index = design.frame.index
        is_labelled = isinstance(order, pd.Series) and order.index.is_unique
        if is_labelled and index.is_unique and index.isin(order.index).all():
            order = order.reindex(index)
        times = design.in_rows_used("order", order)
    is_labels = isinstance(times.dtype, pd.CategoricalDtype) and not times.dtype.ordered
    kind = types.infer_dtype(times.cat.categories if is_labels else times)
    if kind in ("string", "bytes", "mixed", "mixed-integer", "complex"):
        raise InputError(
            f"order holds {listing(times[:1])}, which has no order in time. Give numbers or dates, "
            "as from pd.to_datetime."
        )
    return times.astype(object) if is_labels else times


def _series(
    design: Design, steps: np.ndarray, rows: np.ndarray, has_ties: bool
) -> tuple[str | None, np.ndarray]:
    """Find a column of labels within which no time repeats, and number its levels."""
    groupings = [g.by.factors[0].plain for g in design.formula.groups if len(g.by.factors) == 1]
    labels = filter(design.predictors.is_categorical, design.predictors.columns)
    for name in filter(None, [design.formula.series, *([*groupings, *labels] if has_ties else [])]):
        series, levels = design.frame[name].factorize()
        if len(levels) < len(rows) == len(pd.unique((series * (steps.max() + 1) + steps)[rows])):
            return name, series
    return None, np.zeros(len(steps), dtype=int)


def _is_regular(times: pd.Series) -> bool:
    try:
        Clock(times).steps(times)
    except InputError:
        return False
    return not isinstance(times.dtype, pd.CategoricalDtype)
