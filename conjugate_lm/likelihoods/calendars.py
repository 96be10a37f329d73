"""Ways to measure the time between two dates: by the second, or on a calendar."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas import offsets

from conjugate_lm.base import Array

DAY = 86_400.0
MONTHS = offsets.MonthBegin(), offsets.MonthEnd(), offsets.BMonthEnd(), offsets.BMonthBegin()
_UNITS = {"day": DAY, "hour": 3600.0, "minute": 60.0, "second": 1.0}
_SECOND = pd.Timedelta(seconds=1)


class Calendar(NamedTuple):
    """Counts the points of a `frequency` or, without one, seconds.

    Dates become ticks, which are seconds since `origin`. If that has no time zone they are read
    off the wall clock, so that a day is a day when the clocks change.
    """

    origin: pd.Timestamp
    frequency: offsets.BaseOffset | None = None

    def ticks(self, dates: pd.DatetimeIndex) -> Array:
        dates = dates if self.origin.tz else dates.tz_localize(None)
        return ((dates - self.origin) / _SECOND).to_numpy()

    def lags(self, ticks: Array) -> Array:
        """Return the seconds since the frequency's last point, as for the 15th of a month."""
        if self.frequency is None:
            return np.zeros(len(ticks))
        points = self._points(self.frequency, ticks)
        return ticks - points[np.searchsorted(points, ticks, "right") - 1]

    def between(self, start: Array, ticks: Array) -> Array:
        """Return the time from each start to its tick, with the points moved to meet the start."""
        if self.frequency is None:
            return ticks - start
        ends = np.array([start, ticks]) - self.lags(start)
        points = self._points(self.frequency, ends)
        first, last = np.interp(ends, points, np.arange(len(points)))
        return last - first

    def name(self, step: float) -> str:
        if self.frequency is None:
            return span_name(step)
        if self.frequency in MONTHS:
            return counted(step, "month") if step % 12 else counted(step / 12, "year")
        if self.frequency == offsets.BDay():
            return counted(step, "business day")
        return (int(step) * self.frequency).freqstr

    def _points(self, frequency: offsets.BaseOffset, ticks: Array) -> Array:
        """Return the ticks of the frequency's points, from before these ticks to after them."""
        first, last = (self.origin + pd.Timedelta(seconds=t) for t in (ticks.min(), ticks.max()))
        start, end = first.normalize() - 2 * frequency, last + 2 * frequency
        return self.ticks(pd.date_range(start, end, freq=frequency))


def months_in(frequency: offsets.BaseOffset) -> int:
    """Return how many months a frequency of months, quarters or years spans. 0 for any other."""
    found = re.match(r"B?([MQY])[SE]", frequency.rule_code)
    return frequency.n * {"M": 1, "Q": 3, "Y": 12}[found[1]] if found else 0


def seconds_in(frequency: offsets.BaseOffset) -> float:
    """Return the length of a frequency that always has the same. 0 for any other."""
    if isinstance(frequency, offsets.Week):
        return frequency.n * 7 * DAY
    return frequency.nanos / 1e9 if isinstance(frequency, offsets.Tick | offsets.Day) else 0.0


def span_name(seconds: float) -> str:
    """Write a length of time in the largest unit that it fills."""
    unit = next((unit for unit, length in _UNITS.items() if seconds >= 0.99 * length), "second")
    return counted(seconds / _UNITS[unit], unit)


def counted(count: float, unit: str) -> str:
    number = f"{count:.6g}"
    return f"{number} {unit}{'s' * (number != '1')}"
