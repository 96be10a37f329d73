"""A prior as the user stated it, which can meet any rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.beliefs.belief import Belief, state_of
from conjugate_lm.engines.conjugate.solution import (
    ConjugateSolution,
    from_belief,
    from_recipe,
    matched,
)
from conjugate_lm.engines.integrated import stated
from conjugate_lm.formula.contrasts import find_name
from conjugate_lm.formula.design import Design
from conjugate_lm.models.earlier import PowerPrior
from conjugate_lm.models.identification import require_free_effects, without_aliased
from conjugate_lm.models.recipes import Recipe, RidgePrior
from conjugate_lm.models.solution import Solution


class Statement(NamedTuple):
    """A prior, and the noise sd if it is known. `title` names a prior that is a belief."""

    prior: Belief | Recipe | RidgePrior | Mapping[str, Any]
    sigma: float | None
    title: str = "a stated belief as the prior"

    @property
    def fixes_the_columns(self) -> bool:
        """Whether the prior is about the coefficients of the columns as they were first coded."""
        return isinstance(self.prior, Belief | PowerPrior)

    def usable(self, design: Design) -> Design:
        """Return the design less the columns that are redundant under this prior."""
        design = design.whole
        # A belief has a place for every column.
        if not isinstance(self.prior, Belief):
            design = without_aliased(design, self._left_to_data(design))
        if design.terms.groups:
            require_free_effects(design, self._left_to_data(design))
        return design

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

    def _left_to_data(self, design: Design) -> np.ndarray:
        prior, names = self.prior, design.predictors.names
        if isinstance(prior, Recipe):
            return prior.left_to_data(design)
        if isinstance(prior, Mapping):
            return ~np.isin(names, [find_name(row, names) for row in prior])
        if isinstance(prior, RidgePrior):
            return np.arange(len(names)) == 0
        return ~state_of(matched(prior, names)).gaussian.root.any(axis=0)
