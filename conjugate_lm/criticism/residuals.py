"""Each training row's residual, leverage and influence."""

import math

import numpy as np
import pandas as pd
from scipy import optimize

from conjugate_lm.base.inputs import Array
from conjugate_lm.distributions.student import StudentT, standard_ppf
from conjugate_lm.engines.conjugate.downdate import prediction_errors
from conjugate_lm.engines.conjugate.solution import require_conjugate
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.fitting.fit import Fit, require_fit
from conjugate_lm.fitting.fitted import design_of, solution_of
from conjugate_lm.models.solution import HeldOut

# A probability nearer than this to 1 has too few digits left to give a quantile.
_LEAST_TAIL = 1e-10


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

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("stack_loss ~ .", clm.datasets.load("stackloss"))
    >>> clm.residuals(fit).iloc[-1].round(3).tolist()
    [22.238, -7.238, -3.33, 0.285, 0.692]
    """
    design, solution = design_of(require_fit(fit)), solution_of(fit)
    fitted = solution.line(design.new_rows(None)).mean()
    if isinstance(solution, IntegratedSolution):
        held_out, df = solution.held_out(), solution.system.df - 1
        studentized, leverage = _equally_rare(held_out, df), held_out.leverage
        parameters = float(leverage.sum())
    else:
        plain = require_conjugate(solution, "residuals")
        df, error, scale, leverage = prediction_errors(design, plain.prior, plain.posterior)
        with np.errstate(divide="ignore", invalid="ignore"):
            studentized, parameters = error / scale, len(fit.names)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Cook's distance takes the noise from all rows, this one included.
        squares = studentized**2 if math.isinf(df) else (df + 1) / (df / studentized**2 + 1)
        influence = squares * leverage / (1 - leverage) / parameters
    columns = {"fitted": fitted, "residual": design.y - fitted, "studentized": studentized}
    columns |= {"leverage": leverage, "influence": influence}
    return pd.DataFrame(columns, design.frame.index)


def _equally_rare(held_out: HeldOut, df: float) -> Array:
    """Return the Student-t values that are as far in the tail as the rows are in their mixtures."""
    values, standard = standard_ppf(df, held_out.pit), StudentT(df, 0.0, 1.0)

    def excess(log_t: float, target: float) -> float:
        return standard.logpdf(math.exp(log_t)) + log_t - target

    # Far out the density says it instead: times the error, it is t·pdf(t) whatever the scale.
    for row in np.flatnonzero(np.abs(held_out.pit - 0.5) > 0.5 - _LEAST_TAIL):
        error = held_out.residual[row]
        target = held_out.elpd[row] + math.log(abs(error))
        values[row] = math.copysign(math.exp(optimize.brentq(excess, 0, 300, (target,))), error)
    return values
