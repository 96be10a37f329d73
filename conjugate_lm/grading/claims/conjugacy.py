"""Bayes' identity for any PyMC model and any claimed posterior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugate_lm.base import InputError, Seed, listing
from conjugate_lm.base.presentation import Block
from conjugate_lm.checks.report import FAILED, PASSED, Report
from conjugate_lm.grading.claims.blame import examine
from conjugate_lm.grading.claims.claim import Claim
from conjugate_lm.grading.claims.factors import ClaimedFactor, Point, density_of, read_factors
from conjugate_lm.grading.claims.identity import judge_claim
from conjugate_lm.reference.quiet import quietly

_PRIOR_POINTS = 60
_STATES = 3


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
    wrong : frozenset of str
        The variables whose factors were found wrong.
    """

    identity_error: float
    log_evidence: float
    wrong: frozenset[str] = frozenset()

    def _blocks(self) -> list[Block]:
        evidence = "" if np.isnan(self.log_evidence) else f"\nLog evidence: {self.log_evidence:.6f}"
        return [f"Conjugacy check: {self.status.upper()}\n{self.diagnosis}{evidence}"]


def check_conjugacy(
    pymc_model: Any, claimed: Mapping[str, Any], *, rng: Seed = 0
) -> ConjugacyCheck:
    """Check a claimed posterior against any PyMC model.

    Parameters
    ----------
    pymc_model : pymc.Model
    claimed : dict
        For each free variable, a frozen scipy distribution of its shape, or a function that
        returns one and whose arguments name the variables it is conditional on. A discrete
        variable takes a discrete distribution, and a category ``stats.multinomial(1, p)``.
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
        density = density_of(pymc_model)
        factors = read_factors(claimed, density)
        if missing := [name for name in density.shapes if name not in factors]:
            raise InputError(
                f"The claim leaves out {listing(missing)}, but the model's free variables are "
                f"{listing(density.shapes)}. Give a distribution for each: the identity cannot "
                "check a marginal alone."
            )
        claim, from_prior = Claim.ordered(factors), density.prior_points(_PRIOR_POINTS, rng)
        status, diagnosis, error, level = judge_claim(density, claim, {}, from_prior, rng)
        wrong, notes = _blame(density, claim, from_prior, rng) if status == FAILED else ([], [])
    evidence = level if status == PASSED and not density.has_flat_prior else np.nan
    return ConjugacyCheck(status, "\n".join([diagnosis, *notes]), error, evidence, frozenset(wrong))


def _blame(
    density: Any, claim: Claim, from_prior: list[Point], rng: np.random.Generator
) -> tuple[list[str], list[str]]:
    """Find the wrong factors, last first: dividing out a right one leaves the others' marginal."""
    states = [claim.draw({}, rng) for _ in range(_STATES)]
    wrong, notes = [], []
    right: list[ClaimedFactor] = []
    for position, factor in reversed(list(enumerate(claim.factors))):
        dependants = _dependants(factor, claim.factors[position + 1 :])
        if unsettled := [name for name in dependants if name not in Claim(right).names]:
            notes.append(f"{factor.name!r} cannot be judged until {listing(unsettled)} is right.")
            continue
        later = [other for other in right if other.name in dependants]
        finding = examine(density, factor, later, states, from_prior, rng)
        if finding.status == FAILED:
            wrong.append(factor.name)
            notes.append(f"The factor for {factor.name!r} is wrong. {finding.cause}".strip())
        if finding.right:
            right.insert(0, finding.right)
    return wrong, notes


def _dependants(factor: ClaimedFactor, later: list[ClaimedFactor]) -> list[str]:
    """Name the factors that are conditional on this one, directly or through others."""
    names = [factor.name]
    for other in later:
        if set(other.parents) & set(names):
            names.append(other.name)
    return names[1:]
