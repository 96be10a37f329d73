"""The log joint density and its gradient, compiled once for problems of every size.

Every number of a problem is a float64 input, so one graph serves all priors, and PyMC 5 cannot
fold any of them in single precision. Threads share these functions and their storage, so call
this module inside `quietly`, which makes them take turns.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjugate_lm.reference import nuts
from conjugate_lm.reference.model import variance_kernel
from conjugate_lm.reference.problem import Array, NoisePrior, Problem

# Its density is 1 everywhere, so it stands for the prior that a known σ does not have.
_NO_NOISE_PRIOR = NoisePrior(shape=-1.0, scale=0.0)


class Chains(NamedTuple):
    """Draws with leading shape (chains, draws)."""

    coef: Array
    sigma: Array
    diverging: np.ndarray


class _Data(NamedTuple):
    """A problem as arrays, or as their symbols."""

    X: Any
    y: Any
    root_weights: Any
    mean: Any
    root: Any
    log_jacobian: Any
    shape: Any
    scale: Any


def log_joint(problem: Problem, coef: Array, sigma2: Array) -> Array:
    """Return log p(y, coef, σ²) at each row of `coef` and entry of `sigma2`."""
    density, data = _density(), _arrays(problem)
    return np.array([density(b, s, *data) for b, s in zip(coef, sigma2)])


def sample(problem: Problem, draws: int, chains: int, seed: int) -> Chains:
    """Run NUTS."""
    centre, basis, unit = _owned(*problem.coordinates())
    p = len(centre)
    density = functools.partial(density_and_gradient(), centre, basis, unit, *_arrays(problem))
    model = nuts.from_density(density, p + isinstance(problem.noise, NoisePrior))
    # Chains on several cores would only queue for the GIL.
    found, diverging = nuts.sample(model, draws, chains, seed, target_accept=0.9, cores=1)
    z, u = found["point"][..., :p], found["point"][..., p:].sum(axis=-1)
    sigma = np.sqrt(unit) * np.log(2) / np.logaddexp(0, u)
    coef = centre + sigma[..., None] * (z @ basis.T)
    return Chains(coef, sigma, diverging)


@functools.cache
def density_and_gradient() -> Any:
    """Compile what NUTS evaluates, or load it from PyTensor's cache on disk.

    Its point is z, followed by u if σ is unknown: coef = centre + σ · basis @ z, and 1/σ is in
    proportion to softplus(u). On the scale of log σ, the density would fall so steeply towards
    small σ that paths coming back from a long tail would diverge there.

    `nutpie.compile_pymc_model` would fix the point's length, and compile again in each process.
    """
    point, data = pt.dvector(), _symbols()
    centre, basis, unit = pt.dvector(), pt.dmatrix(), pt.dscalar()
    p = centre.shape[0]
    z, u = point[:p], point[p:].sum()
    sigma2 = unit * (np.log(2) / pt.softplus(u)) ** 2
    coef = centre + pt.sqrt(sigma2) * (basis @ z)
    log_jacobian = -(p + 3) * pt.log(pt.softplus(u)) - pt.softplus(-u)
    density = _log_joint(data, coef, sigma2) + log_jacobian
    inputs, outputs = [centre, basis, unit, *data, point], [density, pt.grad(density, point)]
    # numba's own function. PyTensor's wrapper around it costs as much as a small problem does.
    function = pm.pytensorf.compile(inputs, outputs, mode="NUMBA").vm.jit_fn
    # The first call compiles. Make it here, since nutpie's thread is not a quiet one.
    function(*(np.ones((1,) * symbol.ndim) for symbol in inputs))
    return function


@functools.cache
def _density() -> Any:
    coef, sigma2, data = pt.dvector(), pt.dscalar(), _symbols()
    density = _log_joint(data, coef, sigma2)
    return pm.pytensorf.compile([coef, sigma2, *data], density, mode="FAST_COMPILE")


def _log_joint(data: _Data, coef: Any, sigma2: Any) -> Any:
    """The model, term by term."""
    # Scaled to share one sd, the rows need one logarithm between them instead of one each.
    normal = pm.Normal.dist(np.float64(0), pt.sqrt(sigma2))
    likelihood = pm.logp(normal, data.root_weights * (data.y - data.X @ coef)).sum()
    coef_prior = pm.logp(normal, data.root @ (coef - data.mean)).sum()
    shape, scale = data.shape, data.scale
    proper = (shape > 0) & (scale > 0)
    # Both branches are differentiated, so the unused one needs valid parameters too.
    valid = pm.InverseGamma.dist(pt.switch(proper, shape, 1), pt.switch(proper, scale, 1))
    noise_prior = pt.switch(proper, pm.logp(valid, sigma2), variance_kernel(shape, scale, sigma2))
    return likelihood + coef_prior + noise_prior + data.log_jacobian


def _symbols() -> _Data:
    return _Data(
        X=pt.dmatrix(),
        y=pt.dvector(),
        root_weights=pt.dvector(),
        mean=pt.dvector(),
        root=pt.dmatrix(),
        log_jacobian=pt.dscalar(),
        shape=pt.dscalar(),
        scale=pt.dscalar(),
    )


def _arrays(problem: Problem) -> _Data:
    prior, root_weights = problem.coef, np.sqrt(problem.weights)
    noise = problem.noise if isinstance(problem.noise, NoisePrior) else _NO_NOISE_PRIOR
    log_volume = np.linalg.slogdet(prior.root)[1] if prior.proper else 0.0
    log_jacobian = np.log(root_weights).sum() + log_volume
    return _Data(
        *_owned(problem.X, problem.y, root_weights, prior.mean, prior.root, log_jacobian, *noise)
    )


def _owned(*arrays: Any) -> list[Array]:
    """Copy into one layout, since numba compiles again for each other one."""
    return [np.array(values, dtype=float, order="C") for values in arrays]
