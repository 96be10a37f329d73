"""The log joint density of a hierarchy in its natural parameters, term by term."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjugate_lm.reference.hierarchical import correlations, dense, families, information, noise
from conjugate_lm.reference.hierarchical.centring import Centring, ridge_root
from conjugate_lm.reference.hierarchical.priors import log_density
from conjugate_lm.reference.hierarchical.statement import RIDGE, GroupEffects, Hierarchy, Parameters
from conjugate_lm.reference.model import variance_kernel
from conjugate_lm.reference.problem import Array, NoisePrior
from conjugate_lm.reference.quiet import quietly


def log_joint(model: Hierarchy, draws: Parameters) -> Array:
    """Return log p(y, parameters) along the leading axis of `draws`.

    They belong to the columns as written. It is a density in σ and the sds, not in their squares.
    Flat directions, Jeffreys' prior, the flat prior of log_sigma and an improper prior on σ² have
    constant 1. Every other constant is included.
    """
    rows = list(model.ranges)
    symbols = Parameters(
        pt.dvector(),
        [pt.dmatrix() for _ in model.groups],
        [pt.dvector() for _ in model.blocks],
        {row: pt.dscalar() for row in rows},
    )

    def flat(values: Parameters) -> list[Any]:
        return [values.coef, *values.effects, *values.blocks, *(values.hyper[row] for row in rows)]

    with quietly():
        centring = Centring(model)
        at, log_jacobian = centring.to_centred(symbols)
        value = total(centring.centred, at) + log_jacobian
        density = pm.pytensorf.compile(flat(symbols), value, mode="FAST_COMPILE")
        return np.array([density(*point) for point in zip(*flat(draws), strict=True)])


def total(model: Hierarchy, at: Parameters) -> Any:
    """Return the log joint of a centred model's symbolic parameters."""
    terms = [families.log_likelihood(model, line(model, at), at.hyper)]
    terms.append(coef_prior(model, at.coef, at.hyper))
    if model.jeffreys_columns:
        terms.append(information.jeffreys(model, at.coef))
    for term, effects in zip(model.groups, at.effects):
        terms.append(_effects_prior(term, effects, at.hyper))
        terms.append(correlations.log_constant(term, model.priors))
    for name, coefficients in zip(model.blocks, at.blocks):
        terms.append(_normal(coefficients, np.float64(0), at.hyper[f"sd({name})"]))
    return sum(terms) + sum(_hyperprior(model, row, at.hyper) for row in model.ranges)


def line(model: Hierarchy, at: Parameters) -> Any:
    """Return each row's linear predictor."""
    mean = pt.dot(model.base.X, at.coef) + np.asarray(model.family.offset, dtype=float)
    for term, effects in zip(model.groups, at.effects):
        mean += (effects[term.index] * term.Z).sum(axis=1)
    for Z, coefficients in zip(model.blocks.values(), at.blocks):
        mean += pt.dot(Z, coefficients)
    return mean


def coef_prior(model: Hierarchy, coef: Any, hyper: Mapping[str, Any]) -> Any:
    """Return the log prior density of the coefficients, in the data's units, less Jeffreys'."""
    prior = model.base.coef
    if model.g and model.family.is_discrete:
        prior = information.zellner(model, model.g)
    elif model.g and len(model.names) > 1:
        root = dense.zellner_root(model, hyper, model.g)
        log_volume = pt.log(pt.abs(pt.diagonal(root))).sum()
        return _normal(pt.dot(root, coef[1:]), np.float64(0), np.float64(1)) + log_volume
    if model.ridge:
        root = ridge_root(model)
        log_volume = np.linalg.slogdet(root)[1]
        return _normal(pt.dot(root, coef[1:]), np.float64(0), hyper[RIDGE]) + log_volume
    if model.normals:
        mean, sd = np.transpose(list(model.normals.values()))
        return _normal(coef[np.array(list(model.normals))], mean, sd)
    if not len(prior.root):
        return np.float64(0)
    log_volume = np.log(np.abs(np.linalg.qr(prior.root.T, mode="r").diagonal())).sum()
    sigma = noise.central_sigma(model, hyper)
    return _normal(pt.dot(prior.root, coef - prior.mean), np.float64(0), sigma) + log_volume


def _variance_prior(prior: NoisePrior, sigma2: Any) -> Any:
    """Return the conjugate log prior density of σ²."""
    shape, scale = np.float64(prior.shape), np.float64(prior.scale)
    if prior.proper:
        return pm.logp(pm.InverseGamma.dist(shape, scale), sigma2)
    return variance_kernel(shape, scale, sigma2)


def _effects_prior(term: GroupEffects, effects: Any, hyper: Mapping[str, Any]) -> Any:
    sd = pt.stack([hyper[row] for row in term.sds])
    if not term.correlations:
        return _normal(effects, np.float64(0), sd)
    unit = pm.MvNormal.dist(np.zeros(len(term.columns)), cov=correlations.matrix(term, hyper))
    return pm.logp(unit, effects / sd).sum() - len(term.levels) * pt.log(sd).sum()


def _hyperprior(model: Hierarchy, row: str, hyper: Mapping[str, Any]) -> Any:
    value = hyper[row]
    if row in model.priors:
        return log_density(model.priors[row], value)
    if row in model.scales:
        return _half_cauchy(value, noise.central_sigma(model, hyper) * model.scales[row])
    if row == "overdispersion":
        return _half_cauchy(value, np.float64(1))
    if row == "df":
        return pm.logp(pm.Truncated.dist(*families.df_prior()), value)
    if row == "ar1":
        return pt.log(1.5 / np.ptp(model.ranges[row]) * (1 - value**2))
    if row == "sigma" and "sigma2" in model.priors:
        return log_density(model.priors["sigma2"], value**2) + pt.log(2 * value)
    if row == "sigma" and isinstance(model.base.noise, NoisePrior):
        return _variance_prior(model.base.noise, value**2) + pt.log(2 * value)
    # log_sigma is flat, and so is LKJ(1) apart from its constant.
    return np.float64(0)


def _half_cauchy(value: Any, scale: Any) -> Any:
    # PyMC 5's own has its log 2 in single precision.
    return pm.logp(pm.Cauchy.dist(np.float64(0), scale), value) + np.log(2)


def _normal(value: Any, mean: Any, sd: Any) -> Any:
    return pm.logp(pm.Normal.dist(mean, sd), value).sum()
