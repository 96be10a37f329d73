"""Priors as users state them, which become beliefs once the design is known."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.beliefs.belief import Belief
from conjugate_lm.beliefs.kinds import belief_from
from conjugate_lm.beliefs.known_variance import NormalKnownVariance
from conjugate_lm.beliefs.noise import KnownNoise, Noise, UnknownNoise
from conjugate_lm.beliefs.state import BeliefState
from conjugate_lm.beliefs.stats import totals_of
from conjugate_lm.beliefs.unknown_variance import NormalInverseGamma
from conjugate_lm.formula.contrasts import find_name
from conjugate_lm.formula.design import Design
from conjugate_lm.linalg.factor import Factor
from conjugate_lm.linalg.rank import find_dependence

PROPER_PRIOR = "clm.priors.normal({name: (mean, sd), ...}, noise=(guess, df))"


class Recipe(ABC):
    """A prior that waits for a design."""

    @abstractmethod
    def belief(self, design: Design, sigma: float | None) -> Belief:
        """Return the belief for this design, with `sigma` the known noise sd, if any."""

    @abstractmethod
    def title(self, design: Design) -> str:
        """Name the prior in a few words."""

    def left_to_data(self, design: Design) -> np.ndarray:
        """Mark the coefficients that only the rows can determine."""
        return np.ones(design.matrix.shape[1], dtype=bool)

    @property
    def states_noise(self) -> bool:
        """Whether it has a prior of its own for the noise."""
        return False


@dataclass(frozen=True)
class ReferencePrior(Recipe):
    """Flat coefficients and 1/σ²."""

    def belief(self, design: Design, sigma: float | None) -> Belief:
        _require_enough_rows(design)
        p = design.matrix.shape[1]
        return belief_from(
            BeliefState.of_arrays(np.zeros(p), "precision", 0.0, _jeffreys(sigma, p))
        )

    def title(self, design: Design) -> str:
        return "reference prior"


@dataclass(frozen=True)
class GPrior(Recipe):
    """Zellner's prior."""

    g: float | None
    noise: tuple[float, float] | None = None

    @property
    def states_noise(self) -> bool:
        return self.noise is not None

    @property
    def variance(self) -> UnknownNoise:
        """The prior of σ², when that is unknown."""
        guess, df = self.noise or (0.0, 0.0)
        return UnknownNoise(df / 2, df * guess**2 / 2)

    def belief(self, design: Design, sigma: float | None) -> Belief:
        if sigma is not None and self.states_noise:
            raise InputError(
                "The noise is stated twice. Keep noise=(guess, df) in priors.g if its sd is "
                "unknown, or sigma= in lm if it is known."
            )
        if not design.predictors.has_intercept:
            raise InputError(
                "The g-prior needs an intercept.",
                "Take '0 +' or '- 1' out of the formula, or use clm.priors.normal.",
                "Take '0 +' or '- 1' out of the formula, or leave --prior out.",
            )
        _require_enough_rows(design)
        # Below its first row, the data's factor is that of the centred columns.
        centred = totals_of(design.stats).factor.matrix[1:, 1:-1]
        p = design.matrix.shape[1]
        matrix = np.zeros((p + 1, p + 1))
        matrix[1 : 1 + len(centred), 1:p] = centred / np.sqrt(self.g or len(design.y))
        # The flat intercept takes one row's worth from alpha.
        noise = self.variance.with_rows(-1) if sigma is None else KnownNoise(sigma)
        return belief_from(BeliefState(Factor.unshifted(matrix), noise))

    def title(self, design: Design) -> str:
        noise = ", noise = ({:g}, {:g})".format(*self.noise) if self.noise else ""
        return f"g-prior, g = {self.g or len(design.y):g}{noise}"


@dataclass(frozen=True)
class NormalPrior(Recipe):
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

    def left_to_data(self, design: Design) -> np.ndarray:
        return np.isinf(self.means_and_sds(design)[1])

    def belief(self, design: Design, sigma: float | None) -> Belief:
        mean, sd = self.means_and_sds(design)
        if sigma is not None and self.noise is None:
            return NormalKnownVariance.from_precision(mean, (sigma / sd) ** 2, sigma)
        if sigma is None and self.noise is not None:
            guess, df = self.noise
            alpha = (df - np.isinf(sd).sum()) / 2
            return NormalInverseGamma.from_precision(
                mean, (guess / sd) ** 2, alpha, df * guess**2 / 2
            )
        raise InputError(
            "priors.normal needs exactly one statement about the noise: noise=(guess, df) in the "
            "prior if its sd is unknown, or sigma= in lm if it is known."
        )

    def title(self, design: Design) -> str:
        return "normal prior"


@dataclass(frozen=True)
class RidgePrior:
    """Standardised slopes that share one learnt sd. It is no one belief, and so no `Recipe`."""


def require_determined(design: Design, determined: np.ndarray) -> None:
    """Raise, naming the columns, unless the prior and the rows determine every coefficient."""
    design.require_determined(determined, f"give them a proper prior: {PROPER_PRIOR}")


def _require_enough_rows(design: Design) -> None:
    """Refuse a wide design from its n × p factor, before a p × p belief is built for nothing."""
    rows, p = design.matrix.shape
    if rows < p:
        require_determined(design, find_dependence(design.root).free)


def _jeffreys(sigma: float | None, flat: int) -> Noise:
    """Return the known noise, or else 1/σ² beside so many flat coefficients."""
    return UnknownNoise(-flat / 2, 0.0) if sigma is None else KnownNoise(sigma)
