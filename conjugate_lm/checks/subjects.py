"""From what the user stated to a problem for the PyMC reference."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.base import InputError, inputs
from conjugate_lm.beliefs import Belief
from conjugate_lm.checks.hierarchy import hierarchy_of
from conjugate_lm.fitting.fit import Fit
from conjugate_lm.fitting.fitted import Fitted
from conjugate_lm.model import Solution, design_of, solution_of
from conjugate_lm.model.prior import restated_belief
from conjugate_lm.model.solution import Unsolved
from conjugate_lm.reference.hierarchical.statement import Hierarchy
from conjugate_lm.reference.problem import Problem
from conjugate_lm.reference.quiet import quietly


class Subject(NamedTuple):
    """A problem as PyMC will see it, beside the closed forms to be checked."""

    problem: Problem
    names: list[str]
    prior: Belief
    posterior: Belief


class IntegratedSubject(NamedTuple):
    """A model with no closed form as PyMC will see it, beside the solution to be checked."""

    hierarchy: Hierarchy
    solution: Solution


def to_pymc(fit: Fit | Unsolved, *, likelihood: bool = True) -> Any:
    """Return the same model in PyMC, to extend beyond conjugacy.

    Parameters
    ----------
    fit : Fit or ValueError
        A fit, or the error from a model whose posterior could not be computed accurately.
    likelihood : bool, default True
        False leaves ``y`` out, so that you can add a likelihood of your own.

    Returns
    -------
    pymc.Model
        With ``coef`` of shape (p,), ``sigma``, ``sigma2`` if it is unknown, the data ``X`` of
        shape (n, p), and the observed ``y``. ``coef`` is sampled in whitened coordinates, so the
        columns need no scaling. A weighted fit also has the data ``weights`` of shape (n,): set it
        together with ``X``, and give a likelihood of your own the sd ``sigma / sqrt(weights)``.

        A fit with hyperparameters has no ``X`` or ``weights``. It has a variable for each row of
        its summary, and one such as ``effects(Intercept | g)`` for each group term and smooth.
        Priors on centred columns make free variables such as ``sd(centred x | g)``.
        Without the likelihood it also has ``mu`` and ``noise_sd``, each of shape (n,): add terms
        of your own to ``mu``, then state ``y``. With ``ar1``, linking the errors is then up to you.

        A fit with Student-t errors is laid out like one with hyperparameters, and ``noise_sd`` is
        the t's scale. So is a `glm` fit, but it has no ``sigma`` or ``noise_sd``, and ``mu`` is the
        linear predictor with its offset. Jeffreys' prior is the potential ``jeffreys_prior``,
        which stays when the likelihood is left out.
    """
    if isinstance(fit, Unsolved):
        subject: Subject | Hierarchy = hierarchy_of(fit.design, fit.model)
    else:
        found = as_subject(fit, None, None, None)
        subject = found.hierarchy if isinstance(found, IntegratedSubject) else found
    with quietly():
        from conjugate_lm.reference.hierarchical.model import build as build_hierarchy
        from conjugate_lm.reference.model import build

        if isinstance(subject, Hierarchy):
            return build_hierarchy(subject, likelihood)
        return build(subject.problem, subject.names, likelihood)


def as_subject(
    subject: Any, X: ArrayLike | None, y: ArrayLike | None, weights: ArrayLike | None
) -> Subject | IntegratedSubject:
    """Accept a fit, or a prior belief or a Bayesian estimator with its data."""
    if isinstance(subject, Fitted):
        if not (X is None and y is None and weights is None):
            raise InputError("A Fit carries its own data. Leave out X, y and weights.")
        design, solution = design_of(subject), solution_of(subject)
        if not solution.model.is_conjugate:
            return IntegratedSubject(hierarchy_of(design, solution.model), solution)
        problem = solution.model.prior.problem(design)
        return Subject(problem, design.predictors.names, *solution.beliefs("The PyMC reference"))
    if isinstance(subject, Unsolved):
        raise InputError("That model has no posterior to check. Give the error to clm.to_pymc.")
    if not isinstance(subject, Belief):
        # Imported late, so that checking a belief does not load scikit-learn.
        from conjugate_lm.linear_models._bayesian import ConjugateRegressor, stated_prior

        if not isinstance(subject, ConjugateRegressor):
            raise InputError(
                f"Cannot check a {type(subject).__name__}. Give a Fit, a prior belief, or one of "
                "the two BayesianLinearRegression estimators."
            )
    if X is None or y is None:
        raise InputError(f"A {type(subject).__name__} holds no data. Give X and y, or use clm.lm.")
    if isinstance(subject, Belief):
        prior, posterior = subject, subject.update(X, y, weights)
        X = inputs.design(X, prior.p)
    else:
        fitted = type(subject)(**subject.get_params()).fit(X, y, weights=weights)
        prior, posterior = stated_prior(fitted), fitted.belief_
        X = np.insert(inputs.design(X), 0, 1, axis=1) if fitted.fit_intercept else inputs.design(X)
    weights = inputs.row_weights("weights", 1.0 if weights is None else weights, len(X))
    X, y = X[weights > 0].astype(float), inputs.response(y, len(X))[weights > 0, 0].astype(float)
    if not len(y):
        raise InputError("There are no rows to check. Give at least one with a positive weight.")
    problem = Problem(X, y, weights[weights > 0], *restated_belief(prior))
    return Subject(problem, [f"b[{j}]" for j in range(prior.p)], prior, posterior)
