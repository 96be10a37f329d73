"""Fits side by side: by prediction and by evidence."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from conjugate_lm.base import Array, InputError, listing
from conjugate_lm.base.presentation import Block, Displayed, NotedTable, format_number
from conjugate_lm.criticism.leave_one_out import loo
from conjugate_lm.fitting.fit import Fit, require_fit
from conjugate_lm.formula import own_scale
from conjugate_lm.model import design_of, solution_of
from conjugate_lm.model.model import PROPER


@dataclass(frozen=True, repr=False)
class BayesFactor(Displayed):
    """The ratio of the first model's evidence to the second's.

    Attributes
    ----------
    log : float
        Its natural logarithm. Positive favours the first model.
    """

    log: float
    _note: str = ""

    def _blocks(self) -> list[Block]:
        size = abs(self.log)
        odds = format_number(math.exp(size)) if size < 700 else f"10^{size / math.log(10):.0f}"
        winner = "first" if self.log >= 0 else "second"
        verdict = f"Bayes factor: {odds} to 1 for the {winner} model (log = {self.log:.3f})"
        return [verdict, self._note] if self._note else [verdict]


def bayes_factor(fit_a: Fit, fit_b: Fit) -> BayesFactor:
    """Return the exact Bayes factor of one model against another.

    Parameters
    ----------
    fit_a, fit_b : Fit
        With the same rows, response and weights. Their priors must be proper, or share their
        improper part, as two g-priors do. The responses may be different transforms of one
        column, as in `compare`, but only under proper priors.

    Returns
    -------
    BayesFactor

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> data, g = clm.datasets.load("stackloss"), clm.priors.g()
    >>> small = clm.lm("stack_loss ~ air_flow + water_temp", data, prior=g)
    >>> large = clm.lm("stack_loss ~ air_flow + water_temp + acid_conc", data, prior=g)
    >>> clm.bayes_factor(small, large).log > 0
    True
    """
    fits = {"fit_a": fit_a, "fit_b": fit_b}
    _require_same_data(fits)
    jacobians, note = _to_one_scale(fits)
    if obstacle := _improper_difference(fits, bool(note)):
        raise InputError(obstacle)
    a, b = _evidence(fits, jacobians)
    return BayesFactor(float(a - b), note)


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Rank models by exact leave-one-out prediction, with their Bayes factors where defined.

    Parameters
    ----------
    fits : dict of name to Fit
        With the same rows, response and weights. Responses such as ``y``, ``log(y)`` and
        ``sqrt(y)`` count as the same: each density is then turned into one of ``y``.

    Returns
    -------
    DataFrame of shape (len(fits), 5)
        Best elpd first. ``elpd_diff`` (at most 0) and its standard error ``dse`` are against the
        best. ``log_bf`` is against the model with the most evidence, and ``probability`` assumes
        equal prior odds. Those two are NaN where improper priors would make them arbitrary.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise InputError("fits must be a dict of named fits, such as {'small': a, 'large': b}.")
    _require_same_data(fits)
    jacobians, note = _to_one_scale(fits)
    pointwise = np.array([loo(fit).pointwise["elpd"] for fit in fits.values()]) + jacobians
    elpd = pointwise.sum(axis=1)
    order = np.argsort(-elpd, kind="stable")
    obstacle = _improper_difference(fits, bool(note))
    evidence = np.full(len(fits), np.nan) if obstacle else _evidence(fits, jacobians)
    columns = {
        "elpd": elpd,
        "elpd_diff": elpd - elpd[order[0]],
        "dse": np.sqrt(pointwise.shape[1] * (pointwise - pointwise[order[0]]).var(axis=1)),
        "log_bf": evidence - evidence.max(),
        "probability": special.softmax(evidence),
    }
    table = pd.DataFrame(columns, index=list(fits)).iloc[order]
    return NotedTable.of(table, f"{note}\n{obstacle}".strip())


def _evidence(fits: Mapping[str, Fit], jacobians: Array) -> Array:
    return jacobians.sum(axis=1) + [solution_of(fit).log_marginal for fit in fits.values()]


def _to_one_scale(fits: Mapping[str, Fit]) -> tuple[Array, str]:
    """Return what to add to each row's log density, by fit, and a note if that is anything."""
    (first, a), *others = fits.items()
    jacobians = np.zeros((len(fits), a.n))
    if all(np.array_equal(a.y, b.y) for _, b in others):
        return jacobians, ""
    column, y = _untransformed(a)
    for second, b in others:
        if not np.array_equal(y, _untransformed(b)[1]):
            left, right = (design_of(fit).response.names[0] for fit in (a, b))
            same = column == _untransformed(b)[0]
            cause = "they come from different rows" if same else f"{left} and {right}"
            raise InputError(
                f"The responses of {first!r} and {second!r} differ ({cause}), so they cannot be "
                "compared. Fit both to the same response, or to its log, log2, log10, log1p or "
                "sqrt, on the same rows in the same order."
            )
    names = [design_of(fit).response.names[0] for fit in fits.values()]
    for row, name, fit in zip(jacobians, names, fits.values()):
        if (own := own_scale(design_of(fit))) and own.transform is not None:
            with np.errstate(divide="ignore"):
                row[:] = own.transform.log_slope(y)
        if np.isinf(row).any():
            raise InputError(
                f"A model of {name} gives {column} an infinite density at 0, which the data holds, "
                "so it cannot be compared across scales. Use log1p, or drop those rows."
            )
    return jacobians, (
        f"The fits of {listing(dict.fromkeys(names))} are put on the scale of {column}, each with "
        "the Jacobian of its transform."
    )


