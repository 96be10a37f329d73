"""Bayes' identity: log joint minus log posterior is one number, the log evidence."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.beliefs import Belief, state_of
from conjugate_lm.checks.report import FAILED, INCONCLUSIVE, PASSED
from conjugate_lm.distributions import scipy_classes
from conjugate_lm.reference.problem import NoisePrior, Problem

LogJoint = Callable[[Problem, Array, Array], Array]
TOLERANCE = 1e-9
# Past this much rounding, the identity could hide a real mistake.
TOO_BLURRED = 1e-2
_POINTS = 40


class Identity(NamedTuple):
    """The spread and the level of log joint − log posterior, and what rounding allows."""

    error: float
    level: float
    allowed: float

    @property
    def status(self) -> str:
        if not self.error <= self.allowed:
            return FAILED
        return PASSED if self.allowed < TOO_BLURRED else INCONCLUSIVE

    def describe(self) -> str:
        if np.isinf(self.allowed):
            return "Bayes' identity is lost to rounding, at a far origin. Centre the variables."
        verdict = {
            PASSED: "holds",
            FAILED: "is broken",
            INCONCLUSIVE: "is blurred by rounding; centre and rescale the variables",
        }[self.status]
        return (
            f"Bayes' identity {verdict}: log joint − log posterior varies by {self.error:.1e} "
            f"(allowed: {self.allowed:.1e})."
        )


def nudged(values: Array, rng: np.random.Generator) -> Array:
    """Move values in their last digits, to see what rounding does to a density."""
    return values * (1 + np.finfo(float).eps * rng.choice([-2, 2], np.shape(values)))


def judge(
    joint: Array,
    claimed: Array,
    nudged_joint: Array,
    tolerance: float = TOLERANCE,
    claimed_rounding: float = 0.0,
) -> Identity:
    """Compare densities at the same points, allowing for the rounding that nudging revealed."""
    with np.errstate(invalid="ignore"):
        gaps = joint - claimed
    if not np.isfinite(gaps).all():
        return Identity(np.inf, np.nan, tolerance)
    shaken = np.abs(nudged_joint - joint)
    rounding = shaken[np.isfinite(shaken)].max(initial=0) + np.spacing(np.abs(joint)).max()
    rounding += claimed_rounding
    return Identity(float(np.ptp(gaps)), float(np.median(gaps)), tolerance + 50 * rounding)


def regression_identity(
    log_joint: LogJoint, problem: Problem, posterior: Belief, rng: np.random.Generator
) -> Identity:
    """Try a regression posterior from its bulk out into its tails."""
    noise = state_of(posterior).noise
    if noise.known_sd is None:
        # With very heavy tails the outer quantiles overflow, so they are held to a wide range.
        variance, log_odds = scipy_classes.inverse_gamma(*noise), np.linspace(-9, 9, _POINTS)
        sigma2 = variance.ppf(1 / (1 + np.exp(log_odds))).clip(max=1e12 * noise.scale**2)
        claimed = variance.logpdf(sigma2)
    else:
        sigma2, claimed = posterior.sample(_POINTS, rng).sigma2, np.zeros(_POINTS)
    coef = np.empty((_POINTS, posterior.p))
    for i, reach in enumerate(rng.uniform(0.2, 3, _POINTS)):
        given = posterior.coef_given(sigma2[i])
        coef[i] = given.mean + reach * (given.rvs(random_state=rng) - given.mean)
        claimed[i] += given.logpdf(coef[i])
    if not isinstance(problem.noise, NoisePrior):
        # A known σ is the problem's, whatever the posterior says.
        sigma2 = np.full(_POINTS, problem.noise**2)
    shaken = log_joint(problem, nudged(coef, rng), nudged(sigma2, rng))
    return judge(log_joint(problem, coef, sigma2), claimed, shaken)
