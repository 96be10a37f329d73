"""The expectation of a function, integrated over a distribution's quantiles."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate

from conjugate_lm.base import InputError

# Each tail is integrated outwards, in pieces between these shares of its probability.
_EDGES = [1, 0.5, 0.2, 1e-2, 1e-4, *10.0 ** -np.arange(8, 101, 4)]
_NEGLIGIBLE = 1e-12


def expect(
    frozen: Any,
    func: Callable[[float], float] | None = None,
    lb: float | None = None,
    ub: float | None = None,
    conditional: bool = False,
    **options: Any,
) -> float:
    """As scipy's `expect`, but as accurate at any location and scale, and with point masses."""
    if np.size(centre := frozen.ppf(0.5)) != 1:
        raise InputError(
            f"expect takes one distribution at a time, but these are {np.size(centre)}. Ask for "
            "one row, or average over the draws of rvs."
        )
    if np.isnan(centre).all():
        return math.nan
    # A point mass at the lower bound lies within the bounds.
    ends = -math.inf if lb is None else np.nextafter(lb, -math.inf), math.inf if ub is None else ub
    with np.errstate(over="ignore"):
        below = [frozen.cdf(end).item() for end in ends]
        above = [frozen.sf(end).item() for end in ends[::-1]]
    total = mass = 0.0
    for quantile, tails in (frozen.ppf, below), (frozen.isf, above):
        least, most = np.minimum(tails, 0.5)
        total += _tail(func or float, quantile, least, most, options)
        mass += most - least
    return np.float64(total) / mass if conditional else np.float64(total)


def _tail(
    func: Callable[[float], float], quantile: Any, least: float, most: float, options: Any
) -> float:
    """Integrate func(quantile(q)) between two tail probabilities. Infinite if that diverges."""

    def integrand(log_q: float) -> float:
        return math.exp(log_q) * np.asarray(func(quantile(math.exp(log_q)).item())).item()

    total = size = last = before = 0.0
    for inner, outer in itertools.pairwise(most * np.array(_EDGES)):
        outer = max(outer, least)
        if not 0 < outer < inner:
            return total
        if not np.isfinite(quantile(outer)).all():
            break
        accuracy = {"epsabs": _NEGLIGIBLE * size, "epsrel": 1e-9, **options, "full_output": True}
        piece = integrate.quad(integrand, math.log(outer), math.log(inner), **accuracy)[0]
        total, size, last, before = total + piece, size + abs(piece), piece, last
        if outer < 1e-9 and abs(piece) < _NEGLIGIBLE * size:
            return total
    return math.copysign(math.inf, last) if abs(last) > 0.99 * abs(before) > 0 else total
