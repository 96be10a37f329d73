"""A model with hyperparameters, integrated over them."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from conjugate_lm.base.errors import InputError, warn
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.base.presentation import progress_bar
from conjugate_lm.beliefs.belief import Belief
from conjugate_lm.distributions.marginals import Marginals
from conjugate_lm.engines.conjugate.solution import Origin, belief_marginal
from conjugate_lm.engines.integrated import held_out, prior_marginals, simulation
from conjugate_lm.engines.integrated.model import Model
from conjugate_lm.engines.integrated.posterior import IntegratedPosterior, mixture_of
from conjugate_lm.engines.integrated.predictands import Predictands
from conjugate_lm.engines.integrated.summary import Summary, summarise
from conjugate_lm.engines.integrated.system import System
from conjugate_lm.engines.quadrature.integrate import Integral
from conjugate_lm.engines.quadrature.survey import NoModeError
from conjugate_lm.formula.contrasts import find_name
from conjugate_lm.formula.design import Design, NewRows
from conjugate_lm.models.parts import serial
from conjugate_lm.models.parts.groups import Grouping
from conjugate_lm.models.solution import (
    HeldOut,
    ImproperPart,
    Predictor,
    Replicates,
)

NO_GROUPS = "Add a group term, such as (1 | g), to the formula."
_WARN_ABOVE = 1e-2


class IntegratedSolution(Predictor):
    """A `Solution` whose posterior is a mixture over nodes.

    `prior` is a belief for the coefficients and σ, or what was stated if that is no belief.
    """

    def __init__(self, design: Design, model: Model, prior: Any, origin: Origin) -> None:
        self.design, self.model, self.prior, self.origin = design, model, prior, origin
        model.require_usable(design)
        self.system = System(model, design)
        summary = _summarise(self.system)
        self.integral, self.integration_error = summary.integral, summary.error
        _require_noise(self.system, self.integral)
        self.posterior = IntegratedPosterior(self.system, summary)
        self.log_marginal = self.integral.log_value
        if self.integration_error > _WARN_ABOVE:
            warn(
                f"The integration error is about {self.integration_error:.2g} posterior sds. To "
                "lower it, use fewer hyperparameters, or give them narrower priors."
            )

    @property
    def title(self) -> str:
        count = len(self.model.hyperparameters)
        facts = [fact for part in self.model.parts for fact in part.facts()]
        is_known = bool(self.model.noise.known_sd) and not self.design.from_se
        facts += [self.origin.title] + ["sigma known"] * is_known
        if self.system.sigma_is_far:
            scale = self.integral.rule.weights @ self.integral.rule.nodes.mean[:, -1]
            facts.append(f"sigma is about {scale:.3g} at the mean of the unequal terms")
        integrated = f"{count} hyperparameter{'s' * (count > 1)} integrated"
        return "; ".join([*facts, f"{integrated}, error {self.integration_error:.0e} sd"])

    @property
    def improper_part(self) -> ImproperPart:
        model, flat = self.model, self.model.coefficients.flat_columns
        part = ImproperPart.of(
            None if model.states_sigma else model.noise, self.design.matrix, flat
        )
        others = [each for own in model.parts for each in own.improper()]
        return part if part.columns is None else part._replace(columns=(*part.columns, *others))

    def prior_marginal(self, row: int) -> Marginals | None:
        names, count = self.design.predictors.names, len(self.model.hyperparameters)
        if 0 <= row - len(names) < count:
            return prior_marginals.of_hyperparameter(self.model, row - len(names))
        if isinstance(self.prior, Belief):
            return belief_marginal(self.prior, min(row, len(names)))
        is_stated = isinstance(self.prior, Mapping) and row < len(names)
        return self.prior.get(names[row]) if is_stated else None

    def line(self, rows: NewRows) -> Marginals:
        return mixture_of(Predictands.of(self.system, rows, False), self.integral, with_noise=False)

    def predictive(self, rows: NewRows) -> Marginals:
        return mixture_of(Predictands.of(self.system, rows, True), self.integral, with_noise=True)

    def grouping(self, name: str | None) -> Grouping:
        """Return the grouping of this name, or the only one."""
        groupings = {each.name: each for each in self.model.groupings}
        if name is None and len(groupings) == 1:
            return self.model.groupings[0]
        if (found := find_name(str(name), list(groupings))) not in groupings:
            known = f"Choose from {listing(groupings)}." if groupings else NO_GROUPS
            raise InputError(f"The fit has no grouping {name!r}. {known}")
        return groupings[found]

    def effects(self, grouping: Grouping) -> Marginals:
        """Return a grouping's effects, by level and then by effect."""
        return mixture_of(
            Predictands.effects(self.system, grouping), self.integral, with_noise=False
        )

    def held_out(self) -> HeldOut:
        result, doubtful = held_out.reweighted(self.system, self.integral)
        design = self.design
        with progress_bar(int(doubtful.sum()), "Refitting without influential rows") as bar:
            for row in np.flatnonzero(doubtful):
                result.elpd[row] = result.pit[row] = result.residual[row] = np.nan
                own, y = design.take(np.arange(len(design.y)) == row), design.y[row]
                # A row without which the posterior is improper keeps its NaN.
                with contextlib.suppress(InputError):
                    rest = self.extended(design.take(np.arange(len(design.y)) != row))
                    each = rest.predictive(replace(own.new_rows(None), new_groups=True))
                    # A wild row's density comes from far in the tail, where `each` has no nodes.
                    result.elpd[row] = self.log_marginal - rest.log_marginal
                    result.pit[row], result.residual[row] = each.cdf(y)[0], y - each.mean()[0]
                bar.update()
        return result

    def replicate(
        self, size: int, rows: NewRows, rng: np.random.Generator, stage: str
    ) -> Replicates:
        predictands = Predictands.of(self.system, rows, True)
        if stage == "prior":
            sample = simulation.from_prior(self.system, size, predictands, rng)
        else:
            sample = simulation.from_posterior(
                self.system, self.integral.rule, size, predictands, rng
            )
        return simulation.with_noise(sample, predictands, rng)

    def given_others(self, replicates: Replicates) -> Replicates:
        if (places := self.system.places) is None:
            return replicates
        draws, line, sd, y = replicates
        rho, (rows, gaps) = draws.hyperparameters["ar1"][:, None], serial.neighbours(places, places)
        before, after, left = serial.bridge(rho, *gaps)

        def expected(values: Array) -> Array:
            errors = (values - line) / sd
            return line + sd * (before * errors[:, rows[0]] + after * errors[:, rows[1]])

        # A replicate misses what its own neighbours predict by just the noise that is wanted.
        mean = expected(self.design.y)
        return Replicates(draws, mean, sd * np.sqrt(1 - rho**2) * left, mean + y - expected(y))

    def extended(self, design: Design) -> "IntegratedSolution":
        return IntegratedSolution(
            design, self.model.for_other_rows(design), self.prior, self.origin
        )


def _require_noise(system: System, integral: Integral) -> None:
    """Raise if all that is left of the response at the mode is rounding."""
    model, design = system.model, system.design
    if model.noise.is_proper or model.states_sigma:
        return
    _, mode = next(system.batches(integral.survey.mode.points))
    largest_sd = mode.scale[0] * model.noise_sd(mode.values, system.spread).max()
    if mode.solved.is_perfect[0] or largest_sd < design.rounding:
        raise InputError(
            "The posterior would be improper: the fit is perfect and shows no noise.",
            "Give the noise sd as sigma=, or drop the term that restates the response.",
            "Give the noise sd with --sigma, or drop the term that restates the response.",
        )


def _summarise(system: System) -> Summary:
    try:
        return summarise(system)
    except NoModeError as error:
        names = np.array([each.name for each in system.model.hyperparameters])
        along = names if error.direction is None else names[error.direction != 0]
        raise InputError(
            f"The posterior would be improper: it does not fall away along {listing(along)}. "
            "Some rows may be fitted perfectly, leaving no noise to measure them by.",
            "Drop that term, or give sigma and those rows proper priors. "
            "A prior as vague as gamma(0.01) counts as improper: narrow it.",
            "Drop that term.",
        ) from None
