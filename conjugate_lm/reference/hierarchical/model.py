"""A hierarchy as a person would write it in PyMC, ready to be extended."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from conjugate_lm.reference.hierarchical import correlations, density
from conjugate_lm.reference.hierarchical.priors import log_density, variable
from conjugate_lm.reference.hierarchical.statement import RIDGE, GroupTerm, Hierarchy, Parameters
from conjugate_lm.reference.model import add_coef, add_sigma, whitened
from conjugate_lm.reference.quiet import quietly


def build(model: Hierarchy, likelihood: bool = True) -> Any:
    """Return a PyMC model with sigma, coef, y and a variable for each hyperparameter's row.

    A term's effects are "effects(Intercept, x | g)" or "effects(s(x))", made from standard normals
    "z(...)". With AR(1) errors, each y is stated given the observed one before it. Without the
    likelihood, "mu" is each row's mean, and "noise_sd" the sd of its error or innovation.
    """
    with quietly(), pm.Model(coords={"coefficient": list(model.names)}, model=None) as result:
        sigma = _sigma(model)
        hyper = {}
        for row, scale in model.scales.items():
            hyper[row] = _stated_or(model, row, pm.HalfCauchy, sigma * scale)
        for row in model.noise_columns:
            hyper[row] = _stated_or(model, row, pm.Flat)
        if model.times is not None:
            hyper["ar1"] = variable("ar1", model.priors.get("ar1", stats.beta(2, 2, -1, 2)))
        coef = _ridge_coef(model, hyper[RIDGE]) if model.ridge else _coef(model, sigma)
        effects = [_group_effects(model, term, hyper) for term in model.groups]
        blocks = []
        for name, Z in model.blocks.items():
            z = pm.Normal(allowed(f"z({name})"), shape=Z.shape[1])
            blocks.append(pm.Deterministic(allowed(f"effects({name})"), hyper[f"sd({name})"] * z))
        mean = density.line(model, Parameters(coef, effects, blocks, hyper))
        if likelihood:
            mean, sd = density.row_distribution(model, mean, sigma, hyper)
            pm.Normal("y", mean, sd, observed=model.base.y.copy())
        else:
            pm.Deterministic("mu", mean)
            pm.Deterministic("noise_sd", sigma * density.relative_sd(model, hyper))
    return result


def allowed(name: str) -> str:
    """Return the name without "/", which ArviZ takes for a path."""
    return name.replace("/", "÷")


def _stated_or(model: Hierarchy, row: str, default: Any, *arguments: Any) -> Any:
    if row in model.priors:
        return variable(allowed(row), model.priors[row])
    return default(allowed(row), *arguments)


def _sigma(model: Hierarchy) -> Any:
    if "sigma" in model.priors:
        return variable("sigma", model.priors["sigma"])
    if "sigma2" in model.priors:
        return pm.Deterministic("sigma", pt.sqrt(variable("sigma2", model.priors["sigma2"])))
    return add_sigma(model.base.noise)


def _coef(model: Hierarchy, sigma: Any) -> Any:
    prior = model.base.coef
    if len(model.normals) == len(model.names):
        mean, sd = np.transpose(list(model.normals.values()))
        return pm.Normal("coef", mean, sd, dims="coefficient")
    # Stated normals may be all that determines a coefficient, and whitening leaves them out.
    coef = add_coef(prior, sigma, None if model.normals else whitened(model.base))
    if not prior.proper and (model.normals or len(prior.root)):
        pm.Potential("coef_prior", density.coef_prior(model, coef, sigma, {}))
    return coef


def _ridge_coef(model: Hierarchy, sd: Any) -> Any:
    means, units = model.slope_units
    slopes = sd * pm.Normal("z(slopes)", shape=len(units)) / units
    intercept = pm.Flat("centred_intercept") - pt.dot(slopes, means)
    return pm.Deterministic("coef", pt.concatenate([intercept[None], slopes]), dims="coefficient")


def _group_effects(model: Hierarchy, term: GroupTerm, hyper: dict[str, Any]) -> Any:
    axes = f"level({term.group})", f"term({term.label})"
    # nutpie reads a comma in a dimension's name as two dimensions.
    dims = tuple(allowed(axis).replace(",", ";") for axis in axes)
    pm.modelcontext(None).add_coords(dict(zip(dims, [list(term.levels), list(term.columns)])))
    z = pm.Normal(allowed(f"z({term.label})"), dims=dims)
    if term.correlations:
        z = pt.dot(z, _correlation_factor(model, term).T)
    sd = pt.stack([hyper[row] for row in term.sds])
    return pm.Deterministic(allowed(f"effects({term.label})"), z * sd, dims=dims)


def _correlation_factor(model: Hierarchy, term: GroupTerm) -> Any:
    if len(term.columns) == 2:
        (row,) = term.correlations
        only = _stated_or(model, row, pm.Uniform, np.float64(-1), np.float64(1))
        return correlations.from_partials(term, {row: only})[0]
    partials = {
        row: variable(allowed(f"partial_{row}"), stats.beta(b, b, -1, 2))
        for row, b in correlations.beta_shapes(term).items()
    }
    factor, values = correlations.from_partials(term, partials)
    for row, value in values.items():
        pm.Deterministic(allowed(row), value)
        if row in model.priors:
            pm.Potential(allowed(f"prior_{row}"), log_density(model.priors[row], value))
    return factor
