"""Slips between a textbook's parameters and scipy's, and how to undo each."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import stats

Mend = Callable[[Any], Any]
_MULTIVARIATE_NORMAL = type(stats.multivariate_normal())
_WITH_A_RATE = ("gamma", "invgamma", "expon", "erlang")


def family_of(distribution: Any) -> str:
    """Return scipy's name for a frozen distribution's family, or "" if it has none."""
    if isinstance(distribution, _MULTIVARIATE_NORMAL):
        return "multivariate_normal"
    return getattr(getattr(distribution, "dist", None), "name", "")


def arguments_of(distribution: Any) -> dict[str, Any]:
    """Return a continuous family's arguments, whether given by position or by name."""
    names = [*(distribution.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(names, distribution.args)) | distribution.kwds
    return {name: np.asarray(value, dtype=float) for name, value in given.items()}


def slips(distribution: Any) -> Iterator[tuple[str, Mend]]:
    """Yield each slip that this family invites, and the change that would undo it."""
    family = family_of(distribution)
    if family in _WITH_A_RATE:
        yield "A rate is given as a scale, or the reverse: invert scale=.", _power_of_scale(-1)
        misplaced = "scipy reads the argument after the shape as loc, which shifts the variable."
        yield f"{misplaced} Write it as scale=.", _scale_from_loc(1)
        yield f"{misplaced} It is a rate, so write scale=1 / rate.", _scale_from_loc(-1)
    elif family in ("norm", "t", "halfnorm", "lognorm"):
        name = "s" if family == "lognorm" else "scale"
        yield "A variance is given as an sd: take its square root.", _power_of_scale(0.5, name)
        yield "A precision is given as an sd: use precision ** -0.5.", _power_of_scale(-0.5, name)
    elif family == "multivariate_normal":
        yield "A precision is given as the covariance: invert it.", _covariance(np.linalg.inv)
        yield "An sd is given as a variance: square it.", _covariance(lambda cov: cov @ cov)


def _power_of_scale(power: float, name: str = "scale") -> Mend:
    def mend(distribution: Any) -> Any:
        given = arguments_of(distribution)
        return distribution.dist(**given | {name: given[name] ** power})

    return mend


def _scale_from_loc(power: float) -> Mend:
    def mend(distribution: Any) -> Any:
        given = arguments_of(distribution)
        return distribution.dist(**given | {"loc": 0, "scale": given["loc"] ** power})

    return mend


def _covariance(change: Mend) -> Mend:
    return lambda normal: stats.multivariate_normal(normal.mean, change(normal.cov))
