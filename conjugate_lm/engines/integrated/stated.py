"""From the prior that a user stated to a model with hyperparameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from conjugate_lm.beliefs.belief import Belief, state_of
from conjugate_lm.beliefs.noise import KnownNoise, Noise, UnknownNoise
from conjugate_lm.engines.conjugate.solution import ConjugateSolution, Origin, from_recipe
from conjugate_lm.engines.integrated.distributions import by_row, with_priors
from conjugate_lm.engines.integrated.model import CoefficientPrior, Model
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.formula.design import Design
from conjugate_lm.models.recipes import GPrior, NormalPrior, RidgePrior
from conjugate_lm.models.solution import Solution


def under_belief(design: Design, belief: Belief, origin: Origin) -> IntegratedSolution:
    """Solve with a conjugate prior on the coefficients and σ."""
    state = state_of(belief)
    if isinstance(recipe := origin.recipe, GPrior):
        # Its covariance follows the hyperparameters, so it is no one belief.
        intercept = CoefficientPrior.flat_in(np.arange(belief.p) == 0)
        prior = intercept._replace(g=(recipe.g or len(design.y)) if belief.p > 1 else None)
        model = Model.of(design, prior, state.marginal_noise, ridge=False)
        return IntegratedSolution(design, model, recipe, origin)
    gaussian = state.gaussian
    flat = ~gaussian.free if gaussian.flat_along_axes else None
    root = gaussian.root[gaussian.root.any(axis=1)]
    prior = CoefficientPrior(
        root, gaussian.mean, gaussian.log_root_determinant, int((~gaussian.free).sum()), flat
    )
    model = Model.of(design, prior, state.marginal_noise, ridge=False)
    return IntegratedSolution(design, model, belief, origin)


def under_ridge(design: Design, sigma: float | None) -> IntegratedSolution:
    """Solve with standardised slopes that share an sd."""
    intercept = np.arange(design.matrix.shape[1]) == 0
    model = Model.of(design, CoefficientPrior.flat_in(intercept), _noise(sigma), ridge=True)
    return IntegratedSolution(design, model, RidgePrior(), Origin("ridge prior", None))


def under_distributions(design: Design, given: Mapping[str, Any], sigma: float | None) -> Solution:
    """Solve with frozen distributions for some rows of the summary."""
    flat = CoefficientPrior.flat_in(np.ones(design.matrix.shape[1], dtype=bool))
    model = Model.of(design, flat, _noise(sigma), ridge=False)
    stated = by_row(given, model, design)
    model = with_priors(model, stated, design)
    if not model.parts:
        # Normal priors beside a known σ are conjugate.
        pairs = {name: (prior.mean(), prior.std()) for name, prior in stated.items()}
        return ConjugateSolution(design, *from_recipe(design, NormalPrior(pairs, None), sigma))
    return IntegratedSolution(design, model, stated, Origin("stated priors", None))


def _noise(sigma: float | None) -> Noise:
    return UnknownNoise(0.0, 0.0) if sigma is None else KnownNoise(sigma)
