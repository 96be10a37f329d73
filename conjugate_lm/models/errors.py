"""Errors that are not independent and equal, for the ``errors=`` argument of `lm`."""

import typing as _typing

from conjugate_lm.base.errors import InputError as _InputError
from conjugate_lm.formula.terms import NoiseTerms as _NoiseTerms
from conjugate_lm.models.parts.clock import checked_step as _checked_step

__all__ = ["ar1", "unequal"]


def ar1(time: str, by: str | None = None, step: _typing.Any = None) -> _NoiseTerms:
    """Return errors that are correlated in time: a gap of k steps has correlation ρᵏ.

    The summary gains the row ``ar1`` for ρ, and ``sigma`` is the sd of one step's innovation.
    If some gaps are no whole number of steps, ρ lies between 0 and 1.

    Parameters
    ----------
    time : str
        A column of numbers, dates, periods or time spans, in any order, with any gaps.
    by : str, optional
        A column that tells independent series apart.
    step : float, timedelta or str, optional
        One step: a number or, for dates, a time span or a pandas frequency such as ``"B"``. By
        default it is the shortest gap that is common within series, or else their median gap.
        Dates count in months or business days if they follow those. The printout names the step.

    Returns
    -------
    errors

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("volume ~ year", clm.datasets.load("nile"), errors=clm.errors.ar1("year"))
    >>> round(fit.marginal("ar1").mean(), 3)
    0.393
    """
    return _NoiseTerms(
        time=_text("time", time),
        series=None if by is None else _text("by", by),
        step=None if step is None else _checked_step(step),
    )


def unequal(terms: str) -> _NoiseTerms:
    """Return errors whose log sd is linear in some terms.

    The summary gains a row ``log_sigma(term)`` for each column, and ``sigma`` is the sd where all
    of them are zero. Nothing else depends on the terms' origins or baselines.

    Parameters
    ----------
    terms : str
        As on the right of a formula, such as ``"group"`` or ``"log(x)"``.

    Returns
    -------
    errors

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> errors = clm.errors.unequal("log(income)")
    >>> fit = clm.lm("foodexp ~ income", clm.datasets.load("engel"), errors=errors)
    >>> round(float(fit.marginal("income").mean()), 3)
    0.584
    """
    return _NoiseTerms(spread=_text("terms", terms))


def _text(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise _InputError(f"{name} must be text that names columns of the data, but is {value!r}.")
    return value
