"""From what the user stated to a problem for the PyMC reference."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.base import inputs
from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array
from conjugate_lm.beliefs.belief import Belief, state_of
from conjugate_lm.checks.hierarchy import hierarchy_of
from conjugate_lm.engines.conjugate.solution import ConjugateSolution, require_conjugate
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.fitting.fit import Fit
from conjugate_lm.fitting.fitted import Fitted, design_of, solution_of
from conjugate_lm.models import recipes
from conjugate_lm.models.earlier import PowerPrior
from conjugate_lm.reference.earlier import power_prior
from conjugate_lm.reference.hierarchical.statement import Hierarchy
from conjugate_lm.reference.problem import CoefPrior, NoisePrior, Problem
from conjugate_lm.reference.quiet import quietly

Statement = tuple[CoefPrior, NoisePrior | float]


class Subject(NamedTuple):
    """A problem as PyMC will see it, beside the closed forms to be checked."""

    problem: Problem
    names: list[str]
    prior: Belief
    posterior: Belief


class IntegratedSubject(NamedTuple):
    """A model with hyperparameters as PyMC will see it, beside the solution to be checked."""

    hierarchy: Hierarchy
    solution: IntegratedSolution


def to_pymc(fit: Fit, *, likelihood: bool = True) -> Any:
    """Return the same model in PyMC, to extend beyond conjugacy.

    Parameters
    ----------
    fit : Fit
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
    """
    subject = as_subject(fit, None, None, None)
    with quietly():
        from conjugate_lm.reference.hierarchical.model import build as build_hierarchy
        from conjugate_lm.reference.model import build

        if isinstance(subject, IntegratedSubject):
            return build_hierarchy(subject.hierarchy, likelihood)
        return build(subject.problem, subject.names, likelihood)


def as_subject(
    subject: Any, X: ArrayLike | None, y: ArrayLike | None, weights: ArrayLike | None
) -> Subject | IntegratedSubject:
    """Accept a fit, or a prior belief or a Bayesian estimator with its data."""
    if isinstance(subject, Fitted):
        if not (X is None and y is None and weights is None):
            raise InputError("A Fit carries its own data. Leave out X, y and weights.")
        design, solution = design_of(subject), solution_of(subject)
        rows = design.X, design.y, design.precisions
        if isinstance(solution, IntegratedSolution):
            base = Problem(*rows, *_of_solution(solution, solution.model.noise.known_sd))
            return IntegratedSubject(hierarchy_of(solution, base), solution)
        solution = require_conjugate(solution, "The PyMC reference")
        problem = Problem(*rows, *_of_solution(solution, solution.state.noise.known_sd))
        return Subject(problem, design.predictors.names, solution.prior, solution.posterior)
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
    problem = Problem(X, y, weights[weights > 0], *_of_belief(prior))
    return Subject(problem, [f"b[{j}]" for j in range(prior.p)], prior, posterior)


def _of_solution(
    solution: ConjugateSolution | IntegratedSolution, sigma: float | None
) -> Statement:
    """State a recipe from its own arguments, or a mistake in deriving its belief would pass."""
    recipe, design = solution.origin.recipe, solution.design
    names = design.predictors.names
    if isinstance(recipe, recipes.NormalPrior):
        guess, df = recipe.noise or (sigma or 1.0, 0)
        mean, sd = recipe.means_and_sds(design)
        return CoefPrior.independent(mean, sd, guess), sigma or NoisePrior(
            df / 2, df * guess**2 / 2
        )
    if isinstance(recipe, PowerPrior):
        old = recipe.earlier.design
        stated = _of_solution(recipe.earlier, recipe.earlier.state.noise.known_sd)
        earlier = Problem(old.X, old.y, old.precisions, *stated)
        return power_prior(earlier, recipe.weight, old.predictors.names, names, sigma)
    if isinstance(recipe, recipes.GPrior):
        guess, df = recipe.noise or (0.0, 0.0)
        coef = CoefPrior.zellner(design.X, design.precisions, recipe.g or len(design.y))
        return coef, sigma or NoisePrior(df / 2, df * guess**2 / 2)
    # A ridge or a dict of distributions is stated on top of the reference prior.
    if isinstance(recipe, recipes.ReferencePrior) or not isinstance(solution.prior, Belief):
        return CoefPrior.flat(len(names)), sigma or NoisePrior(0.0, 0.0)
    return _of_belief(solution.prior)


def _of_belief(belief: Any) -> Statement:
    state = state_of(belief)
    if "V" in state.stated:
        coef = CoefPrior.from_covariance(belief.mu, belief.V)
    elif state.stated:
        coef = CoefPrior.from_precision(belief.mu, belief.precision)
    else:
        # An earlier posterior is itself the statement; its factor loses no digits.
        root: Array = state.gaussian.root
        coef = CoefPrior(state.gaussian.mean, root[root.any(axis=1)], not state.gaussian.n_flat)
    if state.noise.known_sd is not None:
        return coef, state.noise.known_sd
    # The belief's kernel has a factor 1/σ for every coefficient, flat or not.
    return coef, NoisePrior(belief.alpha + (belief.p - len(coef.root)) / 2, belief.beta)
