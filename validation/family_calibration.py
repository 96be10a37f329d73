"""Simulation-based calibration of the four families under proper priors, with and without groups.

A refusal depends on the data alone, so the fits that are left must still be calibrated.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from conjugate_lm.model.solution import solution_of
from validation.calibration import assess
from validation.family_data import GROUP_SD, fitted, respond
from validation.outcome import Outcome, judged

# The family, whether it has groups, and how many times fewer simulations it gets.
DESIGNS = [
    ("binomial", False, 1),
    ("binomial", True, 2),
    ("poisson", False, 1),
    ("poisson", True, 2),
    ("negative_binomial", False, 1),
    ("negative_binomial", True, 5),
    ("student_t", False, 5),
    ("student_t", True, 10),
]
_GROUPS, _ROWS = 6, 24
_SHAPES = {
    "negative_binomial": {"overdispersion": stats.halfnorm(0, 0.7)},
    "student_t": {"sigma": stats.lognorm(0.5), "df": stats.gamma(2, loc=2, scale=3)},
}
_MOST_REFUSED = 0.02


def run(simulations: int) -> Iterator[Outcome]:
    """Simulate the fastest designs so many times, and the others less often."""
    tables, refused = {}, {}
    for number, (family, grouped, fewer) in enumerate(DESIGNS):
        name, count = family + " in groups" * grouped, simulations // fewer
        found = [
            truth_quantiles(family, grouped, np.random.default_rng([7, number, at]))
            for at in range(count)
        ]
        tables[name], refused[name] = pd.DataFrame(filter(None, found)), found.count(None)
    # Each quantity is also pooled over the designs, which sees a smaller fault that they share.
    tables["all families"] = pooled = pd.concat(tables.values())
    among = sum(table.shape[1] for table in tables.values())
    for name, table in tables.items():
        for quantity, values in table.items():
            yield assess(f"{name}: {quantity}", values.dropna().to_numpy(), among)
    count, total = sum(refused.values()), sum(refused.values()) + len(pooled)
    detail = "".join(f"; {name}: {own}" for name, own in refused.items() if own)
    yield judged("refusals", count <= _MOST_REFUSED * total, f"{count} of {total}{detail}")


def truth_quantiles(
    family: str, grouped: bool, rng: np.random.Generator
) -> dict[str, float] | None:
    """Return where each truth lies in its posterior, or None if the fit is refused."""
    prior = {"Intercept": stats.norm(0.5, 1), "x": stats.norm(0, 0.7), **_SHAPES.get(family, {})}
    if grouped:
        prior[GROUP_SD] = stats.halfnorm(0, 1)
    truth = {row: each.rvs(random_state=rng) for row, each in prior.items()}
    # With groups, df is given its true value, since learning it takes several times as long.
    df = truth.get("df") if grouped else None
    if df:
        del prior["df"]
    # The last row is kept back, to be predicted.
    g = np.r_[np.arange(_GROUPS), rng.integers(_GROUPS, size=_ROWS - _GROUPS), 0]
    x, size = rng.normal(0.5, 1, len(g)), rng.integers(1, 4, len(g))
    effects = rng.normal(0, truth.get(GROUP_SD, 0), _GROUPS)
    y = respond(family, truth["Intercept"] + truth["x"] * x + effects[g], size, truth, rng)
    rows = pd.DataFrame({"y": y, "x": x, "g": g, "size": size})

    fit = fitted(family, "y ~ x" + " + (1 | g)" * grouped, rows[:-1], prior, df)
    if isinstance(fit, ValueError):
        return None
    quantiles = {row: fit.marginal(row).cdf(truth[row]) for row in prior}
    if grouped:
        solution = solution_of(fit)
        quantiles["group effect"] = solution.effects(solution.model.grouping("g")).cdf(effects[0])[
            0
        ]
    new = fit.predictive(rows[-1:])
    # A count's quantile is uniform only once it is spread over the step of the cdf.
    step = 0 if family == "student_t" else new.pmf(y[-1])
    return quantiles | {"new y": (new.cdf(y[-1]) - rng.uniform() * step).item()}
