"""How often the four families' 95% intervals hold fixed, ordinary truths, under default priors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from validation.family_data import GROUP_SD, fitted, respond
from validation.outcome import Outcome, judged

# As in `coverage`: a case fails if it is shown to cover less than this.
_LEAST = 0.92
_FALSE_ALARM_RATE = 1e-4


class Design(NamedTuple):
    """Each row has a standard normal x, and `size` trials or that exposure.

    A slow design gets so many times `fewer` simulations.
    """

    family: str
    rows: int
    groups: int
    size: int
    truth: dict[str, float]
    fewer: int = 1


def _truth(intercept: float, sd: float | None = None, **shape: float) -> dict[str, float]:
    return {"Intercept": intercept, "x": 0.5, **shape} | ({GROUP_SD: sd} if sd else {})


DESIGNS = {
    "binomial, 40 rows": Design("binomial", 40, 0, 1, _truth(-0.5)),
    "binomial, 15 groups of 8": Design("binomial", 120, 15, 1, _truth(-0.5, 0.8), 2),
    "binomial, 5 groups, 5% events": Design("binomial", 20, 5, 10, _truth(-3, 0.5), 8),
    "poisson, 20 rows": Design("poisson", 20, 0, 1, _truth(0.5)),
    "poisson, 10 groups of 4": Design("poisson", 40, 10, 1, _truth(1, 0.5), 2),
    "poisson, 5 groups, rate 0.2": Design("poisson", 40, 5, 1, _truth(-1.6, 0.5), 16),
    "negative_binomial, 40 rows": Design(
        "negative_binomial", 40, 0, 1, _truth(1.5, overdispersion=0.6)
    ),
    "negative_binomial, 8 groups of 5": Design(
        "negative_binomial", 40, 8, 1, _truth(1.5, 0.5, overdispersion=0.6), 8
    ),
    "student_t, 30 rows": Design("student_t", 30, 0, 1, _truth(1, sigma=1, df=4), 4),
    "student_t, 8 groups of 5": Design("student_t", 40, 8, 1, _truth(1, 1, sigma=1, df=4), 16),
}


def run(simulations: int) -> Iterator[Outcome]:
    """Simulate the fastest designs so many times, and the others less often, or not at all."""
    tables = {}
    for number, (name, design) in enumerate(DESIGNS.items()):
        count = simulations // design.fewer
        found = [
            truth_quantiles(design, np.random.default_rng([8, number, at])) for at in range(count)
        ]
        tables[name] = pd.DataFrame(found)
        for row, values in tables[name].items():
            yield _assess(f"{name}: {row}", values.to_numpy())
    for row in "Intercept", "x", GROUP_SD:
        if columns := [table[row] for table in tables.values() if row in table]:
            yield _assess(f"all families: {row}", np.concatenate(columns))


def truth_quantiles(design: Design, rng: np.random.Generator) -> dict[str, float]:
    """Return where each truth lies in its posterior, or NaN if the fit is refused."""
    family, count, groups, size, truth, _ = design
    x, g = rng.normal(size=count), np.arange(count) % max(groups, 1)
    line = truth["Intercept"] + truth["x"] * x + rng.normal(0, truth.get(GROUP_SD, 0), count)[g]
    rows = pd.DataFrame(
        {"y": respond(family, line, size, truth, rng), "x": x, "g": g, "size": size}
    )
    fit = fitted(family, "y ~ x" + " + (1 | g)" * bool(groups), rows)
    if isinstance(fit, ValueError):
        return dict.fromkeys(truth, np.nan)
    return {row: fit.marginal(row).cdf(value) for row, value in truth.items()}


def _assess(name: str, quantiles: np.ndarray) -> Outcome:
    """A refusal counts as a miss."""
    count, hits = len(quantiles), int((np.abs(quantiles - 0.5) < 0.475).sum())
    share = hits / count
    detail = (
        f"95% covers {share:.1%} ± {np.sqrt(share * (1 - share) / count):.1%} of {count}; "
        f"{(quantiles <= 0.025).sum()} too high, {(quantiles >= 0.975).sum()} too low, "
        f"{np.isnan(quantiles).sum()} refused"
    )
    return judged(name, stats.binom.cdf(hits, count, _LEAST) > _FALSE_ALARM_RATE, detail)
