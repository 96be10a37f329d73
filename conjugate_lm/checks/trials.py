"""The problems on which `verify` tries a candidate, with answers that PyMC has confirmed."""

import functools
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.checks.cross_check import cross_check
from conjugate_lm.core.inputs import Array
from conjugate_lm.core.known_variance import NormalKnownVariance
from conjugate_lm.core.unknown_variance import NormalInverseGamma

# (n, p), smallest first: odd and even n, and n below, at and above p.
_SIZES = [(1, 1), (2, 1), (1, 2), (2, 2), (3, 2), (2, 4), (6, 3), (9, 4), (12, 5), (17, 2)]
# A predictive is compared through these quantiles, which fix its centre, scale and tails.
LEVELS = np.array([0.025, 0.975, 0.5, 0.001, 0.8])[:, None]


class Trial(NamedTuple):
    """A candidate's arguments, rows to predict, and the right value of each output."""

    arguments: dict[str, Any]
    new: Array
    wanted: dict[str, Array]

    @property
    def size(self) -> str:
        return "n = {}, p = {}".format(*self.arguments["X"].shape)


@functools.cache
def trials(known_variance: bool) -> list[Trial]:
    """Return well-conditioned problems in round numbers, with dense priors away from zero."""
    rng = np.random.default_rng(0)
    return [_trial(n, p, known_variance, rng) for n, p in _SIZES]


def _trial(n: int, p: int, known_variance: bool, rng: np.random.Generator) -> Trial:
    def numbers(*shape: int) -> Array:
        return (rng.uniform(1.15, 2.9, shape) * rng.choice([-1, 1], shape)).round(1)

    X, y, mu, new = numbers(n, p), (2 * numbers(n)).round(1), numbers(p), numbers(3, p)
    lean = numbers(p) / 2
    V = (np.outer(lean, lean) + np.diag(np.abs(numbers(p)))).round(1)
    first, second = np.abs(numbers(2)).tolist()
    noise = {"sigma": first} if known_variance else {"alpha": round(first + 2, 1), "beta": second}
    family: Any = NormalKnownVariance if known_variance else NormalInverseGamma
    prior = family(mu, V, **noise)
    posterior = prior.update(X, y)
    cross_check(prior, X, y, mcmc=False, rng=rng).assert_passed()

    names = ["mu", "V"] if known_variance else ["mu", "V", "alpha", "beta"]
    wanted = {name: np.asarray(getattr(posterior, name)) for name in names}
    wanted["log_evidence"] = np.asarray(prior.log_evidence(X, y))
    wanted["predictive"] = posterior.predictive(new).ppf(LEVELS)
    return Trial({"X": X, "y": y, "mu": mu, "V": V, **noise}, new, wanted)
