"""Draws from a proper prior that has hyperparameters."""

from typing import NamedTuple

import numpy as np

from conjugate_lm.base import Array, InputError
from conjugate_lm.model import GroupedTerm, Model, Term


class PriorDraws(NamedTuple):
    """The first axis counts the draws. A grouping's effects have shape (draws, levels, width)."""

    values: Array
    sigma: Array
    coef: Array
    specials: list[Array]
    groups: dict[GroupedTerm, Array]


def draw_prior(model: Model, size: int, rng: np.random.Generator) -> PriorDraws:
    """Draw the hyperparameters, then σ, then all effects."""
    prior, each = model.prior, [h.prior.ppf(rng.random(size)) for h in model.hyperparameters]
    own = np.reshape(each, (len(each), size)).T
    is_given = prior.known_sd or prior.sigma
    sigma = model.sigma(own) if is_given else np.sqrt(prior.noise.draw_variance(size, rng))
    if not np.isfinite(own * sigma[:, None]).all():
        raise InputError("Draws from this prior overflow float64. Narrow it.")
    values, unit = model.ratios(own), sigma[:, None]

    def effects_of(term: Term, levels: int) -> Array:
        root = term.root(values[term])
        white = unit[:, None] * rng.standard_normal((size, levels, term.width))
        return white * root[:, None] if root.ndim == 2 else white @ root.swapaxes(1, 2)

    offsets = np.linalg.solve(prior.root, rng.standard_normal((size, len(prior.root))).T).T
    coef = prior.gaussian.mean + offsets * (1 if prior.distributions else unit)
    specials = [effects_of(term, 1)[:, 0] for term in model.specials]
    groups = {term: effects_of(term, len(term.labels)) for term in model.grouped}
    return PriorDraws(own, sigma, coef, specials, groups)
