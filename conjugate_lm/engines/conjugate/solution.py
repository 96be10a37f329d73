"""The conjugate model: a prior belief absorbs the design's statistics."""

from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.base import inputs
from conjugate_lm.base.errors import InputError, warn
from conjugate_lm.beliefs.belief import Belief, state_of, with_state
from conjugate_lm.beliefs.stats import totals_of
from conjugate_lm.distributions.marginals import Marginals
from conjugate_lm.distributions.views import single
from conjugate_lm.engines.conjugate.downdate import leave_each_out
from conjugate_lm.formula.design import Design, NewRows
from conjugate_lm.models.recipes import PROPER_PRIOR, Recipe, require_determined
from conjugate_lm.models.solution import (
    HeldOut,
    ImproperPart,
    Predictor,
    Replicates,
    Solution,
    independent_replicates,
)


class Origin(NamedTuple):
    """How the prior was stated: its name, and its recipe if any."""

    title: str
    recipe: Recipe | None


class BeliefPredictor(Predictor):
    """The predictions of any proper belief: a prior, a posterior, or one on the way."""

    def __init__(self, belief: Belief) -> None:
        self.state = state_of(belief)

    def line(self, rows: NewRows) -> Marginals:
        return self.state.linear(rows.matrix)

    def predictive(self, rows: NewRows) -> Marginals:
        return self.state.predictive(rows.matrix, rows.weights)

    def line_and_predictive(self, rows: NewRows) -> tuple[Marginals, Marginals]:
        return self.state.line_and_predictive(rows.matrix, rows.weights)


class ConjugateSolution(BeliefPredictor):
    """A `Solution` whose prior and posterior are beliefs."""

    integration_error = 0.0

    def __init__(self, design: Design, prior: Belief, origin: Origin) -> None:
        self.design, self.prior, self.origin = design, prior, origin
        self.posterior = _named(prior.absorb(design.stats), design.predictors.names)
        super().__init__(self.posterior)
        require_determined(design, self.state.gaussian.free)
        self._require_noise()

    def _require_noise(self) -> None:
        noise, design = self.state.noise, self.design
        if noise.known_sd is not None:
            return
        remedy = f"Give the noise sd as sigma=, or use a proper prior: {PROPER_PRIOR}."
        if noise.df <= 0:
            raise InputError(
                f"The posterior would be improper: {len(design.y)} rows are too few for the noise "
                f"and the coefficients {inputs.listing(design.predictors.names)}.",
                f"Add rows. Or: {remedy}",
                "Add rows, or give the noise sd with --sigma.",
            )
        if not noise.is_proper:
            raise InputError(
                "The posterior would be improper: the fit is perfect and shows no noise.",
                remedy,
                "Give the noise sd with --sigma.",
            )
        if self.state.proper_noise("lm").scale < design.rounding:
            warn(
                "The fit is perfect, so sigma and the intervals show only rounding. Give the noise "
                "sd (sigma= in Python, --sigma to the command), or a proper prior for it."
            )

    @property
    def title(self) -> str:
        is_known = self.state.noise.known_sd is not None and not self.design.from_se
        return self.origin.title + "; sigma known" * is_known

    @property
    def log_marginal(self) -> float:
        return state_of(self.prior).log_marginal(totals_of(self.design.stats))

    @property
    def improper_part(self) -> ImproperPart:
        prior = state_of(self.prior)
        flat = ~prior.gaussian.free if prior.gaussian.flat_along_axes else None
        return ImproperPart.of(prior.marginal_noise, self.design.matrix, flat)

    def prior_marginal(self, row: int) -> Marginals | None:
        return belief_marginal(self.prior, row)

    def held_out(self) -> HeldOut:
        return leave_each_out(self.design, self.prior, self.posterior)

    def replicate(
        self, size: int, rows: NewRows, rng: np.random.Generator, stage: str
    ) -> Replicates:
        belief = self.prior if stage == "prior" else self.posterior
        return independent_replicates(belief.sample(size, rng), rows, rng)

    def given_others(self, replicates: Replicates) -> Replicates:
        return replicates

    def extended(self, design: Design) -> "ConjugateSolution":
        return ConjugateSolution(design, self.prior, self.origin)


def belief_marginal(belief: Belief, row: int) -> Marginals | None:
    """Return the distribution of a coefficient, or of σ for row p. None if it is improper."""
    prior = state_of(belief)
    held, proper = prior.gaussian.free, prior.without_flat()
    if proper is None:
        return None
    if row == prior.p:
        return proper.noise.sd()
    return single(proper.linear(np.eye(prior.p)[[row]][:, held])) if held[row] else None


def from_recipe(design: Design, recipe: Recipe, sigma: float | None) -> tuple[Belief, Origin]:
    """Return the belief that a recipe gives for a design."""
    prior = _named(recipe.belief(design, sigma), design.predictors.names)
    return prior, Origin(recipe.title(design), recipe)


def from_belief(
    design: Design, belief: Belief, sigma: float | None, title: str
) -> tuple[Belief, Origin]:
    """Return a stated belief, in the order of the design's coefficients."""
    prior = matched(belief, design.predictors.names)
    if sigma not in (None, state_of(prior).base_noise.known_sd):
        raise InputError(
            f"sigma={sigma:g} contradicts the prior, {belief!r}. Leave sigma out, "
            "or give a NormalKnownVariance with that sigma."
        )
    return prior, Origin(title, None)


def require_conjugate(solution: Solution, wanted: str) -> ConjugateSolution:
    """Return the solution if its posterior is one belief, and otherwise say why `wanted` fails."""
    if not isinstance(solution, ConjugateSolution):
        raise InputError(
            f"{wanted} needs a posterior that is one conjugate belief, but this one "
            f"({solution.title}) is a mixture of many.",
            "Give it a plain fit from clm.lm.",
            "Leave it out for this model.",
        )
    return solution


def matched(belief: Belief, names: list[str]) -> Belief:
    """Return the belief with its coefficients in the order of `names`, if it knows its own."""
    state = state_of(belief)
    if state.names is None:
        if belief.p != len(names):
            raise InputError(
                f"prior has {belief.p} coefficients, but the formula gives {len(names)}: "
                f"{inputs.listing(names)}. Give one for each, in that order."
            )
        return belief
    if sorted(state.names) != sorted(names):
        noise = ", ".join(f"prior.{name}" for name in state.base_noise._fields)
        raise InputError(
            f"prior came from a fit with the {belief.p} coefficients "
            f"{inputs.listing(state.names)}, but the formula gives {inputs.listing(names)}.",
            "Use the same terms. To match as many coefficients by position, give "
            f"clm.{type(belief).__name__}.from_precision(prior.mu, prior.precision, {noise}).",
        )
    return _named(belief, names)


def _named(belief: Any, names: list[str]) -> Belief:
    state = state_of(belief)
    return belief if state.names == tuple(names) else with_state(type(belief), state.named(names))
