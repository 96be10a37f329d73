"""The share of the variance that the line explains."""

import numpy as np
import pandas as pd

from conjugate_lm.base import inputs
from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array, Seed
from conjugate_lm.base.presentation import progress_bar
from conjugate_lm.beliefs.stats import SufficientStats, totals_of
from conjugate_lm.criticism.adequacy.scores import is_meta_analysis
from conjugate_lm.engines.conjugate.solution import ConjugateSolution
from conjugate_lm.engines.integrated import simulation
from conjugate_lm.engines.integrated.predictands import Predictands
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.fitting.fitted import Fitted, design_of, solution_of
from conjugate_lm.formula.design import Design, NewRows
from conjugate_lm.models.solution import Solution

_DRAWS, _BATCH_VALUES = 4000, 1_000_000


def r2(fit: Fitted, prob: float = 0.95, rng: Seed = None) -> pd.Series:
    """Summarise the posterior of R² = var(line) / (var(line) + σ²), from 4,000 draws.

    The line includes smooths and group effects, and its variance over the training rows has the
    divisor n − 1. σ² stands for the rows' average noise variance. Both follow any weights.
    In a meta-analysis the studies' effects are unexplained: their variance joins the noise, also
    in the weights. So R² is the predictors' share, and 0 without any.

    Parameters
    ----------
    fit : Fit or the result of `average`
    prob : float, default 0.95
        Probability of the equal-tailed interval.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    Series of shape (3,)
        Entries mean, lower and upper.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("foodexp ~ income", clm.datasets.load("engel"))
    >>> round(float(clm.r2(fit, rng=0)["mean"]), 2)
    0.83
    """
    design, solution = design_of(fit), solution_of(fit)
    tail, rng = inputs.tail_probability(prob), np.random.default_rng(rng)
    if fit.n < 2:
        raise InputError("r2 needs a line that varies over the rows, but there is one. Add rows.")
    if isinstance(solution, ConjugateSolution):
        line, noise = _of_coefficients(design, solution, rng)
    else:
        line, noise = _of_rows(design, solution, rng)
    share = line / (line + noise * (fit.n - 1) / fit.n)
    values = share.mean(), *np.quantile(share, [tail, 1 - tail])
    return pd.Series(values, ["mean", "lower", "upper"], name="r2")


def _of_coefficients(design: Design, solution: Solution, rng: np.random.Generator) -> Array:
    """Return draws of the line's variance and the noise's, with no pass over the rows for each."""
    weights, (coef, sigma2) = design.precisions, solution.posterior.sample(_DRAWS, rng)
    stats = SufficientStats.from_data(design.matrix, design.y, weights, intercept=True)
    # Below its first row, the factor is that of the centred columns.
    root = totals_of(stats).factor.matrix[1:, 1:-1] / np.sqrt(weights.sum())
    return np.array([((coef @ root.T) ** 2).sum(axis=1), sigma2 / weights.mean()])


def _of_rows(design: Design, solution: Solution, rng: np.random.Generator) -> Array:
    rows, batch, variances = design.new_rows(None), max(1, _BATCH_VALUES // len(design.y)), []
    studies = (
        solution if isinstance(solution, IntegratedSolution) and is_meta_analysis(design) else None
    )
    with progress_bar(_DRAWS, "Drawing lines") as bar:
        for first in range(0, _DRAWS, batch):
            size = min(batch, _DRAWS - first)
            if studies:
                line, noise = _without_studies(studies, size, rows, rng)
                weights = 1 / noise
            else:
                drawn = solution.replicate(size, rows, rng, "posterior")
                line, noise, weights = drawn.mean, drawn.sd**2, design.precisions
            shares = weights / weights.sum(axis=-1, keepdims=True)
            # Taking one row off first leaves a constant line exactly 0.
            line = line - line[:, :1]
            line -= (line * shares).sum(axis=1, keepdims=True)
            variances.append([(each * shares).sum(axis=1) for each in (line**2, noise)])
            bar.update(size)
    return np.hstack(variances)


def _without_studies(
    solution: IntegratedSolution, size: int, rows: NewRows, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw lines with no group effects, and each row's variance about them."""
    system = solution.system
    predictands = Predictands.of(system, rows, True)
    own = predictands.rows
    predictands = predictands._replace(
        rows=own._replace(leading=0 * own.leading, crossed=0 * own.crossed)
    )
    sample = simulation.from_posterior(system, solution.integral.rule, size, predictands, rng)
    variance = simulation.with_noise(sample, predictands, rng).sd ** 2
    for grouping in system.model.groupings:
        effects = grouping.centred_columns(rows.frame, True) @ grouping.root(
            sample.values[grouping]
        )
        variance = variance + sample.sigma[:, None] ** 2 * (effects**2).sum(axis=-1)
    return sample.lines[0], variance
