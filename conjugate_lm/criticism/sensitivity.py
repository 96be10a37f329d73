"""The same rows under several priors."""

from collections.abc import Mapping

import pandas as pd

from conjugate_lm.base import InputError
from conjugate_lm.fitting.fit import Fit, refit, require_fit
from conjugate_lm.fitting.lm import AnyPrior


def sensitivity(fit: Fit, priors: Mapping[str, AnyPrior], *, prob: float = 0.95) -> pd.DataFrame:
    """Summarise the same rows under several priors.

    Parameters
    ----------
    fit : Fit
        Its known sigma, if any, carries over to recipes that say nothing of the noise.
    priors : dict of name to prior
        Anything that the fit's `lm` or `glm` takes as ``prior=``.
    prob : float, default 0.95
        Probability of the intervals.

    Returns
    -------
    DataFrame of shape (len(priors) * rows of the summary, 5)
        The columns of `Fit.summary`, indexed by (prior, coefficient).
    """
    if not isinstance(priors, Mapping) or not priors:
        raise InputError("priors must be a dict of named priors, such as {'g': clm.priors.g()}.")
    require_fit(fit)
    summaries = {}
    for name, prior in priors.items():
        try:
            other = refit(fit, prior)
        except InputError as error:
            raise error.within(f"Under the prior {name!r}") from None
        summaries[name] = other.summary(prob)
    return pd.concat(summaries, names=["prior", "coefficient"])
