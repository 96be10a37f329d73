"""The posterior of a model with hyperparameters: a weighted mixture of conjugate ones."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.base import inputs
from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array, Seed
from conjugate_lm.base.presentation import progress_bar
from conjugate_lm.beliefs.posterior import Draws
from conjugate_lm.distributions.marginals import Joint, Marginals
from conjugate_lm.distributions.mixture import StudentMixture
from conjugate_lm.distributions.student import standard_variance
from conjugate_lm.engines.integrated import simulation
from conjugate_lm.engines.integrated.predictands import Predictands
from conjugate_lm.engines.integrated.summary import Summary
from conjugate_lm.engines.integrated.system import System
from conjugate_lm.engines.quadrature.integrate import Integral
from conjugate_lm.engines.quadrature.nodes import Weighted
from conjugate_lm.engines.quadrature.thinning import thin, thin_points
from conjugate_lm.formula.design import NewRows

MAX_NODES_FOR_ROWS = 5000
_JOINT_NODES = 2000
# Up to this many pairs of a row and a node are kept; more are worked out again at each use.
_KEPT_VALUES = 20_000_000


class IntegratedPosterior:
    """What ``fit.posterior`` is for a model with hyperparameters."""

    def __init__(self, _system: System, _summary: Summary) -> None:
        self._system = _system
        self._integral, self._parameters = _summary.integral, _summary.parameters

    @property
    def p(self) -> int:
        """Number of population-level coefficients."""
        return self._system.p

    @property
    def mu(self) -> Array:
        """Mean of the coefficients, of shape (p,)."""
        rule = self._integral.rule
        return rule.weights @ rule.nodes.mean[:, : self.p]

    def linear(self, A: ArrayLike) -> Marginals:
        """Return the distribution of each row of `A`, of shape (m, p), times the coefficients."""
        A = inputs.finite_array("A", inputs.design(A, self.p, "A"))
        system, rule, found = self._system, self._integral.rule, self._integral.survey
        if np.isin(A, [0, 1]).all() and (A.sum(axis=1) == 1).all():
            # The coefficients themselves were kept.
            at = A.argmax(axis=1)
            loc, scale = rule.nodes.mean[:, at].T, np.sqrt(rule.nodes.variance[:, at]).T
            return StudentMixture.of_arrays(
                rule.weights,
                system.df,
                loc,
                scale,
                joint=_joint_lines(system, rule, A),
                variance_diverges=found.moments[at] < 2,
            )
        return linear_with_smooths(system, self._integral, A)

    def predictive(self, X: ArrayLike, weights: ArrayLike | None = None) -> Marginals:
        """Return the distribution of new observations, where `X` of shape (m, p) describes them."""
        system, X = self._system, inputs.finite_array("X", inputs.design(X, self.p))
        if system.model.groupings or system.model.unequal or system.model.serial:
            raise InputError(
                "This model's rows have groups, times or spreads, which X does not hold. "
                "Give a data frame to the fit's own predictive."
            )
        frame = system.design.frame.iloc[:0]
        precisions = inputs.row_weights("weights", 1.0 if weights is None else weights, len(X))
        rows = NewRows(frame.index, np.ones(len(X), dtype=bool), X, precisions, frame)
        return mixture_of(Predictands.of(system, rows, True), self._integral, with_noise=True)

    def covariance(self) -> Array:
        """Return the covariance of the coefficients, of shape (p, p)."""
        system, rule, found = self._system, self._integral.rule, self._integral.survey
        weights, offsets = rule.weights, rule.nodes.mean[:, : self.p] - self.mu
        within = np.zeros((self.p, self.p))
        for at, batch in system.batches(rule.nodes.points, self.p**2):
            each = batch.solved.dense_covariance(system.coefficient_rows)
            within += np.tensordot(weights[at] * batch.scale**2, each, 1)
        infinite = (found.moments[: self.p] < 2) | (system.df <= 2)
        total = within * (1 if system.df <= 2 else standard_variance(system.df))
        total += (offsets.T * weights) @ offsets
        return np.where(np.outer(infinite, infinite), np.inf, total)

    def parameters(self) -> dict[str, Marginals]:
        """Return the distribution of each hyperparameter, and last of sigma."""
        return dict(self._parameters)

    def sample(self, size: int, rng: Seed = None) -> Draws:
        """Draw coefficients, σ² and hyperparameters. The last are taken from the nodes."""
        size, rng = inputs.count("size", size), np.random.default_rng(rng)
        return simulation.from_posterior(self._system, self._integral.rule, size, None, rng).draws

    def __repr__(self) -> str:
        names = ", ".join(each.name for each in self._system.model.hyperparameters)
        nodes = len(self._integral.rule.log_mass)
        return f"IntegratedPosterior(p={self.p}; {nodes:,} nodes over {names})"


def linear_with_smooths(system: System, integral: Integral, A: Array) -> Marginals:
    """Return `A` times the coefficients. Its rows may go on over each smooth's columns in turn."""
    rule = integral.rule
    components = functools.partial(_of_coefficients, system, A)
    joint = _joint_lines(system, rule, A)
    return _mixture(components, joint, len(A), system, integral, rule.nodes.points, rule.weights)


def _joint_lines(system: System, rule: Weighted, A: Array) -> Joint:
    predictands = Predictands.of_dense(system, _dense_rows(system, A))
    return functools.partial(simulation.of_rows, predictands, rule, False)


def joint_components(
    system: System, integral: Integral, A: Array
) -> tuple[Array, float, Array, Array]:
    """Return `A` times the coefficients as a mixture of K multivariate t's.

    For `A` of shape (m, p): the weights (K,), df, centres (K, m) and shapes (K, m, m).
    """
    rule = integral.rule
    at, weights = thin(rule.weights, min(_JOINT_NODES, _KEPT_VALUES // len(A) ** 2 + 1))
    rows, loc, shape = _dense_rows(system, A), [], []
    for _, batch in system.batches(rule.nodes.points[at], rows.size):
        loc.append(batch.solved.project_dense(rows)[0])
        shape.append(batch.solved.dense_covariance(rows) * batch.scale[:, None, None] ** 2)
    return weights, system.df, np.concatenate(loc), np.concatenate(shape)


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
