"""A hierarchy as a person would write it in PyMC, ready to be extended."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from conjugate_lm.reference.hierarchical import correlations, density, families, information, noise
from conjugate_lm.reference.hierarchical.centring import Centring, ridge_root
from conjugate_lm.reference.hierarchical.coordinates import rough_fit
from conjugate_lm.reference.hierarchical.priors import log_density, variable
from conjugate_lm.reference.hierarchical.stand_in import normal_stand_in
from conjugate_lm.reference.hierarchical.statement import RIDGE, GroupEffects, Hierarchy, Parameters
from conjugate_lm.reference.model import WhiteningTransform, add_coef, add_sigma, whitened
from conjugate_lm.reference.quiet import quietly


def build(model: Hierarchy, likelihood: bool = True) -> Any:
    """Return a PyMC model with sigma, coef, y and a variable for each hyperparameter's row.

    A term's effects are "effects(Intercept, x | g)" or "effects(s(x))", made from standard normals
    "z(...)". With AR(1) errors, each y is stated given the observed one before it. Without the
    likelihood, "mu" is each row's linear predictor, and "noise_sd" the scale of its error or
    innovation. A discrete family has neither sigma nor "noise_sd".
    Where a prior belongs to centred columns, such as "sd(centred x | g)" or "centred_sigma", that
    is the free variable, and the summary's rows follow from it.
    """
    centring = Centring(model)
    with quietly(), pm.Model(coords={"coefficient": list(model.names)}, model=None) as result:
        centred = centring.centred
        at = _parameters(centred, "centred_sigma" if centring.moves_sigma else "sigma")
        written = centring.to_written(at)
        for row, value in written.hyper.items():
            if allowed(row) not in result.named_vars:
                pm.Deterministic(allowed(row), value)
        if centring.moves_sigma:
            pm.Deterministic("sigma2", written.hyper["sigma"] ** 2)
        effects = [
            pm.Deterministic(allowed(f"effects({term.label})"), values, dims=_dims(term))
            for term, values in zip(model.groups, written.effects)
        ]
        mean = density.line(model, written._replace(effects=effects))
        if likelihood:
            kind, arguments = families.distribution(centred, mean, at.hyper)
            kind("y", **arguments, observed=model.observed)
        else:
            pm.Deterministic("mu", mean)
        if not likelihood and not model.family.is_discrete:
            pm.Deterministic("noise_sd", at.hyper["sigma"] * noise.relative_sd(centred, at.hyper))
    return result


def allowed(name: str) -> str:
    """Return the name without "/", which ArviZ takes for a path."""
    return name.replace("/", "÷")


def _parameters(model: Hierarchy, sigma_name: str) -> Parameters:
    """Add a centred model's priors to the open model."""
    hyper = {} if model.family.is_discrete else {"sigma": _sigma(model, sigma_name)}
    if "overdispersion" in model.ranges:
        hyper["overdispersion"] = _stated_or(model, "overdispersion", pm.HalfCauchy, np.float64(1))
    if "df" in model.ranges:
        hyper["df"] = _stated_or(model, "df", pm.Truncated, *families.df_prior())
    for row in model.noise_columns:
        hyper[row] = _stated_or(model, row, pm.Flat)
    central = noise.central_sigma(model, hyper)
    for row, scale in model.scales.items():
        hyper[row] = _stated_or(model, row, pm.HalfCauchy, central * scale)
    if model.times is not None:
        hyper["ar1"] = _ar1(model)
    effects = [_group_effects(model, term, hyper) for term in model.groups]
    blocks = []
    for name, Z in model.blocks.items():
        z = pm.Normal(allowed(f"z({name})"), shape=Z.shape[1])
        blocks.append(pm.Deterministic(allowed(f"effects({name})"), hyper[f"sd({name})"] * z))
    coef = _ridge_coef(model, hyper[RIDGE]) if model.ridge else _coef(model, hyper)
    if model.jeffreys_columns:
        pm.Potential("jeffreys_prior", information.jeffreys(model, coef))
    return Parameters(coef, effects, blocks, hyper)


