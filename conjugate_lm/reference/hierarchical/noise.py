"""The size of a hierarchy's errors, and their links in time, at symbolic hyperparameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt

from conjugate_lm.reference.hierarchical.statement import Hierarchy


def sigma(model: Hierarchy, hyper: Mapping[str, Any]) -> Any:
    """Return σ, known or not."""
    return hyper["sigma"] if model.known_sigma is None else np.float64(model.known_sigma)


def central_sigma(model: Hierarchy, hyper: Mapping[str, Any]) -> Any:
    """Return σ at the mean of the unequal columns. Priors that scale with σ scale with this."""
    sd = sigma(model, hyper)
    for row, column in model.noise_columns.items():
        sd = sd * pt.exp(hyper[row] * column.mean())
    return sd


def relative_sd(model: Hierarchy, hyper: Mapping[str, Any]) -> Any:
    """Return what the weights and unequal errors multiply σ by, in each row."""
    sd = pt.as_tensor(1 / np.sqrt(model.base.weights))
    for row, column in model.noise_columns.items():
        sd *= pt.exp(hyper[row] * column)
    return sd


def links(model: Hierarchy, hyper: Mapping[str, Any]) -> tuple[Any, Any, Any]:
    """Return sd, carry and previous: error i is N(carry[i] · error[previous[i]], σ² sd[i]²).

    The last two are None for independent errors.
    """
    sd = relative_sd(model, hyper)
    if model.times is None:
        return sd, None, None
    (previous, gap), rho = model.predecessors(), hyper["ar1"]
    correlation = rho ** np.where(gap > 0, gap, 1) * (gap > 0)
    innovation = pt.sqrt((1 - correlation**2) / (1 - rho**2))
    return sd * innovation, correlation * sd / sd[previous], previous


def row_distribution(model: Hierarchy, mean: Any, hyper: Mapping[str, Any]) -> tuple[Any, Any]:
    """Return the mean and sd of each response, given the one before it in its series."""
    sd, carry, previous = links(model, hyper)
    if carry is not None:
        mean = mean + carry * (model.base.y - mean)[previous]
    return mean, sigma(model, hyper) * sd
