"""From any `Marginals` to a frozen scipy distribution."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from conjugate_lm.base import InputError
from conjugate_lm.distributions import scipy_classes
from conjugate_lm.distributions.marginals import Marginals
from conjugate_lm.distributions.scipy_classes import Frozen, Univariate
from conjugate_lm.distributions.views import as_student, single

_SHARED = (
    *("mean", "std", "var", "median", "interval", "support", "rvs"),
    *("cdf", "logcdf", "sf", "logsf", "ppf", "isf"),
)


def freeze(marginals: Marginals, of: str | None = None) -> Frozen:
    """Return a frozen scipy distribution: a plain t or norm, if that is what `marginals` is.

    If `of` names the quantity, it prints that name.
    """
    if (plain := as_student(marginals)) is None:
        return FrozenMarginals(marginals, of)
    made = scipy_classes.univariate(plain.df, plain.loc, plain.scale)
    made.of, made.source = of, plain if plain.joint else None
    return made


class FrozenMarginals(Univariate):
    """A frozen distribution that answers with the methods of the `Marginals` it holds.

    scipy derives the rest, such as `moment` and `entropy`, by integrating over `dist`.
    """

    args = ()

    def __init__(self, marginals: Marginals, of: str | None = None) -> None:
        self._marginals = self.source = marginals
        self.of = of
        for name in "mean", "std", "pdf", "logpdf", "cdf", "sf", "ppf", "isf":
            setattr(self, name, getattr(marginals, name))

    @cached_property
    def kwds(self) -> dict[str, Any]:
        # scipy's integrals expect a distribution near 0, of about unit width.
        lower, upper = self.interval(0.9)
        return {"loc": (lower + upper) / 2, "scale": np.where(upper > lower, upper - lower, 1.0)}

    @cached_property
    def dist(self) -> Any:
        is_one_row = np.shape(self.kwds["loc"]) == (1,)
        return _Standardised(FrozenMarginals(single(self._marginals)) if is_one_row else self)

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenMarginals, (self._marginals, self.of)

    def var(self) -> Any:
        return self.std() ** 2

    def median(self) -> Any:
        return self.ppf(0.5)

    def stats(self, moments: str = "mv") -> Any:
        if set(moments) - set("mv"):
            return super().stats(moments)
        found = [moment() for key, moment in (("m", self.mean), ("v", self.var)) if key in moments]
        return found[0] if len(found) == 1 else tuple(found)

    def support(self) -> tuple[Any, Any]:
        return self.ppf(0.0), self.isf(0.0)

    def logcdf(self, x: ArrayLike) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.cdf(x))

    def logsf(self, x: ArrayLike) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.sf(x))

    def interval(self, confidence: Any = None) -> tuple[Any, Any]:
        if confidence is None or np.any(np.abs(np.asarray(confidence) - 0.5) > 0.5):
            raise InputError(f"confidence is {confidence}. Give a number between 0 and 1.")
        return self._marginals.interval(confidence)


class FrozenCounts:
    """A frozen discrete distribution, with scipy's methods. The `Marginals`' pdf is its pmf."""

    def __init__(self, marginals: Marginals) -> None:
        frozen = FrozenMarginals(marginals)
        self.pmf, self.logpmf, self._marginals = frozen.pdf, frozen.logpdf, marginals
        for name in _SHARED:
            setattr(self, name, getattr(frozen, name))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenCounts, (self._marginals,)

    def __repr__(self) -> str:
        return "<frozen distribution of counts>"


class _Standardised(stats.rv_continuous):
    """The family of which a scalar `FrozenMarginals` is the member at its own loc and scale."""

    def __init__(self, member: FrozenMarginals) -> None:
        super().__init__(name="marginal")
        self._member = member

    def _placement(self) -> tuple[float, float]:
        loc, scale = self._member.kwds.values()
        if np.ndim(loc):
            raise InputError("This method takes one distribution at a time. Use rvs for many rows.")
        return loc, scale

    def _get_support(self) -> tuple[float, float]:
        loc, scale = self._placement()
        lower, upper = self._member.support()
        return (lower - loc) / scale, (upper - loc) / scale

    def _pdf(self, x: Any) -> Any:
        loc, scale = self._placement()
        return scale * self._member.pdf(loc + scale * x)

    def _cdf(self, x: Any) -> Any:
        loc, scale = self._placement()
        return self._member.cdf(loc + scale * x)

    def _ppf(self, q: Any) -> Any:
        loc, scale = self._placement()
        return (self._member.ppf(q) - loc) / scale
