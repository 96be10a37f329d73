"""A dict of frozen distributions, by row of the summary, as a model's prior."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import listing
from conjugate_lm.engines.integrated.model import CoefficientPrior, Model
from conjugate_lm.formula.contrasts import find_name
from conjugate_lm.formula.design import Design
from conjugate_lm.models.parts.sigma import FreeSigma, RootOf


def by_row(given: Mapping[str, Any], model: Model, design: Design) -> dict[str, Any]:
    """Check the distributions, and key them by the rows' own spellings."""
    names = design.predictors.names
    noise = [] if model.noise.known_sd else _noise_rows(names)
    rows = [*names, *(_row(each.name, names) for each in model.hyperparameters), *noise]
    stated = {find_name(key, rows): prior for key, prior in given.items()}
    if unknown := [key for key in stated if key not in rows]:
        known = " With sigma= or se=, σ is known." * bool({"sigma", "sigma2"} & set(unknown))
        raise InputError(
            f"The prior names {listing(unknown)}, but the rows of this model are "
            f"{listing(rows, most=60)}. Use those spellings.{known}"
        )
    if len(stated) < len(given) or sum(row in stated for row in noise) > 1:
        raise InputError(f"The prior names one quantity twice among {listing(given)}. Keep one.")
    for row, prior in stated.items():
        is_continuous = isinstance(getattr(prior, "dist", None), stats.rv_continuous)
        if not is_continuous or np.shape(prior.median()) or np.isnan(prior.median()):
            raise InputError(
                f"The prior of {row!r} is not one frozen continuous scipy distribution with valid "
                "parameters. Give one such as stats.norm(0, 5) or stats.halfnorm(0, 1)."
            )
        if row in names and prior.dist.name != "norm":
            raise InputError(
                f"The prior of the coefficient {row!r} is {prior.dist.name}, but coefficients take "
                "normals. Give stats.norm(mean, sd), or extend the model with clm.to_pymc."
            )
    return stated


def with_priors(model: Model, stated: Mapping[str, Any], design: Design) -> Model:
    """Put the stated priors on a new model's parts, and return it with its other priors."""
    names, rough = design.predictors.names, model.noise.known_sd or _rough_sigma(design)
    for part in model.parts:
        for position, each in enumerate(part.hyperparameters):
            if (row := _row(each.name, names)) in stated:
                part.with_prior(position, stated[row], rough)
    held = np.array([name in stated for name in names])
    if held.any():
        mean, sd = np.zeros(len(names)), np.ones(len(names))
        mean[held], sd[held] = np.transpose(
            [(stated[n].mean(), stated[n].std()) for n in names if n in stated]
        )
        root, volume = np.diag(1 / sd)[held], -np.log(sd).sum()
        model = replace(
            model, coefficients=CoefficientPrior(root, mean, volume, (~held).sum(), ~held, True)
        )

    on_sd, on_variance = map(stated.get, _noise_rows(names))
    on_sigma = RootOf(on_variance) if on_variance else on_sd
    in_data_units = held.any() or any(h.is_sd and h.stated for h in model.hyperparameters)
    if model.noise.known_sd or not (on_sigma or in_data_units):
        return model
    free = FreeSigma(rough)
    if on_sigma:
        free.with_prior(0, on_sigma, rough)
    return replace(model, free_sigma=free)


def _row(name: str, coefficients: list[str]) -> str:
    """Return a hyperparameter's label in the summary, which no coefficient shares."""
    return f"({name})" if name in coefficients else name


def _noise_rows(names: list[str]) -> list[str]:
    return [_row("sigma", names), _row("sigma2", names)]


def _rough_sigma(design: Design) -> float:
    spread = design.y - np.average(design.y, weights=design.precisions)
    return float(np.sqrt(np.mean(design.precisions * spread**2))) or 1.0
