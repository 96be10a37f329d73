"""One factor of a claim: the distribution of one variable, perhaps given others."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
from scipy import stats

from conjugate_lm.base import Array, InputError, listing

Point = dict[str, Any]
_TAILS = (1e-9, 1e-5, 1e-2)
# A probability computed as 1 − p is known only to about this much.
_PROBABILITY_ROUNDING = 1e-15
_MOST_VALUES = 200
_MOST_ELEMENTS = 20
_MULTINOMIAL = type(stats.multinomial(1, [0.5, 0.5]))


class InvalidParametersError(InputError):
    """A claim that can be read, but is no distribution."""


class ClaimedFactor:
    """A frozen distribution, or a function of other variables that returns one."""

    def __init__(
        self, name: str, claim: Any, parents: list[str], shape: tuple[int, ...], is_discrete: bool
    ) -> None:
        self.name, self._claim, self.parents = name, claim, parents
        self.shape, self.is_discrete = shape, is_discrete
        self._last: tuple[list[bytes], Any] | None = None

    def mended(self, mend: Callable[[Any], Any]) -> "ClaimedFactor":
        """Return the factor whose distributions are `mend` of this one's."""

        def claim(**parents: Array) -> Any:
            return mend(self.distribution(parents))

        return ClaimedFactor(self.name, claim, self.parents, self.shape, self.is_discrete)

    def distribution(self, point: Point) -> Any:
        # Freezing is slow, and most points in a row share their parents.
        key = [np.asarray(point[parent]).tobytes() for parent in self.parents]
        if self._last is None or self._last[0] != key:
            self._last = key, self._readable(self._called(point))
        return self._last[1]

    def log_density(self, point: Point) -> Array:
        """Return the log density, and the least and the most that rounding lets it be."""
        distribution, value = self.distribution(point), point[self.name]
        try:
            logs = (distribution.logpmf if self.is_discrete else distribution.logpdf)(value)
        except ValueError:
            # scipy's multivariate families raise outside their support.
            return np.full(3, -np.inf)
        if not self.is_discrete:
            return np.full(3, np.sum(logs))
        chance = np.exp(logs)
        # A tiny one cannot have come from 1 − p, and keeps its digits until it underflows.
        is_exact = (chance > np.finfo(float).tiny) & (chance < _PROBABILITY_ROUNDING / 100)
        rounding = np.where(is_exact, 0, _PROBABILITY_ROUNDING)
        least, most = np.log(np.maximum(chance - rounding, 0)), np.log(chance + rounding)
        return np.array([np.sum(logs), np.sum(least), np.sum(most)])

    def sample(self, point: Point, rng: np.random.Generator) -> Array:
        distribution, shape = self.distribution(point), self.shape
        try:
            value = np.asarray(distribution.rvs(random_state=rng), dtype=float)
            if np.isnan(value).any():
                raise ValueError("Its draws are NaN.")
        except ValueError as error:
            message = f"The claim for {self.name!r} has invalid parameters. {error}"
            raise InvalidParametersError(message) from None
        if value.size == np.prod(shape) and (
            value.size == 1 or value.shape[-len(shape) :] == shape
        ):
            return self.as_value(value)
        if hasattr(distribution, "ppf") and value.shape == shape[len(shape) - value.ndim :]:
            return self.as_value(distribution.rvs(size=shape, random_state=rng))
        raise InputError(
            f"The claim for {self.name!r} has shape {value.shape}, but the variable has shape "
            f"{shape}. Give a distribution of that shape."
        )

    def as_value(self, value: Any) -> Array:
        """Give numbers the variable's shape and type. Whole numbers can serve as indices."""
        return np.resize(value, self.shape).astype(int if self.is_discrete else float)

    def outlying(self, point: Point, rng: np.random.Generator) -> Iterator[Array]:
        """Yield values far into the tails, and just outside the support."""
        distribution, value = self.distribution(point), point[self.name]
        if hasattr(distribution, "ppf"):
            yield from (
                end(tail) for tail in _TAILS for end in (distribution.ppf, distribution.isf)
            )
        if hasattr(distribution, "support"):
            for bound, outwards in zip(distribution.support(), (-1, 1)):
                if np.isfinite(bound).all():
                    yield bound + (outwards if self.is_discrete else 1e-3 * (bound - value))
        for reach in (0.9, 2, 4):
            yield value + reach * (value - self.sample(point, rng))

    def neighbours(self, point: Point, rng: np.random.Generator) -> Iterator[Array]:
        """Yield values of a discrete variable that draws may never reach."""
        distribution, value = self.distribution(point), point[self.name]
        if value.size == 1 and hasattr(distribution, "support"):
            low, high = np.ravel(distribution.support())
            if high - low < _MOST_VALUES:
                yield from np.arange(low, high + 1)
        for element in rng.permutation(value.size)[:_MOST_ELEMENTS]:
            for step in (-2, -1, 1, 2):
                yield value.ravel() + step * (np.arange(value.size) == element)

    def _called(self, point: Point) -> Any:
        if not _is_function(self._claim):
            return self._claim
        try:
            # Copies, so that a function that changes its arguments spoils nothing.
            return self._claim(**{name: np.array(point[name])[()] for name in self.parents})
        except np.linalg.LinAlgError:
            raise InputError(
                f"The claim for {self.name!r} has a matrix that is singular, or that scipy takes "
                "to be, as it does when scales differ widely. Give a covariance as "
                "stats.Covariance.from_cholesky(L); allow_singular=True drops directions."
            ) from None

    def _readable(self, claim: Any) -> Any:
        if isinstance(claim, _MULTINOMIAL) and claim.p.shape[:-1] == self.shape:
            claim = _Categorical(claim)
        method, kind, example = (
            ("logpmf", "discrete", "stats.poisson(3), stats.multinomial(1, p) for categories")
            if self.is_discrete
            else ("logpdf", "continuous", "stats.beta(8, 4)")
        )
        # rv_discrete(values=...) is complete as it stands, though it can be called.
        is_family = callable(claim) and not hasattr(claim, "pk")
        if is_family or not (hasattr(claim, method) and hasattr(claim, "rvs")):
            raise InputError(
                f"The claim for {self.name!r} is of type {type(claim).__name__}. Give a frozen "
                f"{kind} distribution, such as {example}, or a function of other variables that "
                "returns one."
            )
        return claim


