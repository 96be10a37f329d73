"""Lines and observations as mixtures over the nodes."""

import functools
from typing import Any

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.base.presentation import progress_bar
from conjugate_lm.distributions.mixture import StudentMixture
from conjugate_lm.engines.integrated import simulation
from conjugate_lm.engines.integrated.predictands import Predictands
from conjugate_lm.engines.integrated.system import System
from conjugate_lm.engines.quadrature.integrate import Integral
from conjugate_lm.engines.quadrature.thinning import thin, thin_points
from conjugate_lm.linalg.triangular import inverse_roots
from conjugate_lm.model import Whitened
from conjugate_lm.model.identification import regular_root

MAX_NODES_FOR_ROWS = 5000
_JOINT_NODES = 2000
# Up to this many pairs of a row and a node are kept; more are worked out again at each use.
_KEPT_VALUES = 20_000_000


def of_coefficients(system: System, integral: Integral, A: Array) -> StudentMixture:
    """Return `A` times the coefficients. Its rows may go on over each special term's columns."""
    rule, predictands = integral.rule, Predictands.of_dense(system, _dense_rows(system, A))
    if not (A.shape[1] == system.p and np.isin(A, [0, 1]).all() and (A.sum(axis=1) == 1).all()):
        return mixture_of(predictands, integral, with_noise=False, every_node=True)
    # Each row is one coefficient, whose mean and variance are stored with the nodes.
    at, joint = A.argmax(axis=1), functools.partial(simulation.of_rows, predictands, rule, False)
    loc, scale = rule.nodes.mean[:, at].T, np.sqrt(rule.nodes.variance[:, at]).T
    diverges = integral.survey.moments[at] < 2
    return StudentMixture.of_arrays(
        rule.weights, system.df, loc, scale, joint=joint, variance_diverges=diverges
    )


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


def mixture_of(
    predictands: Predictands, integral: Integral, with_noise: bool, every_node: bool = False
) -> StudentMixture:
    """Return the distribution of some rows' lines, or of their observations."""
    rule, found, count = integral.rule, integral.survey, predictands.size
    at, weights = (..., rule.weights) if every_node else thinned(integral, MAX_NODES_FOR_ROWS)
    components, every = functools.partial(_components, predictands, with_noise), np.arange(count)
    loc, scale = components(np.vstack([found.mode.points, found.tails.nodes.points]), every)
    options: dict[str, Any] = {
        "joint": functools.partial(simulation.of_rows, predictands, rule, with_noise),
        "variance_diverges": found.tails.moments((scale**2 + (loc - loc[:, :1]) ** 2).T[1:]) < 2,
        "progress": functools.partial(progress_bar, label="Predicting"),
    }
    of_rows, df = functools.partial(components, rule.nodes.points[at]), predictands.system.df
    if count * len(weights) <= _KEPT_VALUES:
        return StudentMixture.of_arrays(weights, df, *of_rows(every), **options)
    return StudentMixture(weights, df, of_rows, count, **options)


def thinned(integral: Integral, most: int) -> tuple[np.ndarray, Array]:
    """Return the positions and weights of at most `most` nodes that stand for all."""
    rule, found = integral.rule, integral.survey
    # Far nodes have little weight but add much to a variance, so they are kept more often.
    varies = (found.size > 0) & (found.moments == 2)
    squares = rule.nodes.squares(found.mode.mean[0])[:, varies]
    favour = (squares / (rule.weights @ squares)).max(axis=1, initial=1.0)
    return thin_points(rule.nodes.points, rule.weights, favour, most)


def _dense_rows(system: System, A: Array) -> Array:
    return system.basis(np.pad(A, ((0, 0), (0, len(system.basis.matrix) - A.shape[1]))))


def _components(
    predictands: Predictands, with_noise: bool, points: Array, at: np.ndarray
) -> tuple[Array, Array]:
    """Return loc and scale of the rows `at` these positions, by row and node."""
    loc, scale = np.empty((2, len(at), len(points)))
    with progress_bar(len(points), "Predicting") as bar:
        for nodes, batch in predictands.system.batches(points, len(at) * predictands.width):
            mean, line, noise = predictands.moments(batch, at)
            loc[:, nodes] = mean.T
            scale[:, nodes] = np.sqrt(line + noise if with_noise else line).T * batch.scale
            bar.update(len(mean))
    return loc, scale
