"""Exact draws in ArviZ's format."""

import warnings
from typing import Any

import numpy as np
from scipy import stats

from conjugate_lm.analysis.arviz_compat import from_groups
from conjugate_lm.analysis.fit import Fit, require_fit, simulate
from conjugate_lm.core import inputs
from conjugate_lm.core.inputs import Seed


def to_arviz(fit: Fit, draws: int = 1000, chains: int = 4, rng: Seed = None) -> Any:
    """Return independent draws for ArviZ's summaries and plots.

    Parameters
    ----------
    fit : Fit
    draws : int, default 1000
        Draws in each chain.
    chains : int, default 4
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    arviz.InferenceData (ArviZ 0.23) or xarray.DataTree (ArviZ 1)
        ``posterior`` holds coef (chain, draw, coefficient) and sigma (chain, draw).
        ``posterior_predictive`` and ``log_likelihood`` hold y (chain, draw, row), and
        ``observed_data`` holds y (row). A proper prior adds ``prior`` and ``prior_predictive``.
    """
    shape = inputs.count("chains", chains), inputs.count("draws", draws)
    rows, rng = require_fit(fit)._design.new_rows(None), np.random.default_rng(rng)
    beliefs = {"posterior": fit.posterior} | ({"prior": fit.prior} if fit.prior.is_proper else {})
    groups = {"observed_data": {"y": fit.y.copy()}}
    for stage, belief in beliefs.items():
        try:
            coef, sigma2, y = simulate(belief, rows, shape[0] * shape[1], rng)
        except ValueError as error:
            if stage == "posterior":
                raise
            warnings.warn(f"The prior groups are left out. {error}", stacklevel=2)
            break
        groups[stage] = {"coef": coef.reshape(*shape, -1), "sigma": np.sqrt(sigma2).reshape(shape)}
        groups[f"{stage}_predictive"] = {"y": y.reshape(*shape, -1)}
    posterior = groups["posterior"]
    sd = posterior["sigma"][..., None] / np.sqrt(fit._design.precisions)
    groups["log_likelihood"] = {"y": stats.norm.logpdf(fit.y, posterior["coef"] @ fit.X.T, sd)}
    plain_labels = rows.index.is_unique and rows.index.nlevels == 1
    coords = {
        "coefficient": fit.names,
        "row": rows.index.to_numpy() if plain_labels else range(fit.n),
    }
    return from_groups(groups, coords, {"coef": ["coefficient"], "y": ["row"]})
