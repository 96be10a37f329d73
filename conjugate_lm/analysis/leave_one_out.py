"""Exact leave-one-out cross-validation."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from conjugate_lm._presentation import Block, Displayed, format_number
from conjugate_lm.analysis.fit import Fit, require_fit
from conjugate_lm.core import frozen
from conjugate_lm.core.belief import Belief
from conjugate_lm.core.inputs import listing
from conjugate_lm.core.threads import one_blas_thread
from conjugate_lm.core.unknown_variance import NormalInverseGamma

# Removing a row subtracts its share. Where less than this would remain, it is refitted instead.
_LEAST_REMAINDER = 1e-4


@dataclass(frozen=True, repr=False, eq=False)
class LeaveOneOut(Displayed):
    """How well each row is predicted by all the others.

    Attributes
    ----------
    elpd : float
        Sum of the log predictive densities. Higher is better.
    se : float
        Its standard error: √n times the sd of the pointwise values.
    pointwise : DataFrame of shape (n, 3)
        Columns elpd, pit (the predictive probability of a smaller value) and leverage.
    """

    elpd: float
    se: float
    pointwise: pd.DataFrame

    def _blocks(self) -> list[Block]:
        total = f"Exact leave-one-out on {len(self.pointwise):,} rows: elpd {self.elpd:.2f}"
        worst = self.pointwise.sort_values("elpd", na_position="first").head(5)
        return [f"{total}, se {format_number(self.se)}. The rows predicted worst:", worst]


def loo(fit: Fit) -> LeaveOneOut:
    """Predict each row from all the others, exactly and in one pass, with the prior held fixed.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    LeaveOneOut
        A row whose removal leaves the posterior improper gets NaN, as does the total, with a
        warning.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("stack_loss ~ air_flow + water_temp", clm.datasets.load("stackloss"))
    >>> int(clm.loo(fit).pointwise["elpd"].idxmin())
    20
    """
    belief, weights = require_fit(fit).posterior, fit._design.precisions
    with one_blas_thread():
        fitted, spread = belief._gaussian.project(fit.X, "X")
    leverage = weights * spread**2
    fragile = 1 - leverage < _LEAST_REMAINDER
    remainder = np.where(fragile, 1.0, 1 - leverage)
    residual = (fit.y - fitted) / remainder
    df, scale = belief._noise("loo")
    variance = scale**2 / (weights * remainder)
    if isinstance(belief, NormalInverseGamma):
        kept = 1 - weights * remainder * residual**2 / (2 * belief.beta)
        fragile |= kept < _LEAST_REMAINDER
        variance *= np.where(fragile, 1.0, kept) * df / (df - 1) if df > 1 else np.nan
        df -= 1
    sd = np.sqrt(variance)
    if fragile.any() and df > 0:
        rest = _with_rows(fit.prior, fit, np.flatnonzero(~fragile))
        residual[fragile], sd[fragile] = np.transpose(_refit(rest, fit, np.flatnonzero(fragile)))

    z = residual / sd
    elpd = frozen.log_density(df, 1, z * z) - np.log(sd) if df > 0 else z
    pit = special.ndtr(z) if math.isinf(df) else special.stdtr(df, z)
    index = fit._design.frame.index
    if np.isnan(elpd).any():
        warnings.warn(
            f"Leaving out the row labelled {listing(index[np.isnan(elpd)])} makes the posterior "
            "improper, so its elpd and the total are NaN. Use a proper prior, or drop the terms "
            "that rest on a single row.",
            stacklevel=2,
        )
    pointwise = pd.DataFrame({"elpd": elpd, "pit": pit, "leverage": leverage}, index=index)
    return LeaveOneOut(float(elpd.sum()), math.sqrt(fit.n * elpd.var()), pointwise)


def _refit(belief: Belief, fit: Fit, rows: np.ndarray) -> list[tuple[float, float]]:
    """Return each row's prediction error and scale, given `belief` and the rest of `rows`.

    Halving lets the refits share their work.
    """
    if len(rows) > 1:
        first, second = np.array_split(rows, 2)
        earlier = _refit(_with_rows(belief, fit, second), fit, first)
        return earlier + _refit(_with_rows(belief, fit, first), fit, second)
    if not belief.is_proper:
        return [(math.nan, math.nan)]
    predictive = belief.predictive(fit.X[rows], fit._design.precisions[rows]).kwds
    return [(fit.y[rows[0]] - predictive["loc"][0], predictive["scale"][0])]


def _with_rows(belief: Belief, fit: Fit, rows: np.ndarray) -> Belief:
    return belief.update(fit.X[rows], fit.y[rows], fit._design.precisions[rows])
