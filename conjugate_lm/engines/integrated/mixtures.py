"""Lines and observations as mixtures over the nodes."""

import functools
from typing import Any

import numpy as np

from conjugate_lm.base.inputs import Array
from conjugate_lm.base.presentation import progress_bar
from conjugate_lm.distributions.marginals import Joint
from conjugate_lm.distributions.mixture import StudentMixture
from conjugate_lm.engines.integrated import simulation
from conjugate_lm.engines.integrated.predictands import Predictands
from conjugate_lm.engines.integrated.system import System
from conjugate_lm.engines.quadrature.integrate import Integral
from conjugate_lm.engines.quadrature.thinning import thin, thin_points
from conjugate_lm.linalg.triangular import inverse_roots
from conjugate_lm.model.answers import Whitened
from conjugate_lm.model.identification import regular_root

MAX_NODES_FOR_ROWS = 5000
_JOINT_NODES = 2000
# Up to this many pairs of a row and a node are kept; more are worked out again at each use.
_KEPT_VALUES = 20_000_000


def of_coefficients(system: System, integral: Integral, A: Array) -> StudentMixture:
    """Return `A` times the coefficients. Its rows may go on over each special term's columns."""
    rule, points = integral.rule, integral.rule.nodes.points
    predictands = Predictands.of_dense(system, _dense_rows(system, A))
    joint = functools.partial(simulation.of_rows, predictands, rule, False)
    if A.shape[1] == system.p and np.isin(A, [0, 1]).all() and (A.sum(axis=1) == 1).all():
        # The coefficients themselves were kept.
        at = A.argmax(axis=1)
        loc, scale = rule.nodes.mean[:, at].T, np.sqrt(rule.nodes.variance[:, at]).T
        diverges = integral.survey.moments[at] < 2
        return StudentMixture.of_arrays(
            rule.weights, system.df, loc, scale, joint=joint, variance_diverges=diverges
        )
    components = functools.partial(_of_coefficients, system, A)
    return _mixture(components, joint, len(A), system, integral, points, rule.weights)


def whitened(system: System, integral: Integral) -> Whitened:
    """Whiten by the components' mean precision, which is finite even where a variance is not."""
    # Multiplied by the data's factor, the coefficients have covariances that are safe to invert.
    rule, factor = integral.rule, regular_root(system.design)
    at, weights = thin(rule.weights, min(_JOINT_NODES, _KEPT_VALUES // system.p**2 + 1))
    rows, locs, shapes = _dense_rows(system, factor), [], []
    for _, batch in system.batches(rule.nodes.points[at], rows.size):
        locs.append(batch.solved.project_dense(rows)[0])
        shapes.append(batch.solved.dense_covariance(rows) * batch.scale[:, None, None] ** 2)
    loc, shape = np.concatenate(locs), np.concatenate(shapes)
    roots = inverse_roots(shape) * np.sqrt(weights)[:, None, None]
    white = np.linalg.qr(roots.reshape(-1, system.p), mode="r")
    return Whitened(white @ factor, weights, system.df, loc @ white.T, white @ shape @ white.T)


def mixture_of(predictands: Predictands, integral: Integral, with_noise: bool) -> StudentMixture:
    """Return the distribution of some rows' lines, or of their observations."""
    at, weights = thinned(integral, MAX_NODES_FOR_ROWS)
    components = functools.partial(_of_predictands, predictands, with_noise)
    points = integral.rule.nodes.points[at]
    joint = functools.partial(simulation.of_rows, predictands, integral.rule, with_noise)
    return _mixture(
        components, joint, predictands.size, predictands.system, integral, points, weights
    )


def thinned(integral: Integral, most: int) -> tuple[np.ndarray, Array]:
    """Return the positions and weights of at most `most` nodes that stand for all."""
    rule, found = integral.rule, integral.survey
    # Light nodes far in a tail carry much of a variance, so they get more than their share.
    varies = (found.size > 0) & (found.moments == 2)
    squares = rule.nodes.squares(found.mode.mean[0])[:, varies]
    favour = (squares / (rule.weights @ squares)).max(axis=1, initial=1.0)
    return thin_points(rule.nodes.points, rule.weights, favour, most)


def _mixture(
    components: functools.partial,
    joint: Joint,
    count: int,
    system: System,
    integral: Integral,
    points: Array,
    weights: Array,
) -> StudentMixture:
    """`components` takes nodes and row numbers, and returns loc and scale by row and node."""
    every, tails = np.arange(count), integral.survey.tails
    loc, scale = components(np.vstack([integral.survey.mode.points, tails.nodes.points]), every)
    diverges = tails.moments((scale**2 + (loc - loc[:, :1]) ** 2).T[1:]) < 2
    progress = functools.partial(progress_bar, label="Predicting")
    options: dict[str, Any] = {"joint": joint, "variance_diverges": diverges, "progress": progress}
    if count * len(weights) <= _KEPT_VALUES:
        return StudentMixture.of_arrays(weights, system.df, *components(points, every), **options)
    return StudentMixture(
        weights, system.df, functools.partial(components, points), count, **options
    )


def _dense_rows(system: System, A: Array) -> Array:
    return system.basis(np.pad(A, ((0, 0), (0, len(system.basis.matrix) - A.shape[1]))))


def _of_coefficients(
    system: System, A: Array, points: Array, at: np.ndarray
) -> tuple[Array, Array]:
    loc, scale = np.empty((2, len(at), len(points)))
    rows = _dense_rows(system, A[at])
    for nodes, batch in system.batches(points, rows.size):
        mean, variance = batch.solved.project_dense(rows)
        loc[:, nodes], scale[:, nodes] = mean.T, np.sqrt(variance.T) * batch.scale
    return loc, scale


def _of_predictands(
    predictands: Predictands, with_noise: bool, points: Array, at: np.ndarray
) -> tuple[Array, Array]:
    loc, scale = np.empty((2, len(at), len(points)))
    with progress_bar(len(points), "Predicting") as bar:
        for nodes, batch in predictands.system.batches(points, len(at) * predictands.width):
            mean, line, noise = predictands.moments(batch, at)
            loc[:, nodes] = mean.T
            scale[:, nodes] = np.sqrt(line + noise if with_noise else line).T * batch.scale
            bar.update(len(mean))
    return loc, scale
