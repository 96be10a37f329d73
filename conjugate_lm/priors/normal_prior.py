"""Independent normal priors on named coefficients, which scale with σ."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugate_lm.base import Array, InputError, inputs, listing
from conjugate_lm.beliefs import Belief, NormalInverseGamma, NormalKnownVariance
from conjugate_lm.formula import Design, find_name
from conjugate_lm.model import BoundPrior, Part, Prior
from conjugate_lm.model.prior import Restated
from conjugate_lm.reference.problem import CoefPrior, NoisePrior


def normal(
    coefficients: Mapping[str, tuple[float, float]], noise: tuple[float, float] | None = None
) -> Prior:
    """Return independent normal priors on named coefficients, in the data's units.

    Parameters
    ----------
    coefficients : dict of name to (mean, sd)
        Coefficients left out are flat. Each sd holds at σ = guess, and scales with σ. A term's
        name, such as ``"group"``, stands for each of its columns that is not named itself.
    noise : (guess, df), optional
        A guess at the noise sd, and how many rows it is worth:
        σ² ~ InvGamma(df/2, df·guess²/2). Leave it out when `lm` is given ``sigma=``.

    Returns
    -------
    recipe

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> prior = clm.priors.normal({"air_flow": (0.5, 0.1)}, noise=(4, 3))
    >>> fit = clm.lm("stack_loss ~ air_flow", clm.datasets.load("stackloss"), prior=prior)
    >>> fit.posterior.mu.round(2)
    array([-28.8 ,   0.77])
    """
    if not isinstance(coefficients, Mapping):
        raise InputError(f"coefficients is {coefficients!r}. Give a dict like {{'x': (mean, sd)}}.")
    stated = {}
    for name, pair in coefficients.items():
        mean, sd = inputs.pair(f"The prior of {name!r}", pair, "(mean, sd)")
        stated[name] = (
            inputs.number(f"The mean of {name!r}", mean),
            inputs.positive(f"The sd of {name!r}", sd),
        )
    return NormalPrior(stated, noise_guess(noise))


def noise_guess(noise: Any) -> tuple[float, float] | None:
    """Check ``noise=(guess, df)``."""
    if noise is None:
        return None
    guess, df = inputs.pair("noise", noise, "(guess, df)")
    return inputs.positive("The noise guess", guess), inputs.positive("The noise df", df)


@dataclass(frozen=True)
class NormalPrior(Prior):
    """Independent normals on named coefficients."""

    coefficients: dict[str, tuple[float, float]]
    noise: tuple[float, float] | None

    @property
    def states_noise(self) -> bool:
        return self.noise is not None

    def means_and_sds(self, design: Design) -> Array:
        """Return the rows mean and sd, with an infinite sd for each coefficient left out."""
        names, positions = design.predictors.names, design.predictors.positions
        terms = [term for term in positions if term not in [*names, "1"]]
        stated = {find_name(name, names + terms): pair for name, pair in self.coefficients.items()}
        unknown = [name for name in stated if name not in names + terms]
        if unknown:
            whole = f", or name a whole term: {listing(terms)}" if terms else ""
            raise InputError(
                f"The prior names {listing(unknown)}, but the model's coefficients are "
                f"{listing(names, most=60)}. Use those spellings{whole}."
            )
        if len(stated) < len(self.coefficients):
            raise InputError(
                f"The prior names a coefficient twice among {listing(self.coefficients, most=60)}. "
                "Keep one spelling."
            )
        for term in set(terms) & set(stated):
            stated = {names[at]: stated[term] for at in positions[term]} | stated
        return np.transpose([stated.get(name, (0.0, np.inf)) for name in names])

    def flat_columns(self, design: Design) -> np.ndarray:
        return np.isinf(self.means_and_sds(design)[1])

    def bind(self, design: Design, sigma: float | None, parts: list[Part]) -> BoundPrior:
        mean, sd = self.means_and_sds(design)
        belief: Belief
        if sigma is not None and self.noise is None:
            belief = NormalKnownVariance.from_precision(mean, (sigma / sd) ** 2, sigma)
        elif sigma is None and self.noise is not None:
            guess, df = self.noise
            alpha, beta = (df - np.isinf(sd).sum()) / 2, df * guess**2 / 2
            belief = NormalInverseGamma.from_precision(mean, (guess / sd) ** 2, alpha, beta)
        else:
            raise InputError(
                "priors.normal needs exactly one statement about the noise: noise=(guess, df) in "
                "the prior if its sd is unknown, or sigma= in lm if it is known."
            )
        return BoundPrior(self, "normal prior", belief)

    def restated(self, design: Design, bound: BoundPrior) -> Restated:
        guess, df = self.noise or (bound.known_sd or 1.0, 0)
        mean, sd = self.means_and_sds(design)
        return CoefPrior.independent(mean, sd, guess), NoisePrior(df / 2, df * guess**2 / 2)
