"""NUTS on a hierarchy's log joint density."""

from typing import NamedTuple

import numpy as np
import pymc as pm

from conjugate_lm.reference import nuts
from conjugate_lm.reference.hierarchical import coordinates, families
from conjugate_lm.reference.hierarchical.centring import Centring
from conjugate_lm.reference.hierarchical.density import total
from conjugate_lm.reference.hierarchical.statement import Hierarchy, Parameters
from conjugate_lm.reference.problem import Array
from conjugate_lm.reference.quiet import quietly

MOST_COLUMNS = 200  # Each step factorises a matrix of this size.


class HierarchyChains(NamedTuple):
    """Draws with leading shape (chains, draws)."""

    draws: Parameters
    diverging: np.ndarray


def refusal(model: Hierarchy) -> str | None:
    """Return why `Sampler` cannot take this model, or None if it can."""
    size = sum(model.linear_sizes)
    if size > MOST_COLUMNS:
        return f"MCMC takes at most {MOST_COLUMNS} coefficients and effects, and there are {size}."
    for term in model.groups:
        for row, (first, _) in term.correlations.items():
            if first and row in model.priors and model.priors[row].support() != (-1, 1):
                return f"MCMC needs the prior of {row} to cover all of (−1, 1)."
    return None


class Sampler:
    """Making one compiles the model, which is slow. Keep it to draw again."""

    def __init__(self, model: Hierarchy) -> None:
        if reason := refusal(model):
            raise ValueError(reason)
        self._model, centring = model, Centring(model)
        size = len(model.ranges) + sum(model.linear_sizes)
        with quietly():
            with pm.Model(model=None) as graph:
                at, log_jacobian = coordinates.parameters(
                    centring.centred, pm.Flat("z", shape=size)
                )
                pm.Potential("density", total(centring.centred, at) + log_jacobian)
                at = centring.to_written(at)
                pm.Deterministic("coef", at.coef)
                for j, values in enumerate([*at.effects, *at.blocks]):
                    pm.Deterministic(f"effects{j}", values)
                for j, row in enumerate(model.ranges):
                    pm.Deterministic(f"hyper{j}", at.hyper[row])
            self._compiled = nuts.from_pymc(graph)

    def sample(self, draws: int, chains: int, seed: int) -> HierarchyChains:
        """Run NUTS."""
        with quietly():
            found, diverging = nuts.sample(self._compiled, draws, chains, seed, target_accept=0.95)
        terms = len(self._model.groups)
        effects = [found[f"effects{j}"] for j in range(terms + len(self._model.blocks))]
        hyper = {row: found[f"hyper{j}"] for j, row in enumerate(self._model.ranges)}
        return HierarchyChains(
            Parameters(found["coef"], effects[:terms], effects[terms:], hyper), diverging
        )


def lines(model: Hierarchy, draws: Parameters, rows: np.ndarray) -> Array:
    """Return the linear predictor of some rows in each draw."""
    offset = np.broadcast_to(model.family.offset, model.base.y.shape)
    mean = draws.coef @ model.base.X[rows].T + offset[rows]
    for term, effects in zip(model.groups, draws.effects):
        mean += (effects[..., term.index[rows], :] * term.Z[rows]).sum(axis=-1)
    for Z, coefficients in zip(model.blocks.values(), draws.blocks):
        mean += coefficients @ Z[rows].T
    return mean


def observed_again(
    model: Hierarchy, draws: Parameters, rows: np.ndarray, rng: np.random.Generator
) -> Array:
    """Draw a fresh response for some rows, in the same groups but each in a series of its own."""
    mean = lines(model, draws, rows)
    hyper = {row: values[..., None] for row, values in draws.hyper.items()}
    if model.family.is_discrete:
        return families.draw(model, mean, hyper, rows, rng)
    # At a far origin σ is tiny and its factor huge, or the reverse.
    log_sd = np.log(model.known_sigma or hyper["sigma"])
    log_sd = log_sd + sum(hyper[row] * column[rows] for row, column in model.noise_columns.items())
    sd = np.exp(log_sd) / np.sqrt(model.base.weights[rows])
    if model.family.name == "student_t":
        return mean + sd * rng.standard_t(model.family.df or hyper["df"], mean.shape)
    return rng.normal(mean, sd / np.sqrt(1 - hyper.get("ar1", 0) ** 2))
