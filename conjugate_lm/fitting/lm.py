"""`lm`: from a formula, a frame and a prior to a fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from conjugate_lm.base import inputs
from conjugate_lm.base.errors import InputError
from conjugate_lm.beliefs.belief import Belief, unfrozen
from conjugate_lm.engines.conjugate.solution import require_conjugate
from conjugate_lm.fitting.fit import Fit
from conjugate_lm.fitting.fitted import design_of, solution_of
from conjugate_lm.formula.columns import as_frame
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.syntax import parse
from conjugate_lm.formula.terms import NoiseTerms
from conjugate_lm.formula.weights import Weights
from conjugate_lm.models.earlier import FromFit, PowerPrior
from conjugate_lm.models.recipes import Recipe, ReferencePrior, RidgePrior
from conjugate_lm.models.statement import Statement

Prior = Belief | Fit | Recipe | RidgePrior | FromFit | Mapping[str, Any] | None


def lm(
    formula: str,
    data: Any,
    prior: Prior = None,
    sigma: float | None = None,
    weights: Weights = None,
    *,
    se: Weights = None,
    errors: NoiseTerms | Sequence[NoiseTerms] | None = None,
    context: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a Bayesian linear regression, with no sampling.

    A plain model has a closed form. Group terms, smooths, `errors`, the ridge prior and a dict of
    priors bring a few hyperparameters, which are integrated out by quadrature.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x + group"`` or ``"y ~ s(x) + (1 + z | g)"``.
        A formula is Python code, so it must come from someone trusted.
    data : pandas or polars DataFrame, or dict of columns
        Rows that lack a used value are dropped, and counted in ``n_dropped``.
    prior : recipe, belief, Fit or dict, optional
        A recipe from `conjugate_lm.priors`; a belief, matched to the coefficients by name if it
        came from a fit, and otherwise by position; or an earlier fit, whose posterior, encoding,
        context and column of weights carry over. A dict holds frozen scipy distributions in the
        data's units, keyed by rows of the summary or "sigma2"; coefficients take normals.
        The default is the reference prior.
    sigma : float, optional
        The noise sd, if it is known.
    weights : str or array_like of shape (len(data),), optional
        Precisions, or the name of their column. Zero removes a row.
    se : str or array_like of shape (len(data),), optional
        Each row's known standard error, or the name of their column: ``sigma=1`` with weights
        1/se².
    errors : from `conjugate_lm.errors`, or a list of one of each kind, optional
        Serial correlation, or a spread that changes.
    context : dict, optional
        Functions and constants for the formula, which does not see the caller's variables.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> penguins = clm.datasets.load("penguins")
    >>> fit = clm.lm("body_mass_g ~ flipper_length_mm + species + sex", penguins)
    >>> fit.summary().loc["flipper_length_mm", ["mean", "lower", "upper"]].round(2).tolist()
    [20.02, 14.43, 25.62]
    >>> firms = clm.lm("invest ~ value + (1 | firm)", clm.datasets.load("grunfeld"))
    >>> list(firms.summary().index)
    ['Intercept', 'value', 'sd(Intercept | firm)', 'sigma']
    """
    noise, from_se = NoiseTerms.of(errors), se is not None
    if from_se:
        if not (weights is None and sigma is None):
            raise InputError(
                "The standard errors already say what the weights and sigma are.",
                "Give se=, or else sigma= and weights=.",
                "Give --se, or else --sigma and --weights.",
            )
        weights, sigma = se, 1.0
    if not isinstance(prior, Fit):
        return fit_design(
            Design.learn(formula, data, weights, context, noise, from_se), prior, sigma
        )
    if any(noise):
        raise InputError("An earlier fit has its own errors. Give its .posterior as the prior.")
    earlier, data = design_of(_determined(prior)), as_frame(data)
    if formula != earlier.formula and not _has_terms(earlier, formula):
        raise InputError(
            f"The earlier fit has the formula {earlier.formula!r}, not {formula!r}. "
            "Use the same formula, or state a new prior."
        )
    earlier = earlier.with_context(context) if context else earlier
    return fit_design(earlier.like(data, weights, from_se), prior, sigma)


def _has_terms(design: Design, formula: str) -> bool:
    factors = design.response.factors + design.predictors.factors
    context = dict.fromkeys(name for factor in factors for name in factor.borrowed)
    weights = design.weight_column and design.weight_column.name
    parsed = parse(formula, design.terms.columns, weights, context)
    sides = (parsed.response, design.response.terms), (parsed.predictors, design.predictors.terms)
    return parsed.is_plain and all(
        {(t.key, t.scale) for t in a} == {(t.key, t.scale) for t in b} for a, b in sides
    )


def fit_design(design: Design, prior: Prior, sigma: float | None) -> Fit:
    """Fit rows that are already encoded."""
    sigma = None if sigma is None else inputs.positive("sigma", sigma)
    if isinstance(prior, Fit):
        return Fit(design, Statement(_belief_of(prior), sigma, "an earlier fit as the prior"))
    if prior is None or isinstance(prior, Mapping):
        prior = dict(prior) if prior else ReferencePrior()
    elif isinstance(prior, FromFit):
        prior = PowerPrior(
            require_conjugate(solution_of(_determined(prior.earlier)), "from_fit"), prior.weight
        )
    elif not isinstance(prior, Belief | Recipe | RidgePrior):
        raise InputError(
            f"prior is {prior!r}. Give a recipe such as clm.priors.g(), a belief, an earlier fit, "
            "or a dict of scipy distributions."
        )
    return Fit(design, Statement(prior, sigma))


def _determined(earlier: Fit) -> Fit:
    if undetermined := design_of(earlier).undetermined:
        raise InputError(
            f"The earlier fit does not determine {inputs.listing(undetermined)}, so it cannot be a "
            "prior. Add the new rows with its update()."
        )
    return earlier


def _belief_of(earlier: Fit) -> Belief:
    if not isinstance(earlier.posterior, Belief):
        raise InputError(
            "A fit with hyperparameters cannot be a prior, because its posterior is a mixture. "
            "Add the new rows with its update()."
        )
    return earlier.posterior


def refit(fit: Fit, prior: Prior) -> Fit:
    """Fit the same rows under another prior. A known σ stays, unless that prior has its own say."""
    design = design_of(fit)
    # Standard errors belong to the data, so no prior has a say in their σ.
    sigma = 1.0 if design.from_se else None
    if isinstance(prior, Fit):
        if not design.terms.is_plain:
            raise InputError(
                "An earlier fit has no groups, smooths or errors like this one's. "
                "Give clm.priors.from_fit(earlier), which matches the coefficients by name."
            )
        # An earlier fit brings its own encoding.
        if design.from_se:
            return lm(fit.formula, design.frame, prior, se=design.precisions**-0.5)
        return lm(fit.formula, design.frame, prior, weights=design.precisions)
    noise = unfrozen(fit.posterior).parameters()["sigma"]
    if isinstance(prior, Mapping):
        states_noise = "sigma" in prior or "sigma2" in prior
    else:
        states_noise = isinstance(prior, Belief) or getattr(prior, "states_noise", False)
    return fit_design(design, prior, sigma if states_noise or noise.std() else noise.mean())
