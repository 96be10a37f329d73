"""Bayes' identity for a claim about some of a model's variables, with the rest held."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.checks import identity
from conjugate_lm.checks.report import FAILED, INCONCLUSIVE
from conjugate_lm.grading.claims.claim import Claim
from conjugate_lm.grading.claims.factors import Point

_SINGLE_PRECISION = 2e-7
_FEWEST_POINTS = 20
# This far below its typical value, in logs, a density may vanish by underflow alone.
_UNDERFLOW = 500
# Log densities within this of their typical value count as the bulk.
_BULK = 30
# How far, in logs, the model may lie outside the range of a probability that has lost digits.
_COARSE = 1e-2


class Verdict(NamedTuple):
    """The outcome, with the spread and the level of log joint − log claim."""

    status: str
    diagnosis: str
    error: float = np.nan
    level: float = np.nan


class _Trial(NamedTuple):
    """Log densities at one point: the model's terms, the claim, and each a rounding away."""

    point: Point
    terms: Array
    claimed: float
    least: float
    most: float
    nudged: float

    @property
    def joint(self) -> float:
        return self.terms.sum()

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.joint) and np.isfinite(self.claimed))

    @property
    def is_blurred(self) -> bool:
        return bool(self.most - self.least > identity.TOLERANCE / 4)


def judge_claim(
    density: Any, claim: Claim, held: Point, from_prior: list[Point], rng: np.random.Generator
) -> Verdict:
    """Vary the claim's variables, and see whether log joint − log claim stays one number."""
    # The prior's points reach modes that the claim knows nothing of.
    elsewhere = [held | {name: point[name] for name in claim.names} for point in from_prior]
    points = [*claim.points(held, rng), *elsewhere]
    trials = _without_mere_rounding(list(_trials(density, claim, points, rng)))
    if message := _wrong_support(trials, claim.names):
        return Verdict(FAILED, message, np.inf)
    finite = [trial for trial in trials if trial.is_finite]
    if len(finite) < _FEWEST_POINTS:
        return Verdict(
            INCONCLUSIVE,
            f"The densities are finite at only {len(finite)} points. Check the claim's parameters.",
        )
    return _verdict(density, finite, claim.names)


def show(point: Point, names: Iterable[str]) -> str:
    """Write out some of a point's variables."""
    return ", ".join(
        f"{name} = {np.array2string(np.asarray(point[name]), precision=4, threshold=6)}"
        for name in names
    )


def _trials(
    density: Any, claim: Claim, points: list[Point], rng: np.random.Generator
) -> Iterator[_Trial]:
    varied = [name for name in claim.names if name not in density.discrete]
    continuous = [name for name in density.shapes if name not in density.discrete]
    for point in map(density.wrapped, points):
        if any(_on_a_bound(point[name]) for name in varied):
            continue
        claimed, least, most = claim.log_density(point)
        trial = _Trial(point, density.terms(point), claimed, least, most, np.nan)
        if trial.is_finite:
            near = {name: identity.nudged(point[name], rng) for name in continuous}
            trial = trial._replace(nudged=density.terms(point | near).sum())
        yield trial


def _without_mere_rounding(trials: list[_Trial]) -> list[_Trial]:
    """Drop points whose tiny probability has lost its digits, unless that cannot excuse it."""
    gaps = [t.joint - t.claimed for t in trials if t.is_finite and not t.is_blurred]
    if len(gaps) < _FEWEST_POINTS:
        return trials
    level = np.median(gaps)
    return [
        t
        for t in trials
        if not (t.is_blurred and t.least - _COARSE <= t.joint - level <= t.most + _COARSE)
    ]


def _wrong_support(trials: list[_Trial], names: list[str]) -> str:
    """Describe a point that only one of the model and the claim allows, if there is one."""
    finite = [(trial.joint, trial.claimed) for trial in trials if trial.is_finite]
    least = np.median(finite, axis=0) - _UNDERFLOW if finite else -np.inf
    for trial in trials:
        densities = np.array([trial.joint, trial.claimed])
        by_model, by_claim = np.isfinite(densities) & (densities > least)
        if not trial.is_finite and (by_model or by_claim):
            one, other = ("model", "claim") if by_model else ("claim", "model")
            point = show(trial.point, names)
            return f"Wrong support: the {one} allows {point}, which the {other} rules out."
    return ""


def _verdict(density: Any, trials: list[_Trial], names: list[str]) -> Verdict:
    points, terms, claimed, _, _, nudged = map(np.array, zip(*trials))
    joint = terms.sum(axis=1)
    level = np.median(joint - claimed)
    # Far points have huge log densities, whose rounding would blur the bulk; so each point's gap
    # and rounding are divided by how far its terms lie from their typical values.
    distance = np.maximum(1, np.abs(terms - np.median(terms, axis=0)).max(axis=1) / _BULK)
    gaps, rounding = (joint - claimed - level) / distance, np.abs(nudged - joint) / distance
    # One point on a cliff of the density must not excuse errors at all the others.
    rounding = np.minimum(rounding, 100 * np.median(rounding))
    tolerance = 60 * _SINGLE_PRECISION if density.single_precision else identity.TOLERANCE
    result = identity.judge(level + gaps, np.zeros_like(gaps), level + gaps + rounding, tolerance)
    diagnosis = result.describe()
    if result.status == FAILED:
        high, low = show(points[gaps.argmin()], names), show(points[gaps.argmax()], names)
        diagnosis += f"\nThe claim is relatively too high at {high}, and too low at {low}."
    return Verdict(result.status, diagnosis, result.error, result.level)


def _on_a_bound(value: Array) -> bool:
    """Whether a draw rounded onto 0, 1 or infinity, where densities say nothing."""
    return bool(((np.abs(value) < 1e-250) | (value == 1) | ~(np.abs(value) < 1e250)).any())
