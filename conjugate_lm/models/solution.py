"""What a model makes of a design. A fit holds the two, and knows nothing else about the model."""

from hashlib import sha256
from typing import Any, NamedTuple, Protocol

import numpy as np

from conjugate_lm.base.inputs import Array
from conjugate_lm.beliefs.noise import Noise
from conjugate_lm.beliefs.posterior import Draws, Posterior
from conjugate_lm.beliefs.state import relative_sd
from conjugate_lm.distributions.marginals import Marginals
from conjugate_lm.formula.design import Design, NewRows
from conjugate_lm.linalg.split import Matrix, column_of, lines_of


class HeldOut(NamedTuple):
    """Each row as predicted from all the others, in arrays of shape (n,). NaN where none can be.

    `pit` is the probability of a smaller value, and `residual` is y less the prediction's centre.
    """

    elpd: Array
    pit: Array
    leverage: Array
    residual: Array


class Replicates(NamedTuple):
    """Draws of the parameters, and from each a data set `y` of shape (size, m).

    `mean`, of that shape, and `sd`, which broadcasts to it, are each row's given the draw.
    """

    draws: Draws
    mean: Array
    sd: Array
    y: Array


class ImproperPart(NamedTuple):
    """The part of a prior that has no constant. It cancels from a Bayes factor only if shared.

    `noise` is the prior of σ², if that is improper. `columns` holds digests of the columns whose
    coefficients are flat, or is None if the prior is flat along a combination of them.
    """

    noise: Noise | None = None
    columns: tuple[bytes, ...] | None = ()

    @classmethod
    def of(cls, noise: Noise | None, matrix: Matrix, flat: np.ndarray | None) -> "ImproperPart":
        """Describe a prior by its σ², and by the design's columns that `flat` marks."""
        improper = None if noise is None or noise.is_proper else noise
        if flat is None:
            return cls(improper, None)
        # Adding 0 turns −0 into 0.
        columns = (column_of(matrix, at) + 0.0 for at in np.flatnonzero(flat).tolist())
        return cls(improper, tuple(sorted(sha256(column.data).digest() for column in columns)))

    def cancels(self, other: "ImproperPart") -> bool:
        return self.columns is not None and self == other


PROPER = ImproperPart()


class Predictor(Protocol):
    """Something that predicts the complete ones among new rows."""

    def line(self, rows: NewRows) -> Marginals:
        """Return the distribution of each row's mean."""

    def predictive(self, rows: NewRows) -> Marginals:
        """Return the distribution of each row's observation."""

    def line_and_predictive(self, rows: NewRows) -> tuple[Marginals, Marginals]:
        """Return both, which can share their work."""
        return self.line(rows), self.predictive(rows)


class Solution(Predictor, Protocol):
    """A solved model. What one cannot do raises an InputError that says why."""

    @property
    def posterior(self) -> Posterior: ...

    @property
    def prior(self) -> Any:
        """What `Fit.prior` returns."""

    @property
    def title(self) -> str:
        """The prior in a few words, for the heading."""

    @property
    def integration_error(self) -> float:
        """The largest error of a mean or sd in the summary, in sds. 0 for a closed form."""

    @property
    def log_marginal(self) -> float:
        """log p(y | X), with the constant 1 for the prior's improper part."""

    @property
    def improper_part(self) -> ImproperPart:
        """It equals `PROPER` if there is none."""

    def prior_marginal(self, row: int) -> Marginals | None:
        """Return the scalar prior of a row of the summary, by position. None if it has none."""
        return None

    def held_out(self) -> HeldOut: ...

    def replicate(
        self, size: int, rows: NewRows, rng: np.random.Generator, stage: str
    ) -> Replicates:
        """Draw from the "posterior", or from the "prior", which the caller has found proper."""

    def given_others(self, replicates: Replicates) -> Replicates:
        """Turn replicates of the training rows into ones of each row given the other rows' y."""

    def extended(self, design: Design) -> "Solution":
        """Return the solution for some of this one's rows, under the prior that all gave."""


def independent_replicates(draws: Draws, rows: NewRows, rng: np.random.Generator) -> Replicates:
    """Draw data sets in which each row has its own independent noise about X·coef."""
    mean, sd = lines_of(rows.matrix, draws.coef), np.sqrt(draws.sigma2)[:, None]
    y = rng.standard_normal(mean.shape)
    y *= sd
    if rows.weights is not None:
        relative = relative_sd(rows.weights, len(rows.matrix))
        y *= relative
        sd = sd * relative
    y += mean
    return Replicates(draws, mean, sd, y)
