"""Bayes' identity for the full conditionals of a Gibbs sampler, one variable at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugate_lm.base import Seed, listing
from conjugate_lm.base.presentation import Block
from conjugate_lm.checks.report import FAILED, PASSED, Report, worst
from conjugate_lm.grading.claims.blame import Blame, examine
from conjugate_lm.grading.claims.factors import density_of, read_factors
from conjugate_lm.grading.claims.states import varied_states
from conjugate_lm.reference.quiet import quietly

_PRIOR_POINTS = 60


@dataclass(frozen=True, repr=False, eq=False)
class ConditionalsCheck(Report):
    """The outcome of `check_conditionals`.

    Attributes
    ----------
    status, diagnosis, passed
        As in every report.
    wrong : set of str
        The variables whose conditionals are wrong.
    unchecked : set of str
        The model's variables for which none was given.
    """

    wrong: set[str]
    unchecked: set[str]

    def _blocks(self) -> list[Block]:
        return [f"Check of conditionals: {self.status.upper()}\n{self.diagnosis}"]


def check_conditionals(
    pymc_model: Any, conditionals: Mapping[str, Any], *, rng: Seed = 0
) -> ConditionalsCheck:
    """Check the full conditionals of a Gibbs sampler against any PyMC model.

    With the other variables held, log joint − log conditional must be one number. Each conditional
    is judged alone, so a wrong one casts no blame on the others.

    Parameters
    ----------
    pymc_model : pymc.Model
    conditionals : dict
        For free variables, a function whose arguments name other variables, and which returns a
        frozen scipy distribution of the variable's shape. A discrete variable takes a discrete
        distribution, and a category ``stats.multinomial(1, p)``. Variables may be left out, as
        when a Metropolis step updates them.
    rng : int or numpy.random.Generator, default 0
        Chooses the points to try.

    Returns
    -------
    ConditionalsCheck

    Examples
    --------
    >>> import pymc as pm, conjugate_lm as clm
    >>> from scipy import stats
    >>> with pm.Model() as model:
    ...     m, tau = pm.Flat("m"), pm.Gamma("tau", 2, 1)
    ...     y = pm.Normal("y", m, tau=tau, observed=3.0)
    >>> print(clm.check_conditionals(model, {
    ...     "m": lambda tau: stats.norm(3, tau**-0.5),
    ...     "tau": lambda m: stats.gamma(2.5, scale=1 + (3 - m) ** 2 / 2),
    ... }).diagnosis)
    'm' is right.
    'tau' is wrong. A rate is given as a scale, or the reverse: invert scale=.
    """
    rng = np.random.default_rng(rng)
    with quietly(), np.errstate(all="ignore"):
        density = density_of(pymc_model)
        factors = read_factors(conditionals, density)
        from_prior = density.prior_points(_PRIOR_POINTS, rng)
        states = varied_states(density, factors, from_prior, rng)
        findings = {
            name: examine(density, factor, [], states, from_prior, rng)
            for name, factor in factors.items()
        }
    lines = [_describe(name, finding) for name, finding in findings.items()]
    if unchecked := [name for name in density.shapes if name not in factors]:
        lines.append(f"No conditional was given for {listing(unchecked)}.")
    status = worst(*(finding.status for finding in findings.values()))
    wrong = {name for name, finding in findings.items() if finding.status == FAILED}
    return ConditionalsCheck(status, "\n".join(lines), wrong, set(unchecked))


def _describe(name: str, finding: Blame) -> str:
    if finding.status == PASSED:
        return f"{name!r} is right."
    verdict = "is wrong" if finding.status == FAILED else "could not be judged"
    return f"{name!r} {verdict}. {finding.cause or finding.evidence}"
