"""Checks of a fit's assumptions, each with its remedy."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from conjugate_lm.base.presentation import Block, Displayed
from conjugate_lm.criticism.adequacy import counts, curvature, serial, spread, tails
from conjugate_lm.criticism.adequacy.checked_fit import CheckedFit, Finding
from conjugate_lm.criticism.adequacy.sequence import RowOrder, sequence_of
from conjugate_lm.fitting.fit import Fit, require_fit
from conjugate_lm.model import design_of

_FALSE_ALARM_RATE = 0.05
_OF_COUNTS = {"dispersion": counts.dispersion, "zeros": counts.zeros}


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Displayed):
    """What `diagnose` found.

    Attributes
    ----------
    table : DataFrame of shape (4, 2), or (6, 2) for counts
        Rows curvature, spread, tails and serial, and for counts dispersion and zeros; columns
        p_value and flagged. A check that cannot apply has NaN, and is not flagged.
    passed : bool
        Whether nothing is flagged.
    notes : dict of str to str
        For each flag, what was seen and its remedy; for each check that cannot apply, why.
    threshold : float
        The p-value below which a check is flagged.
    order : str
        What the serial check followed.
    """

    table: pd.DataFrame
    passed: bool
    notes: dict[str, str]
    threshold: float
    order: str

    def _blocks(self) -> list[Block]:
        flags = self.table.index[self.table["flagged"]]
        verdict = f"{', '.join(flags)} flagged" if len(flags) else "nothing flagged"
        key = (
            f"A check is flagged below p = {self.threshold:.3f}, so that about one right model in "
            f"twenty gets a flag. The serial check follows {self.order}."
        )
        notes = [f"{name}: {text}" for name, text in self.notes.items()]
        if len(flags) > 1:
            notes.append("One fault can raise several flags. Repair the first, and check again.")
        return [f"Checks of the model's assumptions: {verdict}.", self.table, *notes, key]


class Examination(NamedTuple):
    """The diagnostics, with the rows behind them that the pictures need."""

    diagnostics: Diagnostics
    checked: CheckedFit
    sequence: RowOrder
    findings: dict[str, Finding]


def diagnose(fit: Fit, order: Any = None) -> Diagnostics:
    """Check a fit for curvature, unequal spread, tails that are not normal, and serial correlation.

    The checks read what is left after the model's own weights, groups, smooths and errors. They
    together flag about one right model in twenty, and the same call gives the same result.

    A `glm` or Student-t errors are checked by randomised quantile residuals. Counts, and successes
    in several trials, are also checked for their dispersion and their number of zeros.

    Parameters
    ----------
    fit : Fit
    order : str, Series or array_like, optional
        The times for the serial check: the name of a column that the model uses, or any
        column's values. By default, those of the fit's ``errors.ar1``, or else the rows as given.

    Returns
    -------
    Diagnostics
        Printed, it names a remedy for each flag.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("volume ~ year", clm.datasets.load("nile"))
    >>> print(clm.diagnose(fit, order="year").notes["curvature"])
    The response bends along year. Add s(year) to the formula.
    """
    return examine(fit, order).diagnostics


def examine(fit: Fit, order: Any) -> Examination:
    """Run the checks."""
    sequence, checked = sequence_of(design_of(require_fit(fit)), order), CheckedFit(fit)
    of_counts = _OF_COUNTS if checked.is_discrete and not checked.is_binary else {}
    of_tails = tails.skew if checked.family else tails.check
    findings = _of_two_values(checked) or {
        "curvature": curvature.check(checked),
        # The first flag is the one to repair, and these faults raise the later flags too.
        **{name: check(checked) for name, check in of_counts.items()},
        "spread": spread.check(checked),
        "tails": (counts.far_rows if checked.is_discrete else of_tails)(checked),
        "serial": serial.check(checked, sequence, as_given=order is None),
    }
    p_values = pd.Series({name: each.p_value for name, each in findings.items()})
    # The checks are nearly independent of one another.
    threshold = 1 - (1 - _FALSE_ALARM_RATE) ** (1 / max(1, int(p_values.count())))
    table = pd.DataFrame({"p_value": p_values, "flagged": p_values < threshold})
    notes = {
        name: "Not checked. " * math.isnan(each.p_value) + each.text
        for name, each in findings.items()
        if not each.p_value >= threshold
    }
    diagnostics = Diagnostics(table, not table["flagged"].any(), notes, threshold, sequence.name)
    return Examination(diagnostics, checked, sequence, findings)


def _of_two_values(checked: CheckedFit) -> dict[str, Finding] | None:
    """Say so if the response is binary. The checks would blame that on anything else."""
    y = checked.design.y
    low, high = y.min(), y.max()
    if checked.is_discrete or low == high or not ((y == low) | (y == high)).all():
        return None
    text = (
        f"The response is {low:g} or {high:g} in every row, so its noise cannot be normal. Model "
        f'the probability of {high:g} with clm.glm(..., family="binomial")'
    )
    text += "." if (low, high) == (0, 1) else f", writing C({checked.design.response.names[0]})."
    other = Finding(math.nan, "It needs a response with more than two values.")
    return {"curvature": other, "spread": other, "tails": Finding(0.0, text), "serial": other}
