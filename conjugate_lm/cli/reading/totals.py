"""Rows that sum up the others, as spreadsheets often end."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from conjugate_lm.base import InputError, listing
from conjugate_lm.cli.reading.files import note
from conjugate_lm.cli.reading.numerals import ungrouped

_SUMS, _MEANS = ["total", "totals", "grand total", "sum", "sums"], ["mean", "average", "averages"]
_FEWEST_PARTS = 4
_LABELS = {
    case(word) + end: word
    for word in _SUMS + _MEANS
    for case in (str.lower, str.capitalize, str.title, str.upper)
    for end in ("", ":")
}


def total_rows(path: Path, cells: pd.DataFrame, used: pd.DataFrame, decimal: str) -> list[int]:
    """Return the rows labelled Total or the like whose `used` cells sum up the other rows'."""
    labels: dict[int, str] = {}
    for _, column in cells.loc[:, cells.isin(list(_LABELS)).any().to_numpy()].items():
        # A label that is repeated is a level.
        labels |= column[column.isin(list(_LABELS))].drop_duplicates(keep=False).to_dict()
    if not labels:
        return []
    numbers = used.map(lambda text: ungrouped(text, decimal))
    others, totals = numbers.drop(list(labels)).astype(float), []
    sums, means = others.sum(), others.mean()
    for row, label in sorted(labels.items()):
        shown = numbers.loc[row].dropna()
        is_sum, is_mean = _agreeing(shown, sums), _agreeing(shown, means)
        as_labelled = is_sum if _LABELS[label] in _SUMS else is_mean
        unexplained = [name for name in shown.index if name not in is_sum + is_mean]
        if shown.empty or (as_labelled and not unexplained):
            note(f"{path}: row {row}, labelled {label!r}, sums up the others and is left out.")
            totals.append(row)
        elif as_labelled:
            raise InputError(
                f"{path}: row {row}, labelled {label!r}, sums up the others in "
                f"{listing(as_labelled)} but not in {listing(unexplained)}. Delete the "
                "row, or give it another label if it is data."
            )
        elif row == cells.index[-1]:
            note(
                f"{path}: the last row, labelled {label!r}, sums up no column and is read as data."
            )
    return totals


def require_no_other_total(path: Path, values: pd.DataFrame) -> None:
    """Refuse a last row that holds the sums of the columns in use, whatever its label."""
    numbers = values.select_dtypes("number").astype(float).dropna(how="all")
    if numbers.empty:
        return
    last = numbers.iloc[-1].dropna()
    others = numbers.iloc[:-1][last.index]
    # Among a few rows, or numbers that cancel, one can equal the sum by chance.
    stands_out = (last.abs() >= others.abs().max()) & ((others.abs() > 0).sum() >= _FEWEST_PARTS)
    # Subtotals count each row twice.
    for times, rows in (1, "the row"), (2, "it and the subtotals"):
        if stands_out.any() and np.allclose(times * last, others.sum(), rtol=1e-3, atol=0):
            raise InputError(
                f"{path}: the last row holds the sums of {listing(last.index)}. Delete {rows}. If "
                "it is data, move it further up."
            )


def _agreeing(shown: pd.Series, values: pd.Series) -> list[str]:
    """Return the columns whose text gives their value. It was rounded, and so were its parts."""
    rounding = {name: 0.5 * 10.0 ** -len(text.partition(".")[2]) for name, text in shown.items()}
    return [
        str(name)
        for name, text in shown.items()
        if math.isclose(float(text), values[name], rel_tol=0.01, abs_tol=rounding[name])
    ]
