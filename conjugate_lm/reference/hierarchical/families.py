"""Binomial, Poisson, negative binomial and Student-t responses, given the linear predictor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from conjugate_lm.reference.hierarchical import noise
from conjugate_lm.reference.hierarchical.statement import LEAST_DF, Hierarchy
from conjugate_lm.reference.problem import Array


def distribution(model: Hierarchy, eta: Any, hyper: Mapping[str, Any]) -> tuple[Any, dict]:
    """Return PyMC's class for the responses, and its arguments."""
    family = model.family
    match family.name:
        case "binomial":
            return pm.Binomial, {"n": np.asarray(family.trials, dtype=np.int64), "logit_p": eta}
        case "poisson":
            return pm.Poisson, {"mu": pt.exp(eta)}
        case "negative_binomial":
            return pm.NegativeBinomial, {"mu": pt.exp(eta), "alpha": hyper["overdispersion"] ** -2}
    mean, sd = noise.row_distribution(model, eta, hyper)
    if family.name == "student_t":
        return pm.StudentT, {"nu": hyper.get("df", np.float64(family.df)), "mu": mean, "sigma": sd}
    return pm.Normal, {"mu": mean, "sigma": sd}


def df_prior() -> tuple[Any, np.float64]:
    """Return the default prior of a learnt df, and the value below which it is cut off."""
    return pm.Gamma.dist(alpha=np.float64(2), beta=np.float64(0.1)), np.float64(LEAST_DF)


def log_likelihood(model: Hierarchy, eta: Any, hyper: Mapping[str, Any]) -> Any:
    """Return the log density of the responses, with every constant."""
    y, trials = model.base.y, model.family.trials
    # PyMC's own forms of these two lose their digits in the tails, where the identity goes.
    if model.family.name == "binomial":
        ways = -np.log1p(trials) - special.betaln(y + 1, trials - y + 1)
        return ways.sum() - (y * pt.softplus(-eta) + (trials - y) * pt.softplus(eta)).sum()
    if model.family.name == "negative_binomial":
        size = hyper["overdispersion"] ** -2
        kernel = y * eta - (y + size) * pt.softplus(eta - pt.log(size))
        return (_log_rising(size, y) + kernel).sum() - special.gammaln(y + 1).sum()
    kind, arguments = distribution(model, eta, hyper)
    return pm.logp(kind.dist(**arguments), model.observed).sum()


def _log_rising(a: Any, y: Array) -> Any:
    """Return log Γ(a + y) − log Γ(a) − y log a. For a large a, Stirling's series cancels less."""
    series = (a + y - 0.5) * pt.log1p(y / a) - y - y / (12 * a * (a + y))
    return pt.switch(a > 1e4, series, pt.gammaln(a + y) - pt.gammaln(a) - y * pt.log(a))


def draw(
    model: Hierarchy, eta: Array, hyper: Mapping[str, Any], rows: Any, rng: np.random.Generator
) -> Array:
    """Draw counts for some rows, which lie along the last axis of `eta`."""
    if model.family.name == "binomial":
        trials = np.broadcast_to(model.family.trials, model.base.y.shape)[rows]
        return rng.binomial(trials.astype(np.int64), special.expit(eta)).astype(float)
    mean = np.exp(eta)
    if model.family.name == "negative_binomial":
        size = hyper["overdispersion"] ** -2
        mean = rng.gamma(size, mean / size)
    return rng.poisson(mean).astype(float)
