"""A model's training rows, reduced once, and the conjugate posterior at any nodes."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array
from conjugate_lm.beliefs.noise import KnownNoise
from conjugate_lm.engines.integrated import basis
from conjugate_lm.engines.integrated.arrangement import Arrangement
from conjugate_lm.engines.integrated.model import Model
from conjugate_lm.engines.integrated.reduction import Reduction
from conjugate_lm.engines.quadrature.nodes import Nodes, joined
from conjugate_lm.formula.design import Design
from conjugate_lm.linalg.blocks.elimination import Elimination, inverse_lower
from conjugate_lm.linalg.blocks.rows import BlockRows
from conjugate_lm.models.parts.groups import Grouping
from conjugate_lm.models.parts.part import Part

_BATCH_VALUES = 400_000
_FAR_SD = 0.5  # Of the log of σ at zero.
_PROPER_PRIOR = "give them a proper prior, such as clm.priors.ridge()"


class Batch(NamedTuple):
    """The conjugate posterior at some nodes.

    `values` are each part's hyperparameters, with sds as ratios to σ. `scale` is σ, or the scale of
    the Student-t's if σ is integrated in closed form. `reported` holds the summary's rows at it.
    """

    values: dict[Part, Array]
    solved: Elimination
    scale: Array
    reported: Array
    log_density: Array


class System(Arrangement):
    """A model with its training rows.

    σ is integrated in closed form if `is_student`, which leaves Student-t's with `df`.
    """

    def __init__(self, model: Model, design: Design) -> None:
        super().__init__(model, design)
        self.count = len(design.y) - model.coefficients.flat
        self.is_student = not (model.noise.known_sd or model.free_sigma)
        self.df = model.noise.df + self.count if self.is_student else math.inf
        self._unpenalised = 1 if model.ridge else self.p

        prior, dense = model.coefficients, self.dense_columns(design.X, design.y)
        prior_rows = np.zeros((len(prior.root), dense.shape[1]))
        prior_rows[:, : self.p], prior_rows[:, -1] = prior.root, prior.root @ prior.mean
        first = self._orthonormal(dense, prior_rows)
        rows = self.laid_out(design.frame, first(dense), self.codes, True)
        self._reduced = Reduction(self, rows, self._unpenalised)
        self.basis = first._replace(matrix=first.matrix @ self._reduced.turn)
        self._prior_products = self.basis(prior_rows).T @ self.basis(prior_rows)
        self.coefficient_rows = self.basis(np.eye(self.p, dense.shape[1]))
        if prior.g:
            # Any basis of the slopes has the same g-prior, and an orthonormal one keeps digits.
            upper = np.linalg.qr(self.coefficient_rows[1:, :-1].T, mode="r")
            self._slope_rows = np.linalg.solve(upper.T, self.coefficient_rows[1:])
            self._log_slope_volume = -np.log(np.abs(upper.diagonal())).sum()

    def _orthonormal(self, dense: Array, prior_rows: Array) -> basis.Basis:
        model = self.model
        if model.coefficients.in_data_units:
            free = model.free_sigma
            prior_rows = prior_rows * (free.hyperparameters[0].guess if free else model.noise.scale)
        factor = basis.factor_with_prior(dense, self.weights, prior_rows)
        determined = np.ones(self.p, dtype=bool)
        determined[: self._unpenalised] = basis.determined(factor, self._unpenalised)
        self.design.require_determined(determined, _PROPER_PRIOR)
        if self.df <= 0:
            raise InputError(
                f"The posterior would be improper: {len(dense)} rows are too few for the noise "
                "and the coefficients. Add rows."
            )
        first = basis.orthonormal(factor, self._unpenalised)
        return basis.principal(first, factor, model.ridge.basis) if model.ridge else first

    def rows(
        self,
        frame: pd.DataFrame,
        X: Array,
        y: Array,
        codes: dict[Grouping, np.ndarray],
        training: bool,
    ) -> BlockRows:
        """Lay out some rows, with their dense columns in this system's basis."""
        return self.laid_out(frame, self.basis(self.dense_columns(X, y)), codes, training)

    @cached_property
    def training_rows(self) -> BlockRows:
        design = self.design
        return self.rows(design.frame, design.X, design.y, self.codes, True)

    def start(self) -> tuple[Array, Array]:
        """Return points to start from, and the directions in which to look for tails."""
        parts = self.model.parts
        starts = [np.concatenate(each) for each in itertools.product(*(p.starts() for p in parts))]
        return np.array(starts), linalg.block_diag(*(p.directions() for p in parts))

    def batches(self, points: Array, values_each: int = 0) -> Iterator[tuple[slice, Batch]]:
        """Solve at some points, in batches that leave room for `values_each` more a node."""
        size = max(1, _BATCH_VALUES // (self._reduced.values_each + values_each))
        for first in range(0, len(points), size):
            # Far in the tails numbers overflow, and those nodes get no weight.
            with np.errstate(all="ignore"):
                batch = self._solve(points[first : first + size])
            yield slice(first, first + size), batch

    def integrand(self, points: Array, count: Callable[[int], object] = int) -> Nodes:
        """Return the `nodes` at some points, and `count` them as they are solved."""
        batches = []
        for at, batch in self.batches(points):
            batches.append(self.nodes(batch, points[at]))
            count(len(batch.scale))
        return joined(batches)

    def nodes(self, batch: Batch, points: Array) -> Nodes:
        """Return what is integrated: each coefficient, each hyperparameter, then σ's scale."""
        with np.errstate(all="ignore"):
            mean, variance = batch.solved.project_dense(self.coefficient_rows)
            rows = np.column_stack([batch.reported, batch.scale * self.to_zero(batch.values)])
            if self.sigma_is_far and self.model.free_sigma:
                rows[:, -2] = batch.scale
            spread = (rows * np.append(self.scaled_by_sigma, True)) ** 2 / (2 * self.df)
            spread[:, :-1] += np.square([each.least_sd for each in self.model.hyperparameters])
            mean, variance = (
                np.hstack([mean, rows]),
                np.hstack([variance * batch.scale[:, None] ** 2, spread]),
            )
            usable = np.isfinite(batch.log_density) & np.isfinite(mean**2 + variance).all(axis=1)
        mean[~usable], variance[~usable] = 0.0, 0.0
        return Nodes(points, np.where(usable, batch.log_density, -np.inf), mean, variance)

    @cached_property
    def sigma_is_far(self) -> bool:
        """Whether σ at zero is so far an extrapolation that the nodes cannot give its moments."""
        model = self.model
        if not model.unequal or model.noise.known_sd:
            return False
        # The information about the coefficients of log σ is about 2 UᵀU.
        growth = model.unequal.log_growth(np.eye(self.spread.shape[1]))
        upper = np.linalg.qr(self.spread, mode="r")
        return math.hypot(*np.linalg.solve(upper.T, growth)) / math.sqrt(2) > _FAR_SD

    def to_zero(self, values: dict[Part, Array]) -> Array | float:
        """Return the factor from σ to the last quantity of `nodes`: σ at zero, unless it is far."""
        unequal = self.model.unequal
        if not unequal or self.model.noise.known_sd or self.sigma_is_far:
            return 1.0
        return np.exp(-unequal.log_growth(values[unequal]))

    @property
    def scaled_by_sigma(self) -> np.ndarray:
        """Mark the hyperparameters that are integrated as ratios to σ."""
        return np.array([each.is_sd and not each.stated for each in self.model.hyperparameters])

    def _solve(self, points: Array) -> Batch:
        model = self.model
        own, log_jacobian = model.placed(points)
        values, sigma = model.ratios(own), model.sigma(own)
        products, log_whitening = self._reduced.products(values)
        precision, log_volume = self._prior_precision(values, sigma)
        root = (
            self.leading.root(values[self.leading])
            if self.leading
            else np.zeros((len(points), 0, 0))
        )
        solved = Elimination(products, self._reduced.layout, self._reduced.between, root, precision)
        if g := model.coefficients.g:
            log_volume += solved.shrink(self._slope_rows, g) + self._log_slope_volume
        noise = model.noise if self.is_student else KnownNoise(sigma)  # type: ignore[arg-type]
        log_noise = noise.log_integral(self.count, solved.residual)
        scale = noise.scale_after(self.count, solved.residual)
        log_density = model.log_prior(own) + log_jacobian + log_whitening + log_volume + log_noise
        log_density += self.basis.log_determinant - solved.log_determinant / 2
        reported = model.reported(own) * np.where(self.scaled_by_sigma, scale[:, None], 1)
        return Batch(
            values, solved, scale, reported, np.where(solved.reliable, log_density, -np.inf)
        )

    def _prior_precision(self, values: dict[Part, Array], sigma: Array) -> tuple[Array, Array]:
        """Return the prior precision of all but the leading effects, and its log normaliser."""
        model, prior, first = self.model, self.model.coefficients, self.first_dense
        size = first + len(self._prior_products)
        unit = sigma if prior.in_data_units else np.ones_like(sigma)
        precision = np.zeros((len(sigma), size, size))
        precision[:, first:, first:] = unit[:, None, None] ** 2 * self._prior_products
        log_volume = prior.log_volume + len(prior.root) * np.log(unit)
        if penalised := model.penalised:
            diagonal = np.hstack([part.precision(values[part]) for part in penalised])
            at = np.arange(first + self._unpenalised, size - 1)
            precision[:, at, at] += diagonal
            log_volume += np.log(diagonal).sum(axis=1) / 2
        for grouping, start in self.crossed.items():
            root, levels = grouping.root(values[grouping]), len(grouping.labels)
            inverse = inverse_lower(root)
            at = start + np.arange(levels * len(grouping.effects)).reshape(levels, -1)
            precision[:, at[:, :, None], at[:, None]] = (inverse.swapaxes(1, 2) @ inverse)[:, None]
            log_volume -= levels * np.log(np.einsum("nii->ni", root)).sum(axis=1)
        return precision, log_volume
