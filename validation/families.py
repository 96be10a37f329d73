"""Binary, count and heavy-tailed outcomes against PyMC: ordinary cases, and hard ones."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import conjugate_lm as clm
from conjugate_lm.model.solution import Unsolved
from validation.grid import cross_checked
from validation.outcome import Outcome


def _panel() -> pd.DataFrame:
    """Return 120 rows in unbalanced groups, with a response of each kind."""
    rng, n = np.random.default_rng(5), 120
    g, h = rng.choice(10, n, p=np.arange(3, 13) / 75), rng.integers(6, size=n)
    x, v, t = rng.normal(1, 1, n), rng.normal(50, 20, n), rng.uniform(0.5, 4, n)
    eta = 0.5 * x - 0.5 + 0.7 * np.sin(v / 12) + rng.normal(0, 0.4, 6)[h]
    eta += rng.normal(0, 0.7, 10)[g] + rng.normal(0, 0.3, 10)[g] * x
    trials, w = rng.integers(1, 12, n), rng.uniform(0.5, 2, n)
    responses = {
        "yes": rng.binomial(1, special.expit(eta)),
        "events": rng.binomial(trials, special.expit(eta)),
        "count": rng.poisson(t * np.exp(eta)),
        "clumped": rng.poisson(t * np.exp(eta) * rng.gamma(2, 0.5, n)),
        "y": 3 * eta + rng.standard_t(3, n) / np.sqrt(w),
    }
    columns = {"x": x, "v": v, "g": g, "h": h, "half": rng.integers(2, size=n), "trials": trials}
    return pd.DataFrame(responses | columns | {"t": t, "o": np.log(t), "w": w, "se": w**-0.5})


def _hard_data() -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(6)
    x, g = rng.normal(size=2000), np.repeat(np.arange(60), [2, 3] * 30)
    odds = np.exp(0.8 * x)
    rare = np.isin(np.arange(2000), rng.choice(2000, 5, replace=False, p=odds / odds.sum()))
    level = np.repeat(list("abc"), [100, 60, 10])
    paired = special.expit(x[:150] + rng.normal(0, 3, 60)[g])
    large = 3e6 * np.exp(0.3 * x[:40])
    outliers = np.repeat([0, 15, -25], [40, 6, 4])
    responses = {
        "rare": rare.astype(int),
        "empty": rng.binomial(1, np.repeat([0.05, 0.2, 0], [100, 60, 10])),
        "pairs": rng.binomial(1, paired),
        "millions": rng.poisson(large),
        "clumped millions": rng.poisson(large * rng.gamma(100, 0.01, 40)),
        "zeros": rng.poisson(0.2 * np.exp(0.5 * x[:150]) * rng.gamma(0.25, 4, 150)),
        "outliers": 1 + 2 * x[:50] + rng.normal(size=50) + outliers,
    }
    data = {name: pd.DataFrame({"y": y, "x": x[: len(y)]}) for name, y in responses.items()}
    data["empty"]["level"], data["pairs"]["g"], data["zeros"]["g"] = level, g, np.arange(150) % 10
    return data | {"separated": pd.DataFrame({"y": np.repeat([0, 1], 5), "x": np.arange(1, 11)})}


PANEL, _HARD = _panel(), _hard_data()
_STACKLOSS = clm.datasets.load("stackloss")
_STATED = {"x": stats.norm(0, 0.5), "sd(Intercept | g)": stats.halfnorm(0, 1)}
_NEGATIVE = "negative_binomial"


def _glm(formula: str, family: str, data: Any = PANEL, **options: Any) -> Callable[[], clm.Fit]:
    return functools.partial(clm.glm, formula, data, family, **options)


def _t(formula: str, df: float | None, data: Any = PANEL, **options: Any) -> Callable[[], clm.Fit]:
    return functools.partial(clm.lm, formula, data, errors=clm.errors.student_t(df), **options)


ORDINARY = {
    "binomial": _glm("yes ~ x + v", "binomial"),
    "binomial, correlated slopes": _glm("events ~ x + (1 + x | g)", "binomial", trials="trials"),
    "binomial, crossed": _glm("yes ~ x + (1 | g) + (1 | h)", "binomial"),
    "binomial, ridge and an offset": _glm(
        "yes ~ x * v + C(h)", "binomial", prior=clm.priors.ridge(), offset="o"
    ),
    "binomial, g-prior and s(x)": _glm(
        "events ~ x + s(v, k=6)", "binomial", prior=clm.priors.g(), trials="trials", offset="o"
    ),
    "Poisson, s(x)": _glm("count ~ x + s(v, k=8)", "poisson", exposure="t"),
    "Poisson, nested": _glm("count ~ x + (1 | g/half)", "poisson", exposure="t"),
    "Poisson, g-prior and independent slopes": _glm(
        "count ~ x + (1 + x || g)", "poisson", prior=clm.priors.g(20), offset="o"
    ),
    "Poisson, normal prior": _glm(
        "count ~ x + v", "poisson", prior=clm.priors.normal({"x": (0, 0.1)}), exposure="t"
    ),
    "negative binomial": _glm("clumped ~ x + C(half)", _NEGATIVE, exposure="t"),
    "negative binomial, g-prior": _glm(
        "clumped ~ x + v", _NEGATIVE, prior=clm.priors.g(), exposure="t"
    ),
    "negative binomial, groups and dict priors": _glm(
        "clumped ~ x + v + (1 | g)",
        _NEGATIVE,
        prior=_STATED | {"overdispersion": stats.expon(0, 0.5)},
        exposure="t",
    ),
    "Student-t": _t("stack_loss ~ air_flow + water_temp + acid_conc", 4, _STACKLOSS),
    "Student-t, learnt df, groups and weights": _t("y ~ x + (1 | g)", None, weights="w"),
    "Student-t, g-prior": _t("y ~ x + v", 3, prior=clm.priors.g(5, noise=(2, 4)), weights="w"),
    "Student-t, ridge, s(x) and se=": _t("y ~ x + s(v, k=6)", 4, prior=clm.priors.ridge(), se="se"),
    "Student-t, dict priors": _t(
        "y ~ x + (1 | g)",
        None,
        prior=_STATED | {"df": stats.uniform(2, 20), "sigma": stats.halfcauchy(0, 2.5)},
    ),
}
HARD = {
    "separation": _glm("y ~ x", "binomial", _HARD["separated"]),
    "5 events in 2,000": _glm("y ~ x", "binomial", _HARD["rare"]),
    "a level with no events": _glm("y ~ level + x", "binomial", _HARD["empty"]),
    "binary rows in twos and threes, large sd": _glm("y ~ x + (1 | g)", "binomial", _HARD["pairs"]),
    "counts in the millions": _glm("y ~ x", "poisson", _HARD["millions"]),
    "overdispersed counts in the millions": _glm("y ~ x", _NEGATIVE, _HARD["clumped millions"]),
    "no overdispersion": _glm("y ~ x", _NEGATIVE, _HARD["millions"]),
    "mostly zeros": _glm("y ~ x", _NEGATIVE, _HARD["zeros"]),
    "mostly zeros, in groups": _glm("y ~ x + (1 | g)", "poisson", _HARD["zeros"]),
    "two clusters of outliers": _t("y ~ x", None, _HARD["outliers"]),
}
CASES = ORDINARY | HARD


def run(draws: int | None) -> Iterator[Outcome]:
    """Check each case's joint density, and its posterior by MCMC too, unless `draws` is None."""
    for seed, (name, fit) in enumerate(CASES.items()):
        try:
            subject = fit()
        except Unsolved as refusal:
            yield Outcome(name, "failed", str(refusal))
        else:
            yield cross_checked(name, {"subject": subject}, draws, np.random.default_rng(seed))
