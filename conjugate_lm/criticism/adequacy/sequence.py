"""Which row follows which."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from conjugate_lm.core.errors import InputError
from conjugate_lm.core.inputs import listing
from conjugate_lm.criticism.adequacy.evidence import literal
from conjugate_lm.formula.design import Design
from conjugate_lm.models.parts.clock import Clock


class Sequence(NamedTuple):
    """Row `later[i]` comes just after row `earlier[i]`, in the order that `name` describes.

    `remedy` says how to model a correlation between them.
    """

    earlier: np.ndarray
    later: np.ndarray
    name: str
    remedy: str


def sequence_of(design: Design, order: Any) -> Sequence:
    """Follow `order`; else the times of the model's own ar1; else the rows as given."""
    order = design.terms.time if order is None else order
    if order is None:
        rows = np.arange(len(design.y))
        remedy = (
            'If that is the order in time, number the rows with data["step"] = range(len(data)), '
            'and fit with errors=clm.errors.ar1("step"). Rows sorted by the response are no time '
            "series, and rows sorted by a group or a predictor may only lack a term for it."
        )
        return Sequence(rows[:-1], rows[1:], "the rows as given", remedy)
    times = _times(design, order)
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
    return Sequence(rows[:-1][linked], rows[1:][linked], name, remedy)


def _times(design: Design, order: Any) -> pd.Series:
    """Return a time for each row used."""
    if isinstance(order, str):
        spare = design.spare.columns if design.spare else {}
        if order not in design.frame and order not in spare:
            raise InputError(
                f"order={order!r} is none of the columns that the fit kept: "
                f"{listing(dict.fromkeys([*design.frame, *spare]))}. It keeps no unused text, and "
                f"only some columns of a large table. Pass order=data[{literal(order)}]."
            )
        column = design.frame[order] if order in design.frame else spare[order]
        times = column.set_axis(design.frame.index)
    else:
        times = _in_rows_used(design, order)
    is_labels = isinstance(times.dtype, pd.CategoricalDtype) and not times.dtype.ordered
    kind = types.infer_dtype(times.cat.categories if is_labels else times)
    if kind in ("string", "bytes", "mixed", "mixed-integer", "complex"):
        raise InputError(
            f"order holds {listing(times[:1])}, which has no order in time. Give numbers or dates, "
            "as from pd.to_datetime."
        )
    return times.astype(object) if is_labels else times


def _in_rows_used(design: Design, order: Any) -> pd.Series:
    index = design.frame.index
    used = design.spare.used if design.spare else np.ones(len(index), dtype=bool)
    if np.ndim(order) == 1:
        is_labelled, times = isinstance(order, pd.Series), pd.Series(order)
        times = times[used] if len(times) == len(used) else times
        if len(times) == len(index) and (not is_labelled or times.index.equals(index)):
            return times
        if is_labelled and order.index.is_unique and index.isin(order.index).all():
            return order.reindex(index)
    raise InputError(
        "order must be a column's name, a Series with the data's index, or an array with a value "
        f"for each of the data's {len(used):,} rows."
    )


def _series(
    design: Design, steps: np.ndarray, rows: np.ndarray, has_ties: bool
) -> tuple[str | None, np.ndarray]:
    """Find a column of labels within which no time repeats, and number its levels."""
    groupings = [g.by.factors[0].plain for g in design.terms.groups if len(g.by.factors) == 1]
    labels = filter(design.predictors.is_categorical, design.predictors.columns)
    for name in filter(None, [design.terms.series, *([*groupings, *labels] if has_ties else [])]):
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
