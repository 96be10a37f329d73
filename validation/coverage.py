"""How often 95% intervals hold fixed, ordinary truths, under the default priors.

Calibration draws its truths from the prior, so it cannot see a prior that suits no real data.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import stats

import conjugate_lm as clm
from validation.outcome import Outcome, judged

# At a fixed truth, no interval of this kind covers exactly 95%. A case fails if it is shown to
# cover less than this.
_LEAST = 0.92
_FALSE_ALARM_RATE = 1e-4

# A fit to simulated data, and the true values of some rows of its summary.
_Trial = tuple[clm.Fit, dict[str, float]]


def run(simulations: int) -> Iterator[Outcome]:
    """Simulate each meta-analysis so many times, and each panel, which is slower, half as often."""
    designs: dict[str, tuple[Callable[[np.random.Generator], _Trial], int]] = {}
    for name, se in {
        "8 studies, se 0.01 to 1": np.geomspace(0.01, 1, 8),
        "20 studies, se 0.01 to 1": np.geomspace(0.01, 1, 20),
        "7 studies with se 0.2, one with 0.002": np.array([0.2] * 7 + [0.002]),
    }.items():
        designs[name] = functools.partial(_meta_analysis, se), simulations
    for firms, years in (8, 6), (25, 10):
        name = f"{firms} firms, {years} years from 2001"
        designs[name] = functools.partial(_panel, firms, years), simulations // 2
    for seed, (name, (trial, count)) in enumerate(designs.items()):
        rng = np.random.default_rng(seed)
        for row, hits in pd.DataFrame([_covered(*trial(rng)) for _ in range(count)]).items():
            yield _assess(f"{name}: {row}", int(hits.sum()), count)


def _meta_analysis(se: np.ndarray, rng: np.random.Generator) -> _Trial:
    effect, sd = 0.3, 0.2
    studies = {"y": rng.normal(effect, np.hypot(sd, se)), "se": se, "study": np.arange(len(se))}
    fit = clm.lm("y ~ 1 + (1 | study)", studies, se="se")
    return fit, {"Intercept": effect, "sd(Intercept | study)": sd}


def _panel(firms: int, years: int, rng: np.random.Generator) -> _Trial:
    """Firms differ in their trends, and independently in where they stand in the first year."""
    slope, sd, sigma = 0.5, 0.3, 1.0
    firm, since = np.divmod(np.arange(firms * years), years)
    starts, slopes = rng.normal(10, 2, firms), rng.normal(slope, sd, firms)
    y = rng.normal(starts[firm] + slopes[firm] * since, sigma)
    fit = clm.lm("y ~ year + (1 + year | firm)", {"y": y, "year": 2001 + since, "firm": firm})
    return fit, {"year": slope, "sd(year | firm)": sd, "sigma": sigma}


def _covered(fit: clm.Fit, truths: dict[str, float]) -> dict[str, bool]:
    return {row: abs(fit.marginal(row).cdf(truth) - 0.5) < 0.475 for row, truth in truths.items()}


def _assess(name: str, hits: int, count: int) -> Outcome:
    share = hits / count
    detail = f"95% covers {share:.1%} ± {np.sqrt(share * (1 - share) / count):.1%} of {count}"
    return judged(name, stats.binom.cdf(hits, count, _LEAST) > _FALSE_ALARM_RATE, detail)
