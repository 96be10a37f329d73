"""Responses of the four families, drawn with numpy alone, and their fits."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

import conjugate_lm as clm
from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array

FAMILIES = "binomial", "poisson", "negative_binomial", "student_t"
GROUP_SD = "sd(Intercept | g)"


def respond(
    family: str, line: Array, size: Any, truth: Mapping[str, float], rng: np.random.Generator
) -> Array:
    """Draw a response about a linear predictor. `size` is the trials, or the exposure."""
    if family == "student_t":
        return line + truth["sigma"] * rng.standard_t(truth["df"], len(line))
    if family == "binomial":
        return rng.binomial(size, 1 / (1 + np.exp(-line)))
    mean = size * np.exp(line)
    if family == "negative_binomial":
        excess = truth["overdispersion"] ** 2
        mean = mean * rng.gamma(1 / excess, excess, len(line))
    return rng.poisson(mean)


def fitted(
    family: str, formula: str, rows: pd.DataFrame, prior: Any = None, df: float | None = None
) -> clm.Fit | InputError:
    """Return the fit, or its refusal. Any other error is a fault, and is raised."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The integration error is about")
        try:
            if family == "student_t":
                return clm.lm(formula, rows, prior, errors=clm.errors.student_t(df))
            if family == "binomial":
                return clm.glm(formula, rows, family, prior, trials="size")
            return clm.glm(formula, rows, family, prior, exposure="size")
        except InputError as refusal:
            return refusal
