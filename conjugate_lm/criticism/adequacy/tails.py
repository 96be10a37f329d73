"""Is the noise normal? Tests of the largest residual, the skewness and the kurtosis."""

import math

import numpy as np
from scipy import special, stats

from conjugate_lm.base import Array, listing
from conjugate_lm.criticism.adequacy.checked_fit import (
    CheckedFit,
    Finding,
    least_of,
    share_p_value,
    standardised,
)

# The tests of shape are calibrated from this many rows, and from the second need no correction.
_LEAST_FOR_SHAPE, _NORMAL_FROM = 20, 100_000
MOST_NAMED = 5
# Scores are pulled in to this, so that the far rows which a Student-t allows for are no skew.
_REACH = 2.5
_IF_SOUND = " If the far rows are sound, fit with errors=clm.errors.student_t()."


def check(checked: CheckedFit) -> Finding:
    """Look for rows that lie too far out, and for a shape that is not normal."""
    scores, df = checked.scores[checked.usable], checked.residuals.df
    count = min(MOST_NAMED, len(scores))
    farthest = np.argpartition(-np.abs(scores), count - 1)[:count]
    farthest = farthest[np.argsort(-np.abs(scores[farthest]))]
    # Bonferroni's bound on the studentized residuals, which is nearly exact when it is small.
    chances = np.array([len(scores) * share_p_value(z * z / df, 1, df) for z in scores[farthest]])

    p_values, skewness, kurtosis = [min(1.0, chances[0])], 0.0, 0.0
    if len(scores) >= _LEAST_FOR_SHAPE and scores.std() > 1e-6:
        skewness, kurtosis = _shape(scores)
        # Correlation between residuals increases the sampling variance of the kurtosis.
        squared_correlations = checked.squared_correlations
        kurtosis /= math.sqrt(1 + squared_correlations**2 @ squared_correlations / len(scores))
        p_values += [2 * special.ndtr(-abs(z)) for z in (skewness, kurtosis)]

    look = checked.advice.instead
    look += look_at(checked, np.flatnonzero(checked.usable)[farthest], chances)
    if kurtosis < -abs(skewness) and p_values[0] > min(p_values):
        text = (
            "The residuals have shorter tails than normal ones. Look for a missing group to add "
            "to the formula, or a response with bounds or few values."
        )
    elif skewness > 2 and checked.transform:
        text = f"The residuals reach too far upwards. {look}, or model {checked.transform}."
    else:
        text = f"The residuals reach too far for normal noise. {look}, or transform the response."
    if kurtosis > 2 or chances[0] < 0.05:
        # Student-t errors take the place of unequal or serial ones.
        formula = checked.design.formula
        text += "" if formula.spread or formula.time else _IF_SOUND
    # In few rows the three tests see much the same thing. This is how many independent ones they
    # are worth, to within a tenth, in simulations of normal noise from 20 to 1,000 rows.
    independent = np.clip(3.2 - 6.5 / math.sqrt(len(scores)), 1, len(p_values))
    return Finding(least_of(p_values, independent), text)


def skew(checked: CheckedFit) -> Finding:
    """Look only for a skew, since Student-t errors allow for long tails on both sides."""
    scores = checked.scores[checked.usable]
    if len(scores) < _LEAST_FOR_SHAPE:
        return Finding(math.nan, "Student-t errors allow for far rows, and a skew needs 20 rows.")
    skewness = _shape(scores.clip(-_REACH, _REACH))[0]
    better = checked.transform if skewness > 0 else None
    text = f"The residuals lean {'upwards' if skewness > 0 else 'downwards'}, and Student-t errors "
    text += f"are symmetric. {checked.advice.instead}"
    text += f"Model {better}." if better else "Transform the response, or add a missing group."
    return Finding(2 * special.ndtr(-abs(skewness)), text)


def look_at(checked: CheckedFit, farthest: np.ndarray, chances: Array) -> str:
    """Name the farthest row, and any others whose chances are small."""
    labels = checked.design.frame.index[farthest[: max(1, (chances < 0.05).sum())]]
    rows = f"the row{'s' * (len(labels) > 1)} labelled {listing(labels)}"
    return f"Look at {rows} in clm.residuals(fit)"


def _shape(scores: Array) -> tuple[float, float]:
    """Return the skewness and the kurtosis as standard normal deviates."""
    n = len(scores)
    if n < _NORMAL_FROM:
        return stats.skewtest(scores).statistic, stats.kurtosistest(scores).statistic
    z = standardised(scores)
    squares = z * z
    third, fourth = float(squares @ z), float(squares @ squares)
    return third / math.sqrt(6 * n), (fourth - 3 * n) / math.sqrt(24 * n)
