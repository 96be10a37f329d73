"""Rows that sum up the others, as spreadsheets often end."""

import math
from pathlib import Path

import pandas as pd

from conjugate_lm.cli.files import note
from conjugate_lm.cli.numerals import ungrouped
from conjugate_lm.core.errors import InputError
from conjugate_lm.core.inputs import listing

_SUMS, _MEANS = ["total", "totals", "grand total", "sum", "sums"], ["mean", "average", "averages"]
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


def _agreeing(shown: pd.Series, values: pd.Series) -> list[str]:
    """Return the columns whose text gives their value. It was rounded, and so were its parts."""
    rounding = {name: 0.5 * 10.0 ** -len(text.partition(".")[2]) for name, text in shown.items()}
    return [
        str(name)
        for name, text in shown.items()
        if math.isclose(float(text), values[name], rel_tol=0.01, abs_tol=rounding[name])
    ]
