"""A regression and its prior, as plain arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class CoefPrior(NamedTuple):
    """Each entry of ``root @ (coef - mean)`` is N(0, σ²). Other directions are flat."""

    mean: Array
    root: Array
    proper: bool

    @classmethod
    def flat(cls, p: int) -> "CoefPrior":
        return cls(np.zeros(p), np.zeros((0, p)), False)

    @classmethod
    def from_covariance(cls, mean: Array, V: Array) -> "CoefPrior":
        return cls(mean, np.linalg.inv(np.linalg.cholesky(V)), True)

    @classmethod
    def from_precision(cls, mean: Array, precision: Array) -> "CoefPrior":
        scale = np.sqrt(precision.diagonal())
        unit = np.where(scale > 0, scale, 1.0)
        values, vectors = np.linalg.eigh(precision / np.outer(unit, unit))
        held = values > 2 * len(mean) * np.finfo(float).eps * values[-1]
        return cls(mean, (vectors[:, held] * np.sqrt(values[held])).T * scale, bool(held.all()))

    @classmethod
    def independent(cls, mean: Array, sd: Array, sigma: float) -> "CoefPrior":
        """Normals with these sds at noise sd `sigma`; an infinite sd is flat."""
        held = np.isfinite(sd)
        return cls(mean, np.diag(sigma / sd)[held], bool(held.all()))

    @classmethod
    def zellner(cls, X: Array, weights: Array, g: float) -> "CoefPrior":
        """The g-prior on all columns of `X` but its first, the intercept."""
        centred = X[:, 1:] - np.average(X[:, 1:], axis=0, weights=weights)
        root = np.linalg.qr(centred * np.sqrt(weights / g)[:, None], mode="r")
        return cls(np.zeros(X.shape[1]), np.insert(root, 0, 0.0, axis=1), False)


class NoisePrior(NamedTuple):
    """σ² has density proportional to (σ²)^-(shape + 1) exp(-scale / σ²)."""

    shape: float
    scale: float

    @property
    def proper(self) -> bool:
        return self.shape > 0 and self.scale > 0


class Coordinates(NamedTuple):
    """A place and a size to measure the parameters from: coef = centre + σ · basis @ z."""

    centre: Array
    basis: Array
    sigma2: float


@dataclass(frozen=True)
class Problem:
    """y ~ N(X @ coef, σ² / weights). `noise` is a prior for σ², or σ itself when it is known."""

    X: Array
    y: Array
    weights: Array
    coef: CoefPrior
    noise: NoisePrior | float

    @property
    def proper(self) -> bool:
        return self.coef.proper and (not isinstance(self.noise, NoisePrior) or self.noise.proper)

    def coordinates(self) -> Coordinates:
        """Precondition with a QR decomposition, so that NUTS copes with unscaled columns.

        This is only a change of variables: any other choice gives the same posterior, more slowly.
        """
        root_weights = np.sqrt(self.weights)
        rows = np.vstack([self.X * root_weights[:, None], self.coef.root])
        targets = np.concatenate([self.y * root_weights, self.coef.root @ self.coef.mean])
        q, r = np.linalg.qr(rows)
        centre = np.linalg.solve(r, q.T @ targets)
        if isinstance(self.noise, NoisePrior):
            squares = ((targets - rows @ centre) ** 2).sum() + self.noise.scale
            size = squares / (len(rows) + max(self.noise.shape, 0))
        else:
            size = self.noise**2
        return Coordinates(centre, np.linalg.inv(r), size)
