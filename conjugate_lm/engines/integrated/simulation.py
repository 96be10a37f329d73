"""Draws of all parameters, and of whole data sets."""

from typing import NamedTuple

import numpy as np

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array
from conjugate_lm.beliefs.posterior import Draws
from conjugate_lm.engines.integrated.predictands import Predictands
from conjugate_lm.engines.integrated.system import System
from conjugate_lm.engines.quadrature.nodes import Weighted
from conjugate_lm.linalg.blocks.rows import BlockRows
from conjugate_lm.models.parts import serial
from conjugate_lm.models.parts.part import Part
from conjugate_lm.models.solution import Replicates


class Sample(NamedTuple):
    """Draws, with each part's hyperparameters. `lines` holds, for each set of rows, each draw's.

    `sigma` is at the mean of any unequal terms.
    """

    draws: Draws
    sigma: Array
    values: dict[Part, Array]
    lines: list[Array]


def from_posterior(
    system: System,
    rule: Weighted,
    size: int,
    predictands: Predictands | None,
    rng: np.random.Generator,
) -> Sample:
    """Draw a node, then σ, then all effects."""
    chosen = rng.choice(len(rule.log_mass), size, p=rule.weights)
    ratio = (
        np.sqrt(system.df / rng.chisquare(system.df, size)) if system.is_student else np.ones(size)
    )
    at_nodes = rule.nodes.mean[chosen, system.p :]
    own = system.model.values(rule.nodes.points[chosen])
    values = system.model.ratios(own)
    sigma = at_nodes[:, -1] / system.to_zero(values) * ratio
    distinct, counts = np.unique(chosen, return_counts=True)
    draws_of = np.split(np.argsort(chosen, kind="stable"), np.cumsum(counts)[:-1])
    row_sets = _row_sets(predictands)
    coef, lines = np.empty((size, system.p)), [np.empty((size, len(r.level))) for r in row_sets]
    for nodes, batch in system.batches(rule.nodes.points[distinct]):
        for node, at in enumerate(draws_of[nodes]):
            leading, rest = batch.solved.draw(node, sigma[at], rng)
            coef[at] = rest[:, system.first_dense :] @ system.coefficient_rows.T
            for line, rows in zip(lines, row_sets):
                line[at] = _line(rows, leading, rest)
    reported = at_nodes[:, :-1] * np.where(system.scaled_by_sigma, ratio[:, None], 1)
    draws = _draws(system, coef, sigma, own, reported)
    return Sample(draws, sigma, values, lines)


def from_prior(
    system: System, size: int, predictands: Predictands, rng: np.random.Generator
) -> Sample:
    """Draw from a proper prior."""
    model, prior, p = system.model, system.model.coefficients, system.p
    own = np.column_stack([each.prior.ppf(rng.random(size)) for each in model.hyperparameters])
    sigma = model.sigma(own)
    if system.is_student:
        sigma = np.sqrt(model.noise.draw_variance(size, rng))
    if not np.isfinite(own * sigma[:, None]).all():
        raise InputError("Draws from this prior overflow float64. Narrow it.")
    values, unit = model.ratios(own), sigma[:, None]

    def normal(*shape: int) -> Array:
        return rng.standard_normal((size, *shape))

    offsets = np.linalg.solve(prior.root, normal(p).T).T
    coef = prior.mean + offsets * (1 if prior.in_data_units else unit)
    bends = [unit * values[smooth] * normal(smooth.width) for smooth in model.smooths]
    effects = {
        g: unit[:, None] * normal(len(g.labels), len(g.effects)) @ g.root(values[g]).swapaxes(1, 2)
        for g in model.groupings
    }
    dense = system.basis.coordinates(np.hstack([coef, *bends, -np.ones((size, 1))]))
    rest = np.hstack([*(effects[g].reshape(size, -1) for g in system.crossed), dense])
    leading = effects[system.leading] if system.leading else np.zeros((size, 1, 0))
    reported = model.reported(own) * np.where(system.scaled_by_sigma, unit, 1)
    draws = _draws(system, coef, sigma, own, reported)
    return Sample(draws, sigma, values, [_line(predictands.rows, leading, rest)])


def of_rows(
    predictands: Predictands, rule: Weighted, noisy: bool, size: int, rng: np.random.Generator
) -> Array:
    """Draw some rows' observations together, or else their lines."""
    sample = from_posterior(predictands.system, rule, size, predictands, rng)
    return with_noise(sample, predictands, rng, noisy).y


def with_noise(
    sample: Sample, predictands: Predictands, rng: np.random.Generator, noisy: bool = True
) -> Replicates:
    """Add the effects of new groups, and the noise: unless `noisy`, only its expected part."""
    (mean, *beside), values = sample.lines, sample.values
    sigma = sample.sigma[:, None]
    for grouping, level, columns in predictands.unseen:
        white = rng.standard_normal((len(mean), level.max() + 1, columns.shape[1]))
        effects = white @ grouping.root(values[grouping]).swapaxes(1, 2)
        mean += sigma * np.einsum("drk,rk->dr", effects[:, level], columns)
    sd = sigma * predictands.noise_sd(values)

    def noise() -> Array:
        return rng.standard_normal(mean.shape) if noisy else np.zeros(mean.shape)

    part, neighbours = predictands.system.model.serial, predictands.neighbours
    if not (part and neighbours and predictands.places):
        return Replicates(sample.draws, mean, sd, mean + sd * noise())
    # The lines of training rows have their responses taken off, and so are minus their errors.
    known = [
        -line / sigma / predictands.neighbour_sd(values, rows)
        for line, rows in zip(beside, neighbours.rows)
    ]
    gaps = neighbours.gaps if known else np.full_like(neighbours.gaps, np.inf)
    errors = serial.fill_in(values[part], predictands.places, gaps, known or [0 * mean] * 2, noise)
    return Replicates(sample.draws, mean, sd / np.sqrt(1 - values[part] ** 2), mean + sd * errors)


def _row_sets(predictands: Predictands | None) -> list[BlockRows]:
    """Return the rows themselves, and any training rows just before and after them."""
    if predictands is None:
        return []
    neighbours, system = predictands.neighbours, predictands.system
    if not neighbours or np.isinf(neighbours.gaps).all():
        return [predictands.rows]
    return [predictands.rows, *map(system.training_rows.take, neighbours.rows)]


def _line(rows: BlockRows, leading: Array, rest: Array) -> Array:
    line = rest[:, -rows.dense.shape[1] :] @ rows.dense.T
    line += np.einsum("dre,re->dr", rest[:, rows.columns], rows.crossed)
    return line + np.einsum("drk,rk->dr", leading[:, rows.level], rows.leading)


def _draws(system: System, coef: Array, sigma: Array, values: Array, reported: Array) -> Draws:
    names = [each.name for each in system.model.hyperparameters]
    growth = 0.0 if system.model.from_se else system.model.log_growth(values)
    # Far from the data, σ at zero can pass the range of float64.
    with np.errstate(over="ignore"):
        sigma2 = (sigma * np.exp(-growth)) ** 2
    return Draws(coef, sigma2, {n: v for n, v in zip(names, reported.T) if n != "sigma"})
