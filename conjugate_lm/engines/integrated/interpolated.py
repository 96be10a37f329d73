"""One hyperparameter: moments from the nodes, and a smooth density through them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugate_lm.base import Array
from conjugate_lm.distributions import Marginals
from conjugate_lm.distributions.marginals import Size
from conjugate_lm.engines.quadrature.density import ENDS, DensityTable, tabulate
from conjugate_lm.engines.quadrature.integrate import Integral
from conjugate_lm.model.hyperparameters import Range


@dataclass(frozen=True)
class Interpolated(Marginals):
    """A `table` in a range's coordinate, with the `errors` there of the 95% interval's ends."""

    table: DensityTable
    errors: Array
    within: Range
    moments: tuple[float, float]

    @classmethod
    def of(
        cls, at: Array, integral: Integral, within: Range, df: float, mean: float, sd: float
    ) -> "Interpolated":
        """Fit a quantity whose coordinate is `at` at the rule's nodes.

        With a finite `df`, it is further multiplied by σ over its scale, as an sd is.
        """
        rule, blur = integral.rule, None
        if math.isfinite(df):
            # The log of σ over its scale, by the trapezoid rule in its normal score.
            scores = np.linspace(-7, 7, 71 if integral.goal < 1e-4 else 35)
            gamma = special.gammaincinv(df / 2, special.ndtr(scores))
            blur = -np.log(2 * gamma / df) / 2, special.softmax(-(scores**2) / 2)
        table, errors = tabulate(at, rule.weights, integral.goal / 3, blur)
        if not rule.is_lattice:
            # Sobol points add a random error, which is estimated from the replicates.
            ends = table.quantile(ENDS)
            below = special.ndtr((ends - at[:, None]) / (np.ptp(ends) / 10))
            errors = np.hypot(errors, rule.error(below) / np.exp(table.log_density(ends)))
        return cls(table, errors, within, (float(mean), float(sd)))

    def interval_error(self, least_sd: float) -> float:
        """Return the larger error of the ends, in sds. Without an sd, a quarter of the interval."""
        at = self.table.quantile(ENDS)
        with np.errstate(all="ignore"):
            ends, moved = self.within.value(at), self.within.value(at + self.errors)
            unit = self.std() if math.isfinite(self.std()) else np.ptp(ends) / 4
            errors = np.abs(moved - ends) / math.hypot(unit, least_sd)
        # An end that overflows float64 has no error to measure.
        return float(errors[np.isfinite(errors)].max(initial=0))

    def coordinate_error(self) -> float:
        """Return the larger error of the ends in the coordinate, in quarters of the interval."""
        return float(self.errors.max() / np.ptp(self.table.quantile(ENDS)) * 4)

    def mean(self) -> float:
        return self.moments[0]

    def std(self) -> float:
        return self.moments[1]

    def _coordinate(self, x: ArrayLike) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.within.coordinate(
                np.clip(x, self.within.lower, self.within.upper, dtype=float)
            )

    def logpdf(self, x: ArrayLike) -> Any:
        at = self._coordinate(x)
        log_slope = self.within.log_slope(np.where(np.isfinite(at), at, 0.0))
        return self.table.log_density(at) - log_slope

    def cdf(self, x: ArrayLike) -> Any:
        return self.table.below(self._coordinate(x))

    def sf(self, x: ArrayLike) -> Any:
        return 1 - self.cdf(x)

    def ppf(self, q: ArrayLike) -> Any:
        q = np.asarray(q, dtype=float)
        with np.errstate(over="ignore"):
            inside = self.within.value(self.table.quantile(q))
        cases = [q == 0, q == 1, (q > 0) & (q < 1)]
        return np.select(cases, [self.within.lower, self.within.upper, inside], np.nan)[()]

    def isf(self, q: ArrayLike) -> Any:
        return self.ppf(1 - np.asarray(q))

    def rvs(self, size: Size = None, random_state: Any = None) -> Any:
        return self.ppf(np.random.default_rng(random_state).random(size))
