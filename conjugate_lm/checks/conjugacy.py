"""Bayes' identity for any PyMC model and any claimed posterior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugate_lm._presentation import Block
from conjugate_lm.checks import identity
from conjugate_lm.checks.claims import Claim, Point
from conjugate_lm.checks.report import FAILED, INCONCLUSIVE, PASSED, Report
from conjugate_lm.core.inputs import Array, Seed
from conjugate_lm.reference.quiet import quietly

_SINGLE_PRECISION = 2e-7
_FEWEST_POINTS = 20
_UNDERFLOW = 500


@dataclass(frozen=True, repr=False, eq=False)
class ConjugacyCheck(Report):
    """The outcome of `check_conjugacy`.

    Attributes
    ----------
    status, diagnosis, passed
        As in every report.
    identity_error : float
        Spread of log joint − log claim over the points tried. Infinite if the supports differ.
    log_evidence : float
        The constant difference. NaN unless the check passed and the model has no flat prior.
    """

    identity_error: float
    log_evidence: float

    def _blocks(self) -> list[Block]:
        evidence = "" if np.isnan(self.log_evidence) else f"\nLog evidence: {self.log_evidence:.6f}"
        return [f"Conjugacy check: {self.status.upper()}\n{self.diagnosis}{evidence}"]


def check_conjugacy(
    pymc_model: Any, claimed: Mapping[str, Any], *, rng: Seed = 0
) -> ConjugacyCheck:
    """Check a claimed posterior against any PyMC model with continuous parameters.

    Parameters
    ----------
    pymc_model : pymc.Model
    claimed : dict
        For each free variable, a frozen scipy distribution of its shape, or a function that
        returns one and whose arguments name the variables it is conditional on.
    rng : int or numpy.random.Generator, default 0
        Chooses the points to try.

    Returns
    -------
    ConjugacyCheck

    Examples
    --------
    >>> import pymc as pm, conjugate_lm as clm
    >>> from scipy import stats
    >>> with pm.Model() as coin:
    ...     theta = pm.Beta("theta", 1, 1)
    ...     heads = pm.Binomial("heads", n=10, p=theta, observed=7)
    >>> clm.check_conjugacy(coin, {"theta": stats.beta(8, 4)}).passed
    True
    >>> clm.check_conjugacy(coin, {"theta": stats.beta(7, 3)}).passed
    False
    """
    rng = np.random.default_rng(rng)
    with quietly(), np.errstate(all="ignore"):
        from conjugate_lm.reference.any_model import Density

        density = Density(pymc_model)
        claim = Claim(claimed, density.shapes)
        rows, one_sided = [], []
        # The prior's points reach modes that the claim knows nothing of.
        for point in map(density.wrapped, [*claim.points(rng), *density.prior_points(60, rng)]):
            if any(map(_on_a_bound, point.values())):
                continue
            terms, stated = density.terms(point), claim.logpdf(point)
            if np.isfinite(terms.sum()) and np.isfinite(stated):
                near = {name: identity.nudged(value, rng) for name, value in point.items()}
                rows.append((point, terms, stated, density.terms(near).sum()))
            else:
                one_sided.append((point, terms.sum(), stated))
    typical = np.median([(row[1].sum(), row[2]) for row in rows], axis=0) if rows else -np.inf
    for point, *densities in one_sided:
        # Far enough out, a density can vanish by underflow alone.
        allows = np.isfinite(densities) & np.greater(densities, typical - _UNDERFLOW)
        if allows.any():
            one, other = ("model", "claim") if allows[0] else ("claim", "model")
            message = (
                f"Wrong support: the {one} allows {_show(point)}, which the {other} rules out."
            )
            return ConjugacyCheck(FAILED, message, np.inf, np.nan)
    if len(rows) < _FEWEST_POINTS:
        message = (
            f"The densities are finite at only {len(rows)} points. Check the claim's parameters."
        )
        return ConjugacyCheck(INCONCLUSIVE, message, np.nan, np.nan)

    return _verdict(density, *map(np.array, zip(*rows)))


def _verdict(
    density: Any, points: Any, terms: Array, stated: Array, shaken: Array
) -> ConjugacyCheck:
    joint = terms.sum(axis=1)
    # Far points have huge log densities, whose rounding would blur the bulk; so each is weighed
    # by how far it lies below the typical point.
    reach = np.maximum(1, np.abs(terms - np.median(terms, axis=0)).max(axis=1) / 30)
    level = np.median(joint - stated)
    gaps, noise = (joint - stated - level) / reach, (shaken - joint) / reach
    noise = np.minimum(np.abs(noise), 100 * np.median(np.abs(noise)))
    tolerance = 60 * _SINGLE_PRECISION if density.single_precision else identity.TOLERANCE
    result = identity.judge(level + gaps, np.zeros_like(gaps), level + gaps + noise, tolerance)
    diagnosis = result.describe()
    if result.status == FAILED:
        high, low = _show(points[gaps.argmin()]), _show(points[gaps.argmax()])
        diagnosis += f"\nThe claim is relatively too high at {high}, and too low at {low}."
    known = result.status == PASSED and not density.has_flat_prior
    return ConjugacyCheck(result.status, diagnosis, result.error, result.level if known else np.nan)


def _on_a_bound(value: Array) -> bool:
    """Whether a draw rounded onto 0, 1 or infinity, where densities say nothing."""
    return bool(((np.abs(value) < 1e-250) | (value == 1) | ~(np.abs(value) < 1e250)).any())


def _show(point: Point) -> str:
    return ", ".join(
        f"{name} = {np.array2string(value, precision=4, threshold=6)}"
        for name, value in point.items()
    )
