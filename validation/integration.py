"""Is `fit.integration_error` honest? Random awkward models, against brute force."""

import itertools
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

import conjugate_lm as clm
from conjugate_lm.fitting.fitted import solution_of
from conjugate_lm.models.integrated.solution import IntegratedSolution
from validation import awkward, brute_force
from validation.outcome import Outcome, judged

_SEED = 2
_ALLOWED = 3
_BATCH, _MOST_BATCHES = 8, 8
# Brute force has errors of its own. It has decided once it is this many of them from the limit.
_DECISIVE = 4


class Comparison(NamedTuple):
    """The `figure` furthest from brute force, with that distance and its standard error, in sds."""

    stated: float
    true: float
    noise: float
    figure: str


def run(models: int) -> Iterator[Outcome]:
    """Compare so many models, and report each whose true error may be over three times its own."""
    found = []
    for number in range(models):
        rng = np.random.default_rng([_SEED, number])
        case = awkward.draw(rng)
        with warnings.catch_warnings(action="ignore"):
            found.append(each := compare(case.fit(), rng))
        if each.true > _ALLOWED * each.stated:
            detail = f"{each.figure} is off by {each.true:.1e} ± {each.noise:.0e}"
            detail += f", stated {each.stated:.1e}; {case.description}"
            shown = each.true - _DECISIVE * each.noise > _ALLOWED * each.stated
            yield Outcome(f"model {number}", "failed" if shown else "inconclusive", detail)
    table = pd.DataFrame(found)
    ratio = table["true"] / table["stated"]
    detail = (
        f"over {_ALLOWED} times in {(ratio > _ALLOWED).sum()} of {models}; median ratio "
        f"{ratio.median():.2f}, largest {ratio.max():.1f}; largest true error "
        f"{table['true'].max():.2g}; {(table['stated'] > 0.01).sum()} state more than 0.01"
    )
    yield judged("true against stated error", ratio.max() <= _ALLOWED, detail)


def compare(fit: clm.Fit, rng: np.random.Generator) -> Comparison:
    """Add replicates of brute force while its noise may be what puts a figure past the limit."""
    solution, summary = solution_of(fit), fit.summary()[["mean", "sd", "lower", "upper"]]
    assert isinstance(solution, IntegratedSolution)
    units, limit = _units(summary, solution), _ALLOWED * fit.integration_error
    replicates, errors = brute_force.errors(solution, summary.to_numpy(), rng), []
    for _ in range(_MOST_BATCHES):
        with np.errstate(invalid="ignore"):
            errors += [each / units for each in itertools.islice(replicates, _BATCH)]
        kept = np.where(np.isfinite(units), errors, 0.0)
        true, noise = np.abs(kept.mean(axis=0)), kept.std(axis=0, ddof=1) / np.sqrt(len(kept))
        if true.max() <= limit or (true - _DECISIVE * noise).max() > limit:
            break
    row, column = np.unravel_index(true.argmax(), true.shape)
    figure = f"{summary.columns[column]} of {summary.index[row]}"
    return Comparison(fit.integration_error, true[row, column], noise[row, column], figure)


def _units(summary: pd.DataFrame, solution: IntegratedSolution) -> np.ndarray:
    """Return each figure's unit, as the manual defines it. It is infinite where none is judged."""
    sd = summary["sd"].where(np.isfinite(summary["sd"]), (summary["upper"] - summary["lower"]) / 4)
    sd = sd.clip(lower=1e-3 * summary.index.str.startswith("cor("))
    units = pd.DataFrame(dict.fromkeys(summary.columns, sd))
    if solution.system.sigma_is_far:
        # The mass of its moments lies far from the posterior's, where brute force has no points.
        ends = summary.loc["sigma", ["lower", "upper"]]
        with np.errstate(all="ignore"):
            units.loc["sigma"] = [np.inf, np.inf, *(ends * np.ptp(np.log(ends.to_numpy())) / 4)]
    return units.where(np.isfinite(summary) & (units > 0), np.inf).to_numpy()