def _untransformed(fit: Fit) -> tuple[str, Array]:
    design = design_of(fit)
    if design.formula.family or (own := own_scale(design)) is None:
        return design.response.names[0], design.y
    return own.name, design.response.conform(design.frame)[own.name].to_numpy(dtype=float)


def _require_same_data(fits: Mapping[str, Fit]) -> None:
    (first, a), *others = [(name, require_fit(fit, repr(name))) for name, fit in fits.items()]
    for second, b in others:
        if solution_of(a).model.is_discrete != solution_of(b).model.is_discrete:
            raise InputError(
                f"One of {first!r} and {second!r} gives each row a probability and the other a "
                "density, which depends on the response's units. So they cannot be compared: "
                "compare glm fits with each other, and check each model with clm.ppc."
            )
        if a.n != b.n:
            raise InputError(
                f"{first!r} used {a.n} rows and {second!r} used {b.n}, so they cannot be compared. "
                "Drop the rows that either model lacks, then fit both again."
            )
        if (
            a.n_dropped
            and b.n_dropped
            and not design_of(a).frame.index.equals(design_of(b).frame.index)
        ):
            raise InputError(
                f"{first!r} and {second!r} dropped different rows, so they cannot be compared. "
                "Drop the rows that either model lacks, then fit both again."
            )
        families = {design_of(fit).formula.family for fit in (a, b)}
        if families == {"binomial"} and not np.array_equal(_trials(a), _trials(b)):
            raise InputError(
                f"{first!r} and {second!r} have different trials. Fit both with the same ones."
            )
        if not np.array_equal(design_of(a).precisions, design_of(b).precisions):
            raise InputError(
                f"{first!r} and {second!r} have different weights. Fit both with the same ones."
            )


def _trials(fit: Fit) -> Array:
    trials = design_of(fit).given("trials")
    return np.ones(fit.n) if trials is None else trials


def _improper_difference(fits: Mapping[str, Fit], across_scales: bool) -> str:
    """Say why there is no Bayes factor, or return nothing if there is one."""
    (first, shared), *others = [
        (name, solution_of(fit).model.improper_part(design_of(fit))) for name, fit in fits.items()
    ]
    if across_scales and {shared, *(part for _, part in others)} != {PROPER}:
        return (
            "No Bayes factor: across scales, an improper prior would make it change with the "
            "response's units. Give each fit a proper prior, or go by the elpd of clm.compare."
        )
    for second, part in others:
        if not part.cancels(shared):
            return (
                f"No Bayes factor: the priors of {first!r} and {second!r} are improper in "
                "different ways, which would make it arbitrary. Fit each with clm.priors.g() or a "
                "proper prior."
            )
    return ""
