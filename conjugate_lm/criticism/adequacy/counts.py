"""Do counts vary as their family says? Tests of their dispersion, their zeros and each far row."""

import math

import numpy as np
from scipy import special, stats

from conjugate_lm.base import Array
from conjugate_lm.base.presentation import format_number
from conjugate_lm.criticism.adequacy.checked_fit import CheckedFit, Finding
from conjugate_lm.criticism.adequacy.tails import MOST_NAMED, look_at
from conjugate_lm.model.family import Law


def dispersion(checked: CheckedFit) -> Finding:
    """Set the quantile residuals' sum of squares against its χ² distribution."""
    if checked.family and checked.family.hyperparameters:
        return Finding(math.nan, "The model learns it, as the row overdispersion.")
    squares, df = checked.residuals.squares, checked.residuals.df
    text = f"The residuals have {format_number(squares / df)} times the variance that the family "
    if squares > df:
        text += f"allows, so the intervals are too narrow. {checked.advice.variation}"
    else:
        text += "expects, so the intervals are too wide. Look for a cap, a quota or copied rows."
    return Finding(2 * min(stats.chi2.sf(squares, df), stats.chi2.cdf(squares, df)), text)


def zeros(checked: CheckedFit) -> Finding:
    """Set the number of zeros against its posterior predictive distribution."""
    seen, chances = int((checked.design.y == 0).sum()), _law(checked)("pmf", 0).clip(1e-100)
    # In each draw, the number is nearly the binomial that has its mean and its variance.
    expected = chances.sum(axis=1)
    share = (chances**2).sum(axis=1) / expected
    trials = expected / share
    as_many, more = (_at_least(count, trials, share).mean() for count in (seen, seen + 1))
    text = f"{seen:,} of the counts {'is' if seen == 1 else 'are'} 0, where the model expects "
    text += f"{format_number(expected.mean())}. "
    if seen > expected.mean():
        text += (
            f"{checked.advice.variation} If some rows could never have had a count, model which "
            'are 0 apart, with clm.glm(..., family="binomial").'
        )
    else:
        text += "If rows with no count were never recorded, put them back."
    return Finding(min(1.0, 2 * as_many, 2 * (1 - more)), text)


def far_rows(checked: CheckedFit) -> Finding:
    """Bound the chance of the least likely row. No randomness may make an ordinary row look far."""
    y, law = checked.design.y, _law(checked)
    tails = np.minimum(law("cdf", y).mean(axis=0), law("sf", y - 1).mean(axis=0))
    # Among rows whose chances underflow, the residuals tell which is farthest.
    farthest = np.lexsort([-np.abs(checked.scores), tails])[:MOST_NAMED]
    chances = 2 * len(y) * tails[farthest]
    text = f"Some outcomes are too unlikely for the model. {look_at(checked, farthest, chances)}."
    return Finding(min(1.0, chances[0]), f"{text} {checked.advice.variation}")


def _law(checked: CheckedFit) -> Law:
    assert checked.stand_in and checked.stand_in.drawn.law
    return checked.stand_in.drawn.law


def _at_least(count: int, trials: Array, share: Array) -> Array:
    """Return a binomial's upper tail, for trials that need not be whole."""
    if not count:
        return np.ones(len(trials))
    return special.betainc(count, (trials - count + 1).clip(1e-300), share.clip(max=1))
