"""What every belief about the coefficients can do, whether or not the noise is known."""

import copy
import math
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas

from conjugate_lm.base import Array, InputError, Seed, inputs
from conjugate_lm.base.inputs import read_only
from conjugate_lm.beliefs.noise import Noise
from conjugate_lm.beliefs.state import BeliefState, Draws, relative_sd
from conjugate_lm.beliefs.stats import SufficientStats, totals_of
from conjugate_lm.distributions import Frozen, Marginals, freeze, scipy_classes
from conjugate_lm.linalg import Factor, append_rows, as_matrix, triangularise

MAX_JOINT_ROWS = 5000
_COPIED_VALUES = 1_000_000
# Entries beside a fading pivot shrink as its square, which must stay clear of underflow.
_FAINTEST = 1e-120

Kind = TypeVar("Kind", bound="Belief")


class Belief:
    """An immutable distribution with b | σ² ~ N(mu, σ² V); subclasses say what σ² is."""

    def __init__(self, _state: BeliefState) -> None:
        self._state = _state

    def _successor(self, factor: Factor, noise: Noise) -> Self:
        return with_state(type(self), BeliefState(factor, noise, None, self._state.names))

    @property
    def p(self) -> int:
        """Number of coefficients."""
        return self._state.p

    @property
    def is_proper(self) -> bool:
        """Whether the belief is a probability distribution."""
        return self._state.is_proper

    @property
    def mu(self) -> Array:
        """Centre of the coefficients, of shape (p,)."""
        state = self._state
        # An improper belief centred on zero, such as the g-prior, still has that centre.
        if not state.stated and (state.centre.any() or state.factor.shift.any()):
            state.gaussian.require_determined("mu")
        return read_only(state.centre)

    @property
    def V(self) -> Array:
        """Covariance of the coefficients given σ², divided by σ², of shape (p, p)."""
        if "V" in self._state.stated:
            return self._stated_matrix("V")
        self._state.gaussian.require_determined("V")
        white = self._state.gaussian.whiten(np.eye(self.p))
        return read_only(white.T @ white)

    @property
    def precision(self) -> Array:
        """Inverse of `V`, of shape (p, p). It is singular where the belief is flat."""
        if "precision" in self._state.stated:
            return self._stated_matrix("precision")
        root = self._state.gaussian.root
        return read_only(root.T @ root)

    def _stated_matrix(self, name: str) -> Array:
        values = self._state.stated[name]
        return read_only(values if values.ndim == 2 else np.diag(values))

    def update(
        self,
        X: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Return the belief after seeing some rows.

        Parameters
        ----------
        X : array_like of shape (n, p)
            The design matrix as given: no column is added.
        y : array_like of shape (n,)
            Response.
        weights : array_like of shape (n,), optional
            Precisions: row i has noise variance σ² / weights[i].
        counts : array_like of shape (n,), optional
            How many times each row was seen.

        Returns
        -------
        posterior : same type as this belief
        """
        if weights is None and counts is None and not inputs.is_dask(X):
            X = inputs.design(X, self.p)
            if len(X) == 1:
                row = np.empty(X.size + 1)
                row[:-1], row[-1] = X, inputs.response(y, 1).item()
                # The general route below says which value is not finite.
                if math.isfinite(blas.dasum(row)):
                    state = self._state
                    return self._successor(
                        state.factor.with_row(row), state.base_noise.with_rows(1)
                    )
        return self.absorb(self._summarise(X, y, weights, counts))

    def absorb(self, stats: SufficientStats) -> Self:
        """Return the belief after seeing the rows that `stats` summarises.

        Parameters
        ----------
        stats : SufficientStats
            With one column for each coefficient.

        Returns
        -------
        posterior : same type as this belief
        """
        if not isinstance(stats, SufficientStats):
            raise InputError(
                f"stats must be a SufficientStats, not {type(stats).__name__}. "
                "For arrays, call update(X, y)."
            )
        inputs.require_columns("stats", stats.p, self.p)
        if not stats.n:
            return self
        factor = self._state.factor.merge(totals_of(stats).factor)
        return self._successor(factor, self._state.base_noise.with_rows(stats.n))

    def log_evidence(
        self,
        X: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> float:
        """Return log p(y | X) under this belief, with every constant.

        Parameters
        ----------
        X, y, weights, counts
            As in `update`.

        Returns
        -------
        float
        """
        self._state.proper_noise("log_evidence")
        return self._state.log_marginal(totals_of(self._summarise(X, y, weights, counts)))

    def _summarise(
        self, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None, counts: ArrayLike | None
    ) -> SufficientStats:
        X = X if inputs.is_dask(X) else inputs.design(X, self.p)
        return SufficientStats.from_data(X, y, weights, counts)

    def discount(self, factor: float) -> Self:
        """Forget part of what is known, so that later rows count for more.

        Parameters
        ----------
        factor : float
            In (0, 1]. It multiplies the precision and, if σ² is unknown, `alpha` and `beta`.

        Returns
        -------
        belief : same type as this belief
            With the same `mu`.
        """
        factor = inputs.number("factor", inputs.positive("factor", factor), 0, 1)
        state = self._state
        state.proper_noise("discount")
        matrix = state.factor.matrix * math.sqrt(factor)
        faded = np.flatnonzero(np.abs(matrix.diagonal()[:-1]) < _FAINTEST)
        if len(faded):
            raise InputError(
                f"discount would take the precision of the coefficients at {inputs.listing(faded)} "
                "below what float64 can hold, because no recent row informs them. Drop those "
                "columns, use a factor nearer 1, or now and then add a row that restates the prior."
            )
        return self._successor(
            Factor(matrix, state.factor.shift), state.base_noise.discounted(factor)
        )

    @property
    def coef(self) -> Frozen:
        """The p coefficients: a frozen `multivariate_t`, or normal if σ is known."""
        noise = self._state.proper_noise("coef")
        return self._coef(noise.df, noise.scale)

    def coef_given(self, sigma2: float) -> Frozen:
        """Return the distribution of the coefficients at one noise variance.

        Parameters
        ----------
        sigma2 : float
            The noise variance.

        Returns
        -------
        frozen multivariate_normal of dimension p
        """
        self._state.gaussian.require_determined("coef_given")
        return self._coef(math.inf, math.sqrt(inputs.positive("sigma2", sigma2)))

    def _coef(self, df: float, scale: float) -> Frozen:
        root = triangularise(self._state.gaussian.whiten(np.eye(self.p)))
        return scipy_classes.multivariate(df, self.mu.copy(), scale * root)

    def linear(self, A: ArrayLike) -> Frozen:
        """Return the distribution of each row of `A` times the coefficients.

        Parameters
        ----------
        A : array_like of shape (m, p)

        Returns
        -------
        frozen t (norm if σ is known) with parameters of shape (m,)
        """
        return freeze(self._state.linear(self._copied(A, "A")))

    def predictive(self, X: ArrayLike, weights: ArrayLike | None = None) -> Frozen:
        """Return the distribution of each new observation.

        Its ``rvs`` draws whole data sets. For their joint density, use `joint_predictive`.

        Parameters
        ----------
        X : array_like of shape (m, p)
        weights : array_like of shape (m,), optional
            Precisions of the new observations.

        Returns
        -------
        frozen t (norm if σ is known) with parameters of shape (m,)
        """
        return freeze(self._state.predictive(self._copied(X, "X"), weights))

    def _copied(self, X: ArrayLike, name: str) -> Any:
        """Return the rows that draws will read: a copy, unless that would be large."""
        matrix = as_matrix(X, self.p, name)
        return copy.copy(matrix) if math.prod(matrix.shape) <= _COPIED_VALUES else matrix

    def joint_predictive(self, X: ArrayLike, weights: ArrayLike | None = None) -> Frozen:
        """Return the joint distribution of up to 5,000 new observations.

        Parameters
        ----------
        X : array_like of shape (m, p)
        weights : array_like of shape (m,), optional
            Precisions of the new observations.

        Returns
        -------
        frozen multivariate_t (multivariate_normal if σ is known) of dimension m
        """
        noise = self._state.proper_noise("joint_predictive")
        X = inputs.design(X, self.p)
        require_joint_size(len(X))
        inputs.require_finite("X", X)
        root = append_rows(np.diag(relative_sd(weights, len(X))), self._state.gaussian.whiten(X))
        return scipy_classes.multivariate(
            noise.df, self._state.gaussian.locate(X), noise.scale * root
        )

    def covariance(self) -> Array:
        """Return the covariance of the coefficients, averaged over σ².

        Returns
        -------
        ndarray of shape (p, p)
            Infinite where it diverges.
        """
        return self._state.covariance()

    def parameters(self) -> dict[str, Marginals]:
        """Return the distributions of the parameters other than the coefficients.

        Returns
        -------
        dict
            With the one key "sigma": a frozen distribution, which is a point if σ is known.
        """
        return {name: freeze(each) for name, each in self._state.parameters().items()}

    def sample(self, size: int, rng: Seed = None) -> Draws:
        """Draw the coefficients and the noise variance together.

        Parameters
        ----------
        size : int
            Number of draws.
        rng : int or numpy.random.Generator, optional
            Source of randomness.

        Returns
        -------
        Draws
            With ``coef`` of shape (size, p) and ``sigma2`` of shape (size,).
        """
        return self._state.sample(size, rng)

    def _describe(self, noise: str) -> str:
        if not self.is_proper:
            return f"{type(self).__name__}(p={self.p}, {noise}, improper)"
        mu = np.array2string(self.mu, precision=4, threshold=8, separator=", ")
        return f"{type(self).__name__}(mu={mu}, {noise})"


def state_of(belief: Belief) -> BeliefState:
    """Return what a belief is made of: the one way in from other modules."""
    return belief._state  # noqa: SLF001


def with_state(kind: type[Kind], state: BeliefState) -> Kind:
    """Return a belief of this class that is made of `state`."""
    belief = kind.__new__(kind)
    Belief.__init__(belief, state)
    return belief


def named(belief: Belief, names: list[str]) -> Belief:
    """Return a belief with these names. If it has them already, it takes their order."""
    state = state_of(belief)
    return belief if state.names == tuple(names) else with_state(type(belief), state.named(names))


def require_joint_size(rows: int) -> None:
    """Raise unless a joint distribution over this many rows fits in memory."""
    if not 0 < rows <= MAX_JOINT_ROWS:
        raise InputError(
            f"A joint predictive holds a rows × rows matrix and takes 1 to {MAX_JOINT_ROWS:,} "
            f"rows, but X has {rows:,}. Use the belief's predictive(X) for each row's "
            "distribution, and its rvs() for joint draws."
        )
