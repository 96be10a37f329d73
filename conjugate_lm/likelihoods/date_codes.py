"""Numbers that spell dates, such as 201912. Their differences are no lengths of time."""

import re
from typing import NamedTuple

import numpy as np

from conjugate_lm.base import InputError

_YEAR, _MONTH, _DAY = r"(1[6-9]\d\d|2[01]\d\d)", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_DATE, _HOUR, _SIXTY = _YEAR + _MONTH + _DAY, r"([01]\d|2[0-3])", r"([0-5]\d)"


class _Code(NamedTuple):
    """What the digits stand for, and Python that turns the column `t` into usable times."""

    meaning: str
    pattern: str
    remedy: str
    decimals: int = 0


def _parsed(form: str) -> str:
    return f'pd.to_datetime(t.astype("int64").astype(str), format="{form}")'


_CODES = [
    _Code("years and quarters", _YEAR + "([1-4])", "4 * (t // 10) + t % 10"),
    _Code("years and quarters", _YEAR + r"\.([1-4])", "4 * (t // 1) + (t % 1 * 10).round()", 1),
    _Code("years and quarters", _YEAR + "0([1-4])", "4 * (t // 100) + t % 100"),
    _Code("years and months", _YEAR + _MONTH, _parsed("%Y%m")),
    _Code("years and months", _YEAR + r"\." + _MONTH, "12 * (t // 1) + (t % 1 * 100).round()", 2),
    _Code(
        "years and weeks",
        _YEAR + r"([0-4]\d|5[0-3])",
        'pd.to_datetime(t.astype("int64").astype(str) + "1", format="%G%V%u")',
    ),
    _Code("years and days", _YEAR + r"([0-2]\d\d|3[0-5]\d|36[0-6])", _parsed("%Y%j")),
    _Code("years, months and days", _DATE, _parsed("%Y%m%d")),
    _Code("dates and hours", _DATE + _HOUR, _parsed("%Y%m%d%H")),
    _Code("dates and times", _DATE + _HOUR + _SIXTY, _parsed("%Y%m%d%H%M")),
    _Code("dates and times", _DATE + _HOUR + 2 * _SIXTY, _parsed("%Y%m%d%H%M%S")),
]
# Codes without a century are recognised by the value at which their last two digits wrap.
_CYCLES = {12: "years and months", 60: "hours and minutes"}


def require_no_code(name: object, values: np.ndarray) -> None:
    """Raise if these distinct, sorted numbers spell dates, and that would change their gaps."""
    if len(values) < 3 or _is_even(values):
        return
    if found := _spelt(values) or _cycled(values):
        meaning, remedy = found
        at = np.diff(values).argmax()
        raise InputError(
            f"The times in column {name!r} look like {meaning}: as numbers, {values[at]:.15g} and "
            f"{values[at + 1]:.15g} are {values[at + 1] - values[at]:.10g} apart.",
            f"With t = data[{name!r}], replace the column by {remedy}. If they are plain numbers, "
            "replace it by t - t.min().",
        )


def _spelt(values: np.ndarray) -> tuple[str, str] | None:
    for meaning, pattern, remedy, decimals in _CODES:
        fields = []
        for value in values:
            text = f"{value:.{decimals}f}"
            if not (found := re.fullmatch(pattern, text)) or abs(float(text) - value) > 1e-3:
                break
            fields.append(found.groups())
        else:
            # While only one field moves, the numbers measure time as well as the dates would.
            return (meaning, remedy) if sum(len(set(f)) > 1 for f in zip(*fields)) > 1 else None
    return None


def _cycled(values: np.ndarray) -> tuple[str, str] | None:
    hundreds, rest = np.divmod(values, 100)
    for cycle, meaning in _CYCLES.items():
        if len(set(hundreds)) > 2 and rest.max() <= cycle and _is_even(cycle * hundreds + rest):
            return meaning, f"{cycle} * (t // 100) + t % 100"
    return None


def _is_even(values: np.ndarray) -> bool:
    gaps = np.diff(values)
    return bool(np.ptp(gaps) <= 1e-6 * gaps.min())
