"""Times as numbers of steps, whatever their origin and units."""

import contextlib
import datetime
import math
import numbers
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.frequencies import to_offset

from conjugate_lm.base import Array, InputError, listing
from conjugate_lm.likelihoods import calendars
from conjugate_lm.likelihoods.calendars import DAY, MONTHS, Calendar
from conjugate_lm.likelihoods.date_codes import require_no_code

_NUMBERS, _SPANS = "numbers", "time spans"
_DATES = "dates without a time zone", "dates with a time zone"
# A gap is common if it makes up this share of all gaps, and occurs twice.
_COMMON = 0.1
# A time this near to a whole step, in steps, is off only by rounding.
_ROUNDING = 1e-4
# Other times are multiples of this, so that equal gaps are equal to the last bit.
_GRAIN = 2.0**-30
# Dates follow a calendar if nearly all their gaps come this near to whole numbers of its units.
_NEAR = 0.15


class Ruler(NamedTuple):
    """Measures numbers, periods and time spans as a `Calendar` measures dates."""

    origin: Any
    unit: str = ""

    def ticks(self, values: np.ndarray) -> Array:
        # Large integers lose no digits if they are subtracted first.
        return (values - self.origin).astype(float)

    def lags(self, ticks: Array) -> Array:
        return np.zeros(len(ticks))

    def between(self, start: Array, ticks: Array) -> Array:
        return ticks - start

    def name(self, step: float) -> str:
        if self.unit == _SPANS:
            return calendars.span_name(step)
        return f"{step:.6g}" if self.unit == _NUMBERS else calendars.counted(step, "period")


class Clock:
    """Counts time within each series, in the given `step` or else in the shortest common gap.

    Dates are counted on whichever calendar makes their gaps most alike.
    """

    def __init__(self, times: pd.Series, series: np.ndarray | None = None, step: Any = None):
        self._column, self._kind = times.name, _kind(times)
        self._zone = getattr(times.iloc[0], "tzinfo", None)
        values = self._values(times)
        series = np.zeros(len(times), int) if series is None else series
        self._seen, self._noise = np.zeros(0), 0.0
        if self._kind == _NUMBERS:
            self._seen = np.unique(values)
            require_no_code(self._column, self._seen)
            held = np.asarray(times[:1]).dtype
            precision = np.finfo(held if held.kind == "f" else float).eps
            self._noise = 2 * precision * np.abs(values).max() * (values.dtype.kind == "f")

        if step is not None and isinstance(step, numbers.Real) == (self._kind in (*_DATES, _SPANS)):
            example = '"7D" or "MS"' if isinstance(step, numbers.Real) else "1"
            raise InputError(
                f"step is {step!r}, but column {self._column!r} holds {self._kind}. Give a step "
                f"such as {example}, or leave it out."
            )
        if self._kind in _DATES:
            self._scale, self._step = _best_calendar(values, series, step)
        else:
            self._scale = Ruler(values.min(), self._kind)
            gaps = _gaps(self._scale, values, series)
            self._step = _usual(gaps, self._noise) if step is None else _length(step)

    @property
    def step_name(self) -> str:
        """The step in words, such as "7 days"."""
        return self._scale.name(self._step)

    def starts(self, times: pd.Series, series: np.ndarray) -> pd.Series:
        """Return the tick at which each series has its step 0."""
        return _starts(self._scale, self._scale.ticks(self._values(times)), series)

    def steps(
        self, times: pd.Series, series: np.ndarray | None = None, starts: pd.Series | None = None
    ) -> Array:
        """Return each time in steps. A series that is not among `starts` begins with these rows."""
        if not len(times):
            return np.zeros(0)
        if _kind(times) != self._kind:
            raise InputError(f"Column {self._column!r} held {self._kind} in the fit. Give those.")
        values = self._values(times)
        if self._kind == _NUMBERS and not np.isin(values, self._seen).all():
            require_no_code(self._column, np.union1d(values, self._seen))
        ticks = self._scale.ticks(values)
        series = np.zeros(len(times), int) if series is None else series
        own = _starts(self._scale, ticks, series)
        start = (own if starts is None else starts.combine_first(own)).loc[series].to_numpy()
        steps = self._scale.between(start, ticks) / self._step
        is_whole = np.abs(steps - steps.round()) <= _slack(self._step, self._noise) / self._step
        return np.where(is_whole, steps.round(), (steps / _GRAIN).round() * _GRAIN)

    def _values(self, times: pd.Series) -> Any:
        if isinstance(times.dtype, pd.CategoricalDtype):
            times = times.astype(object)
        if self._kind in _DATES:
            dates = pd.DatetimeIndex(pd.to_datetime(times, utc=self._zone is not None))
            return dates.tz_convert(self._zone) if self._zone else dates
        if self._kind == _SPANS:
            return pd.TimedeltaIndex(times).total_seconds().to_numpy()
        if self._kind != _NUMBERS:
            return pd.PeriodIndex(times).asi8
        values = times.to_numpy(np.int64 if types.infer_dtype(times) == "integer" else float)
        if not np.isfinite(values).all():
            raise InputError(f"Column {self._column!r} holds an infinite time. Drop that row.")
        return values


