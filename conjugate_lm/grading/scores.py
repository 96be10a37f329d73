"""Comparing autocorrelated draws with an exact posterior.

The posterior turns right draws into independent uniform scores: one for σ², and one for each
whitened coefficient given σ². Their means, spreads and products have known expectations. Each is
bounded and symmetric, so the means of long batches are close to normal even far in the tails, and
a t test on those means allows for autocorrelation.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from conjugate_lm.base import Array
from conjugate_lm.checks.monte_carlo import FALSE_ALARM_RATE
from conjugate_lm.grading.trials import Trial
from conjugate_lm.io import arviz_compat

_BATCHES = 20


@dataclass(frozen=True)
class Chain:
    """Draws for one trial, of shapes (size, p) and (size,)."""

    trial: Trial
    coef: Array
    sigma2: Array

    @property
    def drawn(self) -> dict[str, Array]:
        known_variance = "sigma" in self.trial.arguments
        return {"coef": self.coef} | ({} if known_variance else {"sigma2": self.sigma2})

    @functools.cached_property
    def ess(self) -> float:
        draws = np.column_stack(list(self.drawn.values()))
        return float(arviz_compat.diagnostic("ess", draws[None], method="bulk").min())

    def impossible(self) -> dict[str, str]:
        """Say which draws no posterior could have given, and why."""
        found = {}
        for key, draws in self.drawn.items():
            if not np.isfinite(draws).all():
                found[key] = "holds NaN or an infinity"
            elif key == "sigma2" and draws.min() <= 0:
                found[key] = "holds a value that is not positive"
            elif (np.ptp(draws, axis=0) == 0).any():
                found[key] = "never varies"
        return found


class Comparison(NamedTuple):
    """One error in standard errors, and what it would mean for the parameter `key`."""

    trial: Trial
    key: str
    z: float
    finding: str


def threshold(comparisons: int) -> float:
    """Return the |z| that right draws exceed anywhere at most at the false-alarm rate."""
    return float(stats.t.isf(FALSE_ALARM_RATE / 2 / comparisons, _BATCHES - 1))


def compare(chain: Chain, posterior: dict[str, Any]) -> Iterator[Comparison]:
    """Test the draws against the posterior with this `mu`, `V` and, if any, `alpha` and `beta`."""
    for key, values, subject, (above, below) in _statistics(chain, posterior):
        length = len(values) // _BATCHES
        means = values[-length * _BATCHES :].reshape(_BATCHES, length).mean(axis=1)
        z = means.mean() / means.std(ddof=1) * np.sqrt(_BATCHES)
        yield Comparison(chain.trial, key, z, f"{subject} {above if z > 0 else below}")


def _statistics(
    chain: Chain, posterior: dict[str, Any]
) -> Iterator[tuple[str, Array, str, tuple[str, str]]]:
    """Yield series whose expectation is zero, with words for a mean above and below that."""
    white = np.linalg.solve(np.linalg.cholesky(posterior["V"]), (chain.coef - posterior["mu"]).T)
    white /= np.sqrt(chain.sigma2)
    scores = special.ndtr(white) - 0.5
    spread = ("too widely spread", "too narrowly spread")
    subject = "your draws of `coef`, given σ², are"
    for score in scores:
        yield "coef", score, subject, ("centred wrongly",) * 2
        yield "coef", np.abs(score) - 0.25, subject, spread
    for first, second in itertools.combinations(scores, 2):
        yield "coef", first * second, subject, ("correlated wrongly",) * 2
    distance = special.chdtr(len(white), (white**2).sum(axis=0)) - 0.5
    yield "coef", distance, subject, spread
    if "alpha" in posterior:
        noise = special.gammaincc(posterior["alpha"], posterior["beta"] / chain.sigma2) - 0.5
        yield "sigma2", noise, "your draws of `sigma2` are", ("too large", "too small")
        yield "sigma2", np.abs(noise) - 0.25, "your draws of `sigma2` are", spread
        # Centred, so that a wrong σ² alone is not held against the coefficients.
        link = (noise - noise.mean()) * distance
        yield (
            "coef",
            link,
            "the spread of your `coef` grows",
            (
                "too fast with the σ² of the same draw",
                "too little with the σ² of the same draw",
            ),
        )
