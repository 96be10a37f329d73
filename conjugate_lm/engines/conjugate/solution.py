"""The conjugate model: a prior belief absorbs the design's statistics."""

import numpy as np

from conjugate_lm.base.errors import InputError, warn
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.beliefs.belief import Belief, state_of
from conjugate_lm.beliefs.posterior import Draws
from conjugate_lm.beliefs.stats import totals_of
from conjugate_lm.distributions.marginals import Marginals
from conjugate_lm.engines.conjugate.downdate import leave_each_out, prediction_errors
from conjugate_lm.engines.conjugate.residuals import ConjugateResiduals
from conjugate_lm.formula.design import Design
from conjugate_lm.model.answers import HeldOut, Residuals, Studentized, Whitened
from conjugate_lm.model.identification import require_determined
from conjugate_lm.model.model import Model
from conjugate_lm.model.prior import PROPER_PRIOR
from conjugate_lm.model.solution import BeliefPredictor, Solution


class ConjugateSolution(BeliefPredictor, Solution):
    """A solution whose prior and posterior are beliefs."""

    def __init__(self, design: Design, model: Model) -> None:
        self.design, self.model, self.prior = design, model, model.prior.belief
        self.posterior = self.prior.absorb(design.stats)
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
                f"and the coefficients {listing(design.predictors.names)}.",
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
    def log_marginal(self) -> float:
        return state_of(self.prior).log_marginal(totals_of(self.design.stats))

    def beliefs(self, wanted: str) -> tuple[Belief, Belief]:
        return self.prior, self.posterior

    def linear(self, A: Array) -> Marginals:
        return self.state.linear(A)

    def parameters(self) -> dict[str, Marginals]:
        return self.state.parameters()

    def sample(self, size: int, rng: np.random.Generator) -> Draws:
        return self.state.sample(size, rng)

    def whitened(self) -> Whitened:
        noise, root = self.state.noise, self.state.gaussian.root
        loc = self.state.factor.raw()[None, :-1, -1] / noise.scale
        return Whitened(root / noise.scale, np.ones(1), noise.df, loc, np.eye(len(root))[None])

    def held_out(self) -> HeldOut:
        return leave_each_out(self.design, self.prior, self.posterior)

    def studentized(self) -> Studentized:
        df, error, scale, leverage = prediction_errors(self.design, self.prior, self.posterior)
        with np.errstate(divide="ignore", invalid="ignore"):
            return Studentized(df, error / scale, leverage, self.state.p)

    def residuals(self) -> Residuals:
        return ConjugateResiduals(self.design, self.model.prior.gaussian, self.state.gaussian)

    def for_rows(self, design: Design) -> "ConjugateSolution":
        return ConjugateSolution(design, self.model)
