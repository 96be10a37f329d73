"""A posterior's draws, and what its summary needs."""

from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

from conjugate_lm.base.inputs import Array
from conjugate_lm.distributions.marginals import Marginals


class _Pair(NamedTuple):
    coef: Array
    sigma2: Array


class Draws(_Pair):
    """Joint draws of the parameters. They unpack as the pair (coef, sigma2).

    Attributes
    ----------
    coef : ndarray of shape (size, p)
    sigma2 : ndarray of shape (size,)
        The noise variance that each row of `coef` was drawn with.
    hyperparameters : dict of name to ndarray of shape (size,)
        Whatever else was drawn with them. A belief has none.
    """

    def __new__(
        cls, coef: Array, sigma2: Array, hyperparameters: dict[str, Array] | None = None
    ) -> Self:
        draws = super().__new__(cls, coef, sigma2)
        draws.hyperparameters = hyperparameters or {}
        return draws

    @cached_property
    def hyperparameters(self) -> dict[str, Array]:
        # A named tuple's `_make` goes round `__new__`.
        return {}

    def _replace(self, **changes: Any) -> Self:  # type: ignore[misc, override]
        coef, sigma2 = super()._replace(**changes)
        return type(self)(coef, sigma2, self.hyperparameters)


class Posterior(Protocol):
    """Whatever has a summary: a belief, or a solution."""

    def linear(self, A: Array) -> Marginals:
        """Return the distribution of each row of `A` times the coefficients."""

    def parameters(self) -> dict[str, Marginals]:
        """Return the scalar distribution of each other parameter. The last is "sigma"."""
