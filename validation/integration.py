"""Is `fit.integration_error` honest? Random awkward models, against brute force."""

import itertools
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

import conjugate_lm as clm
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.model.solution import solution_of
from validation import awkward, brute_force
from validation.outcome import Outcome, judged

_SEED = 3
_ALLOWED = 3
_BATCH, _MOST_BATCHES = 6, 4
# Brute force has errors of its own. It has decided once it is this many of them from the limit.
_DECISIVE = 4
_GRID_NOISE = 3e-8


class Comparison(NamedTuple):
    """Distances from brute force, in sds: the largest, and the `least` that its noise allows."""

    stated: float
    true: float
    least: float
    figure: str


def run(models: int) -> Iterator[Outcome]:
    """Compare so many models, and name each whose true error is over three times its own."""
    found = []
    for number in range(models):
        rng = np.random.default_rng([_SEED, number])
        case = awkward.draw(rng)
        with warnings.catch_warnings(action="ignore"):
            try:
                fit = case.fit()
            except ValueError as error:
                yield Outcome(f"model {number}", "failed", f"{error} {case.description}")
                continue
            found.append(each := compare(fit, rng))
        if each.least > _ALLOWED * each.stated:
            detail = f"{each.figure} is off by {each.true:.1e}, stated {each.stated:.1e}"
            yield Outcome(f"model {number}", "failed", f"{detail}; {case.description}")
    table = pd.DataFrame(found)
    over, shown = (table[column] > _ALLOWED * table["stated"] for column in ("true", "least"))
    undecided = table["true"][over & ~shown]
    detail = (
        f"over {_ALLOWED} times in {shown.sum()} of {models}; {len(undecided)} more are within "
        f"brute force's noise, and off by at most {max(undecided, default=0):.1g}; the largest "
        f"error is {table['true'].max():.2g}; {(table['stated'] > 0.01).sum()} state over 0.01"
    )
    yield judged("true against stated error", not shown.any(), detail)


def compare(fit: clm.Fit, rng: np.random.Generator) -> Comparison:
    """Add replicates of brute force while its noise may be what puts a figure past the limit."""
    solution, summary = solution_of(fit), fit.summary()[["mean", "sd", "lower", "upper"]]
    assert isinstance(solution, IntegratedSolution)
    units, limit = _units(summary, solution), _ALLOWED * fit.integration_error
    replicates, errors = brute_force.errors(solution, summary.to_numpy(), rng), []
    sd, floor = summary["sd"].to_numpy(), _least_sds(summary)
    for _ in range(_MOST_BATCHES):
        with np.errstate(invalid="ignore"):
            for each in itertools.islice(replicates, _BATCH):
                each[:, 1] = np.hypot(sd, floor) - np.hypot(sd - each[:, 1], floor)
                errors.append(each / units)
        kept = np.where(np.isfinite(units), errors, 0.0)
        true, noise = np.abs(kept.mean(axis=0)), kept.std(axis=0, ddof=1) / np.sqrt(len(kept))
        least = np.nan_to_num(true - _DECISIVE * np.maximum(noise, _GRID_NOISE), nan=np.inf)
        if true.max() <= limit:
            break
    row, column = np.unravel_index((least if least.max() > limit else true).argmax(), least.shape)
    figure = f"{summary.columns[column]} of {summary.index[row]}"
    return Comparison(fit.integration_error, true.max(), least.max(), figure)


def _least_sds(summary: pd.DataFrame) -> np.ndarray:
    return 1e-3 * summary.index.str.startswith("cor(")


def _units(summary: pd.DataFrame, solution: IntegratedSolution) -> np.ndarray:
    """Return each figure's unit, as the manual defines it. It is infinite where none is judged."""
    sd = summary["sd"].where(np.isfinite(summary["sd"]), (summary["upper"] - summary["lower"]) / 4)
    units = pd.DataFrame(dict.fromkeys(summary.columns, np.hypot(sd, _least_sds(summary))))
    if solution.system.sigma_is_far:
        # The mass of its moments lies far from the posterior's, where brute force has no points.
        ends = summary.loc["sigma", ["lower", "upper"]]
        with np.errstate(all="ignore"):
            units.loc["sigma"] = [np.inf, np.inf, *(ends * np.ptp(np.log(ends.to_numpy())) / 4)]
    return units.where(np.isfinite(summary) & (units > 0), np.inf).to_numpy()
