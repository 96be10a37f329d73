"""The prior of one hyperparameter, in the units of its row of the summary."""

from typing import Any

from scipy import stats

from conjugate_lm.engines.integrated.model import Model
from conjugate_lm.models.parts.part import HalfCauchy, SymmetricBeta
from conjugate_lm.models.parts.serial import PositiveHalf


def of_hyperparameter(model: Model, position: int) -> Any:
    """Return something with `pdf` and `ppf`. None if it is improper, or has no closed form."""
    priors = [prior for part in model.parts for prior in part.reported_priors()]
    prior, sigma = priors[position], model.noise.known_sd
    if model.hyperparameters[position].subject:
        return None
    if isinstance(prior, HalfCauchy):
        # It is the prior of a ratio to σ.
        is_fixed = sigma and not (model.unequal and model.sigma_is_at_zero)
        return stats.halfcauchy(0, prior.scale * (sigma or 1)) if is_fixed else None
    if isinstance(prior, SymmetricBeta):
        return stats.beta(prior.shape, prior.shape, -1, 2)
    return (
        prior if model.hyperparameters[position].stated or isinstance(prior, PositiveHalf) else None
    )
