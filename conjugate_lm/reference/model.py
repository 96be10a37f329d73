"""The model as a person would write it in PyMC, ready to be extended."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from conjugate_lm.reference.problem import Array, CoefPrior, NoisePrior, Problem


class WhiteningTransform(Transform):
    """A fixed linear change of variables, which lets NUTS sample unscaled columns."""

    name = "whitened"
    ndim_supp = 1

    def __init__(self, centre: Array, basis: Array) -> None:
        self.centre, self.basis = centre, basis

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.dot(value - self.centre, np.linalg.inv(self.basis).T)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.centre + pt.dot(value, self.basis.T)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value.sum(axis=-1)) + np.linalg.slogdet(self.basis)[1]


def build(problem: Problem, names: list[str], likelihood: bool) -> Any:
    """Return a model with the variables sigma2 (if unknown), sigma, coef, X and y."""
    prior = problem.coef
    with pm.Model(coords={"coefficient": names}, model=None) as model:
        sigma = add_sigma(problem.noise)
        coef = add_coef(prior, sigma, whitened(problem))
        if not prior.proper and len(prior.root):
            deviation = pt.dot(prior.root, coef - prior.mean)
            spread = pm.Normal.dist(np.float64(0), sigma)
            pm.Potential("coef_prior", pm.logp(spread, deviation).sum())
        X = pm.Data("X", problem.X.copy())
        weighted = (problem.weights != 1).any()
        sd = sigma / pt.sqrt(pm.Data("weights", problem.weights.copy())) if weighted else sigma
        if likelihood:
            pm.Normal("y", X @ coef, sd, observed=problem.y.copy(), shape=X.shape[0])
    return model


def whitened(problem: Problem) -> WhiteningTransform:
    """Return the transform that gives the problem's coefficients a spread of about 1."""
    centre, basis, size = problem.coordinates()
    return WhiteningTransform(centre, np.sqrt(size) * basis)


def add_coef(prior: CoefPrior, sigma: Any, transform: WhiteningTransform | None) -> Any:
    """Add coef to the open model. Under an improper prior it is flat, and needs a potential."""
    if not prior.proper:
        return pm.Flat("coef", dims="coefficient", default_transform=transform)
    lower = np.linalg.qr(np.linalg.inv(prior.root).T, mode="r").T
    chol = sigma * (lower * np.sign(lower.diagonal()))
    return pm.MvNormal(
        "coef", prior.mean, chol=chol, dims="coefficient", default_transform=transform
    )


def add_sigma(noise: NoisePrior | float, name: str = "sigma") -> Any:
    """Add sigma to the open model, and sigma2 if it is unknown."""
    if not isinstance(noise, NoisePrior):
        return pm.Data(name, np.float64(noise))
    shape, scale = np.float64(noise.shape), np.float64(noise.scale)
    if noise.proper:
        sigma2 = pm.InverseGamma(f"{name}2", shape, scale)
    else:
        sigma2 = pm.HalfFlat(f"{name}2")
        pm.Potential("noise_prior", variance_kernel(shape, scale, sigma2))
    return pm.Deterministic(name, pt.sqrt(sigma2))


def variance_kernel(shape: Any, scale: Any, sigma2: Any) -> Any:
    """Return the inverse gamma's log density without its constant, which an improper one lacks."""
    return -(shape + 1) * pt.log(sigma2) - scale / sigma2
