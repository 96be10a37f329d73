"""The problems on which `verify` tries a candidate, and their answers."""

import functools
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.beliefs import NormalInverseGamma, NormalKnownVariance
from conjugate_lm.checks.cross_check import cross_check

# (n, p), smallest first: odd and even n, and n below, at and above p.
_SIZES = [(1, 1), (2, 1), (1, 2), (2, 2), (3, 2), (2, 4), (6, 3), (9, 4), (12, 5), (17, 2)]
# A predictive is compared through these quantiles, which fix its centre, scale and tails.
LEVELS = np.array([0.025, 0.975, 0.5, 0.001, 0.8])[:, None]

Problem = dict[str, Any]


class Trial(NamedTuple):
    """A problem in every notation, rows to predict, and the right value of each output."""

    arguments: Problem
    new: Array
    wanted: dict[str, Array]
    # The log density of the new rows' joint predictive, at `point`.
    joint: Array

    @property
    def size(self) -> str:
        return "n = {}, p = {}".format(*self.arguments["X"].shape)

    @property
    def point(self) -> Array:
        return self.new[:, 0].copy()

    @property
    def full_rank(self) -> bool:
        X = self.arguments["X"]
        return np.linalg.matrix_rank(X) == X.shape[1]


@functools.cache
def trials(known_variance: bool) -> list[Trial]:
    """Return the problems that decide a grade, with answers that PyMC has confirmed."""
    rng, confirmed = np.random.default_rng(0), []
    for n, p in _SIZES:
        problem, new = _draw(n, p, known_variance, rng)
        check = cross_check(_prior(problem), problem["X"], problem["y"], mcmc=False, rng=rng)
        check.assert_passed()
        confirmed.append(_solve(problem, new))
    return confirmed


@functools.cache
def probes(known_variance: bool) -> list[Trial]:
    """Return more problems, so that a fit to a formula's terms has equations to spare."""
    rng = np.random.default_rng(1)
    sizes = [(p + spare, p) for p in (1, 2, 3) for spare in (1, 2, 4, 7)]
    return [_solve(*_draw(n, p, known_variance, rng)) for n, p in sizes]


@functools.cache
def special_cases(known_variance: bool) -> dict[str, list[Trial]]:
    """Return the easy problems on which people test, and in which mistakes hide."""
    rng = np.random.default_rng(2)
    cases: dict[str, list[Trial]] = {}
    for n, p in (5, 2), (8, 3):
        problem, new = _draw(n, p, known_variance, rng)
        changes: dict[str, Problem] = {
            "`mu` = 0": {"mu": np.zeros(p)},
            "`V` is diagonal": {"V": np.diag(np.diag(problem["V"]))},
            "`V` is the identity": {"V": np.eye(p)},
        }
        if known_variance:
            changes["`sigma` = 1"] = {"sigma": 1.0}
        for name, change in changes.items():
            cases.setdefault(name, []).append(_solve(problem | change, new))
        cases.setdefault("p = 1", []).append(_solve(*_draw(n, 1, known_variance, rng)))
    return cases


def _draw(n: int, p: int, known_variance: bool, rng: np.random.Generator) -> tuple[Problem, Array]:
    """Make a well-conditioned problem in round numbers, with a dense prior away from zero."""

    def numbers(*shape: int) -> Array:
        return (rng.uniform(1.15, 2.9, shape) * rng.choice([-1, 1], shape)).round(1)

    X, y, mu, new = numbers(n, p), (2 * numbers(n)).round(1), numbers(p), numbers(3, p)
    lean = numbers(p) / 2
    V = (np.outer(lean, lean) + np.diag(np.abs(numbers(p)))).round(1)
    first, second = np.abs(numbers(2)).tolist()
    noise = {"sigma": first} if known_variance else {"alpha": round(first + 2, 1), "beta": second}
    return {"X": X, "y": y, "mu": mu, "V": V, **noise}, new


def _prior(problem: Problem) -> NormalKnownVariance | NormalInverseGamma:
    if "sigma" in problem:
        return NormalKnownVariance(problem["mu"], problem["V"], problem["sigma"])
    return NormalInverseGamma(problem["mu"], problem["V"], problem["alpha"], problem["beta"])


def _solve(problem: Problem, new: Array) -> Trial:
    prior = _prior(problem)
    posterior = prior.update(problem["X"], problem["y"])
    arguments = problem | {"precision": np.linalg.inv(problem["V"])}
    wanted: Problem = {"mu": posterior.mu, "V": posterior.V, "precision": posterior.precision}
    if isinstance(posterior, NormalInverseGamma):
        arguments |= {"nu": 2 * problem["alpha"], "s2": problem["beta"] / problem["alpha"]}
        wanted |= {"alpha": posterior.alpha, "beta": posterior.beta}
        wanted |= {"nu": 2 * posterior.alpha, "s2": posterior.beta / posterior.alpha}
    else:
        sigma2 = arguments["sigma2"] = problem["sigma"] ** 2
        for each in arguments, wanted:
            each["covariance"] = sigma2 * each["V"]
            each["inverse_covariance"] = each["precision"] / sigma2
    wanted["log_evidence"] = prior.log_evidence(problem["X"], problem["y"])
    wanted["predictive"] = posterior.predictive(new).ppf(LEVELS)
    joint = np.asarray(posterior.joint_predictive(new).logpdf(new[:, 0]))
    return Trial(arguments, new, {name: np.asarray(v) for name, v in wanted.items()}, joint)
