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
    """Set the number of zeros against the binomial that has its mean and its variance."""
    seen, chances = int((checked.design.y == 0).sum()), _law(checked)("pmf", 0).clip(1e-100)
    expected = chances.sum(axis=1)
    mean, share = expected.mean(), (chances**2).sum() / expected.sum()
    # The fit follows the zeros, which takes its own variance off that of the difference.
    within, between = max(mean * (1 - share), 1e-100), expected.var(ddof=1)
    at_least = between * max(0, 1 - 2 * math.sqrt(2 / (len(expected) - 1)))
    variance = max(within - at_least, within / 4) + between / len(expected)
    edges = mean + (seen + np.array([-0.5, 0.5]) - mean) * math.sqrt(within / variance)
    as_many, more = _above(edges, mean / share, share)
    text = f"{seen:,} of the counts {'is' if seen == 1 else 'are'} 0, where the model expects "
    text += f"{format_number(mean)}. "
    if seen > mean:
        text += (
            f"{checked.advice.variation} If some rows could never have had a count, model which "
            'are 0 apart, with clm.glm(..., family="binomial").'
        )
    else:
        text += "If rows with no count were never recorded, put them back."
    return Finding(min(1.0, 2 * as_many if seen else 1.0, 2 * (1 - more)), text)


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


def _above(edges: Array, trials: float, share: float) -> Array:
    """Return a binomial's upper tails, made continuous. Its counts lie between edges at halves."""
    ends = np.clip([edges + 0.5, trials - edges + 0.5], 1e-300, None)
    return special.betainc(*ends, min(share, 1))