def checked_step(step: Any) -> Any:
    """Return a positive number, or a pandas frequency for a time span or a frequency's name."""
    if isinstance(step, str | datetime.timedelta | np.timedelta64 | pd.offsets.BaseOffset):
        # Timedelta reads "2 days", but would take "3MS" for milliseconds.
        is_span = not isinstance(step, str) or step.islower()
        for read in [pd.Timedelta] * is_span + [to_offset]:
            with contextlib.suppress(ValueError, TypeError):
                frequency = to_offset(read(step))
                # A bare DateOffset has no points of its own to count.
                if frequency.n > 0 and type(frequency) is not pd.DateOffset:
                    return frequency
    elif (types.is_integer(step) or types.is_float(step)) and 0 < step < math.inf:
        return float(step)
    raise InputError(
        f"step is {step!r}. Give a positive number or, for dates, a time span or a pandas "
        'frequency such as "7D", "B" or "MS".'
    )


def _length(step: Any) -> float:
    """Return a stated step as a number: of seconds, if it is a frequency."""
    length = step if isinstance(step, numbers.Real) else calendars.seconds_in(step)
    if not length:
        raise InputError(f'step={step.freqstr!r} needs dates. Give a time span, such as "7D".')
    return float(length)


def _slack(step: Any, noise: float) -> Any:
    """Return how far two times may differ by rounding alone."""
    return np.clip(noise, _ROUNDING * step, 0.05 * step)


def _starts(scale: Any, ticks: Array, series: np.ndarray) -> pd.Series:
    """Return the first tick of each series that has its usual lag, and so is not a late one."""
    lags = pd.Series(scale.lags(ticks))
    usual = lags.groupby(series).quantile(0.5, interpolation="lower").loc[series]
    on_time = lags.to_numpy() == usual.to_numpy()
    return pd.Series(ticks[on_time]).groupby(series[on_time]).min()


def _gaps(scale: Any, values: Any, series: np.ndarray) -> Array:
    """Return the gaps between distinct times within series, from the shortest to the longest."""
    ticks = scale.ticks(values)
    places = scale.between(_starts(scale, ticks, series).loc[series].to_numpy(), ticks)
    order = np.lexsort((places, series))
    gaps = np.diff(places[order])[np.diff(series[order]) == 0]
    return np.sort(gaps[gaps > 0])


def _usual(gaps: Array, noise: float = 0.0) -> float:
    """Return the shortest of the sorted gaps that is common; if none is, their median."""
    if not len(gaps):
        return 1.0
    ends = np.searchsorted(gaps, gaps + _slack(gaps, noise), "right")
    is_common = ends - np.arange(len(gaps)) >= max(2, _COMMON * len(gaps))
    first = is_common.argmax() if is_common.any() else (len(gaps) - 1) // 2
    step = gaps[first : ends[first]].mean() if is_common.any() else gaps[first]
    # The gaps' rounding errors cancel in their sum.
    counts = (gaps / step).round()
    is_whole = np.abs(gaps - counts * step) <= _slack(step, noise * (1 + counts))
    return float(gaps.sum() / counts.sum() if is_whole.all() else step)


def _best_calendar(dates: pd.DatetimeIndex, series: np.ndarray, step: Any) -> tuple[Any, float]:
    """Return the calendar on which most gaps are one step, and that step in its units."""

    def fitness(choice: tuple[Calendar, float, Array]) -> tuple[int, int]:
        _, length, gaps = choice
        off = np.abs(gaps / (length if step is None else _usual(gaps)) - 1)
        return int((off < _NEAR).sum()), int((off < _ROUNDING).sum())

    choices = []
    for calendar, length in _calendars(dates, series, step):
        gaps = _gaps(calendar, dates, series)
        if step is None and calendar.frequency is not None:
            usual, is_whole = round(_usual(gaps)), np.abs(gaps - gaps.round().clip(1)) < _NEAR
            if is_whole.mean() < 0.9 or usual < 1 or length not in (None, usual):
                continue
            length = usual
        choices.append((calendar, length or _usual(gaps), gaps))
    return max(choices, key=fitness)[:2]


def _calendars(
    dates: pd.DatetimeIndex, series: np.ndarray, step: Any
) -> list[tuple[Calendar, float | None]]:
    """Return the calendars worth trying, each with its step if that is settled. Ties go first."""
    wall = dates.tz_localize(None)
    midnight, elapsed = wall.min().normalize(), Calendar(dates.min())
    if step is not None and (months := calendars.months_in(step)):
        return [(Calendar(midnight, each), months) for each in MONTHS]
    if step is not None and not calendars.seconds_in(step):
        return [(Calendar(midnight, step.base), step.n)]
    stated = None if step is None else _length(step)
    days = (stated or _usual(_gaps(elapsed, dates, series))) / DAY
    clocks = [elapsed, Calendar(midnight)][:: -1 if days > 0.9 else 1] if dates.tz else [elapsed]
    found: list[tuple[Calendar, float | None]] = [(each, stated) for each in clocks]
    if step is not None:
        return found
    if days > 25:
        found = [*((Calendar(midnight, each), None) for each in MONTHS), *found]
    if 0.9 < days < 1.1:
        found.append((Calendar(midnight, pd.offsets.BDay()), 1))
    inferred = pd.DatetimeIndex(np.unique(wall), freq="infer").freq
    if inferred and not (calendars.seconds_in(inferred) or calendars.months_in(inferred)):
        found.append((Calendar(midnight, inferred.base), inferred.n))
    return found


def _kind(times: pd.Series) -> str:
    if isinstance(times.dtype, pd.CategoricalDtype):
        times = times.astype(object)
    kind = types.infer_dtype(times)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return _NUMBERS
    if kind in ("timedelta64", "timedelta"):
        return _SPANS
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
        f"Column {times.name!r} holds {listing(times[:1])}, but ar1 needs numbers or dates. "
        "Convert it, as with pd.to_datetime."
    )