class _Categorical:
    """``multinomial(1, p)`` read as the category's number, since scipy has no such family."""

    def __init__(self, multinomial: Any) -> None:
        if np.any(multinomial.n != 1):
            raise InputError("A category is one trial. Give stats.multinomial(1, p).")
        # scipy may take the last probability as 1 − the rest, which can round to just below 0.
        self._p = np.where(multinomial.p > -_PROBABILITY_ROUNDING, abs(multinomial.p), np.nan)

    def logpmf(self, value: Array) -> Array:
        return np.log((self._p * (value[..., None] == np.arange(self._p.shape[-1]))).sum(axis=-1))

    def rvs(self, random_state: np.random.Generator) -> np.ndarray:
        return random_state.multinomial(1, self._p).argmax(axis=-1)

    def support(self) -> tuple[int, int]:
        return 0, self._p.shape[-1] - 1


def density_of(pymc_model: Any) -> Any:
    """Return the log joint of a user's model. This imports PyMC."""
    from conjugate_lm.reference.any_model import Density, is_model

    if not is_model(pymc_model):
        raise InputError(f"pymc_model must be a pymc.Model, not {type(pymc_model).__name__}.")
    if not pymc_model.free_RVs:
        raise InputError("The model has no free variables. Leave its parameters unobserved.")
    return Density(pymc_model)


def read_factors(claimed: Mapping[str, Any], density: Any) -> dict[str, ClaimedFactor]:
    """Return a factor for each entry, in the order of the model's variables."""
    if not isinstance(claimed, Mapping) or not claimed:
        raise InputError("The claim must be a dict, such as {'theta': stats.beta(8, 4)}.")
    if unknown := [name for name in claimed if name not in density.shapes]:
        raise InputError(
            f"The claim names {listing(unknown)}, but the model's free variables are "
            f"{listing(density.shapes)}. Use those names."
        )
    factors = {}
    for name, shape in density.shapes.items():
        if name in claimed:
            parents = _parents(name, claimed[name], density.shapes)
            is_discrete = name in density.discrete
            factors[name] = ClaimedFactor(name, claimed[name], parents, shape, is_discrete)
    return factors


def _is_function(claim: Any) -> bool:
    return callable(claim) and not hasattr(claim, "rvs")


def _parents(name: str, claim: Any, variables: Collection[str]) -> list[str]:
    if not _is_function(claim):
        return []
    parameters = inspect.signature(claim).parameters
    others = [variable for variable in variables if variable != name]
    strangers = [n for n, p in parameters.items() if n not in others and p.default is p.empty]
    if strangers:
        raise InputError(
            f"The claim for {name!r} takes {listing(strangers)}. Name its arguments after the "
            f"model's other variables: {listing(others) or 'there are none'}."
        )
    return [parameter for parameter in parameters if parameter in others]
