"""Each training row's residual, leverage and influence."""

import math

import numpy as np
import pandas as pd

from conjugate_lm.base import Array
from conjugate_lm.fitting.fit import Fit, require_fit
from conjugate_lm.fitting.profiles import amounts
from conjugate_lm.model import Solution, design_of, solution_of


def residuals(fit: Fit) -> pd.DataFrame:
    """Tabulate how well each training row is fitted, and how much it matters.

    Under the reference prior, all five columns equal the classical figures.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    DataFrame of shape (n, 5), with the data's index
        ``fitted`` is the posterior mean of the line, with any smooths and group effects.
        ``residual`` is the response less that. ``studentized`` is the row's error when it is
        predicted from all the others, over that prediction's scale. ``leverage`` is the share of
        its own fitted value that the row decides, and ``influence`` is Cook's distance.
        A row that the others cannot predict gets NaN for ``studentized`` and ``influence``.

        For a `glm`, ``fitted`` is the expected count, at the row's trials or exposure. There and
        under Student-t errors, ``studentized`` is the normal score of the row's quantile in that
        prediction; a count takes the middle of its own probability.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("stack_loss ~ .", clm.datasets.load("stackloss"))
    >>> clm.residuals(fit).iloc[-1].round(3).tolist()
    [22.238, -7.238, -3.33, 0.285, 0.692]
    """
    design, solution = design_of(require_fit(fit)), solution_of(fit)
    _, _, leverage, studentized, df, parameters = solution.held_out()
    with np.errstate(divide="ignore", invalid="ignore"):
        if solution.model.is_discrete:
            fitted, squares = _of_counts(solution, leverage)
            squares[np.isnan(studentized) | (leverage >= 1)] = np.nan
        else:
            fitted = solution.line(design).mean()
            # Cook's distance takes the noise from all rows, this one included.
            squares = studentized**2 if math.isinf(df) else (df + 1) / (df / studentized**2 + 1)
        influence = squares * leverage / (1 - leverage) / parameters
    columns = {"fitted": fitted, "residual": design.y - fitted, "studentized": studentized}
    columns |= {"leverage": leverage, "influence": influence}
    return pd.DataFrame(columns, design.frame.index)


def _of_counts(solution: Solution, leverage: Array) -> tuple[Array, Array]:
    """Return the expected counts, and the squares of Pearson's standardised residuals."""
    design, count = solution.design, solution.predictive(solution.design)
    # Doubt about the line adds this share to a count's variance; to that of one trial, nothing.
    added = leverage * (1 - (design.formula.family == "binomial") / amounts(solution))
    variance = count.std() ** 2 / (1 + added)
    return count.mean(), (design.y - count.mean()) ** 2 / variance / (1 - leverage)
