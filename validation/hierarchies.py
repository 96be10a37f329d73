"""Models with hyperparameters against PyMC: a case for each part, and some that combine them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import conjugate_lm as clm
from validation.grid import cross_checked
from validation.outcome import Outcome


def _panel() -> pd.DataFrame:
    """Return 60 rows in unbalanced groups, with gaps in time, in no order, and noise that fans."""
    rng, n = np.random.default_rng(3), 60
    g, h = rng.choice(8, n, p=np.arange(2, 10) / 44), rng.integers(5, size=n)
    x, v, se = rng.normal(1, 1, n), rng.normal(50, 20, n), rng.uniform(0.5, 2, n)
    line = 3 + x + np.sin(v / 10) + rng.normal(0, 1.5, 8)[g] + rng.normal(0, 0.7, 8)[g] * x
    y = line + rng.normal(size=5)[h] + np.exp(0.3 * x) * rng.normal(size=n)
    columns = {"y": y, "x": x, "v": v, "g": g, "h": h, "half": rng.integers(2, size=n)}
    return pd.DataFrame(columns | {"se": se, "w": se**-2, "t": rng.permutation(80)[:n]})


PANEL = _panel()
_YEARS = PANEL.assign(year=2000 + 3 * PANEL["x"], f=np.array(list("abcab"))[PANEL["h"]])
_UNEQUAL = clm.errors.unequal("x")
_NORMAL = {"Intercept": (0, 9), "x": (1, 2)}
_STATED = {
    "x": stats.norm(0, 0.5),
    "sigma": stats.halfcauchy(0, 2.5),
    "sd(Intercept | g)": stats.halfnorm(0, 1),
}


def _fit(formula: str, data: pd.DataFrame = PANEL, **options: Any) -> Callable[[], clm.Fit]:
    return functools.partial(clm.lm, formula, data, **options)


def _updated(formula: str, **options: Any) -> Callable[[], clm.Fit]:
    return lambda: clm.lm(formula, PANEL[:25], **options).update(PANEL[25:])


PARTS = {
    "random intercepts, 3 groups": _fit("y ~ x + (1 | h)", PANEL[PANEL["h"] < 3]),
    "se=": _fit("y ~ 1 + (1 | t)", PANEL[:12], se="se"),
    "correlated slopes": _fit("y ~ x + (1 + x | g)"),
    "nested": _fit("y ~ x + (1 | g/half)"),
    "crossed": _fit("y ~ x + (1 | g) + (1 | h)", weights="w"),
    "unequal": _fit("y ~ x", errors=_UNEQUAL),
    "ar1": _fit("y ~ x", errors=clm.errors.ar1("t", by="half")),
    "dict priors": _fit("y ~ x + (1 | g)", prior=_STATED),
    "ridge": _fit("y ~ x * v + C(h)", prior=clm.priors.ridge(), weights="w"),
    "s(x)": _fit("y ~ x + s(v, k=8)"),
}
COMBINED = {
    "three correlated effects": _fit("y ~ x + (1 + x + half | g)"),
    "independent slopes, g-prior": _fit("y ~ x + (x || g)", prior=clm.priors.g(5)),
    "proper normal prior": _fit("y ~ x + (1 | g)", prior=clm.priors.normal(_NORMAL, (2, 4))),
    "groups, ar1, unequal and weights": _fit(
        "y ~ x + (1 | g)", errors=[clm.errors.ar1("t", "g"), _UNEQUAL], weights="w"
    ),
    "nested, crossed and dict priors": _fit("y ~ x + (1 | g/half) + (1 | h)", prior=_STATED),
    "ridge, s(x) and se=": _fit("y ~ x + s(v)", prior=clm.priors.ridge(), se="se"),
    "bounded priors": _fit(
        "y ~ x",
        errors=clm.errors.ar1("t"),
        prior={"ar1": stats.uniform(0, 0.9), "sigma2": stats.loguniform(0.1, 50)},
    ),
    "ridge with p > n": _fit(
        "y ~ x * v * C(g)", PANEL[:14].assign(g=[0, 1, 2, 3] * 3 + [0, 1]), prior=clm.priors.ridge()
    ),
    "updated: slopes and s(x)": _updated("y ~ s(v) + (0 + center(x) | g)", weights="w"),
    "updated: ridge": _updated("y ~ x * v", prior=clm.priors.ridge()),
}
# Each default prior, where the way that the data is written could reach it.
DEFAULTS = {
    "slopes on years": _fit("y ~ year + (1 + year | g)", _YEARS, weights="w"),
    "slopes on years, dict prior": _fit(
        "y ~ year + (1 + year | g)", _YEARS, prior={"sd(year | g)": stats.halfnorm(0, 1)}
    ),
    "a factor's effects": _fit("y ~ f + (1 + f | g)", _YEARS),
    "a square's effects": _fit("y ~ x + (1 + I(x**2) + x | g)"),
    "an interaction's effects": _fit("y ~ x + (1 + x + x:C(half) | g)"),
    "unequal over years": _fit("y ~ year + (1 | g)", _YEARS, errors=clm.errors.unequal("year")),
    "unequal and se=": _fit("y ~ x + (1 | g)", errors=_UNEQUAL, se="se"),
    "unequal, sigma= and a normal prior": _fit(
        "y ~ x + (1 | g)", errors=_UNEQUAL, sigma=1.5, prior=clm.priors.normal(_NORMAL)
    ),
    "unequal and a normal prior": _fit(
        "y ~ x + (1 | g)", errors=_UNEQUAL, prior=clm.priors.normal(_NORMAL, (2, 4))
    ),
    "unequal and dict priors": _fit("y ~ x + (1 | g) + (1 | h)", errors=_UNEQUAL, prior=_STATED),
    "g-prior, crossed and s(x)": _fit(
        "y ~ x + s(v, k=6) + (1 | g) + (1 | h)", prior=clm.priors.g(), weights="w"
    ),
    "g-prior, groups, unequal and fractional gaps": _fit(
        "y ~ x + half + (1 | g)",
        errors=[clm.errors.ar1("t", "half", step=1.5), _UNEQUAL],
        prior=clm.priors.g(5, noise=(2, 4)),
    ),
}
CASES = PARTS | COMBINED | DEFAULTS
# Each takes half a minute to compile, so these few hold every part between them.
_SAMPLED = [
    "random intercepts, 3 groups",
    "slopes on years",
    "a factor's effects",
    "unequal over years",
    "g-prior, groups, unequal and fractional gaps",
    "groups, ar1, unequal and weights",
    "nested, crossed and dict priors",
    "ridge, s(x) and se=",
]


def run(draws: int | None) -> Iterator[Outcome]:
    """Check every case by the identity, and some by MCMC too, unless `draws` is None."""
    for seed, (name, fit) in enumerate(CASES.items()):
        own = draws if name in _SAMPLED else None
        yield cross_checked(name, {"subject": fit()}, own, np.random.default_rng(seed))
