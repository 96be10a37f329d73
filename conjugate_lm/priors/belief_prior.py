"""A belief as a prior: one that the user stated, or an earlier fit's posterior."""

from dataclasses import dataclass

import numpy as np

from conjugate_lm.base import InputError, listing
from conjugate_lm.beliefs import Belief, state_of
from conjugate_lm.beliefs.belief import named
from conjugate_lm.formula import Design
from conjugate_lm.model import BoundPrior, Part, Prior


@dataclass(frozen=True)
class BeliefPrior(Prior):
    """`coding` is the design of the fit that the belief came from, if that fit was given."""

    belief: Belief
    coding: Design | None = None

    fixes_the_columns = needs_every_column = states_noise = True

    def flat_columns(self, design: Design) -> np.ndarray:
        return ~state_of(self._matched(design.predictors.names)).gaussian.root.any(axis=0)

    def bind(self, design: Design, sigma: float | None, parts: list[Part]) -> BoundPrior:
        belief, state = self._matched(design.predictors.names), state_of(self.belief)
        if sigma not in (None, state.base_noise.known_sd):
            raise InputError(
                f"sigma={sigma:g} contradicts the prior, {self.belief!r}. Leave sigma out, "
                "or give a NormalKnownVariance with that sigma."
            )
        title = f"{'an earlier fit' if self.coding else 'a stated belief'} as the prior"
        return BoundPrior(self, title, belief, from_earlier_rows=not state.stated)

    def _matched(self, names: list[str]) -> Belief:
        """Return the belief with its coefficients in the order of `names`, if it knows its own."""
        belief, state = self.belief, state_of(self.belief)
        if state.names is None and belief.p != len(names):
            raise InputError(
                f"prior has {belief.p} coefficients, but the formula gives {len(names)}: "
                f"{listing(names)}. Give one for each, in that order."
            )
        if state.names is not None and sorted(state.names) != sorted(names):
            noise = ", ".join(f"prior.{name}" for name in state.base_noise._fields)
            raise InputError(
                f"prior came from a fit with the {belief.p} coefficients {listing(state.names)}, "
                f"but the formula gives {listing(names)}.",
                "Use the same terms. To match as many coefficients by position, give "
                f"clm.{type(belief).__name__}.from_precision(prior.mu, prior.precision, {noise}).",
            )
        return named(belief, names)
