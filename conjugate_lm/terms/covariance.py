"""The covariance of one level's effects, and its prior."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from conjugate_lm.base import Array, InputError
from conjugate_lm.formula import Encoding
from conjugate_lm.formula.centring import centring, indicators
from conjugate_lm.model import Hyperparameter, Part
from conjugate_lm.model.hyperparameters import CORRELATION, SymmetricBeta
from conjugate_lm.terms.triangle import Triangle

# Far from x = 0 a correlation is ±1 to many digits, and no one reads the rest.
_LEAST_SD = 1e-3


class Covariance(Part):
    """Sds and correlations for the effects of some terms, each an encoding and whether correlated.

    The hyperparameters are the sds, then one for each correlated pair. Those are partial
    correlations, which range freely, and under LKJ(1) are independent betas. They belong to the
    effects of ``columns @ centring``, which are centred unless the user has spoken of x = 0.
    """

    def __init__(
        self, name: str, terms: list[tuple[Encoding, bool]], columns: Array, typical: float
    ) -> None:
        self.name = name
        self.effects = [effect for encoding, _ in terms for effect in encoding.names]
        self.centring, self._pairs = np.eye(len(self.effects)), []
        self._means, self._sds = columns.mean(axis=0), columns.std(axis=0)
        self._extra_priors: dict[int, Any] = {}
        self._triangle: Triangle | None = None
        self._centred: list[int] = []
        shapes, labels = [], list(self.effects)
        for encoding, correlated in terms:
            block = list(map(self.effects.index, encoding.names)) if correlated else []
            for first, second in itertools.combinations(block, 2):
                self._pairs.append((first, second))
                shapes.append(1 + (block[-1] - first - 1) / 2)
            if len(block) > 1 and encoding.has_intercept:
                self._centred = block
                own = slice(block[0], block[-1] + 1)
                self.centring[own, own], labels[own] = self._centre(encoding, columns[:, own])

        self._as_written = self._defaults(self.effects, columns, typical, shapes)
        centred = self._defaults(labels, columns @ self.centring, typical, shapes)
        self.hyperparameters = [
            replace(each, name=row.name, subject=each.name if each.name != row.name else None)
            for each, row in zip(centred, self._as_written)
        ]

    def _centre(self, encoding: Encoding, columns: Array) -> tuple[Array, list[str]]:
        """Return a term's block of `centring`, and what its effects then are."""
        matrix = centring(encoding, columns)
        left = np.abs(columns @ matrix).max(axis=0) / np.abs(columns).max(axis=0).clip(1e-300)
        if left.min() < 1e-13:
            raise InputError(
                f"The effect {encoding.names[left.argmin()]} by {self.name} is constant, or "
                "follows from the term's other effects. Drop it."
            )
        labels = np.array(encoding.names, dtype=object)
        labels[(np.abs(matrix) > 1e-12).sum(axis=1) > 1] += " at the means"
        if factor := indicators(encoding, columns):
            at, by_level, names = factor
            labels[at] = names
            matrix[:, at] = np.eye(len(matrix))[:, at] @ by_level
        return matrix, list(labels)

    def _defaults(
        self, effects: list[str], columns: Array, typical: float, shapes: list[float]
    ) -> list[Hyperparameter]:
        rows = [
            Hyperparameter.sd(f"sd({effect} | {self.name})", column[:, None], typical)
            for effect, column in zip(effects, columns.T)
        ]
        for (first, second), shape in zip(self._pairs, shapes):
            name = f"cor({effects[first]}, {effects[second]} | {self.name})"
            prior = SymmetricBeta(shape)
            rows.append(Hyperparameter(name, CORRELATION, prior, 0.0, least_sd=_LEAST_SD))
        return rows

    def root(self, values: Array) -> Array:
        """Return the lower Cholesky factor of the covariance, of shape (nodes, k, k)."""
        return values[:, : len(self.effects), None] * self._correlation_root(values)

    def reported(self, values: Array) -> Array:
        return self._sds_and_correlations(self.centring @ self.root(values))

    def subjects(self, values: Array) -> Array:
        return self._sds_and_correlations(self.root(values))

    def _sds_and_correlations(self, root: Array) -> Array:
        sds = np.sqrt((root * root).sum(axis=2))
        unit = root / sds[..., None]
        return np.column_stack([sds, *((unit[:, i] * unit[:, j]).sum(1) for i, j in self._pairs)])

    def reported_priors(self) -> list[Any]:
        priors, k = super().reported_priors(), len(self.effects)
        for at, (_, second) in enumerate(self._pairs):
            if not self._is_lone_pair(at):
                # Under LKJ(1), a correlation among m effects is Beta(m/2, m/2).
                m = 1 + sum(second in pair for pair in self._pairs)
                priors[k + at] = None if self._extra_priors else SymmetricBeta(m / 2)
        return priors

    def with_prior(self, position: int, prior: Any, sigma: float) -> None:
        k = len(self.effects)
        pairs = [k + at for at, pair in enumerate(self._pairs) if pair[0] in self._centred]
        if position in self._centred + pairs:
            self._uncentre(pairs)
        own = self.hyperparameters[position]
        if own.is_sd or self._is_lone_pair(position - k):
            super().with_prior(position, prior, sigma)
        else:
            # Three or more correlations constrain each other, so this can only tilt their prior.
            self._extra_priors[position] = own.with_prior(prior, sigma).prior
        if self._triangle and not self._triangle.suits(self.hyperparameters, sigma):
            self._triangle = None

    def _uncentre(self, pairs: list[int]) -> None:
        """A prior on one of a term's rows speaks of x = 0, so the term is taken as written."""
        intercept, *slopes = self._centred
        self.hyperparameters = [
            self._as_written[at] if at in self._centred + pairs else each
            for at, each in enumerate(self.hyperparameters)
        ]
        self.centring, self._centred = np.eye(len(self.effects)), []
        far = max(slopes, key=lambda at: abs(self._means[at]) / self._sds[at])
        pair = len(self.effects) + self._pairs.index((intercept, far))
        self._triangle = Triangle([intercept, far, pair], self._means[far], self._sds[far])

    def placed(self, points: Array, units: Array) -> tuple[Array, Array]:
        values, log_slopes = super().placed(points, units)
        if self._triangle:
            at = self._triangle.positions
            values[:, at], log_slopes[:, at] = self._triangle.placed(points[:, at], units[:, at])
        return values, log_slopes

    def starts(self) -> Array:
        starts = super().starts()
        if self._triangle:
            at = self._triangle.positions
            own = self._triangle.starts(self._as_written[at[0]].guess)
            starts = np.repeat(starts, len(own), axis=0)
            starts[:, at] = own
        return starts

    def directions(self) -> Array:
        axes = super().directions()
        if self._triangle:
            return np.vstack([axes, Triangle.DIAGONALS @ axes[self._triangle.positions]])
        # Far from x = 0, slopes can only vary if the intercepts make up for them.
        k = len(self.effects)
        return np.vstack([axes, axes[:k].sum(axis=0)]) if k > 1 and not self._centred else axes

    def log_prior(self, values: Array) -> Array:
        total = super().log_prior(values)
        for position, prior in self._extra_priors.items():
            total += prior.logpdf(self.reported(values)[:, position])
        return total

    def improper(self) -> list[Any]:
        return [(self.hyperparameters[at].name, id(p)) for at, p in self._extra_priors.items()]

    def _is_lone_pair(self, at: int) -> bool:
        return sum(bool(set(pair) & set(self._pairs[at])) for pair in self._pairs) == 1

    def _correlation_root(self, values: Array) -> Array:
        k = len(self.effects)
        root = np.tile(np.eye(k, dtype=values.dtype), (len(values), 1, 1))
        # Each row has unit length. A partial correlation takes its share of what is left of that.
        for partial, (first, second) in zip(values[:, k:].T, self._pairs):
            root[:, second, first] = partial * root[:, second, second]
            root[:, second, second] *= np.sqrt(1 - partial**2)
        return root