def _stated_or(model: Hierarchy, row: str, default: Any, *arguments: Any) -> Any:
    if row in model.priors:
        return variable(allowed(row), model.priors[row])
    return default(allowed(row), *arguments)


def _sigma(model: Hierarchy, name: str) -> Any:
    if "sigma" in model.priors:
        return variable("sigma", model.priors["sigma"])
    if "sigma2" in model.priors:
        return pm.Deterministic("sigma", pt.sqrt(variable("sigma2", model.priors["sigma2"])))
    return add_sigma(model.base.noise, name)


def _ar1(model: Hierarchy) -> Any:
    if "ar1" in model.priors or model.ranges["ar1"][0] < 0:
        return variable("ar1", model.priors.get("ar1", stats.beta(2, 2, -1, 2)))
    rho = pm.Uniform("ar1", np.float64(0), np.float64(1))
    pm.Potential("prior_ar1", pt.log(1.5 * (1 - rho**2)))
    return rho


def _coef(model: Hierarchy, hyper: dict[str, Any]) -> Any:
    prior, sigma = model.base.coef, noise.central_sigma(model, hyper)
    transform = _whitening(model)
    if len(model.normals) == len(model.names):
        mean, sd = np.transpose(list(model.normals.values()))
        return pm.Normal("coef", mean, sd, dims="coefficient", default_transform=transform)
    coef = add_coef(prior, sigma, transform)
    if not prior.proper and (model.g or model.normals or len(prior.root)):
        pm.Potential("coef_prior", pt.as_tensor(density.coef_prior(model, coef, hyper)))
    return coef


def _whitening(model: Hierarchy) -> WhiteningTransform | None:
    if model.family.name == "normal":
        # Stated normals may be all that determines a coefficient, and whitening leaves them out.
        return None if model.normals else whitened(model.base)
    # The effects stay out, because their columns may be too many to build.
    priors = {name: model.priors[name] for name in model.names if name in model.priors}
    line = replace(model, groups=(), blocks={}, priors=priors)
    centre, basis, _ = rough_fit(normal_stand_in(line))
    return WhiteningTransform(centre, basis)


def _ridge_coef(model: Hierarchy, sd: Any) -> Any:
    means, basis = model.base.X[:, 1:].mean(axis=0), np.linalg.inv(ridge_root(model))
    slopes = sd * pt.dot(basis, pm.Normal("z(slopes)", shape=len(means)))
    intercept = pm.Flat("centred_intercept") - pt.dot(slopes, means)
    return pm.Deterministic("coef", pt.concatenate([intercept[None], slopes]), dims="coefficient")


def _dims(term: GroupEffects) -> tuple[str, ...]:
    """Add the coordinates of a term's effects to the open model, and return their names."""
    axes = f"level({term.group})", f"term({term.label})"
    # nutpie reads a comma in a dimension's name as two dimensions.
    dims = tuple(allowed(axis).replace(",", ";") for axis in axes)
    pm.modelcontext(None).add_coords(dict(zip(dims, [list(term.levels), list(term.columns)])))
    return dims


def _group_effects(model: Hierarchy, term: GroupEffects, hyper: dict[str, Any]) -> Any:
    """Return the effects, and add any correlations to `hyper`."""
    z = pm.Normal(allowed(f"z({term.label})"), dims=_dims(term))
    if term.correlations:
        factor, values = _correlations(model, term)
        hyper |= values
        z = pt.dot(z, factor.T)
    return z * pt.stack([hyper[row] for row in term.sds])


def _correlations(model: Hierarchy, term: GroupEffects) -> tuple[Any, dict[str, Any]]:
    if len(term.columns) == 2:
        (row,) = term.correlations
        only = _stated_or(model, row, pm.Uniform, np.float64(-1), np.float64(1))
        return correlations.from_partials(term, {row: only})
    partials = {
        row: variable(allowed(f"partial_{row}"), stats.beta(b, b, -1, 2))
        for row, b in correlations.beta_shapes(term).items()
    }
    factor, values = correlations.from_partials(term, partials)
    for row, value in values.items():
        pm.Deterministic(allowed(row), value)
        if row in model.priors:
            pm.Potential(allowed(f"prior_{row}"), log_density(model.priors[row], value))
    return factor, values
