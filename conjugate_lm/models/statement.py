"""A prior as the user stated it, which can meet any rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from conjugate_lm.core.belief import Belief
from conjugate_lm.formula.design import Design
from conjugate_lm.models.conjugate import ConjugateSolution, from_belief, from_recipe
from conjugate_lm.models.integrated import stated
from conjugate_lm.models.recipes import Recipe, RidgePrior
from conjugate_lm.models.solution import Solution


class Statement(NamedTuple):
    """A prior, and the noise sd if it is known. `title` names a prior that is a belief."""

    prior: Belief | Recipe | RidgePrior | Mapping[str, Any]
    sigma: float | None
    title: str = "a stated belief as the prior"

    def solve(self, design: Design) -> Solution:
        """Return the posterior. Whatever the prior takes from the data, it takes from these."""
        prior, sigma = self.prior, self.sigma
        if isinstance(prior, Mapping):
            return stated.under_distributions(design, prior, sigma)
        if isinstance(prior, RidgePrior):
            return stated.under_ridge(design, sigma)
        if isinstance(prior, Recipe):
            belief, origin = from_recipe(design, prior, sigma)
        else:
            belief, origin = from_belief(design, prior, sigma, self.title)
        solve = ConjugateSolution if design.terms.is_plain else stated.under_belief
        return solve(design, belief, origin)
