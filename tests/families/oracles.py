"""Posteriors on dense grids, in plain scipy."""

import numpy as np
from scipy import special


def figures(values, log_mass):
    """Return the mean, sd and 95% interval of values at the nodes of a grid."""
    values, mass = np.broadcast_arrays(values, special.softmax(log_mass))
    distinct, at = np.unique(values, return_inverse=True)
    mass = np.bincount(at.ravel(), mass.ravel())
    mean = mass @ distinct
    ends = np.interp([0.025, 0.975], mass.cumsum() - mass / 2, distinct)
    return np.array([mean, np.sqrt(mass @ (distinct - mean) ** 2), *ends])


def of_frozen(frozen):
    return np.array([frozen.mean(), frozen.std(), *frozen.interval(0.95)])


def assert_within(found, wanted, moments=0.03, ends=0.06):
    """Compare a mean, an sd and any ends, in units of the wanted sd."""
    wanted = np.asarray(wanted, dtype=float)
    gaps = np.abs(np.asarray(found)[: len(wanted)] - wanted) / wanted[1]
    assert gaps[:2].max() <= moments, gaps
    assert gaps[2:].max(initial=0) <= ends, gaps


class Groups:
    """An intercept b, an sd and normal effects, with each level's linear predictor on a grid.

    `log_likelihood` has shape (levels, len(eta)), and `log_prior` is b's.
    """

    def __init__(self, b, log_sd, eta, log_likelihood, log_prior):
        self.b, self.sd, self.eta = b[:, None], np.exp(log_sd), eta
        z = (eta - b[:, None, None]) / self.sd[:, None]
        self.spread = np.exp(-(z**2) / 2) / self.sd[:, None]
        # Where the sd is below the grid's step, this makes the effects vanish as they should.
        self.spread /= np.maximum(self.spread.sum(axis=-1, keepdims=True), 1 / (eta[1] - eta[0]))
        self.likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
        self.integrals = self.spread @ self.likelihood.T + 1e-300
        half_cauchy = log_sd - np.log1p(self.sd**2)
        self.log_mass = np.log(self.integrals).sum(axis=-1) + log_prior[:, None] + half_cauchy

    def level(self, at):
        """Return the posterior masses of one level's linear predictor."""
        mass = special.softmax(self.log_mass) / self.integrals[..., at]
        return np.einsum("bs,bse->e", mass, self.spread) * self.likelihood[at]
