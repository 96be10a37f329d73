"""Exact draws in ArviZ's format."""

from typing import Any

import numpy as np

from conjugate_lm.base import Array, InputError, Seed, inputs, warn
from conjugate_lm.fitting.fitted import Fitted, simulated_count
from conjugate_lm.formula import Design, own_scale
from conjugate_lm.io.arviz_compat import from_groups
from conjugate_lm.model import Replicates, Solution, design_of, solution_of
from conjugate_lm.model.model import PROPER


def to_arviz(fit: Fitted, draws: int = 1000, chains: int = 4, rng: Seed = None) -> Any:
    """Return independent draws for ArviZ's summaries and plots.

    Parameters
    ----------
    fit : Fit or the result of `average`
    draws : int, default 1000
        Draws in each chain.
    chains : int, default 4
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    arviz.InferenceData (ArviZ 0.23) or xarray.DataTree (ArviZ 1)
        ``posterior`` holds coef (chain, draw, coefficient), and sigma and any
        hyperparameters (chain, draw). A `glm` or a fit with ``se=`` has no sigma, and a
        coefficient that the data do not determine is left out.
        ``posterior_predictive`` and ``log_likelihood`` hold y (chain, draw, row), and
        ``observed_data`` holds y (row). A proper prior adds ``prior`` and ``prior_predictive``.
        ArviZ 1 allows no ``/`` in a hyperparameter's name, so there it becomes ``÷``.

    Notes
    -----
    y is the response as the formula has it, such as ``log(spending)``. The log likelihood is
    that of its column, ``spending``, so that ``az.compare`` agrees with `compare`.

    Under `errors.ar1`, both the log likelihood and ``posterior_predictive`` are of each row given
    the other observed rows, as ``az.loo`` and ``az.loo_pit`` need. For whole series, use
    `Fit.simulate`.
    """
    shape = inputs.count("chains", chains), inputs.count("draws", draws)
    design, solution = design_of(fit), solution_of(fit)
    size, rng = simulated_count(shape[0] * shape[1], fit.n), np.random.default_rng(rng)
    drawn, index = solution.replicate_each(size, rng), design.frame.index
    groups = {"observed_data": {"y": design.y.copy()}} | _groups(
        "posterior", drawn, solution, shape
    )
    likelihood = drawn.log_density(design.y).reshape(*shape, -1)
    if solution.model.improper_part(design) == PROPER:
        try:
            groups |= _groups(
                "prior", solution.replicate(size, design, rng, "prior"), solution, shape
            )
        except InputError as error:
            warn(f"The prior groups are left out. {error}")
    groups["log_likelihood"] = {"y": likelihood + _log_jacobian(design)}
    plain_labels = index.is_unique and index.nlevels == 1
    coords = {
        "coefficient": [n for n in design.predictors.names if n not in design.undetermined],
        "row": index.to_numpy() if plain_labels else range(fit.n),
    }
    return from_groups(groups, coords, {"coef": ["coefficient"], "y": ["row"]})


def _log_jacobian(design: Design) -> Array | float:
    """Return what turns each row's log density into one of the response's own column."""
    own = own_scale(design)
    if own is None or own.transform is None:
        return 0.0
    with np.errstate(divide="ignore"):
        slopes = own.transform.log_slope(own.of(design.y))
    if np.isinf(slopes).any():
        name = design.response.names[0]
        warn(
            f"A model of {name} gives {own.name} an infinite density at 0, which the data holds. "
            f"So the log likelihood is that of {name}: compare it only with other fits of {name}."
        )
        return 0.0
    return slopes


def _groups(
    stage: str, drawn: Replicates, solution: Solution, shape: tuple[int, int]
) -> dict[str, dict[str, Array]]:
    design = solution.design
    draws, known = drawn.draws, ~np.isin(design.predictors.names, design.undetermined)
    parameters = {"coef": draws.coef[:, known]} if known.any() else {}
    parameters |= draws.hyperparameters
    if solution.model.has_sigma:
        parameters["sigma"] = np.sqrt(draws.sigma2)
    return {
        stage: {name: a.reshape(*shape, *a.shape[1:]) for name, a in parameters.items()},
        f"{stage}_predictive": {"y": drawn.y.reshape(*shape, -1)},
    }
