"""Times as whole numbers of steps."""

import numpy as np
import pandas as pd
from pandas.api import types

from conjugate_lm.core.errors import InputError
from conjugate_lm.core.inputs import listing
from conjugate_lm.formula.arithmetic import is_whole

_DATES = "dates without a time zone", "dates with a time zone"


class Clock:
    """Whole numbers and periods count in ones. Dates count in their shortest gap."""

    def __init__(self, times: pd.Series) -> None:
        self._name, self._kind = times.name, _kind(times)
        self._origin, self._step, self._by_month, self._by_day = 0, 1, False, False
        if self._kind in _DATES:
            dates = pd.DatetimeIndex(times)
            self._zone = dates.tz
            wall = dates.tz_localize(None)
            # Months differ in length, and so do days when the clocks change.
            self._by_day = (wall - wall.normalize()).nunique() == 1
            self._by_month = self._by_day and (wall.day.nunique() == 1 or wall.is_month_end.all())
            self._day = 0 if wall.is_month_end.all() else wall.day[0]
            ticks = np.unique(self._ticks(times))
            self._origin, self._step = ticks[0], np.diff(ticks).min() if len(ticks) > 1 else 1

    def steps(self, times: pd.Series) -> np.ndarray:
        """Return each time's step."""
        if not len(times):
            return np.zeros(0, dtype=int)
        if _kind(times) != self._kind:
            raise InputError(f"Column {self._name!r} held {self._kind} in the fit. Give those.")
        steps, rest = np.divmod(self._ticks(times) - self._origin, self._step)
        off = rest != 0
        if self._by_month:
            dates = self._dates(times)
            off |= dates.day != self._day if self._day else ~dates.is_month_end
        if off.any():
            raise InputError(
                f"The dates in column {self._name!r} are not regular: "
                f"{listing(times[off][:1].astype(str))} is no whole number of steps from the "
                "first. Give a column that numbers the steps."
            )
        return steps

    def _dates(self, times: pd.Series) -> pd.DatetimeIndex:
        """Return the dates as the clocks of the fit's time zone show them."""
        if self._zone is None:
            return pd.DatetimeIndex(times)
        return pd.DatetimeIndex(pd.to_datetime(times, utc=True)).tz_convert(self._zone)

    def _ticks(self, times: pd.Series) -> np.ndarray:
        if self._kind in _DATES:
            dates = self._dates(times)
            if self._by_month:
                return (12 * dates.year + dates.month).to_numpy(np.int64)
            return (dates.tz_localize(None) if self._by_day else dates).as_unit("us").asi8
        if self._kind != "numbers":
            return pd.PeriodIndex(times).asi8
        whole = is_whole(times.astype(float), axis=())
        if not whole.all():
            raise InputError(
                f"Column {self._name!r} holds the time {listing(times[~whole][:1])}, but ar1 "
                "counts in whole steps. Multiply the times by the steps in one unit, and round."
            )
        return times.to_numpy(np.int64)


def _kind(times: pd.Series) -> str:
    if isinstance(times.dtype, pd.CategoricalDtype):
        times = times.astype(object)
    kind = types.infer_dtype(times)
    if kind in ("integer", "floating", "mixed-integer-float"):
        return "numbers"
    if kind == "period":
        return f"periods of frequency {times.iloc[0].freqstr}"
    if kind in ("datetime64", "datetime", "date"):
        held = times if times.dtype == object else times[:1]
        zoned = {getattr(time, "tzinfo", None) is not None for time in held}
        if len(zoned) > 1:
            raise InputError(
                f"Column {times.name!r} mixes dates with and without a time zone. Give one kind."
            )
        return _DATES[zoned.pop()]
    raise InputError(
        f"Column {times.name!r} holds {listing(times[:1])}, but ar1 needs whole numbers or dates. "
        "Convert it, as with pd.to_datetime."
    )
